"""Follow a log as it is written: a growing file, a folder of new files, or standard input."""

import hashlib
import json
import math
import os
import re
import time
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from glob import escape
from itertools import islice
from pathlib import Path
from queue import Queue
from statistics import mode
from threading import Thread
from typing import BinaryIO, NamedTuple

import pandas as pd

from graphsom.data.schema import Schema
from graphsom.data.sequences import Sequences
from graphsom.errors import InputError, warn
from graphsom.io.files import HIDDEN, as_utf8, natural_order
from graphsom.io.formats.text import sheet_of
from graphsom.io.header import Header, find_header
from graphsom.io.sequences import sequences_of
from graphsom.io.sheet import table_of_sheet
from graphsom.io.table import Table, table_of_frame

_HEAD_LINES, _BYTES_AT_ONCE = 100, 2**22
_TEXT = re.compile(r"(?i)\.(csv|tsv|txt|dat|log|jsonl?|ndjson)([.-][\d-]+)?$")
# An error that names a line is that line's, unless it is a doubt about how the file is written.
_OF_A_LINE = re.compile(r"(?!.* may )(.*?), line \d+(.*)")


class Cursor(NamedTuple):
    """How far a file has been read: in bytes and lines, and a digest of the last bytes read."""

    offset: int = 0
    line: int = 0
    digest: str = ""


class Dialect:
    """How the lines of one file are read, as its first lines show: as CSV, or as JSON objects."""

    def __init__(self, name: str, head: list[bytes], schema: Schema) -> None:
        self.name, self.schema, roles = name, schema, schema.roles
        objects = []
        for line in head:
            with suppress(ValueError, TypeError):
                objects.append({**json.loads(line)})
        # A later object may lack some of the keys of the first ones.
        self._keys, self._first_of_data = [*pd.json_normalize(objects)], 1
        if self._keys:
            return
        text = b"".join(head).decode(roles.get("encoding", "utf-8-sig"), "replace")
        self._head = sheet_of(text.encode(), name, roles)
        header = find_header(rows := self._head.head(roles), schema)
        widths = [len(cells) for _, cells in rows[max(header.start - 1, 0) :]]
        self._header = Header(header.titles, 0, header.named)
        self._width = min(len(header.titles), mode(widths or [0]))
        self._first_of_data = min((line for line, _ in rows[header.start :]), default=2**62)

    def read(self, lines: list[bytes], first: int) -> Iterator[Sequences]:
        """The frames of some lines, numbered from ``first``. A malformed one gives a warning."""
        if first < self._first_of_data:
            lines, first = lines[self._first_of_data - first :], self._first_of_data
        try:
            yield sequences_of(self._table(lines), self.schema)
        except InputError as error:
            if str(error).endswith("no rows of data"):
                return  # Such as a lone header, which a logger writes again when it restarts.
            if not (fault := _OF_A_LINE.fullmatch(str(error))):
                raise
            if half := len(lines) // 2:
                yield from self.read(lines[:half], first)
                yield from self.read(lines[half:], first + half)
            else:
                warn(f"passing over {self.name}, line {first}{fault[2]}")

    def _table(self, lines: list[bytes]) -> Table:
        content = b"".join(line for line in lines if line.strip())
        try:
            content = as_utf8(content, self.schema.roles.get("encoding"), self.name)
            objects = [{**json.loads(line)} for line in content.splitlines()] if self._keys else []
        except (ValueError, TypeError):
            kind = "a JSON object" if self._keys else "text"
            raise InputError(f"{self.name}, line 1 is not {kind}") from None
        if self._keys:
            rows = pd.json_normalize(objects)
            rows = rows.reindex(columns=list(dict.fromkeys([*self._keys, *rows])))
            return table_of_frame(rows, self.name, lambda row: f"{self.name}, line {row + 1}")
        sheet = sheet_of(content, self.name, {"separator": self._head.separator})
        for line, cells in sheet.rows():
            if (width := len(cells)) < self._width:
                raise InputError(f"{self.name}, line {line} has {width} cells, not {self._width}")
        sheet = replace(sheet, notation=self._head.notation, header=self._header)
        roles = self.schema.roles | {"header": 1, "footer": 0}
        return table_of_sheet(sheet, replace(self.schema, roles=roles))


def follow_input(schema: Schema) -> Iterator[list[Sequences]]:
    """The frames of standard input until it ends: each time, all that have come."""
    blocks: Queue[bytes] = Queue(_BYTES_AT_ONCE >> 16)

    def receive() -> None:
        while block := os.read(0, 2**16):
            blocks.put(block)
        blocks.put(b"")

    Thread(target=receive, daemon=True).start()
    head, rest, n_lines, has_ended = list[bytes](), b"", 0, False
    while not has_ended:
        received = [blocks.get() for _ in range(blocks.qsize() or 1)]
        has_ended = not received[-1]
        *lines, rest = (rest + b"".join(received) + b"\n" * has_ended).split(b"\n")
        lines = [line + b"\n" for line in lines]
        head += lines[: _HEAD_LINES - len(head)]
        yield [*Dialect("standard input", head, schema).read(lines, n_lines + 1)]
        n_lines += len(lines)


def follow_files(
    source: Path, schema: Schema, cursors: dict[str, Cursor], pause: float | None
) -> Iterator[list[Sequences]]:
    """The frames of a file or folder beyond the ``cursors``, which move with each portion.

    It looks again after each ``pause`` in seconds, or without one it ends.
    """
    if not source.exists() and not cursors:
        raise InputError(f"there is no file or folder {source}")
    source, stamps = source.absolute(), dict[Path, tuple[int, int]]()
    while True:
        portion, saved, since = list[Sequences](), dict(cursors), time.monotonic()
        paths = _changed_files(source, cursors, stamps)
        if len(paths) > 1:
            paths.sort(key=lambda path: _first_time(path, schema))
        for path in paths:
            # With one machine, a file is finished once the next has begun.
            is_finished = path != paths[-1] and not (source.is_dir() and "sequence" in schema.roles)
            for frames in _new_frames(path, schema, cursors, is_finished):
                portion += frames
                if time.monotonic() > since + 1:  # A backlog is not held in memory all at once.
                    yield portion
                    portion, saved, since = [], dict(cursors), time.monotonic()
        if cursors != saved:
            yield portion
        if pause is None:
            return
        time.sleep(pause)


def _changed_files(
    source: Path, cursors: dict[str, Cursor], stamps: dict[Path, tuple[int, int]]
) -> list[Path]:
    """The files that have bytes beyond their cursors. A cursor follows a file that was rotated.

    ``stamps`` has the time and size of each file when it was last looked at.
    """
    folder, now = source if source.is_dir() else source.parent, {}
    for path in folder.rglob("*") if source == folder else folder.glob(f"{escape(source.stem)}*"):
        with suppress(FileNotFoundError):
            if path.is_file() and not HIDDEN.search(str(path.relative_to(folder))):
                now[path] = (status := path.stat()).st_mtime_ns, status.st_size
    same = {str(path) for path in now if stamps.get(path) == now[path]}
    moved = [name for name in cursors if name not in same and not _fits(Path(name), cursors[name])]
    rotated_at = math.inf
    for cursor in [cursors.pop(name) for name in moved]:
        for path in (path for path in now if str(path) not in cursors and _fits(path, cursor)):
            cursors[str(path)], rotated_at = cursor, min(rotated_at, now[path][0])
            break
    for path in (path for path in now if str(path) not in cursors):
        # A file may have been rotated more than once since it was read.
        is_later = path.name.startswith(source.name) and now[path][0] > rotated_at
        if path == source or ((source == folder or is_later) and _TEXT.search(path.name)):
            cursors[str(path)] = Cursor()
        elif source == folder and path not in stamps:
            warn(f"passing over {path}, which is not named like CSV or JSON lines")
    if len(same) == len(now):
        return []
    stamps.clear()
    stamps.update(now)
    followed = (path for path in now if str(path) in cursors)
    unread = [path for path in followed if cursors[str(path)].offset < now[path][1]]
    return sorted(unread, key=lambda p: natural_order(str(p)) if source == folder else now[p])


def _fits(path: Path, cursor: Cursor) -> bool:
    """Whether a file is the one that was read up to this cursor."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        return bool(cursor.offset) and _digest(file, cursor.offset) == cursor.digest
    return False


def _digest(file: BinaryIO, offset: int) -> str:
    file.seek(first := max(offset - 1024, 0))
    return hashlib.sha256(file.read(offset - first)).hexdigest()[:24]


def _first_time(path: Path, schema: Schema) -> float:
    """When a file's frames begin, since the order of the names need not be that of the times."""
    with warnings.catch_warnings(action="ignore"), suppress(InputError, FileNotFoundError):
        with path.open("rb") as file:
            lines = [line for line in file.readlines(2**16) if line.endswith(b"\n")]
        for frames in Dialect(str(path), lines[:_HEAD_LINES], schema).read(lines, 1):
            if (times := frames.row_info().first().times) is not None:
                return float(getattr(first := times.to_pandas().min(), "value", first))
    return 0


def _new_frames(
    path: Path, schema: Schema, cursors: dict[str, Cursor], is_finished: bool
) -> Iterator[list[Sequences]]:
    """The frames beyond a file's cursor. Until the file is finished, an unended line waits."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        head = [line for line in islice(file, _HEAD_LINES) if is_finished or line.endswith(b"\n")]
        dialect, (offset, n_lines, digest) = Dialect(str(path), head, schema), cursors[str(path)]
        if offset and _digest(file, offset) != digest:
            return  # It has been rotated this very moment, which the next look will find.
        while True:
            file.seek(offset)
            lines = file.readlines(_BYTES_AT_ONCE)
            if not (lines := [line for line in lines if is_finished or line.endswith(b"\n")]):
                return
            frames = [*dialect.read(lines, n_lines + 1)]
            offset, n_lines = offset + sum(map(len, lines)), n_lines + len(lines)
            cursors[str(path)] = Cursor(offset, n_lines, _digest(file, offset))
            yield frames
