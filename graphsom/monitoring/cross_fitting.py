"""Cross-fitting: each stretch of the training log is scored by what the other stretches taught.

So every frame is trained on, and every frame has an honest error, from which the scales and the
threshold are set. A fault is told from a mode of operation by how few stretches show it.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from graphsom.metrics.vectors import nearest, sums_by_node
from graphsom.monitoring.views import View
from graphsom.space.windows import Window, scaled_errors

# A node is surely normal if 4 of 24 stretches visit it: an eighth of the log, or a fourth event.
_STRETCHES, _SUPPORT = 24, 4
# A node's variances are shrunk towards the whole map's: in their overall size as if by 3 more
# windows, and in their proportions as if by 30.
_PRIOR_FOR_SIZE, _PRIOR_FOR_SHAPE = 3, 30
# In whitened units. Without it, a signal that repeats exactly would leave no room for rounding.
MIN_SPREAD = 0.05
MIN_PEAK = 0.5
"""However regular a log is, its errors are taken to peak this far above their median."""


@dataclass(frozen=True, eq=False)
class Stretches:
    """The stretch of each frame."""

    of_frame: np.ndarray

    @classmethod
    def of(cls, starts: np.ndarray, by_sequence: bool) -> Stretches:
        """Equal stretches. ``by_sequence`` keeps sequences whole, unless one is half of the log."""
        lengths, places = np.diff(starts), np.arange(starts[-1])
        if by_sequence and lengths.max() < starts[-1] / 2:
            places = np.repeat(starts[:-1] + lengths // 2, lengths)
        return cls(places * _STRETCHES // starts[-1])

    def folds(self, window: Window, centres: np.ndarray) -> np.ndarray:
        """The stretch of each window, where stretches are joined until two windows fit in one."""
        return self.of_frame[centres] // -(-2 * window.length * _STRETCHES // len(self.of_frame))

    def peaks(self, values: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """The greatest of the values in each stretch. ``frames`` says where each value lies."""
        return np.maximum.reduceat(
            values, np.flatnonzero(np.diff(self.of_frame[frames], prepend=-1))
        )

    def are_usual(self, values: np.ndarray, frames: np.ndarray, tolerance: float) -> np.ndarray:
        """Which values are at most so many times the peak of the median stretch."""
        typical = np.median(self.peaks(values, frames), axis=0)
        return np.asarray(values <= tolerance * np.maximum(typical, MIN_PEAK))

    def are_near_common_nodes(
        self, view: View, rows: np.ndarray, bmus: np.ndarray, centres: np.ndarray, tolerance: float
    ) -> np.ndarray:
        """Which windows are, on every axis, usually far from a node that many stretches visit."""
        own = self.of_frame[centres]
        visits = np.bincount(np.unique(bmus * _STRETCHES + own) // _STRETCHES, None, len(view.som))
        common = view.codebook[
            visits >= min(_SUPPORT, (len(np.unique(own)) + 1) // 2, visits.max())
        ]
        offsets = rows - common.astype(np.float32)[nearest(rows, common, "euclidean", False)[0]]
        return np.asarray(self.are_usual(np.abs(offsets), centres, tolerance).all(axis=1))


class CrossFit(NamedTuple):
    """The mean of each node, the spreads of its windows by axis, and the windows' honest errors."""

    means: np.ndarray
    spreads: np.ndarray
    errors: np.ndarray


def cross_fit(
    view: View,
    rows: np.ndarray,
    bmus: np.ndarray,
    folds: np.ndarray,
    allowance: np.ndarray,
    is_normal: np.ndarray,
) -> CrossFit:
    """Learn the normal windows, and score each window without those of its own fold.

    ``allowance`` is a variance by axis that is added to each node's. A node without windows
    becomes a copy of the fullest, or on the clock, as wide as the whole log.
    """
    (n_nodes, width), is_clock = view.codebook.shape, view.window.kind == "clock"

    def sums_without_each_fold(values: np.ndarray, nodes: np.ndarray) -> list[np.ndarray]:
        # No window is in the last fold, so the sums without it are those of all.
        cells, n_cells = (folds * n_nodes + nodes).astype(np.int32), (folds.max() + 2) * n_nodes
        found = sums_by_node(values, cells, n_cells, False, is_normal * 1.0)
        by_fold = (each.reshape(-1, n_nodes, each.shape[1]) for each in found)
        return [np.subtract(e.sum(axis=0), e, out=np.empty(e.shape, np.float32)) for e in by_fold]

    sums, counts = sums_without_each_fold(rows, honest := bmus.clip(0))
    means = sums / np.maximum(counts, 1)
    for first, stop in pairwise(np.flatnonzero(np.diff(folds, prepend=-1, append=-1))):
        if not is_clock and len(known := np.flatnonzero(counts[folds[first]])):
            found = nearest(rows[first:stop], means[folds[first], known], "euclidean", False)[0]
            honest[first:stop] = known[found]
    cells, flat = folds * n_nodes + honest, means.reshape(-1, width)
    squares, seen = sums_without_each_fold(np.square(rows - flat[cells]), honest)
    overall = squares.sum(axis=1, keepdims=True) / seen.sum(axis=1, keepdims=True).clip(1) + 1e-12
    sizes = (squares / overall).mean(axis=2, keepdims=True)
    priors = overall * (sizes + _PRIOR_FOR_SIZE) / (seen + _PRIOR_FOR_SIZE)
    variances = np.where(
        counts, (squares + _PRIOR_FOR_SHAPE * priors) / (seen + _PRIOR_FOR_SHAPE), 1
    )
    spreads = np.sqrt(variances + allowance + MIN_SPREAD**2, dtype=float)
    errors = scaled_errors(rows, cells, flat.astype(float), spreads.reshape(flat.shape))
    kept = np.where((counts[-1, :, 0] > 0) | is_clock, range(n_nodes), counts[-1].argmax())
    return CrossFit(means[-1, kept].astype(float), spreads[-1, kept], errors * (bmus >= 0))


def overfitting(rows: np.ndarray) -> float:
    """How much longer whitened rows would be if the whitening had not seen their quarter of them.

    On an axis where a quarter holds the share s of the variance, its own grows by 0.75 / (1 − s).
    """
    rows = rows[:: -(-len(rows) // 2000)].astype(np.float64)
    quarters = np.array_split(rows / len(rows) ** 0.5, 4)
    grams = (each @ each.T if len(each) < each.shape[1] else each.T @ each for each in quarters)
    shares = np.concatenate([*map(np.linalg.eigvalsh, grams)]).clip(1e-12, 0.999)
    return float(max(0.75 * np.sum(shares / (1 - shares)) / shares.sum(), 1) ** 0.5)
