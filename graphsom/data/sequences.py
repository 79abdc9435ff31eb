"""The data set of sequences."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.data.dataset import RowInfo, starts_of
from graphsom.data.vectors import Index, Rows, chosen_positions
from graphsom.engine import Partitions
from graphsom.errors import InputError, quoted

# A pause of more than this many usual time steps is a gap. A weekend between working days is none.
STEPS_IN_A_GAP = 5


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Sequences(Rows):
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

    @classmethod
    def of_arrays(cls, arrays: Sequence[np.ndarray], **known: Any) -> Sequences:
        """From ``(frames, columns)`` arrays of floating-point numbers, of one width."""
        lengths = np.array([len(frames) for frames in arrays])
        values = arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
        return cls.of_array(values, starts_of(lengths), lengths=lengths, **known)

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

    @cached_property
    def block_sequences(self) -> tuple[int, ...]:
        """How many sequences each block has."""
        return tuple(np.diff(self.starts.searchsorted(self.block_starts)).tolist())

    @property
    def frame_labels(self) -> list[np.ndarray] | None:
        """The labels of the frames of each sequence, if the data has labels."""
        labels = RowInfo.concatenate(self._cached_info.gather()).labels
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

    def row_info(self) -> Partitions[RowInfo]:
        """The id, label and metadata of each frame. A frame has the id of its sequence."""
        if self.info is not None:
            return self.info
        numbers = Partitions.split(np.arange(len(self)), self.block_sequences)
        return numbers.zip(Partitions.split(self.lengths, self.block_sequences)).starmap(_numbered)

    def item_info(self) -> RowInfo:
        """The id of each sequence, and the label and metadata that all its frames share."""
        return self._sequence_info

    def with_info(self, info: RowInfo) -> Sequences:
        """The same frames with an id, a label and metadata for each sequence."""
        owners = np.split(np.repeat(np.arange(len(self)), self.lengths), self.block_starts[1:-1])
        return replace(self, info=Partitions([info.take(each) for each in owners]))

    def name_of(self, position: int) -> str:
        """How a message names a sequence."""
        return f"sequence {quoted(self.item_info().ids[int(position)].as_py())}"

    def stretches(self, kept: np.ndarray) -> Sequences:
        """The frames that a mask keeps, in memory. Each unbroken stretch becomes a sequence."""
        rows = np.flatnonzero(kept)
        firsts = np.flatnonzero((np.diff(rows, prepend=-2) > 1) | np.isin(rows, self.starts))
        starts = np.append(firsts, len(rows))
        some = replace(self, lazy=False)._with_rows(rows, starts)
        return replace(some, lengths=np.diff(starts), in_table_order=None)

    def __repr__(self) -> str:
        return self._repr_with(f"{len(self):,}, {self.n_rows:,} frames, {self.n_columns:,} columns")

    def __getitem__(self, key: Index) -> Any:
        chosen = chosen_positions(key, len(self))
        if isinstance(chosen, int):
            block = self._block_at(self.starts[chosen])
            first = self.starts[chosen] - block.first_row
            return block.values[first : first + self.lengths[chosen]]
        lengths = self.lengths[chosen]
        starts = starts_of(lengths)
        rows = np.arange(starts[-1]) + np.repeat(self.starts[chosen] - starts[:-1], lengths)
        return replace(self._with_rows(rows, starts), lengths=lengths, in_table_order=None)

    def __iter__(self) -> Iterator[np.ndarray]:
        for block in self._cached_blocks.stream():
            assert block.starts is not None
            yield from (block.values[first:stop] for first, stop in pairwise(block.starts))

    @cached_property
    def _sequence_info(self) -> RowInfo:
        if self.info is None:
            return RowInfo.numbered(0, len(self))
        parts = self.info.zip(Partitions.split(self.lengths, self.block_sequences))
        return RowInfo.concatenate(parts.starmap(_shared_by_frames).gather())


def stay_starts(states: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The first frame of each run of equal states, BMUs or labels, and then the frame count."""
    is_new = np.ones(len(states) + 1, bool)
    is_new[1:-1] = states[1:] != states[:-1]
    is_new[starts] = True
    return np.flatnonzero(is_new)


def times_at(info: RowInfo, starts: np.ndarray, rows: np.ndarray) -> pa.Array:
    """The time of some frames of a block: their order value, or their number in their sequence."""
    if info.times is not None:
        return info.times.take(rows)
    return pa.array(rows - starts[np.searchsorted(starts, rows, side="right") - 1])


def paces_and_gaps(
    times: np.ndarray, starts: np.ndarray, frames: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The usual time step at each frame, and the frames that follow a gap.

    ``times`` are numbers, of all the frames or of only these ``frames``. Each sequence has its own
    pace, which is its median step. One with a single time has that of the others, or else NaN.
    """
    frames = np.arange(len(times)) if frames is None else frames
    steps, sequences = np.diff(times) / np.diff(frames), starts.searchsorted(frames, "right")
    is_own = (steps > 0) & (np.diff(sequences) == 0)
    own = pd.Series(steps[is_own], sequences[1:][is_own])
    paces = own.groupby(level=0).median().reindex(sequences).fillna(own.median()).to_numpy()
    return paces, frames[1:][steps > STEPS_IN_A_GAP * paces[:-1]]


def _numbered(numbers: np.ndarray, lengths: np.ndarray) -> RowInfo:
    return RowInfo(pa.array(np.repeat(numbers, lengths)))


def _shared_by_frames(info: RowInfo, lengths: np.ndarray) -> RowInfo:
    """For each sequence of a block, the label and the metadata that vary within none of them."""
    firsts = np.cumsum(lengths) - lengths
    own_first = np.repeat(firsts, lengths)

    def is_constant(column: pa.Array | pa.ChunkedArray) -> bool:
        if pa.types.is_nested(column.type):
            return False
        if pa.types.is_floating(column.type):
            column = pc.if_else(pc.is_nan(column), None, column)
        return bool(column.equals(column.take(own_first)))

    labels, metadata = info.labels, info.metadata
    if labels is not None and not is_constant(labels):
        labels = None
    if metadata is not None:
        metadata = metadata.select([n for n in metadata.column_names if is_constant(metadata[n])])
    return RowInfo(info.ids, labels, metadata, info.id_name).take(firsts)
