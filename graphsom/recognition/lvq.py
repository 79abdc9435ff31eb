"""Generalized learning vector quantization (GLVQ) along encoded paths.

A sequence has the path error ``own`` on its class's map and ``rival`` on the best other map.
Training lowers the sum of ``sigmoid(12 · (own - rival) / (own + rival))``, after A. Sato and
K. Yamada, "Generalized learning vector quantization", NIPS 8, 1995.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from graphsom.data.dataset import Block
from graphsom.data.sequences import Sequences
from graphsom.engine import Partitions, add, track
from graphsom.map.encoding import Encoder, encode_block
from graphsom.map.map import Map
from graphsom.metrics.vectors import sums_by_node
from graphsom.recognition.maps import with_codebook
from graphsom.recognition.relevance import MIN_ERROR

_STEEPNESS = 12.0
_RATE = 0.5
# A node resists with this share of its own class's frames, so one outlier moves it little.
_INERTIA = 0.05
# The maps move little, so a sequence's rival stays among the few that were nearest at first.
_RIVALS = 2


def train_glvq(
    maps: list[Map], data: Sequences, classes: np.ndarray, errors: np.ndarray, epochs: int
) -> list[Map]:
    """Move each map's nodes towards its own class's paths, and away from rivals that are close.

    ``errors`` has the path error of each sequence on each map at the start.
    """
    own_first = np.where(np.arange(len(maps)) == classes[:, None], -1, errors)
    contenders = np.argsort(own_first, axis=1, kind="stable")[:, : 1 + _RIVALS]
    parts = data.blocks.zip(Partitions.split(contenders, data.block_sequences))
    encoders = [Encoder.of(som.vector_codebook, som.edges) for som in maps]
    for _ in track(range(epochs), "Discriminating"):
        pulls, masses = parts.starmap(_gradients, encoders).reduce(add)
        steps = np.divide(pulls, masses, out=np.zeros_like(pulls), where=masses > 0)
        encoders = [_moved(each, _RATE * step) for each, step in zip(encoders, steps, strict=True)]
    return [
        with_codebook(som, encoder.codebook.vectors, som.transform)
        for som, encoder in zip(maps, encoders, strict=True)
    ]


def _moved(encoder: Encoder, step: np.ndarray) -> Encoder:
    codebook = encoder.codebook
    return replace(encoder, codebook=replace(codebook, vectors=codebook.vectors + step))


def _gradients(
    block: Block, contenders: np.ndarray, encoders: list[Encoder]
) -> tuple[np.ndarray, np.ndarray]:
    """The summed pull on each node of each map, and the weight of the frames behind it."""
    # The first contender of a sequence is its own class.
    assert block.starts is not None
    errors, walks = np.empty(contenders.shape), {}
    for number in np.unique(contenders):
        takes_part, cells = (contenders == number).any(axis=1), np.nonzero(contenders == number)
        some = block.take(np.flatnonzero(np.repeat(takes_part, np.diff(block.starts))))
        paths = encode_block(some, encoders[number])
        errors[cells], walks[number] = paths.errors(), (cells, some, paths)

    strengths = _strengths(errors)
    pulls, masses = np.zeros((2, len(encoders), *encoders[0].codebook.vectors.shape))
    for number, (cells, some, paths) in walks.items():
        vectors, lengths = encoders[number].codebook.vectors, np.diff(paths.starts)
        by_frame = np.repeat(strengths[cells] / lengths, lengths)
        inertia = np.repeat(_INERTIA * (cells[1] == 0) / lengths, lengths)
        sums, weight = sums_by_node(
            some.values, paths.nodes, len(vectors), some.has_missing, by_frame
        )
        pulls[number] = sums - weight * vectors
        masses[number] = np.bincount(paths.nodes, np.abs(by_frame) + inertia, len(vectors))[:, None]
    return pulls, masses


def _strengths(errors: np.ndarray) -> np.ndarray:
    """How hard each sequence pulls its own map, and (below zero) pushes its best rival."""
    rows, best = np.arange(len(errors)), 1 + errors[:, 1:].argmin(axis=1)
    own, rival = errors[:, 0], errors[rows, best]
    both = own + rival + MIN_ERROR
    loss = expit(_STEEPNESS * (own - rival) / both)
    slope = 4 * loss * (1 - loss)
    strengths = np.zeros(errors.shape)
    strengths[:, 0], strengths[rows, best] = 2 * slope * rival / both, -2 * slope * own / both
    return strengths
