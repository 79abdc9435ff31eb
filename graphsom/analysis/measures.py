"""How well a map fits data, and how well its edges follow the data's neighbourhoods.

Where a row is equally near to several nodes, each measure is its mean over the tied choices.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from graphsom.analysis import graphs
from graphsom.analysis.inputs import Model, as_map
from graphsom.analysis.ranks import default_rank_scores
from graphsom.data.dataset import NO_NODE, Block, Dataset
from graphsom.data.labels import count_hits
from graphsom.data.sequences import Sequences
from graphsom.engine import Partitions, add
from graphsom.errors import InputError
from graphsom.io.reading import read
from graphsom.map.map import Map
from graphsom.metrics.graphs import pair_distances
from graphsom.settings import POSITIVE, RandomState, check
from graphsom.space import ties
from graphsom.space.lattice import Lattice
from graphsom.space.prototypes import Prototypes
from graphsom.space.transform import column_moments
from graphsom.space.vectors import sums_by_bmu
from graphsom.topologies import count_pairs
from graphsom.typing import DataLike

_ROUTES_IN_A_TASK = 1024


def quality(
    model: Model, data: DataLike, *, sigma: float = 1.0, random_state: RandomState = 0
) -> pd.Series:
    """All the measures of a map's quality on some data.

    Parameters
    ----------
    sigma
        That of `distortion`.
    random_state
        That of `trustworthiness` and `continuity`.

    Returns
    -------
    Series
        By name: `quantization_error`, `topographic_error`, `distortion`, `kaski_lagus`,
        `trustworthiness`, `continuity`, the number of `dead_nodes` and of `tied_rows`, and for
        sequences the ``path_error`` of `Map.encode`. Trustworthiness and continuity are NaN if
        there are under three rows, or if a precomputed table lacks the dissimilarities among its
        rows.

    Examples
    --------
    >>> twisted = Map.from_prototypes([[0.0], [9.0], [2.0]])
    >>> quality(twisted, [[0.5], [8.0]]).iloc[:2].to_dict()
    {'quantization_error': 0.75, 'topographic_error': 0.5}
    """
    som = as_map(model)
    data = read(data, som.schema)
    prepared = som.prepare(data).kept()
    check("sigma", sigma, POSITIVE)
    error, bmus = som.codebook.mean_error(prepared), _Bmus(som, prepared, sigma)
    by_ranks = default_rank_scores(som, data, prepared, random_state)
    measures = {
        "quantization_error": error,
        "topographic_error": bmus.topographic_error(),
        "distortion": bmus.distortion(),
        "kaski_lagus": error + bmus.mean_path_length(),
        **dict(zip(("trustworthiness", "continuity"), by_ranks, strict=True)),
        "dead_nodes": np.count_nonzero(bmus.hits == 0),
        "tied_rows": bmus.n_tied,
    }
    if isinstance(prepared, Sequences):
        measures["path_error"] = som.encode(data).error
    return pd.Series(measures, name="quality").rename_axis("measure")


def quantization_error(model: Model, data: DataLike) -> float:
    """The mean distance from a row to the prototype of its best matching unit (BMU).

    Returns
    -------
    float
        In the map's metric and units.
    """
    som = as_map(model)
    return som.codebook.mean_error(som.prepare(data))


def topographic_error(model: Model, data: DataLike) -> float:
    """The share of rows whose two best matching units are joined by no edge, in either direction.

    On a square lattice, a diagonal is no edge. ``rewire("lattice", radius=1.5)`` makes it one.

    Returns
    -------
    float
        From 0, the best, to 1. Every row counts once, whatever its weight.

    References
    ----------
    K. Kiviluoto, "Topology preservation in self-organizing maps", ICNN, 1996.
    """
    som = as_map(model)
    return _Bmus(som, som.prepare(data)).topographic_error()


def kaski_lagus(model: Model, data: DataLike) -> float:
    """The mean length of the way from a row to its nearest prototype and on to the second nearest.

    The second leg is the shortest along the edges, in either direction. Where those leave the
    map in pieces, the lattice joins the pieces.

    Returns
    -------
    float
        In the map's units, and never under the `quantization_error`. Less is better.

    References
    ----------
    S. Kaski and K. Lagus, "Comparing self-organizing maps", ICANN, 1996.
    """
    som = as_map(model)
    prepared = som.prepare(data).kept()
    return som.codebook.mean_error(prepared) + _Bmus(som, prepared).mean_path_length()


def distortion(model: Model, data: DataLike, sigma: float = 1.0) -> float:
    """The mean over rows x of ``Σ h(c, j) · d(x, w[j])²``, summed over all nodes j.

    c is the row's BMU, and h is ``exp(-g² / 2σ²)`` at lattice distance g.

    Parameters
    ----------
    sigma
        σ, in lattice steps.

    Returns
    -------
    float
        In the map's units, squared. h does not sum to one, so the result grows with σ.
    """
    som = as_map(model)
    check("sigma", sigma, POSITIVE)
    return _Bmus(som, som.prepare(data).kept(), sigma).distortion()


def tied_rows(model: Model, data: DataLike) -> int:
    """The number of rows, frames or items that have no single best matching unit.

    ``predict`` and `hits` give such a row to the first of its nearest nodes, so its place on the
    map says little.

    Examples
    --------
    >>> tied_rows(Map.from_prototypes([[0.0], [2.0]]), [[0.5], [1.0], [3.0]])
    1
    """
    som = as_map(model)
    return _Bmus(som, som.prepare(data)).n_tied


def fit_measures(som: Map, rows: Dataset, squared_error: float | None = None) -> dict[str, float]:
    """The quantization and topographic error of prepared rows, and the variance explained.

    The last is one less the mean ``squared_error``, by default that of these rows, over their total
    variance. Only a map of vectors with the Euclidean metric has it, and the others get NaN.
    """
    explained = np.nan
    if som.codebook.column_names and som.vector_codebook.metric == "euclidean":
        if squared_error is None:
            squares = rows.blocks.map(sums_by_bmu, som.codebook, False).reduce(add)[1]
            squared_error = squares.sum() / rows.n_rows
        with suppress(InputError, ZeroDivisionError):  # A column is empty, or all are constant.
            unweighted = replace(rows, blocks=rows.blocks.map(_without_weights))
            variance = float(column_moments(unweighted).scatter.sum()) / rows.n_rows
            explained = 1 - float(squared_error) / variance
    return {
        "quantization_error": som.codebook.mean_error(rows),
        "topographic_error": _Bmus(som, rows).topographic_error(),
        "explained_variance": explained,
    }


def _without_weights(block: Block) -> Block:
    return replace(block, weights=None)


class _Bmus:
    """The best and second best matching units of prepared rows, and the measures that need them.

    They are counted in one pass. Only `distortion` needs the ``sigma``.

    Attributes
    ----------
    pairs
        How many rows have each pair of nodes as their nearest and their second nearest. A tied
        row is shared among its pairs.
    hits, n_tied
        The `hits` and the `tied_rows`.
    added_distortion
        What sharing the tied rows adds to the total distortion of giving each to its first node.
    """

    def __init__(self, som: Map, rows: Dataset, sigma: float = 0) -> None:
        self.som, self.rows, self.sigma = som, rows, sigma
        counts = csr_array([[rows.n_rows]]), np.array([rows.n_rows]), 0, 0.0
        if len(som) > 1:  # A single node is its own second best.
            counts = rows.blocks.map(_bmus_in_block, som.codebook, som.lattice, sigma).reduce(add)
        self.pairs, self.hits, self.n_tied, self.added_distortion = counts
        if not self.hits.any():
            raise InputError("no row of the data has a value")

    def topographic_error(self) -> float:
        apart = self.pairs - self.pairs * self.som.edges.adjacency()
        return float(apart.sum() / self.pairs.sum())

    def mean_path_length(self) -> float:
        pairs, ways = self.pairs.tocoo(), graphs.undirected_lengths(self.som)
        runs = range(_ROUTES_IN_A_TASK, pairs.nnz, _ROUTES_IN_A_TASK)
        ends: Partitions[np.ndarray] = Partitions(np.split(np.stack(pairs.coords), runs, axis=1))
        lengths = np.concatenate(ends.map(pair_distances, ways).gather())
        return float(np.average(lengths, weights=pairs.data))

    def distortion(self) -> float:
        by_first_nodes = self.som.codebook.distortion(self.rows, self.som.lattice, self.sigma)
        return by_first_nodes + self.added_distortion / int(self.hits.sum())


def _bmus_in_block(
    block: Block, codebook: Prototypes, lattice: Lattice, sigma: float
) -> tuple[csr_array, np.ndarray, int, float]:
    pairs = codebook.two_nearest(block)
    doubtful = ties.may_tie(block, codebook, pairs) & (pairs[:, 0] != NO_NODE)
    first, second = pairs[~doubtful].T
    pair_counts, n_tied, added = count_pairs(first, second, len(codebook)), 0, 0.0
    for rows, distances in ties.distance_tables(block, codebook, np.flatnonzero(doubtful)):
        pair_counts = pair_counts + ties.rival_shares(distances, np.ones(len(rows)))
        nearest = ties.nearest_nodes(distances)
        tied = np.flatnonzero(np.count_nonzero(nearest, axis=1) > 1)
        n_tied += len(tied)
        if sigma and len(tied):
            moved = nearest[tied] / nearest[tied].sum(axis=1, keepdims=True)
            moved[np.arange(len(tied)), pairs[rows[tied], 0]] -= 1
            added += float(np.vdot(lattice.smooth(moved.T, sigma).T, np.square(distances[tied])))
    return pair_counts, count_hits(pairs[:, 0], len(codebook)), n_tied, added
