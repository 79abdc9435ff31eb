"""The p-distance between aligned sequences, with 64 columns in each machine word."""

import numpy as np

from graphsom.kernels.compiler import kernel
from graphsom.kernels.simd import count_bits

# The targets that one sweep covers, few enough for their words to stay in the cache.
_TILE = 128


@kernel
def differing_shares(rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Of the columns where both sequences have a residue, the share that differ; NaN if none.

    Both arrays are uint64 ``(words, planes, sequences)``. Plane 0 marks the columns that have a
    residue, and the others are the bits of its code.
    """
    n_words, n_planes, n_rows = rows.shape
    n_targets = targets.shape[2]
    shares = np.empty((n_rows, n_targets))
    unequal = np.empty(_TILE, np.uint64)
    n_differing = np.empty(_TILE, np.uint64)
    n_compared = np.empty(_TILE, np.uint64)
    for first in range(0, n_targets, _TILE):
        width = min(_TILE, n_targets - first)
        tile = np.ascontiguousarray(targets[:, :, first : first + width])
        for row in range(n_rows):
            n_differing[:] = 0
            n_compared[:] = 0
            for word in range(n_words):
                unequal[:] = 0
                for plane in range(1, n_planes):
                    bits = rows[word, plane, row]
                    for lane in range(width):
                        unequal[lane] |= bits ^ tile[word, plane, lane]
                present = rows[word, 0, row]
                for lane in range(width):
                    both = present & tile[word, 0, lane]
                    n_compared[lane] += count_bits(both)
                    n_differing[lane] += count_bits(both & unequal[lane])
            for lane in range(width):
                shares[row, first + lane] = n_differing[lane] / n_compared[lane]
    return shares
