"""Distances from rows to every node, in float64, with a node in each SIMD lane.

The codebook is cut into tiles of `TILE_NODES` prototypes, each stored column by column. A cell of a
row meets a whole tile at once, so a cell that is missing, or that a sparse row does not store, is
simply skipped. This serves every metric and every kind of row.
"""

import math

import numpy as np

from graphsom.kernels import simd
from graphsom.kernels.arrays import Csr, Matrix, aligned, entries, scaled
from graphsom.kernels.compiler import inline, lean_kernel
from graphsom.kernels.pairs import COSINE, EUCLIDEAN, MANHATTAN, add_gap
from graphsom.kernels.simd import FLOAT64_LANES, Simd

TILE_NODES = 4 * FLOAT64_LANES


def to_tiles(prototypes: np.ndarray, scale: float) -> np.ndarray:
    """Lay out ``(nodes, columns)`` as ``(tiles, columns, TILE_NODES)``, padded with the last."""
    count, width = -(-len(prototypes) // TILE_NODES), prototypes.shape[1]
    filled = prototypes.take(np.arange(count * TILE_NODES), axis=0, mode="clip")
    stacked = filled.reshape(count, TILE_NODES, width).transpose(0, 2, 1)
    return np.multiply(stacked, scale, out=aligned(stacked.shape), dtype=np.float64)


def from_tiles(tiles: np.ndarray, n_nodes: int) -> np.ndarray:
    """Undo the layout of `to_tiles`."""
    return tiles.transpose(0, 2, 1).reshape(-1, tiles.shape[1])[:n_nodes]


def safe_scale(rows: Matrix, prototypes: np.ndarray) -> float:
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
    """Measures any part of some rows against the whole codebook."""

    def __init__(self, rows: Matrix, prototypes: np.ndarray, metric: int) -> None:
        self.rows, self.metric, self.n_nodes = rows, metric, len(prototypes)
        self.scale = safe_scale(rows, prototypes)
        self.tiles = to_tiles(prototypes, self.scale)
        if not isinstance(rows, np.ndarray):
            self.norms = (np.abs if metric == MANHATTAN else np.square)(self.tiles).sum(axis=1)

    def table(self, which: slice) -> np.ndarray:
        """The distances from ``rows[which]`` to every node."""
        if isinstance(self.rows, np.ndarray):
            return self.padded(which)[:, : self.n_nodes]
        rows = Csr.of(self.rows[which].astype(np.float64) * self.scale)
        table = np.empty((len(rows.indptr) - 1, self.norms.size))
        dense = np.zeros(self.rows.shape[1])
        _sparse_table(rows, self.norms, self.tiles, self.metric, self.scale, dense, table)
        return table[:, : self.n_nodes]

    def padded(self, which: slice | np.ndarray, gain: float = 0.0) -> np.ndarray:
        """The `table` in whole tiles. With a ``gain``, each entry is ``(gain · distance)²``."""
        rows = scaled(self.rows[which], self.scale)
        table = np.empty((len(rows), len(self.tiles) * TILE_NODES))
        _dense_table(rows, self.tiles, self.metric, self.scale, gain, table)
        return table


@inline
def _add_cell(total: Simd, x: float, w: Simd, metric: int) -> Simd:
    return simd.fma(w, x, total) if metric == COSINE else add_gap(total, w - x, metric)


@inline
def _finish(total: Simd, xx: float, ww: Simd, metric: int, scale: float) -> Simd:
    if metric == COSINE:
        lengths = simd.sqrt(ww) * math.sqrt(xx)
        clipped = simd.minimum(simd.maximum(1.0 - total / lengths, 0.0), 2.0)
        return simd.where(lengths > 0.0, clipped, 1.0)
    return (simd.sqrt(total) if metric == EUCLIDEAN else total) * (1.0 / scale)


@inline
def distances_to_tile(row: np.ndarray, tile: np.ndarray, metric: int, scale: float) -> Simd:
    """The distances from a scaled row to the nodes of one tile, in the data's own units."""
    total = ww = simd.broadcast(0.0, TILE_NODES)
    xx = 0.0
    for column in range(len(row)):
        x, w = row[column], simd.load(tile, column, TILE_NODES)
        if not math.isnan(x):
            total = _add_cell(total, x, w, metric)
            if metric == COSINE:
                xx, ww = xx + x * x, simd.fma(w, w, ww)
    return _finish(total, xx, ww, metric, scale)


@lean_kernel
def _dense_table(
    rows: np.ndarray, tiles: np.ndarray, metric: int, scale: float, gain: float, table: np.ndarray
) -> None:
    for tile in range(len(tiles)):
        for row in range(len(rows)):
            found = distances_to_tile(rows[row], tiles[tile], metric, scale)
            entry = (found * gain) * (found * gain) if gain else found
            simd.store(table, (row, tile * TILE_NODES), entry)


@lean_kernel
def _sparse_table(
    rows: Csr,
    norms: np.ndarray,
    tiles: np.ndarray,
    metric: int,
    scale: float,
    dense: np.ndarray,
    table: np.ndarray,
) -> None:
    """Start from each node's distance to a row of zeros, and correct it for the stored cells.

    ``dense`` is such a row, to work in.
    """
    for tile in range(len(tiles)):
        norm = simd.load(norms, tile, TILE_NODES)
        for row in range(len(table)):
            total, rest, xx = simd.broadcast(0.0, TILE_NODES), norm, 0.0
            for i in entries(rows, row):
                x, w = rows.data[i], simd.load(tiles, (tile, rows.indices[i]), TILE_NODES)
                total, xx = _add_cell(total, x, w, metric), xx + x * x
                if metric != COSINE:
                    rest -= simd.fabs(w) if metric == MANHATTAN else w * w
            total = total if metric == COSINE else total + rest
            found = _finish(total, xx, norm, metric, scale)
            # Where too many digits have cancelled, go through the zeros too.
            if metric != COSINE and simd.bits(total < norm * 1e-3):
                for i in entries(rows, row):
                    dense[rows.indices[i]] = rows.data[i]
                found = distances_to_tile(dense, tiles[tile], metric, scale)
                dense[:] = 0.0
            simd.store(table, (row, tile * TILE_NODES), found)
