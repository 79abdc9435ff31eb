"""Three ways to describe the window around a frame, at time scales that double."""

from itertools import pairwise

import numpy as np

from graphsom.data.dataset import Block

_POINTS = 9
_WIDEST_SPACING = 64
# In standard deviations. Less than this is rounding, and beyond that all is equally odd.
_LEAST_CHANGE, _FURTHEST = 1e-6, 1e4
_LEVEL_WEIGHT, _ROUGHNESS_WEIGHT = 1.5, 0.5
#: How many numbers each view has for a column: shape, change and roughness.
VIEW_WIDTHS = (_POINTS, _POINTS - 1, _POINTS // 2 + 1)


def spacings_for(length: float) -> list[int]:
    """The frames between a window's points, at each time scale that fits such a sequence."""
    widest = min(max(length / (_POINTS - 1), 1), _WIDEST_SPACING)
    return [2**power for power in range(int(widest).bit_length())]


class Windows:
    """The sequences of a block, ready to be cut into windows of some of their columns.

    A sequence's first and last frames stand in for those beyond its ends.

    Attributes
    ----------
    first, last
        For each frame, the first and the last frame of its sequence.
    """

    def __init__(self, block: Block, columns: np.ndarray) -> None:
        assert block.starts is not None
        lengths = np.diff(block.starts)
        self.first = np.repeat(block.starts[:-1], lengths)
        self.last = np.repeat(block.starts[1:] - 1, lengths)
        values = block.values.take(columns, axis=1).clip(-_FURTHEST, _FURTHEST).astype(np.float32)
        if block.has_missing:
            _bridge_holes(values, block.starts)
        self._means = {1: values}

    def views(self, centres: np.ndarray, spacing: int) -> list[np.ndarray]:
        """Three rows for the window around each of these frames.

        *Shape* is the means of nine cells, and *change* the steps between them. Both are
        standardized, and so say nothing of size. *Roughness* has the size: the logarithms of the
        steps between nine single frames, two steps at a time, and then those frames' mean.
        """
        points = centres + spacing * (np.arange(_POINTS)[:, None] - _POINTS // 2)
        ends = self.first[centres], self.last[centres]
        # These are (points, windows, columns), since NumPy is quickest along long inner axes.
        cells = self._moving_means(spacing).take((points - spacing // 2).clip(*ends), axis=0)
        frames = self._means[1].take(points.clip(*ends), axis=0)
        steps = np.abs(np.diff(frames, axis=0))
        sizes = _ROUGHNESS_WEIGHT * np.log((steps[::2] + steps[1::2]) / 2 + _LEAST_CHANGE)
        roughness = np.concatenate([sizes, _LEVEL_WEIGHT * frames.mean(axis=0, keepdims=True)])
        views = _standardized(cells), _standardized(np.diff(cells, axis=0)), roughness
        return [np.concatenate(view, axis=1) for view in views]

    def _moving_means(self, length: int) -> np.ndarray:
        """The mean of ``length`` frames from each frame on, built up by doubling."""
        if length not in self._means:
            halves = self._moving_means(length // 2)
            later = np.minimum(np.arange(len(halves)) + length // 2, self.last)
            self._means[length] = (halves + halves.take(later, axis=0)) / 2
        return self._means[length]


def _standardized(points: np.ndarray) -> np.ndarray:
    """Each column of each window about its own mean, and all of them in one unit."""
    offsets = points - points[0]  # So that a flat window is 0 exactly.
    offsets -= offsets.mean(axis=0)
    deviations = np.sqrt(np.square(offsets).mean(axis=0).mean(axis=1, keepdims=True))
    return offsets / (deviations + _LEAST_CHANGE)


def _bridge_holes(values: np.ndarray, starts: np.ndarray) -> None:
    """Fill missing cells along straight lines, or with 0 where a sequence lacks a whole column."""
    for first, stop in pairwise(starts):
        frames = values[first:stop]
        for column in frames.T:
            if (holes := np.isnan(column)).all():
                column[:] = 0
            elif holes.any():
                known = np.flatnonzero(~holes)
                column[holes] = np.interp(np.flatnonzero(holes), known, column[known])
