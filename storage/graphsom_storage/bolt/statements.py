"""The Cypher that puts a snapshot on a server and takes it off.

The server keeps the graph, and beside it the snapshot itself: the manifest in a
``GraphsomSnapshot`` vertex, and the Parquet files in ``GraphsomChunk`` vertices. Our vertices
have a ``_key``, so that a user's own, with the same labels, are never touched.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from functools import partial

import pyarrow as pa
from neo4j import ManagedTransaction, Session
from neo4j.exceptions import Neo4jError

from graphsom_storage.schema import EDGES, KEYS, LINEAGE, VERTICES, Element
from graphsom_storage.snapshot import Snapshot

BATCH_ROWS = 5000
CHUNK_BYTES = 1 << 19
_PAUSES = (0.05, 0.2, 1.0)


def create_indexes(session: Session) -> None:
    """Make names unique, and keys and owners quick to find. A second call changes nothing."""
    _declare(
        session,
        "CREATE CONSTRAINT graphsom_name IF NOT EXISTS "
        "FOR (s:GraphsomSnapshot) REQUIRE s.name IS UNIQUE",
    )
    indexed = [("GraphsomChunk", "name")]
    indexed += [(vertex.label, key) for vertex in VERTICES for key in ("_key", vertex.owner)]
    for label, key in indexed:
        index = f"graphsom_{label}_{key}".lower()
        _declare(session, f"CREATE INDEX {index} IF NOT EXISTS FOR (v:{label}) ON (v.{key})")


def remove(transaction: ManagedTransaction, name: str) -> bool:
    """Delete all that belongs to a name. False if there was nothing."""
    cypher = "MATCH (s:GraphsomSnapshot {name: $name}) DELETE s RETURN count(*)"
    held = any(transaction.run(cypher, name=name).value())
    if held:
        _clear(transaction, name)
    return held


def add(transaction: ManagedTransaction, snapshot: Snapshot, replace: bool) -> None:
    """Store a snapshot's manifest, files and graph."""
    manifest = snapshot.manifest
    # Writing the snapshot's vertex first makes other writers of this name wait, or try again.
    _run(
        transaction,
        f"{'MERGE' if replace else 'CREATE'} (s:GraphsomSnapshot {{name: $name}}) "
        "SET s.digest = $digest, s.manifest = $manifest",
        name=manifest.name,
        digest=manifest.digest,
        manifest=manifest.to_text(),
    )
    if replace:
        _clear(transaction, manifest.name)
    for table in manifest.tables:
        _upload(transaction, snapshot, table)
    for vertex in VERTICES:
        cypher = f"UNWIND $rows AS row CREATE (v:{vertex.label}) SET v = row"
        for rows in _keyed_rows(snapshot, vertex):
            _run(transaction, cypher, rows=rows.to_pylist())
    for edge in EDGES:
        values = ", ".join(f"{name}: row.{name}" for name in edge.properties)
        cypher = (
            "UNWIND $rows AS row "
            f"MATCH (a:{edge.source.label} {{_key: row._from}}) "
            f"MATCH (b:{edge.target.label} {{_key: row._to}}) "
            f"CREATE (a)-[:{edge.label} {{{values}}}]->(b)"
        )
        for rows in _keyed_rows(snapshot, edge):
            _run(transaction, cypher, rows=rows.to_pylist())
    _run(transaction, LINEAGE, names=[manifest.name])


def download(session: Session, snapshot: Snapshot, table: str) -> None:
    """Write a table's file into the snapshot's folder."""
    chunks = session.run(
        "MATCH (c:GraphsomChunk {name: $name}) WHERE c.table = $table RETURN c.start, c.bytes",
        name=snapshot.manifest.name,
        table=table,
    )
    with snapshot.path(table).open("wb") as file:
        for start, chunk in chunks:
            # A chunk that a replacement has just deleted is blank, and the checksum then fails.
            if isinstance(start, int) and isinstance(chunk, bytes | bytearray):
                file.seek(start)
                file.write(chunk)


def _declare(session: Session, cypher: str) -> None:
    """``IF NOT EXISTS`` fails if another client creates the same just then, but not later."""
    for pause in _PAUSES:
        try:
            return session.execute_write(_run, cypher)
        except Neo4jError:
            time.sleep(pause)
    return session.execute_write(_run, cypher)


def _clear(transaction: ManagedTransaction, name: str) -> None:
    for vertex in reversed(VERTICES):
        ours = f"MATCH (v:{vertex.label} {{{vertex.owner}: $name}}) WHERE v._key IS NOT NULL"
        _run(transaction, f"{ours} DETACH DELETE v", name=name)
    _run(transaction, "MATCH (c:GraphsomChunk {name: $name}) DELETE c", name=name)


def _upload(transaction: ManagedTransaction, snapshot: Snapshot, table: str) -> None:
    with snapshot.path(table).open("rb") as file:
        for number, chunk in enumerate(iter(partial(file.read, CHUNK_BYTES), b"")):
            _run(
                transaction,
                "CREATE (:GraphsomChunk {name: $name, table: $table, start: $start, bytes: $data})",
                name=snapshot.manifest.name,
                table=table,
                start=number * CHUNK_BYTES,
                data=chunk,
            )


def _keyed_rows(snapshot: Snapshot, element: Element) -> Iterator[pa.Table]:
    digest = snapshot.manifest.digest
    for rows in snapshot.graph_rows(element, BATCH_ROWS):
        for index, name in enumerate(rows.column_names):
            if name in KEYS:
                keys = pa.array([f"{digest}:{row}" for row in rows[name].to_pylist()])
                rows = rows.set_column(index, name, keys)
        yield rows


def _run(transaction: ManagedTransaction, cypher: str, **parameters: object) -> None:
    transaction.run(cypher, parameters).consume()
