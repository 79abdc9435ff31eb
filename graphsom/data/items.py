"""Items of any kind, between which a metric measures: strings, sequences, vertices, objects."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from graphsom.data.dataset import Notes
from graphsom.data.graphs import Graph, vertices_of
from graphsom.data.arrays import comes_from
from graphsom.data.matrices.blocks import id_array
from graphsom.data.matrices.checks import require_unique
from graphsom.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Items:
    """Items in memory, as `read_items` gives them.

    ``len`` counts them and iterating gives them. Indexing with one position gives that item,
    and with several positions, a slice or a mask gives `Items` again.

    Attributes
    ----------
    values
        The items, as a 1-D array of objects. A vertex is its id.
    graph
        The graph whose vertices the items are, if they are.
    """

    values: np.ndarray
    notes: Notes
    graph: Graph | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.values)

    def __repr__(self) -> str:
        return f"<{len(self):,} Items>"

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, int | np.integer):
            return self.values[index]
        return self.take(np.arange(len(self))[index])

    def take(self, positions: np.ndarray) -> Items:
        """The items at these positions, which may repeat."""
        return Items(self.values[positions], self.notes.take(positions), self.graph)

    @property
    def ids(self) -> np.ndarray:
        """The id of each item. Items without one are numbered from 0."""
        return self.notes.ids.to_numpy(zero_copy_only=False)

    @property
    def labels(self) -> np.ndarray | None:
        """The label of each item, if they have labels."""
        labels = self.notes.labels
        return None if labels is None else labels.to_numpy(zero_copy_only=False)

    @property
    def metadata(self) -> pa.Table | None:
        """The other columns that describe each item, if there are any."""
        return self.notes.metadata


def read_items(
    source: Any, *, ids: Sequence[Any] | None = None, label: Any = None, metadata: Any = None
) -> Items:
    """Read items."""
    items = _items(source)
    if not len(items):
        raise InputError("there are no items")
    return items


def as_items(data: Any) -> Items:
    """Whatever the user gave an estimator together with a metric."""
    return data if isinstance(data, Items) and len(data) else read_items(data)


def items_of(values: Iterable[Any], ids: Iterable[Any] | None = None) -> Items:
    """Items from their values and, if they have any, their ids."""
    objects = np.fromiter(values, dtype=object)
    names = pa.array(np.arange(len(objects))) if ids is None else id_array(ids)
    if ids is not None:
        require_unique(names.to_pylist())
    return Items(objects, Notes(names))


def _items(source: Any) -> Items:
    if isinstance(source, Items):
        return source
    if isinstance(source, str | os.PathLike):
        from graphsom.data.strings import read_strings

        return items_of(*read_strings(source))
    if found := vertices_of(source):
        graph, attributes = found
        return Items(
            np.fromiter(graph.ids.to_pylist(), object), Notes(graph.ids, None, attributes), graph
        )
    if isinstance(source, Mapping):
        return items_of(source.values(), source.keys())
    if comes_from(source, "pandas") and source.ndim == 1:
        return items_of(source, source.index)
    if isinstance(source, pa.Array | pa.ChunkedArray):
        return items_of(source.to_pylist())
    if isinstance(source, np.ndarray) and source.dtype.kind in "SU":
        return items_of(source.tolist())
    return items_of(source)
