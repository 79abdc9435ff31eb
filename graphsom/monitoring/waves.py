"""Whether a log is only steady waves in white noise.

The maps can find states in such a log: the crests and troughs of a slow wave, or the places where
the samples of a fast one fall, as they slip against its period.
"""

import numpy as np
from scipy import fft
from scipy.ndimage import median_filter

from graphsom.data.sequences import stay_starts
from graphsom.monitoring.white_noise import is_autocorrelated
from graphsom.space.windows import Frames

_STEPS = 8
# In variances of the noise: what states gain on a sine by the free choice of a change point. The
# first may lie anywhere, and gets the penalty of the Bayesian information criterion instead.
_GAIN_PER_CHANGE_POINT = 3
# A wave's form is the running median over this share of its cycle. Without noise, that leaves
# residuals of up to so many spreads, which are no change of state.
_OF_CYCLE, _MISFIT = 1 / 32, 0.05


def is_steady_wave(frames: Frames, positions: np.ndarray, states: np.ndarray) -> bool:
    """Whether a sine fits each column as well as the states' means, and every cycle is alike."""
    lengths = np.diff(frames.starts)
    sequences = np.repeat(np.arange(len(lengths)), lengths)
    times = positions - positions[frames.starts[sequences]]
    n_changes = len(stay_starts(states, frames.starts)) - len(frames.starts)
    allowance = _GAIN_PER_CHANGE_POINT * max(n_changes - 1, 0) + 2 * np.log(len(states))
    noise = np.zeros_like(frames.values)
    for column, known in enumerate(~frames.missing.T):
        values, own = frames.values[known, column].astype(np.float64), states[known]
        residuals = values - values.mean()
        if is_autocorrelated(residuals[:, None]).any():
            phases = _phases(residuals, times[known], sequences[known])
            sine = np.c_[np.ones(len(values)), np.cos(phases)]
            residuals = values - sine @ np.linalg.lstsq(sine, values)[0]
            # In much noise, the residuals of a few steps pass for white, so compare the fits too.
            means = np.bincount(own, values) / np.bincount(own).clip(1)
            excess = residuals @ residuals - np.square(values - means[own]).sum()
            if excess > allowance * residuals.var():
                return False
            if is_autocorrelated(residuals[:, None]).any():
                residuals = _less_usual_cycle(values, phases)
        noise[known, column] = residuals
    return not is_autocorrelated(noise).any()


def _less_usual_cycle(values: np.ndarray, phases: np.ndarray) -> np.ndarray:
    """Each value less the median of those at about the same phase, which is epoch folding."""
    order, residuals = np.argsort(phases % (2 * np.pi)), values.copy()
    residuals[order] -= median_filter(values[order], int(len(values) * _OF_CYCLE) | 1, mode="wrap")
    return residuals * (np.abs(residuals) > _MISFIT)


def _phases(values: np.ndarray, times: np.ndarray, sequences: np.ndarray) -> np.ndarray:
    """The angles of the least-squares sine, which all sequences share but for where it starts."""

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
    return np.asarray(angles)
