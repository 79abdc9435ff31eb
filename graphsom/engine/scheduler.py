"""Where tasks run: on this machine's threads, or on the cluster of the active client."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import dask
import dask.threaded
from dask.base import get_scheduler
from dask.optimization import cull
from dask.system import CPU_COUNT
from dask.typing import Key

from graphsom.engine import cluster
from graphsom.engine.blas import one_blas_thread
from graphsom.engine.tasks import Graph
from graphsom.progress import progress_bar

if TYPE_CHECKING:
    from distributed import Client


def _scheduler() -> Callable[..., Any]:
    # Asking Dask imports `distributed`, which is slow; no client can exist before that import.
    if "distributed" not in sys.modules and not dask.config.get("scheduler", None):
        return dask.threaded.get
    return get_scheduler() or dask.threaded.get


def active_client() -> Client | None:
    """The ``distributed.Client`` that would run a computation now, or None."""
    return getattr(_scheduler(), "__self__", None)


def compute(graph: Graph, keys: Sequence[Key]) -> list[Any]:
    """Run a task graph and return the values of ``keys``."""
    if client := active_client():
        from graphsom.engine import submit

        return submit.run(client, graph, keys)
    graph, _ = cull(graph, list(keys))
    with one_blas_thread(), progress_bar("Computing", len(graph)) as advance:
        after_each_task = (None, None, None, lambda *_: advance(), None)
        try:
            return list(_scheduler()(graph, list(keys), callbacks=[after_each_task]))
        except RuntimeError as error:
            # Once the main thread has ended, as in `atexit`, thread pools refuse all work.
            if not str(error).endswith(("after shutdown", "interpreter shutdown")):
                raise
        return list(dask.get(graph, list(keys)))


def is_default() -> bool:
    """Whether Dask would use its own thread pool: the user has chosen no scheduler or pool."""
    return _scheduler() is dask.threaded.get and not dask.config.get("pool", None)


def thread_count() -> int:
    """How many tasks run at once."""
    if client := active_client():
        return sum(worker["nthreads"] for worker in cluster.workers(client).values())
    return int(dask.config.get("num_workers", None) or CPU_COUNT)
