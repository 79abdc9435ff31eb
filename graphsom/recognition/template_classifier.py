"""A classifier of sequences by their warping distance to a few templates."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from graphsom.data.dataset import Block
from graphsom.data.sequences import Sequences, as_sequences
from graphsom.engine import track
from graphsom.map.encoding import Encoder, encode_block
from graphsom.map.map import Map
from graphsom.recognition.base import SequenceClassifier, map_for, transformed
from graphsom.recognition.labels import numbered, sequence_labels, sequence_name
from graphsom.space.dtw import Packed, Warping, dtw_distances
from graphsom.space.transform import InputTransform
from graphsom.training.settings import whole_number
from graphsom.training.som import SOM


class TemplateClassifier(SequenceClassifier):
    """Gives a sequence the class of the template that is nearest by dynamic time warping.

    A class's template is its set median: the training sequence with the least sum of distances
    to the others.

    Parameters
    ----------
    n_templates
        How many templates a class has; several are its k-medoids. None keeps every sequence,
        which is the nearest-neighbour rule.
    som
        A `TimeSOM` or `SOM` to train on all the sequences, or a fitted `Map`. A sequence is then
        replaced by the prototypes along its encoded path before it meets the templates, and
        distances are in the map's units.
    form, band
        Those of `dtw_distances`.

    Attributes
    ----------
    classes_ : array
    templates_ : list of arrays
        In the user's units.
    template_labels_, template_ids_ : array
        The class of each template, and the id of the training sequence that it is.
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

    def __init__(
        self,
        n_templates: int | None = 1,
        *,
        som: SOM | Map | None = None,
        form: str = "symmetric",
        band: int | None = None,
    ) -> None:
        self.n_templates = n_templates
        self.som = som
        self.form = form
        self.band = band

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train on sequences and their labels, by default those that ``X`` was read with."""
        Warping(self.form, self.band)  # Wrong settings should fail before the work.
        if self.n_templates is not None:
            whole_number("n_templates", self.n_templates, 1)
        given = self.som.transform.read_sequences(X) if isinstance(self.som, Map) else X
        data = as_sequences(given).kept()
        names, classes = numbered(sequence_labels(data, y))
        som = None if self.som is None else map_for(data, self.som)
        transform = InputTransform.fit(data) if som is None else som.transform
        prepared = transformed(data, transform).kept()
        chosen = np.concatenate(
            [
                self._templates_among(prepared, np.flatnonzero(classes == number))
                for number in track(range(len(names)), "Choosing templates")
            ]
        )
        self.classes_, self.map_, self.transform_ = names, som, transform.to_header()
        self.templates_ = [np.array(data[position]) for position in chosen]
        self.template_labels_, self.template_ids_ = names[classes[chosen]], data.ids[chosen]
        return self

    def distances(self, X: Any) -> np.ndarray:
        """From each sequence to the nearest template of each of ``classes_``."""
        data, warping = self._prepared(X), Warping(self.form, self.band)
        templates = Packed.of_sequences(transformed(as_sequences(self.templates_), self._transform))
        if pair := warping.out_of_band(data.lengths, templates.lengths):
            raise warping.too_narrow(
                sequence_name(data, pair[0]),
                data.lengths[pair[0]],
                f"the template {self.template_ids_.tolist()[pair[1]]!r}",
                templates.lengths[pair[1]],
            )
        if self.map_ is None:
            return nearest_by_class(data, warping, templates, self.template_labels_)
        codebook = self.map_.vector_codebook
        along_paths = Encoder.of(codebook, self.map_.edges), codebook.vectors
        return nearest_by_class(data, warping, templates, self.template_labels_, *along_paths)

    @property
    def _transform(self) -> InputTransform:
        return InputTransform.from_header(self.transform_)

    def _templates_among(self, data: Sequences, members: np.ndarray) -> np.ndarray:
        if self.n_templates is None or len(members) <= self.n_templates:
            return members
        distances = dtw_distances(data[members], form=self.form, band=self.band)
        return members[medoids(distances, self.n_templates)]


def medoids(distances: np.ndarray, count: int) -> list[int]:
    """Items to which all are near: picked greedily, then swapped while any one swap helps."""

    def totals_beside(others: Sequence[int]) -> np.ndarray:
        totals = np.minimum(distances, distances[others].min(axis=0, initial=np.inf)).sum(axis=1)
        totals[others] = np.inf
        return totals

    chosen: list[int] = []
    while len(chosen) < count:
        chosen.append(int(totals_beside(chosen).argmin()))
    unchanged = 0
    while unchanged < count:
        present, *others = chosen
        totals = totals_beside(others)
        better = totals.min() < totals[present]
        chosen = [*others, int(totals.argmin()) if better else present]
        unchanged = 0 if better else unchanged + 1
    return sorted(chosen)


def nearest_by_class(
    data: Sequences,
    warping: Warping,
    templates: Packed,
    labels: np.ndarray,
    encoder: Encoder | None = None,
    node_vectors: np.ndarray | None = None,
) -> np.ndarray:
    """From each prepared sequence to the nearest template of each label, in sorted order.

    With an encoder, each frame is first replaced by the vector of its node on the path.
    """
    classes = numbered(labels)[1]
    order = np.argsort(classes, kind="stable")
    firsts = np.flatnonzero(np.diff(classes[order], prepend=-1))
    shared = warping, templates.take(order), firsts, encoder, node_vectors
    return np.concatenate(data.blocks.map(_nearest_in_block, *shared).gather())


def _nearest_in_block(
    block: Block,
    warping: Warping,
    templates: Packed,
    firsts: np.ndarray,
    encoder: Encoder | None,
    node_vectors: Any,
) -> np.ndarray:
    assert block.starts is not None
    frames = block.values if encoder is None else node_vectors[encode_block(block, encoder).nodes]
    distances = warping.between(Packed.of(frames, block.starts), templates)
    return np.minimum.reduceat(distances, firsts, axis=1)
