"""Gather the frames of each sequence into one block, from whichever parts of a table hold them.

A pass over the sequence and order columns finds the sequences; only a summary of each comes back.
Each block then reads the rows that its sequences span, and keeps its own.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.data.dataset import Block, Place, RowInfo, check_values, starts_of, with_first_rows
from graphsom.engine import Partitions
from graphsom.errors import InputError
from graphsom.io.columns import Selection
from graphsom.io.features import Features
from graphsom.io.table import Part, Table, id_column, numbered
from graphsom.io.times import exceeds, is_log_order, order_of, restart_of_clock

# When rows are in no order every block reads every part, so blocks are made few and large.
_SCATTERED_BLOCK_BYTES = 96 * 2**20
_TOLERABLE_READS = 3


@dataclass(frozen=True)
class KeyColumns:
    """The columns that define the sequences. With neither, the table is one sequence."""

    sequence: str | None
    order: tuple[str, ...] = ()
    gap: float | str | None = None
    time_format: str | None = None

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (self.sequence, *self.order))))

    def read(self, part: Part) -> tuple[pa.Array, np.ndarray]:
        """The id and the order value of each row. Without its column, either is all the same."""
        ids, order = pa.nulls(part.n_rows), np.zeros(part.n_rows, np.int8)
        rows = part.columns(self.names) if self.names else pa.table({})
        if self.sequence is not None:
            ids = id_column(rows[self.sequence], self.sequence, part.place)
        if self.order:
            is_timed = isinstance(self.gap, str)
            order = order_of(rows.select(self.order), part.place, self.time_format, is_timed)
        return ids, order


class Runs(NamedTuple):
    """Sets of frames that belong together. Once all are merged, they are the sequences.

    Attributes
    ----------
    ids
        The value of the sequence column for each run.
    earliest, latest
        The least and the greatest order value, if there are gaps to cut at.
    first_rows, last_rows
        The rows of the table between which its frames lie.
    """

    ids: pa.Array
    earliest: np.ndarray
    latest: np.ndarray
    lengths: np.ndarray
    first_rows: np.ndarray
    last_rows: np.ndarray

    def take(self, positions: np.ndarray) -> Runs:
        """Copies of some of the runs; a slice would carry all of them to a worker."""
        return Runs(*(each.take(positions) for each in self))

    def merged(self, gap: float | str | None) -> Runs:
        """Join the runs that have one id and no gap between them, and put them in order."""
        owners = numbered(self.ids)
        by_start = np.lexsort((self.earliest, owners))
        earliest = latest = self.earliest[by_start]
        is_new = np.diff(owners[by_start]) > 0
        if gap is not None:
            # Intervals leave a gap exactly where the n-th end comes before the next start.
            latest = self.latest[np.lexsort((self.latest, owners))]
            is_new |= exceeds(latest[:-1], earliest[1:], gap) & (earliest[1:] > latest[:-1])
        firsts = np.flatnonzero(np.concatenate(([True], is_new)))
        return Runs(
            self.ids.take(by_start[firsts]),
            earliest[firsts],
            latest[np.append(firsts[1:], len(owners)) - 1],
            np.add.reduceat(self.lengths[by_start], firsts),
            np.minimum.reduceat(self.first_rows[by_start], firsts),
            np.maximum.reduceat(self.last_rows[by_start], firsts),
        )

    def names(self, keys: KeyColumns) -> pa.Array:
        """The id of each sequence. The pieces of "a" between gaps are "a#0", "a#1" and so on."""
        if keys.sequence is None:
            return pa.array(np.arange(len(self.ids)))
        if keys.gap is None:
            return self.ids
        owners = numbered(self.ids)
        pieces = pa.array(np.arange(len(owners)) - np.searchsorted(owners, owners))
        return pc.binary_join_element_wise(self.ids.cast("string"), pieces.cast("string"), "#")


def find_sequences(table: Table, keys: KeyColumns) -> Runs:
    """Find the sequences of a table, in order of first appearance."""
    parts = with_first_rows(table.parts, table.part_rows)
    cutting = keys if keys.gap else KeyColumns(keys.sequence)  # Only gaps depend on the order.
    return parts.starmap(_runs_of_part, cutting).reduce(partial(_joined, keys.gap))


def _runs_of_part(part: Part, first: int, keys: KeyColumns) -> Runs:
    ids, order = keys.read(part)
    rows = np.arange(first, first + part.n_rows)
    return Runs(ids, order, order, np.ones_like(rows), rows, rows).merged(keys.gap)


def _joined(gap: float | str | None, first: Runs, second: Runs) -> Runs:
    ids, *numbers = zip(first, second, strict=True)
    return Runs(pa.concat_arrays(ids), *map(np.concatenate, numbers)).merged(gap)


def plan_blocks(
    table: Table, runs: Runs, keys: KeyColumns, row_bytes: int
) -> tuple[Partitions[BlockPlan], tuple[int, ...]]:
    """The plan of each block, and the number of its rows."""
    starts, part_starts = starts_of(runs.lengths), starts_of(table.part_rows)

    def parts_between(first: int, stop: int) -> range:
        rows = runs.first_rows[first:stop].min(), runs.last_rows[first:stop].max()
        low, high = np.searchsorted(part_starts, rows, side="right")
        return range(low - 1, high)

    cuts = np.unique(np.searchsorted(starts, part_starts))
    n_parts, n_reads = len(table.parts), sum(len(parts_between(*pair)) for pair in pairwise(cuts))
    if n_reads > _TOLERABLE_READS * n_parts:
        n_blocks = min(n_parts, max(4, starts[-1] * row_bytes // _SCATTERED_BLOCK_BYTES + 1))
        cuts = np.unique(np.searchsorted(starts, starts[-1] * np.arange(n_blocks + 1) // n_blocks))
    names, shares = runs.names(keys), starmap(np.arange, pairwise(cuts))
    plans = [BlockPlan(keys, runs.take(at), names.take(at), int(starts[at[0]])) for at in shares]
    groups = starmap(parts_between, pairwise(cuts))
    parts = with_first_rows(table.parts, table.part_rows).group(groups)
    ready = Partitions(plans).zip(parts).map(_with_parts)
    return ready if table.lazy else ready.computed(), tuple(np.diff(starts[cuts]).tolist())


def _with_parts(planned: tuple[BlockPlan, Sequence[tuple[Part, int]]]) -> BlockPlan:
    return replace(planned[0], parts=planned[1])


@dataclass(frozen=True)
class BlockPlan:
    """The consecutive sequences that make one block, and where to look for their frames.

    Attributes
    ----------
    runs, names
        The sequences, and the id of each.
    first_row
        The position of the block in the data set.
    parts
        The parts of the table that hold the frames, each with its first row.
    """

    keys: KeyColumns
    runs: Runs
    names: pa.Array
    first_row: int
    parts: Sequence[tuple[Part, int]] = ()

    def block(self, features: Features) -> Block:
        """The frames of the sequences."""
        frames, sorting, _ = self._found
        values = features.read(frames)
        has_missing = check_values(values, frames.place, features.names)
        values = values if sorting is None else values.take(sorting, axis=0)
        return Block(values, self.first_row, has_missing, starts_of(self.runs.lengths))

    def info(self, chosen: Selection, clock: str | None, zone: str | None) -> RowInfo:
        """The id, label and metadata of each frame, and its time: the order, or the ``clock``."""
        ids = self.names.take(np.repeat(np.arange(len(self.names)), self.runs.lengths))
        if not (chosen.own or chosen.joined):
            return RowInfo(ids, id_name=self.keys.sequence)
        frames, sorting, order = self._found
        info, times = chosen.info(frames), pa.array(order) if self.keys.order else None
        own = info.metadata
        if own and clock in own.column_names and pa.types.is_temporal(own[clock].type):
            times = own[clock].combine_chunks()  # It keeps its time zone.
        elif zone and order.dtype.kind == "M":
            times = pa.array(order, pa.timestamp(np.datetime_data(order.dtype)[0], zone))
        info = replace(info, id_name=self.keys.sequence, times=times)
        return replace(info if sorting is None else info.take(sorting), ids=ids)

    def keeps_order(self) -> bool:
        """Whether the frames are at the same rows as in the table."""
        starts = self.first_row + starts_of(self.runs.lengths)[:-1]
        return np.array_equal(self.runs.first_rows, starts) and self._found[1] is None

    @cached_property
    def _found(self) -> tuple[Part, np.ndarray | None, np.ndarray]:
        """The frames in the table's order, how to sort them, and their order values."""
        parts, owners, orders = zip(*starmap(self._found_in, self.parts), strict=True)
        frames, order = Part.joined(parts), np.concatenate(orders)
        if frames.n_rows != self.runs.lengths.sum():
            where = self.parts[0][0].place(0)
            raise InputError(f"{where}: the data has changed since it was opened; read it again")
        return frames, self._sorting(np.concatenate(owners), order, frames.place), order

    def _found_in(self, part: Part, first: int) -> tuple[Part, np.ndarray, np.ndarray]:
        """The frames in one part, and the owner and the order value of each."""
        runs = self.runs
        start, stop = runs.first_rows.min() - first, runs.last_rows.max() + 1 - first
        rows = np.arange(max(0, start), min(part.n_rows, stop))
        ids, order = self.keys.read(part.take(rows))
        owners = pc.index_in(ids, runs.ids).fill_null(-1).to_numpy()  # The first run of its id.
        is_own = owners >= 0
        if self.keys.gap is not None:  # The first and the last id may have runs in other blocks.
            last = pc.index_in(runs.ids[-1], runs.ids).as_py()
            is_own &= (owners > 0) | (order >= runs.earliest[0])
            is_own &= (owners < last) | (order <= runs.latest[-1])
        return part.take(rows[is_own]), owners[is_own], order[is_own]

    def _sorting(self, owners: np.ndarray, order: np.ndarray, place: Place) -> np.ndarray | None:
        """The order in which to put the frames, or None if they are in it."""
        rises = order[1:] > order[:-1] if self.keys.order else True
        if ((owners[1:] > owners[:-1]) | ((owners[1:] == owners[:-1]) & rises)).all():
            return None
        forward = np.argsort(owners, kind="stable")
        if not self.keys.order:
            return forward
        # A log may have its newest rows first.
        backward = len(owners) - 1 - np.argsort(owners[::-1], kind="stable")
        sorting, goes_on = np.lexsort((order, owners)), np.diff(owners[forward]) == 0
        name, in_order = " ".join(self.keys.order), order[sorting]
        for rows in (forward, backward):
            if is_log_order(times := order[rows], goes_on):
                return None if (np.diff(rows) > 0).all() else rows
            if fault := restart_of_clock(times, in_order, goes_on):
                row = rows[1 + np.argmax((times[1:] < times[:-1]) & goes_on)]
                raise InputError(f"{place(row)}, column {name!r}: {fault}")
        for at in np.flatnonzero((in_order[1:] == in_order[:-1]) & goes_on)[:1]:
            advice = (
                f" in sequence {self.runs.ids[owners[sorting[at]]].as_py()!r}; drop one of the rows"
                if self.keys.sequence
                else "; drop a row that is a copy. If there are several sequences, name the column "
                "that tells them apart (--sequence), and if each sensor has its own rows, give "
                "tag= and value= (--tag, --value)"
            )
            again, first = place(sorting[at + 1]), place(sorting[at])
            raise InputError(f"{again}: {name} {in_order[at]} repeats that of {first}{advice}")
        return sorting
