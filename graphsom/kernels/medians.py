"""Loops over rows of dissimilarities: sums by node, the least cells, and a layout."""

import numpy as np

from graphsom.kernels.arrays import least_above
from graphsom.kernels.compiler import kernel
from graphsom.kernels.simd import (
    bits,
    load_first,
    lowest_bit,
)

#: Values that differ by less than this share are tied, so that rounding decides no tie.
TIE = 1e-12

_RUN = 32
_MOST_RELAXATIONS = 300
_SETTLED = 1e-4


@kernel
def sum_by_node(
    rows: np.ndarray, nodes: np.ndarray, n_nodes: int, squared: bool, weights: np.ndarray | None
) -> np.ndarray:
    """``(rows, nodes)``: each row's sum of cells, or of their squares, in each node's columns."""
    sums = np.zeros((len(rows), n_nodes))
    for row in range(len(rows)):
        cells, row_sums = rows[row], sums[row]
        for column in range(len(cells)):
            cell = np.float64(cells[column])
            term = cell * cell if squared else cell
            if weights is not None:
                term *= weights[column]
            # Unsigned, so that no time goes into looking for negative indices.
            row_sums[np.uint32(nodes[column])] += term
    return sums


@kernel
def least_in_columns(values: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column, the row with the least ``max(value - offset of the row, 0)``, and that."""
    n_rows, n_columns = values.shape
    best = np.zeros(n_columns, np.int32)
    least = np.full(n_columns, np.inf)
    for row in range(n_rows):
        offset = offsets[row]
        for column in range(n_columns):
            value = values[row, column]
            excess = max(value - offset, 0.0)
            if excess + TIE * value < least[column]:
                least[column] = excess
                best[column] = row
    return best, least


@kernel
def least_in_rows(rows: np.ndarray, first_row: int, count: int) -> np.ndarray:
    """The columns of each row's ``count`` least cells off the diagonal, the first in a tie.

    A cell that equals its row's largest does not mark a near neighbour, and gets -1 instead.
    """
    columns = np.full((len(rows), count), -1, np.int32)
    least = np.empty(count, rows.dtype)
    for row in range(len(rows)):
        cells, found = rows[row], columns[row]
        least[:] = np.inf
        for start in range(0, len(cells), _RUN):
            left = min(len(cells) - start, _RUN)
            marks = bits(load_first(cells, start, _RUN, left) < least[-1]) & (1 << left) - 1
            while marks:
                column, marks = start + lowest_bit(marks), marks & (marks - 1)
                if cells[column] < least[-1] and column != first_row + row:
                    place = count - 1
                    while place and least[place - 1] > cells[column]:
                        least[place], found[place] = least[place - 1], found[place - 1]
                        place -= 1
                    least[place], found[place] = cells[column], column
        place = count - 1
        while place >= 0 and least_above(cells, least[place]) == np.inf:
            found[place] = -1
            place -= 1
    return columns


@kernel
def relax_layout(points: np.ndarray, wanted: np.ndarray) -> None:
    """Fit the distances of some complex points to ``wanted``, of at most 1, by stress majorization.

    Each point in turn moves to the mean of where its edges would put it. The stress never rises.
    """
    for _ in range(_MOST_RELAXATIONS):
        longest_move = 0.0
        for point in range(len(points)):
            total = 0j
            for other in range(len(points)):
                if other != point:
                    gap = points[point] - points[other]
                    length = np.sqrt(gap.real**2 + gap.imag**2)
                    edge = gap * (wanted[point, other] / length) if length else 0j
                    total += points[other] + edge
            target = total / (len(points) - 1)
            longest_move = max(longest_move, abs(target - points[point]))
            points[point] = target
        if longest_move < _SETTLED:
            break
