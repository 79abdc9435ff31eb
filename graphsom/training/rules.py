"""The update rules of a map of vectors, and the pass over the data that feeds them.

BMU stands for a row's best matching unit, the node with the nearest prototype.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from graphsom.data.dataset import Block, Dataset
from graphsom.data.labels import count_hits
from graphsom.engine import Partitions, add, require_task_memory
from graphsom.errors import InputError
from graphsom.metrics import vectors as metrics
from graphsom.space.lattice import DIAGONAL_RADIUS, Lattice, neighbourhood
from graphsom.space.vectors import VectorPrototypes
from graphsom.training.epochs import State, Steps
from graphsom.training.sample import in_turn

# A node with less than this share of the weight has only rounding noise to average.
_LEAST_SHARE = 1e-200
# In fine-tuning, a non-adjacent node is pushed if it is less than this share further from a row
# than the nearest adjacent node is. The push and the pull are up to this many times the BMU's pull.
_MARGIN, _MOST_PULL = 0.15, 1.5
# A node is smoothed less if the mean of its rows is over this many quantization errors from that
# of its neighbours' rows.
_FAR = 2
# A remote group needs this many rows, and this share of its squared error in one direction.
_LEAST_GROUP, _COMPACT = 10, 0.8

Tally = object
"""Whatever a rule counts in a block. The engine must be able to `add` two of them."""
IndexedBlock = tuple[Block, metrics.SearchIndex | None]


class NodeSums(NamedTuple):
    """What a pass over some rows found. The engine adds these up field by field.

    ``error`` is the weighted sum of the distances to the BMUs, and ``weight`` the total weight.
    ``sums`` has the weighted sum of the rows whose BMU each node is, and ``mass`` their weight: in
    one column, or with missing values in one for each column of the data. ``tally`` is what else
    the rule asked for. ``bmus`` has an array for each block, and is filled only in the last pass.
    """

    n_rows: int
    error: float
    weight: float
    sums: np.ndarray
    mass: np.ndarray
    tally: Tally
    bmus: list[np.ndarray]

    @property
    def totals(self) -> np.ndarray:
        """The sums, with the mass beside them."""
        return np.concatenate([self.sums, self.mass], axis=1)

    @property
    def mean_error(self) -> float:
        """The quantization error."""
        return self.error / self.weight


class Rule:
    """One epoch's update of the codebook. This base class moves nothing.

    A rule is given the nearest ``ranks`` nodes of each row. If the map learns from a sample, the
    rows are so many ``batches`` of it; 0 asks for all the rows of the data.
    """

    ranks, batches = 1, 0

    def tally(self, block: Block, ranking: metrics.Ranking, codebook: VectorPrototypes) -> Tally:
        """What the rule needs of a block, besides the sums by BMU."""
        return ()

    def apply(self, codebook: VectorPrototypes, found: NodeSums, data: Dataset) -> np.ndarray:
        """The new prototypes."""
        return codebook.vectors


@dataclass(frozen=True)
class BatchRule(Rule):
    """Kohonen's batch rule: each prototype becomes the neighbourhood-weighted mean of all rows."""

    batches = 1

    lattice: Lattice
    sigma: float
    neighbourhood: str = "gaussian"

    def apply(self, codebook: VectorPrototypes, found: NodeSums, data: Dataset) -> np.ndarray:
        means = np.empty_like(codebook.vectors)
        for run in self.lattice.runs_to_smooth(means.shape[1]):
            mass = found.mass if found.mass.shape[1] == 1 else found.mass[:, run]
            totals = np.concatenate([found.sums[:, run], mass], axis=1)
            smoothed = self.lattice.smooth(totals, self.sigma, self.neighbourhood)
            means[:, run] = node_means(smoothed, codebook.vectors[:, run], found)
        return means


def node_means(totals: np.ndarray, vectors: np.ndarray, found: NodeSums) -> np.ndarray:
    """New prototypes, from sums with their mass beside them. A node without mass does not move."""
    sums, mass = totals[:, : vectors.shape[1]], totals[:, vectors.shape[1] :]
    reached = mass > _LEAST_SHARE * found.weight
    means = sums / np.where(reached, mass, 1)
    np.copyto(means, vectors, where=~reached)
    return means


@dataclass(frozen=True)
class FineTuningRule(Rule):
    """A step that lowers the quantization error while it keeps the topographic error low.

    A row pulls its BMU, as in the batch rule with a narrow neighbourhood. If a node that is not
    adjacent to the BMU is about as near to the row as the nearest adjacent node is, the row also
    pulls that adjacent node and pushes the other away.

    ``neighbours`` has the nodes adjacent to each node, padded with the node itself.
    """

    ranks, batches = 3, 2

    lattice: Lattice
    neighbours: np.ndarray
    sigma: float
    step: float

    def tally(
        self, block: Block, ranking: metrics.Ranking, codebook: VectorPrototypes
    ) -> tuple[np.ndarray, ...]:
        """The sums and the mass of the rows that pull each node, and of those that push it."""
        # By rank and then by row, since NumPy is quickest along long inner axes.
        nodes, (_, second, third) = ranking.nodes.T.copy(), ranking.distances.T
        around = self.neighbours.T.take(nodes[0], axis=1)
        # A node is apart if it is not adjacent to the BMU. In second place, that is a topographic
        # error; in a close third place, it is nearly one.
        second_is_apart = (around != nodes[1]).all(axis=0) & (second < np.inf)
        third_is_apart = (around != nodes[2]).all(axis=0) & (third < np.inf)
        rival = np.where(second_is_apart, second, third)  # The distance to the node to be pushed.
        rows = np.flatnonzero((second_is_apart | third_is_apart) & (rival < (1 + _MARGIN) * second))
        values, nodes = block.values[rows], nodes.take(rows, axis=1)
        pushed, pulled = np.where(second_is_apart[rows], nodes[1:], nodes[:0:-1])
        # Where neither is adjacent to the BMU, the nearest adjacent node has yet to be found.
        lost = np.flatnonzero((second_is_apart & third_is_apart)[rows])
        pulled[lost] = _nearest_neighbour(values[lost], nodes[0, lost], self.neighbours, codebook)
        # This is 1 for a topographic error, and falls to 0 at the edge of the margin.
        closeness = 1 - (rival[rows] / second[rows] - 1) / _MARGIN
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
        # The column of ones gives the total weight of each node's neighbourhood.
        smoothed = self.lattice.smooth(
            np.concatenate([totals, np.ones((len(totals), 1))], axis=1), self.sigma
        )
        others = smoothed[:, :-1] - totals  # What the neighbours' rows add to a node's own.
        # Rows far from those of the nodes around are a group of their own, and keep their node.
        gaps = metrics.paired_distances(means, node_means(others, vectors, found), codebook.metric)
        far = _FAR * found.mean_error + np.finfo(float).tiny
        others *= (far / np.maximum(gaps, far))[:, None] ** 2
        totals += others
        force, mass = totals[:, : vectors.shape[1]], totals[:, vectors.shape[1] :]
        # A wider neighbourhood gives a row more pull in all, and so it must here.
        gain = _MOST_PULL * smoothed[:, -1].max()
        pull_sums, pull_mass, push_sums, push_mass = found.tally
        # The force on a prototype w is Σ weight · (x - w), where a push has a negative weight.
        force += gain * (pull_sums - push_sums)
        force -= (mass + gain * (pull_mass - push_mass)) * vectors
        # With a little inertia, a node without hits is not drawn onto its neighbours.
        inertia = mass + gain * (pull_mass + push_mass) + found.weight / len(vectors) / 50
        moved = vectors + self.step / inertia * force
        # A push must not take a count below zero, or any column out of the data's range.
        low = np.minimum(means.min(axis=0), vectors.min(axis=0))
        return moved.clip(low, np.maximum(means.max(axis=0), vectors.max(axis=0)), out=moved)


def neighbour_table(lattice: Lattice) -> np.ndarray:
    """The nodes that touch each node, by a side or a corner. Rows are padded with the node."""
    adjacent = lattice.adjacency(DIAGONAL_RADIUS)
    counts = np.diff(adjacent.indptr)
    table = np.repeat(np.arange(len(lattice), dtype=np.int32)[:, None], counts.max() + 1, axis=1)
    table[np.arange(table.shape[1]) < counts[:, None]] = adjacent.indices
    return table


def _nearest_neighbour(
    rows: np.ndarray, bmus: np.ndarray, neighbours: np.ndarray, codebook: VectorPrototypes
) -> np.ndarray:
    """For each row, the nearest of its BMU's neighbours, or the BMU if that has none."""
    choices = neighbours[bmus]
    distances = metrics.distances_to(rows, codebook.vectors, choices.T, codebook.metric).T
    distances[choices == bmus[:, None]] = np.inf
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
        rng, vectors = np.random.default_rng(self.seed), codebook.vectors
        # Only the ratios of the weights matter, as in the batch rule.
        rate = self.learning_rate * found.n_rows / found.weight
        distances, firsts, seconds = self.lattice.distance_table()
        pulls = neighbourhood(distances, self.sigma, self.neighbourhood), firsts, seconds
        for block in data.blocks.select(rng.permutation(len(data.blocks))).stream():
            block = block.without_blank_rows()
            order = rng.permutation(len(block))
            rates = rate * (np.ones(len(block)) if block.weights is None else block.weights[order])
            vectors = metrics.online_steps(
                block.values[order], rates, vectors, codebook.metric, pulls
            )
        return vectors


@dataclass(frozen=True)
class RemoteGroupRule(Rule):
    """Moves a node onto a compact group of rows that lie far from the whole map.

    The node is the group's BMU. It moves only if the group gains more in squared error than the
    node's other rows can lose by going to the next node. ``error`` is the usual distance of a row
    from its BMU. Each row beyond twice that counts by its squared distance, so that a remote group
    outweighs the fringe of the node's own rows.
    """

    error: float

    def tally(
        self, block: Block, ranking: metrics.Ranking, codebook: VectorPrototypes
    ) -> tuple[np.ndarray, ...]:
        """The hits; and the far rows' sums and mass, their weights, and their squared weights."""
        n_nodes, bmus = len(codebook), ranking.nodes[:, 0]
        far = np.flatnonzero(ranking.distances[:, 0] > _FAR * self.error)
        weights = np.square(ranking.distances[far, 0] / self.error)
        sums = metrics.sums_by_node(
            block.values[far], bmus[far], n_nodes, block.has_missing, weights
        )
        moments = (np.bincount(bmus[far], weights**power, n_nodes) for power in (1, 2))
        return count_hits(bmus, n_nodes), *sums, *moments

    def apply(self, codebook: VectorPrototypes, found: NodeSums, data: Dataset) -> np.ndarray:
        assert isinstance(found.tally, tuple)
        (hits, sums, mass, weights, squares), vectors = found.tally, codebook.vectors
        means = node_means(np.concatenate([sums, mass], axis=1), vectors, found)
        offsets = np.square(metrics.paired_distances(means, vectors, codebook.metric) / self.error)
        # Kish's effective number of rows. In a compact group, the mean is as far off as the rows.
        sizes = np.square(weights) / np.maximum(squares, 1)
        nodes = np.flatnonzero((sizes >= _LEAST_GROUP) & (offsets * weights > _COMPACT * squares))
        if len(vectors) == 1 or not len(nodes):
            return vectors
        gaps = np.partition(codebook.pairwise(nodes), 1, axis=1)[:, 1] / self.error
        is_remote = offsets[nodes] > np.square(_FAR * (gaps + 1))
        nodes = nodes[is_remote & (sizes[nodes] * offsets[nodes] > hits[nodes] * np.square(gaps))]
        return np.where(np.isin(np.arange(len(vectors)), nodes)[:, None], means, vectors)


class Start(NamedTuple):
    """What a fit begins with.

    ``source`` and ``data`` are the same transformed rows. ``data`` serves the repeated passes, and
    is held in memory if it fits; lazy results are built on ``source``. ``sample`` has the
    mini-batches, or is None if every epoch takes all the rows. A ``warm`` fit goes on from the
    fitted map. ``lattice`` has the size that the codebook has, or that the rules make it grow to.
    """

    lattice: Lattice
    codebook: VectorPrototypes
    data: Dataset
    source: Dataset
    sample: Dataset | None
    seed: int = 0
    warm: bool = False


def vector_epochs(start: Start, rules: list[Rule], state: State, done: int) -> Steps[NodeSums]:
    """Apply a rule in each epoch. The state is the codebook's "vectors".

    One pass gives both the error of a codebook and what the next rule needs. The pass after the
    last epoch takes all the rows, and gives a node to any remote group that a sample has missed.
    """
    data, codebook = start.data, replace(start.codebook, vectors=state["vectors"])
    _require_memory(data, len(start.lattice))
    batches = in_turn(start.sample, [rule.batches for rule in rules]) if start.sample else []
    all_rows = _without_index(data.blocks)
    # A search index pays only if it is made once and used often.
    if len(rules) - len(batches) >= 3 and data.blocks.in_memory:
        indexes = data.blocks.map(_search_index, codebook.metric, len(start.lattice))
        all_rows = data.blocks.zip(indexes.computed())

    def measure(rows: Partitions[IndexedBlock], rule: Rule, is_last: bool) -> NodeSums:
        parts = rows.map(_node_sums, codebook, rule, is_last, is_last and not data.lazy)
        found = NodeSums(*parts.reduce(add))
        if not found.weight:
            raise InputError("no row has both a value and a weight")
        return found

    for epoch, rule in enumerate(rules[done:], done):
        rows = _without_index(batches[epoch]) if epoch < len(batches) else all_rows
        found = measure(rows, rule, is_last=False)
        yield {"vectors": codebook.vectors}, found.mean_error, found
        codebook = replace(codebook, vectors=rule.apply(codebook, found, data))

    # The state of a finished fit has its remote groups already.
    rule = _last_rule(codebook, batches[0].first()) if batches and done < len(rules) else Rule()
    found = measure(all_rows, rule, is_last=True)
    if not np.array_equal(moved := rule.apply(codebook, found, data), codebook.vectors):
        codebook = replace(codebook, vectors=moved)
        found = measure(all_rows, Rule(), is_last=True)
    yield {"vectors": codebook.vectors}, found.mean_error, found


def _last_rule(codebook: VectorPrototypes, batch: Block) -> Rule:
    error = float(np.mean(codebook.nearest(batch)[1]))
    return RemoteGroupRule(error) if error > 0 else Rule()


def _require_memory(data: Dataset, n_nodes: int) -> None:
    codebook_bytes = 8 * n_nodes * data.n_columns
    block_bytes = data.nbytes * max(data.block_rows) / data.n_rows
    # A task has a block, its copy while it is read, and sums; more sums wait to be added up.
    require_task_memory(
        2 * block_bytes + 3 * codebook_bytes,
        f"training {n_nodes:,} nodes on {data.n_columns:,} columns",
        "use fewer nodes or columns",
        n_tasks=len(data.blocks),
        besides=min(len(data.blocks), 12) * codebook_bytes,
    )


def _search_index(block: Block, metric: str, n_nodes: int) -> metrics.SearchIndex:
    return metrics.search_index(block.values, metric, block.has_missing, n_nodes)


def _without_index(blocks: Partitions[Block]) -> Partitions[IndexedBlock]:
    return blocks.zip(Partitions([None] * len(blocks)))


def _node_sums(
    indexed: IndexedBlock, codebook: VectorPrototypes, rule: Rule, is_last: bool, with_bmus: bool
) -> NodeSums:
    block, index = indexed
    rows, missing = block.values, block.has_missing
    ranking = metrics.ranked(rows, codebook.vectors, codebook.metric, missing, rule.ranks, index)
    nodes = ranking.nodes[:, 0]
    sums = np.empty(0), np.empty(0)  # After the last epoch, no rule needs any.
    if not is_last:
        sums = metrics.sums_by_node(rows, nodes, len(codebook), missing, block.weights)
    return NodeSums(
        len(block) - len(block.blank),
        *block.weighted_total(ranking.distances[:, 0]),
        *sums,
        rule.tally(block, ranking, codebook),
        [nodes] if with_bmus else [],
    )
