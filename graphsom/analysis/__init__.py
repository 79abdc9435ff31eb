"""Quality measures and graph analysis of a map. Most results are pandas tables.

``model`` is a `Map` or a fitted estimator, with prototypes of any kind. An estimator that is not
fitted raises scikit-learn's ``NotFittedError``. ``data`` is rows, sequences or items, in any form
that the map reads. A row's best matching unit (BMU) is the node whose prototype is nearest to it.

Distances are in the map's metric and units, which are standard deviations if the map scales its
columns. A row in which every value is missing has no BMU, and counts in no measure.
"""

from graphsom.analysis.clusters import cluster_labels, cluster_nodes, cluster_shares
from graphsom.analysis.community import communities, components
from graphsom.analysis.description import describe
from graphsom.analysis.flow import (
    dwell_times,
    entropy_rate,
    likeliest_path,
    stationary_distribution,
    transitions,
)
from graphsom.analysis.importance import bottlenecks, centrality, hubs
from graphsom.analysis.labels import label_counts, node_labels
from graphsom.analysis.measures import (
    distortion,
    kaski_lagus,
    quality,
    quantization_error,
    tied_rows,
    topographic_error,
)
from graphsom.analysis.nodes import dead_nodes, dominant_column, hits, u_matrix
from graphsom.analysis.periods import Drift, drift
from graphsom.analysis.ranks import continuity, trustworthiness
from graphsom.analysis.resampling import Stability, stability
from graphsom.analysis.sizes import compare_sizes
from graphsom.analysis.summary import digest
from graphsom.analysis.wiring import compare, edges, prune, wormholes

__all__ = [
    "Drift",
    "Stability",
    "bottlenecks",
    "centrality",
    "cluster_labels",
    "cluster_nodes",
    "cluster_shares",
    "communities",
    "compare",
    "compare_sizes",
    "components",
    "continuity",
    "dead_nodes",
    "describe",
    "digest",
    "distortion",
    "dominant_column",
    "drift",
    "dwell_times",
    "edges",
    "entropy_rate",
    "hits",
    "hubs",
    "kaski_lagus",
    "label_counts",
    "likeliest_path",
    "node_labels",
    "prune",
    "quality",
    "quantization_error",
    "stability",
    "stationary_distribution",
    "tied_rows",
    "topographic_error",
    "transitions",
    "trustworthiness",
    "u_matrix",
    "wormholes",
]
