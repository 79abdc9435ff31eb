"""The input transform: from the user's columns to the space in which a map measures."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np

from graphsom.data.dataset import Block, Dataset
from graphsom.data.formats.files import is_path
from graphsom.data.formats.frames import is_frame
from graphsom.data.sequences import Sequences, read_sequences
from graphsom.data.vectors import as_vectors, read_vectors
from graphsom.errors import InputError
from graphsom.space.dynamics import Dynamics
from graphsom.space.moments import column_moments


@dataclass(frozen=True, eq=False)
class InputTransform:
    """Picks columns by name, appends their differences in time, and standardizes.

    Attributes
    ----------
    n_columns, columns
        The width of the data that the map takes, and the names if it had any.
    differences
        How many orders of differences are appended. A frame's difference is the step from the
        frame before it, and zero at the start of a sequence.
    centre, spread
        What is subtracted from each column and what it is then divided by; None if unscaled.
    roles
        How the training data was read, so that new files can be read the same way.
    dynamics
        Which slopes and other columns follow the differences, if any.
    sequential
        Whether the training data was sequences, so that new rows are taken as frames.
    """

    n_columns: int
    columns: tuple[str, ...] | None = None
    differences: int = 0
    centre: np.ndarray | None = None
    spread: np.ndarray | None = None
    roles: dict[str, Any] = field(default_factory=dict)
    dynamics: Dynamics | None = None
    sequential: bool = False

    @classmethod
    def fit(
        cls,
        data: Dataset,
        scale: bool = False,
        differences: int = 0,
        dynamics: Dynamics | None = None,
    ) -> InputTransform:
        """The transform for data like this. Scaling takes a pass over it."""
        if not isinstance(differences, Integral) or differences < 0:
            raise InputError(f"differences must be a whole number from 0 up, not {differences!r}")
        unscaled = cls(
            data.n_columns,
            data.columns,
            int(differences),
            roles=dict(data.roles),
            dynamics=dynamics,
            sequential=isinstance(data, Sequences),
        )
        if not scale:
            return unscaled
        moments = column_moments(unscaled.apply(data))
        spread = np.where(moments.deviation > 0, moments.deviation, 1.0)
        # Centring would fill in every zero of sparse data.
        sparse = data.blocks.select([0]).map(_is_sparse).gather()[0]
        return replace(unscaled, centre=moments.mean * (not sparse), spread=spread)

    @property
    def width(self) -> int:
        """The number of columns after the transform."""
        return len(self.names) if self.in_time else self.n_columns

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

    def read(self, data: Any) -> Dataset:
        """The map's columns of any input, not yet transformed, read as the training data was."""
        if self.sequential or self._needs_sequences(data):
            return self.read_sequences(data)
        if self.roles and _is_tabular(data):
            return read_vectors(data, self.columns, **self.roles)
        return as_vectors(data, self.columns)

    def read_rows(self, data: Any) -> Dataset:
        """Like `read`, for results by row: a table's rows stay in the order that it has them."""
        if not self._needs_sequences(data):
            return as_vectors(data, self.columns)
        sequences = self.read_sequences(data)
        if _is_tabular(data):
            sequences.require_table_order("results by row", "use the map's assign")
        return sequences

    def read_sequences(self, data: Any, **roles: Any) -> Sequences:
        """Like `read`, where rows that nothing cuts into sequences count as one.

        ``roles`` are keywords of `read_sequences` that take the place of the training data's.
        """
        if _is_tabular(data):
            inherited = {role: value for role, value in self.roles.items() if role != "id"}
            optional = [role for role in inherited.get("optional", ()) if role not in roles]
            roles = inherited | roles | {"optional": optional}
        return read_sequences(data, columns=self.columns, **roles)

    def _needs_sequences(self, data: Any) -> bool:
        if self.in_time or comes_as_sequences(data) or ("audio" in self.roles and is_path(data)):
            return True
        # For a map of one column, a flat array, or a list of longer ones, can only be series.
        if self.n_columns != 1 or is_path(data):
            return False
        if isinstance(data, list | tuple):
            return np.size(data[:1]) > 1 or (self.sequential and np.ndim(data[:1]) == 1)
        return self.sequential and getattr(data, "ndim", None) == 1

    def apply(self, data: Dataset) -> Dataset:
        """Transform a data set that has the map's columns."""
        if data.n_columns != self.n_columns:
            # The second half is the wording that scikit-learn's own checks look for.
            raise InputError(
                f"the data is not as wide as the map: X has {data.n_columns} features, "
                f"but Map is expecting {self.n_columns} features as input"
            )
        if not self.in_time and self.spread is None:
            return data
        return replace(
            data,
            blocks=data.blocks.map(self.apply_to_block),
            n_columns=self.width,
            columns=self.names if self.columns else None,
        )

    def apply_to_block(self, block: Block) -> Block:
        """Transform one block."""
        values = block.values
        if not isinstance(values, np.ndarray):
            if not self.in_time and not np.any(self.centre):
                scaled = values.copy()
                scaled.data /= 1 if self.spread is None else self.spread[scaled.indices]
                return replace(block, values=scaled)
            values = values.toarray()
        orders = [values]
        for _ in range(self.differences):
            steps = np.diff(orders[-1], axis=0, prepend=orders[-1][:1])
            steps[0 if block.starts is None else block.starts[:-1]] = 0
            orders.append(steps)
        if self.dynamics:
            orders += self.dynamics.of(values, block.starts)
        return replace(block, values=self.to_map_units(np.hstack(orders)).astype(values.dtype))

    def to_map_units(self, vectors: np.ndarray) -> np.ndarray:
        """Standardize vectors that already have their differences."""
        return vectors if self.spread is None else (vectors - self.centre) / self.spread

    def to_user_units(self, vectors: np.ndarray) -> np.ndarray:
        """Undo the standardization."""
        return vectors if self.spread is None else vectors * self.spread + self.centre

    def to_header(self) -> dict[str, Any]:
        """The transform as values that JSON can hold."""
        return {
            name: value.tolist() if isinstance(value, np.ndarray) else value
            for name, value in asdict(self).items()
        }

    @classmethod
    def from_header(cls, header: dict[str, Any]) -> InputTransform:
        """The inverse of `to_header`."""
        kinds: dict[str, Any] = {"columns": tuple, "centre": np.array, "spread": np.array}
        kinds["dynamics"] = lambda fields: Dynamics(**fields)
        return cls(
            **{
                name: kinds[name](value) if name in kinds and value is not None else value
                for name, value in header.items()
            }
        )


def comes_as_sequences(data: Any) -> bool:
    """Whether the data is a list or an array of ``(frames, columns)`` arrays."""
    if isinstance(data, list | tuple):
        return len(data) > 0 and np.ndim(data[0]) == 2
    return getattr(data, "ndim", None) == 3


def _is_tabular(data: Any) -> bool:
    return is_path(data) or is_frame(data)


def _is_sparse(block: Block) -> bool:
    return not isinstance(block.values, np.ndarray)
