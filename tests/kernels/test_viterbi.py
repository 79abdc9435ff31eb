from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from graphsom.data.dataset import Block
from graphsom.kernels import viterbi
from graphsom.metrics import vectors as metrics
from tests.kernels import reference
from tests.kernels.test_nearest import peak_bytes


def random_penalties(rng, n_nodes, density, priced=False):
    """A directed graph with self-loops, as the cost of each edge; infinite where there is none."""
    linked = (rng.random((n_nodes, n_nodes)) < density) | np.eye(n_nodes, dtype=bool)
    return np.where(linked, rng.random(linked.shape) * priced, np.inf)


def as_edges(penalties):
    targets, sources = np.nonzero(np.isfinite(penalties.T))
    costs = penalties[sources, targets]
    return (
        np.searchsorted(targets, np.arange(len(penalties) + 1)),
        sources,
        costs if costs.any() else None,
    )


def encode(frames, lengths, prototypes, penalties, metric="euclidean"):
    missing = isinstance(frames, np.ndarray)
    block = Block(frames, has_missing=missing, starts=np.cumsum([0, *lengths]))
    return metrics.cheapest_paths(block, prototypes, metric, viterbi.Trellis(*as_edges(penalties)))


@given(
    n_nodes=st.integers(1, 4),
    lengths=st.lists(st.integers(1, 4), min_size=1, max_size=2) | st.just([3, 1, 4, 2] * 5),
    density=st.sampled_from([0, 0.3, 0.6, 1]),
    priced=st.booleans(),
    metric=st.sampled_from(metrics.VECTOR_METRICS),
    stored=st.sampled_from([np.asarray, csr_array]),
    seed=st.integers(0, 1000),
)
def test_no_path_is_cheaper(n_nodes, lengths, density, priced, metric, stored, seed):
    rng = np.random.default_rng(seed)
    frames, prototypes = rng.normal(size=(sum(lengths), 3)), rng.normal(size=(n_nodes, 3))
    frames[rng.random(len(frames)) < 0.2, 0] = np.nan if stored is np.asarray else 0
    penalties = random_penalties(rng, n_nodes, density, priced)
    nodes, costs = encode(stored(frames), lengths, prototypes, penalties, metric)

    table = reference.distances(frames, prototypes, metric) ** 2
    assert_allclose(costs, table[np.arange(len(frames)), nodes])
    for first, stop in pairwise(np.cumsum([0, *lengths])):
        least = reference.least_cost_of_all_walks(table[first:stop], penalties)
        assert_allclose(reference.walk_cost(nodes[first:stop], table[first:stop], penalties), least)


@pytest.mark.parametrize("priced", [False, True])
@pytest.mark.parametrize("most_totals", [viterbi._MOST_TOTALS, 20_000, 1])
def test_every_way_through_gives_the_textbook_path(monkeypatch, priced, most_totals):
    monkeypatch.setattr(viterbi, "_MOST_TOTALS", most_totals)
    check_textbook_paths(priced)


def check_textbook_paths(priced):
    rng = np.random.default_rng(0)
    lengths = [400, 1, *rng.integers(1, 120, size=40)]
    frames, prototypes = rng.normal(size=(sum(lengths), 4)), rng.normal(size=(53, 4))
    penalties = random_penalties(rng, 53, 0.08, priced)
    tables = np.split(cdist(frames, prototypes, "sqeuclidean"), np.cumsum(lengths)[:-1])
    expected = np.concatenate([reference.viterbi(table, penalties) for table in tables])
    assert_array_equal(encode(frames, lengths, prototypes, penalties)[0], expected)


@pytest.mark.parametrize("priced", [False, True])
@pytest.mark.parametrize(("warm_up", "length"), [(1, 700), (4, 1000), (30, 2047), (30, 2200)])
def test_the_segments_of_a_long_sequence_give_the_textbook_path(
    monkeypatch, priced, warm_up, length
):
    monkeypatch.setattr(viterbi, "_MOST_TOTALS", 20 * 8 * 256)
    monkeypatch.setattr(viterbi, "_WARM_UP", warm_up)
    verdicts, agree = [], viterbi._agree
    monkeypatch.setattr(
        viterbi, "_agree", lambda *two: verdicts.append(agree(*two)) or verdicts[-1]
    )
    rng = np.random.default_rng(warm_up)
    frames, prototypes = rng.normal(size=(length, 4)), rng.normal(size=(20, 4))
    penalties = random_penalties(rng, 20, 0.3, priced)
    expected = reference.viterbi(cdist(frames, prototypes, "sqeuclidean"), penalties)
    assert_array_equal(encode(frames, [length], prototypes, penalties)[0], expected)
    assert verdicts
    assert (np.mean(verdicts) > 0.7) == (warm_up == 30)


def test_ties_are_broken_alike_alone_and_in_a_batch():
    rng = np.random.default_rng(0)
    frames, prototypes = rng.integers(3, size=(2, 600, 2)) / 10
    prototypes, penalties = prototypes[:20], random_penalties(rng, 20, 0.2)
    alone = [encode(each, [30], prototypes, penalties)[0] for each in np.split(frames, 20)]
    assert_array_equal(encode(frames, [30] * 20, prototypes, penalties)[0], np.concatenate(alone))


def test_the_complete_graph_gives_the_nearest_nodes():
    rng = np.random.default_rng(0)
    frames, prototypes = rng.normal(size=(200, 4)), rng.normal(size=(30, 4))
    nodes, _ = encode(frames, [150, 50], prototypes, np.zeros((30, 30)))
    assert_array_equal(nodes, cdist(frames, prototypes).argmin(axis=1))


@pytest.mark.parametrize("size", [2.0**-700, 2.0**500])
def test_the_unit_changes_no_path(size):
    rng = np.random.default_rng(0)
    frames, prototypes = rng.normal(size=(200, 4)), rng.normal(size=(30, 4))
    penalties = random_penalties(rng, 30, 0.1)
    expected, _ = encode(frames, [200], prototypes, penalties)
    assert_array_equal(encode(frames * size, [200], prototypes * size, penalties)[0], expected)


@pytest.mark.parametrize("copies", [1, 16])
def test_large_earlier_costs_do_not_round_a_small_difference_away(copies):
    # Nodes 0 and 1 are a hair apart. Summed up, the far frames would round that hair away.
    prototypes = np.array([[0.0], [1e-6], [5.0]])
    penalties = np.array([[0, 0, np.inf], [0, 0, 0], [0, 0, 0]])
    frames = np.array([1e4] * 500 + [0, 1e-6, 1e-6, 0, 1e-6])[:, None]
    nodes, _ = encode(np.tile(frames, (copies, 1)), [505] * copies, prototypes, penalties)
    assert nodes[-5:].tolist() == [0, 1, 1, 0, 1]


def test_a_long_sequence_takes_little_memory():
    n_nodes, n_frames = 420, 200_000
    ring = np.roll(np.eye(n_nodes, dtype=bool), 1, axis=1) | np.eye(n_nodes, dtype=bool)
    penalties, prototypes = np.where(ring, 0, np.inf), np.arange(n_nodes, dtype=np.float64)[:, None]
    walk = np.cumsum(np.random.default_rng(0).integers(2, size=n_frames)) % n_nodes
    frames = prototypes[walk]
    frames[5::1000] += 3  # Nearer to another node, which the ring cannot reach in time.
    encode(frames[:9], [9], prototypes, penalties)
    (nodes, costs), peak = peak_bytes(lambda: encode(frames, [n_frames], prototypes, penalties))
    assert ring[nodes[:-1], nodes[1:]].all()
    assert costs.sum() <= np.square(frames - prototypes[walk]).sum()
    assert peak < n_frames * n_nodes / 2


def test_the_last_frame_can_decide_the_whole_path(monkeypatch):
    monkeypatch.setattr(viterbi, "_MOST_TOTALS", 1)
    prototypes, no_way_across = np.array([[0.0], [1.0]]), np.array([[0, np.inf], [np.inf, 0]])
    frames = np.array([0.49] * 999 + [20.0])[:, None]
    assert encode(frames, [1000], prototypes, no_way_across)[0].all()


def test_a_sequence_can_come_in_portions():
    rng = np.random.default_rng(0)
    costs, penalties = rng.random((60, 21)), random_penalties(rng, 21, 0.2, priced=True)
    trellis = viterbi.Trellis(*as_edges(penalties))
    totals = trellis.forward(costs[:1])
    for first, stop in (1, 2), (2, 40), (40, 60):
        totals = np.vstack([totals, trellis.forward(costs[first:stop], totals[-1])])
    assert_array_equal(trellis.trace(totals), reference.viterbi(costs, penalties))
