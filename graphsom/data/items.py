"""Items of any kind, between which a metric measures: strings, sequences, vertices, objects."""

from __future__ import annotations

import os
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from graphsom.data import names
from graphsom.data.arrays import comes_from
from graphsom.data.dataset import Notes
from graphsom.data.dissimilarities import Dissimilarities
from graphsom.data.graphs import Graph, vertices_of
from graphsom.data.identity import annotated, notes_of
from graphsom.data.indexing import chosen_positions
from graphsom.data.item_files import read_item_file
from graphsom.data.sequences import Sequences
from graphsom.data.vectors import Vectors, as_vectors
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
    columns
        The names of the columns, if the items are rows or sequences of frames that have them.
    roles
        The keywords with which `read_sequences` or `read_vectors` would read more such items.
    """

    values: np.ndarray
    notes: Notes
    graph: Graph | None = None
    columns: tuple[str, ...] | None = None
    roles: Mapping[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.values)

    def __repr__(self) -> str:
        return f"<Items: {len(self):,}>"

    def __getitem__(self, index: Any) -> Any:
        chosen = chosen_positions(index, len(self))
        return self.values[chosen] if isinstance(chosen, int) else self.take(chosen)

    def take(self, positions: np.ndarray) -> Items:
        """The items at these positions, which may repeat."""
        return replace(self, values=self.values[positions], notes=self.notes.take(positions))

    def copied(self) -> Items:
        """The same items, out of reach of later changes to the arrays and lists they came in."""
        return replace(self, values=objects(map(_copy, self.values)))

    def with_columns(self, columns: Sequence[str] | None) -> Items:
        """The items with these columns in this order, if theirs have names."""
        if columns is None or self.columns in (None, tuple(columns)):
            return self
        positions = names.require(columns, self.columns or ())
        values = objects(item.take(positions, axis=-1) for item in self.values)
        return replace(self, values=values, columns=tuple(columns))

    @property
    def shape(self) -> tuple[int]:
        """The number of items. Given a shape, scikit-learn indexes with whole arrays."""
        return (len(self),)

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
    source: Any,
    *,
    ids: Collection[Any] | None = None,
    label: str | Collection[Any] | None = None,
    metadata: Any = None,
) -> Items:
    """Read items for a metric to compare, with their ids, labels and metadata.

    Parameters
    ----------
    source
        A FASTA file or a text file with a string a line, either of which may be gzipped; a
        GraphML or GML file; a list of strings or of any objects; a dict or a pandas Series,
        whose keys are the ids; `Sequences`; or an igraph or networkx graph, for its vertices.
    ids
        An id for each item, in place of those of the source.
    label
        Each item's class: a column of the metadata, an array in the items' order, or a dict.
    metadata
        A table, or its path, with a row for each id in any order.

    Examples
    --------
    >>> words = read_items({"a": "kitten", "b": "sitting"})
    >>> words.ids.tolist(), words[1]
    (['a', 'b'], 'sitting')
    """
    items = _items(source)
    if not len(items):
        raise InputError("there are no items")
    if ids is not None and items.graph is not None:
        raise InputError("the ids of vertices are their names in the graph, and cannot be replaced")
    return replace(items, notes=annotated(items.notes, ids, label, metadata))


def as_items(data: Any) -> Items:
    """Whatever the user gave an estimator together with a metric."""
    return data if isinstance(data, Items) and len(data) else read_items(data)


def objects(values: Iterable[Any]) -> np.ndarray:
    """A 1-D array of these values, whatever they are."""
    return np.fromiter(values, dtype=object)


def _copy(item: Any) -> Any:
    # A hashable object is a constant or is known by its identity, which a copy would lose.
    if type(item) in (list, tuple):
        return type(item)(map(_copy, item))
    if type(item) is dict:
        return {key: _copy(value) for key, value in item.items()}
    return item if isinstance(item, Hashable) else deepcopy(item)


def _items(source: Any) -> Items:
    if isinstance(source, Items):
        return source
    if isinstance(source, str | os.PathLike):
        content, notes = read_item_file(source)
        return _items(content) if notes is None else Items(objects(content), notes)
    if found := vertices_of(source):
        graph, attributes = found
        return Items(objects(graph.ids.to_pylist()), Notes(graph.ids, None, attributes), graph)
    if isinstance(source, Dissimilarities):
        raise InputError("these are dissimilarities already; use the metric 'precomputed'")
    if isinstance(source, pa.Table) or (comes_from(source, "pandas") and source.ndim == 2):
        source = as_vectors(source)
    if isinstance(source, Sequences | Vectors):
        return Items(objects(source), source.item_notes(), None, source.columns, source.roles)
    if not isinstance(source, Iterable) or isinstance(source, set | frozenset):
        raise InputError(f"items come in a list or a file, not in a {type(source).__name__}")
    keys = None
    if isinstance(source, Mapping):
        keys, source = list(source), source.values()
    elif comes_from(source, "pandas"):
        keys = getattr(source, "index", None)
    elif isinstance(source, pa.Array | pa.ChunkedArray):
        source = source.to_pylist()
    elif isinstance(source, np.ndarray) and source.ndim == 1:
        source = source.tolist()
    values = objects(source)
    return Items(values, notes_of(range(len(values)) if keys is None else keys))
