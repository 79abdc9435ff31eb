"""The lattice that an estimator's ``shape``, ``lattice`` and ``wrap`` ask for."""

import math
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np

from graphsom.errors import InputError
from graphsom.space.graph_lattice import GraphLattice
from graphsom.space.graphs import as_igraph
from graphsom.space.lattice import Grid, Lattice, checked_shape, wrap_by_side

_MOST_DEFAULT_NODES = 2500
_MOST_ELONGATED = 5.0


def make_lattice(
    shape: Any, lattice: Any, wrap: Any, n_items: int, variances: Callable[[], np.ndarray]
) -> Lattice:
    """Build the lattice.

    ``shape`` is the side lengths, a node count, or None for about 5·√``n_items`` nodes. In the
    last two cases ``variances()`` gives the data's leading eigenvalues, which choose the sides.
    """
    if (graph := as_igraph(lattice)) is not None:
        if shape is not None or np.any(wrap):
            raise InputError("a graph as the lattice has its own shape: leave out shape and wrap")
        return GraphLattice.from_graph(graph)
    if shape is None:
        shape = min(round(5 * math.sqrt(n_items)), _MOST_DEFAULT_NODES)
    if isinstance(shape, Integral):
        (n_nodes,) = checked_shape((shape,))
        shape = side_lengths(n_nodes, variances())
        if lattice == "hexagonal":
            shape = _fit_to_wrap(shape, wrap_by_side(wrap, 2))
    return Grid(shape, lattice, wrap)


def side_lengths(n_nodes: int, variances: np.ndarray) -> tuple[int, int]:
    """Two sides with about ``n_nodes`` nodes, in the ratio of the data's two main deviations."""
    first, second = np.pad(variances, (0, 2))[:2]
    if first > 0 and second <= 1e-12 * first:
        return n_nodes, 1
    ratio = min(math.sqrt(first / second), _MOST_ELONGATED) if first > 0 else 1.0
    short = np.arange(1, math.isqrt(n_nodes) + 1)
    long = np.round(n_nodes / short)
    # One per cent off the count is as bad as ten off the ratio.
    misfit = np.abs(np.log(long / short / ratio)) + 10 * np.abs(np.log(long * short / n_nodes))
    best = misfit.argmin()
    return int(long[best]), int(short[best])


def _fit_to_wrap(shape: tuple[int, int], wrap: tuple[bool, ...]) -> tuple[int, int]:
    rows, columns = shape
    return max(4, rows + rows % 2) if wrap[0] else rows, max(3, columns) if wrap[1] else columns
