"""From runs of frames to alarms, in a whole log or in one that is still growing.

An alarm that stands must not hide another. So once it has lasted a while, its frames are scored
again without the columns that it blames, and what is found there is an alarm of its own.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, reduce
from itertools import groupby
from operator import add
from typing import Any

import numpy as np
import pyarrow as pa

from graphsom.data.dataset import Block, RowInfo
from graphsom.monitoring.alarms import MAX_PAUSE, Run, runs_of_chunk
from graphsom.monitoring.feed import Event
from graphsom.monitoring.logs import Tail, chunks, interval_table, times_of
from graphsom.monitoring.preparation import rows_around
from graphsom.monitoring.scoring import Scorer, prepared

STANDING = 128
"""After so many frames, an alarm stands."""
# Each alarm within a standing one costs another pass over the frames.
_MAX_DEPTH = 3
_DESCRIPTION = pa.schema({"score": "float64", "kind": "string", "columns": pa.list_(pa.string())})

_without = lru_cache(64)(Scorer.without)


@dataclass
class Alarm:
    """A run, and once it stands, the tracker of the alarms ``within`` it.

    An alarm ``is_echo`` if it was under way when that tracker began. It is then only another side
    of the standing alarm, and is not told. ``told`` is what a monitor last said of the alarm.
    """

    run: Run
    is_echo: bool = False
    within: Tracker | None = None
    told: Event = field(default_factory=dict)


@dataclass
class Tracker:
    """The alarms of one sequence that may still grow.

    Attributes
    ----------
    scored
        For each of `Scorer.looks`, the first frame that it has not scored.
    aside, depth, since
        Within a standing alarm: the columns that are left out, how many alarms stand around, and
        the first frame to score.
    """

    scored: list[int] = field(default_factory=list)
    alarms: list[Alarm] = field(default_factory=list)
    aside: tuple[int, ...] = ()
    depth: int = 0
    since: int = 0

    @classmethod
    def restored(cls, plain: dict[str, Any]) -> Tracker:
        """The inverse of `dataclasses.asdict`."""
        tracker = replace(cls(**plain), alarms=[])
        for alarm in plain["alarms"]:
            within = alarm["within"] and cls.restored(alarm["within"])
            tracker.alarms.append(Alarm(**alarm | {"run": Run(**alarm["run"]), "within": within}))
        return tracker

    def add(self, runs: Iterable[Run]) -> None:
        """Join runs with each other and with the alarms, wherever only a short pause parts them."""
        joined: list[Alarm] = []
        for alarm in sorted([*self.alarms, *map(Alarm, runs)], key=lambda each: each.run.first):
            if joined and alarm.run.first - joined[-1].run.last <= MAX_PAUSE:
                joined[-1].run += alarm.run
                joined[-1].told = joined[-1].told or alarm.told
            else:
                alarm.is_echo = self.depth > 0 and alarm.run.first < self.since + MAX_PAUSE
                joined.append(alarm)
        self.alarms = joined

    def advance(
        self, scorer: Scorer, tail: Tail, n_names: int, limits: Sequence[int], is_end: bool
    ) -> list[Alarm]:
        """Take each look up to its limit, and give the alarms that are now complete."""
        own = _without(scorer, self.aside) if self.aside else scorer

        def runs(since: int, until: int, look: int = -1) -> Iterator[Run]:
            for chunk in tail.chunks(since, until, own.looks[look].margin):
                yield from runs_of_chunk(chunk, own, n_names, look)

        # What a later look has scored needs no early one.
        for look in reversed(range(len(limits))):
            if (since := max(self.scored[look:])) < limits[look]:
                self.add(runs(since, limits[look], look))
            self.scored[look] = max(since, limits[look])

        complete: list[Alarm] = []
        alarms, self.alarms, final = self.alarms, [], self.scored[-1]
        for alarm in alarms:
            first, last = alarm.run.first, alarm.run.last
            stands = min(final - 1, last) >= first + STANDING + MAX_PAUSE
            if stands and not alarm.within and self.depth < _MAX_DEPTH:
                blamed = reduce(add, [*runs(first, since := first + STANDING)] or [alarm.run])
                aside = (*self.aside, *blamed.verdict()[1])
                alarm.within = Tracker([since] * len(limits), [], aside, self.depth + 1, since)
            is_over = is_end or last + MAX_PAUSE < final
            (complete if is_over else self.alarms).append(alarm)
            if alarm.within:
                inside = [min(each, last + 1) for each in self.scored]
                complete += alarm.within.advance(scorer, tail, n_names, inside, is_over)
        return [alarm for alarm in complete if not alarm.is_echo]

    def with_inner(self) -> list[Tracker]:
        """This tracker, and all those within its alarms."""
        inner = (alarm.within.with_inner() for alarm in self.alarms if alarm.within)
        return reduce(add, inner, [self])


def described(runs: Sequence[Run], names: Sequence[str]) -> Event:
    """The score, kind and columns of the alarm that some runs make together."""
    verdicts, peak = [run.verdict() for run in runs], max(run.peak for run in runs)
    blamed = dict.fromkeys(names[at] for _, columns in verdicts for at in columns)
    return {"score": peak, "kind": verdicts[0][0], "columns": [*blamed]}


def alarms_of_block(
    part: tuple[Block, RowInfo], scorer: Scorer, names: tuple[str, ...]
) -> pa.Table:
    """A row for each alarm in a block of sequences."""
    frames, positions = prepared(part[0], times_of(part[1].times), scorer)
    starts, found = np.asarray(frames.starts), []
    runs = (r for c in chunks(frames, scorer.margin) for r in runs_of_chunk(c, scorer, len(names)))
    for number, own in groupby(runs, lambda run: starts.searchsorted(run.first, "right")):
        start, stop = starts[number - 1 : number + 1].tolist()
        tracker = Tracker([stop - start] * len(scorer.looks))
        tracker.add(run.moved(-start) for run in own)
        tail = Tail(frames.values[start:stop])
        alarms = tracker.advance(scorer, tail, len(names), tracker.scored, is_end=True)
        found += [alarm.run.moved(start) for alarm in alarms]
    table = pa.Table.from_pylist([described([run], names) for run in found], _DESCRIPTION)
    about = {name: table[name] for name in table.column_names}
    firsts, lasts = np.array([(run.first, run.last) for run in found], int).reshape(-1, 2).T
    return interval_table(*part, *rows_around(positions, firsts, lasts), **about)
