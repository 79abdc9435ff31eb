"""The exact nearest nodes of dense, complete rows, by the Euclidean or the cosine metric.

Three sieves, each finer and dearer than the last, leave the answer of a float64 search of every
node: geometry rules nodes out for a whole ball of rows, a float32 screen rules them out for one
row, and what is left, nearly always one node, is measured in float64.
"""

from typing import NamedTuple, Self

import numpy as np

from graphsom.kernels.compiler import inline, lean_kernel, readonly
from graphsom.kernels.lanes import bits, load, lowest_bit
from graphsom.kernels.pairs import COSINE, distance, euclidean
from graphsom.kernels.screen import (
    ROWS,
    Screen,
    cut_off,
    load_nodes,
    load_rows,
    new_screen,
    score,
    second_best,
)


class Balls(NamedTuple):
    """Rows in groups around centres.

    Ball ``b`` holds the rows ``members[starts[b]:starts[b + 1]]``, from the outermost inwards.
    ``radii`` has the distance of each member from its centre.
    """

    centres: np.ndarray
    starts: np.ndarray
    members: np.ndarray
    radii: np.ndarray


class _Shortlist(NamedTuple):
    """The nodes that can still win, and what the current ball and tile say of every node."""

    nodes: np.ndarray
    lengths: np.ndarray
    clearances: np.ndarray
    contenders: np.ndarray


class Ranking(NamedTuple):
    """The nearest node of each row, or the nearest two, and the distances to them."""

    nodes: np.ndarray
    distances: np.ndarray

    @classmethod
    def blank(cls, n_rows: int, ranks: int) -> Self:
        """Make a ranking that any node would enter."""
        return cls(np.zeros((n_rows, ranks), np.int32), np.full((n_rows, ranks), np.inf))


def rank_nodes(
    rows: np.ndarray,
    prototypes: np.ndarray,
    metric: int,
    ranks: int = 1,
    balls: Balls | None = None,
) -> Ranking:
    """Find the nearest one or two nodes of each row, with ties to the first.

    `balls` speed up the search for one node by the Euclidean metric.
    """
    m = len(prototypes)
    balls = balls or _one_ball(len(rows), prototypes, metric)
    ranking = Ranking.blank(len(rows), ranks)
    _search(
        readonly(rows),
        readonly(prototypes, np.float64),
        metric,
        Balls(*map(readonly, balls)),
        new_screen(*prototypes.shape),
        _Shortlist(np.empty(m, np.int64), np.empty(m), np.empty(m), np.empty((m, 2), np.int64)),
        ranking,
    )
    return ranking


def _one_ball(n_rows: int, prototypes: np.ndarray, metric: int) -> Balls:
    """Hold all the rows in a boundless ball, centred where no outlier can drag it."""
    sample = np.sort(prototypes[:: len(prototypes) // 8 | 1], axis=0).astype(np.float64)
    centre = sample[None, len(sample) // 2] * (metric != COSINE)
    members = np.arange(n_rows, dtype=np.int32)
    return Balls(centre, np.array([0, n_rows]), members, np.full(n_rows, np.inf))


@inline
def _survey(
    shortlist: _Shortlist, prototypes: np.ndarray, centre: np.ndarray, radius: float
) -> None:
    """Find how far from a ball's centre a row must be for each node to have a chance.

    It must cross the plane halfway between that node and the node nearest to the centre.
    """
    nodes, lengths, clearances, _ = shortlist
    central, near = 0, np.inf
    for node in range(len(prototypes)):
        nodes[node], clearances[node] = node, 0.0
        lengths[node] = euclidean(centre, 0, prototypes, node)
        if lengths[node] < near:
            central, near = node, lengths[node]
    if radius < np.inf:
        for node in range(len(prototypes)):
            far, apart = lengths[node], euclidean(prototypes, central, prototypes, node)
            lead = far - near - 1e-9 * (far + radius)  # Less far more than any rounding.
            clearances[node] = lead / apart * (0.5 * far + 0.5 * near)


@inline
def _narrow(shortlist: _Shortlist, count: int, radius: float) -> int:
    """Keep those of the first `count` nodes that can win within `radius`, and count them."""
    kept = 0
    for node in shortlist.nodes[:count]:
        shortlist.nodes[kept] = node
        kept += not shortlist.clearances[node] > radius
    return kept


@inline
def _enter(ranking: Ranking, row: int, node: int, length: float) -> None:
    """Give a node its place in a row's ranking, if it earns one."""
    for rank in range(ranking.nodes.shape[1]):
        if length < ranking.distances[row, rank]:
            node, ranking.nodes[row, rank] = ranking.nodes[row, rank], node
            length, ranking.distances[row, rank] = ranking.distances[row, rank], length


@lean_kernel
def _search(
    rows: np.ndarray,
    prototypes: np.ndarray,
    metric: int,
    balls: Balls,
    screen: Screen,
    shortlist: _Shortlist,
    ranking: Ranking,
) -> None:
    width, ranks = rows.shape[1], ranking.nodes.shape[1]
    for ball in range(len(balls.centres)):
        centre, start, stop = (
            balls.centres[ball : ball + 1],
            balls.starts[ball],
            balls.starts[ball + 1],
        )
        if start == stop:
            continue
        _survey(shortlist, prototypes, centre, balls.radii[start])
        n_nodes = _narrow(shortlist, len(prototypes), balls.radii[start])
        unit = load_nodes(
            screen, prototypes, shortlist.nodes[:n_nodes], shortlist.lengths, centre, metric
        )

        for first in range(start, stop, ROWS):
            members = balls.members[first : min(first + ROWS, stop)]
            n_nodes = _narrow(shortlist, n_nodes, balls.radii[first])
            nodes = shortlist.nodes[:n_nodes]
            load_rows(screen, rows, members, centre, unit)
            best = score(screen, nodes, width)
            limit = cut_off(
                screen, best if ranks == 1 else second_best(screen, n_nodes), width, metric
            )

            # Listed without a branch, which the CPU could not predict.
            n_candidates, filled = 0, (2 << len(members) - 1) - 1
            for i in range(n_nodes):
                lanes = filled & ~bits(load(screen.scores, i, ROWS) > limit)
                shortlist.contenders[n_candidates, 0], shortlist.contenders[n_candidates, 1] = (
                    nodes[i],
                    lanes,
                )
                n_candidates += lanes != 0

            for i in range(n_candidates):
                node, lanes = shortlist.contenders[i, 0], shortlist.contenders[i, 1]
                while lanes:
                    row = members[lowest_bit(lanes)]
                    _enter(ranking, row, node, distance(rows, row, prototypes, node, metric))
                    lanes &= lanes - 1
