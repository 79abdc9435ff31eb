import random

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import graphsom as gs
from graphsom import analysis
from tests.chains import counted_map, random_counts

methods = pytest.mark.parametrize("method", ["leiden", "infomap"])


def plateaus(shape=(24, 18)):
    """An even sheet of prototypes, with a disc and a corner lifted out of it."""
    rows, columns = np.indices(shape)
    regions = (np.hypot(rows - 8, columns - 7) < 5) + 2 * (rows + columns > 32)
    return np.dstack([rows, columns, 3 * regions]), regions.ravel()


@methods
@pytest.mark.parametrize("radius", [1, 1.5])
def test_a_lattice_is_cut_along_its_ridges_and_nowhere_else(method, radius):
    prototypes, regions = plateaus()
    som = gs.Map.from_prototypes(prototypes).rewire("lattice", radius=radius)
    np.testing.assert_array_equal(analysis.communities(som, method).community, regions)


@methods
@pytest.mark.parametrize("scale", [1e-9, 1, 0])
def test_an_even_lattice_is_one_community(method, scale):
    som = gs.Map.from_prototypes(scale * np.dstack(np.indices((20, 20))))
    assert analysis.communities(som, method).community.nunique() == 1


@pytest.mark.parametrize("lattice", ["square", "hexagonal"])
def test_the_communities_of_a_trained_lattice_label_the_clusters(lattice):
    rows, truth = make_blobs(1500, 8, centers=5, random_state=3)
    som = gs.SOM((14, 12), lattice=lattice).fit(rows)
    assert adjusted_rand_score(truth, analysis.cluster_labels(som, rows)) > 0.95


@methods
def test_counts_are_strengths_whatever_the_lengths(method):
    # The even nodes trade with each other, and the odd; neighbours in space hardly do.
    parity = np.arange(8) % 2
    som = counted_map(np.where(parity[:, None] == parity, 50, 1))
    np.testing.assert_array_equal(analysis.communities(som, method).community, parity)


@methods
def test_a_dead_node_joins_the_nearest_living_one(method):
    counts = np.zeros((7, 7), int)
    counts[:2, :2] = counts[5:, 5:] = 9
    som = counted_map(counts, np.c_[[0, 1, 2, 8, 9, 10, 11]])
    assert analysis.communities(som, method).community.tolist() == [1, 1, 1, 0, 0, 0, 0]


@methods
def test_the_seed_decides_and_python_s_generator_is_left_alone(method):
    sheet = gs.Map.from_prototypes(np.dstack(np.indices((12, 12))))
    edges = sheet.edges
    som = sheet.rewire(lambda _: (edges.sources, edges.targets, 1 * (edges.lengths > 0)))
    state = random.getstate()
    first, again, other = (analysis.communities(som, method, seed) for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)
    assert random.getstate() == state
    assert first.community.value_counts().sort_index().is_monotonic_decreasing


def test_a_higher_resolution_gives_more_communities():
    som = counted_map(random_counts(0, 40, 0.1))
    few, many = (analysis.communities(som, resolution=each).community.max() for each in (0.5, 4))
    assert few < many


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"method": "louvain"}, "'leiden', 'infomap'"),
        ({"resolution": 0}, "resolution"),
        ({"method": "infomap", "resolution": 2}, "resolution"),
        ({"random_state": -1}, "random_state"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(gs.InputError, match=cause):
        analysis.communities(counted_map([[1]]), **settings)


@given(st.integers(0, 10_000), st.integers(1, 15))
def test_components_are_those_of_networkx(seed, n_nodes):
    som = counted_map(random_counts(seed, n_nodes, 0.12))
    graph, table = som.to_networkx(), analysis.components(som)
    found = {frozenset(part.index) for _, part in table.groupby("component")}
    assert found == set(map(frozenset, nx.strongly_connected_components(graph)))
    assert set(table.index[table.closed]) == set().union(*nx.attracting_components(graph))
    assert set(table["size"][table.component == 0]) == {max(map(len, found))}


def test_stays_do_not_change_the_communities():
    counts = random_counts(0, 30, 0.1) * (1 - np.eye(30, dtype=int)) + np.eye(30, k=1, dtype=int)
    lingering = counted_map(counts + np.diag(1000 * np.arange(30)))
    assert analysis.communities(lingering).equals(analysis.communities(counted_map(counts)))


def test_the_speakers_on_a_median_map_of_warped_vowels(shared_data):
    path = shared_data / "japanese_vowels/cepstra.parquet"
    vowels = gs.read_sequences(path, "utterance", "frame", label="speaker")
    matrix, scores = np.array(gs.dtw_distances(vowels)), []
    # One speaker more or less in a community moves the score by a tenth, so take several maps.
    for seed in range(6):
        order = np.random.default_rng(seed).permutation(len(matrix))
        som = gs.MedianSOM().fit(matrix[np.ix_(order, order)])
        found = analysis.communities(som).community.to_numpy()[som.labels_]
        scores.append(adjusted_rand_score(vowels.labels[order], found))
    assert np.mean(scores) > 0.7


@methods
@pytest.mark.parametrize("n_columns", [2, 3, 10])
def test_a_median_map_of_one_cloud_is_one_community_and_of_two_is_two(method, n_columns):
    sides, counts, scores = np.arange(800) % 2, [], []
    for seed in range(100, 110):
        rows = np.random.default_rng(seed).normal(size=(800, n_columns))
        one, two = (
            gs.MedianSOM(metric="euclidean").fit(each)
            for each in (rows, rows + 8 * np.outer(sides, np.eye(n_columns)[0]))
        )
        counts.append(analysis.communities(one, method).community.nunique())
        found = analysis.communities(two, method).community.to_numpy()[two.labels_]
        scores.append(adjusted_rand_score(sides, found))
    assert counts.count(1) >= 9
    assert np.mean(scores) > 0.9


def test_a_median_map_of_few_different_items_has_a_community_for_each():
    kinds = np.arange(120) % 3
    som = gs.MedianSOM((6, 5), metric="euclidean").fit(np.eye(3)[kinds])
    found = analysis.communities(som).community.to_numpy()
    assert adjusted_rand_score(kinds[som.medians_], found) == 1
