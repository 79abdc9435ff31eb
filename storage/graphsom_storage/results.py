"""The rows of a result as an Arrow table, the same for a folder and for a server."""

from collections.abc import Sequence

import pyarrow as pa


def as_table(columns: Sequence[list[object]], names: list[str], headings: list[str]) -> pa.Table:
    """Columns under the query's ``headings``, after those of a ``*``, which keep their ``names``.

    ArcadeDB gives no names for a result without rows.
    """
    names = names[: max(len(names) - len(headings), 0)] + headings
    return pa.table([_as_array(values) for values in columns or [[]] * len(names)], names)


def _as_array(values: list[object]) -> pa.Array:
    try:
        return pa.array(values)
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        # Cypher lets one column hold several types, and Arrow does not.
        return pa.array([None if value is None else str(value) for value in values])
