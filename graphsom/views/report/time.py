"""The timeline, the alarms and the graph of states, as values for the page's script."""

import numpy as np
import pandas as pd
import pyarrow as pa

from graphsom.data.dataset import starts_of
from graphsom.data.sequences import STEPS_IN_A_GAP, paces_and_gaps
from graphsom.views import colours
from graphsom.views.report.packing import Json, significant
from graphsom.views.report.subject import Subject
from graphsom.views.states import StateDrawing, dwell_in_words

_MOST_EXPLAINED = 200


def timeline(subject: Subject) -> Json | None:
    """The times and novelty of the frames, if their nodes are known. Those are with the records."""
    if not subject.of_sequences or subject.stays is None:
        return None
    found: Json = {"clock": _clock(subject)}
    if subject.timeline and subject.timeline.novelty is not None:
        found["novelty"] = significant(subject.timeline.novelty).astype(np.float32)
        found["threshold"] = 1 if subject.models.detector else None
    return found


def time_format(subject: Subject) -> Json:
    """Whether the log's times are dates, times of day or numbers, and their time zone."""
    kind = subject.time_type
    is_time_of_day = pa.types.is_time(kind) or pa.types.is_duration(kind)
    return {"dates": subject.has_dates, "hours": is_time_of_day, "zone": getattr(kind, "tz", None)}


def alarms(subject: Subject) -> list[Json] | None:
    """Each alarm. If the page holds the signal, the strongest have what was expected of it."""
    table = subject.alarms
    if table is None:
        return None
    found: list[Json] = [{**row, "columns": [*row["columns"]]} for row in table.to_dict("records")]
    if subject.timeline and subject.holds_values:
        for number in table.score.nlargest(_MOST_EXPLAINED).index:
            found[number]["expected"] = np.column_stack(subject.timeline.expected(number)).T.ravel()
    return found


def segments(subject: Subject) -> Json | None:
    """The stays in each state, column by column."""
    if (table := subject.segments) is None:
        return None
    return {n: table[n].to_numpy(float) for n in ("sequence", "state", "frames", "start", "stop")}


def states(subject: Subject) -> Json | None:
    """The states in the log that is shown, or else in training, and how they are drawn."""
    if (finder := subject.models.finder) is None:
        return None
    table, transitions = subject.states
    drawing = StateDrawing(finder, table.share, transitions)
    discs = pd.DataFrame({"name": finder.state_names, "traits": table.traits}).assign(
        share=table.share.fillna(0),
        trainingShare=finder.states_.share.fillna(0),
        dwell=table.apply(dwell_in_words, axis=1),
        centre=drawing.centres.round(3).tolist(),
        radius=drawing.radii.round(3),
        colour=drawing.colours,
        ink=[*map(colours.ink_on, drawing.colours)],
    )
    changes = drawing.changes.assign(curve=drawing.curves.round(3).tolist())
    return {"all": discs.to_dict("records"), "changes": changes.to_dict("records")}


def _clock(subject: Subject) -> Json | None:
    """The times of some frames, between which time is linear, and the frames that follow a gap."""
    starts = starts_of(subject.tables["sequences"]["frames"].to_numpy())
    if subject.timeline and subject.timeline.clock:
        times = subject.timeline.clock[0]
        frames = np.arange(len(times))
    elif not subject.timeline and "start" in (visits := subject.intervals("visits")):
        frames, times = _with_last_frames(visits, starts)
    else:
        return None
    steps, is_knot = np.diff(times) / np.diff(frames), np.ones(len(times), bool)
    is_knot[1:-1] = np.abs(np.diff(steps)) > 4e-16 * np.abs(times).max()
    paces, after_gaps = paces_and_gaps(times, starts, frames)
    return {
        "frames": frames[is_knot].astype(np.float64),
        "times": times[is_knot],
        "gaps": after_gaps.astype(np.float64),
        "step": np.nan_to_num(np.median(paces)),
        "exact": subject.timeline is not None,
    }


def _with_last_frames(visits: pd.DataFrame, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The frame and time at the start of each visit, and at the end of those before a gap.

    A store lacks the time of an end, so it is estimated from the usual time step.
    """
    times, lengths = visits.start.to_numpy(), visits.frames.to_numpy()
    firsts, goes_on = starts_of(lengths)[:-1], np.diff(visits.sequence) == 0
    paces = np.nan_to_num(paces_and_gaps(times, starts, firsts)[0])
    ends = times + (lengths - 1) * paces
    is_last = np.append(~goes_on | (times[1:] - ends[:-1] > STEPS_IN_A_GAP * paces[:-1]), True)
    frames, kept = np.unique(np.r_[firsts, (firsts + lengths - 1)[is_last]], return_index=True)
    return frames, np.r_[times, ends[is_last]][kept]
