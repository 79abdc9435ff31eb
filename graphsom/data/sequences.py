"""Sequences of frames, from wherever they are."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from graphsom.data.arrays import as_array, as_matrix, check_width, comes_from
from graphsom.data.blocks import split, starts_of
from graphsom.data.dataset import Block, Dataset, Notes
from graphsom.data.formats import FILE_COLUMN
from graphsom.data.formats.frames import is_frame
from graphsom.data.grouping import check_grouping
from graphsom.data.indexing import Indexed, joined
from graphsom.data.names import as_names
from graphsom.data.notes import shared_by_frames
from graphsom.data.order import as_gap
from graphsom.data.regroup import Keys, block_of, notes_of, share_out, survey
from graphsom.data.selection import Request, select
from graphsom.data.sources import ArrayFiles, open_source
from graphsom.data.table import Table
from graphsom.data.vectors import as_vectors, read_vectors
from graphsom.engine import Partitions, require_memory
from graphsom.errors import InputError


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Sequences(Indexed):
    """Sequences of frames, with the id, label and metadata of each. `read_sequences` makes them.

    ``len`` counts the sequences, and ``sequences[i]`` is one as a ``(frames, columns)`` array.
    A slice, a mask or an array of positions gives `Sequences`, so scikit-learn can split them.

    Attributes
    ----------
    lengths
        The number of frames of each sequence.
    """

    lengths: np.ndarray

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def shape(self) -> tuple[int]:
        """The number of sequences. Given a shape, scikit-learn indexes with whole arrays."""
        return (len(self),)

    @cached_property
    def starts(self) -> np.ndarray:
        """The first row of each sequence, and then the number of rows."""
        return starts_of(self.lengths)

    @property
    def block_sequences(self) -> tuple[int, ...]:
        """How many sequences each block has."""
        return tuple(np.diff(self._block_firsts).tolist())

    @property
    def frame_labels(self) -> list[np.ndarray] | None:
        """The labels of the frames of each sequence, if the data has labels."""
        labels = Notes.concatenate(self._near_notes.gather()).labels
        if labels is None:
            return None
        return np.split(labels.to_numpy(zero_copy_only=False), self.starts[1:-1])

    def row_notes(self) -> Partitions[Notes]:
        """The notes of each frame. Its id is its sequence's; without ids, that one's number."""
        if self.notes is not None:
            return self.notes
        runs = [(first, self.lengths[first:stop]) for first, stop in pairwise(self._block_firsts)]
        return Partitions.from_calls(_numbered, runs)

    def item_notes(self) -> Notes:
        """The notes of each sequence: its id, and what all its frames have in common."""
        return self._sequence_notes

    def with_notes(self, notes: Notes) -> Sequences:
        """The same frames with these notes, one a sequence."""
        owners = np.split(np.repeat(np.arange(len(self)), self.lengths), self.block_starts[1:-1])
        return replace(self, notes=Partitions([notes.take(each) for each in owners]))

    def __repr__(self) -> str:
        return f"<Sequences: {len(self):,}, {self.n_rows:,} frames, {self.n_columns:,} columns>"

    def __getitem__(self, key: Any) -> Any:
        chosen = self._positions(key)
        if isinstance(chosen, int):
            block = self._block(int(self._block_firsts.searchsorted(chosen, side="right")) - 1)
            first = self.starts[chosen] - block.first_row
            return block.values[first : first + self.lengths[chosen]]
        lengths = self.lengths[chosen]
        starts = starts_of(lengths)
        rows = np.arange(starts[-1]) + np.repeat(self.starts[chosen] - starts[:-1], lengths)
        return replace(self._with_rows(rows, starts), lengths=lengths)

    def __iter__(self) -> Iterator[np.ndarray]:
        for block in self._near_blocks.stream():
            assert block.starts is not None
            yield from (block.values[first:stop] for first, stop in pairwise(block.starts))

    @cached_property
    def _block_firsts(self) -> np.ndarray:
        """The first sequence of each block, and then the number of sequences."""
        return np.searchsorted(self.starts, self.block_starts)

    @cached_property
    def _sequence_notes(self) -> Notes:
        if self.notes is None:
            return Notes(pa.array(np.arange(len(self))))
        lengths = np.split(self.lengths, self._block_firsts[1:-1])
        return shared_by_frames(self.notes, lengths)


def as_sequences(data: Any, columns: Sequence[str] | None = None) -> Sequences:
    """Whatever an estimator was given, as sequences.

    A list or a 3-D array holds a sequence an element. Other rows are one sequence.

    Parameters
    ----------
    columns
        The columns that a fitted map has. They are found by name if the data has names.
    """
    return read_sequences(data, columns=columns)


def read_sequences(
    source: Any,
    sequence: str | None = None,
    order: str | None = None,
    columns: Sequence[str] | None = None,
    *,
    max_gap: Any = None,
    label: str | None = None,
    metadata: Any = None,
    optional: Sequence[str] = (),
) -> Sequences:
    """Read sequences from a table with a row a frame, or from arrays.

    The rows may come in any order, and a sequence may span files.

    Parameters
    ----------
    source
        Files or a table, as for `read_vectors`; or a list of ``(frames, columns)`` arrays.
    sequence
        The column that says which sequence a frame is in. Without it a table is one sequence,
        and so is each text, Excel or ``.npy`` file of a folder.
    order
        The column of numbers or times by which frames are sorted. By default, as they come.
    columns
        The columns of measurements, chosen as by `read_vectors` if not given.
    max_gap
        Start a new sequence wherever ``order`` jumps by more than this: a number, or a
        duration such as "5min".
    label
        The column, of the data or of ``metadata``, with the class of each sequence or frame.
    metadata
        Which other columns to keep, by default all; or a file or table to join by id.
    optional
        Which of "sequence" and "label" the data may lack.

    Examples
    --------
    >>> import pandas as pd
    >>> log = pd.DataFrame({"second": [0, 1, 2, 60, 61], "level": [0.5, 0.6, 0.4, 2.5, 2.0]})
    >>> read_sequences(log, order="second", max_gap=5).lengths
    array([3, 2])
    """
    if max_gap is not None and order is None:
        raise InputError("max_gap needs an order column in which to find the gaps")
    gap = None if max_gap is None else as_gap(max_gap)
    roles = {"sequence": sequence, "order": order, "label": label}
    request = Request(as_names(columns), roles, metadata, tuple(optional))
    if isinstance(source, Sequences):
        request.refuse_roles("a data set")
        return source.with_columns(request.columns)
    if isinstance(source, Dataset) or comes_from(source, "dask.array"):
        request.refuse_roles("a data set or an array")
        return _as_one_sequence(as_vectors(source, request.columns))
    opened = open_source(source, request)
    if isinstance(opened, Table):
        return _from_table(opened, request, gap)
    if isinstance(opened, ArrayFiles):
        return from_arrays(opened.arrays, request.columns, opened.names)
    return from_arrays(opened if _holds_sequences(opened) else [opened], request.columns)


def _from_table(table: Table, request: Request, gap: float | str | None) -> Sequences:
    if FILE_COLUMN in table.aside and request.roles["sequence"] is None and gap is None:
        request = replace(request, roles={**request.roles, "sequence": FILE_COLUMN})
    check_grouping(table, request, gap)
    selection = select(table, request)
    features = selection.features
    keys = Keys(selection.roles.get("sequence"), selection.roles.get("order"), gap)
    cell_bytes = np.dtype(features.dtype).itemsize
    runs = survey(table, keys)
    _check_longest(int(runs.lengths.max()), cell_bytes * len(features.names))
    jobs, block_rows = share_out(table, runs, keys, cell_bytes * len(features.names))
    roles = {**selection.as_keywords(), **({} if gap is None else {"max_gap": gap})}
    if keys.sequence == FILE_COLUMN and FILE_COLUMN in table.aside:
        # A single file has no such column, and is one sequence.
        roles["optional"] = [*roles.get("optional", ()), "sequence"]
    sequences = Sequences(
        blocks=jobs.map(block_of, keys, features),
        block_rows=tuple(block_rows),
        n_columns=len(features.names),
        columns=selection.columns,
        notes=jobs.map(notes_of, keys, selection.notes),
        lazy=table.lazy,
        roles=roles,
        left_out=selection.left_out,
        cell_bytes=cell_bytes,
        lengths=runs.lengths,
    )
    return sequences if table.lazy else sequences.cut_evenly()


def _as_one_sequence(rows: Indexed) -> Sequences:
    _check_longest(rows.n_rows, rows.cell_bytes * rows.n_columns)
    every = [range(len(rows.blocks))]
    notes = None if rows.notes is None else rows.notes.group(every).map(_notes_of_one)
    return Sequences(
        blocks=rows.blocks.group(every).map(_block_of_one),
        block_rows=(rows.n_rows,),
        n_columns=rows.n_columns,
        columns=rows.columns,
        notes=notes,
        lazy=rows.lazy,
        left_out=rows.left_out,
        cell_bytes=rows.cell_bytes,
        lengths=np.array([rows.n_rows]),
    )


def _block_of_one(blocks: Sequence[Block]) -> Block:
    values, weights = joined(blocks)
    has_missing = any(block.has_missing for block in blocks)
    return Block(values, 0, has_missing, np.array([0, values.shape[0]]), weights)


def _notes_of_one(parts: Sequence[Notes]) -> Notes:
    notes = Notes.concatenate(parts)
    return replace(notes, ids=pa.array(np.zeros(len(notes), np.int64)))


def _check_longest(n_frames: int, row_bytes: float) -> None:
    # The frames are held twice while they are put in order, beside the keys that order them.
    require_memory(
        n_frames * (2 * row_bytes + 32),
        f"a sequence of {n_frames:,} frames",
        "cut it up with a sequence column or with max_gap",
    )


def _holds_sequences(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return not data or not np.isscalar(data[0])
    ndim = getattr(data, "ndim", None)
    return ndim == 3 or (ndim == 1 and data.dtype == object)


def from_arrays(
    arrays: Any, columns: tuple[str, ...] | None, ids: Sequence[str] | None = None
) -> Sequences:
    """Sequences from an array or a table for each."""

    def name(number: int) -> str:
        return f"sequence {number if ids is None else repr(ids[number])}"

    each = []
    for number, array in enumerate(arrays):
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
    sequences = Sequences(
        blocks=Partitions(blocks),
        block_rows=tuple(map(len, blocks)),
        n_columns=values.shape[1],
        columns=columns,
        cell_bytes=values.itemsize,
        lengths=lengths,
    )
    return sequences if ids is None else sequences.with_notes(Notes(pa.array(ids)))


def _as_frames(array: Any, columns: tuple[str, ...] | None) -> tuple[np.ndarray, Any]:
    """The frames of one sequence, and the names of their columns if those are known by now."""
    if type(array) is not np.ndarray and is_frame(array):
        rows = read_vectors(array, columns)
        return rows.to_numpy(), rows.columns
    frames = array.toarray() if comes_from(array, "scipy.sparse") else as_array(array)
    return as_matrix(frames[:, None] if frames.ndim == 1 else frames), columns


def _numbered(first: int, lengths: np.ndarray) -> Notes:
    return Notes(pa.array(np.repeat(np.arange(first, first + len(lengths)), lengths)))
