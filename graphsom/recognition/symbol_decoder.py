"""From frames to a string of symbols, with no vocabulary."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
import pandas as pd
from rapidfuzz.distance import Levenshtein
from scipy.sparse import csc_array

from graphsom.data.dataset import Block
from graphsom.data.labels import label_text, numbered
from graphsom.data.sequences import Sequences, stay_starts
from graphsom.engine import require_memory
from graphsom.metrics.vectors import Trellis
from graphsom.recognition.base import (
    SequenceEstimator,
    TimeSOMSettings,
    check_names,
    labelled_frames,
)
from graphsom.recognition.frame_map import CURVATURES, SLOPES, count_bmus, train_frame_map
from graphsom.settings import (
    POSITIVE,
    check,
    check_array,
    check_settings,
    number,
    require,
    whole_number,
)
from graphsom.space.prototypes import Prototypes
from graphsom.space.transform import REACHES
from graphsom.topologies.time import count_steps
from graphsom.typing import LabelsLike, SequencesLike

# Additive smoothing: the count of a step between symbols that was never seen, and that of a node
# that a state never used.
_UNSEEN_STEP, _UNSEEN_NODE = 0.1, 0.01


@dataclass(eq=False, repr=False, kw_only=True)
class SymbolDecoder(SequenceEstimator, TimeSOMSettings):
    """Cuts sequences into runs of symbols, such as phones or activities, and names them.

    This is a semi-continuous hidden Markov model (HMM), whose codebook is one supervised
    time-topology map. Each symbol has a few states, from its beginning to its end. A state's
    emission probabilities count how often each node is the best matching unit (BMU) of its
    frames. The Viterbi algorithm finds the likeliest run of states.

    ``epochs``, ``time_epochs``, ``init`` and ``random_state`` are those of the `TimeSOM`. Nothing
    is random unless ``init="sample"``.

    Parameters
    ----------
    shape
        Of the map. By default it has about 4·√frames nodes, up to 2,000.
    slopes
        Append each column's slope over this many frames on either side, for each number here.
    curvatures
        Likewise, the slope of the slope.
    states
        Into how many equal parts each run of a symbol is cut.
    transition_weight
        How much the steps count against the frames. More gives fewer and longer symbols.

    Attributes
    ----------
    classes_ : array
        The symbols.
    map_ : Map
    state_classes_ : array
        The position in ``classes_`` of each state's symbol.
    emissions_ : array
        The probability of each node in each state, as ``(nodes, states)``.
    transitions_ : array
        The probability of a step from each state to each.
    variance_ : float
        Of a column around the BMU.

    Examples
    --------
    >>> frames, symbols = np.repeat([0, 5, 9, 0], 20), np.repeat(list("abca"), 20)
    >>> SymbolDecoder().fit([frames], [symbols]).predict([np.repeat([5, 9], 15)])
    [['b', 'c']]
    """

    slopes: Annotated[Sequence[int], REACHES] = SLOPES
    curvatures: Annotated[Sequence[int], REACHES] = CURVATURES
    states: Annotated[int, whole_number(1)] = 3
    transition_weight: Annotated[float, number(0)] = 2.0

    def fit(self, X: SequencesLike, y: LabelsLike | None = None) -> Self:
        """Train the map and the states of the symbols, and return the decoder.

        Parameters
        ----------
        X
            A list of ``(frames, columns)`` arrays, `Sequences`, or a table or path.
        y
            For each sequence, the symbol of each frame; by default the labels of ``X``. Frames
            without one are left out.
        """
        check_settings(self)
        data, symbols, classes = labelled_frames(X, y)
        runs = stay_starts(classes, data.starts)
        used, states = numbered(self.states * classes + _part_of_run(runs, self.states))
        transitions = _transitions(states, used // self.states, runs, data.starts)
        som = train_frame_map(data, states, self._trainer(), self.slopes, self.curvatures)
        counts, error = count_bmus(som, data, states)
        counts = counts + _UNSEEN_NODE
        self.classes_, self.map_, self.state_classes_ = symbols, som, used // self.states
        self.emissions_, self.transitions_ = counts / counts.sum(axis=0), transitions
        self.variance_ = max(error / som.transform.width, 1e-12)
        self.provenance_ = data.provenance()
        return self

    def predict(self, X: SequencesLike) -> list[list[Hashable]]:
        """For each sequence, a list of its symbols: one for each run in `predict_frames`."""
        data = self._prepared(X)
        return _strings(self.classes_[self._decode(data)], data.starts)

    def predict_frames(self, X: SequencesLike) -> list[np.ndarray]:
        """For each sequence, an array with the symbol of each frame."""
        data = self._prepared(X)
        return np.split(self.classes_[self._decode(data)], data.starts[1:-1])

    def segments(self, X: SequencesLike) -> pd.DataFrame:
        """Where each symbol of `predict` begins and ends.

        Returns
        -------
        DataFrame
            A row for each ``symbol``, with its sequence's ``id`` and its frames ``start:stop``
            there. Recordings also get ``start_seconds`` and ``stop_seconds``, when those two begin.
        """
        data = self._prepared(X)
        classes = self._decode(data)
        runs = stay_starts(classes, data.starts)
        owners = np.searchsorted(data.starts, runs[:-1], side="right") - 1
        spans = {"start": runs[:-1] - data.starts[owners], "stop": runs[1:] - data.starts[owners]}
        if audio := data.roles.get("audio"):
            spans |= {f"{end}_seconds": frames * audio["step"] for end, frames in spans.items()}
        symbols = self.classes_[classes[runs[:-1]]]
        return pd.DataFrame({"id": data.ids[owners], "symbol": symbols, **spans})

    def score(self, X: SequencesLike, y: LabelsLike | None = None) -> float:
        """One minus the symbol error rate, against the runs in the labels of the frames.

        Parameters
        ----------
        X, y
            As for `fit`.

        Returns
        -------
        float
            ``1 − edits / true symbols``, for the fewest insertions, deletions and substitutions.
            Many insertions make it negative.
        """
        data, symbols, classes = labelled_frames(X, y, self._fitted_map)
        truth = _strings(symbols[classes], data.starts)
        edits = sum(
            Levenshtein.distance(list(map(label_text, true)), list(map(label_text, found)))
            for true, found in zip(truth, self.predict(data), strict=True)
        )
        return 1 - edits / sum(map(len, truth))

    def check_stored(self) -> None:
        symbols = range(check_names("classes_", self.classes_))
        n_nodes = len(self.map_.vector_codebook)
        check_array("state_classes_", self.state_classes_, (None,), symbols)
        n_states = len(self.state_classes_)
        check_array("emissions_", self.emissions_, (n_nodes, n_states))
        check_array("transitions_", self.transitions_, (n_states, n_states))
        steps = self.transitions_
        require(self.emissions_.min() > 0 <= steps.min(), "probabilities must not be below 0")
        require(steps.diagonal().all(), "each state must be able to last")
        check("variance_", self.variance_, POSITIVE)
        check("transition_weight", self.transition_weight, self._allowed["transition_weight"])

    def _decode(self, prepared: Sequences) -> np.ndarray:
        """The position in ``classes_`` of each frame's symbol."""
        steps = csc_array(self.transitions_)
        trellis = Trellis(steps.indptr, steps.indices, -self.transition_weight * np.log(steps.data))
        model = self.map_.codebook, self.emissions_, self.variance_, trellis
        return self.state_classes_[np.concatenate(prepared.blocks.map(_viterbi, *model).gather())]


def _viterbi(
    block: Block, codebook: Prototypes, emissions: np.ndarray, variance: float, trellis: Trellis
) -> np.ndarray:
    """The state of each frame on the likeliest path through its sequence."""

    def costs(frames: np.ndarray) -> np.ndarray:
        distances = codebook.distances(replace(block, values=block.values[frames]))
        # Measuring from the BMU keeps the cost finite for a frame that is far from every node.
        squares = np.square(np.minimum(distances, 1e140))
        exponents = (squares.min(axis=1, keepdims=True) - squares) / (2 * variance)
        return -np.log(np.exp(np.maximum(exponents, -50)) @ emissions)

    assert block.starts is not None
    return trellis.cheapest_paths(costs, block.starts)


def _part_of_run(runs: np.ndarray, parts: int) -> np.ndarray:
    """In which of so many equal parts of its run each frame lies."""
    lengths = np.diff(runs)
    offsets = np.arange(runs[-1]) - np.repeat(runs[:-1], lengths)
    return (parts * (offsets + 0.5) / np.repeat(lengths, lengths)).astype(np.int64)


def _transitions(
    states: np.ndarray, state_classes: np.ndarray, runs: np.ndarray, starts: np.ndarray
) -> np.ndarray:
    """The probability of each step. Any symbol may follow any other, and any state may last."""
    n_states = len(state_classes)
    job = f"the steps between {n_states:,} states"
    require_memory(40 * n_states**2, job, "check that the labels name classes")
    counts = np.eye(n_states) + count_steps(states, starts, n_states)
    ends, beginnings = np.ix_(np.unique(states[runs[1:] - 1]), np.unique(states[runs[:-1]]))
    counts[ends, beginnings] += _UNSEEN_STEP * (state_classes[ends] != state_classes[beginnings])
    return counts / counts.sum(axis=1, keepdims=True)


def _strings(labels: np.ndarray, starts: np.ndarray) -> list[list[Hashable]]:
    """The labels of the frames of each sequence, with repeats merged."""
    firsts = stay_starts(labels, starts)[:-1]
    return [each.tolist() for each in np.split(labels[firsts], firsts.searchsorted(starts[1:-1]))]
