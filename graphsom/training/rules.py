"""The rules by which an epoch moves a map's vectors, and the pass over the data that feeds them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphsom.data.dataset import Block, Dataset
from graphsom.engine import Partitions, add, require_memory, require_task_memory
from graphsom.errors import InputError
from graphsom.metrics import vectors as metrics
from graphsom.space.lattice import Grid, Lattice
from graphsom.space.vectors import VectorPrototypes
from graphsom.topologies.time import Transitions
from graphsom.training.epochs import State

# A node with less than this share of the weight has only rounding noise to average.
_LEAST_SHARE = 1e-200
# A stranger counts from where it is this share further from a row than the neighbour is, and it
# and the neighbour then get up to this many times the winner's pull.
_MARGIN, _MOST_PULL = 0.15, 1.5
_FAR = 2  # Quantization errors.

Tally = Transitions | tuple[np.ndarray, ...]


class NodeSums(NamedTuple):
    """What a pass over some rows found. The engine adds these up field by field.

    ``mass`` is the weight that each node won: one column, or with missing values one for each.
    ``tally`` is what else the rule asked for.
    """

    n_rows: int
    error: float
    weight: float
    sums: np.ndarray
    mass: np.ndarray
    tally: Tally
    winners: list[np.ndarray]

    @property
    def totals(self) -> np.ndarray:
        """The sums, with the mass beside them."""
        return np.hstack([self.sums, self.mass])


class Rule:
    """One epoch's way to move the prototypes. It is told so many ``ranks`` of nearest nodes."""

    ranks = 1

    def tally(self, block: Block, ranking: metrics.Ranking, codebook: VectorPrototypes) -> Tally:
        """What the rule needs of a block, besides the sums by winner."""
        return ()

    def apply(self, codebook: VectorPrototypes, found: NodeSums, data: Dataset) -> np.ndarray:
        """The new prototypes."""
        raise NotImplementedError


@dataclass(frozen=True)
class BatchRule(Rule):
    """Each prototype becomes the mean of all rows, weighted by the lattice neighbourhood."""

    lattice: Lattice
    sigma: float
    neighbourhood: str = "gaussian"

    def apply(self, codebook: VectorPrototypes, found: NodeSums, data: Dataset) -> np.ndarray:
        means = np.empty_like(codebook.vectors)
        for run in self.lattice.runs_to_smooth(means.shape[1]):
            mass = found.mass if found.mass.shape[1] == 1 else found.mass[:, run]
            totals = np.hstack([found.sums[:, run], mass])
            smoothed = self.lattice.smooth(totals, self.sigma, self.neighbourhood)
            means[:, run] = node_means(smoothed, codebook.vectors[:, run], found)
        return means


def node_means(totals: np.ndarray, vectors: np.ndarray, found: NodeSums) -> np.ndarray:
    """New prototypes from smoothed sums beside their mass. A node that none reaches stays."""
    sums, mass = totals[:, : vectors.shape[1]], totals[:, vectors.shape[1] :]
    reached = mass > _LEAST_SHARE * found.weight
    means = sums / np.where(reached, mass, 1)
    np.copyto(means, vectors, where=~reached)
    return means


@dataclass(frozen=True)
class FinishRule(Rule):
    """A step towards a close fit that keeps the map in order.

    A row pulls its winner, as in the batch rule with a narrow neighbourhood. Where a stranger,
    which is no neighbour of the winner, is about as near to the row as the nearest neighbour is,
    the row also pulls that neighbour and pushes the stranger away.

    ``neighbours`` has those of each node, filled up with the node itself.
    """

    ranks = 3

    lattice: Lattice
    neighbours: np.ndarray
    sigma: float
    step: float

    def tally(
        self, block: Block, ranking: metrics.Ranking, codebook: VectorPrototypes
    ) -> tuple[np.ndarray, ...]:
        """The sums and the mass of the rows that pull each node, and of those that push it."""
        # By rank and then by row, since NumPy is quickest along long inner axes.
        nodes, (_, near, third) = ranking.nodes.T.copy(), ranking.distances.T
        around = self.neighbours.T.take(nodes[0], axis=1)
        second_is_stranger = (around != nodes[1]).all(axis=0) & (near < np.inf)
        third_is_stranger = (around != nodes[2]).all(axis=0) & (third < np.inf)
        far = np.where(second_is_stranger, near, third)
        rows = np.flatnonzero(
            (second_is_stranger | third_is_stranger) & (far < (1 + _MARGIN) * near)
        )
        values, nodes = block.values[rows], nodes.take(rows, axis=1)
        pushed, pulled = np.where(second_is_stranger[rows], nodes[1:], nodes[:0:-1])
        # Where both are strangers, the neighbour has yet to be found.
        lost = np.flatnonzero((second_is_stranger & third_is_stranger)[rows])
        pulled[lost] = _nearest_neighbour(values[lost], nodes[0, lost], self.neighbours, codebook)
        closeness = 1 - (far[rows] / near[rows] - 1) / _MARGIN
        weights = closeness * (1 if block.weights is None else block.weights[rows])
        pulls, pushes = (
            metrics.sums_by_node(values, moved, len(codebook), block.has_missing, weights)
            for moved in (pulled, pushed)
        )
        return *pulls, *pushes

    def apply(self, codebook: VectorPrototypes, found: NodeSums, data: Dataset) -> np.ndarray:
        assert isinstance(found.tally, tuple)
        vectors, totals = codebook.vectors, found.totals
        means = node_means(totals, vectors, found)
        smoothed = self.lattice.smooth(np.hstack([totals, np.ones((len(totals), 1))]), self.sigma)
        others = smoothed[:, :-1] - totals
        # Rows far from those of the nodes around are a group of their own, and keep their node.
        gaps = metrics.paired_distances(means, node_means(others, vectors, found), codebook.metric)
        far = _FAR * found.error / found.weight + np.finfo(float).tiny
        others *= (far / np.maximum(gaps, far))[:, None] ** 2
        totals += others
        force, mass = totals[:, : vectors.shape[1]], totals[:, vectors.shape[1] :]
        # A wider neighbourhood gives a row more pull in all, and so it must here.
        gain = _MOST_PULL * smoothed[:, -1].max()
        pulls, pulling, pushes, pushing = found.tally
        force += gain * (pulls - pushes)
        force -= (mass + gain * (pulling - pushing)) * vectors
        # With a little inertia, a node that wins nothing is not drawn onto its neighbours.
        inertia = mass + gain * (pulling + pushing) + found.weight / len(vectors) / 50
        moved = vectors + self.step / inertia * force
        # A push must not take a count below zero, or any column out of the data's range.
        low = np.minimum(means.min(axis=0), vectors.min(axis=0))
        return moved.clip(low, np.maximum(means.max(axis=0), vectors.max(axis=0)), out=moved)


def neighbour_table(lattice: Lattice) -> np.ndarray:
    """The nodes that touch each node, by a side or a corner. Rows are filled up with the node."""
    pairs = lattice.pairs_within(1.5)
    sources, targets = np.concatenate(pairs), np.concatenate(pairs[::-1])
    order, counts = np.argsort(sources, kind="stable"), np.bincount(sources, minlength=len(lattice))
    table = np.repeat(np.arange(len(lattice), dtype=np.int32)[:, None], counts.max() + 1, axis=1)
    table[np.arange(table.shape[1]) < counts[:, None]] = targets[order]
    return table


def _nearest_neighbour(
    rows: np.ndarray, winners: np.ndarray, neighbours: np.ndarray, codebook: VectorPrototypes
) -> np.ndarray:
    """For each row, the nearest of its winner's neighbours, or the winner if that has none."""
    choices = neighbours[winners]
    distances = metrics.distances_to(rows, codebook.vectors, choices.T, codebook.metric).T
    distances[choices == winners[:, None]] = np.inf
    return choices[np.arange(len(choices)), distances.argmin(axis=1)]


@dataclass(frozen=True)
class OnlineRule(Rule):
    """Kohonen's original rule: the rows, in random order, each pull the prototypes a little."""

    lattice: Lattice
    sigma: float
    neighbourhood: str
    learning_rate: float
    seed: tuple[int, int]

    def apply(self, codebook: VectorPrototypes, found: NodeSums, data: Dataset) -> np.ndarray:
        rng = np.random.default_rng(self.seed)
        vectors = codebook.vectors.copy()
        # Only the ratios of the weights matter, as in the batch rule.
        rate = self.learning_rate * found.n_rows / found.weight
        geometry = self._geometry()
        for block in data.blocks.select(rng.permutation(len(data.blocks))).stream():
            block = block.without_blank_rows()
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
    """A rule for each epoch, applied to a codebook. The state is the array "vectors".

    The first epochs learn from the ``portions`` of a sample, if there are any, and not from all
    the data.
    """

    data: Dataset
    codebook: VectorPrototypes
    rules: Sequence[Rule]
    portions: Sequence[Partitions[Block]] = ()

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
    def _aided_blocks(self) -> Partitions[tuple[Block, metrics.Aid]]:
        """Each block with its search aid, which pays only if it is made once and used often."""
        blocks = self.data.blocks
        if len(self) - len(self.portions) < 3 or not blocks.in_memory:
            return _unaided(blocks)
        return blocks.zip(blocks.map(_search_aid, self.codebook).computed())

    def measure(self, state: State, done: int) -> tuple[float, NodeSums]:
        last = done == len(self)
        codebook = replace(self.codebook, vectors=state["vectors"])
        blocks = _unaided(self.portions[done]) if done < len(self.portions) else self._aided_blocks
        rule = None if last else self.rules[done]
        parts = blocks.map(_node_sums, codebook, rule, last and not self.data.lazy)
        found = NodeSums(*parts.reduce(add))
        if not found.weight:
            raise InputError("no row has both a value and a weight")
        return found.error / found.weight, found

    def update(self, state: State, found: NodeSums, epoch: int) -> State:
        codebook = replace(self.codebook, vectors=state["vectors"])
        return {"vectors": self.rules[epoch].apply(codebook, found, self.data)}


def _search_aid(block: Block, codebook: VectorPrototypes) -> metrics.Aid:
    aid = metrics.search_aid(block.values, codebook.metric, block.has_missing, len(codebook))
    return aid or False


def _unaided(blocks: Partitions[Block]) -> Partitions[tuple[Block, metrics.Aid]]:
    return blocks.zip(Partitions([None] * len(blocks)))


def _node_sums(
    aided: tuple[Block, metrics.Aid],
    codebook: VectorPrototypes,
    rule: Rule | None,
    with_winners: bool,
) -> NodeSums:
    block, aid = aided
    rows, missing, ranks = block.values, block.has_missing, rule.ranks if rule else 1
    ranking = metrics.ranked(rows, codebook.vectors, codebook.metric, missing, ranks, aid)
    nodes = ranking.nodes[:, 0]
    sums = np.empty(0), np.empty(0)  # After the last epoch, no rule needs any.
    if rule:
        sums = metrics.sums_by_node(rows, nodes, len(codebook), missing, block.weights)
    return NodeSums(
        len(block) - len(block.blank),
        *block.weighted_total(ranking.distances[:, 0]),
        *sums,
        rule.tally(block, ranking, codebook) if rule else (),
        [nodes] if with_winners else [],
    )
