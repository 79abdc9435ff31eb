"""The training items that prototypes are made of, and how new data is measured against them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from graphsom.data.dataset import Dataset
from graphsom.data.dissimilarities import dissimilarities_to
from graphsom.data.items import Items
from graphsom.data.matrices.blocks import take_cells
from graphsom.errors import InputError
from graphsom.space.item_metrics import ItemMetric, items_from_tables, items_to_tables
from graphsom.space.prototypes import Tables

PRECOMPUTED = "precomputed"


@dataclass(frozen=True, eq=False)
class MatrixColumns:
    """Items known only as columns of a matrix: those at ``positions`` in ``training_ids``."""

    training_ids: pa.Array
    positions: np.ndarray

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def ids(self) -> pa.Array:
        """The id of each item."""
        return self.training_ids.take(self.positions)

    @property
    def values(self) -> np.ndarray:
        """All that is known of each item, which is its id."""
        return self.ids.to_numpy(zero_copy_only=False)

    def take(self, positions: np.ndarray) -> MatrixColumns:
        """The items at these positions, which may repeat."""
        return MatrixColumns(self.training_ids, self.positions[positions])

    def rows(self, data: Any) -> Dataset:
        """From each item of the user's data to each of these."""
        return dissimilarities_to(data, self._all_ids, self.positions)

    def among(self, data: Any, rows: np.ndarray) -> np.ndarray:
        """The dissimilarities among a few items of the user's data, which must be square."""
        everyone = np.arange(len(self.training_ids))
        matrix = dissimilarities_to(data, self._all_ids, everyone)
        if matrix.n_rows == len(everyone):
            cells = take_cells(matrix, rows, rows)
            if not cells.diagonal().any():
                return cells
        raise InputError("this needs the dissimilarities among the rows: give the training matrix")

    @property
    def _all_ids(self) -> np.ndarray:
        return self.training_ids.to_numpy(zero_copy_only=False)

    def to_tables(self) -> Tables:
        """Take apart for storage."""
        tables = {
            "training_items": pa.table({"id": self.training_ids}),
            "columns": pa.table({"position": self.positions}),
        }
        return Tables({"metric": PRECOMPUTED}, tables)


@dataclass(frozen=True, eq=False)
class MeasuredItems:
    """The items themselves, and the metric that measures them. Methods are `MatrixColumns`'."""

    items: Items
    metric: ItemMetric

    def __len__(self) -> int:
        return len(self.items)

    @property
    def ids(self) -> pa.Array:
        return self.items.notes.ids

    @property
    def values(self) -> np.ndarray:
        return self.items.copied().values

    def take(self, positions: np.ndarray) -> MeasuredItems:
        return MeasuredItems(self.items.take(positions).copied(), self.metric)

    def rows(self, data: Any) -> Dataset:
        return self.metric.rows(self.metric.prepare(data), self.items)

    def among(self, data: Any, rows: np.ndarray) -> np.ndarray:
        return self.metric.matrix(self.metric.prepare(data).take(rows)).to_numpy()

    def to_tables(self) -> Tables:
        return items_to_tables(self.items, self.metric)


References: TypeAlias = MatrixColumns | MeasuredItems


def references_from_tables(stored: Tables) -> References:
    """Put together what either kind's ``to_tables`` took apart."""
    if stored.header["metric"] != PRECOMPUTED:
        return MeasuredItems(*items_from_tables(stored))
    return MatrixColumns(
        stored.tables["training_items"]["id"].combine_chunks(),
        stored.tables["columns"]["position"].to_numpy(),
    )
