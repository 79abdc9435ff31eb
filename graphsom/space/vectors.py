"""Prototypes that are vectors."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from graphsom.data.dataset import Block, Dataset
from graphsom.errors import InputError
from graphsom.space import metrics
from graphsom.space.prototypes import Tables
from graphsom.space.transform import InputTransform


@dataclass(frozen=True, eq=False)
class VectorPrototypes:
    """A vector for each node, with the metric and the transform under which data meets them.

    ``vectors`` is float64, in the transformed units.
    """

    kind: ClassVar[str] = "vectors"

    vectors: np.ndarray
    transform: InputTransform
    metric: str = "euclidean"

    def __post_init__(self) -> None:
        if self.metric not in metrics.METRICS:
            known = ", ".join(metrics.METRICS)
            raise InputError(f"metric must be one of {known}, not {self.metric!r}")

    def __len__(self) -> int:
        return len(self.vectors)

    @property
    def values(self) -> np.ndarray:
        return np.array(self.transform.to_user_units(self.vectors))

    def prepare(self, data: Any) -> Dataset:
        return measurable(self.transform.read_rows(data), self.transform, self.metric)

    def distances(self, block: Block) -> np.ndarray:
        return metrics.distances(block.values, self.vectors, self.metric)

    def nearest(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        return metrics.nearest(block.values, self.vectors, self.metric, block.has_missing)

    def two_nearest(self, block: Block) -> np.ndarray:
        return metrics.two_nearest(block.values, self.vectors, self.metric, block.has_missing)

    def between(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        lengths = np.empty(len(sources))
        at_once = max(1, 2**20 // self.vectors.shape[1])
        for first in range(0, len(sources), at_once):
            run = slice(first, first + at_once)
            ends = self.vectors[sources[run]], self.vectors[targets[run]]
            lengths[run] = metrics.paired_distances(*ends, self.metric)
        return lengths

    def pairwise(self, nodes: np.ndarray) -> np.ndarray:
        return self.distances(Block(self.vectors[nodes]))

    def among(self, data: Any, rows: np.ndarray) -> np.ndarray:
        values = self.prepare(data).rows_at(rows)
        if np.isnan(values).any():
            winners, _ = self.nearest(Block(values, has_missing=True))
            values = np.where(np.isnan(values), self.vectors[winners], values)
        return metrics.distances(values, values, self.metric)

    def to_tables(self) -> Tables:
        nodes = {"prototype": list_column(self.values)}
        if self.transform.spread is not None:
            # Scaling there and back would round, and a loaded map must be the same map.
            nodes["scaled_prototype"] = list_column(self.vectors)
        header = {"metric": self.metric, "transform": self.transform.to_header()}
        return Tables(header, {"nodes": pa.table(nodes)})

    @classmethod
    def from_tables(cls, stored: Tables) -> VectorPrototypes:
        transform = InputTransform.from_header(stored.header["transform"])
        column = "prototype" if transform.spread is None else "scaled_prototype"
        return cls(matrix_of(stored.tables["nodes"][column]), transform, stored.header["metric"])


def measurable(data: Dataset, transform: InputTransform, metric: str) -> Dataset:
    """Transform the data, and make sure that the metric means something for every row."""
    data = transform.apply(data)
    if metric == "cosine":
        return replace(data, blocks=data.blocks.map(_with_directions))
    return data


def _with_directions(block: Block) -> Block:
    nonzero_cells = (abs(block.values) > 0).sum(axis=1)
    if not nonzero_cells.all():
        row = block.first_row + int(nonzero_cells.argmin())
        raise InputError(
            f"row {row} is all zeros, after any scaling, and has no direction for the cosine metric"
        )
    return block


def list_column(matrix: np.ndarray) -> pa.Array:
    """The rows of a matrix as an Arrow column of lists."""
    offsets = np.arange(len(matrix) + 1) * matrix.shape[1]
    return pa.ListArray.from_arrays(offsets, matrix.ravel())


def matrix_of(column: pa.ChunkedArray) -> np.ndarray:
    """The inverse of `list_column`."""
    return np.array(column.combine_chunks().flatten()).reshape(len(column), -1)
