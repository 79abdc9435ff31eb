import tracemalloc

import dask
import dask.array as da
import igraph
import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array, random_array
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import load_wine

import graphsom as gs
from tests.partitioned import cut

ROWS = np.random.default_rng(0).normal(size=(300, 4)) * [3, 2, 1, 1]
SCIPY_NAME = {"euclidean": "euclidean", "cosine": "cosine", "manhattan": "cityblock"}


def textbook_batch(rows, prototypes, lattice_distances, sigmas, metric="euclidean"):
    errors = []
    for sigma in sigmas:
        winners = cdist(rows, prototypes, SCIPY_NAME[metric]).argmin(axis=1)
        pull = np.exp(-(lattice_distances[:, winners] ** 2) / (2 * sigma**2))
        prototypes = pull @ rows / pull.sum(axis=1, keepdims=True)
        errors.append(cdist(rows, prototypes, SCIPY_NAME[metric]).min(axis=1).mean())
    return prototypes, errors


@given(st.integers(0, 999), st.sampled_from(list(SCIPY_NAME)), st.sets(st.integers(1, 299)))
def test_batch_training_is_the_textbook_rule_on_any_partitions(seed, metric, cuts):
    start = np.random.default_rng(seed).normal(size=(12, 4))
    som = gs.SOM((4, 3), sigma=(2, 0.5), epochs=4, init=start, metric=metric).fit(cut(ROWS, cuts))
    grid = np.argwhere(np.ones((4, 3)))
    prototypes, errors = textbook_batch(ROWS, start, cdist(grid, grid), [2, 1.5, 1, 0.5], metric)
    np.testing.assert_allclose(som.map_.prototypes, prototypes, atol=1e-9)
    np.testing.assert_allclose(som.history_, errors)


@pytest.mark.parametrize("convert", [lambda graph: graph, igraph.Graph.from_networkx])
def test_a_graph_as_the_lattice_trains_with_graph_distance(convert):
    graph, start = nx.balanced_tree(2, 3), ROWS[:15]
    som = gs.SOM(lattice=convert(graph), sigma=(3, 1), epochs=3, init=start).fit(ROWS)
    prototypes, _ = textbook_batch(ROWS, start, nx.floyd_warshall_numpy(graph), [3, 2, 1])
    np.testing.assert_allclose(som.map_.prototypes, prototypes)
    assert som.map_.graph.ecount() == 15 + 2 * 14


def test_a_bubble_of_no_width_is_k_means():
    som = gs.SOM((8,), sigma=0.5, neighbourhood="bubble", epochs=5, init=ROWS[:8]).fit(ROWS)
    k_means = KMeans(8, init=ROWS[:8], max_iter=5, tol=0).fit(ROWS)
    np.testing.assert_allclose(som.map_.prototypes, k_means.cluster_centers_)


@pytest.mark.parametrize("metric", SCIPY_NAME)
def test_bmus_and_errors_use_the_metric_on_rows_of_very_different_lengths(metric):
    rows = ROWS * 10.0 ** np.random.default_rng(1).uniform(-3, 3, size=(300, 1))
    som = gs.SOM((5, 4), metric=metric).fit(rows)
    distances = cdist(rows, som.map_.prototypes, SCIPY_NAME[metric])
    np.testing.assert_array_equal(som.labels_, distances.argmin(axis=1))
    assert som.history_[-1] == pytest.approx(distances.min(axis=1).mean())
    assert som.score(rows) == pytest.approx(-som.history_[-1])


@pytest.mark.parametrize("holes", [0, 0.2])
def test_an_epoch_on_thousands_of_columns_is_the_textbook_rule(holes):
    rng = np.random.default_rng(0)
    rows, start = rng.normal(size=(40, 9000)), rng.normal(size=(16, 9000))
    rows[rng.random(rows.shape) < holes] = np.nan
    winners = np.nansum(np.square(rows[:, None] - start), axis=2).argmin(axis=1)
    pulls = np.exp(-np.square(np.arange(16)[:, None] - winners) / (2 * 3**2))
    expected = pulls @ np.nan_to_num(rows) / (pulls @ ~np.isnan(rows))
    found = gs.SOM((16,), sigma=3, epochs=1, init=start).fit(rows).map_.prototypes
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_float32_data_a_million_units_out_gets_the_bmus_of_float64_brute_force():
    rows = (ROWS + 1e6).astype(np.float32)
    som = gs.SOM((6, 5)).fit(rows)
    distances = cdist(rows, som.map_.prototypes)
    np.testing.assert_allclose(distances[range(300), som.labels_], distances.min(axis=1), rtol=1e-6)
    assert som.history_[-1] == pytest.approx(gs.SOM((6, 5)).fit(ROWS).history_[-1], rel=0.03)


@pytest.mark.parametrize("learning_rate", [None, (0.5, 0.05)])
def test_one_seed_gives_one_map_on_any_number_of_threads(learning_rate):
    maps = []
    for threads in (1, 2, 3):
        with dask.config.set(num_workers=threads):
            som = gs.SOM((5, 4), init="sample", learning_rate=learning_rate, random_state=7)
            maps.append(som.fit(cut(ROWS, range(0, 300, 15))).map_.prototypes.tobytes())
    assert len(set(maps)) == 1


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("settings", [{}, {"scale": True}, {"learning_rate": 0.1}])
def test_labels_equal_predict_and_are_lazy_for_lazy_data(settings, lazy):
    data = da.from_array(ROWS, chunks=70) if lazy else ROWS
    som = gs.SOM((5, 4), epochs=3, **settings).fit(data)
    assert isinstance(som.labels_, da.Array) == isinstance(som.transform(data), da.Array) == lazy
    np.testing.assert_array_equal(som.labels_, som.predict(ROWS))
    np.testing.assert_array_equal(som.transform(data), np.stack(np.divmod(som.predict(ROWS), 4), 1))


@pytest.mark.parametrize("init", ["pca", "sample"])
@pytest.mark.parametrize(
    ("rows", "settings"),
    [
        (np.column_stack([ROWS[:, 0], np.full(300, 7.0)]), {"scale": True}),
        (np.ones((10, 3)), {"scale": True}),
        (ROWS[:3], {"shape": (6, 6)}),
        (ROWS[:1], {}),
        (ROWS[:, :1], {"shape": (3, 3, 3)}),
        (ROWS, {"epochs": 1}),
        (ROWS, {"shape": (1, 1)}),
        ((ROWS * 1e25).astype(np.float32), {}),
    ],
)
def test_degenerate_data_gives_finite_prototypes(rows, settings, init):
    som = gs.SOM(init=init, random_state=0, **settings).fit(rows)
    assert np.isfinite(som.map_.prototypes).all()
    assert np.isfinite(som.history_).all()


@pytest.mark.parametrize("lattice", ["square", "hexagonal"])
@pytest.mark.parametrize("neighbourhood", ["gaussian", "bubble"])
@pytest.mark.parametrize("sigma", [(15, 0.1), 0.1])
def test_nodes_that_no_data_reaches_stay_among_the_data(sigma, neighbourhood, lattice):
    rows = np.random.default_rng(0).normal(100, 1, size=(20, 2))
    som = gs.SOM((30, 30), sigma=sigma, neighbourhood=neighbourhood, lattice=lattice).fit(rows)
    assert np.abs(som.map_.prototypes - 100).max() < 4


@pytest.mark.parametrize("settings", [{}, {"init": "sample"}, {"learning_rate": 0.1}])
def test_one_missing_cell_spoils_no_prototype(settings):
    rows = np.random.default_rng(0).normal(size=(1000, 3))
    rows[17, 1] = np.nan
    som = gs.SOM((32, 32), epochs=3, scale=True, random_state=0, **settings).fit(rows)
    assert np.isfinite(som.map_.prototypes).all()


def test_missing_cells_are_left_out_of_distances_and_means():
    rows = np.array([[0, 0], [2, np.nan], [np.nan, 4], [10, 10], [np.nan, 12]])
    som = gs.SOM((2,), init=[[1, 1], [9, 9]], sigma=0.01, epochs=1).fit(rows)
    assert som.map_.prototypes.tolist() == [[1, 2], [10, 11]]
    assert som.impute(rows).tolist() == [[0, 0], [2, 2], [1, 4], [10, 10], [10, 12]]


def test_imputation_beats_the_column_mean_on_the_wine_data_by_15_per_cent():
    wine = load_wine().data
    ratios = []
    for seed in range(5):
        removed = np.random.default_rng(seed).random(wine.shape) < 0.2
        holed = np.where(removed, np.nan, wine)
        guesses = gs.SOM(scale=True).fit(holed).impute(holed), np.nanmean(holed, axis=0)
        ours, mean = (np.linalg.norm(((g - wine) / wine.std(axis=0))[removed]) for g in guesses)
        ratios.append(ours / mean)
    assert max(ratios) < 0.85


@pytest.mark.parametrize("shape", [(4, 3), (6, 5)], ids=["finished", "few rows a node"])
def test_a_weight_counts_as_that_many_copies_of_the_row(shape):
    weights = np.random.default_rng(0).integers(0, 4, size=300)
    weighted = gs.SOM(shape, scale=True).fit(ROWS, sample_weight=weights)
    repeated = gs.SOM(shape, scale=True).fit(ROWS.repeat(weights, axis=0))
    np.testing.assert_allclose(weighted.map_.prototypes, repeated.map_.prototypes, atol=1e-9)
    np.testing.assert_allclose(weighted.history_, repeated.history_)


@pytest.mark.parametrize("metric", SCIPY_NAME)
def test_sparse_rows_give_the_map_of_the_same_rows_dense(metric):
    rows = ROWS * (np.abs(ROWS) > 0.7) + [5, 0, 0, 0]
    dense, sparse = (
        gs.SOM((5, 4), metric=metric).fit(form(rows)) for form in (np.array, csr_array)
    )
    np.testing.assert_allclose(sparse.map_.prototypes, dense.map_.prototypes, atol=1e-9)


def test_sparse_rows_are_never_made_dense():
    rows = random_array((10_000, 10_000), density=4e-4, format="csr", rng=0)
    som = gs.SOM((3, 3), epochs=2, scale=True)
    som.fit(rows[:50])
    tracemalloc.start()
    som.fit(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000**2 * 8 / 20


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"shape": (0, 3)}, "shape must be"),
        ({"shape": 0}, "shape must be"),
        ({"shape": (100_000, 100_000)}, "limit is 1,000,000"),
        ({"sigma": (3, 0)}, "sigma must be None or a number above 0"),
        ({"epochs": 0}, "epochs must be"),
        ({"init": "random"}, "init must be one of 'pca', 'sample'"),
        ({"metric": "l2"}, "metric must be one of"),
        ({"lattice": "hex"}, "lattice must be"),
        ({"wrap": "torus"}, "wrap must be"),
        ({"neighbourhood": "hat"}, "neighbourhood must be"),
        ({"schedule": "log"}, "schedule must be"),
        ({"learning_rate": -1}, "learning_rate must be"),
        ({"differences": -1}, "differences must be"),
        ({"topology": "ring"}, "no topology 'ring'"),
        ({"random_state": -1}, "random_state must be"),
        ({"lattice": nx.path_graph(3), "shape": (3,)}, "has its own shape"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(gs.InputError, match=message):
        gs.SOM(**settings).fit(ROWS)


def test_rows_that_mean_nothing_are_named():
    zero = ROWS.copy()
    zero[250] = 0
    with pytest.raises(gs.InputError, match="row 250 is all zeros"):
        gs.SOM(metric="cosine").fit(cut(zero, [100]))
    with pytest.raises(gs.InputError, match="row 250"):
        gs.SOM().fit(ROWS, sample_weight=np.where(np.arange(300) == 250, -1, 1))
