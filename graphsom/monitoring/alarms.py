"""From scores to alarms: when each was, of what kind, and which columns are to blame."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from graphsom.data.dataset import Block, RowInfo
from graphsom.data.sequences import times_at
from graphsom.monitoring.logs import Piece, pieces
from graphsom.monitoring.scoring import ORDER, Scorer
from graphsom.monitoring.views import View
from graphsom.space.windows import Frames

KINDS = ("level", "correlation", "shape", "order", "more noise", "less noise", "frozen", "missing")
_LEVEL, _CORRELATION, _SHAPE, _ORDER, _MORE_NOISE, _LESS_NOISE = range(6)

_LONGEST_PAUSE = 32
_CAUSES_A_WINDOW, _MOST_BLAMED = 3, 5
_OWN_RANGE = 4  # Standard deviations.


class Events(NamedTuple):
    """Stretches of a block, each with its ``(kinds, columns)`` votes for what caused it.

    ``offsets`` adds up how far each column lies from its centre, in squared spreads.
    """

    firsts: np.ndarray
    lasts: np.ndarray
    peaks: np.ndarray
    votes: np.ndarray
    offsets: np.ndarray


class Causes(NamedTuple):
    """For each of some frames, a few kinds and columns, and how much of its error each explains."""

    kinds: np.ndarray
    columns: np.ndarray
    shares: np.ndarray


def alarms_of_block(
    part: tuple[Block, RowInfo], scorer: Scorer, names: tuple[str, ...]
) -> pa.Table:
    """A row for each alarm in a block of sequences."""
    block, info = part
    assert block.starts is not None
    found = [_events(piece, scorer) for piece in pieces(block, scorer.margin)]
    firsts, lasts, peaks, votes, offsets = map(np.concatenate, zip(*found, strict=True))
    begins, ends = _runs(firsts, lasts, block.starts)
    firsts, lasts = firsts[begins], lasts[ends]
    verdicts = [*map(_verdict, np.add.reduceat(votes, begins), np.add.reduceat(offsets, begins))]
    blamed = [[names[column] for column in columns] for _, columns in verdicts]
    return pa.table(
        {
            "sequence": info.ids.take(firsts),
            "start": times_at(info, block.starts, firsts),
            "stop": times_at(info, block.starts, lasts),
            "score": np.maximum.reduceat(peaks, begins),
            "kind": pa.array([KINDS[kind] for kind, _ in verdicts], pa.string()),
            "columns": pa.array(blamed, pa.list_(pa.string())),
            "first_row": block.first_row + firsts,
            "frames": lasts - firsts + 1,
        }
    )


def _verdict(votes: np.ndarray, offsets: np.ndarray) -> tuple[int, np.ndarray]:
    """An alarm's kind, and the columns with at least a third as many votes as the first."""
    by_column = votes.sum(axis=0)
    columns = np.argsort(-by_column, kind="stable")[:_MOST_BLAMED]
    columns = columns[by_column[columns] >= by_column.max() / 3]
    kind = int(votes[:, columns].sum(axis=1).argmax())
    if kind in (_LEVEL, _SHAPE, _MORE_NOISE):  # Of columns that swing out, the furthest leads.
        columns = columns[np.argsort(-offsets[columns], kind="stable")]
    return kind, columns


def _runs(
    firsts: np.ndarray, lasts: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The first and the last of each run of stretches with only short pauses, in one sequence."""
    sequences = np.searchsorted(starts, firsts, side="right")
    is_apart = (firsts[1:] - lasts[:-1] > _LONGEST_PAUSE) | (np.diff(sequences) > 0)
    some = np.ones(min(len(firsts), 1), bool)
    return np.flatnonzero(np.append(some, is_apart)), np.flatnonzero(np.append(is_apart, some))


def _events(piece: Piece, scorer: Scorer) -> Events:
    """Each alarming frame votes, through each view by its part in the score."""
    frames = scorer.frames(piece.values, piece.starts)
    terms = scorer.terms(frames, scorer.errors(frames))
    scores, own = scorer.total(terms), np.arange(len(frames))[piece.own]
    at = own[scores[own] > 1]
    begins, ends = _runs(at, at, frames.starts)
    events = np.repeat(np.arange(len(begins)), ends - begins + 1)
    votes = np.zeros((len(begins), len(KINDS), frames.values.shape[1]), np.float32)
    # By the logarithm, the long middle of a fault outvotes the jumps at its ends.
    weights = np.log1p(scores[at]) / np.square(scores[at] * scorer.level)
    silent = {KINDS.index(name): cells[at] for name, cells in scorer.silent(frames).items()}
    for kind, excess in silent.items():
        votes[:, kind] = np.add.reduceat(np.log1p(scores[at, None]) * (excess > 0.4), begins)
    is_shifted = _is_shifted(scorer, frames, at)
    for view, name in scorer.named_views():
        voters = np.flatnonzero(weights * terms.get(name, 0 * scores)[at] > 0.01)
        if len(voters):
            kinds, columns, shares = _causes(view, name == ORDER, scorer, frames, at[voters])
            # Whatever else a shifted or a silent sensor upsets, that is the cause.
            kinds[(kinds == _SHAPE) & is_shifted[voters[:, None], columns]] = _LEVEL
            for kind, excess in silent.items():
                kinds[excess[voters[:, None], columns] > 0.25] = kind
            shares = shares * (weights * terms[name][at])[voters, None]
            np.add.at(votes, (events[voters, None], kinds, columns), shares)
    shift = piece.first - own[0]
    peaks = np.maximum.reduceat(scores[at], begins)
    offsets = np.square(frames.values[at])
    return Events(
        at[begins] + shift, at[ends] + shift, peaks, votes, np.add.reduceat(offsets, begins)
    )


def _is_shifted(scorer: Scorer, frames: Frames, at: np.ndarray) -> np.ndarray:
    """Which columns lie out of their usual range around some frames."""
    view = max((v for v in scorer.views if v.window.kind == "level"), key=lambda v: v.window.length)
    rows = frames.rows(view.window, frames.firsts(view.window))
    return frames.at_centres(view.window, np.abs(rows - view.centre) > 3 * view.deviations)[at]


def _causes(view: View, of_order: bool, scorer: Scorer, frames: Frames, at: np.ndarray) -> Causes:
    """What a view holds against some frames: against their windows, or against their order."""
    window, width = view.window, frames.values.shape[1]
    windows, of_frame = np.unique(frames.centred(window)[at], return_inverse=True)
    firsts = frames.firsts(window)[windows]
    rows = frames.rows(window, firsts)
    whitened = view.whitened(rows)
    nodes = view.nearest(whitened)
    if of_order:
        before = view.nearest(view.whitened(frames.rows(window, windows - 1)))
        nodes = scorer.detours[1][before, nodes]
    found = _explained(view, whitened, nodes, scorer.spreads[str(window)])
    numbers, changes, shares = (np.stack(each, axis=1) for each in zip(*found, strict=True))
    # Where some numbers are out of their own ranges, there is no need to ask what goes with what.
    offsets = (rows - view.centre) / view.deviations
    furthest = np.argsort(-np.abs(offsets), axis=1)[:, np.arange(_CAUSES_A_WINDOW) % rows.shape[1]]
    offsets = np.take_along_axis(offsets, furthest, axis=1)
    is_out = (np.abs(offsets[:, :1]) > _OWN_RANGE) & (not of_order)
    numbers, changes = np.where(is_out, furthest, numbers), np.where(is_out, offsets, changes)
    shares = np.where(is_out, np.maximum(offsets**2 - (_OWN_RANGE - 1) ** 2, 0), shares) + 1e-30
    shares /= shares.sum(axis=1, keepdims=True)

    if of_order:
        kinds = np.full(numbers.shape, _ORDER)
    elif window.kind == "level":
        is_alone = is_out | (scorer.units.spread[numbers] == 0) | (width == 1)
        kinds = np.where(is_alone, _LEVEL, _CORRELATION)
    else:
        is_shape = np.array(window.parts(width))[numbers // width] == "shape"
        kinds = np.where(is_shape, _SHAPE, np.where(changes > 0, _MORE_NOISE, _LESS_NOISE))
        # A level that jumps makes one large step, which is not noise.
        cells = firsts[:, None], numbers % width
        jumps, squares = (frames.means(of, window.length)[cells] for of in ("jumps", "squares"))
        kinds[(kinds != _LESS_NOISE) & (jumps > np.maximum(squares - 1, 0) / 2)] = _LEVEL
        # To a long window, a shifted level or a broken correlation is an odd shape too.
        shares *= np.where(is_shape, min(1, 16 / window.length), 1)
    return Causes(kinds[of_frame], (numbers % width)[of_frame], shares[of_frame])


def _explained(
    view: View, whitened: np.ndarray, nodes: np.ndarray, spreads: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Again and again, the one number of each row whose correction removes most of its error.

    This yields those numbers, by how much each is off, and the squared error that this removes.
    To take one cause out before looking for the next spares the columns that merely move with it.
    """
    weights = 1 / np.square(spreads)
    reach = (weights @ np.square(view.axes.T))[nodes]
    residuals, every = whitened - view.prototypes[nodes], np.arange(len(nodes))
    for _ in range(_CAUSES_A_WINDOW):
        pulls = (residuals * weights[nodes]) @ view.axes.T
        numbers = (np.square(pulls) / reach).argmax(axis=1)
        changes = pulls[every, numbers] / reach[every, numbers]
        yield numbers, changes, changes * pulls[every, numbers]
        residuals -= changes[:, None] * view.axes[numbers]
