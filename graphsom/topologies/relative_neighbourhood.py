"""The relative neighbourhood graph of the prototypes (Toussaint, 1980)."""

import numpy as np

from graphsom.engine import require_memory
from graphsom.topologies.wiring import Context, Edges

# A node's few nearest rule out almost every pair, which leaves little for the full test.
_LIKELY_WITNESSES = 16


def build(context: Context) -> Edges:
    """Join two nodes unless a third is nearer to both of them than they are to each other."""
    require_memory(
        16 * context.n_nodes**2,
        f"the relative neighbourhood graph of {context.n_nodes:,} nodes",
        "use the neural-gas or minimum-spanning-tree topology",
    )
    distances = context.distances()
    distances = np.maximum(distances, distances.T)
    sources, targets = [], []
    for node, own in enumerate(distances):
        partners = np.arange(node + 1, context.n_nodes)
        by_distance = np.argsort(own)
        for witnesses in (by_distance[:_LIKELY_WITNESSES], by_distance):
            farther = np.maximum(own[witnesses, None], distances[np.ix_(witnesses, partners)])
            partners = partners[(farther >= own[partners]).all(axis=0)]
        sources.append(np.full(len(partners), node))
        targets.append(partners)
    return Edges.undirected(np.concatenate(sources), np.concatenate(targets))
