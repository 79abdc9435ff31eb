"""From the nodes that the frames of a log visit to their states, by a hidden Markov model."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from graphsom.data.dataset import Block
from graphsom.data.sequences import stay_starts
from graphsom.metrics.vectors import Trellis
from graphsom.monitoring.logs import pieces
from graphsom.monitoring.views import View
from graphsom.space.windows import Frames, Units, Window

LONGEST_HOLE = 8

Walks = dict[Window, np.ndarray]
"""On the map of each kind of window, the node of each frame; -1 where a frame tells nothing."""


def walk(frames: Frames, view: View) -> np.ndarray:
    """The nearest node of the window around each frame, unless that reaches into a long gap."""
    window, firsts = view.window, frames.firsts(view.window)
    if not len(firsts):
        return np.full(len(frames), -1, np.int16)
    nodes = view.nearest(view.whitened(frames.rows(window, firsts))).astype(np.int16)
    nodes[frames.touches(window, frames.gaps)] = -1
    return frames.at_centres(window, nodes + 1) - 1


def node_shares(
    nodes: np.ndarray, groups: np.ndarray, n_nodes: int, discount: float = 0
) -> np.ndarray:
    """Each group's share of each node, but for the first ``discount`` frames there.

    Frames without a node count as all the others do.
    """
    cells = groups * (n_nodes + 1) + nodes + 1
    counts = np.bincount(cells, minlength=(groups.max() + 1) * (n_nodes + 1))
    unknown, known = np.hsplit(counts.reshape(-1, n_nodes + 1), [1])
    known = np.maximum(known - discount, 0)
    overall = (known.sum(axis=0) + 1e-6) / (known.sum() + 1e-6 * n_nodes)
    filled = known + (unknown + 1e-3) * overall
    return filled / filled.sum(axis=1, keepdims=True)


def rarity(shares: np.ndarray) -> np.ndarray:
    """How much it tells that two frames share a node, from each node's share of all frames."""
    return 1 / (shares + 0.2 / len(shares))


@dataclass(frozen=True, eq=False)
class Decoder:
    """What it costs each state to visit each node, by view, and what a change of state costs."""

    costs: dict[str, np.ndarray]
    penalty: float

    @classmethod
    def learn(cls, walks: Walks, n_nodes: dict[Window, int], states: np.ndarray) -> Decoder:
        """The decoder that gives about these states to these frames.

        Within a stay, another state may fit better for a while. The penalty is 1.5 times the most
        that it gains so in nine stays of ten, since the tenth may hide a true stay in the other
        state. A visit pays that penalty twice.
        """
        costs = {}
        for window, nodes in walks.items():
            # One visit says nothing, or a rare state would keep any frames that it was given.
            shares = node_shares(nodes, states, n_nodes[window], discount=window.length**0.5)
            # Any state may stray to another's nodes. Long windows overlap, and so say less each.
            chances = 0.8 * shares + 0.2 * shares.mean(axis=0)
            costs[str(window)] = (-np.log(chances.T) / window.length**0.5).astype(np.float32)
        by_frame = cls(costs, 0).frame_costs(walks)
        excess = by_frame - np.take_along_axis(by_frame, states[:, None], axis=1)
        gains = []
        for first, stop in pairwise(stay_starts(states, np.array([0, len(states)]))):
            rim = (stop - first) // 8  # The borders may be a little off.
            sums = excess[first + rim : stop - rim].cumsum(axis=0, dtype=np.float64)
            gains.append((np.maximum.accumulate(sums) - sums).max())
        gaps = np.array([excess[states == state].mean(axis=0) for state in range(excess.shape[1])])
        least = 1.5 * np.min(gaps + np.diag([np.inf] * len(gaps)), initial=1e6)
        return cls(costs, float(max(1.5 * np.quantile(gains, 0.9), least, 1e-3)))

    @property
    def n_states(self) -> int:
        """The number of states."""
        return int(next(iter(self.costs.values())).shape[1])

    def frame_costs(self, walks: Walks) -> np.ndarray:
        """What each frame costs in each state."""
        # The node -1 picks the row of zeros.
        return sum(  # type: ignore[return-value]
            np.pad(self.costs[str(window)], ((0, 1), (0, 0))).take(nodes, axis=0)
            for window, nodes in walks.items()
        )

    def cheapest_states(self, frame_costs: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """The state of each frame on the cheapest way through its sequence."""
        states = np.arange(self.n_states)
        trellis = Trellis(
            np.arange(len(states) + 1) * len(states),
            np.tile(states, len(states)),
            self.penalty * (1 - np.eye(len(states))).ravel(),
        )
        return trellis.cheapest_paths(lambda frames: frame_costs.take(frames, axis=0), starts)


def states_of_block(block: Block, units: Units, views: list[View], decoder: Decoder) -> np.ndarray:
    """The state of each frame of a block of sequences."""
    assert block.starts is not None
    if decoder.n_states == 1:
        return np.zeros(len(block), np.int32)
    views = [view for view in views if str(view.window) in decoder.costs]
    costs = np.empty((len(block), decoder.n_states), np.float32)
    for piece in pieces(block, 2 * max(LONGEST_HOLE, *(view.window.length for view in views))):
        frames = Frames(piece.values, piece.starts, units, LONGEST_HOLE)
        own = decoder.frame_costs({view.window: walk(frames, view)[piece.own] for view in views})
        costs[piece.first : piece.first + len(own)] = own
    return decoder.cheapest_states(costs, block.starts)
