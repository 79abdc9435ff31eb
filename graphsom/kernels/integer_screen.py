"""The exact best matching units (BMUs) of wide, complete rows, by a screen in 16-bit integers.

The CPU multiplies such integers twice as fast as float32. Each row x and prototype w is moved by a
common centre, scaled to the same length, and rounded. The integers' dot product gives the cosine of
the angle between x and w to within a known error, and so a lower bound on their squared distance,
``|x|² + |w|² - 2·|x|·|w|·cos``. Only the nodes that it cannot rule out are measured in float64.

For the cosine metric, the vectors are first made unit vectors, whose squared distance is twice
that metric. A vector that cannot be scaled gets NaN bounds, which rule out nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from graphsom.kernels import simd
from graphsom.kernels.arrays import COLUMNS, aligned, cells, least_above, padded
from graphsom.kernels.compiler import inline, lean_kernel
from graphsom.kernels.nearest import middle
from graphsom.kernels.pairs import COSINE, SAFE_HIGH, SAFE_LOW, distance, euclidean
from graphsom.kernels.search import Ranking, Search, enter
from graphsom.kernels.simd import FLOAT32_LANES

#: The length of every scaled vector. Its cells then fit 16 bits, and its dot products 32.
_LENGTH = 32_000.0
#: The dot products of so many rows and nodes fill twelve registers.
_ROWS, _NODES = 6, 2 * FLOAT32_LANES


class _Rounded(NamedTuple):
    """Vectors less ``origins[0]``, in integers, with their ``lengths`` before scaling.

    ``origins[1]`` is all zeros. ``pairs`` has the same integers as ``cells``, two in each number.
    """

    origins: np.ndarray
    cells: np.ndarray
    pairs: np.ndarray
    lengths: np.ndarray

    @classmethod
    def blank(cls, count: int, origins: np.ndarray) -> "_Rounded":
        integers = aligned((count, origins.shape[1]), np.int16)
        return cls(origins, integers, integers.view(np.int32), aligned((count,)))


def rank_wide(rows: np.ndarray, prototypes: np.ndarray, metric: int, ranks: int) -> Ranking | None:
    """Find the nearest few nodes of each row, or None if 16 bits are too few to tell them apart."""
    search = Search.of(rows, prototypes, metric, ranks)
    n_nodes, width = len(prototypes) + -len(prototypes) % _NODES, rows.shape[1]
    origins = aligned((2, padded(width)))
    origins[0, :width] = middle(prototypes)
    if metric == COSINE:
        origins[0] /= math.hypot(*origins[0]) or 1.0
    nodes = _Rounded.blank(n_nodes, origins)
    _round_all(search.prototypes, metric, nodes)
    tiles = aligned((n_nodes // _NODES, nodes.pairs.shape[1], _NODES), np.int32)
    tiles[:] = nodes.pairs.reshape(len(tiles), _NODES, -1).transpose(0, 2, 1)

    # So many rows at a time that they, and their dot products, stay in the cache.
    batch = _Rounded.blank(_ROWS * max(1, 2**12 // max(width, n_nodes // 4)), origins)
    products, bounds = aligned((len(batch.cells), n_nodes), np.int32), aligned((n_nodes,))
    pays = _search(search, nodes._replace(pairs=tiles), batch, products, bounds)
    return search.ranking if pays else None


@lean_kernel
def _round_all(vectors: np.ndarray, metric: int, rounded: _Rounded) -> None:
    """Move the vectors to the origin, scale and round them."""
    origins = rounded.origins
    for row in range(len(vectors)):
        gain = 1.0
        if metric == COSINE:
            length = euclidean(vectors, row, origins, 1)
            gain = 1.0 / length if length < SAFE_HIGH else np.nan
        sums = simd.broadcast(0.0, COLUMNS)
        for column in range(0, vectors.shape[1], COLUMNS):
            moved = cells(vectors, row, column) * gain - cells(origins, 0, column)
            sums = simd.fma(moved, moved, sums)
        squares = simd.reduce_sum(sums) + SAFE_LOW  # The floor covers what underflows.
        rounded.lengths[row] = math.sqrt(squares) if squares < SAFE_HIGH else np.nan
        scale = _LENGTH / rounded.lengths[row]
        # NaN has no integer, and with a length of NaN any cells will do.
        for column in range(0 if np.isnan(scale) else vectors.shape[1]):
            offset = vectors[row, column] * gain - origins[0, column]
            rounded.cells[row, column] = np.rint(offset * scale)


@lean_kernel
def _search(
    search: Search, nodes: _Rounded, batch: _Rounded, products: np.ndarray, bounds: np.ndarray
) -> bool:
    """Fill in the ranking, a batch of rows at a time, unless too many nodes must be measured.

    The ``pairs`` of the nodes come in tiles, as ``(tiles, pairs, _NODES)``.
    """
    rows, prototypes, metric, ranking = search
    count = 0
    # Rounding moves each cell by at most a half, and so each vector by this share of its length.
    shift = 0.5 * math.sqrt(rows.shape[1]) / _LENGTH
    error = shift * (2 + shift) + 1e-6  # Of a cosine. The rest is far more than float64 can add.
    for first in range(0, len(rows), len(products)):
        some = rows[first : first + len(products)]
        _round_all(some, metric, batch)
        for tile in range(len(nodes.pairs)):
            for row in range(0, len(some), _ROWS):
                _multiply(batch.pairs[row:], nodes.pairs[tile], products[row:], tile * _NODES)
        for row in range(len(some)):
            x = batch.lengths[row]
            for node in range(len(bounds)):
                w, cosine = nodes.lengths[node], products[row, node] * _LENGTH**-2 + error
                bounds[node] = x * x + w * (w - 2 * x * cosine)
            bounds[len(prototypes) :] = np.inf
            count += _measure_candidates(search, first + row, bounds)
        # To measure a node costs about as much as to screen sixteen in float32.
        if count > (first + len(some)) * (2 + ranking.nodes.shape[1] + len(prototypes) / 16):
            return False
    return True


@inline
def _multiply(pairs: np.ndarray, tile: np.ndarray, products: np.ndarray, first_node: int) -> None:
    """Find the dot products of the first `_ROWS` rows with the nodes of one tile."""
    a = b = c = d = e = f = simd.broadcast(np.int32(0), _NODES)
    for pair in range(len(tile)):
        w = simd.load(tile, pair, _NODES)
        a = simd.add_pair_products(a, w, pairs[0, pair])
        b = simd.add_pair_products(b, w, pairs[1, pair])
        c = simd.add_pair_products(c, w, pairs[2, pair])
        d = simd.add_pair_products(d, w, pairs[3, pair])
        e = simd.add_pair_products(e, w, pairs[4, pair])
        f = simd.add_pair_products(f, w, pairs[5, pair])
    for row, sums in enumerate((a, b, c, d, e, f)):
        simd.store(products, (row, first_node), sums)


@inline
def _measure_candidates(search: Search, row: int, bounds: np.ndarray) -> int:
    """Measure the nodes with the least bounds, then all that could beat those, and count them.

    The bound of a node that has been measured becomes infinite.
    """
    rows, prototypes, metric, ranking = search
    ranks, count = ranking.nodes.shape[1], 0
    for turn in range(ranks + 1):
        if turn < ranks:
            limit = least_above(bounds, -np.inf)
        else:
            last = ranking.distances[row, ranks - 1]
            limit = 2 * last + 1e-12 if metric == COSINE else last * last + 9 * SAFE_LOW
        limit = min(limit + 1e-10 * abs(limit), 9 * SAFE_HIGH)  # No finite bound is higher.
        for first in range(0, len(bounds), _NODES):
            left = ~simd.bits(simd.load(bounds, first, _NODES) > limit) & (2**_NODES - 1)
            while left:
                node, left = first + simd.lowest_bit(left), left & (left - 1)
                enter(ranking, row, node, distance(rows, row, prototypes, node, metric))
                bounds[node], count = np.inf, count + 1
    return count
