"""NumPy's .npy files. Pickled objects are refused."""

from collections.abc import Callable
from functools import partial

import numpy as np

from graphsom.data.dataset import Block, Dataset
from graphsom.data.dissimilarities import as_block, cell_bytes_of, row_spans
from graphsom.data.schema import Schema
from graphsom.engine import Partitions
from graphsom.errors import InputError
from graphsom.io.arrays import data_of_files
from graphsom.io.files import File, Options, reading_errors


def read_arrays(files: list[File], schema: Schema) -> Dataset | np.ndarray:
    """The array in one file, or the rows or sequences in several."""
    arrays = [*map(_read_array, files)]
    return data_of_files(arrays, files, schema) if len(files) > 1 else arrays[0]


def read_matrix(file: File, square: bool, options: Options) -> Dataset | np.ndarray:
    """A matrix that stays on disk, unless it is small, condensed, packed or not on this machine."""
    if not file.local_path:
        return _read_array(file)
    with reading_errors(f"{file} cannot be read as an array", OSError, ValueError):
        mapped = np.lib.format.open_memmap(file.path, mode="r")
    is_matrix = mapped.ndim == 2 and mapped.dtype.kind in "biuf" and mapped.size
    if not is_matrix or len(spans := row_spans(*mapped.shape)) == 1:
        return np.array(mapped)
    # A symmetric matrix saved by columns is its own transpose, whose rows lie in one piece.
    transpose = square and mapped.flags.f_contiguous and mapped.shape[0] == mapped.shape[1]
    order = "F" if mapped.flags.f_contiguous and not transpose else "C"
    # The header is parsed once, here: Python 3.11's parser can fail when threads share it.
    open_map = partial(np.memmap, file.path, mapped.dtype, "r", mapped.offset, mapped.shape, order)
    version = file.version()
    calls = [(file, version, open_map, *span) for span in spans]
    return Dataset(
        blocks=Partitions.from_calls(_read_rows, calls),
        block_rows=tuple(stop - start for start, stop in spans),
        n_columns=mapped.shape[1],
        cell_bytes=cell_bytes_of(mapped.dtype),
    )


def _read_array(file: File) -> np.ndarray:
    with file.open() as stream, reading_errors(f"{file} is not an array of numbers", ValueError):
        return np.lib.format.read_array(stream, allow_pickle=False)


def _read_rows(
    file: File, version: list[object], open_map: Callable[[], np.ndarray], start: int, stop: int
) -> Block:
    with reading_errors(f"{file} cannot be read as an array", OSError):
        if file.version() != version:
            raise InputError(f"{file} has changed since it was opened; read it again")
        # Mapped anew for each block: a lasting map's pages would count as this process's memory.
        return as_block(np.array(open_map()[start:stop], order="C"), start)
