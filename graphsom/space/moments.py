"""The mean and spread of each column, in one pass over the partitions."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from graphsom.data.dataset import Block, Dataset
from graphsom.errors import InputError
from graphsom.kernels.sums import power_sums


@dataclass(frozen=True)
class Moments:
    """By column, over the cells that are present: weight, mean and sum of squared deviations."""

    mass: np.ndarray
    mean: np.ndarray
    scatter: np.ndarray

    @property
    def deviation(self) -> np.ndarray:
        """The standard deviation; zero for a column that varies only by rounding."""
        deviation = np.sqrt(self.scatter / self.mass)
        return np.where(deviation > 1e-13 * np.abs(self.mean), deviation, 0.0)


def column_moments(data: Dataset) -> Moments:
    """The weighted moments of every column."""
    moments = data.blocks.map(_block_moments).reduce(_pooled)
    if not moments.mass.all():
        empty = int(np.argmin(moments.mass))
        name = repr(data.columns[empty]) if data.columns else empty
        raise InputError(f"column {name} has no values to learn from; leave it out")
    return moments


def _block_moments(block: Block) -> Moments:
    weights = np.ones(len(block)) if block.weights is None else block.weights
    if not isinstance(block.values, np.ndarray):
        return _sparse_moments(block, weights)
    # Shifting by a row first keeps the sums exact for a constant column far from zero.
    origin = np.nan_to_num(block.values[weights.argmax()]).astype(np.float64)
    mass, offsets, _ = power_sums(block.values, weights, origin)
    mean = origin + _ratio(offsets, mass)
    return Moments(mass, mean, power_sums(block.values, weights, mean)[2])


def _sparse_moments(block: Block, weights: np.ndarray) -> Moments:
    cells = block.values.tocoo()
    cell_weights = weights[cells.row]

    def by_column(terms: np.ndarray) -> np.ndarray:
        return np.bincount(cells.col, cell_weights * terms, minlength=cells.shape[1])

    mass = np.full(cells.shape[1], weights.sum())
    mean = _ratio(by_column(cells.data), mass)
    zeros = np.maximum(mass - by_column(np.ones(cells.nnz)), 0)
    return Moments(mass, mean, by_column((cells.data - mean[cells.col]) ** 2) + zeros * mean**2)


def _pooled(first: Moments, second: Moments) -> Moments:
    """Chan, Golub and LeVeque's update, which does not cancel far from the origin."""
    mass = first.mass + second.mass
    share = _ratio(second.mass, mass)
    shift = second.mean - first.mean
    scatter = first.scatter + second.scatter + shift**2 * first.mass * share
    return Moments(mass, first.mean + shift * share, scatter)


def _ratio(amount: np.ndarray, mass: np.ndarray) -> np.ndarray:
    return np.divide(amount, mass, out=np.zeros(len(mass)), where=mass > 0)
