"""A folder of numbered Parquet files, each written by the worker that computes it."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from shutil import rmtree
from uuid import uuid4

import pyarrow as pa
from dask.utils import format_bytes
from psutil import disk_usage

from graphsom.atomic import whole_file
from graphsom.engine.partitions import Partitions
from graphsom.errors import ClusterError, InputError
from graphsom_storage.files import entries, is_litter, rename

PART_NAME = re.compile(r"part-(\d+)-of-(\d+)\.parquet")
# Locked while a run writes. If it is there and not locked, the run was killed.
_UNFINISHED = "_graphsom_unfinished"
_WRITTEN = re.compile(rf"{PART_NAME.pattern}|\..*\.partial")


def part_name(number: int, n_parts: int) -> str:
    """The name of a file, counted from 1. It tells a reader how many there must be."""
    return f"part-{number:05}-of-{n_parts:05}.parquet"


def require_disk(folder: str | os.PathLike[str], nbytes: int, job: str, way_out: str) -> None:
    """Refuse to write more than a folder's disk has room for."""
    if nbytes > (free := disk_usage(str(folder)).free):
        raise InputError(
            f"{job} needs {format_bytes(nbytes)}, and {format_bytes(free)} is free in {folder}; "
            + way_out
        )


def require_free_folder(folder: Path) -> None:
    """Refuse a path that holds anything but what a killed run left behind."""
    present = {name for name in entries(folder) if not is_litter(name)}
    is_taken = present and present - _written(folder) != {_UNFINISHED}
    if is_taken or (folder.exists() and not folder.is_dir()):
        raise InputError(f"{folder} exists and is not an empty folder; nothing was overwritten")


def _written(folder: Path) -> set[str]:
    """The names of a run's files, whole or not."""
    return set(filter(_WRITTEN.fullmatch, entries(folder)))


@contextmanager
def parts_folder(folder: Path) -> Iterator[Callable[..., int]]:
    """Claim a new or empty folder, which is left as it was unless the block succeeds.

    Gives ``write(tables, **parquet_options)``: each worker writes its own tables, a file for
    each, and the bytes written come back.
    """
    from filelock import FileLock, Timeout

    folder = folder.resolve()
    require_free_folder(folder)
    is_new, marker = not folder.exists(), folder / _UNFINISHED
    lock = FileLock(marker, blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(f"another run is writing to {folder}") from None
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None
    is_whole = False
    try:
        _remove_written(folder)
        yield partial(_write_parts, folder)
        is_whole = True
    finally:
        lock.release()
        # First the marker, without which the tasks that still run write nothing.
        marker.unlink(missing_ok=True)
        if not is_whole:
            _clear_away(folder, is_new)


def _clear_away(folder: Path, is_new: bool) -> None:
    _remove_written(folder)
    if is_new and all(map(_WRITTEN.fullmatch, entries(folder))):
        # A task in mid-write could add a file between a last removal and that of the folder.
        rename(folder, discarded := folder.with_name(f".{uuid4().hex}.partial"))
        rmtree(discarded, ignore_errors=True)


def _remove_written(folder: Path) -> None:
    for name in _written(folder):
        (folder / name).unlink(missing_ok=True)


def _write_parts(folder: Path, tables: Partitions[pa.Table], **options: object) -> int:
    paths = [folder / part_name(at + 1, len(tables)) for at in range(len(tables))]
    return sum(tables.zip(Partitions(paths)).starmap(_write_part, options).gather())


def _write_part(table: pa.Table, path: Path, options: dict[str, object]) -> int:
    import pyarrow.parquet as pq

    _require_claim(path.parent)
    with whole_file(path) as unfinished:
        pq.write_table(table, unfinished, write_page_checksum=True, **options)
        _require_claim(path.parent)  # The run may have failed meanwhile.
    return int(path.stat().st_size)


def _require_claim(folder: Path) -> None:
    if not (folder / _UNFINISHED).exists():
        raise ClusterError(f"a worker cannot see {folder}; choose a folder that all share")
