"""The exact best matching unit (BMU) of wide, complete rows, by lower bounds from a projection.

A vector's projection is its coordinates along a few principal axes, and then the length of the
residual. Two projections are no further apart than their vectors. So a node cannot be a row's BMU
if their projections are further apart than the row is from some other node. In real data that
leaves only a few nodes to be measured.
"""

import math
from itertools import pairwise, product
from typing import NamedTuple, Self

import numpy as np

from graphsom.kernels import simd
from graphsom.kernels.arrays import aligned_rows, least_above
from graphsom.kernels.compiler import inline, lean_kernel
from graphsom.kernels.pairs import EUCLIDEAN, euclidean
from graphsom.kernels.search import Ranking, Search, enter
from graphsom.kernels.simd import FLOAT32_LANES

_MOST_DIRECTIONS, _CELLS_AT_ONCE = 22, 2**16
_PROBED_ROWS = 32
_LANES, _NODES = 4 * FLOAT32_LANES, 32


class _Filters(NamedTuple):
    """What rules a node out before it is measured in float64.

    A row's term and its bound for a node add up to at most their squared distance in units.
    ``singles`` are the prototypes in float32, which shifts a distance by at most their ``slacks``.
    """

    row_terms: np.ndarray
    unit: float
    singles: np.ndarray
    slacks: np.ndarray


class ProjectionBounds(NamedTuple):
    """A centre, orthonormal ``directions`` (one in each column), and the projection of each row.

    Projections are in multiples of ``unit``, so that float32 holds them.
    """

    centre: np.ndarray
    directions: np.ndarray
    unit: float
    of_rows: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, n_nodes: int) -> Self | None:
        """Along the principal axes of a sample, or None if those hold too little of the data."""
        wanted = min(max(len(rows) // 32, 48), 192)
        sample = rows[:: max(1, len(rows) // wanted)].astype(np.float64)
        centre = sample.mean(axis=0)
        sample -= centre
        sample /= (unit := max(sample.max(), -sample.min()) or 1.0)
        if not np.isfinite(products := sample @ sample.T).all():
            return None
        variances, mixtures = np.linalg.eigh(products)
        # A direction costs as much as a node does. Faint ones would not come out orthogonal.
        n_clear = int(np.count_nonzero(variances > 1e-4 * variances[-1]))
        kept = slice(len(variances) - min(max(n_nodes // 2, 8), _MOST_DIRECTIONS, n_clear), None)
        if variances[kept].sum() <= 0.75 * variances.sum():
            return None
        directions = ((mixtures[:, kept] / np.sqrt(variances[kept])).T @ sample).T.copy()
        return cls(centre, directions, unit, _project(rows, centre, directions, unit))

    def nearest(self, rows: np.ndarray, prototypes: np.ndarray) -> Ranking | None:
        """The BMU of each of the same rows, or None if too many nodes would be left."""
        search = Search.of(rows, aligned_rows(prototypes, np.float64), EUCLIDEAN, 1)
        n_nodes = len(prototypes)
        of_nodes = _project(prototypes, self.centre, self.directions, self.unit)
        at_once = max(8, _CELLS_AT_ONCE // n_nodes)
        firsts = [0, *range(_PROBED_ROWS, len(rows), at_once), len(rows)]
        with np.errstate(all="ignore"):
            # Rounding, which the residual's square root magnifies, stays below two parts in 10⁵.
            node_terms = np.square(of_nodes[:, :-1], dtype=float).sum(axis=1) * (1 - 2e-5)
            row_terms = np.square(self.of_rows[:, :-1], dtype=float).sum(axis=1) * (1 - 2e-5)
            row_terms -= 1e-30 + np.square(1e-140 / self.unit)  # For what underflowed.
            slacks = 2e-7 * np.sqrt(np.vecdot(prototypes, prototypes)) + 1e-18
            filters = _Filters(row_terms, self.unit, aligned_rows(prototypes, np.float32), slacks)
            # A row's projection ends with a 1, and the nodes are padded to whole SIMD values.
            slopes = np.zeros((of_nodes.shape[1], n_nodes + -n_nodes % _NODES), np.float32)
            slopes[:-1, :n_nodes] = -2 * of_nodes.T[:-1]
            slopes[-1], slopes[-1, :n_nodes] = np.finfo(np.float32).max, node_terms
            for first, stop in pairwise(firsts):
                bounds = self.of_rows[first:stop] @ slopes
                count = _measure_candidates(search, first, bounds, filters)
                # To measure a node costs about as much as to screen eight.
                if not first and count > len(bounds) * (4 + n_nodes / 8):
                    return None
        return search.ranking


def _project(
    vectors: np.ndarray, centre: np.ndarray, directions: np.ndarray, unit: float
) -> np.ndarray:
    along, squares = np.zeros((len(vectors), directions.shape[1])), np.zeros(len(vectors))
    width = min(len(centre), 2048)
    height = _CELLS_AT_ONCE // width
    with np.errstate(all="ignore"):
        for row, column in product(range(0, len(vectors), height), range(0, len(centre), width)):
            rows, columns = slice(row, row + height), slice(column, column + width)
            moved = vectors[rows, columns] - centre[columns]
            along[rows] += moved @ directions[columns]
            squares[rows] += np.vecdot(moved, moved)
        left = np.sqrt(np.maximum(squares - np.vecdot(along, along), 0))
        return np.column_stack([along / unit, left / unit, np.ones(len(left))]).astype(np.float32)


@inline
def _float32_lower_bound(rows: np.ndarray, row: int, singles: np.ndarray, node: int) -> float:
    """Measure in float32, and subtract the most that rounding can have added to the sums."""
    width, sums = rows.shape[1], simd.broadcast(np.float32(0), _LANES)
    for column in range(0, width, _LANES):
        x = simd.convert(simd.load_first(rows, (row, column), _LANES, width - column), np.float32)
        gaps = x - simd.load_first(singles, (node, column), _LANES, width - column)
        sums = simd.fma(gaps, gaps, sums)
    return math.sqrt(simd.reduce_sum(sums)) * (1 - 1e-7 * (width / _LANES + 16))


@inline
def _lowest(bounds: np.ndarray) -> int:
    """Find where the least bound is, unless that is NaN."""
    least = least_above(bounds, -np.inf)
    for first in range(0, len(bounds), _NODES):
        found = simd.bits(simd.load(bounds, first, _NODES) <= least)
        if found:
            return first + simd.lowest_bit(found)
    return 0


@lean_kernel
def _measure_candidates(search: Search, start: int, bounds: np.ndarray, filters: _Filters) -> int:
    """Measure each possible BMU of the rows that have these bounds, and count the candidates.

    A bound that overflowed rules out nothing.
    """
    rows, prototypes, _, ranking = search
    row_terms, unit, singles, slacks = filters
    count = len(bounds)
    for row in range(start, start + len(bounds)):
        likeliest = min(_lowest(bounds[row - start]), len(prototypes) - 1)
        least = euclidean(rows, row, prototypes, likeliest)
        enter(ranking, row, likeliest, least)
        limit = (least / unit) ** 2 - row_terms[row] if row_terms[row] < np.inf else np.inf
        for first in range(0, len(prototypes), _NODES):
            some = simd.load(bounds, (row - start, first), _NODES)
            left = ~(simd.bits(some > limit) & simd.bits(some < np.inf))
            left &= (1 << min(_NODES, len(prototypes) - first)) - 1
            while left:
                node, left = first + simd.lowest_bit(left), left & (left - 1)
                if node == likeliest:
                    continue
                count += 1
                at_least = _float32_lower_bound(rows, row, singles, node) - slacks[node]
                if not ranking.distances[row, 0] < at_least < np.inf:
                    enter(ranking, row, node, euclidean(rows, row, prototypes, node))
    return count
