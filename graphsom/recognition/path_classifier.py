"""A classifier of sequences that weighs the evidence of two models against each other.

`class_maps` has the first, and `bmu_histograms` the second.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Annotated, Any, Self

import numpy as np
from scipy.special import softmax

from graphsom.data.sequences import Sequences
from graphsom.engine import one_blas_thread
from graphsom.errors import InputError
from graphsom.map.map import Map
from graphsom.recognition import class_maps
from graphsom.recognition.base import SequenceClassifier, check_names, labelled_sequences
from graphsom.recognition.bmu_histograms import HistogramModel
from graphsom.recognition.relevance import MIN_ERROR, PRIOR_SHARPNESS, Relevance, weigh_evidence
from graphsom.settings import FLAG, POSITIVE, check, check_settings, number, require
from graphsom.space.transform import InputTransform
from graphsom.typing import LabelsLike, SequencesLike

_PRIOR_USAGE_WEIGHT = 8.0


@dataclass(eq=False, repr=False, kw_only=True)
class PathClassifier(SequenceClassifier, class_maps.ClassMapSettings):
    """Classifies sequences by vector quantization, with a `TimeSOM` as the codebook of each class.

    The *path error* on a map is the mean squared distance from the frames to the nodes of the
    cheapest walk along its edges, which the Viterbi algorithm finds. So a sequence must have a
    class's frames, and in that class's order. The maps are refined by generalized learning vector
    quantization (GLVQ).

    A second model is a ridge classifier on histograms of best matching units (BMUs): a bag of
    words, from maps of windows that all classes share. It is called *usage* in the settings.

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
        Append each column's slope (its delta feature) over this many frames on either side, for
        each number here. By default 1, 3, and 15% of the median length if that is more, up to 24.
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
        Epochs of GLVQ along the encoded paths, after the maps have been trained.
    usage
        Whether to use the BMU histograms too. Without them, the least path error wins.

    Attributes
    ----------
    classes_ : array
    maps_ : list of Map
        One for each class. Each takes sequences in the user's own columns and units.
    relevances_ : dict
        The weight of each column by name, 1 on average.
    usage_ : dict or None
        The maps of windows, and the regression on their BMU histograms. None if no class had
        two sequences.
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

    usage: Annotated[bool, FLAG] = True

    usage_: dict[str, Any] | None = field(default=None, init=False)
    usage_weight_ = 0.0

    def fit(self, X: SequencesLike, y: LabelsLike | None = None) -> Self:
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
        sampled = class_maps.training_sample(classes)
        with one_blas_thread():
            maps, relevance = class_maps.train(self, data, classes, names)
            self._fit_evidence(data[sampled], classes[sampled], maps[0].transform, relevance)
        self.classes_, self.maps_ = names, maps
        self.relevances_ = dict(zip(self._transform.names, relevance.weights.tolist(), strict=True))
        self.provenance_ = data.provenance()
        return self

    def _fit_evidence(
        self, data: Sequences, classes: np.ndarray, transform: InputTransform, relevance: Relevance
    ) -> None:
        """Fit the histogram model, and let held-out sequences weigh it against the path errors."""
        tested, by_paths = relevance.tested, -np.log(relevance.errors + MIN_ERROR)
        self.usage_, by_histograms = None, np.zeros_like(by_paths)
        if self.usage and len(tested):
            relevances = relevance.weights[: data.n_columns]
            model, held_out = HistogramModel.fit(transform.apply(data).kept(), classes, relevances)
            self.usage_, by_histograms = vars(model), held_out[tested]
        prior = np.array([PRIOR_SHARPNESS, _PRIOR_USAGE_WEIGHT if self.usage_ else 0])
        weights = weigh_evidence(np.dstack([by_paths, by_histograms]), classes[tested], prior)
        self.sharpness_, self.usage_weight_ = weights.tolist()

    def distances(self, X: SequencesLike) -> np.ndarray:
        """The path error of each sequence on the map of each of ``classes_``.

        Returns
        -------
        array
            ``(sequences, classes)``: mean squared distances, in the scaled and weighted columns.
        """
        return class_maps.path_errors(self._prepared(X), self.maps_)

    def predict_proba(self, X: SequencesLike) -> np.ndarray:
        """The probability of each class, calibrated on held-out training sequences.

        Returns
        -------
        array
            ``(sequences, classes)``: each row sums to 1.
        """
        return softmax(self._logits(X), axis=1)

    def winning_paths(self, X: SequencesLike) -> list[np.ndarray]:
        """For each sequence, the node of each frame on the map of its predicted class."""
        data = self._read(X)
        winners = self._class_scores(data).argmax(axis=1)
        paths = {n: iter(self.maps_[n].encode(data[winners == n]).paths) for n in set(winners)}
        return [next(paths[number]) for number in winners]

    def named_maps(self) -> dict[Hashable, Map]:
        maps = getattr(self, "maps_", None)
        return dict(zip(self.classes_.tolist(), maps, strict=True)) if maps else {}

    def check_stored(self) -> None:
        check_names("classes_", self.classes_, len(self.maps_))
        check("sharpness_", self.sharpness_, POSITIVE)
        widths = {som.transform.width for som in self.maps_}
        require(len(widths) == 1, "the maps must have the same columns")
        check("usage_weight_", self.usage_weight_, number(0))
        if self.usage_ is not None:
            HistogramModel(**self.usage_).check_stored(self._transform.n_columns, len(self.maps_))

    def _class_scores(self, X: SequencesLike) -> np.ndarray:
        return super()._class_scores(X) if self.usage_ is None else self._logits(X)

    def _logits(self, X: SequencesLike) -> np.ndarray:
        """The logarithm of each class's probability, but for a constant in each row."""
        prepared = self._prepared(X)
        logits = -self.sharpness_ * np.log(class_maps.path_errors(prepared, self.maps_) + MIN_ERROR)
        if self.usage_ is not None:
            logits += self.usage_weight_ * HistogramModel(**self.usage_).scores(prepared)
        return logits

    @property
    def _transform(self) -> InputTransform:
        return self.maps_[0].transform
