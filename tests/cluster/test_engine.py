import gc
import os
import time
import warnings

import dask
import numpy as np
import psutil
import pytest
from distributed import Client
from threadpoolctl import threadpool_info, threadpool_limits

from graphsom.engine import Partitions, add
from tests.cluster.probes import on_threads, tasks_known
from tests.cluster.processes import wait_until


def note_reading(log, number):
    with log.open("a") as file:
        print(number, file=file)
    return number


def test_everything_listens_on_loopback_only(cluster, client):
    connections = [each for process in cluster.family() for each in process.net_connections()]
    hosts = [each.laddr.ip for each in connections if each.status == psutil.CONN_LISTEN]
    assert hosts == ["127.0.0.1"] * 6  # A port for tasks and one for HTTP, in three processes.


def test_parts_run_on_the_workers(cluster, client):
    pids = Partitions(range(20)).map(lambda _: os.getpid()).gather()
    assert set(pids) == {worker.pid for worker in cluster.workers}


def test_workers_compute_with_one_blas_thread(client):
    def blas_threads(_=None):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    client.run(lambda: bool(threadpool_limits(2)))
    assert Partitions([0, 1]).map(blas_threads).gather() == [{1}, {1}]
    assert all(2 in threads for threads in client.run(blas_threads).values())


@pytest.mark.parametrize(("nbytes", "readings"), [(10**6, 1), (10**10, 3)])
def test_parts_are_read_once_if_they_fit_and_in_each_pass_if_not(
    client, tmp_path, nbytes, readings
):
    log = tmp_path / "log"
    parts = Partitions.from_calls(note_reading, [(log, n) for n in range(12)]).kept(nbytes)
    assert [parts.map(pow, power).reduce(add) for power in range(3)] == [12, 66, 506]
    assert sorted(map(int, log.read_text().split())) == sorted(list(range(12)) * readings)


@pytest.mark.parametrize("count", [131, 527])
def test_parts_that_share_tasks_are_added_in_the_same_order(client, count):
    def tree(parts):
        return parts.map(str).reduce(lambda first, second: f"({first} {second})")

    parts = Partitions.from_calls(int, [(n,) for n in range(count)])
    kept = parts.kept(100)
    assert tree(parts) == tree(kept) == on_threads(lambda: tree(parts))
    assert tree(parts).lstrip("(").startswith("0 1) 2) 3) 4) 5) 6) 7) (((((((8 9)")
    assert kept.select([count - 1, 3]).gather() == [count - 1, 3]


def test_kept_parts_are_shared_evenly_though_one_worker_starts_late(client):
    async def stealing(action, dask_scheduler):
        await getattr(dask_scheduler.extensions["stealing"], action)()

    first, _ = client.scheduler_info()["workers"]
    parts = Partitions.from_calls(bytes, [(10**6,)] * 10).kept(10**7)
    client.run_on_scheduler(stealing, "stop")  # It may still move a task, now and then.
    try:
        busy = client.submit(time.sleep, 0.3, workers=[first])
        assert parts.map(len).reduce(add) == 10**7
    finally:
        client.run_on_scheduler(stealing, "start")
    held = [sum("kept" in key[0] for key in keys) for keys in client.has_what().values()]
    assert (held, busy.result()) == ([5, 5], None)


def test_the_workers_let_go_of_kept_parts_when_we_do(client):
    parts = Partitions.from_calls(int, [(n,) for n in range(4)]).kept(100)
    lazy = parts.map(abs).to_delayed()
    assert parts.reduce(add) == 6
    assert tasks_known(client)
    del parts
    gc.collect()
    wait_until(lambda: not tasks_known(client))
    assert dask.compute(*lazy) == (0, 1, 2, 3)


def test_kept_parts_outlive_their_client(cluster, client):
    with Client(cluster.address):
        parts = Partitions.from_calls(int, [(n,) for n in range(4)]).kept(100)
        assert parts.reduce(add) == 6
    assert parts.reduce(add) == on_threads(lambda: parts.reduce(add)) == 6


def test_large_values_go_to_the_workers_once_and_stay_out_of_the_graph(client, monkeypatch):
    random = np.random.default_rng(0)
    arrays, factors = list(random.random((6, 500_000))), random.random(1_500_000)
    scattered = []
    scatter = client.scatter
    monkeypatch.setattr(client, "scatter", lambda batch: scattered.extend(batch) or scatter(batch))

    def products():
        parts = Partitions(arrays).kept(24_000_000).map(lambda a, f: a @ f[: len(a)], factors)
        return parts.reduce(add), parts.select([4, 1]).gather(), list(parts.stream())

    with warnings.catch_warnings(action="error"):
        assert products() == on_threads(products)
    assert len(scattered) == 7


def test_a_task_can_use_the_engine_without_starving_its_own_tasks(client):
    def sum_of_squares(count):
        return Partitions(range(count)).map(pow, 2).reduce(add)

    assert client.gather(client.map(sum_of_squares, [3, 4, 5])) == [5, 14, 30]
