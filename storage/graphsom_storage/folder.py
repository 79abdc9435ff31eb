"""A store in a folder. Every change to it is one rename, made under one lock.

::

    graphsom-store.json                       the format
    snapshots/<key>/name                      the name, in UTF-8
    snapshots/<key>/<number>-<digest>/        a snapshot; the highest number is current
    database/                                 built from the snapshots when a query needs it
    .graphsom-work/                           locks, and what is not finished
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
from filelock import FileLock

from graphsom_storage.cypher import Query
from graphsom_storage.embedded.database import Database
from graphsom_storage.embedded.engine import stop_waiting
from graphsom_storage.errors import DamageError, StoreError
from graphsom_storage.files import entries, flush, is_litter, publish, rename, scratch_folder
from graphsom_storage.snapshot import FORMAT, MANIFEST, Loaded, Manifest, Snapshot, check_format
from graphsom_storage.storage import Storage

MARKER = "graphsom-store.json"
WORK = ".graphsom-work"
_KEY = re.compile(r"[a-z0-9_]*-[0-9a-f]{24}")
_VERSION = re.compile(r"[0-9]+-[0-9a-f]{24}")


class FolderStorage(Storage):
    """Snapshots in a folder, with an embedded graph database beside them."""

    def __init__(self, location: str | os.PathLike[str], timeout: float | None) -> None:
        self.location, self.timeout = os.fspath(location), timeout
        self._root = Path(location).expanduser().resolve()
        self._snapshots = self._root / "snapshots"
        self._work = self._root / WORK
        self._stand_in: TemporaryDirectory[str] | None = None
        with self._explained("open the store"):
            self._is_store()

    def names(self) -> list[str]:
        with self._explained("list the maps"):
            return sorted(self._name(version.parent) for version in self._current_versions())

    def check_name(self, name: str, replace: bool = False) -> None:
        super().check_name(name, replace)
        self._is_store()
        existing = next(folder for folder in (self._root, *self._root.parents) if folder.exists())
        if not (existing.is_dir() and os.access(existing, os.W_OK)):
            raise StoreError(f"cannot save in {self.location}: {existing} is no writable folder")

    def close(self) -> None:
        stop_waiting()
        if self._stand_in is not None:
            self._stand_in.cleanup()
            self._stand_in = None

    def _is_store(self) -> bool:
        """Whether the store exists. A folder that holds anything else is refused."""
        # Listed before the marker is looked for, which another process creates before all else.
        others = [name for name in entries(self._root) if name != WORK and not is_litter(name)]
        marker = self._root / MARKER
        if marker.is_file():
            try:
                check_format(json.loads(marker.read_bytes())["format"], self.location)
            except (ValueError, KeyError, TypeError):
                raise StoreError(
                    f'{marker} is damaged; it should hold {{"format": {FORMAT}}}'
                ) from None
            return True
        if others or self._root.is_file():
            raise StoreError(
                f"{self.location} is not a graphsom store, and is left as it is; "
                "name a store, or a new or empty folder"
            )
        return False

    def _home(self, name: str) -> Path:
        """The folder of a name. The hash tells names apart; the rest is for people."""
        for_people = re.sub(r"[^a-z0-9]+", "_", name.lower())[:40]
        return self._snapshots / f"{for_people}-{hashlib.sha256(name.encode()).hexdigest()[:24]}"

    def _name(self, home: Path) -> str:
        """The name whose folder this is. It is written twice, to outlive damage to one file."""
        with suppress(OSError, ValueError):
            if self._home(name := (home / "name").read_bytes().decode()) == home:
                return name
        for version in _versions(home):
            with suppress(OSError, ValueError, KeyError, TypeError):
                name = json.loads((version / MANIFEST).read_bytes())["name"]
                if self._home(name) == home:
                    return name
        return home.name

    def _find(self, name: str) -> Path:
        """The folder of a name, or the folder that `names` lists for lack of a readable name."""
        if _KEY.fullmatch(name) and self._name(listed := self._snapshots / name) == name:
            return listed if listed.is_dir() else self._home(name)
        return self._home(name)

    def _current_versions(self) -> list[Path]:
        homes = (self._snapshots / key for key in entries(self._snapshots) if _KEY.fullmatch(key))
        return [versions[-1] for home in homes if (versions := _versions(home))]

    def _current(self, name: str) -> str | None:
        versions = _versions(self._find(name))
        return versions[-1].name if versions else None

    def _lock_path(self, digest: str) -> Path:
        return self._work / f"{digest}.lock"

    def _lock(self) -> FileLock:
        return FileLock(self._work / "store.lock")

    @contextmanager
    def _scratch(self) -> Iterator[Path]:
        ours = (self._work, *self._work.parents)
        created = list(takewhile(lambda folder: not folder.exists(), ours))
        try:
            with scratch_folder(self._work) as folder:
                (folder / "draft").mkdir()
                yield folder / "draft"
        finally:
            # Only empty folders go, so a save that succeeded or is under way elsewhere is safe.
            with suppress(OSError):
                for folder in created:
                    folder.rmdir()

    def _commit(self, snapshot: Snapshot, replace: bool) -> None:
        name, scratch = snapshot.manifest.name, snapshot.folder.parent
        home = self._home(name)
        (scratch / "name").write_bytes(name.encode())
        with self._lock():
            if not self._is_store():
                (scratch / MARKER).write_text(json.dumps({"format": FORMAT}) + "\n")
                publish(scratch / MARKER, self._root / MARKER)
            older = _versions(home)
            if older and not replace:
                raise self._taken(name)
            home.mkdir(parents=True, exist_ok=True)
            publish(scratch / "name", home / "name")
            flush(self._snapshots)
            flush(self._root)
            number = _number(older[-1]) + 1 if older else 1
            publish(snapshot.folder, home / f"{number}-{snapshot.manifest.digest}")
            for version in older:
                shutil.rmtree(version, ignore_errors=True)

    def _delete(self, name: str) -> bool:
        with self._lock():
            home = self._find(name)
            if not _versions(home):
                return False
            # One fixed name, so that deleting needs no new folder on a full disk.
            deleted = self._work / "deleted"
            shutil.rmtree(deleted, ignore_errors=True)
            rename(home, deleted)
            flush(self._snapshots)
            shutil.rmtree(deleted, ignore_errors=True)
        return True

    def _open(self, version: Path) -> Snapshot:
        name, path = self._name(version.parent), version / MANIFEST
        if not path.is_file():
            raise DamageError(name, f"{MANIFEST} is missing")
        digest = version.name.partition("-")[2]
        return Snapshot(Manifest.parse(path.read_bytes(), digest, name), version)

    def _read(self, name: str, version: str, wanted: Callable[[str], bool]) -> Loaded:
        return self._open(self._find(name) / version).read(wanted)

    def _query(self, query: Query) -> pa.Table:
        if not self._is_store():
            raise StoreError(f"there is no store at {self.location} yet; save a map first")
        base = self._root
        if not os.access(base, os.W_OK):
            self._stand_in = self._stand_in or TemporaryDirectory(prefix="graphsom-")
            base = Path(self._stand_in.name)
        database = Database(base / "database", base / WORK, self.progress)
        while True:
            contents, current = database.contents(), {v.name for v in self._current_versions()}
            if not contents.folder or set(contents.snapshots) != current:
                with FileLock(base / WORK / "store.lock"):
                    contents = database.update(self._current_versions(), self._open)
            if (table := database.run(contents, query, self.timeout)) is not None:
                return table


def _versions(home: Path) -> list[Path]:
    """The snapshots of one name, oldest first. There are several only during a replacement."""
    return sorted((home / name for name in entries(home) if _VERSION.fullmatch(name)), key=_number)


def _number(version: Path) -> int:
    return int(version.name.partition("-")[0])
