"""Parquet row blocks: a row an item, with its dissimilarities as one list or as many columns."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.data.dataset import Block, Dataset
from graphsom.data.formats import table_of_files
from graphsom.data.formats.files import File
from graphsom.data.matrices.arrays import from_object
from graphsom.data.matrices.blocks import as_block, assemble
from graphsom.data.parts import PART_NAME, part_name
from graphsom.data.table import Part, Table, is_number, is_vector, read
from graphsom.engine import Partitions
from graphsom.errors import InputError


def read_parquet(files: list[File], square: bool) -> Dataset:
    """A matrix that stays in its files. Only the ids are read now."""
    is_whole = _is_whole_run(files, square)
    table = table_of_files(files, "Parquet")
    if len(table.schema) == 3 and not any(map(is_vector, table.schema.types)):
        return from_object(table.to_arrow(), square)
    id_column, value_columns = _columns(table)
    row_ids = None
    if id_column is not None:
        row_ids = pa.concat_tables(table.parts.map(read, [id_column]).gather())[0].to_pylist()

    kinds = [table.schema.field(name).type for name in value_columns]
    column_ids: Any = value_columns
    width = len(value_columns)
    if is_vector(kinds[0]):
        (width,) = table.parts.select([0]).map(_first_length, value_columns[0]).gather()
        kinds, column_ids = [kinds[0].value_type], row_ids if is_whole else None
    dtype = np.dtype(np.float32 if set(kinds) == {pa.float32()} else np.float64)
    starts = np.cumsum((0, *table.part_rows)).tolist()
    blocks = table.parts.zip(Partitions(starts[:-1])).map(_block, value_columns, width, dtype)
    spans = list(pairwise(starts))
    matrix = assemble(blocks, spans, width, row_ids, column_ids, cell_bytes=dtype.itemsize)
    return replace(matrix, lazy=True)


def _is_whole_run(files: list[File], required: bool) -> bool:
    """Whether these are all the files of one run of `write_matrix`."""
    names = [PurePosixPath(file.path).name for file in files]
    if not (match := PART_NAME.fullmatch(names[0])):
        return False
    n_parts = int(match[2])
    if len(names) < n_parts and required:
        present = set(names)
        expected = (part_name(number, n_parts) for number in range(1, n_parts + 1))
        raise InputError(
            f"the matrix in {PurePosixPath(files[0].path).parent} is incomplete: it has "
            f"{len(names):,} of {n_parts:,} files, and lacks "
            f"{next(name for name in expected if name not in present)}; compute it again"
        )
    return len(names) == n_parts


def _columns(table: Table) -> tuple[str | None, list[str]]:
    """The column that names the rows, if there is one, and the columns of dissimilarities."""
    fields = [field for field in table.schema if table.aside.get(field.name) != "partition key"]
    lists = [field.name for field in fields if is_vector(field.type)]
    if len(lists) > 1:
        raise InputError(f"{table.name} has several list columns, and a matrix has one")
    candidates = [
        *(field.name for field in fields if field.name.casefold() == "id"),
        *(field.name for field in fields if field.type == pa.string()),
        *(name for name, why in table.aside.items() if why == "index"),
    ]
    numbers = [f.name for f in fields if is_number(f.type) and f.name not in candidates]
    if not lists and not numbers:
        raise InputError(f"{table.name} has no column of numbers")
    return next(iter(candidates), None), lists or numbers


def _first_length(part: Part, column: str) -> int:
    return pc.list_value_length(next(part.batches([column]))[0][0]).as_py() or 0


def _block(located: tuple[Any, ...], columns: list[str], width: int, dtype: np.dtype) -> Block:
    part, first_row = located
    values = np.empty((len(part), width), dtype)
    start = 0
    for batch in part.batches(columns):
        rows = values[start : start + batch.num_rows]
        if is_vector(batch.schema.types[0]):
            lengths = pc.list_value_length(batch[0]).fill_null(0).to_numpy()
            if (lengths != width).any():
                odd = int(np.argmax(lengths != width))
                raise InputError(
                    f"{part.place(start + odd)} has {lengths[odd]:,} dissimilarities, "
                    f"and the first row of the matrix has {width:,}"
                )
            rows[:] = pc.list_flatten(batch[0]).to_numpy().reshape(rows.shape)
        else:
            rows.T[:] = [column.to_numpy() for column in batch.columns]
        start += batch.num_rows
    return as_block(values, first_row)
