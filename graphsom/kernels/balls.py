"""Gather rows into a few tight balls, so that a search can skip the nodes far from each."""

import numpy as np

from graphsom.kernels.compiler import lean_kernel, readonly
from graphsom.kernels.nearest import Balls, rank_nodes
from graphsom.kernels.pairs import EUCLIDEAN, euclidean, measure_pairs
from graphsom.kernels.sums import dense_sums

_BALLS = 32
_SAMPLE = 512
#: Ruling out nodes for a ball costs about as much as searching them for half this many rows.
_FEWEST_ROWS = 128


def enclose(rows: np.ndarray) -> Balls | None:
    """Group complete rows around far-apart pivots, or give None if that would not pay."""
    if len(rows) < _BALLS * _FEWEST_ROWS:
        return None
    sample = readonly(rows[:: len(rows) // _SAMPLE], np.float64)
    pivots, gaps = np.zeros(_BALLS, np.int64), np.empty((_BALLS, len(sample)))
    _spread_pivots(sample, pivots, gaps)
    spread, left = np.median(gaps[[0, -1]], axis=1)
    if not left < spread / 2:  # In noise of many dimensions every ball is as wide as the data.
        return None

    owners, radii = rank_nodes(rows, sample[pivots], EUCLIDEAN).nodes[:, 0], np.empty(len(rows))
    sums, counts = dense_sums(rows, owners, _BALLS, False, np.ones(len(rows)))
    centres, starts = sums / np.maximum(counts, 1), np.append(0, np.cumsum(counts, dtype=np.int64))
    measure_pairs(readonly(rows), readonly(centres), readonly(owners), EUCLIDEAN, radii)
    inwards = np.argsort(-radii)
    members = inwards[np.argsort(owners[inwards].astype(np.uint8), kind="stable")]
    return Balls(centres, starts, members.astype(np.int32), radii[members])


@lean_kernel
def _spread_pivots(sample: np.ndarray, pivots: np.ndarray, gaps: np.ndarray) -> None:
    """Choose as each next pivot the row farthest from those so far (Gonzalez, 1985).

    ``gaps[p]`` gets the distance from each row to the nearest of the pivots up to ``p``.
    """
    farthest = 0
    for p in range(len(pivots)):
        pivots[p], farthest = farthest, 0
        for row in range(len(sample)):
            gap = euclidean(sample, row, sample, pivots[p])
            gaps[p, row] = min(gap, gaps[p - 1, row]) if p else gap
            if gaps[p, row] > gaps[p, farthest]:
                farthest = row
