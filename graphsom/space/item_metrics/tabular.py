"""Metrics whose items may be the rows, or the sequences, of a table."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from graphsom.data.formats.files import is_path
from graphsom.data.formats.frames import is_frame
from graphsom.data.items import Items, as_items
from graphsom.data.sequences import read_sequences
from graphsom.data.vectors import read_vectors
from graphsom.space.item_metrics.base import ItemMetric


@dataclass(frozen=True, kw_only=True)
class TabularMetric(ItemMetric):
    """A metric that reads new files and tables as the training data was read.

    Attributes
    ----------
    columns, roles
        Those of the training items.
    of_rows
        Whether these were rows of a table, and not sequences.
    """

    columns: list[str] | None = None
    roles: dict[str, Any] = field(default_factory=dict)
    of_rows: bool = False

    @staticmethod
    def reading_of(items: Items) -> dict[str, Any]:
        """These fields, for some training items."""
        if items.columns is None and not items.roles:
            return {}
        columns = None if items.columns is None else list(items.columns)
        return {"columns": columns, "roles": dict(items.roles), "of_rows": np.ndim(items[0]) == 1}

    def prepare(self, data: Any) -> Items:
        if (self.columns or self.roles) and (is_path(data) or is_frame(data)):
            reader: Any = read_vectors if self.of_rows else read_sequences
            data = reader(data, columns=self.columns, **self.roles)
        return as_items(data).with_columns(self.columns)
