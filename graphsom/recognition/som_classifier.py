"""A classifier of rows that answers with the labels of a map's nodes."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from graphsom.data.dataset import Block
from graphsom.data.labels import (
    accuracy,
    count_votes,
    is_labelled,
    numbered,
    row_labels,
    votes_by_class,
    weights_for,
)
from graphsom.data.vectors import Vectors
from graphsom.engine import require_memory
from graphsom.io.reading import read
from graphsom.map.linkage import nearest_among
from graphsom.recognition.base import check_names
from graphsom.recognition.interpolation import Interpolation
from graphsom.recognition.supervised import SupervisedMap, training_labels
from graphsom.settings import FLAG, NONE, check_array, check_settings
from graphsom.training.base import MapEstimator
from graphsom.typing import DataLike, LabelsLike


@dataclass(eq=False, repr=False)
class SOMClassifier(ClassifierMixin, SupervisedMap):
    """Classifies a row by the majority vote of the training rows at its best matching unit (BMU).

    With a ``label_weight``, the labels also help to train the map, as in Kohonen's supervised SOM.
    A node that was no training row's BMU answers as the nearest node that was. A row with no
    value at all has no BMU, and gets the mean of the nodes' answers.

    Parameters
    ----------
    som
        The estimator of the map: any `SOM`, `MedianSOM` or `RelationalSOM`.
        By default ``SOM(scale=True)``.
    label_weight
        How much the labels count in training a `SOM`, beside 1 for all the columns together.
    interpolate
        Whether to answer as a `SOMRegressor` would for each class, from the eight nearest nodes,
        and not from the votes of one. None does so if the map has layers or categories, or if
        the labels shape it.

    Attributes
    ----------
    som_ : estimator
        The fitted copy of ``som``. Its map is also ``map_``.
    classes_ : array
    probabilities_ : array
        The share of each class at each node, as ``(nodes, classes)``.
    values_, slopes_ : array or None
        If it interpolates, those of a `SOMRegressor`, with a column for each class.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> SOMClassifier().fit(X, y).predict(X[:2])
    array([0, 0])
    """

    som: MapEstimator | None = None
    _: KW_ONLY
    label_weight: float = 0.0
    interpolate: Annotated[bool | None, NONE | FLAG] = None

    def fit(self, X: DataLike, y: LabelsLike | None = None) -> Self:
        """Train the map, count the labels at each node, and return the classifier.

        Parameters
        ----------
        X
            Whatever the ``fit`` of ``som`` takes.
        y
            A label for each row, by default those that ``X`` was read with. A row without one
            helps to train the map, and casts no vote.
        """
        check_settings(self)
        data, schema = self._training_data(X, y), self._training_schema()
        labels = training_labels(data, y, "classifier")
        known = is_labelled(labels)
        classes, numbers = numbered(labels.filter(known))
        if classes.dtype.kind == "f":  # Fractions are a measurement, and no classes.
            check_classification_targets(np.asarray(labels.filter(known)))
        interpolate = self.interpolate
        if interpolate is None:
            interpolate = bool(self.label_weight or schema.layers or data.categories)
        targets = _indicators(known, numbers) if interpolate or self.label_weight else np.empty(0)
        som = self._fitted_som(data, targets)
        bmus = np.asarray(som.labels_)
        weights = None
        if isinstance(data, Vectors):
            weights = np.concatenate(data.blocks.map(_weights).gather())
        votes = votes_by_class(count_votes(bmus, labels, weights), len(som.map_), classes)
        votes = votes[nearest_among(som.map_.codebook, votes.sum(axis=1) > 0)]
        self.som_, self.classes_ = som, classes
        self.probabilities_ = votes / votes.sum(axis=1, keepdims=True)
        self.values_ = self.slopes_ = None
        if interpolate:
            self._fit_interpolation(data, targets)
        self.provenance_ = data.provenance()
        return self

    def predict(self, X: DataLike) -> ArrayLike:
        """The likeliest class of each row.

        Returns
        -------
        array
            One of ``classes_`` for each row; a Dask array for lazy data.
        """
        prepared = self.map_.prepare(X, by_row=True)
        if self.values_ is not None:
            shared = self.interpolation(), self.classes_
            return prepared.by_row(_likeliest, *shared, dtype=self.classes_.dtype)
        for_blank_rows = self.classes_[self.probabilities_.mean(axis=0).argmax()]
        return self.map_.codebook.look_up(prepared, self.node_classes, for_blank_rows)

    def predict_proba(self, X: DataLike) -> ArrayLike:
        """The share of each of ``classes_`` at each row's BMU, or between the nodes.

        Returns
        -------
        array
            ``(rows, classes)``, each row summing to one; a Dask array for lazy data.
        """
        prepared, shares = self.map_.prepare(X, by_row=True), self.probabilities_
        if self.values_ is not None:
            width = len(self.classes_)
            return prepared.by_row(_shares, self.interpolation(), dtype=np.float64, width=width)
        return self.map_.codebook.look_up(prepared, shares, shares.mean(axis=0))

    def score(
        self, X: DataLike, y: LabelsLike | None = None, sample_weight: LabelsLike | None = None
    ) -> float:
        """The accuracy on the rows that have a label.

        Parameters
        ----------
        X, y
            Rows, and a label for each: by default those that ``X`` was read with.
        sample_weight
            How much each row counts. By default all alike, even if ``X`` was read with weights.
        """
        data = read(X, self.schema, by_row=y is not None)
        weights = None if sample_weight is None else weights_for(sample_weight, data)
        return accuracy(np.asarray(self.predict(data)), row_labels(data, y), weights)

    def check_stored(self) -> None:
        n_classes = check_names("classes_", self.classes_)
        self._check_stored(n_classes)
        check_array("probabilities_", self.probabilities_, (len(self.map_), n_classes))

    @property
    def node_classes(self) -> np.ndarray:
        """The commonest class at each node."""
        check_is_fitted(self)
        return self.classes_[self.probabilities_.argmax(axis=1)]


def _indicators(known: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    shape = len(known), int(numbers.max()) + 1
    job = f"a table of {shape[0]:,} rows by {shape[1]:,} labels"
    require_memory(24 * shape[0] * shape[1], job, "check that the labels name classes")
    targets = np.full(shape, np.nan)
    targets[known] = numbers[:, None] == np.arange(shape[1])
    return targets


def _shares(block: Block, interpolation: Interpolation) -> np.ndarray:
    shares = np.maximum(interpolation.of(block), 1e-300)
    return shares / shares.sum(axis=1, keepdims=True)


def _likeliest(block: Block, interpolation: Interpolation, classes: np.ndarray) -> np.ndarray:
    return classes[interpolation.of(block).argmax(axis=1)]


def _weights(block: Block) -> np.ndarray:
    return np.ones(len(block)) if block.weights is None else block.weights
