"""What models find in sequences, frame by frame. The plots and the report share this.

Frames are numbered on from one sequence to the next.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from graphsom.data.dataset import RowInfo, dense, joined, starts_of
from graphsom.data.sequences import Sequences, stay_starts
from graphsom.engine import require_memory
from graphsom.monitoring.frame_view import FrameView
from graphsom.store.placement import as_numbers
from graphsom.views.models import Models

_LEAST_MARGIN, _MOST_EXPECTED, _REACH = 30, 600, 20_000
# In these collective anomalies, each single frame may look normal.
_COLLECTIVE_KINDS = ("shape", "order", "more noise", "less noise", "frozen")


class Expected(NamedTuple):
    """What a detector expected at some ``frames``. The other arrays are ``(frames, columns)``.

    ``low`` and ``high`` are two standard deviations from the mean. ``usual`` is the most similar
    normal stretch nearby, or NaN if there is none.
    """

    frames: np.ndarray
    low: np.ndarray
    high: np.ndarray
    usual: np.ndarray


class Timeline:
    """Sequences, and the models that are applied to them.

    Attributes
    ----------
    values, names
        The signal, as ``(frames, columns)``, and the names of its columns.
    frames, clock
        The label and order value of each frame, if the log has them, and the latter `as_numbers`.
    """

    def __init__(self, models: Models, log: Sequences) -> None:
        size = 24 * log.n_rows * log.n_columns
        require_memory(size, f"a timeline of {log.n_rows:,} frames", "show a part of them")
        self.models, self.log = models, log
        self.values = dense(joined(log.blocks.gather()).values)
        unnamed = tuple(f"x{number}" for number in range(log.n_columns))
        self.names = log.columns or (models.detector.column_names if models.detector else unnamed)
        self.frames = RowInfo.concatenate(log.row_info().gather())
        self.clock = None if self.frames.times is None else as_numbers(self.frames.times)

    @cached_property
    def states(self) -> np.ndarray | None:
        """The state of each frame, by a state finder."""
        finder = self.models.finder
        return None if finder is None else np.asarray(finder.predict(self.log))

    def runs(self, by_frame: np.ndarray, name: str) -> pd.DataFrame:
        """The ``sequence``, ``first`` frame and number of ``frames`` of each stay in one value."""
        borders = stay_starts(by_frame, self.log.starts)
        stays = {name: by_frame[borders[:-1]], "first": borders[:-1], "frames": np.diff(borders)}
        return self.timed(pd.DataFrame(stays))

    def timed(self, stretches: pd.DataFrame) -> pd.DataFrame:
        """With the number of each one's ``sequence``, and its ``start`` and ``stop`` as numbers."""
        first, starts = stretches["first"].to_numpy(), self.log.starts
        ends = np.stack([first, first + stretches.frames - 1])
        sequence = starts.searchsorted(first, "right") - 1
        start, stop = self.clock[0][ends] if self.clock else ends - starts[sequence]
        return stretches.assign(sequence=sequence, start=start, stop=stop)

    @cached_property
    def novelty(self) -> np.ndarray | None:
        """The score of each frame: a detector's, or else that of the first model's one map."""
        scorer = self.models.detector or self.models.one_map
        return None if scorer is None else np.concatenate(scorer.novelty(self.log).frames)

    @cached_property
    def alarms(self) -> pd.DataFrame | None:
        """`AnomalyDetector.alarms`, `timed`, with the ``first`` frame and number of ``frames``."""
        if self.models.detector is None:
            return None
        table = self.models.detector._alarm_table(self.log).rename_columns({"first_row": "first"})
        return self.timed(table.to_pandas())

    def expected(self, number: int) -> Expected:
        """What the detector expected of the columns that caused an alarm, in and around it."""
        detector = self.models.detector
        assert detector is not None
        assert self.alarms is not None
        first, length, sequence = self.alarms.loc[number, ["first", "frames", "sequence"]]
        starts, margin = self.log.starts, max(_LEAST_MARGIN, length // 2)
        since, until = np.clip([first - margin, first + length + margin], *starts[sequence:][:2])
        frames = np.unique(np.linspace(since, until - 1, _MOST_EXPECTED).round().astype(np.int64))
        own = detector.column_names
        # A detector without names takes the columns as they stand.
        is_named = detector.schema.columns is not None
        places = [*map(self.names.index, own)] if is_named else [*range(len(own))]
        columns = [own.index(name) for name in self.alarms["columns"][number] if name in own] or [0]
        mean, deviation = FrameView(detector).expected(self.values[frames][:, places], columns)
        usual = np.full(mean.shape, np.nan)
        if self.alarms.kind[number] in _COLLECTIVE_KINDS:
            signal = [places[column] for column in columns]
            if (shift := self._closest_normal(since, until, signal)) is not None:
                usual = self.values[frames + shift][:, signal]
        return Expected(frames, mean - 2 * deviation, mean + 2 * deviation, usual)

    def _closest_normal(self, since: int, until: int, columns: list[int]) -> int | None:
        """The offset of the stretch without an alarm that best matches the normal frames here."""
        from scipy.signal import correlate  # Slow to import, and few reports need it.

        assert self.novelty is not None
        near = slice(max(0, since - _REACH), until + _REACH)
        values = self.values[near][:, columns].astype(np.float64)
        is_normal = (self.novelty[near] <= 1) & ~np.isnan(values).any(axis=1)
        own = slice(since - near.start, until - near.start)
        n_abnormal = starts_of(~is_normal)  # Before each frame.
        is_clear = n_abnormal[until - since :] == n_abnormal[: since - until]
        if not is_clear.any():
            return None
        values -= values[is_normal].mean(axis=0)
        values /= values[is_normal].std(axis=0) + 1e-300
        values[~is_normal] = 0
        # The squared distance over the normal frames, less the part that is the same for all.
        costs = correlate(np.square(values).sum(axis=1), is_normal[own].astype(float), "valid")
        costs -= 2 * correlate(values, values[own], "valid")[:, 0]
        return int(np.where(is_clear, costs, np.inf).argmin()) - own.start

    def by_interest(self) -> list[int]:
        """The columns, starting with those that caused strong alarms and those that mark states."""
        named: list[str] = []
        if self.alarms is not None:
            named += self.alarms.sort_values("score", ascending=False)["columns"].explode().tolist()
        if finder := self.models.finder:
            named += finder.states_["columns"].explode().tolist()
        ranked = dict.fromkeys([*named, *self.names])
        return [self.names.index(name) for name in ranked if name in self.names]
