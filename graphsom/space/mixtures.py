"""The codebook of a relational map, whose prototypes are weighted means of training items."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa

from graphsom.data.dataset import Block
from graphsom.metrics.matrix import least_by_item, sums_by_group, with_second_best
from graphsom.settings import check_array
from graphsom.space.item_prototypes import ItemPrototypes
from graphsom.space.lattice import node_blocks
from graphsom.space.references import References, references_from_tables
from graphsom.space.tables import Tables, array_of, list_column


@dataclass(frozen=True, eq=False)
class MixturePrototypes(ItemPrototypes):
    """A mixture of the training items for each node.

    With weights α that sum to one, the squared distance from x to a mixture is
    ``Σ α[i] · d(x, i)² − offset``. A prepared block has a column for each training item.

    Attributes
    ----------
    groups
        The group of each item. The items of a group share a best matching unit, and their weights.
    weights
        ``(nodes, groups)``: the weight in each mixture of any one item of each group.
    offsets
        The variance of each mixture, ``½ Σ α[i] · α[j] · d(i, j)²``, or less where that would
        bring a training item nearer than zero.
    group_sums
        ``(nodes, groups)``: ``Σ α[i] · d(x, i)²`` for each mixture, summed over each group's x.
    central
        The item nearest to each mixture.
    """

    kind: ClassVar[str] = "mixtures"

    references: References
    groups: np.ndarray
    weights: np.ndarray
    offsets: np.ndarray
    group_sums: np.ndarray
    central: np.ndarray

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def values(self) -> np.ndarray:
        """The weight of each training item in each mixture, as ``(nodes, items)``."""
        return self.weights[:, self.groups]

    def distances(self, block: Block) -> np.ndarray:
        return _root(self._mean_squares(block).T - self.offsets)

    def nearest(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        nodes, squares = least_by_item(self._mean_squares(block), self.offsets)
        return nodes, np.sqrt(squares)

    def two_nearest(self, block: Block) -> np.ndarray:
        mean_squares = self._mean_squares(block)
        bmus, _ = least_by_item(mean_squares, self.offsets)
        return with_second_best(bmus, mean_squares.T - self.offsets)

    def _mean_squares(self, block: Block) -> np.ndarray:
        sums = sums_by_group(block, self.groups, self.weights.shape[1], squared=True)
        return self.weights @ sums.T

    def between(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        squares = -self.offsets[sources] - self.offsets[targets]
        for run in node_blocks(len(sources), self.weights.shape[1]):
            squares[run] += np.vecdot(self.weights[sources[run]], self.group_sums[targets[run]])
        return _root(squares) * (sources != targets)

    def pairwise(self, nodes: np.ndarray) -> np.ndarray:
        squares = self.weights[nodes] @ self.group_sums.T - self.offsets[nodes, None] - self.offsets
        squares[np.arange(len(nodes)), nodes] = 0
        return _root(squares)

    def as_column(self) -> pa.Array:
        """The id of the item that is nearest to each mixture."""
        return self.references.ids.take(self.central)

    def to_tables(self) -> Tables:
        stored = self.references.to_tables()
        mixtures = {
            "weights": list_column(self.weights),
            "offset": self.offsets,
            "group_sums": list_column(self.group_sums),
            "central": self.central,
        }
        tables = {
            "nodes": pa.table({"prototype": self.as_column()}),
            "mixtures": pa.table(mixtures),
            "mixture_groups": pa.table({"group": self.groups}),
        }
        return Tables(stored.header, stored.tables | tables)

    @classmethod
    def from_tables(cls, stored: Tables) -> MixturePrototypes:
        mixtures = stored.tables["mixtures"]
        loaded = cls(
            references_from_tables(stored),
            stored.tables["mixture_groups"]["group"].to_numpy(),
            array_of(mixtures["weights"]),
            mixtures["offset"].to_numpy(),
            array_of(mixtures["group_sums"]),
            mixtures["central"].to_numpy(),
        )
        n_items, (n_nodes, n_groups) = len(loaded.references), loaded.weights.shape
        check_array("the groups", loaded.groups, (n_items,), range(n_groups))
        check_array("the mixtures' weights", loaded.weights, (n_nodes, n_groups))
        check_array("the mixtures' sums", loaded.group_sums, (n_nodes, n_groups))
        check_array("the mixtures' offsets", loaded.offsets, (n_nodes,))
        check_array("the central items", loaded.central, (n_nodes,), range(n_items))
        return loaded


def _root(squares: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(squares, 0))
