"""Weighted sums of rows, by node or by column, added in the order of the rows."""

import numpy as np
from scipy.sparse import csr_array

from graphsom.kernels.arrays import COLUMNS, aligned, cells, padded, readonly
from graphsom.kernels.compiler import lean_kernel
from graphsom.kernels.simd import broadcast, fma, load, not_nan, store, where


def dense_sums(
    rows: np.ndarray, nodes: np.ndarray, n_nodes: int, missing: bool, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Sum each node's rows, and their weights: column by column, if cells are `missing`."""
    width = rows.shape[1]
    sums = aligned((n_nodes, padded(width)))
    mass = aligned((n_nodes, padded(width) if missing else 1))
    _add_rows(readonly(rows), readonly(nodes, np.int32), readonly(weights, np.float64), sums, mass)
    return sums[:, :width], mass[:, :width]


def sparse_sums(
    rows: csr_array, nodes: np.ndarray, n_nodes: int, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Do as `dense_sums` does, without making the rows dense."""
    width, counts = rows.shape[1], np.diff(rows.indptr)
    places = np.repeat(nodes.astype(np.int64) * width, counts) + rows.indices
    sums = np.bincount(places, np.repeat(weights, counts) * rows.data, n_nodes * width)
    mass = np.bincount(nodes, weights, n_nodes)
    return sums.astype(np.float64, copy=False).reshape(n_nodes, width), mass[:, None]


def power_sums(rows: np.ndarray, weights: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """Sum ``weight · (cell - origin)ᵖ`` over the present cells of each column, for p = 0, 1, 2."""
    sums = aligned((3, padded(rows.shape[1])))
    _add_powers(readonly(rows), readonly(weights, float), readonly(origin[None], float), sums)
    return sums[:, : rows.shape[1]]


@lean_kernel
def _add_rows(
    rows: np.ndarray, nodes: np.ndarray, weights: np.ndarray, sums: np.ndarray, mass: np.ndarray
) -> None:
    for row in range(len(rows)):
        node, weight = np.uint32(nodes[row]), weights[row]
        if mass.shape[1] == 1:
            mass[node, 0] += weight
        for column in range(0, rows.shape[1], COLUMNS):
            x, so_far = cells(rows, row, column), load(sums, (node, column), COLUMNS)
            store(sums, (node, column), fma(where(not_nan(x), x, 0.0), weight, so_far))
            if mass.shape[1] > 1:
                so_far = load(mass, (node, column), COLUMNS)
                store(mass, (node, column), where(not_nan(x), so_far + weight, so_far))


@lean_kernel
def _add_powers(
    rows: np.ndarray, weights: np.ndarray, origin: np.ndarray, sums: np.ndarray
) -> None:
    for row in range(len(rows)):
        for column in range(0, rows.shape[1], COLUMNS):
            x = cells(rows, row, column) - cells(origin, 0, column)
            term = where(not_nan(x), broadcast(weights[row], COLUMNS), 0.0)
            x = where(not_nan(x), x, 0.0)
            for power in range(3):
                store(sums, (power, column), load(sums, (power, column), COLUMNS) + term)
                term *= x
