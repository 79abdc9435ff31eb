"""The one way to draw a random sample of rows."""

import numpy as np


def fixed_sample(n_rows: int, count: int, seed: int = 0) -> np.ndarray:
    """The sorted positions of ``count`` different rows, or of all if there are no more.

    They are drawn at random, and are the same in every run with the same seed.
    """
    if count >= n_rows:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(seed).choice(n_rows, count, replace=False))
