"""Edges that follow the order of the samples (Somervuo, 1999)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from graphsom.data.dataset import NO_NODE
from graphsom.engine import add
from graphsom.topologies.wiring import Context, Edges, Winners, count_pairs


def build(context: Context, min_count: int = 1) -> Edges:
    """Join a to b if, at least ``min_count`` times, b is the BMU of the frame after one of a's.

    No step is counted from one sequence to the next. Data without sequences is one sequence.
    """
    transitions = context.winners(in_time=True).map(_transitions).reduce(add)
    return Edges.counted(transitions.counts, min_count)


@dataclass(frozen=True)
class Transitions:
    """The steps from BMU to BMU in a run of rows. Successive runs are joined with ``+``.

    ``ends`` holds the first and the last BMU if the run is a piece of a longer sequence.
    """

    counts: csr_array
    ends: np.ndarray | None = None

    @classmethod
    def of(cls, nodes: np.ndarray, starts: np.ndarray | None, n_nodes: int) -> Transitions:
        """Count the steps between the BMUs of one block."""
        if starts is None:
            return cls(count_pairs(nodes[:-1], nodes[1:], n_nodes), nodes[[0, -1]])
        steps = np.delete(np.arange(1, len(nodes)), starts[1:-1] - 1)
        return cls(count_pairs(nodes[steps - 1], nodes[steps], n_nodes))

    def __add__(self, later: Transitions) -> Transitions:
        counts = self.counts + later.counts
        if self.ends is None or later.ends is None:
            return Transitions(counts)
        across = count_pairs(self.ends[1:], later.ends[:1], counts.shape[0])
        return Transitions(counts + across, np.array([self.ends[0], later.ends[1]]))


def _transitions(winners: Winners) -> Transitions:
    nodes, gaps = winners.nearest, winners.block.gaps
    nodes = nodes if gaps is None else np.insert(nodes, gaps, NO_NODE)
    return Transitions.of(nodes, winners.starts, winners.n_nodes)
