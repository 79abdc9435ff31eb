"""Relevance learning: a weight for each column, fitted to the path errors of held-out sequences.

The model is that the probability of a class goes as its path error to the power ``-sharpness``.
Its parameters are maximum a posteriori (MAP) estimates, under log-normal priors.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array, eye_array, hstack
from scipy.special import log_softmax

from graphsom.data.sequences import Sequences
from graphsom.engine import require_memory, track
from graphsom.recognition.sampling import sample_by_class, two_folds
from graphsom.training.time_som import TimeSOM

# So few weights need only a sample: this much of a class, and less if there are many classes.
_MAX_SEQUENCES, _MAX_FRAMES, _MANY_CLASSES = 60, 20_000, 25
# The prior's standard deviations for the logarithm of a weight: the part that columns of one kind
# share, the part that those derived from one measured column share, and a column's own part.
_BY_KIND, _BY_MEASUREMENT, _BY_COLUMN = 0.5, 0.4, 0.2
PRIOR_SHARPNESS = 12.0
#: Keeps the logarithm of a perfect match finite.
MIN_ERROR = 1e-300


class Relevance(NamedTuple):
    """A weight for each column; the positions of the held-out sequences, and their path errors."""

    weights: np.ndarray
    tested: np.ndarray
    errors: np.ndarray


def learn_relevance(
    data: Sequences, classes: np.ndarray, trainer: TimeSOM, n_measured: int | None, rounds: int
) -> Relevance:
    """Find the weights under which held-out sequences are likeliest to get their own class.

    The columns come in kinds, such as values and slopes, of ``n_measured`` each. With None, every
    weight stays 1. Each round trains the maps anew, under the weights so far.
    """
    sizes = np.bincount(classes)
    most = np.minimum(_MAX_SEQUENCES, _MAX_FRAMES * sizes / np.bincount(classes, data.lengths))
    chosen = sample_by_class(classes, most * min(1, _MANY_CLASSES / len(sizes)))
    n_frames = int(data.lengths[chosen].sum())
    require_memory(
        32 * data.n_columns * (n_frames + len(chosen) * len(sizes)),
        f"weighing the columns on {n_frames:,} frames of {len(sizes):,} classes",
        "check the labels, or cut long sequences into shorter ones",
    )
    weights, classes = np.ones(data.n_columns), classes[chosen]
    testable = sizes[classes] > 1  # A class's only sequence cannot be held out.
    if not testable.any():
        return Relevance(weights, chosen[testable], np.empty((0, len(sizes))))
    sample = [np.nan_to_num(frames) for frames in data[chosen]]
    basis = _prior_basis(data.n_columns, n_measured)
    for _ in range(rounds if n_measured else 1):
        weighted = [frames * weights for frames in sample]
        errors = _held_out_errors(weighted, classes, trainer)[testable]
        factors = _likeliest_factors(errors, classes[testable], basis)
        weights *= factors
    return Relevance(weights / weights.mean(), chosen[testable], errors @ factors**2)


def _held_out_errors(sample: list[np.ndarray], classes: np.ndarray, trainer: TimeSOM) -> np.ndarray:
    """The mean squared error by sequence, class and column, on maps of the other half."""
    errors = np.empty((len(sample), classes.max() + 1, sample[0].shape[1]))
    for trained, tested in two_folds(classes):
        held_out = Sequences.of_arrays([sample[position] for position in tested])
        frames = np.concatenate(list(held_out))
        for number in track(range(errors.shape[1]), "Weighing columns"):
            own = trained[classes[trained] == number]
            som = trainer.fit(Sequences.of_arrays([sample[position] for position in own])).map_
            nodes = np.concatenate([paths.nodes for paths in som.encode(held_out).blocks.gather()])
            residuals = frames - som.prototypes.take(nodes, axis=0)
            sums = np.add.reduceat(np.square(residuals, out=residuals), held_out.starts[:-1])
            errors[tested, number] = sums / held_out.lengths[:, None]
    return errors


def _prior_basis(width: int, n_measured: int | None) -> csr_array:
    """The matrix that turns standard normal numbers into the logarithms of squared weights."""
    if n_measured is None:
        return csr_array((width, 0))
    columns = np.arange(width)
    kinds, measurements = np.divmod(columns, n_measured)
    in_whole_kind = kinds < width // n_measured
    by_kind = csr_array((np.full(width, _BY_KIND), (columns, kinds)))
    by_measurement = csr_array((_BY_MEASUREMENT * in_whole_kind, (columns, measurements)))
    return hstack([by_kind, by_measurement, _BY_COLUMN * eye_array(width)], format="csr")


def _likeliest_factors(errors: np.ndarray, classes: np.ndarray, basis: csr_array) -> np.ndarray:
    """The MAP estimate of a factor for each column. The sharpness is fitted along with them."""

    def loss_and_gradient(unknowns: np.ndarray) -> tuple[float, np.ndarray]:
        sharpness, squared = PRIOR_SHARPNESS * np.exp(unknowns[0]), np.exp(basis @ unknowns[1:])
        totals = errors @ squared + MIN_ERROR
        scores = -sharpness * np.log(totals)
        loss, excess = _cross_entropy(scores, classes)
        by_column = -sharpness * np.einsum("sc,sck->k", excess / totals, errors) * squared
        return loss, np.r_[(excess * scores).sum(), by_column @ basis]

    best = _most_probable(loss_and_gradient, 1 + basis.shape[1])
    return np.exp(basis @ best[1:] / 2)


def weigh_evidence(evidence: np.ndarray, classes: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """How much each kind of evidence counts, from its ``(sequences, classes, kinds)`` scores.

    The weighted scores add up to the logarithm of a class's probability, but for a constant. The
    prior on each weight is log-normal about its value in ``prior``.
    """

    def loss_and_gradient(unknowns: np.ndarray) -> tuple[float, np.ndarray]:
        weights = prior * np.exp(unknowns)
        loss, excess = _cross_entropy(evidence @ weights, classes)
        return loss, np.einsum("sc,sck->k", excess, evidence) * weights

    return prior * np.exp(_most_probable(loss_and_gradient, len(prior)))


def _cross_entropy(scores: np.ndarray, classes: np.ndarray) -> tuple[float, np.ndarray]:
    """The loss of the softmax of ``(sequences, classes)`` scores, and its gradient by them."""
    truth = np.eye(scores.shape[1])[classes]
    log_probabilities = log_softmax(scores, axis=1)
    return -(log_probabilities * truth).sum(), np.exp(log_probabilities) - truth


def _most_probable(
    loss_and_gradient: Callable[[np.ndarray], tuple[float, np.ndarray]], n_unknowns: int
) -> np.ndarray:
    """The unknowns with the least loss, under a standard normal prior on each."""

    def with_prior(unknowns: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = loss_and_gradient(unknowns)
        return unknowns @ unknowns / 2 + loss, gradient + unknowns

    return minimize(with_prior, np.zeros(n_unknowns), jac=True, bounds=[(-8, 8)] * n_unknowns).x
