"""Whether groups of frames are states, and not a wave's crests, a cycle's phases or a drift."""

import numpy as np
import pandas as pd

from graphsom.data.sequences import stay_starts
from graphsom.monitoring.decoding import Walks, node_shares
from graphsom.space.windows import Frames, Window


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

    It is the logarithm of how much more or less often the node comes again than the state
    alone would have it, on the median map: 0 for a true hidden Markov model.
    """
    starts = stay_starts(states, frames.starts)
    stays = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    reach = int(np.median(np.diff(starts))) // 4
    found: list[float] = []
    lags = np.random.default_rng(0).integers(reach + 1, size=len(states))
    for window, nodes in walks.items():
        if window.length > reach:
            continue
        first, half = np.arange(len(nodes)), window.length // 2
        later = first + window.length + lags
        inside = stays.take(first - half, mode="clip") == stays.take(later + half, mode="clip")
        is_known = (nodes >= 0) & (nodes.take(later, mode="clip") >= 0)
        first = first[inside & (later < len(nodes)) & is_known]
        # A map whose windows fit only so often has learned them by heart. The first will do.
        if len(first) >= (600 * window.length if found else 200):
            shares = node_shares(nodes[first], states[first], n_nodes[window])
            weights = 1 / (shares.mean(axis=0) + 0.2 / shares.shape[1])
            again = (nodes[first] == nodes[later[first]]) @ weights[nodes[first]]
            expected = (shares**2 @ weights)[states[first]].sum()
            found.append(abs(np.log(again / expected + 1e-3)))
    return float(np.median(found)) if found else np.inf


def is_clockwork(states: np.ndarray) -> bool:
    """Whether most stays last within a fifth of their state's usual time, as phases do."""
    starts = stay_starts(states, np.array([0]))
    lengths = pd.Series(np.log(np.diff(starts)))
    usual = lengths.groupby(states[starts[:-1]]).transform("median")
    return bool((lengths - usual).abs().median() <= 0.2)
