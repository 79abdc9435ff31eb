"""Which states a log has: a few long stays, or many short ones that come back."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from graphsom.data.sequences import stay_starts
from graphsom.errors import InputError
from graphsom.monitoring.decoding import Decoder, Walks, node_shares
from graphsom.monitoring.stretches import SLACK_OF_STATES, Blocks, Grouping, telling
from graphsom.space.windows import Frames, Window

_BLOCKS, _EXCERPTS = 160, 4
# States with more contrast than this are clear, and those with less left over explain the log.
_CLEAR, _EXPLAINED = 0.45, 0.15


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
            if finer.contrast > _CLEAR and (
                scale.is_whole or finer.n_groups > best.decoder.n_states
            ):
                found = self._solved(finer, finer.n_groups)
                if self._beats(found, finer, best, scale):
                    best, scale = found, finer
        if n_states in (None, best.decoder.n_states):
            return best
        assert n_states is not None
        for each in (scale, *scales):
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
        stays = stay_starts(found.states, np.array([0, len(found.states)]))
        stays_a_state = (len(stays) - 1) / n_states
        if n_states < 2 or stays_a_state <= (2 if more >= 0 else 8):
            return False
        leftover = self._leftover(found.states)
        is_vague = scale.is_whole and (best.decoder.n_states == 1 or scale.contrast < _CLEAR)
        if leftover < _EXPLAINED:
            return more > 0 or is_vague
        # Far sharper states will do even if the log wanders within them, provided that they keep
        # coming back, and not like clockwork.
        lengths = pd.Series(np.log(np.diff(stays)))
        usual = lengths.groupby(found.states[stays[:-1]]).transform("median")
        return bool(
            finer.contrast > max(0.8, 0 if is_vague else scale.contrast + 0.35)
            and leftover < 1.4
            and stays_a_state >= 4 * min(best.decoder.n_states, 2)
            and (lengths - usual).abs().median() > 0.2
        )

    def _leftover(self, states: np.ndarray) -> float:
        """How much a node still tells of later ones in the same stay, once the state is known.

        It is the logarithm of how much more or less often the node comes again than the state
        alone would have it, on the median map: 0 for a true hidden Markov model.
        """
        starts = stay_starts(states, self.frames.starts)
        stays = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        reach, found = int(np.median(np.diff(starts))) // 4, []
        lags = np.random.default_rng(0).integers(reach + 1, size=len(states))
        for window, nodes in self.walks.items():
            if window.length > reach:
                continue
            first, half = np.arange(len(nodes)), window.length // 2
            later = first + window.length + lags
            inside = stays.take(first - half, mode="clip") == stays.take(later + half, mode="clip")
            first = first[inside & (later < len(nodes)) & (nodes >= 0)]
            if len(first) >= 200:
                shares = node_shares(nodes[first], states[first], self.n_nodes[window])
                weights = 1 / (shares.mean(axis=0) + 0.2 / shares.shape[1])
                again = (nodes[first] == nodes[later[first]]) @ weights[nodes[first]]
                expected = (shares**2 @ weights)[states[first]].sum()
                found.append(abs(np.log(again / expected + 1e-3)))
        return float(np.median(found)) if found else np.inf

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
            if blocks.is_beyond_chance(of_patterns, size, slack=0) or not self._has_strayed(
                states, pair
            ):
                contrast = float(telling(difference - 2 * wander))
                break
            n_groups -= 1
        return Scale(frames, [*self.walks], _choices(groupings, blocks), n_groups, contrast, True)

    def _has_strayed(self, states: np.ndarray, pair: tuple[int, int]) -> bool:
        """Whether a column is slow, and none differs between two states by more than it wanders."""
        means, errors, memories = [], [], []
        for values in (self.frames.values[states == state] for state in pair):
            parts = np.array([part.mean(axis=0) for part in np.array_split(values, 8)])
            means.append(values.mean(axis=0))
            errors.append(np.square(np.diff(parts, axis=0)).mean(axis=0) / 2 / len(parts))
            memories.append(len(values) * errors[-1] / (values.var(axis=0) + 1e-12))
        is_apart = np.square(means[0] - means[1]) > 7**2 * np.sum(errors, axis=0) + 1e-12
        return bool(np.mean(memories, axis=0).max() > 5 and not is_apart.any())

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
            states = states if as_given else _numbered(self._without_slopes(states))
            rounds_left -= 1
            if states.max() + 1 == decoder.n_states and (rounds_left <= 0 or not states.any()):
                order = found[np.unique(states, return_index=True)[1]]
                costs = {name: each[:, order] for name, each in decoder.costs.items()}
                return Solution(Decoder(costs, decoder.penalty), states)

    def _without_slopes(self, states: np.ndarray) -> np.ndarray:
        """Join the states that the log glides between, as between the crests and troughs of a wave.

        At a true border, the mean levels and steps change at once by all that sets the two apart.
        """
        stays, n_states = stay_starts(states, self.frames.starts), states.max() + 1
        shorter = np.minimum(np.diff(stays)[:-1], np.diff(stays)[1:])
        is_judged = (shorter >= 4) & ~np.isin(stays[1:-1], self.frames.starts)
        borders, reach = stays[1:-1][is_judged], np.maximum(shorter[is_judged] // 12, 1)
        if not len(borders):
            return states
        traits = np.hstack([self.frames.values, np.abs(self.frames.steps)])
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


def _choices(groupings: list[Grouping], blocks: Blocks) -> list[np.ndarray]:
    return [np.zeros(blocks.count, int), *(each.groups for each in groupings)]


def _numbered(states: np.ndarray) -> np.ndarray:
    """The same states, numbered from 0 as they first appear."""
    return pd.factorize(states)[0]
