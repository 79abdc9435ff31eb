"""Where tasks run: on Dask's threads, or on the cluster of the active client."""

import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import dask
import dask.threaded
import psutil
from dask.base import get_scheduler
from dask.system import CPU_COUNT
from dask.typing import Key
from dask.utils import format_bytes
from threadpoolctl import ThreadpoolController

from graphsom.engine.progress import progress_bar
from graphsom.errors import InputError

Graph = Mapping[Key, Any]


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
        with progress_bar("Computing", None):
            return list(client.get(graph, list(keys)))
    with one_blas_thread(), progress_bar("Computing", len(graph)) as advance:
        after_each_task = (None, None, None, lambda *_: advance(), None)
        return list(_scheduler()(graph, list(keys), callbacks=[after_each_task]))


def _workers(client: Any) -> list[dict[str, Any]]:
    return list(client.scheduler_info(n_workers=-1)["workers"].values())


def thread_count() -> int:
    """How many tasks run at once."""
    if client := active_client():
        return max(1, sum(worker["nthreads"] for worker in _workers(client)))
    return int(dask.config.get("num_workers", None) or CPU_COUNT)


def memory_for_partitions() -> int:
    """The bytes that partitions may occupy between passes, leaving room to work."""
    if client := active_client():
        # Workers start to spill at 60% of their limit, and the libraries count towards it.
        libraries = 400 * 2**20
        limits = [worker["memory_limit"] or sys.maxsize for worker in _workers(client)]
        return sum(max(0, limit // 2 - libraries) for limit in limits)
    return int(psutil.virtual_memory().available) // 3


def require_memory(nbytes: float, job: str, way_out: str) -> None:
    """Refuse a job that needs more memory in this process than the machine has free."""
    if nbytes < 2**28:
        return
    available = psutil.virtual_memory().available
    if nbytes > available:
        raise InputError(
            f"{job} needs {format_bytes(int(nbytes))} of memory, "
            f"and {format_bytes(available)} is free; {way_out}"
        )


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  The controller sees only the libraries loaded before it.

    return ThreadpoolController().select(user_api="blas")


_limit_lock = threading.Lock()
_limit = ExitStack()
_limit_holders = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS serial: Dask supplies the threads, and rounding must not depend on them."""
    global _limit_holders
    with _limit_lock:
        if not _limit_holders:
            _limit.enter_context(_blas().limit(limits=1))
        _limit_holders += 1
    try:
        yield
    finally:
        with _limit_lock:
            _limit_holders -= 1
            if not _limit_holders:
                _limit.close()
