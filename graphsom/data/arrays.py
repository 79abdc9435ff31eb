"""NumPy, SciPy and Dask arrays as rows of numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphsom.data.blocks import Place, check_values, row_number, with_first_rows
from graphsom.data.dataset import Block
from graphsom.engine import Partitions
from graphsom.errors import InputError

_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))


def comes_from(data: Any, package: str) -> bool:
    """Whether the class of ``data`` is a package's, found without importing the package."""
    return any(kind.__module__.startswith(package) for kind in type(data).__mro__)


def as_matrix(data: Any, place: Place = row_number) -> Any:
    """A C-contiguous float32 or float64 matrix, or a ``csr_array``; copied only if it must be."""
    if type(data) is not np.ndarray:
        if comes_from(data, "scipy.sparse"):
            return _as_csr(data)
        data = as_array(data)
    _check_shape_and_kind(data)
    if data.dtype in _FLOATS:
        return np.ascontiguousarray(data)
    try:
        return np.ascontiguousarray(data, dtype=np.float64)
    except ValueError:
        row, column = next(at for at in np.ndindex(data.shape) if not _is_number(data[at]))
        text = str(data[row, column])
        raise InputError(f"{place(row)}, column {column}: {text!r} is not a number") from None


def as_array(data: Any) -> np.ndarray:
    """``np.asarray``, with masked cells missing, and a plain message for ragged rows."""
    if isinstance(data, np.ma.MaskedArray):
        return np.ma.filled(data.astype(np.float64), np.nan)
    if not (isinstance(data, Sequence) or hasattr(data, "__array__")):
        raise InputError(f"the data must be an array, a table or a path, not {type(data).__name__}")
    try:
        return np.asarray(data)
    except ValueError:
        sizes = [np.size(np.asarray(row, dtype=object)) for row in data]
        odd = next((row for row, size in enumerate(sizes) if size != sizes[0]), None)
        if odd is None:
            raise InputError("the rows hold lists where numbers should be") from None
        raise InputError(f"row {odd} has {sizes[odd]} values, and row 0 has {sizes[0]}") from None


def check_width(width: int, columns: Sequence[str] | None) -> None:
    """Refuse data without names that cannot be these columns."""
    if columns is not None and width != len(columns):
        raise InputError(f"the data has {width} columns, and {len(columns)} are expected")


def dask_blocks(array: Any) -> tuple[Partitions[Block], tuple[int, ...]]:
    """A lazy block for each run of rows of a Dask array, and how many rows each has."""
    if np.isnan(array.shape).any():
        array = array.copy().compute_chunk_sizes()
    _check_shape_and_kind(array)
    array = array.rechunk({0: "auto", 1: -1}) if len(array.chunks[1]) > 1 else array
    filled = np.flatnonzero(array.chunks[0])
    sizes = tuple(int(size) for size in array.chunks[0] if size)
    chunks: Partitions[Any] = Partitions.from_delayed(array.to_delayed()[filled, 0])
    return with_first_rows(chunks, sizes).map(_block_of_chunk), sizes


def _block_of_chunk(part: tuple[Any, ...]) -> Block:
    chunk, first = part
    values = as_matrix(chunk, lambda row: row_number(first + row))
    return Block(values, first, check_values(values, row_number, None, first))


def _check_shape_and_kind(data: Any) -> None:
    # scikit-learn's estimator checks look for some of these very words.
    shape = data.shape
    if len(shape) != 2:
        raise InputError(
            f"the data must be 2D, rows by columns, and has shape {shape}. Reshape your data: "
            "reshape(-1, 1) makes one column, and reshape(1, -1) one row"
        )
    if 0 in shape:
        lacking = "sample(s)" if shape[0] == 0 else "feature(s)"
        raise InputError(
            f"the data is empty: 0 {lacking} (shape={shape}) while a minimum of 1 is required."
        )
    if data.dtype.kind == "c":
        raise InputError("Complex data not supported")
    if data.dtype.kind in "MmV":
        raise InputError(f"the data must be numbers, and is of type {data.dtype}")


def _as_csr(matrix: Any) -> Any:
    from scipy.sparse import csr_array

    _check_shape_and_kind(matrix)
    rows = csr_array(matrix, dtype=matrix.dtype if matrix.dtype in _FLOATS else np.float64)
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def _is_number(cell: Any) -> bool:
    try:
        np.float64(cell).item()
    except ValueError:
        return False
    return True
