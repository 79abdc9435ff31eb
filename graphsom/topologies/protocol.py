"""What a topology is given, and what it returns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from graphsom.data.dataset import Block, Dataset
from graphsom.engine import Partitions
from graphsom.errors import InputError
from graphsom.space.lattice import Lattice
from graphsom.space.prototypes import Prototypes


class Edges(NamedTuple):
    """Directed edges. A topology may return a plain tuple of two or three arrays instead.

    ``counts`` says how many observed pairs made each edge. Repeated edges are merged and
    their counts added. The map adds self-loops, weights and lengths.
    """

    sources: np.ndarray
    targets: np.ndarray
    counts: np.ndarray | None = None

    @classmethod
    def undirected(cls, first: np.ndarray, second: np.ndarray) -> Edges:
        """Both directions of each pair."""
        return cls(np.concatenate([first, second]), np.concatenate([second, first]))

    @classmethod
    def counted(cls, counts: csr_array, min_count: int = 1) -> Edges:
        """An edge for each entry of a ``(nodes, nodes)`` matrix that reaches ``min_count``."""
        entries = counts.tocoo()
        kept = entries.data >= min_count
        return cls(entries.row[kept], entries.col[kept], entries.data[kept])


Topology: TypeAlias = Callable[..., tuple[Any, ...]]
"""``build(context, **options) -> edges``."""


@dataclass(frozen=True)
class Winners:
    """The nodes that win the rows of one partition, found when first asked for."""

    block: Block
    codebook: Prototypes

    @property
    def n_nodes(self) -> int:
        """The number of nodes in the map."""
        return len(self.codebook)

    @cached_property
    def nearest(self) -> np.ndarray:
        """The nearest node of each row."""
        return self.codebook.nearest(self.block)[0]

    @cached_property
    def two_nearest(self) -> np.ndarray:
        """The nearest and the second-nearest node of each row, as ``(rows, 2)``."""
        return self.codebook.two_nearest(self.block)

    @property
    def starts(self) -> np.ndarray | None:
        """Where each sequence starts, then the number of rows; None if the data has none."""
        return self.block.starts


@dataclass(frozen=True)
class Context:
    """All that a topology may build on."""

    lattice: Lattice
    codebook: Prototypes
    data: Dataset | None = None
    read_sequences: Callable[[], Dataset] | None = None

    @property
    def n_nodes(self) -> int:
        """The number of nodes in the map."""
        return len(self.lattice)

    def distances(self, nodes: np.ndarray | None = None) -> np.ndarray:
        """From the prototypes of these nodes, or of all, to every prototype."""
        return self.codebook.pairwise(np.arange(self.n_nodes) if nodes is None else nodes)

    def winners(self, in_time: bool = False) -> Partitions[Winners]:
        """The winners of the data by partition, to ``map`` over and then ``reduce``.

        With ``in_time``, files and tables are read as sequences, even for a map of single rows.
        """
        data = self.read_sequences() if in_time and self.read_sequences else self.data
        if data is None:
            raise InputError("this topology is learned from data: call rewire(topology, data)")
        return data.blocks.map(Winners, self.codebook)


def count_pairs(sources: np.ndarray, targets: np.ndarray, n_nodes: int) -> csr_array:
    """How often each pair of nodes occurs, as a sparse matrix that partitions can add up."""
    ones = np.ones(len(sources), np.int64)
    return csr_array((ones, (sources, targets)), shape=(n_nodes, n_nodes))
