"""A classifier of sequences with a time-topology map for each class."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import softmax

from graphsom.data.sequences import Sequences
from graphsom.engine import one_blas_thread, track
from graphsom.errors import InputError
from graphsom.map.map import Map
from graphsom.recognition.base import (
    TIME_SOM_SETTINGS,
    SequenceClassifier,
    check_names,
    labelled_sequences,
    reaches,
    with_codebook,
)
from graphsom.recognition.lvq import discriminate, path_errors
from graphsom.recognition.relevance import LEAST_ERROR, learn_relevance
from graphsom.settings import (
    FLAG,
    NONE,
    POSITIVE,
    Allowed,
    check,
    check_settings,
    require,
    whole_number,
)
from graphsom.space.transform import REACHES, Dynamics, InputTransform
from graphsom.training.time_som import TimeSOM

_NODES_PER_ROOT_FRAME = 0.9
_FEWEST_NODES, _MOST_NODES = 4, 150
_SHORT_REACHES, _LONG_REACH_SHARE = (1, 3), 0.15
# After training on long recordings, a wider slope would mean nothing in a short excerpt.
_LONGEST_REACH = 24
# Progress is one column against many, so it starts as strong as this share of all the others.
_PROGRESS_STRENGTH = 0.3


class PathClassifier(SequenceClassifier):
    """Trains a `TimeSOM` for each class, and asks which of them encodes a sequence best.

    The error on a map is the mean squared distance from the frames to the nodes of the cheapest
    walk along its edges. So a sequence must have a class's frames, and in that class's order.

    ``epochs``, ``time_epochs``, ``init`` and ``random_state`` are those of each `TimeSOM`. Nothing
    is random unless ``init="sample"``.

    Parameters
    ----------
    shape
        Of each class's map. By default it has about 0.9·√frames nodes, for the frames of the
        median class, from 4 to 150.
    differences
        How many orders of steps from the frame before to append to the columns.
    slopes
        Append each column's slope over this many frames on either side, for each number here.
        By default 1, 3, and 15% of the median length if that is more, up to 24.
    curvatures
        Likewise, the slope of the slope.
    progress
        Whether to append the share of the sequence that has gone by.
    scale
        Whether to standardize all these columns.
    relevance
        Whether to weigh them by how well they tell the classes apart. The weights are learned
        by two-fold cross-validation within the training data.
    discriminative_epochs
        Epochs of generalized LVQ along the encoded paths, after the maps have been trained.

    Attributes
    ----------
    classes_ : array
    maps_ : list of Map
        One for each class. Each takes sequences in the user's own columns and units.
    relevances_ : dict
        The weight of each column by name, 1 on average.
    sharpness_ : float
        The probability of a class goes as its error to the power of minus this.

    Examples
    --------
    >>> rise, fall = np.linspace(0, 1, 20), np.linspace(1, 0, 20)
    >>> classifier = PathClassifier().fit([rise, fall], ["rise", "fall"])
    >>> classifier.predict([np.linspace(0.9, 0.1, 25)]).tolist()
    ['fall']
    """

    _allowed: ClassVar[dict[str, Allowed]] = TIME_SOM_SETTINGS | {
        "differences": whole_number(0),
        "slopes": NONE | REACHES,
        "curvatures": REACHES,
        **dict.fromkeys(("progress", "scale", "relevance"), FLAG),
        "discriminative_epochs": whole_number(0),
    }

    def __init__(
        self,
        shape: Sequence[int] | int | None = None,
        *,
        differences: int = 0,
        slopes: Sequence[int] | None = None,
        curvatures: Sequence[int] = (2,),
        progress: bool = True,
        scale: bool = True,
        relevance: bool = True,
        discriminative_epochs: int = 6,
        epochs: int = 6,
        time_epochs: int = 4,
        init: str = "pca",
        random_state: Any = None,
    ) -> None:
        self.shape = shape
        self.differences = differences
        self.slopes = slopes
        self.curvatures = curvatures
        self.progress = progress
        self.scale = scale
        self.relevance = relevance
        self.discriminative_epochs = discriminative_epochs
        self.epochs = epochs
        self.time_epochs = time_epochs
        self.init = init
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train a map for each class, and return the classifier.

        Parameters
        ----------
        X
            A list of ``(frames, columns)`` arrays, `Sequences`, or a table or path.
        y
            A label for each sequence, by default those of ``X``. Unlabelled ones are left out.
        """
        check_settings(self)
        data, names, classes = labelled_sequences(X, y)
        if len(names) < 2:
            raise InputError(f"every sequence has the label {names.tolist()[0]!r}; two are needed")
        som = TimeSOM(
            _default_shape(np.bincount(classes, data.lengths))
            if self.shape is None
            else self.shape,
            epochs=self.epochs,
            time_epochs=self.time_epochs,
            init=self.init,
            random_state=self.random_state,
        )
        with one_blas_thread():
            transform = self._unweighted_transform(data)
            weights, sharpness = learn_relevance(
                transform.apply(data),
                classes,
                lambda sequences: som.fit(sequences).map_,
                data.n_columns if self.relevance else None,
            )
            transform = transform.weighted(weights)
            prepared = transform.apply(data).kept()
            maps = [
                _class_map(som, prepared[classes == number], names.tolist()[number])
                for number in track(range(len(names)), "Training")
            ]
            maps = discriminate(maps, prepared, classes, self.discriminative_epochs)
        self.classes_, self.sharpness_ = names, sharpness
        self.maps_ = [with_codebook(each, transform=transform) for each in maps]
        self.relevances_ = dict(zip(transform.names, weights.tolist(), strict=True))
        return self

    def distances(self, X: Any) -> np.ndarray:
        """The error of each sequence on the map of each of ``classes_``.

        Returns
        -------
        array
            ``(sequences, classes)``: mean squared distances, in the scaled and weighted columns.
        """
        return path_errors(self._prepared(X), self.maps_)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, calibrated on held-out training sequences.

        Returns
        -------
        array
            ``(sequences, classes)``: ``distances(X) ** -sharpness_``, each row scaled to sum to 1.
        """
        return softmax(-np.log(self.distances(X) + LEAST_ERROR) * self.sharpness_, axis=1)

    def winning_paths(self, X: Any) -> list[np.ndarray]:
        """For each sequence, the node of each frame on the map of its predicted class."""
        data = self._read(X)
        winners = self.distances(data).argmin(axis=1)
        paths = {n: iter(self.maps_[n].encode(data[winners == n]).paths) for n in set(winners)}
        return [next(paths[number]) for number in winners]

    def named_maps(self) -> dict[Any, Map]:
        return dict(zip(self.classes_.tolist(), self.maps_, strict=True))

    def check_stored(self) -> None:
        check_names("classes_", self.classes_, len(self.maps_))
        check("sharpness_", self.sharpness_, POSITIVE)
        widths = {som.vector_codebook.transform.width for som in self.maps_}
        require(len(widths) == 1, "the maps must have the same columns")

    @property
    def _transform(self) -> InputTransform:
        return self.maps_[0].transform

    def _unweighted_transform(self, data: Sequences) -> InputTransform:
        share = round(_LONG_REACH_SHARE * float(np.median(data.lengths)))
        long_reach = min(max(*_SHORT_REACHES, share), _LONGEST_REACH)
        dynamics = Dynamics(
            reaches((*_SHORT_REACHES, long_reach) if self.slopes is None else self.slopes),
            reaches(self.curvatures),
            bool(self.progress),
        )
        transform = InputTransform.fit(data, self.scale, self.differences, dynamics)
        if not (self.progress and self.scale):
            return transform
        others = np.ones(transform.width - 1)
        return transform.weighted(np.append(others, _PROGRESS_STRENGTH * math.sqrt(len(others))))


def _default_shape(frames_by_class: np.ndarray) -> tuple[int, int]:
    """One shape for all classes, since a larger map would fit any sequence better."""
    wanted = _NODES_PER_ROOT_FRAME * math.sqrt(np.median(frames_by_class))
    n_nodes = min(max(wanted, _FEWEST_NODES), _MOST_NODES)
    short_side = round(math.sqrt(n_nodes / 1.4))
    return round(n_nodes / short_side), short_side


def _class_map(som: TimeSOM, members: Sequences, label: Any) -> Map:
    try:
        return som.fit(members).map_
    except InputError as error:
        raise InputError(f"class {label!r}: {error}") from error
