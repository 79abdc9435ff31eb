"""The rows of a result as an Arrow table, the same for a folder and for a server."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import accumulate, chain
from typing import Any

import pyarrow as pa

Place = tuple[str | None, ...]
"""The name of a column, then the key of each map and None for each list that leads to a value."""
Parser = Callable[[list[Any], Place], list[Any]]


def as_table(
    columns: Mapping[str, list[Any]], headings: list[str], parse: Parser | None = None
) -> pa.Table:
    """The columns under the query's own headings, which a result without rows has too.

    ``parse`` may replace all the texts at one place by other values.
    """
    arrays = [_as_array(values, (name,), parse) for name, values in columns.items()]
    return pa.table(arrays or [pa.nulls(0)] * len(headings), headings or list(columns))


def _as_array(values: list[Any], place: Place, parse: Parser | None) -> pa.Array:
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {str} and parse:
        return _as_array(parse(values, place), place, None)
    if kinds in ({list}, {dict}):
        is_null, present = pa.array([each is None for each in values]), filter(None, values)
        if kinds == {list}:
            offsets = pa.array([0, *accumulate(len(each or ()) for each in values)], pa.int32())
            elements = _as_array(list(chain(*present)), (*place, None), parse)
            return pa.ListArray.from_arrays(offsets, elements, mask=is_null)
        if keys := sorted(set(chain(*present)) - {"@rid", "@type"}):
            fields = [
                _as_array([(each or {}).get(key) for each in values], (*place, key), parse)
                for key in keys
            ]
            return pa.StructArray.from_arrays(fields, keys, mask=is_null)
        values = [None if each is None else {} for each in values]
    if len(kinds) <= 1 or kinds == {int, float}:
        with suppress(pa.ArrowInvalid):  # An integer that no float holds.
            return pa.array(values)
    # Cypher lets one column hold several types, and Arrow does not.
    return pa.array([None if each is None else str(each) for each in values])
