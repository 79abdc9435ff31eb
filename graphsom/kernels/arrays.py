"""Arrays in the layouts that kernels take."""

import math
from ctypes import addressof, c_char
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from graphsom.kernels.lanes import DOUBLES

#: How many cells of a row are handled at a time.
COLUMNS = 2 * DOUBLES


def readonly(array: ArrayLike, dtype: DTypeLike | None = None) -> np.ndarray:
    """View an input as contiguous and read-only, for numba compiles each kind of array anew."""
    view = np.ascontiguousarray(array, dtype).view()
    view.setflags(write=False)
    return view


def aligned(shape: tuple[int, ...], dtype: type = np.float64) -> np.ndarray:
    """Make zeros that start on a cache line, since a load across two lines costs double."""
    spare = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, spare, -addressof(c_char.from_buffer(spare.data)) % 64)


def in_lines(rows: np.ndarray, dtype: type) -> np.ndarray:
    """Copy rows so that each starts on a cache line. Zeros fill them up."""
    copy = aligned((len(rows), rows.shape[1] + -rows.shape[1] % 16), dtype)
    copy[:, : rows.shape[1]] = rows
    return copy


def padded(n_columns: int) -> int:
    """Round a number of columns up, so that a row can be written `COLUMNS` cells at a time."""
    return n_columns + -n_columns % COLUMNS


def scaled(rows: Any, scale: float) -> np.ndarray:
    """Copy a few rows, dense or sparse, to a float64 array times a factor."""
    dense = rows if isinstance(rows, np.ndarray) else rows.toarray()
    return np.multiply(dense, scale, dtype=np.float64, order="C")
