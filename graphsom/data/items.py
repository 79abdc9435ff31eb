"""Items of any kind, between which a metric measures: strings, sequences, vertices, objects."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from graphsom.data.dataset import Data, RowInfo
from graphsom.data.schema import require_columns
from graphsom.data.vectors import Index, chosen_positions


@dataclass(frozen=True, eq=False)
class Graph:
    """A graph as arrays, whichever library made it.

    Attributes
    ----------
    ids
        The id of each vertex.
    ends
        The positions of the two vertices of each edge, as ``(edges, 2)``.
    numbers
        Each edge attribute that holds numbers, with NaN on the edges that lack it.
    """

    ids: pa.Array
    ends: np.ndarray
    numbers: dict[str, np.ndarray]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Items(Data):
    """Items in memory, as `read_items` gives them.

    ``len`` counts them and iterating gives them. Indexing with one position gives that item,
    and with several positions, a slice or a mask gives `Items` again.

    Attributes
    ----------
    values
        The items, as a 1-D array of objects. A vertex is its id.
    graph
        The graph whose vertices the items are, if they are.
    default_metric
        The name of the metric that suits the items, if their file tells.
    """

    values: np.ndarray
    info: RowInfo
    graph: Graph | None = None
    default_metric: str | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.values)

    def __repr__(self) -> str:
        return self._repr_with(f"{len(self):,}")

    def __getitem__(self, index: Index) -> Any:
        chosen = chosen_positions(index, len(self))
        return self.values[chosen] if isinstance(chosen, int) else self.take(chosen)

    def take(self, positions: np.ndarray) -> Items:
        """The items at these positions, which may repeat."""
        return replace(self, values=self.values[positions], info=self.info.take(positions))

    def copied(self) -> Items:
        """A deep copy, which later changes to the caller's arrays and lists do not affect."""
        return replace(self, values=objects(map(_copy, self.values)))

    def with_columns(self, columns: Sequence[str] | None) -> Items:
        """The items with these columns in this order, if theirs have names."""
        if columns is None or self.columns in (None, tuple(columns)):
            return self
        positions = require_columns(columns, self.columns or ())
        values = objects(item.take(positions, axis=-1) for item in self.values)
        return replace(self, values=values, columns=tuple(columns))

    @property
    def shape(self) -> tuple[int]:
        """The number of items. Given a shape, scikit-learn indexes with whole arrays."""
        return (len(self),)

    def item_info(self) -> RowInfo:
        return self.info


def objects(values: Iterable[object]) -> np.ndarray:
    """A 1-D array of these values, whatever they are."""
    return np.fromiter(values, dtype=object)


def _copy(item: object) -> object:
    # A hashable object is a constant or is known by its identity, which a copy would lose.
    if type(item) is list or type(item) is tuple:
        return type(item)(map(_copy, item))
    if type(item) is dict:
        return {key: _copy(value) for key, value in item.items()}
    return item if isinstance(item, Hashable) else deepcopy(item)


def is_networkx(source: object) -> bool:
    """Whether this is a networkx graph, told without importing networkx."""
    return hasattr(source, "adj") and hasattr(source, "is_multigraph")
