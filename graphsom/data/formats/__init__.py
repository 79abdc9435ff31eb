"""Tables as people save them. Each format has a module."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from graphsom.data.blocks import Place
from graphsom.data.formats import delimited, excel
from graphsom.data.formats.files import File, find_files, is_path
from graphsom.data.formats.frames import is_frame, table_of_frame
from graphsom.data.formats.numbers import Notation
from graphsom.data.formats.sheet import table_of
from graphsom.data.table import Table, common_schema, conform
from graphsom.errors import InputError

FILE_COLUMN = "file"
"""The column that says which of several text files or workbooks a row came from."""

_FORMAT_OF_SUFFIX = {
    **dict.fromkeys((".parquet", ".parq", ".pq"), "Parquet"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "Excel"),
    **dict.fromkeys((".csv", ".tsv", ".txt"), "text"),
    ".npy": "NumPy",
    ".wav": "audio",
}
ENDING = f"(?i:{'|'.join(map(re.escape, _FORMAT_OF_SUFFIX))})$"
"""The pattern of a data file's ending, which ids made of file names lack."""


def read_table(source: Any, text: Sequence[str | int] = ()) -> pa.Table:
    """Read a whole table into memory: CSV, TSV, Excel, Parquet, or a frame of pandas or Arrow.

    Parameters
    ----------
    text
        The columns, by name or position, that hold names even if those look like numbers.
    """
    return open_table(source, text).to_arrow()


def open_table(source: Any, text: Sequence[str | int] = ()) -> Table:
    """Like `read_table`, but Parquet and Dask frames stay where they are."""
    if is_frame(source):
        return table_of_frame(source)
    if not is_path(source):
        raise InputError(f"a table or the path of one is needed, not {type(source).__name__}")
    files = find_files(source)
    return table_of_files(files, format_of(files), text)


def format_of(files: list[File]) -> str:
    """The format that all these files have."""
    first = _format_of(files[0])
    for file in files[1:]:
        # Spark and Hive name files with no ending; one that is not Parquet is refused later.
        is_taken_on_trust = first == "Parquet" and file.suffix not in _FORMAT_OF_SUFFIX
        if not is_taken_on_trust and (other := _format_of(file)) != first:
            raise InputError(
                f"{files[0]} is {first} and {file} is {other}; name one kind with a glob"
            )
    return first


def table_of_files(files: list[File], kind: str, text: Sequence[str | int] = ()) -> Table:
    """The one table that files of one format make."""
    name = str(files[0]) if len(files) == 1 else files[0].path.removesuffix(files[0].within)
    if kind == "Parquet":
        from graphsom.data.formats.parquet import open_parquet

        return open_parquet(files, name)
    if kind in ("NumPy", "audio"):
        advice = "; read_audio reads it" if kind == "audio" else ""
        raise InputError(f"{files[0]} is {kind}, not a table{advice}")
    tables = [_read_sheet(file, kind, text) for file in files]
    return tables[0] if len(files) == 1 else _stacked(tables, files, name)


def _format_of(file: File) -> str:
    if file.suffix in _FORMAT_OF_SUFFIX:
        return _FORMAT_OF_SUFFIX[file.suffix]
    with file.open() as stream:
        return "Parquet" if stream.read(4) == b"PAR1" else "text"


def _read_sheet(file: File, kind: str, text: Sequence[str | int]) -> Table:
    if kind == "Excel":
        return table_of(excel.read_rows(file), str(file), Notation(), text)
    cells = delimited.read_cells(file)
    return table_of(cells.rows(), str(file), cells.notation, text)


def _stacked(tables: list[Table], files: list[File], name: str) -> Table:
    # A column that is text in any file is text in all, so that a stray word is found by its line.
    as_text = {c.name for table in tables for c in table.schema if c.type == pa.string()}
    schemas = [
        pa.schema(c.with_type(pa.string()) if c.name in as_text else c for c in table.schema)
        for table in tables
    ]
    schema = common_schema(schemas, lambda at: str(files[at]))
    rows = pa.concat_tables(conform(t.to_arrow().select(schema.names), schema) for t in tables)
    sizes = [table.part_rows[0] for table in tables]
    aside = {}
    if FILE_COLUMN not in schema.names:
        stems = pa.array([file.stem for file in files])
        rows = rows.append_column(FILE_COLUMN, stems.take(np.repeat(range(len(files)), sizes)))
        aside[FILE_COLUMN] = "file name"
    places = [table.parts.parts[0].locate for table in tables]
    place = partial(place_among, places, np.cumsum([0, *sizes]))
    return Table.holding(rows, name, place, tables[0].named, aside)


def place_among(places: Sequence[Place], starts: np.ndarray, row: int) -> str:
    """The `Place` of rows that come from several sources, one after another."""
    source = int(np.searchsorted(starts, row, side="right")) - 1
    return places[source](int(row - starts[source]))
