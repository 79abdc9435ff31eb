"""Multidimensional scaling: coordinates for items that are known only by their distances."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from scipy.spatial import cKDTree

from graphsom.engine import one_blas_thread
from graphsom.engine.sampling import fixed_sample
from graphsom.kernels.medians import relax_layout
from graphsom.space.lattice import Lattice

# A few hundred items fix the leading axes well enough for a start, in one pass over the matrix.
_PIVOTS = 300
_LEAST_VARIANCE_SHARE = 1e-6
_DIRECTIONS = np.exp(2j * np.pi * np.arange(24) / 24)


def pivots(n_items: int) -> np.ndarray:
    """The positions of the items whose axes stand for those of all."""
    return fixed_sample(n_items, _PIVOTS)


@dataclass(frozen=True)
class ClassicalScaling:
    """Classical scaling (Torgerson): principal axes of some items, to place others on (Gower).

    Lengths are in ``unit``, the largest dissimilarity. An axis without variance is all zeros.
    """

    unit: float
    variances: np.ndarray
    mean_squares: np.ndarray
    projection: np.ndarray

    @classmethod
    def of(cls, matrix: np.ndarray, n_axes: int) -> ClassicalScaling:
        """The leading axes of the items of a square matrix."""
        n_items, unit = len(matrix), float(matrix.max()) or 1.0
        squares = _squares(matrix, unit)
        mean_squares = squares.mean(axis=0)
        products = -0.5 * (squares - mean_squares - mean_squares[:, None] + mean_squares.mean())
        with one_blas_thread():
            values, vectors = eigh(products, driver="evd")
        values, vectors = values[::-1][:n_axes], vectors[:, ::-1][:, :n_axes]
        real = np.flatnonzero(values > _LEAST_VARIANCE_SHARE * max(values[0], 0))
        # The solver may return either direction of an axis.
        signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(values))])
        variances, projection = np.zeros(n_axes), np.zeros((n_items, n_axes))
        variances[real] = values[real] / n_items
        projection[:, real] = -0.5 * (vectors * signs)[:, real] / np.sqrt(values[real])
        return cls(unit, variances, mean_squares, projection)

    def place(self, rows: np.ndarray) -> np.ndarray:
        """The coordinates of items, from their dissimilarities to those that made the axes."""
        return (_squares(rows, self.unit) - self.mean_squares) @ self.projection


def _squares(values: np.ndarray, unit: float) -> np.ndarray:
    # Rounded, or the matrix's scale would choose among axes of equal variance.
    ratios = np.divide(values, unit, dtype=np.float64).astype(np.float32)
    return np.square(ratios, dtype=np.float64)


def nodes_on_axes(coordinates: np.ndarray, lattice: Lattice) -> np.ndarray:
    """The nearest node of each point, with the lattice laid over their leading axes.

    The longest side lies on the first axis, and each reaches one standard deviation either way.
    """
    positions = lattice.positions
    extents = np.ptp(positions, axis=0)
    centred = coordinates - coordinates.mean(axis=0)
    deviations = centred.std(axis=0)
    standardized = centred / np.where(deviations > 0, deviations, 1)
    axis_of_side = np.argsort(np.argsort(-extents, kind="stable"))
    spots = positions.min(axis=0) + (standardized[:, axis_of_side] + 1) / 2 * extents
    return cKDTree(positions).query(spots)[1].astype(np.int32)


def lay_out(wanted: np.ndarray) -> np.ndarray:
    """Plane coordinates whose distances fit a square matrix in mean square.

    The points are added one at a time, and after each the whole layout relaxes. The first two
    items, which are the most distant, lie about along the first axis.
    """
    unit = float(wanted.max()) or 1.0
    wanted, points = np.divide(wanted, unit, dtype=float).round(9), np.zeros(len(wanted), complex)
    for new in range(1, len(points)):
        # It starts at the best of some spots that are the right distance from the first point.
        spots = points[0] + wanted[new, 0] * _DIRECTIONS
        stress = np.square(np.abs(spots[:, None] - points[:new]) - wanted[new, :new]).sum(axis=1)
        points[new] = spots[np.argmax(stress <= stress.min() + 1e-12)]
        relax_layout(points[: new + 1], wanted)
    return unit * np.stack([points.real, points.imag], axis=1)
