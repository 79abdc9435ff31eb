"""The leading principal axes of partitioned data."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from graphsom.data.dataset import Block, Dataset
from graphsom.engine import add
from graphsom.space.moments import Moments

# Wider data gets subspace iteration in place of a whole covariance matrix.
_WIDEST_COVARIANCE = 1024
_ITERATIONS = 5
_SPARE_DIRECTIONS = 8


@dataclass(frozen=True)
class PrincipalAxes:
    """Eigenvalues of the covariance from the largest down, and a unit eigenvector in each row."""

    variances: np.ndarray
    directions: np.ndarray

    @classmethod
    def of(cls, data: Dataset, moments: Moments, count: int) -> PrincipalAxes:
        """At most ``count`` axes. A missing cell counts as its column's mean."""
        count = min(count, data.n_columns)
        # In units of the widest column, products of float32 cells cannot overflow.
        unit = float(moments.deviation.max()) or 1.0

        def covariance_times(basis: np.ndarray | None) -> np.ndarray:
            scatter = data.blocks.map(_scatter, moments.mean, unit, basis).reduce(add)
            return scatter / moments.mass.max()

        if data.n_columns <= _WIDEST_COVARIANCE:
            variances, directions = _leading(covariance_times(None), count)
        else:
            shape = (data.n_columns, count + _SPARE_DIRECTIONS)
            image = np.random.default_rng(0).normal(size=shape)
            for _ in range(_ITERATIONS):
                basis = np.linalg.qr(image).Q
                image = covariance_times(basis)
            variances, rotation = _leading(basis.T @ image, count)
            directions = rotation @ basis.T
        # An eigenvector's sign is arbitrary; fixing it keeps maps alike across machines.
        signs = np.sign(directions[np.arange(count), np.abs(directions).argmax(axis=1)])
        return cls(np.maximum(variances, 0) * unit**2, directions * signs[:, None])


def _leading(symmetric: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    size = len(symmetric)
    values, vectors = eigh(symmetric, subset_by_index=(size - count, size - 1))
    return values[::-1], vectors.T[::-1]


def _scatter(block: Block, mean: np.ndarray, unit: float, basis: np.ndarray | None) -> np.ndarray:
    """``Σ weight · x xᵀ · basis`` over the centred rows x of a block; None is the identity."""
    if not isinstance(block.values, np.ndarray):
        return _sparse_scatter(block, mean, np.eye(len(mean)) if basis is None else basis) / unit**2
    centred = block.values - mean.astype(block.values.dtype)
    centred /= unit
    if block.has_missing:
        np.nan_to_num(centred, copy=False)
    if block.weights is not None:
        centred = centred * np.sqrt(block.weights)[:, None]
    projected = centred if basis is None else centred @ basis.astype(centred.dtype)
    return (centred.T @ projected).astype(np.float64)


def _sparse_scatter(block: Block, mean: np.ndarray, basis: np.ndarray) -> np.ndarray:
    rows = block.values
    projected = rows @ basis - mean @ basis
    if block.weights is not None:
        projected *= block.weights[:, None]
    return rows.T @ projected - np.outer(mean, projected.sum(axis=0))
