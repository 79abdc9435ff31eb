"""Sequences from an array each, or a file each."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from graphsom.data.arrays import as_array, as_matrix, check_width, comes_from
from graphsom.data.blocks import split, starts_of
from graphsom.data.columns.selection import Request
from graphsom.data.dataset import Block
from graphsom.data.formats import ENDING, FILE_COLUMN
from graphsom.data.formats.frames import is_frame
from graphsom.data.names import listed
from graphsom.data.notes import Lookup, NoteColumns
from graphsom.data.sequences.of_tables import from_rows
from graphsom.data.sequences.sequences import Sequences
from graphsom.data.sources import ArrayFiles
from graphsom.data.vectors import read_vectors
from graphsom.engine import Partitions
from graphsom.errors import InputError


def from_arrays(
    arrays: Any, columns: tuple[str, ...] | None, names: Sequence[str] | None = None
) -> Sequences:
    """Sequences from an array or a table for each."""

    def name(number: int) -> str:
        return f"sequence {number}" if names is None else names[number]

    each = []
    # Columns that are chosen from the first table must be all that the others have.
    titles = None if columns is not None else _titles(next(iter(arrays), None))
    for number, array in enumerate(arrays):
        if titles and (odd := titles ^ (_titles(array) or titles)):
            raise InputError(f"{name(number)} and {name(0)} differ in column {listed(sorted(odd))}")
        try:
            frames, columns = _as_frames(array, columns)
        except InputError as error:
            raise InputError(f"{name(number)}: {error}") from None
        each.append(frames)
        if frames.shape[1] != each[0].shape[1]:
            raise InputError(
                f"{name(number)} has {frames.shape[1]} columns, "
                f"and {name(0)} has {each[0].shape[1]}"
            )
    if not each:
        raise InputError("the data is empty: it has no sequences")
    values = each[0] if len(each) == 1 else np.concatenate(each)
    check_width(values.shape[1], columns)
    lengths = np.array([len(frames) for frames in each])
    starts = starts_of(lengths)

    def place(row: int) -> str:
        number = int(np.searchsorted(starts, row, side="right")) - 1
        return f"{name(number)}, frame {row - starts[number]}"

    blocks = split(values, starts=starts, place=place, columns=columns)
    return Sequences(
        blocks=Partitions(blocks),
        block_rows=tuple(map(len, blocks)),
        n_columns=values.shape[1],
        columns=columns,
        cell_bytes=values.itemsize,
        lengths=lengths,
    )


def _titles(array: Any) -> set[str] | None:
    if not is_frame(array):
        return None
    return set(map(str, array.column_names if comes_from(array, "pyarrow") else array.columns))


def _as_frames(array: Any, columns: tuple[str, ...] | None) -> tuple[np.ndarray, Any]:
    """The frames of one sequence, and the names of their columns if those are known by now."""
    if type(array) is not np.ndarray and is_frame(array):
        rows = read_vectors(array, columns)
        return rows.to_numpy(), rows.columns
    frames = array.toarray() if comes_from(array, "scipy.sparse") else as_array(array)
    return as_matrix(frames[:, None] if frames.ndim == 1 else frames), columns


def from_dask_array(array: Any, columns: tuple[str, ...] | None) -> Sequences:
    """Lazy sequences of one length from a 3-D array; fewer dimensions make one sequence."""
    if array.ndim != 3:
        return from_rows(read_vectors(array[:, None] if array.ndim == 1 else array, columns))
    if np.isnan(array.shape).any():
        array = array.copy().compute_chunk_sizes()
    n_sequences, length, width = array.shape
    rows = read_vectors(array.rechunk({1: -1, 2: -1}).reshape(-1, width), columns)
    return Sequences(
        blocks=rows.blocks.map(_cut_every, length),
        block_rows=rows.block_rows,
        n_columns=width,
        columns=columns,
        lazy=True,
        cell_bytes=rows.cell_bytes,
        lengths=np.full(n_sequences, length),
    )


def _cut_every(block: Block, length: int) -> Block:
    return replace(block, starts=np.arange(0, len(block) + 1, length))


def from_files(files: ArrayFiles, request: Request, pattern: str | None = None) -> Sequences:
    """A sequence for each file, described by its folder, its name and a table of metadata."""
    if files.audio is not None and {"sequence", "order"} & set(request.gives_roles):
        raise InputError(
            "a table of frames is expected, and these are recordings; "
            "if their cepstra are what is wanted, read them with read_audio"
        )
    names = [file.stem.rpartition("/")[2] for file in files.files]
    folders = [file.stem.rpartition("/")[0] for file in files.files]
    described = {"folder": folders} if any(folders) else {}
    if pattern is not None:
        described |= _fields(pattern, names)
    # Metadata may list a file with its folder and ending, or without.
    ignored = ENDING
    if len(set(names)) == len(names):
        ignored += r"|^.*[/\\]"
    else:
        names = [file.stem for file in files.files]
    ids = pa.array(names)
    is_file = request.metadata is not None and not isinstance(request.metadata, list | tuple)
    lookup = Lookup.open(request.metadata, ids, None, ignored) if is_file else None
    label, is_optional = request.roles.get("label"), "label" in request.optional
    columns = NoteColumns.find(label, is_optional, [*described], lookup, "the list of files")
    paths = [str(file) for file in files.files]
    sequences = from_arrays(files.arrays, files.columns or request.columns, paths)
    roles: dict[str, Any] = {"sequence": FILE_COLUMN, "optional": ["sequence", "label"]}
    if columns.label is not None:
        roles["label"] = columns.label
    if files.audio is not None:
        roles["audio"] = files.audio
    sequences = replace(sequences, roles=roles).with_columns(request.columns)
    return sequences.with_notes(columns.notes(ids, pa.table(described)))


def _fields(pattern: str, names: list[str]) -> dict[str, list[str]]:
    """The pieces of each name that a pattern such as "{word}_{speaker}" marks."""
    pieces = re.split(r"\{(\w+)\}", re.sub(r"(?i)\.wav$", "", pattern))
    expression = re.compile("(.+?)".join(map(re.escape, pieces[::2])))
    fields: dict[str, list[str]] = {field: [] for field in pieces[1::2]}
    for name in names:
        if not (match := expression.fullmatch(name)):
            raise InputError(f"the file name {name!r} does not fit the pattern {pattern!r}")
        for field, value in dict(zip(pieces[1::2], match.groups(), strict=True)).items():
            fields[field].append(value)
    return fields
