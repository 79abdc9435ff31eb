"""Ids, labels and metadata: which columns they are, and joining them by id."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.data import names
from graphsom.data.dataset import Notes
from graphsom.data.formats import open_table
from graphsom.data.table import ROW_NAMES, is_number
from graphsom.engine import Partitions
from graphsom.errors import InputError


@dataclass(frozen=True)
class Lookup:
    """A table of metadata, with a row for each id."""

    name: str
    keys: pa.Array
    columns: pa.Table

    @staticmethod
    def open(source: Any, ids: pa.Array, id_name: str | None = None, ignored: str = "") -> "Lookup":
        """Read a file or a frame. Its ids are in the column that has the most of ``ids``.

        ``ignored`` is a pattern for what its ids may have besides, such as a file's ending.
        """
        table = open_table(source, text=(0, id_name or "id"))
        rows = table.to_arrow()
        wanted = _as_keys(ids).unique()
        called = names.find([id_name or "id", "id"], rows.column_names)

        def keys_in(position: int) -> pa.Array:
            keys = _as_keys(rows.column(position))
            return pc.replace_substring_regex(keys, ignored, "") if ignored else keys

        def merit(position: int) -> tuple[int, bool]:
            column = rows.column(position)
            # Row numbers would match whole-number ids, and that is a join by position.
            is_position = rows.column_names[position] == ROW_NAMES and is_number(column.type)
            if pa.types.is_nested(column.type) or (is_position and called != [None, None]):
                return 0, False
            return pc.sum(pc.is_in(wanted, keys_in(position))).as_py() or 0, position in called

        present = [at for at in called if at is not None and merit(at)[0]]
        key = present[0] if present else max(range(rows.num_columns), key=merit)
        if not merit(key)[0]:
            raise InputError(
                f"no column of {table.name} holds the data's ids, such as "
                f"{names.listed(wanted[:3].to_pylist())}"
            )
        keys = keys_in(key)
        counts = keys.drop_null().value_counts()
        repeated = counts.field(0).filter(pc.greater(counts.field(1), 1))
        if len(repeated):
            raise InputError(
                f"{table.name} has more than one row for id {repeated[0].as_py()!r} "
                f"in column {rows.column_names[key]!r}"
            )
        return Lookup(table.name, keys, rows.remove_column(key))

    def rows_for(self, ids: pa.Array) -> pa.Table:
        """The row of each id."""
        positions = pc.index_in(_as_keys(ids), self.keys, skip_nulls=True)
        if positions.null_count:
            absent = ids.filter(positions.is_null()).unique().to_pylist()
            raise InputError(
                f"{self.name} has no row for id {names.listed(absent, 3)}; "
                "add one for each id, even if its other cells are empty"
            )
        return self.columns.take(positions)


@dataclass(frozen=True)
class NoteColumns:
    """Which columns are the label and the metadata: a table's own, and those of a lookup."""

    label: str | None = None
    metadata: tuple[str, ...] = ()
    lookup: Lookup | None = None
    label_is_looked_up: bool = False

    @staticmethod
    def find(
        label: str | None, is_optional: bool, own: Sequence[str], lookup: Lookup | None, source: str
    ) -> "NoteColumns":
        """Look for the label among a table's ``own`` columns, then in the lookup."""
        looked_up = [] if lookup is None else lookup.columns.column_names
        for available in (own, looked_up) if label is not None else ():
            if (position := names.find([str(label)], available)[0]) is not None:
                metadata = tuple(name for name in own if name != available[position])
                return NoteColumns(available[position], metadata, lookup, available is looked_up)
        if label is not None and not is_optional:
            if not (own or lookup):
                raise InputError(
                    f"the label {label!r} must be a column of metadata, and there is none; "
                    "pass a table as metadata= (--metadata)"
                )
            names.require([label], [*own, *looked_up], source if lookup is None else lookup.name)
        return NoteColumns(None, tuple(own), lookup)

    @property
    def own(self) -> list[str]:
        """The columns to read from the table itself."""
        has_label = self.label is not None and not self.label_is_looked_up
        return [*self.metadata, *([str(self.label)] if has_label else [])]

    def notes(self, ids: pa.Array, rows: pa.Table, keys: pa.Array | None = None) -> Notes:
        """The notes of some rows. They are looked up by ``keys``, or else by their ids."""
        columns = {name: rows[name] for name in self.metadata}
        labels = None if self.label is None or self.label_is_looked_up else whole(rows[self.label])
        if self.lookup is not None:
            found = self.lookup.rows_for(ids if keys is None else keys)
            joined = dict(zip(found.column_names, found.columns, strict=True))
            if self.label_is_looked_up:
                labels = whole(joined.pop(self.label))
            columns = _named_apart(joined, columns) | columns
        return Notes(ids, labels, pa.table(columns) if columns else None)


def join_notes(notes: Notes, label: str | None, metadata: Any) -> Notes:
    """These notes with more metadata, or with another label.

    Parameters
    ----------
    label
        A column of the notes' own metadata, or else of ``metadata``.
    metadata
        A file or a frame with a row for each id, in any order. Other rows are ignored.
    """
    own = pa.table({}) if notes.metadata is None else notes.metadata
    lookup = None if metadata is None else Lookup.open(metadata, notes.ids)
    columns = NoteColumns.find(label, False, own.column_names, lookup, "the metadata")
    joined = columns.notes(notes.ids, own)
    return replace(joined, labels=notes.labels) if label is None else joined


def _named_apart(joined: dict[str, Any], own: Collection[str]) -> dict[str, Any]:
    """The joined columns. One that has the name of one of the data's own gets an ending."""
    renamed: dict[str, Any] = {}
    for name, column in joined.items():
        free = name
        while free in own or free in renamed or (free != name and free in joined):
            free += "_metadata"
        renamed[free] = column
    return renamed


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """A column in one piece."""
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def shared_by_frames(notes: Partitions[Notes], lengths: Sequence[np.ndarray]) -> Notes:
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
    own_first = np.repeat(firsts, lengths)

    def is_steady(column: Any) -> bool:
        if pa.types.is_nested(column.type):
            return False
        if pa.types.is_floating(column.type):
            column = pc.if_else(pc.is_nan(column), None, column)
        return bool(column.equals(column.take(own_first)))

    labels, metadata = notes.labels, notes.metadata
    if labels is not None and not is_steady(labels):
        labels = None
    if metadata is not None:
        metadata = metadata.select([n for n in metadata.column_names if is_steady(metadata[n])])
    return Notes(notes.ids, labels, metadata).take(firsts)


def _as_keys(ids: pa.Array | pa.ChunkedArray) -> pa.Array:
    # As text, 7 matches "7", whichever way each file's format typed it.
    return pc.utf8_normalize(whole(ids).cast(pa.string()), "NFC")
