"""Trends: the slow and gradual changes of a column's level, as opposed to its jumps and its noise.

The detector lets a column with a trend drift further. The finder does not take a trend for a
change of state.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from graphsom.data.sequences import stay_starts
from graphsom.space.windows import Frames, Window

# A move this many times the median move is a jump.
_JUMP = 3


def von_neumann_ratio(series: np.ndarray) -> np.ndarray:
    """The mean squared successive difference of each column, over its variance.

    It is 2 for independent values, and falls towards 0 the more smoothly they move.
    """
    return np.square(np.diff(series, axis=0)).mean(axis=0) / (series.var(axis=0) + 1e-12)


class Trend(NamedTuple):
    """The course of each column over equal blocks of a log, with its jumps cut short.

    Attributes
    ----------
    moves
        The change of the mean from each block to the next, winsorized.
    levels
        What those moves add up to at each block.
    ratio
        The `von_neumann_ratio` of the levels.
    """

    moves: np.ndarray
    levels: np.ndarray
    ratio: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, n_blocks: int) -> Trend:
        """The trend of some frames."""
        means = [block.mean(axis=0, dtype=float) for block in np.array_split(values, n_blocks)]
        moves = np.diff(means, axis=0)
        limit = _JUMP * np.median(np.abs(moves), axis=0)
        moves = moves.clip(-limit, limit)
        levels = np.vstack([0 * limit, moves.cumsum(axis=0)])
        return cls(moves, levels, von_neumann_ratio(levels))

    @property
    def is_periodic(self) -> np.ndarray:
        """Which columns are nearer to their level of up to ten blocks ago than to the last one."""
        levels = self.levels
        near, *far = (np.square(levels[lag:] - levels[:-lag]).mean(axis=0) for lag in range(1, 11))
        return np.min(far, axis=0) < near / 2


def is_mostly_trend(frames: Frames) -> np.ndarray:
    """Which columns have a trend that makes up more than half of their variance."""
    trend = Trend.of(frames.values, n_blocks=80)
    found = (trend.ratio < 1 / 3) & (trend.levels.var(axis=0) > frames.values.var(axis=0) / 2)
    for column in np.flatnonzero(frames.missing.mean(axis=0) > 0.9):
        readings = frames.values[~frames.missing[:, column], column]
        found[column] |= von_neumann_ratio(readings) > 1
    return found


def line_projection(window: Window, n_columns: int) -> np.ndarray:
    """The matrix that gives the part of one column's features that a straight line accounts for."""
    n_means, n_roughness = window.segments(n_columns)
    ramp = np.arange(n_means) - (n_means - 1) / 2
    slope = np.outer(ramp, ramp) / max(ramp @ ramp, 1e-9)
    if window.kind != "pattern":
        return slope + 1 / n_means
    # A pattern leaves out its last segment, which is minus the sum of the others.
    return np.pad((slope[:-1] - slope[-1])[:, :-1], (0, n_roughness))


def differ_by_trend(frames: Frames, states: np.ndarray, pair: tuple[int, int]) -> bool:
    """Whether a column is slow, and none jumps between two states by more than it wanders."""
    means, errors, memories = [], [], []
    for values in (frames.values[states == state] for state in pair):
        parts = np.array([part.mean(axis=0) for part in np.array_split(values, 8)])
        means.append(values.mean(axis=0))
        # From one part to the next, so that a trend within a state does not count.
        errors.append(np.square(np.diff(parts, axis=0)).mean(axis=0) / 2 / len(parts))
        memories.append(len(values) * errors[-1] / (values.var(axis=0) + 1e-12))
    apart, error = means[1] - means[0], np.sqrt(np.sum(errors, axis=0) + 1e-14)
    # A trend that is weak beside the noise passes for a step, but does not jump at the border.
    glides = (np.abs(apart) > 3 * error) & (_jumps(states, frames, pair) * apart < 0.6 * apart**2)
    is_slow = (np.mean(memories, axis=0) > 5) | glides
    return bool(is_slow.any() and (glides | (np.abs(apart) < 7 * error)).all())


def _jumps(states: np.ndarray, frames: Frames, pair: tuple[int, int]) -> np.ndarray:
    """How far each column jumps from one state to another, by a line through the stay either side.

    It is NaN if they never meet.
    """
    stays, jumps, weights = stay_starts(states, frames.starts), [], []
    meetings = [
        (first, border, stop)
        for first, border, stop in zip(stays, stays[1:], stays[2:], strict=False)
        if {states[first], states[border]} == {*pair} and min(border - first, stop - border) > 2
    ]
    for first, border, stop in meetings:
        # A wave rises and falls within each stay, so only the nearer half shows how it glides.
        if len(meetings) > 2:
            first, stop = (first + border) // 2, (border + stop + 1) // 2
        before, after = (
            np.polyfit(at - border, frames.values[at], 1)[1]
            for at in (np.arange(first, border), np.arange(border, stop))
        )
        jumps.append(after - before if states[first] == pair[0] else before - after)
        weights.append(min(border - first, stop - border))
    return np.average(jumps, axis=0, weights=weights) if jumps else np.array(np.nan)
