"""Distance between sequences of frames, by dynamic time warping."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from graphsom.data.arrays import comes_from
from graphsom.data.formats.files import is_path
from graphsom.data.formats.frames import is_bare_matrix
from graphsom.data.items import Items, objects
from graphsom.data.names import quoted, require
from graphsom.data.sequences import read_sequences
from graphsom.errors import InputError
from graphsom.space.dtw import Packed, Warping
from graphsom.space.item_metrics.tabular import TabularMetric


@dataclass(frozen=True)
class WarpingDistance(TabularMetric):
    """`dtw_distances` in one of its forms."""

    name = "dtw"
    form: str = "symmetric"
    n_columns: int = 1

    @classmethod
    def for_items(cls, items: Items, option: str | None) -> Self:
        reading = cls.reading_of(items) or {"columns": _names_of(items[0])}
        return cls(Warping(option or cls.form).form, cls()._frames(items, 0).shape[1], **reading)

    def prepare(self, data: Any) -> Items:
        if is_path(data) and not (self.columns or self.roles):
            data = read_sequences(data)
        items = super().prepare(data)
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
        item = items[position]
        if self.columns and (named := _names_of(item)):
            source = f"sequence {quoted(items.ids[position])}"
            item = item.iloc[:, require(self.columns, named, source)]
        try:
            frames = np.asarray(item)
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


def _names_of(item: Any) -> list[str] | None:
    """The columns of a sequence that is a pandas table of its own."""
    is_named = comes_from(item, "pandas") and item.ndim == 2 and not is_bare_matrix(item)
    return list(map(str, item.columns)) if is_named else None
