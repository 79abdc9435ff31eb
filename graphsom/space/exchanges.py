"""Move linked things about on a lattice, one to a node, so that the links get short."""

import numpy as np
from scipy.sparse import csr_array

from graphsom.kernels.arrays import readonly
from graphsom.kernels.exchanges import exchange_places
from graphsom.space.lattice import Lattice

# What a link costs at these lengths. It rises most past 2, where a node no longer looks near.
_LENGTHS = (1, 2**0.5, 2, 5**0.5, 4)
_COSTS = (0, 0.15, 0.25, 0.7, 1)
_NEXT_TO = 1.5
# The loss that an exchange may bring at first, as a share of one thing's links. It falls to none.
# More would shake the map out of the order that it came with.
_FIRST_ALLOWANCE = 0.12
_ROUNDS = 20
# A small map can afford more sweeps, and its result hangs most on their luck.
_SWEEPS_A_ROUND, _FEWEST_TRIES = 15, 2000
# The kernel counts costs in such parts of 1, so that those up to 3 fit 16 bits.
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
    """The node of each thing, after exchanges that lower the total cost of the symmetric links."""
    if not links.nnz:
        return nodes
    nodes, costs = nodes.astype(np.uint32), (link_costs(lattice) * _PARTS).astype(np.int16)
    first, second = lattice.pairs_within(_NEXT_TO)
    ends = np.r_[first, second], np.r_[second, first]
    around = csr_array((np.ones(len(ends[0])), ends), costs.shape)
    strengths = readonly(links.data * (_PARTS**2 * len(nodes) / links.sum()), np.int64)
    fixed = *_rows_of(links), strengths, *_rows_of(around), costs
    rng, scratch = np.random.default_rng(0), np.empty((2, len(nodes)), np.uint32)
    for allowance in np.linspace(_FIRST_ALLOWANCE * _PARTS**3, 0, _ROUNDS, dtype=np.int64):
        draws = rng.random((max(_SWEEPS_A_ROUND, _FEWEST_TRIES // len(nodes)), len(nodes)))
        exchange_places(nodes, *fixed, draws, allowance, scratch)
    return nodes


def _rows_of(matrix: csr_array) -> tuple[np.ndarray, np.ndarray]:
    return readonly(matrix.indptr, np.uint32), readonly(matrix.indices, np.uint32)
