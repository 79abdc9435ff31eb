"""Initialization: the first codebook of a map of vectors."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh

from graphsom.data.dataset import Block, Dataset
from graphsom.engine import add, require_memory
from graphsom.errors import InputError
from graphsom.space.lattice import Grid, Lattice
from graphsom.space.transform import InputTransform, Moments, column_moments
from graphsom.training.shapes import NO_VARIANCE

# Wider data gets subspace iteration in place of a whole covariance matrix.
_WIDEST_COVARIANCE = 1024
_ROUGH_ROWS = 400
_SPARE_DIRECTIONS = 8


@dataclass(frozen=True)
class Initializer:
    """The ways to start a map on some transformed data. Each statistic is computed once."""

    data: Dataset
    transform: InputTransform
    n_axes: int

    @cached_property
    def moments(self) -> Moments:
        """The mean and spread of each column."""
        return column_moments(self.data)

    @cached_property
    def axes(self) -> tuple[np.ndarray, np.ndarray]:
        """The variances along the leading principal axes, and their directions."""
        return _principal_axes(self.data, self.moments, min(self.n_axes, self.data.n_columns))

    def prototypes(self, init: str | ArrayLike, lattice: Lattice, seed: int) -> np.ndarray:
        """The start that ``init`` names or gives."""
        job = f"a map of {len(lattice):,} nodes and {self.data.n_columns:,} columns"
        require_memory(64 * len(lattice) * self.data.n_columns, job, "use fewer nodes or columns")
        if not isinstance(init, str):
            return self._given(init, lattice)
        if init == "sample":
            return self._sampled(len(lattice), seed)
        (variances, directions), coordinates = self.axes, unit_coordinates(lattice)
        spans = np.sqrt(variances)[:, None] * directions
        # A side for which the data has no axis goes a short way along the first. Otherwise its
        # nodes would start equal, and rounding would decide how they part.
        spare = np.outer(len(lattice) ** -np.arange(1.0, coordinates.shape[1]), spans[0])
        spans = np.vstack([spans[variances >= NO_VARIANCE * variances[0]], spare])
        return self.moments.mean + coordinates @ spans[: coordinates.shape[1]]

    def _sampled(self, n_nodes: int, seed: int) -> np.ndarray:
        counts = self.data.blocks.map(_rows_with_weight).map(len).gather()
        rng, n_rows = np.random.default_rng(seed), sum(counts)
        chosen = rng.choice(n_rows, min(n_nodes, n_rows), replace=False)
        if n_rows < self.data.n_rows:
            chosen = np.concatenate(self.data.blocks.map(_rows_with_weight).gather())[chosen]
        rows = self.data.rows_at(np.resize(chosen, n_nodes)).astype(np.float64)
        return np.where(np.isnan(rows), self.moments.mean, rows)

    def _given(self, init: str | ArrayLike, lattice: Lattice) -> np.ndarray:
        given, width = np.asarray(init), self.data.n_columns
        if given.shape not in ((len(lattice), width), (*lattice.shape, width)):
            raise InputError(
                f"init must be 'pca', 'sample' or an array of shape {(len(lattice), width)}, a row "
                f"for each node of the {lattice}, and has shape {given.shape}"
            )
        if given.dtype.kind not in "iuf" or not np.isfinite(given).all():
            raise InputError("init must hold finite numbers only")
        return self.transform.to_map_units(given.reshape(-1, width).astype(np.float64))


def _rows_with_weight(block: Block) -> np.ndarray:
    local = np.arange(len(block)) if block.weights is None else np.flatnonzero(block.weights)
    return block.first_row + np.setdiff1d(local, block.blank, assume_unique=True)


def unit_coordinates(lattice: Lattice) -> np.ndarray:
    """Each node's place from -1 to 1 along each principal axis, the longest side on the first.

    A wrapped side becomes a circle, so that its ends meet: its cosine stands in its place and
    its sine follows the other sides.
    """
    positions = lattice.positions
    extents = np.ptp(positions, axis=0)
    main, sines = [], []
    for axis in np.argsort(-extents, kind="stable")[: np.count_nonzero(extents)]:
        along = positions[:, axis] - positions[:, axis].min()
        if isinstance(lattice, Grid) and lattice.wrap[axis]:
            angles = 2 * np.pi * along / lattice.periods[axis]
            main.append(np.cos(angles))
            sines.append(np.sin(angles))
        else:
            main.append(2 * along / extents[axis] - 1)
    return np.reshape(main + sines, (-1, len(lattice))).T


def _principal_axes(data: Dataset, moments: Moments, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest eigenvalues of the covariance, and a unit eigenvector for each in a row.

    A missing cell counts as its column's mean.
    """
    # In units of the widest column, products of float32 cells cannot overflow.
    unit = float(moments.deviation.max()) or 1.0

    def covariance_times(basis: np.ndarray | None, every: int = 1) -> np.ndarray:
        parts = data.blocks.map(_thinned, every).map(_scatter, moments.mean, unit, basis)
        return parts.reduce(add) / moments.mass.max()

    if data.n_columns <= _WIDEST_COVARIANCE:
        variances, directions = _leading(covariance_times(None), count)
    else:
        image = np.random.default_rng(0).normal(size=(data.n_columns, count + _SPARE_DIRECTIONS))
        # The first rounds only find the axes roughly, and a few rows will do for that.
        for every in [max(1, data.n_rows // _ROUGH_ROWS)] * 3 + [1, 1]:
            basis = np.linalg.qr(image).Q
            image = covariance_times(basis, every)
        variances, rotation = _leading(basis.T @ image, count)
        directions = rotation @ basis.T
    # An eigenvector's sign is arbitrary; fixing it keeps maps alike across machines.
    signs = np.sign(directions[np.arange(count), np.abs(directions).argmax(axis=1)])
    return np.maximum(variances, 0) * unit**2, directions * signs[:, None]


def _leading(symmetric: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    size = len(symmetric)
    values, vectors = eigh(symmetric, subset_by_index=(size - count, size - 1))
    return values[::-1], vectors.T[::-1]


def _thinned(block: Block, every: int) -> Block:
    return block.take(np.arange(0, len(block), every)) if every > 1 else block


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
