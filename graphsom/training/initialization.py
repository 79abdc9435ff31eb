"""Where the prototypes of a vector map start."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from graphsom.data.dataset import Block, Dataset
from graphsom.engine import require_memory
from graphsom.errors import InputError
from graphsom.space.lattice import Grid, Lattice
from graphsom.space.moments import Moments, column_moments
from graphsom.space.transform import InputTransform
from graphsom.training.principal_axes import PrincipalAxes
from graphsom.training.settings import one_of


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

    def prototypes(self, init: Any, lattice: Lattice, seed: int) -> np.ndarray:
        """The start that ``init`` names or gives."""
        require_memory(
            64 * len(lattice) * self.data.n_columns,
            f"a map of {len(lattice):,} nodes and {self.data.n_columns:,} columns",
            "use fewer nodes or columns",
        )
        if not isinstance(init, str):
            return self._given(init, lattice)
        if one_of("init", init, ("pca", "sample")) == "sample":
            return self._sampled(len(lattice), seed)
        spans = np.sqrt(self.axes.variances)[:, None] * self.axes.directions
        coordinates = unit_coordinates(lattice)[:, : len(spans)]
        return self.moments.mean + coordinates @ spans[: coordinates.shape[1]]

    def _sampled(self, n_nodes: int, seed: int) -> np.ndarray:
        counts = self.data.blocks.map(_rows_with_weight).map(len).gather()
        rng, n_rows = np.random.default_rng(seed), sum(counts)
        chosen = rng.choice(n_rows, min(n_nodes, n_rows), replace=False)
        if n_rows < self.data.n_rows:
            chosen = np.concatenate(self.data.blocks.map(_rows_with_weight).gather())[chosen]
        rows = self.data.rows_at(np.resize(chosen, n_nodes))
        return np.where(np.isnan(rows), self.moments.mean, rows)

    def _given(self, init: Any, lattice: Lattice) -> np.ndarray:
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
    return block.first_row + local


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
