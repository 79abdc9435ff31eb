"""The scores of an anomaly detector, while the frames arrive."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from graphsom.data.schema import Schema
from graphsom.engine import one_blas_thread
from graphsom.errors import InputError
from graphsom.io.reading import read_timed_frames
from graphsom.monitoring.feed import Feed, as_times
from graphsom.monitoring.logs import times_of
from graphsom.monitoring.preparation import as_numbers, by_row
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
        self._feed, self._n_scored = Feed(), 0

    @property
    def pending(self) -> int:
        """How many frames are waiting for their scores."""
        return self._feed.n_rows - self._n_scored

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
        scorer, feed = self._scorer, self._feed
        rows, order = read_timed_frames(frames, self._schema, scorer.preparation.interval > 0)
        if not len(rows):
            return np.empty(0)
        if (times := times_of(order)) is not None and not feed.n_rows:
            feed.clock = times[0]
        numbers = None if times is None or feed.clock is None else as_numbers(times)
        if numbers is not None and feed.n_rows and numbers[0] < feed.last:
            first, last = as_times(np.array([numbers[0], feed.last]), feed.clock)
            raise InputError(f"the time of row 0, {first}, is before {last}")
        feed.extend(rows, numbers, scorer)
        return self._score(self.delay)

    def finish(self) -> np.ndarray:
        """End the sequence, so that the next push starts a new one.

        Returns
        -------
        array
            The scores of the `pending` frames, oldest first.
        """
        scores = self._score(0) if self.pending else np.empty(0)
        self._feed, self._n_scored = Feed(), 0
        return scores

    def _score(self, delay: int) -> np.ndarray:
        """Score the rows that are so far back, and let go of those that no later score needs."""
        scorer, feed = self._scorer, self._feed
        positions, first = feed.positions, len(feed.positions) - self.pending
        due = positions[first : positions.searchsorted(positions[-1] - delay, "right")]
        if not len(due):
            return np.empty(0)
        # A row also answers for the empty frames before it.
        since = min(positions[first - 1] + 1, due[0]) if self._n_scored else 0
        with one_blas_thread():
            scores = scorer.scores_of(feed.tail(scorer).chunks(since, due[-1] + 1, scorer.margin))
        feed.forget(due[-1] - 2 * scorer.margin)
        self._n_scored += len(due)
        return by_row(scores, due - since)
