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
    """``(nodes, items)``: the sum of the dissimilarities from each item to each node's items.

    A block gives the sums of its own rows whole, so that neither the workers nor the size of
    the blocks can change a bit of the result.
    """
    parts = matrix.blocks.map(_block_sums, nodes, n_nodes, squared).gather()
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)


def _block_sums(block: Block, nodes: np.ndarray, n_nodes: int, squared: bool) -> np.ndarray:
    return sums_by_group(block.values, nodes, n_nodes, squared)


def smooth_in_place(lattice: Lattice, sums: np.ndarray, sigma: float, kind: str) -> np.ndarray:
    """Replace ``(nodes, items)`` sums by their neighbourhood-weighted sums."""
    at_once = max(len(lattice), _CELLS_IN_CACHE // len(lattice))
    for first in range(0, sums.shape[1], at_once):
        run = sums[:, first : first + at_once]
        run[:] = smooth(lattice, np.ascontiguousarray(run), sigma, kind)
    return sums
