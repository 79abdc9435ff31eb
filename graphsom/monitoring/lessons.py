"""Incremental learning: how a fitted detector takes in that some more frames are normal.

The maps, their whitening and the threshold stay as they are, and no training data is needed. The
windows that a view does not explain are clustered, and each cluster becomes one more node. A window
is then judged by the better of its BMU and its nearest added node, so no error ever rises.
"""

import numpy as np

from graphsom.data.dataset import Block
from graphsom.engine import one_blas_thread
from graphsom.engine.sampling import fixed_sample
from graphsom.metrics.vectors import sums_by_node
from graphsom.monitoring.logs import Chunk
from graphsom.monitoring.scoring import DROPOUTS, ORDER, Lessons, Scorer, dropout_shares
from graphsom.monitoring.views import square_map
from graphsom.settings import check_array, require
from graphsom.space.windows import Window

# A window is unexplained if its error is this far on the way from the median to the usual peak.
_UNEXPLAINED = 0.25
# A view's normal has moved if this share of its latest windows is unexplained.
_MOVED = 0.25
_WINDOWS_PER_NODE, _MAX_SIDE = 4, 6
# A view keeps so many added nodes, and then forgets the oldest.
_MAX_ROWS = 512


def lesson(
    scorer: Scorer, block: Block, marks: np.ndarray, is_accepted: bool, latest: int = 0
) -> Lessons:
    """What some prepared frames teach.

    A window is learned if it has a frame whose mark is 1, and none whose mark is -1. Only frames
    that a person has accepted also teach that sensors may drop out. With a number of ``latest``
    frames, a view learns only if its normal has moved in those, so that rare events stay rare.
    """
    frames, found = scorer.frames(Chunk(block.values, np.asarray(block.starts), slice(None), 0)), {}

    def are_learned(window: Window) -> np.ndarray:
        return frames.contain(window, marks > 0) & ~frames.contain(window, marks < 0)

    for view in scorer.views:
        firsts = frames.firsts(view.window)[are_learned(view.window)]
        if not len(firsts):
            continue
        with one_blas_thread():
            (rows, bmus), (zero, scale) = view.placed(frames, firsts), scorer.scales[view.name]
            is_new = scorer.match(view, frames, firsts).errors > zero + _UNEXPLAINED * scale
            if view is scorer.views[0]:
                steps = np.c_[bmus[:-1], bmus[1:]][np.diff(firsts) == 1]
                zero, scale = scorer.scales[ORDER]
                is_odd = scorer.transitions.distances[*steps.T] > zero + _UNEXPLAINED * scale
                found[ORDER] = np.unique(steps[is_odd], axis=0)
            if is_new[-latest // view.window.stride :].mean() > _MOVED * bool(latest):
                rows = view.for_added_nodes(rows, bmus)[is_new]
                n_apart = len(rows) * view.window.stride / view.window.length
                spreads = np.median(scorer.spreads[view.name], axis=0)
                found[view.name] = _nodes(rows[fixed_sample(len(rows), 4000)], n_apart, spreads)
    for kind in DROPOUTS if is_accepted else ():
        window, shares = dropout_shares(frames, kind, scorer.longest)
        found[kind] = shares[are_learned(window)].max(axis=0, initial=0, keepdims=True)
    return {name: rows for name, rows in found.items() if rows.any()}


def _nodes(rows: np.ndarray, n_apart: float, spreads: np.ndarray) -> np.ndarray:
    """The mean and the spreads of each cluster of some windows, of which so many do not overlap."""
    side = int(np.clip((n_apart / _WINDOWS_PER_NODE) ** 0.5, 1, _MAX_SIDE))
    nodes = np.zeros(len(rows), np.int32)
    if side > 1:
        nodes = square_map(rows, side, epochs=4).codebook.nearest(Block(rows))[0]
    sums, counts = sums_by_node(rows, nodes, side**2, False, None)
    means = sums / counts.clip(1)
    squares = sums_by_node(np.square(rows - means[nodes]), nodes, side**2, False, None)[0]
    variances = squares / counts.clip(1) * (1 + 2 / max(n_apart, 1)) + spreads**2
    return np.c_[means, np.sqrt(variances)][counts[:, 0] > 0]


def joined(old: Lessons, new: Lessons) -> Lessons:
    """Both lessons as one."""
    return old | {
        name: np.vstack([old.get(name, rows[:0]), rows])[-_MAX_ROWS:] for name, rows in new.items()
    }


def check_lessons(lessons: Lessons, scorer: Scorer) -> None:
    """Refuse stored lessons that do not fit a scorer."""
    widths = {view.name: 2 * len(view.axes) for view in scorer.views}
    for name, rows in lessons.items():
        if name == ORDER:
            check_array("the added transitions", rows, (None, 2), range(len(scorer.views[0].som)))
        elif name in DROPOUTS:
            check_array("the added dropouts", rows, (None, len(scorer.scaling.centre)))
        else:
            check_array("the added nodes", rows, (None, widths[name]))
            require((np.hsplit(rows, 2)[1] >= 1e-3).all(), "an added node is too narrow")
