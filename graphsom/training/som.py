"""The self-organizing map of vectors."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils import Tags

from graphsom.data.dataset import Dataset
from graphsom.data.sequences import Sequences, as_sequences
from graphsom.data.vectors import as_vectors
from graphsom.engine import one_blas_thread
from graphsom.map.map import Map
from graphsom.space.lattice import Lattice
from graphsom.space.transform import InputTransform, comes_as_sequences
from graphsom.space.vectors import VectorPrototypes, measurable
from graphsom.topologies import Context, Topology
from graphsom.topologies.registry import find
from graphsom.training.base import MapEstimator, nearest_nodes
from graphsom.training.checkpoint import Checkpoint
from graphsom.training.epochs import Callback, run_epochs
from graphsom.training.initialization import Initializer
from graphsom.training.neighbourhood import NEIGHBOURHOODS
from graphsom.training.rules import BatchRule, OnlineRule, Rule, VectorTraining
from graphsom.training.schedule import default_sigma, schedule
from graphsom.training.settings import one_of, seed_from, whole_number
from graphsom.training.shape import make_lattice


class _Start(NamedTuple):
    """What a fit begins with. ``data`` is held in memory if it fits, and ``source`` is not."""

    lattice: Lattice
    codebook: VectorPrototypes
    data: Dataset
    source: Dataset


class SOM(MapEstimator):
    """Kohonen's self-organizing map.

    A batch epoch gives each row x to its nearest prototype c(x), and then sets every
    prototype to ``w[j] = Σ h(c(x), j) · x / Σ h(c(x), j)``, where h is the neighbourhood.
    Missing cells (NaN) are left out of the distances and of both sums.

    Parameters
    ----------
    shape
        The side lengths. Or about how many nodes, or None for 5·√rows up to 2,500: the
        data's two largest eigenvalues then choose the sides.
    sigma
        The neighbourhood's width in lattice steps: ``(first, last)`` or a constant. By default
        from half the longest side to 1; on sides under 10, to a tenth of the side but at least 0.5.
    epochs
        Passes over the data.
    init
        "pca" lays the lattice over the principal axes, one standard deviation either way.
        "sample" takes random rows. An array gives a prototype for each node, in the data's units.
    lattice
        "square", "hexagonal", or an igraph or networkx graph with a vertex for each node.
    wrap
        Whether the sides join their far ends (a ring or torus), or one flag for each (a cylinder).
    metric
        "euclidean", "cosine" or "manhattan", for winners and errors. Prototypes stay means.
    neighbourhood
        "gaussian" is ``exp(-g² / 2σ²)`` at lattice distance g. "bubble" is 1 up to σ, then 0.
    schedule
        "linear" or "exponential", for ``sigma`` and ``learning_rate``.
    learning_rate
        None trains in batch. ``(first, last)`` or a constant trains online, row by row.
    scale
        Whether to standardize each column. Errors are then in standard deviations.
    differences
        How many orders of differences in time to append to the columns of sequences.
    topology
        The edges of the fitted map: a topology's name, or a function.
    warm_start
        Whether ``fit`` goes on from the present map, by default at the last ``sigma``.
    random_state
        The seed for "sample" and for the order of online training.

    Attributes
    ----------
    map_ : Map
    labels_ : array
        The nearest node of each training row; a Dask array for lazy data.
    history_ : array
        The quantization error (mean distance to the nearest prototype) after each epoch.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> som = SOM(shape=(8, 5)).fit(load_iris().data)
    >>> som.map_.prototypes.shape, som.labels_.shape
    ((40, 4), (150,))

    References
    ----------
    T. Kohonen, Self-Organizing Maps, Springer, 1995.
    """

    def __init__(
        self,
        shape: Sequence[int] | int | None = None,
        *,
        sigma: tuple[float, float] | float | None = None,
        epochs: int = 20,
        init: Any = "pca",
        lattice: Any = "square",
        wrap: bool | Sequence[bool] = False,
        metric: str = "euclidean",
        neighbourhood: str = "gaussian",
        schedule: str = "linear",
        learning_rate: tuple[float, float] | float | None = None,
        scale: bool = False,
        differences: int = 0,
        topology: str | Topology = "lattice",
        warm_start: bool = False,
        random_state: Any = None,
    ) -> None:
        self.shape = shape
        self.sigma = sigma
        self.epochs = epochs
        self.init = init
        self.lattice = lattice
        self.wrap = wrap
        self.metric = metric
        self.neighbourhood = neighbourhood
        self.schedule = schedule
        self.learning_rate = learning_rate
        self.scale = scale
        self.differences = differences
        self.topology = topology
        self.warm_start = warm_start
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        callback: Callback | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Train the map.

        Parameters
        ----------
        X
            An array, a sparse matrix, a table, a path, or what a reader returned.
        y
            Ignored.
        sample_weight
            How much each row counts.
        callback
            Called with an `Epoch` after each epoch. If it returns true, the fit ends there.
        checkpoint
            A file that keeps the state after each epoch. If it exists, the fit resumes from it.
        """
        warm = self.warm_start and self.__sklearn_is_fitted__()
        seed = seed_from(self.random_state)
        with one_blas_thread():
            start = self._resume(X, sample_weight) if warm else self._begin(X, sample_weight, seed)
            sigma = self.sigma
            if sigma is None:
                sigma = default_sigma(start.lattice)[-1] if warm else default_sigma(start.lattice)
            rules = self._rules(start.lattice, sigma, self.learning_rate, seed)
            sizes = repr(start.lattice), start.codebook.vectors.shape
            saved = Checkpoint.at(checkpoint, type(self), self.get_params(), sizes)
            self.history_ = self._train(start, rules, callback, saved)
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """One online pass over these rows, for data that arrives in portions.

        The first call sets the shape, the scaling and the start. Each call is one epoch of the
        schedules, which stay at their last values after ``epochs`` calls or after a ``fit``.
        Without a ``learning_rate``, it goes from 0.5 to 0.02. Edges that are learned from data
        keep the counts of earlier portions. Those portions are gone, so there is no ``labels_``
        after a second call.
        """
        warm = self.__sklearn_is_fitted__()
        seed = seed_from(self.random_state)
        history, earlier = (self.history_, self.map_.edges) if warm else (np.empty(0), None)
        with one_blas_thread():
            start = self._resume(X, sample_weight) if warm else self._begin(X, sample_weight, seed)
            sigma = default_sigma(start.lattice) if self.sigma is None else self.sigma
            rates = (0.5, 0.02) if self.learning_rate is None else self.learning_rate
            rules = SOM._rules(self, start.lattice, sigma, rates, seed + len(history))
            rule = rules[min(len(history), len(rules) - 1)]
            self.history_ = np.append(history, self._train(start, [rule]))
        if earlier is not None:
            edges = self.map_.edges.with_counts_of(earlier, self.map_.codebook)
            self.map_ = replace(self.map_, edges=edges)
            del self.labels_
        return self

    def impute(self, X: Any) -> Any:
        """The data with each missing cell taken from the prototype nearest to its row."""
        return self.map_.impute(X)

    def _read(self, X: Any) -> Dataset:
        return as_sequences(X) if self.differences or comes_as_sequences(X) else as_vectors(X)

    def _begin(self, X: Any, sample_weight: Any, seed: int) -> _Start:
        given = as_vectors(self._read(X), None, sample_weight)
        if given.left_out and not isinstance(X, Dataset):
            _warn_of_columns_left_out(X, given.left_out)
        transform = InputTransform.fit(given, self.scale, self.differences)
        source = measurable(given, transform, self.metric)
        data = source.kept()
        # Each side takes one principal axis, or two if it wraps.
        initializer = Initializer(
            data, transform, n_axes=2 * max(2, np.asarray(self.shape, object).size)
        )
        shape = self.shape
        if shape is None and np.ndim(self.init) > 2:
            shape = np.shape(self.init)[:-1]
        lattice = make_lattice(
            shape, self.lattice, self.wrap, data.n_rows, lambda: initializer.axes.variances
        )
        vectors = initializer.prototypes(self.init, lattice, seed)
        return _Start(lattice, VectorPrototypes(vectors, transform, self.metric), data, source)

    def _resume(self, X: Any, sample_weight: Any) -> _Start:
        codebook = replace(self.map_.vector_codebook, metric=self.metric)
        given = codebook.transform.read(X)
        if sample_weight is not None and isinstance(given, Sequences) and given is not X:
            given.require_table_order("sample_weight", "pass what read_sequences gives")
        source = codebook.prepare(as_vectors(given, None, sample_weight))
        return _Start(self.map_.lattice, codebook, source.kept(), source)

    def _rules(self, lattice: Lattice, sigma: Any, learning_rate: Any, seed: int) -> list[Rule]:
        epochs = whole_number("epochs", self.epochs, 1)
        kind = one_of("neighbourhood", self.neighbourhood, NEIGHBOURHOODS)
        widths = schedule("sigma", sigma, epochs, self.schedule)
        if learning_rate is None:
            return [BatchRule(lattice, width, kind) for width in widths]
        rates = schedule("learning_rate", learning_rate, epochs, self.schedule)
        return [
            OnlineRule(lattice, widths[epoch], kind, rates[epoch], (seed, epoch))
            for epoch in range(epochs)
        ]

    def _train(
        self,
        start: _Start,
        rules: list[Rule],
        callback: Callback | None = None,
        checkpoint: Checkpoint | None = None,
    ) -> np.ndarray:
        """Apply the rules, set ``map_`` and ``labels_``, and return the error by epoch."""
        find(self.topology)  # An unknown name should fail before the work and not after it.
        lattice, codebook, data, source = start
        training = VectorTraining(data, codebook, rules)
        trained = run_epochs(training, {"vectors": codebook.vectors}, callback, checkpoint)
        codebook = replace(codebook, vectors=trained.state["vectors"])
        self.map_ = Map.wired(Context(lattice, codebook, data), self.topology)
        winners = trained.tally.winners
        self.labels_ = np.concatenate(winners) if winners else nearest_nodes(source, codebook)
        return trained.history

    @property
    def n_features_in_(self) -> int:
        """The number of columns that the map takes."""
        return self.map_.transform.n_columns

    @property
    def feature_names_in_(self) -> np.ndarray:
        """Their names, if the training data had any."""
        if self.map_.transform.columns is None:
            raise AttributeError("the training data had no column names")
        return np.array(self.map_.transform.columns, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags


def _warn_of_columns_left_out(X: Any, left_out: dict[str, str]) -> None:
    """Who passes a bare table may have chosen its columns already, and sees no ``left_out``."""
    own = getattr(X, "column_names", getattr(X, "columns", left_out))
    if told := ", ".join(f"{name} ({why})" for name, why in left_out.items() if name in own):
        advice = "to choose them yourself, pass what read_vectors or read_sequences gives"
        warnings.warn(f"leaving out the columns {told}; {advice}", stacklevel=4)
