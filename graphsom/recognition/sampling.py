"""Parts of the training sequences, picked without random numbers."""

import math

import numpy as np

from graphsom.data.sequences import Sequences

_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


def members_of(classes: np.ndarray) -> list[np.ndarray]:
    """The positions of the sequences of each class."""
    return [np.flatnonzero(classes == number) for number in range(classes.max() + 1)]


def some_of_each_class(classes: np.ndarray, most: np.ndarray | float) -> np.ndarray:
    """The positions of evenly spaced sequences: up to ``most`` of each class, or up to two."""
    members = members_of(classes)
    counts = np.broadcast_to(np.maximum(most, 2), len(members)).astype(int)
    chosen = [
        own[np.linspace(0, len(own) - 1, count).round().astype(int)]
        for own, count in zip(members, counts, strict=True)
    ]
    return np.unique(np.concatenate(chosen))


def two_folds(classes: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Twice the positions to train on and those to test, by halves of each class.

    Neighbours in the data often share a speaker or a day, and so stay in the same half. A class's
    only sequence is trained on both times, and never tested.
    """
    members = members_of(classes)
    halves = [np.array_split(own, 2) if len(own) > 1 else [own[:0]] * 2 for own in members]
    tested = [np.concatenate(half) for half in zip(*halves, strict=True)]
    return [(np.delete(np.arange(len(classes)), each), each) for each in tested]


def spread_over(length: int, count: int) -> np.ndarray:
    """One position in each of ``count`` equal stretches, never in step with a periodic signal."""
    stretches = np.arange(count)
    return ((stretches + stretches * _GOLDEN_RATIO % 1) * length / count).astype(int)


def thinned(data: Sequences, stride: int) -> Sequences:
    """About one in every ``stride`` of the frames that have a value, in memory."""
    present = (frames[~np.isnan(frames).all(axis=1)] for frames in data)
    return Sequences.of_arrays(
        [frames[spread_over(len(frames), math.ceil(len(frames) / stride))] for frames in present]
    )
