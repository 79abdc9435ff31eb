"""A local search that exchanges the nodes of a graph's vertices, so that its links get shorter."""

import numpy as np

from graphsom.kernels.arrays import Csr, entries
from graphsom.kernels.compiler import inline, lean_kernel


@lean_kernel
def exchange_nodes(
    placement: np.ndarray,
    links: Csr,
    lattice: Csr,
    costs: np.ndarray,
    draws: np.ndarray,
    slack: int,
) -> None:
    """Try to move each vertex next to one that it is linked to, once for each row of ``draws``.

    Vertex ``a`` is on the node ``placement[0, a]``; the other two rows are working memory. Both
    graphs are symmetric. An exchange is made unless it raises the sum of ``strength · cost`` over
    the links by ``slack`` or more. Those are whole numbers, which add up faster than floats.
    """
    nodes, occupants, goals = placement[0], placement[1], placement[2]
    for vertex in range(len(nodes)):
        occupants[nodes[vertex]] = vertex
    for sweep in range(len(draws)):
        # All goals first, so that no exchange waits for the long chain of look-ups behind one.
        for vertex in range(len(nodes)):
            goals[vertex] = nodes[vertex]
            n_links = len(entries(links, vertex))
            if n_links:
                # The whole part chooses the link, and the fraction a node next to its far end.
                draw = draws[sweep, vertex] * n_links
                node = nodes[links.indices[links.indptr[vertex] + np.uint32(draw)]]
                n_adjacent = len(entries(lattice, node))
                if n_adjacent:
                    choice = np.uint32((draw - int(draw)) * n_adjacent)
                    goals[vertex] = lattice.indices[lattice.indptr[node] + choice]
        for vertex in range(len(nodes)):
            here, there = nodes[vertex], goals[vertex]
            if here == there:
                continue
            other = occupants[there]
            gain = _gain(vertex, other, nodes, links, costs)
            gain += _gain(other, vertex, nodes, links, costs)
            if gain > -slack:
                nodes[vertex], nodes[other] = there, here
                occupants[there], occupants[here] = vertex, other


@inline
def _gain(vertex: int, other: int, nodes: np.ndarray, links: Csr, costs: np.ndarray) -> int:
    """What a vertex's links gain on the node of another. A link between the two is unchanged."""
    there, gain = nodes[other], 0
    now, then = costs[nodes[vertex]], costs[there]
    for link in entries(links, vertex):
        node = nodes[links.indices[link]]
        gain += links.data[link] * (now[node] - then[node]) * (node != there)
    return gain
