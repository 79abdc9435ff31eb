"""Write a matrix as a folder of Parquet row blocks, each by the worker that computes it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from dask.utils import format_bytes
from filelock import FileLock, Timeout
from psutil import disk_usage

from graphsom.data.dataset import Dataset
from graphsom.data.matrices.parquet import PART_NAME, part_name
from graphsom.data.writing import whole_file
from graphsom.engine import Partitions
from graphsom.errors import ClusterError, InputError

# Locked while a run writes. If it is there and not locked, the run was killed.
_UNFINISHED = "_graphsom_unfinished"


def write_matrix(matrix: Dataset, folder: str | os.PathLike[str]) -> int:
    """Fill a new or empty folder, and return the bytes written. A run that fails leaves nothing."""
    folder = Path(folder).resolve()
    n_parts = len(matrix.block_rows)
    paths: Partitions[Path] = Partitions(
        [folder / part_name(at + 1, n_parts) for at in range(n_parts)]
    )
    with _claimed(folder):
        if matrix.nbytes > (free := disk_usage(str(folder)).free):
            raise InputError(
                f"the matrix of {len(matrix):,} items needs {format_bytes(matrix.nbytes)}, and "
                f"{format_bytes(free)} is free in {folder}; a median map can do without it, "
                "given the items and the metric"
            )
        return sum(matrix.blocks.zip(matrix.row_notes(), paths).map(_write_block).gather())


def require_free_folder(folder: Path) -> None:
    """Refuse a place that holds anything but what a killed run left."""
    if not folder.exists():
        return
    if folder.is_dir():
        present = set(folder.iterdir())
        if not present or (folder / _UNFINISHED in present and present == _own_files(folder)):
            return
    raise InputError(f"{folder} exists and is not an empty folder; nothing was overwritten")


def _own_files(folder: Path) -> set[Path]:
    return {
        path
        for path in folder.iterdir()
        if PART_NAME.fullmatch(path.name) or path.name == _UNFINISHED or path.match(".*.partial")
    }


@contextmanager
def _claimed(folder: Path) -> Iterator[None]:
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
        _remove(_own_files(folder) - {marker})
        yield
        is_whole = True
    finally:
        lock.release()
        # First the marker, without which the tasks that still run write nothing.
        marker.unlink(missing_ok=True)
        if not is_whole:
            _remove(_own_files(folder))
        if not is_whole and is_new:
            with suppress(OSError):
                folder.rmdir()


def _remove(paths: set[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)


def _write_block(part: tuple[Any, ...]) -> int:
    block, notes, path = part
    if not path.with_name(_UNFINISHED).exists():
        raise ClusterError(f"a worker cannot see {path.parent}; choose a folder that all share")
    cells = pa.array(block.values.ravel())
    # Compression and dictionaries gain little on distances, and every epoch would pay for them.
    kind = pa.list_(pa.field("element", cells.type, nullable=False), block.values.shape[1])
    schema = pa.schema([("id", notes.ids.type), pa.field("distances", kind, nullable=False)])
    table = pa.table(
        [notes.ids, pa.FixedSizeListArray.from_arrays(cells, type=kind)], schema=schema
    )
    with whole_file(path) as partial:
        pq.write_table(
            table,
            partial,
            compression="none",
            use_dictionary=False,
            write_statistics=False,
            write_page_checksum=True,
        )
    return int(path.stat().st_size)
