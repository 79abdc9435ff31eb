"""Gather rows into a few tight balls, so that a search can skip the nodes far from each."""

import numpy as np

from graphsom.kernels.compiler import lean_kernel, readonly
from graphsom.kernels.nearest import Balls, rank_nodes
from graphsom.kernels.pairs import EUCLIDEAN, euclidean
from graphsom.kernels.sums import dense_sums

_BALLS = 32
_SAMPLE = 512
#: With fewer rows in a ball, ruling out nodes for it can cost more than it saves.
_FEWEST_ROWS = 128


def enclose(rows: np.ndarray) -> Balls | None:
    """Group complete rows around well-spread centres, or give None if that would not pay."""
    if len(rows) < _BALLS * _FEWEST_ROWS:
        return None
    sample = rows[:: len(rows) // _SAMPLE]
    gaps = np.empty((_BALLS, len(sample)))
    _spread_pivots(readonly(sample, np.float64), gaps)
    spread, left = np.median(gaps[[0, -1]], axis=1)
    if not left < spread / 2:  # In noise of many dimensions every ball is as wide as the data.
        return None

    sums, counts = dense_sums(sample, gaps.argmin(axis=0), _BALLS, False, np.ones(len(sample)))
    centres = sums[counts[:, 0] > 0] / counts[counts[:, 0] > 0]
    owners, radii = (column[:, 0] for column in rank_nodes(rows, centres, EUCLIDEAN))
    starts = np.append(0, np.bincount(owners, minlength=len(centres)).cumsum())
    inwards = np.argsort(-radii)
    members = inwards[np.argsort(owners[inwards].astype(np.uint8), kind="stable")]
    return Balls(centres, starts, members.astype(np.int32), radii[members])


@lean_kernel
def _spread_pivots(sample: np.ndarray, gaps: np.ndarray) -> None:
    """Choose as each next pivot the row farthest from those so far (Gonzalez, 1985).

    ``gaps[p]`` gets the distance from each row to the nearest of the pivots up to ``p``.
    """
    farthest = 0
    for p in range(len(gaps)):
        pivot, farthest = farthest, 0
        for row in range(len(sample)):
            gap = euclidean(sample, row, sample, pivot)
            gaps[p, row] = min(gap, gaps[p - 1, row]) if p else gap
            if gaps[p, row] > gaps[p, farthest]:
                farthest = row
