"""The scores of an anomaly detector, while the frames arrive."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from graphsom.data.schema import Schema
from graphsom.engine import one_blas_thread
from graphsom.io.reading import read_frames
from graphsom.monitoring.logs import Chunk, carried_forward
from graphsom.monitoring.scoring import Scorer, delay_of
from graphsom.typing import TableLike

_MAX_AT_ONCE = 2**14


class ScoreStream:
    """Scores one sequence after another, each in portions. `AnomalyDetector.stream` makes one.

    The scores are those of `AnomalyDetector.novelty` to rounding, however the frames are cut into
    portions. Memory does not grow with their number. A frame without values is a frame like any
    other: the stream goes on through it, and a run of them raises an alarm.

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
        self._frames = np.empty((0, len(self._scorer.scaling.centre)))
        self._n_scored = 0  # Of the frames that are still held.

    @property
    def pending(self) -> int:
        """How many frames are waiting for their scores."""
        return len(self._frames) - self._n_scored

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
        given, scores = read_frames(frames, self._schema), [np.empty(0)]
        for first in range(0, len(given), _MAX_AT_ONCE):
            self._frames = np.concatenate([self._frames, given[first : first + _MAX_AT_ONCE]])
            scores.append(self._score(self.pending - self.delay))
        return np.concatenate(scores)

    def finish(self) -> np.ndarray:
        """End the sequence, so that the next push starts a new one.

        Returns
        -------
        array
            The scores of the `pending` frames, oldest first.
        """
        scores = self._score(self.pending)
        self._begin()
        return scores

    def _score(self, count: int) -> np.ndarray:
        """Score the next frames, and let go of those that no later score depends on."""
        if count <= 0:
            return np.empty(0)
        frames, own = self._frames, slice(self._n_scored, self._n_scored + count)
        with one_blas_thread():
            scores = self._scorer.scores(Chunk(frames, np.array([0, len(frames)]), own, 0))
        # Windows, and the blocks of `Frames.moving_max`, stay in place only if whole blocks go.
        block = max(1, self._scorer.longest // 8)
        gone = max(0, own.stop - self._scorer.margin) // block * block
        self._frames, self._n_scored = (
            carried_forward(frames[:gone], frames[gone:]),
            own.stop - gone,
        )
        return scores
