"""A table in parts, from a data frame, files or a cluster, and its columns as numbers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.data.dataset import Data, Place, row_number
from graphsom.data.schema import ROW_NAMES, index_names, repeated_names
from graphsom.engine import Partitions
from graphsom.errors import InputError, listed
from graphsom.io.files import Options
from graphsom.io.numbers import stray_word, without_missing

if TYPE_CHECKING:
    import dask.dataframe as dd

# Columns are turned into rows this many at a time, which keeps the writes in the cache.
_TILE_ROWS = 2048


class Part(Protocol):
    """Consecutive rows of a table, whose columns are read only when they are asked for."""

    def __len__(self) -> int: ...

    @property
    def place(self) -> Place:
        """Where each row of this part came from."""

    def batches(self, names: Sequence[str]) -> Iterator[pa.Table]:
        """These columns, some rows at a time."""


@dataclass(frozen=True)
class HeldPart:
    """A `Part` that is in memory."""

    rows: pa.Table
    place: Place = row_number

    def __len__(self) -> int:
        return int(self.rows.num_rows)

    def batches(self, names: Sequence[str]) -> Iterator[pa.Table]:
        yield self.rows.select(names)


@dataclass(frozen=True)
class Table:
    """Named, typed columns in parts, none of them empty. A table that is not lazy has one part.

    Attributes
    ----------
    name
        What messages call it.
    named
        Whether the names of the columns are the user's, and not made up for want of a header.
    aside
        The columns that the format itself marks as no measurements, each with the reason.
    skipped
        The lines that were not read as data, each with the reason.
    from_file
        Whether the rows come from text, a workbook or Parquet. FCS files and AnnData are
        trusted as a data frame is.
    """

    name: str
    schema: pa.Schema
    parts: Partitions[Part]
    part_rows: tuple[int, ...]
    lazy: bool = False
    named: bool = True
    aside: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    from_file: bool = False

    def __post_init__(self) -> None:
        if not sum(self.part_rows) or not self.schema.names:
            raise InputError(f"{self.name} is empty: it has no rows of data")
        if repeated := repeated_names(self.schema.names):
            raise InputError(f"{self.name} has more than one column called {listed(repeated)}")

    @staticmethod
    def holding(
        rows: pa.Table, name: str = "the table", place: Place = row_number, **fields: Any
    ) -> Table:
        """A table of rows that are in memory."""
        fields["aside"] = categorical_columns(rows.schema) | fields.get("aside", {})
        rows = conform(rows, plain_schema(rows.schema))
        parts: Partitions[Part] = Partitions([HeldPart(rows, place)])
        return Table(name, rows.schema, parts, (rows.num_rows,), **fields)

    def to_arrow(self, names: Sequence[str] | None = None) -> pa.Table:
        """Every row of these columns, or of all, in this process."""
        return pa.concat_tables(self.parts.map(columns_of, names or self.schema.names).gather())

    def first_rows(self, names: Iterable[str]) -> pa.Table:
        """Some columns of the first part, in this process."""
        return self.parts.map(columns_of, list(dict.fromkeys(names))).first()


def columns_of(part: Part, names: Sequence[str]) -> pa.Table:
    """Some columns of a part, whole."""
    return pa.concat_tables(part.batches(names))


def column_of(part: Part, name: str) -> pa.ChunkedArray:
    """One column of a part, whole."""
    return columns_of(part, [name])[0]


def numbered_ids(column: pa.ChunkedArray, name: str, place: Place) -> tuple[np.ndarray, pa.Array]:
    """The number of each row's sequence, by first appearance, and the id of each sequence."""
    refuse_empty_cells(column, name, place)
    if pa.types.is_nested(column.type):
        raise InputError(f"column {name!r} holds {column.type}, which cannot name a sequence")
    encoded = column.combine_chunks().dictionary_encode()
    return encoded.indices.to_numpy(), encoded.dictionary


def sequence_order(part: Part, sequence: str | None) -> tuple[np.ndarray, np.ndarray]:
    """The rows sequence by sequence, and whether each but the first follows one of its own."""
    owners = np.zeros(len(part), int)
    if sequence is not None:
        owners = numbered_ids(column_of(part, sequence), sequence, part.place)[0]
    rows = np.argsort(owners, kind="stable")
    return rows, np.diff(owners[rows]) == 0


def refuse_empty_cells(column: pa.ChunkedArray, name: str, place: Place) -> None:
    """Refuse a gap in a column that every row needs."""
    if column.null_count:
        row = pc.index(column.is_null(), True).as_py()
        raise InputError(f"{place(row)}, column {name!r}: the cell is empty")


def place_among(places: Sequence[Place], starts: np.ndarray, row: int) -> str:
    """The `Place` of rows that come from several sources, one after another."""
    source = int(np.searchsorted(starts, row, side="right")) - 1
    return places[source](int(row - starts[source]))


def shifted(place: Place, first: int) -> Place:
    """The `Place` of rows that start at ``first``."""
    return lambda row: place(first + row)


# Data frames


def is_frame(data: object) -> bool:
    """Whether ``data`` is a data frame of any library."""
    if isinstance(data, np.ndarray | list | tuple | str | PathLike | Data):
        return False
    import narwhals as nw

    is_lazy = nw.dependencies.is_polars_lazyframe(data) or nw.dependencies.is_dask_dataframe(data)
    is_arrow = hasattr(type(data), "__arrow_c_stream__") and hasattr(type(data), "columns")
    return is_lazy or is_arrow or nw.dependencies.is_into_dataframe(data)


def table_of_frame(frame: Any) -> Table:
    """The table of a data frame. That of a Dask frame is lazy."""
    if comes_from(frame, "dask"):
        return _table_of_dask(frame)
    if comes_from(frame, "pandas"):
        rows = _from_pandas(frame, with_index=not _has_default_index(frame))
        aside = dict.fromkeys(rows.column_names[len(frame.columns) :], "index")
        return Table.holding(rows, named=has_column_names(frame), aside=aside)
    if not comes_from(frame, "pyarrow"):
        import narwhals as nw

        wrapped = nw.from_native(frame)
        frame = (wrapped.collect() if isinstance(wrapped, nw.LazyFrame) else wrapped).to_arrow()
    rows = pa.table(frame)
    index = stored_index(rows.schema)
    if isinstance(index, range):
        is_intact = len(index) == len(rows) and ROW_NAMES not in rows.column_names
        rows = rows.append_column(ROW_NAMES, pa.array(index)) if is_intact else rows
        index = [ROW_NAMES] * is_intact
    return Table.holding(rows, aside={name: "index" for name in index if name in rows.column_names})


def has_column_names(frame: pd.DataFrame) -> bool:
    """Whether a pandas frame's columns are called anything but 0, 1, 2."""
    return frame.columns.dtype.kind != "i" or frame.columns.tolist() != [*range(frame.shape[1])]


def stored_index(schema: pa.Schema) -> list[str] | range:
    """The index that pandas left in a table: its columns, or its numbers unless they start at 0."""
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    if index and isinstance(numbers := index[0], dict):
        is_default = (numbers["start"], numbers["step"]) == (0, 1)
        return [] if is_default else range(numbers["start"], numbers["stop"], numbers["step"])
    return list(index)


def _has_default_index(frame: pd.DataFrame) -> bool:
    index = frame.index
    is_numbered = index.name is None and index.dtype.kind == "i"
    return is_numbered and np.array_equal(index, np.arange(len(index)))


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
    elif isinstance(kind, pd.CategoricalDtype) and kind.categories.dtype.kind == "O":
        # Such as the intervals of `pd.cut`, which Arrow cannot spell out.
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
    schema = common_schema([schemas[n] for n in filled], lambda n: f"partition {filled[n]}")
    index = schema.names[len(frame.columns) :]
    # An index of numbers that starts again in each partition names nothing.
    if index == [ROW_NAMES] and max(highest) - min(lowest) + 1 < sum(sizes):
        schema = schema.remove(len(schema) - 1)
    parts = frames.select(filled).zip(Partitions(filled)).map(_held_partition, schema)
    aside = categorical_columns(schemas[filled[0]]) | {
        n: "index" for n in index if n in schema.names
    }
    sizes = tuple(sizes[n] for n in filled)
    return Table("the table", schema, parts, sizes, True, has_column_names(frame._meta), aside)


def _describe(frame: pd.DataFrame) -> tuple[int, pa.Schema, float, float]:
    """The size of a partition, its columns, and the range of its index."""
    lowest, highest = 0, np.inf if len(frame) else 0
    if len(frame) and frame.index.dtype.kind == "i":
        lowest, highest = frame.index.min(), frame.index.max()
    return len(frame), _from_pandas(frame, with_index=True).schema, lowest, highest


def _held_partition(part: tuple[pd.DataFrame, int], schema: pa.Schema) -> Part:
    rows = _from_pandas(part[0], with_index=True).select(schema.names)
    return HeldPart(conform(rows, schema), lambda row: f"partition {part[1]}, row {row}")


def comes_from(data: object, package: str) -> bool:
    """Whether the class of ``data`` is a package's, found without importing the package."""
    return any(kind.__module__.startswith(package) for kind in type(data).__mro__)


# Types of columns


def is_number(kind: pa.DataType) -> bool:
    """Whether a column of this type holds a number a row. True and false count as 1 and 0."""
    types = pa.types
    tests = (types.is_floating, types.is_integer, types.is_boolean, types.is_decimal)
    return any(test(kind) for test in tests)


def is_vector(kind: pa.DataType) -> bool:
    """Whether a column of this type holds a list of numbers a row."""
    lists = pa.ListType | pa.LargeListType | pa.FixedSizeListType
    return isinstance(kind, lists) and is_number(kind.value_type)


def can_name(kind: pa.DataType) -> bool:
    """Whether a column of this type could hold ids."""
    return bool(kind == pa.string() or pa.types.is_integer(kind))


def categorical_columns(schema: pa.Schema) -> dict[str, str]:
    """The categorical columns, as `Table.aside` has them."""
    return {column.name: "category" for column in schema if pa.types.is_dictionary(column.type)}


def plain_schema(schema: pa.Schema) -> pa.Schema:
    """The same columns with categories spelled out, and one type for all text."""

    def plain(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_dictionary(kind):
            return plain(kind.value_type)
        if isinstance(kind, pa.FixedShapeTensorType):
            return kind.storage_type
        return pa.string() if kind in (pa.large_string(), pa.string_view()) else kind

    return pa.schema([(column.name, plain(column.type)) for column in schema])


def conform(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    """The same rows with the types of ``schema``, which lists their columns in order."""
    if rows.schema.equals(schema):
        return rows
    columns = [
        column if column.type == kind else column.cast(kind, safe=False)
        for column, kind in zip(rows.columns, schema.types, strict=True)
    ]
    return pa.Table.from_arrays(columns, schema=schema)


def common_schema(schemas: Sequence[pa.Schema], name_of: Callable[[int], str]) -> pa.Schema:
    """The schema that every part fits. The part that differs from most of them is named."""
    distinct: list[pa.Schema] = []
    kinds = []
    for schema in schemas:
        if schema not in distinct:
            distinct.append(schema)
        kinds.append(distinct.index(schema))
    (usual, _), *others = Counter(kinds).most_common()
    common = plain_schema(distinct[usual])
    for kind, _ in others:
        odd, reference = name_of(kinds.index(kind)), name_of(kinds.index(usual))
        common = _widened(common, plain_schema(distinct[kind]), odd, reference)
    return common


def _widened(common: pa.Schema, schema: pa.Schema, odd: str, reference: str) -> pa.Schema:
    if lacking := [name for name in common.names if name not in schema.names]:
        raise InputError(f"{odd} lacks column {listed(lacking)}, which {reference} has")
    if extra := [name for name in schema.names if name not in common.names]:
        raise InputError(f"{odd} has column {listed(extra)}, which {reference} lacks")
    columns = []
    for column in common:
        other = schema.field(column.name)
        try:
            both = [pa.schema([column]), pa.schema([other])]
            columns.append(pa.unify_schemas(both, promote_options="permissive").field(0))
        except (pa.ArrowInvalid, pa.ArrowTypeError):
            raise InputError(
                f"column {column.name!r} holds {other.type} in {odd}, "
                f"and {column.type} in {reference}"
            ) from None
    return pa.schema(columns)


# Columns as numbers


@dataclass(frozen=True)
class Features:
    """The columns of a table that make the matrix.

    Attributes
    ----------
    sources
        Each column, and the length of its lists if it holds lists.
    names
        The name of each column of the matrix. Those of a list ``v`` are ``v[0]``, ``v[1]``...
    picks
        Which of the sources' numbers are wanted, in order, if not simply all.
    categories
        The sources that hold categories, each with the category of each of its indicators.
    missing
        The words that stand for no value, beside the usual ones.
    """

    sources: Mapping[str, int | None]
    names: tuple[str, ...]
    dtype: type[np.floating]
    picks: list[int] | None = None
    categories: Mapping[str, dict[str, str]] = field(default_factory=dict)
    missing: Sequence[str] = ()

    def read(self, part: Part) -> np.ndarray:
        """The matrix of a part."""
        return self.matrix(part.batches(list(self.sources)), len(part), part.place)

    def matrix(self, batches: Iterable[pa.Table], n_rows: int, place: Place) -> np.ndarray:
        """The matrix of some batches of rows. Empty cells become NaN."""
        matrix = np.empty((n_rows, len(self.names)), self.dtype)
        first = 0
        for rows in batches:
            self._fill(matrix[first : first + rows.num_rows], rows, shifted(place, first))
            first += rows.num_rows
        return matrix if self.picks is None else matrix.take(self.picks, axis=1)

    def _fill(self, matrix: np.ndarray, rows: pa.Table, place: Place) -> None:
        columns = []
        at = 0
        for name, width in self.sources.items():
            if name in self.categories:
                width = len(categories := [*self.categories[name].values()])
                matrix[:, at : at + width] = _indicators(rows[name], categories)
            elif width is None:
                columns.append((at, as_numbers(rows[name], name, place, self.missing)))
            else:
                matrix[:, at : at + width] = _unlisted(rows[name], name, width, place)
            at += width or 1
        for first in range(0, len(matrix), _TILE_ROWS):
            tile = matrix[first : first + _TILE_ROWS]
            for at, numbers in columns:
                tile[:, at] = numbers[first : first + _TILE_ROWS]


def missing_words(options: Options) -> list[str]:
    """The words that ``missing=`` lists."""
    return [code for code in options.get("missing", ()) if isinstance(code, str)]


def as_numbers(
    column: pa.ChunkedArray, name: str, place: Place, missing: Sequence[str] = ()
) -> np.ndarray:
    """A column as a NumPy array, with NaN for empty cells."""
    if column.type == pa.string():
        column = without_missing(column, missing)
        try:
            column = column.cast(pa.float64())
        except pa.ArrowInvalid:
            raise InputError(stray_word(column, name, place)) from None
    elif not (is_number(column.type) or column.type == pa.null()):
        raise InputError(f"column {name!r} holds {column.type}, not numbers")
    elif not pa.types.is_floating(column.type):
        column = column.cast(pa.float64(), safe=False)
    return np.asarray(column.to_numpy(zero_copy_only=False))


def _indicators(column: pa.ChunkedArray, categories: list[str]) -> np.ndarray:
    found = pc.index_in(column.cast(pa.string()), pa.array(categories)).fill_null(-1).to_numpy()
    return np.where(found[:, None] < 0, np.nan, found[:, None] == np.arange(len(categories)))


def _unlisted(column: pa.ChunkedArray, name: str, width: int, place: Place) -> np.ndarray:
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    if len(odd := np.flatnonzero(lengths != width)):
        raise InputError(
            f"{place(int(odd[0]))}, column {name!r}: the list has {lengths[odd[0]]} numbers, "
            f"and the first row's has {width}"
        )
    return as_numbers(pc.list_flatten(column), name, place).reshape(-1, width)
