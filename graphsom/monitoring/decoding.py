"""From the best matching units (BMUs) of a log's frames to its states, by a hidden Markov model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from graphsom.data.dataset import Block
from graphsom.data.sequences import stay_starts
from graphsom.metrics.vectors import Trellis
from graphsom.monitoring.logs import Chunk, chunks, margin_of
from graphsom.monitoring.views import View
from graphsom.space.windows import Frames, RobustScaling, Window


class Trajectory(NamedTuple):
    """The BMU of the window around each frame, on the map of one view.

    It is -1 where the window reaches into an outage, or the sequence is too short for it.
    """

    window: Window
    n_nodes: int
    bmus: np.ndarray

    @classmethod
    def of(cls, frames: Frames, view: View) -> Trajectory:
        """The trajectory of some frames."""
        window, firsts = view.window, frames.firsts(view.window)
        bmus = np.empty(0, np.int16)
        if len(firsts):
            bmus = view.in_codebook_span.placed(frames, firsts)[1].astype(np.int16)
            bmus[frames.contain(window, frames.in_outage)] = -1
        return cls(window, len(view.som), frames.at_centres(window, bmus + 1) - 1)

    def at(self, frames: np.ndarray | slice) -> Trajectory:
        """That of some of the frames."""
        return self._replace(bmus=self.bmus[frames])

    def histograms(self, groups: np.ndarray, discount: float = 0) -> np.ndarray:
        """The BMU histogram of each group of frames, less ``discount`` frames at each node.

        Each sums to one. Frames without a BMU are spread over the nodes as all the others are.
        """
        n_bins = self.n_nodes + 1
        counts = np.bincount(groups * n_bins + self.bmus + 1, minlength=(groups.max() + 1) * n_bins)
        unknown, known = np.hsplit(counts.reshape(-1, n_bins), [1])
        known = np.maximum(known - discount, 0)
        overall = (known.sum(axis=0) + 1e-6) / (known.sum() + 1e-6 * self.n_nodes)
        filled = known + (unknown + 1e-3) * overall
        return filled / filled.sum(axis=1, keepdims=True)


def inverse_frequencies(histogram: np.ndarray) -> np.ndarray:
    """How much it tells that two frames have the same BMU, from the histogram of all frames."""
    return 1 / (histogram + 0.2 / len(histogram))


@dataclass(frozen=True, eq=False)
class Decoder:
    """A hidden Markov model, in costs.

    ``costs`` has, for each view, the weighted negative log-likelihood of each BMU in each state.
    ``penalty`` is the cost of any change of state.
    """

    costs: dict[str, np.ndarray]
    penalty: float

    @classmethod
    def fit(cls, trajectories: Sequence[Trajectory], states: np.ndarray) -> Decoder:
        """The decoder that gives about these states to these frames.

        Within a stay, another state may fit better for a while. The penalty is 1.5 times the most
        that it gains so in nine stays of ten, since the tenth may hide a true stay in the other
        state. A detour to another state pays the penalty twice.
        """
        costs = {}
        for trajectory in trajectories:
            # Long windows overlap, and so count less each. One visit to a node is discounted, or a
            # rare state would keep whichever frames it was given.
            overlap = trajectory.window.length**0.5
            histograms = trajectory.histograms(states, discount=overlap)
            emissions = 0.8 * histograms + 0.2 * histograms.mean(axis=0)
            costs[str(trajectory.window)] = (-np.log(emissions.T) / overlap).astype(np.float32)
        by_frame = cls(costs, 0).frame_costs(trajectories)
        excess = by_frame - np.take_along_axis(by_frame, states[:, None], axis=1)
        gains = []
        for first, stop in pairwise(stay_starts(states, np.array([0, len(states)]))):
            sums = excess[first:stop].cumsum(axis=0, dtype=np.float64)
            gains.append((np.maximum.accumulate(sums) - sums).max())
        # Nor may one frame be enough to change between the two states that are most alike.
        apart = np.array([excess[states == state].mean(axis=0) for state in range(excess.shape[1])])
        least = np.min(apart + np.diag([np.inf] * len(apart)), initial=1e6)
        return cls(costs, float(max(1.5 * np.quantile(gains, 0.9), 1.5 * least, 1e-3)))

    @property
    def n_states(self) -> int:
        """The number of states."""
        return int(next(iter(self.costs.values())).shape[1])

    def frame_costs(self, trajectories: Sequence[Trajectory]) -> np.ndarray:
        """What each frame costs in each state."""
        total = np.zeros((len(trajectories[0].bmus), self.n_states), np.float32)
        for window, _, bmus in trajectories:
            # The BMU -1 picks the row of zeros.
            total += np.pad(self.costs[str(window)], ((0, 1), (0, 0))).take(bmus, axis=0)
        return total

    def costs_of(self, chunk: Chunk, scaling: RobustScaling, views: list[View]) -> np.ndarray:
        """The `frame_costs` of a chunk's own frames."""
        frames = Frames(chunk.values, chunk.starts, scaling)
        used = (view for view in views if view.name in self.costs)
        return self.frame_costs([Trajectory.of(frames, view).at(chunk.own) for view in used])

    def settled_states(self, costs: np.ndarray, previous: int | None, is_end: bool) -> np.ndarray:
        """The states of as many of a sequence's next frames as no later frame can change.

        Those are the frames on which the cheapest paths to all the possible last states agree.
        """
        n = self.n_states
        if previous is not None:
            costs[0] += self.penalty * (np.arange(n) != previous)
        endings = np.repeat(costs[None], n, axis=0)
        endings[:, -1] += 0 if is_end else 1e9 * (1 - np.eye(n))
        paths = self.viterbi(endings.reshape(-1, n), np.arange(n + 1) * len(costs)).reshape(n, -1)
        return paths[0, np.logical_and.accumulate((paths == paths[0]).all(axis=0))]

    def viterbi(self, frame_costs: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """The state of each frame on the cheapest path through its sequence."""
        n = self.n_states
        penalties = self.penalty * (1 - np.eye(n)).ravel()
        trellis = Trellis(np.arange(n + 1) * n, np.tile(np.arange(n), n), penalties)
        return trellis.cheapest_paths(lambda frames: frame_costs.take(frames, axis=0), starts)


def states_of_block(
    block: Block, scaling: RobustScaling, views: list[View], decoder: Decoder
) -> np.ndarray:
    """The state of each frame of a block of sequences."""
    assert block.starts is not None
    if decoder.n_states == 1:
        return np.zeros(len(block), np.int32)
    costs = np.empty((len(block), decoder.n_states), np.float32)
    for chunk in chunks(block, margin_of(views)):
        own = decoder.costs_of(chunk, scaling, views)
        costs[chunk.first : chunk.first + len(own)] = own
    return decoder.viterbi(costs, block.starts)
