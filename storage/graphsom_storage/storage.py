"""What the folder and the server have in common: the interface, and its checks."""

import hashlib
import re
import tempfile
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeGuard

import pyarrow as pa
from filelock import FileLock, Timeout

from graphsom_storage.cypher import Query
from graphsom_storage.errors import StoreError
from graphsom_storage.guard import check_reads_only
from graphsom_storage.snapshot import Draft, Loaded, Manifest, Snapshot

LONGEST_NAME = 1000
# Control characters would reach terminals, and lone surrogates have no UTF-8.
_NAME = re.compile(rf"[^\x00-\x1f\x7f-\x9f\ud800-\udfff]{{1,{LONGEST_NAME}}}")
Progress = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]
"""Shows a bar with a description and a total, and gives the function that advances it."""


class Storage(AbstractContextManager["Storage"]):
    """Snapshots by name, and Cypher over the graph that their tables make."""

    location: str
    timeout: float | None
    progress: Progress = staticmethod(lambda description, total: nullcontext(lambda steps: None))

    @abstractmethod
    def names(self) -> list[str]:
        """The names of the snapshots, sorted."""

    def __contains__(self, name: object) -> bool:
        with self._explained("look up a name"):
            return _is_name(name) and self._current(name) is not None

    def check_name(self, name: str, replace: bool = False) -> None:
        """Raise now what `write` would raise about this name. Nothing is created."""
        if not _is_name(name):
            raise StoreError(
                f"a name must be text of 1 to {LONGEST_NAME} characters, not all blank, "
                f"with no control characters; got {name!r:.80}"
            )
        if name in self and not replace:
            raise self._taken(name)

    @contextmanager
    def write(self, name: str, replace: bool = False) -> Iterator[Draft]:
        """A draft to fill. It is stored whole when the block ends, or not at all if it raises."""
        self.check_name(name, replace)
        with (
            self._explained(f"save {name!r}"),
            self._scratch() as folder,
            closing(Draft(name, Path(folder))) as draft,
        ):
            yield draft
            self._commit(draft.seal(), replace)

    def read(self, name: str, wanted: Callable[[str], bool] = lambda table: True) -> Loaded:
        """The manifest and the wanted tables of a snapshot, all from one and the same save."""
        # Readers take no lock: one whose snapshot is replaced under it starts again.
        with self._explained(f"read {name!r}"):
            while _is_name(name) and (version := self._current(name)):
                try:
                    return self._read(name, version, wanted)
                except Exception:  # Each system has its own way to say that something just went.
                    if self._current(name) == version:
                        raise
        raise self._unknown(name)

    def manifest(self, name: str) -> Manifest:
        """The manifest of a snapshot."""
        return self.read(name, lambda table: False)[0]

    def delete(self, name: str) -> None:
        """Remove a snapshot, sound or damaged."""
        with self._explained(f"delete {name!r}"):
            if not (name in self and self._delete(name)):
                raise self._unknown(name)

    def query(self, cypher: str, parameters: Mapping[str, Any] | None = None) -> pa.Table:
        """Run one Cypher statement that only reads the graph."""
        query = Query(cypher, parameters or {})
        check_reads_only(query)
        with self._explained("run the query"):
            return self._query(query)

    def lock(self, key: str, if_taken: str | None) -> AbstractContextManager[object]:
        """Wait until no other process holds this key, or refuse with the message ``if_taken``."""
        path = self._lock_path(hashlib.sha256(key.encode()).hexdigest()[:24])
        try:
            return FileLock(path, blocking=if_taken is None).acquire()
        except Timeout:
            raise StoreError(f"{if_taken} in {self.location}") from None

    def _lock_path(self, digest: str) -> Path:
        """A server has no locks to lend, so this one holds among the processes of one machine."""
        place = hashlib.sha256(self.location.encode()).hexdigest()[:24]
        return Path(tempfile.gettempdir(), f"graphsom-{place}-{digest}.lock")

    def close(self) -> None:
        """Let go of the connection, if there is one."""

    def __exit__(self, *exception: object) -> None:
        self.close()

    @abstractmethod
    def _current(self, name: str) -> str | None:
        """What tells the present snapshot of a name from every other, if there is one."""

    @abstractmethod
    def _scratch(self) -> AbstractContextManager[Path | str]:
        """An empty folder for a draft, removed afterwards."""

    @abstractmethod
    def _commit(self, snapshot: Snapshot, replace: bool) -> None:
        """Publish a snapshot in one step, checking the name again within that step."""

    @abstractmethod
    def _read(self, name: str, version: str, wanted: Callable[[str], bool]) -> Loaded:
        """`Snapshot.read` of this version, which may have gone meanwhile."""

    @abstractmethod
    def _delete(self, name: str) -> bool: ...

    @abstractmethod
    def _query(self, query: Query) -> pa.Table: ...

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(f"cannot {action} in {self.location}: {error}") from error

    def _taken(self, name: str) -> StoreError:
        return StoreError(
            f"the name {name!r} is taken in {self.location}; choose another, "
            "or ask to replace it (--replace, or replace=True)"
        )

    def _unknown(self, name: str) -> StoreError:
        names = ", ".join(map(repr, self.names())) or "nothing"
        return StoreError(f"there is no {name!r} in {self.location}, which holds {names}")


def _is_name(name: object) -> TypeGuard[str]:
    return isinstance(name, str) and bool(_NAME.fullmatch(name)) and not name.isspace()
