"""How well a map fits data, and how well its edges follow the data's neighbourhoods."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from graphsom.analysis import graphs
from graphsom.analysis.inputs import as_map
from graphsom.analysis.ranks import default_rank_scores
from graphsom.data.dataset import Block, Dataset
from graphsom.data.sequences import Sequences
from graphsom.engine import Partitions, add
from graphsom.errors import InputError
from graphsom.kernels.arrays import readonly
from graphsom.kernels.routes import route_lengths
from graphsom.map.map import Map
from graphsom.space import metrics
from graphsom.space.lattice import Lattice, node_blocks
from graphsom.space.prototypes import Prototypes, mean_error
from graphsom.space.vectors import VectorPrototypes
from graphsom.topologies import count_pairs
from graphsom.training.neighbourhood import kernel, smooth

_ROUTES_IN_A_TASK = 1024


def quality(model: Any, data: Any, *, sigma: float = 1.0, random_state: Any = 0) -> pd.Series:
    """All the measures of a map's quality on some data, by name.

    They are `quantization_error`, `topographic_error`, `distortion`, `kaski_lagus`,
    `trustworthiness`, `continuity`, the number of `dead_nodes`, and for sequences the
    ``path_error`` of `Map.encode`. Trustworthiness and continuity are missing if there are
    under three rows, or if a precomputed table lacks the dissimilarities among its rows.

    Examples
    --------
    >>> twisted = Map.from_prototypes([[0.0], [9.0], [2.0]])
    >>> quality(twisted, [[0.5], [8.0]]).iloc[:2].to_dict()
    {'quantization_error': 0.75, 'topographic_error': 0.5}
    """
    som = as_map(model)
    data = som.read(data)
    prepared = som.prepare(data).kept()
    distorted = _distortion(som, prepared, sigma)
    error, rivals = mean_error(prepared, som.codebook), _rivals(som, prepared)
    measures = {
        "quantization_error": error,
        "topographic_error": _share_apart(som, rivals),
        "distortion": distorted,
        "kaski_lagus": error + _mean_route(som, rivals),
        **default_rank_scores(som, data, prepared, random_state)._asdict(),
        "dead_nodes": np.count_nonzero(rivals.sum(axis=1) == 0),
    }
    if isinstance(prepared, Sequences):
        measures["path_error"] = som.encode(data).error
    return pd.Series(measures, name="quality").rename_axis("measure")


def quantization_error(model: Any, data: Any) -> float:
    """The mean distance from a row to its nearest prototype, in the map's metric and units."""
    som = as_map(model)
    return mean_error(som.prepare(data), som.codebook)


def topographic_error(model: Any, data: Any) -> float:
    """The share of rows whose two nearest nodes have no edge between them, in either direction.

    On a square lattice, a diagonal is no edge. ``rewire("lattice", radius=1.5)`` makes it one.

    References
    ----------
    K. Kiviluoto, "Topology preservation in self-organizing maps", ICNN, 1996.
    """
    som = as_map(model)
    return _share_apart(som, _rivals(som, som.prepare(data)))


def kaski_lagus(model: Any, data: Any) -> float:
    """The mean length of the way from a row to its nearest prototype and on to the second nearest.

    The second leg is the shortest along the edges, in either direction. Where those leave the
    map in pieces, the lattice joins the pieces.

    References
    ----------
    S. Kaski and K. Lagus, "Comparing self-organizing maps", ICANN, 1996.
    """
    som = as_map(model)
    prepared = som.prepare(data).kept()
    return mean_error(prepared, som.codebook) + _mean_route(som, _rivals(som, prepared))


def distortion(model: Any, data: Any, sigma: float = 1.0) -> float:
    """The mean over rows x of ``Σ h(c, j) · d(x, w[j])²``, summed over all nodes j.

    c is the row's nearest node, and h the Gaussian neighbourhood of width ``sigma`` on the
    lattice.
    """
    som = as_map(model)
    return _distortion(som, som.prepare(data), sigma)


def _rivals(som: Map, data: Dataset) -> csr_array:
    """How many rows have each pair of nodes as their nearest and their second nearest."""
    if len(som) == 1:
        return csr_array([[data.n_rows]])
    return data.blocks.map(_rivals_in_block, som.codebook).reduce(add)


def _rivals_in_block(block: Block, codebook: Prototypes) -> csr_array:
    first, second = codebook.two_nearest(block).T
    return count_pairs(first, second, len(codebook))


def _share_apart(som: Map, rivals: csr_array) -> float:
    return float((rivals.sum() - (rivals * graphs.adjacency(som)).sum()) / rivals.sum())


def _mean_route(som: Map, rivals: csr_array) -> float:
    pairs = rivals.tocoo()
    runs = range(_ROUTES_IN_A_TASK, pairs.nnz, _ROUTES_IN_A_TASK)
    ends: Partitions[np.ndarray] = Partitions(np.split(np.stack(pairs.coords), runs, axis=1))
    lengths = np.concatenate(ends.map(_routes, graphs.undirected_lengths(som)).gather())
    return float(np.average(lengths, weights=pairs.data))


def _routes(ends: np.ndarray, undirected_lengths: csr_array) -> np.ndarray:
    indptr, neighbours = (
        readonly(undirected_lengths.indptr, np.int64),
        readonly(undirected_lengths.indices, np.int64),
    )
    lengths = readonly(undirected_lengths.data, np.float64)
    return route_lengths(indptr, neighbours, lengths, *readonly(ends, np.int64))


def _distortion(som: Map, data: Dataset, sigma: float) -> float:
    if not 0 < sigma < np.inf:
        raise InputError(f"sigma must be a number above 0, not {sigma!r}")
    codebook = som.codebook
    if isinstance(codebook, VectorPrototypes) and codebook.metric == "euclidean":
        return _euclidean_distortion(som.lattice, codebook, data, sigma) / data.n_rows
    return (
        data.blocks.map(_block_distortion, som.lattice, codebook, sigma).reduce(add) / data.n_rows
    )


def _block_distortion(block: Block, lattice: Lattice, codebook: Prototypes, sigma: float) -> float:
    winners, _ = codebook.nearest(block)
    # Rows with the same winner share a neighbourhood, which is dearer than their distances.
    by_winner, total = np.argsort(winners), 0.0
    for run in node_blocks(len(block), 4 * len(lattice)):
        rows = by_winner[run]
        squares = np.square(codebook.distances(replace(block, values=block.values[rows])))
        nodes, firsts = np.unique(winners[rows], return_index=True)
        total += np.vdot(kernel(lattice.distances(nodes), sigma), np.add.reduceat(squares, firsts))
    return float(total)


def _euclidean_distortion(
    lattice: Lattice, codebook: VectorPrototypes, data: Dataset, sigma: float
) -> float:
    """The same sum from sums by node: ``|x − w|² = |x − c|² + 2 (x − c)·(c − w) + |c − w|²``."""
    squares, sums, mass = data.blocks.map(_sums_by_winner, codebook).reduce(add)
    offsets = sums - mass * codebook.vectors
    vectors = codebook.vectors - codebook.vectors.mean(axis=0)
    reach, first, second = (
        smooth(lattice, power, sigma) for power in (np.ones((len(lattice), 1)), vectors, vectors**2)
    )
    crossed = 2 * offsets * (reach * vectors - first)
    between = mass * (reach * vectors**2 - 2 * vectors * first + second)
    return max(0.0, float(squares @ reach[:, 0] + crossed.sum() + between.sum()))


def _sums_by_winner(block: Block, codebook: VectorPrototypes) -> tuple[np.ndarray, ...]:
    winners, errors = codebook.nearest(block)
    sums = metrics.sums_by_node(block.values, winners, len(codebook), block.has_missing, None)
    return np.bincount(winners, errors**2, len(codebook)), *sums
