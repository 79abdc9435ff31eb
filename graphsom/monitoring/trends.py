"""Trends: the slow and gradual changes of a column's level, as opposed to its jumps and its noise.

The detector lets a column with a trend drift further. The finder does not take a trend for a
change of state.
"""

from __future__ import annotations

import numpy as np

from graphsom.data.sequences import stay_starts
from graphsom.space.windows import Frames, Window


def von_neumann_ratio(series: np.ndarray) -> np.ndarray:
    """The mean squared successive difference of each column, over its variance.

    It is 2 for independent values, and falls towards 0 the more smoothly they move.
    """
    return np.square(np.diff(series, axis=0)).mean(axis=0) / (series.var(axis=0) + 1e-12)


def drift_covariance(values: np.ndarray) -> np.ndarray:
    """The covariance of how far the columns' levels may go on to drift.

    A column with a trend moves little from one sixteenth of the log to the next, beside the range
    that it covers. The log has then not yet shown its whole range. Jumps and cycles are no trend.
    """
    means = [block.mean(axis=0, dtype=float) for block in np.array_split(values, 16)]
    moves = np.diff(means, axis=0)
    limit = 3 * np.median(np.abs(moves), axis=0)
    moves = moves.clip(-limit, limit)
    levels = np.vstack([0 * limit, moves.cumsum(axis=0)])
    near, *far = (np.square(levels[lag:] - levels[:-lag]).mean(axis=0) for lag in range(1, 11))
    is_periodic = np.min(far, axis=0) < near / 2
    # The ratio is about 0.4 for a random walk.
    moves *= 5 * np.maximum(1 - von_neumann_ratio(levels) / 1.2, 0) * ~is_periodic
    covariance = moves.T @ moves / len(moves)
    # Cubing shrinks the correlations: among so few moves, only a close one is more than chance.
    return covariance**3 / (np.outer(covariance.diagonal(), covariance.diagonal()) + 1e-30)


def is_mostly_trend(frames: Frames) -> np.ndarray:
    """Which columns go far by many small moves and never jump, or are noise that is seldom read.

    Filling the gaps between seldom readings makes slow ramps of them.
    """
    values, variances = frames.values, frames.values.var(axis=0)
    # A trend goes on between the stretches of a sample. Only among a few is a jump telling.
    breaks = frames.starts if len(frames.starts) > 16 else frames.starts[:1]
    creeps, jumps = np.zeros((2, len(variances)), bool)
    for size in (max(len(values) // count, 2) for count in (80, 320)):
        means = values[: len(values) // size * size].reshape(-1, size, len(variances)).mean(axis=1)
        sequences = np.searchsorted(breaks, size * np.arange(len(means) + 1), side="right")
        if not len(at := 3 + np.flatnonzero(sequences[:-7] == sequences[7:])):
            continue
        creeps |= (von_neumann_ratio(means) < 1 / 3) & (means.var(axis=0) > variances / 2)
        # A jump is far beyond the usual move, sudden and lasting. Each is met from two blocks.
        two, six = (np.abs(means[at + lag] - means[at - lag]) for lag in (1, 3))
        is_jump = (two > 7 * np.median(two, axis=0)) & (two > 0.7 * six)
        jumps |= np.square(six * is_jump).sum(axis=0) > variances
    found = creeps & ~jumps
    for column in np.flatnonzero(frames.missing.mean(axis=0) > 0.9):
        found[column] |= von_neumann_ratio(values[~frames.missing[:, column], column]) > 1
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
