"""Exchange the places of linked things on a lattice, so that the links get shorter."""

import numpy as np

from graphsom.kernels.compiler import inline, kernel


@kernel
def exchange_places(
    nodes: np.ndarray,
    indptr: np.ndarray,
    partners: np.ndarray,
    strengths: np.ndarray,
    around_indptr: np.ndarray,
    around: np.ndarray,
    costs: np.ndarray,
    draws: np.ndarray,
    allowance: float,
) -> None:
    """Try to move each thing next to a partner, once for each of its ``draws``.

    Thing ``a`` is on ``nodes[a]``. Its links, and the nodes around a node, are rows of symmetric
    CSR matrices. It changes places with the holder of a node around the partner's, unless that
    raises the sum of ``strength · cost`` over the links by ``allowance`` or more.
    """
    holders = np.empty_like(nodes)
    for thing in range(len(nodes)):
        holders[nodes[thing]] = thing
    for sweep in range(len(draws)):
        for thing in range(len(nodes)):
            n_links = indptr[thing + 1] - indptr[thing]
            if not n_links:
                continue
            # The whole part chooses the partner, and the fraction a node around it.
            draw = draws[sweep, thing] * n_links
            node = nodes[partners[indptr[thing] + int(draw)]]
            n_around = around_indptr[node + 1] - around_indptr[node]
            if not n_around:
                continue
            here = nodes[thing]
            there = around[around_indptr[node] + int((draw - int(draw)) * n_around)]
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
) -> float:
    """What the links of one thing gain on the node of another. A link between the two stays."""
    here, there, gain = nodes[thing], nodes[other], 0.0
    for link in range(indptr[thing], indptr[thing + 1]):
        if partners[link] != other:
            node = nodes[partners[link]]
            gain += strengths[link] * (costs[here, node] - costs[there, node])
    return gain
