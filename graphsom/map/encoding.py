"""Path-constrained encoding: each sequence as a path along the map's edges (Viterbi decoding)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphsom.data.dataset import Block, starts_of
from graphsom.engine import Partitions
from graphsom.metrics import vectors as metrics
from graphsom.space.vectors import VectorPrototypes
from graphsom.topologies.wiring import Links


@dataclass(frozen=True)
class Paths:
    """The paths of the sequences of one block: each frame's node and squared distance to it."""

    nodes: np.ndarray
    costs: np.ndarray
    starts: np.ndarray

    def errors(self) -> np.ndarray:
        """The mean cost of each sequence."""
        return sequence_means(self.costs, self.starts)


@dataclass(frozen=True)
class Encoder:
    """What a worker needs of a map in order to find paths in it."""

    codebook: VectorPrototypes
    trellis: metrics.Trellis

    @classmethod
    def of(
        cls, codebook: VectorPrototypes, edges: Links, edge_costs: np.ndarray | None = None
    ) -> Encoder:
        """The encoder over these edges, with an optional cost for taking each."""
        indptr, order = starts_of(np.bincount(edges.targets)), edges.targets.argsort(kind="stable")
        costs = None if edge_costs is None else edge_costs[order]
        return cls(codebook, metrics.Trellis(indptr, edges.sources[order], costs))


def sequence_means(by_frame: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The mean over each sequence of a number for each frame. Frames with NaN are left out."""
    known = ~np.isnan(by_frame)
    sums = np.add.reduceat(np.where(known, by_frame, 0), starts[:-1])
    with np.errstate(invalid="ignore"):
        return sums / np.add.reduceat(known, starts[:-1], dtype=int)


def encode_block(block: Block, encoder: Encoder) -> Paths:
    """The cheapest path of each sequence of a prepared block."""
    assert block.starts is not None
    codebook = encoder.codebook
    nodes, costs = metrics.cheapest_paths(block, codebook.vectors, codebook.metric, encoder.trellis)
    return Paths(nodes, costs, block.starts)


@dataclass(frozen=True, eq=False, repr=False)
class Encoding:
    """The result of `Map.encode`. For lazy data, each attribute is computed when first read.

    Attributes
    ----------
    blocks
        The paths by partition, for data whose paths would not fit in memory together.
    """

    blocks: Partitions[Paths]

    @cached_property
    def paths(self) -> list[np.ndarray]:
        """An array for each sequence, with the node of each frame, even of one without values."""
        blocks = self.blocks.gather()
        return [path for block in blocks for path in np.split(block.nodes, block.starts[1:-1])]

    @cached_property
    def errors(self) -> np.ndarray:
        """For each sequence, the mean squared distance from a frame to its node on the path."""
        return np.concatenate(self.blocks.map(Paths.errors).gather())

    @property
    def error(self) -> float:
        """The mean of `errors`."""
        return float(np.nanmean(self.errors))
