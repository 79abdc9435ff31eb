"""Interpolation between the nodes of a map: normalized radial basis functions and a linear term."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array

from graphsom.data.dataset import Block, Dataset, dense
from graphsom.engine import Partitions, add, one_blas_thread, require_memory
from graphsom.errors import InputError
from graphsom.space.lattice import node_blocks
from graphsom.space.prototypes import Prototypes

_NEAREST = 8
_MAX_SLOPES = 1000
_PENALTIES = np.geomspace(1e-3, 1e3, 13)[:, None]
# Plain generalized cross-validation tends to too small a penalty, and a higher cost mends that.
_COST_OF_A_PARAMETER = 1.2


@dataclass(frozen=True)
class Interpolation:
    """The answer for a row x is ``Σ a[j] · (values[j] + (x - w[j]) · slopes)``.

    w[j] are the prototypes, and a[j] the shares of the eight nearest. The slopes are the same at
    every node. There are none on a map of items, or of more than 1,000 columns.
    """

    codebook: Prototypes
    values: np.ndarray
    slopes: np.ndarray

    @classmethod
    def fit(cls, codebook: Prototypes, data: Dataset, targets: np.ndarray) -> Interpolation:
        """Ridge regression on prepared data, with the penalty that cross-validates best."""
        n_nodes, size = len(codebook), len(codebook) + n_slopes(codebook)
        require_memory(64 * size**2, f"interpolating between {n_nodes:,} nodes", "use fewer")
        origin = np.nanmean(targets, axis=0)
        parts = data.blocks.zip(Partitions.split(targets - origin, data.block_rows))
        with one_blas_thread():
            n_rows, pairs, mixed, rest = parts.map(_products, codebook).reduce(add)
            products = np.block([[pairs.toarray(), mixed], [mixed.T, rest]])
            # The shares of a row sum to one, so their products with a column sum to its total.
            totals = products[:n_nodes].sum(axis=0)
            if not (weight := totals[:n_nodes].sum()):
                raise InputError("no row has both a value and a label")
            means = totals / weight
            solution = _ridge((products / weight - np.outer(means, means)) * n_rows, size, n_rows)
        places, unit = _standardized(codebook)
        values = solution[:n_nodes] + places @ solution[n_nodes:] - means[:size] @ solution
        return cls(codebook, values + means[size:] + origin, solution[n_nodes:] / unit)

    def of(self, block: Block) -> np.ndarray:
        """The answers for a prepared block. A row with no value at all gets the nodes' mean."""
        answers = np.tile(self.values.mean(axis=0), (len(block), 1))
        for rows, shares, offsets in _shares_and_offsets(block, self.codebook):
            answers[rows] = shares @ self.values + offsets @ self.slopes
        return answers


def n_slopes(codebook: Prototypes) -> int:
    """One for each column, unless there are too many for any."""
    return width if (width := len(codebook.column_names)) <= _MAX_SLOPES else 0


def _standardized(codebook: Prototypes) -> tuple[np.ndarray, float]:
    """The prototypes about their mean, in units of their typical distance from it; and that."""
    if not n_slopes(codebook):
        return np.empty((len(codebook), 0)), 1.0
    vectors = codebook.as_vectors().vectors
    unit = float(np.linalg.norm(vectors.std(axis=0))) or 1.0
    return (vectors - vectors.mean(axis=0)) / unit, unit


def _shares_and_offsets(
    block: Block, codebook: Prototypes
) -> Iterator[tuple[np.ndarray, csr_array, np.ndarray]]:
    """Runs of the rows that have a value, their nodes' shares, and their offsets from those."""
    present, n_nodes = np.delete(np.arange(len(block)), block.blank), len(codebook)
    for run in node_blocks(len(present), 4 * _NEAREST + block.values.shape[1]):
        some = block.take(present[run])
        nodes, near = codebook.k_nearest(some, _NEAREST + 1, np.arange(n_nodes))
        near = near.astype(np.float64)
        # A share falls to zero at the distance of the next node, so that answers have no jumps.
        reach = np.maximum(near.max(axis=1, keepdims=True), np.finfo(float).tiny)
        weights = np.square(1 - np.square(near / reach)) + 1e-30
        weights /= weights.sum(axis=1, keepdims=True)
        starts = nodes.shape[1] * np.arange(len(run) + 1)
        shares = csr_array((weights.ravel(), nodes.ravel(), starts), (len(run), n_nodes))
        offsets = np.empty((len(run), 0))
        if n_slopes(codebook):
            offsets = np.nan_to_num(dense(some.values) - shares @ codebook.as_vectors().vectors)
        yield present[run], shares, offsets


def _products(
    part: tuple[Block, np.ndarray], codebook: Prototypes
) -> tuple[int, csr_array, np.ndarray, np.ndarray]:
    """How many rows count, and the weighted products of their shares, places and targets.

    These are the shares times the shares, the shares times the rest, and the rest times the rest.
    """
    (block, targets), (places, unit), n = part, _standardized(codebook), len(codebook)
    weights = ~np.isnan(targets[:, 0]) * (1.0 if block.weights is None else block.weights)
    width = places.shape[1] + targets.shape[1]
    found = 0, csr_array((n, n)), np.zeros((n, width)), np.zeros((width, width))
    for rows, shares, offsets in _shares_and_offsets(block, codebook):
        rest = np.hstack([shares @ places + offsets / unit, np.nan_to_num(targets[rows])])
        own = weights[rows, None]
        products = shares.T @ (shares * own), shares.T @ (rest * own), rest.T @ (rest * own)
        found = add(found, (np.count_nonzero(own), *products))
    return found


def _ridge(scatter: np.ndarray, size: int, n_rows: int) -> np.ndarray:
    """From the scatter of ``size`` inputs and then the targets, the coefficients of the inputs.

    The penalty has the least generalized cross-validation error (Golub, Heath and Wahba, 1979).
    """
    spectrum, axes = eigh(scatter[:size, :size], driver="evd")
    spectrum, along = np.maximum(spectrum, 0), axes.T @ scatter[:size, size:]
    damped = spectrum + _PENALTIES
    explained = (np.square(along).sum(axis=1) * (damped + _PENALTIES) / damped**2).sum(axis=1)
    freedom = n_rows - 1 - _COST_OF_A_PARAMETER * (spectrum / damped).sum(axis=1)
    errors = (np.trace(scatter[size:, size:]) - explained) / np.maximum(freedom, 1e-9) ** 2
    return axes @ (along / damped[errors.argmin(), :, None])
