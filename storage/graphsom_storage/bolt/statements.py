"""The Cypher that puts a snapshot on a server and takes it off.

The server keeps the graph, and beside it the snapshot itself: the manifest in a
``GraphsomSnapshot`` vertex, and the Parquet files in ``GraphsomChunk`` vertices. Our vertices
have a ``_key``, so that a user's own, with the same labels, are never touched.
"""

import time
from collections.abc import Iterator

from neo4j import ManagedTransaction, Session
from neo4j.exceptions import Neo4jError

from graphsom_storage.schema import ELEMENTS, KEYS, LINEAGE, VERTICES, Element, Vertex
from graphsom_storage.snapshot import Snapshot

BATCH_ROWS = 5000
CHUNK_BYTES = 1 << 19
_PAUSES = (0.05, 0.2, 1.0)


def create_indexes(session: Session) -> None:
    """Make names unique, and keys and owners quick to find. A second call changes nothing."""
    unique = "FOR (s:GraphsomSnapshot) REQUIRE s.name IS UNIQUE"
    _declare(session, f"CREATE CONSTRAINT graphsom_name IF NOT EXISTS {unique}")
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
    name, manifest = snapshot.manifest.name, snapshot.manifest
    # Writing the snapshot's vertex first makes other writers of this name wait, or try again.
    claim = f"{'MERGE' if replace else 'CREATE'} (s:GraphsomSnapshot {{name: $name}})"
    cypher = f"{claim} SET s.digest = $digest, s.manifest = $manifest"
    _run(transaction, cypher, name=name, digest=manifest.digest, manifest=manifest.to_text())
    if replace:
        _clear(transaction, name)
    for table in manifest.tables:
        _upload(transaction, snapshot, table)
    for element in ELEMENTS:
        for rows in _keyed_rows(snapshot, element):
            _run(transaction, f"UNWIND $rows AS row {_creation(element)}", rows=rows)
    _run(transaction, LINEAGE, names=[name])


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
    cypher = "CREATE (:GraphsomChunk {name: $name, table: $table, start: $start, bytes: $data})"
    with snapshot.path(table).open("rb") as file:
        while data := file.read(CHUNK_BYTES):
            chunk = {"start": file.tell() - len(data), "data": data}
            _run(transaction, cypher, name=snapshot.manifest.name, table=table, **chunk)


def _creation(element: Element) -> str:
    """The clauses that make a vertex or an edge of a ``row``."""
    if isinstance(element, Vertex):
        return f"CREATE (v:{element.label}) SET v = row"
    values = ", ".join(f"{name}: row.{name}" for name in element.properties)
    source = f"MATCH (a:{element.source.label} {{_key: row._from}})"
    target = f"MATCH (b:{element.target.label} {{_key: row._to}})"
    return f"{source} {target} CREATE (a)-[:{element.label} {{{values}}}]->(b)"


def _keyed_rows(snapshot: Snapshot, element: Element) -> Iterator[list[dict[str, object]]]:
    """Batches of rows, with keys that no other snapshot has."""
    digest = snapshot.manifest.digest
    for batch in snapshot.graph_rows(element, BATCH_ROWS):
        keys = [key for key in KEYS if key in batch.column_names]
        yield [row | {key: f"{digest}:{row[key]}" for key in keys} for row in batch.to_pylist()]


def _run(transaction: ManagedTransaction, cypher: str, **parameters: object) -> None:
    transaction.run(cypher, parameters).consume()
