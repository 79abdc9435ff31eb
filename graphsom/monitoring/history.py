"""What a monitor has seen: its machines, their closed alarms, and their past stays in states."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from graphsom.errors import InputError
from graphsom.monitoring.feed import Event, Time, as_times
from graphsom.monitoring.portions import Name, Portion

ALARM_COLUMNS = ("sequence", "start", "stop", "score", "kind", "columns")
_KEPT = {
    "close": ("id", *ALARM_COLUMNS, "first_row", "last_row"),
    "segment": ("sequence", "start", "stop", "state", "first_row", "last_row"),
}
_TYPES = {"id": "Int64", "state": "Int64", "score": float, "first_row": int, "last_row": int}


@dataclass
class History:
    """The events that ended an alarm or a stay, column by column.

    ``names`` has each machine's name under its text, which is what events go by. ``clock`` is that
    of every `Feed`, and ``accepted`` has ids.
    """

    ended: dict[str, dict[str, list[Any]]] = field(
        default_factory=lambda: {kind: {name: [] for name in own} for kind, own in _KEPT.items()}
    )
    names: dict[str, Name] = field(default_factory=dict)
    clock: Time | None = None
    accepted: list[int] = field(default_factory=list)

    def check_clock(self, clock: Time | None, needs_dates: bool) -> None:
        """Refuse times that cannot be compared with the earlier ones."""
        if self.names and _kind_of(clock) != _kind_of(self.clock):
            raise InputError(
                f"these frames have {_kind_of(clock)}, and earlier ones had {_kind_of(self.clock)}"
            )
        if needs_dates and isinstance(clock, int | float):
            raise InputError("the frames' times are plain numbers, so give adapt in frames")

    def add_machine(self, portion: Portion) -> None:
        """Take note of the machine of its first portion."""
        self.clock = self.clock if self.names else portion.clock
        self.names[str(portion.name)] = portion.name

    def add(self, event: Event) -> None:
        """Keep an event, if it is of a kind that is kept."""
        for name, column in self.ended.get(event["event"], {}).items():
            column.append(event[name])

    def table(
        self, events: Sequence[Event], columns: Sequence[str], kind: str = ""
    ) -> pd.DataFrame:
        """Some events as users see them, after all the kept ones of this kind."""
        table = {}
        for name in columns:
            kept = self.ended[kind][name] if kind else []
            values = kept + [event.get(name) for event in events]
            if name in ("start", "stop"):
                table[name] = pd.Series(as_times(np.array(values), self.clock))
            else:
                values = [self.names[key] for key in values] if name == "sequence" else values
                table[name] = pd.Series(values, dtype=_TYPES.get(name, object))
        return pd.DataFrame(table).infer_objects()

    def tables(
        self, alarms: list[Event], stays: list[Event], n_rows: list[int]
    ) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
        """The alarms, the segments and the machines, with these that have not ended yet."""
        numbers = {name: number for number, name in enumerate(self.names.values())}
        found = []
        for kind, events in (("close", alarms), ("segment", stays)):
            table = self.table(events, _KEPT[kind], kind)
            table["closed"] = table.index < len(table) - len(events)
            table["frames"] = table.pop("last_row") - table.first_row + 1
            # One number that puts the rows of all machines in order.
            machine = table.sequence.map(numbers).astype(int)
            table["place"] = machine * 2**40 + table.pop("first_row")
            found.append(table.sort_values("place", kind="stable", ignore_index=True))
        told, segments = found
        stay = pd.merge_asof(told[["place"]], segments.assign(first=segments.place), on="place")
        told["accepted"] = told.id.isin(self.accepted).astype(bool)
        told["state"] = stay.state.where(stay.place < stay["first"] + stay.frames)
        machines = pd.DataFrame({"id": [*self.names.values()], "frames": n_rows})
        return told.drop(columns="place"), segments.drop(columns=["place", "closed"]), machines

    def stored(self) -> dict[str, Any]:
        """The fields, in the form that is quickest to save."""
        return vars(self) | {"ended": {kind: pa.table(own) for kind, own in self.ended.items()}}

    @classmethod
    def restored(cls, stored: Mapping[str, Any]) -> History:
        """The inverse of `stored`."""
        tables = {kind: stored["ended"][kind].select(own) for kind, own in _KEPT.items()}
        return cls(**{**stored, "ended": {kind: own.to_pydict() for kind, own in tables.items()}})


def _kind_of(clock: Time | None) -> str:
    if isinstance(clock, pd.Timestamp):
        return f"times {'with' if clock.tz else 'without'} a zone"
    if isinstance(clock, pd.Timedelta):
        return "durations"
    return "no times" if clock is None else "numbers as times"
