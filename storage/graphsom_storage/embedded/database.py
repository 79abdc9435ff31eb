"""Keeps a database file equal to the snapshots, without ever changing a file that is in use.

The engine can keep half of a commit when it is killed, and crashes on a ``COPY`` after a failed
one. So changes go into a copy of the file, which is swapped in if all went well and thrown away
if not. ``contents.json`` says which file is current and what it holds.
"""

from __future__ import annotations

import json
import shutil
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from graphsom_storage.cypher import Query
from graphsom_storage.embedded import loader
from graphsom_storage.embedded.dialect import headings, translate
from graphsom_storage.embedded.engine import VERSION, Connection
from graphsom_storage.embedded.labels import with_labels
from graphsom_storage.embedded.properties import Properties
from graphsom_storage.errors import StoreError
from graphsom_storage.files import entries, publish, require_room, scratch_folder
from graphsom_storage.schema import GRAPH_TABLES
from graphsom_storage.snapshot import Snapshot

CONTENTS = "contents.json"
# Raise the number with any change to what the loader writes, and old files are built anew.
BUILDER = f"3 ladybug {VERSION}"
# Deleting rows is slow and frees no room, so past this share a new file is better.
MOST_DELETED = 0.25
LEAST_GROWTH = 4 << 20


@dataclass(frozen=True)
class Contents:
    """What a database file holds: the name, slot, rows and columns of each snapshot."""

    file: str = ""
    stamp: list[int] = field(default_factory=list)
    builder: str = BUILDER
    snapshots: dict[str, dict[str, Any]] = field(default_factory=dict)
    next_slot: int = 0
    deleted_rows: int = 0

    @property
    def rows(self) -> int:
        return sum(held["rows"] for held in self.snapshots.values())

    @property
    def properties(self) -> Properties:
        return Properties({held["name"]: held["metadata"] for held in self.snapshots.values()})


class Graph:
    """A database file, open for reading. Opening takes milliseconds, so each query has its own."""

    def __init__(self, folder: Path, contents: Contents) -> None:
        self._connection = Connection(folder / contents.file)
        self._properties = contents.properties

    def run(self, query: Query, seconds: float | None) -> pa.Table:
        """The rows that a query returns, if it takes no longer than this."""
        listed = headings(query)
        resolved = self._properties.resolve(with_labels(query))
        try:
            table = self._connection.fetch(*translate(resolved, self._properties.types), seconds)
        except RuntimeError as error:
            raise StoreError(" ".join(str(error).splitlines()[:1])) from None
        # The columns of a * come first.
        return table.rename_columns(table.column_names[: table.num_columns - len(listed)] + listed)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._connection.close()


class Database:
    """The folder of the database file, and the folder in which the next one is built."""

    def __init__(self, folder: Path, work: Path) -> None:
        self._folder = folder
        self._work = work

    def open_if_current(self, versions: list[Path]) -> Graph | None:
        """The graph, if the file is sound and holds just these snapshots. This needs no lock."""
        contents = self._contents()
        if contents.file and set(contents.snapshots) == {version.name for version in versions}:
            with suppress(RuntimeError):
                return Graph(self._folder, contents)
        return None

    def update(
        self, versions: list[Path], open_snapshot: Callable[[Path], Snapshot]
    ) -> tuple[Graph, list[StoreError]]:
        """The graph of these snapshots, and why any were left out. The caller holds the lock."""
        contents = self._contents()
        current = {version.name for version in versions}
        gone = sum(held["rows"] for key, held in contents.snapshots.items() if key not in current)
        if contents.file and contents.deleted_rows + gone <= MOST_DELETED * contents.rows:
            with suppress(RuntimeError):
                return self._update_from(contents, versions, open_snapshot)
        try:
            return self._update_from(Contents(), versions, open_snapshot)
        except RuntimeError as error:
            raise StoreError(
                f"cannot build the graph database in {self._folder}, though the maps are safe: "
                f"{' '.join(str(error).split())}"
            ) from error

    def _update_from(
        self, old: Contents, versions: list[Path], open_snapshot: Callable[[Path], Snapshot]
    ) -> tuple[Graph, list[StoreError]]:
        kept, added, unreadable = {}, {}, []
        for version in sorted(versions):
            if version.name in old.snapshots:
                kept[version.name] = old.snapshots[version.name]
                continue
            try:
                snapshot = open_snapshot(version)
                snapshot.verify_graph()
                added[version.name] = snapshot
            except StoreError as error:
                unreadable.append(error)
        if old.file and not added and kept == old.snapshots:
            return Graph(self._folder, old), unreadable
        return Graph(self._folder, self._build(old, kept, added)), unreadable

    def _build(
        self, old: Contents, kept: dict[str, dict[str, Any]], added: dict[str, Snapshot]
    ) -> Contents:
        removed = [held for key, held in old.snapshots.items() if key not in kept]
        slots = dict(enumerate(added.values(), old.next_slot))
        entering = {key: _held(slots[slot], slot) for key, slot in zip(added, slots, strict=True)}
        new = Contents(
            file=f"{uuid.uuid4().hex}.lbug",
            snapshots=kept | entering,
            next_slot=old.next_slot + len(slots),
            deleted_rows=old.deleted_rows + sum(held["rows"] for held in removed),
        )
        with scratch_folder(self._work) as scratch:
            path = scratch / new.file
            if old.file:
                shutil.copyfile(self._folder / old.file, path)
            # The engine aborts the whole process on some failed writes, so none may fail.
            growth = LEAST_GROWTH + sum(map(_room_for, added.values()))
            require_room(scratch, growth + (old.stamp[0] // 2 if old.file else 0))
            with Connection(path, growth) as connection:
                if not old.file:
                    loader.create_tables(connection)
                for held in removed:
                    loader.remove(connection, held["slot"])
                loader.change_properties(connection, old.properties, new.properties)
                loader.add(connection, slots, new.properties)
                connection.execute("CHECKPOINT")
            new = replace(new, stamp=_stamp(path))
            (scratch / CONTENTS).write_text(json.dumps(asdict(new)))
            self._folder.mkdir(exist_ok=True)
            publish(path, self._folder / new.file)
            publish(scratch / CONTENTS, self._folder / CONTENTS)
        for stale in set(entries(self._folder)) - {new.file, CONTENTS}:
            with suppress(OSError):
                (self._folder / stale).unlink()
        return new

    def _contents(self) -> Contents:
        """What the current file holds; nothing, if it is not the very file that was built."""
        with suppress(OSError, ValueError, TypeError):
            contents = Contents(**json.loads((self._folder / CONTENTS).read_bytes()))
            path = self._folder / contents.file
            if contents.builder == BUILDER and contents.stamp == _stamp(path):
                return contents
        return Contents()


def _graph_tables(snapshot: Snapshot) -> dict[str, dict[str, Any]]:
    return {name: file for name, file in snapshot.manifest.tables.items() if name in GRAPH_TABLES}


def _held(snapshot: Snapshot, slot: int) -> dict[str, Any]:
    rows = sum(file["rows"] for file in _graph_tables(snapshot).values())
    manifest = snapshot.manifest
    return {"name": manifest.name, "slot": slot, "rows": rows, "metadata": manifest.metadata}


def _room_for(snapshot: Snapshot) -> int:
    """About three times the bytes that a snapshot takes in the database."""
    room = 0
    for table in _graph_tables(snapshot):
        file = pq.read_metadata(snapshot.path(table))
        unpacked = sum(file.row_group(n).total_byte_size for n in range(file.num_row_groups))
        room += 150 * file.num_rows + 3 * unpacked + 10_000 * file.num_columns
    return room


def _stamp(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]
