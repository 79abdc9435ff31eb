"""The relational self-organizing map."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from graphsom.engine import one_blas_thread
from graphsom.map.map import Map
from graphsom.topologies import Context, Topology
from graphsom.training.base import nearest_nodes
from graphsom.training.epochs import Callback, run_epochs
from graphsom.training.pairwise.estimator import PairwiseEstimator
from graphsom.training.settings import whole_number


class RelationalSOM(PairwiseEstimator):
    """A batch map on dissimilarities, whose prototypes are weighted means of items.

    With weights α that sum to one, the squared distance from an item x to a prototype is
    ``Σ α[i] · d(x, i)² − ½ Σ α[i] · α[j] · d(i, j)²``. On Euclidean distances this is exactly
    the batch `SOM`. On others, no prototype may come nearer than zero to a training item, and
    items that swing between nodes are damped. The map starts from classical scaling, and
    nothing in it is random.

    Parameters
    ----------
    shape, metric, lattice, wrap, neighbourhood, schedule, topology
        As for `MedianSOM`.
    sigma
        The neighbourhood's width in lattice steps: ``(first, last)`` or a constant. By default
        from a quarter of the longest side to 0.5.
    epochs
        Passes over the matrix.
    landmarks
        For items with a metric: how many of them, a sample, to train on. The others are only
        placed. None trains on all, and "auto" does so up to 10,000 items.
    random_state
        Unused: it lets one set of settings serve every map estimator.

    Attributes
    ----------
    map_ : Map
        Its ``prototypes`` are the weights α, as ``(nodes, items)``. To place a new item, it
        needs the dissimilarities to all those items.
    labels_ : array
        The nearest node of each training item.
    history_ : array
        The mean distance from an item to its nearest prototype after each epoch.

    Examples
    --------
    >>> words = ["cat", "cart", "card", "house", "mouse", "moose"]
    >>> RelationalSOM(shape=(2,), metric="edit").fit(words).labels_.tolist()
    [1, 1, 1, 0, 0, 0]

    References
    ----------
    B. Hammer and A. Hasenfuss, Topographic mapping of large dissimilarity data sets, Neural
    Computation, 2010.
    """

    def __init__(
        self,
        shape: Sequence[int] | int | None = None,
        *,
        metric: str | Callable[[Any, Any], float] = "precomputed",
        sigma: tuple[float, float] | float | None = None,
        epochs: int = 20,
        lattice: Any = "square",
        wrap: bool | Sequence[bool] = False,
        neighbourhood: str = "gaussian",
        schedule: str = "exponential",
        landmarks: int | str | None = "auto",
        topology: str | Topology = "lattice",
        random_state: Any = None,
    ) -> None:
        self.shape = shape
        self.metric = metric
        self.sigma = sigma
        self.epochs = epochs
        self.lattice = lattice
        self.wrap = wrap
        self.neighbourhood = neighbourhood
        self.schedule = schedule
        self.landmarks = landmarks
        self.topology = topology
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        callback: Callback | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Train the map. The arguments are those of `MedianSOM.fit`."""
        epochs = whole_number("epochs", self.epochs, 1)
        with one_blas_thread():
            source, lattice = self._begin(X)
            saved = self._checkpoint(checkpoint, source, lattice)
            landmarks, matrix = source.landmarks(self.landmarks, len(lattice))
            training = self._relational(matrix, lattice, epochs)
            trained = run_epochs(training, {}, callback, saved)
            assert trained.tally.mixtures is not None
            codebook = training.prototypes(
                trained.tally.mixtures, source.references.take(landmarks)
            )
            data = matrix if len(matrix) == len(source) else codebook.prepare(source.data)
            self.map_ = Map.wired(Context(lattice, codebook, data), self.topology)
            self.labels_ = np.asarray(nearest_nodes(data, codebook))
            self.history_ = trained.history
        return self
