"""Place a graph's vertices on a lattice, one to a node, so that its links are short."""

import numpy as np
from scipy.sparse import csr_array

from graphsom.kernels.arrays import Csr
from graphsom.kernels.exchanges import exchange_nodes
from graphsom.space.lattice import DIAGONAL_RADIUS, Lattice

# What a link costs at these lengths. It rises most past 2, where a node no longer looks near.
_LENGTHS = (1, 2**0.5, 2, 5**0.5, 4)
_COSTS = (0, 0.15, 0.25, 0.7, 1)
# The loss that an exchange may bring at first, as a share of one vertex's links. It falls to zero.
# A larger allowance would destroy the global order that the map starts with.
_FIRST_ALLOWANCE = 0.12
_ROUNDS = 20
# A small map can afford more sweeps, and its result depends most on chance.
_SWEEPS_A_ROUND, _FEWEST_TRIES = 15, 2000
# The kernel counts costs in units of 1 / _PARTS, so that those up to 3 fit 16 bits.
_PARTS = 2**13


def link_costs(lattice: Lattice) -> np.ndarray:
    """``(nodes, nodes)``: what a link of strength 1 costs between each pair of nodes."""
    lengths = lattice.distances(np.arange(len(lattice)))
    # A gentle slope beyond the last length keeps the two sides of a tear from drifting apart.
    costs = np.minimum(lengths / lattice.span, 2) + _COSTS[-1]
    is_near = lengths < _LENGTHS[-1]
    costs[is_near] += np.interp(lengths[is_near], _LENGTHS, _COSTS) - _COSTS[-1]
    return costs


def shorten_links(nodes: np.ndarray, links: csr_array, lattice: Lattice) -> np.ndarray:
    """The node of each vertex, after exchanges that lower the total cost of the symmetric links."""
    if not links.nnz:
        return nodes
    costs = (link_costs(lattice) * _PARTS).astype(np.int16)
    strengths = Csr.of(links * (_PARTS**2 * len(nodes) / links.sum()), np.int64)
    adjacent = Csr.of(lattice.adjacency(DIAGONAL_RADIUS))
    rng, placement = np.random.default_rng(0), np.tile(nodes.astype(np.uint32), (3, 1))
    for allowance in np.linspace(_FIRST_ALLOWANCE * _PARTS**3, 0, _ROUNDS, dtype=np.int64):
        draws = rng.random((max(_SWEEPS_A_ROUND, _FEWEST_TRIES // len(nodes)), len(nodes)))
        exchange_nodes(placement, strengths, adjacent, costs, draws, allowance)
    return placement[0]
