"""The scores of an anomaly detector, while the frames arrive."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from graphsom.data.dataset import Block
from graphsom.data.schema import Schema
from graphsom.engine import one_blas_thread
from graphsom.errors import InputError
from graphsom.io.reading import read_timed_frames
from graphsom.monitoring.logs import carried_forward, times_of
from graphsom.monitoring.preparation import by_row
from graphsom.monitoring.scoring import Scorer, delay_of
from graphsom.typing import TableLike


class ScoreStream:
    """Scores one sequence after another, each in portions. `AnomalyDetector.stream` makes one.

    The scores are those of `AnomalyDetector.novelty` to rounding, however the frames are cut into
    portions. Memory does not grow with their number. A frame without values is a frame like any
    other: the stream goes on through it, and a run of them raises an alarm. If the training log had
    times, so should all the frames of a sequence; without, they are taken to be evenly spaced.

    Attributes
    ----------
    delay : int
        How many more frames must come before a frame gets its score.
    """

    def __init__(self, scorer: Scorer, schema: Schema) -> None:
        self.delay = delay_of(scorer.longest)
        self._scorer, self._schema = scorer, schema
        self._begin()

    def _begin(self) -> None:
        # The rows that are still held, with one more column that marks a new category.
        self._rows = np.empty((0, len(self._scorer.scaling.centre) + 1))
        self._times: pd.Index | None = None
        self._origin: pd.Index | None = None
        self._n_scored = self._first_position = 0

    @property
    def pending(self) -> int:
        """How many frames are waiting for their scores."""
        return len(self._rows) - self._n_scored

    def push(self, frames: TableLike | Mapping[str, float]) -> np.ndarray:
        """Take the next frame or frames. If they are refused, the stream is as it was.

        Parameters
        ----------
        frames
            In the user's units: an array or a table, or for one frame a list or a dict.

        Returns
        -------
        array
            The scores that are now due, oldest first; empty until over ``delay`` frames have come.
        """
        is_timed = self._scorer.preparation.interval > 0
        given, order = read_timed_frames(frames, self._schema, is_timed)
        known, new = np.hsplit(given, [self._rows.shape[1] - 1])
        given, times = np.c_[known, np.nansum(new, axis=1)], times_of(order)
        if times is not None and self._times is not None and times[0] < self._times[-1]:
            raise InputError(f"the time of row 0, {times[0]}, is before {self._times[-1]}")
        if not len(given):
            return np.empty(0)
        if times is not None and not len(self._rows):
            self._origin, self._times = times[:1], times[:0]
        self._times = None if self._times is None or times is None else self._times.append(times)
        self._rows = np.concatenate([self._rows, given])
        return self._score(self.delay)

    def finish(self) -> np.ndarray:
        """End the sequence, so that the next push starts a new one.

        Returns
        -------
        array
            The scores of the `pending` frames, oldest first.
        """
        scores = self._score(0) if self.pending else np.empty(0)
        self._begin()
        return scores

    def _score(self, delay: int) -> np.ndarray:
        """Score the rows that are so far back, and let go of those that no later score needs."""
        scorer, rows = self._scorer, Block(self._rows, starts=np.array([0, len(self._rows)]))
        positions = scorer.preparation.positions(np.asarray(rows.starts), self._times, self._origin)
        positions += self._first_position
        due = slice(self._n_scored, int(positions.searchsorted(positions[-1] - delay, "right")))
        if due.stop <= due.start:
            return np.empty(0)
        with one_blas_thread():
            scores = scorer.scores_of(scorer.prepared(rows, positions, self._times))
        # Windows, and the blocks of `Frames.moving_max`, stay in place only if whole blocks go.
        block = max(1, scorer.longest // 8)
        kept_from = (positions[due.stop - 1] - scorer.margin) // block * block
        # One more row stays, from which a counter's first increment is taken.
        gone = max(0, int(positions.searchsorted(kept_from, "right")) - 2)
        self._rows = carried_forward(self._rows[:gone], self._rows[gone:])
        self._times = None if self._times is None else self._times[gone:]
        self._n_scored, self._first_position = due.stop - gone, int(positions[gone] % block)
        return by_row(scores, positions)[due]
