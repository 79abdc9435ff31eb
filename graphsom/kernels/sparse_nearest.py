"""The exact nearest nodes of sparse rows, by the Euclidean or the cosine metric.

As for dense rows, a float32 screen scores every node, and those that may be nearer than the
nearest so far are measured in float64. Whatever overflows gives a bound that excludes nothing.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from graphsom.kernels.arrays import aligned, readonly
from graphsom.kernels.compiler import inline, lean_kernel
from graphsom.kernels.lanes import bits, fma, load, lowest_bit, min_across, splat, store
from graphsom.kernels.nearest import Ranking, enter
from graphsom.kernels.pairs import COSINE, EUCLIDEAN, SAFE_HIGH, SAFE_LOW, distance

_NODES = 64


class _Rows(NamedTuple):
    """Row ``r`` has ``cells[indptr[r]:indptr[r + 1]]``. ``spare`` is a dense row of zeros."""

    indptr: np.ndarray
    columns: np.ndarray
    cells: np.ndarray
    squares: np.ndarray
    spare: np.ndarray

    @classmethod
    def of(cls, rows: csr_array) -> Self:
        indptr, columns = readonly(rows.indptr, np.uint64), readonly(rows.indices, np.uint32)
        cells, squares = readonly(rows.data, np.float64), np.empty(rows.shape[0])
        _add_squares(indptr, cells, squares)
        return cls(indptr, columns, cells, squares, np.zeros((1, rows.shape[1])))


class _Screen(NamedTuple):
    """The score of a node is ``offset - x·w``, with x divided by ``unit``, w times its factor.

    ``panel`` and ``scores`` hold `_NODES` nodes at a time. A node must score within a row's
    ``limits`` to be measured.
    """

    unit: float
    factors: np.ndarray
    offsets: np.ndarray
    cells: np.ndarray
    panel: np.ndarray
    scores: np.ndarray
    limits: np.ndarray


def rank_sparse(rows: csr_array, prototypes: np.ndarray, metric: int, ranks: int) -> Ranking:
    """Find the nearest one, two or three nodes of each row, with ties to the first."""
    (n_rows, width), sparse, prototypes = rows.shape, _Rows.of(rows), readonly(prototypes, float)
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
            (sparse.cells / unit).astype(np.float32),
            aligned((width, _NODES), np.float32),
            np.empty(_NODES, np.float32),
            np.full(n_rows, np.inf),
        )
    ranking = Ranking.blank(n_rows, ranks)
    _search(sparse, prototypes, squares, metric, screen, ranking)
    return ranking


def measure_sparse(
    rows: csr_array, prototypes: np.ndarray, nodes: np.ndarray, metric: int, out: np.ndarray
) -> None:
    """Measure from each row to its node."""
    with np.errstate(all="ignore"):
        squares = np.vecdot(prototypes, prototypes)
    _measure_pairs(_Rows.of(rows), prototypes, squares, nodes, metric, out)


@lean_kernel
def _measure_pairs(
    rows: _Rows,
    prototypes: np.ndarray,
    squares: np.ndarray,
    nodes: np.ndarray,
    metric: int,
    out: np.ndarray,
) -> None:
    for row in range(len(nodes)):
        out[row] = _measure(rows, row, prototypes, squares, nodes[row], metric)


@lean_kernel
def _add_squares(indptr: np.ndarray, cells: np.ndarray, squares: np.ndarray) -> None:
    for row in range(len(squares)):
        total = 0.0
        for i in range(indptr[row], indptr[row + 1]):
            total += cells[i] * cells[i]
        squares[row] = total


@lean_kernel
def _search(
    rows: _Rows,
    prototypes: np.ndarray,
    squares: np.ndarray,
    metric: int,
    screen: _Screen,
    ranking: Ranking,
) -> None:
    """One panel of nodes at a time, so that it stays in the cache for all the rows."""
    for first in range(0, len(prototypes), _NODES):
        n_nodes = min(_NODES, len(prototypes) - first)
        for start in range(0, prototypes.shape[1], 64):
            for lane in range(n_nodes):
                prototype, factor = prototypes[first + lane], screen.factors[first + lane]
                for column in range(np.uint64(start), np.uint64(min(start + 64, len(prototype)))):
                    screen.panel[column, lane] = prototype[column] * factor

        for row in range(len(screen.limits)):
            products = splat(np.float32(0), _NODES)
            for i in range(rows.indptr[row], rows.indptr[row + 1]):
                products = fma(
                    load(screen.panel, rows.columns[i], _NODES), screen.cells[i], products
                )
            scores, left = load(screen.offsets, first, _NODES) - products, (2 << n_nodes - 1) - 1
            store(screen.scores, 0, scores)
            # The best goes first, for it mostly lowers the limit below all the others.
            while left := left & ~bits(scores > screen.limits[row]):
                lane = lowest_bit(left & bits(scores == min_across(scores)) or left)
                node = first + lane
                length = _measure(rows, row, prototypes, squares, node, metric)
                enter(ranking, row, node, length, False)
                screen.limits[row] = _limit(rows, row, ranking.distances[row, -1], screen, metric)
                screen.scores[lane], left = np.inf, left & ~(1 << lane)
                scores = load(screen.scores, 0, _NODES)


@inline
def _limit(rows: _Rows, row: int, to_beat: float, screen: _Screen, metric: int) -> float:
    """Find the score above which a node is surely farther from the row than ``to_beat``."""
    if rows.squares[row] < SAFE_LOW and rows.indptr[row] < rows.indptr[row + 1]:
        return np.inf
    length = math.sqrt(rows.squares[row]) / screen.unit
    # Twice the roundings of a score; those of the search in float64; and what underflowed.
    n_roundings = rows.indptr[row + 1] - rows.indptr[row] + 5.0
    error = n_roundings * 2.0**-23 * length + 1e-30
    if metric == COSINE:
        return (to_beat - 1) * length + error
    error += 2.0**-22 + 1e-9 * (length + 1) ** 2
    return ((to_beat / screen.unit) ** 2 - length**2) / 2 + error


@inline
def _measure(
    rows: _Rows, row: int, prototypes: np.ndarray, squares: np.ndarray, node: int, metric: int
) -> float:
    """Measure by the stored cells alone, if the metric and their digits allow that."""
    stored, xx, ww = range(rows.indptr[row], rows.indptr[row + 1]), rows.squares[row], squares[node]
    product = 0.0
    for i in stored:
        product += rows.cells[i] * prototypes[node, rows.columns[i]]
    if metric == COSINE:
        if SAFE_LOW < xx < SAFE_HIGH and SAFE_LOW < ww < SAFE_HIGH:
            return min(max(1 - product / (math.sqrt(xx) * math.sqrt(ww)), 0.0), 2.0)
    elif (
        metric == EUCLIDEAN
        and SAFE_LOW < xx + ww < SAFE_HIGH
        and xx + ww - 2 * product > 1e-3 * (xx + ww)
    ):
        return math.sqrt(xx + ww - 2 * product)
    for i in stored:
        rows.spare[0, rows.columns[i]] = rows.cells[i]
    length = distance(rows.spare, 0, prototypes, node, metric)
    for i in stored:
        rows.spare[0, rows.columns[i]] = 0.0
    return length
