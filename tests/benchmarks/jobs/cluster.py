"""Parquet larger than memory, on a cluster.

`SOM.fit` of a 20×20 map for 5 epochs, from its PCA start, on float32 rows of 16 columns in
Parquet files of 500,000 rows. The scheduler and the workers are started by their own commands on
loopback. Each worker has one thread and is limited to 1 GB, so the files are read again in every
pass, from the operating system's cache. Each fit runs once, on a new cluster that a small fit has
warmed up. XPySom needs its rows in one array: it runs one epoch, on as many as 1 GB holds.
"""

import math
import os
import time
from typing import NamedTuple

import numpy as np

from tests.benchmarks.cost_model import Costs
from tests.benchmarks.data import gaussian_mixture
from tests.benchmarks.measure import ours, peak_memory, peer, timed, timed_once
from tests.benchmarks.scores import quantization_error
from tests.benchmarks.section import megabytes, percent, seconds

ORDER = 80
PEERS = ("XPySom",)

SHAPE, EPOCHS = (20, 20), 5


class Run(NamedTuple):
    seconds: float
    epoch_seconds: float
    worker_bytes: int
    client_bytes: int
    task_seconds: float
    prototypes: np.ndarray
    error: float


def write_files(folder, n_files, file_rows):
    import pyarrow as pa
    import pyarrow.parquet as pq

    for number in range(n_files):
        columns = gaussian_mixture(file_rows, 16, seed=number).T
        table = pa.table({f"x{n}": column for n, column in enumerate(columns)})
        pq.write_table(table, folder / f"{number:03}.parquet", use_dictionary=False)


def fit_on_cluster(files, n_workers):
    from distributed import Client

    import graphsom as gs
    from graphsom.engine import Partitions, add
    from tests.cluster.processes import Cluster

    with Cluster(os.curdir) as cluster, Client(cluster.address) as client:
        for _ in range(n_workers):
            cluster.add_worker(memory="1GB", nanny=True)
        client.wait_for_workers(n_workers)
        pids = client.run(os.getpid)
        gs.SOM(SHAPE, epochs=1).fit(files.with_name("000.parquet"))

        som, ends = gs.SOM(SHAPE, epochs=EPOCHS), []
        fit = timed_once(lambda: som.fit(files, callback=lambda _: ends.append(time.monotonic())))
        if client.run(os.getpid) != pids:
            raise RuntimeError("a worker was restarted for passing its memory limit")
        peaks = max(map(peak_memory, pids.values())), peak_memory()
        empty_tasks = timed(lambda: Partitions(range(200)).map(abs).reduce(add), budget=0.5)
    return Run(
        fit.seconds,
        float(np.median(np.diff(ends))),
        *peaks,
        empty_tasks.seconds / 200,
        som.map_.prototypes,
        som.history_[-1],
    )


def xpysom_epoch(n_files, file_rows):
    from xpysom import XPySom

    rows = np.empty((n_files, file_rows, 16), np.float32)
    for number in range(n_files):
        rows[number] = gaussian_mixture(file_rows, 16, seed=number)
    som = XPySom(*SHAPE, 16, n_parallel=250)
    return timed_once(lambda: som.train(rows.reshape(-1, 16), 1)).seconds, peak_memory()


def run(section):
    file_rows = section.size(500_000, 2000)
    folder = section.scratch
    ours(write_files, folder, 100, file_rows)
    every, tenth = folder / "*.parquet", folder / "00?.parquet"
    cases = [(100, every, 2), (100, every, 1), (10, tenth, 2)]
    runs = [ours(fit_on_cluster, files, n_workers) for _, files, n_workers in cases]
    two, one, small = runs
    held_files = 24
    xpysom_seconds, xpysom_bytes = peer(xpysom_epoch, held_files, file_rows)

    section.agree(np.array_equal(one.prototypes, two.prototypes), "one worker's map and two's")
    sampled = quantization_error(gaussian_mixture(20_000, 16), two.prototypes)
    section.agree(math.isclose(two.error, sampled, rel_tol=0.01), "the error, by brute force")

    def times(n_files, epoch_seconds):
        return seconds(epoch_seconds), seconds(epoch_seconds / (n_files * file_rows / 1e6))

    header = ("", "rows", "fit", "an epoch", "for a million rows", "largest worker", "client")
    table = [
        (
            ("one worker", "two workers")[n_workers - 1],
            f"{n_files * file_rows:,}",
            seconds(each.seconds),
            *times(n_files, each.epoch_seconds),
            megabytes(each.worker_bytes),
            megabytes(each.client_bytes),
        )
        for (n_files, _, n_workers), each in zip(cases, runs, strict=True)
    ]
    held = f"{held_files * file_rows:,}", "", *times(held_files, xpysom_seconds)
    section.table(header, [*table, ("XPySom, one thread", *held, "", megabytes(xpysom_bytes))])

    costs = ours(Costs.measure, folder / "000.parquet", SHAPE, two.task_seconds)
    fits = [
        (n * file_rows, n_workers, each.seconds)
        for (n, _, n_workers), each in zip(cases, runs, strict=True)
    ]
    worst_miss = costs.report(section, fits, EPOCHS)

    section.at_most("memory of a worker", two.worker_bytes, 1e9, megabytes)
    section.at_most("memory of the client", two.client_bytes, 5e8, megabytes)
    section.at_most("time for ten times the rows", two.seconds / small.seconds, 11)
    growth = max(two.worker_bytes / small.worker_bytes, two.client_bytes / small.client_bytes)
    section.at_most("memory for ten times the rows: the same, to a tenth", growth, 1.1)
    section.at_least("two workers against one", one.seconds / two.seconds, 1.7)
    section.at_most("the cost model's largest error", worst_miss, 0.25, percent)
