"""Matrices of dissimilarities in row blocks, and the checks that they are valid."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from os import PathLike
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from graphsom.atomic import local_path
from graphsom.data.dataset import Block, Dataset, RowInfo
from graphsom.data.labels import id_texts
from graphsom.data.vectors import Index, chosen_positions
from graphsom.engine import add, one_blas_thread, require_memory
from graphsom.engine.folders import parts_folder, require_disk
from graphsom.engine.scheduler import active_client
from graphsom.errors import InputError, quoted

# 16 MB in float32: small beside a worker's memory, and large beside the cost of a task.
BLOCK_CELLS = 2**22
_SMALL_BYTES = 2**28

# Shares of the mean dissimilarity. The first allows for the last digit of a printed matrix; the
# second for formulas such as 1 - correlation, which land just below zero.
ROUNDING = 1e-3
_NEGATIVE_ROUNDING = 1e-6
_PROBES = 8
_CACHED_CELLS = 2**16
_LONGEST_NARROW_SUM = 4096


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Dissimilarities(Dataset):
    """The dissimilarity of every item to every other, as `read_dissimilarities` gives it.

    The matrix is symmetric, has zeros on its diagonal and holds nothing negative or missing.
    ``len`` counts the items, and ``ids``, ``labels`` and ``metadata`` describe them. Indexing
    with positions, a slice or a mask gives the square matrix of those items, in memory.

    Examples
    --------
    >>> from graphsom import read_dissimilarities
    >>> matrix = read_dissimilarities([[0, 1, 4], [1, 0, 2], [4, 2, 0]], ids=["a", "b", "c"])
    >>> matrix[[2, 0]].to_numpy().tolist()
    [[0.0, 4.0], [4.0, 0.0]]
    """

    @classmethod
    def of(cls, matrix: Dataset, info: RowInfo | None) -> Dissimilarities:
        """Take a matrix that is known to be valid, with the ids and labels of all its items."""
        if info is None:
            return cls.like(matrix, columns=None, info=None)
        names = id_texts(info.ids.to_pylist())
        return cls.like(matrix, columns=names, info=info.split(matrix.block_rows))

    def __repr__(self) -> str:
        return self._repr_with(f"{len(self):,} items")

    @property
    def shape(self) -> tuple[int, int]:
        """The number of items, twice."""
        return len(self), len(self)

    def kept(self) -> Self:
        """The same matrix, held between passes if it fits. A large file is read anew in each."""
        # The system caches the file as far as it has room, so a copy here would gain little.
        if self.sources and self.nbytes > _SMALL_BYTES and not active_client():
            return self
        return super().kept()

    def __getitem__(self, index: Index) -> Any:
        sides: Iterable[Index] = index, index
        if isinstance(index, tuple) and len(index) == 2 and index[1] is not Ellipsis:
            # What np.ix_ selects, which is how scikit-learn cuts a matrix into folds.
            down, across = map(np.asarray, index)
            if down.shape[1:] != (1,) or across.shape[:-1] != (1,):
                raise IndexError("a matrix takes one index, or rows and columns from numpy.ix_")
            sides = down.ravel(), across.ravel()
        rows, columns = (np.atleast_1d(chosen_positions(side, len(self))) for side in sides)
        values, info = self.cells(rows, columns), self.item_info().take(rows)
        if np.array_equal(rows, columns):
            return Dissimilarities.of(matrix_of(values), info)
        return matrix_of(values, info, self.ids[columns])

    def cells(self, rows: np.ndarray, columns: np.ndarray | None = None) -> np.ndarray:
        """From the items at some positions to others, or to all. Only their own rows are read."""
        width = len(self if columns is None else columns)
        require_memory(
            8 * len(rows) * width,
            f"a matrix of {len(rows):,} by {width:,} dissimilarities",
            "fit on the matrix as it is, which reads it in blocks",
        )
        return self.rows_at(rows, columns)

    def to_numpy(self) -> np.ndarray:
        """The whole matrix, as a new array."""
        return self.cells(np.arange(len(self)))

    def to_parquet(self, folder: str | PathLike[str]) -> int:
        """Write the row blocks and their ids into a new or empty folder, and return the bytes.

        Each worker writes the blocks that it computes. A run that fails leaves nothing.
        """
        way_out = "a median map can do without it, given the items and the metric"
        with parts_folder(folder := local_path(folder)) as write:
            require_disk(folder, self.nbytes, f"the matrix of {len(self):,} items", way_out)
            tables = self.blocks.zip(self.row_info()).starmap(_as_table)
            # Compression and dictionaries gain little here, and every epoch would pay for them.
            return write(tables, compression="none", use_dictionary=False, write_statistics=False)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.to_numpy(), dtype=dtype)


def _as_table(block: Block, info: RowInfo) -> pa.Table:
    cells = pa.array(block.values.ravel())
    kind = pa.list_(pa.field("element", cells.type, nullable=False), block.values.shape[1])
    schema = pa.schema([("id", info.ids.type), pa.field("distances", kind, nullable=False)])
    return pa.table([info.ids, pa.FixedSizeListArray.from_arrays(cells, type=kind)], schema=schema)


def row_spans(n_rows: int, n_columns: int, most_rows: int = 2**31) -> list[tuple[int, int]]:
    """The start and stop of each block of a matrix of this shape."""
    step = max(1, min(most_rows, BLOCK_CELLS // n_columns))
    return list(pairwise([*range(0, n_rows, step), n_rows]))


def cell_bytes_of(dtype: DTypeLike) -> int:
    """The size of a cell in a block: float32 stays, and any other type becomes float64."""
    return 4 if dtype == np.float32 else 8


def as_block(values: np.ndarray, first_row: int) -> Block:
    """Rows in the form that kernels take."""
    return Block(np.ascontiguousarray(values, f"f{cell_bytes_of(values.dtype)}"), first_row)


def filled_matrix(n_rows: int, n_columns: int, value: float) -> np.ndarray:
    """A matrix of one value, if memory can hold it."""
    job = f"a matrix of {n_rows:,} by {n_columns:,} dissimilarities"
    require_memory(8 * n_rows * n_columns, job, "a square .npy file or Parquet is read in blocks")
    return np.full((n_rows, n_columns), value, np.float64)


def matrix_of(
    values: np.ndarray, rows: RowInfo | None = None, columns: Iterable[object] | None = None
) -> Dataset:
    """A matrix of any shape whose blocks are views of an array, with the ids that are known."""
    blocks = [as_block(values[start:stop], start) for start, stop in row_spans(*values.shape)]
    names = None if columns is None else id_texts(columns)
    info = None if rows is None else rows.split([*map(len, blocks)])
    return Dataset.of_blocks(blocks, columns=names, info=info, cell_bytes=blocks[0].values.itemsize)


def impossible(value: float, first: object, second: object) -> InputError:
    """The error for a dissimilarity that is missing, infinite or negative."""
    fault = "missing (NaN)" if np.isnan(value) else "infinite"
    if np.isfinite(value):
        # The second sentence is the wording that scikit-learn's own checks look for.
        fault = f"negative ({value:g}). Negative values in data are no dissimilarities"
    return InputError(f"the dissimilarity between {quoted(first)} and {quoted(second)} is {fault}")


def _row_statistics(block: Block, probes: np.ndarray) -> np.ndarray:
    """A block's share of the statistics of a square matrix D, which add up over the blocks.

    The rows of the result are the diagonal, each row's minimum and mean, and then (D - D') p for
    each probe vector p.
    """
    n_items = len(probes)
    # Long sums in float32 would look asymmetric, so such rows are widened, a few at a time.
    dtype = block.values.dtype if n_items <= _LONGEST_NARROW_SUM else np.float64
    probes, shares = probes.astype(dtype), np.full(n_items, 1 / n_items, dtype)
    found = np.zeros((3 + _PROBES, n_items))
    step = max(8, _CACHED_CELLS // n_items)
    with np.errstate(all="ignore"):
        for start in range(0, len(block), step):
            rows = np.asarray(block.values[start : start + step], dtype)
            own = slice(first := block.first_row + start, first + len(rows))
            found[:3, own] = rows.diagonal(first), rows.min(axis=1), rows @ shares
            found[3:, own] += (rows @ probes).T
            found[3:] -= probes[own].T @ rows
    return found


def checked_square(matrix: Dissimilarities) -> Dissimilarities:
    """Refuse a square matrix that is not one of dissimilarities, and make its zeros exact."""
    probes = np.random.default_rng(0).standard_normal((len(matrix), _PROBES))
    with one_blas_thread(), np.errstate(all="ignore"):
        found = matrix.blocks.map(_row_statistics, probes).reduce(add)
    diagonal, least, means = found[:3]
    _refuse_first_row(matrix, ~np.isfinite(means))
    mean = float(np.abs(means).mean())
    for at in np.flatnonzero(np.abs(diagonal) > ROUNDING * mean)[:1]:
        fault = f"{quoted(matrix.ids[at])} against itself is {diagonal[at]:g}, not 0"
        if diagonal[at] < 0:
            raise impossible(diagonal[at], *matrix.ids[[at, at]])
        if diagonal.mean() >= mean:
            raise InputError(
                f"the matrix looks like similarities: {fault}; "
                "turn them into dissimilarities first, for example as largest - similarity"
            )
        raise InputError(f"the dissimilarity of {fault}")
    _refuse_first_row(matrix, least < -_NEGATIVE_ROUNDING * mean)
    _require_symmetry(matrix, np.abs(found[3:]).max(axis=0), ROUNDING * mean)
    if diagonal.any() or least.min() < 0:
        return replace(matrix, blocks=matrix.blocks.map(_with_exact_zeros))
    return matrix


def _refuse_first_row(matrix: Dataset, is_invalid: np.ndarray) -> None:
    if len(rows := np.flatnonzero(is_invalid)[:1]):
        raise _worst_cell(matrix.rows_at(rows), matrix.ids[rows], matrix.ids)


def _worst_cell(values: np.ndarray, row_ids: np.ndarray, column_ids: np.ndarray) -> InputError:
    """The error for the first cell that is not finite, or else for the least."""
    row, column = divmod(np.where(np.isfinite(values), values, -np.inf).argmin(), len(column_ids))
    return impossible(values[row, column], row_ids[row], column_ids[column])


def _require_symmetry(matrix: Dataset, suspicion: np.ndarray, tolerance: float) -> None:
    # Row blocks give no cheap view of a column, so this is Freivalds' test. Entry i of
    # (D - D') p is normal, with a deviation no less than the largest asymmetry in row i. The
    # chance that all probes miss one in both of its rows is below 1e-11.
    suspects = np.argsort(-suspicion, kind="stable")[: np.sum(~(suspicion <= tolerance / 4))]
    everyone = np.arange(len(matrix))
    at_once = max(1, 2 * BLOCK_CELLS // len(matrix))
    for start in range(0, len(suspects), at_once):
        some_items = suspects[start : start + at_once]
        rows = matrix.rows_at(some_items, everyone)
        columns = matrix.rows_at(everyone, some_items).T
        gaps = np.abs(rows - columns)
        place, other = np.unravel_index(gaps.argmax(), gaps.shape)
        if gaps[place, other] > tolerance:
            first, second = (quoted(name) for name in matrix.ids[[some_items[place], other]])
            raise InputError(
                f"the matrix is not symmetric: from {first} to {second} is "
                f"{rows[place, other]:g}, but from {second} to {first} is "
                f"{columns[place, other]:g}; symmetrize= (--symmetrize) says what to make of that"
            )


def _with_exact_zeros(block: Block) -> Block:
    values = np.maximum(block.values, 0)
    np.fill_diagonal(values[:, block.first_row :], 0)
    return replace(block, values=values)


def checked_rows(matrix: Dataset, column_ids: np.ndarray) -> Dataset:
    """The same rectangular matrix, each block of which is checked when it is read."""
    parts = matrix.blocks.zip(matrix.row_info())
    return replace(matrix, blocks=parts.starmap(_checked_block, column_ids))


def _checked_block(block: Block, info: RowInfo, column_ids: np.ndarray) -> Block:
    values = block.values
    least, largest = values.min(), values.max()
    if not (np.isfinite(largest) and least >= -_NEGATIVE_ROUNDING * largest):
        raise _worst_cell(values, info.ids.to_numpy(zero_copy_only=False), column_ids)
    return replace(block, values=np.maximum(values, 0)) if least < 0 else block
