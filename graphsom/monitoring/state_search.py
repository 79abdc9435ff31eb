"""Which states a log has: a few long stays, or many short ones that come back."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from graphsom.errors import InputError
from graphsom.monitoring.decoding import Decoder, Walks, node_shares
from graphsom.monitoring.state_checks import has_strayed, is_clockwork, leftover, without_slopes
from graphsom.monitoring.stretches import SLACK_OF_STATES, Blocks, Grouping, telling
from graphsom.space.windows import Frames, Window

_BLOCKS, _EXCERPTS = 160, 4
# States with more contrast than this are clear, or even sharp.
_CLEAR, _SHARP = 0.45, 0.8
# States with less left over than this explain the log.
_EXPLAINED = 0.2


class Scale(NamedTuple):
    """What the blocks of one length show.

    Attributes
    ----------
    frames
        The frames that the blocks hold.
    windows
        Those that are short enough to tell such blocks apart.
    choices
        A group for each block: in one group, in two, and so on.
    n_groups, contrast
        How many groups stand out from the wandering within them, and by how much.
    is_whole
        Whether it is the coarsest, whose stays are few and long.
    """

    frames: np.ndarray
    windows: list[Window]
    choices: list[np.ndarray]
    n_groups: int
    contrast: float
    is_whole: bool


class Solution(NamedTuple):
    """A decoder, and the states that it gives the frames."""

    decoder: Decoder
    states: np.ndarray


@dataclass(frozen=True, eq=False)
class Search:
    """A sample of a log, with the node of each frame on each map."""

    frames: Frames
    walks: Walks
    n_nodes: dict[Window, int]

    def best(self, n_states: int | None) -> Solution:
        """The states of the whole log, unless shorter stays are the better account of it."""
        scales = [self._whole(), *self._excerpts()]
        scale = scales[0]
        best = self._solved(scale, scale.n_groups)
        for finer in scales[1:]:
            may_add = scale.is_whole or finer.n_groups > best.decoder.n_states
            if may_add and finer.contrast > _CLEAR:
                found = self._solved(finer, finer.n_groups)
                if self._beats(found, finer, best, scale):
                    best, scale = found, finer
        if n_states in (None, best.decoder.n_states):
            return best
        assert n_states is not None
        # Where short stays are the states, long ones differ only in their mixtures of those.
        for each in (scale, *scales[0 if scale.is_whole else 1 :]):
            if n_states <= len(each.choices):
                found = self._solved(each, n_states, as_given=True)
                if found.decoder.n_states == n_states:
                    return found
        raise InputError(
            f"n_states is {n_states}, and the log does not hold so many that can be told apart; "
            f"without n_states it has {best.decoder.n_states}"
        )

    def _beats(self, found: Solution, finer: Scale, best: Solution, scale: Scale) -> bool:
        """Whether short stays are states, and not the phases of a cycle within the long ones."""
        n_states, more = found.decoder.n_states, found.decoder.n_states - best.decoder.n_states
        stays_a_state = float(np.count_nonzero(np.diff(found.states)) + 1) / n_states
        if n_states < 2 or stays_a_state <= (2 if more >= 0 else 8):
            return False
        unexplained = leftover(found.states, self.frames, self.walks, self.n_nodes)
        # Many short stays also pass for a few long ones, in which one state or other prevails.
        margin = finer.contrast - scale.contrast if scale.is_whole else 0
        if unexplained < _EXPLAINED * (1 if more else 2):
            return more > 0 or (margin > 0 and (more == 0 or finer.contrast > _SHARP))
        # The log may wander within its states, if they come back at odd times and have no rival.
        has_no_rival = best.decoder.n_states == 1 or (finer.contrast > _SHARP and margin > 0.35)
        comes_back = stays_a_state >= 4 * min(best.decoder.n_states, 2)
        return unexplained < 1.5 and has_no_rival and comes_back and not is_clockwork(found.states)

    def _whole(self) -> Scale:
        """Long stretches count as states while they differ by more than the log wanders."""
        frames = np.arange(len(self.frames))
        windows = [window for window in self.walks if window.length > 1] or list(self.walks)
        blocks = self._blocks(frames, windows, min(_BLOCKS, len(frames) // 4), memory=16)
        borders = blocks.borders(blocks.long_cuts(0, blocks.count))
        groupings, n_groups = blocks.groupings(borders), 1
        # Many true borders look like wandering too, but not from within the stretches.
        wander = np.minimum(blocks.wander(8), 3 * blocks.wander(8, borders))
        for _, difference, size, _ in groupings:
            # A wandering signal can be cut again and again, so a state must stand out the more,
            # the more there are already and the smaller it is.
            needed = wander.mean() * (20 * np.log(n_groups) + 5 * np.log(blocks.count / 2 / size))
            stands_out = np.nan_to_num(difference).clip(-0.2).mean() > max(needed, wander.mean())
            if not (stands_out and blocks.is_beyond_chance(difference, size, SLACK_OF_STATES)):
                break
            n_groups += 1
        contrast = 0.0
        for groups, difference, size, pair in groupings[: n_groups - 1][::-1]:
            # Patterns are blind to levels. If only levels differ, a slow column may have strayed.
            of_patterns = np.where([each.kind == "pattern" for each in windows], difference, np.nan)
            states = groups[frames * len(groups) // len(frames)]
            has_own_patterns = blocks.is_beyond_chance(of_patterns, size, slack=0)
            if has_own_patterns or not has_strayed(states, self.frames, pair):
                contrast = float(telling(difference - 2 * wander))
                break
            n_groups -= 1
        return Scale(frames, [*self.walks], _choices(groupings, blocks), n_groups, contrast, True)

    def _excerpts(self) -> Iterator[Scale]:
        """Blocks of a quarter of the length, of a sixteenth, and so on, in a few excerpts."""
        length = len(self.frames) // (_EXCERPTS * _BLOCKS)
        while length >= 2:
            firsts = np.linspace(0, len(self.frames) - _BLOCKS * length, _EXCERPTS).astype(int)
            frames = np.add.outer(firsts, np.arange(_BLOCKS * length)).ravel()
            windows = [window for window in self.walks if window.length <= 2 * length]
            blocks = self._blocks(frames, windows, _EXCERPTS * _BLOCKS, memory=4)
            borders = blocks.borders(blocks.short_cuts())
            groupings, wander = blocks.groupings(borders), blocks.wander(4, borders)
            excess = [telling(d - 2 * wander - blocks.chance(size)) for _, d, size, _ in groupings]
            n_groups = 1 + int(np.cumprod(np.greater(excess, 0.3)).sum())
            contrast = float(telling(groupings[0].difference - 2 * wander)) if n_groups > 1 else 0
            choices = _choices(groupings[: int(np.cumprod(np.greater(excess, 0)).sum())], blocks)
            yield Scale(frames, windows, choices, n_groups, contrast, False)
            length //= 4

    def _blocks(self, frames: np.ndarray, windows: list[Window], count: int, memory: int) -> Blocks:
        owners = np.arange(len(frames)) * count // len(frames)
        shares = [node_shares(self.walks[w][frames], owners, self.n_nodes[w]) for w in windows]
        return Blocks(shares, [window.length for window in windows], len(frames) / count, memory)

    def _solved(self, scale: Scale, n_groups: int, as_given: bool = False) -> Solution:
        """Learn each group's nodes, and give every frame its state by them, until that settles."""
        groups, frames = scale.choices[n_groups - 1], scale.frames
        states = groups[np.arange(len(frames)) * len(groups) // len(frames)]
        walks = {window: self.walks[window] for window in scale.windows}
        # The stretches of an excerpt hide many short stays, which must not raise the penalty.
        caution, rounds_left = (1.0, 1) if scale.is_whole else (0.4, 3)
        while True:
            known = {window: nodes[frames] for window, nodes in walks.items()}
            decoder = Decoder.learn(known, self.n_nodes, states, caution)
            found = decoder.cheapest_states(decoder.frame_costs(walks), self.frames.starts)
            states, frames = _numbered(found), np.arange(len(found))
            states = states if as_given else _numbered(without_slopes(states, self.frames))
            rounds_left -= 1
            if states.max() + 1 == decoder.n_states and (rounds_left <= 0 or not states.any()):
                order = found[np.unique(states, return_index=True)[1]]
                costs = {name: each[:, order] for name, each in decoder.costs.items()}
                return Solution(Decoder(costs, decoder.penalty), states)


def _choices(groupings: list[Grouping], blocks: Blocks) -> list[np.ndarray]:
    return [np.zeros(blocks.count, int), *(each.groups for each in groupings)]


def _numbered(states: np.ndarray) -> np.ndarray:
    """The same states, numbered from 0 as they first appear."""
    return pd.factorize(states)[0]
