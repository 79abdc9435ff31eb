"""Neighbourhood kernels: how much of one node's data each other node gets."""

import math

import numpy as np
from scipy.sparse import csr_array, diags_array

from graphsom.space.lattice import RADIUS_SLACK, Grid, Lattice, node_blocks

NEIGHBOURHOODS = ("gaussian", "bubble")

# Gaussian weights below exp(-230), about 1e-100, count as zero. Far smaller ones, or their
# products over the axes, would lose their precision and slow the processor down.
_LEAST_EXPONENT = -230.0


def kernel(distances: np.ndarray, sigma: float, kind: str = "gaussian") -> np.ndarray:
    """The weight at each lattice distance g: ``exp(-g² / 2σ²)``, or for a bubble ``g ≤ σ``."""
    if kind == "bubble":
        return (distances <= sigma + RADIUS_SLACK).astype(np.float64)
    exponents = -0.5 * np.square(distances / sigma)
    return np.exp(exponents, out=np.zeros_like(exponents), where=exponents > _LEAST_EXPONENT)


def smooth(
    lattice: Lattice, values: np.ndarray, sigma: float, kind: str = "gaussian"
) -> np.ndarray:
    """The neighbourhood-weighted sums of ``(nodes, columns)`` values, never via nodes × nodes."""
    if kind == "gaussian" and isinstance(lattice, Grid):
        on_grid = values.reshape(*lattice.shape, -1)
        separable = _smooth_hexagonal if lattice.kind == "hexagonal" else _smooth_square
        return separable(lattice, on_grid, sigma).reshape(values.shape)
    return np.concatenate(
        [
            kernel(lattice.distances(nodes), sigma, kind).astype(values.dtype) @ values
            for nodes in node_blocks(len(lattice), len(lattice))
        ]
    )


def smooth_in_time(transitions: csr_array, values: np.ndarray) -> np.ndarray:
    """The sums under Somervuo's time neighbourhood.

    A frame won by a goes to a with weight ``max(count[a, a], 1)`` and to each successor b with
    ``count[a, b] · exp(-1/2)``, these weights scaled to sum to one.
    """
    stays = transitions.diagonal().astype(np.float64)
    moves = (transitions - diags_array(stays)) * math.exp(-0.5)
    shares = moves + diags_array(np.maximum(stays, 1))
    return shares.T @ (values / shares.sum(axis=1)[:, None])


def _smooth_square(grid: Grid, values: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian of Euclidean distance is a product over the axes, so do one at a time."""
    for axis, side in enumerate(grid.shape):
        at = np.arange(side, dtype=np.float64)
        values = _along_axis(grid, axis, at, at, values, sigma)
    return values


def _smooth_hexagonal(grid: Grid, values: np.ndarray, sigma: float) -> np.ndarray:
    """Even rows and odd rows are each a rectangular grid, so go from each to each."""
    rows = np.arange(grid.shape[0]) * grid.steps[0]
    columns = np.arange(grid.shape[1], dtype=np.float64)
    parities = range(min(2, len(rows)))
    smoothed = np.zeros_like(values)
    for source in parities:
        by_row = _along_axis(grid, 0, rows, rows[source::2], values[source::2], sigma)
        for target in parities:
            smoothed[target::2] += _along_axis(
                grid, 1, columns + target / 2, columns + source / 2, by_row[target::2], sigma
            )
    return smoothed


def _along_axis(
    grid: Grid,
    axis: int,
    targets: np.ndarray,
    sources: np.ndarray,
    values: np.ndarray,
    sigma: float,
) -> np.ndarray:
    """Gaussian sums along one axis, from the coordinates ``sources`` to ``targets``."""
    before, after = values.shape[:axis], values.shape[axis + 1 :]
    stacked = values.reshape(math.prod(before), len(sources), -1)
    smoothed = np.empty((len(stacked), len(targets), stacked.shape[2]), values.dtype)
    for run in node_blocks(len(targets), len(sources)):
        weights = kernel(grid.gaps(axis, targets[run, None], sources), sigma)
        np.matmul(weights.astype(values.dtype), stacked, out=smoothed[:, run[0] : run[-1] + 1])
    return smoothed.reshape(*before, len(targets), *after)
