"""Levels: ranges of a column's values that it only ever leaves by a jump.

Within such a range the column may wander, and other columns may do as they like.
"""

import numpy as np
import pandas as pd
from scipy.ndimage import median_filter

from graphsom.data.sequences import stay_starts
from graphsom.space.windows import Frames

# A running median of so many frames calms noise and spikes, and keeps jumps.
_SMOOTHING = 5
# A jump is so many times as long as this quantile of the steps.
_JUMP, _USUAL = 3, 0.95
# The least mean stay at a level, in frames.
_MIN_STAY = 8
# More are the values of a set point and no states, and would take long to decode.
_MAX_LEVELS = 32


def levels(frames: Frames) -> np.ndarray:
    """A number for each frame, which is the same where all the columns are at the same levels."""
    found = np.zeros(len(frames), int)
    for values, flicker in zip(frames.values.T, frames.scaling.flicker, strict=True):
        own = _ranges(median_filter(values, _SMOOTHING), flicker)
        if own.any():
            finer = _lasting(found * (own.max() + 1) + own, frames.starts)
            found = finer if finer.max() < _MAX_LEVELS else found
    return found


def _ranges(values: np.ndarray, flicker: float) -> np.ndarray:
    """The range of each value. No ordinary step enters the space between two, a jump wide."""
    lows, highs = np.minimum(values[:-1], values[1:]), np.maximum(values[:-1], values[1:])
    limit = _JUMP * np.quantile(highs - lows, _USUAL) + 2 * flicker
    is_ordinary = highs - lows <= limit
    lows, highs = np.sort(lows[is_ordinary]), np.sort(highs[is_ordinary])
    return np.searchsorted(lows[1:][lows[1:] > highs[:-1] + limit], values, "right")


def _lasting(parts: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """A part of brief stays, as on the way between two levels, goes with the frames before it."""
    n_stays = np.bincount(parts[stay_starts(parts, starts)[:-1]])
    lasts = (np.bincount(parts) >= _MIN_STAY * n_stays)[parts]
    return np.asarray(pd.Series(parts).where(lasts).ffill().bfill().fillna(0).factorize()[0])
