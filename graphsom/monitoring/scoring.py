"""The anomaly score of each frame of a log, from the views that a detector has learned."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphsom.data.dataset import Block
from graphsom.map.novelty import Scores
from graphsom.monitoring.logs import Chunk, chunks
from graphsom.monitoring.views import View
from graphsom.space.windows import MAX_GAP, Frames, RobustScaling, Window, scaled_errors

FRAME = Window("level", 1)
ORDER, LASTING = "order 1", "lasting 1"
"""The names of two more errors on the map of single frames.

The first is that of a transition which training never saw. The second is that of `lasting`.
"""
LASTING_FRAMES = 32
DROPOUTS = ("missing", "frozen")
"""The ways in which a sensor drops out. Each is an attribute of `Frames` that marks the cells."""

_DROPOUT_WINDOW = 16
# A long window is faded out at a frame if the squared score of the shorter windows peaks nearby:
# above `_STRONG`, and above `_FADED` times what it is at the frame itself.
_STRONG, _FADED = 8, 8


def max_gap(longest: int) -> int:
    """How many missing values in a row are interpolated, with windows up to this length."""
    return min(MAX_GAP, longest - 1)


def delay_of(longest: int) -> int:
    """How many later frames a score depends on, with windows up to this length."""
    return longest + longest // 4 - 1 + max_gap(longest)


def dropout_shares(frames: Frames, kind: str, longest: int) -> tuple[Window, np.ndarray]:
    """A short window, and for each such window and column the share of cells that dropped out."""
    window = Window("level", min(_DROPOUT_WINDOW, longest))
    return window, frames.means(kind, window.length)[frames.firsts(window)]


class Errors(NamedTuple):
    """An error for each window. ``name`` is that of a view, or `ORDER`, or `LASTING`."""

    name: str
    window: Window
    by_window: np.ndarray


def lasting(frames: Frames, by_frame: np.ndarray) -> Errors:
    """The mean error of the frames before each frame or of those after it, whichever is less.

    That shows a fault too faint for any one frame, and does not spread beyond the fault's ends.
    """
    half, every = LASTING_FRAMES // 2, np.arange(len(frames))
    means = frames.moving_mean(FRAME, by_frame, half)
    before, after = (means[frames.shifted(every, by)] for by in (-half, half))
    return Errors(LASTING, FRAME, np.minimum(before, after))


@dataclass(frozen=True, eq=False)
class Scorer:
    """What a worker needs of a detector.

    Attributes
    ----------
    spreads
        For each view, the standard deviation of normal windows around each node, on each axis.
    scales
        For the name of each kind of `Errors`: the error that counts as 0, and the excess over it
        that counts as 1.
    normal_dropouts
        For each of `DROPOUTS`, the greatest share of a window that is normal, by column.
    dropout_gain
        The score of a window in which a column drops out throughout, if it never did before.
    threshold
        What the score is divided by in the end.
    """

    scaling: RobustScaling
    views: list[View] = field(default_factory=list)
    spreads: dict[str, np.ndarray] = field(default_factory=dict)
    scales: dict[str, tuple[float, float]] = field(default_factory=dict)
    normal_dropouts: dict[str, np.ndarray] = field(default_factory=dict)
    dropout_gain: float = 0.0
    threshold: float = 1.0

    @property
    def longest(self) -> int:
        """The length of the longest window."""
        return max(view.window.length for view in self.views)

    @property
    def margin(self) -> int:
        """A power of two. No score depends on a frame further off than this, except across gaps."""
        return 2 * max(self.longest, MAX_GAP)

    def views_by_error(self) -> dict[str, View]:
        """The view behind each kind of `Errors`, by name."""
        of_frames = [ORDER, LASTING] if LASTING in self.scales else [ORDER]
        return {view.name: view for view in self.views} | dict.fromkeys(of_frames, self.views[0])

    def scores(self, chunk: Chunk) -> np.ndarray:
        """The scores of a chunk's own frames."""
        frames = self.frames(chunk)
        return self.total(self.terms(frames, self.errors(frames)))[chunk.own]

    def frames(self, chunk: Chunk) -> Frames:
        """Step 1: scale the frames, and fill their gaps."""
        return Frames(chunk.values, chunk.starts, self.scaling, max_gap(self.longest))

    def errors(self, frames: Frames) -> Iterator[Errors]:
        """Step 2: how far each window lies from its best matching unit (BMU), in each view."""
        for view in self.views:
            window = view.window
            if len(firsts := frames.firsts(window)):
                rows = view.whitened(frames.features(window, firsts))
                bmus = view.bmus(rows)
                errors = scaled_errors(rows, bmus, view.codebook, self.spreads[view.name])
                smoothed = frames.moving_mean(window, errors, window.length // 4)
                yield Errors(view.name, window, smoothed)
                if window == FRAME:
                    of_transitions = self.transition_errors[0][np.roll(bmus, 1), bmus]
                    of_transitions[frames.starts[:-1]] = 0
                    yield Errors(ORDER, window, of_transitions)
                    if LASTING in self.scales:
                        yield lasting(frames, errors)

    def terms(self, frames: Frames, errors: Iterable[Errors]) -> dict[str, np.ndarray]:
        """Step 3: what each kind of error, and of dropout, adds to each frame's squared score."""
        by_length: dict[int, dict[str, np.ndarray]] = defaultdict(dict)
        for name, window, by_window in errors:
            zero, scale = self.scales[name]
            excess = np.square(np.maximum(by_window - np.float32(zero), 0) / np.float32(scale))
            by_length[window.length][name] = frames.at_centres(window, excess)
        # A long window sees a spike long before and after it. Where shorter windows have found
        # the spike, the long one counts only near it, so that an alarm is no wider than its cause.
        terms: dict[str, np.ndarray] = {}
        of_shorter, after_fading = np.zeros((2, len(frames)), np.float32)
        for length, own in sorted(by_length.items()):
            # The weight is 1 until the nearby peak of the shorter windows passes this limit.
            limit = np.maximum(_FADED * after_fading, _STRONG)
            weight = np.square(limit / np.maximum(frames.moving_max(length, of_shorter), limit))
            terms |= {name: term * weight for name, term in own.items()}
            added = sum(own.values())
            of_shorter, after_fading = of_shorter + added, after_fading + added * weight
        for kind, excess in self.excess_dropouts(frames).items():
            terms[kind] = np.square(np.float32(self.dropout_gain) * excess.max(axis=1))
        return terms

    def total(self, terms: dict[str, np.ndarray]) -> np.ndarray:
        """Step 4: the score of each frame, as a multiple of the threshold."""
        return np.sqrt(sum(terms.values()), dtype=np.float64) / self.threshold

    def excess_dropouts(self, frames: Frames) -> dict[str, np.ndarray]:
        """At each cell that dropped out, how much more of the window around it did than normal."""
        found = {}
        for kind, normal in self.normal_dropouts.items():
            if (cells := getattr(frames, kind))[:, normal < 1].any():
                window, shares = dropout_shares(frames, kind, self.longest)
                found[kind] = cells * frames.at_centres(window, np.maximum(shares - normal, 0))
        return found

    @cached_property
    def transition_errors(self) -> tuple[np.ndarray, np.ndarray]:
        """For a transition from node a to b, how far b is from the nearest node that may follow a.

        Both tables are indexed by ``[a, b]``. The first has the distance, in the spreads of b, and
        the second has that nearest node.

        Two nodes are alike if the log often moves between them both ways, as noise makes it do.
        They share their edges, since a rare change of state cannot have been seen from every node
        of one state to every node of the next.
        """
        view = self.views[0]
        edges, offsets = view.som.edges, view.codebook[:, None] - view.codebook
        distances = np.linalg.norm(offsets / self.spreads[view.name], axis=2).astype(np.float32)
        counts = edges.matrix(np.maximum(edges.counts, 1)).toarray()
        by_chance = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
        is_common = counts > by_chance / 2
        are_alike = is_common & is_common.T | np.eye(len(counts), dtype=bool)
        may_follow = are_alike @ (counts > 0) @ are_alike
        to_allowed = np.where(may_follow[:, :, None], distances, np.inf)
        return to_allowed.min(axis=1), to_allowed.argmin(axis=1)


def score_block(block: Block, scorer: Scorer) -> Scores:
    """The score of each frame of a block of sequences."""
    assert block.starts is not None
    found = [scorer.scores(chunk) for chunk in chunks(block, scorer.margin)]
    return Scores(np.concatenate(found), block.starts)
