"""Samples and cross-validation folds of the training sequences, without random numbers."""

import math

import numpy as np

_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


def systematic_sample(n_items: int, count: int) -> np.ndarray:
    """One position in each of ``count`` equal strata.

    The offset within a stratum moves on by the golden ratio, so that the sample never keeps step
    with a periodic signal.
    """
    strata = np.arange(count)
    return ((strata + strata * _GOLDEN_RATIO % 1) * n_items / count).astype(int)


def sample_by_class(classes: np.ndarray, most: np.ndarray | float) -> np.ndarray:
    """The positions of up to ``most`` sequences of each class, or of two if that is more."""
    members = _members(classes)
    counts = np.broadcast_to(np.maximum(most, 2), len(members)).astype(int)
    chosen = [
        own[np.linspace(0, len(own) - 1, count).round().astype(int)]
        for own, count in zip(members, counts, strict=True)
    ]
    return np.unique(np.concatenate(chosen))


def two_folds(classes: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Stratified two-fold cross-validation: twice the positions to train on and those to test.

    Neighbours in the data often share a speaker or a day, and so stay in the same fold. A class's
    only sequence is trained on both times, and never tested.
    """
    halves = [np.array_split(own if len(own) > 1 else own[:0], 2) for own in _members(classes)]
    tests = [np.concatenate(half) for half in zip(*halves, strict=True)]
    return [(np.delete(np.arange(len(classes)), test), test) for test in tests]


def _members(classes: np.ndarray) -> list[np.ndarray]:
    return [np.flatnonzero(classes == number) for number in range(classes.max() + 1)]
