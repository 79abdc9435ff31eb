"""From scores to alarms: when each was, of what kind, and which columns are to blame.

Each frame above the threshold votes for a kind and a column, through each view in proportion to
that view's part in its score. A long run of missing or frozen values gets a whole vote besides.
The votes are added up over each alarm.
"""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from graphsom.data.dataset import Block, RowInfo
from graphsom.monitoring.logs import Chunk, chunks, interval_table
from graphsom.monitoring.scoring import ORDER, Scorer
from graphsom.monitoring.views import View
from graphsom.space.windows import Frames

KINDS = ("level", "correlation", "shape", "order", "more noise", "less noise", "frozen", "missing")
_LEVEL, _CORRELATION, _SHAPE, _ORDER, _MORE_NOISE, _LESS_NOISE = range(6)

# Frames above the threshold that are at most this many frames apart belong to one alarm.
_MAX_PAUSE = 32
_CAUSES_PER_WINDOW, _MAX_BLAMED = 3, 5
# A feature with a z-score beyond this is an outlier by itself, whatever the others are.
_OUTLIER_Z = 4


def alarms_of_block(
    part: tuple[Block, RowInfo], scorer: Scorer, names: tuple[str, ...]
) -> pa.Table:
    """A row for each alarm in a block of sequences."""
    block, info = part
    assert block.starts is not None
    found = [_alarms_of_chunk(chunk, scorer) for chunk in chunks(block, scorer.margin)]
    firsts, lasts, peaks, votes, offsets = map(np.concatenate, zip(*found, strict=True))
    begins, ends = _joined(firsts, lasts, block.starts)  # An alarm may span several chunks.
    verdicts = [*map(_verdict, np.add.reduceat(votes, begins), np.add.reduceat(offsets, begins))]
    blamed = [[names[column] for column in columns] for _, columns in verdicts]
    about = {
        "score": np.maximum.reduceat(peaks, begins),
        "kind": pa.array([KINDS[kind] for kind, _ in verdicts], pa.string()),
        "columns": pa.array(blamed, pa.list_(pa.string())),
    }
    return interval_table(block, info, firsts[begins], lasts[ends], **about)


def _alarms_of_chunk(chunk: Chunk, scorer: Scorer) -> tuple[np.ndarray, ...]:
    """Five arrays, with an entry for each alarm.

    They are its first and last frame in the block, its highest score, its ``(kinds, columns)``
    votes, and the sum of each column's squared offsets from its centre, by which `_verdict` may
    put the blamed columns in order.
    """
    frames = scorer.frames(chunk)
    terms = scorer.terms(frames, scorer.errors(frames))
    scores, own = scorer.total(terms), np.arange(len(frames))[chunk.own]
    at = own[scores[own] > 1]
    begins, ends = _joined(at, at, frames.starts)
    alarm_of_frame = np.repeat(np.arange(len(begins)), ends - begins + 1)
    votes = np.zeros((len(begins), len(KINDS), frames.values.shape[1]), np.float32)
    dropouts = {
        KINDS.index(name): each[at] for name, each in scorer.excess_dropouts(frames).items()
    }
    # Before any calibration, an excess of 0.5 is an alarm by itself. A little less earns a vote.
    for kind, excess in dropouts.items():
        votes[:, kind] = np.add.reduceat(excess > 0.4, begins, dtype=np.float32)
    is_shifted = _is_shifted(scorer, frames, at)
    for name, view in scorer.views_by_error().items():
        # This error's share of each frame's squared score, which is the sum of the terms.
        parts = terms.get(name, 0 * scores)[at] / np.square(scores[at] * scorer.threshold)
        if len(voters := np.flatnonzero(parts > 0.01)):
            kinds, columns, shares = _causes(view, name == ORDER, scorer, frames, at[voters])
            # A shift of level also changes the shape of the windows around its ends.
            kinds[(kinds == _SHAPE) & is_shifted[voters[:, None], columns]] = _LEVEL
            # Whatever else a sensor upsets when it drops out, the dropout is the cause.
            for kind, excess in dropouts.items():
                kinds[excess[voters[:, None], columns] > 0.25] = kind
            cells = alarm_of_frame[voters, None], kinds, columns
            np.add.at(votes, cells, shares * parts[voters, None])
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


def _is_shifted(scorer: Scorer, frames: Frames, at: np.ndarray) -> np.ndarray:
    """At some frames, which columns have a mean that is 3 standard deviations from the usual."""
    levels = (view for view in scorer.views if view.window.kind == "level")
    view = max(levels, key=lambda view: view.window.length)
    means = frames.features(view.window, frames.firsts(view.window))
    return frames.at_centres(view.window, np.abs(means - view.centre) > 3 * view.deviations)[at]


def _causes(
    view: View, of_order: bool, scorer: Scorer, frames: Frames, at: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The chief causes of the errors at the frames ``at``, as three ``(frames, causes)`` arrays.

    They have each cause's kind, its column, and the share of the error that it explains. The error
    is that of the window around the frame, or with ``of_order`` that of the transition to it.
    """
    window, width = view.window, frames.values.shape[1]
    centred = frames.at_centres(window, frames.firsts(window))[at]
    firsts, of_frame = np.unique(centred, return_inverse=True)
    rows = frames.features(window, firsts)
    whitened = view.whitened(rows)
    nodes = view.bmus(whitened)
    if of_order:
        # The frame is compared with the nearest node that may follow the previous frame's BMU.
        before = view.bmus(view.whitened(frames.features(window, firsts - 1)))
        nodes = scorer.transition_errors[1][before, nodes]
    features, errors, shares = _contributions(view, whitened, nodes, scorer.spreads[view.name])
    # If some features are outliers by themselves, they are to blame, and the contributions are not
    # needed.
    z_scores = (rows - view.centre) / view.deviations
    furthest = np.argsort(-np.abs(z_scores))[:, np.arange(_CAUSES_PER_WINDOW) % rows.shape[1]]
    z_scores = np.take_along_axis(z_scores, furthest, axis=1)
    is_out = (np.abs(z_scores[:, :1]) > _OUTLIER_Z) & (not of_order)
    features, errors = np.where(is_out, furthest, features), np.where(is_out, z_scores, errors)
    shares = np.where(is_out, np.maximum(z_scores**2 - (_OUTLIER_Z - 1) ** 2, 0), shares) + 1e-30
    # The features come in groups, each of which has one for every column.
    groups, columns = np.divmod(features, width)

    if of_order:
        kinds = np.full(features.shape, _ORDER)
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
        jumps, squares = (
            frames.means(of, window.length)[cells] for of in ("jumps", "squared_steps")
        )
        kinds[(kinds != _LESS_NOISE) & (jumps > np.maximum(squares - 1, 0) / 2)] = _LEVEL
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

    A few columns are blamed, each with at least a third as many votes as the one with the most.
    The kind is the one that has the most votes among those columns.
    """
    by_column = votes.sum(axis=0)
    columns = np.argsort(-by_column, kind="stable")[:_MAX_BLAMED]
    columns = columns[by_column[columns] >= by_column.max() / 3]
    kind = int(votes[:, columns].sum(axis=1).argmax())
    if kind in (_LEVEL, _SHAPE, _MORE_NOISE):  # Of columns that swing out, the furthest leads.
        columns = columns[np.argsort(-offsets[columns], kind="stable")]
    return kind, columns
