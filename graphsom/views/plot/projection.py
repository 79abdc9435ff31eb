"""The prototypes as columns of numbers, and as points in a plane."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils.extmath import randomized_svd

from graphsom.errors import InputError
from graphsom.map.map import Map

_MOST_ROWS_SHOWN = 5000


class Plane(NamedTuple):
    """Where the nodes and some rows of data lie, and the names of the two axes."""

    nodes: np.ndarray
    rows: np.ndarray
    names: list[str]


def prototype_columns(som: Map) -> tuple[pd.DataFrame, np.ndarray]:
    """A row for each node, and how much each column varies in the units that the map measures."""
    names, values, scaled = som.codebook.coordinates()
    return pd.DataFrame(values, columns=list(names)), scaled.std(axis=0)


def chosen_columns(columns: Any, names: pd.Index) -> list[int]:
    """The positions of columns that are given by name or by position."""
    positions = []
    for column in [columns] if np.isscalar(columns) else columns:
        if column in names:
            positions.append(list(names).index(column))
        elif isinstance(column, int | np.integer) and 0 <= column < len(names):
            positions.append(int(column))
        else:
            some = ", ".join(names[:12]) + ", ..." * (len(names) > 12)
            raise InputError(f"the map has no column {column!r}; it has {some}")
    return positions


def data_plane(som: Map, columns: Any = None, data: Any = None) -> Plane:
    """Two columns of the data's space or, of more than two, its principal components."""
    table, _ = prototype_columns(som)
    nodes, rows = table.to_numpy(), np.empty((0, table.shape[1]))
    if data is not None:
        rows = som.transform.to_user_units(_some_rows(som, data))
    if columns is None and table.shape[1] == 1:
        return Plane(np.c_[np.arange(len(som)), nodes], np.empty((0, 2)), ["node", *table.columns])
    if columns is None and len(som.codebook.column_names) > 2:
        return _principal_plane(som.vector_codebook.vectors, som.transform.to_map_units(rows))
    pair = [0, 1] if columns is None else chosen_columns(columns, table.columns)
    if len(pair) != 2:
        raise InputError(f"columns must be two columns, not {columns!r}")
    return Plane(nodes[:, pair], rows[:, pair], list(table.columns[pair]))


def _some_rows(som: Map, data: Any) -> np.ndarray:
    prepared = som.prepare(data)
    count = min(prepared.n_rows, _MOST_ROWS_SHOWN)
    return prepared.rows_at(np.random.default_rng(0).choice(prepared.n_rows, count, replace=False))


def _principal_plane(vectors: np.ndarray, rows: np.ndarray) -> Plane:
    centre = vectors.mean(axis=0)
    axes = randomized_svd(vectors - centre, 2, random_state=0)[2]
    axes = np.pad(axes, ((0, 2 - len(axes)), (0, 0))).T
    names = ["principal component 1", "principal component 2"]
    return Plane((vectors - centre) @ axes, (rows - centre) @ axes, names)
