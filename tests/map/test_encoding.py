from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import graphsom as gs


def random_graph_map(rng, n_nodes, metric="euclidean"):
    som = gs.Map.from_prototypes(rng.normal(size=(n_nodes, 2)), metric)
    return som.rewire(lambda context: np.nonzero(rng.random((n_nodes, n_nodes)) < 0.3))


def adjacency(som):
    return np.array(som.graph.get_adjacency().data, dtype=bool)


@given(
    st.integers(0, 10_000),
    st.integers(1, 5),
    st.lists(st.integers(1, 5), min_size=1, max_size=4),
    st.sampled_from([("euclidean",) * 2, ("manhattan", "cityblock"), ("cosine",) * 2]),
)
def test_encoding_equals_exhaustive_search(seed, n_nodes, lengths, metric):
    rng = np.random.default_rng(seed)
    som = random_graph_map(rng, n_nodes, metric[0])
    sequences = [rng.normal(size=(length, 2)) for length in lengths]
    encoding, linked = som.encode(sequences), adjacency(som)
    for frames, path, error in zip(sequences, encoding.paths, encoding.errors, strict=True):
        walks = np.array(list(product(range(n_nodes), repeat=len(frames))))
        walks = walks[linked[walks[:, :-1], walks[:, 1:]].all(axis=1)]
        costs = cdist(frames, som.prototypes, metric[1])[np.arange(len(frames)), walks] ** 2
        assert path.tolist() == walks[costs.sum(axis=1).argmin()].tolist()
        assert error == pytest.approx(costs.mean(axis=1).min())
    assert encoding.error == pytest.approx(np.mean(encoding.errors))


def test_on_the_complete_graph_a_path_is_the_nearest_nodes():
    rng = np.random.default_rng(0)
    som = gs.Map.from_prototypes(rng.normal(size=(6, 5, 4))).rewire("complete")
    sequences = [rng.normal(size=(length, 4)) for length in rng.integers(1, 60, size=70)]
    for frames, path in zip(sequences, som.encode(sequences).paths, strict=True):
        np.testing.assert_array_equal(path, cdist(frames, som.prototypes).argmin(axis=1))


def test_a_million_frames_follow_a_planted_path_despite_misleading_frames():
    rng = np.random.default_rng(0)
    ring = gs.Map.from_prototypes(np.eye(12))
    ring = ring.rewire(lambda context: (np.arange(12), (np.arange(12) + 1) % 12))
    walk = np.cumsum(rng.random(1_000_000) < 0.3) % 12
    frames = np.eye(12, dtype=np.float32)[walk]
    # These frames lie nearest to the node opposite, which no edge reaches in time.
    misled = np.arange(5, len(walk) - 5, 50)
    frames[misled, (walk[misled] + 6) % 12] = 1.1
    np.testing.assert_array_equal(ring.encode(frames).paths[0], walk)
