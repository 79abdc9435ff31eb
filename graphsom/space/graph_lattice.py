"""A lattice in the form of any graph."""

from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from graphsom.space.graphs import graph_of, seeded_igraph
from graphsom.space.lattice import Lattice, checked_shape, node_blocks, require_edge_memory
from graphsom.space.tables import Tables

# Up to this many nodes, all distances are kept and the layout may cost nodes² time.
_FEW_NODES = 1500
_LAYOUT_PIVOTS = 50


class GraphLattice(Lattice):
    """Nodes on the vertices of a graph. Distance is in hops, along edges in either direction.

    Nodes in different components are infinitely far apart.
    """

    kind = "graph"
    wrap = (False,)

    def __init__(self, size: int, pairs: np.ndarray, positions: np.ndarray | None = None) -> None:
        self.shape = checked_shape((size,))
        pairs = np.unique(np.sort(np.asarray(pairs, np.int32).reshape(-1, 2), axis=1), axis=0)
        self._pairs = pairs[pairs[:, 0] != pairs[:, 1]]
        one_way = csr_array((np.ones(len(self._pairs)), self._pairs.T), (size, size))
        self._adjacency = one_way + one_way.T  # Or else every search would transpose it.
        self.positions = self._layout() if positions is None else positions

    def __repr__(self) -> str:
        return f"graph lattice of {len(self)} nodes"

    @cached_property
    def span(self) -> float:
        hops = self._hops_from_pivots
        return float(hops[np.isfinite(hops)].max()) + 1

    def _hops(self, nodes: np.ndarray, limit: float = np.inf) -> np.ndarray:
        return dijkstra(self._adjacency, indices=nodes, limit=limit)

    @cached_property
    def _all_hops(self) -> np.ndarray:
        return self._hops(np.arange(len(self)))

    def distances(self, nodes: np.ndarray) -> np.ndarray:
        return self._all_hops[nodes] if len(self) <= _FEW_NODES else self._hops(nodes)

    def between(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        starts, start_of = np.unique(sources, return_inverse=True)
        hops = np.empty(len(start_of))
        for block in node_blocks(len(starts), len(self)):
            here = (start_of >= block[0]) & (start_of <= block[-1])
            hops[here] = self.distances(starts[block])[start_of[here] - block[0], targets[here]]
        return hops

    def pairs_within(self, radius: float) -> tuple[np.ndarray, np.ndarray]:
        if 1 <= radius < 2:
            return self._pairs[:, 0], self._pairs[:, 1]
        found = []
        for block in node_blocks(len(self), len(self)):
            rows, others = np.nonzero(np.isfinite(self._hops(block, limit=radius)))
            require_edge_memory(len(rows) * len(self) // len(block), f"radius {radius:g}")
            found.append(np.stack([block[rows], others])[:, block[rows] < others])
        lower, higher = np.concatenate(found, axis=1)
        return lower, higher

    @cached_property
    def _hops_from_pivots(self) -> np.ndarray:
        """Distances from a few nodes, each the farthest from those before it."""
        rows = [self._hops(np.array([0]))[0]]
        nearest = rows[0]
        for _ in range(min(_LAYOUT_PIVOTS, len(self)) - 1):
            rows.append(self._hops(nearest.argmax(keepdims=True))[0])
            nearest = np.minimum(nearest, rows[-1])
        return np.array(rows)

    def _layout(self) -> np.ndarray:
        """Plane coordinates with the long way along the first axis and edges about 1 long."""
        # A force layout from a random start is often folded; one from the principal
        # components of the distances to the pivots is not.
        start = _principal_plane(np.minimum(self._hops_from_pivots.T, self.span))
        start = self._with_unit_edges(start)
        start += np.random.default_rng(0).normal(scale=0.05, size=start.shape)
        graph = graph_of(len(self), self._pairs[:, 0], self._pairs[:, 1], directed=False)
        with seeded_igraph(0):
            if len(self) <= _FEW_NODES:
                layout = graph.layout_kamada_kawai(seed=start.tolist())
            else:
                layout = graph.layout_fruchterman_reingold(
                    seed=start.tolist(), niter=50, start_temp=0.2
                )
        positions = self._with_unit_edges(_principal_plane(np.array(layout.coords)))
        return positions - positions.min(axis=0)

    def _with_unit_edges(self, positions: np.ndarray) -> np.ndarray:
        lengths = np.linalg.norm(np.subtract(*positions[self._pairs.T]), axis=1)
        return positions / lengths.mean() if lengths.any() else positions

    def to_tables(self) -> Tables:
        pairs = pa.table({"source": self._pairs[:, 0], "target": self._pairs[:, 1]})
        return Tables({"kind": self.kind, "shape": list(self.shape)}, {"lattice": pairs})


def _principal_plane(points: np.ndarray) -> np.ndarray:
    left, spread, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    plane = (left * spread)[:, :2]
    return np.pad(plane, ((0, 0), (0, 2 - plane.shape[1])))
