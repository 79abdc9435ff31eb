"""The growing neural gas, and its update rules, which add nodes where the error is."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated

import numpy as np

from graphsom.data.dataset import Block, Dataset, dense
from graphsom.map.map import Map
from graphsom.metrics.vectors import Ranking
from graphsom.settings import NONE, whole_number
from graphsom.space.graph_lattice import GraphLattice
from graphsom.space.lattice import MAX_NODES, Grid, Lattice
from graphsom.space.prototypes import Prototypes
from graphsom.space.transform import column_moments
from graphsom.space.vectors import VectorPrototypes
from graphsom.topologies import Context, Topology, spanning_tree
from graphsom.training.rules import NodeSums, Rule, Start, node_means
from graphsom.training.sample import sample_of
from graphsom.training.shapes import node_count
from graphsom.training.vector_estimator import VectorEstimator
from graphsom.typing import LabelsLike, SequencesLike

# An epoch of growth, and a round of exchanges, adds at most this share of the nodes.
_GROWTH = 0.25
_EXCHANGES = 4
# A new node starts this share of the way from its parent to the parent's worst row. So short a step
# divides the parent's rows at their mean, and does not spend the node on an outlier.
_STEP = 0.01


@dataclass(eq=False, repr=False)
class GrowingNeuralGas(VectorEstimator):
    """A growing neural gas (GNG), trained in batch: a map that learns its own edges.

    It starts with one node. Each epoch moves every node to the mean of the rows whose best matching
    unit (BMU) it is, and splits the nodes with the largest squared errors. At full size, a few
    rounds add more nodes and remove as many of the least useful: those whose rows lose least by
    going to their second BMUs. Edges then join each row's two nearest nodes, which is competitive
    Hebbian learning. Unlike Fritzke's online algorithm, it has no rates to tune and is not random.

    The map's lattice is the graph of those edges together with the minimum spanning tree of the
    prototypes, so it is connected. Its ``positions`` are a layout of that graph in the plane.
    The settings that are not listed here, and the attributes, are those of `SOM`.

    Parameters
    ----------
    n_nodes
        The number of nodes, by default 5·√rows up to 2,500. A node that ends without rows is
        dropped, so the map never has more nodes than the data has different rows.
    topology
        "neural-gas" keeps the learned edges with their counts, and may leave separate groups of
        rows unconnected. With "lattice", every node can be reached.

    Examples
    --------
    >>> line = np.linspace(0, 1, 200)[:, None]
    >>> gas = GrowingNeuralGas(5).fit(line)
    >>> len(gas.map_), gas.map_.distances().max().item()
    (5, 4.0)

    References
    ----------
    B. Fritzke, "A growing neural gas network learns topologies", NIPS 7, 1995.
    """

    n_nodes: Annotated[int | None, NONE | whole_number(1, MAX_NODES)] = None
    _: KW_ONLY
    topology: str | Topology = "neural-gas"

    def _start(self, X: SequencesLike, sample_weight: LabelsLike | None) -> Start:
        source, transform = self._transformed(X, sample_weight)
        data = source.kept()
        n_nodes = min(node_count(self.n_nodes, "square", data.n_rows), data.n_rows)
        sample = sample_of(data, n_nodes)
        mean = column_moments(sample or data).mean
        codebook = VectorPrototypes(mean[None], transform, self.metric)
        # Until the edges are learned, a line stands in for the lattice.
        return Start(Grid((n_nodes,)), codebook, data, source, sample)

    def _plan(self, start: Start) -> list[Rule]:
        """Growth and exchanges on mini-batches, then k-means on the sample and on all rows."""
        n_nodes, sizes = len(start.lattice), [1]
        while sizes[-1] < n_nodes:
            sizes.append(min(math.ceil((1 + _GROWTH) * sizes[-1]), n_nodes))
        for share in np.linspace(_GROWTH, 0, _EXCHANGES, endpoint=False):
            # The nodes get some epochs to settle before they are judged.
            sizes += [math.ceil((1 + share) * n_nodes)] * 3 + [n_nodes] * 2
        on_whole_sample = GrowthRule(n_nodes, len(start.sample.blocks) if start.sample else 0)
        return [*map(GrowthRule, sizes[1:]), *[on_whole_sample] * 3, SettlingRule()]

    def _wired(self, lattice: Lattice, codebook: Prototypes, data: Dataset) -> Map:
        context = Context(Grid((len(codebook),)), codebook, data)
        gas, tree = Map.wired(context, "neural-gas"), spanning_tree.build(context)
        pairs = np.vstack([np.c_[each.sources, each.targets] for each in (gas.edges, tree)])
        lattice = GraphLattice(len(gas), pairs)
        if self.topology == gas.topology:
            return replace(gas, lattice=lattice)
        return super()._wired(lattice, codebook, data)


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
    batches: int = 1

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
