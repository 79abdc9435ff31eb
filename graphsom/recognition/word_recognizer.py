"""Words that are known by their phone strings alone."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Self, TypeAlias

import numpy as np
from sklearn.utils.validation import check_is_fitted

from graphsom.data.labels import label_text
from graphsom.data.sequences import Sequences, stay_starts
from graphsom.errors import InputError
from graphsom.map.map import Map
from graphsom.metrics.warping import Warping
from graphsom.recognition.base import MAP, SequenceClassifier, check_names, labelled_frames
from graphsom.recognition.frame_map import count_bmus, train_frame_map
from graphsom.recognition.maps import map_for
from graphsom.recognition.template_classifier import along_paths, nearest_by_label
from graphsom.settings import NONE, check_array, check_settings, instance_of, require
from graphsom.training.som import SOM
from graphsom.training.time_som import TimeSOM
from graphsom.typing import LabelsLike, SequencesLike

Spelling: TypeAlias = str | Sequence[Hashable]


@dataclass(eq=False, repr=False)
class WordRecognizer(SequenceClassifier):
    """Recognizes words of which it has no recording, through the labels of a map's nodes.

    This is template matching by dynamic time warping (DTW), on label vectors. A node's label
    vector counts the frames of each symbol whose best matching unit (BMU) it is, scaled to unit
    length. A sequence becomes the label vectors along its encoded path, and is warped onto each
    word's ideal template: one-hot vectors, each symbol as long as it is on average in training.

    Parameters
    ----------
    vocabulary
        The symbols of each word, as for `add_word`.
    som
        A `TimeSOM` or `SOM` to train, or a fitted `Map`. By default, a map like `SymbolDecoder`'s.

    Attributes
    ----------
    map_ : Map
    symbols_ : array
    label_vectors_ : array
        ``(nodes, symbols)``. A node that was no frame's BMU has zeros.
    durations_ : array
        The mean number of frames in a run of each symbol.
    spellings_ : list
        A word and its symbols, for each template.
    classes_ : array
        The words, sorted.

    Examples
    --------
    >>> frames, symbols = [0, 0, 5, 5, 9, 9, 5, 5, 0, 0], list("aabbccbbaa")
    >>> recognizer = WordRecognizer({"ab": "a b"}).fit([frames], [symbols])
    >>> recognizer.add_word("cb", "c b").predict([[9, 9, 5, 5]]).tolist()
    ['cb']

    References
    ----------
    P. Somervuo, "Time topology for the self-organizing map", IJCNN, 1999, section 4.2.
    """

    vocabulary: Annotated[Mapping[Hashable, Spelling] | None, NONE | instance_of(Mapping)] = None
    _: KW_ONLY
    som: Annotated[SOM | Map | None, MAP] = None

    def fit(self, X: SequencesLike, y: LabelsLike | None = None) -> Self:
        """Learn the nodes' label vectors and the symbols' durations, and return the recognizer.

        Parameters
        ----------
        X, y
            Sequences and the symbols of their frames, not words, as for `SymbolDecoder.fit`.
        """
        check_settings(self)
        data, symbols, classes = labelled_frames(X, y, self.som)
        spellings = [_spelling(*entry, symbols) for entry in (self.vocabulary or {}).items()]
        if self.som is None:
            som = train_frame_map(data, classes, TimeSOM(time_epochs=5))
        else:
            som = map_for(data, self.som)
        counts, _ = count_bmus(som, data, classes)
        runs = np.bincount(classes[stay_starts(classes, data.starts)[:-1]])
        self.map_, self.symbols_, self.durations_ = som, symbols, np.bincount(classes) / runs
        self.label_vectors_ = counts / np.maximum(np.linalg.norm(counts, axis=1, keepdims=True), 1)
        self.spellings_ = spellings
        self.provenance_ = data.provenance()
        return self

    def add_word(self, word: Hashable, symbols: Spelling) -> Self:
        """Add a word, or another way to say one, and return the recognizer.

        Parameters
        ----------
        word
            What `predict` is to answer. The next `fit` forgets words outside ``vocabulary``.
        symbols
            Some of ``symbols_``, in order: a list, or text with spaces between.
        """
        check_is_fitted(self)
        self.spellings_.append(_spelling(word, symbols, self.symbols_))
        return self

    def distances(self, X: SequencesLike) -> np.ndarray:
        """From each sequence to the nearest template of each of ``classes_``.

        Returns
        -------
        array
            ``(sequences, words)``: the symmetric `dtw_distances` of label vectors, from 0 to √2.
        """
        data = self._prepared(X)
        if not self.spellings_:
            raise InputError("the vocabulary is empty; call add_word first")
        templates = [self._template(symbols) for _, symbols in self.spellings_]
        data = along_paths(data, self.map_, self.label_vectors_)
        return nearest_by_label(data, Sequences.of_arrays(templates), self._words, Warping())

    def check_stored(self) -> None:
        n_nodes, n_symbols = len(self.map_.vector_codebook), check_names("symbols_", self.symbols_)
        require(np.all(self.symbols_[:-1] < self.symbols_[1:]), "symbols_ must be sorted")
        check_array("label_vectors_", self.label_vectors_, (n_nodes, n_symbols))
        check_array("durations_", self.durations_, (n_symbols,))
        require(
            1 <= self.durations_.min() <= self.durations_.max() < 2**31,
            "durations_ must be from 1 to 2**31",
        )
        self.spellings_ = [_spelling(word, each, self.symbols_) for word, each in self.spellings_]

    @property
    def classes_(self) -> np.ndarray:  # type: ignore[override]
        """The words, sorted. They follow from ``spellings_``, and cannot be set."""
        return np.unique(self._words)

    @property
    def _words(self) -> np.ndarray:
        check_is_fitted(self)
        return np.array([word for word, _ in self.spellings_])

    def _template(self, symbols: list[Hashable]) -> np.ndarray:
        numbers = np.searchsorted(self.symbols_, np.array(symbols))
        by_frame = np.repeat(numbers, self.durations_[numbers].round().astype(int))
        return np.eye(len(self.symbols_))[by_frame]


def _spelling(
    word: Hashable, symbols: Spelling, known: np.ndarray
) -> tuple[Hashable, list[Hashable]]:
    by_name = {label_text(symbol): symbol for symbol in known.tolist()}
    names = symbols.split() if isinstance(symbols, str) else list(map(label_text, symbols))
    if not names:
        raise InputError(f"the word {word!r} has no symbols")
    for name in names:
        if name not in by_name:
            raise InputError(f"the word {word!r} has the symbol {name!r}, which no frame had")
    return word, [by_name[name] for name in names]
