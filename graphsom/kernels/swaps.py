"""The swap search for k-medoids, FasterPAM (Schubert and Rousseeuw, 2021).

Each item's two nearest medians are remembered. One pass along a candidate's row then tells what
it would gain in the place of each median, and the best such swap is made at once.
"""

from typing import NamedTuple

import numpy as np

from graphsom.kernels.arrays import least_above
from graphsom.kernels.compiler import inline, kernel
from graphsom.kernels.medians import TIE
from graphsom.kernels.simd import bits, load_first, lowest_bit

_RUN = 64


class Nearest(NamedTuple):
    """Each item's nearest and second-nearest median, by its place, and how far they are."""

    first: np.ndarray
    second: np.ndarray
    to_first: np.ndarray
    to_second: np.ndarray


@kernel
def rank_medians(median_rows: np.ndarray) -> Nearest:
    """From ``(medians, items)`` dissimilarities, the two nearest medians of every item."""
    places = np.zeros((2, median_rows.shape[1]), np.uint32)
    lengths = np.full(places.shape, np.inf, median_rows.dtype)
    nearest = Nearest(places[0], places[1], lengths[0], lengths[1])
    near = np.empty(median_rows.shape[1], np.uint32)
    for place in range(len(median_rows)):
        cells = median_rows[place]
        for item in near[: _where_below(cells, nearest.to_second, near)]:
            _insert(item, place, cells[item], nearest)
    return nearest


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
    near = np.empty(len(weights), np.uint32)
    noise = _removal_losses(weights, nearest, losses)
    for row in range(len(rows)):
        cells = rows[row]
        for place in range(len(medians)):
            changes[place] = losses[place]
        gain = 0.0
        n_near = _where_below(cells, to_second, near)
        for at in range(n_near):
            item = near[at]
            cell, now = np.float64(cells[item]), np.float64(to_first[item])
            gain += weights[item] * max(now - cell, 0.0)
            # If its median is removed, the item can fall back on the candidate.
            changes[first[item]] -= weights[item] * (to_second[item] - max(cell, now))
        if not least_above(changes, -np.inf) < gain - noise:
            continue
        best, least = -1, gain
        for place in range(len(medians)):
            if changes[place] < least - noise:
                best, least = place, changes[place]
        medians[best] = first_row + row
        _replace(best, cells, near[:n_near], median_rows, nearest)
        noise = _removal_losses(weights, nearest, losses)


@inline
def _where_below(cells: np.ndarray, limits: np.ndarray, found: np.ndarray) -> int:
    """List the positions of the few cells under their limits, and return how many there are."""
    count = 0
    for first in range(0, len(cells), _RUN):
        left = len(cells) - first
        marks = bits(load_first(cells, first, _RUN, left) < load_first(limits, first, _RUN, left))
        while marks:
            found[count], count, marks = first + lowest_bit(marks), count + 1, marks & (marks - 1)
    return count


@inline
def _removal_losses(weights: np.ndarray, nearest: Nearest, losses: np.ndarray) -> float:
    """Compute the cost of removing each median. Return a bound on the rounding error in that."""
    first, _, to_first, to_second = nearest
    losses[:] = 0
    total = 0.0
    for item in range(len(weights)):
        losses[first[item]] += weights[item] * (np.float64(to_second[item]) - to_first[item])
        total += weights[item] * to_second[item]
    return TIE * total


@inline
def _replace(
    place: int, cells: np.ndarray, near: np.ndarray, median_rows: np.ndarray, nearest: Nearest
) -> None:
    """Make a candidate a median. ``near`` has the items that it is nearer to than their second."""
    first, second, _, to_second = nearest
    lost_a_median = (first == place) | (second == place)
    for item in range(len(cells)):
        median_rows[place, item] = cells[item]
    for item in near:
        _drop(item, place, nearest)
        _insert(item, place, cells[item], nearest)
        lost_a_median[item] = False
    column = np.empty(len(median_rows), median_rows.dtype)
    affected: np.ndarray = np.flatnonzero(lost_a_median)
    for item in affected:
        _drop(item, place, nearest)
        # Copied first, so that the reads from all over memory do not wait for each other.
        for other in range(len(column)):
            column[other] = median_rows[other, item]
        column[first[item]] = np.inf
        best, least = 0, least_above(column, -np.inf)
        while column[best] > least:
            best += 1
        second[item], to_second[item] = best, least


@inline
def _drop(item: int, place: int, nearest: Nearest) -> None:
    """If this is an item's nearest median, its second moves up."""
    first, second, to_first, to_second = nearest
    if first[item] == place:
        first[item], to_first[item] = second[item], to_second[item]


@inline
def _insert(item: int, place: int, cell: float, nearest: Nearest) -> None:
    first, second, to_first, to_second = nearest
    if cell < to_first[item]:
        second[item], to_second[item] = first[item], to_first[item]
        first[item], to_first[item] = place, cell
    else:
        second[item], to_second[item] = place, cell
