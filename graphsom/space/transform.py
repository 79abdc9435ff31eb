"""The input transform: from the user's columns to the space in which a map measures."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np

from graphsom.data.categories import indicators_of
from graphsom.data.dataset import Block, Dataset
from graphsom.data.grids import FieldGrid
from graphsom.data.schema import Schema
from graphsom.data.sequences import Sequences
from graphsom.errors import InputError
from graphsom.kernels.arrays import readonly
from graphsom.kernels.slopes import fit_slopes
from graphsom.kernels.sums import power_sums
from graphsom.settings import FLAG, check, check_array, require, several, whole_number
from graphsom.space.compression import Compression

D = TypeVar("D", bound=Dataset)
# A window costs time in proportion to its reach, however short the sequence.
REACHES = several(whole_number(1, 10**6))


@dataclass(frozen=True, eq=False)
class InputTransform:
    """Picks columns by name, compresses them, appends their differences in time, and scales.

    The names of the attributes are part of the stored format.

    Attributes
    ----------
    n_columns, columns
        The width of the data that the map takes, and the names if it had any.
    differences
        How many orders of differences are appended. A frame's difference is the step from the
        frame before it, and zero at the start of a sequence.
    centre, spread
        What is subtracted from each column and what it is then divided by; None if unscaled.
        The weight of a column or of its layer is part of its spread.
    roles
        How the training data was read, so that new files can be read the same way.
    dynamics
        Which slopes and other columns follow the differences, if any.
    sequential
        Whether the training data was sequences, so that new rows are taken as frames.
    compression
        Which columns take the arcsinh or the logarithm, if any.
    layers
        The positions of the columns of each layer.
    grid
        Where the columns lie, if the training data was a field.
    """

    n_columns: int
    columns: tuple[str, ...] | None = None
    differences: int = 0
    centre: np.ndarray | None = None
    spread: np.ndarray | None = None
    roles: dict[str, Any] = field(default_factory=dict)
    dynamics: Dynamics | None = None
    sequential: bool = False
    compression: Compression | None = None
    layers: tuple[tuple[int, ...], ...] = ()
    grid: FieldGrid | None = None

    @classmethod
    def fit(
        cls,
        data: Dataset,
        scale: bool = False,
        differences: int = 0,
        dynamics: Dynamics | None = None,
        compression: Compression | None = None,
    ) -> InputTransform:
        """The transform for data like this. Scaling takes a pass over it."""
        unscaled = cls(
            data.n_columns,
            data.columns,
            int(differences),
            roles=dict(data.roles),
            dynamics=dynamics,
            sequential=isinstance(data, Sequences),
            compression=compression,
            # A trainer may have added columns that are not cells of the grid.
            grid=data.grid if data.grid and len(data.grid.cells) == data.n_columns else None,
        )
        if not scale:
            return unscaled
        moments = column_moments(unscaled.apply(data))
        deviations, names = moments.deviation, data.columns or ()
        # The indicators of a column vary by 1 together, or its rarest categories would dominate.
        for own in indicators_of(data.categories, names).values():
            for first in range(0, unscaled.width - data.n_columns + 1, data.n_columns):
                group = [first + names.index(name) for name in own]
                deviations[group] = np.linalg.norm(deviations[group])
        spread = np.where(deviations > 0, deviations, 1.0)
        # Centring would fill in every zero of sparse data.
        sparse = data.blocks.map(_is_sparse).first()
        return replace(unscaled, centre=moments.mean * (not sparse), spread=spread)

    @property
    def width(self) -> int:
        """The number of columns after the transform."""
        dynamics = self.dynamics or Dynamics()
        kinds = 1 + self.differences + len(dynamics.slopes) + len(dynamics.curvatures)
        return kinds * self.n_columns + dynamics.progress

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each column after the transform; unnamed columns are x0, x1 and so on."""
        given = self.columns or [f"x{number}" for number in range(self.n_columns)]
        names = ["Δ" * order + name for order in range(1 + self.differences) for name in given]
        return (*names, *(self.dynamics.names(given) if self.dynamics else ()))

    @property
    def in_time(self) -> bool:
        """Whether a frame's new columns depend on the frames around it."""
        return bool(self.differences or self.dynamics)

    @cached_property
    def schema(self) -> Schema:
        """What data must be read as."""
        kind: Literal["sequences", "vectors"] = "sequences" if self.sequential else "vectors"
        names = self.columns
        layers = tuple(tuple(names[at] for at in own) for own in self.layers) if names else ()
        return Schema(
            kind, self.n_columns, names, self.roles, self.in_time, layers=layers, grid=self.grid
        )

    @property
    def keeps_units(self) -> bool:
        """Whether the map measures in the user's own units."""
        return self.spread is None and self.compression is None

    def weighted(self, weights: np.ndarray) -> InputTransform:
        """The transform that also multiplies each column by its weight."""
        if self.spread is None:
            return replace(self, centre=np.zeros(self.width), spread=1 / weights)
        return replace(self, spread=self.spread / weights)

    def apply(self, data: D) -> D:
        """Transform a data set that has the map's columns."""
        if data.n_columns != self.n_columns:
            # The second half is the wording that scikit-learn's own checks look for.
            raise InputError(
                f"the data is not as wide as the map: X has {data.n_columns} features, "
                f"but Map is expecting {self.n_columns} features as input"
            )
        if not self.in_time and self.keeps_units:
            return data
        return replace(
            data,
            blocks=data.blocks.map(self.apply_to_block),
            n_columns=self.width,
            columns=self.names if self.columns else None,
            grid=None,
        )

    def apply_to_block(self, block: Block) -> Block:
        """Transform one block."""
        if self.compression:
            block = self.compression.apply_to_block(block, self.names)
        if not self.in_time and self.spread is None:
            return block
        values = block.values
        if not isinstance(values, np.ndarray):
            if self.spread is not None and not self.in_time and not np.any(self.centre):
                scaled = values.copy()
                scaled.data /= self.spread[scaled.indices]
                return replace(block, values=scaled)
            values = values.toarray()
        orders = [values]
        for _ in range(self.differences):
            steps = np.diff(orders[-1], axis=0, prepend=orders[-1][:1])
            steps[0 if block.starts is None else block.starts[:-1]] = 0
            orders.append(steps)
        if self.dynamics:
            orders += self.dynamics.of(values, block.starts)
        transformed = self._scaled(np.hstack(orders)).astype(values.dtype)
        transformed[block.blank] = np.nan  # A frame without values gets none from its neighbours.
        return replace(block, values=transformed)

    def to_map_units(self, vectors: np.ndarray) -> np.ndarray:
        """Compress and scale vectors that already have their differences."""
        return self._scaled(
            self.compression.apply(vectors, self.names) if self.compression else vectors
        )

    def _scaled(self, vectors: np.ndarray) -> np.ndarray:
        return vectors if self.spread is None else (vectors - self.centre) / self.spread

    def to_user_units(self, vectors: np.ndarray) -> np.ndarray:
        """The inverse of `to_map_units`. Differences stay those of the compressed columns."""
        unscaled = vectors if self.spread is None else vectors * self.spread + self.centre
        return self.compression.undo(unscaled) if self.compression else unscaled

    def to_header(self) -> dict[str, Any]:
        """The transform as values that JSON can hold, under the names of its attributes."""
        header = {each.name: getattr(self, each.name) for each in fields(self)}
        arrays = {name: own.tolist() for name, own in header.items() if isinstance(own, np.ndarray)}
        parts = {name: dict(vars(own)) for name, own in header.items() if is_dataclass(own)}
        return header | arrays | parts

    @classmethod
    def from_header(cls, header: dict[str, Any]) -> InputTransform:
        """The inverse of `to_header`."""
        transform = cls(
            n_columns=header["n_columns"],
            columns=header["columns"] and tuple(header["columns"]),
            differences=header["differences"],
            centre=header["centre"] and np.array(header["centre"]),
            spread=header["spread"] and np.array(header["spread"]),
            roles=header["roles"],
            dynamics=None if header["dynamics"] is None else Dynamics(**header["dynamics"]),
            sequential=header["sequential"],
            compression=Compression(**stored) if (stored := header.get("compression")) else None,
            layers=tuple(map(tuple, header.get("layers", ()))),
            grid=FieldGrid(**grid) if (grid := header.get("grid")) else None,
        )
        transform._check()
        return transform

    def _check(self) -> None:
        check("n_columns", self.n_columns, whole_number(1))
        check("differences", self.differences, whole_number(0))
        check("sequential", self.sequential, FLAG)
        if dynamics := self.dynamics:
            check("a reach", [*dynamics.slopes, *dynamics.curvatures], REACHES)
            check("progress", dynamics.progress, FLAG)
        if self.compression:
            self.compression.check_stored(self.n_columns)
        for layer in self.layers:
            check_array("a layer", np.array(layer), (None,), range(self.n_columns))
        self.schema.check_stored()
        if self.centre is not None or self.spread is not None:
            check_array("centre", self.centre, (self.width,))
            check_array("spread", self.spread, (self.width,))
            require(np.all(self.spread), "spread must not be 0")


def _is_sparse(block: Block) -> bool:
    return not isinstance(block.values, np.ndarray)


@dataclass(frozen=True)
class Dynamics:
    """Delta features, which tell how a sequence moves. Unlike a difference, they look both ways.

    Attributes
    ----------
    slopes
        For each number w, the slope of every column over the w frames on either side:
        ``Σ k · x[t + k] / Σ k²`` for k from -w to w.
    curvatures
        For each w, the slope of that slope.
    progress
        Whether to end with the share of the sequence that has gone by.
    """

    slopes: Sequence[int] = ()
    curvatures: Sequence[int] = ()
    progress: bool = False

    def names(self, columns: Sequence[str]) -> list[str]:
        """The names of the new columns."""
        kinds = [f"slope{w}" for w in self.slopes] + [f"curvature{w}" for w in self.curvatures]
        names = [f"{kind} {name}" for kind in kinds for name in columns]
        return [*names, "progress"] if self.progress else names

    def of(self, frames: np.ndarray, starts: np.ndarray | None) -> list[np.ndarray]:
        """The new columns of some sequences, in groups."""
        starts = np.array([0, len(frames)]) if starts is None else starts
        groups = [_slopes(frames, starts, w) for w in self.slopes]
        groups += [_slopes(_slopes(frames, starts, w), starts, w) for w in self.curvatures]
        if self.progress:
            lengths = np.diff(starts)
            gone_by = np.arange(len(frames)) + 0.5 - np.repeat(starts[:-1], lengths)
            groups.append((gone_by / np.repeat(lengths, lengths))[:, None])
        return groups


def _slopes(frames: np.ndarray, starts: np.ndarray, reach: int) -> np.ndarray:
    return fit_slopes(readonly(frames, np.float64), readonly(starts, np.int64), reach)


@dataclass(frozen=True)
class Moments:
    """By column, over the cells that are present: weight, mean and sum of squared deviations.

    ``n_rows`` counts the rows that have a value.
    """

    n_rows: int
    mass: np.ndarray
    mean: np.ndarray
    scatter: np.ndarray

    @property
    def deviation(self) -> np.ndarray:
        """The standard deviation; zero for a column that varies only by rounding."""
        deviation = np.sqrt(self.scatter / self.mass)
        return np.where(deviation > 1e-13 * np.abs(self.mean), deviation, 0.0)


def column_moments(data: Dataset) -> Moments:
    """The weighted moments of every column."""
    moments = data.blocks.map(block_moments).reduce(pooled)
    if not moments.mass.all():
        empty = int(np.argmin(moments.mass))
        name = repr(data.columns[empty]) if data.columns else empty
        raise InputError(f"column {name} has no values to learn from; leave it out")
    return moments


def block_moments(block: Block) -> Moments:
    """The weighted moments of a block's columns."""
    if not len(block):
        return Moments(0, *np.zeros((3, block.values.shape[1])))
    weights = np.ones(len(block)) if block.weights is None else block.weights
    if not isinstance(block.values, np.ndarray):
        return _sparse_moments(block, weights)
    # Shifting by a row first keeps the sums exact for a constant column far from zero.
    origin = np.nan_to_num(block.values[weights.argmax()]).astype(np.float64)
    mass, offsets, _ = power_sums(block.values, weights, origin)
    mean = origin + _ratio(offsets, mass)
    return Moments(
        len(block) - len(block.blank), mass, mean, power_sums(block.values, weights, mean)[2]
    )


def _sparse_moments(block: Block, weights: np.ndarray) -> Moments:
    cells = block.values.tocoo()
    cell_weights = weights[cells.row]

    def by_column(terms: np.ndarray) -> np.ndarray:
        return np.bincount(cells.col, cell_weights * terms, minlength=cells.shape[1])

    mass = np.full(cells.shape[1], weights.sum())
    mean = _ratio(by_column(cells.data), mass)
    zeros = np.maximum(mass - by_column(np.ones(cells.nnz)), 0)
    scatter = by_column((cells.data - mean[cells.col]) ** 2) + zeros * mean**2
    return Moments(len(block), mass, mean, scatter)


def pooled(first: Moments, second: Moments) -> Moments:
    """Chan, Golub and LeVeque's update, which does not cancel far from the origin."""
    mass = first.mass + second.mass
    share = _ratio(second.mass, mass)
    shift = second.mean - first.mean
    scatter = first.scatter + second.scatter + shift**2 * first.mass * share
    return Moments(first.n_rows + second.n_rows, mass, first.mean + shift * share, scatter)


def _ratio(amount: np.ndarray, mass: np.ndarray) -> np.ndarray:
    return np.divide(amount, mass, out=np.zeros(mass.shape), where=mass > 0)
