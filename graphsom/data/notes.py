"""Ids, labels and metadata."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.data.dataset import Notes
from graphsom.engine import Partitions


def shared_by_frames(notes: Partitions[Notes], lengths: list[np.ndarray]) -> Notes:
    """The notes of sequences from those of their frames: what varies within none of them."""
    parts = notes.zip(Partitions(lengths)).map(_first_frames).gather()
    labelled = all(part.labels is not None for part in parts)
    tables = [part.metadata for part in parts if part.metadata is not None]
    steady = [
        name
        for name in (tables[0].column_names if tables else ())
        if all(name in table.column_names for table in tables)
    ]
    return Notes(
        pa.concat_arrays([part.ids for part in parts]),
        pa.concat_arrays([part.labels for part in parts]) if labelled else None,
        pa.concat_tables([table.select(steady) for table in tables]) if steady else None,
    )


def _first_frames(part: tuple[Any, ...]) -> Notes:
    notes, lengths = part
    firsts = np.cumsum(lengths) - lengths
    first_of_own = np.repeat(firsts, lengths)

    def steady(column: Any) -> bool:
        if pa.types.is_nested(column.type):
            return False
        expected = column.take(first_of_own)
        both_missing = pc.and_(column.is_null(nan_is_null=True), expected.is_null(nan_is_null=True))
        return pc.all(
            pc.or_kleene(both_missing, pc.equal(column, expected)).fill_null(False)
        ).as_py()

    labels, metadata = notes.labels, notes.metadata
    if metadata is not None:
        metadata = metadata.select([n for n in metadata.column_names if steady(metadata[n])])
    return Notes(
        notes.ids, labels if labels is not None and steady(labels) else None, metadata
    ).take(firsts)
