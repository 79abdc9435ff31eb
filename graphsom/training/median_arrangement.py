"""Arrange the chosen medians on the lattice, so that near items lie on near nodes.

A batch map of the medians themselves, on their principal axes, gives the global order. Pairs of
medians then exchange nodes, to shorten the links that their items make between them.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array

from graphsom.data.dataset import Block, joined
from graphsom.engine.sampling import fixed_sample
from graphsom.metrics import vectors as metrics
from graphsom.metrics.matrix import median_links, nearest_others
from graphsom.space.exchanges import shorten_links
from graphsom.space.scaling import ClassicalScaling, nodes_on_axes
from graphsom.topologies.wiring import count_pairs
from graphsom.training.median_epochs import Job
from graphsom.training.pairwise import Neighbourhood

_NEIGHBOURS = 10
# An item's link to its second-nearest median, beside 1 for those to its neighbours together.
_SECOND_WEIGHT = 0.4
# An item that is equally near to more medians than this has no place of its own.
_MOST_TIES = 8
_MOST_LINKS = 16
# The items' links leave gaps where a node has many items, or the data has gaps. Links from each
# median to its nearest others keep the map smooth there. The items' links together have weight 1.
_NEAREST_MEDIANS, _MEDIANS_WEIGHT = 8, 0.5
# These are enough for the global order. The exchanges take care of the detail.
_PIVOTS, _AXES = 100, 20

Arranged = tuple[np.ndarray, np.ndarray, np.ndarray | None]
"""The medians in the nodes' order, the matrix between them, and the items' BMUs if known."""


def arrange(job: Job, medians: np.ndarray, schedule: list[Neighbourhood]) -> Arranged:
    """Give each median a node. ``schedule`` has the epochs of the batch map."""
    if job.is_exact:  # One pass gives both.
        parts = job.matrix.blocks.map(_neighbours_and_columns, medians).gather()
        neighbours, to_medians = (joined(each).values for each in zip(*parts, strict=True))
        mutual = to_medians[medians]
    else:
        neighbours = np.concatenate(job.matrix.blocks.map(nearest_others, _NEIGHBOURS).gather())
        to_medians, mutual = (job.source.cells(rows, medians) for rows in (job.landmarks, medians))
    links = item_links(to_medians, neighbours, job.weights[job.landmarks])
    nearest = nearest_others(Block(mutual), _NEAREST_MEDIANS)
    own = count_pairs(np.arange(len(mutual)).repeat(_NEAREST_MEDIANS), nearest.ravel(), len(mutual))
    own = own + own.T
    links = links / (links.sum() or 1) + _MEDIANS_WEIGHT * own / (own.sum() or 1)
    order = np.argsort(shorten_links(_ordered_nodes(mutual, schedule), links, job.lattice))
    bmus = to_medians.take(order, axis=1).argmin(axis=1).astype(np.int32)
    return medians[order], mutual[order].take(order, axis=1), bmus if job.is_exact else None


def _neighbours_and_columns(block: Block, medians: np.ndarray) -> tuple[Block, Block]:
    return Block(nearest_others(block, _NEIGHBOURS)), Block(block.values.take(medians, axis=1))


def item_links(to_medians: np.ndarray, neighbours: np.ndarray, weights: np.ndarray) -> csr_array:
    """How strongly the items tie each pair of medians together, as a symmetric matrix.

    Each item links its own median to those of its ``neighbours``, where -1 stands for none, and
    to its second nearest. ``to_medians`` is ``(items, medians)``. Tied medians share an item.
    """
    strengths = np.array([weights / _NEIGHBOURS, weights * _SECOND_WEIGHT])
    links = median_links(to_medians, neighbours, strengths, _MOST_TIES)
    np.fill_diagonal(links, 0)
    return _strongest(links + links.T)


def _strongest(links: np.ndarray) -> csr_array:
    """The links that are among the strongest few at either end. The rest would only cost time."""
    thresholds = np.sort(links, axis=1)[:, [-_MOST_LINKS - 1]] if len(links) > _MOST_LINKS else 0
    strong = links > thresholds
    places = np.divmod(np.flatnonzero(strong | strong.T), len(links))
    return csr_array((links[places], places), links.shape)


def _ordered_nodes(mutual: np.ndarray, schedule: list[Neighbourhood]) -> np.ndarray:
    """A node for each median: a batch map of them is matched to them, one to one."""
    lattice, chosen = schedule[0].lattice, fixed_sample(len(mutual), _PIVOTS)
    scaling = ClassicalScaling.of(mutual[np.ix_(chosen, chosen)], max(_AXES, len(lattice.shape)))
    points = scaling.place(mutual.take(chosen, axis=1))
    nodes, prototypes = nodes_on_axes(points, lattice), np.zeros_like(points)
    for around in schedule:
        by_node = metrics.sums_by_node(points, nodes, len(lattice), False, None)
        sums, mass = map(around.smooth, by_node)
        np.divide(sums, mass, out=prototypes, where=mass > 0)
        squares = points @ (-2 * prototypes).T
        squares += np.square(prototypes).sum(axis=1)
        nodes = squares.argmin(axis=1).astype(np.int32)
    return _matched(squares)


def _matched(costs: np.ndarray) -> np.ndarray:
    """A different column for each row, at about the least total cost. This overwrites ``costs``."""
    costs -= costs.min(axis=1, keepdims=True)
    costs -= costs.min(axis=0)
    # A row and a column that are each other's best keep each other, and the solver gets the rest.
    columns = costs.argmin(axis=1)
    is_open = costs.argmin(axis=0)[columns] != np.arange(len(costs))
    free = np.setdiff1d(np.arange(len(costs)), columns[~is_open])
    columns[is_open] = free[linear_sum_assignment(costs[is_open][:, free])[1]]
    return columns
