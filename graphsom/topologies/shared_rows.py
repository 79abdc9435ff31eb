"""Edges between nodes that share rows: a connectivity graph like Taşdemir and Merényi's (2009)."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array

from graphsom.data.dataset import Block, Dataset
from graphsom.engine import add
from graphsom.space.prototypes import Prototypes
from graphsom.topologies.wiring import Context, Edges

# With fewer rows a node, moving the nodes changes many BMUs, and a second move pays.
_ROWS_A_NODE_TO_MOVE_ONCE = 40
# A row is wholly shared with another node once it lies this far along the way to it.
_SHARED_FROM = 0.2
# A node lies on its rows if they are few. With this many, half of their weight ignores their place.
_FEW_ROWS = 6
# Rows that repeat a few points are so many clusters. Among more points, they are rounded values,
# whose place between the nodes is not known.
_FEW_POINTS = 10


class SharedRows(NamedTuple):
    """The nodes at the means of their rows, the hits of each, and the rows that they share.

    ``counts[a, b]`` is the number of rows that are nearest to a, and have b second or third.
    In ``weights``, such a row counts less if it lies close to a. That tells a gap from a border
    even where a cluster has too few nodes for a row to find three in it.
    """

    means: Prototypes
    hits: np.ndarray
    counts: csr_array
    weights: csr_array


def build(context: Context, min_count: int = 1) -> Edges:
    """Join two nodes, both ways, if they share ``min_count`` rows, by weight and rounded."""
    weights = shared_rows(context.codebook, context.rows(), weighted=False).weights
    return Edges.counted((weights + weights.T).rint().astype(np.int64), min_count)


def shared_rows(codebook: Prototypes, data: Dataset, weighted: bool) -> SharedRows:
    """Count the rows that the nodes share. The rows' own weights are scaled to a mean of 1.

    The neighbourhood draws prototypes into the gaps between clusters. So nodes without hits are
    left out, and the others first move to the means of their rows.
    """
    moves = 2 if data.n_rows < _ROWS_A_NODE_TO_MOVE_ONCE * len(codebook) else 1
    means, hits = codebook.at_means(data, weighted, moves)
    counts = by_place = csr_array((len(codebook),) * 2)
    if len(occupied := np.flatnonzero(hits)) > 1:
        counts, by_place = data.blocks.map(_counts, means, occupied, weighted).reduce(add)
    scale = data.n_rows / (hits.sum() or 1) if weighted else 1
    doubt = _FEW_ROWS / (_FEW_ROWS + scale * counts.sum(axis=1) / 2)
    weights = diags_array(doubt) @ counts + diags_array(1 - doubt) @ by_place
    return SharedRows(means, scale * hits, scale * counts, scale * weights)


def _counts(
    block: Block, codebook: Prototypes, among: np.ndarray, weighted: bool
) -> tuple[csr_array, csr_array]:
    """The shared rows of each pair of nodes: as they are, and weighted by their places."""
    block, n_nodes = block.without_blank_rows(), len(codebook)
    nodes, distances = codebook.k_nearest(block, 3, among)
    keys = nodes[:, :1].astype(np.int64) * n_nodes + nodes[:, 1:]
    pairs, places = np.unique(keys, return_inverse=True)
    ends, places = np.divmod(pairs, n_nodes), places.reshape(keys.shape)
    lengths, power = codebook.between(*ends)[places], codebook.power_of_squares
    with np.errstate(all="ignore"):
        # By the law of cosines: 0 at the BMU, and 1/2 at the border with the other node.
        along = (
            1 + (distances[:, :1] / lengths) ** power - (distances[:, 1:] / lengths) ** power
        ) / 2
    shares = np.nan_to_num(np.clip(along / _SHARED_FROM, 0, 1), nan=1) ** 2
    if len(among) > _FEW_POINTS:
        shares[distances[:, :1] <= 1e-3 * lengths] = 1
    own = block.weights[:, None] if weighted and block.weights is not None else 1
    counts, by_place = (
        csr_array((np.bincount(places.ravel(), (own * each).ravel()), ends), (n_nodes,) * 2)
        for each in (np.ones(keys.shape), shares)
    )
    return counts, by_place
