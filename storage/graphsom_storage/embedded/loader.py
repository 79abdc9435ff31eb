"""The statements that put snapshots into a database file and take them out.

A snapshot has a slot, and the key of its vertices is the slot followed by the row number.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from graphsom_storage.embedded.engine import Connection
from graphsom_storage.embedded.properties import Column, Properties
from graphsom_storage.embedded.types import engine_type
from graphsom_storage.schema import EDGES, ELEMENTS, KEYS, TYPES, VERTICES, Edge, Element, quoted
from graphsom_storage.snapshot import Snapshot

ROW_BITS = 40
BATCH_ROWS = 1 << 19
BATCH_BYTES = 1 << 26


def create_tables(connection: Connection) -> None:
    """Declare the graph in a new database."""
    for vertex in VERTICES:
        columns = ["_key INT64 PRIMARY KEY", f"{vertex.owner} STRING", *_declarations(vertex)]
        connection.execute(f"CREATE NODE TABLE {vertex.label}({', '.join(columns)})")
    for edge in EDGES:
        ends = f"FROM {edge.source.vertex.label} TO {edge.target.vertex.label}"
        columns = [ends, *_declarations(edge)]
        connection.execute(f"CREATE REL TABLE {edge.label}({', '.join(columns)})")


def change_properties(connection: Connection, old: Properties, new: Properties) -> None:
    """Drop, rename and add the properties that hold the user's columns."""
    for column, name in old.names.items():
        if column not in new.names:
            connection.execute(f"ALTER TABLE {column.label} DROP {quoted(name)}")
    for column, name in old.names.items():
        if new.names.get(column, name) != name:
            renaming = f"{quoted(name)} TO {quoted(new.names[column])}"
            connection.execute(f"ALTER TABLE {column.label} RENAME {renaming}")
    for column, name in new.names.items():
        if column not in old.names:
            declaration = f"{quoted(name)} {engine_type(TYPES[column.type])}"
            connection.execute(f"ALTER TABLE {column.label} ADD {declaration}")


def remove(connection: Connection, slot: int) -> None:
    """Delete the vertices of one slot, and their edges."""
    keys = f"v._key >= {slot << ROW_BITS} AND v._key < {(slot + 1) << ROW_BITS}"
    for vertex in reversed(VERTICES):
        connection.execute(f"MATCH (v:{vertex.label}) WHERE {keys} DETACH DELETE v")


def add(connection: Connection, snapshots: Mapping[int, Snapshot], properties: Properties) -> None:
    """Copy snapshots into their slots."""
    for element in ELEMENTS:
        pieces = (
            _for_slot(rows, slot, snapshot, element, properties)
            for slot, snapshot in snapshots.items()
            for rows in snapshot.graph_rows(element, BATCH_ROWS)
        )
        for rows in _joined(pieces):
            names = [quoted(name) for name in rows.column_names if name not in ("_from", "_to")]
            columns = f"({', '.join(names)})" if names else ""
            connection.execute(f"COPY {element.label}{columns} FROM $rows", rows=rows)


def _declarations(element: Element) -> list[str]:
    return [
        f"{quoted(name)} {engine_type(TYPES[kind])}" for name, kind in element.properties.items()
    ]


def _for_slot(
    rows: pa.Table, slot: int, snapshot: Snapshot, element: Element, properties: Properties
) -> pa.Table:
    metadata = snapshot.manifest.metadata.get(element.label, {})
    columns = {}
    for name, values in zip(rows.column_names, rows.columns, strict=True):
        if name in metadata:
            columns[properties.names[Column.of(element.label, name, metadata[name])]] = values
        elif name in KEYS:
            columns[name] = pc.add(values, slot << ROW_BITS)
        else:
            columns[name] = values
    # COPY takes an edge with no list of properties for one that has them all.
    if isinstance(element, Edge) and set(columns) <= set(KEYS):
        for name, kind in element.properties.items():
            columns[name] = pa.nulls(len(rows), TYPES[kind])
    return pa.table(columns)


def _joined(pieces: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Small pieces joined, since every ``COPY`` ends in a checkpoint."""
    waiting: list[pa.Table] = []
    size = 0
    for piece in pieces:
        waiting.append(piece)
        size += piece.nbytes
        if size >= BATCH_BYTES:
            yield pa.concat_tables(waiting, promote_options="default").combine_chunks()
            waiting, size = [], 0
    if waiting:
        yield pa.concat_tables(waiting, promote_options="default").combine_chunks()
