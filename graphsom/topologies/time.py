"""Edges that follow the order of the samples (Somervuo, 1999)."""

import numpy as np
from scipy.sparse import csr_array

from graphsom.data.dataset import NO_NODE
from graphsom.engine import add
from graphsom.topologies.wiring import Context, Edges, Winners, count_pairs


def build(context: Context, min_count: int = 1) -> Edges:
    """Join a to b if, at least ``min_count`` times, b is the BMU of the frame after one of a's.

    No step is counted from one sequence to the next. Data without sequences is one sequence.
    """
    counts, ends = context.winners(in_time=True).map(_steps_and_ends).reduce(add)
    lasts, firsts = np.array(ends[1:-1], int).reshape(-1, 2).T
    return Edges.counted(counts + count_pairs(lasts, firsts, context.n_nodes), min_count)


def count_steps(nodes: np.ndarray, starts: np.ndarray | None, n_nodes: int) -> csr_array:
    """How often each node follows each within a sequence. Without ``starts``, there is only one."""
    targets = nodes[1:].copy()
    if starts is not None:
        targets[starts[1:-1] - 1] = NO_NODE
    return count_pairs(nodes[:-1], targets, n_nodes)


def _steps_and_ends(winners: Winners) -> tuple[csr_array, list[int]]:
    """A partition's steps, and its first and last BMU if it is a piece of a longer sequence."""
    nodes, gaps = winners.nearest, winners.block.gaps
    nodes = nodes if gaps is None else np.insert(nodes, gaps, NO_NODE)
    ends = [nodes[0], nodes[-1]] if winners.starts is None else []
    return count_steps(nodes, winners.starts, winners.n_nodes), ends
