"""Change points by binary segmentation, and agglomerative clustering of the segments between them.

The log is cut into equal blocks. On a map, the similarity of two blocks is
Σ p(node) · q(node) / share(node), where p and q are their histograms of best matching units (BMUs).
Blocks whose windows overlap are never compared. The difference between two sets of blocks is
1 − (mean similarity across) / √(product of the mean similarities within). It is about 0 if they
use the map alike, and 1 if they share no node.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphsom.monitoring.decoding import Trajectory, inverse_frequencies

_MAX_BLOCKS = 160
# Even a steady signal is taken to be autocorrelated over this many frames, or in a short log over
# a fortieth of its length.
_MIN_CORRELATION_TIME = 16
# How far below the allowance for chance a difference may stay. The allowance is generous, and a
# doubtful change point does no harm, since the clustering can undo it.
_SLACK = 0.2


class Grouping(NamedTuple):
    """A group for each block, and the two groups that are most alike.

    Attributes
    ----------
    difference
        The difference between those two, on each map.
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
    """A log in up to 160 blocks, with the similarity of all pairs of them on each map.

    Attributes
    ----------
    count, of_frame
        The number of blocks, and the block of each frame.
    """

    def __init__(self, trajectories: Sequence[Trajectory]) -> None:
        n_frames = len(trajectories[0].bmus)
        self.count = count = min(_MAX_BLOCKS, n_frames // 4)
        self.of_frame = np.arange(n_frames) * count // n_frames
        windows, length = np.array([each.window.length for each in trajectories]), n_frames / count
        # In blocks, on each map.
        self._times = np.maximum(windows, min(_MIN_CORRELATION_TIME, n_frames / 40)) / length
        lags = np.abs(np.subtract.outer(np.arange(count), np.arange(count)))
        self._is_apart = lags > np.ceil(windows / length)[:, None, None]
        histograms = (each.histograms(self.of_frame) for each in trajectories)
        weighted = (each * np.sqrt(inverse_frequencies(each.mean(axis=0))) for each in histograms)
        self._similarity = np.array([each @ each.T for each in weighted]) * self._is_apart
        # Summed-area tables give the total over any rectangle of pairs at once.
        both = np.array([self._similarity, self._is_apart]).cumsum(axis=2).cumsum(axis=3)
        self._tables = np.pad(both, ((0, 0), (0, 0), (1, 0), (1, 0)))

    def groupings(self) -> list[Grouping]:
        """The segments in 2 groups, in 3 and so on, from merging the two most alike in turn."""
        borders = np.array([0, *self._change_points(0, self.count), self.count])
        firsts, stops = borders[:-1], borders[1:]
        totals = self._totals(firsts[:, None], stops[:, None], firsts, stops)
        groups, found = np.repeat(np.arange(len(firsts)), stops - firsts), []
        while len(sizes := np.bincount(groups)) > 1:
            means = _mean(*totals)
            within = means.diagonal(axis1=1, axis2=2)
            differences = _difference(means, within[:, :, None], within[:, None])
            smaller = np.minimum.outer(sizes, sizes)
            excess = self.excess(differences, smaller)
            np.fill_diagonal(excess, np.inf)
            kept, gone = sorted(divmod(int(excess.argmin()), len(sizes)))
            found.append(
                Grouping(groups, differences[:, kept, gone], smaller[kept, gone], (kept, gone))
            )
            totals[..., kept, :] += totals[..., gone, :]
            totals[..., kept] += totals[..., gone]
            totals = np.delete(np.delete(totals, gone, axis=-1), gone, axis=-2)
            groups = np.where(groups == gone, kept, groups - (groups > gone))
        return found[::-1]

    def differences(self, firsts: np.ndarray, cuts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """On each map, how the blocks before each cut differ from those after; NaN if too few."""
        sides = (firsts, cuts, cuts, stops), (firsts, cuts) * 2, (cuts, stops) * 2
        return _difference(*(_mean(*self._totals(*each)) for each in sides))

    def excess(self, differences: np.ndarray, sizes: np.ndarray | float) -> np.ndarray:
        """How far differences exceed chance, on the three maps where they do so most.

        ``sizes`` has the number of blocks on the smaller side. A map with NaN tells nothing.
        """
        by_map = differences - 2 * np.sqrt(np.divide.outer(self._times, sizes))
        return np.sort(np.nan_to_num(by_map, nan=-1), axis=0)[-3:].mean(axis=0)

    def local_difference(self) -> float:
        """The median difference between 8 blocks and the next 8, averaged over the maps.

        It is about 0 in a log that is stationary between its change points.
        """
        cuts = np.arange(8, self.count - 7)
        found = np.nan_to_num(self.differences(cuts - 8, cuts, cuts + 8))
        return float(np.median(found, axis=1).clip(0).mean())

    def separation(self, grouping: Grouping) -> float:
        """How far apart the two most alike groups are, in standard deviations of their own parts.

        A block's score is its mean similarity to one group, less that to the other. The parts are
        a quarter of the smaller group, so that slow changes do not average out in them.
        """
        sides = [grouping.groups == group for group in grouping.pair]
        first, second = (
            _mean(self._similarity @ side, np.count_nonzero(self._is_apart & side, axis=2))
            for side in sides
        )
        by_map = np.nan_to_num(first - second)
        deviations = np.sqrt(np.mean([by_map[:, side].var(axis=1) for side in sides], axis=0))
        scores = (by_map / (deviations[:, None] + 1e-9)).mean(axis=0)
        length = max(grouping.size / 4, 1)
        parts = [
            np.array([*map(np.mean, np.array_split(scores[side], max(side.sum() // length, 2)))])
            for side in sides
        ]
        offsets = np.concatenate([each - each.mean() for each in parts])
        deviation = np.sqrt(offsets @ offsets / (len(offsets) - 2) + 1e-9)
        return float((parts[0].mean() - parts[1].mean()) / deviation)

    def _change_points(self, first: int, stop: int) -> list[int]:
        """The best cut of some blocks, if it is beyond chance, and then those of either side."""
        if stop - first < 4:  # A cut leaves two blocks on either side.
            return []
        cuts = np.arange(first + 2, stop - 1)
        differences = self.differences(np.array([first]), cuts, np.array([stop]))
        excess = self.excess(differences, np.minimum(cuts - first, stop - cuts))
        if excess.max() <= -_SLACK:
            return []
        cut = int(cuts[excess.argmax()])
        return [*self._change_points(first, cut), cut, *self._change_points(cut, stop)]

    def _totals(
        self, top: np.ndarray, bottom: np.ndarray, left: np.ndarray, right: np.ndarray
    ) -> np.ndarray:
        """On each map, the summed similarity in rectangles of pairs, and the number of pairs."""
        tables = self._tables
        lower = tables[..., bottom, right] - tables[..., bottom, left]
        return lower - (tables[..., top, right] - tables[..., top, left])


def _mean(sums: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    return sums / np.where(pairs > 0, pairs, np.nan)


def _difference(across: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    # If the blocks of a set are not even like each other, there is nothing to compare with.
    within = np.where(np.minimum(first, second) > 1e-6, first * second, np.nan)
    return np.clip(1 - across / np.sqrt(within), -1, 1)
