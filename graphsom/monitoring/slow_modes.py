"""Spectral clustering of a log's frames, by the parts of the maps that it is slow to leave.

These are the metastable states of a Markov state model. The log is cut into short blocks. A mode
gives each node of each map a number, and so each block a score: the mean over its best matching
units (BMUs). The slow modes are those whose scores a few blocks apart agree most. They are the
leading eigenvectors of the time-lagged covariance of the blocks' BMU histograms. If the log has k
states, k − 1 modes stand out, and the scores of its blocks lie in k clusters.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.ndimage import uniform_filter1d

from graphsom.data.dataset import starts_of
from graphsom.data.sequences import stay_starts
from graphsom.monitoring.decoding import Trajectory, inverse_frequencies

# So many modes are sought at first, and twice as many if most of them stand out.
_MODES, _ROUNDS = 20, 5
# In blocks. The windows of neighbouring blocks overlap, and would agree in any log.
_LAGS = (2, 3)


class SlowModes(NamedTuple):
    """The modes that stand out from chance, the slowest first. There may be none.

    Attributes
    ----------
    blocks
        The block of each frame.
    scores
        ``(blocks, modes)``, of variance 1.
    autocorrelations
        Of each mode's scores, at the lags.
    """

    blocks: np.ndarray
    scores: np.ndarray
    autocorrelations: np.ndarray

    @classmethod
    def of(
        cls, trajectories: Sequence[Trajectory], length: int, n_modes: int = _MODES
    ) -> SlowModes:
        """The modes of blocks of this length, which no window may exceed, by subspace iteration."""
        histograms = _histograms(trajectories, length)
        shape = histograms.shape[1], n_modes
        modes = np.random.default_rng(0).standard_normal(shape, np.float32)
        for _ in range(_ROUNDS):
            scores = histograms @ np.linalg.qr(modes)[0]
            scores -= scores.mean(axis=0)
            lagged = np.zeros_like(scores)
            for lag in _LAGS:
                lagged[lag:] += scores[:-lag]
                lagged[:-lag] += scores[lag:]
            modes = histograms.T @ (lagged - lagged.mean(axis=0))
        eigenvalues, axes = np.linalg.eigh(scores.T @ lagged / (2 * len(_LAGS) * len(scores)))
        # Chance and cycles give eigenvalues as far below 0 as above it, and states none below.
        threshold = max(-1.5 * eigenvalues[0], eigenvalues[-1] / 5, 1e-4)
        kept = np.flatnonzero(eigenvalues > threshold)[::-1]
        if len(kept) > 3 / 4 * n_modes and n_modes < 4 * _MODES:
            return cls.of(trajectories, length, 2 * n_modes)
        scores = (scores @ axes[:, kept]).astype(np.float64)
        blocks = np.minimum(np.arange(len(trajectories[0].bmus)) // length, len(scores) - 1)
        return cls(blocks, scores / scores.std(axis=0), eigenvalues[kept] / scores.var(axis=0))

    def clusters(self) -> np.ndarray:
        """A cluster for each frame: one more than there are modes, by k-means from the corners."""
        from scipy.cluster.vq import vq  # Slow to import, and every save loads this file.

        points = uniform_filter1d(self.scores, 3, axis=0)
        corners = linalg.qr(np.c_[points, np.ones(len(points))].T, mode="r", pivoting=True)[1]
        centres = points[corners[: points.shape[1] + 1]]
        for _ in range(10):
            found = vq(points, centres)[0]
            centres = np.array([points[found == each].mean(axis=0) for each in np.unique(found)])
        return np.asarray(found[self.blocks])

    def separations(self, states: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """How far apart each two states are, in standard deviations of the quarters of their stays.

        Slices of a wave, a trend or red noise get about 4 from their neighbours, however they
        are cut. It takes a gap between the clusters to get much more.
        """
        # Each mode counts by how long it lasts. Otherwise the fast ones would sharpen any cut.
        scores = self.scores / (1.02 - self.autocorrelations.clip(0, 1))
        stays = stay_starts(states, starts)
        firsts = np.unique(stays[:-1, None] + np.diff(stays)[:, None] * np.arange(4) // 4)
        lengths, own = np.diff(firsts, append=len(states)), states[firsts]
        quarters = np.add.reduceat(scores[self.blocks], firsts) / lengths[:, None]
        weights = (own == np.arange(states.max() + 1)[:, None]) * lengths / np.bincount(states)[own]
        means = weights @ quarters
        offsets = quarters - means[own]
        covariances = np.array([offsets.T * each @ offsets for each in weights])
        apart = means[:, None] - means
        variances = np.einsum("ija,iab,ijb->ij", apart, covariances, apart).clip(1e-12)
        return np.asarray(np.square(apart).sum(axis=2) / np.sqrt((variances + variances.T) / 2))


def _histograms(trajectories: Sequence[Trajectory], length: int) -> sparse.csr_array:
    """Each whole block's BMU histogram, map after map, with more weight on rare nodes."""
    columns, weights = [], []
    firsts = starts_of([each.n_nodes for each in trajectories])
    for first, (window, n_nodes, bmus) in zip(firsts, trajectories, strict=False):
        overall = np.bincount(bmus + 1, minlength=n_nodes + 1)[1:] / len(bmus)
        # Long windows overlap, and so count less each. The BMU -1 picks the weight 0.
        by_node = np.sqrt(inverse_frequencies(overall) / window.length**0.5) / length
        weights.append(np.append(by_node, 0).astype(np.float32)[bmus])
        columns.append(first.astype(np.int32) + bmus.clip(0))
    rows = np.arange(len(columns[0]) // length + 1) * length * len(trajectories)
    by_frame = (np.stack(each, axis=1).ravel()[: rows[-1]] for each in (weights, columns))
    return sparse.csr_array((*by_frame, rows), (len(rows) - 1, firsts[-1]))
