"""Shortest ways between many pairs of nearby nodes in a large graph (Dijkstra, 1959)."""

import heapq

import numpy as np

from graphsom.kernels.compiler import kernel


@kernel
def route_lengths(
    indptr: np.ndarray,
    neighbours: np.ndarray,
    lengths: np.ndarray,
    sources: np.ndarray,
    targets: np.ndarray,
) -> np.ndarray:
    """The length of the shortest way from each source to its target, in a CSR graph.

    A search stops at its target, and goes on from there if the next pair has the same source.
    The libraries' searches each cost time for every node of the graph, however near the target.
    """
    found = np.empty(len(sources))
    reach = np.empty(len(indptr) - 1)
    search_of = np.full(len(indptr) - 1, -1)
    frontier = [(0.0, np.int64(0))]
    search = 0
    for pair in range(len(sources)):
        source, target = sources[pair], targets[pair]
        if pair == 0 or source != sources[pair - 1]:
            search = pair
            frontier = [(0.0, np.int64(source))]
            reach[source], search_of[source] = 0.0, search
        while frontier and (search_of[target] != search or frontier[0][0] < reach[target]):
            so_far, node = heapq.heappop(frontier)
            if so_far > reach[node]:
                continue
            for edge in range(indptr[node], indptr[node + 1]):
                other, total = neighbours[edge], so_far + lengths[edge]
                if search_of[other] != search or total < reach[other]:
                    reach[other], search_of[other] = total, search
                    heapq.heappush(frontier, (total, np.int64(other)))
        found[pair] = reach[target] if search_of[target] == search else np.inf
    return found
