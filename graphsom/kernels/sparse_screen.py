"""A float32 screen for sparse rows, which leaves each the few nodes that can be its nearest."""

import numpy as np
from scipy.sparse import csr_array

from graphsom.kernels.arrays import aligned, readonly
from graphsom.kernels.compiler import lean_kernel
from graphsom.kernels.lanes import fma, load, splat, store
from graphsom.kernels.pairs import COSINE

_NODES = 32


class SparseScreen:
    """Scores nodes as the dense screen does.

    ``scale`` is the `safe_scale` of the rows and the prototypes. Whatever overflows or is NaN gives
    a bound that excludes nothing.
    """

    def __init__(self, prototypes: np.ndarray, metric: int, scale: float) -> None:
        self.scale = scale * 2.0**-490  # No cell is then above 1.
        scaled = prototypes * self.scale
        lengths = np.sqrt(np.vecdot(scaled, scaled))
        if metric == COSINE:
            with np.errstate(all="ignore"):
                scaled /= np.where(lengths > 1e-140, lengths, np.nan)[:, None]
        self.lengths = np.ones(len(lengths)) if metric == COSINE else lengths
        self.offsets = 0 * lengths if metric == COSINE else lengths**2 / 2
        filled = np.pad(scaled.astype(np.float32), ((0, -len(scaled) % _NODES), (0, 0)))
        self.panels = aligned((len(filled) // _NODES, filled.shape[1], _NODES), np.float32)
        self.panels[:] = filled.reshape(-1, _NODES, filled.shape[1]).transpose(0, 2, 1)

    def rivals(self, rows: csr_array, ranks: int) -> np.ndarray:
        """Which nodes can be among each row's nearest so many."""
        cells, n_cells = rows.data.astype(np.float64) * self.scale, np.diff(rows.indptr)
        products = np.empty((len(n_cells), len(self.panels) * _NODES), np.float32)
        layout = readonly(rows.indptr, np.int64), readonly(rows.indices, np.uint32)
        _multiply(*layout, cells.astype(np.float32), self.panels, products)
        scores = self.offsets - products[:, : len(self.offsets)]
        length = np.sqrt(
            np.bincount(np.repeat(np.arange(len(scores)), n_cells), cells**2, len(scores))
        )
        # The roundings of the product; those of the search in float64; and what underflowed.
        longest = self.lengths.max()
        error = (n_cells + 3) * 2.0**-23 * length * longest + 1e-9 * (length + longest) ** 2 + 1e-30
        to_beat = scores.min(axis=1) if ranks == 1 else np.sort(scores)[:, ranks - 1]
        return ~(scores > (to_beat + 2 * error)[:, None])


@lean_kernel
def _multiply(
    indptr: np.ndarray,
    columns: np.ndarray,
    cells: np.ndarray,
    panels: np.ndarray,
    products: np.ndarray,
) -> None:
    """One panel of nodes at a time, so that it stays in the cache for all the rows."""
    for p in range(len(panels)):
        panel = panels[p]
        for row in range(len(products)):
            total = splat(np.float32(0), _NODES)
            for i in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                total = fma(load(panel, columns[i], _NODES), cells[i], total)
            store(products, (row, p * _NODES), total)
