"""Kohonen's online rule, with lanes across the nodes."""

import math
from typing import Any, NamedTuple

import numpy as np

from graphsom.kernels.compiler import inline, lean_kernel
from graphsom.kernels.lanes import bits, fma, load, lowest_bit, min_across, splat, store, where
from graphsom.kernels.panels import PANEL, measure_panel

_TAYLOR = tuple(1 / math.factorial(power) for power in reversed(range(14)))


class Neighbourhood(NamedTuple):
    """The lattice, and the shape of the pull on it.

    Squared distances on the lattice come from ``table`` if it has rows. Otherwise they come from
    the positions in the panels ``axes``, which wrap at ``periods``.
    """

    axes: np.ndarray
    periods: np.ndarray
    table: np.ndarray
    bubble: bool


@inline
def _exp(x: Any) -> Any:
    """Compute eˣ for x ≤ 0 as the 1024th power of a short series, to about twelve digits."""
    small, value = max(x, -230.0) * (1 / 1024), splat(0.0, PANEL)
    for coefficient in _TAYLOR:
        value = fma(value, small, coefficient)
    for _ in range(10):
        value *= value
    return where(x > -230.0, value, 0.0)  # As in the batch rule, nothing pulls below 1e-100.


@inline
def _squared_gaps(around: Neighbourhood, winner: int, p: int, spare: np.ndarray) -> Any:
    """Measure on the lattice from the winner to the nodes of a panel."""
    if len(around.table):
        for lane in range(PANEL):
            spare[lane] = around.table[winner, min(p * PANEL + lane, len(around.table) - 1)]
        return load(spare, 0, PANEL)
    squares = splat(0.0, PANEL)
    for axis in range(around.axes.shape[1]):
        own = around.axes[winner // PANEL, axis, winner % PANEL]
        gap = abs(load(around.axes, (p, axis), PANEL) - own)
        gap = min(gap, around.periods[axis] - gap)
        squares = fma(gap, gap, squares)
    return squares


@lean_kernel
def pull_towards(
    rows: np.ndarray,
    rates: np.ndarray,
    sigmas: np.ndarray,
    panels: np.ndarray,
    metric: int,
    scale: float,
    around: Neighbourhood,
    spare: np.ndarray,
    errors: np.ndarray,
) -> None:
    """Move the panels towards each scaled row in turn, and note its distance from its winner."""
    for step in range(len(rows)):
        row, sigma = rows[step], sigmas[step]
        winner, errors[step] = 0, np.inf
        for p in range(len(panels)):
            distances = measure_panel(row, panels[p], metric, scale)
            least = min_across(distances)
            if least < errors[step]:
                winner, errors[step] = p * PANEL + lowest_bit(bits(distances == least)), least

        for p in range(len(panels)):
            squares = _squared_gaps(around, winner, p, spare)
            if around.bubble:
                pull = where(squares <= (sigma + 1e-9) ** 2, splat(1.0, PANEL), 0.0)
            else:
                pull = _exp(squares * max(-0.5 / sigma**2, -1e300))
            share = min(pull * rates[step], 1.0)
            for column in range(len(row)):
                if not math.isnan(row[column]):
                    w = load(panels, (p, column), PANEL)
                    store(panels, (p, column), fma(share, row[column] - w, w))
