"""Rows of numbers, from wherever they are."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from graphsom.data.arrays import as_matrix, check_width, comes_from, dask_blocks
from graphsom.data.blocks import check_values, check_weights, row_number, split, with_first_rows
from graphsom.data.columns.features import Features, as_numbers
from graphsom.data.columns.order import refuse_empty_cells
from graphsom.data.columns.selection import Request, Selection, select
from graphsom.data.dataset import Block, Dataset, Notes
from graphsom.data.indexing import Indexed, joined
from graphsom.data.names import as_names
from graphsom.data.notes import NoteColumns, whole
from graphsom.data.sources import ArrayFiles, open_source
from graphsom.data.table import Part, Table, read
from graphsom.engine import Partitions, require_memory
from graphsom.errors import InputError


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Vectors(Indexed):
    """Rows of numbers, with the id, label and metadata of each. `read_vectors` makes them.

    ``vectors[i]`` is a row as an array. A slice, a mask or an array of positions gives
    `Vectors`, so scikit-learn can split them.
    """

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows and of columns."""
        return self.n_rows, self.n_columns

    def __repr__(self) -> str:
        return f"<Vectors: {self.n_rows:,} rows, {self.n_columns:,} columns>"

    def __getitem__(self, key: Any) -> Any:
        rows = self._positions(key)
        if not isinstance(rows, int):
            return self._with_rows(rows)
        block = self._block(int(np.searchsorted(self.block_starts, rows, side="right")) - 1)
        return _dense(block.values[[rows - block.first_row]])[0]

    def __iter__(self) -> Iterator[np.ndarray]:
        for block in self.blocks.stream():
            yield from map(_dense, block.values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.to_numpy(), dtype=dtype, copy=copy)

    def to_numpy(self) -> np.ndarray:
        """All the rows, as one dense array."""
        job = f"an array of {self.n_rows:,} rows"
        require_memory(16 * self.n_rows * self.n_columns, job, "take a slice of them")
        return _dense(joined(self.blocks.gather())[0])


def as_vectors(
    data: Any, columns: Sequence[str] | None = None, sample_weight: Any = None
) -> Indexed:
    """Whatever an estimator was given, as rows. Sequences stay sequences.

    Parameters
    ----------
    columns
        The columns that a fitted map has. They are found by name if the data has names.
    sample_weight
        A weight for each row.
    """
    if type(data) is np.ndarray:
        rows: Indexed = _from_array(data, as_names(columns))
    elif isinstance(data, Indexed):
        rows = data.with_columns(as_names(columns))
    elif isinstance(data, Dataset):
        raise InputError(f"vectors are needed here, and the data is {type(data).__name__}")
    elif isinstance(data, list | tuple) and data and getattr(data[0], "ndim", 1) == 2:
        from graphsom.data.sequences import as_sequences

        rows = as_sequences(data, columns)
    else:
        rows = read_vectors(data, columns)
    if sample_weight is None:
        return rows
    return rows.with_weights(_as_weights(sample_weight, rows.n_rows))


def read_vectors(
    source: Any,
    columns: Sequence[str] | None = None,
    *,
    id: str | None = None,
    label: str | None = None,
    metadata: Any = None,
    weight: str | None = None,
    optional: Sequence[str] = (),
) -> Vectors:
    """Read rows of numbers from files, a table or an array.

    Parameters
    ----------
    source
        A file, folder, glob or fsspec URL of Parquet, CSV, TSV, Excel or ``.npy``; a pandas,
        Arrow or Dask table; or a NumPy, SciPy or Dask array. Parquet and Dask stay lazy.
    columns
        The columns of measurements. By default, the numeric ones that are no id, label,
        counter or date; the result's ``left_out`` says why each of the others is not used.
    id
        The column that names each row. By default one that evidently does, or else row numbers.
    label
        The column, of the data or of ``metadata``, with each row's class.
    metadata
        Which other columns to keep, by default all; or a file or table to join by id.
    weight
        The column with each row's weight in training.
    optional
        Which of "id", "label" and "metadata" the data may lack.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"id": ["a", "b"], "x": [0.5, 1.5], "kind": ["cat", "dog"]})
    >>> vectors = read_vectors(table, label="kind")
    >>> vectors.columns, vectors.left_out
    (('x',), {'id': 'id', 'kind': 'label'})
    """
    roles = {"id": id, "label": label, "weight": weight}
    request = Request(as_names(columns), roles, metadata, tuple(optional))
    if isinstance(source, Vectors):
        request.refuse_roles("a data set")
        return source.with_columns(request.columns)
    opened = open_source(source, request)
    if isinstance(opened, Table):
        return _from_table(opened, select(opened, request))
    if isinstance(opened, ArrayFiles):
        request.refuse_roles("files of arrays")
        return _from_array(opened.stacked(), opened.columns).with_columns(request.columns)
    return _from_array(opened, request.columns)


def _from_table(table: Table, selection: Selection) -> Vectors:
    features = selection.features
    parts = with_first_rows(table.parts, table.part_rows)
    weight = selection.roles.get("weight")
    if weight is not None and not any(table.parts.map(_has_weight, weight).gather()):
        raise InputError(f"every weight in column {weight!r} is zero")
    blocks = parts.map(_block_of_part, features, weight)
    notes = None
    if "id" in selection.roles or selection.notes.own:
        notes = parts.map(_notes_of_part, selection.roles.get("id"), selection.notes)
    vectors = Vectors(
        blocks=blocks,
        block_rows=table.part_rows,
        n_columns=len(features.names),
        columns=selection.columns,
        notes=notes,
        lazy=table.lazy,
        roles=selection.as_keywords(),
        left_out=selection.left_out,
        cell_bytes=np.dtype(features.dtype).itemsize,
    )
    return vectors if table.lazy else vectors.cut_evenly()


def _block_of_part(job: tuple[Any, ...], features: Features, weight: str | None) -> Block:
    part, first_row = job
    values = features.read(part)
    weights = None if weight is None else _weights_of_part(part, weight)
    return Block(values, first_row, check_values(values, part.place, features.names), None, weights)


def _weights_of_part(part: Part, name: str) -> np.ndarray:
    weights = as_numbers(read(part, [name])[name], name, part.place)
    return check_weights(weights.astype(np.float64), part.place)


def _has_weight(part: Part, name: str) -> bool:
    return bool(_weights_of_part(part, name).any())


def _notes_of_part(job: tuple[Any, ...], id: str | None, columns: NoteColumns) -> Notes:
    part, first_row = job
    rows = read(part, list(dict.fromkeys([*columns.own, *filter(None, [id])])))
    if id is None:
        return columns.notes(pa.array(np.arange(first_row, first_row + len(part))), rows)
    refuse_empty_cells(rows[id], id, part.place)
    return columns.notes(whole(rows[id]), rows)


def _from_array(array: Any, columns: tuple[str, ...] | None) -> Vectors:
    lazy = type(array) is not np.ndarray and comes_from(array, "dask.array")
    if lazy:
        blocks, block_rows = dask_blocks(array)
    else:
        array = as_matrix(array)
    n_rows, n_columns = array.shape
    check_width(n_columns, columns)
    cell_bytes = 4 if array.dtype == np.float32 else 8
    if not lazy:
        blocks = Partitions(split(array, columns=columns))
        block_rows = tuple(map(len, blocks.parts))
        if not isinstance(array, np.ndarray):
            cell_bytes = (cell_bytes + 4) * array.nnz / (n_rows * n_columns)
    return Vectors(
        blocks=blocks,
        block_rows=block_rows,
        n_columns=n_columns,
        columns=columns,
        lazy=lazy,
        cell_bytes=cell_bytes,
    )


def _as_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    try:
        weights = np.asarray(sample_weight, dtype=np.float64)
    except ValueError as error:
        raise InputError(f"sample_weight must be numbers: {error}") from None
    if weights.shape not in ((), (n_rows,)):
        raise InputError(f"sample_weight has shape {weights.shape}, and the data {n_rows} rows")
    weights = check_weights(np.full(n_rows, weights), row_number)
    if not weights.any():
        raise InputError("every weight is zero")
    return weights


def _dense(values: Any) -> np.ndarray:
    return values if isinstance(values, np.ndarray) else values.toarray()
