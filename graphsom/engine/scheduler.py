"""Where tasks run: on Dask's threads, or on the cluster of the active client."""

import sys
from collections.abc import Sequence
from typing import Any

import dask
import dask.threaded
from dask.base import get_scheduler
from dask.system import CPU_COUNT
from dask.typing import Key

from graphsom.engine import cluster
from graphsom.engine.blas import one_blas_thread
from graphsom.engine.progress import progress_bar
from graphsom.engine.tasks import Graph, needed


def _scheduler() -> Any:
    # Asking Dask imports `distributed`, which is slow; no client can exist before that import.
    if "distributed" not in sys.modules and not dask.config.get("scheduler", None):
        return dask.threaded.get
    return get_scheduler() or dask.threaded.get


def active_client() -> Any:
    """The ``distributed.Client`` that would run a computation now, or None."""
    return getattr(_scheduler(), "__self__", None)


def compute(graph: Graph, keys: Sequence[Key]) -> list[Any]:
    """Run a task graph and return the values of ``keys``."""
    if client := active_client():
        from graphsom.engine import submit

        return submit.run(client, graph, keys)
    graph = needed(graph, keys, done=lambda _: False)
    with one_blas_thread(), progress_bar("Computing", len(graph)) as advance:
        after_each_task = (None, None, None, lambda *_: advance(), None)
        return list(_scheduler()(graph, list(keys), callbacks=[after_each_task]))


def thread_count() -> int:
    """How many tasks run at once."""
    if client := active_client():
        return sum(worker["nthreads"] for worker in cluster.workers(client).values())
    return int(dask.config.get("num_workers", None) or CPU_COUNT)
