"""What the maps on dissimilarities share: their training items, settings and sums by node."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np
from sklearn.utils import Tags

from graphsom.data.dataset import Dataset
from graphsom.data.dissimilarities import Dissimilarities
from graphsom.data.items import Items
from graphsom.data.schema import Schema
from graphsom.engine import require_memory
from graphsom.engine.sampling import fixed_sample
from graphsom.errors import InputError
from graphsom.io.reading import read
from graphsom.metrics.base import MetricFunction
from graphsom.metrics.matrix import sums_by_group
from graphsom.metrics.registry import ITEM_METRIC, items_schema, metric_for
from graphsom.settings import NONE, one_of, whole_number
from graphsom.space.lattice import Lattice, neighbourhood
from graphsom.space.references import PRECOMPUTED, MatrixColumns, MeasuredItems, References
from graphsom.space.scaling import ClassicalScaling, pivots
from graphsom.training.base import MapEstimator
from graphsom.training.epochs import SCHEDULE, schedule
from graphsom.training.shapes import LatticeSettings, make_lattice
from graphsom.typing import DataLike

_MOST_DEFAULT_NODES = 900
_MOST_EXACT_ITEMS = 10_000
_FEWEST_LANDMARKS = 3000
_LANDMARKS_PER_NODE = 5

Source = Dissimilarities | MeasuredItems
"""Where a fit gets its dissimilarities: from a matrix, or from items and their metric."""


@dataclass(eq=False, repr=False, kw_only=True)
class PairwiseEstimator(MapEstimator, LatticeSettings):
    """A map estimator that takes a matrix of dissimilarities, or items and a metric."""

    metric: Annotated[str | MetricFunction, one_of(PRECOMPUTED) | ITEM_METRIC] = "precomputed"
    schedule: Annotated[str, SCHEDULE] = "exponential"
    landmarks: Annotated[int | str | None, one_of("auto") | NONE | whole_number(2)] = "auto"

    def _training_schema(self) -> Schema:
        return Schema("matrix") if self.metric == PRECOMPUTED else items_schema(self.metric)

    def _read(self, X: DataLike) -> tuple[Dissimilarities | Items, Source]:
        """The training data, and the source of its dissimilarities."""
        data = read(X, self._training_schema())
        if isinstance(data, Dissimilarities):
            matrix = data.kept()
            return matrix, matrix
        metric = metric_for(data, None if self.metric == PRECOMPUTED else self.metric)
        if len(data) == 1 and metric.item_kind == "sequences":
            raise InputError(
                "the data is one sequence, and so one item; name the column that tells sequences "
                "apart (--sequence), or if each row is a series, say layout='rows' (--layout rows)"
            )
        # New tables are read as these were, and a table's rows may have been taken as series.
        kind = metric.item_kind
        if data.columns or data.roles.keys() - {"encoding"}:
            kind = "vectors" if np.ndim(data[0]) == 1 else "sequences"
        schema = Schema("items", None, data.columns, data.roles, item_kind=kind)
        return data, MeasuredItems(metric.prepare(data), metric, schema)

    def _prepare(self, source: Source) -> tuple[Lattice, np.ndarray, Dissimilarities]:
        """The lattice, the positions of the items that order the map, and their matrix.

        Those items are the landmarks, or all. By default the lattice has fewer nodes than items.
        """
        shape, count, n_items = self.shape, self.landmarks, len(source)
        if shape is None and isinstance(self.lattice, str):
            about = min(5 * math.sqrt(n_items), max(n_items / 3, 1), _MOST_DEFAULT_NODES)
            # A product of two like sides, since a small prime would make a line.
            side = math.ceil(math.sqrt(about))
            shape = side * round(about / side)
        lattice = make_lattice(self, shape, partial(_variances, source))
        if isinstance(count, str):  # "auto"
            exact = isinstance(source, Dissimilarities) or n_items <= _MOST_EXACT_ITEMS
            count = None if exact else max(_FEWEST_LANDMARKS, _LANDMARKS_PER_NODE * len(lattice))
        positions = fixed_sample(n_items, count or n_items)
        n_cells = len(lattice) * max(len(positions), len(lattice))  # Of an array of nodes by items.
        job = f"a map of {len(lattice):,} nodes on {len(positions):,} items"
        require_memory(32 * n_cells, job, "choose a smaller shape")
        if isinstance(source, MeasuredItems):
            return lattice, positions, source.metric.matrix(source.items.take(positions)).kept()
        if len(positions) < n_items:
            raise InputError("landmarks stand in for a matrix; with one at hand, leave them out")
        return lattice, positions, source

    def _neighbourhoods(self, lattice: Lattice, epochs: int, last: float) -> list[Neighbourhood]:
        """One for each epoch. Their widths are as the user set them, or else fall to ``last``."""
        ends = (max(lattice.span / 4, 1), last) if self.sigma is None else self.sigma
        sigmas = schedule(ends, epochs, self.schedule)
        return [Neighbourhood(lattice, sigma, self.neighbourhood) for sigma in sigmas]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # Cross-validation then cuts a matrix by rows and by columns.
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == PRECOMPUTED
        return tags


def references_at(source: Source, positions: np.ndarray) -> References:
    """The items at these positions, as a codebook keeps them."""
    if isinstance(source, MeasuredItems):
        return source.take(positions)
    return MatrixColumns(source.item_info().ids, positions, source.roles)


def _variances(source: Source) -> np.ndarray:
    """Along the two leading axes of classical scaling."""
    chosen = pivots(len(source))
    return ClassicalScaling.of(source.cells(chosen, chosen), 2).variances


@dataclass(frozen=True)
class Neighbourhood:
    """The neighbourhood function h of one epoch, and the sums that it weighs."""

    lattice: Lattice
    sigma: float
    kind: str = "gaussian"

    def weights(self, nodes: np.ndarray) -> np.ndarray:
        """h from these nodes to every node, as ``(len(nodes), nodes)``."""
        return neighbourhood(self.lattice.distances(nodes), self.sigma, self.kind)

    def smooth(self, values: np.ndarray) -> np.ndarray:
        """The weighted sums of ``(nodes, columns)`` values."""
        smoothed = np.empty(values.shape)
        for run in self.lattice.runs_to_smooth(values.shape[1]):
            some = np.ascontiguousarray(values[:, run])
            smoothed[:, run] = self.lattice.smooth(some, self.sigma, self.kind)
        return smoothed

    def mass(self, bmus: np.ndarray) -> np.ndarray:
        """The weighted number of items in each node's neighbourhood."""
        counts = np.bincount(bmus, minlength=len(self.lattice)).astype(np.float64)
        return self.smooth(counts[:, None])[:, 0]

    def sums(
        self, matrix: Dataset, bmus: np.ndarray, squared: bool, weights: np.ndarray | None = None
    ) -> np.ndarray:
        """``(nodes, items)``: ``Σ h(bmus[i], j) · d(i, x)`` for each node j and item x.

        A block gives the sums by BMU of its own rows whole, so that neither the workers nor the
        size of the blocks can change a bit of the result.
        """
        parts = matrix.blocks.map(sums_by_group, bmus, len(self.lattice), squared, weights)
        return self.smooth(np.concatenate(parts.gather()).T)
