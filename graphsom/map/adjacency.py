"""Which nodes of a map are neighbours, whatever the direction of the edge between them."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from graphsom.map.map import Map


def adjacency(som: Map) -> csr_array:
    """Whether an edge joins two nodes, in either direction."""
    forward = som.edges.matrix(np.ones(len(som.edges), bool))
    return forward + forward.T


def bridged_adjacency(som: Map) -> csr_array:
    """The `adjacency`, with lattice edges added between its connected components.

    Learned edges miss the nodes that have no hits, and those would be infinitely far away.
    """
    joined = adjacency(som)
    n_components, components = connected_components(joined, directed=False)
    if n_components == 1:
        return joined
    first, second = som.lattice.pairs_within(1)
    bridges = csr_array(
        (components[first] != components[second], (first, second)), shape=joined.shape
    )
    return joined + bridges + bridges.T
