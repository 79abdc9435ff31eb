"""The layout of the graph of a log's states. The plots and the report share this."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

import graphsom as gs
from graphsom.views import colours

_POINTS = 24


class StateDrawing(NamedTuple):
    """Discs on the unit circle, with y down, and a curve from rim to rim for each change."""

    centres: np.ndarray
    radii: np.ndarray
    colours: list[str]
    changes: pd.DataFrame
    curves: np.ndarray


def lay_out_states(
    finder: gs.StateFinder, shares: pd.Series | None = None, counts: np.ndarray | None = None
) -> StateDrawing:
    """Each state is followed clockwise by its likeliest successor, so a cycle reads as a ring.

    ``shares`` and ``counts`` are those of another log. The states keep their places in every log.
    """
    counts, count = finder.transitions_ if counts is None else counts, finder.n_states_
    order = [0]
    while len(order) < count:
        left = [state for state in range(count) if state not in order]
        order.append(left[finder.transitions_[order[-1], left].argmax()])
    angles = 2 * np.pi * np.argsort(order) / count - np.pi / 2 * (count == 2)
    centres = np.c_[np.sin(angles), -np.cos(angles)] * (count > 1)
    sizes = (finder.states_.share if shares is None else shares).fillna(0).to_numpy()
    largest = min(0.34, 0.6 * np.sin(np.pi / max(count, 2)))
    radii = largest * (0.5 + 0.5 * np.sqrt(sizes / sizes.max()))

    sources, targets = np.nonzero(counts)
    starts, ends = centres[sources], centres[targets]
    # A curve keeps to its left, outside the ring, so that the way back shows too.
    bends = (starts + ends) / 2 + 0.16 * (ends - starts)[:, ::-1] * (1, -1)
    lengths = np.hypot(*(ends - starts).T)
    along = np.linspace(radii[sources] / lengths, 1 - (radii[targets] + 0.03) / lengths, _POINTS)
    along = along[..., None]
    curves = (1 - along) ** 2 * starts + 2 * along * (1 - along) * bends + along**2 * ends
    changes = pd.DataFrame(
        {"source": sources, "target": targets, "count": counts[sources, targets]}
    )
    return StateDrawing(centres, radii, colours.of_groups(count), changes, curves.swapaxes(0, 1))


def dwell_in_words(state: pd.Series) -> str:
    """The mean length of a stay in one row of ``states_``."""
    if not isinstance(state.dwell_time, pd.Timedelta):
        return f"{np.nan_to_num(state.dwell_frames):,.0f} frames"
    seconds = state.dwell_time.total_seconds()
    units = {"days": 86400, "h": 3600, "min": 60}
    name = next((name for name, length in units.items() if seconds >= 2 * length), "s")
    return f"{seconds / units.get(name, 1):.3g} {name}"
