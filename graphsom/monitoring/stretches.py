"""Cuts a log into stretches, and groups those that walk the same part of each map.

Time is cut into blocks. On a map, the likeness of two blocks is Σ p(node) · q(node) / share(node),
where p and q are their shares of each node. Blocks whose windows overlap are never compared. Two
sets of blocks differ by 1 − (mean likeness across) / √(product of the mean likenesses within):
about 0 if they use the map alike, and 1 if they share no node.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

# How far below the allowance for chance a difference may stay. The allowance is generous, and a
# doubtful cut does no harm, since the grouping can undo it.
_SLACK_OF_CUTS, SLACK_OF_STATES = 0.2, 0.15
# However long two stretches are, they must differ this much.
_LEAST_DIFFERENCE = 0.03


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
    """The likeness of all pairs of blocks, on each of several maps.

    Parameters
    ----------
    shares
        For each map, each block's share of each node.
    windows
        The length of each map's windows.
    length
        The frames in a block.
    memory
        For how many frames even a steady signal is taken to go on as it was.
    """

    def __init__(
        self, shares: list[np.ndarray], windows: list[int], length: float, memory: int
    ) -> None:
        self.count = count = len(shares[0])
        self._memories = np.maximum(windows, memory) / length
        # Sums over all pairs up to each pair give the sum over any rectangle of pairs at once.
        self._sums = np.zeros((len(shares), count + 1, count + 1))
        overlaps = [_overlap(count, int(np.ceil(window / length))) for window in windows]
        self._pairs = np.stack([pairs for _, pairs in overlaps])
        for sums, own, (is_apart, _) in zip(self._sums, shares, overlaps, strict=True):
            weighted = own / np.sqrt(own.mean(axis=0) + 0.2 / own.shape[1])
            np.cumsum((weighted @ weighted.T * is_apart).cumsum(axis=1), axis=0, out=sums[1:, 1:])

    def differences(self, firsts: np.ndarray, cuts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """On each map, how the blocks before each cut differ from those after; NaN if too few."""
        sides = (firsts, cuts, cuts, stops), (firsts, cuts) * 2, (cuts, stops) * 2
        return _difference(*(_mean(*self._totals(*each)) for each in sides))

    def chance(self, sizes: np.ndarray | float) -> np.ndarray:
        """How much so many blocks may differ from others by chance, on each map."""
        return 2 * np.sqrt(np.divide.outer(self._memories, sizes))

    def is_beyond_chance(self, difference: np.ndarray, size: float, slack: float) -> bool:
        """Whether two sets of blocks differ on the most telling maps. The smaller has this size."""
        return bool(
            telling(difference - np.maximum(self.chance(size) - slack, _LEAST_DIFFERENCE)) > 0
        )

    def long_cuts(self, first: int, stop: int) -> list[int]:
        """The best cut of some blocks, if it is beyond chance, and then those of either side."""
        if (cut := self._best_cut(first, stop)) is None:
            return []
        difference = self.differences(*np.array([first, cut, stop]))
        if not self.is_beyond_chance(difference, min(cut - first, stop - cut), _SLACK_OF_CUTS):
            return []
        return [*self.long_cuts(first, cut), cut, *self.long_cuts(cut, stop)]

    def short_cuts(self) -> list[int]:
        """Wherever the few blocks before differ most from the few after."""
        from scipy.signal import find_peaks  # Slow to import, and every save loads this file.

        strengths = np.full(self.count + 1, -1.0)
        for reach in (4, 8, 16):
            cuts = np.arange(reach, self.count - reach + 1)
            excess = self.differences(cuts - reach, cuts, cuts + reach)
            excess -= self.chance(reach)[:, None]
            strengths[cuts] = np.maximum(strengths[cuts], telling(excess))
        return find_peaks(strengths, height=-0.1, distance=4)[0].tolist()

    def borders(self, cuts: list[int]) -> np.ndarray:
        """Both ends, and each cut moved to the best place between its neighbours."""
        borders = [0, *cuts, self.count]
        for at in range(1, len(borders) - 1):
            borders[at] = self._best_cut(borders[at - 1], borders[at + 1]) or borders[at]
        return np.array(borders)

    def wander(self, reach: int, borders: np.ndarray | None = None) -> np.ndarray:
        """On each map, the median difference between so many blocks and the next as many.

        With ``borders``, only the places between them count, unless those are few.
        """
        cuts = np.arange(reach, self.count - reach + 1)
        if borders is not None:
            sides = np.searchsorted(borders, [cuts - reach, cuts + reach - 1], side="right")
            inside = sides[0] == sides[1]
            cuts = cuts[inside] if inside.mean() > 0.2 else cuts
        found = np.nan_to_num(self.differences(cuts - reach, cuts, cuts + reach))
        return np.maximum(np.median(found, axis=1), 0)

    def groupings(self, borders: np.ndarray) -> list[Grouping]:
        """The stretches in 2 groups, in 3 and so on, from merging the two most alike in turn."""
        firsts, stops = borders[:-1], borders[1:]
        totals = np.array(self._totals(firsts[:, None], stops[:, None], firsts, stops))
        sizes, groups, found = stops - firsts, np.arange(len(firsts)), []
        while len(sizes) > 1:
            means = _mean(*totals)
            within = means.diagonal(axis1=1, axis2=2)
            differences = _difference(means, within[:, :, None], within[:, None])
            smaller = np.minimum.outer(sizes, sizes)
            excess = telling(differences - self.chance(smaller)) + SLACK_OF_STATES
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

    def _best_cut(self, first: int, stop: int) -> int | None:
        if not len(cuts := np.arange(first + 2, stop - 1)):
            return None
        differences = self.differences(np.array([first]), cuts, np.array([stop]))
        excess = differences - self.chance(np.minimum(cuts - first, stop - cuts))
        return int(cuts[telling(excess).argmax()])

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


def telling(by_map: np.ndarray) -> np.ndarray:
    """The mean over the three maps with the greatest values. A map with NaN tells nothing."""
    return np.sort(np.nan_to_num(by_map, nan=-1), axis=0)[-3:].mean(axis=0)


def _mean(sums: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    return sums / np.where(pairs > 0, pairs, np.nan)


def _difference(across: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    # Blocks that are not like each other either give no yardstick.
    within = np.where(np.minimum(first, second) > 1e-6, first * second, np.nan)
    return np.clip(1 - across / np.sqrt(within), -1, 1)


@lru_cache(maxsize=8)
def _overlap(n_blocks: int, reach: int) -> tuple[np.ndarray, np.ndarray]:
    """Which pairs of blocks are further apart than this, and their number up to each pair."""
    is_apart = np.abs(np.subtract.outer(*[np.arange(n_blocks)] * 2)) > reach
    return is_apart, np.pad(is_apart.cumsum(axis=0).cumsum(axis=1), (1, 0)).astype(np.int32)
