"""A log in time: its timeline, one of its alarms, and the graph of its states."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.patches import Circle, FancyArrowPatch
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from graphsom.analysis.clusters import groups_or_own
from graphsom.analysis.inputs import Model, require_fitted
from graphsom.data.sequences import paces_and_gaps, stay_starts
from graphsom.errors import InputError
from graphsom.io.reading import read
from graphsom.monitoring.detector import AnomalyDetector
from graphsom.monitoring.state_finder import StateFinder
from graphsom.settings import check, instance_of, whole_number
from graphsom.typing import SequencesLike
from graphsom.views import colours
from graphsom.views.models import Models
from graphsom.views.plot.axes import add_legend, divided, new_axes
from graphsom.views.plot.columns import Columns, positions_of
from graphsom.views.plot.text import PLAIN, shortened
from graphsom.views.states import StateDrawing, dwell_in_words
from graphsom.views.timeline import Timeline

_DEFAULT_COLUMNS, _MOST_COLUMNS = 6, 30
_BINS, _MOST_BORDERS = 2000, 100
_ALARM_SHADE = colours.ALARM + "33"  # A fifth opaque.


def timeline(
    model: Model | Sequence[Model],
    log: SequencesLike,
    columns: Columns | None = None,
    *,
    ax: Axes | None = None,
) -> list[Axes]:
    """Draw a log's columns, its states, its novelty and its alarms, one above the other.

    A long log is drawn by the least and greatest value of each short stretch, so no spike is lost.

    Parameters
    ----------
    model
        A `StateFinder`, an `AnomalyDetector`, a list of both, or a map. A map's states are its
        clusters or else its communities, and its novelty has no threshold.
    columns
        Names or positions. By default six, starting with those that cause alarms or mark states.
    ax
        A subplot to divide among the rows.

    Returns
    -------
    list of Axes
        Those of each row, which share their time axis.
    """
    found = _read(model, log)
    if columns is None:
        chosen = sorted(found.by_interest()[:_DEFAULT_COLUMNS])
    else:
        chosen = positions_of(columns, found.names, _MOST_COLUMNS, fewest=0)
    groups, noun = found.states, "state"
    if groups is None and (som := found.models.one_map):
        members, names = groups_or_own(som, None)
        groups, noun = members[np.concatenate(som.encode(found.log).paths)], names.name
    heights = [1.0] * len(chosen) + [0.4] * (groups is not None) + [1] * (found.novelty is not None)
    rows = _rows(ax, heights)
    times = _time_axis(found, rows[-1])
    for row, column in zip(rows, chosen, strict=False):
        _draw_signal(row, times, found.values[:, column], found.names[column])
    if groups is not None:
        _draw_stays(rows[len(chosen)], times, groups, noun)
    if found.novelty is not None:
        _draw_signal(rows[-1], times, found.novelty, "novelty")
        rows[-1].set_yscale("symlog", linthresh=1, linscale=0.5)
        rows[-1].yaxis.set_major_formatter("{x:g}")
        rows[-1].set_ylim(0, 1.5 * max(np.nanmax(found.novelty), 1))
    if found.alarms is not None:
        threshold = rows[-1].axhline(1, color=colours.ALARM, lw=0.8, ls="--")
        add_legend(rows[-1], [("threshold", threshold), ("alarm", _ALARM_SHADE)])
        for row in rows:
            _shade(row, times, found.alarms["first"].to_numpy(), found.alarms.frames.to_numpy())
    for row in rows if len(found.log) <= _MOST_BORDERS else ():
        borders, across = times[found.log.starts[1:-1]], row.get_xaxis_transform()
        row.vlines(borders, 0, 1, transform=across, colors=colours.FAINT, lw=0.8)
    if times[-1] > times[0]:
        rows[-1].set_xlim(times[0], times[-1])
        _blank_gaps(rows, times, found.log.starts)
    return rows


def alarm(
    detector: AnomalyDetector,
    log: SequencesLike,
    number: int | None = None,
    *,
    ax: Axes | None = None,
) -> list[Axes]:
    """Draw the columns that caused an alarm, against the values that the detector expected.

    The band is the mean ± two standard deviations of normal frames, given the values of the other
    columns. An anomaly of shape, order or noise may stay within the band, so for those kinds a
    line also shows the most similar normal stretch nearby.

    Parameters
    ----------
    number
        The alarm's row in ``detector.alarms(log)``. By default the strongest.
    ax
        A subplot to divide among the columns.

    Returns
    -------
    list of Axes
        Those of each column.
    """
    check("detector", detector, instance_of(AnomalyDetector))
    found = _read(detector, log)
    if found.alarms is None or found.alarms.empty:
        raise InputError("the log raises no alarm")
    number = int(found.alarms.score.argmax()) if number is None else number
    check("number", number, whole_number(0, len(found.alarms) - 1))
    own, expected = found.alarms.loc[number], found.expected(number)
    rows = _rows(ax, [1.8] * len(own["columns"]))
    times, around = _time_axis(found, rows[-1]), slice(expected.frames[0], expected.frames[-1] + 1)
    at, blue = times[expected.frames], colours.EXPECTED
    for place, (row, name) in enumerate(zip(rows, own["columns"], strict=True)):
        low, high, usual = (each[:, place] for each in expected[1:])
        _draw_signal(row, times[around], found.values[around, found.names.index(name)], name)
        drawn: dict[str, Artist | str] = {
            "measured": row.lines[0],
            "expected": row.fill_between(at, low, high, color=blue, alpha=0.3, lw=0.6),
        }
        if not np.isnan(usual).any():
            [drawn["closest normal stretch"]] = row.plot(at, usual, color=blue, lw=1, zorder=1.5)
        _shade(row, times, np.array([own["first"]]), np.array([own.frames]))
    add_legend(rows[0], [*drawn.items(), ("alarm", _ALARM_SHADE)])
    rows[0].set_title(f"Alarm: {own.kind}, {own.score:.3g} times the threshold")
    return rows


def states(finder: StateFinder, *, ax: Axes | None = None) -> Axes:
    """Draw the graph of states. Larger discs have more frames, and arrows count the changes."""
    check("finder", finder, instance_of(StateFinder))
    require_fitted(finder)
    drawing = StateDrawing(finder, finder.states_.share, finder.transitions_)
    ax = ax or new_axes(6.8, 4.4)
    counts, legend = drawing.changes["count"], []
    for curve, count in zip(drawing.curves, counts, strict=True):
        width = 0.6 + 2.4 * count / counts.max()
        style = {"arrowstyle": "-|>", "mutation_scale": 9 + 3 * width, "lw": width}
        ax.add_patch(FancyArrowPatch(path=Path(curve), color=colours.INK, **style))
        box = {"fc": "white", "ec": "none", "pad": 1.5}
        x, y = curve[len(curve) // 2]
        ax.text(x, y, f"{count:,}", ha="center", va="center", size="small", bbox=box)
    for number, state in finder.states_.iterrows():
        (x, y), colour = drawing.centres[number], drawing.colours[number]
        ax.add_patch(Circle((x, y), drawing.radii[number], color=colour))
        ax.text(x, y, str(number), ha="center", va="center", color=colours.ink_on(colour))
        traits = "".join(f"\n{shortened(trait)}" for trait in state.traits.split(", ")[:2] if trait)
        name = shortened(finder.state_names[number])
        legend.append(
            (f"{name}: {state.share:.0%}, stays of {dwell_in_words(state)}{traits}", colour)
        )
    add_legend(ax, legend, shorten=False)
    ax.set(xlim=(-1.4, 1.4), ylim=(1.4, -1.4), aspect="equal", anchor="W", title="States")
    ax.set_axis_off()
    return ax


def _read(model: Model | Sequence[Model], log: SequencesLike) -> Timeline:
    models = Models(model)
    if models.first.schema.kind not in ("vectors", "sequences"):
        raise InputError("a timeline needs a model of vectors or sequences")
    return Timeline(models, read(log, replace(models.first.schema, kind="sequences")))


def _rows(ax: Axes | None, heights: list[float]) -> list[Axes]:
    rows = divided(ax or new_axes(10, 0.8 + 0.85 * sum(heights)), len(heights), heights)
    for row in rows:
        row.sharex(rows[0])
        row.spines[["top", "right"]].set_visible(False)
        row.tick_params(labelbottom=row is rows[-1], labelsize="small")
        row.margins(x=0)
    return rows


def _time_axis(found: Timeline, ax: Axes) -> np.ndarray:
    """The place of each frame: its time, if times rise throughout, or else its number."""
    times, are_dates = found.clock or (None, False)
    if times is None or (np.diff(times) < 0).any():
        ax.set_xlabel("frame" if len(found.log) == 1 else "frame, sequence after sequence")
        return np.arange(found.log.n_rows)
    if not are_dates:
        return times
    ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=7))
    ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    return (1000 * times).astype("datetime64[us]")


def _draw_signal(ax: Axes, times: np.ndarray, values: np.ndarray, name: str) -> None:
    if len(values) > 2 * _BINS:
        firsts = np.arange(_BINS) * len(values) // _BINS
        ends = np.fmin.reduceat(values, firsts), np.fmax.reduceat(values, firsts)
        times, values = times[firsts].repeat(2), np.column_stack(ends).ravel()
    ax.plot(times, values, color=colours.INK, lw=0.6)
    ax.yaxis.set_major_locator(MaxNLocator(3))
    _name_row(ax, name)


def _draw_stays(ax: Axes, times: np.ndarray, groups: np.ndarray, noun: str) -> None:
    borders = stay_starts(groups, np.array([0, len(groups)]))
    hues = np.resize(colours.of_groups(groups.max() + 1), groups.max() + 1)
    # If there are more stays than can be seen, draw the group at evenly spaced frames.
    if len(borders) > _BINS:
        borders = np.linspace(0, len(groups), _BINS).astype(int)
    edges, own = times[np.minimum(borders, len(times) - 1)], groups[borders[:-1]]
    ax.broken_barh([*zip(edges[:-1], np.diff(edges), strict=True)], (0, 1), fc=hues[own])
    for stay in np.flatnonzero(np.diff(borders) > len(groups) / 70):
        middle, ink = edges[stay] + np.diff(edges)[stay] / 2, colours.ink_on(hues[own[stay]])
        ax.text(middle, 0.45, own[stay], ha="center", va="center", size="small", c=ink, zorder=2)
    ax.set(ylim=(0, 1), yticks=[])
    _name_row(ax, noun)


def _blank_gaps(rows: list[Axes], times: np.ndarray, starts: np.ndarray) -> None:
    """Cover the lines and stays where the log stops. An alarm there still shows."""
    pauses, at = np.diff(times), paces_and_gaps(times.astype(float), starts)[1] - 1
    for row in rows if len(at) else ():
        spans, across = [*zip(times[at], pauses[at], strict=True)], row.get_xaxis_transform()
        row.broken_barh(spans, (0, 1), transform=across, fc=row.get_facecolor(), lw=0, zorder=2.1)


def _name_row(ax: Axes, name: str) -> None:
    ax.set_ylabel(shortened(name), rotation=0, ha="right", va="center", size="small", **PLAIN)


def _shade(ax: Axes, times: np.ndarray, firsts: np.ndarray, lengths: np.ndarray) -> None:
    """Shade the alarms. The outline keeps an alarm of one frame visible."""
    starts, stops = times[firsts], times[firsts + lengths - 1]
    spans, across = [*zip(starts, stops - starts, strict=True)], ax.get_xaxis_transform()
    if spans:
        ax.broken_barh(spans, (0, 1), transform=across, color=_ALARM_SHADE, lw=1, zorder=2.2)
