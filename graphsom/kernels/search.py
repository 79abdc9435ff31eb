"""What every search for best matching units (BMUs) is given, and the ranking that it fills in."""

from typing import NamedTuple, Self

import numpy as np

from graphsom.kernels.arrays import readonly
from graphsom.kernels.compiler import inline


class Ranking(NamedTuple):
    """The BMU of each row, or its nearest few nodes, and the distances to them."""

    nodes: np.ndarray
    distances: np.ndarray

    @classmethod
    def blank(cls, n_rows: int, ranks: int) -> Self:
        """Make a ranking that any node would enter."""
        return cls(np.zeros((n_rows, ranks), np.int32), np.full((n_rows, ranks), np.inf))


class Search(NamedTuple):
    """Dense rows and a codebook, in the types that kernels are compiled for, and the result."""

    rows: np.ndarray
    prototypes: np.ndarray
    metric: int
    ranking: Ranking

    @classmethod
    def of(cls, rows: np.ndarray, prototypes: np.ndarray, metric: int, ranks: int) -> Self:
        """Start a search for the nearest few nodes of each row."""
        ranking = Ranking.blank(len(rows), ranks)
        return cls(readonly(rows), readonly(prototypes, np.float64), metric, ranking)


@inline
def enter(ranking: Ranking, row: int, node: int, length: float) -> None:
    """Insert a node into a row's ranking, if it is near enough, without a branch."""
    entered = 0  # All bits set from the node's rank on.
    for rank in range(ranking.nodes.shape[1]):
        other, other_length = ranking.nodes[row, rank], ranking.distances[row, rank]
        wins_tie = (length == other_length) & (node < other)
        entered |= -int((length < other_length) | wins_tie)
        # From there on, each rank swaps its node for the one in hand, which moves the rest down.
        change = (node ^ other) & entered
        ranking.nodes[row, rank], node = other ^ change, node ^ change
        ranking.distances[row, rank], length = min(other_length, length), max(length, other_length)
