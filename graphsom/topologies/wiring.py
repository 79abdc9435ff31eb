"""From a topology to a map's edges: what it is given, how it is found, and what it returns."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import EntryPoints, entry_points
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from graphsom.data.dataset import NO_NODE, Block, Dataset
from graphsom.engine import Partitions
from graphsom.errors import InputError
from graphsom.settings import FUNCTION, TEXT, Allowed, check, number
from graphsom.space.graphs import graph_of
from graphsom.space.lattice import Lattice
from graphsom.space.prototypes import Prototypes

if TYPE_CHECKING:
    import igraph


class Edges(NamedTuple):
    """Directed edges. A topology may return a plain tuple of two or three arrays instead.

    ``counts`` says how many observed pairs made each edge. Repeated edges are merged and
    their counts added. The map adds self-loops, weights and lengths.
    """

    sources: np.ndarray
    targets: np.ndarray
    counts: np.ndarray | None = None

    @classmethod
    def undirected(cls, first: np.ndarray, second: np.ndarray) -> Edges:
        """Both directions of each pair."""
        return cls(np.concatenate([first, second]), np.concatenate([second, first]))

    @classmethod
    def counted(cls, counts: csr_array, min_count: int = 1) -> Edges:
        """An edge for each entry of a ``(nodes, nodes)`` matrix that reaches ``min_count``."""
        check("min_count", min_count, number(0))
        entries = counts.tocoo()
        kept = entries.data >= min_count
        return cls(entries.row[kept], entries.col[kept], entries.data[kept])


Topology: TypeAlias = Callable[..., tuple[ArrayLike | None, ...]]
"""``build(context, **options) -> edges``."""


@dataclass(frozen=True)
class Winners:
    """The best matching units (BMUs) of the rows of one partition, found when first asked for.

    A row with no value at all has the node -1, which `count_pairs` skips.
    """

    block: Block
    codebook: Prototypes

    @property
    def n_nodes(self) -> int:
        """The number of nodes in the map."""
        return len(self.codebook)

    @cached_property
    def nearest(self) -> np.ndarray:
        """The BMU of each row."""
        return self.codebook.nearest(self.block)[0]

    @cached_property
    def two_nearest(self) -> np.ndarray:
        """The BMU and the second BMU of each row, as ``(rows, 2)``."""
        return self.codebook.two_nearest(self.block)

    @property
    def starts(self) -> np.ndarray | None:
        """Where each sequence starts, then the number of rows; None if the data has none."""
        return self.block.starts


@dataclass(frozen=True)
class Context:
    """All that a topology may build on: the first argument of its function.

    Attributes
    ----------
    lattice, codebook
        The map's arrangement of nodes, and its prototypes.
    data
        Prepared data, a function that prepares it, or None. Reach it through `winners`.
    """

    lattice: Lattice
    codebook: Prototypes
    data: Dataset | Callable[[bool], Dataset] | None = None

    @property
    def n_nodes(self) -> int:
        """The number of nodes in the map."""
        return len(self.lattice)

    def distances(self, nodes: np.ndarray | None = None) -> np.ndarray:
        """From the prototypes of these nodes, or of all, to every prototype.

        Returns
        -------
        array
            ``(len(nodes), n_nodes)``, in the map's metric and units.
        """
        return self.codebook.pairwise(np.arange(self.n_nodes) if nodes is None else nodes)

    def winners(self, in_time: bool = False) -> Partitions[Winners]:
        """The `Winners` of the data by partition, to ``map`` over and then ``reduce``.

        Parameters
        ----------
        in_time
            Whether to read files and tables as sequences, even for a map of single rows.
        """
        return self.rows(in_time).blocks.map(Winners, self.codebook)

    def rows(self, in_time: bool = False) -> Dataset:
        """The prepared data itself."""
        data = self.data(in_time) if callable(self.data) else self.data
        if data is None:
            raise InputError("this topology is learned from data: call rewire(topology, data)")
        return data


def count_pairs(sources: np.ndarray, targets: np.ndarray, n_nodes: int) -> csr_array:
    """How often each pair of nodes occurs.

    Parameters
    ----------
    sources, targets
        The first and the second node of each pair. A pair with a -1 is skipped.
    n_nodes
        The number of nodes in the map.

    Returns
    -------
    csr_array
        ``(nodes, nodes)``, with a row for each source. Those of partitions can be added up.

    Examples
    --------
    >>> count_pairs(np.array([0, 0, 1, -1]), np.array([1, 1, 0, 0]), 2).toarray().tolist()
    [[0, 2], [1, 0]]
    """
    if NO_NODE in sources or NO_NODE in targets:
        placed = (sources != NO_NODE) & (targets != NO_NODE)
        sources, targets = sources[placed], targets[placed]
    ones = np.ones(len(sources), np.int64)
    return csr_array((ones, (sources, targets)), shape=(n_nodes, n_nodes))


@cache
def _plugins() -> EntryPoints:
    return entry_points(group="graphsom.topologies")


def available() -> list[str]:
    """The names of the installed topologies, sorted: those that `Map.rewire` takes."""
    return sorted(_plugins().names)


def find_topology(topology: str | Topology) -> Topology:
    """The function behind a topology's name; a function stands for itself."""
    if callable(topology):
        return topology
    if topology not in _plugins().names:
        raise InputError(f"there is no topology {topology!r}; there are {', '.join(available())}")
    return _plugins()[topology].load()


TOPOLOGY = FUNCTION | Allowed(
    "the name of one", lambda name: TEXT.test(name) and find_topology(name)
)


def topology_name(topology: str | Topology) -> str:
    """What to call a topology in messages and in the store."""
    return topology if isinstance(topology, str) else getattr(topology, "__name__", "custom")


def build_edges(topology: str | Topology, context: Context, **options: object) -> Edges:
    """Run a topology, and return its edges as arrays of whole numbers that fit the map."""
    build, name = find_topology(topology), topology_name(topology)
    try:
        inspect.signature(build).bind(context, **options)
    except TypeError as mismatch:
        raise InputError(f"topology {name!r}: {mismatch}") from None
    built = build(context, **options)
    if not isinstance(built, tuple) or len(built) not in (2, 3):
        raise InputError(f"topology {name!r} must return a tuple (sources, targets[, counts])")
    columns = [np.asarray(column) for column in built if column is not None]
    if any(column.ndim != 1 or len(column) != len(columns[0]) for column in columns):
        raise InputError(f"topology {name!r} must return flat arrays of one length")
    limits = (context.n_nodes - 1, context.n_nodes - 1, 2**62)
    for column, role, limit in zip(columns, Edges._fields, limits, strict=False):
        if column.dtype.kind not in "iuf" or not _whole_up_to(column, limit):
            bound = "up" if role == "counts" else f"to {limit}"
            raise InputError(
                f"the {role} of topology {name!r} must be whole numbers from 0 {bound}"
            )
    return Edges(*(column.astype(np.int64) for column in columns))


def _whole_up_to(numbers: np.ndarray, limit: int) -> bool:
    return bool(np.all((numbers >= 0) & (numbers <= limit) & (numbers == numbers.round())))


LINK_COLUMNS = ("source", "target", "count", "weight", "length")
"""The name in a table of each field of `Links`."""


@dataclass(frozen=True, eq=False)
class Links:
    """Directed edges, sorted by source and then target. Every node has a self-loop.

    Attributes
    ----------
    counts
        The number of observed pairs; 0 on edges that were not learned from data.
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

    @property
    def is_move(self) -> np.ndarray:
        """Whether each edge leads to another node."""
        return self.sources != self.targets

    def columns(self) -> dict[str, np.ndarray]:
        """The edges as the columns of a table."""
        return dict(zip(LINK_COLUMNS, vars(self).values(), strict=True))

    def matrix(self, values: np.ndarray) -> csr_array:
        """A value for each edge, as a sparse ``(nodes, nodes)`` matrix. Zeros are stored."""
        return csr_array((values, (self.sources, self.targets)))

    def adjacency(self) -> csr_array:
        """Whether an edge joins two nodes, in either direction."""
        forward = self.matrix(np.ones(len(self), bool))
        return forward + forward.T

    def bridged_adjacency(self, lattice: Lattice) -> csr_array:
        """The `adjacency`, with lattice edges added between its connected components.

        Learned edges miss the nodes that have no hits, and those would be infinitely far away.
        """
        joined = self.adjacency()
        n_pieces, pieces = connected_components(joined, directed=False)
        if n_pieces == 1:
            return joined
        first, second = lattice.pairs_within(1)
        bridges = csr_array((pieces[first] != pieces[second], (first, second)), joined.shape)
        return joined + bridges + bridges.T

    def to_igraph(self) -> igraph.Graph:
        """A new directed graph with these edges, in this order, and no attributes."""
        return graph_of(int(self.sources[-1]) + 1, self.sources, self.targets, directed=True)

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
        """These edges, and those that were learned from earlier data, with their counts added."""
        seen = earlier.counts > 0
        if not seen.any():
            return self
        both = (
            np.append(getattr(self, name), getattr(earlier, name)[seen]) for name in Edges._fields
        )
        return self.complete(Edges(*(column.astype(np.int64) for column in both)), codebook)
