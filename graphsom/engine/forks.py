"""A forked child has only the thread that forked, so it needs new thread pools and locks."""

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
    # These globals are private to Dask. Left alone, it queues tasks for threads that are gone, and
    # the child hangs: see test_a_child_computes_lazy_results_and_queries in test_fork.py.
    dask.threaded.default_pool = None
    dask.threaded.pools.clear()
    dask.threaded.pools_lock = threading.Lock()


@after_fork
def _leave_the_cluster() -> None:
    """A client needs a thread too, so the child cannot use its parent's. It may connect its own."""
    chosen = dask.config.get("scheduler", None)
    if chosen in ("dask.distributed", "distributed") or hasattr(chosen, "scheduler_info"):
        dask.config.set(scheduler="threads")


# The parent may have used Dask, and left it to the child to import this package.
if multiprocessing.parent_process() is not None:
    _renew_thread_pools()
