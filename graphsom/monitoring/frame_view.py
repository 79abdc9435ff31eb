"""A log model's map of single frames, in the log's own units: what plots and the report show."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from graphsom.data.dataset import Block
from graphsom.map.map import Map
from graphsom.space.windows import Frames, Units

if TYPE_CHECKING:
    from graphsom.monitoring.logs import LogEstimator

NAME = "level 1"
_LONGEST_HOLE = 8


class FrameView:
    """The one view of a fitted detector or state finder whose nodes stand for plain frames."""

    def __init__(self, model: LogEstimator) -> None:
        self.som: Map = model.maps_[NAME]
        self._model, self._units = model, Units(**model.units_)
        self._centre, self._axes = (model.whitening_[NAME][each] for each in ("centre", "axes"))
        self._hits = np.bincount(self.som.edges.sources, self.som.edges.counts)

    @property
    def prototypes(self) -> np.ndarray:
        """The frame that each node stands for, as ``(nodes, columns)``."""
        # A column whose level the view does not see is at its centre in every node.
        rows = self.som.vector_codebook.vectors @ np.linalg.pinv(self._axes)
        rows = rows * self._axes.any(axis=1) + self._centre
        return self._units.centre + self._units.spread * rows

    def nodes(self, values: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """The nearest node of each frame of some sequences. A gap stays at the last one."""
        rows = Frames(values, starts, self._units, _LONGEST_HOLE).values
        return self.som.codebook.nearest(Block((rows - self._centre) @ self._axes))[0]

    def likeliest_states(self) -> np.ndarray | None:
        """The state that each node speaks for, if a state finder goes by this view.

        A node that won no frame has -1.
        """
        costs = getattr(self._model, "costs_", {})
        return np.where(self._hits, costs[NAME].argmin(axis=1), -1) if NAME in costs else None

    def expected(self, values: np.ndarray, columns: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """A detector's mean and deviation for some columns of each frame, given its other columns.

        Each node is taken as a normal distribution with the node's spreads, and the map as their
        mixture. With no other column, this is the mean and deviation of all normal frames.
        """
        from graphsom.monitoring.detector import AnomalyDetector  # It loads scikit-learn.

        assert isinstance(self._model, AnomalyDetector)
        rows = Frames(values, np.array([0, len(values)]), self._units, _LONGEST_HOLE).values
        rows[:, columns] = 0
        whitened = (rows.astype(np.float64) - self._centre) @ self._axes
        nodes = zip(self.som.vector_codebook.vectors, self._model.spreads_[NAME], strict=True)
        means, variances, likelihoods = [], [], []
        for prototype, spreads in nodes:
            # Least squares finds the values of the columns that bring each frame nearest the node.
            offsets, axes = (prototype - whitened) / spreads, self._axes[columns] / spreads
            covariance = np.linalg.inv(axes @ axes.T)
            best = offsets @ axes.T @ covariance
            squares = np.square(offsets - best @ axes).sum(axis=1)
            volume = np.log(spreads).sum() - np.linalg.slogdet(covariance)[1] / 2
            means.append(best)
            variances.append([covariance.diagonal()])
            likelihoods.append(-squares / 2 - volume)
        chances = (1 + self._hits[:, None]) * np.exp(likelihoods - np.max(likelihoods, axis=0))
        chances = (chances / chances.sum(axis=0))[..., None]
        mean = (chances * means).sum(axis=0)
        variance = (chances * (np.square(means - mean) + variances)).sum(axis=0)
        spread = self._units.spread[columns]
        return self._units.centre[columns] + spread * mean, spread * np.sqrt(variance)
