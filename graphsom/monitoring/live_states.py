"""The states of a sequence that is still growing, as `StateFinder.segments` would give them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from graphsom.data.sequences import stay_starts
from graphsom.monitoring.decoding import Decoder
from graphsom.monitoring.feed import Event, Feed
from graphsom.monitoring.logs import Tail, margin_of
from graphsom.monitoring.views import View
from graphsom.space.windows import MAX_GAP, RobustScaling

# Rows are decoded so many at a time, and stay undecided for at most so long, as in an outage.
_STEP, _MAX_UNDECIDED = 32, 2048


class Decoding(NamedTuple):
    """A finder's parts, and the positions of its columns among the detector's."""

    scaling: RobustScaling
    views: list[View]
    decoder: Decoder
    columns: list[int]


@dataclass
class StateTracker:
    """The stay that is under way.

    The three numbers count rows: to the sequence's first, to the first without a state, and to the
    end of the last decoding.
    """

    stay: Event = field(default_factory=dict)
    origin: int = 0
    decided: int = 0
    decoded: int = 0

    def advance(self, decoding: Decoding, feed: Feed, is_end: bool) -> Iterator[Event]:
        """A "state" event for each stay that begins, and a "segment" for each that has ended."""
        (scaling, views, decoder, columns), margin = decoding, margin_of(decoding.views)
        # The longest window reaches a quarter of the margin ahead, and on to the end of a gap.
        until = feed.n_rows - (0 if is_end else margin // 4 + 2 * MAX_GAP)
        if not is_end and until < max(self.decoded + _STEP, self.origin + margin // 4):
            return
        tail, self.decoded = Tail(feed.rows[:, columns], feed.first_row - self.origin), until
        parts = tail.chunks(self.decided - self.origin, until - self.origin, margin)
        costs = np.concatenate([decoder.costs_of(part, scaling, views) for part in parts])
        states = decoder.settled_states(costs, self.stay.get("state"), is_end)
        if len(costs) - len(states) > _MAX_UNDECIDED:
            states = decoder.settled_states(costs, self.stay.get("state"), is_end=True)
        times = feed.times[self.decided - feed.first_row :]
        for first, stop in pairwise(stay_starts(states, np.array([0, len(states)])).tolist()):
            end = {"stop": times[stop - 1].item(), "last_row": self.decided + stop - 1}
            if is_new := (state := int(states[first])) != self.stay.get("state"):
                yield from [self.stay | {"event": "segment"}] if self.stay else ()
                start = {"start": times[first].item(), "first_row": self.decided + first}
                self.stay = {"state": state, **start}
            self.stay |= end
            yield from [self.stay | {"event": "state"}] * is_new
        self.decided += len(states)
        if is_end:
            yield self.stay | {"event": "segment"}
            self.stay, self.origin = {}, feed.n_rows

    def first_needed(self, decoding: Decoding, feed: Feed) -> int:
        """The earliest frame that a later decoding will read."""
        row = self.decided - 2 * margin_of(decoding.views) - feed.first_row
        return int(feed.positions[max(row, 0)])
