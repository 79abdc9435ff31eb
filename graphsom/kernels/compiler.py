"""The one way that kernels are compiled: at their first call, once per machine."""

import hashlib
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

PACKAGE = "graphsom.kernels"


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a serial loop that releases the GIL, so that Dask can supply the threads."""
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    dispatcher: Any = numba.njit(function, **options)
    with suppress(RuntimeError):  # No folder is writable: every process compiles for itself.
        dispatcher._cache = _DiskCache(function)
    return dispatcher


def lean_kernel(function: Callable[..., Any]) -> Any:
    """Compile a `kernel` that is handed all its arrays and makes none, only views.

    Numba then counts no references, which costs an atomic operation wherever a loop takes a
    view or passes an array to a helper.
    """
    return kernel(function, _nrt=False)


def inline(function: Callable[..., Any]) -> Any:
    """Mark a helper that is compiled into the kernels that call it."""
    return numba.extending.register_jitable(forceinline=True, error_model="numpy")(function)


class _DiskCache(FunctionCache):
    """Numba's cache, made to notice changes to imported helpers and to bear several writers."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._sources = _digest(sys.modules[function.__module__])

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        return (*super()._index_key(signature, codegen), self._sources)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first load all that it can compile, for a tenth of a second. Machine code
        # that hashes no text needs only its memory manager.
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        from filelock import FileLock

        # Unlocked, two workers can give one file name to the code of two signatures.
        with suppress(OSError), FileLock(Path(self.cache_path) / "kernels.lock"):
            super().save_overload(signature, compiled)


@cache
def _digest(module: ModuleType) -> str:
    """Hash a module's source and that of the kernel modules that it draws on."""
    homes = {inspect.getmodule(value) for value in vars(module).values()} - {module}
    used = [home for home in homes if home and home.__name__.startswith(f"{PACKAGE}.")]
    text = inspect.getsource(module) + "".join(sorted(map(_digest, used)))
    return hashlib.sha256(text.encode()).hexdigest()


class _Notice(event.Listener):
    """Explains the wait, the first time that a process finds a kernel missing from the cache."""

    given = False

    def on_start(self, compilation: event.Event) -> None:
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if module.startswith(PACKAGE) and not self.given:
            self.given = True
            print("graphsom: compiling for this machine, on first use only", file=sys.stderr)

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())
