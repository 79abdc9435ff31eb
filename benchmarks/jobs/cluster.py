"""Parquet larger than memory, on a cluster.

`SOM.fit` of a 20×20 map with σ given, for 5 epochs from its PCA start, on 16 float32 columns in
Parquet files of 500,000 rows. The scheduler and the workers are started by their own commands on
loopback. Each worker has one thread and is limited to 1 GB. The large set is read again in every
pass, from the operating system's cache. Two such workers can keep a tenth of it in memory, so that
tenth also runs on workers of 0.8 GB, which must read it again. Each fit runs once, on a new cluster
whose workers a small fit has warmed up. XPySom needs its rows in one array: it runs one epoch,
on as many as 1 GB holds.
"""

import math
import os
import time
from typing import NamedTuple

import numpy as np

from benchmarks.cost_model import Costs
from benchmarks.data import gaussian_mixture
from benchmarks.measure import ours, peak_memory, peer, timed, timed_once
from benchmarks.scores import quantization_error
from benchmarks.section import megabytes, percent, seconds

ORDER = 80
PEERS = ("XPySom",)

SHAPE, EPOCHS = (20, 20), 5


class Case(NamedTuple):
    n_files: int
    n_workers: int
    memory: str
    kept: bool


CASES = (
    Case(100, 2, "1GB", False),
    Case(100, 1, "1GB", False),
    Case(10, 2, "0.8GB", False),
    Case(10, 2, "1GB", True),
)


class Run(NamedTuple):
    seconds: float
    epoch_seconds: float
    worker_bytes: int
    client_bytes: int
    prototypes: np.ndarray
    error: float


def write_rows(path, rows):
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pa.table({f"x{n}": column for n, column in enumerate(rows.T)})
    pq.write_table(table, path, use_dictionary=False)


def write_files(folder, n_files, file_rows):
    for number in range(n_files):
        write_rows(folder / f"{number:03}.parquet", gaussian_mixture(file_rows, 16, seed=number))
    os.sync()  # Writing them out would take a core from the first fit.


def fit_on_cluster(files, n_workers, memory):
    from distributed import Client

    import graphsom as gs
    from tests.cluster.processes import Cluster

    with Cluster(os.curdir) as cluster, Client(cluster.address) as client:
        for _ in range(n_workers):
            cluster.add_worker(memory, nanny=True)
        client.wait_for_workers(n_workers)
        pids = client.run(os.getpid)
        for file in files.parent.glob(files.name):
            file.read_bytes()  # The operating system may have dropped it from its cache.
        gs.SOM(SHAPE, sigma=1, epochs=1).fit(files.with_name("00[0-3].parquet"))

        som, ends = gs.SOM(SHAPE, sigma=(10, 1), epochs=EPOCHS), []
        fit = timed_once(lambda: som.fit(files, callback=lambda _: ends.append(time.monotonic())))
        if client.run(os.getpid) != pids:
            raise RuntimeError("a worker was restarted for passing its memory limit")
        peaks = max(map(peak_memory, pids.values())), peak_memory()
    return Run(
        fit.seconds,
        float(np.median(np.diff(ends))),
        *peaks,
        som.map_.prototypes,
        som.history_[-1],
    )


def empty_passes(n_workers, n_parts):
    """With no work in a partition: `task`, `wait`, and the serial CPU time of a task."""
    import psutil
    from distributed import Client

    from graphsom.engine.partitions import Partitions, add, runs_of_parts
    from tests.cluster.processes import Cluster

    def one_pass(count):
        return lambda: Partitions(range(count)).map(abs).reduce(add)

    with Cluster(os.curdir) as cluster, Client(cluster.address) as client:
        for _ in range(n_workers):
            cluster.add_worker("1GB")
        client.wait_for_workers(n_workers)
        serial = psutil.Process(), psutil.Process(cluster.scheduler.pid)
        wait, whole = (timed(one_pass(count)).seconds for count in (2, n_parts))
        before = sum(sum(each.cpu_times()[:2]) for each in serial)
        for _ in range(5):
            one_pass(n_parts)()
        busy = (sum(sum(each.cpu_times()[:2]) for each in serial) - before) / 5
    n_tasks = len(runs_of_parts(n_parts, n_workers))
    return (whole - wait) / n_tasks, wait, busy / n_tasks


def xpysom_epoch(n_files, file_rows):
    from xpysom import XPySom

    rows = np.empty((n_files, file_rows, 16), np.float32)
    for number in range(n_files):
        rows[number] = gaussian_mixture(file_rows, 16, seed=number)
    som = XPySom(*SHAPE, 16, n_parallel=250)
    return timed_once(lambda: som.train(rows.reshape(-1, 16), 1)).seconds, peak_memory()


def run(section):
    file_rows, folder = section.size(500_000, 2000), section.scratch
    ours(write_files, folder, section.size(100, 12), file_rows)
    globs = {100: folder / "*.parquet", 10: folder / "00?.parquet"}
    runs = {c: ours(fit_on_cluster, globs[c.n_files], c.n_workers, c.memory) for c in CASES}
    two, one, small, small_kept = runs.values()
    xpysom_files = 24
    xpysom_seconds, xpysom_bytes = peer(xpysom_epoch, xpysom_files, file_rows)

    section.agree(np.array_equal(one.prototypes, two.prototypes), "one worker's map and two's")
    section.agree(np.array_equal(small.prototypes, small_kept.prototypes), "kept and read again")
    sampled = quantization_error(gaussian_mixture(20_000, 16), two.prototypes)
    section.agree(math.isclose(two.error, sampled, rel_tol=0.01), "the error, by brute force")

    def sizes(n_files, epoch_seconds):
        n_rows = n_files * file_rows
        return f"{n_rows:,}", seconds(epoch_seconds / n_rows * 1e6)

    header = ("workers", "rows", "an epoch of a million", "fit", "largest worker", "client")
    table = [
        (
            f"{case.n_workers} of {case.memory}",
            *sizes(case.n_files, each.epoch_seconds),
            seconds(each.seconds),
            megabytes(each.worker_bytes),
            megabytes(each.client_bytes),
        )
        for case, each in runs.items()
    ]
    xpysom = "XPySom, one thread", *sizes(xpysom_files, xpysom_seconds)
    section.table(header, [*table, (*xpysom, "", "", megabytes(xpysom_bytes))])

    task, wait, _ = ours(empty_passes, 2, n_parts := section.size(2000, 100))
    costs = ours(Costs.measure, folder / "000.parquet", SHAPE, task, wait)
    fits = [(c.n_files * file_rows, c.n_workers, c.kept, runs[c].seconds) for c in CASES]
    worst_miss = costs.report(section, fits, EPOCHS)
    crowded, _, serial = ours(empty_passes, section.size(64, 3), n_parts)
    section.text(
        f"With 64 workers on these same cores, an empty task takes {seconds(crowded)}, mostly "
        "theirs. The scheduler and the client, whose work more machines would not share, use "
        f"{seconds(serial)} of CPU time for it."
    )

    section.at_most("memory of a worker", two.worker_bytes, 1e9, megabytes)
    section.at_most("memory of the client", two.client_bytes, 5e8, megabytes)
    section.at_most("time for ten times the rows, both read again", two.seconds / small.seconds, 11)
    section.at_most("the same, against rows kept in memory", two.seconds / small_kept.seconds, 11)
    growth = max(two.worker_bytes / small.worker_bytes, two.client_bytes / small.client_bytes)
    section.at_most("memory for ten times the rows: the same, to a tenth", growth, 1.1)
    section.at_least("two workers against one", one.seconds / two.seconds, 1.8)
    section.at_most("the cost model's largest error", worst_miss, 0.25, percent)
    section.at_most("their CPU time with 64 workers, against `task`", serial / task, 1.25)
    gain = costs.fit(1e9, 2, 20) / costs.fit(1e9, 256, 20)
    section.at_least("256 threads against 2, by the model", gain, 60)
