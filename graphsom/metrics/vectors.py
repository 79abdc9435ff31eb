"""Distances between rows and a codebook, and the passes over rows that are built on them.

Throughout, ``rows`` is a float32 or float64 array or a SciPy ``csr_array``, and ``prototypes``
is a float64 array. ``missing`` says that dense rows may hold NaN; such cells are left out. The
cosine metric is ``1 - cos``, with a zero vector at distance 1 from everything.

A row's best matching unit (BMU) is the node with the nearest prototype, and the first one in a tie.
A row with no value at all has `NO_NODE`, at the distance NaN. A row's result depends on that row
alone, never on the rows that come with it.
"""

from collections.abc import Iterator
from functools import partial
from typing import Literal

import numpy as np

from graphsom.data.dataset import NO_NODE, Block, dense
from graphsom.kernels.arrays import Matrix, readonly, scaled
from graphsom.kernels.codebook_tiles import DistanceTable, from_tiles, safe_scale, to_tiles
from graphsom.kernels.integer_screen import rank_wide
from graphsom.kernels.nearest import Balls, enclose, enclose_incomplete, rank_nodes
from graphsom.kernels.online import pull_towards
from graphsom.kernels.pairs import COSINE, EUCLIDEAN, MANHATTAN, measure_pairs
from graphsom.kernels.projection_bounds import ProjectionBounds
from graphsom.kernels.search import Ranking as Ranking
from graphsom.kernels.sparse_nearest import rank_sparse
from graphsom.kernels.sums import dense_sums, sparse_sums
from graphsom.kernels.viterbi import Trellis as Trellis

_CODES = {"euclidean": EUCLIDEAN, "cosine": COSINE, "manhattan": MANHATTAN}
VECTOR_METRICS = tuple(_CODES)
"""The metrics that have kernels, and so serve maps of vectors."""

# Rows of so many columns are wide, and are searched by projection bounds.
_WIDE = 256
# From so many columns on, rounding the rows to integers pays.
_INTEGER_SCREEN = 96
# From so many nodes on, an index of the rows pays even for a single search.
_MANY_NODES = 1000

SearchIndex = Balls | ProjectionBounds | Literal[False]
"""What speeds up the search for the BMUs of some rows. False says that nothing does."""


def distances(rows: Matrix, prototypes: np.ndarray, metric: str) -> np.ndarray:
    """The distance from every row to every prototype."""
    distance_table = DistanceTable(rows, prototypes, _CODES[metric])
    table = np.empty((rows.shape[0], len(prototypes)))
    for run in _runs(*table.shape):
        table[run] = distance_table.table(run)
    return table


def distances_to(
    rows: Matrix, prototypes: np.ndarray, nodes: np.ndarray, metric: str
) -> np.ndarray:
    """The distance from each row to its node, or for ``(choices, rows)`` nodes to each choice."""
    prototypes, choices = readonly(prototypes, np.float64), np.atleast_2d(readonly(nodes, np.int32))
    lengths = np.empty(choices.shape)
    for run in _runs(*rows.shape):
        some = readonly(dense(rows[run]), np.float64)
        for each, out in zip(choices[:, run], lengths[:, run], strict=True):
            measure_pairs(some, prototypes, each, _CODES[metric], out)
    return lengths.reshape(nodes.shape)


def paired_distances(rows: Matrix, others: np.ndarray, metric: str) -> np.ndarray:
    """The distance from each row to the row of ``others`` with the same number."""
    return distances_to(rows, others, np.arange(len(others)), metric)


def nearest(
    rows: Matrix, prototypes: np.ndarray, metric: str, missing: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The BMU of each row, and the distance to it."""
    nodes, lengths = ranked(rows, prototypes, metric, missing, 1)
    return nodes[:, 0], lengths[:, 0]


def search_index(rows: Matrix, metric: str, missing: bool, n_nodes: int) -> SearchIndex:
    """An index of these rows, for any codebook of this size. It changes no result."""
    if metric != "euclidean" or not isinstance(rows, np.ndarray):
        return False
    if missing:
        return enclose_incomplete(rows) or False
    is_wide = rows.shape[1] >= _WIDE and len(rows) >= 256
    return (is_wide and ProjectionBounds.of(rows, n_nodes)) or enclose(rows) or False


def ranked(
    rows: Matrix,
    prototypes: np.ndarray,
    metric: str,
    missing: bool,
    ranks: int,
    index: SearchIndex | None = None,
) -> Ranking:
    """The nearest ``ranks`` nodes of each row: its BMU, its second BMU and so on.

    On a map with fewer nodes, the spare ranks are infinitely far. If ``index`` is None, this
    makes one where that pays for a single search. Projection bounds find only the BMU.
    """
    code = _CODES[metric]
    if not isinstance(rows, np.ndarray):
        if code == MANHATTAN:
            return _rank_by_table(rows, prototypes, metric, ranks)
        return rank_sparse(rows, prototypes, code, ranks)
    if missing and code == COSINE:  # Each such row gives the prototypes other lengths.
        whole = ~np.isnan(rows).any(axis=1)
        nodes, lengths = ranking = Ranking.blank(len(rows), ranks)
        nodes[~whole], lengths[~whole] = _rank_by_table(rows[~whole], prototypes, metric, ranks)
        nodes[whole], lengths[whole] = ranked(rows[whole], prototypes, metric, False, ranks)
    else:
        is_wide = rows.shape[1] >= _WIDE
        if index is None and (ranks == 1 or not is_wide) and len(prototypes) >= _MANY_NODES:
            index = search_index(rows, metric, missing, len(prototypes))
        # The two searches of wide rows give None where they do not pay.
        found, balls = None, index if isinstance(index, Balls) else None
        if ranks == 1 and isinstance(index, ProjectionBounds):
            found = index.nearest(rows, prototypes)
        suits_integers = rows.shape[1] >= _INTEGER_SCREEN and not missing and code != MANHATTAN
        if suits_integers and not (found or balls):
            found = rank_wide(rows, prototypes, code, ranks)
        ranking = found or rank_nodes(rows, prototypes, code, ranks, balls, missing)
        nodes, lengths = ranking
    if missing:
        # A row without a value has come out at 0 from every node, or at 1 by the cosine metric.
        suspects = np.flatnonzero(lengths[:, 0] == (code == COSINE))
        blank = suspects[np.isnan(rows[suspects]).all(axis=1)]
        nodes[blank], lengths[blank] = NO_NODE, np.nan
    return ranking


def _rank_by_table(rows: Matrix, prototypes: np.ndarray, metric: str, ranks: int) -> Ranking:
    """Measure every node, a few rows at a time."""
    distance_table = DistanceTable(rows, prototypes, _CODES[metric])
    ranking = Ranking.blank(rows.shape[0], ranks)
    for run in _runs(rows.shape[0], len(prototypes)):
        table = distance_table.table(run)
        for rank in range(ranks):
            least = np.arange(len(table)), table.argmin(axis=1)
            ranking.nodes[run, rank], ranking.distances[run, rank] = least[1], table[least]
            table[least] = np.inf
    return ranking


def sums_by_node(
    rows: Matrix, nodes: np.ndarray, n_nodes: int, missing: bool, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The weighted sum of each node's rows, and their weight: by column, if cells are missing."""
    weights = np.ones(len(nodes)) if weights is None else weights
    if not isinstance(rows, np.ndarray):
        return sparse_sums(rows, nodes, n_nodes, weights)
    # A row without a node has no cell to add, wherever it goes.
    return dense_sums(rows, np.maximum(nodes, 0) if missing else nodes, n_nodes, missing, weights)


def online_steps(
    rows: Matrix,
    rates: np.ndarray,
    prototypes: np.ndarray,
    metric: str,
    neighbourhood: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> np.ndarray:
    """The prototypes after ``w += min(1, rate · h) · (x - w)`` for each row x in turn.

    The ``neighbourhood`` gives h, in the form of `Lattice.distance_table`.
    """
    scale = safe_scale(rows, prototypes)
    tiles = to_tiles(prototypes, scale)
    table = tuple(map(readonly, neighbourhood, (np.float64, np.uint64, np.uint64)))
    rates, pulls = readonly(rates, np.float64), np.empty(tiles[:, 0].size)
    for run in _runs(*rows.shape):
        pull_towards(scaled(rows[run], scale), rates[run], tiles, _CODES[metric], table, pulls)
    return from_tiles(tiles, len(prototypes)) / scale


def cheapest_paths(
    frames: Block, prototypes: np.ndarray, metric: str, trellis: Trellis
) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's node on the cheapest path of its sequence, and its squared distance from it.

    A path starts and ends anywhere, and costs its squared distances plus the costs of its edges.
    It goes on through a frame that has no value, whose distance is NaN.
    """
    assert frames.starts is not None
    if trellis.is_unconstrained and not len(frames.blank):
        nodes, lengths = nearest(frames.values, prototypes, metric, frames.has_missing)
        return nodes, np.square(lengths)
    table = DistanceTable(frames.values, prototypes, _CODES[metric])
    # Without edge costs the unit is free, and this one keeps squares and their sums in range.
    gain = 1.0 if trellis.has_costs or metric == "cosine" else table.scale * 2.0**-30
    nodes = trellis.cheapest_paths(partial(table.padded, gain=gain), frames.starts)
    squares = np.square(distances_to(frames.values, prototypes, nodes, metric))
    squares[frames.blank] = np.nan
    return nodes, squares


def _runs(n_rows: int, width: int) -> Iterator[slice]:
    """Runs of rows, so short that a table of this width stays in the cache."""
    at_once = max(8, 2**16 // max(width, 1))
    return (slice(first, first + at_once) for first in range(0, n_rows, at_once))
