"""Data sets from NumPy, SciPy and Dask arrays, and from nested lists."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from graphsom.data.dataset import (
    Block,
    Matrix,
    Place,
    RowInfo,
    check_values,
    first_rows,
    row_number,
    starts_of,
)
from graphsom.data.schema import Schema, check_width
from graphsom.data.sequences import Sequences
from graphsom.data.vectors import Vectors
from graphsom.engine import Partitions
from graphsom.errors import InputError
from graphsom.io.files import FILE_COLUMN, File
from graphsom.io.table import comes_from, place_among
from graphsom.typing import MatrixLike

if TYPE_CHECKING:
    import dask.array as da

_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))


def as_array(data: MatrixLike) -> np.ndarray:
    """``np.asarray``, with masked cells as NaN, and a plain message for ragged rows."""
    if isinstance(data, np.ma.MaskedArray):
        return np.ma.filled(data.astype(np.float64), np.nan)
    if hasattr(data, "__array__"):
        return np.asarray(data)
    if not isinstance(data, Sequence):
        raise InputError(f"the data must be an array, a table or a path, not {type(data).__name__}")
    with suppress(ValueError):
        return np.asarray(data)
    sizes = [np.size(np.asarray(row, dtype=object)) for row in data]
    for row, size in enumerate(sizes):
        if size != sizes[0]:
            raise InputError(f"row {row} has {size} values, and row 0 has {sizes[0]}")
    raise InputError("the rows hold lists where numbers should be")


def as_matrix(data: MatrixLike, place: Place = row_number) -> Matrix:
    """A C-contiguous float32 or float64 matrix, or a ``csr_array``; copied only if it must be."""
    if type(data) is not np.ndarray and comes_from(data, "scipy.sparse"):
        from scipy.sparse import csr_array

        check_shape_and_kind(data)
        rows = csr_array(data, dtype=data.dtype if data.dtype in _FLOATS else np.float64)
        if not rows.has_canonical_format:
            (rows := rows.copy()).sum_duplicates()
        return rows
    check_shape_and_kind(array := data if type(data) is np.ndarray else as_array(data))
    try:
        return np.ascontiguousarray(array, None if array.dtype in _FLOATS else np.float64)
    except ValueError:
        for (row, column), cell in np.ndenumerate(array):
            try:
                np.float64(cell).item()
            except ValueError:
                where = f"{place(row)}, column {column}"
                raise InputError(f"{where}: {str(cell)!r} is not a number") from None
        raise


def check_shape_and_kind(data: Matrix | da.Array) -> None:
    """Refuse an array that is not rows by columns of real numbers."""
    # scikit-learn's estimator checks look for some of these very words.
    if len(shape := data.shape) != 2:
        raise InputError(
            f"the data must be 2D, rows by columns, and has shape {shape}. Reshape your data: "
            "reshape(-1, 1) makes one column, and reshape(1, -1) one row"
        )
    if 0 in shape:
        lacking = "sample(s)" if shape[0] == 0 else "feature(s)"
        raise InputError(
            f"the data is empty: 0 {lacking} (shape={shape}) while a minimum of 1 is required."
        )
    if data.dtype.kind == "c":
        raise InputError("Complex data not supported")
    if data.dtype.kind in "MmV":
        raise InputError(f"the data must be numbers, and is of type {data.dtype}")


def vectors_of_array(array: MatrixLike, columns: tuple[str, ...] | None = None) -> Vectors:
    """The rows of an array. Those of a Dask array stay lazy."""
    if type(array) is np.ndarray or not comes_from(array, "dask.array"):
        values = as_matrix(array)
        check_width(values.shape[1], columns)
        return Vectors.of_array(values, columns=columns)
    check_shape_and_kind(lazy := with_known_shape(array))
    lazy = lazy.rechunk({0: "auto", 1: -1}) if len(lazy.chunks[1]) > 1 else lazy
    sizes = tuple(int(size) for size in lazy.chunks[0] if size)
    filled = lazy.to_delayed()[np.flatnonzero(lazy.chunks[0]), 0]
    blocks = Partitions.from_delayed(filled).zip(first_rows(sizes)).starmap(_block_of_chunk)
    width, size = int(lazy.shape[1]), 4 if lazy.dtype == np.float32 else 8
    return Vectors(blocks=blocks, block_rows=sizes, n_columns=width, lazy=True, cell_bytes=size)


def with_known_shape(array: da.Array) -> da.Array:
    """A Dask array whose chunks have been counted, if they had to be."""
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape).any() else array


def _block_of_chunk(chunk: ArrayLike, first: int) -> Block:
    values = as_matrix(chunk, lambda row: row_number(first + row))
    return Block(values, first, check_values(values, row_number, None, first))


def sequences_of_arrays(
    arrays: Sequence[MatrixLike], names: Sequence[object] = (), is_padded: bool = True
) -> Sequences:
    """A sequence for each array. Frames of NaN at the end of an array are padding, and dropped."""
    names = names or [f"sequence {number}" for number in range(len(arrays))]
    each: list[np.ndarray] = []
    for name, array in zip(names, arrays, strict=True):
        try:
            frames = array.toarray() if comes_from(array, "scipy.sparse") else as_array(array)
            frames = as_matrix(frames[:, None] if frames.ndim == 1 else frames)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        if is_padded and math.isnan(frames[-1, -1]):
            frames = frames[: _unpadded_lengths(frames[None])[0]]
        each.append(frames)
        if (width := frames.shape[1]) != (usual := each[0].shape[1]):
            raise InputError(f"{name} has {width} columns, and {names[0]} has {usual}")
    if not each:
        raise InputError("the data is empty: it has no sequences")

    def place(row: int) -> str:
        places = [partial("{}, frame {}".format, name) for name in names]
        return place_among(places, [*map(len, each)], row)

    return Sequences.of_arrays(each, place=place)


def data_of_files(
    arrays: list[np.ndarray], files: list[File], schema: Schema
) -> Vectors | Sequences:
    """The array of each file as a sequence that is named after it; or all their rows as vectors."""
    if schema.kind == "vectors":
        for file, array in zip(files, arrays, strict=True):
            if array.ndim != 2 or array.shape[1:] != arrays[0].shape[1:]:
                raise InputError(
                    f"{file} has shape {array.shape}; every file must hold rows of one width"
                )
        return vectors_of_array(np.concatenate([*map(as_matrix, arrays)]))
    folders, _, names = zip(*(file.stem.rpartition("/") for file in files), strict=True)
    ids = pa.array(names if len(set(names)) == len(names) else [file.stem for file in files])
    info = RowInfo(ids, None, pa.table({"folder": folders}) if any(folders) else None, FILE_COLUMN)
    return with_file_roles(sequences_of_arrays(arrays, files), info, schema)


def with_file_roles(sequences: Sequences, info: RowInfo, schema: Schema) -> Sequences:
    """Sequences from files, with their ids and the roles by which a model reads more such files."""
    roles = {"sequence": FILE_COLUMN, "optional": ["sequence", "label"]}
    roles |= {"label": schema.roles["label"]} if "label" in schema.roles else {}
    return replace(sequences, roles=roles).with_info(info)


def sequences_of_dask_array(array: da.Array) -> Sequences:
    """Lazy sequences from an array of ``(sequences, frames, columns)``, without its padding."""
    array = with_known_shape(array).rechunk({1: -1, 2: -1})
    rows = vectors_of_array(array.reshape(-1, array.shape[2]))
    lengths = np.asarray(_unpadded_lengths(array))
    shares = np.split(lengths, rows.block_starts[1:-1] // array.shape[1])
    block_rows = tuple(int(share.sum()) for share in shares)
    blocks = rows.blocks.zip(Partitions(shares), first_rows(block_rows)).starmap(_unpadded)
    return Sequences.like(rows, blocks=blocks, block_rows=block_rows, lengths=lengths)


def _unpadded_lengths(padded: np.ndarray | da.Array) -> np.ndarray | da.Array:
    """For ``(sequences, frames, columns)``, how many frames each has up to its last value."""
    has_value = np.any(~np.isnan(padded), axis=2)
    return padded.shape[1] - has_value[:, ::-1].argmax(axis=1)


def _unpadded(block: Block, lengths: np.ndarray, first_row: int) -> Block:
    is_kept = np.arange(len(block) // len(lengths)) < lengths[:, None]
    return Block(block.values[is_kept.ravel()], first_row, block.has_missing, starts_of(lengths))
