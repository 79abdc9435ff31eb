import dask.array as da
import igraph
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.cluster import AgglomerativeClustering
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import graphsom as gs
from graphsom import analysis
from tests.chains import counted_map


def ward(som, points, n_clusters):
    linked = np.array(som.graph.get_adjacency().data)
    return AgglomerativeClustering(n_clusters, connectivity=linked).fit_predict(points)


@given(st.integers(0, 10_000), st.integers(1, 20), st.sampled_from(["lattice", "complete"]))
def test_ward_s_clusters_are_scikit_learn_s(seed, n_clusters, topology):
    prototypes = np.random.default_rng(seed).normal(size=(5, 4, 3))
    som = gs.Map.from_prototypes(prototypes).rewire(topology)
    found = analysis.cluster_nodes(som, n_clusters, linkage="ward")
    assert adjusted_rand_score(found, ward(som, som.prototypes, n_clusters)) == 1
    assert set(found) == set(range(n_clusters))


@pytest.mark.parametrize("n_clusters", [2, 5, 11])
def test_a_median_map_clusters_as_the_points_behind_its_matrix(n_clusters):
    points = np.random.default_rng(0).normal(size=(120, 4))
    fitted = gs.MedianSOM((6, 5), random_state=0).fit(cdist(points, points))
    expected = ward(fitted.map_, points[fitted.medians_], n_clusters)
    found = analysis.cluster_nodes(fitted, n_clusters, linkage="ward")
    assert adjusted_rand_score(found, expected) == 1


@pytest.mark.parametrize("n_clusters", [4, "auto"])
@pytest.mark.parametrize("estimator", [gs.SOM(), gs.TimeSOM(), gs.MedianSOM(metric="euclidean")])
def test_by_default_they_are_the_clusters_of_a_fit(estimator, n_clusters):
    rows = np.random.default_rng(0).normal(size=(300, 3))
    som = clone(estimator).set_params(shape=(6, 5), n_clusters=n_clusters).fit(rows)
    np.testing.assert_array_equal(analysis.cluster_nodes(som, n_clusters, rows), som.clusters_)


def test_the_weights_of_the_rows_count_as_they_do_in_a_fit():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(300, 2)), columns=["x", "y"])
    rows = gs.read_vectors(table.assign(mass=rng.random(300) ** 8), weight="mass")
    som = gs.SOM((6, 5), n_clusters=6).fit(rows)
    np.testing.assert_array_equal(analysis.cluster_nodes(som, 6, rows), som.clusters_)


@pytest.mark.parametrize("linkage", ["average", "ward"])
def test_with_data_an_empty_node_makes_no_cluster(linkage):
    som, rows = gs.Map.from_prototypes(np.c_[[0, 1, 3, 99]]), np.c_[[0, 0, 1, 3, 3, 3]]
    assert analysis.cluster_nodes(som, 2, linkage=linkage).tolist() == [0, 0, 0, 1]
    assert analysis.cluster_nodes(som, 2, rows, linkage).tolist() == [0, 0, 1, 1]


def test_under_cosine_only_directions_count():
    som = gs.Map.from_prototypes([[99, 1], [1, 0], [0, 1], [0, 2]], "cosine")
    assert analysis.cluster_nodes(som, 2).tolist() == [0, 0, 1, 1]


def test_nodes_without_edges_join_their_lattice_neighbours():
    counts = np.zeros((4, 4), int)
    counts[0, 3] = 5
    som = counted_map(counts, np.c_[[0, 1, 8, 9]])
    assert analysis.cluster_nodes(som, 2, linkage="ward").tolist() == [0, 0, 1, 1]


def test_rows_get_the_cluster_of_their_node_and_lazy_rows_stay_lazy():
    rows, truth = make_blobs(900, 5, centers=4, random_state=2)
    som = gs.SOM((10, 8)).fit(rows)
    clusters = analysis.cluster_nodes(som, 4, rows)
    labels = analysis.cluster_labels(som, da.from_array(rows, chunks=(200, 5)), clusters)
    assert isinstance(labels, da.Array)
    np.testing.assert_array_equal(labels.compute(), clusters[som.labels_])
    assert adjusted_rand_score(truth, labels.compute()) > 0.99


def test_impossible_numbers_of_clusters_are_explained():
    two_pairs = igraph.Graph([(0, 1), (2, 3)])
    som = gs.SOM(lattice=two_pairs, init="sample", random_state=0).fit(np.c_[0:9.0])
    for n_clusters, cause in [(0, "from 1 up"), (5, "only 4 nodes"), (1, "in 2 pieces")]:
        with pytest.raises(gs.InputError, match=cause):
            analysis.cluster_nodes(som, n_clusters, linkage="ward")


@pytest.mark.parametrize(
    "groups",
    [
        pd.Series({2: "c", 0: "a", 1: "b"}),
        pd.DataFrame({"node": [2, 0, 1], "kind": ["c", "a", "b"]}),
        pd.DataFrame({"kind": ["c", "a", "b"], "node": [2, 0, 1]}),
        pd.Series(["a", "b", "c"], index=[70, 5, 31]),
    ],
)
def test_groups_in_any_order_stay_with_their_nodes(groups):
    rows = [[0.0], [5.0], [9.0]]
    labels = analysis.cluster_labels(gs.Map.from_prototypes(rows), rows, groups)
    assert labels.tolist() == ["a", "b", "c"]


def test_shares_by_several_keys_are_those_of_a_crosstab():
    rng = np.random.default_rng(0)
    keys = {"donor": rng.choice(["a", "b", None], 300), "day": rng.choice([7, 0], 300)}
    table = pd.DataFrame({"x": rng.random(300), **keys})
    cells, som = gs.read_vectors(table, ["x"]), gs.Map.from_prototypes([[0.0], [1.0], [9.0]])
    found = gs.analysis.cluster_shares(som, cells, ["donor", "day"], [0, 1, 2])
    expected = pd.crosstab([table.donor, table.day], table.x > 0.5, normalize="index")
    assert (found.index.names, found.index.tolist()) == (["donor", "day"], expected.index.tolist())
    np.testing.assert_allclose(found, np.c_[expected, np.zeros(4)])
    with pytest.raises(gs.InputError, match="no column 'week'"):
        gs.analysis.cluster_shares(som, cells, ["donor", "week"])
