"""Rows that tie between several best matching units, and each node's share of them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from graphsom.data.dataset import Block
from graphsom.engine import require_memory
from graphsom.metrics.matrix import TIE
from graphsom.space.lattice import node_blocks
from graphsom.space.prototypes import Prototypes


def may_tie(block: Block, codebook: Prototypes, two_nearest: np.ndarray) -> np.ndarray:
    """Whether a tie may have decided each row's nearest or second-nearest node."""
    if not codebook.column_names:
        return np.ones(len(block), bool)
    # A search of vectors is far quicker than a table of their distances. It gives ties to the
    # first node, so they show when the nodes are numbered backwards.
    vectors = codebook.as_vectors()
    backwards = replace(vectors, vectors=vectors.vectors[::-1].copy()).two_nearest(block)
    return (two_nearest != len(codebook) - 1 - backwards).any(axis=1)


def distance_tables(
    block: Block, codebook: Prototypes, rows: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """These rows, a few at a time, with their distances to every node."""
    for run in node_blocks(len(rows), 4 * len(codebook)):
        yield rows[run], codebook.distances(block.take(rows[run]))


def nearest_nodes(distances: np.ndarray) -> np.ndarray:
    """From ``(rows, nodes)`` distances, whether each node is as near to the row as any."""
    return distances <= distances.min(axis=1, keepdims=True) * (1 + TIE)


def rival_shares(distances: np.ndarray, weights: np.ndarray) -> csr_array:
    """The weight of the rows that have each pair of nodes as their nearest and second nearest.

    A row is shared equally among all the pairs that some order of its tied nodes would give.
    """
    first = nearest_nodes(distances)
    second = nearest_nodes(np.where(first, np.inf, distances))
    is_tied = np.count_nonzero(first, axis=1) > 1
    second[is_tied] = first[is_tied]
    # Rows with the same choices go together: thousands may each be tied among all the nodes.
    choices = np.ascontiguousarray(np.packbits(np.hstack([first, second]), axis=1))
    _, some, kinds = np.unique(
        choices.view(f"V{choices.shape[1]}").ravel(), return_index=True, return_inverse=True
    )
    firsts, seconds = (csr_array(marks[some], dtype=float) for marks in (first, second))
    n_pairs = np.diff(firsts.indptr).astype(np.int64) * (np.diff(seconds.indptr) - is_tied[some])
    require_memory(
        40 * min(int(n_pairs.sum()), first.shape[1] ** 2),
        "sharing the rows among all their tied nodes",
        "use a smaller map",
    )
    shares = np.bincount(kinds, weights) / n_pairs
    pairs = (firsts.multiply(shares[:, None]).T @ seconds).tocoo()
    apart = pairs.row != pairs.col
    return csr_array((pairs.data[apart], (pairs.row[apart], pairs.col[apart])), pairs.shape)
