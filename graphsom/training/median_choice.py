"""Choose an item for each node, given what each item would cost at each node."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from graphsom.metrics.matrix import TIE

# The last 16 of a float64's 52 bits of fraction hold the rounding of long sums.
_NOISE = 2**16


def cheapest(costs: np.ndarray) -> np.ndarray:
    """The first item of least cost for each node, whatever the other nodes take."""
    return (costs <= costs.min(axis=1, keepdims=True) * (1 + TIE)).argmax(axis=1)


def cheapest_distinct(costs: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """Different items for the nodes, at the least total cost. This overwrites ``costs``.

    An item that ``copies`` marks would get no hits beside its original, so copies are used only
    when the others run out. After them all items are used again, each as seldom as possible.
    """
    n_nodes, n_items = costs.shape
    _drop_scale_and_noise(costs)
    originals = np.flatnonzero(~copies)
    # No exchange gains more than the largest cost, which is now 1, so 2 is prohibitive.
    if n_nodes <= len(originals):
        costs[:, copies] = 2
        return linear_sum_assignment(costs)[1]
    everyone = np.arange(n_items)
    if n_nodes <= n_items:
        needed, spare = originals, np.flatnonzero(copies)
    else:
        needed, spare = np.tile(everyone, (n_nodes - 1) // n_items), everyone
    places = np.concatenate([needed, spare])
    costs = costs[:, places]
    costs[:, len(needed) :] += 2
    return places[linear_sum_assignment(costs)[1]]


def _drop_scale_and_noise(costs: np.ndarray) -> None:
    """Make tied costs equal, and the same at any scale, so that the solver chooses alike."""
    costs /= costs.max() or 1
    bits = costs.view(np.int64)
    bits += _NOISE // 2
    bits &= -_NOISE
