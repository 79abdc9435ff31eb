"""What the estimators of sequences have in common."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Annotated

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from graphsom.data.dataset import Block
from graphsom.data.labels import accuracy, for_items, is_labelled, item_labels, numbered, row_labels
from graphsom.data.schema import Schema
from graphsom.data.sequences import Sequences
from graphsom.errors import InputError, warn
from graphsom.io.reading import read
from graphsom.map.map import Map
from graphsom.metrics.warping import lengths_without_gaps
from graphsom.settings import NONE, RANDOM_STATE, RandomState, instance_of, require, whole_number
from graphsom.space.transform import InputTransform
from graphsom.training.base import Estimator
from graphsom.training.som import SOM
from graphsom.training.time_som import TimeSOM
from graphsom.typing import LabelsLike, SequencesLike

MAP = NONE | instance_of(SOM, Map)


@dataclass(eq=False, repr=False)
class TimeSOMSettings:
    """The settings that an estimator passes on to the `TimeSOM` that it trains."""

    shape: Annotated[Sequence[int] | int | None, TimeSOM._allowed["shape"]] = None
    _: KW_ONLY
    epochs: Annotated[int, whole_number(1)] = 20
    time_epochs: Annotated[int, whole_number(0)] = 5
    init: Annotated[str, TimeSOM._allowed["init"]] = "pca"
    random_state: Annotated[RandomState, RANDOM_STATE] = None

    def _trainer(self) -> TimeSOM:
        return TimeSOM(**{each.name: getattr(self, each.name) for each in fields(TimeSOMSettings)})


class SequenceEstimator(Estimator):
    """A scikit-learn estimator whose samples are sequences."""

    @property
    def _transform(self) -> InputTransform:
        """What the fitted estimator does to its input."""
        return self.map_.transform

    @property
    def schema(self) -> Schema:
        check_is_fitted(self)
        return replace(self._transform.schema, kind="sequences")

    def _read(self, X: SequencesLike) -> Sequences:
        return read(X, self.schema)

    def _prepared(self, X: SequencesLike) -> Sequences:
        data = self._read(X)
        if data.n_columns != self.n_features_in_:
            raise InputError(
                f"the sequences have {data.n_columns} columns, and those in training had "
                f"{self.n_features_in_}; each must be an array of (frames, columns)"
            )
        return self._transform.apply(replace(data, blocks=data.blocks.map(_require_values)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.three_d_array = True
        return tags


class SequenceClassifier(ClassifierMixin, SequenceEstimator):
    """Gives a sequence the class with the highest score, which by default is the nearest."""

    classes_: np.ndarray

    def distances(self, X: SequencesLike) -> np.ndarray:
        """From each sequence to each of ``classes_``, as ``(sequences, classes)``."""
        raise NotImplementedError

    def predict(self, X: SequencesLike) -> np.ndarray:
        """The class that fits each sequence best, by `decision_function`.

        Parameters
        ----------
        X
            A list of ``(frames, columns)`` arrays, `Sequences`, or a table or path.

        Returns
        -------
        array
            One of ``classes_`` for each sequence.
        """
        best = self._class_scores(X).argmax(axis=1)
        return self.classes_[best]

    def decision_function(self, X: SequencesLike) -> np.ndarray:
        """A score for each class, which is highest for the predicted class.

        It is minus `distances`. In a `PathClassifier` that has ``usage_``, it is the logarithm of
        the class's probability, but for a constant in each row.

        Returns
        -------
        array
            ``(sequences, classes)``. With two classes, ``(sequences,)``: the second's score
            less the first's.
        """
        scores = self._class_scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def score(
        self, X: SequencesLike, y: LabelsLike | None = None, sample_weight: LabelsLike | None = None
    ) -> float:
        """The accuracy on the sequences that have a label. An unseen label counts as wrong.

        Parameters
        ----------
        X, y
            Sequences, and a label for each: by default those that ``X`` was read with.
        sample_weight
            How much each sequence counts.
        """
        data = self._read(X)
        weights = (
            None if sample_weight is None else for_items(sample_weight, data, "weight").to_numpy()
        )
        return accuracy(self.predict(data), item_labels(data, y), weights)

    def _class_scores(self, X: SequencesLike) -> np.ndarray:
        return -np.nan_to_num(self.distances(X))  # Distances that overflow then tie.


def labelled_sequences(
    X: SequencesLike, y: LabelsLike | None, som: SOM | Map | None = None
) -> tuple[Sequences, np.ndarray, np.ndarray]:
    """The training sequences that have a label, the classes, and the number of each one's class."""
    data = _training_data(X, som)
    labels = item_labels(data, y)
    if not (known := is_labelled(labels)).all():
        warn(f"leaving out {np.sum(~known):,} of {len(known):,} sequences, which have no label")
        data = data[known]
    return data.kept(), *numbered(labels.filter(known))


def labelled_frames(
    X: SequencesLike, y: LabelsLike | None, som: SOM | Map | None = None
) -> tuple[Sequences, np.ndarray, np.ndarray]:
    """The stretches of frames that have labels, the symbols, and the number of each frame's."""
    data = _training_data(X, som)
    labels = row_labels(data, y)
    if not (known := is_labelled(labels)).all():
        warn(f"leaving out {np.sum(~known):,} of {len(known):,} frames, which have no label")
        data = data.stretches(known)
    return data.kept(), *numbered(labels.filter(known))


def check_names(name: str, value: np.ndarray, count: int | None = None) -> int:
    """Refuse what is not a flat array of labels or ids, and return how many there are."""
    is_flat = isinstance(value, np.ndarray) and value.ndim == 1 and len(value) > 0
    require(is_flat and count in (None, len(value)), f"{name} has not the right number of names")
    return len(value)


def reaches(value: int | Sequence[int]) -> list[int]:
    """The half-widths of some windows, from one number or several."""
    return list(dict.fromkeys(np.ravel(value).tolist()))


def _training_data(X: SequencesLike, som: SOM | Map | None) -> Sequences:
    """The input as sequences; with a map that is already fitted, in that map's columns."""
    schema = som.vector_codebook.schema if isinstance(som, Map) else Schema("sequences")
    data = read(X, replace(schema, kind="sequences"))
    return replace(data, blocks=data.blocks.map(_require_values))


def _require_values(block: Block) -> Block:
    if not lengths_without_gaps(block).all():
        raise InputError("a sequence has no value at all, and so no class")
    return block
