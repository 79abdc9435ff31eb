"""How kernels are compiled: at their first call, once for each machine.

This is the only file that uses private parts of numba. The reason stands beside each use.
"""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.compiler import CompileResult

F = TypeVar("F", bound=Callable[..., object])

# No kernel is called from C, and wrappers for that would add a tenth to the time to compile.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: F, **options: bool) -> F:
    """Compile a serial loop that releases the GIL, so that Dask can supply the threads."""
    settings: dict[str, Any] = {"nogil": True, **_OPTIONS, **options}
    dispatcher: Any = numba.njit(function, **settings)
    with suppress(RuntimeError):  # No folder is writable: every process compiles for itself.
        dispatcher._cache = _DiskCache(function)
    return dispatcher


def lean_kernel(function: F) -> F:
    """Compile a `kernel` without reference counting. It may take views, but allocate no array.

    Counting costs an atomic operation wherever a loop takes a view or passes an array on. The
    option is private, and without it the fit of the benchmark `fit` takes 1.9 times as long.
    """
    return kernel(function, _nrt=False)


def inline(function: F) -> F:
    """Mark a helper that is compiled into the kernels that call it."""
    return numba.extending.register_jitable(forceinline=True, **_OPTIONS)(function)


class _DiskCache(FunctionCache):
    """Numba's private cache class, without two faults of ``cache=True``."""

    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        # Numba looks only at the kernel's own file, and would run stale code after a change to a
        # helper: see test_kernels_compile_once_and_again_when_a_helper_changes. It leaves an index
        # of another version unread, which matters when that names a class that is gone.
        self._cache_file._version += _source_digest()

    def save_overload(self, signature: tuple[numba.types.Type, ...], code: CompileResult) -> None:
        from filelock import FileLock

        # Without a lock, two processes can give one file name to the code for two dtypes: see
        # test_two_processes_that_compile_at_once_do_not_mix_up_their_code.
        with suppress(OSError), FileLock(Path(self.cache_path) / "kernels.lock"):
            super().save_overload(signature, code)


@cache
def _source_digest() -> str:
    """A hash of the source of all the kernels."""
    files = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()


class _Notice(event.Listener):
    """Explains the wait, the first time that a process finds a kernel missing from the cache."""

    given = False

    def on_start(self, compilation: event.Event) -> None:
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("graphsom.kernels") and not self.given:
            self.given = True
            print("graphsom: compiling for this machine, on first use only", file=sys.stderr)

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())
