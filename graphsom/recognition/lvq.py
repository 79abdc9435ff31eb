"""Generalized learning vector quantization along encoded paths.

A sequence has the error ``own`` on its class's map and ``rival`` on the best other map. Training
lowers the sum of ``sigmoid(12 · (own - rival) / (own + rival))``, after A. Sato and
K. Yamada, "Generalized learning vector quantization", NIPS 8, 1995.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit

from graphsom.data.dataset import Block
from graphsom.data.sequences import Sequences
from graphsom.engine import Partitions, add, track
from graphsom.map.encoding import Encoder, encode_block
from graphsom.map.map import Map
from graphsom.metrics import vectors as metrics
from graphsom.recognition.maps import with_codebook
from graphsom.recognition.relevance import LEAST_ERROR

_STEEPNESS = 12.0
_RATE = 0.5
# A node resists with this share of its own class's frames, so one odd sequence moves it little.
_INERTIA = 0.05
# The maps move little, so a sequence's rival stays among the few that were nearest at first.
_RIVALS = 2


def encoders_of(maps: Sequence[Map]) -> list[Encoder]:
    """What workers need of the maps."""
    return [Encoder.of(som.vector_codebook, som.edges) for som in maps]


def path_errors(data: Sequences, maps: Sequence[Map]) -> np.ndarray:
    """The error of each prepared sequence on each map."""
    errors = np.concatenate(data.blocks.map(_block_errors, encoders_of(maps)).gather())
    return np.fmin(errors, np.finfo(float).max)  # A frame can be so wild that its square overflows.


def discriminate(maps: list[Map], data: Sequences, classes: np.ndarray, epochs: int) -> list[Map]:
    """Move each map's nodes towards its own class's paths, and away from rivals that are close."""
    if not epochs:
        return maps
    errors, encoders = path_errors(data, maps), encoders_of(maps)
    errors[np.arange(len(classes)), classes] = -1
    contenders = np.argsort(errors, axis=1, kind="stable")[:, : 1 + _RIVALS]
    parts = data.blocks.zip(Partitions.split(contenders, data.block_sequences))
    for _ in track(range(epochs), "Discriminating"):
        forces = parts.map(_forces, encoders).reduce(add)
        encoders = [_moved(each, *force) for each, force in zip(encoders, forces, strict=True)]
    return [
        with_codebook(som, vectors=encoder.codebook.vectors)
        for som, encoder in zip(maps, encoders, strict=True)
    ]


def _moved(encoder: Encoder, pull: np.ndarray, mass: np.ndarray) -> Encoder:
    step = np.divide(pull, mass, out=np.zeros_like(pull), where=mass > 0)
    vectors = encoder.codebook.vectors + _RATE * step
    return replace(encoder, codebook=replace(encoder.codebook, vectors=vectors))


def _block_errors(block: Block, encoders: list[Encoder]) -> np.ndarray:
    return np.stack([encode_block(block, encoder).errors() for encoder in encoders], axis=1)


def _forces(
    part: tuple[Block, np.ndarray], encoders: list[Encoder]
) -> tuple[tuple[np.ndarray, np.ndarray], ...]:
    """For each map, the pull on its nodes and their mass. The first contender is the own class."""
    block, contenders = part
    errors, walks = np.empty(contenders.shape), {}
    for number in np.unique(contenders):
        cells = np.nonzero(contenders == number)
        some = _some_sequences(block, cells[0])
        paths = encode_block(some, encoders[number])
        errors[cells], walks[number] = paths.errors(), (cells, some, paths)

    shares = _shares(errors)
    forces: list[tuple[Any, Any]] = [(0.0, 0.0)] * len(encoders)
    for number, (cells, some, paths) in walks.items():
        vectors, lengths = encoders[number].codebook.vectors, np.diff(paths.starts)
        by_frame = np.repeat(shares[cells] / lengths, lengths)
        inertia = np.repeat(_INERTIA * (cells[1] == 0) / lengths, lengths)
        sums, weight = metrics.sums_by_node(
            some.values, paths.nodes, len(vectors), some.has_missing, by_frame
        )
        mass = np.bincount(paths.nodes, np.abs(by_frame) + inertia, len(vectors))
        forces[number] = sums - weight * vectors, mass[:, None]
    return tuple(forces)


def _shares(errors: np.ndarray) -> np.ndarray:
    """How hard each sequence pulls its own map, and (below zero) pushes its best rival."""
    rows, best = np.arange(len(errors)), 1 + errors[:, 1:].argmin(axis=1)
    own, rival = errors[:, 0], errors[rows, best]
    both = own + rival + LEAST_ERROR
    loss = expit(_STEEPNESS * (own - rival) / both)
    doubt = 4 * loss * (1 - loss)
    shares = np.zeros(errors.shape)
    shares[:, 0], shares[rows, best] = 2 * doubt * rival / both, -2 * doubt * own / both
    return shares


def _some_sequences(block: Block, positions: np.ndarray) -> Block:
    assert block.starts is not None
    lengths = np.diff(block.starts)
    rows = np.repeat(np.isin(np.arange(len(lengths)), positions), lengths)
    return block.take(np.flatnonzero(rows))
