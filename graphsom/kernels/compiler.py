"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a serial loop at its first call, release the GIL in it and cache it on disk."""
    return numba.njit(nogil=True, cache=True, error_model="numpy")(function)


def inline(function: Callable[..., Any]) -> Any:
    """Mark a small helper that is compiled into the kernels that call it."""
    return numba.njit(forceinline=True, error_model="numpy")(function)
