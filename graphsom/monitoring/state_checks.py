"""Measures that tell whether groups of frames are states, or only the phases of a cycle."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from graphsom.data.dataset import starts_of
from graphsom.data.sequences import stay_starts
from graphsom.monitoring.decoding import Trajectory, inverse_frequencies

_PAIRS = 2**15


def stays_per_state(states: np.ndarray, starts: np.ndarray) -> float:
    """The effective number of stays of the median state. Short ones count little beside long."""
    stays = stay_starts(states, starts)
    squares = np.bincount(states[stays[:-1]], np.diff(stays) ** 2)
    return float(np.median(np.bincount(states) ** 2 / squares))


def is_periodic(states: np.ndarray, starts: np.ndarray) -> bool:
    """Whether most stays last within a tenth of their state's median time, as phases do."""
    stays = stay_starts(states, starts)
    # A stay at either end of a sequence may have gone on beyond it.
    is_whole = ~np.isin(stays[:-1], starts) & ~np.isin(stays[1:], starts)
    lengths = pd.Series(np.log(np.diff(stays)[is_whole]))
    medians = lengths.groupby(states[stays[:-1][is_whole]]).transform("median")
    return bool(is_whole.any() and (lengths - medians).abs().median() <= 0.1)


def residual_dependence(
    states: np.ndarray, starts: np.ndarray, trajectories: Sequence[Trajectory]
) -> float:
    """How much a best matching unit (BMU) tells of later ones in its stay, given the state.

    It is the logarithm of how much more or less often the BMU comes again soon than anywhere in
    the state, on the median map. For a true hidden Markov model it is 0.
    """
    borders, rng = stay_starts(states, starts), np.random.default_rng(0)
    stays = np.repeat(np.arange(len(borders) - 1), np.diff(borders))
    reach = int(np.median(np.diff(borders))) // 4
    firsts, lags = rng.integers(len(states), size=_PAIRS), rng.integers(reach + 1, size=_PAIRS)
    by_state, counts = np.argsort(states, kind="stable"), np.bincount(states)
    anywhere = by_state[starts_of(counts)[states[firsts]] + rng.integers(counts[states[firsts]])]
    found: list[float] = []
    for trajectory in (each for each in trajectories if each.window.length <= reach):
        length, bmus, every = trajectory.window.length, trajectory.bmus, np.arange(len(states))
        before, after = (
            stays.take(every + by, mode="clip") for by in (-(length // 2), length // 2)
        )
        is_inside = (before == after) & (bmus >= 0)
        soon = np.minimum(firsts + length + lags, len(bmus) - 1)
        seconds = np.stack([soon, anywhere])
        is_pair = is_inside[firsts] & is_inside[seconds] & (abs(seconds - firsts) >= length)
        is_pair[0] &= stays[firsts] == stays[soon]
        # A map with only so few independent windows is overfitted. The first map is used anyway.
        if is_pair[0].mean() * len(bmus) >= (600 * length if found else 20):
            histograms = trajectory.at(is_inside).histograms(states[is_inside])
            weights = inverse_frequencies(histograms.mean(axis=0))
            again = (bmus[firsts] == bmus[seconds]) * weights[bmus[firsts]]
            found.append(abs(np.diff(np.log(again.mean(axis=1, where=is_pair) + 1e-3)).item()))
    return float(np.median(found)) if found else np.inf
