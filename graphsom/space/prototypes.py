"""The one protocol behind which a map keeps its prototypes, whatever they are."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self

import numpy as np
import pyarrow as pa

from graphsom.data.dataset import Block, Dataset
from graphsom.engine import add


@dataclass(frozen=True)
class Tables:
    """An object taken apart for storage: settings that JSON can hold, and Arrow tables."""

    header: dict[str, Any]
    tables: dict[str, pa.Table]


class Prototypes(Protocol):
    """A prototype for each node: vectors, items, or mixtures of items.

    Instances never change, and can be pickled for the workers.
    """

    kind: ClassVar[str]
    """The name under which this class is stored."""

    def __len__(self) -> int: ...

    @property
    def values(self) -> Any:
        """The prototypes as a user wants to see them, indexed by node."""

    def prepare(self, data: Any) -> Dataset:
        """Turn whatever the user gave into blocks that the methods below can measure."""

    def distances(self, block: Block) -> np.ndarray:
        """From each row of the block to each prototype, as ``(rows, nodes)``."""

    def nearest(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """The int32 node that wins each row, and the distance to it."""

    def two_nearest(self, block: Block) -> np.ndarray:
        """The winner and the runner-up of each row, as int32 ``(rows, 2)``."""

    def between(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The distance between the prototypes of each source and its target."""

    def pairwise(self, nodes: np.ndarray) -> np.ndarray:
        """From the prototypes of these nodes to every prototype, as ``(len(nodes), nodes)``."""

    def among(self, data: Any, rows: np.ndarray) -> np.ndarray:
        """The distances among a few rows of the user's data, as a square matrix."""

    def to_tables(self) -> Tables:
        """Take apart for storage. A user's function stays in the header as it is.

        The table "nodes" has a row a node, with the column "prototype".
        """

    @classmethod
    def from_tables(cls, stored: Tables) -> Self:
        """Put together what `to_tables` took apart."""


def look_up(data: Dataset, codebook: Prototypes, by_node: np.ndarray) -> Any:
    """For each prepared row, what ``by_node`` holds for its nearest node; lazy if the data is."""
    width = by_node.shape[1] if by_node.ndim == 2 else None
    return data.by_row(_at_winners, codebook, by_node, dtype=by_node.dtype, width=width)


def mean_error(data: Dataset, codebook: Prototypes) -> float:
    """The quantization error: the mean distance from a prepared row to its nearest prototype."""
    error, weight = data.blocks.map(_total_error, codebook).reduce(add)
    return error / weight


def _at_winners(block: Block, codebook: Prototypes, by_node: np.ndarray) -> np.ndarray:
    return by_node[codebook.nearest(block)[0]]


def _total_error(block: Block, codebook: Prototypes) -> tuple[float, float]:
    return block.weighted_total(codebook.nearest(block)[1])
