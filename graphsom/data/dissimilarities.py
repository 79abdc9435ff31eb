"""A square matrix of dissimilarities between items, in row blocks."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, Self

import numpy as np

from graphsom.data.dataset import Dataset, Notes
from graphsom.data.identity import annotated, id_texts, notes_of, require_unique
from graphsom.data.indexing import chosen_positions
from graphsom.data.matrices import arrays, blocks, checks
from graphsom.data.matrices.files import read_matrix
from graphsom.data.names import listed
from graphsom.engine import require_memory
from graphsom.engine.scheduler import active_client
from graphsom.errors import InputError

_SMALL_BYTES = 2**28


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

    on_disk: bool = False

    @classmethod
    def of(cls, matrix: Dataset, notes: Notes | None) -> Dissimilarities:
        """Take a matrix that is known to be valid, with the notes of all its items."""
        return cls(
            blocks=matrix.blocks,
            block_rows=matrix.block_rows,
            n_columns=matrix.n_columns,
            columns=None if notes is None else id_texts(notes.ids.to_pylist()),
            notes=None if notes is None else blocks.split_notes(notes, matrix.block_rows),
            cell_bytes=matrix.cell_bytes,
            lazy=matrix.lazy,
        )

    def __repr__(self) -> str:
        return f"<Dissimilarities: {len(self):,} items>"

    @property
    def shape(self) -> tuple[int, int]:
        """The number of items, twice."""
        return len(self), len(self)

    def kept(self) -> Self:
        """The same matrix, held between passes if it fits. A large file is read anew in each."""
        # The system caches the file as far as it has room, so a copy here would gain little.
        if self.on_disk and self.nbytes > _SMALL_BYTES and not active_client():
            return self
        return super().kept()

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, tuple) and len(index) == 2 and index[1] is not Ellipsis:
            return self._crossed(*index)
        chosen = np.atleast_1d(chosen_positions(index, len(self)))
        values = self.cells(chosen, chosen)
        return Dissimilarities.of(blocks.from_array(values), self.item_notes().take(chosen))

    def _crossed(self, rows: Any, columns: Any) -> Dataset:
        """What ``np.ix_`` selects, which is how scikit-learn cuts a matrix into folds."""
        if np.shape(rows)[1:] != (1,) or np.shape(columns)[:-1] != (1,):
            raise IndexError("a matrix takes one index, or rows and columns from numpy.ix_")
        rows, columns = (chosen_positions(np.ravel(each), len(self)) for each in (rows, columns))
        if np.array_equal(rows, columns):
            return self[rows]
        notes = self.item_notes()
        matrix = blocks.from_array(self.cells(rows, columns), None, self.ids[columns])
        return replace(matrix, notes=blocks.split_notes(notes.take(rows), matrix.block_rows))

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

    def to_parquet(self, folder: str | PathLike[str]) -> int:
        """Write the row blocks and their ids into a new or empty folder; return the bytes."""
        from graphsom.data.matrices.writing import write_matrix

        return write_matrix(self, folder)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.to_numpy(), dtype=dtype)


def read_dissimilarities(
    source: Any,
    *,
    ids: Collection[Any] | None = None,
    label: str | Collection[Any] | None = None,
    metadata: Any = None,
) -> Dissimilarities:
    """Read a matrix of dissimilarities, check it, and join labels and metadata to it by id.

    Parameters
    ----------
    source
        A file: a square in CSV, TSV, space-separated text or Excel, with or without names; a
        PHYLIP square or triangle; a list of pairs; ``.npy``; or a folder of Parquet row blocks.
        The last two stay on disk. Or an array, SciPy's condensed vector, a pandas or Arrow
        table, or a Dask array.
    ids
        An id for each item, in place of those of the source. Items without are numbered from 0.
    label
        Each item's class: a column of the metadata, an array in the items' order, or a dict.
    metadata
        A table, or its path, with a row for each id in any order.

    Raises
    ------
    InputError
        If the matrix is not square, has a negative or missing entry, is asymmetric beyond
        rounding or looks like similarities. The message names the items.

    Examples
    --------
    >>> read_dissimilarities([1.0, 4.0, 2.0], ids=["a", "b", "c"]).to_numpy()[0].tolist()
    [0.0, 1.0, 4.0]
    """
    matrix, notes = _square(_matrix(source, square=True))
    if not (ids is None and label is None and metadata is None):
        notes = annotated(notes or notes_of(range(len(matrix))), ids, label, metadata)
    square = Dissimilarities.of(matrix, notes)
    if isinstance(source, Dissimilarities):
        return replace(square, on_disk=source.on_disk)
    return checks.checked_square(replace(square, on_disk=isinstance(source, str | PathLike)))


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
        Or the training matrix, in any form that `read_dissimilarities` takes.
    ids
        The ids of all the training items.
    wanted
        Positions in ``ids``, which may repeat. The result has a column for each.
    """
    ids, wanted = np.asarray(ids), np.asarray(wanted)
    matrix = _rows(data, ids, len(wanted))
    positions = _wanted_columns(matrix, ids, wanted)
    return checks.checked_rows(blocks.take_columns(matrix, positions), ids[wanted])


def _rows(data: Any, ids: np.ndarray, n_wanted: int) -> Dataset:
    """A row for each item: a triangle, a condensed vector or a list of pairs is filled out."""
    if isinstance(data, Dataset):
        return data
    try:
        rows = _matrix(data, square=False)
    except InputError:
        if (training := _training_matrix(data, ids)) is None:
            raise
        return training
    if rows.n_rows == 1 and rows.n_columns in (len(ids), n_wanted):
        return rows
    # What stays on disk has all its cells, and only its names may need mending.
    training = _training_matrix(data if rows.blocks.in_memory else rows, ids)
    return rows if training is None else training


def _training_matrix(data: Any, ids: np.ndarray) -> Dataset | None:
    """The data read as for training, if it is a square matrix of the items with these ids."""
    try:
        matrix, notes = _square(_matrix(data, square=True))
    except InputError:
        return None
    same_ids = notes is None or set(id_texts(notes.ids.to_pylist())) == set(id_texts(ids))
    # New items can be as many as the old ones, but they are not at zero from them.
    if len(matrix) == len(ids) and same_ids and checks.starts_with_zero_diagonal(matrix):
        return Dissimilarities.of(matrix, notes)
    return None


def _wanted_columns(matrix: Dataset, ids: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    if matrix.columns is not None:
        require_unique(matrix.columns, "columns")
        position_of = {name: position for position, name in enumerate(matrix.columns)}
        names = id_texts(ids[wanted])
        absent = dict.fromkeys(name for name in names if name not in position_of)
        if not absent:
            return np.array([position_of[name] for name in names])
        trained_without_names = np.array_equal(ids, np.arange(len(ids)))
        if not (trained_without_names and matrix.n_columns == len(ids)):
            raise InputError(f"the dissimilarities have no column for {listed(absent, 3)}")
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
    if isinstance(source, str | PathLike):
        return read_matrix(source, square)
    return arrays.from_object(source, square)


def _square(matrix: Dataset) -> tuple[Dataset, Notes | None]:
    """The matrix with its columns in the order of its rows, and the notes of its items."""
    notes = None if matrix.notes is None else matrix.item_notes()
    rows = () if notes is None else id_texts(notes.ids.to_pylist())
    columns = matrix.columns or ()
    require_unique(rows, "rows")
    require_unique(columns, "columns")
    if rows and columns and set(rows) != set(columns):
        if _only_counts(columns) or list(map(_plain, rows)) == list(map(_plain, columns)):
            columns = ()
        elif _only_counts(rows):
            notes, rows = None, ()
    unmatched = _unmatched(rows, columns) if rows and columns else ""
    if matrix.n_rows != matrix.n_columns:
        raise InputError(
            f"the matrix is not square: it has {matrix.n_rows:,} rows and "
            f"{matrix.n_columns:,} columns{unmatched}"
        )
    if unmatched:
        raise InputError(f"the rows and the columns of the matrix name different items{unmatched}")
    if rows and columns and rows != columns:
        position_of = {name: position for position, name in enumerate(columns)}
        matrix = blocks.take_columns(matrix, np.array([position_of[name] for name in rows]))
    return matrix, notes_of(columns) if notes is None and columns else notes


def _only_counts(names: tuple[str, ...]) -> bool:
    """Whether these are what pandas or R write for want of names: 0, 1, 2 or V1, V2, V3."""
    return any(
        names == tuple(f"{prefix}{first + at}" for at in range(len(names)))
        for prefix, first in (("", 0), ("", 1), ("V", 1), ("X", 1))
    )


def _plain(name: str) -> str:
    """A name without what R changes in a header, where "1st site" becomes "X1st.site"."""
    return re.sub(r"^X(?=[\W\d_])|[\W_]", "", name).casefold()


def _unmatched(row_names: Sequence[str], column_names: Sequence[str]) -> str:
    rows, columns = set(row_names), set(column_names)
    lacking = {
        "column": [name for name in row_names if name not in columns],
        "row": [name for name in column_names if name not in rows],
    }
    return "".join(
        f"; no {what} for {listed(names, 3)}" for what, names in lacking.items() if names
    )
