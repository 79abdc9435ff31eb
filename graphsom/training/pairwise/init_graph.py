"""initGraph (Fiannaca, Rizzo, Urso and Gaglio): start a map from its most distant items."""

from __future__ import annotations

import igraph
import numpy as np

from graphsom.data.dataset import Block
from graphsom.data.dissimilarities import Dissimilarities
from graphsom.kernels.arrays import readonly
from graphsom.kernels.medians import elastic_layout, largest_pairs
from graphsom.space.lattice import RADIUS_SLACK, Lattice

# A layout thinner than this share of its length is a line, and its width is not stretched.
_FLAT = 0.02


def distant_items(matrix: Dissimilarities, k: int) -> np.ndarray:
    """Step 1: the items in the ``k`` largest dissimilarities, those of the largest first.

    Of tied pairs, the first in reading order are taken.
    """
    parts = matrix.blocks.map(_largest_pairs, k).gather()
    values, pairs = map(np.concatenate, zip(*parts, strict=True))
    ends = pairs[np.argsort(-values, kind="stable")[:k]].ravel().tolist()
    return np.array(list(dict.fromkeys(ends)) or [0])


def _largest_pairs(block: Block, k: int) -> tuple[np.ndarray, np.ndarray]:
    return largest_pairs(readonly(block.values), block.first_row, k)


def lay_out(wanted: np.ndarray) -> np.ndarray:
    """Step 2: plane coordinates whose distances fit a square matrix in mean square.

    The first two items, which are the most distant, lie about along the first axis.
    """
    unit = float(wanted.max()) or 1.0
    points = elastic_layout(np.divide(wanted, unit, dtype=np.float64).round(9)) * unit
    return np.stack([points.real, points.imag], axis=1)


def nodes_under(layout: np.ndarray, lattice: Lattice) -> np.ndarray:
    """Step 3: the node under each point when the layout is stretched over the longest sides.

    A point whose node is taken gets the nearest free one, or -1 if there is none.
    """
    positions = lattice.positions
    extents, sizes = np.ptp(positions, axis=0), np.ptp(layout, axis=0)
    shares = np.full((len(layout), len(extents)), 0.5)
    for axis, side in enumerate(np.argsort(-extents, kind="stable")[:2]):
        if sizes[axis] > _FLAT * sizes.max():
            shares[:, side] = (layout[:, axis] - layout[:, axis].min()) / sizes[axis]
    spots = positions.min(axis=0) + shares.round(6) * extents
    nodes = np.full(len(layout), -1)
    for point, spot in enumerate(spots[: len(lattice)]):
        squares = np.square(positions - spot).sum(axis=1)
        squares[nodes[:point]] = np.inf
        nodes[point] = squares.argmin()
    return nodes


def seed_map(
    medians: np.ndarray, items: np.ndarray, nodes: np.ndarray, lattice: Lattice
) -> np.ndarray:
    """Put each item on its node and that node's neighbours. The other nodes keep ``medians``."""
    items, nodes = items[nodes >= 0], nodes[nodes >= 0]
    distances = lattice.distances(nodes)
    return np.where(
        distances.min(axis=0) <= 1 + RADIUS_SLACK, items[distances.argmin(axis=0)], medians
    )


def as_graph(wanted: np.ndarray, layout: np.ndarray, **vertices: list) -> igraph.Graph:
    """The layout as a complete graph. Edges carry their ``dissimilarity`` and ``length``."""
    first, second = np.triu_indices(len(layout), 1)
    x, y = layout.T.tolist()
    return igraph.Graph(
        len(layout),
        list(zip(first.tolist(), second.tolist(), strict=True)),
        vertex_attrs={**vertices, "x": x, "y": y},
        edge_attrs={
            "dissimilarity": wanted[first, second].tolist(),
            "length": np.hypot(*(layout[first] - layout[second]).T).tolist(),
        },
    )
