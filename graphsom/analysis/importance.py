"""Centrality of the nodes: PageRank, degree (hubs) and betweenness (bottlenecks)."""

import numpy as np
import pandas as pd

from graphsom.analysis import graphs
from graphsom.analysis.inputs import Model, as_map, by_node, node_index
from graphsom.settings import RandomState, seed_from

# Betweenness is exact up to this many nodes × edges, and starts from a sample of nodes beyond.
_MOST_EDGE_VISITS = 3 * 10**7
_FEWEST_SOURCES = 32


def centrality(model: Model) -> pd.Series:
    """The PageRank of each node, with damping 0.85.

    The random walk prefers learned edges with high counts. Where edges have no counts it prefers
    short ones, so on a lattice the PageRank is highest where the prototypes are dense.

    Returns
    -------
    Series
        Indexed by node, and summing to one. A node that learned edges never reach has the least.
    """
    graph, weights = graphs.as_graph(graphs.strengths(as_map(model)), directed=True)
    return by_node(np.array(graph.pagerank(weights=weights or None)), "centrality")


def hubs(model: Model) -> pd.DataFrame:
    """The nodes in order of degree: those with the most edges come first.

    Returns
    -------
    DataFrame
        ``predecessors`` and ``successors`` count the other nodes with an edge to and from the
        node, and ``centrality`` is its PageRank.
    """
    som = as_map(model)
    graph = som.edges.to_igraph()
    table = centrality(som).to_frame()
    table.insert(0, "predecessors", graph.indegree(loops=False))
    table.insert(1, "successors", graph.outdegree(loops=False))
    return table.iloc[np.lexsort((-table.centrality, -(table.predecessors + table.successors)))]


def bottlenecks(model: Model, random_state: RandomState = 0) -> pd.DataFrame:
    """The nodes in order of betweenness centrality: those on the most paths come first.

    The paths are the most probable ones if the edges have counts, and otherwise the shortest.

    Parameters
    ----------
    random_state
        Past 30 million nodes × edges, the paths start from a sample of nodes with this seed.

    Returns
    -------
    DataFrame
        ``betweenness`` is the share of the ordered pairs of other nodes whose path goes through
        the node. ``cuts`` marks articulation points, without which the graph falls apart.

    References
    ----------
    L. Freeman, "A set of measures of centrality based on betweenness", Sociometry, 1977.
    """
    som = as_map(model)
    n_nodes, edges, graph = len(som), som.edges, som.edges.to_igraph()
    if graphs.is_learned(som):
        lengths = -np.log(edges.weights)
    else:
        lengths = edges.lengths / graphs.typical_length(som)
    n_sources = min(n_nodes, max(_FEWEST_SOURCES, _MOST_EDGE_VISITS // len(edges)))
    sources = np.random.default_rng(seed_from(random_state)).permutation(n_nodes)[:n_sources]
    # igraph needs lengths above zero, and the edge between equal prototypes has the length 0.
    paths = graph.betweenness(
        weights=np.maximum(lengths, 1e-8).tolist(), sources=np.sort(sources).tolist()
    )
    pairs = max(1, (n_nodes - 1) * (n_nodes - 2)) * n_sources / n_nodes
    columns = {
        "betweenness": np.minimum(np.array(paths) / pairs, 1),
        "cuts": np.isin(np.arange(n_nodes), graph.articulation_points()),
    }
    table = pd.DataFrame(columns, node_index(n_nodes))
    return table.sort_values("betweenness", ascending=False, kind="stable")
