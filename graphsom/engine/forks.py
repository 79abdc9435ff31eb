"""A forked child has only the thread that forked. What the others ran or held is made anew."""

import multiprocessing
import os
import threading
from collections.abc import Callable

import dask.config
import dask.threaded


def after_fork(renew: Callable[[], None]) -> Callable[[], None]:
    """Have a function run in every child that is forked from now on."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=renew)
    return renew


@after_fork
def _renew_thread_pools() -> None:
    # Dask would queue tasks for threads that are gone. It makes a pool when it finds none.
    dask.threaded.default_pool = None
    dask.threaded.pools.clear()
    dask.threaded.pools_lock = threading.Lock()


@after_fork
def _leave_the_cluster() -> None:
    """A client talks through a thread too. The child may connect one of its own."""
    chosen = dask.config.get("scheduler", None)
    if chosen in ("dask.distributed", "distributed") or hasattr(chosen, "scheduler_info"):
        dask.config.set(scheduler="threads")


# The parent may have used Dask, and left it to the child to import this package.
if multiprocessing.parent_process() is not None:
    _renew_thread_pools()
