"""Shortest paths between many pairs of nearby nodes in a large graph (Dijkstra, 1959)."""

import heapq

import numpy as np

from graphsom.kernels.arrays import Csr, entries
from graphsom.kernels.compiler import kernel


@kernel
def route_lengths(graph: Csr, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The length of the shortest path from each source to its target.

    A search stops at its target, and resumes if the next pair has the same source. SciPy's search
    takes time for every node of the graph, however near the target is.
    """
    found = np.empty(len(sources))
    reach = np.empty(len(graph.indptr) - 1)
    search_of = np.full(len(graph.indptr) - 1, -1)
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
            for edge in entries(graph, node):
                other, total = graph.indices[edge], so_far + graph.data[edge]
                if search_of[other] != search or total < reach[other]:
                    reach[other], search_of[other] = total, search
                    heapq.heappush(frontier, (total, np.int64(other)))
        found[pair] = reach[target] if search_of[target] == search else np.inf
    return found
