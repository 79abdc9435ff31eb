"""Each public call gives on a cluster, bit for bit, what it gives on threads."""

import warnings
from itertools import product

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

import graphsom as gs
from tests.cluster.probes import bytes_received, on_threads, tasks_run

COLUMNS = [f"x{n}" for n in range(16)]


def vectors(folder):
    return gs.read_vectors(folder, COLUMNS)


def sequences(folder):
    return gs.read_sequences(folder, sequence="walk", order="step")


def a_map():
    return gs.Map.from_prototypes(np.random.default_rng(0).normal(scale=9, size=(4, 3, 16)))


def points(count):
    return np.random.default_rng(0).normal(size=(count, 3))


def same_on_cluster(client, call):
    """Check a call against threads, and give the bytes that it brought to the client."""
    expected = on_threads(call)
    tasks_before = tasks_run(client)
    with bytes_received(client) as sizes, warnings.catch_warnings(action="error"):
        found = call()
    np.testing.assert_equal(found, expected)
    assert tasks_run(client) != tasks_before
    return sum(sizes)


def fitted(estimator, data):
    som = estimator.fit(data).map_
    return som.prototypes, estimator.history_, som.edges.targets, som.edges.counts


def find_alarms_and_states(folder):
    log = gs.read_sequences(folder, "walk", "step", COLUMNS[:2])
    detector, finder = gs.AnomalyDetector(max_delay=20).fit(log), gs.StateFinder().fit(log)
    alarms = detector.calibrate(log, 0.01).alarms(log)
    return alarms.start.tolist(), alarms.score.tolist(), finder.segments(log).to_numpy()


def fit_from_pca(folder):
    som = gs.SOM((5, 4), sigma=2, epochs=2, scale=True, topology="neural-gas")
    return fitted(som, vectors(folder))


def fit_from_a_sample(folder):
    return fitted(gs.SOM((5, 4), sigma=2, epochs=1, init="sample", random_state=0), vectors(folder))


def fit_a_dask_table(folder):
    return fitted(gs.SOM((5, 4), sigma=2, epochs=1), dd.read_parquet(folder, columns=COLUMNS))


def fit_in_time(folder):
    return fitted(gs.TimeSOM((5, 4), epochs=1, time_epochs=1), sequences(folder))


def fit_layers_and_clusters(folder):
    som = gs.SOM((5, 4), epochs=1, layers={"a": COLUMNS[:3], "b": "x3"}, arcsinh=5, n_clusters=3)
    return fitted(som, folder), som.clusters_


def encode(folder):
    return a_map().encode(sequences(folder)).errors


def measure_quality(folder):
    return gs.analysis.quality(a_map(), vectors(folder)).to_dict()


def count_hits(folder):
    return gs.analysis.hits(a_map(), vectors(folder)).to_numpy()


def warp_onto_templates(folder):
    return gs.dtw_distances(sequences(folder), list(a_map().prototypes.reshape(2, 6, 16)))


@pytest.mark.parametrize(
    "job",
    [
        fit_from_pca,
        fit_from_a_sample,
        fit_a_dask_table,
        fit_in_time,
        fit_layers_and_clusters,
        encode,
        measure_quality,
        count_hits,
        warp_onto_templates,
    ],
)
def test_parquet_is_read_by_the_workers_and_only_summaries_come_back(client, walks, job):
    received = same_on_cluster(client, lambda: job(walks))
    assert received < sum(file.stat().st_size for file in walks.iterdir()) / 10


def test_a_gas_grows_the_same_from_its_sample(client, walks):
    same_on_cluster(client, lambda: fitted(gs.GrowingNeuralGas(3), vectors(walks)))


@pytest.mark.parametrize("init", ["pca", "sample"])
def test_the_default_fit_brings_back_its_sample_and_no_more(client, walks, init):
    som = gs.SOM((5, 4), init=init, random_state=0)
    sample_bytes = 8 * 4096 * len(COLUMNS) * 4
    assert same_on_cluster(client, lambda: fitted(som, vectors(walks))) < 1.5 * sample_bytes


def test_alarms_and_states_are_those_of_threads(client, walks):
    same_on_cluster(client, lambda: find_alarms_and_states(walks))


def test_lazy_rows_give_lazy_results_that_outlive_the_client(client, walks):
    som = gs.SOM((5, 4), epochs=1).fit(vectors(walks))
    nodes, positions = som.predict(walks), som.transform(walks)
    assert all(isinstance(each, da.Array) for each in (nodes, positions, som.labels_))

    expected = on_threads(lambda: som.predict(pd.read_parquet(walks)))
    assert np.array_equal(nodes.compute(), expected)
    assert np.array_equal(positions.compute(), som.map_.positions[expected])
    client.close()
    assert np.array_equal(som.labels_.compute(scheduler="threads"), expected)


@pytest.mark.parametrize("wrap", [np.asarray, lambda rows: da.from_array(rows, (30_000, 16))])
def test_a_large_array_in_memory_is_sent_without_a_warning(client, wrap):
    rows = wrap(np.random.default_rng(0).normal(size=(100_000, 16)))

    def job():
        som = gs.SOM((5, 4), epochs=2, scale=True)
        return fitted(som, rows), som.score(rows)

    same_on_cluster(client, job)


def test_a_map_of_300_by_300_is_sent_without_a_warning(client):
    rows = da.random.default_rng(0).normal(size=(200, 16), chunks=(100, 16))
    same_on_cluster(client, lambda: fitted(gs.SOM((300, 300), epochs=1), rows))


@pytest.mark.parametrize("kind", ["MedianSOM", "RelationalSOM"])
def test_a_matrix_in_row_blocks(client, kind):
    matrix = squareform(pdist(points(2100)))

    def job():
        som = getattr(gs, kind)((3, 3), epochs=2, random_state=0).fit(matrix)
        return som.labels_, som.history_, som.predict(matrix)

    same_on_cluster(client, job)


def test_a_matrix_of_warping_distances(client):
    short = list(points(16_000).reshape(200, 80, 3))
    same_on_cluster(client, lambda: gs.dtw_distances(short))


def test_a_matrix_that_the_workers_write_and_then_train_on(client, tmp_path_factory):
    words = ["".join(letters) for letters in product("abcd", repeat=3)]

    def job():
        folder = tmp_path_factory.mktemp("matrix")
        gs.item_distances(words, "edit").to_parquet(folder)
        return gs.MedianSOM((3, 3), epochs=2, random_state=0).fit(folder).medians_

    same_on_cluster(client, job)


def test_strings_without_a_matrix(client):
    words = ["".join(letters) for letters in product("abcd", repeat=5)]
    som = gs.MedianSOM((7, 6), metric="edit", epochs=2, landmarks=99, random_state=0)
    same_on_cluster(client, lambda: (som.fit(words).medians_, som.labels_))


def test_classifiers_of_sequences(client, walks, tmp_path):
    table = pd.read_parquet(walks / "0.parquet", columns=["walk", "step", "x0", "x1"])
    table = table.query("step < 20").assign(kind=lambda rows: rows["walk"].str[-1] > "4")
    table.to_parquet(tmp_path / "few.parquet")
    few = gs.read_sequences(tmp_path / "few.parquet", sequence="walk", order="step", label="kind")
    brief = {"epochs": 1, "time_epochs": 1, "discriminative_epochs": 1, "relevance": False}
    by_paths = gs.PathClassifier((3, 2), **brief, random_state=0)
    same_on_cluster(client, lambda: by_paths.fit(few).predict_proba(few))
    same_on_cluster(client, lambda: gs.TemplateClassifier().fit(few).predict(few))


def test_a_regressor_of_parquet(client, walks):
    def fit():
        data = gs.read_vectors(walks, COLUMNS[1:], label=COLUMNS[0])
        return gs.SOMRegressor(gs.SOM((5, 4), epochs=1)).fit(data).values_

    same_on_cluster(client, fit)
