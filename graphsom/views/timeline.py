"""What models find in sequences, frame by frame. The plots and the report share this.

Frames are numbered on from one sequence to the next.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from graphsom.data.dataset import RowInfo, dense, joined
from graphsom.data.sequences import Sequences
from graphsom.engine import require_memory
from graphsom.errors import InputError
from graphsom.map.map import Map
from graphsom.monitoring.detector import AnomalyDetector
from graphsom.monitoring.frame_view import FrameView
from graphsom.monitoring.state_finder import StateFinder
from graphsom.store.placement import time_column
from graphsom.training.base import Estimator

Model = Map | Estimator
Kind = TypeVar("Kind")

_LEAST_MARGIN, _MOST_EXPECTED = 30, 600


class Expected(NamedTuple):
    """The band of two deviations either way, as ``(frames, columns)``, at some frames."""

    frames: np.ndarray
    low: np.ndarray
    high: np.ndarray


def fitted_models(given: Model | Sequence[Model]) -> list[Model]:
    """One model or several, as a list."""
    models = list(given) if isinstance(given, Sequence) else [given]
    if not models:
        raise InputError("there is no model to show")
    for model in models:
        if not (isinstance(model, Model) and model.named_maps()):
            raise InputError(
                f"the {type(model).__name__} has no map to show; is it a fitted model?"
            )
    beside = [type(model) for model in models[1:]]
    for kind in beside:
        if kind not in (StateFinder, AnomalyDetector) or [*map(type, models)].count(kind) > 1:
            raise InputError(
                "only one StateFinder and one AnomalyDetector can join the first model"
            )
    return models


def one_of_kind(models: Sequence[Model], kind: type[Kind]) -> Kind | None:
    """The model of this class, if there is one."""
    return next((model for model in models if isinstance(model, kind)), None)


def as_numbers(times: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, bool]:
    """Times as numbers, and whether these are instants, in milliseconds since 1970 in UTC."""
    [(name, column)] = time_column("time", times).items()
    if name != "time":
        return np.asarray(column, np.float64), False
    return np.asarray(column.cast(pa.timestamp("us"), safe=False).cast(pa.int64())) / 1000, True


@dataclass(frozen=True, eq=False)
class Timeline:
    """Sequences, and the models that look at them."""

    models: list[Model]
    log: Sequences

    @cached_property
    def values(self) -> np.ndarray:
        """The signal, as ``(frames, columns)``."""
        size = 24 * self.log.n_rows * self.log.n_columns
        require_memory(size, f"a timeline of {self.log.n_rows:,} frames", "show a part of them")
        return dense(joined(self.log.blocks.gather())[0])

    @property
    def names(self) -> tuple[str, ...]:
        """The names of its columns."""
        return self.log.columns or tuple(f"x{number}" for number in range(self.log.n_columns))

    @cached_property
    def times(self) -> pa.Array | None:
        """The order value of each frame, if the log has any."""
        return RowInfo.concatenate(self.log.row_info().gather()).times

    @cached_property
    def states(self) -> np.ndarray | None:
        """The state of each frame, by a state finder."""
        finder = one_of_kind(self.models, StateFinder)
        return None if finder is None else np.asarray(finder.predict(self.log))

    @property
    def detector(self) -> AnomalyDetector | None:
        """The one model that raises alarms, above a novelty of 1."""
        return one_of_kind(self.models, AnomalyDetector)

    @cached_property
    def novelty(self) -> np.ndarray | None:
        """The score of each frame: a detector's, or else that of the first model's one map."""
        scorer = self.detector or self.models[0].named_maps().get(None)
        return None if scorer is None else np.concatenate(scorer.novelty(self.log).frames)

    @cached_property
    def alarms(self) -> pd.DataFrame | None:
        """`AnomalyDetector.alarms`, with the ``first`` frame and the number of ``frames``."""
        if self.detector is None:
            return None
        table, starts = self.detector.alarms(self.log), self.log.starts
        sequences = pd.Index(self.log.ids).get_indexer(table.sequence)
        every = None if self.times is None else as_numbers(self.times)[0]

        def frames_at(end: str) -> np.ndarray:
            if every is None or not len(table):
                return starts[sequences] + table[end].to_numpy(np.int64)
            times, is_stop = as_numbers(pa.array(table[end]))[0], end == "stop"
            own = (every[starts[number] : starts[number + 1]] for number in sequences)
            found = [
                each.searchsorted(time, "right" if is_stop else "left")
                for each, time in zip(own, times, strict=True)
            ]
            return starts[sequences] + found - is_stop

        firsts = frames_at("start")
        return table.assign(first=firsts, frames=frames_at("stop") - firsts + 1)

    def expected(self, number: int) -> Expected:
        """What the detector expected of the columns that an alarm blames, in it and around it."""
        assert self.detector is not None
        assert self.alarms is not None
        first, length, blamed = self.alarms.loc[number, ["first", "frames", "columns"]]
        starts, margin = self.log.starts, max(_LEAST_MARGIN, length // 2)
        sequence = starts.searchsorted(first, "right") - 1
        since, until = np.clip([first - margin, first + length + margin], *starts[sequence:][:2])
        frames = np.unique(np.linspace(since, until - 1, _MOST_EXPECTED).round().astype(np.int64))
        own = self.detector.column_names
        taken = (
            [*map(self.names.index, own)] if self.log.columns and set(own) <= {*self.names} else ...
        )
        mean, deviation = FrameView(self.detector).expected(
            self.values[frames][:, taken], [*map(own.index, blamed)]
        )
        return Expected(frames, mean - 2 * deviation, mean + 2 * deviation)

    def by_interest(self) -> list[int]:
        """The columns, with first those that strong alarms blame and those that mark states."""
        named: list[str] = []
        if self.alarms is not None:
            named += self.alarms.sort_values("score", ascending=False)["columns"].explode().tolist()
        if finder := one_of_kind(self.models, StateFinder):
            named += finder.states_["columns"].explode().tolist()
        ranked = dict.fromkeys([*named, *self.names])
        return [self.names.index(name) for name in ranked if name in self.names]
