"""What the estimators of sequences have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, cast

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from graphsom.data.sequences import Sequences, as_sequences
from graphsom.errors import InputError
from graphsom.map.map import Map
from graphsom.recognition.labels import as_text, sequence_labels
from graphsom.space.transform import InputTransform
from graphsom.training.som import SOM


class SequenceEstimator(BaseEstimator, ABC):
    """A scikit-learn estimator whose samples are sequences."""

    classes_: Any

    @property
    @abstractmethod
    def _transform(self) -> InputTransform:
        """What the fitted estimator does to its input."""

    def read(self, X: Any, **roles: Any) -> Sequences:
        """Any input as `Sequences`.

        A file or table is read as the training data was, but for the keywords of
        `read_sequences` that are given.
        """
        check_is_fitted(self)
        return self._transform.read_sequences(X, **roles)

    def _prepared(self, X: Any) -> Sequences:
        data = self.read(X)
        if data.n_columns != self.n_features_in_:
            raise InputError(
                f"the sequences have {data.n_columns} columns, and those in training had "
                f"{self.n_features_in_}; each must be an array of (frames, columns)"
            )
        return transformed(data, self._transform)

    @property
    def n_features_in_(self) -> int:
        """The number of columns of a frame."""
        return self._transform.n_columns

    @property
    def feature_names_in_(self) -> np.ndarray:
        """Their names, if the training data had any."""
        if self._transform.columns is None:
            raise AttributeError("the training data had no column names")
        return np.array(self._transform.columns, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.three_d_array = True
        return tags


class SequenceClassifier(ClassifierMixin, SequenceEstimator):
    """Gives a sequence to the class to which it is nearest."""

    @abstractmethod
    def distances(self, X: Any) -> np.ndarray:
        """From each sequence to each of ``classes_``."""

    def predict(self, X: Any) -> np.ndarray:
        """The class of each sequence."""
        nearest = self.distances(X).argmin(axis=1)
        return self.classes_[nearest]

    def decision_function(self, X: Any) -> np.ndarray:
        """Minus `distances`. With two classes, how much nearer the second is than the first."""
        scores = -np.nan_to_num(self.distances(X))  # Distances that overflow then tie.
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The share of sequences that get their label. One unseen in training counts as wrong."""
        data = self.read(X)
        pairs = zip(sequence_labels(data, y).tolist(), self.predict(data).tolist(), strict=True)
        right = [as_text(label) == as_text(guess) for label, guess in pairs]
        return float(np.average(right, weights=sample_weight))


def transformed(data: Sequences, transform: InputTransform) -> Sequences:
    """The sequences in the transform's units."""
    return cast(Sequences, transform.apply(data))


def with_codebook(som: Map, **changes: Any) -> Map:
    """The map with other ``vectors`` or another ``transform``, and the same edges."""
    codebook, edges = replace(som.vector_codebook, **changes), som.edges
    lengths = codebook.between(edges.sources, edges.targets)
    return replace(som, codebook=codebook, edges=replace(edges, lengths=lengths))


def training_data(X: Any, som: Any) -> Sequences:
    """The input as sequences; with a map that is already fitted, in that map's columns."""
    if isinstance(som, Map):
        X = som.transform.read_sequences(X)
    return as_sequences(X).kept()


def map_for(data: Sequences, som: SOM | Map) -> Map:
    """A given map as it is, or the one that a copy of an estimator learns from the data."""
    if not isinstance(som, SOM | Map):
        raise InputError(f"som must be a TimeSOM, a SOM or a fitted Map, not {som!r}")
    if not isinstance(som, Map):
        return clone(som).fit(data).map_
    # New files are to be read as this data was, whatever the map first learned from.
    transform = som.vector_codebook.transform
    return with_codebook(som, transform=replace(transform, roles=data.roles or transform.roles))
