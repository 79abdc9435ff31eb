"""What the estimators on dissimilarities share."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
from sklearn.utils import Tags

from graphsom.data.dissimilarities import Dissimilarities
from graphsom.space.lattice import Lattice
from graphsom.space.references import PRECOMPUTED
from graphsom.topologies.registry import find
from graphsom.training.base import MapEstimator
from graphsom.training.checkpoint import Checkpoint
from graphsom.training.neighbourhood import NEIGHBOURHOODS
from graphsom.training.pairwise.relational import RelationalTraining
from graphsom.training.pairwise.source import Source
from graphsom.training.schedule import schedule
from graphsom.training.settings import one_of

_LAST_RELATIONAL_SIGMA = 0.5


class PairwiseEstimator(MapEstimator):
    """A map estimator that takes a matrix of dissimilarities, or items and a metric."""

    shape: Any
    metric: Any
    sigma: Any
    lattice: Any
    wrap: Any
    neighbourhood: str
    schedule: str
    topology: Any

    def _begin(self, X: Any) -> tuple[Source, Lattice]:
        """Check the settings, before any long work, and then the data."""
        one_of("neighbourhood", self.neighbourhood, NEIGHBOURHOODS)
        find(self.topology)
        schedule("sigma", 1 if self.sigma is None else self.sigma, 1, self.schedule)
        source = Source.read(X, self.metric)
        return source, source.lattice(self.shape, self.lattice, self.wrap)

    def _sigmas(self, lattice: Lattice, epochs: int, last: float) -> np.ndarray:
        """The width in each epoch: as the user set it, or else down to ``last``."""
        ends = (max(lattice.span / 4, 1), last) if self.sigma is None else self.sigma
        return schedule("sigma", ends, epochs, self.schedule)

    def _relational(
        self, matrix: Dissimilarities, lattice: Lattice, epochs: int
    ) -> RelationalTraining:
        sigmas = self._sigmas(lattice, epochs, _LAST_RELATIONAL_SIGMA)
        return RelationalTraining(matrix, lattice, sigmas, self.neighbourhood)

    def _checkpoint(
        self, path: str | os.PathLike[str] | None, source: Source, lattice: Lattice
    ) -> Checkpoint | None:
        return Checkpoint.at(path, type(self), self.get_params(), repr(lattice), len(source))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # Cross-validation then cuts a matrix by rows and by columns.
        tags.input_tags.pairwise = self.metric == PRECOMPUTED
        return tags
