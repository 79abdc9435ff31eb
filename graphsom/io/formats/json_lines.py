"""JSON with an object for each row: one on each line, or all in one array."""

import json
import re
from functools import partial

import pyarrow as pa

from graphsom.data.schema import Schema
from graphsom.io.files import File, name_of_files, reading_errors
from graphsom.io.table import Table, joined_tables


def recognizes(head: bytes) -> bool:
    """Whether these first bytes open an object, or an array of them."""
    return re.match(rb'\s*(\[\s*)?\{\s*"[^"]*"\s*:', head) is not None


def read_table(files: list[File], schema: Schema) -> Table:
    """The objects of all the files. The key ``b`` of a nested object ``a`` is called ``a.b``."""
    tables = [_table_of(file, schema.roles.get("encoding")) for file in files]
    return joined_tables(tables, name_of_files(files), files)


def _table_of(file: File, encoding: str | None) -> Table:
    from pyarrow.json import ParseOptions, ReadOptions, read_json

    content = file.utf8(encoding).strip()
    with reading_errors(f"{file} is not a JSON object for each row", ValueError):
        if content.startswith(b"["):
            content = "\n".join(map(json.dumps, json.loads(content))).encode()
        read = partial(read_json, read_options=ReadOptions(False, min(len(content) + 1, 2**30)))
        rows = read(pa.BufferReader(content))
        # Arrow would drop the zone of a time, so times are read again as text.
        if times := [(c.name, pa.string()) for c in rows.schema if pa.types.is_timestamp(c.type)]:
            as_text = ParseOptions(explicit_schema=pa.schema(times))
            rows = read(pa.BufferReader(content), parse_options=as_text).select(rows.column_names)
    while any(map(pa.types.is_struct, rows.schema.types)):
        rows = rows.flatten()
    return Table.holding(rows, str(file), lambda row: f"{file}, object {row + 1}", from_file=True)
