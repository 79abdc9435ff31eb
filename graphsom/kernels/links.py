"""The graph between medians that their items induce, by which the medians are arranged."""

import numpy as np

from graphsom.kernels.arrays import least_above
from graphsom.kernels.compiler import inline, kernel
from graphsom.kernels.medians import TIE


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
    links, own = np.zeros((to_medians.shape[1], to_medians.shape[1])), []
    for item in range(len(to_medians)):
        firsts, limit = _tied_least(to_medians[item], -np.inf)
        own.append(firsts if len(firsts) <= most_ties else firsts[:0])
        # Tied medians are each other's second nearest.
        is_tied = len(firsts) > 1
        seconds = firsts if is_tied else _tied_least(to_medians[item], limit)[0]
        n_pairs = len(firsts) * (len(seconds) - is_tied)
        _add_links(links, own[item], seconds, strengths[1, item] / n_pairs)
    for item in range(len(to_medians)):
        for other in neighbours[item]:
            if other >= 0:
                n_pairs = len(own[item]) * len(own[other])
                _add_links(links, own[item], own[other], strengths[0, item] / n_pairs)
    return links


@inline
def _tied_least(cells: np.ndarray, floor: float) -> tuple[list[int], float]:
    """The cells that tie for the least above a floor, and the limit of such a tie."""
    limit = least_above(cells, floor) * (1 + TIE)
    return [at for at in range(len(cells)) if floor < cells[at] <= limit], limit


@inline
def _add_links(links: np.ndarray, sources: list[int], targets: list[int], share: float) -> None:
    for source in sources:
        for target in targets:
            links[source, target] += share
