"""Data cut into partitions at chosen rows."""

from itertools import pairwise

import numpy as np

from graphsom.data.dataset import Block
from graphsom.data.labels import weights_for
from graphsom.data.schema import Schema
from graphsom.data.vectors import Vectors
from graphsom.engine import Partitions
from graphsom.io.reading import read


def cut(rows, cuts, weights=None):
    bounds = sorted({0, *cuts, rows.shape[0]})
    missing = bool(np.isnan(rows if isinstance(rows, np.ndarray) else rows.data).any())
    blocks = [
        Block(rows[a:b], a, missing, weights=None if weights is None else weights[a:b])
        for a, b in pairwise(bounds)
    ]
    return Vectors(
        blocks=Partitions(blocks), block_rows=tuple(map(len, blocks)), n_columns=rows.shape[1]
    )


def weighted(data, sample_weight):
    """The data as an estimator reads it, with these weights."""
    rows = read(data, Schema("vectors"))
    return rows.with_weights(weights_for(sample_weight, rows))
