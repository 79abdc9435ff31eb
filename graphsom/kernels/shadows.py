"""The exact nearest node of wide, complete rows, by way of their shadows on a few directions.

A vector's shadow is its coordinates along those directions, and then the length of what is left.
Two shadows are no further apart than their vectors. So a node whose shadow is further from a row's
than the row is from some node cannot win, and in real data that leaves a few nodes to be measured.
"""

import math
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from graphsom.kernels.arrays import readonly
from graphsom.kernels.compiler import inline, lean_kernel
from graphsom.kernels.lanes import (
    SINGLES,
    bits,
    convert,
    fma,
    load,
    load_first,
    lowest_bit,
    splat,
    sum_across,
)
from graphsom.kernels.nearest import Ranking
from graphsom.kernels.pairs import euclidean

_DIRECTIONS, _CELLS_AT_ONCE = 22, 2**16
_PROBED_ROWS = 32
_LANES, _NODES = 4 * SINGLES, 32


class Shadows(NamedTuple):
    """Orthonormal ``directions``, one in each column, from a centre; and each row's shadow."""

    centre: np.ndarray
    directions: np.ndarray
    of_rows: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray) -> Self | None:
        """Along the principal axes of a sample, or None if those hold too little of the data."""
        wanted = min(max(len(rows) // 32, 64), 256)
        sample = rows[:: max(1, len(rows) // wanted)].astype(np.float64)
        centre = sample.mean(axis=0)
        sample -= centre
        sample /= np.abs(sample).max() or 1
        if not np.isfinite(sample).all():
            return None
        variances, mixtures = np.linalg.eigh(sample @ sample.T)
        if variances[-_DIRECTIONS:].sum() <= 0.6 * variances.sum():
            return None
        directions = np.linalg.qr(sample.T @ mixtures[:, -_DIRECTIONS:]).Q
        return cls(centre, directions, _shadows(rows, centre, directions))

    def nearest(self, rows: np.ndarray, prototypes: np.ndarray) -> Ranking | None:
        """The nearest node of each of the same rows, or None if too many nodes would be left."""
        rows, prototypes = readonly(rows), readonly(prototypes, np.float64)
        of_nodes = _shadows(prototypes, self.centre, self.directions)
        ranking, at_once = Ranking.blank(len(rows), 1), max(8, _CELLS_AT_ONCE // len(prototypes))
        firsts = [0, *range(_PROBED_ROWS, len(rows), at_once), len(rows)]
        with np.errstate(all="ignore"):
            # Rounding, which the root of what is left magnifies, stays far below a part in 10⁵.
            node_terms = np.square(of_nodes[:, :-1]).sum(axis=1) * (1 - 1e-5)
            row_terms = np.square(self.of_rows[:, :-1]).sum(axis=1) * (1 - 1e-5) - 1e-280
            slacks = 2e-7 * np.sqrt(np.vecdot(prototypes, prototypes)) + 1e-18
            rounded = prototypes.astype(np.float32), slacks
            # The last of the rows' shadows is 1, and the nodes are filled up to whole lanes.
            slopes = np.zeros((of_nodes.shape[1], len(prototypes) + -len(prototypes) % _NODES))
            slopes[:-1, : len(prototypes)] = -2 * of_nodes.T[:-1]
            slopes[-1], slopes[-1, : len(prototypes)] = np.finfo(float).max, node_terms
            for first, stop in pairwise(firsts):
                bounds = self.of_rows[first:stop] @ slopes
                found = Ranking(ranking.nodes[first:stop], ranking.distances[first:stop])
                terms, likeliest = (
                    row_terms[first:stop],
                    bounds.argmin(axis=1).clip(max=len(prototypes) - 1),
                )
                count = _settle(
                    rows[first:stop], prototypes, rounded, bounds, terms, likeliest, found
                )
                # To measure a node costs about as much as to screen four.
                if not first and count > len(bounds) * (2 + len(prototypes) / 4):
                    return None
        return ranking


def _shadows(vectors: np.ndarray, centre: np.ndarray, directions: np.ndarray) -> np.ndarray:
    shadows = np.ones((len(vectors), directions.shape[1] + 2))
    at_once = max(32, _CELLS_AT_ONCE // len(centre))
    with np.errstate(all="ignore"):
        for first in range(0, len(vectors), at_once):
            moved, own = vectors[first : first + at_once] - centre, shadows[first : first + at_once]
            own[:, :-2] = along = moved @ directions
            left = np.vecdot(moved, moved) - np.vecdot(along, along)
            own[:, -2] = np.sqrt(np.maximum(left, 0))
    return shadows


@inline
def _rough_length(rows: np.ndarray, row: int, singles: np.ndarray, node: int) -> float:
    """Measure in float32, and take off the most that its sums can have added."""
    width, sums = rows.shape[1], splat(np.float32(0), _LANES)
    whole = width - width % _LANES
    for column in range(0, whole, _LANES):
        x = convert(load(rows, (row, column), _LANES), np.float32)
        gaps = x - load(singles, (node, column), _LANES)
        sums = fma(gaps, gaps, sums)
    if whole < width:
        x = convert(load_first(rows, (row, whole), _LANES, width - whole), np.float32)
        gaps = x - load_first(singles, (node, whole), _LANES, width - whole)
        sums = fma(gaps, gaps, sums)
    return math.sqrt(sum_across(sums)) * (1 - 1e-7 * (width / _LANES + 16))


@lean_kernel
def _settle(
    rows: np.ndarray,
    prototypes: np.ndarray,
    rounded: tuple[np.ndarray, np.ndarray],
    bounds: np.ndarray,
    row_terms: np.ndarray,
    likeliest: np.ndarray,
    ranking: Ranking,
) -> int:
    """Measure each node that can win, and count them. A bound that overflowed rules out nothing.

    A row's term and a node's entry in ``bounds`` add up to at most their squared distance.
    ``rounded`` has the prototypes in float32, and how far rounding can shift a distance to each.
    """
    count, (singles, slacks) = len(rows), rounded
    for row in range(len(rows)):
        winner = likeliest[row]
        least = euclidean(rows, row, prototypes, winner)
        limit = least * least - row_terms[row] if row_terms[row] < np.inf else np.inf
        for first in range(0, len(prototypes), _NODES):
            some = load(bounds, (row, first), _NODES)
            left = ~(bits(some > limit) & bits(some < np.inf))
            left &= (1 << min(_NODES, len(prototypes) - first)) - 1
            while left:
                node, left = first + lowest_bit(left), left & (left - 1)
                if node == likeliest[row]:
                    continue
                count += 1
                if least < _rough_length(rows, row, singles, node) - slacks[node] < np.inf:
                    continue
                length = euclidean(rows, row, prototypes, node)
                if length < least or (length == least and node < winner):
                    winner, least = node, length
        ranking.nodes[row, 0], ranking.distances[row, 0] = winner, least
    return count
