"""From a log's rows to the frames that a detector watches: evenly timed, with counters as rates."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from graphsom.data.dataset import Block, starts_of

# A longer gap in the rows is shortened to this many empty frames, which is enough for an alarm.
_LONGEST_GAP = 32
# So many days or weeks show what is normal at each hour, even when one of them is held out.
_CYCLES = 4
# A counter moves one way this often. It is reset at most once in so many moves, and far.
_COUNTER_MOVES, _MOVES_PER_RESET = 100, 20


@dataclass(frozen=True, eq=False)
class Preparation:
    """What is done to the rows before they are scaled.

    Attributes
    ----------
    interval
        The usual time from one row to the next, in the order column's unit or in nanoseconds.
        It is 0 if the training log had no times.
    counters
        The position of each counter, and its direction, 1 or -1, if it is ever reset, or else 0.
    """

    interval: float
    counters: dict[int, int]

    @classmethod
    def fit(cls, sample: Block, times: pd.Index | None) -> Preparation:
        """Find the interval and the counters of some sequences."""
        assert sample.starts is not None
        sequences = np.repeat(np.arange(len(sample.starts) - 1), np.diff(sample.starts))
        pauses = np.diff(as_numbers(times))[np.diff(sequences) == 0] if times is not None else []
        interval = 0.0
        if len(pauses) and (median := np.quantile(pauses, 0.5, method="lower")) > 0:
            # The median of a jittery clock is a little off, and the error would add up.
            interval = float(np.mean(pauses, where=np.abs(pauses - median) < median / 2))
        counters = {}
        for column, values in enumerate(sample.values.T):
            known = ~np.isnan(values)
            steps = np.diff(values[known])[np.diff(sequences[known]) == 0]
            direction = 1 if np.sum(steps > 0) > np.sum(steps < 0) else -1
            moves, resets = (np.abs(steps[steps * way > 0]) for way in (direction, -direction))
            is_seldom_reset = len(moves) >= max(_COUNTER_MOVES, _MOVES_PER_RESET * len(resets))
            if is_seldom_reset and np.all(resets > _MOVES_PER_RESET / 2 * np.median(moves)):
                counters[column] = direction * bool(len(resets))
        return cls(interval, counters)

    def positions(self, starts: np.ndarray, times: pd.Index | None) -> np.ndarray:
        """The frame of each row: the nearest tick of a clock that starts with its sequence."""
        if not self.interval or times is None:
            return np.arange(starts[-1])
        numbers = as_numbers(times)
        steps = self.steps(numbers - np.repeat(numbers[starts[:-1]], np.diff(starts)))
        steps[starts[1:-1] - 1] = 1
        return starts_of(steps)

    def steps(self, since_start: np.ndarray) -> np.ndarray:
        """How many frames each row lies after the one before, from the rows' times."""
        steps = np.diff(np.rint(since_start / self.interval))
        return steps.clip(0, _LONGEST_GAP + 1).astype(np.int64)

    def frames(self, rows: Block, positions: np.ndarray, width: int) -> Block:
        """The rows at their `positions`, with empty frames between. Rows at one tick are averaged.

        The rows have ``width`` columns, and may come `with_notes`.
        """
        assert rows.starts is not None
        values, steps = rows.values, positions[1:] - positions[:-1]
        if not steps.all():
            by_tick = pd.DataFrame(values).groupby(positions)
            means, greatest = (by_tick.transform(how).to_numpy() for how in ("mean", "max"))
            values = np.c_[means[:, :width], greatest[:, width:]]
        if (steps != 1).any() or self.counters:
            values, given = np.full((positions[-1] + 1, values.shape[1]), np.nan), values
            values[positions] = given
        starts = np.append(0, np.append(positions[rows.starts[1:-1]], len(values)))
        for column, direction in self.counters.items():
            values[:, column] = _increments(values[:, column], starts, direction)
        return replace(rows, values=values, starts=starts)


def with_notes(rows: np.ndarray, hours: np.ndarray | None, width: int) -> np.ndarray:
    """The ``width`` columns that a detector knows, and two more if there are hours or others.

    The two are the hour, and which of the other columns marks the row's new category, from 1.
    """
    if hours is None and rows.shape[1] == width:
        return rows
    noted = np.zeros((len(rows), width + 2))
    noted[:, :width], noted[:, width] = rows[:, :width], np.nan if hours is None else hours
    if rows.shape[1] > width:
        noted[:, -1] = (is_new := rows[:, width:] > 0).any(axis=1) + is_new.argmax(axis=1)
    return noted


def by_row(scores: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """For each row, the highest score of its frame and of the empty frames before it."""
    if len(scores) == len(positions) and np.diff(positions).all():
        return scores
    ticks, of_row = np.unique(positions, return_inverse=True)
    return np.maximum.reduceat(scores, np.append(0, ticks[:-1] + 1))[of_row]


def rows_around(
    positions: np.ndarray, first: np.ndarray | int, last: np.ndarray | int
) -> tuple[np.ndarray, np.ndarray]:
    """The first and last row of some frames. A gap runs from the row before it to the row after."""
    before = positions[positions.searchsorted(first, "right") - 1]
    after = positions[positions.searchsorted(last)]
    return positions.searchsorted(before), positions.searchsorted(after, "right") - 1


def hours_of(times: pd.Index | None) -> np.ndarray | None:
    """The hour of each time by the local clock, counted from a Monday, if the times are dates."""
    if not isinstance(times, pd.DatetimeIndex):
        return None
    return np.asarray((times.tz_localize(None) - pd.Timestamp("1970-01-05")) // pd.Timedelta("1h"))


def hours_in_cycle(hours: np.ndarray) -> int:
    """168 if a log has most of its hours of the week in four weeks, 24 for four days, or else 0."""
    seen = np.unique(hours[~np.isnan(hours)])
    for cycle in (168, 24) if len(seen) else ():
        if np.median(np.unique(seen % cycle, return_counts=True)[1]) >= _CYCLES:
            return cycle
    return 0


def as_numbers(times: pd.Index) -> np.ndarray:
    """Instants and durations in nanoseconds, and other times as they are."""
    return times.as_unit("ns").asi8 if times.dtype.kind in "mM" else times.to_numpy()


def _increments(readings: np.ndarray, starts: np.ndarray, direction: int) -> np.ndarray:
    """The rise per frame since the last reading. It is NaN at a reset, if the counter has any."""
    at, increments = np.flatnonzero(~np.isnan(readings)), np.full(len(readings), np.nan)
    rates = np.diff(readings[at]) / np.diff(at)
    follows = (np.diff(starts.searchsorted(at, "right")) == 0) & (rates * direction >= 0)
    # In single precision, a steady rate stays constant however large the readings grow.
    increments[at[1:][follows]] = rates[follows].astype(np.float32)
    return increments
