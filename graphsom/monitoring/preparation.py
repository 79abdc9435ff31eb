"""From a log's rows to the frames that a detector watches: evenly timed, with counters as rates."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from graphsom.data.dataset import Block, dense, starts_of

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
        pauses = np.diff(_as_numbers(times))[np.diff(sequences) == 0] if times is not None else []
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

    def positions(
        self, starts: np.ndarray, times: pd.Index | None, origin: pd.Index | None = None
    ) -> np.ndarray:
        """The frame of each row: the nearest tick of a clock that starts with its sequence.

        ``origin`` has the time at which each sequence started, if that is not its first row's.
        """
        if not self.interval or times is None:
            return np.arange(starts[-1])
        firsts = _as_numbers(times[starts[:-1]] if origin is None else origin)
        since_start = _as_numbers(times) - np.repeat(firsts, np.diff(starts))
        steps = np.diff(np.rint(since_start / self.interval)).clip(0, _LONGEST_GAP + 1)
        steps[starts[1:-1] - 1] = 1
        return starts_of(steps.astype(np.int64))

    def frames(
        self, rows: Block, positions: np.ndarray, hours: np.ndarray | None, width: int
    ) -> Block:
        """The rows at their `positions`, with empty frames between. Rows at one tick are averaged.

        If there are ``hours`` or new categories, two more columns follow the ``width`` that the
        detector knows: the hour, and the number of the row's new category, from 1.
        """
        assert rows.starts is not None
        values = dense(rows.values)
        if has_notes := hours is not None or values.shape[1] > width:
            values = np.c_[values, np.full(len(values), np.nan) if hours is None else hours]
        if not np.diff(positions).all():
            values = pd.DataFrame(values).groupby(positions).transform("mean").to_numpy()
        if has_notes:
            is_new = np.c_[np.zeros(len(values)), values[:, width:-1] > 0]
            values = np.c_[values[:, :width], np.floor(values[:, -1]), is_new.argmax(axis=1)]
        if not np.array_equal(positions, np.arange(len(positions))) or self.counters:
            values, given = np.full((positions[-1] + 1, values.shape[1]), np.nan), values
            values[positions] = given
        starts = np.append(0, np.append(positions[rows.starts[1:-1]], len(values)))
        for column, direction in self.counters.items():
            values[:, column] = _increments(values[:, column], starts, direction)
        return replace(rows, values=values, starts=starts)


def by_row(scores: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """For each row, the highest score of its frame and of the empty frames before it."""
    if len(scores) == len(positions) and np.diff(positions).all():
        return scores
    ticks, of_row = np.unique(positions, return_inverse=True)
    return np.maximum.reduceat(scores, np.append(0, ticks[:-1] + 1))[of_row]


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


def _as_numbers(times: pd.Index) -> np.ndarray:
    return times.as_unit("ns").asi8 if times.dtype.kind in "mM" else times.to_numpy(np.float64)


def _increments(readings: np.ndarray, starts: np.ndarray, direction: int) -> np.ndarray:
    """The rise per frame since the last reading. It is NaN at a reset, if the counter has any."""
    at, increments = np.flatnonzero(~np.isnan(readings)), np.full(len(readings), np.nan)
    rates = np.diff(readings[at]) / np.diff(at)
    follows = (np.diff(starts.searchsorted(at, "right")) == 0) & (rates * direction >= 0)
    # In single precision, a steady rate stays constant however large the readings grow.
    increments[at[1:][follows]] = rates[follows].astype(np.float32)
    return increments
