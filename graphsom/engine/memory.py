"""What fits in memory, here and on a cluster's workers."""

import sys

import psutil
from dask.utils import format_bytes

from graphsom.engine import cluster, scheduler
from graphsom.errors import InputError
from graphsom_storage.memory import memory_limit

# Any machine has this much, and asking takes time.
_ALWAYS_FREE = 2**28
# What a worker holds before it has any data: Python, NumPy, numba, Arrow and Dask.
_LIBRARIES = 300 * 2**20


def _free() -> int:
    within_limit = memory_limit() - psutil.Process().memory_info().rss
    return max(0, min(int(psutil.virtual_memory().available), within_limit))


def can_keep(nbytes: int) -> bool:
    """Whether partitions of this size can stay in memory between passes, with room to work."""
    if client := scheduler.active_client():
        # Workers start to spill at 60% of their limit.
        limits = [each["memory_limit"] or sys.maxsize for each in cluster.workers(client).values()]
        return nbytes <= sum(max(0, limit // 2 - _LIBRARIES) for limit in limits)
    return nbytes < _ALWAYS_FREE or nbytes <= _free() // 3


def require_memory(nbytes: float, job: str, way_out: str) -> None:
    """Refuse a job that needs more memory in this process than is free."""
    if nbytes >= _ALWAYS_FREE and nbytes > (free := _free()):
        raise InputError(
            f"{job} needs {format_bytes(int(nbytes))} of memory, "
            f"and {format_bytes(free)} is free; {way_out}"
        )


def require_task_memory(
    nbytes: float, job: str, way_out: str, *, n_tasks: int = sys.maxsize, besides: float = 0
) -> None:
    """Refuse a job whose tasks cannot have ``nbytes`` each, here or on some worker.

    ``besides`` is what each process holds however many of the ``n_tasks`` it runs at once.
    """
    if nbytes + besides < _ALWAYS_FREE / 16:
        return
    if not (client := scheduler.active_client()):
        require_memory(besides + nbytes * min(n_tasks, scheduler.thread_count()), job, way_out)
        return
    for address, worker in cluster.workers(client).items():
        # A worker stops taking tasks at 80% of its limit.
        need = (_LIBRARIES + besides + nbytes * min(n_tasks, worker["nthreads"])) / 0.8
        if 0 < (limit := worker["memory_limit"] or 0) < need:
            raise InputError(
                f"{job} needs {format_bytes(int(need))} of memory on the worker at {address}, "
                f"which has {format_bytes(limit)}; raise its --memory-limit, give it fewer "
                f"threads, or {way_out}"
            )
