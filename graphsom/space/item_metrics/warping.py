"""Distance between sequences of frames, by dynamic time warping."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from graphsom.data.items import Items, as_items, objects
from graphsom.data.names import quoted
from graphsom.data.sequences import Sequences, as_sequences, read_sequences
from graphsom.errors import InputError
from graphsom.space.dtw import Packed, Warping
from graphsom.space.item_metrics.base import ItemMetric


@dataclass(frozen=True)
class WarpingDistance(ItemMetric):
    """`dtw_distances` in one of its forms. The other fields say how to read new sequences."""

    name = "dtw"
    form: str = "symmetric"
    n_columns: int = 1
    columns: list[str] | None = None
    roles: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def for_items(cls, items: Items, option: str | None) -> Self:
        first = cls()._frames(items, 0)
        keys = ("sequence", "order", "max_gap", "audio", "optional")
        roles = {key: items.roles[key] for key in keys if key in items.roles}
        columns = None if items.columns is None else list(items.columns)
        return cls(Warping(option or cls.form).form, first.shape[1], columns, roles)

    def prepare(self, data: Any) -> Items:
        if isinstance(data, str | os.PathLike) or (self.roles and hasattr(data, "dtypes")):
            data = read_sequences(data, columns=self.columns, **self.roles)
        items = as_items(as_sequences(data, self.columns) if isinstance(data, Sequences) else data)
        every = [self._frames(items, position) for position in range(len(items))]
        for position, frames in enumerate(every):
            if frames.shape[1] != self.n_columns:
                raise InputError(
                    f"sequence {quoted(items.ids[position])} has {frames.shape[1]} columns, "
                    f"and {self.n_columns} are expected"
                )
        return replace(items, values=objects(every))

    def index(self, targets: Items) -> Packed:
        return Packed.of_arrays(targets.values.tolist())

    def seconds_per_pair(self, items: Items) -> float:
        return 1e-10 * (sum(map(len, items)) / len(items)) ** 2 * (self.n_columns + 4)

    def measure(self, items: Items, index: Packed) -> np.ndarray:
        return Warping(self.form).between(self.index(items), index)

    def _frames(self, items: Items, position: int) -> np.ndarray:
        try:
            frames = np.asarray(items[position])
        except ValueError:
            frames = np.asarray(None)
        if frames.ndim not in (1, 2) or frames.dtype.kind not in "biuf":
            raise self.unsuitable(items, position, "sequences of frames")
        if not frames.size:
            raise InputError(f"sequence {quoted(items.ids[position])} has no frames")
        frames = frames.reshape(len(frames), -1)
        if np.isinf(frames).any() or np.isnan(frames).all(axis=1).any():
            raise InputError(
                f"sequence {quoted(items.ids[position])} has a frame that is infinite or missing"
            )
        return frames
