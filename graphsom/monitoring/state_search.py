"""Which states a log has: a few long stays, many short ones, or levels between which it jumps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from graphsom.data.dataset import starts_of
from graphsom.data.sequences import stay_starts
from graphsom.errors import InputError
from graphsom.monitoring.change_points import Blocks
from graphsom.monitoring.decoding import Decoder, Trajectory, inverse_frequencies
from graphsom.monitoring.levels import levels
from graphsom.monitoring.slow_modes import SlowModes
from graphsom.monitoring.trends import differ_by_trend
from graphsom.monitoring.waves import is_steady_wave
from graphsom.space.windows import Frames

_MIN_BLOCKS = 50
# The residual dependence is measured on so many pairs of frames.
_PAIRS = 2**15
# Clusters with a smaller separation are slices of one state.
_GAP = 7
# Short stays with more residual dependence are the phases of a cycle, or slices of a slow process.
_MAX_DEPENDENCE = 0.35
# A state of short stays has at least so many windows.
_MIN_LENGTH = 8
# In a proposal's merit: the weights of the logarithms of its states, stays and separation.
_WEIGHTS = np.array([1, 0.3, 0.4])


class Proposal(NamedTuple):
    """A way to cut the log into parts, and to group those.

    Attributes
    ----------
    parts
        The part of each frame.
    choices
        A group for each part: in one group, in two, and so on.
    trajectories
        On the maps whose windows are short enough to tell such parts apart.
    separations
        How far each group that stands out, from the second on, lies from the nearest before it.
    """

    parts: np.ndarray
    choices: list[np.ndarray]
    trajectories: list[Trajectory]
    separations: list[float]

    @property
    def n_groups(self) -> int:
        """How many groups stand out."""
        return len(self.separations) + 1

    @property
    def separation(self) -> float:
        """That of the nearest two of them; 0 for one group."""
        return min(self.separations, default=0)


class Solution(NamedTuple):
    """A decoder, and the states that it gives the frames."""

    decoder: Decoder
    states: np.ndarray


@dataclass(frozen=True, eq=False)
class Search:
    """A sample of a log, with its trajectory on each map.

    ``positions`` has the number that each frame had before the outages were left out.
    """

    frames: Frames
    positions: np.ndarray
    trajectories: list[Trajectory]

    def best(self, n_states: int | None) -> Solution:
        """The solution with the most merit, or else the first with ``n_states``."""
        one_state = np.zeros(len(self.frames), int)
        if n_states == 1:
            return self._decoded(one_state, self.trajectories)
        long, shorter, level = self._long_stays(), [*self._short_stays()], self._levels()
        shorter.sort(key=lambda each: (-each.n_groups, -each.separation))
        _, chosen, best = max(self._rated(long, shorter, level), key=lambda each: each[0])
        if best.states.any() and is_steady_wave(self.frames, self.positions, best.states):
            best = self._decoded(one_state, self.trajectories)
        if n_states is None or n_states == best.decoder.n_states:
            return best
        # Where short stays are the states, long ones differ only in their mixtures of those.
        for each in (each for each in (chosen, *shorter, level) if n_states <= len(each.choices)):
            if (found := self._solved(each, n_states)).decoder.n_states == n_states:
                return found
        raise InputError(
            f"n_states is {n_states}, and the log does not hold so many that can be told apart; "
            f"without n_states it has {best.decoder.n_states}"
        )

    def _long_stays(self) -> Proposal:
        """The segments between change points, in as many groups as are well separated."""
        used = [each for each in self.trajectories if each.window.length > 1] or self.trajectories
        blocks = Blocks(used)
        groupings, unsteadiness = blocks.groupings(), blocks.local_difference() ** 0.5
        separations: list[float] = []
        for grouping in groupings:
            needed = 2 + 4 * unsteadiness
            if separations:
                # A log that never settles can be cut again and again, above all into small groups.
                needed = (2 + 16 * unsteadiness) * np.sqrt(blocks.count / 4 / grouping.size)
            if (separation := blocks.separation(grouping)) <= needed:
                break
            separations.append(separation)
        is_pattern = [each.window.kind == "pattern" for each in used]
        for groups, difference, size, pair in groupings[: len(separations)][::-1]:
            # Patterns are blind to levels. If only levels differ, a trend may be the cause.
            if blocks.excess(np.where(is_pattern, difference, np.nan), size) > 0:
                break
            if not differ_by_trend(self.frames, blocks.of_frame, groups, pair):
                break
            separations.pop()
        choices = [np.zeros(blocks.count, int), *(each.groups for each in groupings)]
        return Proposal(blocks.of_frame, choices, self.trajectories, separations)

    def _short_stays(self) -> Iterator[Proposal]:
        """For blocks of 1, 4, 8, 16... frames, spectral clusters, joined by single linkage."""
        # Slow to import, and every save loads this file.
        from scipy.cluster.hierarchy import cut_tree, linkage

        length = 1
        while len(self.frames) >= _MIN_BLOCKS * length:
            used = [each for each in self.trajectories if each.window.length <= length]
            modes = SlowModes.of(used, length)
            length = max(4, 2 * length)  # The next window after single frames is 4 long.
            if modes.scores.size and (parts := self._decoded(modes.clusters(), used).states).any():
                apart = modes.separations(parts, self.frames.starts)
                tree = linkage(apart[np.triu_indices(len(apart), 1)], "single")
                heights = tree[::-1, 2]
                yield Proposal(parts, [*cut_tree(tree).T[::-1]], used, [*heights[heights > _GAP]])

    def _levels(self) -> Proposal:
        """The `levels`, of which the nearest are joined first."""
        from scipy.cluster.hierarchy import cut_tree, linkage

        means = pd.DataFrame(self.frames.values).groupby(parts := levels(self.frames)).mean()
        choices = cut_tree(linkage(means)).T[::-1] if parts.any() else np.zeros((1, 1), int)
        return Proposal(parts, [*choices], self.trajectories[:1], [_GAP] * parts.max())

    def _rated(
        self, long: Proposal, shorter: list[Proposal], level: Proposal
    ) -> Iterator[tuple[float, Proposal, Solution]]:
        """Merit is high for many states that come back, lie far apart and explain the log."""
        most = 2
        for each in (long, *shorter, level):
            is_short = each is not long and each is not level
            # Windows too short to tell two states apart join them, and seem the better separated.
            if is_short and each.n_groups < most:
                continue
            found = self._solved(each, each.n_groups)
            if not (states := found.states).any():
                yield -np.inf, each, found
                continue
            stays, left = stays_per_state(states, self.frames.starts), 0.0
            if each is not level:  # Between its jumps, a level may wander as it likes.
                left = residual_dependence(states, self.frames.starts, self.trajectories)
                left /= _MAX_DEPENDENCE
            if each is long:  # Change points are the surer way to states that seldom come back.
                left -= max(stays**-2, 1 / 4)
            if is_short:
                # In a strict cycle, even the windows at either end would be a state of their own.
                least = _MIN_LENGTH * each.trajectories[-1].window.length
                if left >= 1 or np.bincount(states).min() < least:
                    continue
                most = each.n_groups
            yield _WEIGHTS @ np.log([states.max() + 1, stays, each.separation]) - left, each, found

    def _solved(self, proposal: Proposal, n_groups: int) -> Solution:
        return self._decoded(proposal.choices[n_groups - 1][proposal.parts], proposal.trajectories)

    def _decoded(self, groups: np.ndarray, trajectories: list[Trajectory]) -> Solution:
        """Fit a hidden Markov model to some groups of frames, and let it give each frame a state.

        States are numbered as they first appear. If a group gets no frame, the rest are refitted.
        """
        states = pd.factorize(groups)[0]
        while True:
            decoder = Decoder.fit(trajectories, states)
            found = decoder.viterbi(decoder.frame_costs(trajectories), self.frames.starts)
            states, order = pd.factorize(found)
            if len(order) == decoder.n_states:
                costs = {name: each[:, order] for name, each in decoder.costs.items()}
                return Solution(Decoder(costs, decoder.penalty), states)


def stays_per_state(states: np.ndarray, starts: np.ndarray) -> float:
    """The effective number of stays of the median state. Short ones count little beside long."""
    stays = stay_starts(states, starts)
    squares = np.bincount(states[stays[:-1]], np.diff(stays) ** 2)
    return float(np.median(np.bincount(states) ** 2 / squares))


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
