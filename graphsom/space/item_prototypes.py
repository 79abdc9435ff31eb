"""What the prototypes that are made of training items have in common."""

from typing import Any

import numpy as np
import pyarrow as pa

from graphsom.data.dataset import Dataset
from graphsom.data.schema import Schema
from graphsom.space.prototypes import Prototypes
from graphsom.space.references import References


class ItemPrototypes(Prototypes):
    """Prototypes that measure data by its dissimilarities to some training items.

    Data comes as a matrix or as items, whichever the ``references`` have in their schema.
    """

    references: References

    @property
    def schema(self) -> Schema:
        return self.references.schema

    def prepare(self, data: Any) -> Dataset:
        return self.references.rows(data)

    def among(self, data: Any, rows: np.ndarray) -> np.ndarray:
        return self.references.among(data, rows)

    def as_column(self) -> pa.Array:
        return self.references.ids
