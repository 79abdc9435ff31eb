"""Whether groups of frames are states, and not a wave's crests, a cycle's phases or a drift."""

import numpy as np
import pandas as pd

from graphsom.data.dataset import starts_of
from graphsom.data.sequences import stay_starts
from graphsom.monitoring.decoding import Walks, node_shares
from graphsom.space.windows import Frames, Window

_PAIRS = 2**15


def stateless_levels(frames: Frames) -> np.ndarray:
    """The columns whose level tells of no state: it drifts, or is noise that is seldom read."""
    values = frames.values
    coarse, fine = (_block_means(values, count) for count in (80, 320))
    # A cycle looks like a drift in short blocks, but not in long ones.
    found = _drifts(coarse, values) | (_drifts(fine, values) & _is_slow(coarse, 2.5))
    for column in np.flatnonzero(frames.missing.mean(axis=0) > 0.9):
        readings = values[~frames.missing[:, column], column]
        found[column] |= np.square(np.diff(readings)).sum() > len(readings) * readings.var()
    return found


def _block_means(values: np.ndarray, count: int) -> np.ndarray:
    size = max(len(values) // count, 2)
    return values[: len(values) // size * size].reshape(-1, size, values.shape[1]).mean(axis=1)


def _is_slow(means: np.ndarray, times: float) -> np.ndarray:
    """Which columns vary so many times more than their moves would, if those were only noise."""
    return means.var(axis=0) > times * np.square(np.diff(means, axis=0)).mean(axis=0) / 2


def _drifts(means: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Which columns go far from block to block, by many small moves and not by a few jumps."""
    moves = np.sort(np.square(np.diff(means, axis=0)), axis=0)
    has_jumps = moves[-(len(moves) // 16) :].sum(axis=0) >= moves.sum(axis=0) / 2
    # Moves that are only noise on a plateau do not add up.
    add_up = np.median(np.square(means[6:] - means[:-6]), axis=0) > 4 * np.median(moves, axis=0)
    prevails = means.var(axis=0) > values.var(axis=0) / 2
    return _is_slow(means, 10) & prevails & add_up & ~has_jumps


def has_strayed(states: np.ndarray, frames: Frames, pair: tuple[int, int]) -> bool:
    """Whether a column is slow, and none differs between two states by more than it wanders."""
    means, errors, memories = [], [], []
    for values in (frames.values[states == state] for state in pair):
        parts = np.array([part.mean(axis=0) for part in np.array_split(values, 8)])
        means.append(values.mean(axis=0))
        # From one part to the next, so that a trend within a state does not count.
        errors.append(np.square(np.diff(parts, axis=0)).mean(axis=0) / 2 / len(parts))
        memories.append(len(values) * errors[-1] / (values.var(axis=0) + 1e-12))
    is_apart = np.square(means[0] - means[1]) > 7**2 * np.sum(errors, axis=0) + 1e-12
    return bool(np.mean(memories, axis=0).max() > 5 and not is_apart.any())


def without_slopes(states: np.ndarray, frames: Frames) -> np.ndarray:
    """Join the states that the log glides between, as between the crests and troughs of a wave.

    At a true border, the mean levels and steps change at once by all that sets the two apart.
    """
    stays, n_states = stay_starts(states, frames.starts), states.max() + 1
    shorter = np.minimum(np.diff(stays)[:-1], np.diff(stays)[1:])
    is_judged = (shorter >= 4) & ~np.isin(stays[1:-1], frames.starts)
    borders, reach = stays[1:-1][is_judged], np.maximum(shorter[is_judged] // 12, 1)
    if not len(borders):
        return states
    traits = np.hstack([frames.values, np.abs(frames.steps)])
    sums = np.pad(traits.cumsum(axis=0, dtype=np.float64), ((1, 0), (0, 0)))
    after = sums[borders + 2 * reach] - sums[borders + reach]
    jumps = after - (sums[borders - reach] - sums[borders - 2 * reach])
    by_stay, own = np.diff(sums[stays], axis=0), states[stays[:-1]]
    joined, weights = np.arange(n_states), None
    while True:
        members = joined[own] == np.arange(n_states)[:, None]
        means = members @ by_stay / np.maximum(members @ np.diff(stays), 1)[:, None]
        if weights is None:
            weights = 1 / ((traits - means[states]).var(axis=0) + 1e-6)
        ends = np.stack([joined[states[borders - 1]], joined[states[borders]]])
        apart, pairs = means[ends[1]] - means[ends[0]], ends.min(0) * n_states + ends.max(0)
        sudden, whole = np.zeros((2, n_states**2, traits.shape[1]))
        np.add.at(sudden, pairs, jumps * apart * weights)
        np.add.at(whole, pairs, apart**2 * weights * reach[:, None])
        # One trait that jumps is enough. States that differ only in shape may have none to
        # be judged by.
        counts = whole > np.maximum(whole.max(axis=1, keepdims=True) / 10, 16)
        abruptness = np.where(counts, sudden / np.maximum(whole, 1), -np.inf).max(axis=1)
        abruptness[np.isinf(abruptness) | (np.bincount(pairs, minlength=len(whole)) < 5)] = 1
        if abruptness.min() >= 0.7:
            return joined[states]
        # One pair at a time: a state that lies on the way between two must not join those.
        kept, gone = divmod(abruptness.argmin(), n_states)
        joined[joined == gone] = kept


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
        if count[0].mean() * len(nodes) >= (600 * window.length if found else 200):
            shares = node_shares(nodes[is_inside], states[is_inside], n_nodes[window])
            weights = 1 / (shares.mean(axis=0) + 0.2 / shares.shape[1])
            again = (nodes[firsts] == nodes[seconds]) * weights[nodes[firsts]]
            found.append(abs(np.diff(np.log(again.mean(axis=1, where=count) + 1e-3)).item()))
    return float(np.median(found)) if found else np.inf


def is_clockwork(states: np.ndarray) -> bool:
    """Whether most stays last within a fifth of their state's usual time, as phases do."""
    starts = stay_starts(states, np.array([0]))
    lengths = pd.Series(np.log(np.diff(starts)))
    usual = lengths.groupby(states[starts[:-1]]).transform("median")
    return bool((lengths - usual).abs().median() <= 0.2)
