"""Whether a log is only steady sine waves in white noise.

The maps can find states in such a log: the crests and troughs of a slow wave, or the places where
the samples of a fast one fall, as they slip against its period.
"""

import numpy as np
from scipy import fft

from graphsom.data.sequences import stay_starts
from graphsom.monitoring.white_noise import is_autocorrelated
from graphsom.space.windows import Frames

_STEPS = 8
# In variances of the noise: what states gain on a sine by the free choice of a change point. The
# first is not allowed for, since a sine is as free to lie along a single step.
_GAIN_PER_CHANGE_POINT = 3


def is_steady_sine(frames: Frames, positions: np.ndarray, states: np.ndarray) -> bool:
    """Whether a sine fits each column as well as the states' means, and leaves white noise."""
    lengths = np.diff(frames.starts)
    sequences = np.repeat(np.arange(len(lengths)), lengths)
    times = positions - positions[frames.starts[sequences]]
    n_changes = len(stay_starts(states, frames.starts)) - len(frames.starts)
    allowance = _GAIN_PER_CHANGE_POINT * max(n_changes - 1, 0)
    noise = np.zeros_like(frames.values)
    for column, known in enumerate(~frames.missing.T):
        values, own = frames.values[known, column].astype(np.float64), states[known]
        residuals = values - values.mean()
        if is_autocorrelated(residuals[:, None]).any():
            residuals = _sine_residuals(residuals, times[known], sequences[known])
            # In much noise, the residuals of a few steps pass for white, so compare the fits too.
            means = np.bincount(own, values) / np.bincount(own).clip(1)
            excess = residuals @ residuals - np.square(values - means[own]).sum()
            if excess > allowance * residuals.var() or is_autocorrelated(residuals[:, None]).any():
                return False
        noise[known, column] = residuals
    # Columns that are noise one by one may still change in how they move together.
    return not is_autocorrelated(noise).any()


def _sine_residuals(values: np.ndarray, times: np.ndarray, sequences: np.ndarray) -> np.ndarray:
    """The residuals of the least-squares sine, which all sequences share but for its phase."""

    def by_sequence(terms: np.ndarray) -> np.ndarray:
        return np.bincount(sequences, terms)[sequences]

    longest = sequences == np.bincount(sequences).argmax()
    signal = np.bincount(times[longest], values[longest])
    padded = fft.next_fast_len(4 * len(signal), real=True)
    angles = 2 * np.pi * np.abs(fft.rfft(signal, padded)).argmax() / padded * times
    angles -= np.arctan2(by_sequence(values * np.sin(angles)), by_sequence(values * np.cos(angles)))
    # Gauss-Newton. The phases are solved for apart, since there may be thousands.
    for _ in range(_STEPS):
        turn = -np.sin(angles)
        terms = np.array([values, np.ones(len(values)), np.cos(angles), turn * times])
        shifts = np.array([by_sequence(turn * each) for each in terms])
        shifts /= by_sequence(turn * turn) + 1e-12
        rest = terms - shifts * turn
        weights = np.linalg.lstsq(rest[1:].T, rest[0])[0]
        _, height, speed = weights
        angles += (speed * times + shifts[0] - weights @ shifts[1:]) / (height or 1)
    wave = np.c_[np.ones(len(values)), np.cos(angles)]
    return np.asarray(values - wave @ np.linalg.lstsq(wave, values)[0])
