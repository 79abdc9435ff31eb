"""The form in which lattices, prototypes and maps are taken apart for storage."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.settings import require


@dataclass(frozen=True)
class Tables:
    """An object taken apart for storage: settings that JSON can hold, and Arrow tables."""

    header: dict[str, Any]
    tables: dict[str, pa.Table]


def list_column(matrix: np.ndarray) -> pa.Array:
    """The rows of a matrix as an Arrow column of lists."""
    offsets = np.arange(len(matrix) + 1) * matrix.shape[1]
    return pa.ListArray.from_arrays(offsets, matrix.ravel())


def array_of(column: pa.ChunkedArray) -> np.ndarray:
    """The inverse of `list_column`."""
    require(len(pc.list_value_length(column).unique()) == 1, "vectors must have one length")
    return np.array(column.combine_chunks().flatten()).reshape(len(column), -1)
