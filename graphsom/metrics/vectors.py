"""Distances between rows and prototypes, and the passes over rows that are built on them.

Throughout, ``rows`` is a float32 or float64 array or a SciPy ``csr_array``, and ``prototypes``
is a float64 array. ``missing`` says that the rows may hold NaN; such cells are left out. The
cosine metric is ``1 - cos``, with a zero vector at distance 1 from everything.

A row with no value at all has `NO_NODE`, at the distance NaN. A row's result depends on that row
alone, never on the rows that come with it.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, Literal

import numpy as np

from graphsom.data.dataset import NO_NODE
from graphsom.kernels.arrays import readonly, scaled
from graphsom.kernels.nearest import Balls, enclose, enclose_with_holes, rank_nodes
from graphsom.kernels.nearest import Ranking as Ranking
from graphsom.kernels.online import Neighbourhood, pull_towards
from graphsom.kernels.pairs import COSINE, EUCLIDEAN, MANHATTAN, measure_pairs
from graphsom.kernels.panels import PANEL, DistanceTable, from_panels, safe_scale, to_panels
from graphsom.kernels.paths import Trellis as Trellis
from graphsom.kernels.shadows import Shadows
from graphsom.kernels.sparse_nearest import measure_sparse, rank_sparse
from graphsom.kernels.sums import dense_sums, sparse_sums

_CODES = {"euclidean": EUCLIDEAN, "cosine": COSINE, "manhattan": MANHATTAN}
VECTOR_METRICS = tuple(_CODES)
"""The metrics that have kernels, and so serve maps of vectors."""

# From this many nodes on, gathering the rows into balls pays even for a single search.
_MANY_NODES = 1000
# Rows of so many columns are searched by their shadows: even once, on a map of so many nodes.
_WIDE, _MANY_WIDE_NODES = 256, 150

Aid = Balls | Shadows | Literal[False] | None
"""False says that none pays for these rows, so that no search looks for one again."""


def distances(rows: Any, prototypes: np.ndarray, metric: str) -> np.ndarray:
    """The distance from every row to every prototype."""
    distance_table = DistanceTable(rows, prototypes, _CODES[metric])
    table = np.empty((rows.shape[0], len(prototypes)))
    for run in _runs(*table.shape):
        table[run] = distance_table.table(run)
    return table


def paired_distances(rows: Any, others: np.ndarray, metric: str) -> np.ndarray:
    """The distance from each row to the row of ``others`` with the same number."""
    return distances_to(rows, others, np.arange(len(others)), metric)


def nearest(
    rows: Any, prototypes: np.ndarray, metric: str, missing: bool, aid: Aid = None
) -> tuple[np.ndarray, np.ndarray]:
    """The nearest node of each row, with ties to the first, and the distance to it.

    The `search_aid` of the same rows saves time and changes no result.
    """
    nodes, lengths = ranked(rows, prototypes, metric, missing, 1, aid)
    return nodes[:, 0], lengths[:, 0]


def ranked(
    rows: Any,
    prototypes: np.ndarray,
    metric: str,
    missing: bool,
    ranks: int,
    aid: Aid = None,
) -> Ranking:
    """The nearest one, two or three nodes of each row. Any that is lacking is infinitely far."""
    many = _MANY_WIDE_NODES if rows.shape[1] >= _WIDE else _MANY_NODES
    if aid is None and ranks == 1 and len(prototypes) >= many:
        aid = search_aid(rows, metric, missing, len(prototypes))
    return _rank(rows, prototypes, metric, missing, ranks, (aid or None) if ranks == 1 else None)


def two_nearest(rows: Any, prototypes: np.ndarray, metric: str, missing: bool) -> np.ndarray:
    """The nearest and the second-nearest node of each row. A lone node is both."""
    return _rank(rows, prototypes, metric, missing, 2).nodes


def search_aid(rows: Any, metric: str, missing: bool, n_nodes: int) -> Aid:
    """What speeds up `nearest` on these rows, for any prototypes so many, if anything does."""
    if metric != "euclidean" or not isinstance(rows, np.ndarray):
        return None
    if missing:
        return enclose_with_holes(rows)
    if rows.shape[1] >= _WIDE and len(rows) >= 256 and (shadows := Shadows.of(rows, n_nodes)):
        return shadows
    return enclose(rows)


def sums_by_node(
    rows: Any, nodes: np.ndarray, n_nodes: int, missing: bool, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The weighted sum of each node's rows, and their weight: by column, if cells are missing."""
    add_up = dense_sums if isinstance(rows, np.ndarray) else sparse_sums
    weights = np.ones(len(nodes)) if weights is None else weights
    # A row without a node has no cell to add, wherever it goes.
    return add_up(rows, np.maximum(nodes, 0) if missing else nodes, n_nodes, missing, weights)


def online_steps(
    rows: Any,
    order: np.ndarray,
    prototypes: np.ndarray,
    metric: str,
    weights: np.ndarray | None,
    rates: np.ndarray,
    sigmas: np.ndarray,
    axes: np.ndarray,
    periods: np.ndarray,
    table: np.ndarray | None,
    bubble: bool,
) -> float:
    """Apply ``w += min(1, rate · weight · h) · (x - w)`` in place, for the rows in ``order``.

    ``h`` is ``exp(-g² / 2σ²)``, or ``g ≤ σ`` for a bubble. ``g²`` comes from the ``table`` if there
    is one, else from the nodes' positions on ``axes`` that wrap at ``periods``. The result is the
    weighted sum of the distances from the rows to their winners.
    """
    scale = safe_scale(rows, prototypes)
    panels = to_panels(prototypes, scale)
    table = readonly(np.empty((0, 0)) if table is None else table, np.float64)
    around = Neighbourhood(to_panels(axes), readonly(periods, np.float64), table, bool(bubble))
    weights = np.ones(len(order)) if weights is None else weights[order]
    rates, sigmas = readonly(rates * weights, np.float64), readonly(sigmas, np.float64)
    errors, spare = np.empty(len(order)), np.empty(PANEL)
    for run in _runs(len(order), rows.shape[1]):
        steps = scaled(rows[order[run]], scale), rates[run], sigmas[run]
        pull_towards(*steps, panels, _CODES[metric], scale, around, spare, errors[run])
    np.divide(from_panels(panels, len(prototypes)), scale, out=prototypes)
    return float((errors * weights).sum())


def cheapest_paths(
    frames: Any,
    starts: np.ndarray,
    prototypes: np.ndarray,
    metric: str,
    missing: bool,
    indptr: np.ndarray,
    predecessors: np.ndarray,
    edge_costs: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's node on the cheapest walk of its sequence, and its squared distance from it.

    A walk starts and ends anywhere, and costs its squared distances plus any ``edge_costs``.
    Sequence ``s`` is ``frames[starts[s]:starts[s + 1]]``. The edges into node ``b`` leave
    ``predecessors[indptr[b]:indptr[b + 1]]``, and none is listed twice. The walk goes on through a
    frame that has no value, whose distance is NaN.
    """
    gaps: Any = np.isnan(frames).all(axis=1) if missing and isinstance(frames, np.ndarray) else []
    if edge_costs is None and len(predecessors) == len(prototypes) ** 2 and not np.any(gaps):
        nodes, lengths = nearest(frames, prototypes, metric, missing)
        return nodes, np.square(lengths)
    distance_table = DistanceTable(frames, prototypes, _CODES[metric])
    # Without edge costs the unit is free, and this one keeps squares and their sums in range.
    gain = distance_table.scale * 2.0**-30 if edge_costs is None and metric != "cosine" else 1.0
    costs = partial(distance_table.squares, gain=gain)
    nodes = Trellis(indptr, predecessors, edge_costs).cheapest_paths(costs, starts)
    squares = np.square(distances_to(frames, prototypes, nodes, metric))
    squares[gaps] = np.nan
    return nodes, squares


def _runs(n_rows: int, width: int) -> Iterator[slice]:
    """Runs of rows, so short that a table of this width stays in the cache."""
    at_once = max(8, 2**16 // max(width, 1))
    return (slice(first, first + at_once) for first in range(0, n_rows, at_once))


def _rank(
    rows: Any,
    prototypes: np.ndarray,
    metric: str,
    missing: bool,
    ranks: int,
    aid: Balls | Shadows | None = None,
) -> Ranking:
    """Screen the rows that can be screened, and measure the others against every node."""
    is_sparse = not isinstance(rows, np.ndarray)
    if metric == "manhattan" and (is_sparse or not missing):
        return _rank_by_table(rows, prototypes, metric, ranks)
    if is_sparse:
        return rank_sparse(rows, prototypes, _CODES[metric], ranks)
    if isinstance(aid, Shadows):
        return aid.nearest(rows, prototypes) or rank_nodes(rows, prototypes, EUCLIDEAN)
    if not missing:
        return rank_nodes(rows, prototypes, _CODES[metric], ranks, aid)
    if metric == "euclidean":
        nodes, lengths = ranking = rank_nodes(rows, prototypes, EUCLIDEAN, ranks, aid, holes=True)
        at_zero = np.flatnonzero(lengths[:, 0] == 0)
        blank = at_zero[np.isnan(rows[at_zero]).all(axis=1)]
        nodes[blank], lengths[blank] = NO_NODE, np.nan
        return ranking
    n_missing = np.isnan(rows).sum(axis=1)
    holed, blank = n_missing > 0, n_missing == rows.shape[1]
    nodes, lengths = ranking = Ranking.blank(len(rows), ranks)
    nodes[holed], lengths[holed] = _rank_by_table(rows[holed], prototypes, metric, ranks)
    nodes[~holed], lengths[~holed] = _rank(rows[~holed], prototypes, metric, False, ranks)
    nodes[blank], lengths[blank] = NO_NODE, np.nan
    return ranking


def _rank_by_table(rows: Any, prototypes: np.ndarray, metric: str, ranks: int) -> Ranking:
    distance_table = DistanceTable(rows, prototypes, _CODES[metric])
    ranking = Ranking.blank(rows.shape[0], ranks)
    for run in _runs(rows.shape[0], len(prototypes)):
        table = distance_table.table(run)
        for rank in range(ranks):
            winners = np.arange(len(table)), table.argmin(axis=1)
            ranking.nodes[run, rank], ranking.distances[run, rank] = winners[1], table[winners]
            table[winners] = np.inf
    return ranking


def distances_to(rows: Any, prototypes: np.ndarray, nodes: np.ndarray, metric: str) -> np.ndarray:
    """The distance from each row to its node, or for ``(choices, rows)`` nodes to each choice."""
    prototypes, choices = readonly(prototypes, np.float64), np.atleast_2d(readonly(nodes, np.int32))
    lengths = np.empty(choices.shape)
    if isinstance(rows, np.ndarray):
        for run in _runs(*rows.shape):
            dense = readonly(rows[run], np.float64)
            for each, out in zip(choices[:, run], lengths[:, run], strict=True):
                measure_pairs(dense, prototypes, each, _CODES[metric], out)
    else:
        for each, out in zip(choices, lengths, strict=True):
            measure_sparse(rows, prototypes, each, _CODES[metric], out)
    return lengths.reshape(nodes.shape)
