"""Clusters by the rows that nodes share."""

from itertools import combinations

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, load_iris, load_wine, make_blobs, make_circles
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

import graphsom as gs
from graphsom.map.graph_linkage import graph_hierarchy
from graphsom.topologies.shared_rows import shared_rows
from graphsom_storage import StoreError

RINGS, RING = make_circles(1500, noise=0.04, factor=0.4, random_state=0)
BLOBS, BLOB = make_blobs([300, 200, 100], 4, random_state=1)


def random_map(seed, n_nodes):
    """A map with so many rows that its nodes move only once, and those rows."""
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(40 * n_nodes, 3))
    return gs.Map.from_prototypes(rows[:n_nodes]), rows


def shared_by_brute_force(prototypes, rows):
    """The means, and for each pair of them the number and the weight of the rows they share."""
    bmus = cdist(rows, prototypes).argmin(axis=1)
    means = np.array([rows[bmus == node].mean(axis=0) for node in range(len(prototypes))])
    ranked = cdist(rows, means).argsort(axis=1)[:, :3]
    counts, weights = np.zeros((2, len(means), len(means)))
    for row, (first, *others) in zip(rows, ranked, strict=True):
        doubt = 6 / (6 + sum(ranked[:, 0] == first))
        for other in others:
            edge = means[other] - means[first]
            along = (row - means[first]) @ edge / (edge @ edge)
            if len(means) > 10 and np.allclose(row, means[first], 0, 1e-3 * (edge @ edge) ** 0.5):
                along = 1
            counts[first, other] += 1
            weights[first, other] += doubt + (1 - doubt) * np.clip(5 * along, 0, 1) ** 2
    return means, counts + counts.T, weights + weights.T


@given(st.integers(0, 999), st.integers(3, 15))
def test_the_edges_count_the_rows_that_two_nodes_share(seed, n_nodes):
    som, rows = random_map(seed, n_nodes)
    edges = som.rewire("shared-rows", rows).edges
    expected = shared_by_brute_force(som.prototypes, rows)[2].round()
    np.testing.assert_array_equal(edges.matrix(edges.counts).toarray(), expected)


@given(st.integers(0, 999), st.integers(3, 12))
def test_the_tree_is_that_of_merging_the_closest_pair_each_time(seed, n_nodes):
    som, rows = random_map(seed, n_nodes)
    means, counts, weights = shared_by_brute_force(som.prototypes, rows)
    strengths = weights / (cdist(means, means, "sqeuclidean") + np.eye(n_nodes))

    def closeness(pair):
        a, b = map(list, pair)
        return strengths[np.ix_(a, b)].sum() / (counts[a].sum() * counts[b].sum())

    clusters, expected = {frozenset([node]) for node in range(n_nodes)}, set()
    while len(clusters) > 1:
        a, b = max(combinations(clusters, 2), key=closeness)
        clusters = clusters - {a, b} | {a | b}
        expected.add(a | b)
    hierarchy = graph_hierarchy(shared_rows(som.codebook, som.prepare(rows), weighted=False))
    cuts = [hierarchy.cut(count) for count in range(1, n_nodes)]
    found = {frozenset(np.flatnonzero(cut == each)) for cut in cuts for each in cut}
    assert {cluster for cluster in found if len(cluster) > 1} == expected


@pytest.mark.parametrize("n_clusters", [2, "auto"])
@pytest.mark.parametrize(
    "som",
    [
        gs.SOM(),
        gs.SOM(lattice="hexagonal"),
        gs.TimeSOM(),
        gs.MedianSOM(metric="euclidean"),
        gs.RelationalSOM(metric="euclidean"),
    ],
    ids=repr,
)
def test_every_kind_of_map_tells_a_ring_from_the_ring_around_it(som, n_clusters):
    assert adjusted_rand_score(RING, gs.SOMClustering(n_clusters, som=som).fit_predict(RINGS)) == 1


@pytest.mark.parametrize("width", [2, 5, 50])
@pytest.mark.parametrize("kind", ["standard_normal", "random"])
def test_one_cloud_is_one_cluster_in_19_of_20_draws(kind, width):
    draw = getattr(np.random.default_rng(width), kind)
    assert sum(gs.SOMClustering().fit(draw((600, width))).n_clusters_ == 1 for _ in range(20)) >= 19


@pytest.mark.parametrize("width", [3, 4])
def test_the_folds_of_a_large_map_are_no_clusters(width):
    clouds = np.random.default_rng(0).random((3, 100_000, width))
    assert [gs.SOMClustering().fit(cloud).n_clusters_ for cloud in clouds] == [1] * 3


@pytest.mark.parametrize("n_rows", [100, 300, 1000])
def test_one_long_cloud_is_seldom_split_at_a_chance_gap(n_rows):
    clouds = np.random.default_rng(0).normal(size=(40, n_rows, 3)) * [10, 1, 1]
    assert sum(gs.SOMClustering().fit(cloud).n_clusters_ > 1 for cloud in clouds) <= 8


@pytest.mark.parametrize(
    ("n_outliers", "distance", "n_clusters"),
    [(1, 1000, 3), (3, 30, 3), (1, 1000, "auto"), (10, 30, "auto"), (10, 300, "auto")],
)
def test_a_few_outliers_hide_no_clusters(n_outliers, distance, n_clusters):
    for seed in range(5):
        rows, blobs = make_blobs(3000, centers=8 * np.eye(3), random_state=seed)
        outliers = np.random.default_rng(seed).normal(0, distance, (n_outliers, 3))
        found = gs.SOMClustering(n_clusters).fit_predict(np.vstack([rows, outliers]))
        assert adjusted_rand_score(blobs, found[:3000]) > 0.99


def test_clusters_with_heavy_tails():
    rng, blobs = np.random.default_rng(0), np.arange(3000) % 3
    for _ in range(5):
        rows = 12 * np.eye(3)[blobs] + rng.standard_t(2, (3000, 3))
        assert adjusted_rand_score(blobs, gs.SOMClustering().fit_predict(rows)) > 0.9


def test_the_suite_is_clustered_better_than_by_genie_and_hdbscan(shared_data):
    from benchmarks.jobs.clustering import by_graphsom, scores, suite

    assert scores(by_graphsom, suite(), True)[:, 0].mean() > 0.8  # Genie has 0.749.
    assert scores(by_graphsom, suite(), False)[:, 0].mean() > 0.76  # HDBSCAN has 0.64.


@pytest.mark.parametrize(
    ("n_blobs", "shape", "metric"),
    [(3, (3, 3), "euclidean"), *((20, (8, 8), m) for m in ("euclidean", "cosine", "manhattan"))],
)
def test_auto_finds_clusters_that_have_only_a_few_nodes_each(n_blobs, shape, metric):
    rows, blobs = make_blobs(5000, 10, centers=n_blobs, cluster_std=0.5, random_state=0)
    found = gs.SOMClustering(som=gs.SOM(shape, metric=metric)).fit_predict(rows)
    assert adjusted_rand_score(blobs, found) > 0.99


def test_digits_and_wines():
    digits, digit = load_digits(return_X_y=True)
    assert adjusted_rand_score(digit, gs.SOMClustering(10).fit_predict(digits)) > 0.78
    wines, cultivar = load_wine(return_X_y=True)
    assert adjusted_rand_score(cultivar, gs.SOMClustering(3).fit_predict(scale(wines))) > 0.82


def test_another_cut_needs_no_data_and_is_that_of_a_new_fit():
    som = gs.SOM(n_clusters=2).fit(BLOBS)
    for count in (1, 3, 7, len(som.map_), "auto"):
        expected = gs.SOM(n_clusters=count).fit(BLOBS).clusters_
        np.testing.assert_array_equal(gs.analysis.cluster_nodes(som, count), expected)
    assert som.map_.hierarchy.best_count == 3


@pytest.mark.parametrize("factor", [1e-120, 1e120])
def test_the_unit_does_not_matter(factor):
    assert adjusted_rand_score(BLOB, gs.SOMClustering().fit_predict(factor * BLOBS)) == 1


def test_sparse_lazy_and_partly_missing_rows_get_the_same_clusters():
    expected = gs.SOMClustering().fit_predict(BLOBS)
    holed = np.where(np.arange(BLOBS.size).reshape(BLOBS.shape) % 41 == 0, np.nan, BLOBS)
    for rows in (csr_array(BLOBS), da.from_array(BLOBS, (170, 4)), holed):
        model = gs.SOMClustering().fit(rows)
        assert adjusted_rand_score(expected, np.asarray(model.labels_)) == 1
        np.testing.assert_array_equal(model.labels_, model.predict(rows))


@pytest.mark.parametrize(
    ("rows", "count"),
    [([[1.0, 2.0]], 1), ([[1.0, 2.0]] * 50, 1), ([[0.0, 0.0], [5.0, 5.0], [0.0, 9.0]] * 40, 3)],
)
def test_rows_that_repeat(rows, count):
    assert gs.SOMClustering().fit(rows).n_clusters_ == count


@pytest.mark.parametrize("width", [1, 2])
@pytest.mark.parametrize("unit", [1, 0.1])
def test_rounded_values_are_not_a_cluster_each(width, unit):
    centres = np.outer([0, 9, 18], [1] * width)
    draws = [make_blobs(1500, centers=centres, random_state=seed)[0] for seed in range(8)]
    counts = [gs.SOMClustering().fit(unit * rows.round()).n_clusters_ for rows in draws]
    assert (np.median(counts), max(counts) < 10) == (3, True)


def test_a_clusterer_labels_rows_with_clusters_and_a_blank_row_with_none():
    irises = load_iris().data
    assert set(gs.SOMClustering(3).fit_predict(irises)) == {0, 1, 2}
    with pytest.warns(UserWarning, match="have no value"):
        labels = gs.SOMClustering(3).fit_predict(np.vstack([irises, np.full(4, np.nan)]))
    assert labels[-1] == -1


def test_named_clusters_reach_assign_the_store_cypher_and_another_cut(tmp_path):
    som = gs.SOM(n_clusters=3).fit(BLOBS)
    names = {2: "z 'last'", 0: "=first", 1: "=first"}
    named = som.map_.with_clusters(names)
    expected = pd.Series(som.clusters_[som.labels_]).map(names)
    assert named.clusters.categories.tolist() == ["z 'last'", "=first"]
    with gs.open_store(tmp_path) as store:
        store.save("named", named, BLOBS)
        loaded = store.load("named")
        asked = "MATCH (i:Item)-->(n:Node) WHERE n.cluster = $name RETURN count(i) AS rows"
        assert store.query(asked, name="=first")["rows"][0].as_py() == sum(expected == "=first")
        with pytest.raises(StoreError, match="can never match"):
            store.query("MATCH (n:Node) WHERE n.cluster = 0 RETURN n.id")
    assert loaded.assign(BLOBS).cluster.tolist() == expected.tolist()
    assert gs.analysis.cluster_labels(loaded, BLOBS).tolist() == expected.tolist()
    assert gs.analysis.cluster_shares(loaded, BLOBS, BLOB).columns.tolist() == [names[2], names[0]]
    np.testing.assert_array_equal(gs.analysis.cluster_nodes(loaded, 3), som.clusters_)


def test_clusters_can_be_merged_by_number_renamed_again_and_given_for_each_node():
    som = gs.Map.from_prototypes([[0.0], [1.0], [5.0], [9.0]]).with_clusters([0, 0, 1, 2])
    assert som.with_clusters({2: 1}).clusters.tolist() == [0, 0, 1, 1]
    assert som.with_clusters({2: "a"}).with_clusters({"a": "b", 1: "b"}).n_clusters == 2
    shuffled = pd.Series(list("cbaa"), [3, 2, 1, 0])
    assert som.with_clusters(shuffled).clusters.tolist() == list("aabc")


@pytest.mark.parametrize(
    ("clusters", "message"),
    [
        ({7: "a"}, "has no cluster '7'; it has '0', '1'"),
        (["a"], "one value for each of the 2 nodes"),
        (["a", None], "node 1 has no cluster"),
    ],
)
def test_wrong_names_are_refused(clusters, message):
    with pytest.raises(gs.InputError, match=message):
        gs.Map.from_prototypes([[0.0], [1.0]]).with_clusters([0, 1]).with_clusters(clusters)
