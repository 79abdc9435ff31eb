"""Distance along the edges of a graph."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from graphsom.data.dissimilarities import row_spans
from graphsom.data.items import Graph, Items
from graphsom.data.labels import positions_of, with_ids
from graphsom.errors import InputError, listed, quoted
from graphsom.kernels.arrays import Csr, readonly
from graphsom.kernels.routes import route_lengths
from graphsom.metrics.base import Id, ItemMetric
from graphsom.settings import require


@dataclass(frozen=True)
class ShortestPath(ItemMetric[Items]):
    """The fewest edges between two vertices, or the least sum of the edge attribute ``length``.

    Edges are followed in both directions. Items that come with a graph are measured in it, and
    bare vertex ids in the graph of the targets.
    """

    name = "shortest-path"
    length: str | None = None

    @classmethod
    def for_items(cls, items: Items, name: str, option: str | None) -> Self:
        if items.graph is None:
            raise InputError(f"the metric {cls.name!r} needs an igraph or networkx graph")
        return cls(option)

    def prepare(self, items: Items) -> Items:
        if items.graph is None:
            return replace(items, info=replace(items.info, ids=with_ids(items).ids))
        self._lengths(items.graph)
        return items

    def check_stored(self, items: Items) -> None:
        require(items.graph, "the vertices must come with their graph")
        super().check_stored(items)

    @property
    def cell_bytes(self) -> int:
        return 8 if self.length else 4

    def index(self, targets: Items) -> Items:
        return targets

    def measure(self, items: Items, index: Items) -> np.ndarray:
        graph = items.graph or index.graph
        assert graph is not None
        adjacency = self._adjacency(graph)
        sources, targets = _positions(items, graph), _positions(index, graph)
        # A search costs the same however many targets it has, so start from the smaller side.
        if len(targets) < len(sources):
            return self._search(adjacency, targets, sources).T
        return self._search(adjacency, sources, targets)

    def undefined(self, value: float, first: Id, second: Id) -> InputError:
        return InputError(
            f"no path joins the vertices {quoted(first)} and {quoted(second)}; "
            "map each connected component on its own"
        )

    def _search(self, adjacency: csr_array, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        values = np.empty((len(sources), len(targets)), f"f{self.cell_bytes}")
        for start, stop in row_spans(len(sources), adjacency.shape[0]):
            values[start:stop] = dijkstra(adjacency, False, sources[start:stop])[:, targets]
        return values

    def _adjacency(self, graph: Graph) -> csr_array:
        lengths, n_vertices = self._lengths(graph), len(graph.ids)
        # SciPy would add up parallel edges, where only the shortest counts.
        order = np.argsort(lengths)
        _, firsts = np.unique(graph.ends[order] @ (n_vertices, 1), return_index=True)
        kept = order[firsts]
        ends = tuple(graph.ends[kept].T.astype(np.int32))
        return csr_array((lengths[kept], ends), shape=(n_vertices, n_vertices))

    def _lengths(self, graph: Graph) -> np.ndarray:
        if self.length is None:
            return np.ones(len(graph.ends))
        if self.length not in graph.numbers:
            raise InputError(
                f"the edges have no attribute {self.length!r} that holds numbers; "
                f"they have {listed(graph.numbers) or 'none'}"
            )
        lengths = graph.numbers[self.length]
        if not (lengths >= 0).all():
            edge = np.argmin(lengths >= 0)
            first, second = graph.ids.take(graph.ends[edge]).to_pylist()
            raise InputError(
                f"the {self.length!r} of the edge between {quoted(first)} and {quoted(second)} "
                f"is {'missing' if np.isnan(lengths[edge]) else 'negative'}"
            )
        return lengths


def _positions(vertices: Items, graph: Graph) -> np.ndarray:
    found = positions_of(vertices.info.ids, graph.ids)
    if found.null_count:
        absent = vertices.info.ids.filter(found.is_null()).unique().to_pylist()
        raise InputError(f"the graph has no vertex {listed(absent, 3)}")
    return found.to_numpy()


def pair_distances(ends: np.ndarray, lengths: csr_array) -> np.ndarray:
    """The length of the shortest path from each vertex of ``ends[0]`` to that of ``ends[1]``."""
    return route_lengths(Csr.of(lengths), *readonly(ends, np.int64))
