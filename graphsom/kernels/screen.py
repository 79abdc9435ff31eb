"""A fast float32 screen, which leaves each row the few nodes that can be its best matching unit.

With the origin moved to the data and its scale divided out, the nearest node to ``x`` has the
least score ``|w|²/2 - x·w``. Rows are scored a tile at a time, one row in each SIMD lane. Every
node that scores within a bound on the rounding error of the best stays a candidate. Overflow gives
infinite or NaN bounds, which exclude nothing, so the screen is never wrong, at worst useless.

Rows with missing cells share no ``|w|²``, and the Manhattan metric has no such form. These are
scored ``by_gaps``: by the sum of ``(x - w)²``, or of ``|x - w|``, over the cells that they have.
"""

from typing import NamedTuple

import numpy as np

from graphsom.kernels import simd
from graphsom.kernels.arrays import COLUMNS, cells
from graphsom.kernels.compiler import inline
from graphsom.kernels.pairs import COSINE, add_gap
from graphsom.kernels.simd import FLOAT32_LANES, Simd

#: The rows of a tile. Their scores for four nodes fill half the registers, with AVX-512, AVX2 and
#: NEON alike.
ROWS = 64 if FLOAT32_LANES == 16 else 16
#: Columns come in runs of this many, so a tile stays in the cache and its rounding stays small.
RUN = 64
#: Above the number of any node, and small enough for float32 to add one to it exactly.
_MARK = 2**23


class Screen(NamedTuple):
    """The working memory of a screen.

    A node's score is linear in the row, with the ``slopes`` ``-w`` and the offset ``|w|²/2``.
    ``slopes[run]`` and ``offsets`` have a row for each node, ``scores`` for each node scored.
    ``tile`` holds a run of the rows' columns, transposed so that a column lies together.
    ``nodes`` has room to list the nodes to be scored, and ``chosen`` a position there for each row.
    """

    slopes: np.ndarray
    offsets: np.ndarray
    scores: np.ndarray
    tile: np.ndarray
    chosen: np.ndarray
    nodes: np.ndarray


class Scoring(NamedTuple):
    """How some rows are scored. ``origin`` is an array of one row.

    ``unit`` is the distance from it to the farthest node, which keeps the scores within float32.
    """

    origin: np.ndarray
    unit: float
    metric: int
    by_gaps: bool


@inline
def load_nodes(
    screen: Screen, prototypes: np.ndarray, nodes: np.ndarray, lengths: np.ndarray, scoring: Scoring
) -> None:
    """Turn the prototypes of `nodes`, at `lengths` from the origin, into slopes and offsets."""
    origin, unit, metric, _ = scoring
    for node in nodes:
        if metric == COSINE:
            scale, screen.offsets[node] = 1.0 / lengths[node] if lengths[node] else 0.0, 0.0
        else:
            scale, screen.offsets[node] = 1.0 / unit, 0.5 * (lengths[node] / unit) ** 2
        for column in range(0, prototypes.shape[1], COLUMNS):
            slopes = (cells(origin, 0, column) - cells(prototypes, node, column)) * scale
            place = column // RUN, node, column % RUN
            simd.store(screen.slopes, place, simd.convert(slopes, np.float32))


@inline
def score(
    screen: Screen, rows: np.ndarray, members: np.ndarray, nodes: np.ndarray, scoring: Scoring
) -> tuple[Simd, Simd]:
    """Score up to `ROWS` rows against some loaded nodes.

    This returns their best scores, and their sizes: ``|x|²``, or their Manhattan lengths.
    """
    best = sizes = simd.broadcast(np.float32(1e-30), ROWS)  # The floor covers what underflows.
    for run in range(len(screen.slopes)):
        width = min(RUN, rows.shape[1] - run * RUN)
        _load_run(screen, rows, members, scoring, run * RUN, width)
        for column in range(width):
            x = simd.load(screen.tile, column, ROWS)
            sizes = add_gap(sizes, simd.where(simd.not_nan(x), x, 0.0), scoring.metric)
        best = _score_run(screen, nodes, run, width, scoring)
    return best, sizes


@inline
def _load_run(
    screen: Screen, rows: np.ndarray, members: np.ndarray, scoring: Scoring, first: int, width: int
) -> None:
    """Put some columns of the rows in the tile, moved to the origin and in its unit."""
    scale = 1.0 / scoring.unit
    for column in range(width):
        at = np.uint32(first + column)
        centre = scoring.origin[0, at]
        for lane in range(len(members)):
            screen.tile[column, lane] = (rows[np.uint32(members[lane]), at] - centre) * scale


@inline
def _score_run(screen: Screen, nodes: np.ndarray, run: int, width: int, scoring: Scoring) -> Simd:
    """Add the tile's terms to the scores, and return the best score of each row so far."""
    slopes, offsets, scores, tile = screen.slopes[run], screen.offsets, screen.scores, screen.tile
    best = simd.broadcast(np.float32(np.inf), ROWS)
    last = len(nodes) - 1
    for i in range(0, len(nodes), 4):
        p, q = np.uint32(nodes[i]), np.uint32(nodes[min(i + 1, last)])
        r, s = np.uint32(nodes[min(i + 2, last)]), np.uint32(nodes[min(i + 3, last)])
        a = b = c = d = simd.broadcast(np.float32(0.0), ROWS)
        if not (run or scoring.by_gaps):
            a, b = simd.broadcast(offsets[p], ROWS), simd.broadcast(offsets[q], ROWS)
            c, d = simd.broadcast(offsets[r], ROWS), simd.broadcast(offsets[s], ROWS)
        for column in range(width):
            x = simd.load(tile, column, ROWS)
            a = _add_term(a, x, slopes[p, column], scoring)
            b = _add_term(b, x, slopes[q, column], scoring)
            c = _add_term(c, x, slopes[r, column], scoring)
            d = _add_term(d, x, slopes[s, column], scoring)
        if run:
            a, b = a + simd.load(scores, i, ROWS), b + simd.load(scores, i + 1, ROWS)
            c, d = c + simd.load(scores, i + 2, ROWS), d + simd.load(scores, i + 3, ROWS)
        simd.store(scores, i, a)
        simd.store(scores, i + 1, b)
        simd.store(scores, i + 2, c)
        simd.store(scores, i + 3, d)
        best = simd.minimum(simd.minimum(simd.minimum(simd.minimum(best, a), b), c), d)
    return best


@inline
def _add_term(total: Simd, x: Simd, slope: np.float32, scoring: Scoring) -> Simd:
    """Add a column's part of the score. The slope is ``-w``, and a missing cell adds no gap."""
    if scoring.by_gaps:
        return add_gap(total, simd.where(simd.not_nan(x), x + slope, 0.0), scoring.metric)
    return simd.fma(x, slope, total)


@inline
def cut_off(best: Simd, sizes: Simd, width: int, metric: int, by_gaps: bool) -> Simd:
    """Find the score above which a node is surely farther than the node that scored `best`.

    A score is off by at most ``steps · 2⁻²⁴ · (|w|²/2 + |x||w|)``, for the roundings on the way
    to it, or ``by_gaps`` by ``steps · 2⁻²³ · (size + score)``. Two scores are compared,
    and half as much again covers the rounding of this bound.
    """
    length = simd.sqrt(sizes)
    if metric == COSINE:
        magnitude = length
    elif by_gaps:
        magnitude = 2.0 * (sizes + best)
    else:
        # No rival's |w| is above this, so a far outlier among the nodes does not widen the bound.
        longest = length + simd.sqrt(simd.maximum(sizes + 2.0 * best, 0.0))
        magnitude = longest * (0.5 * longest + length)
    steps = min(width, RUN) + width // RUN + 3
    return best + magnitude * (3 * steps * 2.0**-24)


@inline
def sole_candidates(screen: Screen, n_nodes: int, limit: Simd) -> int:
    """Put in ``chosen`` the position of the one node that scores within each row's limit.

    Where there are several, it is 0. Those lanes are returned, as bits.
    """
    # Each node adds its position and a mark, so that a sum with one mark is a position.
    total = simd.broadcast(np.float32(0), ROWS)
    for i in range(n_nodes):
        total = simd.where(simd.load(screen.scores, i, ROWS) > limit, total, total + (i + _MARK))
    are_several = total >= 2 * _MARK
    simd.store(screen.chosen, 0, simd.where(are_several, 0, total - _MARK))
    return simd.bits(are_several)


@inline
def drop_chosen(screen: Screen, n_rows: int, n_nodes: int) -> Simd:
    """Take each row's ``chosen`` node out of its scores, and return the best of the others."""
    for lane in range(n_rows):
        screen.scores[np.uint32(screen.chosen[lane]), lane] = np.inf
    best = simd.broadcast(np.float32(np.inf), ROWS)
    for i in range(n_nodes):
        best = simd.minimum(best, simd.load(screen.scores, i, ROWS))
    return best
