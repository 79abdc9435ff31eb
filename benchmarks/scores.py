"""The errors of any library's prototypes, by brute force in float64."""

import numpy as np


def _squared_distances(rows, prototypes):
    rows, prototypes = np.asarray(rows, np.float64), np.asarray(prototypes, np.float64)
    lengths = (prototypes**2).sum(axis=1)
    for at in range(0, len(rows), 256):
        block = rows[at : at + 256]
        yield (block**2).sum(axis=1)[:, None] - 2 * block @ prototypes.T + lengths


def quantization_error(rows, prototypes):
    """The mean distance from a row to its nearest prototype."""
    least = np.concatenate([block.min(axis=1) for block in _squared_distances(rows, prototypes)])
    return float(np.sqrt(np.maximum(least, 0)).mean())


def topographic_error(rows, prototypes, shape):
    """The share of rows whose two nearest nodes do not touch, by a side or by a corner."""
    blocks = _squared_distances(rows, prototypes)
    pairs = np.concatenate([np.argsort(block, kind="stable")[:, :2] for block in blocks])
    places = np.array(np.unravel_index(pairs, shape))
    return float((np.abs(places[..., 0] - places[..., 1]).max(axis=0) > 1).mean())
