"""The update rules of vector maps, and the pass over the data that feeds them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from graphsom.data.dataset import Block, Dataset
from graphsom.engine import Partitions, add, require_memory, require_task_memory
from graphsom.space import metrics
from graphsom.space.lattice import Grid, Lattice
from graphsom.space.vectors import VectorPrototypes
from graphsom.topologies.time import Transitions
from graphsom.training.checkpoint import State
from graphsom.training.neighbourhood import smooth, smooth_in_time

# A node with less than this share of the weight has only rounding noise to average.
_LEAST_SHARE = 1e-200


class Tally(NamedTuple):
    """What a pass over some rows found. The engine adds these up field by field.

    ``mass`` is the weight that each node won: one column, or with missing values one for each.
    """

    error: float
    weight: float
    sums: np.ndarray
    mass: np.ndarray
    transitions: Transitions | int
    winners: list[np.ndarray]


class Rule(Protocol):
    """One epoch's way to move the prototypes."""

    needs_transitions: ClassVar[bool]

    def apply(self, codebook: VectorPrototypes, tally: Tally, data: Dataset) -> np.ndarray:
        """The new prototypes."""


@dataclass(frozen=True)
class BatchRule:
    """Each prototype becomes the mean of all rows, weighted by the lattice neighbourhood."""

    needs_transitions: ClassVar[bool] = False

    lattice: Lattice
    sigma: float
    neighbourhood: str

    def apply(self, codebook: VectorPrototypes, tally: Tally, data: Dataset) -> np.ndarray:
        totals = np.hstack([tally.sums, tally.mass])
        return _means(smooth(self.lattice, totals, self.sigma, self.neighbourhood), codebook, tally)


class TimeRule:
    """The batch rule with a node's successors in time as its neighbours."""

    needs_transitions: ClassVar[bool] = True

    def apply(self, codebook: VectorPrototypes, tally: Tally, data: Dataset) -> np.ndarray:
        assert isinstance(tally.transitions, Transitions)
        totals = np.hstack([tally.sums, tally.mass])
        return _means(smooth_in_time(tally.transitions.counts, totals), codebook, tally)


def _means(totals: np.ndarray, codebook: VectorPrototypes, tally: Tally) -> np.ndarray:
    sums, mass = np.hsplit(totals, [tally.sums.shape[1]])
    reached = mass > _LEAST_SHARE * tally.weight
    return np.divide(sums, mass, out=codebook.vectors.copy(), where=reached)


@dataclass(frozen=True)
class OnlineRule:
    """Kohonen's original rule: the rows, in random order, each pull the prototypes a little."""

    needs_transitions: ClassVar[bool] = False

    lattice: Lattice
    sigma: float
    neighbourhood: str
    learning_rate: float
    seed: tuple[int, int]

    def apply(self, codebook: VectorPrototypes, tally: Tally, data: Dataset) -> np.ndarray:
        rng = np.random.default_rng(self.seed)
        vectors = codebook.vectors.copy()
        # Only the ratios of the weights matter, as in the batch rule.
        rate = self.learning_rate * data.n_rows / tally.weight
        geometry = self._geometry()
        for block in data.blocks.select(rng.permutation(len(data.blocks))).stream():
            metrics.online_steps(
                block.values,
                rng.permutation(len(block)),
                vectors,
                codebook.metric,
                block.weights,
                np.full(len(block), rate),
                np.full(len(block), self.sigma),
                *geometry,
                self.neighbourhood == "bubble",
            )
        return vectors

    def _geometry(self) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        lattice = self.lattice
        if isinstance(lattice, Grid):
            return lattice.positions, lattice.periods, None
        require_memory(16 * len(lattice) ** 2, f"online training on a {lattice}", "train in batch")
        return lattice.positions, np.zeros(2), lattice.distances(np.arange(len(lattice))) ** 2


@dataclass(frozen=True)
class VectorTraining:
    """A rule for each epoch, applied to a codebook. The state is the array "vectors"."""

    data: Dataset
    codebook: VectorPrototypes
    rules: Sequence[Rule]

    def __post_init__(self) -> None:
        data, vectors = self.data, self.codebook.vectors
        block_bytes = data.nbytes * max(data.block_rows) / data.n_rows
        # A task has a block, its copy while it is read, and sums; more sums wait to be added up.
        require_task_memory(
            2 * block_bytes + 3 * vectors.nbytes,
            f"training {len(vectors):,} nodes on {data.n_columns:,} columns",
            "use fewer nodes or columns",
            n_tasks=len(data.blocks),
            besides=min(len(data.blocks), 12) * vectors.nbytes,
        )

    def __len__(self) -> int:
        return len(self.rules)

    @cached_property
    def _aided_blocks(self) -> Partitions[tuple[Block, metrics.Balls | None]]:
        """Each block with its search aid, which pays only if it is made once and used often."""
        blocks = self.data.blocks
        if len(self) < 3 or not blocks.in_memory:
            return blocks.zip(Partitions([None] * len(blocks)))
        return blocks.zip(Partitions(blocks.map(_search_aid, self.codebook.metric).gather()))

    def measure(self, state: State, done: int) -> tuple[float, Tally]:
        last = done == len(self)
        codebook = replace(self.codebook, vectors=state["vectors"])
        with_transitions = not last and self.rules[done].needs_transitions
        with_winners = last and not self.data.lazy
        tallies = self._aided_blocks.map(_tally, codebook, with_transitions, with_winners)
        tally = Tally(*tallies.reduce(add))
        return tally.error / tally.weight, tally

    def update(self, state: State, tally: Tally, epoch: int) -> State:
        codebook = replace(self.codebook, vectors=state["vectors"])
        return {"vectors": self.rules[epoch].apply(codebook, tally, self.data)}


def _search_aid(block: Block, metric: str) -> metrics.Balls | None:
    return metrics.search_aid(block.values, metric, block.has_missing)


def _tally(
    aided: tuple[Block, metrics.Balls | None],
    codebook: VectorPrototypes,
    with_transitions: bool,
    with_winners: bool,
) -> Tally:
    block, aid = aided
    nodes, distances = metrics.nearest(
        block.values, codebook.vectors, codebook.metric, block.has_missing, aid
    )
    n_nodes, weights = len(codebook), block.weights
    return Tally(
        *block.weighted_total(distances),
        *metrics.sums_by_node(block.values, nodes, n_nodes, block.has_missing, weights),
        Transitions.of(nodes, block.starts, n_nodes) if with_transitions else 0,
        [nodes] if with_winners else [],
    )
