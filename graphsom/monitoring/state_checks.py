"""Whether groups of frames are states, and not a cycle's phases or the course of a slow column."""

import numpy as np
import pandas as pd

from graphsom.data.dataset import starts_of
from graphsom.data.sequences import stay_starts
from graphsom.monitoring.decoding import Walks, node_shares, rarity
from graphsom.space.windows import Frames, Window

_PAIRS = 2**15


def has_strayed(states: np.ndarray, frames: Frames, pair: tuple[int, int]) -> bool:
    """Whether a column is slow, and none jumps between two states by more than it wanders."""
    means, errors, memories = [], [], []
    for values in (frames.values[states == state] for state in pair):
        parts = np.array([part.mean(axis=0) for part in np.array_split(values, 8)])
        means.append(values.mean(axis=0))
        # From one part to the next, so that a trend within a state does not count.
        errors.append(np.square(np.diff(parts, axis=0)).mean(axis=0) / 2 / len(parts))
        memories.append(len(values) * errors[-1] / (values.var(axis=0) + 1e-12))
    apart, error = means[1] - means[0], np.sqrt(np.sum(errors, axis=0) + 1e-14)
    # A trend that is weak beside the noise passes for a step, but does not jump at the border.
    glides = (np.abs(apart) > 3 * error) & (_jumps(states, frames, pair) * apart < 0.6 * apart**2)
    is_slow = (np.mean(memories, axis=0) > 5) | glides
    return bool(is_slow.any() and (glides | (np.abs(apart) < 7 * error)).all())


def _jumps(states: np.ndarray, frames: Frames, pair: tuple[int, int]) -> np.ndarray:
    """How far each column jumps from one state to another, by a line through the stay either side.

    It is NaN if they never meet.
    """
    stays, jumps, weights = stay_starts(states, frames.starts), [], []
    meetings = [
        (first, border, stop)
        for first, border, stop in zip(stays, stays[1:], stays[2:], strict=False)
        if {states[first], states[border]} == {*pair} and min(border - first, stop - border) > 2
    ]
    for first, border, stop in meetings:
        # A wave rises and falls within each stay, so only the nearer half shows how it glides.
        if len(meetings) > 2:
            first, stop = (first + border) // 2, (border + stop + 1) // 2
        before, after = (
            np.polyfit(at - border, frames.values[at], 1)[1]
            for at in (np.arange(first, border), np.arange(border, stop))
        )
        jumps.append(after - before if states[first] == pair[0] else before - after)
        weights.append(min(border - first, stop - border))
    return np.average(jumps, axis=0, weights=weights) if jumps else np.array(np.nan)


def stays_a_state(states: np.ndarray, starts: np.ndarray) -> float:
    """Over how many stays the median state is spread. Beside long ones, a flicker is nothing."""
    stays = stay_starts(states, starts)
    squares = np.bincount(states[stays[:-1]], np.diff(stays) ** 2)
    return float(np.median(np.bincount(states) ** 2 / squares))


def leftover(states: np.ndarray, frames: Frames, walks: Walks, n_nodes: dict[Window, int]) -> float:
    """How much a node still tells of later ones in the same stay, once the state is known.

    It is the logarithm of how much more or less often the node comes again soon than anywhere in
    the state, on the median map: 0 for a true hidden Markov model.
    """
    starts, rng = stay_starts(states, frames.starts), np.random.default_rng(0)
    stays = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    reach = int(np.median(np.diff(starts))) // 4
    firsts, lags = rng.integers(len(states), size=_PAIRS), rng.integers(reach + 1, size=_PAIRS)
    by_state, counts = np.argsort(states, kind="stable"), np.bincount(states)
    anywhere = by_state[starts_of(counts)[states[firsts]] + rng.integers(counts[states[firsts]])]
    found: list[float] = []
    for window, nodes in walks.items():
        if window.length > reach:
            continue
        every, half = np.arange(len(nodes)), window.length // 2
        is_inside = stays.take(every - half, mode="clip") == stays.take(every + half, mode="clip")
        is_inside &= nodes >= 0
        soon = np.minimum(firsts + window.length + lags, len(nodes) - 1)
        seconds = np.stack([soon, anywhere])
        count = is_inside[firsts] & is_inside[seconds] & (abs(seconds - firsts) >= window.length)
        count[0] &= stays[firsts] == stays[soon]
        # A map whose windows fit only so often has learned them by heart. The first will do.
        if count[0].mean() * len(nodes) >= (600 * window.length if found else 20):
            shares = node_shares(nodes[is_inside], states[is_inside], n_nodes[window])
            weights = rarity(shares.mean(axis=0))
            again = (nodes[firsts] == nodes[seconds]) * weights[nodes[firsts]]
            found.append(abs(np.diff(np.log(again.mean(axis=1, where=count) + 1e-3)).item()))
    return float(np.median(found)) if found else np.inf


def is_clockwork(states: np.ndarray, starts: np.ndarray) -> bool:
    """Whether most stays last within a tenth of their state's usual time, as phases do."""
    stays = stay_starts(states, starts)
    # A stay at either end of a sequence may have gone on beyond it.
    is_whole = ~np.isin(stays[:-1], starts) & ~np.isin(stays[1:], starts)
    lengths = pd.Series(np.log(np.diff(stays)[is_whole]))
    usual = lengths.groupby(states[stays[:-1][is_whole]]).transform("median")
    return bool(is_whole.any() and (lengths - usual).abs().median() <= 0.1)
