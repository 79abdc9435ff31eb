"""What the maps of states are not shown, because it would make false states or hide true ones."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import fdtr

from graphsom.space.windows import Frames, Window

# The level of the tests for a memory, over all traits and lengths.
_FALSE_MEMORIES = 1e-4
_MOST_PRODUCTS = 2**22


class Columns(NamedTuple):
    """What each column of a log can tell of its states.

    Attributes
    ----------
    drifts
        Whether its level tells nothing: it drifts, or is noise that is seldom read.
    memory
        The frames in the longest blocks that do not follow each other at random; 0 for white
        noise and for a constant.
    """

    drifts: np.ndarray
    memory: np.ndarray

    @classmethod
    def of(cls, frames: Frames) -> Columns:
        """Judge the columns of some frames."""
        drifts = _drifts(frames.values, frames.starts) | _is_seldom_read(frames)
        return cls(drifts, memory_of_columns(frames.values[~frames.gaps]))

    def seen(self, window: Window) -> np.ndarray | None:
        """The matrix that takes from a window's row what tells nothing.

        It is None if there is no such part, or if the log is all noise.
        """
        is_seen, lasts = self.memory > 0, self.memory >= window.length
        # The mean of a wave has no memory, so patterns keep such columns.
        if window.kind == "trace" and (lasts & ~self.drifts).any():
            is_seen = lasts
        if not is_seen.any() or (is_seen.all() and not self.drifts.any()):
            return None
        line = _line(window, len(is_seen))
        seen = np.kron(np.eye(len(line)), np.diag(is_seen))
        return (seen - np.kron(line, np.diag(is_seen & self.drifts))).astype(np.float32)


def _line(window: Window, n_columns: int) -> np.ndarray:
    """The matrix that gives the part of one column's numbers that a straight line accounts for."""
    parts = window.parts(n_columns)
    n_cells = parts.count("level") or parts.count("shape") + 1
    ramp = np.arange(n_cells) - (n_cells - 1) / 2
    slope = np.outer(ramp, ramp) / max(ramp @ ramp, 1e-9)
    if window.kind != "pattern":
        return slope + 1 / n_cells
    # A pattern leaves out its last cell, which is minus the sum of the others.
    return np.pad((slope[:-1] - slope[-1])[:, :-1], (0, parts.count("roughness")))


def memory_of_columns(values: np.ndarray) -> np.ndarray:
    """The longest memory of each column's level, of its size, or of its product with another."""
    values, n_columns, signs = values.clip(-3, 3), values.shape[1], np.sign(values)
    own = _memory_of_traits(np.hstack([values, np.abs(values)])).reshape(2, -1).max(axis=0)
    # Of signs, or a product would have the memory of either factor's size.
    signs -= signs.mean(axis=0)
    size = min(max(values.size * n_columns // _MOST_PRODUCTS, 1), len(values))
    blocks = signs[: len(signs) // size * size].reshape(-1, size, n_columns)
    products = blocks.transpose(0, 2, 1) @ blocks * (1 - np.eye(n_columns, dtype=np.float32))
    shared = _memory_of_traits(products.reshape(len(blocks), -1)).reshape(n_columns, -1)
    return np.maximum(own, size * shared.max(axis=0))


def _memory_of_traits(traits: np.ndarray) -> np.ndarray:
    """For each trait, the rows in the longest blocks whose means are not independent; or else 0.

    The rows are cut into 1 block, 2, 4 and so on, and at last into single rows. Among independent
    rows, each further cut explains as much variance as any other, which F tests check.
    """
    n_rows, n_traits = traits.shape
    counts = [*(2**power for power in range(n_rows.bit_length() - 1)), n_rows]
    sums = np.pad(traits.cumsum(axis=0, dtype=np.float64), ((1, 0), (0, 0)))
    explained = []
    for count in counts:
        edges = np.arange(count + 1) * n_rows // count
        explained.append(1 / np.diff(edges) @ np.square(np.diff(sums[edges], axis=0)))
    memory, rare = np.zeros(n_traits, int), _FALSE_MEMORIES / (n_traits * len(counts))
    for fine in reversed(range(4, len(counts))):
        n_fine = counts[fine] - counts[fine - 1]
        by_fine = (explained[fine] - explained[fine - 1]) / n_fine
        for coarse in range(1, fine):
            n_coarse = counts[coarse] - 1
            by_coarse = (explained[coarse] - explained[0]) / n_coarse
            chance = fdtr(n_coarse, n_fine, (by_coarse + 1e-6) / (by_fine + 1e-6))
            # A fast wave cancels out, so that long blocks explain too little.
            cancels = (chance < rare) & (counts[fine] == n_rows and n_coarse > 8)
            memory[(chance > 1 - rare) | cancels] = n_rows // counts[fine]
    return memory


def _is_seldom_read(frames: Frames) -> np.ndarray:
    """Which columns are read in under a tenth of the frames, and then say little of the next."""
    found = np.zeros(frames.values.shape[1], bool)
    for column in np.flatnonzero(frames.missing.mean(axis=0) > 0.9):
        readings = frames.values[~frames.missing[:, column], column]
        found[column] = np.square(np.diff(readings)).sum() > len(readings) * readings.var()
    return found


def _drifts(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Which columns go far by many small moves, in blocks of some length, and never jump."""
    sizes = [max(len(values) // count, 2) for count in (80, 320)]
    while sizes[-1] >= 64:
        sizes.append(sizes[-1] // 4)
    # A drift goes on between the stretches of a sample. Only among a few is a jump telling.
    breaks = starts if len(starts) > 16 else starts[:1]
    variances = values.var(axis=0)
    creeps, jumps = np.zeros((2, len(variances)), bool)
    for size in sizes:
        means = _block_means(values, size)
        sequences = np.searchsorted(breaks, size * np.arange(len(means) + 1), side="right")
        if not len(at := 3 + np.flatnonzero(sequences[:-7] == sequences[7:])):
            continue
        one, two, six = (
            np.abs(means[at + lag // 2] - means[at + lag // 2 - lag]) for lag in (1, 2, 6)
        )
        # Moves that are only noise on a plateau do not add up.
        add_up = np.median(six, axis=0) > 2 * np.median(one, axis=0)
        prevails = _is_slow(means, 6) & (means.var(axis=0) > variances / 2)
        # A cycle looks like a drift in short blocks, but not in long ones.
        is_cycle = ~_is_slow(_block_means(values, min(max(4 * size, 64), sizes[0])), 2.5)
        creeps |= add_up & prevails & ~is_cycle
        # A jump is far beyond the usual move, sudden and lasting. Each is met from two blocks.
        is_jump = (two > 7 * np.median(two, axis=0)) & (two > 0.7 * six)
        jumps |= np.square(six * is_jump).sum(axis=0) / 2 > variances / 2
    return creeps & ~jumps


def _is_slow(means: np.ndarray, times: float) -> np.ndarray:
    """Which columns vary so many times more than their moves would, if those were only noise."""
    return means.var(axis=0) > times * np.square(np.diff(means, axis=0)).mean(axis=0) / 2


def _block_means(values: np.ndarray, size: int) -> np.ndarray:
    return values[: len(values) // size * size].reshape(-1, size, values.shape[1]).mean(axis=1)
