"""The exact nearest nodes of dense, complete rows, by the Euclidean or the cosine metric.

Three sieves, each finer and dearer than the last, give the answer of a float64 search of every
node. Geometry rules nodes out for a whole ball of rows. A float32 screen rules them out for one
row. What is left, nearly always one node, is measured in float64.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from graphsom.kernels import screen
from graphsom.kernels.compiler import inline, lean_kernel, readonly
from graphsom.kernels.lanes import bits, load, lowest_bit, prefetch
from graphsom.kernels.pairs import COSINE, distance, euclidean
from graphsom.kernels.screen import ROWS, Screen


class Balls(NamedTuple):
    """Rows in groups around centres.

    Ball ``b`` holds the rows ``members[starts[b]:starts[b + 1]]``, from the outermost inwards.
    ``radii`` has the distance of each member from its centre.
    """

    centres: np.ndarray
    starts: np.ndarray
    members: np.ndarray
    radii: np.ndarray


class Ranking(NamedTuple):
    """The nearest node of each row, or the nearest two, and the distances to them."""

    nodes: np.ndarray
    distances: np.ndarray

    @classmethod
    def blank(cls, n_rows: int, ranks: int) -> Self:
        """Make a ranking that any node would enter."""
        return cls(np.zeros((n_rows, ranks), np.int32), np.full((n_rows, ranks), np.inf))


class _Field(NamedTuple):
    """The working memory of a search, with a place for each node in every array."""

    lengths: np.ndarray  # From the ball's centre to the node.
    clearances: np.ndarray  # The node wins no row that is nearer than this to the centre.
    running: np.ndarray  # The nodes that geometry has left, in order.
    finalists: np.ndarray  # Those that the screen has left,
    lanes: np.ndarray  # and for which rows of the tile, as bits.


def rank_nodes(
    rows: np.ndarray,
    prototypes: np.ndarray,
    metric: int,
    ranks: int = 1,
    balls: Balls | None = None,
) -> Ranking:
    """Find the nearest one or two nodes of each row, with ties to the first.

    `balls` serve only the search for one node by the Euclidean metric.
    """
    rows, prototypes = readonly(rows), readonly(prototypes, np.float64)
    balls = Balls(*map(readonly, balls or _one_ball(len(rows), prototypes, metric)))
    field = _Field(*np.empty((2, len(prototypes))), *np.empty((3, len(prototypes)), np.int64))
    ranking = Ranking.blank(len(rows), ranks)
    _search(rows, prototypes, metric, balls, field, Screen.sized(*prototypes.shape), ranking)
    return ranking


def _one_ball(n_rows: int, prototypes: np.ndarray, metric: int) -> Balls:
    """Hold all the rows in a boundless ball, about a median, which no outlier can drag away."""
    sample = np.sort(prototypes[:: len(prototypes) // 8 | 1], axis=0)
    centre = np.zeros_like(sample[0]) if metric == COSINE else sample[len(sample) // 2]
    members = np.arange(n_rows, dtype=np.int32)
    return Balls(centre[None], np.array([0, n_rows]), members, np.full(n_rows, np.inf))


@lean_kernel
def _search(
    rows: np.ndarray,
    prototypes: np.ndarray,
    metric: int,
    balls: Balls,
    field: _Field,
    tile: Screen,
    ranking: Ranking,
) -> None:
    width = rows.shape[1]
    for ball in range(len(balls.centres)):
        start, stop = balls.starts[ball], balls.starts[ball + 1]
        if start == stop:
            continue
        centre = balls.centres[ball : ball + 1]
        _survey(field, prototypes, centre, balls.radii[start])
        nodes = field.running[: _narrow(field, len(prototypes), balls.radii[start])]
        unit = screen.load_nodes(tile, prototypes, nodes, field.lengths, centre, metric)

        for first in range(start, stop, ROWS):
            members = balls.members[first : min(first + ROWS, stop)]
            nodes = nodes[: _narrow(field, len(nodes), balls.radii[first])]
            screen.load_rows(tile, rows, members, centre, unit)
            to_beat = screen.score(tile, nodes, width)
            if ranking.nodes.shape[1] == 2:
                to_beat = screen.second_best(tile, len(nodes))
            limit = screen.cut_off(tile, to_beat, width, metric)

            for i in range(_list_finalists(field, len(nodes), tile.scores, limit, len(members))):
                node, lanes = field.finalists[i], field.lanes[i]
                while lanes:
                    lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
                    row = members[lane]
                    _enter(ranking, row, node, distance(rows, row, prototypes, node, metric))
                    if width > 16:
                        _fetch(rows, balls.members[min(first + ROWS + lane, len(rows) - 1)])


@inline
def _survey(field: _Field, prototypes: np.ndarray, centre: np.ndarray, radius: float) -> None:
    """Enter every node, and find how far from the centre a row must be to give it a chance.

    The row must cross the plane halfway between that node and the node nearest to the centre.
    """
    central, near = 0, np.inf
    for node in range(len(prototypes)):
        field.running[node], field.clearances[node] = node, 0.0
        field.lengths[node] = euclidean(centre, 0, prototypes, node)
        if field.lengths[node] < near:
            central, near = node, field.lengths[node]
    if radius < np.inf:
        for node in range(len(prototypes)):
            far = field.lengths[node]
            lead = far - near - 1e-9 * (far + radius)  # Less by far more than rounding can add.
            # The two are at most far + near apart, which often settles it without measuring.
            clearance = 0.5 * lead
            if clearance <= radius:
                apart = euclidean(prototypes, central, prototypes, node)
                clearance = lead / apart * (0.5 * far + 0.5 * near)
            field.clearances[node] = clearance


@inline
def _narrow(field: _Field, n_running: int, radius: float) -> int:
    """Keep the running nodes that can win within `radius` of the centre, and count them."""
    kept = 0
    for node in field.running[:n_running]:
        field.running[kept] = node
        kept += not field.clearances[node] > radius
    return kept


@inline
def _list_finalists(
    field: _Field, n_running: int, scores: np.ndarray, limit: Any, n_rows: int
) -> int:
    """List and count the nodes that score within the limit for some row, without a branch."""
    count, filled = 0, (2 << (n_rows - 1)) - 1
    for i in range(n_running):
        lanes = filled & ~bits(load(scores, i, ROWS) > limit)
        field.finalists[count], field.lanes[count] = field.running[i], lanes
        count += lanes != 0
    return count


@inline
def _enter(ranking: Ranking, row: int, node: int, length: float) -> None:
    """Give a node its place in a row's ranking, if it earns one."""
    for rank in range(ranking.nodes.shape[1]):
        if length < ranking.distances[row, rank]:
            if rank == 0:  # The leader drops to the last place, which may be its own.
                ranking.nodes[row, -1] = ranking.nodes[row, 0]
                ranking.distances[row, -1] = ranking.distances[row, 0]
            ranking.nodes[row, rank], ranking.distances[row, rank] = node, length
            break


@inline
def _fetch(rows: np.ndarray, row: int) -> None:
    """Send for a row of the next tile. Members lie scattered, so the CPU cannot foresee them."""
    for column in range(0, rows.shape[1], 64 // rows.itemsize):
        prefetch(rows, (row, column))
