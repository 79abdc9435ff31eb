"""Keep BLAS serial: Dask supplies the threads, and rounding must not depend on them."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_limit = ExitStack()
_holders = 0


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  The controller sees only the libraries loaded before it.

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread for as long as any thread of this process is in such a block."""
    global _holders
    with _lock:
        if not _holders:
            _limit.enter_context(_blas().limit(limits=1))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()
