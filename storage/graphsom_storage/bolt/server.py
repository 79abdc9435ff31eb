"""The connection to a server. Every save and every deletion is one transaction."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

import neo4j
import pyarrow as pa
from neo4j.exceptions import AuthError, ConstraintError, DriverError, Neo4jError

from graphsom_storage.bolt import statements
from graphsom_storage.corrections import corrected
from graphsom_storage.cypher import Query
from graphsom_storage.errors import DamageError, StoreError, TimeLimitError
from graphsom_storage.results import as_table
from graphsom_storage.snapshot import Loaded, Manifest, Snapshot
from graphsom_storage.storage import Storage

SCHEMES = ("bolt", "bolt+s", "bolt+ssc", "neo4j", "neo4j+s", "neo4j+ssc")
LOGIN = "the environment variables NEO4J_USERNAME and NEO4J_PASSWORD"


class BoltStorage(Storage):
    """Snapshots and their graph in one database of a server."""

    def __init__(self, address: str, timeout: float | None) -> None:
        self.location, self.timeout = _checked(address), timeout
        self._database = os.environ.get("NEO4J_DATABASE") or None
        self._has_indexes = False
        password = os.environ.get("NEO4J_PASSWORD")
        login = (os.environ.get("NEO4J_USERNAME", "neo4j"), password) if password else None
        with self._explained("open the store"):
            self._driver = neo4j.GraphDatabase.driver(
                self.location, auth=login, connection_timeout=10
            )
            try:
                self._is_arcadedb = "ArcadeDB" in self._driver.get_server_info().agent
            except BaseException:
                self._driver.close()
                raise

    def names(self) -> list[str]:
        with self._explained("list the maps"):
            # A vertex that is deleted while it is read has no properties.
            return sorted(filter(None, self._values("MATCH (s:GraphsomSnapshot) RETURN s.name")))

    def close(self) -> None:
        self._driver.close()

    def _session(self, mode: str = neo4j.READ_ACCESS) -> neo4j.Session:
        # The bookmarks make a cluster's readers wait for what this store has written.
        return self._driver.session(
            database=self._database,
            default_access_mode=mode,
            bookmark_manager=self._driver.execute_query_bookmark_manager,
            notifications_min_severity="OFF",
        )

    def _values(self, cypher: str, **parameters: Any) -> list[Any]:
        with self._session() as session:
            return session.run(cypher, parameters).value()

    def _current(self, name: str) -> str | None:
        found = self._values("MATCH (s:GraphsomSnapshot {name: $name}) RETURN s.digest", name=name)
        return str(found[0]) if found else None

    def _scratch(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory(prefix="graphsom-")

    def _commit(self, snapshot: Snapshot, replace: bool) -> None:
        with self._session(neo4j.WRITE_ACCESS) as session:
            if not self._has_indexes:
                statements.create_indexes(session)
                self._has_indexes = True
            try:
                session.execute_write(statements.add, snapshot, replace)
            except ConstraintError:
                if self._current(snapshot.manifest.name) is None:
                    raise  # The constraint is one of the user's own.
                if not replace:
                    raise self._taken(snapshot.manifest.name) from None
                # Another process created the name meanwhile; now there is one to replace.
                session.execute_write(statements.add, snapshot, replace)

    def _read(self, name: str, version: str, wanted: Callable[[str], bool]) -> Loaded:
        cypher = "MATCH (s:GraphsomSnapshot {name: $name}) RETURN s.manifest"
        if not any(texts := self._values(cypher, name=name)):
            raise DamageError(name, "its manifest is missing")
        with self._scratch() as folder, self._session() as session:
            snapshot = Snapshot(Manifest.parse(str(texts[0]).encode(), version, name), Path(folder))
            for table in filter(wanted, snapshot.manifest.tables):
                statements.download(session, snapshot, table)
            return snapshot.read(wanted)

    def _delete(self, name: str) -> bool:
        with self._session(neo4j.WRITE_ACCESS) as session:
            return session.execute_write(statements.remove, name)

    def _query(self, query: Query) -> pa.Table:
        text = (corrected(query) if self._is_arcadedb else query).text
        # Not every server enforces read access, so the transaction is rolled back as well.
        with (
            self._session() as session,
            session.begin_transaction(timeout=self.timeout) as transaction,
        ):
            try:
                result = transaction.run(text, query.parameters)
                names, records = list(result.keys()), list(result)
            except neo4j.exceptions.ClientError as error:
                if self.timeout and "TimedOut" in str(error.code):
                    raise TimeLimitError(self.timeout) from None
                raise StoreError(_first_line(error)) from None
            transaction.rollback()
        columns = {name: [_plain(record[name]) for record in records] for name in names}
        return as_table(columns, query.headings())

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            with super()._explained(action):
                yield
        except AuthError:
            # The server's own words may repeat the user's name.
            raise StoreError(f"{self.location} refused the login; check {LOGIN}") from None
        except (Neo4jError, DriverError) as error:
            cause = _first_line(error)
            if isinstance(error, ConstraintError):
                cause = f"it breaks a constraint of the database ({cause})"
            raise StoreError(f"cannot {action} in {self.location}: {cause}") from None


def _checked(address: str) -> str:
    """The address as messages show it. One that may hold a password is never repeated."""
    if "@" in address:
        raise StoreError(f"a store's address cannot hold a login; put that in {LOGIN}")
    with suppress(ValueError):
        parts = urlsplit(address)
        plain = f"{parts.scheme}://{parts.netloc}"
        if parts.scheme in SCHEMES and parts.port != 0 and address.rstrip("/") == plain:
            return plain
    raise StoreError("a store is a folder, or an address such as bolt://localhost:7687")


def _first_line(error: Exception) -> str:
    message = error.message if isinstance(error, Neo4jError) else str(error)
    return (message or type(error).__name__).splitlines()[0]


def _plain(value: Any) -> Any:
    if isinstance(value, neo4j.graph.Path):
        return {"nodes": _plain(value.nodes), "relationships": _plain(value.relationships)}
    if isinstance(value, neo4j.time.Duration):
        fixed = timedelta(value.days, value.seconds, value.nanoseconds // 1000)
        return value.iso_format() if value.months else fixed
    if isinstance(value, list | tuple):
        return [_plain(element) for element in value]
    if isinstance(value, neo4j.graph.Entity):
        return {key: _plain(element) for key, element in value.items() if key != "_key"}
    if hasattr(value, "items"):
        return {key: _plain(element) for key, element in value.items()}
    return value.to_native() if hasattr(value, "to_native") else value
