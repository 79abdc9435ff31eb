"""A billion rows on two cores.

The default `SOM` of 20×20 nodes, on 10⁹ float32 rows of 16 columns from Parquet, with two workers
of one thread and 1 GB each. The rows are made up, and are links to 20 files of a million, so they
come from the operating system's cache. The last file alone, a thousandth of the rows, holds a group
that lies well apart. `predict` counts each node's rows, and keeps nothing else. Each runs once.
"""

import os

import numpy as np

from benchmarks.jobs.cluster import write_files, write_rows
from benchmarks.measure import ours, peak_memory, timed_once
from benchmarks.section import figure, megabytes, seconds

ORDER = 82


def fit_and_predict(files, rare):
    import dask.array as da
    from distributed import Client

    import graphsom as gs
    from tests.cluster.processes import Cluster

    with Cluster(os.curdir) as cluster, Client(cluster.address) as client:
        for _ in range(2):
            cluster.add_worker("1GB", nanny=True)
        client.wait_for_workers(2)
        pids = client.run(os.getpid)
        gs.SOM((20, 20)).fit(files.with_name("000.parquet"))
        fit = timed_once(lambda: gs.SOM((20, 20)).fit(files))
        som = fit.result
        hits = timed_once(lambda: da.bincount(som.predict(files), minlength=400).compute())
        if client.run(os.getpid) != pids:
            raise RuntimeError("a worker was restarted for passing its memory limit")
        peaks = max(map(peak_memory, pids.values())), peak_memory()
    return fit.seconds, hits, peaks, np.unique(som.predict(rare))


def run(section):
    folder, file_rows, n_files = section.scratch, section.size(10**6, 2000), section.size(1000, 30)
    ours(write_files, folder, 20, file_rows)
    for number in range(20, n_files - 1):
        os.link(folder / f"{number % 20:03}.parquet", folder / f"{number:03}.parquet")
    rare = np.random.default_rng(0).normal(12, 1, (file_rows, 16)).astype(np.float32)
    write_rows(folder / f"{n_files - 1:03}.parquet", rare)
    fit, hits, peaks, rare_nodes = ours(fit_and_predict, folder / "*.parquet", rare[:50_000])
    section.agree(hits.result.sum() == n_files * file_rows, "the hits and the number of rows")
    section.table(
        ("rows", "fit", "predict", "largest worker", "client"),
        [(f"{n_files * file_rows:,}", seconds(fit), seconds(hits.seconds), *map(megabytes, peaks))],
    )
    section.at_most("fit against predict", fit / hits.seconds, 4)
    section.at_most("fit", fit, 420, seconds)
    strangers = max(0, hits.result[rare_nodes].sum() - file_rows)
    section.at_most("other rows on the nodes of the rare group", strangers, 0, figure)
