"""Groups the moments of a log by the parts of the maps that it is slow to leave.

Time is cut into short blocks. A mode gives each node of each map a number, and so each block a
score: the mean over its visits. The slow modes are those whose scores a few blocks apart agree
most, the leading eigenvectors of the graph that links nodes visited at that distance in time. If
the log has k states, k − 1 modes stand out, and the scores of its blocks lie in k clusters.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.ndimage import uniform_filter1d

from graphsom.data.dataset import starts_of
from graphsom.data.sequences import stay_starts
from graphsom.monitoring.decoding import Walks, rarity
from graphsom.space.windows import Window

_MOST_MODES, _ROUNDS = 20, 5
# In blocks. The windows of neighbouring blocks overlap, and would agree in any log.
_LAGS = (2, 3)


class SlowModes(NamedTuple):
    """The modes that stand out from chance, the slowest first. There may be none.

    Attributes
    ----------
    owners
        The block of each frame.
    scores
        ``(blocks, modes)``, of variance 1.
    persistence
        The correlation of each mode's scores across the lags.
    """

    owners: np.ndarray
    scores: np.ndarray
    persistence: np.ndarray

    @classmethod
    def of(cls, walks: Walks, n_nodes: dict[Window, int], length: int) -> SlowModes:
        """The modes of blocks of this length, which no window may exceed, by subspace iteration."""
        visits = _visits(walks, n_nodes, length)
        modes = np.random.default_rng(0).standard_normal((visits.shape[1], _MOST_MODES), np.float32)
        for _ in range(_ROUNDS):
            scores = visits @ np.linalg.qr(modes)[0]
            scores -= scores.mean(axis=0)
            around = np.zeros_like(scores)
            for lag in _LAGS:
                around[lag:] += scores[:-lag]
                around[:-lag] += scores[lag:]
            modes = visits.T @ (around - around.mean(axis=0))
        strengths, axes = np.linalg.eigh(scores.T @ around / (2 * len(_LAGS) * len(scores)))
        # Chance and cycles give as much below 0 as above it, and states give nothing below.
        bar = max(-1.5 * strengths[0], strengths[-1] / 5, 1e-4)
        kept = np.flatnonzero(strengths > bar)[::-1]
        scores = (scores @ axes[:, kept]).astype(np.float64)
        variances, n_frames = scores.var(axis=0), len(next(iter(walks.values())))
        owners = np.minimum(np.arange(n_frames) // length, len(scores) - 1)
        return cls(owners, scores / np.sqrt(variances), strengths[kept] / variances)

    def clusters(self) -> np.ndarray:
        """A cluster for each frame: one more than there are modes, by k-means from the corners."""
        from scipy.cluster.vq import vq  # Slow to import, and every save loads this file.

        points = uniform_filter1d(self.scores, 3, axis=0)
        corners = linalg.qr(np.c_[points, np.ones(len(points))].T, mode="r", pivoting=True)[1]
        centres = points[corners[: points.shape[1] + 1]]
        for _ in range(10):
            found = vq(points, centres)[0]
            centres = np.array([points[found == each].mean(axis=0) for each in np.unique(found)])
        return np.asarray(found[self.owners])

    def separations(self, states: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """How far apart each two states are, in the deviations of the quarters of their stays.

        Slices of a wave, a drift or red noise get about 4 from their neighbours, however they
        are cut. It takes a gap to get much more.
        """
        # Each mode counts by how long it lasts. Otherwise the fast ones would sharpen any cut.
        scores = self.scores / (1.02 - self.persistence.clip(0, 1))
        stays = stay_starts(states, starts)
        firsts = np.unique(stays[:-1, None] + np.diff(stays)[:, None] * np.arange(4) // 4)
        lengths, own = np.diff(firsts, append=len(states)), states[firsts]
        quarters = np.add.reduceat(scores[self.owners], firsts) / lengths[:, None]
        weights = (own == np.arange(states.max() + 1)[:, None]) * lengths / np.bincount(states)[own]
        means = weights @ quarters
        offsets = quarters - means[own]
        covariances = np.array([offsets.T * each @ offsets for each in weights])
        apart = means[:, None] - means
        variances = np.einsum("ija,iab,ijb->ij", apart, covariances, apart).clip(1e-12)
        return np.asarray(np.square(apart).sum(axis=2) / np.sqrt((variances + variances.T) / 2))


def _visits(walks: Walks, n_nodes: dict[Window, int], length: int) -> sparse.csr_array:
    """Each whole block's share of each node, map after map, with more weight on rare nodes."""
    columns, weights = [], []
    firsts = starts_of([n_nodes[window] for window in walks])
    for first, (window, nodes) in zip(firsts, walks.items(), strict=False):
        shares = np.bincount(nodes + 1, minlength=n_nodes[window] + 1)[1:] / len(nodes)
        # Long windows overlap, and so say less each. The node -1 picks the weight 0.
        by_node = np.sqrt(rarity(shares) / window.length**0.5) / length
        weights.append(np.append(by_node, 0).astype(np.float32)[nodes])
        columns.append(first.astype(np.int32) + nodes.clip(0))
    rows = np.arange(len(columns[0]) // length + 1) * length * len(walks)
    by_frame = (np.stack(each, axis=1).ravel()[: rows[-1]] for each in (weights, columns))
    return sparse.csr_array((*by_frame, rows), (len(rows) - 1, firsts[-1]))
