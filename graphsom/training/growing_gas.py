"""The growing neural gas."""

from __future__ import annotations

import math
import os
from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated, Self

import numpy as np

from graphsom.data.dataset import Dataset
from graphsom.engine import one_blas_thread
from graphsom.map.clusters import check_count
from graphsom.map.map import Map
from graphsom.settings import NONE, check_settings, whole_number
from graphsom.space.graph_lattice import GraphLattice
from graphsom.space.lattice import MAX_NODES, Grid
from graphsom.space.transform import column_moments
from graphsom.space.vectors import VectorPrototypes
from graphsom.topologies import Context, Topology, spanning_tree
from graphsom.training.epochs import Callback
from graphsom.training.growth import GrowthRule, SettlingRule
from graphsom.training.initialization import node_count
from graphsom.training.rules import Rule
from graphsom.training.sample import in_turn, sample_of
from graphsom.training.vector_estimator import Plan, Start, VectorEstimator
from graphsom.typing import LabelsLike, SequencesLike

# An epoch of growth, and a round of exchanges, adds at most this share of the nodes.
_GROWTH = 0.25
_EXCHANGES = 4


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

    def fit(
        self,
        X: SequencesLike,
        y: LabelsLike | None = None,
        sample_weight: LabelsLike | None = None,
        *,
        callback: Callback | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Grow the map. The arguments are those of `SOM.fit`."""
        check_settings(self)
        with one_blas_thread():
            source, transform = self._transformed(X, sample_weight)
            data = source.kept()
            n_nodes = min(node_count(self.n_nodes, "square", data.n_rows), data.n_rows)
            if self.n_clusters is not None:
                check_count(self.n_clusters, n_nodes)
            sample = sample_of(data, n_nodes)
            mean = column_moments(sample or data).mean
            codebook = VectorPrototypes(mean[None], transform, self.metric)
            # Until the edges are learned, a line stands in for the lattice.
            start = Start(Grid((n_nodes,)), codebook, data, source, sample)
            self.history_ = self._train(start, _plan(n_nodes, sample), callback, checkpoint)
            self._cluster(data)
        self.provenance_ = source.provenance()
        return self

    def _wired(self, context: Context) -> Map:
        context = replace(context, lattice=Grid((len(context.codebook),)))
        gas, tree = Map.wired(context, "neural-gas"), spanning_tree.build(context)
        pairs = np.vstack([np.c_[each.sources, each.targets] for each in (gas.edges, tree)])
        lattice = GraphLattice(len(gas), pairs)
        if self.topology == gas.topology:
            return replace(gas, lattice=lattice)
        return super()._wired(replace(context, lattice=lattice))


def _plan(n_nodes: int, sample: Dataset | None) -> Plan:
    """Growth and exchanges on mini-batches, steps of k-means on the sample, and one on all rows."""
    sizes = [1]
    while sizes[-1] < n_nodes:
        sizes.append(min(math.ceil((1 + _GROWTH) * sizes[-1]), n_nodes))
    for share in np.linspace(_GROWTH, 0, _EXCHANGES, endpoint=False):
        # The nodes get some epochs to settle before they are judged.
        sizes += [math.ceil((1 + share) * n_nodes)] * 3 + [n_nodes] * 2
    rules: list[Rule] = [*map(GrowthRule, sizes[1:]), *[GrowthRule(n_nodes)] * 3, SettlingRule()]
    if sample is None:
        return Plan(rules)
    return Plan(rules, in_turn(sample, [1] * len(sizes[1:]) + [len(sample.blocks)] * 3))
