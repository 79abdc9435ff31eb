"""k-medoids by greedy selection and then swaps, without holding a whole matrix of distances."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations_with_replacement

import numpy as np

from graphsom.data.sequences import Sequences
from graphsom.engine.memory import can_keep
from graphsom.metrics.warping import Packed, Warping

# The matrix is computed in square tiles of this side.
_SIDE = 2048
# Sums that are added in another order differ by less than this share.
_ROUNDING = 1e-12

Measure = Callable[[range, range], np.ndarray]
"""Gives the distances from one run of items to another."""


def warping_medoids(data: Sequences, warping: Warping, count: int) -> list[int]:
    """The positions of ``count`` medoids of some sequences."""
    warping.require_in_band(data, data)
    packed = Packed.of_sequences(data)

    def measure(rows: range, columns: range) -> np.ndarray:
        first = packed.take(np.array(rows))
        return warping.in_tasks(first, first if rows == columns else packed.take(np.array(columns)))

    # One medoid takes a single pass. For several, spare memory saves measuring again.
    keep = count > 1 and can_keep(4 * len(data) * (len(data) + _SIDE))
    return medoids(cache(measure) if keep else measure, len(data), count)


def medoids(measure: Measure, size: int, count: int) -> list[int]:
    """The positions of the medoids: picked greedily, then swapped while any one swap helps."""
    chosen: list[int] = []
    while len(chosen) < count:
        chosen.append(int(_totals_beside(chosen, measure, size).argmin()))
    unchanged = 1  # The last one was picked beside all the others.
    while unchanged < count:
        present, *others = chosen
        totals = _totals_beside(others, measure, size)
        better = totals.min() < totals[present] * (1 - _ROUNDING)
        chosen = [*others, int(totals.argmin()) if better else present]
        unchanged = 1 if better else unchanged + 1
    return sorted(chosen)


def _totals_beside(others: Sequence[int], measure: Measure, size: int) -> np.ndarray:
    """For each item as one more medoid, the sum of all items' distances to their nearest medoid."""
    everyone = range(size)
    nearest, totals = np.full(size, np.inf), np.zeros(size)
    for other in others:
        np.minimum(nearest, measure(range(other, other + 1), everyone)[0], out=nearest)
    runs = [everyone[first : first + _SIDE] for first in everyone[::_SIDE]]
    for rows, columns in combinations_with_replacement(runs, 2):
        square = measure(rows, columns)
        totals[rows] += np.minimum(square, nearest[columns]).sum(axis=1)
        if rows != columns:
            totals[columns] += np.minimum(square.T, nearest[rows]).sum(axis=1)
    totals[list(others)] = np.inf
    return totals
