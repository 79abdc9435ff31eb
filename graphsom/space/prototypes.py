"""The codebook: the one interface to a map's prototypes, whatever they are."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from graphsom.data.dataset import Block, Data, Dataset
from graphsom.data.schema import Schema
from graphsom.engine import add, require_memory
from graphsom.engine.sampling import fixed_sample
from graphsom.errors import InputError
from graphsom.space.lattice import Lattice, neighbourhood, node_blocks
from graphsom.space.scaling import ClassicalScaling
from graphsom.space.tables import Tables

_COORDINATES, _MOST_LANDMARKS = 4, 400
Input = TypeVar("Input", bound=Data)


class Prototypes(ABC, Generic[Input]):
    """A codebook, with a prototype for each node: vectors, items, or mixtures of items.

    A row's best matching unit (BMU) is the node whose prototype is nearest to it. Rows are
    *prepared* once they are in the form that `prepare` gives.
    Instances never change, and can be pickled for the workers. A new kind is a subclass, and a
    line in ``map.tables.KINDS``. The methods that are not abstract suit prototypes that are items.
    """

    kind: ClassVar[str]
    """The name under which this class is stored."""

    stored_as: ClassVar[str] = "item"
    """What the store's graph calls a node's prototype."""
    item_role: ClassVar[str] = "Nearest item"
    """What that item is to its node."""
    is_noisy: ClassVar[bool] = False
    """Whether a prototype is a single item, with all its noise, and not a mean of many."""

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def schema(self) -> Schema:
        """What data must be read as, in order to be prepared."""

    @property
    @abstractmethod
    def values(self) -> np.ndarray:
        """The prototypes as a user wants to see them, indexed by node."""

    @abstractmethod
    def prepare(self, data: Input) -> Dataset:
        """Turn a data set that was read by the schema into blocks that the codebook can measure."""

    @abstractmethod
    def distances(self, block: Block) -> np.ndarray:
        """From each row of the block to each prototype, as ``(rows, nodes)``."""

    @abstractmethod
    def nearest(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """The BMU of each row, as int32, and the distance to it."""

    @abstractmethod
    def two_nearest(self, block: Block) -> np.ndarray:
        """The BMU and the second BMU of each row, as int32 ``(rows, 2)``."""

    @abstractmethod
    def between(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The distance between the prototypes of each source and its target."""

    @abstractmethod
    def pairwise(self, nodes: np.ndarray) -> np.ndarray:
        """From the prototypes of these nodes to every prototype, as ``(len(nodes), nodes)``."""

    @abstractmethod
    def among(self, data: Input, rows: np.ndarray) -> np.ndarray:
        """The distances among a few rows of such a data set, as a square matrix."""

    @abstractmethod
    def to_tables(self) -> Tables:
        """Take apart for storage. A user's function stays in the header as it is.

        The table "nodes" has a row a node, with the column "prototype".
        """

    @classmethod
    @abstractmethod
    def from_tables(cls, stored: Tables) -> Self:
        """Put together what `to_tables` took apart."""

    def as_column(self) -> pa.Array:
        """For each node, its vector in the user's units or the id of its item."""
        return self.to_tables().tables["nodes"]["prototype"].combine_chunks()

    def as_vectors(self) -> Any:
        """These prototypes as `VectorPrototypes`, for work that only vectors allow."""
        raise InputError(f"this needs a map of vectors, and this map has {self.kind}")

    @property
    def column_names(self) -> tuple[str, ...]:
        """The names of the columns that each prototype has, if it has any."""
        return ()

    def item_texts(self) -> list[str]:
        """For each node, its item if that is text."""
        return [""] * len(self)

    def describe(self) -> dict[str, str]:
        """A few facts for people to read."""
        return {"Prototypes": self.kind}

    def coordinates(self) -> Coordinates:
        """Classical scaling of some prototypes, with the others placed by their distances."""
        landmarks = fixed_sample(len(self), _MOST_LANDMARKS)
        to_landmarks = self.pairwise(landmarks).T
        scaling = ClassicalScaling.of(to_landmarks[landmarks], _COORDINATES)
        places = scaling.unit * scaling.place(to_landmarks)
        names = tuple(f"principal coordinate {number + 1}" for number in range(_COORDINATES))
        return Coordinates(names, places, places)

    def centres(self) -> Centres:
        """A cluster for each node, to be merged."""
        return _CentresByDistance(self)

    @property
    def power_of_squares(self) -> int:
        """The power of a distance that behaves as a squared Euclidean distance does."""
        return 2

    def k_nearest(self, block: Block, k: int, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's k nearest of these nodes, or all if they are fewer, and the distances."""
        table = self.distances(block)[:, among]
        nodes = np.argpartition(table, range(min(k, len(among))), axis=1)[:, :k]
        return among[nodes], np.take_along_axis(table, nodes, axis=1)

    def at_means(
        self, data: Dataset, weighted: bool, moves: int = 1
    ) -> tuple[Prototypes, np.ndarray]:
        """The prototypes moved to the means of their rows, where they can be, and the `hits`.

        Further ``moves`` are steps of k-means, among the nodes that had hits.
        """
        return self, self.hits(data, weighted)

    def hits(self, data: Dataset, weighted: bool = False) -> np.ndarray:
        """For each node, the number or the weight of the prepared rows whose BMU it is."""
        return data.blocks.map(_hits, self, weighted).reduce(add)

    def distortion(self, data: Dataset, lattice: Lattice, sigma: float) -> float:
        """The mean over the prepared rows of ``Σ h(BMU, j) · d(row, j)²``."""
        total, n_rows = data.blocks.map(_distortion, self, lattice, sigma).reduce(add)
        return total / n_rows

    def winners(self, data: Dataset) -> Any:
        """The BMU of each prepared row; lazy if the data is."""
        return data.by_row(_bmus, self, dtype=np.int32)

    def look_up(self, data: Dataset, by_node: np.ndarray, no_node: ArrayLike | None) -> Any:
        """What ``by_node`` holds for each prepared row's BMU, or ``no_node`` if it has none."""
        table = np.concatenate([by_node, np.full((1, *by_node.shape[1:]), no_node, by_node.dtype)])
        width = table.shape[1] if table.ndim == 2 else None
        return data.by_row(_at_bmus, self, table, dtype=table.dtype, width=width)

    def mean_error(self, data: Dataset, weighted: bool = False) -> float:
        """The quantization error: the mean distance from a prepared row to its BMU."""
        error, weight = data.blocks.map(_total_error, self, weighted).reduce(add)
        return error / weight if weight else np.nan


class Coordinates(NamedTuple):
    """Named axes, and each node's place along them in the user's units and in the map's."""

    names: tuple[str, ...]
    values: np.ndarray
    scaled: np.ndarray


class Centres(Protocol):
    """The centres of clusters of nodes, each cluster known by one of its nodes."""

    def squares(self, cluster: int, others: np.ndarray) -> np.ndarray:
        """The squared distances from one centre to some others."""

    def merge(self, kept: int, gone: int, share_gone: float) -> None:
        """Move a centre this share of the way to another."""


class _CentresByDistance:
    """Centres that are known only by their squared distances (Lance and Williams, 1967)."""

    def __init__(self, codebook: Prototypes) -> None:
        job = f"clustering {len(codebook):,} nodes by their dissimilarities"
        require_memory(24 * len(codebook) ** 2, job, "use communities")
        self.table = np.square(codebook.pairwise(np.arange(len(codebook))), dtype=np.float64)

    def squares(self, cluster: int, others: np.ndarray) -> np.ndarray:
        return self.table[cluster, others]

    def merge(self, kept: int, gone: int, share_gone: float) -> None:
        table, share_kept = self.table, 1 - share_gone
        spread = share_kept * share_gone * table[kept, gone]
        table[kept] = table[:, kept] = share_kept * table[kept] + share_gone * table[gone] - spread


def _bmus(block: Block, codebook: Prototypes) -> np.ndarray:
    return codebook.nearest(block)[0]


def _hits(block: Block, codebook: Prototypes, weighted: bool) -> np.ndarray:
    block = block.without_blank_rows()
    weights = block.weights if weighted else None
    return np.bincount(_bmus(block, codebook), weights, len(codebook))


def _at_bmus(block: Block, codebook: Prototypes, table: np.ndarray) -> np.ndarray:
    return table[codebook.nearest(block)[0]]  # NO_NODE picks the last row.


def _total_error(block: Block, codebook: Prototypes, weighted: bool) -> tuple[float, float]:
    block = block if weighted else replace(block, weights=None)
    return block.weighted_total(codebook.nearest(block)[1])


def _distortion(
    block: Block, codebook: Prototypes, lattice: Lattice, sigma: float
) -> tuple[float, int]:
    block = block.without_blank_rows()
    bmus, _ = codebook.nearest(block)
    # Rows with the same BMU share a neighbourhood, which takes longer than their distances.
    by_bmu, total = np.argsort(bmus), 0.0
    for run in node_blocks(len(block), 4 * len(lattice)):
        rows = by_bmu[run]
        squares = np.square(codebook.distances(replace(block, values=block.values[rows])))
        nodes, firsts = np.unique(bmus[rows], return_index=True)
        total += np.vdot(
            neighbourhood(lattice.distances(nodes), sigma), np.add.reduceat(squares, firsts)
        )
    return float(total), len(block)
