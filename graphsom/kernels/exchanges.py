"""Exchange the places of linked things on a lattice, so that the links get shorter."""

import numpy as np

from graphsom.kernels.compiler import inline, lean_kernel


@lean_kernel
def exchange_places(
    nodes: np.ndarray,
    indptr: np.ndarray,
    partners: np.ndarray,
    strengths: np.ndarray,
    around_indptr: np.ndarray,
    around: np.ndarray,
    costs: np.ndarray,
    draws: np.ndarray,
    allowance: int,
    scratch: np.ndarray,
) -> None:
    """Try to move each thing next to a partner, once for each of its ``draws``.

    Thing ``a`` is on ``nodes[a]``. Its links, and the nodes around a node, are rows of symmetric
    CSR matrices. It changes places with the holder of a node around the partner's, unless that
    raises the sum of ``strength · cost`` over the links by ``allowance`` or more. Those are whole
    numbers, which add up quicker. ``scratch`` has two rows like ``nodes``.
    """
    holders, goals = scratch[0], scratch[1]
    for thing in range(len(nodes)):
        holders[nodes[thing]] = thing
    for sweep in range(len(draws)):
        # All goals first, so that no exchange waits for the long chain of look-ups behind one.
        for thing in range(len(nodes)):
            goals[thing] = nodes[thing]
            n_links = indptr[thing + 1] - indptr[thing]
            if n_links:
                # The whole part chooses the partner, and the fraction a node around it.
                draw = draws[sweep, thing] * n_links
                node = nodes[partners[indptr[thing] + np.uint32(draw)]]
                n_around = around_indptr[node + 1] - around_indptr[node]
                if n_around:
                    choice = np.uint32((draw - int(draw)) * n_around)
                    goals[thing] = around[around_indptr[node] + choice]
        for thing in range(len(nodes)):
            here, there = nodes[thing], goals[thing]
            if here == there:
                continue
            other = holders[there]
            gain = _gain(thing, other, nodes, indptr, partners, strengths, costs)
            gain += _gain(other, thing, nodes, indptr, partners, strengths, costs)
            if gain > -allowance:
                nodes[thing], nodes[other] = there, here
                holders[there], holders[here] = thing, other


@inline
def _gain(
    thing: int,
    other: int,
    nodes: np.ndarray,
    indptr: np.ndarray,
    partners: np.ndarray,
    strengths: np.ndarray,
    costs: np.ndarray,
) -> int:
    """What the links of one thing gain on the node of another. A link between the two stays."""
    there, gain = nodes[other], 0
    now, then = costs[nodes[thing]], costs[there]
    for link in range(np.uint64(indptr[thing]), np.uint64(indptr[thing + 1])):
        node = nodes[partners[link]]
        gain += strengths[link] * (now[node] - then[node]) * (node != there)
    return gain
