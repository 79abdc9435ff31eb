"""The exact best matching units (BMUs) of dense rows, by the Euclidean or the cosine metric.

Three filters, each finer and slower than the last, give the answer of a float64 search of every
node. A geometric bound rules nodes out for a whole ball of rows. A float32 screen rules them out
for one row. What is left, nearly always one node, is measured in float64.
"""

from typing import NamedTuple, Self

import numpy as np

from graphsom.kernels import screen
from graphsom.kernels.arrays import aligned, padded, readonly
from graphsom.kernels.codebook_tiles import TILE_NODES, distances_to_tile, safe_scale, to_tiles
from graphsom.kernels.compiler import inline, lean_kernel
from graphsom.kernels.pairs import COSINE, EUCLIDEAN, distance, euclidean
from graphsom.kernels.screen import ROWS, RUN, Screen
from graphsom.kernels.simd import bits, load, lowest_bit, store, where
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


class Ranking(NamedTuple):
    """The BMU of each row, or its nearest few nodes, and the distances to them."""

    nodes: np.ndarray
    distances: np.ndarray

    @classmethod
    def blank(cls, n_rows: int, ranks: int) -> Self:
        """Make a ranking that any node would enter."""
        return cls(np.zeros((n_rows, ranks), np.int32), np.full((n_rows, ranks), np.inf))


class _Candidates(NamedTuple):
    """The working memory of a search, with a place for each node in every array."""

    lengths: np.ndarray  # The distance from the ball's centre to the node.
    clearances: np.ndarray  # The node ranks for no row that is nearer than this to the centre.
    remaining: np.ndarray  # The nodes that the geometric bound has left, in order.


class _Scaled(NamedTuple):
    """The centres, and the prototypes in tiles, multiplied ``by`` their `safe_scale`."""

    by: float
    centres: np.ndarray
    tiles: np.ndarray


# For a search without an index. Its factor of 0 tells `_search` to skip the geometric bound.
_UNSCALED = _Scaled(0.0, np.empty((0, 0)), np.empty((0, 0, 0)))


def rank_nodes(
    rows: np.ndarray,
    prototypes: np.ndarray,
    metric: int,
    ranks: int = 1,
    balls: Balls | None = None,
    missing: bool = False,
) -> Ranking:
    """Find the nearest one, two or three nodes of each row, with ties to the first.

    Only the Euclidean metric takes `balls`, or rows with `missing` cells.
    """
    rows, prototypes = readonly(rows), readonly(prototypes, np.float64)
    scaled = _UNSCALED  # Tiles would add a third to the time of a search for one row.
    if balls:
        by = safe_scale(balls.centres, prototypes)
        scaled = _Scaled(by, balls.centres * by, to_tiles(prototypes, by))
    balls = Balls(*map(readonly, balls or _one_ball(len(rows), prototypes, metric)))
    lengths, clearances = np.zeros((2, len(prototypes) + TILE_NODES))
    candidates = _Candidates(lengths, clearances, np.empty(len(prototypes), np.int64))
    ranking = Ranking.blank(len(rows), ranks)
    scratch = _blank_screen(len(prototypes), rows.shape[1])
    _search(rows, prototypes, metric, bool(missing), balls, scaled, candidates, scratch, ranking)
    return ranking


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
    starts = np.append(0, np.bincount(owners, minlength=len(centres)).cumsum())
    inwards = np.argsort(-radii)
    members = inwards[np.argsort(owners[inwards].astype(np.uint8), kind="stable")]
    return Balls(centres, starts, members.astype(np.int32), radii[members])


def enclose_incomplete(rows: np.ndarray) -> Balls | None:
    """`enclose` the rows that are complete, and put the others in a last, unbounded ball."""
    is_incomplete = np.isnan(rows) @ np.ones(rows.shape[1], np.float32) > 0  # Quicker than `any`.
    complete, others = np.flatnonzero(~is_incomplete), np.flatnonzero(is_incomplete)
    if not (balls := enclose(rows.take(complete, axis=0))):
        return None
    return Balls(
        np.vstack([balls.centres, balls.centres[np.diff(balls.starts).argmax()]]),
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
        tiles=aligned((2, (run + 1) * ROWS), np.float32),
        bmus=np.empty(ROWS, np.float32),
    )


def _one_ball(n_rows: int, prototypes: np.ndarray, metric: int) -> Balls:
    """Hold all the rows in one unbounded ball, which rules out no node.

    Its centre is only the origin for the screen. That is 0 for the cosine metric, and otherwise
    the median of three prototypes, which one outlier cannot drag away from the data.
    """
    a, b, c = (prototypes[len(prototypes) * sixths // 6] for sixths in (1, 3, 5))
    centre = 0 * a if metric == COSINE else c.clip(np.minimum(a, b), np.maximum(a, b))
    members = np.arange(n_rows, dtype=np.int32)
    return Balls(centre[None], np.array([0, n_rows]), members, np.full(n_rows, np.inf))


@lean_kernel
def _search(
    rows: np.ndarray,
    prototypes: np.ndarray,
    metric: int,
    any_missing: bool,
    balls: Balls,
    scaled: _Scaled,
    candidates: _Candidates,
    scratch: Screen,
    ranking: Ranking,
) -> None:
    """Fill in the ranking by the three filters, ball by ball and `ROWS` rows at a time."""
    width = rows.shape[1]
    for ball in range(len(balls.centres)):
        start, stop = balls.starts[ball], balls.starts[ball + 1]
        if start == stop:
            continue
        centre = balls.centres[ball : ball + 1]
        # Incomplete rows are only ever in an unbounded ball.
        missing = any_missing and balls.radii[start] == np.inf
        for node in range(len(prototypes)):
            candidates.remaining[node] = node
        if scaled.by:
            ranks = min(ranking.nodes.shape[1], len(prototypes))
            _measure_clearances(candidates, prototypes, scaled, ball, balls.radii[start], ranks)
        else:
            for node in range(len(prototypes)):
                candidates.lengths[node] = euclidean(centre, 0, prototypes, node)
        nodes = candidates.remaining[: _narrow(candidates, len(prototypes), balls.radii[start])]
        unit = screen.load_nodes(scratch, prototypes, nodes, candidates.lengths, centre, metric)

        for first in range(start, stop, ROWS):
            members = balls.members[first : min(first + ROWS, stop)]
            # The rows come from the outermost inwards, so ever fewer nodes are left.
            if balls.radii[first] < np.inf:
                nodes = nodes[: _narrow(candidates, len(nodes), balls.radii[first])]
            to_beat, squares = screen.score(scratch, rows, members, centre, unit, nodes, missing)
            if ranking.nodes.shape[1] > 1:
                to_beat = screen.score_at_rank(scratch, len(nodes), ranking.nodes.shape[1])
            limit = screen.cut_off(to_beat, squares, width, metric, missing)

            # A bit for each row whose ranking is still open. A shift by 64 would be undefined.
            unsettled = (2 << (len(members) - 1)) - 1
            if ranking.nodes.shape[1] == 1:
                unsettled &= screen.sole_candidates(scratch, nodes, limit)
                # A row with several candidates gets node 0 for now, which a nearer one replaces.
                for lane in range(len(members)):
                    row, bmu = np.uint32(members[lane]), np.uint32(scratch.bmus[lane])
                    ranking.nodes[row, 0] = bmu
                    ranking.distances[row, 0] = distance(rows, row, prototypes, bmu, metric)
            # Measure in float64 every node that the screen has left to an unsettled row.
            if unsettled:
                for i, node in enumerate(nodes):
                    lanes = unsettled & ~bits(load(scratch.scores, i, ROWS) > limit)
                    while lanes:
                        row, lanes = members[lowest_bit(lanes)], lanes & (lanes - 1)
                        enter(ranking, row, node, distance(rows, row, prototypes, node, metric))


@inline
def _measure_clearances(
    candidates: _Candidates,
    prototypes: np.ndarray,
    scaled: _Scaled,
    ball: int,
    radius: float,
    ranks: int,
) -> None:
    """Find how far from the centre a row must be to give each node a chance.

    To be nearer to a node, the row must cross the plane halfway between that node and the node
    nearest to the centre. That plane lies ``(far² - near²) / (2 · apart)`` from the centre, where
    the two nodes are ``far`` and ``near`` from the centre and ``apart`` from each other.
    To be among the nearest r, a node must so beat one of the r that are nearest to the centre.
    """
    tiles, lengths = scaled.tiles, candidates.lengths
    for at in range(len(tiles)):
        far = distances_to_tile(scaled.centres[ball], tiles[at], EUCLIDEAN, scaled.by)
        store(lengths, at * TILE_NODES, far)
    central, near = -1, -np.inf
    for rank in range(ranks):
        taken, central, near = (near, central), 0, np.inf
        for node in range(len(prototypes)):
            if lengths[node] < near and (lengths[node], node) > taken:
                central, near = node, lengths[node]
        pivot = tiles[central // TILE_NODES, :, central % TILE_NODES]
        for at in range(len(tiles)):
            far = load(lengths, at * TILE_NODES, TILE_NODES)
            lead = far - near - 1e-9 * (far + radius)  # Less by far more than rounding can add.
            apart = distances_to_tile(pivot, tiles[at], EUCLIDEAN, scaled.by)
            clearance = lead / apart * (0.5 * far + 0.5 * near)
            if rank:
                earlier = load(candidates.clearances, at * TILE_NODES, TILE_NODES)
                clearance = where(clearance > earlier, earlier, clearance)
            store(candidates.clearances, at * TILE_NODES, clearance)


@inline
def _narrow(candidates: _Candidates, n_remaining: int, radius: float) -> int:
    """Keep the nodes that can rank within `radius` of the centre, and count them."""
    kept = 0
    for node in candidates.remaining[:n_remaining]:
        candidates.remaining[kept] = node
        kept += not candidates.clearances[node] > radius
    return kept


@inline
def enter(ranking: Ranking, row: int, node: int, length: float) -> None:
    """Insert a node into a row's ranking, if it is near enough, without a branch."""
    entered = 0  # All bits set from the node's rank on.
    for rank in range(ranking.nodes.shape[1]):
        other, other_length = ranking.nodes[row, rank], ranking.distances[row, rank]
        wins_tie = (length == other_length) & (node < other)
        entered |= -int((length < other_length) | wins_tie)
        # From there on, each rank swaps its node for the one in hand, which moves the rest down.
        change = (node ^ other) & entered
        ranking.nodes[row, rank], node = other ^ change, node ^ change
        ranking.distances[row, rank], length = min(other_length, length), max(length, other_length)
