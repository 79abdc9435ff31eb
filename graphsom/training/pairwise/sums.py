"""The pass over the matrix that an epoch of either map makes."""

import numpy as np

from graphsom.data.dataset import Block, Dataset
from graphsom.engine import require_memory
from graphsom.space.lattice import Lattice
from graphsom.space.mixtures import sums_by_group
from graphsom.training.neighbourhood import smooth

_CELLS_IN_CACHE = 2**16


def require_room(n_items: int, n_nodes: int) -> None:
    """Refuse a fit whose few arrays of nodes by items would not fit in memory."""
    require_memory(
        32 * n_nodes * max(n_items, n_nodes),
        f"a map of {n_nodes:,} nodes on {n_items:,} items",
        "choose a smaller shape",
    )


def node_sums(matrix: Dataset, nodes: np.ndarray, n_nodes: int, squared: bool) -> np.ndarray:
    """``(items, nodes)``: the sum of the dissimilarities from each item to each node's items.

    A block gives the sums of its own rows whole, so that neither the workers nor the size of
    the blocks can change a bit of the result.
    """
    parts = matrix.blocks.map(_block_sums, nodes, n_nodes, squared).gather()
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _block_sums(block: Block, nodes: np.ndarray, n_nodes: int, squared: bool) -> np.ndarray:
    return sums_by_group(block.values, nodes, n_nodes, squared)


def neighbourhood_sums(lattice: Lattice, sums: np.ndarray, sigma: float, kind: str) -> np.ndarray:
    """From ``(items, nodes)`` sums, their neighbourhood-weighted sums as ``(nodes, items)``."""
    smoothed = np.empty(sums.shape[::-1])
    # No fewer items than nodes, or working out the weights would cost more than using them.
    at_once = max(len(lattice), _CELLS_IN_CACHE // len(lattice))
    for first in range(0, len(sums), at_once):
        run = slice(first, first + at_once)
        smoothed[:, run] = smooth(lattice, np.ascontiguousarray(sums[run].T), sigma, kind)
    return smoothed


def neighbourhood_mass(lattice: Lattice, nodes: np.ndarray, sigma: float, kind: str) -> np.ndarray:
    """The weighted number of items in each node's neighbourhood."""
    counts = np.bincount(nodes, minlength=len(lattice)).astype(np.float64)
    return smooth(lattice, counts[:, None], sigma, kind)[:, 0]
