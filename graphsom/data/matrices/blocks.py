"""Cut a matrix into row blocks, and pick rows and columns from them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from graphsom.data.dataset import Block, Dataset, Notes
from graphsom.data.identity import id_array, id_texts
from graphsom.engine import Partitions, require_memory
from graphsom.errors import InputError

# 16 MB in float32: small beside a worker's memory, and large beside the cost of a task.
BLOCK_CELLS = 2**22


def row_spans(n_rows: int, n_columns: int, most_rows: int = 2**31) -> list[tuple[int, int]]:
    """The start and stop of each block of a matrix of this shape."""
    if not n_rows or not n_columns:
        raise InputError("the matrix of dissimilarities is empty")
    step = max(1, min(most_rows, BLOCK_CELLS // n_columns))
    return list(pairwise([*range(0, n_rows, step), n_rows]))


def cell_bytes_of(dtype: Any) -> int:
    """The size of a cell in a block: float32 stays, and any other type becomes float64."""
    return 4 if dtype == np.float32 else 8


def as_block(values: np.ndarray, first_row: int) -> Block:
    """Rows in the form that kernels take."""
    return Block(np.ascontiguousarray(values, f"f{cell_bytes_of(values.dtype)}"), first_row)


def filled(n_rows: int, n_columns: int, value: float) -> np.ndarray:
    """A matrix of one value, if memory can hold it."""
    job = f"a matrix of {n_rows:,} by {n_columns:,} dissimilarities"
    require_memory(8 * n_rows * n_columns, job, "a square .npy file or Parquet is read in blocks")
    return np.full((n_rows, n_columns), value)


def split_notes(notes: Notes, block_rows: Sequence[int]) -> Partitions[Notes]:
    """The notes of each block."""
    starts = np.cumsum((0, *block_rows))
    return Partitions([notes.take(np.arange(*span)) for span in pairwise(starts)])


def assemble(
    blocks: Partitions[Block],
    spans: Sequence[tuple[int, int]],
    n_columns: int,
    row_ids: Iterable[Any] | None = None,
    column_ids: Iterable[Any] | None = None,
    *,
    cell_bytes: int,
) -> Dataset:
    """A matrix from its blocks, which hold these spans of rows."""
    block_rows = tuple(stop - start for start, stop in spans)
    return Dataset(
        blocks=blocks,
        block_rows=block_rows,
        n_columns=n_columns,
        columns=None if column_ids is None else id_texts(column_ids),
        notes=None if row_ids is None else split_notes(Notes(id_array(row_ids)), block_rows),
        cell_bytes=cell_bytes,
    )


def from_array(
    values: np.ndarray,
    row_ids: Iterable[Any] | None = None,
    column_ids: Iterable[Any] | None = None,
) -> Dataset:
    """A matrix whose blocks are views of a 2-D array in memory."""
    spans = row_spans(*values.shape)
    blocks: Partitions[Block] = Partitions(
        [as_block(values[start:stop], start) for start, stop in spans]
    )
    cell_bytes = cell_bytes_of(values.dtype)
    return assemble(blocks, spans, values.shape[1], row_ids, column_ids, cell_bytes=cell_bytes)


def take_columns(matrix: Dataset, positions: np.ndarray) -> Dataset:
    """The same rows with only these columns, in this order."""
    names = matrix.columns and tuple(matrix.columns[position] for position in positions)
    return Dataset(
        blocks=matrix.blocks.map(_columns_of_block, positions),
        block_rows=matrix.block_rows,
        n_columns=len(positions),
        columns=names,
        notes=matrix.notes,
        cell_bytes=matrix.cell_bytes,
        lazy=matrix.lazy,
    )


def _columns_of_block(block: Block, positions: np.ndarray) -> Block:
    return replace(block, values=block.values.take(positions, axis=1))


def take_cells(matrix: Dataset, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The cells where these rows and columns cross. Only the blocks of the rows are read."""
    owners = np.searchsorted(matrix.block_starts, rows, side="right") - 1
    pieces = matrix.blocks.select(np.unique(owners)).map(_cells_of_block, rows, columns)
    cells = None
    for places, values in pieces.stream():
        if cells is None:
            cells = np.empty((len(rows), len(columns)), values.dtype)
        cells[places] = values
    return np.empty((0, len(columns))) if cells is None else cells


def _cells_of_block(
    block: Block, rows: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    local = rows - block.first_row
    places = np.flatnonzero((local >= 0) & (local < len(block)))
    return places, block.values[np.ix_(local[places], columns)]
