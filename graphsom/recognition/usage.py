"""How often a sequence uses each node and edge of some maps, as evidence of its class.

The error on a class's map asks whether the class has frames like these, and never how many. Here
all classes share a time-topology map for each view of their windows, at each time scale, and a
ridge regression learns what the use of each node and edge says.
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
from graphsom.recognition.maps import quick_map
from graphsom.recognition.sampling import spread_over, two_folds
from graphsom.recognition.window_views import VIEW_WIDTHS, Windows, spacings_for
from graphsom.settings import check_array, require

_SIDE_PER_FOURTH_ROOT_FRAME, _SHORTEST_SIDE, _LONGEST_SIDE = 0.62, 3, 10
_TRAINING_PAIRS, _EPOCHS = 2000, 5
_MOST_COLUMNS, _MOST_EDGES = 16, 200
_WINDOWS_AT_ONCE = 2**14
# An edge leads to the window this many spacings later. A nearer one would mostly keep its node.
_LAG = 2
# Wide windows overlap so much that some may be skipped, as long as a sequence keeps this many.
_ENOUGH_WINDOWS = 128
# The ridge, as a share of the variance of all the columns together.
_RIDGE = 0.05


#: What is kept of a map of windows: its prototypes, and the two nodes of each busy edge.
WindowMap = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Usage:
    """The maps of windows, and the regression on their use.

    Attributes
    ----------
    columns
        Which of the prepared columns the windows are cut from.
    maps
        For the spacings 1, 2, 4 and so on, the map of each view.
    weights, offsets
        What each node and edge adds to the score of each class, and the scores without them.
    """

    columns: np.ndarray
    maps: list[list[WindowMap]]
    weights: np.ndarray
    offsets: np.ndarray

    def scores(self, data: Sequences) -> np.ndarray:
        """For each prepared sequence and class: about 1 for its own class, and 0 for the others."""
        return np.concatenate(data.blocks.map(self._block_scores).gather())

    def _block_scores(self, block: Block) -> np.ndarray:
        return _root_shares(block, self.columns, self.maps) @ self.weights + self.offsets

    def check_stored(self, n_columns: int, n_classes: int) -> None:
        """Refuse what no fit on so many columns and classes can have made."""
        require(0 < len(self.maps) <= len(spacings_for(math.inf)), "usage_ has too many scales")
        check_array("the columns of usage_", self.columns, (None,), range(n_columns))
        n_counts = 0
        for views in self.maps:
            require(len(views) == len(VIEW_WIDTHS), "usage_ must have a map for each view")
            for (prototypes, edges), width in zip(views, VIEW_WIDTHS, strict=True):
                check_array("a map of windows", prototypes, (None, width * len(self.columns)))
                check_array("its edges", edges, (None, 2), range(len(prototypes)))
                n_counts += len(prototypes) + len(edges)
        check_array("the weights of usage_", self.weights, (n_counts, n_classes))
        check_array("the offsets of usage_", self.offsets, (n_classes,))


def learn_usage(
    data: Sequences, classes: np.ndarray, relevances: np.ndarray
) -> tuple[Usage, np.ndarray]:
    """The usage of windows, and the scores of each sequence when it is held out.

    The windows are cut from the leading columns, for which ``relevances`` are given.
    """
    columns = np.sort(np.argsort(-relevances, kind="stable")[:_MOST_COLUMNS])
    maps = _window_maps(data, columns)
    shares = np.concatenate(data.blocks.map(_root_shares, columns, maps).gather())
    truth = np.eye(classes.max() + 1, dtype=shares.dtype)[classes]
    ridge = Ridge(max(_RIDGE * float(shares.var(axis=0).sum()), 1e-3))
    held_out = np.zeros(truth.shape)
    for trained, tested in two_folds(classes):
        held_out[tested] = ridge.fit(shares[trained], truth[trained]).predict(shares[tested])
    ridge.fit(shares, truth)
    weights, offsets = ridge.coef_.T.astype(float, order="C"), ridge.intercept_.astype(float)
    return Usage(columns, maps, weights, offsets), held_out


def _window_maps(data: Sequences, columns: np.ndarray) -> list[list[WindowMap]]:
    """Train each map on pairs of windows, so that its edges join one window to the later one."""
    spacings = spacings_for(float(np.median(data.lengths)))
    side = round(_SIDE_PER_FOURTH_ROOT_FRAME * data.n_rows**0.25)
    shape = (min(max(side, _SHORTEST_SIDE), _LONGEST_SIDE),) * 2
    share = min(_TRAINING_PAIRS / data.n_rows, 1)
    by_block = data.blocks.map(_window_pairs, columns, spacings, share).gather()
    maps = []
    for parts in track(list(zip(*by_block, strict=True)), "Mapping windows"):
        rows = np.concatenate(parts)
        starts = np.arange(0, len(rows) + 1, 2)
        som = quick_map(Sequences.of_array(rows, starts, lengths=np.diff(starts)), shape, _EPOCHS)
        busiest = np.argsort(-som.edges.counts, kind="stable")[:_MOST_EDGES]
        maps.append((som.prototypes, np.c_[som.edges.sources, som.edges.targets][busiest]))
    return [maps[at : at + len(VIEW_WIDTHS)] for at in range(0, len(maps), len(VIEW_WIDTHS))]


def _window_pairs(
    block: Block, columns: np.ndarray, spacings: list[int], share: float
) -> list[np.ndarray]:
    """For each spacing and view, some windows, each followed by the one that its edge leads to."""
    windows, present = Windows(block, columns), np.delete(np.arange(len(block)), block.blank)
    centres = present[spread_over(len(present), math.ceil(share * len(block)))]
    rows = []
    for spacing in spacings:
        later = np.minimum(centres + _LAG * spacing, windows.last[centres])
        rows += windows.views(np.c_[centres, later].ravel(), spacing)
    return rows


def _root_shares(block: Block, columns: np.ndarray, maps: list[list[WindowMap]]) -> np.ndarray:
    """For each sequence, the square root of the share of its windows on each node and edge."""
    assert block.starts is not None
    windows = Windows(block, columns)
    lengths = np.diff(block.starts)
    owners = np.repeat(np.arange(len(lengths)), lengths)
    shares = []
    for scale, views in enumerate(maps):
        centres, pairs = _counted_windows(block, windows, 2**scale)
        n_windows = np.bincount(owners[centres], minlength=len(lengths)).clip(1)[:, None]
        winners = _nearest_nodes(windows, centres, 2**scale, views)
        for nodes, (prototypes, edges) in zip(winners, views, strict=True):
            numbers = np.full((len(prototypes),) * 2, len(edges))  # One number for all rare edges.
            numbers[tuple(edges.T)] = np.arange(len(edges))
            taken = numbers[nodes[pairs[0]], nodes[pairs[1]]]
            on_nodes = _counts(owners[centres], nodes, (len(lengths), len(prototypes)))
            on_edges = _counts(owners[centres[pairs[0]]], taken, (len(lengths), len(edges) + 1))
            shares.append(np.sqrt(np.c_[on_nodes, on_edges[:, :-1]] / n_windows, dtype=np.float32))
    return np.hstack(shares)


def _counted_windows(
    block: Block, windows: Windows, spacing: int
) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """The centres of the windows that count, and which two of these each step in time joins."""
    assert block.starts is not None
    lengths = np.diff(block.starts)
    # A power of two, so that the later window is among those counted too.
    steps = 2 ** np.log2(np.clip(lengths / _ENOUGH_WINDOWS, 1, max(spacing / 2, 1))).astype(int)
    is_counted = (np.arange(len(block)) - windows.first) % np.repeat(steps, lengths) == 0
    is_counted[block.blank] = False
    centres = np.flatnonzero(is_counted)
    later = centres + _LAG * spacing
    (sources,) = np.nonzero((later <= windows.last[centres]) & is_counted.take(later, mode="clip"))
    return centres, (sources, np.cumsum(is_counted)[later[sources]] - 1)


def _nearest_nodes(
    windows: Windows, centres: np.ndarray, spacing: int, maps: list[WindowMap]
) -> np.ndarray:
    """The node of each window on the map of each view, as ``(views, windows)``."""
    nodes = np.empty((len(maps), len(centres)), np.int32)
    for first in range(0, len(centres), _WINDOWS_AT_ONCE):
        some = slice(first, first + _WINDOWS_AT_ONCE)
        for view, rows in enumerate(windows.views(centres[some], spacing)):
            nodes[view, some], _ = metrics.nearest(rows, maps[view][0], "euclidean", False)
    return nodes


def _counts(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    return np.bincount(rows * shape[1] + columns, minlength=math.prod(shape)).reshape(shape)
