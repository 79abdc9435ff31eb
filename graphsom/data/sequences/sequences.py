"""The data set of sequences."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from graphsom.data.blocks import starts_of
from graphsom.data.dataset import Notes
from graphsom.data.indexing import Indexed
from graphsom.data.notes import shared_by_frames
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
    in_table_order
        If they were read from a table: whether each piece of it was in order already.
    """

    lengths: np.ndarray
    in_table_order: Partitions[bool] | None = None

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

    def require_table_order(self, what: str, way_out: str) -> None:
        """Refuse to pair values with frames by position, if reading moved the table's rows."""
        if self.in_table_order is not None and not all(self.in_table_order.gather()):
            raise InputError(
                f"the table's rows are not in the order of its sequences, so {what} would not "
                f"line up with them; sort the table, or {way_out}"
            )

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
        return replace(self._with_rows(rows, starts), lengths=lengths, in_table_order=None)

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


def _numbered(first: int, lengths: np.ndarray) -> Notes:
    return Notes(pa.array(np.repeat(np.arange(first, first + len(lengths)), lengths)))
