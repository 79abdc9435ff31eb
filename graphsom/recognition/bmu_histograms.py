"""The second model of a `PathClassifier`: a ridge classifier on histograms of BMUs.

The error on a class's map says whether the class has frames like these, but not how many of each.
This is a bag-of-words model, which does count them. Windows at several time scales are quantized
on maps that all classes share. A sequence is then described by how often each node is the best
matching unit (BMU) of its windows, and how often each edge leads from one BMU to a later one.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import Ridge

from graphsom.data.dataset import Block
from graphsom.data.sequences import Sequences
from graphsom.engine import track
from graphsom.metrics import vectors as metrics
from graphsom.recognition.maps import quick_som
from graphsom.recognition.sampling import systematic_sample, two_folds
from graphsom.settings import check_array, require
from graphsom.space.windows import Frames, RobustScaling

# A window has this many points, which are 1, 2, 4 and up to 64 frames apart.
_POINTS, _MAX_SCALES = 9, 7
# How many features each view of a window has for a column: shape, change and roughness.
_VIEW_WIDTHS = (_POINTS, _POINTS - 1, _POINTS // 2 + 1)
# In standard deviations. A smaller change is rounding.
_MIN_CHANGE = 1e-6
_LEVEL_WEIGHT, _ROUGHNESS_WEIGHT = 1.5, 0.5
_SIDE_PER_FOURTH_ROOT_FRAME, _MIN_SIDE, _MAX_SIDE = 0.62, 3, 10
_TRAINING_PAIRS, _EPOCHS = 2000, 5
_MAX_COLUMNS, _MAX_EDGES = 16, 200
_WINDOWS_AT_ONCE = 2**14
# An edge leads to the window this many points later. A nearer one would mostly have the same BMU.
_LAG = 2
# Wide windows overlap so much that some may be skipped, as long as a sequence keeps this many.
_ENOUGH_WINDOWS = 128
# The ridge penalty, as a share of the total variance of the histograms.
_RIDGE = 0.05

#: What is kept of a map of windows: its codebook, and the two nodes of each of its busiest edges.
WindowMap = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class HistogramModel:
    """The maps of windows, and the regression on their histograms. It is stored as ``usage_``.

    Attributes
    ----------
    columns
        Which of the prepared columns the windows are cut from.
    maps
        For each time scale, the map of each view.
    weights, offsets
        The coefficients of each node and edge for each class, and the intercepts.
    """

    columns: np.ndarray
    maps: list[list[WindowMap]]
    weights: np.ndarray
    offsets: np.ndarray

    @classmethod
    def fit(
        cls, data: Sequences, classes: np.ndarray, relevances: np.ndarray
    ) -> tuple[HistogramModel, np.ndarray]:
        """Fit the model, and also return each sequence's scores when it is held out.

        The windows are cut from the leading columns, for which ``relevances`` are given.
        """
        columns = np.sort(np.argsort(-relevances, kind="stable")[:_MAX_COLUMNS])
        data = data.take_columns(columns)
        maps = _train_maps(data)
        histograms = np.concatenate(data.blocks.map(_histograms, maps).gather())
        truth = np.eye(classes.max() + 1, dtype=histograms.dtype)[classes]
        ridge = Ridge(max(_RIDGE * float(histograms.var(axis=0).sum()), 1e-3))
        held_out = np.zeros(truth.shape)
        for train, test in two_folds(classes):
            held_out[test] = ridge.fit(histograms[train], truth[train]).predict(histograms[test])
        ridge.fit(histograms, truth)
        weights, offsets = ridge.coef_.T.astype(float, order="C"), ridge.intercept_.astype(float)
        return cls(columns, maps, weights, offsets), held_out

    def scores(self, data: Sequences) -> np.ndarray:
        """For each prepared sequence and class: about 1 for its own class, and 0 for the others."""
        blocks = data.take_columns(self.columns).blocks
        return np.concatenate(blocks.map(self._block_scores).gather())

    def _block_scores(self, block: Block) -> np.ndarray:
        return _histograms(block, self.maps) @ self.weights + self.offsets

    def check_stored(self, n_columns: int, n_classes: int) -> None:
        """Refuse what no fit on so many columns and classes can have made."""
        require(0 < len(self.maps) <= _MAX_SCALES, "usage_ has too many scales")
        check_array("the columns of usage_", self.columns, (None,), range(n_columns))
        n_bins = 0
        for views in self.maps:
            require(len(views) == len(_VIEW_WIDTHS), "usage_ must have a map for each view")
            for (codebook, edges), width in zip(views, _VIEW_WIDTHS, strict=True):
                check_array("a map of windows", codebook, (None, width * len(self.columns)))
                check_array("its edges", edges, (None, 2), range(len(codebook)))
                n_bins += len(codebook) + len(edges)
        check_array("the weights of usage_", self.weights, (n_bins, n_classes))
        check_array("the offsets of usage_", self.offsets, (n_classes,))


def _train_maps(data: Sequences) -> list[list[WindowMap]]:
    """Train each map on pairs of windows, so that its edges lead from one window to a later one."""
    widest_spacing = max(int(np.median(data.lengths)) // (_POINTS - 1), 1)
    n_scales = min(widest_spacing.bit_length(), _MAX_SCALES)
    side = np.clip(round(_SIDE_PER_FOURTH_ROOT_FRAME * data.n_rows**0.25), _MIN_SIDE, _MAX_SIDE)
    trainer, maps = quick_som((int(side), int(side)), _EPOCHS), []
    by_block = data.blocks.map(_window_pairs, n_scales, min(_TRAINING_PAIRS / data.n_rows, 1))
    for parts in track(list(zip(*by_block.gather(), strict=True)), "Mapping windows"):
        rows = np.concatenate(parts)
        starts = np.arange(0, len(rows) + 1, 2)
        som = trainer.fit(Sequences.of_array(rows, starts, lengths=np.diff(starts))).map_
        busiest = np.argsort(-som.edges.counts, kind="stable")[:_MAX_EDGES]
        maps.append((som.prototypes, np.c_[som.edges.sources, som.edges.targets][busiest]))
    return [maps[at : at + len(_VIEW_WIDTHS)] for at in range(0, len(maps), len(_VIEW_WIDTHS))]


def _window_pairs(block: Block, n_scales: int, share: float) -> list[np.ndarray]:
    """For each scale and view, a sample of windows, each followed by the one ``_LAG`` later."""
    frames, present = _frames(block), np.delete(np.arange(len(block)), block.blank)
    centres = present[systematic_sample(len(present), math.ceil(share * len(present)))]
    rows = []
    for scale in range(n_scales):
        pairs = np.c_[centres, frames.shifted(centres, _LAG * 2**scale)]
        rows += _views(frames, pairs.ravel(), 2**scale)
    return rows


def _histograms(block: Block, maps: list[list[WindowMap]]) -> np.ndarray:
    """For each sequence, the square root of the share of its windows at each node and edge."""
    frames, histograms = _frames(block), []
    n_sequences = len(frames.starts) - 1
    sequence_of_frame = np.repeat(np.arange(n_sequences), np.diff(frames.starts))
    for scale, views in enumerate(maps):
        centres, sources, targets = _counted_windows(frames, 2**scale)
        sequences = sequence_of_frame[centres]
        n_windows = np.bincount(sequences, minlength=n_sequences).clip(1)[:, None]
        by_view = _bmus(frames, centres, 2**scale, views)
        for bmus, (codebook, edges) in zip(by_view, views, strict=True):
            # The bins are the nodes, the edges, and a last one for all other pairs of nodes.
            n_bins = len(codebook) + len(edges) + 1
            bin_of_pair = np.full((len(codebook),) * 2, n_bins - 1)
            bin_of_pair[tuple(edges.T)] = np.arange(len(codebook), n_bins - 1)
            on_edges = sequences[sources] * n_bins + bin_of_pair[bmus[sources], bmus[targets]]
            cells = np.append(sequences * n_bins + bmus, on_edges)
            counts = np.bincount(cells, minlength=n_sequences * n_bins).reshape(-1, n_bins)
            histograms.append(np.sqrt(counts[:, :-1] / n_windows, dtype=np.float32))
    return np.hstack(histograms)


def _counted_windows(frames: Frames, spacing: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The centres of the windows that count, and which pairs of those are ``_LAG`` apart."""
    lengths, (first, last) = np.diff(frames.starts), frames.sequence_ends
    # A power of two, so that the later window of a pair is counted too.
    strides = 2 ** np.log2(np.clip(lengths / _ENOUGH_WINDOWS, 1, max(spacing / 2, 1))).astype(int)
    is_counted = (np.arange(len(frames)) - first) % np.repeat(strides, lengths) == 0
    is_counted &= ~frames.missing.all(axis=1)
    centres = np.flatnonzero(is_counted)
    later = centres + _LAG * spacing
    (sources,) = np.nonzero((later <= last[centres]) & is_counted.take(later, mode="clip"))
    return centres, sources, np.cumsum(is_counted)[later[sources]] - 1


def _bmus(frames: Frames, centres: np.ndarray, spacing: int, maps: list[WindowMap]) -> np.ndarray:
    """The BMU of each window on the map of each view, as ``(views, windows)``."""
    bmus = np.empty((len(maps), len(centres)), np.int32)
    for first in range(0, len(centres), _WINDOWS_AT_ONCE):
        some = slice(first, first + _WINDOWS_AT_ONCE)
        for view, rows in enumerate(_views(frames, centres[some], spacing)):
            bmus[view, some], _ = metrics.nearest(rows, maps[view][0], "euclidean", False)
    return bmus


def _views(frames: Frames, centres: np.ndarray, spacing: int) -> list[np.ndarray]:
    """Three rows of features for the window around each of these frames.

    *Shape* is the means of nine segments, and *change* is the steps between them. Both are
    z-normalized, and so say nothing of amplitude. *Roughness* has the amplitude: the logarithms
    of the steps between nine single frames, two steps at a time, and then those frames' mean.
    """
    # The arrays are (points, windows, columns), since NumPy is quickest along long inner axes.
    offsets = spacing * (np.arange(_POINTS)[:, None] - _POINTS // 2)
    means = frames.means("values", spacing).take(frames.shifted(centres, offsets - spacing // 2), 0)
    points = frames.values.take(frames.shifted(centres, offsets), axis=0)
    steps = np.abs(np.diff(points, axis=0))
    sizes = _ROUGHNESS_WEIGHT * np.log((steps[::2] + steps[1::2]) / 2 + _MIN_CHANGE)
    roughness = np.concatenate([sizes, _LEVEL_WEIGHT * points.mean(axis=0, keepdims=True)])
    views = _z_normalized(means), _z_normalized(np.diff(means, axis=0)), roughness
    return [np.concatenate(view, axis=1) for view in views]


def _z_normalized(points: np.ndarray) -> np.ndarray:
    """Centre each column of each window, and divide by one deviation for all its columns."""
    offsets = points - points[0]  # So that a flat window is exactly 0.
    offsets -= offsets.mean(axis=0)
    deviations = np.sqrt(np.square(offsets).mean(axis=0).mean(axis=1, keepdims=True))
    return offsets / (deviations + _MIN_CHANGE)


def _frames(block: Block) -> Frames:
    """The frames of a prepared block, with every gap interpolated linearly."""
    assert block.starts is not None
    scaling = RobustScaling.identity(block.values.shape[1])
    return Frames(block.values, block.starts, scaling, max_gap=len(block))
