"""One map of all the frames, whose nodes learn the frames' labels."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from graphsom.data.dataset import Block
from graphsom.data.labels import add_votes, count_votes, votes_by_class
from graphsom.data.sequences import Sequences
from graphsom.engine import Partitions, add
from graphsom.map.map import Map
from graphsom.metrics import vectors as metrics
from graphsom.recognition.base import reaches
from graphsom.recognition.maps import Shape, time_map, with_codebook
from graphsom.space.prototypes import Prototypes
from graphsom.space.transform import Dynamics, InputTransform

SLOPES, CURVATURES = (4,), (2,)
_NODES_PER_ROOT_FRAME, _MOST_NODES = 4, 2000
# How much a frame's class counts in training, against the frame itself.
_SUPERVISION = 2
_LEAST_VARIANCE = 0.01


def train_frame_map(
    data: Sequences,
    classes: np.ndarray,
    shape: Shape = None,
    slopes: Sequence[int] = SLOPES,
    curvatures: Sequence[int] = CURVATURES,
    **settings: Any,
) -> Map:
    """A time-topology map whose nodes tend to win the frames of one class each.

    Columns count more the better they tell the classes apart. In training, and only then, each
    frame also carries the mean of its class, as in Kohonen's supervised map.
    """
    dynamics = Dynamics(reaches(slopes), reaches(curvatures))
    transform = InputTransform.fit(data, scale=True, dynamics=dynamics)
    labels = Partitions.split(classes, data.block_rows)
    standardized = transform.apply(data).blocks.zip(labels)
    sums, mass = standardized.map(_class_sums, int(classes.max()) + 1).reduce(add)
    means = sums / np.maximum(mass, 1)
    between = np.average(means**2, axis=0, weights=np.broadcast_to(mass, means.shape))
    between = np.clip(between, _LEAST_VARIANCE, 1 - _LEAST_VARIANCE)
    weights = between**0.25 / (1 - between) ** 0.75
    transform = transform.weighted(weights)

    prepared = transform.apply(data)
    blocks = prepared.blocks.zip(labels).map(_with_class_means, _SUPERVISION * means * weights)
    if shape is None:
        shape = min(math.ceil(_NODES_PER_ROOT_FRAME * math.sqrt(data.n_rows)), _MOST_NODES)
    supervised = replace(prepared, blocks=blocks, n_columns=2 * transform.width, columns=None)
    som = time_map(supervised, shape, **settings)
    vectors = som.prototypes[:, : transform.width].copy()
    return with_codebook(som, vectors=vectors, transform=transform).rewire("time", data)


def _class_sums(part: tuple[Block, np.ndarray], n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    block, classes = part
    return metrics.sums_by_node(block.values, classes, n_classes, block.has_missing, None)


def _with_class_means(part: tuple[Block, np.ndarray], means: np.ndarray) -> Block:
    block, classes = part
    return replace(
        block, values=np.hstack([block.values, means[classes]], dtype=block.values.dtype)
    )


def count_wins(som: Map, data: Sequences, classes: np.ndarray) -> tuple[np.ndarray, float]:
    """How many frames of each class each node wins, and their mean squared distance to it."""
    prepared = som.transform.apply(data)
    parts = prepared.blocks.zip(Partitions.split(classes, data.block_rows))
    votes, squares = zip(*parts.map(_wins, som.codebook).gather(), strict=True)
    counts = votes_by_class(add_votes(*votes), len(som), np.arange(classes.max() + 1))
    return counts, sum(squares) / int(counts.sum())


def _wins(part: tuple[Block, np.ndarray], codebook: Prototypes) -> tuple[pa.Table, float]:
    nodes, distances = codebook.nearest(part[0])
    return count_votes(nodes, pa.array(part[1])), float(np.nansum(np.square(distances)))
