"""From scores to runs of alarming frames, with their kind and the columns that are to blame.

Each frame above the threshold votes for a kind and a column, through each view in proportion to
that view's part in its score, divided by the length of its windows. A long run of missing or frozen
values gets a whole vote besides. The votes are added up over each run.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from graphsom.monitoring.logs import Chunk
from graphsom.monitoring.scoring import LASTING, ORDER, Scorer, level_weight
from graphsom.monitoring.views import View
from graphsom.space.windows import Frames

_OF_VIEWS = ("level", "correlation", "shape", "order", "more noise", "less noise", "time")
KINDS = (*_OF_VIEWS, "frozen", "missing", "new")
_LEVEL, _CORRELATION, _SHAPE, _ORDER, _MORE_NOISE, _LESS_NOISE, _TIME = range(7)

MAX_PAUSE = 32
"""Frames above the threshold that are at most this many frames apart belong to one alarm."""
_CAUSES_PER_WINDOW, _MAX_BLAMED = 3, 5
# A level with a z-score beyond this is out of its range, whatever the others are.
_OUTLIER_Z = 4


@dataclass
class Run:
    """Frames above the threshold, from ``first`` to ``last``, with only short pauses between.

    ``peak`` is their highest score, and ``votes`` is a ``(kinds, columns)`` array. ``offsets`` has
    the sum of each column's squared offsets from its centre.
    """

    first: int
    last: int
    peak: float
    votes: np.ndarray
    offsets: np.ndarray

    def __add__(self, other: Run) -> Run:
        ends = min(self.first, other.first), max(self.last, other.last)
        sums = self.votes + other.votes, self.offsets + other.offsets
        return Run(*ends, max(self.peak, other.peak), *sums)

    def moved(self, by: int) -> Run:
        """The run with its frames numbered from elsewhere."""
        return replace(self, first=self.first + by, last=self.last + by)

    def verdict(self) -> tuple[str, list[int]]:
        """The kind, and the columns to blame.

        A few columns are blamed, each with at least 0.4 times as many votes as the one with the
        most. The kind is the one that has the most votes among those columns.
        """
        by_column = self.votes.sum(axis=0)
        columns = np.argsort(-by_column, kind="stable")[:_MAX_BLAMED]
        columns = columns[by_column[columns] >= 0.4 * by_column.max()]
        kind = int(self.votes[:, columns].sum(axis=1).argmax())
        if kind in (_LEVEL, _SHAPE, _MORE_NOISE):  # Of columns that swing out, the furthest leads.
            columns = columns[np.argsort(-self.offsets.take(columns, mode="clip"), kind="stable")]
        return KINDS[kind], columns.tolist()


def runs_of_chunk(chunk: Chunk, scorer: Scorer, n_names: int, look: int = -1) -> list[Run]:
    """The runs that one of `Scorer.looks` finds. ``n_names`` counts new categories too.

    The votes of an early look weigh next to nothing, so that they count only until the last look.
    """
    frames, is_last = scorer.frames(chunk), scorer.looks[look] is scorer
    scorer, weight = scorer.looks[look], 1 if is_last else 1e-9
    terms, plain_sum = scorer.terms(frames, scorer.errors(frames))
    scores, own = scorer.total(terms), np.arange(len(frames))[chunk.own]
    if not len(at := own[scores[own] > 1]):
        return []
    scores = scorer.scores(frames, terms, plain_sum) if is_last else scores
    is_first = np.diff(frames.starts.searchsorted(at, "right"), prepend=0) > 0
    is_first[1:] |= np.diff(at) > MAX_PAUSE
    begins, run_of_frame = np.flatnonzero(is_first), np.cumsum(is_first) - 1
    votes = np.zeros((len(begins), len(KINDS), n_names))
    width, new = frames.values.shape[1], np.nan_to_num(scorer.new_columns(frames)[at]).astype(int)
    # A new category outvotes all else, which it has most likely caused.
    np.add.at(votes, (run_of_frame[new > 0], -1, new[new > 0]), 2**16)
    # Before any calibration, an excess of 0.5 is an alarm by itself. A little less earns a vote.
    for kind, excess in scorer.excess_dropouts(frames).items():
        votes[:, KINDS.index(kind), :width] = np.add.reduceat(1.0 * (excess[at] > 0.4), begins)
    totals = sum(term[at] for term in terms.values())
    # A fault too faint for single frames is explained by the longest means, which have less noise.
    means = [view for view in scorer.views if view.window.kind == "level"][-1]
    for name, view in (scorer.views_by_error() | {LASTING: means}).items():
        parts = terms.get(name, 0 * scores)[at] / totals
        if len(voters := np.flatnonzero(parts > 0.01)):
            kinds, columns, shares = _causes(view, name == ORDER, scorer, frames, at[voters])
            cells = run_of_frame[voters, None], kinds, columns
            # The wider scale of a few columns' levels is against false alarms, not against blame.
            shares /= level_weight(frames) ** 2 if view.window.kind == "level" else 1
            np.add.at(votes, cells, shares * parts[voters, None] / view.window.length)
    numbers, peaks = at - own[0] + chunk.first, np.maximum.reduceat(scores[at], begins)
    ends = numbers[is_first].tolist(), numbers[np.roll(is_first, -1)].tolist()
    offsets = np.add.reduceat(np.square(frames.values[at], dtype=float), begins)
    return [*map(Run, *ends, peaks.tolist(), weight * votes, weight * offsets)]


def _causes(
    view: View, of_order: bool, scorer: Scorer, frames: Frames, at: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The chief causes of the errors at the frames ``at``, as three ``(frames, causes)`` arrays.

    They have each cause's kind, its column, and the share of the error that it explains. The error
    is that of the window around the frame, or with ``of_order`` that of the transition to it.
    """
    window, seen = view.window, frames.only(view.columns)
    width = seen.values.shape[1]
    centred = frames.at_centres(window, frames.firsts(window))[at]
    firsts, of_frame = np.unique(centred, return_inverse=True)
    rows, (whitened, bmus, nodes, _) = (
        seen.features(window, firsts),
        scorer.match(view, frames, firsts),
    )
    if of_order:
        # The frame is compared with the nearest node that may follow the previous frame's BMU.
        nodes = scorer.transitions.nearest[view.placed(frames, firsts - 1)[1], bmus]
    features, errors, shares = _contributions(view, whitened, nodes, *scorer.nodes[view.name])
    z_scores = np.take_along_axis((rows - view.centre) / view.deviations, features, axis=1)
    is_out, shares = np.abs(z_scores) > _OUTLIER_Z, shares + 1e-30
    # The features come in groups, each of which has one for every column.
    groups, columns = np.divmod(features, width)

    if of_order:
        kinds = np.full(features.shape, _ORDER)
    elif window.kind == "clock":
        kinds = np.where(is_out, _LEVEL, np.full(features.shape, _TIME))
    elif window.kind == "level":
        # A column that was constant, or is the only one, has no correlation to break.
        is_alone = is_out | (scorer.scaling.spread[columns] == 0) | (width == 1)
        kinds = np.where(is_alone, _LEVEL, _CORRELATION)
    else:
        is_shape = np.array(window.feature_kinds(width))[groups] == "shape"
        kinds = np.where(is_shape, _SHAPE, np.where(errors > 0, _MORE_NOISE, _LESS_NOISE))
        # A level that jumps makes one large step, which is not noise. The mean squared step is
        # normally 1, so the kind is "level" if jumps make up over half of the excess.
        cells = firsts[:, None], columns
        jumps, squares = (seen.means(of, window.length)[cells] for of in ("jumps", "squared_steps"))
        kinds[(kinds != _LESS_NOISE) & (jumps > np.maximum(squares - 1, 0) / 2)] = _LEVEL
    columns = columns if view.columns is None else view.columns[columns]
    return kinds[of_frame], columns[of_frame], (shares / shares.sum(axis=1)[:, None])[of_frame]


def _contributions(
    view: View, whitened: np.ndarray, nodes: np.ndarray, means: np.ndarray, spreads: np.ndarray
) -> list[np.ndarray]:
    """Reconstruction-based contributions: the features whose correction removes the most error.

    This returns a few features for each row, how far each is off, and the squared error that its
    correction removes. Each is corrected before the next is sought, which spares the columns that
    merely move with it.
    """
    precisions, found = 1 / np.square(spreads), []
    # The squared error is a parabola in each feature, so one Newton step finds its minimum.
    curvatures = (precisions @ np.square(view.axes.T))[nodes] + 1e-30  # Muted features have none.
    residuals, every = whitened - means[nodes], np.arange(len(nodes))
    for _ in range(_CAUSES_PER_WINDOW):
        gradients = (residuals * precisions[nodes]) @ view.axes.T
        features = (np.square(gradients) / curvatures).argmax(axis=1)
        errors = gradients[every, features] / curvatures[every, features]
        found.append((features, errors, errors * gradients[every, features]))
        residuals -= errors[:, None] * view.axes[features]
    return [np.stack(each, axis=1) for each in zip(*found, strict=True)]
