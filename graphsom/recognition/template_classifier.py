"""A classifier of sequences by their warping distance to a few templates."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from graphsom.data.dataset import Block
from graphsom.data.labels import numbered
from graphsom.data.sequences import Sequences
from graphsom.engine import track
from graphsom.map.encoding import Encoder, encode_block
from graphsom.map.map import Map
from graphsom.metrics.warping import BAND, FORM, Warping, warped_lengths
from graphsom.recognition.base import MAP, SequenceClassifier, check_names, labelled_sequences
from graphsom.recognition.maps import map_for
from graphsom.recognition.medoids import warping_medoids
from graphsom.settings import NONE, check_array, check_settings, require, whole_number
from graphsom.space.transform import InputTransform
from graphsom.training.som import SOM
from graphsom.typing import LabelsLike, SequencesLike

# Distances are computed to a few templates at a time, since only the nearest of each class counts.
_MOST_DISTANCES, _FEWEST_TEMPLATES = 2**21, 32


@dataclass(eq=False, repr=False)
class TemplateClassifier(SequenceClassifier):
    """A nearest-prototype classifier of sequences, under dynamic time warping (DTW).

    A sequence gets the class of the nearest template. A class's template is its medoid, or set
    median: the training sequence with the least sum of distances to the others.

    Parameters
    ----------
    n_templates
        How many templates a class has; several are its k-medoids. None keeps every sequence,
        which is the nearest-neighbour rule.
    som
        A `TimeSOM` or `SOM` to train on all the sequences, or a fitted `Map`. A sequence is then
        replaced by the prototypes along its encoded path before it is compared with the templates,
        and distances are in the map's units.
    form
        That of `dtw_distances`.
    band
        That of `dtw_distances`.

    Attributes
    ----------
    classes_ : array
    template_labels_, template_ids_ : array
        The class of each of `templates_`, and the id of the training sequence that it is.
    map_ : Map or None

    Examples
    --------
    >>> takes = [[0, 1, 2], [0, 1, 3], [0, 1, 4], [2, 1, 0]]
    >>> classifier = TemplateClassifier().fit(takes, ["up", "up", "up", "down"])
    >>> classifier.template_ids_, classifier.predict([[0, 0, 2, 3]]).tolist()
    (array([3, 1]), ['up'])

    References
    ----------
    P. Somervuo, "Time topology for the self-organizing map", IJCNN, 1999, section 4.2.
    """

    n_templates: Annotated[int | None, NONE | whole_number(1)] = 1
    _: KW_ONLY
    som: Annotated[SOM | Map | None, MAP] = None
    form: Annotated[str, FORM] = "symmetric"
    band: Annotated[int | None, BAND] = None

    def fit(self, X: SequencesLike, y: LabelsLike | None = None) -> Self:
        """Choose the templates of each class, train ``som`` if need be, and return the classifier.

        Parameters
        ----------
        X
            A list of ``(frames, columns)`` arrays, `Sequences`, or a table or path.
        y
            A label for each sequence, by default those of ``X``. Unlabelled ones are left out.
        """
        check_settings(self)
        data, names, classes = labelled_sequences(X, y, self.som)
        som = None if self.som is None else map_for(data, self.som)
        transform = InputTransform.fit(data) if som is None else som.transform
        prepared = transform.apply(data).kept()
        chosen = np.concatenate(
            [
                self._templates_among(prepared, np.flatnonzero(classes == number))
                for number in track(range(len(names)), "Choosing templates")
            ]
        )
        self.classes_, self.map_, self.transform_ = names, som, transform.to_header()
        self.template_frames_ = np.concatenate([data[position] for position in chosen])
        self.template_lengths_ = data.lengths[chosen]
        self.template_labels_, self.template_ids_ = names[classes[chosen]], data.ids[chosen]
        self.provenance_ = data.provenance()
        return self

    def distances(self, X: SequencesLike) -> np.ndarray:
        """From each sequence to the nearest template of each of ``classes_``.

        Returns
        -------
        array
            ``(sequences, classes)``, as `dtw_distances` measures them; with a map, in its units.
        """
        data, warping = self._prepared(X), Warping(self.form, self.band)
        templates = self._transform.apply(Sequences.of_arrays(self.templates_))
        if self.band is not None:
            # A path on a map goes on through the frames that have no value.
            lengths = warped_lengths(data) if self.map_ is None else data.lengths
            warping.require_lengths(lengths, warped_lengths(templates), data.name_of, self._name_of)
        if self.map_ is not None:
            data = along_paths(data, self.map_, self.map_.vector_codebook.vectors)
        return nearest_by_label(data, templates, self.template_labels_, warping)

    def check_stored(self) -> None:
        frames, lengths, transform = self.template_frames_, self.template_lengths_, self._transform
        measured = transform.n_columns if self.map_ is None else self.map_.transform.width
        require(transform.width == measured, "the templates must have the map's columns")
        # Missing cells are allowed.
        check_array(
            "template_frames_", np.where(np.isnan(frames), 0, frames), (None, transform.n_columns)
        )
        check_array("template_lengths_", lengths, (None,), range(1, len(frames) + 1))
        require(lengths.sum() == len(frames), "the templates' lengths must add up to their frames")
        check_names("template_ids_", self.template_ids_, len(lengths))
        check_names("template_labels_", self.template_labels_, len(lengths))
        check_names("classes_", self.classes_, len(numbered(self.template_labels_)[0]))

    @property
    def templates_(self) -> list[np.ndarray]:
        """The frames of each template, in the user's units."""
        check_is_fitted(self)
        return np.split(self.template_frames_, np.cumsum(self.template_lengths_)[:-1])

    @property
    def _transform(self) -> InputTransform:
        return InputTransform.from_header(self.transform_)

    def _name_of(self, template: int) -> str:
        return f"the template {self.template_ids_.tolist()[template]!r}"

    def _templates_among(self, data: Sequences, members: np.ndarray) -> np.ndarray:
        if self.n_templates is None or len(members) <= self.n_templates:
            return members
        warping = Warping(self.form, self.band)
        return members[warping_medoids(data[members], warping, self.n_templates)]


def along_paths(data: Sequences, som: Map, node_vectors: np.ndarray) -> Sequences:
    """Prepared sequences, with each frame replaced by the vector of its node on the path."""
    blocks = data.blocks.map(
        _with_node_vectors, Encoder.of(som.vector_codebook, som.edges), node_vectors
    )
    return replace(data, blocks=blocks, n_columns=node_vectors.shape[1], columns=None)


def nearest_by_label(
    data: Sequences, templates: Sequences, labels: np.ndarray, warping: Warping
) -> np.ndarray:
    """From each sequence to the nearest template that has each label, in sorted order."""
    names, classes = numbered(labels)
    at_once = max(_FEWEST_TEMPLATES, _MOST_DISTANCES // len(data))
    data = data.kept() if len(templates) > at_once else data
    least = np.full((len(data), len(names)), np.inf)
    for first in range(0, len(templates), at_once):
        some = slice(first, first + at_once)
        distances = warping.table(data, templates[some])
        for number in np.unique(classes[some]):
            nearest = distances[:, classes[some] == number].min(axis=1)
            np.minimum(least[:, number], nearest, out=least[:, number])
    return least


def _with_node_vectors(block: Block, encoder: Encoder, node_vectors: np.ndarray) -> Block:
    return replace(
        block, values=node_vectors[encode_block(block, encoder).nodes], has_missing=False
    )
