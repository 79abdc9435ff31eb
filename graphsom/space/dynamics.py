"""Columns that say how a sequence moves around each frame."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from graphsom.kernels.arrays import readonly
from graphsom.kernels.slopes import fit_slopes


@dataclass(frozen=True)
class Dynamics:
    """Which such columns to append. Unlike a difference, they look both back and ahead.

    Attributes
    ----------
    slopes
        For each number w, the slope of every column over the w frames on either side:
        ``Σ k · x[t + k] / Σ k²`` for k from -w to w.
    curvatures
        For each w, the slope of that slope.
    progress
        Whether to end with the share of the sequence that has gone by.
    """

    slopes: Sequence[int] = ()
    curvatures: Sequence[int] = ()
    progress: bool = False

    def names(self, columns: Sequence[str]) -> list[str]:
        """The names of the new columns."""
        kinds = [f"slope{w}" for w in self.slopes] + [f"curvature{w}" for w in self.curvatures]
        return [f"{kind} {name}" for kind in kinds for name in columns] + [
            "progress"
        ] * self.progress

    def of(self, frames: np.ndarray, starts: np.ndarray | None) -> list[np.ndarray]:
        """The new columns of some sequences, in groups."""
        starts = np.array([0, len(frames)]) if starts is None else starts
        groups = [_slopes(frames, starts, w) for w in self.slopes]
        groups += [_slopes(_slopes(frames, starts, w), starts, w) for w in self.curvatures]
        if self.progress:
            lengths = np.diff(starts)
            gone_by = np.arange(len(frames)) + 0.5 - np.repeat(starts[:-1], lengths)
            groups.append((gone_by / np.repeat(lengths, lengths))[:, None])
        return groups


def _slopes(frames: np.ndarray, starts: np.ndarray, reach: int) -> np.ndarray:
    slopes = np.empty(frames.shape)
    fit_slopes(readonly(frames, np.float64), readonly(starts, np.int64), reach, slopes)
    return slopes
