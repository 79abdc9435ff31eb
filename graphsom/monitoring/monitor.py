"""A detector in service: the alarms and states of many machines, while their frames arrive."""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from datetime import timedelta
from itertools import pairwise
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd

from graphsom.data.schema import Schema, find_columns, require_columns
from graphsom.engine import one_blas_thread
from graphsom.errors import InputError, listed, quoted, warn
from graphsom.io.times import as_gap, exceeds
from graphsom.monitoring.detector import AnomalyDetector
from graphsom.monitoring.feed import Event, Feed, as_times
from graphsom.monitoring.history import ALARM_COLUMNS, History
from graphsom.monitoring.live_states import Decoding
from graphsom.monitoring.machine import MAX_NEW, Machine, Shared
from graphsom.monitoring.portions import Name, Portion, read_portions
from graphsom.monitoring.state_finder import StateFinder
from graphsom.settings import NONE, TEXT, check, check_settings, instance_of, whole_number
from graphsom.training.base import Estimator
from graphsom.typing import SequencesLike

# The frames of so many of the latest alarms are kept, so that those can be accepted.
_EXCERPTS = 64
_ROWS_AT_ONCE = 2**15
_DURATION = TEXT | instance_of(timedelta)


class Monitor(Estimator):
    """Online anomaly detection: takes frames as they come, and tells of alarms and states.

    A gross fault opens an alarm within five frames, and longer windows then refine it. Once closed,
    the alarms are those of `AnomalyDetector.alarms` on the whole log, however its frames were
    portioned. A `Store` saves a monitor whole, so that it goes on where it stopped.

    Parameters
    ----------
    detector
        A fitted `AnomalyDetector`. The monitor never changes it.
    finder
        A fitted `StateFinder` of some or all of the same columns, to follow the states too.
    adapt
        To follow a normal that moves: a duration such as "7D", or a number of frames. Each machine
        then learns from its frames that raise no alarm, and from an alarm that has lasted so long.
        By default nothing is learned, so that slow wear never becomes normal.

    Attributes
    ----------
    muted : list
        The sensors that `mute` has silenced.
    notes : dict
        Plain values of your own, such as a position in a queue. They are saved with the monitor.

    Examples
    --------
    >>> import numpy as np
    >>> log = np.sin(np.arange(6000) / 8) + np.random.default_rng(0).normal(0, 0.05, 6000)
    >>> live = Monitor(AnomalyDetector().fit(log[:4000]))
    >>> len(live.push(log[4000:]))
    0
    >>> live.push([50.0] * 5)[["event", "id", "kind"]].values.tolist()
    [['open', 1, 'level']]
    """

    detector: Annotated[AnomalyDetector, instance_of(AnomalyDetector)]
    finder: Annotated[StateFinder | None, NONE | instance_of(StateFinder)]
    adapt: Annotated[str | timedelta | int | None, NONE | whole_number(1) | _DURATION]

    def __init__(
        self,
        detector: AnomalyDetector,
        finder: StateFinder | None = None,
        adapt: str | timedelta | int | None = None,
    ) -> None:
        self.detector, self.finder, self.adapt = detector, finder, adapt
        check_settings(self)
        self.muted: list[str] = []
        self.notes: dict[str, Any] = {}
        self._machines: dict[str, Machine] = {}
        self._history, self._excerpts = History(), dict[int, list[np.ndarray]]()
        scorer, names = detector._scorer(), [*detector.column_names]
        decoding = finder and Decoding(
            *finder._decoding(), require_columns(finder.column_names, names, "the detector")
        )
        self._shared = Shared(scorer, scorer, names, decoding, self._frames_to_adapt(adapt))
        # The monitor itself cuts at a gap, which may lie between two pushes.
        roles = dict(detector.schema.roles)
        self._max_gap = roles.pop("max_gap", None)
        self._schema = replace(detector.schema, roles=roles)
        self._event_columns = ["event", "id", *ALARM_COLUMNS, *["state"] * bool(finder)]
        self._no_events = self._named(self._history.table([], self._event_columns))

    def push(
        self, frames: SequencesLike | Mapping[str, object], sequence: Name | None = None
    ) -> pd.DataFrame:
        """Take the next frame or frames. If they are refused, the monitor is as it was.

        Frames whose times show that they have been seen already are passed over, with a warning.
        After time stamps that ran ahead, the frames with the right times start a new sequence.

        Parameters
        ----------
        frames
            Anything that the detector takes, or for one frame a dict or a list.
        sequence
            The column that tells machines apart, if training had none or another. For frames
            without such a column, the name of their machine.

        Returns
        -------
        DataFrame
            A row for each ``event``, with an ``id`` and the columns of `AnomalyDetector.alarms`.
            An alarm has one "open", then any "update", and one "close", all under one id. "state"
            tells that the ``state`` has begun, and "adapted" that a change has become normal.
        """
        portions = read_portions(frames, self._schema, sequence)
        for portion in portions:
            self._history.check_clock(portion.clock, needs_dates=not _is_count(self.adapt))
        events, n_seen = [], 0
        with one_blas_thread():
            for portion in portions:
                if (key := str(portion.name)) not in self._machines:
                    self._machines[key] = Machine(self._shared, Feed(clock=portion.clock))
                    self._history.add_machine(portion)
                if (gap := self._machines[key].feed.gap_with(portion.times)) is not None:
                    events += self._go_back(key, gap)
                is_new = self._machines[key].feed.are_new(portion.values, portion.times)
                n_seen += len(is_new) - int(np.count_nonzero(is_new))
                events += self._take(key, portion, is_new)
        if n_seen:
            warn(f"passing over {n_seen:,} frames that are no later than those already seen")
        return self._events(events)

    def finish(self) -> pd.DataFrame:
        """End every machine's log, so that all alarms close. This gives events, as `push` does."""
        with one_blas_thread():
            return self._events([e for key in self._machines for e in self._step(key, True)])

    @property
    def alarms(self) -> pd.DataFrame:
        """All alarms so far, with their ``id``, and whether each is ``closed`` and ``accepted``.

        With a finder, each also has the ``state`` in which it began, once that is known.
        """
        table = self.history()[0].drop(columns="frames")
        return self._named(table) if self.finder else table.drop(columns="state")

    @property
    def segments(self) -> pd.DataFrame:
        """All stays in a state so far, as in `StateFinder.segments`. The last ones still go on."""
        return self._named(self.history()[1][["sequence", "start", "stop", "state"]])

    def accept(self, alarm_id: int) -> pd.DataFrame:
        """Make what an alarm saw normal for its machine. Any other fault still raises an alarm.

        If the alarm is open, its machine's alarms close now, and the events tell of that.
        Only the latest 64 alarms can be accepted, as the frames of older ones are not kept.
        """
        rows, events = self.alarms.query("id == @alarm_id"), []
        if rows.empty:
            raise InputError(f"there is no alarm with the id {quoted(alarm_id)}")
        alarm, key = rows.iloc[0], str(rows.sequence.iloc[0])
        if not alarm.closed:
            events = self._step(key, is_end=True)
        if alarm_id not in self._excerpts:
            raise InputError(
                f"the frames of alarm {alarm_id} are no longer kept; "
                "give them to partial_fit ('graphsom learn')"
            )
        values, marks = self._excerpts[alarm_id]
        self._machines[key].learn(values, marks, is_accepted=True)
        self._history.accepted.append(int(alarm_id))
        if alarm.kind == "new":
            self.mute(alarm["columns"][0])
        return self._events(events)

    def mute(self, sensor: str, undo: bool = False) -> None:
        """Judge every machine as if this column were not logged, or with ``undo`` no longer so."""
        names = self._shared.names
        known = [*dict.fromkeys([*names, *(name.partition("=")[0] for name in names)])]
        if (at := find_columns([str(sensor)], known)[0]) is None:
            raise InputError(f"there is no sensor {quoted(sensor)}; there are {listed(known, 20)}")
        self.muted = [name for name in self.muted if name != known[at]] + [known[at]] * (not undo)
        self._renew_scorers()

    def partial_fit(self, X: SequencesLike, y: None = None) -> Self:
        """Learn that this log is normal for every machine, by `AnomalyDetector.partial_fit`."""
        self.detector = copy(self.detector).partial_fit(X)
        self._renew_scorers()
        return self

    def history(self) -> tuple[pd.DataFrame, ...]:
        """The tables of all alarms, segments and machines, and of the latest gaps."""
        machines = [*self._machines.items()]
        told = [a.told | {"sequence": key} for key, m in machines for a in m.open_alarms()]
        stays = [m.states.stay | {"sequence": key} for key, m in machines if m.states.stay]
        n_rows = [machine.feed.n_rows for _, machine in machines]
        tables = self._history.tables([each for each in told if "id" in each], stays, n_rows)
        gaps = [
            {"sequence": key, "start": start, "stop": stop}
            for key, machine in machines
            for start, stop in machine.feed.gaps.reshape(-1, 2).tolist()
        ]
        return *tables, self._history.table(gaps, ("sequence", "start", "stop"))

    def stored(self) -> dict[str, Any]:
        machines = {key: machine.stored() for key, machine in self._machines.items()}
        state = self.muted, self.notes, self._shared.names, self._shared.n_ids, self._excerpts
        return {"state_": state, "machines_": machines, "history_": self._history.stored()}

    def check_stored(self) -> None:
        shared, stored = self._shared, self.__dict__
        self.muted, self.notes, shared.names, shared.n_ids, self._excerpts = stored.pop("state_")
        self._history = History.restored(stored.pop("history_"))
        self._machines = {
            key: Machine.restored(shared, plain) for key, plain in stored.pop("machines_").items()
        }
        self._renew_scorers()

    def set_params(self, **settings: Any) -> Self:
        """Change ``adapt``, from the next frame on. The models cannot be changed."""
        if settings.keys() != {"adapt"}:
            raise InputError("of a monitor's settings, only adapt can be changed")
        check("adapt", adapt := settings["adapt"], self._allowed["adapt"])
        self._shared.adapt, self.adapt = self._frames_to_adapt(adapt), adapt
        return self

    @property
    def schema(self) -> Schema:
        """What the frames are read as."""
        return self._schema

    def _frames_to_adapt(self, adapt: object) -> int:
        if _is_count(adapt):
            return int(str(adapt or 0))
        try:
            duration = pd.Timedelta(as_gap(str(adapt)))
        except InputError:
            raise InputError(
                f"adapt must be a duration such as '7D' or a number of frames, not {adapt!r}"
            ) from None
        if not self.detector.interval_:
            raise InputError("the training log had no times, so give adapt in frames")
        return max(1, round(duration.value / self.detector.interval_))

    def _take(self, key: str, portion: Portion, is_new: np.ndarray) -> list[Event]:
        """Give a machine the new rows of a portion. A gap beyond ``max_gap`` ends its sequence."""
        machine, rows, events = self._machines[key], np.flatnonzero(is_new), []
        values, cuts = self._renumbered(portion) if portion.new else portion.values, set()
        if self._max_gap and portion.times is not None:
            since_last = np.append(machine.feed.last, portion.times[rows])
            times = as_times(since_last, portion.clock).values
            cuts = {*np.flatnonzero(exceeds(times[:-1], times[1:], self._max_gap)).tolist()}
        borders = sorted({*cuts, *range(0, len(rows), _ROWS_AT_ONCE), len(rows)})
        for first, stop in pairwise(borders):
            events += self._step(key, is_end=True) if first in cuts else []
            times = None if portion.times is None else portion.times[rows[first:stop]]
            machine.feed.extend(values[rows[first:stop]], times, self._shared.scorer)
            events += self._step(key, is_end=False)
        return events

    def _go_back(self, key: str, gap: int) -> list[Event]:
        """End a machine's sequence, and set its clock back to the start of a gap."""
        events = self._step(key, is_end=True)
        feed = self._machines[key].feed
        before, latest = as_times(np.array([feed.gaps[gap], feed.last]), feed.clock)
        feed.last, feed.gaps = feed.gaps[gap].item(), feed.gaps[:gap]
        warn(f"the clock has gone back from {latest}, so the log goes on after {before}")
        return events

    def _renumbered(self, portion: Portion) -> np.ndarray:
        """The values with a column for each new category that the monitor has ever met."""
        names, width = self._shared.names, self.n_features_in_
        values, new = portion.values, portion.new
        if unmet := [name for name in new if name not in names][: width + MAX_NEW - len(names)]:
            names += unmet
            self._renew_scorers()
        every = np.c_[values[:, :width], np.zeros((len(values), len(names) - width))]
        for name, column in zip(new, values[:, width:].T, strict=True):
            every[column > 0, names.index(name) if name in names else -1] = 1
        return every

    def _step(self, key: str, is_end: bool) -> list[Event]:
        """A machine's next events. Those that end something go into the history."""
        events = [*self._machines[key].step(is_end)]
        for event in events:
            event["sequence"] = key
            self._history.add(event)
            if event["event"] == "close":
                self._excerpts[int(event["id"])] = event.pop("excerpt")
                self._excerpts = dict([*self._excerpts.items()][-_EXCERPTS:])
        return [event for event in events if event["event"] != "segment"]

    def _events(self, events: list[Event]) -> pd.DataFrame:
        if not events:
            return self._no_events.copy(deep=False)
        return self._named(self._history.table(events, self._event_columns))

    def _named(self, table: pd.DataFrame) -> pd.DataFrame:
        return self.finder.with_state_names(table) if self.finder else table

    def _renew_scorers(self) -> None:
        shared = self._shared
        shared.scorer = self.detector._scorer(shared.names)
        shared.muted = shared.scorer.without(
            at
            for at, name in enumerate(shared.names)
            if name in self.muted or name.partition("=")[0] in self.muted
        )
        for machine in self._machines.values():
            machine.renew_scorer()


def _is_count(adapt: object) -> bool:
    return adapt is None or str(adapt).isdecimal()
