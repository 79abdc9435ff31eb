"""Initialization: the shape of a map's lattice, and for vectors the first codebook."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh

from graphsom.data.dataset import Block, Dataset
from graphsom.engine import add, require_memory
from graphsom.errors import InputError
from graphsom.space.graph_lattice import GraphLattice
from graphsom.space.graphs import as_igraph
from graphsom.space.lattice import Grid, Lattice, checked_shape, wrap_by_side
from graphsom.space.transform import InputTransform, Moments, column_moments
from graphsom.typing import GraphLike

Shape: TypeAlias = Sequence[int] | int | None
LatticeLike: TypeAlias = "str | GraphLike"
_MOST_DEFAULT_NODES = 2500
_MOST_ELONGATED = 5.0
# An axis with this share of the first one's variance has only rounding errors.
_NO_VARIANCE = 1e-12
# Wider data gets subspace iteration in place of a whole covariance matrix.
_WIDEST_COVARIANCE = 1024
_ROUGH_ROWS = 400
_SPARE_DIRECTIONS = 8


def make_lattice(
    shape: Shape,
    lattice: LatticeLike,
    wrap: bool | Sequence[bool],
    n_items: int,
    variances: Callable[[], np.ndarray],
) -> Lattice:
    """Build the lattice.

    ``shape`` is the side lengths, a node count, or None for about 5·√``n_items`` nodes. In the
    last two cases ``variances()`` gives the data's leading eigenvalues, which choose the sides.
    """
    if not isinstance(lattice, str):
        if shape is not None or np.any(wrap):
            raise InputError("a graph as the lattice has its own shape: leave out shape and wrap")
        return GraphLattice.from_graph(as_igraph(lattice))
    if shape is None:
        shape = node_count(shape, lattice, n_items)
    if isinstance(shape, int | np.integer):
        (n_nodes,) = checked_shape((shape,))
        shape = side_lengths(n_nodes, variances())
        if lattice == "hexagonal":
            shape = _fit_to_wrap(shape, wrap_by_side(wrap, 2))
    return Grid(shape, lattice, wrap)


def node_count(shape: Shape, lattice: LatticeLike, n_items: int) -> int:
    """About how many nodes `make_lattice` gives, without a look at the data."""
    if not isinstance(lattice, str):
        return len(getattr(lattice, "vs", lattice))  # igraph's vertices, or networkx's.
    if shape is None:
        return min(round(5 * math.sqrt(n_items)), _MOST_DEFAULT_NODES)
    return math.prod(np.ravel(shape).tolist())


def side_lengths(n_nodes: int, variances: np.ndarray) -> tuple[int, int]:
    """Two sides with about ``n_nodes`` nodes, in the ratio of the data's two main deviations."""
    first, second = np.pad(variances, (0, 2))[:2]
    if first > 0 and second <= _NO_VARIANCE * first:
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
    def axes(self) -> PrincipalAxes:
        """The leading principal axes."""
        return PrincipalAxes.of(self.data, self.moments, self.n_axes)

    def prototypes(self, init: str | ArrayLike, lattice: Lattice, seed: int) -> np.ndarray:
        """The start that ``init`` names or gives."""
        require_memory(
            64 * len(lattice) * self.data.n_columns,
            f"a map of {len(lattice):,} nodes and {self.data.n_columns:,} columns",
            "use fewer nodes or columns",
        )
        if not isinstance(init, str):
            return self._given(init, lattice)
        if init == "sample":
            return self._sampled(len(lattice), seed)
        variances, coordinates = self.axes.variances, unit_coordinates(lattice)
        spans = np.sqrt(variances)[:, None] * self.axes.directions
        # A side for which the data has no axis goes a short way along the first. Otherwise its
        # nodes would start equal, and rounding would decide how they part.
        spare = np.outer(len(lattice) ** -np.arange(1.0, coordinates.shape[1]), spans[0])
        spans = np.vstack([spans[variances >= _NO_VARIANCE * variances[0]], spare])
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

        def covariance_times(basis: np.ndarray | None, every: int = 1) -> np.ndarray:
            parts = data.blocks.map(_thinned, every).map(_scatter, moments.mean, unit, basis)
            return parts.reduce(add) / moments.mass.max()

        if data.n_columns <= _WIDEST_COVARIANCE:
            variances, directions = _leading(covariance_times(None), count)
        else:
            shape = (data.n_columns, count + _SPARE_DIRECTIONS)
            image = np.random.default_rng(0).normal(size=shape)
            # The first rounds only find the axes roughly, and a few rows will do for that.
            for every in [max(1, data.n_rows // _ROUGH_ROWS)] * 3 + [1, 1]:
                basis = np.linalg.qr(image).Q
                image = covariance_times(basis, every)
            variances, rotation = _leading(basis.T @ image, count)
            directions = rotation @ basis.T
        # An eigenvector's sign is arbitrary; fixing it keeps maps alike across machines.
        signs = np.sign(directions[np.arange(count), np.abs(directions).argmax(axis=1)])
        return cls(np.maximum(variances, 0) * unit**2, directions * signs[:, None])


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
