"""The graph between medians that their items induce, by which the medians are arranged."""

import numpy as np

from graphsom.kernels.arrays import least_above
from graphsom.kernels.compiler import inline, kernel
from graphsom.kernels.medians import TIE
from graphsom.kernels.simd import FLOAT32_LANES, bits, load_first, lowest_bit


@kernel
def link_medians(
    to_medians: np.ndarray, neighbours: np.ndarray, strengths: np.ndarray, most_ties: int
) -> np.ndarray:
    """``(medians, medians)``: the summed links from each item's nearest median to other medians.

    One link goes to the nearest median of each of the item's ``neighbours``, where -1 stands for
    none, and one to its own second-nearest median. ``strengths`` has a row for each of these two
    kinds, and a column for each item. Tied medians share a link. An item with more than
    ``most_ties`` nearest medians has no links.
    """
    n_items, n_medians = to_medians.shape
    links, found = np.zeros((n_medians, n_medians)), np.empty(n_medians, np.uint32)
    own, n_own = np.empty((n_items, most_ties), np.uint32), np.zeros(n_items, np.int64)
    for item in range(n_items):
        cells = to_medians[item]
        n_found, limit = _tied_least(cells, -np.inf, found)
        if n_found > most_ties:
            continue
        n_own[item], n_pairs = n_found, n_found * (n_found - 1)
        for at in range(n_found):
            own[item, at] = found[at]
        # Tied medians are each other's second nearest.
        if n_found == 1:
            n_found, _ = _tied_least(cells, limit, found)
            n_pairs = n_found
        for first in range(n_own[item]):
            for second in range(n_found):
                links[own[item, first], found[second]] += strengths[1, item] / n_pairs
    for item in range(n_items):
        for rank in range(neighbours.shape[1]):
            other = neighbours[item, rank]
            if other >= 0:
                share = strengths[0, item] / (n_own[item] * n_own[other])
                for first in range(n_own[item]):
                    for second in range(n_own[other]):
                        links[own[item, first], own[other, second]] += share
    return links


@inline
def _tied_least(cells: np.ndarray, floor: float, found: np.ndarray) -> tuple[int, float]:
    """List the cells that tie for the least above a floor. Return how many, and their limit."""
    count, limit = 0, least_above(cells, floor) * (1 + TIE)
    for start in range(0, len(cells), FLOAT32_LANES):
        left = min(len(cells) - start, FLOAT32_LANES)
        some = load_first(cells, start, FLOAT32_LANES, left)
        marks = bits(some > floor) & bits(some <= limit) & (1 << left) - 1
        while marks:
            found[count], count, marks = start + lowest_bit(marks), count + 1, marks & (marks - 1)
    return count, limit
