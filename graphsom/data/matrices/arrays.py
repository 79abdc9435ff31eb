"""Matrices given as Python objects: arrays, condensed vectors, data frames and Dask arrays."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from graphsom.data.arrays import comes_from
from graphsom.data.dataset import Block, Dataset
from graphsom.data.matrices.blocks import as_block, assemble, cell_bytes_of, from_array, row_spans
from graphsom.data.matrices.pairs import from_pairs
from graphsom.engine import Partitions, require_memory
from graphsom.errors import InputError


def from_object(data: Any, square: bool) -> Dataset:
    """Whatever holds a matrix in this process, or describes one lazily.

    Only a ``square`` matrix can be condensed, so otherwise a vector is one row.
    """
    if isinstance(data, pa.Table):
        return from_frame(data.to_pandas(), square)
    if comes_from(data, "dask"):
        if comes_from(data, "dask.array") and data.ndim == 2:
            return _from_dask_array(data)
        return from_object(data.compute(), square)
    if comes_from(data, "pandas") and (data.ndim == 2 or not square):
        return from_frame(data if data.ndim == 2 else data.to_frame().T, square)
    if comes_from(data, "scipy.sparse"):
        raise InputError(
            "a sparse matrix leaves most dissimilarities out; give all of them, "
            "or the items and a metric"
        )
    values = numbers(data)
    if values.ndim == 1:
        values = _expand_condensed(values) if square else values[None]
    if values.ndim != 2:
        raise InputError(f"a matrix has two dimensions, not the shape {values.shape}")
    return from_array(values)


def numbers(data: Any) -> np.ndarray:
    """An array of real numbers, in which masked cells are NaN."""
    try:
        values = np.asarray(data)
        if values.dtype.kind == "O":
            values = values.astype(np.float64)
    except (TypeError, ValueError):
        values = np.asarray(None)
    if values.dtype.kind not in "biuf":
        raise InputError(
            "dissimilarities must be a matrix of numbers; "
            "for items such as strings or sequences, name a metric"
        )
    return np.where(data.mask, np.nan, values) if np.ma.is_masked(data) else values


def _expand_condensed(values: np.ndarray) -> np.ndarray:
    """The square matrix whose upper triangle SciPy's ``pdist`` lists."""
    n_items = (1 + math.isqrt(1 + 8 * len(values))) // 2
    if not len(values) or math.comb(n_items, 2) != len(values):
        raise InputError(
            f"{len(values):,} dissimilarities are no condensed matrix: {n_items:,} items have "
            f"{math.comb(n_items, 2):,} pairs and {n_items + 1:,} have "
            f"{math.comb(n_items + 1, 2):,}"
        )
    from scipy.spatial.distance import squareform

    job = f"the square matrix of {n_items:,} items"
    require_memory(values.itemsize * n_items**2, job, "a square .npy file is read in blocks")
    return squareform(values, checks=False)


def from_frame(frame: Any, square: bool) -> Dataset:
    """A pandas table: a list of pairs, or a matrix named by its index or by its first column."""
    import pandas as pd

    is_number = [pd.api.types.is_numeric_dtype(dtype) for dtype in frame.dtypes]
    is_whole = [pd.api.types.is_integer_dtype(dtype) for dtype in frame.dtypes]
    numbered_pairs = square and len(frame) > 3 and is_whole == [True, True, False]
    if is_number == [False, False, True] or numbered_pairs:
        firsts, seconds, values = (frame.iloc[:, column].to_numpy() for column in range(3))
        return from_pairs(firsts, seconds, values, square)
    if len(is_number) > 1 and pd.api.types.is_string_dtype(frame.iloc[:, 0]):
        frame = frame.iloc[:, 1:].set_axis(frame.iloc[:, 0], axis=0)
    row_ids, column_ids = (
        None if axis.equals(pd.RangeIndex(len(axis))) else axis.tolist() for axis in frame.axes
    )
    # Numbers that merely count the rows are ids all the same when the columns repeat them.
    if (row_ids is None) != (column_ids is None) and set(frame.index) == set(frame.columns):
        row_ids, column_ids = frame.index.tolist(), frame.columns.tolist()
    values = frame.to_numpy()
    if values.dtype.kind == "O":
        values = _numbers_of_frame(frame)
    return from_array(numbers(values), row_ids, column_ids)


def _numbers_of_frame(frame: Any) -> np.ndarray:
    import pandas as pd

    parsed = frame.apply(pd.to_numeric, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    for row, column in np.argwhere(np.isnan(parsed) & frame.notna().to_numpy())[:1]:
        raise InputError(
            f"row {str(frame.index[row])!r}, column {str(frame.columns[column])!r}: "
            f"{str(frame.iat[row, column])[:40]!r} is not a number"
        )
    return parsed


def _from_dask_array(array: Any) -> Dataset:
    if np.isnan(array.shape).any():
        array = array.copy().compute_chunk_sizes()
    spans = row_spans(*array.shape)
    rows = array.rechunk((tuple(stop - start for start, stop in spans), -1))
    parts: Partitions[Any] = Partitions.from_delayed(rows.to_delayed().ravel())
    blocks = parts.zip(Partitions([start for start, _ in spans])).map(_numbered_block)
    matrix = assemble(blocks, spans, array.shape[1], cell_bytes=cell_bytes_of(array.dtype))
    return replace(matrix, lazy=True)


def _numbered_block(part: tuple[Any, ...]) -> Block:
    values, first_row = part
    return as_block(numbers(values), first_row)
