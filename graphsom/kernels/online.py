"""Kohonen's online training rule, with a node in each SIMD lane."""

import math

import numpy as np

from graphsom.kernels.codebook_tiles import TILE_NODES, distances_to_tile
from graphsom.kernels.compiler import lean_kernel
from graphsom.kernels.simd import bits, fma, load, lowest_bit, minimum, reduce_min, store


@lean_kernel
def pull_towards(
    rows: np.ndarray,
    rates: np.ndarray,
    tiles: np.ndarray,
    metric: int,
    neighbourhood: tuple[np.ndarray, ...],
    pulls: np.ndarray,
) -> None:
    """Move the codebook towards each row in turn.

    The ``neighbourhood`` of nodes a and b is ``values[firsts[a] + seconds[b]]``. ``pulls`` is
    working memory, with a number for each lane of each tile.
    """
    values, firsts, seconds = neighbourhood
    for step in range(len(rows)):
        row, bmu, error = rows[step], 0, np.inf
        for tile in range(len(tiles)):
            distances = distances_to_tile(row, tiles[tile], metric, 1.0)
            least = reduce_min(distances)
            if least < error:
                bmu, error = tile * TILE_NODES + lowest_bit(bits(distances <= least)), least
        # The padding repeats the last node, and must move as it does.
        for lane in range(len(pulls)):
            pulls[lane] = values[firsts[bmu] + seconds[min(lane, len(seconds) - 1)]]

        for tile in range(len(tiles)):
            share = minimum(load(pulls, tile * TILE_NODES, TILE_NODES) * rates[step], 1.0)
            for column in range(len(row)):
                if not math.isnan(row[column]):
                    w = load(tiles, (tile, column), TILE_NODES)
                    store(tiles, (tile, column), fma(share, row[column] - w, w))
