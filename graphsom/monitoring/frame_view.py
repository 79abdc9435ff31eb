"""A log model's map of single frames, in the log's own units: what plots and the report show."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from graphsom.data.dataset import Block
from graphsom.monitoring.preparation import Preparation
from graphsom.space.windows import Frames

if TYPE_CHECKING:
    from graphsom.monitoring.logs import LogEstimator

NAME = "level 1"


class FrameView:
    """The one view of a fitted detector or state finder whose nodes stand for plain frames."""

    def __init__(self, model: LogEstimator) -> None:
        self._model, self._scaling = model, model._scaling
        self._view = next(view for view in model._views if view.name == NAME)
        self.som = self._view.som
        self._preparation = Preparation(0, getattr(model, "counters_", {}))
        self._hits = np.bincount(self.som.edges.sources, self.som.edges.counts)

    @property
    def prototypes(self) -> np.ndarray:
        """The frame that each node stands for, as ``(nodes, columns)``."""
        # A column whose level the view does not see is at its centre in every node.
        rows = self._view.codebook @ np.linalg.pinv(self._view.axes)
        rows = rows * self._view.axes.any(axis=1) + self._view.centre
        return self._scaling.centre + self._scaling.spread * rows

    def nodes(self, values: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """The best matching unit (BMU) of each frame of some sequences. A gap keeps the last."""
        width, every = len(self._scaling.centre), np.arange(len(values))
        rows = self._preparation.frames(Block(values[:, :width], starts=starts), every, width)
        return self._view.placed(Frames(rows.values, starts, self._scaling), every)[1]

    def likeliest_states(self) -> np.ndarray | None:
        """The likeliest state at each node, if a state finder uses this view.

        A node that was no frame's BMU has -1.
        """
        costs = getattr(self._model, "costs_", {})
        return np.where(self._hits, costs[NAME].argmin(axis=1), -1) if NAME in costs else None

    def expected(self, values: np.ndarray, columns: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """A detector's mean and deviation for some columns of each frame, given its other columns.

        Each node is taken as a normal distribution with the node's spreads, and the map as their
        Gaussian mixture. With no other column, this is the mean and deviation of all normal frames.
        """
        from graphsom.monitoring.detector import AnomalyDetector  # It loads scikit-learn.

        assert isinstance(self._model, AnomalyDetector)
        rows = Frames(values, np.array([0, len(values)]), self._scaling).values
        counters = [*self._preparation.counters]  # The map has their rates, and not their readings.
        rows[:, columns + counters] = 0
        whitened = self._view.whitened(rows.astype(np.float64))
        nodes = zip(self._view.codebook, self._model.spreads_[NAME], strict=True)
        means, variances, likelihoods = [], [], []
        for prototype, spreads in nodes:
            # Least squares finds the values of the columns that bring each frame nearest the node.
            offsets, axes = (prototype - whitened) / spreads, self._view.axes[columns] / spreads
            covariance = np.linalg.inv(axes @ axes.T)
            best = offsets @ axes.T @ covariance
            squares = np.square(offsets - best @ axes).sum(axis=1)
            volume = np.log(spreads).sum() - np.linalg.slogdet(covariance)[1] / 2
            means.append(best)
            variances.append([covariance.diagonal()])
            # Halved, since a node's windows end at its neighbours, and normal frames do not.
            likelihoods.append((-squares / 2 - volume) / 2)
        posteriors = (1 + self._hits[:, None]) * np.exp(likelihoods - np.max(likelihoods, axis=0))
        posteriors = (posteriors / posteriors.sum(axis=0))[..., None]
        mean = (posteriors * means).sum(axis=0)
        variance = (posteriors * (np.square(means - mean) + variances)).sum(axis=0)
        spread = np.where(np.isin(columns, counters), np.nan, self._scaling.spread[columns])
        return self._scaling.centre[columns] + spread * mean, spread * np.sqrt(variance)
