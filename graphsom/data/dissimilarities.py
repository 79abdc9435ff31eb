"""A square matrix of dissimilarities between items, in row blocks."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from graphsom.data.dataset import Dataset, Notes
from graphsom.data.matrices import arrays, blocks, checks
from graphsom.data.matrices.checks import some
from graphsom.engine import require_memory
from graphsom.errors import InputError


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Dissimilarities(Dataset):
    """The dissimilarity of every item to every other, as `read_dissimilarities` gives it.

    The matrix is symmetric, has zeros on its diagonal and holds nothing negative or missing.
    ``len`` counts the items, and ``ids``, ``labels`` and ``metadata`` describe them. Indexing
    with positions, a slice or a mask gives the square matrix of those items, in memory.

    Examples
    --------
    >>> matrix = read_dissimilarities([[0, 1, 4], [1, 0, 2], [4, 2, 0]], ids=["a", "b", "c"])
    >>> matrix[[2, 0]].to_numpy().tolist()
    [[0.0, 4.0], [4.0, 0.0]]
    """

    @classmethod
    def of(cls, matrix: Dataset, notes: Notes | None) -> Dissimilarities:
        """Take a matrix that is known to be valid, with the notes of all its items."""
        return cls(
            blocks=matrix.blocks,
            block_rows=matrix.block_rows,
            n_columns=matrix.n_columns,
            columns=None if notes is None else tuple(map(str, notes.ids.to_pylist())),
            notes=None if notes is None else blocks.split_notes(notes, matrix.block_rows),
            cell_bytes=matrix.cell_bytes,
            lazy=matrix.lazy,
        )

    def __repr__(self) -> str:
        return f"<Dissimilarities of {len(self):,} items>"

    @property
    def shape(self) -> tuple[int, int]:
        """The number of items, twice."""
        return len(self), len(self)

    def __getitem__(self, index: Any) -> Dissimilarities:
        chosen = np.atleast_1d(np.arange(len(self))[index])
        values = self.cells(chosen, chosen)
        return Dissimilarities.of(blocks.from_array(values), self.item_notes().take(chosen))

    def cells(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """From the items at some positions to those at others, reading only the former's rows."""
        require_memory(
            8 * len(rows) * len(columns),
            f"a matrix of {len(rows):,} by {len(columns):,} dissimilarities",
            "fit on the matrix as it is, which reads it in blocks",
        )
        return blocks.take_cells(self, np.asarray(rows), np.asarray(columns))

    def to_numpy(self) -> np.ndarray:
        """The whole matrix, as a new array."""
        everyone = np.arange(len(self))
        return self.cells(everyone, everyone)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.to_numpy(), dtype=dtype)


def read_dissimilarities(
    source: Any, *, ids: Sequence[Any] | None = None, label: Any = None, metadata: Any = None
) -> Dissimilarities:
    """Read and check a matrix of dissimilarities."""
    matrix = _square(_matrix(source, square=True), ids)
    return matrix if isinstance(source, Dissimilarities) else checks.checked_square(matrix)


def as_dissimilarities(data: Any) -> Dissimilarities:
    """Whatever the user gave an estimator as a precomputed matrix, checked once."""
    return data if isinstance(data, Dissimilarities) else read_dissimilarities(data)


def dissimilarities_to(data: Any, ids: np.ndarray, wanted: np.ndarray) -> Dataset:
    """From new items to some of the items that a map was trained on.

    Parameters
    ----------
    data
        A row for each new item. Named columns are matched by id, and only the wanted ones
        need be there. Unnamed columns are all the training items, or else the wanted ones.
    ids
        The ids of all the training items.
    wanted
        Positions in ``ids``, which may repeat. The result has a column for each.
    """
    ids, wanted = np.asarray(ids), np.asarray(wanted)
    matrix = _matrix(data, square=False)
    positions = _wanted_columns(matrix, ids, wanted)
    return checks.checked_rows(blocks.take_columns(matrix, positions), ids[wanted])


def _wanted_columns(matrix: Dataset, ids: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    if matrix.columns is not None:
        checks.require_unique(matrix.columns, "columns")
        position_of = {name: position for position, name in enumerate(matrix.columns)}
        names = [str(name) for name in ids[wanted]]
        absent = dict.fromkeys(name for name in names if name not in position_of)
        if not absent:
            return np.array([position_of[name] for name in names])
        trained_without_names = np.array_equal(ids, np.arange(len(ids)))
        if not (trained_without_names and matrix.n_columns == len(ids)):
            raise InputError(f"the dissimilarities have no column for {some(absent)}")
    if matrix.n_columns == len(ids):
        return wanted
    if matrix.n_columns == len(wanted):
        return np.arange(len(wanted))
    raise InputError(
        f"the dissimilarities have {matrix.n_columns:,} columns; give one for each of the "
        f"{len(ids):,} training items, or name the columns by id"
    )


def _matrix(source: Any, square: bool) -> Dataset:
    if isinstance(source, Dataset):
        return source
    if isinstance(source, str | os.PathLike):
        from graphsom.data.matrices.files import read_matrix

        return read_matrix(source, square)
    return arrays.from_object(source, square)


def _square(matrix: Dataset, ids: Sequence[Any] | None) -> Dissimilarities:
    """Name the items, and put the columns in the order of the rows."""
    notes = None if matrix.notes is None else matrix.item_notes()
    row_names = None if notes is None else [str(name) for name in notes.ids.to_pylist()]
    column_names = matrix.columns
    checks.require_unique(row_names or (), "rows")
    checks.require_unique(column_names or (), "columns")
    unmatched = _unmatched(row_names, column_names) if row_names and column_names else ""
    if matrix.n_rows != matrix.n_columns:
        raise InputError(
            f"the matrix is not square: it has {matrix.n_rows:,} rows and "
            f"{matrix.n_columns:,} columns{unmatched}"
        )
    if unmatched:
        raise InputError(f"the rows and the columns of the matrix name different items{unmatched}")
    if row_names and column_names and tuple(row_names) != column_names:
        position_of = {name: position for position, name in enumerate(column_names)}
        matrix = blocks.take_columns(matrix, np.array([position_of[name] for name in row_names]))
    if notes is None and column_names:
        notes = Notes(blocks.id_array(column_names))
    if ids is not None:
        if len(ids) != matrix.n_rows:
            raise InputError(f"there are {len(ids):,} ids for {matrix.n_rows:,} items")
        given = blocks.id_array(ids)
        checks.require_unique(given.to_pylist())
        notes = Notes(given) if notes is None else replace(notes, ids=given)
    return Dissimilarities.of(matrix, notes)


def _unmatched(row_names: Sequence[str], column_names: Sequence[str]) -> str:
    rows, columns = set(row_names), set(column_names)
    lacking = {
        "column": [name for name in row_names if name not in columns],
        "row": [name for name in column_names if name not in rows],
    }
    return "".join(f"; no {what} for {some(names)}" for what, names in lacking.items() if names)
