"""How much each column should count, learned on sequences that the maps have not seen."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array, eye_array, hstack
from scipy.special import log_softmax

from graphsom.data.sequences import Sequences
from graphsom.engine import require_memory, track
from graphsom.map.map import Map

Trainer = Callable[[list[np.ndarray]], Map]

# So few weights need only a sample: this much of a class, and less if there are many classes.
_MOST_SEQUENCES, _MOST_FRAMES, _MANY_CLASSES = 60, 20_000, 25
_ROUNDS = 2
# The prior: how far the logarithm of a weight strays with a column's kind, with the measurement
# that it is made of, and by itself.
_BY_KIND, _BY_MEASUREMENT, _BY_COLUMN = 0.5, 0.4, 0.2
_USUAL_SHARPNESS = 12.0
#: Keeps the logarithm of a perfect match finite.
LEAST_ERROR = 1e-300


class Relevance(NamedTuple):
    """A factor for each column, and the s for which a class's probability goes as error⁻ˢ."""

    weights: np.ndarray
    sharpness: float


def learn_relevance(
    data: Sequences, classes: np.ndarray, train: Trainer, n_measurements: int | None
) -> Relevance:
    """Find the weights under which held-out sequences are likeliest to get their own class.

    The columns come in kinds of ``n_measurements`` each. With None, every weight stays 1.
    """
    chosen = _sample(classes, data.lengths)
    n_classes, n_frames = int(classes.max()) + 1, int(data.lengths[chosen].sum())
    require_memory(
        32 * data.n_columns * (n_frames + len(chosen) * n_classes),
        f"weighing the columns on {n_frames:,} frames of {n_classes:,} classes",
        "check the labels, or cut long sequences into shorter ones",
    )
    sample, classes = [np.nan_to_num(frames) for frames in data[chosen]], classes[chosen]
    basis = _prior_basis(data.n_columns, n_measurements)
    weights, sharpness = np.ones(data.n_columns), _USUAL_SHARPNESS
    # A class's only sequence cannot be held out.
    testable = np.bincount(classes)[classes] > 1
    for _ in range(_ROUNDS if n_measurements else 1) if testable.any() else ():
        errors = _held_out_errors([frames * weights for frames in sample], classes, train)
        factors, sharpness = _likeliest(errors[testable], classes[testable], basis)
        weights *= factors
    return Relevance(weights / weights.mean(), sharpness)


def _sample(classes: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The positions of some evenly spaced sequences of each class."""
    chosen, n_classes = [], classes.max() + 1
    for number in range(n_classes):
        members = np.flatnonzero(classes == number)
        most = min(_MOST_SEQUENCES, _MOST_FRAMES / lengths[members].mean())
        wanted = max(2, int(most * min(1, _MANY_CLASSES / n_classes)))
        chosen.append(members[np.linspace(0, len(members) - 1, wanted).round().astype(int)])
    return np.unique(np.concatenate(chosen))


def _held_out_errors(sample: list[np.ndarray], classes: np.ndarray, train: Trainer) -> np.ndarray:
    """The mean squared error by sequence, class and column, on maps of the other half."""
    members = [np.flatnonzero(classes == number) for number in range(classes.max() + 1)]
    errors = np.empty((len(sample), len(members), sample[0].shape[1]))
    # Neighbours in the data often share a speaker or a day, and so stay in the same half.
    halves = list(zip(*(np.array_split(each, 2) for each in members), strict=True))
    for tested, trained in (halves, halves[::-1]):
        positions = np.concatenate(tested)
        held_out = Sequences.of_arrays([sample[position] for position in positions])
        frames = np.concatenate(list(held_out))
        for number in track(range(len(members)), "Weighing columns"):
            own = trained[number] if len(trained[number]) else members[number]
            som = train([sample[position] for position in own])
            gaps = frames - som.prototypes[np.concatenate(som.encode(held_out).paths)]
            sums = np.add.reduceat(np.square(gaps, out=gaps), held_out.starts[:-1])
            errors[positions, number] = sums / held_out.lengths[:, None]
    return errors


def _prior_basis(width: int, n_measurements: int | None) -> csr_array:
    """The matrix that turns standard normal numbers into the logarithms of squared weights."""
    if n_measurements is None:
        return csr_array((width, 0))
    columns = np.arange(width)
    kinds, measurements = np.divmod(columns, n_measurements)
    in_whole_kind = kinds < width // n_measurements
    return hstack(
        [
            csr_array((np.full(width, _BY_KIND), (columns, kinds))),
            csr_array((_BY_MEASUREMENT * in_whole_kind, (columns, measurements))),
            _BY_COLUMN * eye_array(width),
        ],
        format="csr",
    )


def _likeliest(errors: np.ndarray, classes: np.ndarray, basis: csr_array) -> Relevance:
    truth = np.eye(errors.shape[1])[classes]

    def loss_and_gradient(unknowns: np.ndarray) -> tuple[float, np.ndarray]:
        sharpness, squared = _USUAL_SHARPNESS * np.exp(unknowns[0]), np.exp(basis @ unknowns[1:])
        totals = errors @ squared + LEAST_ERROR
        scores = -sharpness * np.log(totals)
        log_probabilities = log_softmax(scores, axis=1)
        excess = np.exp(log_probabilities) - truth
        by_column = -sharpness * np.einsum("sc,sck->k", excess / totals, errors) * squared
        gradient = np.r_[(excess * scores).sum(), by_column @ basis] + unknowns
        return unknowns @ unknowns / 2 - (log_probabilities * truth).sum(), gradient

    start = np.zeros(1 + basis.shape[1])
    best = minimize(loss_and_gradient, start, jac=True, bounds=[(-8, 8)] * len(start)).x
    return Relevance(np.exp(basis @ best[1:] / 2), float(_USUAL_SHARPNESS * np.exp(best[0])))
