"""The swap search for k medoids, FasterPAM (Schubert and Rousseeuw, 2021).

Each item's two nearest medians are remembered. One look along a candidate's row then tells what
it would gain in the place of each median, and the best such swap is made at once.
"""

from typing import NamedTuple

import numpy as np

from graphsom.kernels.compiler import inline, kernel
from graphsom.kernels.medians import TIE


class Nearest(NamedTuple):
    """Each item's nearest and second-nearest median, by its place, and how far they are."""

    first: np.ndarray
    second: np.ndarray
    to_first: np.ndarray
    to_second: np.ndarray


@kernel
def rank_medians(median_rows: np.ndarray, items: np.ndarray, nearest: Nearest) -> None:
    """Find the two nearest medians of these items anew."""
    first, second, to_first, to_second = nearest
    for item in items:
        to_first[item] = to_second[item] = np.inf
    for place in range(len(median_rows)):
        cells = median_rows[place]
        for item in items:
            if cells[item] < to_second[item]:
                _insert(item, place, cells[item], first, second, to_first, to_second)


@kernel
def swap_medians(
    rows: np.ndarray,
    first_row: int,
    weights: np.ndarray,
    medians: np.ndarray,
    median_rows: np.ndarray,
    nearest: Nearest,
) -> None:
    """Offer the item of each row in turn, and swap it in if that lowers the total error.

    There must be two medians or more. The last three arguments are kept up to date.
    """
    first, _, to_first, to_second = nearest
    losses, changes = np.empty(len(medians)), np.empty(len(medians))
    padded = 8 * (len(weights) // 8 + 1)
    marks, near = np.zeros(padded, np.uint8), np.empty(padded, np.uint32)
    noise = _removal_losses(weights, nearest, losses)
    for row in range(len(rows)):
        cells = rows[row]
        for place in range(len(medians)):
            changes[place] = losses[place]
        gain = 0.0
        for at in range(_where_below(cells, to_second, marks, near)):
            item = near[at]
            cell, now = np.float64(cells[item]), np.float64(to_first[item])
            gain += weights[item] * max(now - cell, 0.0)
            # If its median goes, the item has the candidate to fall back on.
            changes[first[item]] -= weights[item] * (to_second[item] - max(cell, now))
        if not _any_below(changes, gain - noise):
            continue
        best, least = -1, gain
        for place in range(len(medians)):
            if changes[place] < least - noise:
                best, least = place, changes[place]
        medians[best] = first_row + row
        _replace(best, cells, median_rows, nearest)
        noise = _removal_losses(weights, nearest, losses)


@inline
def _any_below(values: np.ndarray, limit: float) -> bool:
    found = False
    for at in range(len(values)):
        found |= values[at] < limit
    return found


@inline
def _where_below(
    cells: np.ndarray, limits: np.ndarray, marks: np.ndarray, found: np.ndarray
) -> int:
    """List the positions of the cells under their limits, and return how many there are.

    They are few. So all are marked in a loop without branches, and read eight marks at a time.
    """
    for at in range(len(cells)):
        marks[at] = cells[at] < limits[at]
    eights, count = marks.view(np.uint64), 0
    for eight in range(len(eights)):
        if eights[eight]:
            for at in range(8 * eight, 8 * eight + 8):
                found[count] = at
                count += marks[at]
    return count


@inline
def _removal_losses(weights: np.ndarray, nearest: Nearest, losses: np.ndarray) -> float:
    """Work out what each median's going would cost. Return how far rounding may reach in that."""
    first, _, to_first, to_second = nearest
    losses[:] = 0
    total = 0.0
    for item in range(len(weights)):
        losses[first[item]] += weights[item] * (np.float64(to_second[item]) - to_first[item])
        total += weights[item] * to_second[item]
    return TIE * total


@inline
def _replace(place: int, cells: np.ndarray, median_rows: np.ndarray, nearest: Nearest) -> None:
    first, second, to_first, to_second = nearest
    bereft, n_bereft = np.empty(len(cells), np.uint32), 0
    for item in range(len(cells)):
        median_rows[place, item] = cells[item]
        if first[item] == place or second[item] == place:
            bereft[n_bereft] = item
            n_bereft += 1
        elif cells[item] < to_second[item]:
            _insert(item, place, cells[item], first, second, to_first, to_second)
    rank_medians(median_rows, bereft[:n_bereft], nearest)


@inline
def _insert(
    item: int,
    place: int,
    cell: float,
    first: np.ndarray,
    second: np.ndarray,
    to_first: np.ndarray,
    to_second: np.ndarray,
) -> None:
    if cell < to_first[item]:
        second[item], to_second[item] = first[item], to_first[item]
        first[item], to_first[item] = place, cell
    else:
        second[item], to_second[item] = place, cell
