"""NumPy's ``.npy`` files, read a block at a time through a memory map."""

from __future__ import annotations

import numpy as np

from graphsom.data.dataset import Block, Dataset
from graphsom.data.formats.files import File, first_line
from graphsom.data.formats.npy import read_array
from graphsom.data.matrices.arrays import from_object, numbers
from graphsom.data.matrices.blocks import as_block, assemble, cell_bytes_of, row_spans
from graphsom.engine import Partitions
from graphsom.errors import InputError


def read_npy(file: File, square: bool) -> Dataset:
    """A matrix that stays on disk, unless it is small, condensed, packed or not on this machine."""
    if not (getattr(file.system, "local_file", False) and file.path.lower().endswith(".npy")):
        return from_object(read_array(file), square)
    mapped = _memory_map(file.path)
    if mapped.ndim != 2 or len(spans := row_spans(*mapped.shape)) == 1:
        return from_object(np.array(mapped), square)
    numbers(mapped[0, :1])
    # A symmetric matrix saved by columns is its own transpose, whose rows lie in one piece.
    transpose = square and mapped.flags.f_contiguous and mapped.shape[0] == mapped.shape[1]
    calls = [(file.path, mapped.shape, transpose, *span) for span in spans]
    blocks = Partitions.from_calls(_read_rows, calls)
    return assemble(blocks, spans, mapped.shape[1], cell_bytes=cell_bytes_of(mapped.dtype))


def _memory_map(path: str) -> np.ndarray:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as an array: {first_line(error)}") from error


def _read_rows(path: str, shape: tuple[int, ...], transpose: bool, start: int, stop: int) -> Block:
    # Mapped anew for each block: the pages of a lasting map would count as this process's memory.
    mapped = _memory_map(path)
    if mapped.shape != shape:
        raise InputError(f"{path} has changed since it was opened; read it again")
    return as_block(np.array((mapped.T if transpose else mapped)[start:stop], order="C"), start)
