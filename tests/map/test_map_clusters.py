"""The clusters that a map keeps."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import linkage
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.datasets import load_wine, make_blobs
from sklearn.metrics import adjusted_rand_score

import graphsom as gs
from graphsom.map.linkage import merges_by_distance

LINKAGES = ["graph", "average", "complete", "ward"]
BLOBS, BLOB = make_blobs([150, 60, 60, 30], 6, shuffle=False, random_state=1)
TABLE = pd.DataFrame(BLOBS, columns=list("abcdef")).assign(donor=list("pqr") * 100)


@given(st.integers(0, 999), st.integers(2, 25), st.sampled_from(["average", "complete"]))
def test_a_node_merges_as_that_many_copies_do_in_scipy(seed, n_nodes, method):
    rng = np.random.default_rng(seed)
    points, sizes = rng.normal(size=(n_nodes, 3)), rng.integers(1, 5, n_nodes)
    merges = merges_by_distance(cdist(points, points), sizes * 1.0, method == "complete")
    expected = linkage(np.repeat(points, sizes, axis=0), method)[1 - n_nodes :, 2]
    np.testing.assert_allclose(sorted(merge.height for merge in merges), expected)


@given(st.integers(0, 999), st.integers(1, 12), st.sampled_from(LINKAGES))
def test_there_are_as_many_clusters_as_asked_even_with_ties_and_empty_nodes(seed, count, method):
    rng = np.random.default_rng(seed)
    som = gs.Map.from_prototypes(rng.integers(0, 4, (4, 3, 2)))
    clusters = gs.analysis.cluster_nodes(som, count, rng.integers(0, 4, (25, 2)), method)
    assert sorted(set(clusters)) == list(range(count))


@pytest.mark.parametrize("n_clusters", [4, "auto"])
@pytest.mark.parametrize("method", LINKAGES)
@pytest.mark.parametrize(
    "make",
    [
        gs.SOM,
        gs.TimeSOM,
        lambda **settings: gs.MedianSOM(metric="euclidean", **settings),
        lambda **settings: gs.RelationalSOM(metric="euclidean", **settings),
    ],
)
def test_every_kind_of_map_finds_blobs(make, method, n_clusters):
    som = make(n_clusters=n_clusters, linkage=method).fit(BLOBS)
    assert adjusted_rand_score(BLOB, som.clusters_[som.labels_]) > 0.95


@pytest.mark.parametrize("method", ["graph", "average"])
def test_a_few_outliers_get_no_cluster_and_a_rare_distant_group_does(method):
    rng = np.random.default_rng(0)
    two = rng.normal(size=(4000, 2)) + np.repeat([[0, 0], [7, 0]], 2000, axis=0)
    for rare, are_together in (([3, 14], False), ([3, 300], True)):
        rows = np.vstack([two, rng.normal(rare, size=(10, 2))])
        som = gs.SOM((8, 8), sigma=(4, 0.3), n_clusters=2, linkage=method).fit(rows)
        left, right = som.clusters_[som.predict([[0, 0], [7, 0]])]
        assert (left == right) == are_together


def test_the_wines_fall_into_their_cultivars():
    wines, cultivars = load_wine(return_X_y=True)
    som = gs.SOM(scale=True, n_clusters=3).fit(wines)
    assert adjusted_rand_score(cultivars, som.clusters_[som.labels_]) > 0.7


def test_clusters_are_assigned_stored_queried_and_kept_by_rewiring(tmp_path):
    data = gs.read_vectors(TABLE.mask(np.tile(TABLE.index == 5, (7, 1)).T))
    with pytest.warns(UserWarning, match="1 of 300 rows have no value"):
        som = gs.SOM((5, 4), n_clusters=4).fit(data)
    expected = np.where(som.labels_ < 0, -1, som.clusters_[som.labels_])
    np.testing.assert_array_equal(som.map_.assign(data).cluster, expected)
    np.testing.assert_array_equal(gs.analysis.cluster_labels(som, data), expected)
    np.testing.assert_array_equal(som.map_.rewire("complete").clusters, som.clusters_)
    with gs.open_store(tmp_path) as store:
        store.save("m", som, data=data)
        np.testing.assert_array_equal(store.load("m").clusters_, som.clusters_)
        found = store.query("MATCH (:Item)-->(n:Node) RETURN n.cluster AS c ORDER BY c")
    assert found["c"].to_pylist() == sorted(expected)[1:]
    assert not hasattr(gs.SOM((2,)).fit(BLOBS), "clusters_")


def test_shares_are_a_cross_tabulation_whatever_names_the_samples():
    som = gs.SOM((5, 4), n_clusters=4).fit(gs.read_vectors(TABLE))
    expected = pd.crosstab(TABLE.donor, som.clusters_[som.labels_], normalize="index")
    for data, by in (
        (TABLE, "donor"),
        (BLOBS, TABLE.donor.to_numpy()),
        (gs.read_vectors(TABLE, label="donor"), "donor"),
        (gs.read_sequences(TABLE, sequence="donor"), "donor"),
    ):
        shares = gs.analysis.cluster_shares(som, data, by)
        assert (shares.index.tolist(), shares.columns.tolist()) == (list("pqr"), [0, 1, 2, 3])
        np.testing.assert_allclose(shares, expected)
    with pytest.raises(gs.InputError, match=r"has no column 'site'; it has .*'donor'"):
        gs.analysis.cluster_shares(som, TABLE, "site")


def test_a_map_that_learns_in_portions_keeps_clusters():
    som = gs.SOM((4, 4), n_clusters=4).partial_fit(BLOBS).partial_fit(BLOBS[:2])
    assert set(som.clusters_) == {0, 1, 2, 3}


def test_more_clusters_than_nodes_stop_the_fit_before_it_trains():
    with pytest.raises(gs.InputError, match="n_clusters is 5, and the map has only 4 nodes"):
        gs.SOM((2, 2), n_clusters=5).fit(BLOBS, callback=pytest.fail)


def gated(folder, name):
    if name == "dlbcl":
        table = pd.read_parquet(folder / "dlbcl.parquet")
        return table.drop(columns="gate"), table.gate
    # This file's cells are big-endian floats, from the offset that its header gives.
    cells = np.fromfile(folder / "ff.fcs", ">f4", 19_225 * 18, offset=4725).reshape(-1, 18)
    return cells[:, [8, 11, 13, 14, 15, 16, 17]], pd.read_csv(folder / "ff_gates.csv", header=None)[
        0
    ]


@pytest.mark.parametrize("settings", [{}, {"shape": (10, 10), "sigma": (5, 0.4)}])
@pytest.mark.parametrize(
    ("name", "count", "flowsom"), [("ff", 10, (0.913, 0.902)), ("dlbcl", 2, (0.920, 0.832))]
)
def test_gates_are_found_at_least_as_well_as_by_flowsom(
    shared_data, name, count, flowsom, settings
):
    cells, gates = gated(shared_data / "cytometry", name)
    som = gs.SOM(n_clusters=count, **settings).fit(cells)
    known = (gates != "Unlabeled").to_numpy()
    found = som.clusters_[som.labels_][known]
    counts = pd.crosstab(gates[known].to_numpy(), found).to_numpy()
    f1 = 2 * counts / (counts.sum(axis=0) + counts.sum(axis=1, keepdims=True))
    assert f1[linear_sum_assignment(-f1)].sum() / len(f1) >= flowsom[0]
    assert adjusted_rand_score(gates[known], found) >= flowsom[1]
