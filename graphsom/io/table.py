"""The `Table` that every tabular source becomes, and how data frames are turned into one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeGuard, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.data.dataset import Data, Matrix, Place, row_number
from graphsom.data.schema import (
    ROW_NAMES,
    find_columns,
    index_names,
    repeated_names,
    require_columns,
)
from graphsom.engine import Partitions
from graphsom.errors import InputError
from graphsom.io.files import FILE_COLUMN, File
from graphsom.io.numbers import is_number
from graphsom.typing import FrameLike

if TYPE_CHECKING:
    import dask.dataframe as dd

T = TypeVar("T")

Types = dict[str, pa.DataType]
"""The name and the type of each column, in order."""


@dataclass(frozen=True)
class Part:
    """Consecutive rows of a table, whose columns are read only when they are asked for.

    Attributes
    ----------
    batches
        Gives the named columns, some rows at a time.
    place
        Says where a row came from.
    matrix
        Gives the named columns as a matrix, if the source holds them as one. Otherwise None.
    """

    n_rows: int
    batches: Callable[[Sequence[str]], Iterable[pa.Table]]
    place: Place = row_number
    matrix: Callable[[Sequence[str]], Matrix | None] | None = None

    @staticmethod
    def holding(rows: pa.Table, place: Place) -> Part:
        """A part that is in memory."""
        return Part(len(rows), lambda names: [rows.select(names)], place)

    @staticmethod
    def joined(parts: Sequence[Part]) -> Part:
        """The rows of several parts, one after another."""

        def batches(names: Sequence[str]) -> Iterator[pa.Table]:
            return (rows for part in parts if part.n_rows for rows in part.batches(names))

        sizes = [part.n_rows for part in parts]
        return Part(sum(sizes), batches, partial(place_among, [p.place for p in parts], sizes))

    def take(self, rows: np.ndarray) -> Part:
        """Some of the rows, given in ascending order. It is read no further than the last."""

        def batches(names: Sequence[str]) -> Iterator[pa.Table]:
            first = 0
            for batch in self.batches(names):
                low, high = np.searchsorted(rows, (first, first + len(batch)))
                if len(own := rows[low:high] - first):
                    is_run = 2 * len(own) > len(batch) and own[-1] - own[0] == len(own) - 1
                    yield batch.slice(own[0], len(own)) if is_run else batch.take(own)
                first += len(batch)
                if high == len(rows):
                    return

        return Part(len(rows), batches, lambda row: self.place(int(rows[row])))

    def columns(self, names: Iterable[str]) -> pa.Table:
        """All the rows of some columns."""
        return pa.concat_tables(self.batches(list(dict.fromkeys(names))))


@dataclass(frozen=True)
class Table:
    """Named, typed columns in parts, none of them empty. A table that is not lazy has one part.

    Attributes
    ----------
    name
        What messages call it.
    named
        Whether the names of the columns are the user's, and not made up for lack of a header.
    aside
        The columns that the format itself marks as not being features, each with the reason.
    faults
        The columns that cannot be read, each with the error to raise if it is asked for.
    skipped
        The lines that were not read as data, each with the reason.
    from_file
        Whether the rows come from text, a workbook or Parquet. FCS files and AnnData are
        trusted as a data frame is.
    """

    name: str
    types: Types
    parts: Partitions[Part]
    part_rows: tuple[int, ...]
    lazy: bool = False
    named: bool = True
    aside: dict[str, str] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    from_file: bool = False

    def __post_init__(self) -> None:
        if not sum(self.part_rows) or not self.types:
            raise InputError(f"{self.name} is empty: it has no rows of data")

    @staticmethod
    def holding(rows: pa.Table, name: str, place: Place = row_number, **fields: Any) -> Table:
        """A table of rows that are in memory."""
        types, aside, faults = common_columns([rows.schema], [name])
        fields["aside"] = aside | fields.get("aside", {})
        fields["faults"] = faults = faults | fields.get("faults", {})
        part = Part.holding(conformed(rows, types, faults), place)
        return Table(name, types, Partitions([part]), (len(rows),), **fields)

    @property
    def readable(self) -> Types:
        """The columns that have no fault."""
        return {name: kind for name, kind in self.types.items() if name not in self.faults}

    def own_names(self, wanted: Sequence[str], may_lack: bool = False) -> list[str]:
        """How the table spells the names of some columns, which must be readable."""
        names = list(self.types)
        at = find_columns(wanted, names) if may_lack else require_columns(wanted, names, self.name)
        found = [names[position] for position in at if position is not None]
        for name in filter(self.faults.__contains__, found):
            raise InputError(self.faults[name])
        return found

    def to_arrow(self, names: Sequence[str] | None = None) -> pa.Table:
        """Every row of these columns, or of all readable ones, in this process."""
        return pa.concat_tables(self.parts.map(Part.columns, names or [*self.readable]).gather())


def joined_tables(tables: Sequence[Table], name: str, files: Sequence[File] = ()) -> Table:
    """The rows of several tables in memory, with a column that names their ``files``, if given."""
    if len(files) == 1:
        return tables[0]
    # A column that is text in any table is text in all, so that a stray word is found by its line.
    text = {n: kind for table in tables for n, kind in table.types.items() if kind == pa.string()}
    schemas = [pa.schema((n, text.get(n, k)) for n, k in table.types.items()) for table in tables]
    types, _, faults = common_columns(schemas, [table.name for table in tables])
    faults |= {name: fault for table in tables for name, fault in table.faults.items()}
    rows = pa.concat_tables(conformed(table.to_arrow(), types, faults) for table in tables)
    sizes = [sum(table.part_rows) for table in tables]
    aside = {name: why for table in tables for name, why in table.aside.items()}
    if files and FILE_COLUMN not in types:
        stems = pa.array([file.stem for file in files])
        rows = rows.append_column(FILE_COLUMN, stems.take(np.repeat(range(len(files)), sizes)))
        types[FILE_COLUMN], aside[FILE_COLUMN] = pa.string(), "file name"
    place = Part.joined([table.parts.first() for table in tables]).place
    skipped = {line: why for table in tables for line, why in table.skipped.items()}
    joined = Table.holding(rows, name, place, named=tables[0].named, from_file=tables[0].from_file)
    return replace(joined, types=types, aside=aside, faults=faults, skipped=skipped)


def id_column(column: pa.ChunkedArray, name: str, place: Place) -> pa.Array:
    """A column of ids, of rows, sequences or sensors, which every row must have."""
    refuse_empty_cells(column, name, place)
    if pa.types.is_nested(column.type):
        raise InputError(f"column {name!r} holds {column.type}, which cannot be an id")
    return column.combine_chunks()


def numbered(ids: pa.Array) -> np.ndarray:
    """A number for each id, in order of first appearance."""
    return np.asarray(ids.dictionary_encode(null_encoding="encode").indices)


def refuse_empty_cells(column: pa.ChunkedArray, name: str, place: Place) -> None:
    """Refuse a missing value in a column that every row needs."""
    if column.null_count:
        row = pc.index(column.is_null(), True).as_py()
        raise InputError(f"{place(row)}, column {name!r}: the cell is empty")


def place_among(places: Sequence[Place], sizes: Sequence[int], row: int) -> str:
    """The `Place` of rows that come from several sources of these sizes, one after another."""
    source = int(np.searchsorted(np.cumsum(sizes), row, side="right"))
    return places[source](row - sum(sizes[:source]))


# Types of columns


def is_vector(kind: pa.DataType) -> bool:
    """Whether a column of this type holds a list of numbers in each row."""
    lists = pa.ListType | pa.LargeListType | pa.FixedSizeListType
    return isinstance(kind, lists) and is_number(kind.value_type)


def can_name(kind: pa.DataType) -> bool:
    """Whether a column of this type could hold ids."""
    return bool(kind == pa.string() or pa.types.is_integer(kind))


def common_columns(
    schemas: Sequence[pa.Schema], sources: Sequence[object]
) -> tuple[Types, dict[str, str], dict[str, str]]:
    """The `Table.types` that fit all parts of a table, its ``aside`` and its ``faults``.

    Categorical columns are decoded and set aside. A column that no type fits has a fault, which
    names the source that differs from most of the others.
    """
    distinct: list[pa.Schema] = []
    kinds = []
    for schema in schemas:
        distinct += [] if schema in distinct else [schema]
        kinds.append(distinct.index(schema))
    ranked = [(distinct[n], sources[kinds.index(n)]) for n, _ in Counter(kinds).most_common()]
    types, usual = _plain_types(ranked[0][0]), ranked[0][1]
    faults: dict[str, str] = {}
    for schema, source in ranked:
        own = _plain_types(schema)
        for name in types.keys() - own.keys() - faults.keys():
            faults[name] = f"{source} lacks column {name!r}, which {usual} has"
        for name, kind in own.items():
            if name not in types:
                types[name] = kind
                faults[name] = f"{source} has column {name!r}, which {usual} lacks"
            elif kind != types[name]:
                try:
                    both = [pa.schema([(name, each)]) for each in (kind, types[name])]
                    types[name] = pa.unify_schemas(both, promote_options="permissive").types[0]
                except (pa.ArrowInvalid, pa.ArrowTypeError):
                    found = f"{kind} in {source}, and {types[name]} in {usual}"
                    faults[name] = f"column {name!r} holds {found}"
                    types[name] = kind if is_number(kind) else types[name]
        for name in repeated_names(schema.names):
            faults[name] = f"{source} has more than one column called {name!r}"
    aside = {c.name: "category" for c in schemas[0] if pa.types.is_dictionary(c.type)}
    return types, aside, faults


def _plain_types(schema: pa.Schema) -> Types:
    """The types of some columns, with categories decoded, tensors as lists, and text as string."""

    def plain(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_dictionary(kind):
            return plain(kind.value_type)
        if isinstance(kind, pa.FixedShapeTensorType):
            return kind.storage_type
        return pa.string() if kind in (pa.large_string(), pa.string_view()) else kind

    return {column.name: plain(column.type) for column in schema}


def conformed(rows: pa.Table, types: Types, but: Iterable[str] = ()) -> pa.Table:
    """These columns of some rows, except ``but``, in this order and cast to these types."""
    schema = pa.schema((name, kind) for name, kind in types.items() if name not in but)
    if rows.schema.equals(schema):
        return rows
    return pa.table([rows[c.name].cast(c.type, safe=False) for c in schema], schema=schema)


# Data frames


def comes_from(data: object, package: str) -> TypeGuard[Any]:
    """Whether the class of ``data`` is a package's, found without importing the package."""
    return any(kind.__module__.startswith(package) for kind in type(data).__mro__)


def is_frame(data: object) -> TypeGuard[FrameLike]:
    """Whether ``data`` is a data frame of any library."""
    if isinstance(data, np.ndarray | list | tuple | str | PathLike | Data):
        return False
    import narwhals as nw

    is_lazy = nw.dependencies.is_polars_lazyframe(data) or nw.dependencies.is_dask_dataframe(data)
    is_arrow = hasattr(type(data), "__arrow_c_stream__") and hasattr(type(data), "columns")
    return is_lazy or is_arrow or nw.dependencies.is_into_dataframe(data)


def as_frame(source: T) -> T | FrameLike:
    """A series of single values, of pandas or another library, as a frame. Anything else stays."""
    if isinstance(source, np.ndarray) or is_frame(source):
        return source
    series: Any = source
    if comes_from(series, "xarray") and getattr(series, "ndim", None) == 1:
        series = series.to_series()
    if not hasattr(series, "to_frame"):
        return source
    holds_arrays = not comes_from(series, "dask") and np.ndim(next(iter(series), 0)) > 0
    return source if holds_arrays else series.to_frame()


def table_of_frame(frame: FrameLike, name: str = "the table", place: Place = row_number) -> Table:
    """The table of a data frame. That of a Dask frame is lazy."""
    if comes_from(frame, "dask"):
        return _table_of_dask(frame)
    if comes_from(frame, "pandas"):
        rows = _from_pandas(frame, frame.index.name is not None or not _only_counts(frame.index))
        aside = dict.fromkeys(rows.column_names[len(frame.columns) :], "index")
        return Table.holding(rows, name, place, named=not _only_counts(frame.columns), aside=aside)
    if not comes_from(frame, "pyarrow"):
        import narwhals as nw

        wrapped: Any = nw.from_native(frame, allow_series=True)
        wrapped = wrapped.collect() if isinstance(wrapped, nw.LazyFrame) else wrapped
        for column in wrapped.iter_columns():
            if column.dtype in (nw.Int128, nw.UInt128):  # Arrow lacks them. Large ones are codes.
                fits = max(abs(column.min() or 0), abs(column.max() or 0)) < 2**63
                wrapped = wrapped.with_columns(column.cast(nw.Int64() if fits else nw.String()))
        frame = wrapped.to_arrow()
    rows = pa.table(frame)
    if isinstance(index := stored_index(rows.schema, len(rows)), range):
        rows, index = rows.append_column(ROW_NAMES, pa.array(index)), [ROW_NAMES]
    return Table.holding(rows, name, place, aside=dict.fromkeys(index, "index"))


def stored_index(schema: pa.Schema, n_rows: int) -> list[str] | range:
    """The index that pandas left in a table: its columns, or its numbers unless they count rows."""
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    if index and isinstance(index[0], dict) and ROW_NAMES not in schema.names:
        numbers = range(index[0]["start"], index[0]["stop"], index[0]["step"])
        return numbers if len(numbers) == n_rows and numbers != range(n_rows) else []
    return [name for name in index if name in schema.names]


def _only_counts(index: pd.Index) -> bool:
    return index.dtype.kind == "i" and np.array_equal(index, np.arange(len(index)))


def _from_pandas(frame: pd.DataFrame, with_index: bool) -> pa.Table:
    """Column by column, since Arrow's own way fails on a stray word without saying where."""
    names = [str(name) for name in frame.columns]
    columns = [column for _, column in frame.items()]
    for level, name in enumerate(index_names(frame.index.names) if with_index else ()):
        if name not in names:
            names.append(name)
            columns.append(frame.index.get_level_values(level))
    return pa.Table.from_arrays([_to_array(column) for column in columns], names)


def _to_array(column: pd.Series | pd.Index) -> pa.Array | pa.ChunkedArray:
    kind = column.dtype
    if isinstance(kind, pd.SparseDtype) or (isinstance(kind, np.dtype) and kind.kind in "biuf"):
        column = column.to_numpy()
    elif isinstance(kind, pd.PeriodDtype):
        column = column.array.to_timestamp()
    elif isinstance(kind, pd.CategoricalDtype) and kind.categories.dtype.kind == "O":
        # Such as the intervals of `pd.cut`, which Arrow cannot turn into text.
        column = column.array.rename_categories(str)
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):
        # Numbers mixed with words: as text, the stray word can be found and named.
        return pa.array([None if pd.isna(cell) is True else str(cell) for cell in column])


def _table_of_dask(frame: dd.DataFrame) -> Table:
    frames: Partitions[pd.DataFrame] = Partitions.from_delayed(frame.to_delayed())
    sizes, schemas, lowest, highest = zip(*frames.map(_describe).gather(), strict=True)
    filled = np.flatnonzero(sizes).tolist() or [0]
    schemas, sizes = (tuple(each[n] for n in filled) for each in (schemas, sizes))
    types, aside, faults = common_columns(schemas, [f"partition {n}" for n in filled])
    index = schemas[0].names[len(frame.columns) :]
    # An index of numbers that starts again in each partition cannot give ids.
    if index == [ROW_NAMES] and max(highest) - min(lowest) + 1 < sum(sizes):
        del types[index.pop()]
    parts = frames.select(filled).zip(Partitions(filled)).map(_held_partition, types, faults)
    aside, named = aside | dict.fromkeys(index, "index"), not _only_counts(frame._meta.columns)
    return Table("the table", types, parts, sizes, True, named, aside, faults)


def _describe(frame: pd.DataFrame) -> tuple[int, pa.Schema, float, float]:
    """The size of a partition, its columns, and the range of its index."""
    lowest, highest = 0, np.inf if len(frame) else 0
    if len(frame) and frame.index.dtype.kind == "i":
        lowest, highest = frame.index.min(), frame.index.max()
    return len(frame), _from_pandas(frame, with_index=True).schema, lowest, highest


def _held_partition(part: tuple[pd.DataFrame, int], types: Types, faults: dict[str, str]) -> Part:
    rows = conformed(_from_pandas(part[0], with_index=True), types, faults)
    return Part.holding(rows, partial("partition {}, row {}".format, part[1]))
