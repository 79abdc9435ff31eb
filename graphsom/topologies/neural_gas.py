"""Edges by competitive Hebbian learning, as in a neural gas (Martinetz and Schulten, 1991)."""

import numpy as np
from scipy.sparse import csr_array

from graphsom.engine import add
from graphsom.topologies.wiring import Context, Edges, Winners, count_pairs


def build(context: Context, min_count: int = 1) -> Edges:
    """Join two nodes, both ways, if they are the first and second BMU of ``min_count`` rows."""
    if context.n_nodes == 1:
        return Edges(np.empty(0), np.empty(0))
    counts = context.winners().map(_pair_counts).reduce(add)
    return Edges.counted(counts + counts.T, min_count)


def _pair_counts(winners: Winners) -> csr_array:
    first, second = winners.two_nearest.T
    return count_pairs(first, second, winners.n_nodes)
