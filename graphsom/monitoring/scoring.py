"""How strange each frame of a log is, by the views that an anomaly detector has learned."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphsom.data.dataset import Block
from graphsom.map.novelty import Scores
from graphsom.monitoring.logs import Piece, pieces
from graphsom.monitoring.views import View
from graphsom.space.windows import Frames, Units, Window, scaled_errors

ORDER, LASTING = "order 1", "lasting 1"
"""Two more errors on the map of single frames: that of a step, and that of `lasting`."""
FRAME, LASTING_REACH = Window("level", 1), 32
SILENCES = {"missing": "missing", "frozen": "unchanged"}
"""The ways in which a sensor falls silent, each with the attribute of `Frames` that marks it."""

_LONGEST_HOLE, _SILENCE_WINDOW = 8, 16
# A long window yields to short ones where they see something this strong nearby (in squared
# scores), and this many times weaker at the frame itself.
_CLEAR, _FADED = 8, 8


def longest_hole(longest: int) -> int:
    """How many missing values in a row are bridged, beside windows up to this length."""
    return min(_LONGEST_HOLE, longest - 1)


def delay_of(longest: int) -> int:
    """How many later frames a score depends on, with windows up to this length."""
    return longest + longest // 4 - 1 + longest_hole(longest)


def silence_window(longest: int) -> Window:
    """The window in which missing and repeated values are counted."""
    return Window("level", min(_SILENCE_WINDOW, longest))


class Errors(NamedTuple):
    """The error of each window, by one view, by `ORDER` or by `LASTING`."""

    name: str
    window: Window
    by_window: np.ndarray


def lasting(frames: Frames, by_frame: np.ndarray) -> Errors:
    """The mean error before each frame or after it, whichever is less.

    That shows a fault too faint for any one frame, and does not spread beyond the fault's ends.
    """
    half, at, lengths = LASTING_REACH // 2, np.arange(len(frames)), np.diff(frames.starts)
    means = frames.smoothed(FRAME, by_frame, half)
    before = means[np.maximum(at - half, np.repeat(frames.starts[:-1], lengths))]
    after = means[np.minimum(at + half, np.repeat(frames.starts[1:] - 1, lengths))]
    return Errors(LASTING, FRAME, np.minimum(before, after))


@dataclass(frozen=True, eq=False)
class Scorer:
    """What a worker needs of a detector.

    Attributes
    ----------
    spreads
        For each view, how far normal windows lie from each node along each axis.
    scales
        For each of `named_views`, the error that counts as 0, and the excess that counts as 1.
    silences
        For each of `SILENCES`, the greatest share of a window that is normal, by column.
    silence_gain
        The score of a window that is silent throughout, in a column that never was.
    level
        What the score is divided by in the end.
    """

    units: Units
    views: list[View] = field(default_factory=list)
    spreads: dict[str, np.ndarray] = field(default_factory=dict)
    scales: dict[str, tuple[float, float]] = field(default_factory=dict)
    silences: dict[str, np.ndarray] = field(default_factory=dict)
    silence_gain: float = 0.0
    level: float = 1.0

    @property
    def longest(self) -> int:
        """The length of the longest window."""
        return max(view.window.length for view in self.views)

    @property
    def margin(self) -> int:
        """A power of two. No score depends on a frame further off than this, but through holes."""
        return 2 * max(self.longest, _LONGEST_HOLE)

    def named_views(self) -> Iterator[tuple[View, str]]:
        """Each view with the name of its term. That of single frames has two more."""
        for view in self.views:
            yield view, str(view.window)
            if view.window == FRAME:
                yield view, ORDER
                if LASTING in self.scales:
                    yield view, LASTING

    def frames(self, values: np.ndarray, starts: np.ndarray) -> Frames:
        """Raw sequences, ready to be scored."""
        return Frames(values, starts, self.units, longest_hole(self.longest))

    def errors(self, frames: Frames) -> Iterator[Errors]:
        """For each view, and for the order of the frames, the error of each window."""
        for view in self.views:
            window = view.window
            if len(firsts := frames.firsts(window)):
                rows = view.whitened(frames.rows(window, firsts))
                nodes = view.nearest(rows)
                errors = scaled_errors(rows, nodes, view.prototypes, self.spreads[str(window)])
                smoothed = frames.smoothed(window, errors, window.length // 4)
                yield Errors(str(window), window, smoothed)
                if window == FRAME:
                    detours = self.detours[0][np.roll(nodes, 1), nodes]
                    detours[frames.starts[:-1]] = 0
                    yield Errors(ORDER, window, detours)
                    if LASTING in self.scales:
                        yield lasting(frames, errors)

    @cached_property
    def detours(self) -> tuple[np.ndarray, np.ndarray]:
        """For a step from node a to b, how far b is from the nearest node that an edge leads to.

        The second table has that node. Nodes between which noise takes the log to and fro share
        their edges: a rare switch cannot have been seen from each of them, and to each.
        """
        view = next(view for view in self.views if view.window == FRAME)
        edges, gaps = view.som.edges, view.prototypes[:, None] - view.prototypes
        apart = np.linalg.norm(gaps / self.spreads[str(FRAME)], axis=2).astype(np.float32)
        counts = np.zeros(apart.shape)
        counts[edges.sources, edges.targets] = np.maximum(edges.counts, 1)
        by_chance = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
        is_common = counts > by_chance / 2
        are_alike = is_common & is_common.T | np.eye(len(apart), dtype=bool)
        ways = np.where((are_alike @ (counts > 0) @ are_alike)[:, :, None], apart, np.inf)
        return ways.min(axis=1), ways.argmin(axis=1)

    def terms(self, frames: Frames, errors: Iterable[Errors]) -> dict[str, np.ndarray]:
        """What each view adds to each frame's squared score."""
        by_length: dict[int, dict[str, np.ndarray]] = defaultdict(dict)
        for name, window, by_window in errors:
            zero, scale = self.scales[name]
            excess = np.square(np.maximum(by_window - np.float32(zero), 0) / np.float32(scale))
            by_length[window.length][name] = frames.at_centres(window, excess)
        # A long window sees a spike long before and after it. Where shorter ones have found it,
        # the long one keeps to their place, so that an alarm is no wider than its cause.
        terms: dict[str, np.ndarray] = {}
        shorter, so_far = np.zeros((2, len(frames)), np.float32)
        for length, own in sorted(by_length.items()):
            here = np.maximum(_FADED * so_far, _CLEAR)
            share = np.square(here / np.maximum(frames.peaks(length, shorter), here))
            terms |= {name: term * share for name, term in own.items()}
            added = sum(own.values())
            shorter, so_far = shorter + added, so_far + added * share
        for name, excess in self.silent(frames).items():
            terms[name] = np.square(np.float32(self.silence_gain) * excess.max(axis=1))
        return terms

    def silent(self, frames: Frames) -> dict[str, np.ndarray]:
        """At each silent cell, how much more of the window around it is silent than is normal."""
        window, found = silence_window(self.longest), {}
        for name, usual in self.silences.items():
            if (cells := getattr(frames, SILENCES[name]))[:, usual < 1].any():
                shares = frames.means(SILENCES[name], window.length)[frames.firsts(window)]
                found[name] = cells * frames.at_centres(window, np.maximum(shares - usual, 0))
        return found

    def total(self, terms: dict[str, np.ndarray]) -> np.ndarray:
        """The score of each frame."""
        return np.sqrt(sum(terms.values()), dtype=np.float64) / self.level

    def scores(self, piece: Piece) -> np.ndarray:
        """The scores of a piece's own frames."""
        frames = self.frames(piece.values, piece.starts)
        return self.total(self.terms(frames, self.errors(frames)))[piece.own]


def score_block(block: Block, scorer: Scorer) -> Scores:
    """The score of each frame of a block of sequences."""
    assert block.starts is not None
    found = [scorer.scores(piece) for piece in pieces(block, scorer.margin)]
    return Scores(np.concatenate(found), block.starts)
