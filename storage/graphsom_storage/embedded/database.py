"""Keeps a database equal to the snapshots, without ever changing one that is in use.

Changes go into a copy of the database, which is swapped in if all went well and thrown away if not.
``contents.json`` says which database is current and what it holds.
"""

import json
import shutil
import uuid
import warnings
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import pyarrow as pa

from graphsom_storage.cypher import Query
from graphsom_storage.embedded.engine import Engine, EngineError, engine_for
from graphsom_storage.embedded.values import answer
from graphsom_storage.embedded.vocabulary import check_vocabulary, with_property_keys
from graphsom_storage.errors import MemoryLimitError, StoreError, StoreWarning
from graphsom_storage.files import entries, publish, scratch_folder
from graphsom_storage.schema import ARROWS, ELEMENTS, KEYS, LINEAGE, TYPES, VERTICES, Edge
from graphsom_storage.snapshot import Snapshot
from graphsom_storage.storage import Progress

CONTENTS = "contents.json"
# Raise the number with any change to what is loaded, and old databases are built anew.
LAYOUT = 4
# Deleting rows is slow and frees no room, so past this share a new database is better.
MOST_DELETED = 0.25
BATCH_ROWS = 10_000
_NAMES = {kind: name for name, kind in TYPES.items()} | {pa.string(): "text"}
_KINDS = {label: "EDGE" for _, label, _ in ARROWS} | {each.label: "VERTEX" for each in VERTICES}


@dataclass(frozen=True)
class Contents:
    """What a database holds: the name, number of rows and properties of each snapshot."""

    builder: str
    folder: str = ""
    stamp: dict[str, list[int]] = field(default_factory=dict)
    snapshots: dict[str, dict[str, Any]] = field(default_factory=dict)
    deleted_rows: int = 0

    def vocabulary(self) -> dict[str, dict[str, set[str]]]:
        """The types of each label's properties, as saved, or if none is, as in the schema."""
        found: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for held in self.snapshots.values():
            for label, types in held["properties"].items():
                for name, kind in types.items():
                    found[label][name].add(kind)
        for element in ELEMENTS:
            for name, kind in element.properties.items():
                found[element.label].setdefault(name, {kind})
        return found


class Database:
    """The folder of the database, and the folder in which the next one is built."""

    def __init__(self, folder: Path, work: Path, progress: Progress) -> None:
        self._folder, self._work, self._progress = folder, work, progress
        self._failures: set[str] = set()

    def contents(self) -> Contents:
        """What the current database holds; nothing, if it is not as it was built, or won't open."""
        builder = _builder()
        with suppress(OSError, ValueError, TypeError):
            contents = Contents(**json.loads((self._folder / CONTENTS).read_bytes()))
            is_usable = contents.builder == builder and contents.folder not in self._failures
            if is_usable and contents.stamp == _stamp(self._folder / contents.folder):
                return contents
        return Contents(builder)

    def run(self, contents: Contents, query: Query, seconds: float | None) -> pa.Table | None:
        """The result of a query, or None if that database no longer opens. This needs no lock."""
        path, vocabulary = self._folder / contents.folder, contents.vocabulary()
        check_vocabulary(query, vocabulary)
        query = with_property_keys(query, vocabulary)
        with engine_for(path, seconds) as engine:
            try:
                engine.call("open", str(path), "read")
            except EngineError:
                if self._failures and self.contents() == contents:
                    raise
                self._failures.add(contents.folder)
                return None
            # Another process may have removed files meanwhile, which the engine passes over.
            return answer(engine, query) if self.contents() == contents else None

    def update(self, versions: list[Path], open_snapshot: Callable[[Path], Snapshot]) -> Contents:
        """A database of those of these snapshots that can be read. The caller holds the lock."""
        old, current = self.contents(), {version.name for version in versions}
        rows = {key: held["rows"] for key, held in old.snapshots.items()}
        deleted = old.deleted_rows + sum(rows[key] for key in set(rows) - current)
        if deleted > MOST_DELETED * sum(rows.values()):
            old, deleted = Contents(old.builder), 0
        kept = {key: held for key, held in old.snapshots.items() if key in current}
        added = {}
        for path in sorted(version for version in versions if version.name not in kept):
            try:
                (snapshot := open_snapshot(path)).verify_graph()
                added[path.name] = snapshot
            except StoreError as error:
                warnings.warn(f"left out of the query: {error}", StoreWarning, stacklevel=5)
        if old.folder and not added and kept == old.snapshots:
            return old
        with scratch_folder(self._work) as scratch:
            path = scratch / uuid.uuid4().hex
            held = kept | self._build(path, old, kept, added)
            (scratch / CONTENTS).touch()
            for file in path.iterdir():  # The engine lets only their owner read some files.
                shutil.copymode(scratch / CONTENTS, file)
            new = Contents(old.builder, path.name, _stamp(path), held, deleted)
            (scratch / CONTENTS).write_text(json.dumps(asdict(new)))
            self._folder.mkdir(exist_ok=True)
            publish(path, self._folder / new.folder)
            publish(scratch / CONTENTS, self._folder / CONTENTS)
        for stale in map(self._folder.joinpath, {*entries(self._folder)} - {path.name, CONTENTS}):
            with suppress(OSError):
                shutil.rmtree(stale) if stale.is_dir() else stale.unlink()
        return new

    def _build(
        self, path: Path, old: Contents, kept: dict[str, Any], added: dict[str, Snapshot]
    ) -> dict[str, dict[str, Any]]:
        """Make a database with the kept and the added snapshots, and describe the added ones."""
        engine = Engine()
        try:
            if old.folder:
                shutil.copytree(self._folder / old.folder, path)
            engine.call("open", str(path), "change" if old.folder else "create")
            for label, kind in _KINDS.items():
                engine.call("change", f"CREATE {kind} TYPE {label} IF NOT EXISTS", {}, "sql")
            for key in set(old.snapshots) - set(kept):
                for vertex in VERTICES:
                    cypher = f"MATCH (v:{vertex.label} {{{vertex.owner}: $name}}) DETACH DELETE v"
                    engine.call("change", cypher, {"name": old.snapshots[key]["name"]})
            total = sum(snapshot.n_graph_rows for snapshot in added.values())
            with self._progress("Building the graph database", total) as advance:
                held = {key: _load(engine, snapshot, advance) for key, snapshot in added.items()}
            engine.call("change", LINEAGE, {"names": [each["name"] for each in held.values()]})
            engine.call("close")
            engine.stop()
            # A page that cannot be written, as on a full disk, is only reported.
            if cause := engine.complaints.partition(b"Exception: ")[2]:
                raise EngineError(cause.decode(errors="replace").splitlines()[0])
        except (EngineError, MemoryLimitError) as error:
            raise StoreError(
                f"cannot build the graph database in {self._folder}, though the maps are safe: "
                f"{error}"
            ) from error
        finally:
            engine.stop()
        return held


@cache
def _builder() -> str:
    try:
        return f"{LAYOUT} arcadedb {metadata.version('arcadedb')}"
    except metadata.PackageNotFoundError:
        raise StoreError(
            "Cypher in a folder needs the embedded database: pip install --pre arcadedb, "
            "which is not built for Intel Macs, Windows on Arm or Alpine Linux"
        ) from None


def _load(engine: Engine, snapshot: Snapshot, advance: Callable[[int], None]) -> dict[str, Any]:
    """Add a snapshot's graph. Each batch is converted while the engine loads the one before."""
    properties = {}
    engine.send("start_loading")
    for element in ELEMENTS:
        for batch in snapshot.graph_rows(element, BATCH_ROWS):
            values = batch.select([name for name in batch.column_names if name not in KEYS])
            properties[element.label] = {each.name: _NAMES.get(each.type) for each in values.schema}
            rows = values.to_pylist() if values.num_columns else []
            if any(column.null_count for column in values.columns):  # The engine would keep them.
                rows = [{key: v for key, v in row.items() if v is not None} for row in rows]
            if isinstance(element, Edge):
                ends = [(end.label, batch[key].to_pylist()) for key, end in element.ends.items()]
                engine.send("add_edges", element.label, ends, rows)
            else:
                engine.send("add_vertices", element.label, rows)
            engine.receive()
            advance(len(batch))
    engine.receive()
    engine.call("finish_loading")
    return {"name": snapshot.manifest.name, "rows": snapshot.n_graph_rows, "properties": properties}


def _stamp(folder: Path) -> dict[str, list[int]]:
    return {path.name: [path.stat().st_size, path.stat().st_mtime_ns] for path in folder.iterdir()}
