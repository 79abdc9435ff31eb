"""Sequences of frames, from wherever they are."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from graphsom.data.arrays import as_array, as_matrix, check_width
from graphsom.data.blocks import split
from graphsom.data.dataset import Notes
from graphsom.data.indexing import Indexed, joined
from graphsom.data.names import as_names
from graphsom.data.notes import shared_by_frames
from graphsom.data.vectors import as_vectors
from graphsom.engine import Partitions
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


def starts_of(lengths: Any) -> np.ndarray:
    """Where each of some consecutive runs starts, and then where the last ends."""
    return np.concatenate(([0], np.cumsum(lengths, dtype=np.int64)))


def as_sequences(data: Any, columns: Sequence[str] | None = None) -> Sequences:
    """Whatever an estimator was given, as sequences.

    A list or a 3-D array holds a sequence an element. Other rows are one sequence.

    Parameters
    ----------
    columns
        The columns that a fitted map has. They are found by name if the data has names.
    """
    if isinstance(data, Sequences):
        return data.with_columns(as_names(columns))
    return read_sequences(data, columns=columns)


def read_sequences(source: Any, columns: Sequence[str] | None = None) -> Sequences:
    """Read sequences."""
    columns = as_names(columns)
    if isinstance(source, Indexed):
        rows = as_vectors(source, columns)
        return _from_arrays([joined(rows.blocks.gather())[0]], rows.columns)
    return _from_arrays(source if _holds_sequences(source) else [source], columns)


def _holds_sequences(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return not data or not np.isscalar(data[0])
    ndim = getattr(data, "ndim", None)
    return ndim == 3 or (ndim == 1 and data.dtype == object)


def _from_arrays(arrays: Any, columns: tuple[str, ...] | None) -> Sequences:
    each = [_as_frames(array, number) for number, array in enumerate(arrays)]
    if not each:
        raise InputError("the data is empty: it has no sequences")
    width = each[0].shape[1]
    for number, frames in enumerate(each):
        if frames.shape[1] != width:
            raise InputError(
                f"sequence {number} has {frames.shape[1]} columns, and sequence 0 has {width}"
            )
    check_width(width, columns)
    lengths = np.array([len(frames) for frames in each])
    starts = starts_of(lengths)

    def place(row: int) -> str:
        number = np.searchsorted(starts, row, side="right") - 1
        return f"sequence {number}, frame {row - starts[number]}"

    values = each[0] if len(each) == 1 else np.concatenate(each)
    blocks = split(values, starts=starts, place=place, columns=columns)
    return Sequences(
        blocks=Partitions(blocks),
        block_rows=tuple(map(len, blocks)),
        n_columns=width,
        columns=columns,
        cell_bytes=values.itemsize,
        lengths=lengths,
    )


def _as_frames(array: Any, number: int) -> np.ndarray:
    try:
        frames = as_array(array)
        return as_matrix(frames[:, None] if frames.ndim == 1 else frames)
    except InputError as error:
        raise InputError(f"sequence {number}: {error}") from None


def _numbered(first: int, lengths: np.ndarray) -> Notes:
    return Notes(pa.array(np.repeat(np.arange(first, first + len(lengths)), lengths)))
