"""Edges between all nodes."""

import numpy as np

from graphsom.space.lattice import require_edge_memory
from graphsom.topologies.wiring import Context, Edges


def build(context: Context) -> Edges:
    """Join every node to every other, so that a path is simply the best matching units."""
    require_edge_memory(context.n_nodes**2, "the complete graph")
    return Edges(*np.divmod(np.arange(context.n_nodes**2), context.n_nodes))
