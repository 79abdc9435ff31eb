"""Parquet: one file or thousands, read by the workers a part at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from graphsom.data.dataset import rows_per_block, starts_of
from graphsom.data.schema import ROW_NAMES, Schema
from graphsom.engine import Partitions
from graphsom.errors import InputError, first_line
from graphsom.io.files import File, for_each_file, name_of_files
from graphsom.io.numbers import Notation, typed
from graphsom.io.table import Part, Table, Types, common_columns, conformed, stored_index

_FOOTERS_PER_TASK = 128
_PARTS_TO_SHARE = 8
# Small row groups are joined up to the first size, and only those above the second are split:
# Parquet cannot be read from the middle of a row group.
_JOINED_BYTES = 32 * 2**20
_WHOLE_BYTES = 96 * 2**20
_BATCH_BYTES = 4 * 2**20


@dataclass(frozen=True)
class _Source:
    """A file as its footer describes it. ``unstored`` has the columns that lie outside its rows."""

    file: File
    version: list[object]
    schema: pa.Schema
    group_rows: tuple[int, ...]
    index: list[str] | range
    unstored: dict[str, object]


_Span = tuple[_Source, int, int]
"""A file, and the start and stop of some of its rows."""


def recognizes(head: bytes) -> bool:
    """Spark and Hive name their files with no ending."""
    return head.startswith(b"PAR1")


def read_table(files: list[File], schema: Schema) -> Table:
    """A lazy table of these files. Only their footers are read, and every one is checked."""
    name = name_of_files(files)
    every = for_each_file(_read_footer, files, _FOOTERS_PER_TASK)
    if not (sources := [source for source in every if any(source.group_rows)]):
        raise InputError(f"{name} is empty: it has no rows of data")
    files, first = [source.file for source in sources], sources[0]
    types, aside, faults = common_columns([source.schema for source in sources], files)
    keys, index = _hive_keys(files, list(types)), first.index
    types |= dict(zip(keys.column_names, keys.schema.types, strict=True))
    for source, own_keys in zip(sources, keys.to_pylist(), strict=False):
        source.unstored.update(own_keys)
    if any(isinstance(source.index, range) for source in sources) and ROW_NAMES not in types:
        types[ROW_NAMES], index = pa.int64(), [ROW_NAMES]
        for source in sources:
            has_own = isinstance(source.index, range)
            source.unstored[ROW_NAMES] = source.index if has_own else range(sum(source.group_rows))
    aside |= {n: "index" for n in types if n in index}
    aside |= dict.fromkeys(keys.column_names, "partition key")
    row_bytes = _row_bytes(first.file)
    spans, batch_rows = _cut(sources, row_bytes), max(1024, int(_BATCH_BYTES / row_bytes))
    parts = Partitions.from_calls(_part, [(tuple(own), types, batch_rows) for own in spans])
    sizes = tuple(sum(stop - start for _, start, stop in own) for own in spans)
    return Table(name, types, parts, sizes, True, aside=aside, faults=faults, from_file=True)


def _cut(sources: list[_Source], row_bytes: float) -> list[list[_Span]]:
    """Parts of about equal size, cut between row groups where they can be."""
    n_rows = sum(sum(source.group_rows) for source in sources)
    fair = max(rows_per_block(row_bytes / 8), ceil(n_rows / _PARTS_TO_SHARE))
    joined = min(fair, ceil(_JOINED_BYTES / row_bytes))
    whole = min(2 * fair, ceil(_WHOLE_BYTES / row_bytes))
    parts: list[list[_Span]] = []
    room = 0
    for source in sources:
        # Thousands of schemas would weigh on every task that carries their files.
        light, first = replace(source, schema=None), 0
        for size in filter(None, source.group_rows):
            n_pieces = 1 << (ceil(size / whole) - 1).bit_length()
            for start, stop in pairwise(first + size * n // n_pieces for n in range(n_pieces + 1)):
                if stop - start > room:
                    parts.append([])
                    room = joined
                room -= stop - start
                if parts[-1] and parts[-1][-1][0] is light:
                    start = parts[-1].pop()[1]
                parts[-1].append((light, start, stop))
            first += size
    return parts


def _part(spans: Sequence[_Span], types: Types, batch_rows: int) -> Part:
    return Part.joined([_part_of_file(*span, types, batch_rows) for span in spans])


def _part_of_file(source: _Source, start: int, stop: int, types: Types, batch_rows: int) -> Part:
    def batches(names: Sequence[str]) -> Iterator[pa.Table]:
        stored = [name for name in names if name not in source.unstored]
        for first, rows in _read_rows(source, start, stop, stored, batch_rows):
            for name in source.unstored.keys() & names:
                if isinstance(key := source.unstored[name], range):
                    column = pa.array(key[first:][: len(rows)])
                else:
                    column = pa.repeat(pa.scalar(key, types[name]), len(rows))
                rows = rows.append_column(name, column)
            yield conformed(rows, {name: types[name] for name in names})

    return Part(stop - start, batches, lambda row: f"{source.file}, row {start + row}")


def _hive_keys(files: list[File], stored: list[str]) -> pa.Table:
    """The columns that folders named ``key=value`` stand for, with a row for each file."""

    def keys_of(file: File) -> dict[str, str]:
        pairs = (folder.split("=", 1) for folder in file.within.split("/")[:-1] if "=" in folder)
        return {
            unquote(key): unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "")
            for key, value in pairs
            if unquote(key) not in stored
        }

    every = [keys_of(file) for file in files]
    schemas = [pa.schema((key, pa.string()) for key in keys) for keys in every]
    names, _, faults = common_columns(schemas, files)
    for fault in faults.values():
        raise InputError(fault)
    text = {name: pa.chunked_array([[keys[name] for keys in every]]) for name in names}
    return pa.table({name: typed(text[name], Notation(), is_name=True) for name in names})


@contextmanager
def _opened(file: File) -> Iterator[pq.ParquetFile]:
    try:
        with file.open() if file.member else file.system.open(file.path, "rb") as stream:
            # With a buffer, and nothing fetched ahead, a row group of any size streams.
            yield pq.ParquetFile(
                stream,
                buffer_size=2**16,
                pre_buffer=False,
                page_checksum_verification=True,
                # Spark's timestamps reach the year 9999, and nanoseconds only 2262.
                coerce_int96_timestamp_unit="us",
            )
    except FileNotFoundError:
        raise InputError(
            f"{file} is not there to be read; every worker needs the files, at the same path"
        ) from None
    except (OSError, pa.ArrowInvalid, pa.ArrowNotImplementedError, UnicodeDecodeError) as error:
        raise InputError(f"{file} is damaged or is not Parquet: {first_line(error)}") from None


def _read_footer(file: File) -> _Source:
    with _opened(file) as parquet:
        every = map(parquet.metadata.row_group, range(parquet.num_row_groups))
        sizes, schema = tuple(group.num_rows for group in every), parquet.schema_arrow
        return _Source(file, file.version(), schema, sizes, stored_index(schema, sum(sizes)), {})


def _row_bytes(file: File) -> float:
    """The memory that a row takes as numbers, with every element of its lists."""
    with _opened(file) as parquet:
        every = map(parquet.metadata.row_group, range(parquet.num_row_groups))
        group = next(group for group in every if group.num_rows)
    columns = (group.column(n) for n in range(group.num_columns))
    total = sum(c.num_values * (4 if c.physical_type == "FLOAT" else 8) for c in columns)
    return float(total / group.num_rows)


def _read_rows(
    source: _Source, start: int, stop: int, names: list[str], batch_rows: int
) -> Iterator[tuple[int, pa.Table]]:
    """Some rows in batches, each with the position of its first row in the file."""
    with _opened(source.file) as parquet:
        if source.file.version() != source.version:
            raise InputError(f"{source.file} has changed since it was opened; read it again")
        starts = starts_of(source.group_rows)
        first, last = (starts.searchsorted([start, stop - 1], "right") - 1).tolist()
        groups, at = range(first, last + 1), int(starts[first])
        for batch in parquet.iter_batches(batch_rows, groups, names, use_threads=False):
            if at + len(batch) > start:
                yield max(at, start), pa.Table.from_batches([batch[max(0, start - at) : stop - at]])
            at += len(batch)
            if at >= stop:
                return
    raise InputError(f"{source.file} is damaged: it holds fewer rows than its footer says")
