"""The distance between one row and one prototype, in float64, with lanes across the columns.

This is the arithmetic that settles which node is nearest. It takes differences before it
squares them, so it is as good far from the origin as near it, and it leaves out NaN cells.
"""

import math
from typing import Any

import numpy as np

from graphsom.kernels.arrays import COLUMNS
from graphsom.kernels.compiler import inline, lean_kernel
from graphsom.kernels.lanes import convert, fma, load_first, prefetch, splat, sum_across, where

EUCLIDEAN, COSINE, MANHATTAN = range(3)

#: A sum of squares between these has lost nothing to underflow or overflow.
SAFE_LOW, SAFE_HIGH = 1e-280, 1e280


@inline
def cells(rows: np.ndarray, row: int, column: int) -> Any:
    """Read `COLUMNS` cells of a row as float64, with zeros past its end."""
    return convert(load_first(rows, (row, column), COLUMNS, rows.shape[1] - column), np.float64)


@inline
def row_cells(rows: np.ndarray, row: int, column: int) -> Any:
    """Read `cells` of the data, and send for those further on, which the CPU is slow to foresee."""
    prefetch(rows, (row, column + 1024))
    return cells(rows, row, column)


@inline
def _rescue(squares: float) -> float:
    """Find the power of two that brings numbers with this sum of squares into the safe range."""
    return 2.0**600 if squares < SAFE_LOW else 2.0**-600 if squares > SAFE_HIGH else 1.0


@inline
def _gaps(rows: np.ndarray, row: int, prototypes: np.ndarray, node: int, column: int) -> Any:
    gaps = row_cells(rows, row, column) - cells(prototypes, node, column)
    return where(gaps == gaps, gaps, 0.0)


@inline
def euclidean(rows: np.ndarray, row: int, prototypes: np.ndarray, node: int) -> float:
    """Measure the straight line from ``rows[row]`` to ``prototypes[node]``."""
    gaps = _gaps(rows, row, prototypes, node, 0)  # Narrow rows then need no loop.
    sums = gaps * gaps
    if rows.shape[1] > COLUMNS:
        for column in range(COLUMNS, rows.shape[1], COLUMNS):
            gaps = _gaps(rows, row, prototypes, node, column)
            sums = fma(gaps, gaps, sums)
    squares = sum_across(sums)
    if SAFE_LOW <= squares <= SAFE_HIGH:
        return math.sqrt(squares)
    scale, sums = _rescue(squares), splat(0.0, COLUMNS)
    for column in range(0, rows.shape[1], COLUMNS):
        gaps = _gaps(rows, row, prototypes, node, column) * scale
        sums = fma(gaps, gaps, sums)
    return math.sqrt(sum_across(sums)) / scale


@inline
def _manhattan(rows: np.ndarray, row: int, prototypes: np.ndarray, node: int) -> float:
    sums = splat(0.0, COLUMNS)
    for column in range(0, rows.shape[1], COLUMNS):
        sums += abs(_gaps(rows, row, prototypes, node, column))
    return sum_across(sums)


@inline
def _cosine(rows: np.ndarray, row: int, prototypes: np.ndarray, node: int) -> float:
    x_scale = w_scale = 1.0
    for _ in range(2):
        xx = ww = xw = splat(0.0, COLUMNS)
        for column in range(0, rows.shape[1], COLUMNS):
            x = row_cells(rows, row, column) * x_scale
            w = cells(prototypes, node, column) * w_scale
            present = x + w == x + w
            x, w = where(present, x, 0.0), where(present, w, 0.0)
            xx, ww, xw = fma(x, x, xx), fma(w, w, ww), fma(x, w, xw)
        x_squares, w_squares = sum_across(xx), sum_across(ww)
        x_scale, w_scale = _rescue(x_squares), _rescue(w_squares)
        if x_scale == w_scale == 1.0:
            break
    lengths = math.sqrt(x_squares) * math.sqrt(w_squares)
    return min(max(1.0 - sum_across(xw) / lengths, 0.0), 2.0) if lengths > 0.0 else 1.0


@inline
def distance(rows: np.ndarray, row: int, prototypes: np.ndarray, node: int, metric: int) -> float:
    """Measure from ``rows[row]`` to ``prototypes[node]``."""
    if metric == EUCLIDEAN:
        return euclidean(rows, row, prototypes, node)
    if metric == COSINE:
        return _cosine(rows, row, prototypes, node)
    return _manhattan(rows, row, prototypes, node)


@lean_kernel
def measure_pairs(
    rows: np.ndarray, prototypes: np.ndarray, nodes: np.ndarray, metric: int, out: np.ndarray
) -> None:
    """Measure from each row to its node."""
    for row in range(len(rows)):
        out[row] = distance(rows, row, prototypes, nodes[row], metric)
