"""The anomaly score of each frame of a log, from the views that a detector has learned."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from graphsom.data.dataset import Block, RowInfo, dense
from graphsom.map.novelty import Scores
from graphsom.metrics.vectors import nearest
from graphsom.monitoring.cross_fitting import MIN_SPREAD
from graphsom.monitoring.logs import Chunk, chunks, margin_of, times_of
from graphsom.monitoring.preparation import Preparation, by_row, hours_of, with_notes
from graphsom.monitoring.views import View
from graphsom.space.windows import MAX_GAP, Frames, RobustScaling, Window, scaled_errors

FRAME = Window("level", 1)
ORDER, LASTING = "order 1", "lasting 1"
"""The names of two more errors on the map of single frames.

The first is that of a transition which training never saw. The second is the mean error of the
frames before each frame or of those after it, whichever is less. That shows a fault too faint for
any one frame, and does not spread beyond the fault's ends.
"""
DROPOUTS = ("missing", "frozen")
"""The ways in which a sensor drops out. Each is an attribute of `Frames` that marks the cells."""

# The frames over which a faint fault must last, and over which a sensor's dropouts are counted.
_LASTING_FRAMES, _DROPOUT_FRAMES = 32, 16
# A long window is faded out where the squares of shorter ones peak nearby, so many times as high.
_FADED = 8
_JUST_BELOW = 1e-6
# The longest windows of the early looks at a live log, each about ten times as late as the last.
_EARLY_LOOKS = (1, 16, 128)

Lessons = dict[str, np.ndarray]
"""What has been learned since the fit, as rows.

Under a view's name, each row is one more node: its mean, and then its spreads. Under `ORDER` it is
the two nodes of a transition, and under each of `DROPOUTS` the share of a window that is normal.
"""


def max_gap(longest: int) -> int:
    """How many missing values in a row are interpolated, with windows up to this length."""
    return min(MAX_GAP, longest - 1)


def delay_of(longest: int) -> int:
    """How many later frames a score depends on, with windows up to this length."""
    return longest + longest // 4 - 1 + max_gap(longest)


def level_weight(frames: Frames) -> float:
    """Normal data leaves the range of a few columns more easily than the correlations of many."""
    return min(1, frames.values.shape[1] / 4)


def dropout_shares(frames: Frames, kind: str, longest: int) -> tuple[Window, np.ndarray]:
    """A short window, and for each such window and column the share of cells that dropped out."""
    window = Window("level", min(_DROPOUT_FRAMES, longest))
    return window, frames.means(kind, window.length)[frames.firsts(window)]


class Errors(NamedTuple):
    """An error for each window. ``name`` is that of a view, or `ORDER`, or `LASTING`."""

    name: str
    window: Window
    by_window: np.ndarray


class Match(NamedTuple):
    """Whitened windows, their BMUs on the map, the `Scorer.nodes` that fit best, and the errors."""

    rows: np.ndarray
    bmus: np.ndarray
    nodes: np.ndarray
    errors: np.ndarray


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
    muted
        The columns that `without` has taken out.
    """

    preparation: Preparation
    scaling: RobustScaling
    views: list[View]
    spreads: dict[str, np.ndarray]
    scales: dict[str, tuple[float, float]] = field(default_factory=dict)
    normal_dropouts: dict[str, np.ndarray] = field(default_factory=dict)
    dropout_gain: float = 0.0
    threshold: float = 1.0
    lessons: Lessons = field(default_factory=dict)
    muted: tuple[int, ...] = ()

    @cached_property
    def longest(self) -> int:
        """The length of the longest window."""
        return max(view.window.length for view in self.views)

    @cached_property
    def margin(self) -> int:
        """No score depends on a frame further off than this, except across gaps."""
        return margin_of(self.views)

    def views_by_error(self) -> dict[str, View]:
        """The view behind each kind of `Errors`, by name."""
        of_frames = [ORDER, LASTING] if self.longest >= _LASTING_FRAMES else [ORDER]
        return {view.name: view for view in self.views} | dict.fromkeys(of_frames, self.views[0])

    @cached_property
    def has_clock(self) -> bool:
        """Whether a view needs the hours of the frames."""
        return any(view.window.kind == "clock" for view in self.views)

    def frames(self, chunk: Chunk) -> Frames:
        """Step 2, after `prepared`: scale the frames, and fill their gaps."""
        return Frames(chunk.values, chunk.starts, self.scaling, max_gap(self.longest))

    def errors(self, frames: Frames) -> Iterator[Errors]:
        """Step 3: how far each window lies from its best matching unit (BMU), in each view."""
        for view in self.views:
            if len(firsts := frames.firsts(view.window)):
                _, bmus, _, errors = self.match(view, frames, firsts)
                yield from self.errors_of(view, frames, errors, bmus, self.transitions)

    def match(self, view: View, frames: Frames, firsts: np.ndarray) -> Match:
        """Compare each window with its BMU and with the nearest added node, and take the better."""
        (rows, bmus), (means, spreads) = view.placed(frames, firsts), self.nodes[view.name]
        errors = scaled_errors(rows, nodes := np.maximum(bmus, 0), means, spreads)
        if len(means) > (size := len(view.som)):
            own = view.for_added_nodes(rows, nodes)
            added = size + nearest(own, means[size:], "euclidean", False)[0]
            is_better = (others := scaled_errors(own, added, means, spreads)) < errors
            rows, nodes = np.where(is_better[:, None], own, rows), np.where(is_better, added, nodes)
            errors = np.minimum(errors, others)
        return Match(rows, bmus, nodes, errors * (bmus >= 0))

    def errors_of(
        self, view: View, frames: Frames, errors: np.ndarray, bmus: np.ndarray, steps: Transitions
    ) -> Iterator[Errors]:
        """A view's errors, smoothed. The view of single frames gives two more kinds."""
        window = view.window
        yield Errors(view.name, window, frames.moving_mean(window, errors, window.length // 4))
        if window == FRAME:
            of_transitions = steps.distances[np.roll(bmus, 1), bmus]
            of_transitions[frames.starts[:-1]] = 0
            yield Errors(ORDER, window, of_transitions)
        if window == FRAME and self.longest >= _LASTING_FRAMES:
            half, every = _LASTING_FRAMES // 2, np.arange(len(frames))
            means = frames.moving_mean(FRAME, errors, half)
            before, after = (means[frames.shifted(every, by)] for by in (-half, half))
            yield Errors(LASTING, FRAME, np.minimum(before, after))

    def terms(
        self, frames: Frames, errors: Iterable[Errors]
    ) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Step 4: what each kind of error, and of dropout, adds to each frame's squared `total`.

        Beside these comes the plain sum of the errors' excesses, with no window faded out.
        """
        terms: dict[str, np.ndarray] = {}
        by_length: dict[int, dict[str, np.ndarray]] = defaultdict(dict)
        plain_sum, of_shorter, after_fading = np.zeros((3, len(frames)), np.float32)
        for name, window, by_window in errors:
            zero, scale = np.array(self.scales[name], np.float32)
            # Near a sequence's ends no window is centred, and the nearest may show a distant fault.
            excess = frames.at_centres(
                window, (by_window - zero).clip(0) / scale, to_the_ends=False
            )
            (terms if name == LASTING else by_length[window.length])[name] = np.square(excess)
            plain_sum += excess * (level_weight(frames) ** 0.5 if window.kind == "level" else 1)
        # A long window sees a spike long before and after it. Where shorter windows have found
        # the spike, the long one counts only near it, so that an alarm is no wider than its cause.
        # Between two spikes it counts in full, since they may be the ends of one anomaly.
        for length, own in sorted(by_length.items()):
            before, _, after = frames.moving_max(length, after_fading)
            limit = _FADED * np.maximum(after_fading, np.minimum(before, after)).clip(1)
            nearby = frames.moving_max(length, of_shorter).max(axis=0)
            weight = np.square(limit / np.maximum(nearby, limit))
            terms |= {name: term * weight for name, term in own.items()}
            added = sum(own.values())
            of_shorter, after_fading = of_shorter + added, after_fading + added * weight
        dropouts = {kind: each.max(axis=1) for kind, each in self.excess_dropouts(frames).items()}
        for kind, excess in {**dropouts, "new": 2 * (self.new_columns(frames) > 0)}.items():
            terms[kind] = np.square(self.dropout_gain * excess, dtype=np.float32)
        return terms, plain_sum

    def total(self, terms: dict[str, np.ndarray]) -> np.ndarray:
        """Step 5: the root of the summed terms, over the threshold. Above 1, it alarms."""
        return np.sqrt(sum(terms.values()), dtype=np.float64) / self.threshold

    def scores(
        self, frames: Frames, terms: dict[str, np.ndarray], plain_sum: np.ndarray
    ) -> np.ndarray:
        """Step 6: the score of each frame, which is above 1 exactly where its `total` is.

        Frames are ranked by the plain sum, which peaks where many views agree, and by its mean
        nearby. A frame that ranks high but is outside an alarm stays just below 1.
        """
        totals, half = self.total(terms), self.longest // 2 or 1
        after = frames.running_means(plain_sum, half)
        nearby = (after[frames.shifted(np.arange(len(frames)), -half)] + after) / 2
        # The sum is about twice the root of the squares.
        ranks = (plain_sum + nearby) / (4 * self.threshold)
        ranks = np.maximum(ranks, np.minimum(totals, totals**4))
        return np.where(totals > 1, ranks, np.minimum(ranks, 1 - _JUST_BELOW / ranks.clip(1)))

    def scores_of(self, parts: Iterable[Chunk], is_ranked: bool = True) -> np.ndarray:
        """Steps 2 to 6 for prepared frames, or only to 5 unless it ``is_ranked``."""
        found = []
        for chunk in parts:
            terms, plain_sum = self.terms(frames := self.frames(chunk), self.errors(frames))
            scores = self.scores(frames, terms, plain_sum) if is_ranked else self.total(terms)
            found.append(scores[chunk.own])
        return np.concatenate(found)

    def excess_dropouts(self, frames: Frames) -> dict[str, np.ndarray]:
        """At each cell that dropped out, how much more of the window around it did than normal."""
        found = {}
        for kind, normal in self.normal_dropouts.items():
            normal = np.vstack([normal, self.lessons.get(kind, normal)]).max(axis=0)
            if (cells := getattr(frames, kind))[:, normal < 1].any():
                window, shares = dropout_shares(frames, kind, self.longest)
                found[kind] = cells * frames.at_centres(window, np.maximum(shares - normal, 0))
        return found

    def new_columns(self, frames: Frames) -> np.ndarray:
        """For each frame, the column of its new category, or 0 if it has none or a muted one."""
        columns = (frames.new_categories + len(self.scaling.centre) - 1) * (
            frames.new_categories > 0
        )
        return np.where(np.isin(columns, self.muted), 0, columns) if self.muted else columns

    @cached_property
    def nodes(self) -> dict[str, list[np.ndarray]]:
        """For each view, the means and the spreads of its map's nodes and then of those added."""
        own = {view.name: np.c_[view.codebook, self.spreads[view.name]] for view in self.views}
        every = {n: np.vstack([own[n], self.lessons.get(n, own[n][:0])]) for n in own}
        return {name: [half.copy() for half in np.hsplit(rows, 2)] for name, rows in every.items()}

    @cached_property
    def transitions(self) -> Transitions:
        """Those on the map of single frames."""
        view = self.views[0]
        return Transitions.of(view, self.spreads[view.name], 1, self.lessons.get(ORDER))

    @cached_property
    def looks(self) -> list[Scorer]:
        """Scorers with only the short windows, which need fewer later frames, and then this one.

        No term depends on a longer window. So where an early look alarms, this scorer will too.
        """
        early = [
            replace(
                self,
                views=[view for view in self.views if view.window.length <= length],
                normal_dropouts=self.normal_dropouts if length >= _DROPOUT_FRAMES else {},
                threshold=self.threshold * 1.001,  # The margin is for rounding.
            )
            for length in _EARLY_LOOKS
            if length < self.longest
        ]
        return [*early, self]

    def without(self, columns: Iterable[int]) -> Scorer:
        """A scorer that is blind to these columns, whatever their values.

        The directions in which they move a whitened window are projected out of the windows and
        of the nodes. So the other columns are judged as if these had never been logged.
        """
        if not (muted := tuple(sorted({*columns} - {*self.muted}))):
            return self
        is_muted = np.isin(np.arange(len(self.scaling.centre)), muted)
        views, spreads, lessons = [], {}, dict(self.lessons)
        for view in self.views:
            seen = is_muted if view.columns is None else is_muted[view.columns]
            features = np.resize(seen, len(view.axes))
            basis = np.linalg.qr(view.axes[features].T.astype(float)).Q
            projection = np.eye(len(basis)) - basis @ basis.T
            means, own = self.nodes[view.name]
            means, own = means @ projection, np.sqrt(own**2 @ projection**2).clip(MIN_SPREAD)
            axes, size = np.where(features[:, None], 0, view.axes @ projection), len(view.som)
            views.append(replace(view.with_codebook(means[:size]), axes=axes.astype(np.float32)))
            spreads[view.name], lessons[view.name] = own[:size], np.c_[means, own][size:]
        return replace(
            self,
            scaling=replace(self.scaling, ties=self.scaling.ties * ~is_muted),
            views=views,
            spreads=spreads,
            normal_dropouts={k: np.maximum(v, is_muted) for k, v in self.normal_dropouts.items()},
            lessons=lessons,
            muted=self.muted + muted,
        )


class Transitions(NamedTuple):
    """For a step from node a to b, the ``nearest`` node to b that may follow a, at ``[a, b]``.

    The ``distances`` to those nodes are in the spreads of b.
    """

    distances: np.ndarray
    nearest: np.ndarray

    @classmethod
    def of(
        cls, view: View, spreads: np.ndarray, min_count: int, added: np.ndarray | None = None
    ) -> Transitions:
        """A node may follow another if the view's edge has at least this count, or is ``added``.

        Two nodes are alike if the log often moves between them both ways, as noise makes it do.
        They share their edges, since a rare change of state cannot have been seen from every node
        of one state to every node of the next.
        """
        edges, offsets = view.som.edges, view.codebook[:, None] - view.codebook
        distances = np.linalg.norm(offsets / spreads, axis=2).astype(np.float32)
        counts = edges.matrix(np.maximum(edges.counts, 1)).toarray()
        by_chance = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
        is_common = counts > by_chance / 2
        are_alike = is_common & is_common.T | np.eye(len(counts), dtype=bool)
        is_edge = counts >= min_count
        if added is not None:
            is_edge[*added.T] = True
        may_follow = are_alike @ is_edge @ are_alike | are_alike
        to_allowed = np.where(may_follow[:, :, None], distances, np.inf)
        return cls(to_allowed.min(axis=1), to_allowed.argmin(axis=1))


def prepared(block: Block, times: pd.Index | None, scorer: Scorer) -> tuple[Block, np.ndarray]:
    """Step 1: a block's rows as frames on an even clock, and the frame of each row."""
    positions = scorer.preparation.positions(np.asarray(block.starts), times)
    hours, width = hours_of(times) if scorer.has_clock else None, len(scorer.scaling.centre)
    rows = replace(block, values=with_notes(dense(block.values), hours, width))
    return scorer.preparation.frames(rows, positions, width), positions


def score_block(part: tuple[Block, RowInfo], scorer: Scorer, is_ranked: bool = True) -> Scores:
    """The score of each row of a block of sequences."""
    frames, positions = prepared(part[0], times_of(part[1].times), scorer)
    scores = by_row(scorer.scores_of(chunks(frames, scorer.margin), is_ranked), positions)
    return Scores(scores, np.asarray(part[0].starts))
