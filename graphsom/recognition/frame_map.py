"""A supervised map of frames, which is the codebook of the symbol decoder and word recognizer."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from graphsom.data.dataset import Block
from graphsom.data.labels import count_votes, votes_by_class
from graphsom.data.sequences import Sequences
from graphsom.engine import Partitions, add
from graphsom.map.map import Map
from graphsom.metrics import vectors as metrics
from graphsom.recognition.base import reaches
from graphsom.recognition.maps import with_codebook
from graphsom.space.transform import Dynamics, InputTransform
from graphsom.training.time_som import TimeSOM

SLOPES, CURVATURES = (4,), (2,)
_NODES_PER_ROOT_FRAME, _MAX_NODES = 4, 2000
# How much a frame's class counts in training, against the frame itself.
_SUPERVISION = 2
_MIN_VARIANCE = 0.01


def train_frame_map(
    data: Sequences,
    classes: np.ndarray,
    trainer: TimeSOM,
    slopes: Sequence[int] = SLOPES,
    curvatures: Sequence[int] = CURVATURES,
) -> Map:
    """A time-topology map on which a node tends to be the BMU of the frames of one class.

    Columns count more the better they tell the classes apart. In training, and only then, each
    frame also carries the mean of its class, as in Kohonen's supervised SOM. A ``trainer`` without
    a shape is given the default one.
    """
    dynamics = Dynamics(reaches(slopes), reaches(curvatures))
    transform = InputTransform.fit(data, scale=True, dynamics=dynamics)
    labels = Partitions.split(classes, data.block_rows)
    standardized = transform.apply(data).blocks.zip(labels)
    sums, mass = standardized.starmap(_class_sums, int(classes.max()) + 1).reduce(add)
    means = sums / np.maximum(mass, 1)
    between = np.average(means**2, axis=0, weights=np.broadcast_to(mass, means.shape))
    between = np.clip(between, _MIN_VARIANCE, 1 - _MIN_VARIANCE)
    weights = between**0.25 / (1 - between) ** 0.75
    transform = transform.weighted(weights)

    prepared = transform.apply(data)
    blocks = prepared.blocks.zip(labels).starmap(_with_class_means, _SUPERVISION * means * weights)
    if trainer.shape is None:
        trainer.shape = min(math.ceil(_NODES_PER_ROOT_FRAME * math.sqrt(data.n_rows)), _MAX_NODES)
    supervised = replace(prepared, blocks=blocks, n_columns=2 * transform.width, columns=None)
    som = trainer.fit(supervised).map_
    vectors = som.prototypes[:, : transform.width].copy()
    return with_codebook(som, vectors, transform).rewire("time", data)


def _class_sums(block: Block, classes: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    return metrics.sums_by_node(block.values, classes, n_classes, block.has_missing, None)


def _with_class_means(block: Block, classes: np.ndarray, means: np.ndarray) -> Block:
    return replace(
        block, values=np.hstack([block.values, means[classes]], dtype=block.values.dtype)
    )


def count_bmus(som: Map, data: Sequences, classes: np.ndarray) -> tuple[np.ndarray, float]:
    """How many frames of each class have each node as their BMU, and the mean squared error."""
    found = som.transform.apply(data).blocks.map(som.codebook.nearest).gather()
    bmus, distances = map(np.concatenate, zip(*found, strict=True))
    votes = count_votes(bmus, pa.array(classes))
    counts = votes_by_class(votes, len(som), np.arange(classes.max() + 1))
    return counts, float(np.nanmean(np.square(distances)))
