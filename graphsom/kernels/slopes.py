"""The slope of a least-squares line through a sliding window of frames."""

import numpy as np

from graphsom.kernels.compiler import kernel


@kernel
def fit_slopes(frames: np.ndarray, starts: np.ndarray, reach: int) -> np.ndarray:
    """Fit each cell's slope to the ``reach`` frames on either side, with running sums.

    A sequence's first and last frames stand in for those beyond its ends. Missing cells are left
    out of the fits, and get no slope themselves.
    """
    slopes = np.empty(frames.shape)
    for s in range(len(starts) - 1):
        first, last = starts[s], starts[s + 1] - 1
        for column in range(frames.shape[1]):
            # Sums over the window of 1, k, k², x and k·x, where k is a frame's offset in it.
            n = k = kk = x = kx = 0.0
            origin = np.nan  # Values count from the first, so that a constant has slope 0 exactly.
            for t in range(first - 2 * reach, last + 1):
                k, kk, kx = k - n, kk - 2 * k + n, kx - x
                entering = frames[min(max(t + reach, first), last), column]
                if entering == entering:
                    origin = origin if origin == origin else entering
                    n, k, kk = n + 1, k + reach, kk + reach**2
                    x, kx = x + (entering - origin), kx + reach * (entering - origin)
                leaving = frames[max(t - reach - 1, first), column]
                if t > first and leaving == leaving:
                    n, k, kk = n - 1, k + reach + 1, kk - (reach + 1) ** 2
                    x, kx = x - (leaving - origin), kx + (reach + 1) * (leaving - origin)
                if t >= first:
                    slope = (n * kx - k * x) / (n * kk - k * k) if n > 1 else 0.0
                    slopes[t, column] = np.nan if np.isnan(frames[t, column]) else slope
    return slopes
