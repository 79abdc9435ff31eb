"""Give chosen medians their nodes, so that items that are near each other lie near on the map.

A batch map of the medians themselves, on their principal axes, settles the order at large. Pairs
of medians then exchange nodes, to shorten the links that their items make between them.
"""

from __future__ import annotations

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array

from graphsom.data.dataset import Block
from graphsom.metrics import vectors as metrics
from graphsom.metrics.matrix import nearest_others
from graphsom.space.exchanges import shorten_links
from graphsom.space.lattice import Lattice, node_blocks
from graphsom.space.scaling import ClassicalScaling, fixed_sample, nodes_on_axes
from graphsom.space.ties import nearest_nodes, rival_shares

NEIGHBOURS = 10
# An item's link to its second-nearest median, beside 1 for those to its neighbours together.
_RUNNER_UP_WEIGHT = 0.4
# An item that is equally near to more medians than this has no place of its own.
_MOST_TIES = 8
_MOST_LINKS = 16
# The items' links leave gaps where a node has many items, or the data has. Links from each median
# to its nearest others, with this weight beside 1 for all the items', keep the map smooth there.
_NEAREST_MEDIANS, _MEDIANS_WEIGHT = 8, 0.5
# The order at large needs no more: the exchanges see to the detail.
_PIVOTS, _AXES = 100, 20


def item_links(to_medians: np.ndarray, neighbours: np.ndarray, weights: np.ndarray) -> csr_array:
    """How strongly the items tie each pair of medians together, as a symmetric matrix.

    Each item links its own median to those of its ``neighbours``, where -1 stands for none, and
    to its second nearest. ``to_medians`` is ``(items, medians)``. Tied medians share an item.
    """
    n_items, n_medians = to_medians.shape
    parts, links = [], np.zeros((n_medians, n_medians))
    for run in node_blocks(n_items, 4 * n_medians):
        nearest = nearest_nodes(to_medians[run])
        n_tied = np.count_nonzero(nearest, axis=1)
        has_place = n_tied <= _MOST_TIES
        items, medians = np.divmod(np.flatnonzero(nearest & has_place[:, None]), n_medians)
        parts.append((1 / n_tied[items], run[items], medians))
        if len(placed := run[has_place]):
            rivals = rival_shares(to_medians[placed], weights[placed]).tocoo()
            links[rivals.coords] += _RUNNER_UP_WEIGHT * rivals.data
    shares, items, medians = map(np.concatenate, zip(*parts, strict=True))
    members = csr_array((shares, (items, medians)), to_medians.shape)
    near = _to_neighbours(neighbours, weights / NEIGHBOURS)
    links += (members.T @ near @ members).toarray()
    np.fill_diagonal(links, 0)
    return _strongest(links + links.T)


def _to_neighbours(neighbours: np.ndarray, weights: np.ndarray) -> csr_array:
    """A square matrix with each row's weight in the columns of its neighbours."""
    rows, ranks = np.nonzero(neighbours >= 0)
    return csr_array((weights[rows], (rows, neighbours[rows, ranks])), (len(weights),) * 2)


def _strongest(links: np.ndarray) -> csr_array:
    """The links that are among the strongest few at either end. The rest would only cost time."""
    if len(links) > _MOST_LINKS:
        strong = links > np.sort(links, axis=1)[:, [-_MOST_LINKS - 1]]
        links = links * (strong | strong.T)
    return csr_array(links)


def arranged(
    mutual: np.ndarray, links: csr_array, lattice: Lattice, sigmas: np.ndarray, neighbourhood: str
) -> np.ndarray:
    """Which median each node takes, given the dissimilarities among them and their `item_links`."""
    nodes = _ordered_nodes(mutual, lattice, sigmas, neighbourhood)
    own = _to_neighbours(nearest_others(Block(mutual), _NEAREST_MEDIANS), np.ones(len(mutual)))
    own += own.T
    links = links / (links.sum() or 1) + _MEDIANS_WEIGHT * own / (own.sum() or 1)
    return np.argsort(shorten_links(nodes, links, lattice))


def _ordered_nodes(
    mutual: np.ndarray, lattice: Lattice, sigmas: np.ndarray, neighbourhood: str
) -> np.ndarray:
    """A node for each median: a batch map of them is matched to them, one to one."""
    chosen = fixed_sample(len(mutual), _PIVOTS)
    scaling = ClassicalScaling.of(mutual[np.ix_(chosen, chosen)], max(_AXES, len(lattice.shape)))
    points = scaling.place(mutual.take(chosen, axis=1))
    nodes, prototypes = nodes_on_axes(points, lattice), np.zeros_like(points)
    for sigma in sigmas:
        by_node = metrics.sums_by_node(points, nodes, len(lattice), False, None)
        sums, mass = (lattice.smooth(each, sigma, neighbourhood) for each in by_node)
        np.divide(sums, mass, out=prototypes, where=mass > 0)
        squares = np.square(prototypes).sum(axis=1) - 2 * points @ prototypes.T
        nodes = squares.argmin(axis=1).astype(np.int32)
    # Neither step changes the best match, but the solver finds it sooner.
    squares -= squares.min(axis=1, keepdims=True)
    squares -= squares.min(axis=0)
    return linear_sum_assignment(squares)[1]
