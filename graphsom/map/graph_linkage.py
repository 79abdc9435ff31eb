"""The graph linkage: merge nodes by the rows that they share, and weigh the evidence for each cut.

What separates clusters is that few rows lie between them, whatever their shape. An edge's strength
is the weight of its shared rows divided by its squared length, and a node's size is the number of
rows on its edges. Clusters A and B merge in order of ``strength(A, B) / (size(A) · size(B))``.
That is average linkage on a graph, as in Bonald et al., "Hierarchical graph clustering using node
pair sampling" (2018). docs/methods/tables.md has all the formulas.
"""

import heapq
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.sparse import coo_array, csr_array, triu

from graphsom.map.hierarchy import Hierarchy
from graphsom.map.linkage import merges_by_distance, nearest_among
from graphsom.space.prototypes import Centres
from graphsom.topologies.shared_rows import SharedRows

# Added to the rows on each border, since a border of a small cluster may be empty by chance.
_CHANCE_ROWS = 3
# A cut is compared with so many of the cuts that would come next.
_NEXT_CUTS = 5
# Past the last cut, the next would go through a node. Such a border is about this dense.
_WITHIN_A_NODE = 2
# A valley is a border of less than this density, by so many standard errors.
_VALLEY, _STANDARD_ERRORS = 0.9, 2
# A large map folds to fill a cloud, and the gaps between its folds give up to this much evidence.
_OF_FOLDS = 0.03
# Outliers are fewer than this share of the cluster that they join.
_FEW = 0.02
# In a convex cloud, less than this share of the midpoints between so many nodes is in empty space.
_HOLLOW, _SAMPLED_NODES = 0.005, 100


class _Edges(NamedTuple):
    """Each pair of nodes that share rows, once: those from either end, and its squared length."""

    first: np.ndarray
    second: np.ndarray
    forward: np.ndarray
    backward: np.ndarray
    squares: np.ndarray

    @property
    def rows(self) -> np.ndarray:
        return self.forward + self.backward


class _Merge(NamedTuple):
    """Two clusters, of which ``kept`` is the larger, and what lies between them.

    ``priority`` is lowest for the merge to undo first. ``density`` is that of the ``rows`` on the
    border, relative to the smaller cluster's. That cluster ``is_few`` if it may be outliers.
    """

    kept: int
    gone: int
    priority: float
    density: float
    rows: float
    is_few: bool

    @property
    def is_valley(self) -> bool:
        """Whether the border is sparse beyond chance. A count of n is off by about √n."""
        return bool(np.log(_VALLEY / self.density) * self.rows**0.5 > _STANDARD_ERRORS)


def graph_hierarchy(shared: SharedRows) -> Hierarchy:
    """The hierarchy of the nodes. One with no rows, or only outliers, first joins its nearest."""
    n_nodes, centres = len(shared.means), shared.means.centres()
    edges = _edges(shared.weights, centres)
    sizes = (shared.counts + shared.counts.T).sum(axis=1) / 4  # A row is at four ends of edges.
    is_inlier = sizes > 0 if sizes.any() else np.arange(n_nodes) == shared.hits.argmax()

    merges = _merge_along_edges(edges, sizes, centres)
    merges += _merge_pieces(merges, np.flatnonzero(is_inlier), sizes, centres)
    merges = _in_order_of_cuts(_without_outliers(merges, is_inlier))

    evidence = np.zeros(n_nodes)
    evidence[0] = 1
    if merges:
        first = next((merge for merge in merges if merge.is_valley or not merge.is_few), merges[0])
        evidence[0] = _OF_FOLDS if first.is_valley or _is_hollow(shared, edges) else 1
        evidence[1 : len(merges) + 1] = _evidence(merges)

    rest = np.flatnonzero(~is_inlier)
    joined = np.stack([nearest_among(shared.means, is_inlier)[rest], rest], axis=1)
    pairs = np.array([merge[:2] for merge in reversed(merges)], np.int64).reshape(-1, 2)
    return Hierarchy(np.vstack([joined, pairs]), evidence)


def _edges(weights: csr_array, centres: Centres) -> _Edges:
    # One complex matrix keeps the two directions of a pair together.
    pairs = triu(weights + 1j * weights.T, k=1, format="csr")
    pairs.eliminate_zeros()
    neighbours = np.split(pairs.indices, pairs.indptr[1:-1])
    squares = np.concatenate([centres.squares(*each) for each in enumerate(neighbours)])
    shortest = 1e-12 * squares.max(initial=0) or 1  # Two nodes may lie in one place.
    first, second = pairs.tocoo().coords
    return _Edges(first, second, pairs.data.real, pairs.data.imag, np.maximum(squares, shortest))


def _merge_along_edges(edges: _Edges, sizes: np.ndarray, centres: Centres) -> list[_Merge]:
    """Merge until no edge joins two clusters. This changes the ``centres`` and the ``sizes``.

    Each round merges all the pairs that are each other's closest, which in average linkage gives
    the same tree as merging one pair at a time.
    """
    first, second = edges.first, edges.second
    # Sums over the edges between two clusters: of strength, rows by length, and rows either way.
    sums = np.c_[edges.rows / edges.squares, edges.rows * edges.squares**0.5, *edges[2:4]]
    merges = []
    while len(first):
        closeness = sums[:, 0] / (sizes[first] * sizes[second])
        clusters = np.arange(len(sizes))
        for edge in mutual_best(first, second, closeness, len(sizes)):
            kept, gone = sorted((first[edge], second[edge]), key=lambda node: -sizes[node])
            strength, total_length, forward, backward = sums[edge].tolist()
            # A border is one edge wide. So many edges lie between the two centres.
            distance = max(centres.squares(kept, np.array([gone]))[0], 0) ** 0.5
            n_edges = 1 + distance * (forward + backward) / total_length
            # An outlier's rows have other nodes second and third, but theirs do not have it.
            on_border = 2 * (forward * backward) ** 0.5 + _CHANCE_ROWS
            priority = strength / (sizes[gone] * sizes[kept] ** 0.5)
            density, is_few = on_border * n_edges / sizes[gone], sizes[gone] < _FEW * sizes[kept]
            merges.append(_Merge(kept, gone, priority, density, on_border, is_few))
            sizes[kept] += sizes[gone]
            centres.merge(kept, gone, sizes[gone] / sizes[kept])
            clusters[gone] = kept
        first, second, sums = _between_clusters(clusters[first], clusters[second], sums, len(sizes))
    return merges


def mutual_best(
    first: np.ndarray, second: np.ndarray, closeness: np.ndarray, n_nodes: int
) -> np.ndarray:
    """The edges that are the closest of both their ends. No two have an end in common."""
    best = np.zeros(n_nodes)
    np.maximum.at(best, first, closeness)
    np.maximum.at(best, second, closeness)
    edges = np.flatnonzero((closeness == best[first]) & (closeness == best[second]))
    # In a tie, a node takes the first of its edges.
    _, places = np.unique(np.stack([first[edges], second[edges]], axis=1), return_index=True)
    return edges[np.bincount(places // 2, minlength=len(edges)) == 2]


def _between_clusters(
    first: np.ndarray, second: np.ndarray, sums: np.ndarray, n_nodes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Add up the edges between each two clusters, from the lower to the higher. Drop the rest."""
    is_turned = first > second
    sums[is_turned, 2:] = sums[is_turned, :1:-1]
    across = np.flatnonzero(first != second)
    keys = np.minimum(first, second).astype(np.int64) * n_nodes + np.maximum(first, second)
    pairs, places = np.unique(keys[across], return_inverse=True)
    adding = coo_array((np.ones(len(across)), (places, across)), (len(pairs), len(sums)))
    return pairs // n_nodes, pairs % n_nodes, adding @ sums


def _merge_pieces(
    merges: list[_Merge], occupied: np.ndarray, sizes: np.ndarray, centres: Centres
) -> list[_Merge]:
    """Merge the pieces that share no row, by the distances between their centres."""
    pieces = np.setdiff1d(occupied, [merge.gone for merge in merges])
    squares = np.array([centres.squares(piece, pieces) for piece in pieces])
    distances = np.sqrt(np.maximum(squares, 0))
    return [
        _Merge(pieces[a], pieces[b], -height, _CHANCE_ROWS / size, _CHANCE_ROWS, size < _FEW * most)
        for a, b, height, size, most in merges_by_distance(distances, sizes[pieces], False)
    ]


def _without_outliers(merges: list[_Merge], is_inlier: np.ndarray) -> list[_Merge]:
    """Drop the groups so small that the rows of chance fill their border, and mark their nodes."""
    kept, are_few = [], np.zeros_like(is_inlier)
    for merge in reversed(merges):
        is_few = are_few[merge.gone] = merge.is_few or are_few[merge.kept]
        is_outlier = is_few and merge.density * _CHANCE_ROWS / merge.rows > _WITHIN_A_NODE
        is_inlier[merge.gone] = is_inlier[merge.kept] and not is_outlier
        if is_inlier[merge.gone]:
            kept.append(merge._replace(is_few=is_few))
    return kept[::-1]


def _in_order_of_cuts(merges: list[_Merge]) -> list[_Merge]:
    """From the last merge down, always undo the one of the lowest priority that can be undone.

    A priority has only the root of the larger size. So beyond the real gaps, a large and dense
    cluster is not halved while others have loose parts.
    """
    parts, last_step = [], dict[int, int]()
    for step, (kept, gone, *_) in enumerate(merges):
        parts.append([last_step[node] for node in (kept, gone) if node in last_step])
        last_step[kept] = step
    ordered, ready = [], [(0.0, len(merges) - 1)] if merges else []
    while ready:
        _, step = heapq.heappop(ready)
        ordered.append(merges[step])
        for part in parts[step]:
            heapq.heappush(ready, (merges[part].priority, part))
    return ordered


def _evidence(merges: list[_Merge]) -> np.ndarray:
    """The evidence for 2, 3... clusters, from the densities of the borders as they are cut.

    With b the densest border that is cut, and a the geometric mean of the next few, the evidence
    is ``(a − b) / (a + 0.5)``.
    """
    densities, is_few = np.array([(merge.density, merge.is_few) for merge in merges]).T
    # To cut off a few outliers says nothing against the cuts that come after.
    cut = np.maximum(densities, np.maximum.accumulate(densities * (1 - is_few)))
    following = np.append(densities[1:], [_WITHIN_A_NODE] * _NEXT_CUTS)
    typical = np.exp(np.log(sliding_window_view(following, _NEXT_CUTS)).mean(axis=1))
    return np.asarray(np.maximum((typical - cut) / (typical + 0.5), 0))


def _is_hollow(shared: SharedRows, edges: _Edges) -> bool:
    """Whether points midway between nodes lie in empty space, as they do not in a convex cloud.

    Such a point is farther from every node than the two nodes are from their neighbours.
    """
    hits, centres = shared.hits, shared.means.centres()
    quantiles = (np.arange(_SAMPLED_NODES) + 0.5) / _SAMPLED_NODES
    sample = np.searchsorted(np.cumsum(hits), quantiles * hits.sum())
    totals = np.bincount(np.hstack(edges[:2]), np.tile(edges.rows * edges.squares, 2), len(hits))
    n_rows = (shared.counts + shared.counts.T).sum(axis=1)
    spacings = totals[sample] / np.maximum(n_rows[sample], 1e-300)
    occupied = np.flatnonzero(hits)
    spacings *= 1 + len(occupied) / hits.sum()  # Few rows a node leave holes by chance.
    squares = np.array([centres.squares(node, occupied) for node in sample])
    apart = squares[:, np.searchsorted(occupied, sample)]
    # By Apollonius's theorem.
    to_nearest = np.array([(own + squares).min(axis=1) / 2 for own in squares]) - apart / 4
    return bool(np.mean(to_nearest > np.maximum.outer(spacings, spacings)) > _HOLLOW)
