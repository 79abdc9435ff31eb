"""A map's edges in the forms that graph algorithms need: as strengths, or as lengths."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csr_array

from graphsom.map.map import Map
from graphsom.space.graphs import graph_of

if TYPE_CHECKING:
    import igraph


def is_learned(som: Map) -> bool:
    """Whether the edges were counted in data."""
    return bool(som.edges.counts.any())


def counts_steps(som: Map) -> bool:
    """Whether the counts are of steps in time. Those of a user's topology are taken to be."""
    return is_learned(som) and som.topology not in ("neural-gas", "shared-rows")


def is_directed(som: Map) -> bool:
    """Whether some edge has no edge back with the same count."""
    counts = som.edges.matrix(som.edges.counts + 1)
    return bool((counts != counts.T).nnz)


def strengths(som: Map) -> csr_array:
    """The strength of each edge: its count if the edges have counts, or else its shortness.

    A self-loop that was never observed has no strength, so it keeps no random walk at its node.
    """
    edges = som.edges
    if is_learned(som):
        values = np.maximum(edges.counts, edges.is_move).astype(np.float64)
    else:
        values = edges.is_move / (1 + np.square(edges.lengths / typical_length(som))) ** 2
    matrix = edges.matrix(values)
    matrix.eliminate_zeros()
    return matrix


def typical_length(som: Map) -> float:
    """The median length of the edges that have one."""
    lengths = som.edges.lengths[som.edges.lengths > 0]
    return float(np.median(lengths)) if len(lengths) else 1.0


def undirected_lengths(som: Map) -> csr_array:
    """Symmetric edge lengths, with lattice edges that join any pieces. Zeros are stored too."""
    joined = som.edges.bridged_adjacency(som.lattice)
    pairs = joined.tocoo()
    lengths = som.codebook.between(pairs.row, pairs.col)
    return csr_array((lengths, joined.indices, joined.indptr), shape=joined.shape)


def as_graph(matrix: csr_array, directed: bool) -> tuple[igraph.Graph, list[float]]:
    """The graph with an edge for each stored entry, and the entries in the order of its edges."""
    entries = matrix.tocoo()
    graph = graph_of(matrix.shape[0], entries.row, entries.col, directed)
    return graph, entries.data.tolist()


def lumped(matrix: csr_array, groups: np.ndarray) -> csr_array:
    """A ``(nodes, nodes)`` matrix summed over groups of nodes, as ``(groups, groups)``."""
    entries, size = matrix.tocoo(), groups.max() + 1
    return csr_array((entries.data, (groups[entries.row], groups[entries.col])), (size, size))
