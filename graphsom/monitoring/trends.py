"""Trends: the slow and gradual changes of a column's level, as opposed to its jumps and its noise.

The detector lets a column with a trend drift further. The finder does not take a trend for a
change of state.
"""

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from graphsom.space.windows import Frames, Window

# A change point may be so many blocks from where it was found, or a real change take so long.
_BLOCKS_OFF = 2
# The log-likelihood that a jump must gain. Red noise gains less at the best place for one.
_GAIN_PER_JUMP = 8
# A level moves slowly if its means over long parts vary so many times as much as white noise's.
_SLOW = 2
# A jump is so many times the median move, which is 4.7 standard deviations of normal moves.
_JUMP = 7
# A wave is forecast from so many blocks. A jump on it must be this many spreads, and no misfit.
_WAVE_LAGS, _LEAST_JUMP = 12, 0.2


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
    found, scales = np.zeros(len(variances), bool), []
    for size in (max(len(values) // count, 2) for count in (80, 320)):
        means = values[: len(values) // size * size].reshape(-1, size, len(variances)).mean(axis=1)
        sequences = np.searchsorted(breaks, size * np.arange(len(means) + 1), side="right")
        if len(at := 3 + np.flatnonzero(sequences[:-7] == sequences[7:])):
            found |= (von_neumann_ratio(means) < 1 / 3) & (means.var(axis=0) > variances / 2)
            scales.append((means, at))
    for column in np.flatnonzero(found):
        found[column] = not any(_jumps(m[:, column], at, variances[column]) for m, at in scales)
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


def differ_by_trend(
    frames: Frames, blocks: np.ndarray, groups: np.ndarray, pair: tuple[int, int]
) -> bool:
    """Whether a level moves slowly, and none jumps between these two groups of blocks.

    ``blocks`` has the block of each frame. A level jumps if the blocks' means are much easier to
    forecast once each group's own mean is taken off. For a trend or red noise, that adds jumps.
    """
    near = 2 * _BLOCKS_OFF + 1
    is_inside = minimum_filter1d(groups, near) == maximum_filter1d(groups, near)
    is_inside &= np.isin(groups, pair)
    if not (n_changes := np.count_nonzero(np.diff(own := groups[is_inside]))):
        return True
    means = pd.DataFrame(frames.values, dtype=float).groupby(blocks).mean()
    levels = means[is_inside].to_numpy()
    centres = means[is_inside].groupby(own).transform("mean").to_numpy()
    if any(map(_is_wave_with_jump, means.to_numpy().T[np.ptp(centres, axis=0) > _LEAST_JUMP])):
        return False
    gains = len(levels) / 2 * np.log(_forecast_errors(levels) / _forecast_errors(levels - centres))
    values = frames.values[is_inside[blocks]]
    eighths = np.array([part.mean(axis=0) for part in np.array_split(values, 8)])
    is_slow = eighths.var(axis=0, ddof=1) * len(values) / 8 > _SLOW * values.var(axis=0)
    return bool(is_slow.any() and gains.max() < _GAIN_PER_JUMP * n_changes)


def _forecast_errors(series: np.ndarray) -> np.ndarray:
    """Each column's summed squared errors under exponential smoothing, at its best rate."""
    errors = (series[1:] - _smoothed(series, 0.5**power)[:-1] for power in range(5))
    return np.asarray(np.min([np.square(each).sum(axis=0) for each in errors], axis=0) + 1e-9)


def _smoothed(series: np.ndarray, rate: float) -> np.ndarray:
    return np.asarray(pd.DataFrame(series).ewm(alpha=rate).mean())


def _jumps(means: np.ndarray, at: np.ndarray, variance: float) -> bool:
    """Whether jumps at some of these blocks make much of a column's variance."""
    for rate in (1, 1 / 4):  # In much noise, a jump only shows between smoothed levels.
        before, after = _smoothed(means, rate), _smoothed(means[::-1], rate)[::-1]
        # A jump is far beyond the usual move, sudden and lasting. Each is met from two blocks.
        two, six = (np.abs(after[at + lag] - before[at - lag]) for lag in (1, 3))
        if np.square(six[(two > _JUMP * np.median(two)) & (two > 0.85 * six)]).sum() > variance:
            return True
    return _is_wave_with_jump(means)


def _is_wave_with_jump(means: np.ndarray) -> bool:
    """Tsay's test for a level shift, in a series that an autoregression forecasts well.

    A wave's own moves would hide the jump from smoothing, but they are not in these residuals.
    """
    rows = sliding_window_view(means.astype(float), min(_WAVE_LAGS, len(means) // 6) + 1)
    earlier = np.c_[np.ones(len(rows)), rows[:, :-1]]
    weights = np.linalg.lstsq(earlier, rows[:, -1])[0]
    # What a jump of one spread adds to the residuals, from its own block on.
    trace = np.append(1, -weights[:0:-1]).cumsum()
    shifts = np.abs(np.correlate(rows[:, -1] - earlier @ weights, trace)) / (trace @ trace)
    is_wave = (usual := np.median(shifts)) < np.median(np.abs(np.diff(means))) / 2
    return bool(is_wave and shifts.max() > max(_JUMP * usual, _LEAST_JUMP))
