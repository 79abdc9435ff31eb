"""What fits in memory, here and on a cluster's workers."""

import sys

import psutil
from dask.utils import format_bytes

from graphsom.engine import cluster, scheduler
from graphsom.errors import InputError

# Any machine has this much, and asking takes time.
_TRIFLE = 2**28
# What a worker holds before it has any data: Python, NumPy, numba, Arrow and Dask.
_LIBRARIES = 300 * 2**20


def _free() -> int:
    # This knows the limits of a container or a batch job, which psutil does not.
    from distributed.system import memory_limit

    within_limit = memory_limit() - psutil.Process().memory_info().rss
    return max(0, min(int(psutil.virtual_memory().available), within_limit))


def can_keep(nbytes: int) -> bool:
    """Whether partitions of this size can stay in memory between passes, with room to work."""
    if client := scheduler.active_client():
        # Workers start to spill at 60% of their limit.
        limits = [each["memory_limit"] or sys.maxsize for each in cluster.workers(client).values()]
        return nbytes <= sum(max(0, limit // 2 - _LIBRARIES) for limit in limits)
    return nbytes < _TRIFLE or nbytes <= _free() // 3


def require_memory(nbytes: float, job: str, way_out: str) -> None:
    """Refuse a job that needs more memory in this process than is free."""
    if nbytes >= _TRIFLE and nbytes > (free := _free()):
        raise InputError(
            f"{job} needs {format_bytes(int(nbytes))} of memory, "
            f"and {format_bytes(free)} is free; {way_out}"
        )


def require_task_memory(nbytes: float, job: str, way_out: str) -> None:
    """Refuse a job that needs ``nbytes`` for each running task, if its threads cannot have that."""
    if not (client := scheduler.active_client()):
        require_memory(nbytes * scheduler.thread_count(), job, way_out)
        return
    for address, worker in cluster.workers(client).items():
        need = int(_LIBRARIES + nbytes * worker["nthreads"])
        # A worker stops taking tasks at 80% of its limit.
        if worker["memory_limit"] and need > 0.8 * worker["memory_limit"]:
            raise InputError(
                f"{job} needs {format_bytes(int(need / 0.8))} of memory on the worker at "
                f"{address}, which has {format_bytes(worker['memory_limit'])}; raise its "
                f"--memory-limit, give it fewer threads, or {way_out}"
            )
