"""A classifier of sequences with a time-topology map for each class."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import softmax

from graphsom.data.dataset import Block
from graphsom.data.sequences import Sequences
from graphsom.engine import one_blas_thread, track
from graphsom.errors import InputError
from graphsom.map.encoding import sequence_means
from graphsom.map.map import Map
from graphsom.recognition.base import (
    TIME_SOM_SETTINGS,
    SequenceClassifier,
    check_names,
    labelled_sequences,
    reaches,
)
from graphsom.recognition.lvq import discriminate, path_errors
from graphsom.recognition.maps import quick_map, time_map, with_codebook
from graphsom.recognition.relevance import (
    LEAST_ERROR,
    USUAL_SHARPNESS,
    Relevance,
    Trainer,
    learn_relevance,
    weigh_evidence,
)
from graphsom.recognition.sampling import some_of_each_class, thinned
from graphsom.recognition.usage import Usage, learn_usage
from graphsom.settings import (
    FLAG,
    NONE,
    POSITIVE,
    Allowed,
    RandomState,
    check,
    check_settings,
    number,
    require,
    whole_number,
)
from graphsom.space.compression import Compression
from graphsom.space.transform import REACHES, Dynamics, InputTransform

_NODES_PER_ROOT_FRAME = 0.9
_FEWEST_NODES, _MOST_NODES = 4, 150
_SHORT_REACHES, _LONG_REACH_SHARE = (1, 3), 0.15
# After training on long recordings, a wider slope would mean nothing in a short excerpt.
_LONGEST_REACH = 24
# Progress is one column against many, so it starts as strong as this share of all the others.
_PROGRESS_STRENGTH = 0.3
# A column is compressed if the loudest tenth of the sequences exceeds the quietest by this factor.
_WIDE_RANGE = 30
# Long sequences are thinned to this many frames at the least.
_THINNED_LENGTH = 64
# Thinning joins every node to every other for a while, which a large map has no room for.
_MOST_NODES_THINNED = 400
_QUICK_EPOCHS = 3
_MOST_SAMPLED = 3000
_USUAL_USAGE_WEIGHT = 8.0


class PathClassifier(SequenceClassifier):
    """Trains a `TimeSOM` for each class, and asks which of them encodes a sequence best.

    The error on a map is the mean squared distance from the frames to the nodes of the cheapest
    walk along its edges. So a sequence must have a class's frames, and in that class's order.
    Beside the error counts how often it uses the nodes and edges of maps that all classes share.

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
        Whether to standardize all these columns. Before all else, a column then takes the arcsinh
        if its size differs by orders of magnitude between the sequences.
    relevance
        Whether to weigh them by how well they tell the classes apart. The weights are learned
        by two-fold cross-validation within the training data.
    discriminative_epochs
        Epochs of generalized LVQ along the encoded paths, after the maps have been trained.
    usage
        Whether to map windows at several time scales too, and learn from how often each class
        uses each node and edge. Without it, the class with the least error wins.

    Attributes
    ----------
    classes_ : array
    maps_ : list of Map
        One for each class. Each takes sequences in the user's own columns and units.
    relevances_ : dict
        The weight of each column by name, 1 on average.
    usage_ : dict or None
        The maps of windows and their regression. None if no class had two sequences.
    sharpness_, usage_weight_ : float
        The probability of a class goes as ``error ** -sharpness_ * exp(usage_weight_ * score)``,
        with the score of that regression. Both are learned on held-out training sequences.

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
        **dict.fromkeys(("progress", "scale", "relevance", "usage"), FLAG),
        "discriminative_epochs": whole_number(0),
    }
    usage_: dict[str, Any] | None = None
    usage_weight_ = 0.0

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
        usage: bool = True,
        epochs: int = 6,
        time_epochs: int = 4,
        init: str = "pca",
        random_state: RandomState = None,
    ) -> None:
        self.shape = shape
        self.differences = differences
        self.slopes = slopes
        self.curvatures = curvatures
        self.progress = progress
        self.scale = scale
        self.relevance = relevance
        self.discriminative_epochs = discriminative_epochs
        self.usage = usage
        self.epochs = epochs
        self.time_epochs = time_epochs
        self.init = init
        self.random_state = random_state

    def fit(self, X: object, y: object = None) -> Self:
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
        frames_by_class = np.bincount(classes, data.lengths)
        shape = _default_shape(frames_by_class) if self.shape is None else self.shape
        start: dict[str, Any] = {
            "shape": shape,
            "init": self.init,
            "random_state": self.random_state,
        }
        train = partial(time_map, epochs=self.epochs, time_epochs=self.time_epochs, **start)
        # What learns only weights needs only a sample, and of long sequences only some frames.
        chosen = some_of_each_class(classes, _MOST_SAMPLED / len(names))
        stride = _stride(data.lengths[chosen], classes[chosen], int(np.prod(shape)))
        with one_blas_thread():
            transform = self._unweighted_transform(data)
            sample, train_half, rounds = transform.apply(data[chosen]), train, 2
            if stride > 1:  # Thinned frames do not follow each other, so any step is allowed.
                sample, rounds = thinned(sample, stride), 1
                train_half = partial(quick_map, epochs=_QUICK_EPOCHS, topology="complete", **start)
            n_measurements = data.n_columns if self.relevance else None
            relevance = learn_relevance(sample, classes[chosen], train_half, n_measurements, rounds)

            transform = transform.weighted(relevance.weights)
            prepared = transform.apply(data).kept()
            members = [prepared[classes == number] for number in range(len(names))]
            maps = [
                _class_map(train, members[number], names.tolist()[number])
                for number in track(range(len(names)), "Training")
            ]

            sample, epochs = prepared[chosen], self.discriminative_epochs
            if stride > 1 and epochs:
                maps = [som.rewire("complete") for som in maps]
                maps = discriminate(maps, thinned(sample, stride), classes[chosen], epochs)
                maps = [som.rewire("time", own) for som, own in zip(maps, members, strict=True)]
            else:
                maps = discriminate(maps, prepared, classes, epochs)
            self._fit_evidence(sample, classes[chosen], relevance, data.n_columns)
        self.classes_ = names
        self.maps_ = [with_codebook(each, transform=transform) for each in maps]
        self.relevances_ = dict(zip(transform.names, relevance.weights.tolist(), strict=True))
        self.provenance_ = data.provenance()
        return self

    def _fit_evidence(
        self, sample: Sequences, classes: np.ndarray, relevance: Relevance, n_columns: int
    ) -> None:
        """Learn the usage, and let held-out sequences weigh it against the errors."""
        tested, fits = relevance.tested, -np.log(relevance.errors + LEAST_ERROR)
        self.usage_, scores = None, np.zeros_like(fits)
        if self.usage and len(tested):
            usage, held_out = learn_usage(sample, classes, relevance.weights[:n_columns])
            self.usage_, scores = vars(usage), held_out[tested]
        usual = np.array([USUAL_SHARPNESS, _USUAL_USAGE_WEIGHT if self.usage_ else 0])
        weights = weigh_evidence(np.dstack([fits, scores]), classes[tested], usual)
        self.sharpness_, self.usage_weight_ = weights.tolist()

    def distances(self, X: object) -> np.ndarray:
        """The error of each sequence on the map of each of ``classes_``.

        Returns
        -------
        array
            ``(sequences, classes)``: mean squared distances, in the scaled and weighted columns.
        """
        return path_errors(self._prepared(X), self.maps_)

    def predict(self, X: object) -> np.ndarray:
        """The likeliest class of each sequence.

        Parameters
        ----------
        X
            A list of ``(frames, columns)`` arrays, `Sequences`, or a table or path.

        Returns
        -------
        array
            One of ``classes_`` for each sequence.
        """
        likeliest = self._evidence(X).argmax(axis=1)
        return self.classes_[likeliest]

    def decision_function(self, X: object) -> np.ndarray:
        """The evidence for each class, so that the predicted class scores highest.

        Returns
        -------
        array
            ``(sequences, classes)``: the logarithms of the probabilities, but for a constant in
            each row. With two classes, ``(sequences,)``: the log-odds of the second. Without
            ``usage_``, minus `distances` takes the place of those logarithms.
        """
        if self.usage_ is None:
            return super().decision_function(X)
        scores = self._evidence(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: object) -> np.ndarray:
        """The probability of each class, calibrated on held-out training sequences.

        Returns
        -------
        array
            ``(sequences, classes)``: each row sums to 1.
        """
        return softmax(self._evidence(X), axis=1)

    def winning_paths(self, X: object) -> list[np.ndarray]:
        """For each sequence, the node of each frame on the map of its predicted class."""
        data = self._read(X)
        winners = self._evidence(data).argmax(axis=1)
        paths = {n: iter(self.maps_[n].encode(data[winners == n]).paths) for n in set(winners)}
        return [next(paths[number]) for number in winners]

    def named_maps(self) -> dict[Any, Map]:
        return dict(zip(self.classes_.tolist(), self.maps_, strict=True))

    def check_stored(self) -> None:
        check_names("classes_", self.classes_, len(self.maps_))
        check("sharpness_", self.sharpness_, POSITIVE)
        widths = {som.vector_codebook.transform.width for som in self.maps_}
        require(len(widths) == 1, "the maps must have the same columns")
        check("usage_weight_", self.usage_weight_, number(0))
        if self.usage_ is not None:
            Usage(**self.usage_).check_stored(self._transform.n_columns, len(self.maps_))

    def _evidence(self, X: object) -> np.ndarray:
        prepared = self._prepared(X)
        evidence = -self.sharpness_ * np.log(path_errors(prepared, self.maps_) + LEAST_ERROR)
        if self.usage_ is not None:
            evidence += self.usage_weight_ * Usage(**self.usage_).scores(prepared)
        return evidence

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
        compression = _compression(data) if self.scale else None
        transform = InputTransform.fit(data, self.scale, self.differences, dynamics, compression)
        if not (self.progress and self.scale):
            return transform
        others = np.ones(transform.width - 1)
        return transform.weighted(np.append(others, _PROGRESS_STRENGTH * math.sqrt(len(others))))


def _compression(data: Sequences) -> Compression | None:
    """The arcsinh for each column in which the loud sequences would drown the quiet ones."""
    cofactors = []
    for sizes in np.concatenate(data.blocks.map(_mean_sizes).gather()).T:
        quiet, loud = np.quantile(sizes[sizes > 0], [0.1, 0.9]) if sizes.any() else (0, 0)
        cofactors.append(float(quiet) if loud > _WIDE_RANGE * quiet else 0.0)
    return Compression(cofactors, [False] * len(cofactors)) if any(cofactors) else None


def _mean_sizes(block: Block) -> np.ndarray:
    """The mean absolute value of each sequence in each column, or 0 if it has none."""
    assert block.starts is not None
    sizes = [sequence_means(np.abs(column), block.starts) for column in block.values.T]
    return np.nan_to_num(np.stack(sizes, axis=1))


def _stride(lengths: np.ndarray, classes: np.ndarray, n_nodes: int) -> int:
    """One in how many frames is enough to weigh the columns and to discriminate."""
    if n_nodes > _MOST_NODES_THINNED:
        return 1
    frames_per_node = np.median(np.bincount(classes, lengths)) / n_nodes
    # The second limit leaves enough for the nodes if the sequences are few.
    return max(1, int(min(np.median(lengths) / _THINNED_LENGTH, math.sqrt(frames_per_node))))


def _default_shape(frames_by_class: np.ndarray) -> tuple[int, int]:
    """One shape for all classes, since a larger map would fit any sequence better."""
    wanted = _NODES_PER_ROOT_FRAME * math.sqrt(np.median(frames_by_class))
    n_nodes = min(max(wanted, _FEWEST_NODES), _MOST_NODES)
    short_side = round(math.sqrt(n_nodes / 1.4))
    return round(n_nodes / short_side), short_side


def _class_map(train: Trainer, members: Sequences, label: Any) -> Map:
    try:
        return train(members)
    except InputError as error:
        raise InputError(f"class {label!r}: {error}") from error
