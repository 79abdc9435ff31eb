"""pandas, Arrow and Dask tables."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from graphsom.data.arrays import comes_from
from graphsom.data.table import (
    ROW_NAMES,
    HeldPart,
    Table,
    categories,
    common_schema,
    conform,
)
from graphsom.engine import Partitions


def is_frame(data: Any) -> bool:
    """Whether ``data`` is a table of pandas, Dask or Arrow, or one that Arrow can take."""
    kind = type(data)
    if hasattr(kind, "__arrow_c_stream__") or comes_from(data, "dask.dataframe"):
        return hasattr(kind, "columns") or hasattr(kind, "schema")
    return False


def is_bare_matrix(frame: Any) -> bool:
    """Whether a frame is an array in all but type: numbers, with no names for rows or columns."""
    if not comes_from(frame, "pandas") or _is_named(frame) or frame.index.dtype.kind != "i":
        return False
    return all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in frame.dtypes)


def table_of_frame(frame: Any) -> Table:
    """The table of a frame. That of a Dask frame is lazy."""
    if comes_from(frame, "dask.dataframe"):
        return _table_of_dask(frame)
    if not comes_from(frame, "pandas"):
        return Table.holding(pa.table(frame))
    import pandas as pd

    rows = _to_arrow(
        frame, with_index=not isinstance(frame.index, pd.RangeIndex) or _names_its_index(frame)
    )
    return Table.holding(rows, named=_is_named(frame), aside=_index_columns(frame, rows.schema))


def _table_of_dask(frame: Any) -> Table:
    # An index without a name restarts in each partition, and names nothing.
    parts: Partitions[Any] = Partitions.from_delayed(frame.to_delayed())
    parts = parts.map(_to_arrow, _names_its_index(frame))
    sizes, schemas = zip(*parts.map(_describe).gather(), strict=True)
    filled = np.flatnonzero(sizes).tolist() or [0]
    schema = common_schema([schemas[n] for n in filled], lambda n: f"partition {filled[n]}")
    return Table(
        "the table",
        schema,
        parts.select(filled).zip(Partitions(filled)).map(_hold, schema),
        tuple(sizes[n] for n in filled),
        lazy=True,
        named=_is_named(frame),
        aside={**categories(schemas[filled[0]]), **_index_columns(frame, schema)},
    )


def _is_named(frame: Any) -> bool:
    return not all(
        isinstance(name, int | np.integer) and name == at for at, name in enumerate(frame.columns)
    )


def _names_its_index(frame: Any) -> bool:
    return frame.index.name is not None


def _index_columns(frame: Any, schema: pa.Schema) -> dict[str, str]:
    return dict.fromkeys(schema.names[len(frame.columns) :], "index")


def _to_arrow(frame: Any, with_index: bool) -> pa.Table:
    names = [str(name) for name in frame.columns]
    columns = [column for _, column in frame.items()]
    for level, name in enumerate(frame.index.names if with_index else ()):
        unnamed = ROW_NAMES if frame.index.nlevels == 1 else f"level_{level}"
        name = unnamed if name is None else str(name)
        if name not in names:
            names.append(name)
            columns.append(frame.index.get_level_values(level))
    return pa.Table.from_arrays([_to_array(column) for column in columns], names)


def _to_array(column: Any) -> Any:
    import pandas as pd

    if isinstance(column.dtype, pd.SparseDtype):
        column = np.asarray(column)
    elif (
        isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.categories.dtype.kind == "O"
    ):
        # Such as the intervals of `pd.cut`, which Arrow cannot spell out.
        column = column.array.rename_categories(str)
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):
        # Numbers mixed with words: as text, the stray word can be found and named.
        return pa.array([None if pd.isna(cell) is True else str(cell) for cell in column])


def _describe(rows: pa.Table) -> tuple[int, pa.Schema]:
    return rows.num_rows, rows.schema


def _hold(part: tuple[Any, ...], schema: pa.Schema) -> Any:
    rows, number = part
    return HeldPart(conform(rows.select(schema.names), schema), partial(_place, number))


def _place(partition: int, row: int) -> str:
    return f"partition {partition}, row {row}"
