"""Writing tables for users: Parquet, or text that is safe to open in a spreadsheet."""

import json
import os
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from graphsom.atomic import whole_file
from graphsom.errors import InputError

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"


def write_tables(tables: Iterable[pa.Table], path: str | os.PathLike[str]) -> None:
    """Write tables with the same columns, one after another, to a .parquet, .csv or .tsv file."""
    suffix = Path(path).suffix.lower()
    if suffix != ".parquet" and suffix not in _SEPARATORS:
        raise InputError(f"cannot write {path}: the name must end in .parquet, .csv or .tsv")
    with whole_file(path) as partial:
        if suffix == ".parquet":
            _write_parquet(iter(tables), partial)
        else:
            with partial.open("wb") as file:
                write_delimited(tables, file, _SEPARATORS[suffix])


def write_delimited(tables: Iterable[pa.Table], file: IO[bytes], separator: str = ",") -> None:
    """Write CSV to a binary file. Text that a spreadsheet would run gets a leading apostrophe."""
    for number, table in enumerate(tables):
        names = _inert(pa.array(table.column_names, pa.string())).to_pylist()
        options = pyarrow.csv.WriteOptions(include_header=number == 0, delimiter=separator)
        cells = pa.table([_as_cells(column) for column in table.columns], names=names)
        pyarrow.csv.write_csv(cells, file, options)


def _as_cells(column: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _as_cells(column.cast(kind.value_type))
    if pa.types.is_nested(kind):
        return pa.array(
            [None if cell is None else as_json(cell) for cell in column.to_pylist()], pa.string()
        )
    if pa.types.is_primitive(kind) or pa.types.is_decimal(kind):
        return column
    return _inert(column.cast(pa.large_string()))


def _inert(text: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    return pc.replace_substring_regex(text, _FORMULA_START, r"'\1", max_replacements=1)


def as_json(value: object) -> str:
    """JSON that keeps letters as they are and writes dates as text."""
    return json.dumps(value, ensure_ascii=False, default=str)


def _write_parquet(tables: Iterator[pa.Table], path: Path) -> None:
    first = next(tables)
    with pyarrow.parquet.ParquetWriter(path, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
