"""Distances from rows to every node, in float64, with lanes across the nodes.

A cell of a row meets a whole panel of nodes at once, so a cell that is missing, or that a sparse
row does not store, is simply skipped. This serves every metric and every kind of row.
"""

import math
from typing import Any

import numpy as np

from graphsom.kernels.arrays import aligned, readonly, scaled
from graphsom.kernels.compiler import inline, lean_kernel
from graphsom.kernels.lanes import DOUBLES, bits, fma, load, splat, sqrt, store, where
from graphsom.kernels.pairs import COSINE, EUCLIDEAN, MANHATTAN

PANEL = 4 * DOUBLES


def to_panels(by_node: np.ndarray, scale: float = 1.0) -> np.ndarray:
    """Lay out ``(nodes, columns)`` as ``(panels, columns, PANEL)``. The last node fills up."""
    count, width = -(-len(by_node) // PANEL), by_node.shape[1]
    filled = by_node.take(np.arange(count * PANEL), axis=0, mode="clip")
    stacked = filled.reshape(count, PANEL, width).transpose(0, 2, 1)
    return np.multiply(stacked, scale, out=aligned(stacked.shape), dtype=np.float64)


def from_panels(panels: np.ndarray, n_nodes: int) -> np.ndarray:
    """Undo the layout of `to_panels`."""
    return panels.transpose(0, 2, 1).reshape(-1, panels.shape[1])[:n_nodes]


def safe_scale(rows: Any, prototypes: np.ndarray) -> float:
    """Find a power of two that lifts all cells to just below where their squares overflow.

    That changes no digit, and leaves the most room above underflow.
    """
    cells = rows if isinstance(rows, np.ndarray) else rows.data
    largest = max(
        abs(float(extreme.reduce(values, axis=None, initial=0.0)))
        for values in (cells, prototypes)
        for extreme in (np.fmax, np.fmin)
    )
    return 2.0 ** min(490 - math.frexp(largest)[1], 1000)


class DistanceTable:
    """Measures any part of some rows against all the prototypes."""

    def __init__(self, rows: Any, prototypes: np.ndarray, metric: int) -> None:
        self.rows, self.metric, self.n_nodes = rows, metric, len(prototypes)
        self.scale = safe_scale(rows, prototypes)
        self.panels = to_panels(prototypes, self.scale)
        if not isinstance(rows, np.ndarray):
            self.sizes = (np.abs if metric == MANHATTAN else np.square)(self.panels).sum(axis=1)

    def table(self, which: slice | np.ndarray) -> np.ndarray:
        """Measure from ``rows[which]`` to every node."""
        rows = self.rows[which]
        table = np.empty((rows.shape[0], len(self.panels) * PANEL))
        common = self.panels, self.metric, self.scale, table
        if isinstance(rows, np.ndarray):
            _dense_table(scaled(rows, self.scale), *common)
        else:
            layout = readonly(rows.indptr, np.int64), readonly(rows.indices, np.int64)
            spare_row = np.zeros(rows.shape[1])
            _sparse_table(*layout, scaled(rows.data, self.scale), self.sizes, spare_row, *common)
        return table[:, : self.n_nodes]

    def squares(self, which: np.ndarray, gain: float) -> np.ndarray:
        """Square `gain` times the `table` of a few rows. Spare columns follow the last node."""
        table = np.empty((len(which), len(self.panels) * PANEL))
        rows = scaled(self.rows[which], self.scale)
        _dense_squares(rows, self.panels, self.metric, self.scale, gain, table)
        return table


@inline
def _add_cell(total: Any, x: float, w: Any, metric: int) -> Any:
    if metric == EUCLIDEAN:
        return fma(w - x, w - x, total)
    if metric == MANHATTAN:
        return total + abs(w - x)
    return fma(w, x, total)


@inline
def _finish(total: Any, xx: float, ww: Any, metric: int, scale: float) -> Any:
    if metric == COSINE:
        lengths = sqrt(ww) * math.sqrt(xx)
        return where(lengths > 0.0, min(max(1.0 - total / lengths, 0.0), 2.0), 1.0)
    return (sqrt(total) if metric == EUCLIDEAN else total) * (1.0 / scale)


@inline
def measure_panel(row: np.ndarray, panel: np.ndarray, metric: int, scale: float) -> Any:
    """Measure from a scaled row to the nodes of one panel, in the data's own units."""
    total = ww = splat(0.0, PANEL)
    xx = 0.0
    for column in range(len(row)):
        x, w = row[column], load(panel, column, PANEL)
        if not math.isnan(x):
            total = _add_cell(total, x, w, metric)
            if metric == COSINE:
                xx, ww = xx + x * x, fma(w, w, ww)
    return _finish(total, xx, ww, metric, scale)


@lean_kernel
def _dense_table(
    rows: np.ndarray, panels: np.ndarray, metric: int, scale: float, table: np.ndarray
) -> None:
    for p in range(len(panels)):
        for row in range(len(rows)):
            store(table, (row, p * PANEL), measure_panel(rows[row], panels[p], metric, scale))


@lean_kernel
def _dense_squares(
    rows: np.ndarray, panels: np.ndarray, metric: int, scale: float, gain: float, table: np.ndarray
) -> None:
    for row in range(len(rows)):
        for p in range(len(panels)):
            lengths = measure_panel(rows[row], panels[p], metric, scale) * gain
            store(table, (row, p * PANEL), lengths * lengths)


@lean_kernel
def _sparse_table(
    indptr: np.ndarray,
    columns: np.ndarray,
    cells: np.ndarray,
    sizes: np.ndarray,
    spare_row: np.ndarray,
    panels: np.ndarray,
    metric: int,
    scale: float,
    table: np.ndarray,
) -> None:
    """Start from each node's size, its distance from a row of zeros, and correct that."""
    for p in range(len(panels)):
        size = load(sizes, p, PANEL)
        for row in range(len(table)):
            stored = range(indptr[row], indptr[row + 1])
            total, rest, xx = splat(0.0, PANEL), size, 0.0
            for i in stored:
                x, w = cells[i], load(panels, (p, columns[i]), PANEL)
                if not math.isnan(x):
                    total, xx = _add_cell(total, x, w, metric), xx + x * x
                if metric != COSINE or math.isnan(x):
                    rest -= abs(w) if metric == MANHATTAN else w * w
            if metric != COSINE:
                total = rest = total + rest

            if bits(rest < size * 1e-3):  # Too many digits have cancelled: walk the zeros too.
                for i in stored:
                    spare_row[columns[i]] = cells[i]
                found = measure_panel(spare_row, panels[p], metric, scale)
                for i in stored:
                    spare_row[columns[i]] = 0.0
            else:
                found = _finish(total, xx, rest, metric, scale)
            store(table, (row, p * PANEL), found)
