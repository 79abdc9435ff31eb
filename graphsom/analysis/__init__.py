"""Questions about a map, answered with pandas tables.

Each function takes a `Map` or a fitted estimator, with prototypes of any kind.
"""

from graphsom.analysis.community import communities, components
from graphsom.analysis.importance import bottlenecks, centrality, hubs
from graphsom.analysis.labels import label_counts, node_labels
from graphsom.analysis.nodes import dead_nodes, hits, u_matrix

__all__ = [
    "bottlenecks",
    "centrality",
    "communities",
    "components",
    "dead_nodes",
    "hits",
    "hubs",
    "label_counts",
    "node_labels",
    "u_matrix",
]
