"""Which states a log has: a few long stays, or many short ones that come back."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from graphsom.errors import InputError
from graphsom.monitoring.change_points import Blocks
from graphsom.monitoring.decoding import Decoder, Trajectory
from graphsom.monitoring.sines import is_steady_sine
from graphsom.monitoring.slow_modes import SlowModes
from graphsom.monitoring.state_checks import is_periodic, residual_dependence, stays_per_state
from graphsom.monitoring.trends import differ_by_trend
from graphsom.space.windows import Frames

_MIN_BLOCKS = 50
# Clusters with a smaller separation are slices of one state. It takes a little more to show that a
# log has states at all, and much more for states that do not come back.
_GAP, _FIRST_GAP, _WIDE_GAP = 6, 7, 12
# The most residual dependence of states that explain the log, and of states with a slow process
# within them.
_EXPLAINED, _SLOW_WITHIN = 0.25, 1.5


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
        """The long stays, unless shorter ones are the better account of the log."""
        one_state = np.zeros(len(self.frames), int)
        if n_states == 1:
            return self._decoded(one_state, self.trajectories)
        chosen = long = self._long_stays()
        best = self._solved(long, long.n_groups)
        # The most states first, and of as many the clearest.
        shorter = sorted(self._short_stays(), key=lambda each: (-each.n_groups, -each.separation))
        for short in (each for each in shorter if each.n_groups > 1):
            found = self._solved(short, short.n_groups)
            if found.states.any() and self._beats(found.states, short, long):
                best, chosen = found, short
                break
        if best.states.any() and is_steady_sine(self.frames, self.positions, best.states):
            best = self._decoded(one_state, self.trajectories)
        if n_states is None or n_states == best.decoder.n_states:
            return best
        # Where short stays are the states, long ones differ only in their mixtures of those.
        for each in (each for each in (chosen, *shorter) if n_states <= len(each.choices)):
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
            if not differ_by_trend(self.frames, groups[blocks.of_frame], pair):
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
                gaps = heights[heights > _GAP].tolist() if heights[0] > _FIRST_GAP else []
                yield Proposal(parts, [*cut_tree(tree).T[::-1]], used, gaps)

    def _beats(self, states: np.ndarray, short: Proposal, long: Proposal) -> bool:
        """Whether short stays are states, and not the phases of a cycle within the long ones."""
        starts, more = self.frames.starts, int(states.max()) + 1 - long.n_groups
        stays, is_irregular = stays_per_state(states, starts), not is_periodic(states, starts)
        allowed = _EXPLAINED
        if stays >= 4 and is_irregular and short.separation > 2 * long.separation:
            may_win, allowed = True, _SLOW_WITHIN
        elif stays >= 2.5:
            # Many short stays also pass for a few long ones, in which one state or other prevails.
            may_win = more > 0 or (more == 0 and is_irregular)
        else:
            # In a strict cycle, even the windows at either end would be a state of their own.
            longest = max(each.window.length for each in short.trajectories)
            lasts = min(np.bincount(states)) >= 8 * longest
            may_win = more > 0 and short.separation > _WIDE_GAP and lasts
        return may_win and residual_dependence(states, starts, self.trajectories) < allowed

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
