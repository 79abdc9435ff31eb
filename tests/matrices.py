"""Small dissimilarity matrices for the tests of their readers and metrics."""

from unittest import mock

import numpy as np
from scipy.spatial.distance import pdist, squareform

from graphsom.data import dissimilarities
from graphsom.data.labels import with_ids
from graphsom.io.reading import read
from graphsom.space.references import MatrixColumns

NAMES = ["ant", "bee", "cat", "dog"]
SQUARE = squareform([1.5, 2.25, 7.0, 3.0, 0.125, 4.0])


def random_square(n_items, seed=0):
    return squareform(pdist(np.random.default_rng(seed).normal(size=(n_items, 3))))


def small_blocks(n_cells):
    """Within this context a small matrix is cut into many blocks, as a large one is."""
    return mock.patch.object(dissimilarities, "BLOCK_CELLS", n_cells)


def joined(dataset):
    return np.concatenate([block.values for block in dataset.blocks.gather()])


def dissimilarities_to(data, ids, wanted):
    """From new items to those at some positions, as a map of the items with these ids reads it."""
    columns = MatrixColumns(with_ids(ids).ids, np.array(wanted))
    return columns.rows(read(data, columns.schema))
