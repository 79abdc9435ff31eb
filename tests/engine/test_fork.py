"""A forked child has none of its parent's threads, and must not wait for them."""

import multiprocessing
import threading
from contextlib import contextmanager

import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client, LocalCluster

import graphsom as gs
from graphsom.engine import blas
from graphsom.space.graphs import seeded_igraph

pytestmark = [
    pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]
ROWS = np.random.default_rng(0).normal(size=(300_000, 4))


def fit():
    data = gs.read_vectors(ROWS)
    assert len(data.blocks) > 1
    som = gs.SOM((3, 3), epochs=1).fit(data)
    return som.map_.prototypes.tolist(), gs.analysis.communities(som).community.tolist()


def in_a_child(function, *arguments):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(function, arguments).get(timeout=60)


def test_a_child_fits_what_its_parent_has_fitted():
    assert fit() == in_a_child(fit)


def predict_and_query(folder):
    store = gs.open_store(folder / "maps")
    lazy = store.load("a").predict(gs.read_vectors(folder / "rows"))
    return lazy.compute().tolist(), store.query("MATCH (n:Node) RETURN count(*) AS n").to_pylist()


def test_a_child_computes_lazy_results_and_queries(tmp_path):
    dd.from_array(ROWS[:900], 300, columns=list("abcd")).to_parquet(tmp_path / "rows")
    som = gs.SOM((3, 3), epochs=1).fit(gs.read_vectors(tmp_path / "rows"))
    gs.open_store(tmp_path / "maps").save("a", som)
    assert predict_and_query(tmp_path) == in_a_child(predict_and_query, tmp_path)


@contextmanager
def held_by_another_thread(lock):
    held, done = threading.Event(), threading.Event()

    def hold():
        with lock:
            held.set()
            done.wait()

    thread = threading.Thread(target=hold)
    thread.start()
    held.wait()
    try:
        yield
    finally:
        done.set()
        thread.join()


def test_a_child_does_not_wait_for_locks_that_another_thread_held():
    expected = fit()
    with held_by_another_thread(blas._lock), held_by_another_thread(seeded_igraph(0)):
        assert in_a_child(fit) == expected


def test_a_child_uses_its_own_threads_in_place_of_its_parents_client():
    expected = fit()
    local = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, processes=False, **local) as cluster, Client(cluster):
        assert in_a_child(fit) == expected
