"""The latest rows of a sequence that is still growing."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from graphsom.data.dataset import Block
from graphsom.data.sequences import STEPS_IN_A_GAP
from graphsom.monitoring.logs import Tail, carried_forward
from graphsom.monitoring.preparation import hours_of, rows_around, with_notes
from graphsom.monitoring.scoring import Scorer

Time: TypeAlias = pd.Timestamp | pd.Timedelta | float
Event = dict[str, Any]
"""What is known of an alarm or a stay, under the names of a table's columns. Times are numbers."""
_NONE = partial(np.empty, 0, np.int64)
_MAX_GAPS = 1024


@dataclass
class Feed:
    """Rows `with_notes`, each with its frame on the even clock and its time.

    Attributes
    ----------
    times, start, last
        The times of the rows, of the sequence's first row and of the latest row, `as_numbers`.
        Without a clock they are row numbers.
    clock
        Any time of the log, which gives the type and the zone of them all; None if it has none.
    n_rows
        How many rows have come in all.
    gaps
        The times on either side of the latest gaps, in turn. No row has come in between.
    """

    rows: np.ndarray = field(default_factory=_NONE)
    positions: np.ndarray = field(default_factory=_NONE)
    times: np.ndarray = field(default_factory=_NONE)
    start: float = 0
    last: float = -1
    clock: Time | None = None
    n_rows: int = 0
    gaps: np.ndarray = field(default_factory=_NONE)

    @property
    def first_row(self) -> int:
        """The number of the first row that is held."""
        return self.n_rows - len(self.rows)

    def is_timed(self, scorer: Scorer) -> bool:
        """Whether the times decide which frame a row is."""
        return self.clock is not None and scorer.preparation.interval > 0

    def extend(self, values: np.ndarray, times: np.ndarray | None, scorer: Scorer) -> None:
        """Add rows, with a column for each new category. Without times they are evenly spaced."""
        interval, width = scorer.preparation.interval, len(scorer.scaling.centre)
        is_timed, steps = self.is_timed(scorer), np.ones(len(values), np.int64)
        if times is None:
            spacing = interval if is_timed else 1
            times = self.last + (steps.cumsum() * spacing).astype(self.times.dtype)
        if is_first := not len(self.rows):
            self.start, self.rows = times[0].item(), np.empty((0, width + 2))
        if is_timed:
            since_start = np.append(times[0] if is_first else self.last, times) - self.start
            steps = scorer.preparation.steps(since_start)
        steps[0] = 0 if is_first else steps[0] + self.positions[-1]
        hours = hours_of(as_times(times, self.clock)) if scorer.has_clock else None
        noted = with_notes(values, np.full(len(values), np.nan) if hours is None else hours, width)
        self.rows = np.concatenate([self.rows, noted])
        self.positions = np.concatenate([self.positions, steps.cumsum()])
        self.times = np.concatenate([self.times, times])
        if self.clock is not None and (self.n_rows or len(times) > 1):
            self._note_gaps(np.append(self.last, times) if self.n_rows else times, interval)
        self.last, self.n_rows = times[-1].item(), self.n_rows + len(values)

    def _note_gaps(self, times: np.ndarray, interval: float) -> None:
        pauses = times[1:] - times[:-1]
        usual = interval or np.median(np.append(pauses, np.diff(self.times)))
        if len(at := np.flatnonzero(pauses > STEPS_IN_A_GAP * usual)):
            self.gaps = np.append(self.gaps, times[at[:, None] + (0, 1)])[-2 * _MAX_GAPS :]

    def gap_with(self, times: np.ndarray | None) -> int | None:
        """The place in ``gaps`` of the gap into which these rising times show the clock to return.

        A clock that ran ahead can do so only until it has run for as long as the gap lasts.
        """
        if times is None or times[0] >= self.last:
            return None
        places = self.gaps.searchsorted(times)
        is_inside = (places % 2 == 1) & ~np.isin(times, self.gaps)
        if not is_inside.any():
            return None
        at = int(places[is_inside][0]) - 1
        lengths = np.diff(self.gaps[at:], append=self.last)  # Of gaps and runs, in turn.
        return at if lengths[1::2].sum() < lengths[0] else None

    def tail(self, scorer: Scorer) -> Tail:
        """The rows as frames on the even clock."""
        rows, first = Block(self.rows, starts=np.array([0, len(self.rows)])), int(self.positions[0])
        frames = scorer.preparation.frames(rows, self.positions - first, len(scorer.scaling.centre))
        return Tail(frames.values, first)

    def forget(self, frame: int) -> None:
        """Let go of the rows that no frame from this one on needs."""
        # One more row stays, from which a counter's first increment is taken.
        gone = max(0, int(self.positions.searchsorted(frame)) - 2)
        self.rows = carried_forward(self.rows[:gone], self.rows[gone:])
        self.positions, self.times = self.positions[gone:], self.times[gone:]

    def are_new(self, values: np.ndarray, times: np.ndarray | None) -> np.ndarray:
        """Which of some rows are later than all so far, or as late as the last and no copy."""
        if times is None or not self.n_rows:
            return np.ones(len(values), bool)
        is_new = times > self.last
        for row in np.flatnonzero(times == self.last) if len(self.rows) else ():
            held = self.rows[self.times == self.last, :-2]
            given = values[row, : held.shape[1]]
            is_new[row] = not any(np.array_equal(each, given, equal_nan=True) for each in held)
        return is_new

    def start_of(self, frame: int) -> Event:
        """The time and the row at which an interval from this frame on starts, if they are held."""
        if frame < self.positions[0]:
            return {}
        row = int(rows_around(self.positions, frame, frame)[0])
        return {"start": self.times[row].item(), "first_row": self.first_row + row}

    def stop_of(self, frame: int) -> Event:
        """The time and the row at which an interval up to this frame stops."""
        row = int(rows_around(self.positions, frame, frame)[1])
        return {"stop": self.times[row].item(), "last_row": self.first_row + row}


def as_times(numbers: np.ndarray, clock: Time | None) -> pd.Index:
    """The inverse of `as_numbers`, for times like this one."""
    if isinstance(clock, pd.Timestamp):
        return pd.DatetimeIndex(numbers.astype(np.int64), tz=clock.tz)
    return pd.to_timedelta(numbers) if isinstance(clock, pd.Timedelta) else pd.Index(numbers)
