"""Keep BLAS serial: Dask supplies the threads, and rounding must not depend on them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

from graphsom.engine.forks import after_fork

_lock = threading.Lock()
_holders = 0
_counts_before: dict[LibController, int] = {}


@after_fork
def _renew_lock() -> None:
    global _lock
    _lock = threading.Lock()


@cache
def _libraries() -> list[LibController]:
    import scipy.linalg  # noqa: F401  The controller sees only the libraries loaded before it.

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _set_threads(library: LibController, count: int) -> None:
    # threadpoolctl ignores all but the first thread to set a limit, and here the last one out
    # must lift what the first one in has set: see
    # test_blas_is_restored_by_whichever_thread_leaves_last.
    OpenBLASController.clear_controlling_thread(force=True)
    library.set_num_threads(count)
    OpenBLASController.clear_controlling_thread()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread for as long as any thread of this process is in such a block."""
    global _holders
    with _lock:
        # Every thread looks for itself, because a library built on OpenMP has a limit for each.
        for library in _libraries():
            if (count := library.num_threads) != 1:
                _counts_before.setdefault(library, count)
                _set_threads(library, 1)
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            while _counts_before and not _holders:
                _set_threads(*_counts_before.popitem())
