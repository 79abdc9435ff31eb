"""The layout of the graph of a log's states. The plots and the report share this."""

from __future__ import annotations

import numpy as np
import pandas as pd

import graphsom as gs
from graphsom.views import colours

_POINTS = 24


class StateDrawing:
    """Discs on the unit circle, with y down, and one of ``curves`` for each of the ``changes``.

    Each state is followed clockwise by its likeliest successor, so a cycle reads as a ring.
    ``shares`` and ``counts`` are those of a log. The states keep their places in every log.
    """

    def __init__(self, finder: gs.StateFinder, shares: pd.Series, counts: np.ndarray) -> None:
        order, count = [0], finder.n_states_
        while len(order) < count:
            left = [state for state in range(count) if state not in order]
            order.append(left[finder.transitions_[order[-1], left].argmax()])
        angles = 2 * np.pi * np.argsort(order) / count - np.pi / 2 * (count == 2)
        self.centres = np.c_[np.sin(angles), -np.cos(angles)] * (count > 1)
        sizes, largest = shares.fillna(0).to_numpy(), min(0.34, 0.6 * np.sin(np.pi / max(count, 2)))
        self.radii = largest * (0.5 + 0.5 * np.sqrt(sizes / sizes.max()))
        self.colours = colours.of_groups(count)

        sources, targets = np.nonzero(counts)
        changes = {"source": sources, "target": targets, "count": counts[sources, targets]}
        self.changes, self.curves = pd.DataFrame(changes), self._curves(sources, targets)

    def _curves(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """From rim to rim. A curve keeps to its left, so that the way back shows too."""
        starts, ends, radii = self.centres[sources], self.centres[targets], self.radii
        bends = (starts + ends) / 2 + 0.16 * (ends - starts)[:, ::-1] * (1, -1)
        lengths = np.hypot(*(ends - starts).T)
        first, last = radii[sources] / lengths, 1 - (radii[targets] + 0.03) / lengths
        along = np.linspace(first, last, _POINTS)[..., None]
        curves = (1 - along) ** 2 * starts + 2 * along * (1 - along) * bends + along**2 * ends
        return curves.swapaxes(0, 1)


def dwell_in_words(state: pd.Series) -> str:
    """The mean length of a stay in one row of ``states_``."""
    if not isinstance(state.dwell_time, pd.Timedelta):
        return f"{np.nan_to_num(state.dwell_frames):,.0f} frames"
    seconds = state.dwell_time.total_seconds()
    units = {"days": 86400, "h": 3600, "min": 60}
    name = next((name for name, length in units.items() if seconds >= 2 * length), "s")
    return f"{seconds / units.get(name, 1):.3g} {name}"
