"""A map's edges, as arrays."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from graphsom.space.prototypes import Prototypes
from graphsom.topologies import Edges


@dataclass(frozen=True, eq=False)
class Links:
    """Directed edges, sorted by source and then target. Every node has a self-loop.

    Attributes
    ----------
    counts
        The number of observed pairs; 0 on edges that no data made.
    weights
        Strength: ``max(count, 1)``, scaled to sum to one over a node's outgoing edges.
    lengths
        The distance between the two prototypes.
    """

    sources: np.ndarray
    targets: np.ndarray
    counts: np.ndarray
    weights: np.ndarray
    lengths: np.ndarray

    def __len__(self) -> int:
        return len(self.sources)

    @classmethod
    def complete(cls, edges: Edges, codebook: Prototypes) -> Links:
        """Merge a topology's repeated edges, and add self-loops, weights and lengths."""
        n_nodes = len(codebook)
        loops = np.arange(n_nodes) * (n_nodes + 1)
        pairs = np.concatenate([edges.sources * n_nodes + edges.targets, loops])
        pairs, merged = np.unique(pairs, return_inverse=True)
        counts = np.zeros(len(pairs), np.int64)
        if edges.counts is not None:
            np.add.at(counts, merged[:-n_nodes], edges.counts)
        sources, targets = (ends.astype(np.int32) for ends in np.divmod(pairs, n_nodes))
        strengths = np.maximum(counts, 1)
        weights = strengths / np.bincount(sources, strengths)[sources]
        lengths = np.where(sources == targets, 0.0, codebook.between(sources, targets))
        return cls(sources, targets, counts, weights, lengths)

    def with_counts_of(self, earlier: Links, codebook: Prototypes) -> Links:
        """These edges, and those that earlier data made, with their counts added."""
        seen = earlier.counts > 0
        if not seen.any():
            return self
        both = (
            np.append(getattr(self, name), getattr(earlier, name)[seen]) for name in Edges._fields
        )
        return self.complete(Edges(*(column.astype(np.int64) for column in both)), codebook)

    def by_target(self) -> tuple[np.ndarray, np.ndarray]:
        """``(indptr, order)``: the edges into node b are ``order[indptr[b]:indptr[b + 1]]``."""
        indptr = np.concatenate([[0], np.cumsum(np.bincount(self.targets))])
        return indptr, np.argsort(self.targets, kind="stable")
