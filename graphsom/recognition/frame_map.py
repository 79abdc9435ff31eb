"""One map of all the frames, whose nodes learn the frames' labels."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from graphsom.data.dataset import Block
from graphsom.data.sequences import Sequences
from graphsom.engine import add, require_memory
from graphsom.map.map import Map
from graphsom.recognition.base import transformed, with_codebook
from graphsom.recognition.features import reaches
from graphsom.recognition.labels import by_block
from graphsom.space.dynamics import Dynamics
from graphsom.space.prototypes import Prototypes
from graphsom.space.transform import InputTransform
from graphsom.training.time_som import TimeSOM

SLOPES = (3,)
_NODES_PER_ROOT_FRAME, _MOST_NODES = 2.5, 2000


def train_frame_map(
    data: Sequences, shape: Any = None, slopes: Sequence[int] = SLOPES, **settings: Any
) -> Map:
    """A time-topology map of the standardized columns and their slopes."""
    windows = reaches("slopes", slopes)
    transform = InputTransform.fit(
        data, scale=True, dynamics=Dynamics(windows) if windows else None
    )
    if shape is None:
        shape = min(math.ceil(_NODES_PER_ROOT_FRAME * math.sqrt(data.n_rows)), _MOST_NODES)
    som = TimeSOM(shape, **settings).fit(transformed(data, transform))
    return with_codebook(som.map_, transform=transform)


def count_wins(som: Map, data: Sequences, classes: np.ndarray) -> tuple[np.ndarray, float]:
    """How many frames of each class each node wins, and their mean squared distance to it."""
    shape = len(som), int(classes.max()) + 1
    job = f"a table of {shape[0]:,} nodes by {shape[1]:,} labels"
    require_memory(24 * math.prod(shape), job, "check that the labels name classes")
    prepared = transformed(data, som.transform)
    parts = prepared.blocks.zip(by_block(classes, data.block_rows))
    counts, squares = parts.map(_wins, som.codebook, shape).reduce(add)
    return counts.toarray(), squares / data.n_rows


def _wins(
    part: tuple[Block, np.ndarray], codebook: Prototypes, shape: tuple[int, int]
) -> tuple[csr_array, float]:
    block, classes = part
    nodes, distances = codebook.nearest(block)
    counts = csr_array((np.ones(len(nodes), np.int64), (nodes, classes)), shape=shape)
    return counts, float(np.square(distances).sum())
