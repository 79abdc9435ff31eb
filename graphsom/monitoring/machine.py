"""The alarms of one machine of a monitor, as events, and how the machine adapts."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from graphsom.data.dataset import Block
from graphsom.monitoring.alarms import MAX_PAUSE, Run, runs_of_chunk
from graphsom.monitoring.feed import Event, Feed
from graphsom.monitoring.lessons import check_lessons, joined, lesson
from graphsom.monitoring.live_states import Decoding, StateTracker
from graphsom.monitoring.logs import Tail
from graphsom.monitoring.scoring import Lessons, Scorer, delay_of, max_gap
from graphsom.monitoring.tracking import STANDING, Alarm, Tracker, described
from graphsom.settings import require

MAX_NEW = 64
"""So many new categories are told apart. Any further one goes by the last one's name."""
# Single frames are looked at in fours, which spreads the cost of a look.
_STEP = 4
# A lesson is taken from at most so many frames.
_MEMORY = 4096
# An adapting machine takes this many lessons in the time that it has to adapt.
_LESSONS = 8
# Normal has moved if the median frame outside the alarms scores above this.
_MOVED = 0.3


@dataclass
class Shared:
    """What a monitor's machines have in common.

    ``names`` has the detector's columns and then the new categories. ``muted`` is the ``scorer``
    without the muted columns. ``adapt`` is in frames, or 0.
    """

    scorer: Scorer
    muted: Scorer
    names: list[str]
    decoding: Decoding | None
    adapt: int = 0
    n_ids: int = 0

    @property
    def n_names(self) -> int:
        """How many columns an alarm may blame."""
        return len(self.scorer.scaling.centre) + MAX_NEW


@dataclass
class Machine:
    """One sequence of a monitor.

    Attributes
    ----------
    lessons
        What this machine alone has been taught.
    stepped
        The number of frames that there were at the last step.
    spans
        The first and last frame of each alarm that has lately closed.
    """

    shared: Shared
    feed: Feed = field(default_factory=Feed)
    tracker: Tracker = field(default_factory=Tracker)
    states: StateTracker = field(default_factory=StateTracker)
    lessons: Lessons = field(default_factory=dict)
    stepped: int = 0
    spans: list[tuple[int, int]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.tracker.scored = self.tracker.scored or [0] * len(self.shared.scorer.looks)
        self.renew_scorer()

    def stored(self) -> dict[str, Any]:
        """The machine's own fields, as plain values."""
        parts = {
            "feed": vars(self.feed),
            "tracker": asdict(self.tracker),
            "states": vars(self.states),
        }
        return parts | {"lessons": self.lessons, "stepped": self.stepped, "spans": self.spans}

    @classmethod
    def restored(cls, shared: Shared, plain: dict[str, Any]) -> Machine:
        """The inverse of `stored`. It checks all that reaches a kernel."""
        feed, tracker = Feed(**plain["feed"]), Tracker.restored(plain["tracker"])
        check_lessons(plain["lessons"], shared.scorer)
        shape = len(feed.positions), len(shared.scorer.scaling.centre) + 2
        require(not shape[0] or feed.rows.shape == shape, "a machine's rows do not fit")
        states, lessons = StateTracker(**plain["states"]), plain["lessons"]
        return cls(shared, feed, tracker, states, lessons, plain["stepped"], plain["spans"])

    def renew_scorer(self) -> None:
        """Combine the detector with this machine's lessons and the muted columns."""
        base, muted = self.shared.scorer, self.shared.muted
        self._taught = replace(base, lessons=joined(base.lessons, self.lessons))
        self._scorer = self._taught.without(muted.muted) if self.lessons else muted

    def learn(
        self, values: np.ndarray, marks: np.ndarray, is_accepted: bool, latest: int = 0
    ) -> bool:
        """Take a `lesson` from some frames, and say whether there was anything to learn."""
        block = Block(values, starts=np.array([0, len(values)]))
        if new := lesson(self._taught, block, marks, is_accepted, latest):
            self.lessons = joined(self.lessons, new)
            self.renew_scorer()
        return bool(new)

    def step(self, is_end: bool = False) -> Iterator[Event]:
        """Score what is due. At the end everything is, and the next row starts a new sequence."""
        feed, scorer, adapt = self.feed, self._scorer, self.shared.adapt
        if not len(feed.rows):
            return
        # Another row may yet fall on the last tick of the clock.
        stop = int(feed.positions[-1]) + (is_end or not feed.is_timed(scorer))
        if stop < self.stepped + _STEP and not is_end:
            return
        if self.shared.decoding:
            yield from self.states.advance(self.shared.decoding, feed, is_end)
        tail, period = feed.tail(scorer), max(adapt // _LESSONS, STANDING)
        # Lessons come at fixed frames, so that nothing depends on how the rows were portioned.
        for at in range((self.stepped // period + 1) * period, stop + 1, period) if adapt else ():
            yield from self._advance(part := tail.until(at), self._limits(part, is_urgent=True))
            yield from self._adapt(part, max(period, scorer.longest))
        tail, self.stepped = tail.until(stop), stop
        limits = [stop] * len(scorer.looks) if is_end else self._limits(tail, is_urgent=False)
        yield from self._advance(tail, limits, is_end)
        if is_end:
            self.feed = Feed(last=feed.last, clock=feed.clock, n_rows=feed.n_rows, gaps=feed.gaps)
            self.tracker, self.stepped, self.spans = Tracker([0] * len(limits)), 0, []
        else:
            self._forget()

    def open_alarms(self) -> list[Alarm]:
        """The alarms that may still grow, but for echoes."""
        every = (alarm for tracker in self.tracker.with_inner() for alarm in tracker.alarms)
        return [alarm for alarm in every if not alarm.is_echo]

    def _limits(self, tail: Tail, is_urgent: bool) -> list[int]:
        """How far each look can score. Unless urgent, long windows wait for enough new frames."""
        gap, width = max_gap(self._scorer.longest), len(self._scorer.scaling.centre)
        # The frames of a short gap are interpolated once it has ended.
        in_gap = np.isnan(tail.values[: -gap - 2 : -1, :width]).argmin(axis=0).max()
        settled, limits = (tail.stop - int(in_gap)) * (tail.stop > gap), []
        for look, scored in zip(self._scorer.looks, self.tracker.scored, strict=True):
            ready = settled - delay_of(look.longest) + max_gap(look.longest)
            enough = 1 if is_urgent or look.longest == 1 else max(look.longest // 2, 16)
            limits.append(ready if ready - scored >= enough else scored)
        return limits

    def _advance(self, tail: Tail, limits: list[int], is_end: bool = False) -> Iterator[Event]:
        """Advance the tracker, and tell what has changed.

        Of a tracker's alarms only one has an id, and it speaks for the later ones, since longer
        windows may yet join them. So every id opens once and closes once.
        """
        complete = self.tracker.advance(self._scorer, tail, self.shared.n_names, limits, is_end)
        self.spans += [(alarm.run.first, alarm.run.last) for alarm in complete]
        for alarm in complete:
            yield from (event for event in self._tell(alarm, []) if event["event"] == "open")
            yield alarm.told | {"event": "close", "excerpt": self._excerpt(tail, alarm.run)}
        for tracker in self.tracker.with_inner():
            if (alarms := tracker.alarms) and not alarms[0].is_echo:
                at = next((at for at, alarm in enumerate(alarms) if "id" in alarm.told), 0)
                yield from self._tell(alarms[at], alarms[at + 1 :])
            for alarm in alarms:
                alarm.told |= self.feed.start_of(alarm.run.first)

    def _tell(self, alarm: Alarm, later: list[Alarm]) -> Iterator[Event]:
        """Bring ``told`` up to date, with an event if the alarm is new or has changed notably."""
        before, runs = dict(alarm.told), [each.run for each in (alarm, *later)]
        alarm.told |= self.feed.start_of(alarm.run.first) | described(runs, self.shared.names)
        alarm.told |= self.feed.stop_of(runs[-1].last) | {"parts": len(runs)}
        if "id" not in before:
            self.shared.n_ids += 1
            alarm.told["id"] = self.shared.n_ids
            yield alarm.told | {"event": "open"}
        elif _gist(alarm.told) != _gist(before) or len(runs) > before["parts"]:
            yield alarm.told | {"event": "update"}

    def _excerpt(self, tail: Tail, run: Run) -> list[np.ndarray]:
        """The frames and the marks from which an alarm is learned, if it is accepted later."""
        reach, around = self._scorer.longest, lambda first, last: first <= run.first <= last
        numbers, marks = self._marked(tail, run.first - reach, run.last + 1 + reach, around)
        marks[(marks > 0) & ((numbers < run.first) | (numbers > run.last))] = 0
        return [tail.values[numbers - tail.first], marks]

    def _marked(
        self, tail: Tail, since: int, until: int, is_learned: Callable[[int, int], bool]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of some frames, and marks that are -1 in the alarms not to be learned."""
        numbers = np.arange(max(since, until - _MEMORY, tail.first), min(until, tail.stop))
        marks = np.ones(len(numbers), np.int8)
        for first, last in self.spans + [(a.run.first, a.run.last) for a in self.open_alarms()]:
            marks[(first <= numbers) & (numbers <= last) & (not is_learned(first, last))] = -1
        return numbers, marks

    def _adapt(self, tail: Tail, n_latest: int) -> Iterator[Event]:
        """If normal has moved, learn the latest frames, but not the alarms that have not lasted."""
        scorer, adapt = self._scorer, self.shared.adapt
        lasted = [each for each in self.open_alarms() if each.run.last - each.run.first >= adapt]
        # Frames that the long windows have not reached may yet alarm, unless they do already.
        until = tail.stop if lasted else self.tracker.scored[-1]
        since = until - max(adapt, scorer.margin)
        numbers, marks = self._marked(tail, since, until, lambda first, last: last - first >= adapt)
        if not (is_learned := marks[-n_latest:] > 0).any():
            return
        latest = [*tail.chunks(since := until - len(is_learned), until, scorer.margin)]
        score = float(np.median(scorer.scores_of(latest, is_ranked=False)[is_learned]))
        values = tail.values[numbers - tail.first]
        has_moved = lasted or score > _MOVED
        if has_moved and self.learn(values, marks, False, 0 if lasted else n_latest):
            lowered = replace(scorer, threshold=scorer.threshold * max(score, _MOVED) / 2)
            runs = (r for part in latest for r in runs_of_chunk(part, lowered, self.shared.n_names))
            change = described([lasted[0].run if lasted else reduce(add, runs)], self.shared.names)
            change |= self.feed.start_of(since) | self.feed.stop_of(until - 1) | {"score": score}
            yield change | {"event": "adapted", "id": lasted[0].told.get("id") if lasted else None}

    def _forget(self) -> None:
        """Let go of the rows that no score, state or lesson will need."""
        feed, final = self.feed, self.tracker.scored[-1]
        firsts = [alarm.run.first for alarm in self.tracker.alarms]
        oldest = min(final - STANDING - 2 * MAX_PAUSE, final - self.shared.adapt, *firsts)
        frame = max(oldest, final - _MEMORY) - self._scorer.margin * 9 // 8
        if self.shared.decoding:
            frame = min(frame, self.states.first_needed(self.shared.decoding, feed))
        if frame > feed.positions[0] + STANDING:
            feed.forget(frame)
            self.spans = [span for span in self.spans if span[1] >= frame]


def _gist(told: Event) -> tuple[object, ...]:
    """What must change for an update. The end of an alarm moves with every frame, and is none."""
    return told["kind"], {*told["columns"]}, int(np.log2(told["score"]))
