"""A sample of a large data set, cut into mini-batches for the epochs of the default training."""

import numpy as np

from graphsom.data.dataset import Block, Dataset, first_rows, joined
from graphsom.engine import Partitions
from graphsom.engine.sampling import fixed_sample

# The size of a mini-batch. The minimum lets that of a small map still hold a rare group.
_ROWS_A_NODE, _FEWEST_ROWS = 20, 4096
_FEWEST_BATCHES, _MOST_BATCHES = 3, 8
_MOST_BYTES = 2**28


def sample_of(data: Dataset, n_nodes: int) -> Dataset | None:
    """Rows from all over the data, the same in every run, shuffled into a block for each batch.

    None if all the rows are needed: they are few, or have weights, or too many cells are missing.
    """
    batch = max(_ROWS_A_NODE * n_nodes, _FEWEST_ROWS)
    rows_that_fit = _MOST_BYTES * data.n_rows // max(data.nbytes, 1)
    size = min(data.n_rows, _MOST_BATCHES * batch, rows_that_fit)
    if size < _FEWEST_BATCHES * batch or data.blocks.map(_has_weights).first():
        return None
    sample = joined(data.blocks.map(_rows_at, fixed_sample(data.n_rows, size)).gather())
    if len(sample) < _FEWEST_BATCHES * batch:  # Rows without any value have been dropped.
        return None
    if sample.has_missing and (~np.isnan(sample.values)).sum(axis=0).min() < batch:
        return None
    order = np.random.default_rng(0).permutation(len(sample))
    batches = np.array_split(order, len(order) // batch)
    firsts = first_rows([len(rows) for rows in batches]).gather()
    blocks = [*map(sample.take, batches, firsts)]
    return Dataset.of_blocks(blocks, columns=data.columns)


def in_turn(sample: Dataset, counts: list[int]) -> list[Partitions[Block]]:
    """Give each epoch its count of batches, in rotation, so that the map overfits none of them.

    Epochs with a count of 0 come last, and get no entry.
    """
    stops = np.cumsum(counts)
    return [
        sample.blocks.select(np.arange(stop - count, stop) % len(sample.blocks))
        for count, stop in zip(counts, stops, strict=True)
        if count
    ]


def _has_weights(block: Block) -> bool:
    return block.weights is not None


def _rows_at(block: Block, positions: np.ndarray) -> Block:
    first, stop = np.searchsorted(positions, [block.first_row, block.first_row + len(block)])
    return block.take(positions[first:stop] - block.first_row).without_blank_rows()
