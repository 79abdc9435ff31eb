"""Gather the frames of each sequence into one block, from whichever parts of a table hold them.

A pass over the sequence and order columns finds the sequences; only a line for each comes back.
Each block then reads the rows that its sequences span, and keeps its own.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.data.dataset import Block, Place, RowInfo, check_values, starts_of, with_first_rows
from graphsom.engine import Partitions
from graphsom.errors import InputError, listed
from graphsom.io.metadata import InfoColumns
from graphsom.io.table import (
    Features,
    Part,
    Table,
    column_of,
    columns_of,
    numbered_ids,
    place_among,
    shifted,
)
from graphsom.io.times import (
    exceeds,
    has_twelve_hours,
    has_zone,
    is_log_order,
    order_of,
    passes_midnight,
    starts_again,
)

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

    def order_in(self, rows: pa.Table, place: Place) -> np.ndarray:
        """The order value of each of some rows."""
        return order_of(rows.select(self.order), place, self.time_format, isinstance(self.gap, str))


@dataclass(frozen=True)
class Runs:
    """Sets of frames that belong together: in the end, the sequences.

    Attributes
    ----------
    owners, ids
        The value of the sequence column for each run, as a position in ``ids``.
    earliest, latest
        The least and the greatest order value, if there are gaps to cut at.
    first_rows, last_rows
        The rows of the table between which its frames lie.
    """

    owners: np.ndarray
    ids: pa.Array
    earliest: np.ndarray
    latest: np.ndarray
    lengths: np.ndarray
    first_rows: np.ndarray
    last_rows: np.ndarray

    def merged(self, gap: float | str | None) -> "Runs":
        """Join the runs that have one owner and no gap between them, and put them in order."""
        by_start = np.lexsort((self.earliest, self.owners))
        owners, earliest = self.owners[by_start], self.earliest[by_start]
        is_new = owners[1:] != owners[:-1]
        latest = earliest
        if gap is not None:
            # Intervals leave a gap exactly where the n-th end comes before the next start.
            latest = self.latest[np.lexsort((self.latest, self.owners))]
            is_new |= exceeds(latest[:-1], earliest[1:], gap) & (earliest[1:] > latest[:-1])
        firsts = np.flatnonzero(np.concatenate(([True], is_new)))
        return Runs(
            owners[firsts],
            self.ids,
            earliest[firsts],
            latest[np.append(firsts[1:], len(owners)) - 1],
            np.add.reduceat(self.lengths[by_start], firsts),
            np.minimum.reduceat(self.first_rows[by_start], firsts),
            np.maximum.reduceat(self.last_rows[by_start], firsts),
        )

    def names(self, keys: KeyColumns) -> pa.Array:
        """The id of each sequence. The pieces of "a" between gaps are "a#0", "a#1" and so on."""
        if keys.sequence is None:
            return pa.array(np.arange(len(self.owners)))
        if keys.gap is None:
            return self.ids
        pieces = np.arange(len(self.owners)) - np.searchsorted(self.owners, self.owners)
        text = [self.ids.take(self.owners).cast(pa.string()), pa.array(pieces).cast(pa.string())]
        return pc.binary_join_element_wise(*text, "#")


@dataclass(frozen=True)
class BlockPlan:
    """The consecutive sequences that make one block, and where to look for their frames."""

    names: pa.Array
    lengths: np.ndarray
    first_row: int
    ids: pa.Array
    earliest: np.number | np.datetime64
    latest: np.number | np.datetime64
    rows: range
    part_starts: np.ndarray


@dataclass(frozen=True)
class Job:
    """A plan and the parts that hold its frames, which are looked for once."""

    plan: BlockPlan
    parts: Sequence[Part]
    keys: KeyColumns

    @cached_property
    def found(self) -> tuple[list[tuple[Part, np.ndarray]], np.ndarray | None, np.ndarray, Place]:
        """The plan's rows in each part, how to sort them, their order values and places."""
        return _collect(self.plan, self.parts, self.keys)

    def batches(self, names: list[str]) -> Iterator[pa.Table]:
        """Some columns of the plan's rows, as the table has them."""
        return chain.from_iterable(_rows_at(part, names, rows) for part, rows in self.found[0])


def find_sequences(table: Table, keys: KeyColumns) -> Runs:
    """Find the sequences of a table, in order of first appearance."""
    parts = with_first_rows(table.parts, table.part_rows)
    return parts.map(_runs_of_part, keys).reduce(partial(_joined, keys.gap))


def plan_blocks(
    table: Table, runs: Runs, keys: KeyColumns, row_bytes: int
) -> tuple[Partitions[Job], list[int]]:
    """For each block, its `BlockPlan` and the parts to read; and the rows of each block."""
    starts, part_starts = starts_of(runs.lengths), starts_of(table.part_rows)

    def parts_between(first: int, stop: int) -> range:
        bounds = runs.first_rows[first:stop].min(), runs.last_rows[first:stop].max()
        low, high = np.searchsorted(part_starts, bounds, side="right")
        return range(low - 1, high)

    cuts = np.unique(np.searchsorted(starts, part_starts))
    n_parts, n_reads = len(table.parts), sum(len(parts_between(*pair)) for pair in pairwise(cuts))
    if n_reads > _TOLERABLE_READS * n_parts:
        n_blocks = min(n_parts, max(4, starts[-1] * row_bytes // _SCATTERED_BLOCK_BYTES + 1))
        cuts = np.unique(np.searchsorted(starts, starts[-1] * np.arange(n_blocks + 1) // n_blocks))
    names = runs.names(keys)
    groups = [parts_between(*pair) for pair in pairwise(cuts)]
    plans = [
        BlockPlan(
            # `take` copies; a slice would carry every id to every worker.
            names.take(np.arange(first, stop)),
            runs.lengths[first:stop],
            int(starts[first]),
            runs.ids.take(np.arange(runs.owners[first], runs.owners[stop - 1] + 1)),
            runs.earliest[first],
            runs.latest[stop - 1],
            range(runs.first_rows[first:stop].min(), runs.last_rows[first:stop].max() + 1),
            part_starts[group.start : group.stop],
        )
        for (first, stop), group in zip(pairwise(cuts), groups, strict=True)
    ]
    jobs = Partitions(plans).zip(table.parts.group(groups)).map(_job, keys)
    return jobs if table.lazy else jobs.computed(), np.diff(starts[cuts]).tolist()


def _job(planned: tuple[BlockPlan, Sequence[Part]], keys: KeyColumns) -> Job:
    return Job(*planned, keys)


def block_of(job: Job, features: Features) -> Block:
    """The frames of a plan's sequences."""
    plan, (_, sorting, _, place) = job.plan, job.found
    values = np.empty((plan.lengths.sum(), len(features.names)), features.dtype)
    # Each batch goes straight to its places, so that the block is never held twice.
    places = None if sorting is None else np.argsort(sorting)
    has_missing, first = False, 0
    for rows in job.batches(list(features.sources)):
        frames = features.matrix([rows], rows.num_rows, shifted(place, first))
        has_missing |= check_values(frames, place, features.names, first)
        span = slice(first, first + len(frames))
        values[span if places is None else places[span]] = frames
        first = span.stop
    return Block(values, plan.first_row, has_missing, starts_of(plan.lengths))


def info_of(job: Job, info_columns: InfoColumns, index: str | None) -> RowInfo:
    """The ids, labels, metadata and times of the frames of a plan's sequences.

    Without an order, a data frame's ``index`` of times gives theirs.
    """
    plan, keys = job.plan, job.keys
    ids = plan.names.take(np.repeat(np.arange(len(plan.lengths)), plan.lengths))
    if not info_columns.own and info_columns.joined_columns is None:
        return RowInfo(ids, id_name=keys.sequence)
    names = list(dict.fromkeys([*info_columns.own, *keys.names[:1]]))
    _, sorting, order, _ = job.found
    rows = pa.concat_tables(job.batches(names))
    rows = rows if sorting is None else rows.take(sorting)
    owners = None if keys.sequence is None else rows[keys.sequence].combine_chunks()
    info = info_columns.info(ids, keys.sequence, rows, owners)
    clock = keys.order[0] if len(keys.order) == 1 else index
    if clock in names and pa.types.is_temporal(rows[clock].type):  # It keeps its time zone.
        return replace(info, times=rows[clock].combine_chunks())
    if keys.order:
        times = pa.array(order if sorting is None else order[sorting])
        if clock in names and pa.types.is_timestamp(times.type) and has_zone(rows[clock]):
            times = times.cast(pa.timestamp(times.type.unit, "UTC"))
        return replace(info, times=times)
    return info


def keeps_order(job: Job) -> bool:
    """Whether a plan's frames are at the very rows at which the table has them."""
    plan = job.plan
    in_place = plan.rows == range(plan.first_row, plan.first_row + plan.lengths.sum())
    return in_place and job.found[1] is None


def _runs_of_part(job: tuple[Part, int], keys: KeyColumns) -> Runs:
    part, first = job
    n_rows = len(part)
    owners, ids, order = np.zeros(n_rows, np.int32), pa.array([0]), np.zeros(n_rows, np.int8)
    if keys.sequence is not None:
        owners, ids = numbered_ids(column_of(part, keys.sequence), keys.sequence, part.place)
    if keys.gap is not None:
        order = keys.order_in(columns_of(part, keys.order), part.place)
    rows = np.arange(first, first + n_rows)
    return Runs(owners, ids, order, order, np.ones(n_rows, np.int64), rows, rows).merged(keys.gap)


def _joined(gap: float | str | None, first: Runs, second: Runs) -> Runs:
    encoded = pa.concat_arrays([first.ids, second.ids]).dictionary_encode()
    renumbered = encoded.indices.to_numpy()[len(first.ids) :]
    fields = ("earliest", "latest", "lengths", "first_rows", "last_rows")
    return Runs(
        np.concatenate((first.owners, renumbered[second.owners])),
        encoded.dictionary,
        *(np.concatenate((getattr(first, name), getattr(second, name))) for name in fields),
    ).merged(gap)


def _collect(
    plan: BlockPlan, parts: Sequence[Part], keys: KeyColumns
) -> tuple[list[tuple[Part, np.ndarray]], np.ndarray | None, np.ndarray, Place]:
    pieces, owners, orders, sources = [], [], [], []
    for part, first in zip(parts, plan.part_starts.tolist(), strict=True):
        rows = np.arange(max(0, plan.rows.start - first), min(len(part), plan.rows.stop - first))
        own, order, mine = _find_frames(plan, part, keys, rows)
        if len(mine):
            pieces.append((part, mine))
            owners.append(own)
            orders.append(order)
            sources.append(mine + first)
    source = np.concatenate(sources)
    places = [part.place for part in parts]

    def place(row: int) -> str:
        return place_among(places, plan.part_starts, source[row])

    if len(source) != plan.lengths.sum():
        raise InputError(f"{place(0)}: the data has changed since it was opened; read it again")
    order = np.concatenate(orders)
    sorting = _sorting(np.concatenate(owners), order, plan, keys, place)
    return pieces, sorting, order, place


def _find_frames(
    plan: BlockPlan, part: Part, keys: KeyColumns, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of consecutive rows of a part, those that are the plan's: owner, order value and row."""
    owners, order = np.zeros(len(rows), np.int32), np.zeros(len(rows), np.int8)
    if not keys.names:
        return owners, order, rows
    cells = pa.concat_tables(_rows_at(part, keys.names, rows))
    if keys.sequence is not None:
        owners = pc.index_in(cells[keys.sequence], plan.ids).fill_null(-1).to_numpy()
    if keys.order:
        order = keys.order_in(cells, shifted(part.place, rows[0]))
    is_mine = owners >= 0
    if keys.gap is not None:
        is_mine &= (owners > 0) | (order >= plan.earliest)
        is_mine &= (owners < len(plan.ids) - 1) | (order <= plan.latest)
    return owners[is_mine], order[is_mine], rows[is_mine]


def _rows_at(part: Part, names: list[str], rows: np.ndarray) -> Iterator[pa.Table]:
    """Some rows of a part, given in ascending order. It is read no further than the last."""
    first = 0
    for batch in part.batches(names):
        low, high = np.searchsorted(rows, (first, first + batch.num_rows))
        local = rows[low:high] - first
        if len(local):
            is_run = 2 * len(local) > batch.num_rows and local[-1] - local[0] == len(local) - 1
            yield batch.slice(local[0], len(local)) if is_run else batch.take(local)
        first += batch.num_rows
        if high == len(rows):
            return


def _sorting(
    owners: np.ndarray, order: np.ndarray, plan: BlockPlan, keys: KeyColumns, place: Place
) -> np.ndarray | None:
    """The order in which to put frames, or None if they are in it."""
    rises = order[1:] > order[:-1] if keys.order else True
    if ((owners[1:] > owners[:-1]) | ((owners[1:] == owners[:-1]) & rises)).all():
        return None
    if not keys.order:
        return np.argsort(owners, kind="stable")
    # A log may have its newest rows first.
    forward = np.argsort(owners, kind="stable")
    backward = len(owners) - 1 - np.argsort(owners[::-1], kind="stable")
    sorting, goes_on = np.lexsort((order, owners)), np.diff(owners[forward]) == 0
    for rows in (forward, backward):
        if is_log_order(order[rows], goes_on):
            return None if (np.diff(rows) > 0).all() else rows
        _stop_if_clock_falls_back(order, rows, sorting, goes_on, keys, place)
    owners, order = owners[sorting], order[sorting]
    repeats = np.flatnonzero((owners[1:] == owners[:-1]) & (order[1:] == order[:-1]))
    if len(repeats):
        at = repeats[0]
        if keys.sequence is None:
            within = (
                "; if there are several sequences, name the column that tells them apart "
                "(--sequence), and if each sensor has its own rows, give tag= and value= "
                "(--tag, --value)"
            )
        else:
            within = f" in sequence {plan.ids[owners[at]].as_py()!r}"
        raise InputError(
            f"{place(sorting[at + 1])}: {' '.join(keys.order)} {order[at]} repeats that of "
            f"{place(sorting[at])}{within}"
        )
    return sorting


def _stop_if_clock_falls_back(
    order: np.ndarray,
    rows: np.ndarray,
    sorting: np.ndarray,
    goes_on: np.ndarray,
    keys: KeyColumns,
    place: Place,
) -> None:
    """Refuse to sort ``rows`` that are in order already, although their clock says otherwise."""
    times = order[rows]
    if passes_midnight(times, goes_on):
        raise InputError(
            f"the times of day in {listed(keys.order)} pass midnight; name the date too, as in "
            "order=['date', 'time'] (--order date,time)"
        )
    if has_twelve_hours(times, goes_on):
        fault = "goes on from 12 to 1, like a clock without AM and PM; write it with 24 hours"
    elif starts_again(times, order[sorting], goes_on):
        fault = (
            "starts again, and sorting would mix its runs; name a column that tells them apart "
            "as sequence= (--sequence), or sort the table if they do belong together"
        )
    else:
        return
    row = rows[1 + np.argmax((times[1:] < times[:-1]) & goes_on)]
    raise InputError(f"{place(row)}, column {listed(keys.order)}: the order {fault}")
