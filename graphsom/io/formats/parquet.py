"""Parquet: one file or thousands, read by the workers a part at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, pairwise
from math import ceil
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from graphsom.data.dataset import rows_per_block
from graphsom.data.schema import ROW_NAMES
from graphsom.engine import Partitions
from graphsom.errors import InputError, first_line
from graphsom.io.files import File, Options, name_of_files
from graphsom.io.numbers import Notation, typed
from graphsom.io.table import Table, categorical_columns, common_schema, conform, stored_index

_FOOTERS_PER_TASK = 128
_PARTS_TO_SHARE = 8
# Small row groups are joined up to the first size, and only those above the second are split:
# Parquet cannot be read from the middle of a row group.
_JOINED_BYTES = 32 * 2**20
_WHOLE_BYTES = 96 * 2**20
_BATCH_BYTES = 4 * 2**20


@dataclass(frozen=True)
class _Footer:
    schema: pa.Schema
    group_rows: tuple[int, ...]
    row_bytes: float
    index: list[str] | range
    version: list[object]

    @property
    def n_rows(self) -> int:
        return sum(self.group_rows)


@dataclass(frozen=True)
class _Span:
    """Rows ``start`` to ``stop`` of a file, and the columns that it does not store."""

    file: File
    version: list[object]
    keys: dict[str, object]
    start: int
    stop: int


@dataclass(frozen=True)
class ParquetPart:
    """A `Part` that lies in Parquet files."""

    spans: tuple[_Span, ...]
    schema: pa.Schema
    batch_rows: int

    def __len__(self) -> int:
        return sum(span.stop - span.start for span in self.spans)

    def batches(self, names: Sequence[str]) -> Iterator[pa.Table]:
        schema = pa.schema([self.schema.field(name) for name in names])
        for span in self.spans:
            stored = [name for name in names if name not in span.keys]
            first = span.start
            for rows in _read_span(span, stored, self.batch_rows):
                columns = {name: rows[name] for name in stored}
                for name in set(names) - set(stored):
                    key, kind = span.keys[name], schema.field(name).type
                    columns[name] = (
                        pa.array(key[first:][: len(rows)])
                        if isinstance(key, range)
                        else pa.repeat(pa.scalar(key, kind), len(rows))
                    )
                yield conform(pa.table(columns).select(names), schema) if names else rows
                first += len(rows)

    def place(self, row: int) -> str:
        for span in self.spans:
            if row < span.stop - span.start:
                break
            row -= span.stop - span.start
        return f"{span.file}, row {span.start + row}"


def recognizes(head: bytes) -> bool:
    """Spark and Hive name their files with no ending."""
    return head.startswith(b"PAR1")


def read_table(files: list[File], options: Options) -> Table:
    """A lazy table of these files. Only their footers are read, and every one is checked."""
    name = name_of_files(files)
    shares = [
        (files[at : at + _FOOTERS_PER_TASK],) for at in range(0, len(files), _FOOTERS_PER_TASK)
    ]
    footers = list(chain.from_iterable(Partitions.from_calls(_read_footers, shares).gather()))
    filled = [at for at, footer in enumerate(footers) if footer.n_rows]
    if not filled:
        raise InputError(f"{name} is empty: it has no rows of data")
    files, footers = [files[at] for at in filled], [footers[at] for at in filled]

    stored = common_schema([footer.schema for footer in footers], lambda at: str(files[at]))
    keys = _hive_keys(files, stored.names)
    schema = pa.schema([*stored, *keys.schema])
    row_bytes = footers[0].row_bytes
    batch_rows = max(1024, int(_BATCH_BYTES / row_bytes))
    unstored, index = keys.to_pylist() or [{} for _ in files], footers[0].index
    if any(isinstance(footer.index, range) for footer in footers) and ROW_NAMES not in schema.names:
        schema, index = schema.append(pa.field(ROW_NAMES, pa.int64())), [ROW_NAMES]
        for own, footer in zip(unstored, footers, strict=True):
            is_intact = isinstance(footer.index, range) and len(footer.index) == footer.n_rows
            own[ROW_NAMES] = footer.index if is_intact else range(footer.n_rows)
    parts = _cut(files, footers, unstored, row_bytes)
    return Table(
        name,
        schema,
        Partitions.from_calls(ParquetPart, [(tuple(part), schema, batch_rows) for part in parts]),
        tuple(sum(span.stop - span.start for span in part) for part in parts),
        lazy=True,
        aside={
            **categorical_columns(footers[0].schema),
            **{name: "index" for name in schema.names if name in index},
            **dict.fromkeys(keys.column_names, "partition key"),
        },
        from_file=True,
    )


def _cut(
    files: list[File], footers: list[_Footer], keys: list[dict[str, object]], row_bytes: float
) -> list[list[_Span]]:
    """Parts of about equal size, cut between row groups where they can be."""
    n_rows = sum(footer.n_rows for footer in footers)
    fair = max(rows_per_block(row_bytes / 8), ceil(n_rows / _PARTS_TO_SHARE))
    joined = min(fair, ceil(_JOINED_BYTES / row_bytes))
    whole = min(2 * fair, ceil(_WHOLE_BYTES / row_bytes))
    parts: list[list[_Span]] = []
    room = 0
    for file, footer, own_keys in zip(files, footers, keys, strict=True):
        first = 0
        for size in filter(None, footer.group_rows):
            n_pieces = 1 << (ceil(size / whole) - 1).bit_length()
            for start, stop in pairwise(first + size * n // n_pieces for n in range(n_pieces + 1)):
                if stop - start > room:
                    parts.append([])
                    room = joined
                room -= stop - start
                if parts[-1] and parts[-1][-1].file is file:
                    start = parts[-1].pop().start
                parts[-1].append(_Span(file, footer.version, own_keys, start, stop))
            first += size
    return parts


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
    names = common_schema(schemas, lambda at: str(files[at])).names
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


def _read_footers(files: list[File]) -> list[_Footer]:
    footers: list[_Footer] = []
    for file in files:
        with _opened(file) as parquet:
            groups = [parquet.metadata.row_group(n) for n in range(parquet.num_row_groups)]
            schema = parquet.schema_arrow
            if footers and schema.equals(footers[-1].schema):
                schema, row_bytes = footers[-1].schema, footers[-1].row_bytes
            else:
                row_bytes = 0
            if not row_bytes and (group := next((g for g in groups if g.num_rows), None)):
                row_bytes = _row_bytes(group)
            sizes = tuple(group.num_rows for group in groups)
            index = stored_index(parquet.schema_arrow)
            footers.append(_Footer(schema, sizes, row_bytes, index, file.version()))
    return footers


def _row_bytes(group: pq.RowGroupMetaData) -> float:
    """The memory that a row takes as numbers, with every element of its lists."""
    columns = (group.column(n) for n in range(group.num_columns))
    total = sum(c.num_values * (4 if c.physical_type == "FLOAT" else 8) for c in columns)
    return float(total / group.num_rows)


def _read_span(span: _Span, names: list[str], batch_rows: int) -> Iterator[pa.Table]:
    with _opened(span.file) as parquet:
        if span.file.version() != span.version:
            raise InputError(f"{span.file} has changed since it was opened; read it again")
        groups, at, first = [], 0, 0
        for number in range(parquet.num_row_groups):
            size = parquet.metadata.row_group(number).num_rows
            if first + size <= span.start:
                at = first + size
            elif first < span.stop:
                groups.append(number)
            first += size
        for batch in parquet.iter_batches(batch_rows, groups, names, use_threads=False):
            if at + len(batch) > span.start:
                wanted = batch[max(0, span.start - at) : span.stop - at]
                yield pa.Table.from_batches([wanted])
            at += len(batch)
            if at >= span.stop:
                return
    raise InputError(f"{span.file} is damaged: it holds fewer rows than its footer says")
