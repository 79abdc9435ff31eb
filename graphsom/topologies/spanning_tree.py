"""The minimum spanning tree of the prototypes (Kangas, Kohonen and Laaksonen, 1990)."""

import numpy as np

from graphsom.topologies.wiring import Context, Edges


def build(context: Context) -> Edges:
    """Join all nodes by the edges of least total length.

    Prim's algorithm needs one row of distances at a time, where a graph library's would
    need the complete graph.
    """
    outside = np.arange(1, context.n_nodes)
    parents = np.zeros(context.n_nodes, np.int64)
    gaps = np.full(context.n_nodes, np.inf)
    newest = np.array([0])
    while len(outside):
        lengths = context.distances(newest)[0]
        closer = outside[lengths[outside] < gaps[outside]]
        parents[closer], gaps[closer] = newest, lengths[closer]
        newest = outside[gaps[outside].argmin(axis=0, keepdims=True)]
        outside = outside[outside != newest]
    return Edges.undirected(np.arange(1, context.n_nodes), parents[1:])
