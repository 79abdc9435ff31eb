"""Hierarchical clustering of a map's nodes, into a given or an estimated number of clusters."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from graphsom.data.dataset import Dataset
from graphsom.engine import require_memory
from graphsom.errors import InputError
from graphsom.map.graph_linkage import graph_hierarchy
from graphsom.map.linkage import (
    Merge,
    clusters_after,
    merges_by_distance,
    nearest_among,
    ward_merges,
)
from graphsom.map.map import Map
from graphsom.settings import one_of, whole_number
from graphsom.space.lattice import node_blocks
from graphsom.space.prototypes import Prototypes
from graphsom.topologies.shared_rows import shared_rows

N_CLUSTERS = one_of("auto") | whole_number(1)
LINKAGE = one_of("graph", "average", "complete", "ward")

# The weight of a node without hits: enough to say which cluster it is nearest, and no more.
_DEAD_WEIGHT = 1e-6
# In data of up to this many rows, even half an average cluster may lie apart by chance.
_SMALL_DATA = 400
_MOST_AUTO_CLUSTERS = 30
# Too many clusters are easier to fix than too few, so "auto" takes the largest number whose
# silhouette is at least this share of the best.
_NEARLY_BEST = 0.9


def check_count(n_clusters: int | str, n_nodes: int) -> None:
    """Refuse more clusters than nodes."""
    if not isinstance(n_clusters, str) and n_clusters > n_nodes:
        raise InputError(f"n_clusters is {n_clusters}, and the map has only {n_nodes} nodes")


def clustered(som: Map, n_clusters: int | str, linkage: str, data: Dataset | None) -> Map:
    """The map with clusters, numbered from 0 for the one with the most nodes.

    Without prepared data, the graph linkage cuts the hierarchy that the map has. If it has none, no
    rows are known to be shared, and the distances decide as in average linkage.
    """
    check_count(n_clusters, len(som))
    hierarchy = som.hierarchy if linkage == "graph" else None
    if linkage == "graph" and data is not None:
        hierarchy = graph_hierarchy(shared_rows(som.codebook, data, weighted=True))
    if hierarchy is None:
        clusters = _clusters_by_distance(som, n_clusters, linkage, data)
    else:
        clusters = hierarchy.cut(
            hierarchy.best_count if isinstance(n_clusters, str) else n_clusters
        )
    return replace(som, clusters=numbered_by_size(clusters), hierarchy=hierarchy)


def _clusters_by_distance(
    som: Map, n_clusters: int | str, linkage: str, data: Dataset | None
) -> np.ndarray:
    """The cluster of each node by average, complete or Ward's linkage.

    With prepared data, a node counts as its rows do. It also lies at their mean, except in Ward's
    merges, which keep to the prototypes.
    """
    means, sizes = som.codebook, np.ones(len(som))
    if data is not None:
        means, sizes = som.codebook.at_means(data, weighted=True)
        sizes = sizes * (data.n_rows / (sizes.sum() or 1))
    occupied = np.flatnonzero(sizes)
    if len(occupied) < (1 if isinstance(n_clusters, str) else n_clusters):
        occupied = np.arange(len(som))
    sizes = sizes + _DEAD_WEIGHT
    distances = cache(partial(_distances_among, means, occupied))  # Ward's merges need no table.

    if linkage == "ward":
        joined = som.edges.bridged_adjacency(som.lattice)
        merges = ward_merges(som.codebook.centres(), sizes, joined)
        cut, fewest = partial(_cut_in_order, merges, len(som)), len(som) - len(merges)
    else:
        merges = merges_by_distance(distances(), sizes[occupied], linkage == "complete")
        cut, fewest = partial(_cut_past_outliers, merges, occupied, len(som), sizes.sum()), 1

    if isinstance(n_clusters, str):
        most = max(fewest, min(2, len(occupied)), min(_MOST_AUTO_CLUSTERS, len(occupied) // 3))
        # Two rows are about this far apart, given their nodes and how far rows lie from those.
        apart = np.hypot(distances(), 0 if data is None else 2**0.5 * means.mean_error(data))
        counts = np.arange(min(max(2, fewest), most), most + 1)
        cuts = (_with_outliers_joined(cut(int(count)), means)[occupied] for count in counts)
        scores = np.array([_silhouette(apart, sizes[occupied], each) for each in cuts])
        n_clusters = counts[scores >= min(scores.max(), _NEARLY_BEST * scores.max())][-1]
    return _with_outliers_joined(cut(int(n_clusters)), means)


def numbered_by_size(groups: np.ndarray) -> np.ndarray:
    """The same grouping, numbered from 0 for the largest. Of equals, the earlier comes first."""
    _, firsts, members, sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    return np.argsort(np.lexsort((firsts, -sizes)))[members]


def _distances_among(codebook: Prototypes, nodes: np.ndarray) -> np.ndarray:
    """A symmetric table of finite distances."""
    job = f"comparing {len(nodes):,} nodes"
    require_memory(24 * len(nodes) ** 2, job, "give the data and linkage='graph'")
    runs = node_blocks(len(nodes), len(codebook))
    distances = np.vstack([codebook.pairwise(nodes[run])[:, nodes] for run in runs])
    return np.nan_to_num(np.maximum(distances, distances.T, dtype=float), posinf=1e150)


def _cut_in_order(merges: list[Merge], n_nodes: int, count: int) -> np.ndarray:
    if n_nodes - len(merges) > count:
        raise InputError(
            f"n_clusters is {count}, and the map is in {n_nodes - len(merges)} pieces "
            "that nothing joins"
        )
    return clusters_after(merges[: n_nodes - count], n_nodes)


def _cut_past_outliers(
    merges: list[Merge], occupied: np.ndarray, n_nodes: int, n_rows: float, count: int
) -> np.ndarray:
    """Cut the dendrogram so that a few outliers do not form a cluster of their own.

    The highest merges are undone, but one that added only a few rows counts as lower than it is.
    The nodes that it added get the cluster -1, as do those without rows.
    """
    few = max(n_rows / (2 * count) ** 2, min(n_rows, _SMALL_DATA) / (2 * count))
    scores = [merge.height * min(1, merge.smaller_size / few) ** 0.5 for merge in merges]
    undone = set(np.argsort(scores, kind="stable")[len(merges) - count + 1 :].tolist())
    is_split, kept_merges, outliers = np.zeros(len(occupied), bool), [], []
    for step, merge in enumerate(merges):
        if step not in undone and not (is_split[merge.kept] or is_split[merge.gone]):
            kept_merges.append(merge)
            continue
        if step not in undone:
            outliers.append(merge.gone if is_split[merge.kept] else merge.kept)
        is_split[merge.kept] = True
    own, clusters = clusters_after(kept_merges, len(occupied)), np.full(n_nodes, -1)
    clusters[occupied] = np.where(np.isin(own, outliers), -1, own)
    return clusters


def _with_outliers_joined(clusters: np.ndarray, codebook: Prototypes) -> np.ndarray:
    """A node without a cluster joins the nearest node that has one."""
    return clusters[nearest_among(codebook, clusters >= 0)]


def _silhouette(distances: np.ndarray, sizes: np.ndarray, clusters: np.ndarray) -> float:
    """Rousseeuw's mean silhouette, (b - a) / max(a, b), where each node counts by its size."""
    names, members = np.unique(clusters, return_inverse=True)
    if len(names) == 1:
        return 0.0
    weights = (members[:, None] == np.arange(len(names))) * sizes[:, None]
    means, own = distances @ weights / weights.sum(axis=0), (np.arange(len(members)), members)
    within = means[own]
    means[own] = np.inf
    beside = means.min(axis=1)
    larger = np.maximum(np.maximum(within, beside), np.finfo(float).tiny)
    return float(np.average((beside - within) / larger, weights=sizes))
