"""The exact best matching units of sparse rows, by the Euclidean or the cosine metric.

As for dense rows, a float32 screen scores every node, and those that may be nearer than the
nearest so far are measured in float64. Whatever overflows gives a bound that excludes nothing.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from graphsom.kernels.arrays import Csr, aligned, entries, readonly
from graphsom.kernels.compiler import inline, lean_kernel
from graphsom.kernels.pairs import COSINE, SAFE_HIGH, SAFE_LOW, distance
from graphsom.kernels.search import Ranking, enter
from graphsom.kernels.simd import bits, broadcast, fma, load, lowest_bit, reduce_min, store

_NODES = 64


class _Pairs(NamedTuple):
    """Sparse rows and a codebook, with the sum of squares of each row and of each prototype.

    ``spare`` is a dense row of zeros to work in.
    """

    rows: Csr
    row_squares: np.ndarray
    prototypes: np.ndarray
    node_squares: np.ndarray
    metric: int
    spare: np.ndarray


class _Screen(NamedTuple):
    """The score of a node is ``offset - x·w``, with x divided by ``unit``, w times its factor.

    ``tile`` and ``scores`` hold `_NODES` nodes at a time. A node must score within a row's
    ``limits`` to be measured.
    """

    unit: float
    factors: np.ndarray
    offsets: np.ndarray
    cells: np.ndarray
    tile: np.ndarray
    scores: np.ndarray
    limits: np.ndarray


def rank_sparse(rows: csr_array, prototypes: np.ndarray, metric: int, ranks: int) -> Ranking:
    """Find the nearest few nodes of each row, with ties to the first."""
    (n_rows, width), cells, prototypes = rows.shape, Csr.of(rows), readonly(prototypes, float)
    with np.errstate(all="ignore"):
        squares = np.vecdot(prototypes, prototypes)
        lengths = np.sqrt(np.where(squares > SAFE_LOW, squares, np.nan))
        unit = np.fmax.reduce(lengths)
        factors = 1 / lengths if metric == COSINE else np.full(len(squares), 1 / unit)
        offsets = 0 * squares if metric == COSINE else squares / unit**2 / 2
        screen = _Screen(
            unit,
            factors,
            np.pad(offsets, (0, _NODES), constant_values=np.inf).astype(np.float32),
            (cells.data / unit).astype(np.float32),
            aligned((width, _NODES), np.float32),
            np.empty(_NODES, np.float32),
            np.full(n_rows, np.inf),
        )
    ranking = Ranking.blank(n_rows, ranks)
    pairs = _Pairs(cells, np.zeros(n_rows), prototypes, squares, metric, np.zeros((1, width)))
    _search(pairs, screen, ranking)
    return ranking


@lean_kernel
def _search(pairs: _Pairs, screen: _Screen, ranking: Ranking) -> None:
    """One tile of nodes at a time, so that it stays in the cache for all the rows."""
    rows, prototypes = pairs.rows, pairs.prototypes
    for row in range(len(pairs.row_squares)):
        for i in entries(rows, row):
            pairs.row_squares[row] += rows.data[i] ** 2
    for first in range(0, len(prototypes), _NODES):
        n_nodes = min(_NODES, len(prototypes) - first)
        for start in range(0, prototypes.shape[1], 64):
            for lane in range(n_nodes):
                prototype, factor = prototypes[first + lane], screen.factors[first + lane]
                for column in range(np.uint64(start), np.uint64(min(start + 64, len(prototype)))):
                    screen.tile[column, lane] = prototype[column] * factor

        for row in range(len(screen.limits)):
            products = broadcast(np.float32(0), _NODES)
            for i in entries(rows, row):
                weights = load(screen.tile, rows.indices[i], _NODES)
                products = fma(weights, screen.cells[i], products)
            scores, left = load(screen.offsets, first, _NODES) - products, (2 << n_nodes - 1) - 1
            store(screen.scores, 0, scores)
            # The best goes first, since it usually lowers the limit below all the others.
            while left := left & ~bits(scores > screen.limits[row]):
                lane = lowest_bit(left & bits(scores <= reduce_min(scores)) or left)
                enter(ranking, row, first + lane, _measure(pairs, row, first + lane))
                screen.limits[row] = _limit(pairs, row, ranking.distances[row, -1], screen.unit)
                screen.scores[lane], left = np.inf, left & ~(1 << lane)
                scores = load(screen.scores, 0, _NODES)


@inline
def _limit(pairs: _Pairs, row: int, to_beat: float, unit: float) -> float:
    """Find the score above which a node is surely farther from the row than ``to_beat``."""
    n_cells = len(entries(pairs.rows, row))
    if pairs.row_squares[row] < SAFE_LOW and n_cells:
        return np.inf
    length = math.sqrt(pairs.row_squares[row]) / unit
    # Twice the roundings of a score; those of the search in float64; and what underflowed.
    error = (n_cells + 5.0) * 2.0**-23 * length + 1e-30
    if pairs.metric == COSINE:
        return (to_beat - 1) * length + error
    error += 2.0**-22 + 1e-9 * (length + 1) ** 2
    return ((to_beat / unit) ** 2 - length**2) / 2 + error


@inline
def _measure(pairs: _Pairs, row: int, node: int) -> float:
    """Measure from the stored cells alone, unless too many digits would be lost that way."""
    rows, row_squares, prototypes, node_squares, metric, spare = pairs
    stored, xx, ww = entries(rows, row), row_squares[row], node_squares[node]
    (_, columns, cells), product = rows, 0.0
    for i in stored:
        product += cells[i] * prototypes[node, columns[i]]
    if metric == COSINE:
        if SAFE_LOW < xx < SAFE_HIGH and SAFE_LOW < ww < SAFE_HIGH:
            return min(max(1 - product / (math.sqrt(xx) * math.sqrt(ww)), 0.0), 2.0)
    elif SAFE_LOW < xx + ww < SAFE_HIGH and xx + ww - 2 * product > 1e-3 * (xx + ww):
        return math.sqrt(xx + ww - 2 * product)
    for i in stored:
        spare[0, columns[i]] = cells[i]
    length = distance(spare, 0, prototypes, node, metric)
    for i in stored:
        spare[0, columns[i]] = 0.0
    return length
