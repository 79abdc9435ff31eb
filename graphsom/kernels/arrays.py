"""Arrays in the layouts that kernels take, and how kernels read them."""

import math
from ctypes import addressof, c_char
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy.sparse import csr_array

from graphsom.kernels import simd
from graphsom.kernels.compiler import inline
from graphsom.kernels.simd import FLOAT32_LANES, FLOAT64_LANES, Simd

Index: TypeAlias = int | np.integer
"""A position in an array. Kernels make some unsigned, to skip numba's check for negative ones."""
Matrix: TypeAlias = np.ndarray | csr_array
"""Rows of float32 or float64 numbers, dense or sparse."""
#: How many cells of a row are handled at a time.
COLUMNS = 2 * FLOAT64_LANES


def readonly(array: ArrayLike, dtype: DTypeLike | None = None) -> np.ndarray:
    """View an input as contiguous and read-only, since numba compiles each kind of array anew."""
    view = np.ascontiguousarray(array, dtype).view()
    view.setflags(write=False)
    return view


def aligned(shape: tuple[int, ...], dtype: type = np.float64) -> np.ndarray:
    """Make zeros that start on a cache line, since a load across two lines costs double."""
    spare = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, spare, -addressof(c_char.from_buffer(spare.data)) % 64)


def aligned_rows(rows: np.ndarray, dtype: type) -> np.ndarray:
    """Copy rows so that each starts on a cache line, padded with zeros."""
    copy = aligned((len(rows), rows.shape[1] + -rows.shape[1] % 16), dtype)
    copy[:, : rows.shape[1]] = rows
    return copy


def padded(n_columns: int) -> int:
    """Round a number of columns up, so that a row can be written `COLUMNS` cells at a time."""
    return n_columns + -n_columns % COLUMNS


def scaled(rows: Matrix, scale: float) -> np.ndarray:
    """Copy a few rows, dense or sparse, to a float64 array times a factor."""
    dense = rows if isinstance(rows, np.ndarray) else rows.toarray()
    return np.multiply(dense, scale, dtype=np.float64, order="C")


class Csr(NamedTuple):
    """A sparse matrix or a weighted graph, in compressed sparse rows.

    The indices are unsigned, which spares numba its check for negative ones.
    """

    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray

    @classmethod
    def of(cls, matrix: "csr_array | Csr", dtype: type = np.float64) -> Self:
        """The same arrays, in the types that kernels are compiled for."""
        layout = readonly(matrix.indptr, np.uint64), readonly(matrix.indices, np.uint32)
        return cls(*layout, readonly(matrix.data, dtype))


@inline
def entries(matrix: Csr, row: Index) -> range:
    """The positions of a row's entries in ``indices`` and ``data``."""
    return range(matrix.indptr[row], matrix.indptr[row + 1])


@inline
def cells(rows: np.ndarray, row: Index, column: int) -> Simd:
    """Read `COLUMNS` cells of a row as float64, with zeros past its end."""
    some = simd.load_first(rows, (row, column), COLUMNS, rows.shape[1] - column)
    return simd.convert(some, np.float64)


@inline
def least_above(cells: np.ndarray, floor: float) -> float:
    """The least of the cells that are above a floor."""
    lows = simd.broadcast(cells.dtype.type(np.inf), FLOAT32_LANES)
    whole = len(cells) - len(cells) % FLOAT32_LANES
    for start in range(0, whole, FLOAT32_LANES):
        some = simd.load(cells, start, FLOAT32_LANES)
        lows = simd.minimum(lows, simd.where(some > floor, some, np.inf))
    least: float = np.float64(simd.reduce_min(lows))
    for at in range(whole, len(cells)):
        least = min(least, cells[at] if cells[at] > floor else np.inf)
    return least
