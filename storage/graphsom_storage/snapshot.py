"""A snapshot: Parquet tables, and a manifest that lists them with their checksums."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from graphsom_storage.errors import DamageError, StoreError, as_damage
from graphsom_storage.schema import EDGES, ELEMENTS, TYPES, VERTICES, Element, metadata_types

FORMAT = 3
MANIFEST = "manifest.json"
_TABLE_NAME = re.compile(r"[a-z0-9][a-z0-9-]*")


def check_format(found: int, subject: str) -> None:
    """Refuse what a later version wrote."""
    if found > FORMAT:
        raise StoreError(
            f"{subject} has format {found}, and this graphsom reads up to format {FORMAT}; "
            "upgrade graphsom to open it"
        )


@dataclass(frozen=True)
class Manifest:
    """What a snapshot holds.

    Attributes
    ----------
    header
        Whatever JSON the writer gave.
    tables
        For each table, its ``rows``, and the ``bytes`` and ``sha256`` of its file.
    metadata
        For each label of the graph, the type of each of the user's columns.
    """

    format: int
    name: str
    saved: str
    header: dict[str, Any]
    tables: dict[str, dict[str, Any]]
    metadata: dict[str, dict[str, str]]

    def to_text(self) -> str:
        """One line of ASCII, which no conversion of line ends can change."""
        return json.dumps(asdict(self), allow_nan=False)

    @property
    def digest(self) -> str:
        """A checksum of the manifest, and through it of the whole snapshot."""
        return _digest(self.to_text().encode())

    @property
    def facts(self) -> dict[str, Any]:
        """The name, the time of saving, and the ``summary`` in the header."""
        return {**self.header.get("summary", {}), "name": self.name, "saved": self.saved}

    @classmethod
    def parse(cls, text: bytes, digest: str, name: str) -> Manifest:
        """Read a manifest that must have this digest."""
        if _digest(text) != digest:
            raise DamageError(name, f"{MANIFEST} fails its checksum")
        with as_damage(name, MANIFEST):
            fields = json.loads(text)
            check_format(fields["format"], f"the snapshot of {name!r}")
            manifest = cls(**{field: fields[field] for field in cls.__annotations__})
            if manifest.name != name or not manifest._is_well_formed():
                raise DamageError(name, f"{MANIFEST} describes something else")
        return manifest

    def _is_well_formed(self) -> bool:
        files = self.tables.values()
        counts = [self.format, *(file[key] for file in files for key in ("rows", "bytes"))]
        return (
            all(type(count) is int and count >= 0 for count in counts)
            and all(isinstance(text, str) for text in (self.saved, *(f["sha256"] for f in files)))
            and isinstance(self.header, dict)
            and all(map(_TABLE_NAME.fullmatch, self.tables))
            and all(set(types.values()) <= set(TYPES) for types in self.metadata.values())
        )


Loaded = tuple[Manifest, dict[str, pa.Table]]
"""A manifest, and some of its tables by name."""


@dataclass(frozen=True)
class Snapshot:
    """A manifest, and the folder in which its tables lie."""

    manifest: Manifest
    folder: Path

    @property
    def n_graph_rows(self) -> int:
        """The number of vertices and edges."""
        return sum(self.manifest.tables.get(each.table, {"rows": 0})["rows"] for each in ELEMENTS)

    def path(self, table: str) -> Path:
        """The file of a table."""
        return self.folder / f"{table}.parquet"

    def read(self, wanted: Callable[[str], bool]) -> Loaded:
        """The manifest and some whole tables, verified."""
        tables = {}
        for table in filter(wanted, self.manifest.tables):
            with self._opened(table) as file:
                tables[table] = file.read()
                self._check_rows(table, tables[table])
        return self.manifest, tables

    def graph_rows(self, element: Element, batch_rows: int) -> Iterator[pa.Table]:
        """The vertices or edges of one kind, verified, some at a time."""
        if element.table not in self.manifest.tables:
            return
        first_row = 0
        with self._opened(element.table) as file:
            for batch in file.iter_batches(batch_rows):
                self._check_rows(element.table, batch)
                yield element.rows(batch, first_row, self.manifest.facts)
                first_row += len(batch)

    def verify_graph(self) -> None:
        """Raise `DamageError` unless all of the graph can go into a database."""
        for element in ELEMENTS:
            with as_damage(self.manifest.name, self.path(element.table).name):
                for rows in self.graph_rows(element, batch_rows=1 << 16):
                    rows.validate(full=True)

    @contextmanager
    def _opened(self, table: str) -> Iterator[pq.ParquetFile]:
        """The file of a table, or `DamageError` unless it is what was written."""
        path = self.path(table)
        if not path.is_file():
            raise DamageError(self.manifest.name, f"{path.name} is missing")
        if _sha256(path) != self.manifest.tables[table]["sha256"]:
            raise DamageError(self.manifest.name, f"{path.name} fails its checksum")
        with as_damage(self.manifest.name, path.name), pq.ParquetFile(path) as file:
            if file.metadata.num_rows != self.manifest.tables[table]["rows"]:
                raise ValueError("there are not as many rows as the manifest says")
            yield file

    def _check_rows(self, table: str, rows: pa.Table | pa.RecordBatch) -> None:
        """An edge must end at rows of its own snapshot."""
        rows.validate(full=True)
        for edge in (edge for edge in EDGES if edge.table == table and len(rows)):
            for key, column in edge.columns.items():
                numbers, end = rows[column], edge.ends[key]
                is_whole = pa.types.is_integer(numbers.type) and not numbers.null_count
                size = self.manifest.tables.get(end.table, {"rows": 0})["rows"]
                if not is_whole or pc.min(numbers).as_py() < 0 or pc.max(numbers).as_py() >= size:
                    raise ValueError(f"{column!r} is not always a row of {end.table}")


class Draft:
    """A snapshot being written. Tables grow piece by piece, so none has to fit in memory."""

    def __init__(self, name: str, folder: Path) -> None:
        self.header: dict[str, Any] = {}
        self._name = name
        self._folder = folder
        self._writers: dict[str, pq.ParquetWriter] = {}

    def append(self, table: str, rows: pa.Table) -> None:
        """Add rows to a table. Its first rows fix its columns."""
        if table not in self._writers:
            # Hashing numbers that seldom repeat into a dictionary doubles the time to write.
            texts = [field.name for field in rows.schema if "string" in str(field.type)]
            self._writers[table] = pq.ParquetWriter(
                self._folder / f"{table}.parquet",
                rows.schema,
                compression="zstd",
                use_dictionary=texts,
            )
        writer = self._writers[table]
        writer.write_table(rows.cast(writer.schema))

    def seal(self) -> Snapshot:
        """Finish the files and write the manifest."""
        tables = {}
        for table, writer in self._writers.items():
            writer.close()
            path = Path(writer.where)
            n_rows, size = pq.read_metadata(path).num_rows, path.stat().st_size
            tables[table] = {"rows": n_rows, "bytes": size, "sha256": _sha256(path)}
        described = (each for each in VERTICES if each.takes_metadata and each.table in tables)
        metadata = {v.label: metadata_types(self._writers[v.table].schema) for v in described}
        saved = datetime.now(UTC).isoformat()
        manifest = Manifest(FORMAT, self._name, saved, self.header, tables, metadata)
        (self._folder / MANIFEST).write_bytes(manifest.to_text().encode())
        return Snapshot(manifest, self._folder)

    def close(self) -> None:
        """Let go of the files, finished or not."""
        for writer in self._writers.values():
            with suppress(OSError):
                writer.close()


def _digest(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()[:24]


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
