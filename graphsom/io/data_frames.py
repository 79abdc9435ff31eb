"""The table of a data frame: of pandas, Dask, Arrow, or any library that narwhals knows."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from graphsom.data.dataset import Data
from graphsom.data.schema import ROW_NAMES, index_names
from graphsom.engine import Partitions
from graphsom.io.column_types import categorical_columns, common_schema, conform
from graphsom.io.table import HeldPart, Part, Table

if TYPE_CHECKING:
    import dask.dataframe as dd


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
