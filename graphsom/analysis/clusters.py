"""A chosen number of clusters of nodes, and the cluster of each row."""

import heapq
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from graphsom.analysis import graphs
from graphsom.analysis.community import communities
from graphsom.analysis.inputs import as_map, by_node, checked_groups, numbered_by_size
from graphsom.analysis.nodes import hits
from graphsom.data.dataset import NO_NODE
from graphsom.errors import InputError
from graphsom.settings import check, whole_number
from graphsom.space.prototypes import Centres

# The weight of a node without hits: enough to say which cluster it is nearest, and no more.
_DEAD_WEIGHT = 1e-6


def cluster_nodes(model: Any, n_clusters: int, data: Any = None) -> pd.Series:
    """Ward's clustering of the prototypes, in which only clusters that an edge joins can merge.

    Each step merges the A and B with the least ``|A| |B| / (|A| + |B|) · d(A, B)²``, where d is
    between their centres. Vectors have Euclidean centres, at unit length under the cosine metric.
    For items, d follows from the dissimilarities. Where the edges leave the map in pieces, the
    lattice joins the pieces.

    Parameters
    ----------
    n_clusters
        From 1 to the number of nodes.
    data
        With data, a node counts as often as it has hits, so empty nodes make no cluster.

    Returns
    -------
    Series
        The cluster of each node. Cluster 0 has the most nodes.

    Examples
    --------
    >>> from graphsom import Map
    >>> cluster_nodes(Map.from_prototypes([[0.0], [1.0], [9.0], [0.5]]), 3).tolist()
    [0, 0, 1, 2]

    References
    ----------
    J. Ward, "Hierarchical grouping to optimize an objective function", JASA, 1963.
    """
    som = as_map(model)
    check("n_clusters", n_clusters, whole_number(1))
    if n_clusters > len(som):
        raise InputError(f"n_clusters is {n_clusters}, and the map has only {len(som)} nodes")
    sizes = np.ones(len(som)) if data is None else hits(som, data).to_numpy() + _DEAD_WEIGHT
    centres = som.codebook.centres()
    return by_node(
        numbered_by_size(_ward(centres, sizes, graphs.undirected_lengths(som), n_clusters)),
        "cluster",
    )


def cluster_labels(model: Any, data: Any, groups: Any = None) -> Any:
    """The group of each row's nearest node; a Dask array for lazy data.

    Parameters
    ----------
    groups
        A group for each node, such as `cluster_nodes` gives. By default, the `communities`.

    Returns
    -------
    array
        A row with no value at all has -1 if the groups are whole numbers, or else is missing.
    """
    som = as_map(model)
    members, names = checked_groups(communities(som) if groups is None else groups, som)
    of_nodes = names.to_numpy()[members]
    of_nodes = of_nodes.astype(np.int64) if of_nodes.dtype.kind == "u" else of_nodes
    no_group = {"i": NO_NODE, "f": np.nan}.get(of_nodes.dtype.kind)
    return som.codebook.look_up(som.prepare(data, by_row=True), of_nodes, no_group)


def _ward(centres: Centres, sizes: np.ndarray, joined: csr_array, n_clusters: int) -> np.ndarray:
    """The cluster of each node, named by one of its nodes."""
    rows = np.split(joined.indices, joined.indptr[1:-1])
    neighbours = [set(row.tolist()) - {node} for node, row in enumerate(rows)]
    # Each cluster offers its cheapest merger. An offer lapses when either side changes.
    offers: list[tuple[float, int, int, int]] = []
    changed_at = [0] * len(sizes)
    merges: list[tuple[int, int]] = []

    def offer(cluster: int) -> None:
        others = np.fromiter(neighbours[cluster], np.intp)
        costs = centres.squares(cluster, others) / (1 / sizes[cluster] + 1 / sizes[others])
        if len(others):
            best = costs.argmin()
            heapq.heappush(offers, (float(costs[best]), cluster, int(others[best]), len(merges)))

    for node in range(len(sizes)):
        offer(node)
    while len(sizes) - len(merges) > n_clusters:
        if not offers:
            raise InputError(
                f"n_clusters is {n_clusters}, and the map is in {len(sizes) - len(merges)} "
                "pieces that nothing joins"
            )
        _, kept, gone, step = heapq.heappop(offers)
        if step < changed_at[kept]:
            continue
        if step < changed_at[gone]:
            offer(kept)
            continue
        if len(neighbours[kept]) < len(neighbours[gone]):
            kept, gone = gone, kept
        merges.append((kept, gone))
        changed_at[kept] = changed_at[gone] = len(merges)
        sizes[kept] += sizes[gone]
        centres.merge(kept, gone, sizes[gone] / sizes[kept])
        for other in neighbours[gone]:
            neighbours[other].remove(gone)
            neighbours[other].add(kept)
        neighbours[kept] |= neighbours[gone]
        neighbours[kept].remove(kept)
        neighbours[gone].clear()
        offer(kept)
    clusters = np.arange(len(sizes))
    for kept, gone in reversed(merges):
        clusters[gone] = clusters[kept]
    return clusters
