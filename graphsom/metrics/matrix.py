"""Passes over the rows of a matrix of dissimilarities."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from graphsom.data.dataset import Block, Dataset
from graphsom.data.dissimilarities import Dissimilarities
from graphsom.kernels import medians, swaps
from graphsom.kernels.arrays import readonly
from graphsom.kernels.links import link_medians
from graphsom.kernels.medians import TIE as TIE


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


def k_medoids(
    matrix: Dissimilarities, weights: np.ndarray, chosen: np.ndarray
) -> Iterator[tuple[np.ndarray, float]]:
    """Two or more medians and their mean error: as given, and after each pass of FasterPAM.

    A pass tries each item, in turn, in place of a median. Each swap depends on those before it.
    So the workers only read the row blocks, and this process goes through them in order: where
    they are cut changes nothing. Once a pass has made no swap, the later ones read nothing.
    """
    weights, rows, is_settled = readonly(weights, np.float64), matrix.cells(chosen), False
    nearest = swaps.rank_medians(rows)
    while True:
        yield chosen, float(np.average(nearest.to_first, weights=weights))
        if not is_settled:
            before, chosen = chosen, chosen.copy()
            for block in matrix.blocks.stream():
                cells = readonly(block.values, rows.dtype)
                swaps.swap_medians(cells, block.first_row, weights, chosen, rows, nearest)
            is_settled = np.array_equal(chosen, before)


class Duplicates:
    """Which items of a matrix are equal: those whose rows have the same first zero and sum.

    Attributes
    ----------
    originals, copies
        The first item that equals each, and whether that is an earlier one.
    gaps
        Each item's least dissimilarity that is not zero.
    """

    def __init__(self, matrix: Dataset) -> None:
        zeros, totals, self.gaps = np.concatenate(matrix.blocks.map(_summaries).gather()).T
        _, firsts, kinds = np.unique(zeros + 1j * totals, return_index=True, return_inverse=True)
        self.originals = firsts[kinds]
        self.copies = self.originals != np.arange(len(kinds))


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
