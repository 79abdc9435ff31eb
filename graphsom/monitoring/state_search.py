"""Which states a log has: a few long stays, or many short ones that come back."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from graphsom.errors import InputError
from graphsom.monitoring.decoding import Decoder, Walks
from graphsom.monitoring.slow_modes import SlowModes
from graphsom.monitoring.state_checks import has_strayed, is_clockwork, leftover, stays_a_state
from graphsom.monitoring.stretches import Blocks
from graphsom.monitoring.waves import is_steady
from graphsom.space.windows import Frames, Window

_FEWEST_BLOCKS = 50
# Clusters that are separated by less than a gap are slices of one state. It takes a little more
# to show that a log has states at all, and much more for states that do not come back.
_GAP, _FIRST_GAP, _WIDE_GAP = 6, 7, 12
# What may be left over by states that explain the log, and by states within which it wanders.
_EXPLAINED, _WANDERING = 0.25, 1.5


class Proposal(NamedTuple):
    """A way to cut the log into parts, and to group those.

    Attributes
    ----------
    parts
        The part of each frame.
    choices
        A group for each part: in one group, in two, and so on.
    walks
        On the maps whose windows are short enough to tell such parts apart.
    separations
        How far each group that stands out, from the second on, lies from the nearest before it.
    """

    parts: np.ndarray
    choices: list[np.ndarray]
    walks: Walks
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
    """A sample of a log, with the node of each frame on each map.

    ``places`` has the number that each frame had before the gaps were left out.
    """

    frames: Frames
    places: np.ndarray
    walks: Walks
    n_nodes: dict[Window, int]

    def best(self, n_states: int | None) -> Solution:
        """The long stays, unless shorter ones are the better account of the log."""
        if n_states == 1:
            return self._decoded(np.zeros(len(self.frames), int), self.walks)
        chosen = long = self._long_stays()
        best = self._solved(long, long.n_groups)
        # The most states first, and of as many the clearest.
        shorter = sorted(self._short_stays(), key=lambda each: (-each.n_groups, -each.separation))
        for short in (each for each in shorter if each.n_groups > 1):
            found = self._solved(short, short.n_groups)
            if self._beats(found.states, short, long):
                best, chosen = found, short
                break
        if best.states.any() and is_steady(self.frames, self.places, best.states):
            best = self._solved(long, 1)
        if n_states is None or n_states == best.decoder.n_states:
            return best
        # Where short stays are the states, long ones differ only in their mixtures of those.
        for each in (chosen, *shorter):
            if n_states <= len(each.choices):
                found = self._solved(each, n_states)
                if found.decoder.n_states == n_states:
                    return found
        raise InputError(
            f"n_states is {n_states}, and the log does not hold so many that can be told apart; "
            f"without n_states it has {best.decoder.n_states}"
        )

    def _beats(self, states: np.ndarray, short: Proposal, long: Proposal) -> bool:
        """Whether short stays are states, and not the phases of a cycle within the long ones."""
        if not states.any():
            return False
        more = int(states.max()) + 1 - long.n_groups
        stays = stays_a_state(states, self.frames.starts)
        is_irregular, allowed = not is_clockwork(states, self.frames.starts), _EXPLAINED
        if stays >= 4 and is_irregular and short.separation > 2 * long.separation:
            may_win, allowed = True, _WANDERING
        elif stays >= 2.5:
            # Many short stays also pass for a few long ones, in which one state or other prevails.
            may_win = more > 0 or (more == 0 and is_irregular)
        else:
            # In a strict cycle, even the windows at either end would be a state of their own.
            lasts = min(np.bincount(states)) >= 8 * max(window.length for window in short.walks)
            may_win = more > 0 and short.separation > _WIDE_GAP and lasts
        return may_win and leftover(states, self.frames, self.walks, self.n_nodes) < allowed

    def _long_stays(self) -> Proposal:
        """Stretches of the whole log, in as many groups as stand out from its wandering."""
        walks = {each: nodes for each, nodes in self.walks.items() if each.length > 1} or self.walks
        blocks = Blocks(walks, self.n_nodes)
        groupings, wander = blocks.groupings(), blocks.wander() ** 0.5
        separations: list[float] = []
        for grouping in groupings:
            needed = 2 + 4 * wander
            if separations:
                # A log that wanders can be cut again and again, above all into small groups.
                needed = (2 + 16 * wander) * np.sqrt(blocks.count / 4 / grouping.size)
            if (separation := blocks.separation(grouping)) <= needed:
                break
            separations.append(separation)
        is_pattern = [window.kind == "pattern" for window in walks]
        for groups, difference, size, pair in groupings[: len(separations)][::-1]:
            # Patterns are blind to levels. If only levels differ, a slow column may have strayed.
            if blocks.is_beyond_chance(np.where(is_pattern, difference, np.nan), size, slack=0):
                break
            if not has_strayed(groups[blocks.owners], self.frames, pair):
                break
            separations.pop()
        choices = [np.zeros(blocks.count, int), *(each.groups for each in groupings)]
        return Proposal(blocks.owners, choices, self.walks, separations)

    def _short_stays(self) -> Iterator[Proposal]:
        """For blocks of 1, 4, 8, 16... frames, clusters that are joined unless there is a gap."""
        # Slow to import, and every save loads this file.
        from scipy.cluster.hierarchy import cut_tree, linkage

        length = 1
        while len(self.frames) >= _FEWEST_BLOCKS * length:
            walks = {each: nodes for each, nodes in self.walks.items() if each.length <= length}
            modes = SlowModes.of(walks, self.n_nodes, length)
            length = max(4, 2 * length)  # The next window after single frames is 4 long.
            if not modes.scores.size:
                continue
            parts = self._decoded(modes.clusters(), walks).states
            if parts.any():
                apart = modes.separations(parts, self.frames.starts)
                tree = linkage(apart[np.triu_indices(len(apart), 1)], "single")
                heights = tree[::-1, 2]
                gaps = heights[heights > _GAP].tolist() if heights[0] > _FIRST_GAP else []
                yield Proposal(parts, [*cut_tree(tree).T[::-1]], walks, gaps)

    def _solved(self, proposal: Proposal, n_groups: int) -> Solution:
        return self._decoded(proposal.choices[n_groups - 1][proposal.parts], proposal.walks)

    def _decoded(self, groups: np.ndarray, walks: Walks) -> Solution:
        """Learn each group's nodes, and give every frame its state by them.

        States are numbered as they first appear. If a group gets no frame, the rest learn again.
        """
        states = pd.factorize(groups)[0]
        while True:
            decoder = Decoder.learn(walks, self.n_nodes, states)
            found = decoder.cheapest_states(decoder.frame_costs(walks), self.frames.starts)
            states, order = pd.factorize(found)
            if len(order) == decoder.n_states:
                costs = {name: each[:, order] for name, each in decoder.costs.items()}
                return Solution(Decoder(costs, decoder.penalty), states)
