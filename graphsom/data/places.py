"""Where a row came from, so that an error can name its file, its line and its column."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphsom.errors import InputError

Place = Callable[[int], str]
"""Says where a row came from, in words that the user can follow."""


def row_number(row: int) -> str:
    """The `Place` of a row of an array."""
    return f"row {row}"


def place_among(places: Sequence[Place], starts: np.ndarray, row: int) -> str:
    """The `Place` of rows that come from several sources, one after another."""
    source = int(np.searchsorted(starts, row, side="right")) - 1
    return places[source](int(row - starts[source]))


def check_values(values: Any, place: Place, columns: Sequence[str] | None, first: int = 0) -> bool:
    """Refuse infinity, and say whether any value is missing."""
    dense = isinstance(values, np.ndarray)
    stored = values if dense else values.data
    if np.isfinite(stored).all():
        return False

    def cell(row: int | np.integer, column: int | np.integer) -> str:
        name = int(column) if columns is None else columns[int(column)]
        return f"{place(first + int(row))}, column {name!r}"

    if not dense:
        at = np.argmin(np.isfinite(stored))
        row = np.searchsorted(values.indptr, at, side="right") - 1
        where = cell(row, values.indices[at])
        raise InputError(f"{where}: sparse data cannot hold NaN or infinity")
    if len(infinite := np.argwhere(np.isinf(values))):
        raise InputError(f"{cell(*infinite[0])}: the value is infinity")
    return True


def shifted(place: Place, first: int) -> Place:
    """The `Place` of rows that start at ``first``."""
    return lambda row: place(first + row)
