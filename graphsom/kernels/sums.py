"""Weighted sums of the rows that each node wins."""

from typing import NamedTuple

import numpy as np

from graphsom.kernels.compiler import inline, lean_kernel
from graphsom.kernels.lanes import aligned, fma, load, splat, store, where
from graphsom.kernels.pairs import COLUMNS, cells, padded


class Totals(NamedTuple):
    """The sum and the weight of each node's rows. The columns of ``sums`` are padded."""

    sums: np.ndarray
    mass: np.ndarray


def new_totals(n_nodes: int, n_columns: int) -> Totals:
    """Start totals at zero."""
    return Totals(aligned((n_nodes, padded(n_columns))), np.zeros((n_nodes, 1)))


@inline
def add_row(totals: Totals, node: int, rows: np.ndarray, row: int, weight: float) -> None:
    """Add the cells that a row has to its node's totals."""
    totals.mass[node, 0] += weight
    for column in range(0, rows.shape[1], COLUMNS):
        x, sums = cells(rows, row, column), load(totals.sums, (node, column), COLUMNS)
        store(totals.sums, (node, column), fma(where(x == x, x, 0.0), weight, sums))


@lean_kernel
def add_rows(totals: Totals, nodes: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> None:
    """Add each row to its node's totals."""
    for row in range(len(rows)):
        add_row(totals, nodes[row], rows, row, weights[row])
