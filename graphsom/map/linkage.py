"""Agglomerative clustering of nodes, each of which stands for some number of rows."""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from graphsom.space.lattice import node_blocks
from graphsom.space.prototypes import Centres, Prototypes


class Merge(NamedTuple):
    """Two clusters become one, at a distance. A cluster is known by one of its nodes."""

    kept: int
    gone: int
    height: float = 0.0
    smaller_size: float = 0.0
    larger_size: float = 0.0


def merges_by_distance(distances: np.ndarray, sizes: np.ndarray, complete: bool) -> list[Merge]:
    """The merges of average or complete linkage, each after those that made its two clusters.

    SciPy's linkage takes no weights. This is the nearest-neighbour chain algorithm: it follows
    nearest neighbours until two clusters are each other's, and merges those.
    """
    table, sizes, heights = distances.copy(), sizes.copy(), np.zeros(len(sizes))
    np.fill_diagonal(table, np.inf)
    merges: list[Merge] = []
    chain: list[int] = []
    while len(merges) < len(sizes) - 1:
        chain = chain or [merges[-1].kept if merges else 0]
        row = table[chain[-1]]
        nearest = int(row.argmin())
        if len(chain) == 1 or row[nearest] < row[chain[-2]]:
            chain.append(nearest)
            continue
        pair = gone, kept = sorted([chain.pop(), chain.pop()], key=lambda node: sizes[node])
        # Never below its parts, despite rounding.
        heights[kept] = max(table[kept, gone], *heights[pair])
        merges.append(Merge(kept, gone, heights[kept], sizes[gone], sizes[kept]))
        merged = table[pair].max(axis=0) if complete else np.average(table[pair], 0, sizes[pair])
        table[kept] = table[:, kept] = merged
        table[gone] = table[:, gone] = np.inf
        sizes[kept] += sizes[gone]
    return merges


def ward_merges(centres: Centres, sizes: np.ndarray, joined: csr_array) -> list[Merge]:
    """Ward's merges under a connectivity constraint: only ``joined`` clusters can merge."""
    sizes = sizes.copy()
    rows = np.split(joined.indices, joined.indptr[1:-1])
    neighbours = [set(row.tolist()) - {node} for node, row in enumerate(rows)]
    # The heap has each cluster's cheapest merge. An entry is stale once either side has changed.
    offers: list[tuple[float, int, int, int]] = []
    changed_at = [0] * len(sizes)
    merges: list[Merge] = []

    def offer(cluster: int) -> None:
        others = np.fromiter(neighbours[cluster], np.intp)
        costs = centres.squares(cluster, others) / (1 / sizes[cluster] + 1 / sizes[others])
        if len(others):
            best = costs.argmin()
            heapq.heappush(offers, (float(costs[best]), cluster, int(others[best]), len(merges)))

    for node in range(len(sizes)):
        offer(node)
    while offers:
        _, kept, gone, step = heapq.heappop(offers)
        if step < changed_at[kept]:
            continue
        if step < changed_at[gone]:
            offer(kept)
            continue
        if len(neighbours[kept]) < len(neighbours[gone]):
            kept, gone = gone, kept
        merges.append(Merge(kept, gone))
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
    return merges


def clusters_after(merges: Sequence[Sequence[float]], n_nodes: int) -> np.ndarray:
    """The cluster of each node after these merges."""
    clusters = np.arange(n_nodes)
    for kept, gone, *_ in reversed(merges):
        clusters[int(gone)] = clusters[int(kept)]
    return clusters


def nearest_among(codebook: Prototypes, chosen: np.ndarray) -> np.ndarray:
    """For each node, itself if it is ``chosen``, or else the nearest node that is."""
    nearest, rest = np.arange(len(chosen)), np.flatnonzero(~chosen)
    for run in node_blocks(len(rest), len(chosen)):
        distances = codebook.pairwise(rest[run])[:, chosen]
        nearest[rest[run]] = np.flatnonzero(chosen)[distances.argmin(axis=1)]
    return nearest
