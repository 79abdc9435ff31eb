"""The columns that say which sequence a frame is in, and when."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.data.blocks import Place
from graphsom.data.columns.features import as_numbers
from graphsom.data.formats.numbers import is_number_like
from graphsom.data.table import is_number
from graphsom.errors import InputError


def codes_of(column: pa.ChunkedArray, name: str, place: Place) -> tuple[np.ndarray, pa.Array]:
    """The number of each row's sequence, by first appearance, and the id of each sequence."""
    refuse_empty_cells(column, name, place)
    if pa.types.is_nested(column.type):
        raise InputError(f"column {name!r} holds {column.type}, which cannot name a sequence")
    encoded = column.combine_chunks().dictionary_encode()
    return encoded.indices.to_numpy(), encoded.dictionary


def order_of(column: pa.ChunkedArray, name: str, place: Place) -> np.ndarray:
    """A column as numbers, instants or durations, which sort as time does."""
    refuse_empty_cells(column, name, place)
    kind = column.type
    if kind == pa.string() and not is_number_like(column[0].as_py()):
        return _parse_times(column, name, place)
    if pa.types.is_integer(kind):
        return np.asarray(column.cast(pa.int64()).to_numpy())
    if pa.types.is_time(kind):
        return np.asarray(column.cast(pa.time64("ns")).cast(pa.int64()).to_numpy(), "m8[ns]")
    if pa.types.is_temporal(kind):
        return np.asarray(column.to_numpy())
    if kind != pa.string() and not is_number(kind):
        raise InputError(f"column {name!r} holds {kind}, which cannot order frames")
    numbers = as_numbers(column, name, place)
    if len(odd := np.flatnonzero(~np.isfinite(numbers))):
        raise InputError(f"{place(int(odd[0]))}, column {name!r}: the order is {numbers[odd[0]]}")
    return numbers


def as_gap(max_gap: Any) -> float | str:
    """A positive number, or a duration spelled out. JSON holds either."""
    import pandas as pd

    try:
        if not isinstance(max_gap, np.timedelta64) and float(max_gap) > 0:
            return float(max_gap)
    except (TypeError, ValueError):
        pass
    try:
        if not is_number_like(str(max_gap)) and pd.Timedelta(max_gap) > pd.Timedelta(0):
            return str(pd.Timedelta(max_gap))
    except (TypeError, ValueError):
        pass
    raise InputError(
        f"max_gap must be a positive number or a duration like '5min', not {max_gap!r}"
    )


def exceeds(earlier: np.ndarray, later: np.ndarray, gap: float | str) -> np.ndarray:
    """Whether each step from one order value to another is longer than a gap from `as_gap`."""
    import pandas as pd

    if earlier.dtype.kind in "Mm":
        if not isinstance(gap, str):
            raise InputError(f"the order is a time, so max_gap needs a unit, as in '{gap:g}s'")
        return np.asarray(later - earlier > pd.Timedelta(gap).to_timedelta64())
    if isinstance(gap, str):
        raise InputError("the order is a plain number, so max_gap must be one, in the same unit")
    # In floating point, 0.4 - 0.3 exceeds 0.1.
    rounding = np.spacing(np.maximum(abs(earlier), abs(later))) if later.dtype.kind == "f" else 0
    return np.asarray(later - earlier > gap + 2 * rounding)


def refuse_empty_cells(column: pa.ChunkedArray, name: str, place: Place) -> None:
    """Refuse a gap in a column that every row needs."""
    if column.null_count:
        row = pc.index(column.is_null(), True).as_py()
        raise InputError(f"{place(row)}, column {name!r}: the cell is empty")


def _parse_times(column: pa.ChunkedArray, name: str, place: Place) -> np.ndarray:
    import warnings

    import pandas as pd
    from pandas.tseries.api import guess_datetime_format

    cells = column.to_pandas()
    first = cells.iloc[0]
    if first.partition(":")[0].isdigit():
        readings = [
            pd.to_timedelta(cells.where(cells.str.count(":") > 1, cells + ":00"), errors="coerce")
        ]
    elif first[:4].isdigit():
        readings = [
            pd.to_datetime(cells.str.replace("/", "-"), format="ISO8601", utc=True, errors="coerce")
        ]
    else:
        with warnings.catch_warnings(action="ignore"):
            formats = {guess_datetime_format(first, dayfirst=each) for each in (True, False)}
        readings = [
            pd.to_datetime(cells, format=each or "ISO8601", utc=True, errors="coerce")
            for each in sorted(formats, key=str)
        ]
    readings.sort(key=lambda reading: reading.isna().sum())
    best, other = readings[0], readings[-1]
    if best.isna().any():
        row = int(best.isna().argmax())
        raise InputError(
            f"{place(row)}, column {name!r}: {cells.iloc[row]!r} is not a number or a time "
            "like 2024-01-31 23:59:00"
        )
    if other.notna().all() and (differs := other != best).any():
        row = int(differs.argmax())
        raise InputError(
            f"{place(row)}, column {name!r}: {cells.iloc[row]!r} may have the day or the month "
            "first; write dates like 2024-01-31"
        )
    return np.asarray(pa.array(best))
