"""The tree of clusters that a map keeps, from which any number of them can be cut."""

from dataclasses import dataclass

import numpy as np

from graphsom.map.linkage import clusters_after
from graphsom.settings import check_array, require


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """The merges that lead from single nodes to one cluster, and the evidence for each cut.

    Attributes
    ----------
    merges
        ``(nodes - 1, 2)``: a node of each of the two clusters. The first goes on to stand for both.
    evidence
        ``evidence[k - 1]`` is that for k clusters, from 0 to 1. ``"auto"`` takes the greatest.
    """

    merges: np.ndarray
    evidence: np.ndarray

    @property
    def best_count(self) -> int:
        """The number of clusters with the most evidence."""
        return int(self.evidence.argmax()) + 1

    def cut(self, n_clusters: int) -> np.ndarray:
        """For each node, the node that stands for its cluster."""
        n_nodes = len(self.merges) + 1
        return clusters_after(self.merges[: n_nodes - n_clusters].tolist(), n_nodes)

    def check_stored(self, n_nodes: int) -> None:
        """Refuse a stored hierarchy that is no tree of so many nodes."""
        check_array("the merges", self.merges, (n_nodes - 1, 2), range(n_nodes))
        check_array("the evidence", self.evidence, (n_nodes,))
        kept, gone = self.merges.T
        steps, gone_at = np.arange(n_nodes - 1), np.full(n_nodes, n_nodes)
        gone_at[gone] = steps
        is_tree = np.all(gone_at[gone] == steps) and np.all(gone_at[kept] > steps)
        require(is_tree, "the merges must make a tree")
