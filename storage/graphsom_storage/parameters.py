"""The values of a query's parameters, as every store takes them."""

import datetime as dt
import sys
from collections.abc import Iterable, Mapping
from decimal import Decimal

import numpy as np
import pyarrow as pa

from graphsom_storage.errors import StoreError


def plain(value: object, name: str) -> object:
    """The value of ``$name`` in Python's own types, whichever library made it."""
    if type(value) in (str, float):
        return value
    if isinstance(value, np.datetime64 | np.timedelta64):
        # In finer units than microseconds, NumPy would give a bare number.
        is_day = value.dtype.kind == "M" and np.datetime_data(value.dtype)[0] in "YMWD"
        value = value if is_day else value.astype(f"{value.dtype.kind}8[us]")
    if isinstance(value, np.generic):
        value = value.item()
    elif isinstance(value, np.ndarray) and value.ndim == 0:
        return plain(value[()], name)
    elif isinstance(value, pa.Scalar):
        value = value.as_py()
    pandas = sys.modules.get("pandas")
    if value is None or (pandas and (value is pandas.NA or value is pandas.NaT)):
        return None
    if isinstance(value, dt.datetime):
        # The graph holds times in UTC, with no zone.
        value = value if value.tzinfo is None else value.astimezone(dt.UTC)
        return dt.datetime.combine(value.date(), value.time())
    if isinstance(value, dt.timedelta):
        return dt.timedelta(value.days, value.seconds, value.microseconds)
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise StoreError(f"${name} holds {value}, which is too large for Cypher's 64-bit integers")
    if isinstance(value, bool | int | float | str | bytes | dt.date):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(each, name) for key, each in value.items()}
    if isinstance(value, Iterable) and not hasattr(value, "columns"):
        return [plain(each, name) for each in value]
    raise StoreError(
        f"${name} holds a {type(value).__name__}; a parameter is a number, text, a date, "
        "a datetime, or a list or dict of such"
    )
