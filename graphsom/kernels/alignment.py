"""The p-distance between aligned sequences, with 64 columns in each machine word."""

import numpy as np

from graphsom.kernels.compiler import kernel
from graphsom.kernels.simd import count_bits

Planes = tuple[np.ndarray, ...]
"""Sequences as uint64 ``(words, sequences)`` arrays.

The first marks the columns that have a residue, and the others are the bits of its code. As a
tuple, their number is known to the compiler, which can then take several targets at once.
"""


@kernel
def differing_shares(rows: Planes, targets: Planes) -> np.ndarray:
    """Of the columns where both sequences have a residue, the share that differ; NaN if none."""
    (n_words, n_rows), n_targets = rows[0].shape, targets[0].shape[1]
    shares = np.empty((n_rows, n_targets))
    for row in range(n_rows):
        n_differing, n_compared = np.zeros(n_targets, np.uint32), np.zeros(n_targets, np.uint32)
        for word in range(n_words):
            for target in range(n_targets):
                both, unequal = rows[0][word, row] & targets[0][word, target], np.uint64(0)
                for plane in range(1, len(rows)):
                    unequal |= rows[plane][word, row] ^ targets[plane][word, target]
                n_compared[target] += count_bits(both)
                n_differing[target] += count_bits(both & unequal)
        np.divide(n_differing, n_compared, shares[row])
    return shares
