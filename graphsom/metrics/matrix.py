"""Passes over the rows of a matrix of dissimilarities."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from graphsom.data.dataset import Block, Dataset
from graphsom.kernels import medians, swaps
from graphsom.kernels.arrays import readonly
from graphsom.kernels.links import link_medians
from graphsom.kernels.medians import TIE as TIE
from graphsom.kernels.swaps import Nearest as Nearest


def sums_by_group(
    block: Block,
    groups: np.ndarray,
    n_groups: int,
    squared: bool,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """``(rows, groups)``: each row's sum of cells, or of their squares, in each group's columns."""
    rows, groups = readonly(block.values), readonly(groups, np.int32)
    weights = None if weights is None else readonly(weights, np.float64)
    return medians.sum_by_node(rows, groups, n_groups, squared, weights)


def least_by_item(values: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From ``(nodes, items)`` values less each node's offset: each item's best node, and value."""
    return medians.least_in_columns(readonly(values), readonly(offsets))


def nearest_column(block: Block) -> tuple[np.ndarray, np.ndarray]:
    """The first column that holds each row's least value, and that value."""
    columns = block.values.argmin(axis=1)
    least = block.values[np.arange(len(block)), columns]
    return columns.astype(np.int32), least.astype(np.float64)


def with_second_best(bmus: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Each row's best matching unit beside its second best. This overwrites ``distances``."""
    distances[np.arange(len(bmus)), bmus] = np.inf
    return np.stack([bmus, distances.argmin(axis=1)], axis=1, dtype=np.int32)


def nearest_others(block: Block, count: int) -> np.ndarray:
    """The ``count`` nearest other items of each row's item. -1 stands for any of the farthest."""
    return medians.least_in_rows(readonly(block.values), block.first_row, count)


def median_links(
    to_medians: np.ndarray, neighbours: np.ndarray, strengths: np.ndarray, most_ties: int
) -> np.ndarray:
    """How strongly the items of each median link it to each other one, as a square matrix."""
    return link_medians(readonly(to_medians), readonly(neighbours, np.int32), strengths, most_ties)


def two_nearest_medians(median_rows: np.ndarray) -> Nearest:
    """From ``(medians, items)`` dissimilarities, what `swap_medians` needs to know of each item."""
    n_items = median_rows.shape[1]
    nearest = Nearest(
        *np.zeros((2, n_items), np.uint32), *np.empty((2, n_items), median_rows.dtype)
    )
    swaps.rank_medians(median_rows, nearest)
    return nearest


def swap_medians(
    block: Block, weights: np.ndarray, chosen: np.ndarray, median_rows: np.ndarray, nearest: Nearest
) -> None:
    """Let each item of the block replace one of the ``chosen``, if that lowers the weighted error.

    The last three arguments change in place.
    """
    rows, weights = readonly(block.values, median_rows.dtype), readonly(weights, np.float64)
    swaps.swap_medians(rows, block.first_row, weights, chosen, median_rows, nearest)


class Duplicates(NamedTuple):
    """For each item, the first item that equals it, and its least distance that is not zero."""

    originals: np.ndarray
    gaps: np.ndarray

    @property
    def copies(self) -> np.ndarray:
        """Whether each item equals an earlier one."""
        return self.originals != np.arange(len(self.originals))


def find_duplicates(matrix: Dataset) -> Duplicates:
    """Items count as equal if their rows have the same first zero and the same sum."""
    first_zeros, totals, gaps = np.concatenate(matrix.blocks.map(_summaries).gather()).T
    _, firsts, kinds = np.unique(first_zeros + 1j * totals, return_index=True, return_inverse=True)
    return Duplicates(firsts[kinds], gaps)


def _summaries(block: Block) -> np.ndarray:
    """``(rows, 3)``: the column of each row's first zero, its sum, and its least positive cell."""
    cells, is_positive = block.values, block.values > 0
    gaps = cells.min(axis=1, where=is_positive, initial=np.inf)
    totals = cells.sum(axis=1, dtype=np.float64)
    return np.column_stack([is_positive.argmin(axis=1), totals, np.nan_to_num(gaps, posinf=0)])


def distant_items(matrix: Dataset, k: int) -> np.ndarray:
    """The items in the ``k`` largest dissimilarities, those of the largest first.

    Of tied pairs, the first in reading order are taken.
    """
    maxima = np.concatenate(matrix.blocks.map(_row_maxima).gather())
    # The pairs have at most 2k items, and those come first among the rows by their largest cells.
    items = np.sort(np.argsort(-maxima, kind="stable")[: 2 * k])
    rows, columns = np.nonzero(items[:, None] < np.arange(len(maxima)))
    largest = pd.Series(matrix.rows_at(items)[rows, columns]).nlargest(k).index
    ends = np.column_stack([items[rows[largest]], columns[largest]]).ravel().tolist()
    return np.array(list(dict.fromkeys(ends)) or [0])


def _row_maxima(block: Block) -> np.ndarray:
    return block.values.max(axis=1)
