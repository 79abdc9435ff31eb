"""A sample of a large data set, in portions for the epochs of the default training."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from graphsom.data.dataset import Block, Dataset, joined, starts_of
from graphsom.engine import Partitions
from graphsom.space.scaling import fixed_sample

# A portion has so many rows a node, and on a small map enough to hold a rare group.
_ROWS_A_NODE, _FEWEST_ROWS = 20, 4096
_FEWEST_PORTIONS, _MOST_PORTIONS = 3, 8
_MOST_BYTES = 2**28


def sample_of(data: Dataset, n_nodes: int) -> Dataset | None:
    """Rows from all over the data, the same in every run, shuffled into a block for each portion.

    None if all the rows are needed: they are few, or have weights, or too many cells are missing.
    """
    portion = max(_ROWS_A_NODE * n_nodes, _FEWEST_ROWS)
    room = _MOST_BYTES * data.n_rows // max(data.nbytes, 1)
    size = min(data.n_rows, _MOST_PORTIONS * portion, room)
    if size < _FEWEST_PORTIONS * portion or data.blocks.map(_has_weights).first():
        return None
    found = data.blocks.map(_rows_at, fixed_sample(data.n_rows, size)).gather()
    values, has_missing = joined(found)[0], any(block.has_missing for block in found)
    if values.shape[0] < _FEWEST_PORTIONS * portion:
        return None
    if has_missing and (~np.isnan(values)).sum(axis=0).min() < portion:
        return None
    order = np.random.default_rng(0).permutation(values.shape[0])
    portions = np.array_split(order, len(order) // portion)
    firsts = starts_of([len(rows) for rows in portions])[:-1].tolist()
    blocks = [
        Block(values[rows], first, has_missing)
        for rows, first in zip(portions, firsts, strict=True)
    ]
    return Dataset(
        blocks=Partitions(blocks),
        block_rows=tuple(map(len, blocks)),
        n_columns=data.n_columns,
        columns=data.columns,
    )


def in_turn(sample: Dataset, counts: list[int]) -> list[Partitions[Block]]:
    """So many portions for each epoch, round and round, so that no rows are learned by heart."""
    stops = np.cumsum(counts)
    return [
        sample.blocks.select(np.arange(stop - count, stop) % len(sample.blocks))
        for count, stop in zip(counts, stops, strict=True)
    ]


def _has_weights(block: Block) -> bool:
    return block.weights is not None


def _rows_at(block: Block, positions: np.ndarray) -> Block:
    first, stop = np.searchsorted(positions, [block.first_row, block.first_row + len(block)])
    return (
        replace(block, starts=None)
        .take(positions[first:stop] - block.first_row)
        .without_blank_rows()
    )
