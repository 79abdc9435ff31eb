"""The exact best matching units (BMUs) of dense rows.

Three filters, each finer and slower than the last, give the answer of a float64 search of every
node. A geometric bound rules nodes out for a whole ball of rows. A float32 screen rules them out
for one row. What is left, nearly always one node, is measured in float64.
"""

from typing import NamedTuple

import numpy as np

from graphsom.kernels import screen
from graphsom.kernels.arrays import aligned, padded, readonly
from graphsom.kernels.codebook_tiles import TILE_NODES, distances_to_tile, safe_scale, to_tiles
from graphsom.kernels.compiler import inline, lean_kernel
from graphsom.kernels.pairs import COSINE, EUCLIDEAN, MANHATTAN, distance, euclidean
from graphsom.kernels.screen import ROWS, RUN, Scoring, Screen
from graphsom.kernels.search import Ranking, Search
from graphsom.kernels.simd import Simd, bits, load, lowest_bit, store, where
from graphsom.kernels.sums import dense_sums

# The most balls in an index, and about how many rows are sampled to place their centres.
_BALLS = 32
_SAMPLE = 512
#: With fewer rows in a ball, ruling out nodes for it can cost more than it saves.
_FEWEST_ROWS = 128


class Balls(NamedTuple):
    """Rows in groups around centres.

    Ball ``b`` holds the rows ``members[starts[b]:starts[b + 1]]``, from the outermost inwards.
    ``radii`` has the distance of each member from its centre.
    """

    centres: np.ndarray
    starts: np.ndarray
    members: np.ndarray
    radii: np.ndarray


def rank_nodes(
    rows: np.ndarray,
    prototypes: np.ndarray,
    metric: int,
    ranks: int = 1,
    balls: Balls | None = None,
    missing: bool = False,
) -> Ranking:
    """Find the nearest few nodes of each row, with ties to the first.

    Only the Euclidean metric takes `balls`, and the cosine metric takes no `missing` cells.
    """
    search = Search.of(rows, prototypes, metric, ranks)
    # For each ball and node: their distance, and how far from the centre a row must be to rank it.
    geometry = np.zeros((len(balls.centres) if balls else 1, 2, len(prototypes) + TILE_NODES))
    if balls:
        scale = safe_scale(balls.centres, prototypes)
        scaled = balls._replace(centres=balls.centres * scale), to_tiles(prototypes, scale)
        _measure_clearances(*scaled, scale, len(prototypes), ranks, geometry)
    balls = balls or _one_ball(len(rows), search.prototypes, metric)
    _search(search, bool(missing), balls, geometry, _blank_screen(*prototypes.shape))
    return search.ranking


def enclose(rows: np.ndarray) -> Balls | None:
    """Group complete rows around well-spread centres, or give None if that would not pay."""
    if len(rows) < _BALLS * _FEWEST_ROWS:
        return None
    sample = rows[:: len(rows) // _SAMPLE]
    gaps = np.empty((_BALLS, len(sample)))
    _spread_pivots(readonly(sample, np.float64), gaps)
    to_first_pivot, to_nearest_pivot = np.median(gaps[[0, -1]], axis=1)
    # In noise of many dimensions every ball is as wide as the data.
    if not to_nearest_pivot < to_first_pivot * 2 / 3:
        return None

    # Each ball has a fixed cost in every search, which fewer rows repay less.
    pivots = gaps[: max(round(len(rows) ** 0.5 / 5.5), _BALLS // 2)].argmin(axis=0)
    sums, counts = dense_sums(sample, pivots, _BALLS, False, np.ones(len(sample)))
    centres = sums[counts[:, 0] > 0] / counts[counts[:, 0] > 0]
    owners, radii = (column[:, 0] for column in rank_nodes(rows, centres, EUCLIDEAN))
    sizes = np.bincount(owners, minlength=len(centres))
    inwards = np.argsort(-radii)
    members = inwards[np.argsort(owners[inwards].astype(np.uint8), kind="stable")]
    starts = np.append(0, sizes[sizes > 0].cumsum())
    return Balls(readonly(centres[sizes > 0]), starts, members.astype(np.int32), radii[members])


def enclose_incomplete(rows: np.ndarray) -> Balls | None:
    """`enclose` the rows that are complete, and put the others in a last, unbounded ball."""
    is_incomplete = np.isnan(rows) @ np.ones(rows.shape[1], np.float32) > 0  # Quicker than `any`.
    complete, others = np.flatnonzero(~is_incomplete), np.flatnonzero(is_incomplete)
    if not (balls := enclose(rows.take(complete, axis=0))) or not len(others):
        return balls
    return Balls(
        readonly(np.vstack([balls.centres, balls.centres[np.diff(balls.starts).argmax()]])),
        np.append(balls.starts, len(rows)),
        np.concatenate([complete[balls.members], others], dtype=np.int32),
        np.append(balls.radii, np.full(len(others), np.inf)),
    )


@lean_kernel
def _spread_pivots(sample: np.ndarray, gaps: np.ndarray) -> None:
    """Choose as each next pivot the row farthest from those so far (Gonzalez, 1985).

    ``gaps[at]`` gets the distance from each row to the nearest of the pivots up to ``at``.
    """
    farthest = 0
    for at in range(len(gaps)):
        pivot, farthest = farthest, 0
        for row in range(len(sample)):
            gap = euclidean(sample, row, sample, pivot)
            gaps[at, row] = min(gap, gaps[at - 1, row]) if at else gap
            if gaps[at, row] > gaps[at, farthest]:
                farthest = row


def _blank_screen(n_nodes: int, width: int) -> Screen:
    run = min(width, RUN)
    return Screen(
        slopes=aligned((-(-width // RUN), n_nodes, padded(run)), np.float32),
        offsets=np.empty(n_nodes, np.float32),
        scores=aligned((n_nodes + 3, ROWS), np.float32),  # Nodes are scored in fours.
        tile=aligned((run, ROWS), np.float32),
        chosen=np.empty(ROWS, np.float32),
        nodes=np.empty(n_nodes, np.int64),
    )


def middle(prototypes: np.ndarray) -> np.ndarray:
    """The median of three prototypes, which one outlier cannot drag away from the data."""
    a, b, c = (prototypes[len(prototypes) * sixths // 6] for sixths in (1, 3, 5))
    return np.minimum(np.maximum(c, np.minimum(a, b)), np.maximum(a, b))


def _one_ball(n_rows: int, prototypes: np.ndarray, metric: int) -> Balls:
    """Hold all the rows in one unbounded ball, which rules out no node.

    Its centre is only the origin for the screen.
    """
    centre = np.zeros(prototypes.shape[1]) if metric == COSINE else middle(prototypes)
    members = np.arange(n_rows, dtype=np.int32)
    return Balls(readonly(centre[None]), np.array([0, n_rows]), members, np.full(n_rows, np.inf))


@lean_kernel
def _search(
    search: Search, any_missing: bool, balls: Balls, geometry: np.ndarray, scratch: Screen
) -> None:
    """Fill in the ranking by the three filters, ball by ball and `ROWS` rows at a time."""
    rows, prototypes, metric, ranking = search
    for ball in range(len(balls.centres) if len(rows) else 0):
        start, stop = balls.starts[ball], balls.starts[ball + 1]
        lengths, clearances = geometry[ball, 0], geometry[ball, 1]
        is_unbounded = balls.radii[start] == np.inf
        # Incomplete rows are only ever in an unbounded ball.
        by_gaps = (any_missing and is_unbounded) or metric == MANHATTAN
        for node in range(len(prototypes)):
            scratch.nodes[node] = node
            if is_unbounded:
                lengths[node] = euclidean(prototypes, node, balls.centres, ball)
        nodes = scratch.nodes[: _narrow(scratch.nodes, clearances, balls.radii[start])]
        unit = 0.0
        for node in nodes:
            unit = max(unit, lengths[node])
        scoring = Scoring(balls.centres[ball : ball + 1], unit, metric, by_gaps)
        screen.load_nodes(scratch, prototypes, nodes, lengths, scoring)

        for first in range(start, stop, ROWS):
            members = balls.members[first : min(first + ROWS, stop)]
            # The rows come from the outermost inwards, so ever fewer nodes are left.
            if not is_unbounded:
                nodes = nodes[: _narrow(nodes, clearances, balls.radii[first])]
            best, sizes = screen.score(scratch, rows, members, nodes, scoring)
            for rank in range(min(ranking.nodes.shape[1], len(nodes))):
                if rank:
                    best = screen.drop_chosen(scratch, len(members), len(nodes))
                limit = screen.cut_off(best, sizes, rows.shape[1], metric, by_gaps)
                _choose(search, scratch, members, nodes, limit, rank)


@inline
def _choose(
    search: Search, scratch: Screen, members: np.ndarray, nodes: np.ndarray, limit: Simd, rank: int
) -> None:
    """Give each row of a scored tile its node of this rank, from those within its ``limit``."""
    rows, prototypes, metric, ranking = search
    # A bit for each row that has several. A shift by 64 would be undefined.
    unsettled = screen.sole_candidates(scratch, len(nodes), limit) & (2 << (len(members) - 1)) - 1
    for lane in range(len(members)):
        row, node = np.uint32(members[lane]), nodes[np.uint32(scratch.chosen[lane])]
        if not unsettled >> lane & 1:
            length = distance(rows, np.int64(row), prototypes, node, metric)
            ranking.nodes[row, rank], ranking.distances[row, rank] = node, length
    for i in range(len(nodes) if unsettled else 0):
        lanes = unsettled & ~bits(load(scratch.scores, i, ROWS) > limit)
        while lanes:
            lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
            length = distance(rows, np.int64(members[lane]), prototypes, nodes[i], metric)
            found, lengths = ranking.nodes[members[lane]], ranking.distances[members[lane]]
            # A limit that has overflowed lets the nodes of the earlier ranks through again.
            if length < lengths[rank] and nodes[i] not in found[:rank]:
                found[rank], lengths[rank], scratch.chosen[lane] = nodes[i], length, i


@lean_kernel
def _measure_clearances(
    balls: Balls, tiles: np.ndarray, scale: float, n_nodes: int, ranks: int, geometry: np.ndarray
) -> None:
    """Find how far from each centre a row must be to give each node a chance.

    To be nearer to a node, the row must cross the plane halfway between that node and the node
    nearest to the centre. That plane lies ``(far² - near²) / (2 · apart)`` from the centre, where
    the two nodes are ``far`` and ``near`` from the centre and ``apart`` from each other.
    To be among the nearest r, a node must so beat one of the r that are nearest to the centre.
    The centres, and the prototypes in their ``tiles``, come multiplied by ``scale``.
    """
    for ball in range(len(balls.centres)):
        lengths, clearances = geometry[ball, 0], geometry[ball, 1]
        for at in range(len(tiles)):
            far = distances_to_tile(balls.centres[ball], tiles[at], EUCLIDEAN, scale)
            store(lengths, at * TILE_NODES, far)
        central, near = -1, -np.inf
        for rank in range(min(ranks, n_nodes)):
            taken, central, near = (near, central), 0, np.inf
            for node in range(n_nodes):
                if lengths[node] < near and (lengths[node], node) > taken:
                    central, near = node, lengths[node]
            pivot = tiles[central // TILE_NODES, :, central % TILE_NODES]
            for at in range(len(tiles)):
                far = load(lengths, at * TILE_NODES, TILE_NODES)
                # Less by more than rounding can add.
                lead = far - near - 1e-9 * (far + balls.radii[balls.starts[ball]])
                apart = distances_to_tile(pivot, tiles[at], EUCLIDEAN, scale)
                clearance = lead / apart * (0.5 * far + 0.5 * near)
                if rank:
                    earlier = load(clearances, at * TILE_NODES, TILE_NODES)
                    clearance = where(clearance > earlier, earlier, clearance)
                store(clearances, at * TILE_NODES, clearance)


@inline
def _narrow(nodes: np.ndarray, clearances: np.ndarray, radius: float) -> int:
    """Move to the front the nodes that can rank within `radius` of the centre, and count them."""
    kept = 0
    for node in nodes:
        nodes[kept] = node
        kept += not clearances[node] > radius
    return kept
