"""Cuts a log into stretches, and groups those that walk the same part of each map.

Time is cut into blocks. On a map, the likeness of two blocks is Σ p(node) · q(node) / share(node),
where p and q are their shares of each node. Blocks whose windows overlap are never compared. Two
sets of blocks differ by 1 − (mean likeness across) / √(product of the mean likenesses within):
about 0 if they use the map alike, and 1 if they share no node.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from graphsom.monitoring.decoding import Walks, node_shares, rarity
from graphsom.space.windows import Window

_MOST_BLOCKS = 160
# For so many frames, even a steady signal is taken to go on as it was; in a short log,
# for a fortieth of it.
_MEMORY = 16
# How far below the allowance for chance a difference may stay. The allowance is generous, and a
# doubtful cut does no harm, since the grouping can undo it.
_SLACK_OF_CUTS, _SLACK_OF_GROUPS = 0.2, 0.15
# However long two stretches are, they must differ this much.
_LEAST_DIFFERENCE = 0.08


class Grouping(NamedTuple):
    """A group for each block, and the two groups that are most alike.

    Attributes
    ----------
    difference
        That of those two, on each map.
    size
        The number of blocks in the smaller.
    pair
        Their numbers.
    """

    groups: np.ndarray
    difference: np.ndarray
    size: float
    pair: tuple[int, int]


class Blocks:
    """A log in up to 160 blocks, with the likeness of all pairs of them on each map.

    Attributes
    ----------
    count, owners
        The number of blocks, and the block of each frame.
    """

    def __init__(self, walks: Walks, n_nodes: dict[Window, int]) -> None:
        n_frames = len(next(iter(walks.values())))
        self.count = count = min(_MOST_BLOCKS, n_frames // 4)
        self.owners = np.arange(n_frames) * count // n_frames
        lengths, length = np.array([window.length for window in walks]), n_frames / count
        self._memories = np.maximum(lengths, min(_MEMORY, n_frames / 40)) / length
        distances = np.abs(np.subtract.outer(np.arange(count), np.arange(count)))
        self._is_apart = distances > np.ceil(lengths / length)[:, None, None]
        self._likeness = np.empty(self._is_apart.shape)
        for at, (window, nodes) in enumerate(walks.items()):
            shares = node_shares(nodes, self.owners, n_nodes[window])
            weighted = shares * np.sqrt(rarity(shares.mean(axis=0)))
            self._likeness[at] = weighted @ weighted.T * self._is_apart[at]
        # Sums over all pairs up to each pair give the sum over any rectangle of pairs at once.
        self._sums, self._pairs = (
            np.pad(each.cumsum(axis=1).cumsum(axis=2), ((0, 0), (1, 0), (1, 0)))
            for each in (self._likeness, self._is_apart)
        )

    def differences(self, firsts: np.ndarray, cuts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """On each map, how the blocks before each cut differ from those after; NaN if too few."""
        sides = (firsts, cuts, cuts, stops), (firsts, cuts) * 2, (cuts, stops) * 2
        return _difference(*(_mean(*self._totals(*each)) for each in sides))

    def _chance(self, sizes: np.ndarray | float) -> np.ndarray:
        """How much so many blocks may differ from others by chance, on each map."""
        return 2 * np.sqrt(np.divide.outer(self._memories, sizes))

    def is_beyond_chance(self, difference: np.ndarray, size: float, slack: float) -> bool:
        """Whether two sets of blocks differ on the most telling maps. The smaller has this size."""
        return bool(
            _telling(difference - np.maximum(self._chance(size) - slack, _LEAST_DIFFERENCE)) > 0
        )

    def wander(self) -> float:
        """The median difference between 8 blocks and the next 8, on the mean of the maps."""
        cuts = np.arange(8, self.count - 7)
        found = np.nan_to_num(self.differences(cuts - 8, cuts, cuts + 8))
        return float(np.median(found, axis=1).clip(0).mean())

    def separation(self, grouping: Grouping) -> float:
        """How far apart the two most alike groups are, in the deviations of their own parts.

        A block leans to one group or the other by its mean likeness to each. The parts are a
        quarter of the smaller group, so that slow wandering does not average out in them.
        """
        sides = [grouping.groups == group for group in grouping.pair]
        first, second = (
            _mean(self._likeness @ side, np.count_nonzero(self._is_apart & side, axis=2))
            for side in sides
        )
        by_map = np.nan_to_num(first - second)
        deviations = np.sqrt(np.mean([by_map[:, side].var(axis=1) for side in sides], axis=0))
        leaning = (by_map / (deviations[:, None] + 1e-9)).mean(axis=0)
        length = max(grouping.size / 4, 1)
        parts = [
            np.array([*map(np.mean, np.array_split(leaning[side], max(side.sum() // length, 2)))])
            for side in sides
        ]
        offsets = np.concatenate([each - each.mean() for each in parts])
        deviation = np.sqrt(offsets @ offsets / (len(offsets) - 2) + 1e-9)
        return float((parts[0].mean() - parts[1].mean()) / deviation)

    def groupings(self) -> list[Grouping]:
        """The stretches in 2 groups, in 3 and so on, from merging the two most alike in turn."""
        borders = self._borders()
        firsts, stops = borders[:-1], borders[1:]
        totals = np.array(self._totals(firsts[:, None], stops[:, None], firsts, stops))
        sizes, groups, found = stops - firsts, np.arange(len(firsts)), []
        while len(sizes) > 1:
            means = _mean(*totals)
            within = means.diagonal(axis1=1, axis2=2)
            differences = _difference(means, within[:, :, None], within[:, None])
            smaller = np.minimum.outer(sizes, sizes)
            excess = _telling(differences - self._chance(smaller)) + _SLACK_OF_GROUPS
            # Small groups go first, or an odd moment would count for more than half the log.
            excess *= np.where(excess > 0, np.sqrt(smaller / self.count), 1)
            np.fill_diagonal(excess, np.inf)
            kept, gone = sorted(divmod(int(excess.argmin()), len(sizes)))
            by_block = np.repeat(groups, stops - firsts)
            found.append(
                Grouping(by_block, differences[:, kept, gone], smaller[kept, gone], (kept, gone))
            )
            totals[..., kept, :] += totals[..., gone, :]
            totals[..., kept] += totals[..., gone]
            totals = np.delete(np.delete(totals, gone, axis=-1), gone, axis=-2)
            groups = np.where(groups == gone, kept, groups - (groups > gone))
            sizes = np.bincount(groups, stops - firsts)
        return found[::-1]

    def _borders(self) -> np.ndarray:
        """Both ends, and each cut moved to the best place between its neighbours."""
        borders = [0, *self._cuts(0, self.count), self.count]
        for at in range(1, len(borders) - 1):
            borders[at] = self._best_cut(borders[at - 1], borders[at + 1]) or borders[at]
        return np.array(borders)

    def _cuts(self, first: int, stop: int) -> list[int]:
        """The best cut of some blocks, if it is beyond chance, and then those of either side."""
        if (cut := self._best_cut(first, stop)) is None:
            return []
        difference = self.differences(*np.array([first, cut, stop]))
        if not self.is_beyond_chance(difference, min(cut - first, stop - cut), _SLACK_OF_CUTS):
            return []
        return [*self._cuts(first, cut), cut, *self._cuts(cut, stop)]

    def _best_cut(self, first: int, stop: int) -> int | None:
        if not len(cuts := np.arange(first + 2, stop - 1)):
            return None
        differences = self.differences(np.array([first]), cuts, np.array([stop]))
        excess = differences - self._chance(np.minimum(cuts - first, stop - cuts))
        return int(cuts[_telling(excess).argmax()])

    def _totals(
        self, top: np.ndarray, bottom: np.ndarray, left: np.ndarray, right: np.ndarray
    ) -> list[np.ndarray]:
        """On each map, the summed likeness in some rectangles of pairs, and the number of pairs."""
        return [
            sums[:, bottom, right]
            - sums[:, top, right]
            - sums[:, bottom, left]
            + sums[:, top, left]
            for sums in (self._sums, self._pairs)
        ]


def _telling(by_map: np.ndarray) -> np.ndarray:
    """The mean over the three maps with the greatest values. A map with NaN tells nothing."""
    return np.sort(np.nan_to_num(by_map, nan=-1), axis=0)[-3:].mean(axis=0)


def _mean(sums: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    return sums / np.where(pairs > 0, pairs, np.nan)


def _difference(across: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    # Blocks that are not like each other either give no yardstick.
    within = np.where(np.minimum(first, second) > 1e-6, first * second, np.nan)
    return np.clip(1 - across / np.sqrt(within), -1, 1)
