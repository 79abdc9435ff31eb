"""The items of one fit, and the matrix that it works on: of all of them, or of landmarks."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphsom.data.dissimilarities import Dissimilarities, as_dissimilarities
from graphsom.data.items import Items
from graphsom.errors import InputError
from graphsom.space.item_metrics import items_with_metric
from graphsom.space.lattice import Lattice
from graphsom.space.references import PRECOMPUTED, MatrixColumns, MeasuredItems, References
from graphsom.training.pairwise.scaling import ClassicalScaling, fixed_sample, pivots
from graphsom.training.pairwise.sums import require_room
from graphsom.training.settings import whole_number
from graphsom.training.shape import make_lattice

_MOST_DEFAULT_NODES = 900
_MOST_EXACT_ITEMS = 10_000
_FEWEST_LANDMARKS = 3000
_LANDMARKS_PER_NODE = 5


@dataclass(frozen=True, eq=False)
class Source:
    """The training items.

    Attributes
    ----------
    data
        What the user gave, checked.
    references
        All the items, from which a codebook takes those that it keeps.
    """

    data: Dissimilarities | Items
    references: References

    @classmethod
    def read(cls, data: Any, metric: Any) -> Source:
        """Check the user's data, which is a matrix or else items that ``metric`` measures."""
        if isinstance(metric, str) and metric == PRECOMPUTED:
            if isinstance(data, Items):
                raise InputError("items need a metric, such as metric='edit', and it is not given")
            matrix = as_dissimilarities(data).kept()
            return cls(matrix, MatrixColumns(matrix.item_notes().ids, np.arange(len(matrix))))
        if isinstance(data, Dissimilarities):
            raise InputError("a matrix of dissimilarities takes no metric but 'precomputed'")
        items, item_metric = items_with_metric(data, metric)
        return cls(items, MeasuredItems(items, item_metric))

    def __len__(self) -> int:
        return len(self.data)

    def among(self, positions: np.ndarray) -> Dissimilarities:
        """The matrix of the items at these positions."""
        if isinstance(self.references, MeasuredItems):
            return self.references.metric.matrix(self.references.items.take(positions)).kept()
        return self.data[positions]

    def lattice(self, shape: Any, kind: Any, wrap: Any) -> Lattice:
        """The lattice that these settings ask for. Every node of a default one can win items."""
        if shape is None and isinstance(kind, str):
            about = min(5 * math.sqrt(len(self)), max(len(self) / 3, 1), _MOST_DEFAULT_NODES)
            # A product of two like sides, since a small prime would make a line.
            side = math.ceil(math.sqrt(about))
            shape = side * round(about / side)
        return make_lattice(shape, kind, wrap, len(self), self._variances)

    def _variances(self) -> np.ndarray:
        return ClassicalScaling.of(self.among(pivots(len(self))).to_numpy(), 2).variances

    def landmarks(self, setting: Any, n_nodes: int) -> tuple[np.ndarray, Dissimilarities]:
        """The positions of the items that order the map, and their matrix. These may be all."""
        if isinstance(setting, str) and setting == "auto":
            exact = isinstance(self.data, Dissimilarities) or len(self) <= _MOST_EXACT_ITEMS
            setting = None if exact else max(_FEWEST_LANDMARKS, _LANDMARKS_PER_NODE * n_nodes)
        count = len(self) if setting is None else whole_number("landmarks", setting, 2)
        positions = fixed_sample(len(self), count)
        require_room(len(positions), n_nodes)
        if not isinstance(self.data, Dissimilarities):
            return positions, self.among(positions)
        if len(positions) < len(self):
            raise InputError("landmarks stand in for a matrix; with one at hand, leave them out")
        return positions, self.data
