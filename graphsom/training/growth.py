"""The update rules of a growing neural gas, which add nodes where the error is.

BMU stands for a row's best matching unit, the node with the nearest prototype.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from graphsom.data.dataset import Block, Dataset, dense
from graphsom.metrics.vectors import Ranking
from graphsom.space.vectors import VectorPrototypes
from graphsom.training.rules import NodeSums, Rule, node_means

# A new node starts this share of the way from its parent to the parent's worst row. So short a step
# divides the parent's rows at their mean, and does not spend the node on an outlier.
_STEP = 0.01


@dataclass(frozen=True)
class NodeErrors:
    """For each node, what its rows say of it.

    Attributes
    ----------
    errors
        The weighted sum of their squared distances.
    utilities
        How much that sum would grow if they went to their second BMUs.
    worst_rows, worst_errors
        The farthest row that has a weight, and its squared distance.
    """

    errors: np.ndarray
    utilities: np.ndarray
    worst_rows: np.ndarray
    worst_errors: np.ndarray

    def __add__(self, other: NodeErrors) -> NodeErrors:
        is_worse = other.worst_errors > self.worst_errors
        return NodeErrors(
            self.errors + other.errors,
            self.utilities + other.utilities,
            np.where(is_worse[:, None], other.worst_rows, self.worst_rows),
            np.maximum(self.worst_errors, other.worst_errors),
        )


@dataclass(frozen=True)
class GrowthRule(Rule):
    """Moves each node to the mean of its rows, and brings the number of nodes towards ``size``.

    It splits the nodes with the largest errors, or removes those with the least utility.
    """

    ranks = 2

    size: int

    def tally(self, block: Block, ranking: Ranking, codebook: VectorPrototypes) -> NodeErrors:
        n_nodes, bmus = len(codebook), np.maximum(ranking.nodes[:, 0], 0)
        squares = np.nan_to_num(ranking.distances**codebook.power_of_squares, posinf=0)
        first, second = squares.T * (1 if block.weights is None else block.weights)
        worst_errors, worst_rows = np.zeros(n_nodes), codebook.vectors.copy()
        rows = np.flatnonzero(first)
        np.maximum.at(worst_errors, bmus[rows], squares[rows, 0])
        rows = rows[squares[rows, 0] == worst_errors[bmus[rows]]]
        nodes, firsts = np.unique(bmus[rows], return_index=True)
        worst_rows[nodes] = dense(block.values[rows[firsts]])
        errors, utilities = (np.bincount(bmus, each, n_nodes) for each in (first, second - first))
        return NodeErrors(errors, utilities, worst_rows, worst_errors)

    def apply(self, codebook: VectorPrototypes, found: NodeSums, data: Dataset) -> np.ndarray:
        tally, means = found.tally, node_means(found.totals, codebook.vectors, found)
        assert isinstance(tally, NodeErrors)
        if (surplus := len(means) - self.size) > 0:
            return np.delete(means, _least_useful(codebook, tally.utilities, surplus), axis=0)
        parents = np.argsort(-tally.errors, kind="stable")[:-surplus]
        parents = parents[tally.errors[parents] > 0]
        steps = np.nan_to_num(tally.worst_rows[parents] - means[parents])
        return np.vstack([means, means[parents] + _STEP * steps])


def _least_useful(codebook: VectorPrototypes, utilities: np.ndarray, count: int) -> list[int]:
    """Two close nodes each have little utility, though one is needed, so only one of them goes."""
    chosen: list[int] = []
    is_spared = np.zeros(len(codebook), bool)
    for node in np.argsort(utilities, kind="stable").tolist():
        if len(chosen) < count and not is_spared[node]:
            chosen.append(node)
            is_spared[np.argpartition(codebook.pairwise(np.array([node]))[0], 1)[:2]] = True
    return chosen


class SettlingRule(Rule):
    """A step of k-means: each node moves to the mean of its rows. A node without rows goes."""

    def apply(self, codebook: VectorPrototypes, found: NodeSums, data: Dataset) -> np.ndarray:
        return node_means(found.totals, codebook.vectors, found)[found.mass.any(axis=1)]
