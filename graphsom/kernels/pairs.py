"""The distance between one row and one prototype, in float64, with a column in each SIMD lane.

This arithmetic decides which node is the best matching unit. It subtracts before it squares, so it
is as accurate far from the origin as near it. It leaves out NaN cells.

Callers pass positions as int64, since any other type of integer would compile all this again.
"""

import math

import numpy as np

from graphsom.kernels import simd
from graphsom.kernels.arrays import COLUMNS, Index, cells
from graphsom.kernels.compiler import inline, lean_kernel
from graphsom.kernels.simd import Simd

EUCLIDEAN, COSINE, MANHATTAN = range(3)

#: A sum of squares between these has lost nothing to underflow or overflow.
SAFE_LOW, SAFE_HIGH = 1e-280, 1e280


@inline
def _rescaling(squares: float) -> float:
    """Find the power of two that brings numbers with this sum of squares into the safe range."""
    return 2.0**600 if squares < SAFE_LOW else 2.0**-600 if squares > SAFE_HIGH else 1.0


@inline
def add_gap(total: Simd, gap: Simd, metric: int) -> Simd:
    """Add ``|gap|`` for the Manhattan metric, and otherwise ``gap²``."""
    return total + simd.fabs(gap) if metric == MANHATTAN else simd.fma(gap, gap, total)


@inline
def _sum_of_gaps(
    rows: np.ndarray, row: Index, prototypes: np.ndarray, node: Index, metric: int, scale: float
) -> float:
    sums = simd.broadcast(0.0, COLUMNS)
    for column in range(0, rows.shape[1], COLUMNS):
        gaps = cells(rows, row, column) - cells(prototypes, node, column)
        sums = add_gap(sums, simd.where(simd.not_nan(gaps), gaps, 0.0) * scale, metric)
    return simd.reduce_sum(sums)


@inline
def euclidean(rows: np.ndarray, row: Index, prototypes: np.ndarray, node: Index) -> float:
    """The Euclidean distance from ``rows[row]`` to ``prototypes[node]``."""
    squares = _sum_of_gaps(rows, row, prototypes, node, EUCLIDEAN, 1.0)
    if SAFE_LOW <= squares <= SAFE_HIGH:
        return math.sqrt(squares)
    scale = _rescaling(squares)
    return math.sqrt(_sum_of_gaps(rows, row, prototypes, node, EUCLIDEAN, scale)) / scale


@inline
def _cosine(rows: np.ndarray, row: Index, prototypes: np.ndarray, node: Index) -> float:
    x_scale = w_scale = 1.0
    for _ in range(2):
        xx = ww = xw = simd.broadcast(0.0, COLUMNS)
        for column in range(0, rows.shape[1], COLUMNS):
            x = cells(rows, row, column) * x_scale
            w = cells(prototypes, node, column) * w_scale
            present = simd.not_nan(x + w)
            x, w = simd.where(present, x, 0.0), simd.where(present, w, 0.0)
            xx, ww, xw = simd.fma(x, x, xx), simd.fma(w, w, ww), simd.fma(x, w, xw)
        x_squares, w_squares = simd.reduce_sum(xx), simd.reduce_sum(ww)
        x_scale, w_scale = _rescaling(x_squares), _rescaling(w_squares)
        if x_scale == w_scale == 1.0:
            break
    lengths = math.sqrt(x_squares) * math.sqrt(w_squares)
    return min(max(1.0 - simd.reduce_sum(xw) / lengths, 0.0), 2.0) if lengths > 0.0 else 1.0


@inline
def distance(
    rows: np.ndarray, row: Index, prototypes: np.ndarray, node: Index, metric: int
) -> float:
    """The distance from ``rows[row]`` to ``prototypes[node]``."""
    if metric == EUCLIDEAN:
        return euclidean(rows, row, prototypes, node)
    if metric == COSINE:
        return _cosine(rows, row, prototypes, node)
    return _sum_of_gaps(rows, row, prototypes, node, MANHATTAN, 1.0)


@lean_kernel
def measure_pairs(
    rows: np.ndarray, prototypes: np.ndarray, nodes: np.ndarray, metric: int, out: np.ndarray
) -> None:
    """Put the distance from each row to its node in ``out``."""
    for row in range(len(rows)):
        out[row] = distance(rows, row, prototypes, np.int64(nodes[row]), metric)
