"""A test for white noise: whether the values of a column depend on earlier ones at all."""

import numpy as np
from scipy.special import fdtr

# The significance level of all the tests together.
_SIGNIFICANCE = 1e-4
_MAX_PRODUCTS = 2**22


def is_autocorrelated(values: np.ndarray) -> np.ndarray:
    """Which columns are so in their value, their size, or their product with another column."""
    values, n_columns, signs = values.clip(-3, 3), values.shape[1], np.sign(values)
    own = _nested_anova(np.hstack([values, np.abs(values)])).reshape(2, -1).any(axis=0)
    # The products are of signs, or they would be autocorrelated whenever either factor's size is.
    signs -= signs.mean(axis=0)
    size = min(max(values.size * n_columns // _MAX_PRODUCTS, 1), len(values))
    blocks = signs[: len(signs) // size * size].reshape(-1, size, n_columns)
    products = blocks.transpose(0, 2, 1) @ blocks * (1 - np.eye(n_columns, dtype=np.float32))
    with_others = _nested_anova(products.reshape(len(blocks), -1)).reshape(n_columns, -1)
    return np.asarray(own | with_others.any(axis=1))


def _nested_anova(series: np.ndarray) -> np.ndarray:
    """For each column, whether the means of its blocks show that its rows are not independent.

    The rows are cut into 1 block, 2, 4 and so on, and at last into single rows. Among independent
    rows, each further cut explains as much variance as any other, which F tests check.
    """
    n_rows, n_columns = series.shape
    counts = [*(2**power for power in range(n_rows.bit_length() - 1)), n_rows]
    sums = np.pad(series.cumsum(axis=0, dtype=np.float64), ((1, 0), (0, 0)))
    explained = []
    for count in counts:
        edges = np.arange(count + 1) * n_rows // count
        explained.append(1 / np.diff(edges) @ np.square(np.diff(sums[edges], axis=0)))
    found, level = np.zeros(n_columns, bool), _SIGNIFICANCE / (n_columns * len(counts))
    for fine in range(4, len(counts)):
        n_fine = counts[fine] - counts[fine - 1]
        by_fine = (explained[fine] - explained[fine - 1]) / n_fine
        for coarse in range(1, fine):
            n_coarse = counts[coarse] - 1
            by_coarse = (explained[coarse] - explained[0]) / n_coarse
            quantile = fdtr(n_coarse, n_fine, (by_coarse + 1e-6) / (by_fine + 1e-6))
            # A fast wave cancels out, so that long blocks explain too little.
            cancels = (quantile < level) & (counts[fine] == n_rows and n_coarse > 8)
            found |= (quantile > 1 - level) | cancels
    return found
