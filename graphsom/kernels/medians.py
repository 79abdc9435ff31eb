"""Loops over dissimilarities: sums by node, winners, the largest entries and their layout."""

import numpy as np

from graphsom.kernels.compiler import inline, kernel

#: Values that differ by less than this share are tied, so that rounding decides no tie.
TIE = 1e-12

_FIRST_GUESSES = 24
_MOST_RELAXATIONS = 300
_SETTLED = 1e-4


@kernel
def sum_by_node(rows: np.ndarray, nodes: np.ndarray, n_nodes: int, squared: bool) -> np.ndarray:
    """For each node and row, sum the cells, or their squares, in the node's columns.

    Every row is summed in column order, so its sums do not depend on the rows around it.
    """
    n_rows, n_columns = rows.shape
    sums = np.empty((n_nodes, n_rows))
    # Four rows at once share the look-up of the node, and the sums they build stay in cache.
    partial = np.empty((n_nodes, 4))
    for first in range(0, n_rows, 4):
        last = min(first + 3, n_rows - 1)
        a, b = rows[first], rows[min(first + 1, last)]
        c, d = rows[min(first + 2, last)], rows[last]
        partial[:] = 0.0
        for column in range(n_columns):
            node = np.uint32(nodes[column])
            partial[node, 0] += _term(a[column], squared)
            partial[node, 1] += _term(b[column], squared)
            partial[node, 2] += _term(c[column], squared)
            partial[node, 3] += _term(d[column], squared)
        for node in range(n_nodes):
            for row in range(first, last + 1):
                sums[node, row] = partial[node, row - first]
    return sums


@inline
def _term(cell: float, squared: bool) -> np.float64:
    wide = np.float64(cell)
    return wide * wide if squared else wide


@kernel
def least_in_columns(values: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column, the row with the least ``max(value - offset of the row, 0)``, and that."""
    n_rows, n_columns = values.shape
    winners = np.zeros(n_columns, np.int32)
    least = np.full(n_columns, np.inf)
    for row in range(n_rows):
        offset = offsets[row]
        for column in range(n_columns):
            value = values[row, column]
            excess = max(value - offset, 0.0)
            if excess + TIE * value < least[column]:
                least[column] = excess
                winners[column] = row
    return winners, least


@kernel
def largest_pairs(rows: np.ndarray, first_row: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest cells above the diagonal, largest first, and the row and column of each.

    Of equal cells the first in reading order wins.
    """
    values = np.full(count, -1.0)
    pairs = np.zeros((count, 2), np.int64)
    for row in range(len(rows)):
        start = first_row + row + 1
        cells = rows[row, start:]
        if not _count_above(cells, values[-1]):
            continue
        for at in range(len(cells)):
            if cells[at] > values[-1]:
                place = count - 1
                while place and values[place - 1] < cells[at]:
                    values[place] = values[place - 1]
                    pairs[place, 0], pairs[place, 1] = pairs[place - 1, 0], pairs[place - 1, 1]
                    place -= 1
                values[place] = cells[at]
                pairs[place, 0], pairs[place, 1] = start - 1, start + at
    found = _count_above(values, -1.0)
    return values[:found], pairs[:found]


@inline
def _count_above(cells: np.ndarray, limit: float) -> int:
    count = 0
    for at in range(len(cells)):
        count += cells[at] > limit
    return count


@kernel
def elastic_layout(wanted: np.ndarray) -> np.ndarray:
    """Points in the plane whose distances fit ``wanted``, of at most 1, in mean square.

    The points are added one at a time, and after each the whole layout relaxes. A point is a
    complex number.
    """
    points = np.zeros(len(wanted), np.complex128)
    for new in range(1, len(wanted)):
        points[new] = _first_guess(points[:new], wanted[new])
        for _ in range(_MOST_RELAXATIONS):
            if _relax(points[: new + 1], wanted) < _SETTLED:
                break
    return points


@inline
def _first_guess(placed: np.ndarray, wanted: np.ndarray) -> complex:
    """The best of some spots on the circle at the right distance from the first point."""
    best, least = 0j, np.inf
    for step in range(_FIRST_GUESSES):
        spot = placed[0] + wanted[0] * np.exp(2j * np.pi * step / _FIRST_GUESSES)
        misfit = 0.0
        for other in range(len(placed)):
            misfit += (abs(spot - placed[other]) - wanted[other]) ** 2
        if misfit < least - 1e-12:
            best, least = spot, misfit
    return best


@inline
def _relax(points: np.ndarray, wanted: np.ndarray) -> float:
    """Move each point to the mean of where its edges want it, which never raises the misfit."""
    longest_move = 0.0
    for point in range(len(points)):
        total = 0j
        for other in range(len(points)):
            if other != point:
                gap = points[point] - points[other]
                length = np.sqrt(gap.real**2 + gap.imag**2)
                total += points[other] + (gap * (wanted[point, other] / length) if length else 0j)
        target = total / (len(points) - 1)
        longest_move = max(longest_move, abs(target - points[point]))
        points[point] = target
    return longest_move
