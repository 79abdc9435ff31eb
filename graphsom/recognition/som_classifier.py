"""A classifier of rows that answers with the labels of a map's nodes."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
from sklearn.base import ClassifierMixin, clone
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from graphsom.data.dataset import Block, Data
from graphsom.data.labels import (
    accuracy,
    count_votes,
    is_labelled,
    numbered,
    row_labels,
    votes_by_class,
    weights_for,
)
from graphsom.data.sequences import Sequences
from graphsom.data.vectors import Vectors
from graphsom.errors import InputError
from graphsom.io.reading import read
from graphsom.map.map import Map
from graphsom.recognition.base import check_names
from graphsom.settings import (
    NONE,
    Allowed,
    check,
    check_array,
    check_settings,
    instance_of,
)
from graphsom.space.lattice import node_blocks
from graphsom.space.prototypes import Prototypes
from graphsom.training.base import Estimator, MapEstimator
from graphsom.training.som import SOM


class SOMClassifier(ClassifierMixin, Estimator):
    """Trains a map without the labels, then gives a row the labels that its node won.

    A node that won no training row answers as the nearest prototype that did. A row with no
    value at all has no node, and gets the mean of the nodes' answers.

    Parameters
    ----------
    som
        The estimator of the map: any `SOM`, `MedianSOM` or `RelationalSOM`.
        By default ``SOM(scale=True)``.

    Attributes
    ----------
    som_ : estimator
        The fitted copy of ``som``. Its map is also ``map_``.
    classes_ : array
    probabilities_ : array
        The share of each class at each node, as ``(nodes, classes)``.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> SOMClassifier().fit(X, y).predict(X[:2])
    array([0, 0])
    """

    _allowed: ClassVar[dict[str, Allowed]] = {"som": NONE | instance_of(MapEstimator)}

    def __init__(self, som: MapEstimator | None = None) -> None:
        self.som = som

    def fit(self, X: Any, y: Any = None) -> Self:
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
        som = clone(SOM(scale=True) if self.som is None else self.som)
        check_settings(som)
        data = read(X, som._training_schema())
        labels = _class_labels(data, y)
        classes, _ = numbered(labels.filter(is_labelled(labels)))
        if classes.dtype.kind == "f":  # Fractions are a measurement, and no classes.
            check_classification_targets(np.asarray(labels.drop_null()))
        nodes = np.asarray(som.fit(data).labels_)
        weights = (
            np.concatenate(data.blocks.map(_weights).gather())
            if isinstance(data, Vectors)
            else None
        )
        votes = votes_by_class(count_votes(nodes, labels, weights), len(som.map_), classes)
        votes = votes[_nearest_living(som.map_.codebook, votes.sum(axis=1) > 0)]
        self.som_, self.classes_ = som, classes
        self.probabilities_ = votes / votes.sum(axis=1, keepdims=True)
        return self

    def predict(self, X: Any) -> Any:
        """The commonest class at each row's node.

        Returns
        -------
        array
            One of ``classes_`` for each row; a Dask array for lazy data.
        """
        check_is_fitted(self)
        usual = self.classes_[self.probabilities_.mean(axis=0).argmax()]
        return self.map_.codebook.look_up(
            self.map_.prepare(X, by_row=True), self.node_classes, usual
        )

    def predict_proba(self, X: Any) -> Any:
        """The share of each of ``classes_`` at each row's node.

        Returns
        -------
        array
            ``(rows, classes)``, each row summing to one; a Dask array for lazy data.
        """
        check_is_fitted(self)
        shares = self.probabilities_
        return self.map_.codebook.look_up(
            self.map_.prepare(X, by_row=True), shares, shares.mean(axis=0)
        )

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The share of the labelled rows that get their label.

        Parameters
        ----------
        X, y
            Rows, and a label for each: by default those that ``X`` was read with.
        sample_weight
            How much each row counts. By default all alike, even if ``X`` was read with weights.
        """
        check_is_fitted(self)
        data = read(X, self.schema, by_row=y is not None)
        weights = None if sample_weight is None else weights_for(sample_weight, data)
        return accuracy(self.predict(data), row_labels(data, y), weights)

    def check_stored(self) -> None:
        check("som_", self.som_, instance_of(MapEstimator))
        n_classes = check_names("classes_", self.classes_)
        check_array("probabilities_", self.probabilities_, (len(self.map_), n_classes))

    @property
    def node_classes(self) -> np.ndarray:
        """The class with which each node answers."""
        return self.classes_[self.probabilities_.argmax(axis=1)]

    @property
    def map_(self) -> Map:
        """The fitted map."""
        return self.som_.map_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = (SOM() if self.som is None else self.som).__sklearn_tags__().input_tags
        return tags


def _nearest_living(codebook: Prototypes, living: np.ndarray) -> np.ndarray:
    """For each node, itself if it won a row, or else the nearest node that did."""
    stand_ins, dead = np.arange(len(living)), np.flatnonzero(~living)
    for run in node_blocks(len(dead), len(living)):
        stand_ins[dead[run]] = np.where(living, codebook.pairwise(dead[run]), np.inf).argmin(axis=1)
    return stand_ins


def _class_labels(data: Data, y: Any) -> pa.Array:
    """A label for each row, with the error and the warning that scikit-learn's checks expect."""
    if y is None and not isinstance(data, Sequences) and data.labels is None:
        raise InputError("a classifier requires y to be passed, but the target y is None")
    is_column = isinstance(y, np.ndarray) and y.shape[1:] == (1,)
    return row_labels(data, column_or_1d(y, warn=True) if is_column else y)


def _weights(block: Block) -> np.ndarray:
    return np.ones(len(block)) if block.weights is None else block.weights
