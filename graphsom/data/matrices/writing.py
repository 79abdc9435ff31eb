"""Write a matrix as a folder of Parquet row blocks, each by the worker that computes it."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import pyarrow as pa
from dask.utils import format_bytes
from psutil import disk_usage

from graphsom.data.dataset import Dataset
from graphsom.data.parts import parts_folder
from graphsom.errors import InputError


def write_matrix(matrix: Dataset, folder: str | os.PathLike[str]) -> int:
    """Fill a new or empty folder, and return the bytes written. A run that fails leaves nothing."""
    with parts_folder(Path(folder)) as write:
        if matrix.nbytes > (free := disk_usage(str(folder)).free):
            raise InputError(
                f"the matrix of {len(matrix):,} items needs {format_bytes(matrix.nbytes)}, and "
                f"{format_bytes(free)} is free in {folder}; a median map can do without it, "
                "given the items and the metric"
            )
        tables = matrix.blocks.zip(matrix.row_notes()).map(_table_of_block)
        # Compression and dictionaries gain little on distances, and every epoch would pay for them.
        return write(tables, compression="none", use_dictionary=False, write_statistics=False)


def _table_of_block(part: tuple[Any, ...]) -> pa.Table:
    block, notes = part
    cells = pa.array(block.values.ravel())
    kind = pa.list_(pa.field("element", cells.type, nullable=False), block.values.shape[1])
    schema = pa.schema([("id", notes.ids.type), pa.field("distances", kind, nullable=False)])
    return pa.table([notes.ids, pa.FixedSizeListArray.from_arrays(cells, type=kind)], schema=schema)
