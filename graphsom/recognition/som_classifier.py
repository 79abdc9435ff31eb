"""A classifier of rows that answers with the labels of a map's nodes."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags, assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from graphsom.data.dataset import Block, Dataset
from graphsom.data.items import Items
from graphsom.data.pairing import in_order_of
from graphsom.data.sequences import Sequences
from graphsom.data.vectors import Vectors
from graphsom.errors import InputError
from graphsom.map.map import Map
from graphsom.recognition.labels import frame_labels
from graphsom.space.lattice import node_blocks
from graphsom.space.prototypes import Prototypes, look_up
from graphsom.training.base import MapEstimator
from graphsom.training.som import SOM


class SOMClassifier(ClassifierMixin, BaseEstimator):
    """Trains a map without the labels, then gives a row the labels that its node won.

    A node that won no training row answers as the nearest prototype that did.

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

    def __init__(self, som: MapEstimator | None = None) -> None:
        self.som = som

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train on rows and their labels, by default those that ``X`` was read with."""
        y = _labels_of_rows(X, y)
        som = clone(SOM(scale=True) if self.som is None else self.som).fit(X)
        nodes = np.asarray(som.labels_)
        if len(nodes) != len(y):
            raise InputError(f"there are {len(nodes)} rows and {len(y)} labels")
        self.classes_, classes = np.unique(y, return_inverse=True)
        votes = np.zeros((len(som.map_), len(self.classes_)))
        weights = np.concatenate(X.blocks.map(_weights).gather()) if isinstance(X, Vectors) else 1
        np.add.at(votes, (nodes, classes), weights)
        votes = votes[_nearest_living(som.map_.codebook, votes.sum(axis=1) > 0)]
        self.som_, self.probabilities_ = som, votes / votes.sum(axis=1, keepdims=True)
        return self

    def predict(self, X: Any) -> Any:
        """The commonest class at each row's node; a Dask array for lazy data."""
        check_is_fitted(self)
        return look_up(self.map_.codebook.prepare(X), self.map_.codebook, self.node_classes)

    def predict_proba(self, X: Any) -> Any:
        """The share of each class at each row's node."""
        check_is_fitted(self)
        return look_up(self.map_.codebook.prepare(X), self.map_.codebook, self.probabilities_)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The share of rows that get their label, by default the one that ``X`` has."""
        check_is_fitted(self)
        data = self.map_.read(X) if y is None else X
        return float(super().score(data, _labels_of_rows(data, y), sample_weight))

    @property
    def node_classes(self) -> np.ndarray:
        """The class with which each node answers."""
        return self.classes_[self.probabilities_.argmax(axis=1)]

    @property
    def map_(self) -> Map:
        """The fitted map."""
        return self.som_.map_

    @property
    def n_features_in_(self) -> int:
        """The number of columns that the map takes."""
        return self.som_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        """Their names, if the training data had any."""
        return self.som_.feature_names_in_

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


def _labels_of_rows(X: Any, y: Any) -> np.ndarray:
    if isinstance(X, Dataset | Items):
        y = in_order_of(X, y)
    if isinstance(X, Sequences):
        for_each_sequence = y is not None and len(y) == len(X) and np.ndim(next(iter(y))) == 0
        y = np.repeat(y, X.lengths) if for_each_sequence else frame_labels(X, y)
    elif y is None and isinstance(X, Dataset | Items):
        y = X.labels
    if y is None:
        raise InputError("a classifier requires y to be passed, but the target y is None")
    y = column_or_1d(y, warn=True)
    assert_all_finite(y, input_name="y")
    check_classification_targets(y)
    return y


def _weights(block: Block) -> np.ndarray:
    return np.ones(len(block)) if block.weights is None else block.weights
