"""Whether a log is only steady sine waves in white noise.

The maps can find states in such a log: the crests and troughs of a slow wave, or the places where
the samples of a fast one fall, as they slip against its period.
"""

import numpy as np
from scipy import fft

from graphsom.data.sequences import stay_starts
from graphsom.monitoring.state_columns import memory_of_columns
from graphsom.space.windows import Frames

_STEPS = 8
# In variances of the noise: what states gain on a sine by the free choice of a border. The first
# is not allowed for, since a sine is as free to lie along a single step.
_GAIN_OF_A_BORDER = 3


def is_steady(frames: Frames, places: np.ndarray, states: np.ndarray) -> bool:
    """Whether a sine fits each column as well as the states' means do, and leaves no memory."""
    lengths = np.diff(frames.starts)
    sequences = np.repeat(np.arange(len(lengths)), lengths)
    times = places - places[frames.starts[sequences]]
    n_borders = len(stay_starts(states, frames.starts)) - len(frames.starts)
    allowance = _GAIN_OF_A_BORDER * max(n_borders - 1, 0)
    noise = np.zeros_like(frames.values)
    for column, known in enumerate(~frames.missing.T):
        values, own = frames.values[known, column].astype(np.float64), states[known]
        left = values - values.mean()
        if memory_of_columns(left[:, None]).any():
            left = _less_sine(left, times[known], sequences[known])
            # In much noise, a few steps leave too little beside a sine to show a memory.
            means = np.bincount(own, values) / np.bincount(own).clip(1)
            excess = left @ left - np.square(values - means[own]).sum()
            if excess > allowance * left.var():
                return False
            if memory_of_columns(left[:, None]).any():
                return False
        noise[known, column] = left
    # Columns that are noise one by one may still change in how they move together.
    return not memory_of_columns(noise).any()


def _less_sine(values: np.ndarray, times: np.ndarray, sequences: np.ndarray) -> np.ndarray:
    """What is left by the best sine, which all sequences share but for its phase."""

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
