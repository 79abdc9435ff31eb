"""The timeline, the alarms and the graph of states, as values for the page's script."""

import numpy as np
import pandas as pd
import pyarrow as pa

from graphsom.data.dataset import starts_of
from graphsom.views import colours
from graphsom.views.report.packing import Json, significant
from graphsom.views.report.subject import Subject
from graphsom.views.states import dwell_in_words, lay_out_states
from graphsom.views.timeline import as_numbers

_MOST_EXPLAINED = 200


def timeline(subject: Subject) -> Json | None:
    """The times, states and novelty of the frames. Their nodes are with the records."""
    segments, given = subject.segments, subject.timeline
    if not subject.of_sequences or (subject.stays is None and segments is None):
        return None
    found: Json = {"clock": _clock(subject)}
    if segments is not None:
        found["stateStarts"] = starts_of(segments["frames"].to_numpy()).astype(np.float64)
        found["states"] = segments["state"].to_numpy().astype(np.int32)
    if given and given.novelty is not None:
        found["novelty"] = significant(given.novelty).astype(np.float32)
        found["threshold"] = 1 if subject.models.detector else None
    return found


def alarms_of(subject: Subject) -> pd.DataFrame | None:
    """With their ``start`` and ``stop``, and the id of their ``sequence``."""
    if subject.timeline:
        return subject.timeline.alarms
    if subject.models.detector is None or subject.records is None:
        return None
    if "alarms" not in subject.tables:
        return pd.DataFrame()
    table = _with_plain_times(subject.tables["alarms"]).to_pandas()
    return table.assign(sequence=subject.records["id"].take(table.sequence.to_numpy()).to_pylist())


def alarms(subject: Subject) -> list[Json] | None:
    """Each alarm. If the page holds the signal, the strongest have what was expected of it."""
    table = alarms_of(subject)
    if table is None or table.empty:
        return None if table is None else []
    (starts, are_dates), (stops, _) = (as_numbers(pa.array(table[n])) for n in ("start", "stop"))
    table = table.assign(
        start=starts,
        stop=stops,
        dates=are_dates,
        sequence=table.sequence.astype(str),
        columns=table["columns"].map(list),
    )
    found: list[Json] = table.to_dict("records")
    if subject.timeline and subject.holds_values:
        for number in table.score.nlargest(_MOST_EXPLAINED).index:
            found[number]["expected"] = np.column_stack(subject.timeline.expected(number)).T.ravel()
    return found


def states(subject: Subject) -> Json | None:
    """The states as they were found in training, and how they are drawn."""
    if (finder := subject.models.finder) is None:
        return None
    drawing, table = lay_out_states(finder), finder.states_
    discs = table[["traits"]].assign(
        share=table.share.fillna(0),
        dwell=table.apply(dwell_in_words, axis=1),
        centre=drawing.centres.round(3).tolist(),
        radius=drawing.radii.round(3),
        colour=drawing.colours,
        ink=[*map(colours.ink_on, drawing.colours)],
    )
    changes = drawing.changes.assign(curve=drawing.curves.round(3).tolist())
    return {"all": discs.to_dict("records"), "changes": changes.to_dict("records")}


def _with_plain_times(table: pa.Table) -> pa.Table:
    """With ``start`` and ``stop``, which a store names ``start_value`` if they are no instants."""
    return table.rename_columns([name.removesuffix("_value") for name in table.column_names])


def _clock(subject: Subject) -> Json | None:
    """The times of some frames, between which time is linear. A store has those of the stays."""
    if subject.timeline:
        if subject.timeline.clock is None:
            return None
        times, are_dates = subject.timeline.clock
        is_knot = np.ones(len(times), bool)
        is_knot[1:-1] = np.abs(np.diff(times, 2)) > 1e-15 * np.abs(times).max()
        frames, times = np.flatnonzero(is_knot), times[is_knot]
    else:
        stays = _with_plain_times(subject.tables["visits" if subject.stays else "segments"])
        if "start" not in stays.column_names:
            return None
        times, are_dates = as_numbers(stays["start"])
        frames, times = _with_last_frames(stays, times)
    return {
        "frames": frames.astype(np.float64),
        "times": times,
        "dates": are_dates,
        "exact": subject.timeline is not None,
    }


def _with_last_frames(stays: pa.Table, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The frame and time at the start of each stay, and at the end of each sequence.

    If the store lacks the time of an end, it is estimated from the median time step.
    """
    lengths, sequences = stays["frames"].to_numpy(), stays["sequence"].to_numpy()
    firsts, is_last = starts_of(lengths)[:-1], np.append(np.diff(sequences) > 0, True)
    paces = (np.diff(times) / lengths[:-1])[~is_last[:-1]]
    ends = times + (lengths - 1) * (np.median(paces) if len(paces) else 0)
    ends = as_numbers(stays["stop"])[0] if "stop" in stays.column_names else ends
    frames, kept = np.unique(np.r_[firsts, (firsts + lengths - 1)[is_last]], return_index=True)
    return frames, np.r_[times, ends[is_last]][kept]
