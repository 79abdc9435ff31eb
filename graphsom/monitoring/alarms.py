"""From scores to alarms: when each was, of what kind, and which columns are to blame.

Each frame above the threshold votes for a kind and a column, through each view in proportion to
that view's part in its score, divided by the length of its windows. A long run of missing or frozen
values gets a whole vote besides. The votes are added up over each alarm.
"""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from graphsom.data.dataset import Block, RowInfo
from graphsom.monitoring.logs import Chunk, chunks, interval_table
from graphsom.monitoring.scoring import LASTING, ORDER, Scorer, prepared
from graphsom.monitoring.views import View
from graphsom.space.windows import Frames

_OF_VIEWS = ("level", "correlation", "shape", "order", "more noise", "less noise", "time")
KINDS = (*_OF_VIEWS, "frozen", "missing", "new")
_LEVEL, _CORRELATION, _SHAPE, _ORDER, _MORE_NOISE, _LESS_NOISE, _TIME = range(7)

# Frames above the threshold that are at most this many frames apart belong to one alarm.
_MAX_PAUSE = 32
_CAUSES_PER_WINDOW, _MAX_BLAMED = 3, 5
# A level with a z-score beyond this is out of its range, whatever the others are.
_OUTLIER_Z = 4


def alarms_of_block(
    part: tuple[Block, RowInfo], scorer: Scorer, names: tuple[str, ...]
) -> pa.Table:
    """A row for each alarm in a block of sequences."""
    frames, positions = prepared(part, scorer)
    assert frames.starts is not None
    found = [_alarms_of_chunk(chunk, scorer, len(names)) for chunk in chunks(frames, scorer.margin)]
    firsts, lasts, peaks, votes, offsets = map(np.concatenate, zip(*found, strict=True))
    begins, ends = _joined(firsts, lasts, frames.starts)  # An alarm may span several chunks.
    verdicts = [*map(_verdict, np.add.reduceat(votes, begins), np.add.reduceat(offsets, begins))]
    blamed = [[names[column] for column in columns] for _, columns in verdicts]
    about = {
        "score": np.maximum.reduceat(peaks, begins),
        "kind": pa.array([KINDS[kind] for kind, _ in verdicts], pa.string()),
        "columns": pa.array(blamed, pa.list_(pa.string())),
    }
    # An alarm in a gap runs from the row before it to the row after.
    before = positions[positions.searchsorted(firsts[begins], "right") - 1]
    after = positions[positions.searchsorted(lasts[ends])]
    rows = positions.searchsorted(before), positions.searchsorted(after, "right") - 1
    return interval_table(*part, *rows, **about)


def _alarms_of_chunk(chunk: Chunk, scorer: Scorer, n_names: int) -> tuple[np.ndarray, ...]:
    """Five arrays, with an entry for each alarm.

    They are its first and last frame in the block, its highest score, its ``(kinds, columns)``
    votes, and the sum of each column's squared offsets from its centre, by which `_verdict` may
    put the blamed columns in order.
    """
    frames = scorer.frames(chunk)
    terms, plain_sum = scorer.terms(frames, scorer.errors(frames))
    scores, own = scorer.scores(frames, terms, plain_sum), np.arange(len(frames))[chunk.own]
    at = own[scores[own] > 1]
    begins, ends = _joined(at, at, frames.starts)
    alarm_of_frame = np.repeat(np.arange(len(begins)), ends - begins + 1)
    votes = np.zeros((len(begins), len(KINDS), n_names), np.float32)
    width, new = frames.values.shape[1], np.nan_to_num(frames.new_categories[at]).astype(int)
    # A new category outvotes all else, which it has most likely caused.
    np.add.at(votes, (alarm_of_frame[new > 0], -1, width - 1 + new[new > 0]), len(frames))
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
            cells = alarm_of_frame[voters, None], kinds, columns
            np.add.at(votes, cells, shares * parts[voters, None] / view.window.length)
    in_block, peaks = at - own[0] + chunk.first, np.maximum.reduceat(scores[at], begins)
    offsets = np.add.reduceat(np.square(frames.values[at]), begins)
    return in_block[begins], in_block[ends], peaks, votes, offsets


def _joined(
    firsts: np.ndarray, lasts: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Merge intervals of frames that lie in one sequence, with only short pauses between them.

    For each merged run, this returns the indices of its first and of its last interval.
    """
    sequences = np.searchsorted(starts, firsts, side="right")
    is_apart = (firsts[1:] - lasts[:-1] > _MAX_PAUSE) | (np.diff(sequences) > 0)
    some = np.ones(min(len(firsts), 1), bool)  # One True, or none if there is no interval.
    return np.flatnonzero(np.append(some, is_apart)), np.flatnonzero(np.append(is_apart, some))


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
    rows, (whitened, nodes) = seen.features(window, firsts), view.placed(frames, firsts)
    if of_order:
        # The frame is compared with the nearest node that may follow the previous frame's BMU.
        nodes = scorer.transitions.nearest[view.placed(frames, firsts - 1)[1], nodes]
    features, errors, shares = _contributions(view, whitened, nodes, scorer.spreads[view.name])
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
    view: View, whitened: np.ndarray, nodes: np.ndarray, spreads: np.ndarray
) -> list[np.ndarray]:
    """Reconstruction-based contributions: the features whose correction removes the most error.

    This returns a few features for each row, how far each is off, and the squared error that its
    correction removes. Each is corrected before the next is sought, which spares the columns that
    merely move with it.
    """
    precisions, found = 1 / np.square(spreads), []
    # The squared error is a parabola in each feature, so one Newton step finds its minimum.
    curvatures = (precisions @ np.square(view.axes.T))[nodes]
    residuals, every = whitened - view.codebook[nodes], np.arange(len(nodes))
    for _ in range(_CAUSES_PER_WINDOW):
        gradients = (residuals * precisions[nodes]) @ view.axes.T
        features = (np.square(gradients) / curvatures).argmax(axis=1)
        errors = gradients[every, features] / curvatures[every, features]
        found.append((features, errors, errors * gradients[every, features]))
        residuals -= errors[:, None] * view.axes[features]
    return [np.stack(each, axis=1) for each in zip(*found, strict=True)]


def _verdict(votes: np.ndarray, offsets: np.ndarray) -> tuple[int, np.ndarray]:
    """An alarm's kind and the columns to blame, from its ``(kinds, columns)`` votes.

    A few columns are blamed, each with at least 0.4 times as many votes as the one with the most.
    The kind is the one that has the most votes among those columns.
    """
    by_column = votes.sum(axis=0)
    columns = np.argsort(-by_column, kind="stable")[:_MAX_BLAMED]
    columns = columns[by_column[columns] >= 0.4 * by_column.max()]
    kind = int(votes[:, columns].sum(axis=1).argmax())
    if kind in (_LEVEL, _SHAPE, _MORE_NOISE):  # Of columns that swing out, the furthest leads.
        columns = columns[np.argsort(-offsets.take(columns, mode="clip"), kind="stable")]
    return kind, columns
