import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, load_sample_image, make_blobs, make_circles
from sklearn.metrics import adjusted_rand_score

import graphsom as gs
from tests.command import run

ROWS = np.random.default_rng(0).normal(size=(600, 3)) * (3, 2, 1)
DATA = {
    "digits": lambda: load_digits().data,
    "colours": lambda: load_sample_image("china.jpg").reshape(-1, 3)[::7].astype(float),
    "separate groups": lambda: make_blobs(4000, 10, centers=40, random_state=1)[0],
}


@pytest.mark.parametrize("name", DATA)
def test_the_held_out_error_is_within_two_per_cent_of_that_of_k_means(name):
    rows = np.random.default_rng(0).permutation(DATA[name]())
    training, held_out = np.array_split(rows, 2)
    gas = gs.GrowingNeuralGas(40).fit(training)
    centres = KMeans(40, random_state=0).fit(training).cluster_centers_
    ours, theirs = (cdist(held_out, w).min(axis=1).mean() for w in (gas.map_.prototypes, centres))
    assert len(gas.map_) == 40
    assert ours < 1.02 * theirs


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_the_edges_count_the_two_nearest_nodes_of_each_row(metric):
    gas = gs.GrowingNeuralGas(25, metric=metric).fit(ROWS)
    distances = cdist(ROWS, gas.map_.prototypes, metric.replace("manhattan", "cityblock"))
    first, second = distances.argsort(axis=1)[:, :2].T
    counts = np.zeros((25, 25), int)
    np.add.at(counts, (first, second), 1)
    edges = gas.map_.edges
    assert np.array_equal(edges.matrix(edges.counts).toarray(), counts + counts.T)
    assert np.array_equal(gas.labels_, first)
    assert gas.history_[-1] == pytest.approx(distances.min(axis=1).mean())


def test_nodes_go_where_the_error_is_and_not_where_the_rows_are():
    rows = np.vstack([ROWS / 1000 + 100, ROWS[:100]])
    assert (gs.GrowingNeuralGas(20).fit(rows).map_.prototypes[:, 0] > 50).sum() == 1


def test_a_remote_group_that_is_too_rare_for_the_sample_gets_a_node():
    rows = np.random.default_rng(0).normal(size=(300_000, 2))
    rows[::10_000] += 50
    assert gs.GrowingNeuralGas(20).fit(rows).map_.place(rows[::10_000]).errors.max() < 5


def test_the_edges_find_two_rings_and_the_lattice_joins_them():
    rings, truth = make_circles(1500, noise=0.03, factor=0.4, random_state=0)
    gas = gs.GrowingNeuralGas(60, n_clusters=2).fit(rings)
    pieces = np.isfinite(gas.map_.distances(nodes=0)[0])
    assert adjusted_rand_score(truth, pieces[gas.labels_]) == 1
    assert adjusted_rand_score(truth, gas.clusters_[gas.labels_]) == 1
    assert np.isfinite(gas.map_.rewire("lattice").distances()).all()


def test_pseudotime_follows_a_spiral_across_a_gap():
    time = np.r_[np.linspace(3, 8, 600), np.linspace(8.4, 14, 900)]
    rows = time[:, None] * np.c_[np.cos(time), np.sin(time)] + np.resize(ROWS[:, 2], (1500, 2)) / 20
    gas = gs.GrowingNeuralGas(80, topology="lattice").fit(rows)
    pseudotime = gas.map_.distances("length", nodes=gas.labels_[0])[0, gas.labels_]
    assert np.isfinite(pseudotime).all()
    assert spearmanr(time, pseudotime).statistic > 0.999


@given(st.integers(0, 2**31), st.integers(1, 40), st.integers(1, 12), st.integers(1, 3))
def test_any_rows_give_a_connected_lattice_of_nodes_that_all_have_rows(seed, n_rows, size, width):
    rows = np.random.default_rng(seed).integers(4, size=(n_rows, width)) / 10
    gas = gs.GrowingNeuralGas(size).fit(rows)
    assert len(gas.map_) == len(set(gas.labels_)) == min(size, len(np.unique(rows, axis=0)))
    assert np.isfinite(gas.map_.lattice.distances(np.arange(1))).all()


def test_sparse_rows_and_weights_give_the_map_of_dense_and_repeated_rows():
    weights = np.arange(600) % 3
    expected = gs.GrowingNeuralGas(12).fit(np.repeat(ROWS, weights, axis=0))
    found = gs.GrowingNeuralGas(12).fit(csr_array(ROWS), sample_weight=weights)
    np.testing.assert_allclose(found.map_.prototypes, expected.map_.prototypes)


def test_missing_cells_are_left_out():
    rows, groups = make_blobs(600, 6, centers=5, random_state=3)
    holed = np.where(np.random.default_rng(0).random(rows.shape) < 0.1, np.nan, rows)
    with pytest.warns(UserWarning, match="1 of 601 rows have no value"):
        gas = gs.GrowingNeuralGas(5).fit(np.vstack([holed, np.full(6, np.nan)]))
    means = pd.DataFrame(holed).groupby(groups).mean()
    assert cdist(means, gas.map_.prototypes).min(axis=1).max() < 0.1
    assert gas.labels_[-1] == -1


def test_a_fit_that_was_stopped_resumes_to_the_same_map(tmp_path):
    gas, path = gs.GrowingNeuralGas(20), tmp_path / "fit.npz"
    assert len(gas.fit(ROWS, callback=lambda epoch: epoch.number == 3, checkpoint=path).map_) == 4
    whole = gs.GrowingNeuralGas(20).fit(ROWS)
    assert np.array_equal(gas.fit(ROWS, checkpoint=path).map_.prototypes, whole.map_.prototypes)


def test_the_command_stores_a_gas_that_is_queried_and_reported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(ROWS, columns=[*"xyz"]).to_parquet("rows.parquet")
    for command in (
        "fit gas rows.parquet --nodes 15 --clusters 3 --name gas --store maps",
        "report gas --out gas.html --store maps",
    ):
        assert run(*command.split()).status == 0
    with gs.open_store("maps") as store:
        expected = gs.GrowingNeuralGas(15).fit(ROWS).map_
        assert np.array_equal(store.load("gas").map_.prototypes, expected.prototypes)
        counted = store.query("MATCH (:Node {map: 'gas'})-[e:LINK]->() RETURN sum(e.count) AS n")
    assert counted["n"].to_pylist() == [2 * len(ROWS)]
