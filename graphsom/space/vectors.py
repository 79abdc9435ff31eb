"""The codebook of a map of vectors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import ClassVar

import numpy as np
import pyarrow as pa

from graphsom.data.dataset import Block, Dataset
from graphsom.data.schema import Schema
from graphsom.engine import add
from graphsom.errors import InputError
from graphsom.metrics import vectors as metrics
from graphsom.settings import check, check_array, one_of
from graphsom.space.lattice import Lattice, node_blocks
from graphsom.space.prototypes import Centres, Coordinates, Prototypes
from graphsom.space.tables import Tables, array_of, list_column
from graphsom.space.transform import InputTransform

_MOST_COLUMNS_NAMED = 8


@dataclass(frozen=True, eq=False)
class VectorPrototypes(Prototypes[Dataset]):
    """A vector for each node, with the metric and the input transform by which data is measured.

    ``vectors`` is float64, in the transformed units.
    """

    kind: ClassVar[str] = "vectors"
    stored_as: ClassVar[str] = "prototype"

    vectors: np.ndarray
    transform: InputTransform
    metric: str = "euclidean"

    def __len__(self) -> int:
        return len(self.vectors)

    @property
    def values(self) -> np.ndarray:
        return np.array(self.transform.to_user_units(self.vectors))

    @property
    def schema(self) -> Schema:
        return self.transform.schema

    def prepare(self, data: Dataset) -> Dataset:
        return measurable(data, self.transform, self.metric)

    def distances(self, block: Block) -> np.ndarray:
        return metrics.distances(block.values, self.vectors, self.metric)

    def nearest(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        return metrics.nearest(block.values, self.vectors, self.metric, block.has_missing)

    def two_nearest(self, block: Block) -> np.ndarray:
        return metrics.ranked(block.values, self.vectors, self.metric, block.has_missing, 2).nodes

    def between(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        lengths = np.empty(len(sources))
        for run in node_blocks(len(sources), 4 * self.vectors.shape[1]):
            ends = self.vectors[sources[run]]
            lengths[run] = metrics.distances_to(ends, self.vectors, targets[run], self.metric)
        return lengths

    def pairwise(self, nodes: np.ndarray) -> np.ndarray:
        return self.distances(Block(self.vectors[nodes]))

    def among(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        values = self.prepare(data).rows_at(rows).astype(np.float64)
        if np.isnan(values).any():
            bmus, _ = self.nearest(Block(values, has_missing=True))
            values = np.where(np.isnan(values), self.vectors[bmus], values)
        return metrics.distances(values, values, self.metric)

    def as_vectors(self) -> VectorPrototypes:
        return self

    @property
    def column_names(self) -> tuple[str, ...]:
        return self.transform.names

    def describe(self) -> dict[str, str]:
        transform, grid, names = self.transform, self.transform.grid, self.column_names
        by_area, steps = bool(grid and grid.by_area), []
        if compression := transform.compression:
            steps += ["arcsinh"] * any(compression.cofactors)
            steps += ["logarithm"] * any(compression.logged)
        # Weights are part of the spread too, but only standardizing has a centre.
        if transform.centre is not None and transform.centre.any():
            steps.append("standardized")
        elif transform.spread is not None and not (by_area or transform.layers):
            steps.append("scaled")
        steps += ["weighted by area"] * by_area + ["weighted by layer"] * bool(transform.layers)
        facts = {"Prototypes": f"{'fields' if grid else 'vectors'}, {self.metric} distance"}
        if steps:
            facts["Transform"] = ", ".join(steps)
        if grid:
            sizes = " × ".join(f"{size:,} {name}" for name, size in grid.sizes.items())
            masked = f", with {len(grid.masked):,} masked" * bool(grid.masked)
            return facts | {"Field": f"{grid.name or 'values'} on {sizes}{masked}"}
        facts["Columns"] = _in_brief(names)
        if transform.layers:
            layers = ([names[at] for at in layer] for layer in transform.layers)
            facts["Layers"] = " | ".join(map(_in_brief, layers))
        return facts

    def coordinates(self) -> Coordinates:
        return Coordinates(self.column_names, self.values, self.vectors)

    def centres(self) -> Centres:
        return _Means(self)

    @property
    def power_of_squares(self) -> int:
        return 1 if self.metric == "cosine" else 2

    def k_nearest(self, block: Block, k: int, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        nodes, distances = metrics.ranked(
            block.values, self.vectors[among], self.metric, block.has_missing, min(k, len(among))
        )
        return among[nodes], distances

    def at_means(
        self, data: Dataset, weighted: bool, moves: int = 1
    ) -> tuple[VectorPrototypes, np.ndarray]:
        sizes, _, sums, mass = data.blocks.map(sums_by_bmu, self, weighted).reduce(add)
        means = np.divide(sums, mass, out=self.vectors.copy(), where=mass > 0)
        if moves > 1 and sizes.any():
            occupied = replace(self, vectors=means[sizes > 0])
            means[sizes > 0] = occupied.at_means(data, weighted, moves - 1)[0].vectors
        return replace(self, vectors=means), sizes

    def distortion(self, data: Dataset, lattice: Lattice, sigma: float) -> float:
        if self.metric != "euclidean":
            return super().distortion(data, lattice, sigma)
        # From sums by node, as |x − w|² = |x − c|² + 2 (x − c)·(c − w) + |c − w|².
        hits, squares, sums, mass = data.blocks.map(sums_by_bmu, self, False).reduce(add)
        offsets = sums - mass * self.vectors
        vectors = self.vectors - self.vectors.mean(axis=0)
        powers = np.ones((len(lattice), 1)), vectors, vectors**2
        reach, first, second = (lattice.smooth(power, sigma) for power in powers)
        crossed = 2 * offsets * (reach * vectors - first)
        between = mass * (reach * vectors**2 - 2 * vectors * first + second)
        total = squares @ reach[:, 0] + crossed.sum() + between.sum()
        return max(0.0, float(total)) / int(hits.sum())

    def to_tables(self) -> Tables:
        nodes = {"prototype": list_column(self.values)}
        if not self.transform.keeps_units:
            # Scaling there and back would round, and a loaded map must be the same map.
            nodes["scaled_prototype"] = list_column(self.vectors)
        header = {"metric": self.metric, "transform": self.transform.to_header()}
        return Tables(header, {"nodes": pa.table(nodes)})

    @classmethod
    def from_tables(cls, stored: Tables) -> VectorPrototypes:
        transform = InputTransform.from_header(stored.header["transform"])
        column = "prototype" if transform.keeps_units else "scaled_prototype"
        vectors, metric = array_of(stored.tables["nodes"][column]), stored.header["metric"]
        check_array("the prototypes", vectors, (None, transform.width))
        check("metric", metric, one_of(*metrics.VECTOR_METRICS))
        return cls(vectors.astype(np.float64, copy=False), transform, metric)


def _in_brief(names: Sequence[str]) -> str:
    """The first few columns, with the indicators of a column of categories as one."""
    parts = []
    for stem, group in groupby(names, lambda name: name.partition("=")[0]):
        own = list(group)
        parts.append(f"{stem} ({len(own):,} categories)" if len(own) > 1 else own[0])
    more = len(parts) - _MOST_COLUMNS_NAMED
    return ", ".join(parts[:_MOST_COLUMNS_NAMED]) + f" and {more:,} more" * (more > 0)


def measurable(data: Dataset, transform: InputTransform, metric: str) -> Dataset:
    """Transform the data, and make sure that the metric means something for every row."""
    data = transform.apply(data)
    if metric == "cosine":
        return replace(data, blocks=data.blocks.map(_with_directions))
    return data


def _with_directions(block: Block) -> Block:
    nonzero_cells = (abs(block.values) > 0).sum(axis=1)
    nonzero_cells[block.blank] = 1
    if not nonzero_cells.all():
        row = block.first_row + int(nonzero_cells.argmin())
        raise InputError(
            f"row {row} is all zeros, after any scaling, and has no direction for the cosine metric"
        )
    return block


class _Means:
    """The centres of clusters of vectors."""

    def __init__(self, codebook: VectorPrototypes) -> None:
        # In a unit that keeps the squares in range. Only their ratios are used.
        self.vectors = np.ldexp(codebook.vectors, -np.frexp(np.abs(codebook.vectors).max())[1])
        if codebook.metric == "cosine":
            self.vectors /= np.maximum(np.linalg.norm(self.vectors, axis=1, keepdims=True), 1e-300)

    def squares(self, cluster: int, others: np.ndarray) -> np.ndarray:
        return np.square(self.vectors[others] - self.vectors[cluster]).sum(axis=1)

    def merge(self, kept: int, gone: int, share_gone: float) -> None:
        self.vectors[kept] += share_gone * (self.vectors[gone] - self.vectors[kept])


def sums_by_bmu(block: Block, codebook: VectorPrototypes, weighted: bool) -> tuple[np.ndarray, ...]:
    """For each node: its hits, its rows' squared errors, and their sum and mass by column."""
    block, n_nodes = block.without_blank_rows(), len(codebook)
    (bmus, errors), weights = codebook.nearest(block), block.weights if weighted else None
    sums = metrics.sums_by_node(block.values, bmus, n_nodes, block.has_missing, weights)
    return np.bincount(bmus, weights, n_nodes), np.bincount(bmus, errors**2, n_nodes), *sums
