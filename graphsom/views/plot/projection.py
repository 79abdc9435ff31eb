"""What the plots know of the nodes: their hits, their columns, and their points in a plane."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from graphsom import analysis
from graphsom.analysis.inputs import Model, as_map
from graphsom.data.labels import count_hits
from graphsom.errors import InputError, listed
from graphsom.map.map import Map
from graphsom.space.prototypes import Coordinates
from graphsom.views.fields import most_varied, named_coordinates
from graphsom.views.models import trainer_of

Columns = str | int | Sequence[str | int] | None

_MOST_ROWS_SHOWN = 5000


class Plane(NamedTuple):
    """Where the nodes and some rows of data lie, and the names of the two axes."""

    nodes: np.ndarray
    rows: np.ndarray
    names: list[str]


def known_hits(model: Model, data: object) -> np.ndarray | None:
    """How many rows each node wins: of this data, or else of an estimator's training data."""
    if data is not None:
        return analysis.hits(model, data).to_numpy()
    winners = getattr(trainer_of(model), "labels_", None)
    return None if winners is None else count_hits(np.asarray(winners), len(as_map(model)))


def shown_columns(nodes: Coordinates, columns: Columns, default: int, most: int) -> list[int]:
    """The positions of these columns, or else of the ``default`` that vary most on the map."""
    if columns is None:
        return most_varied(nodes, default)
    chosen = chosen_columns(columns, nodes.names)
    if not 0 < len(chosen) <= most:
        raise InputError(f"columns must be 1 to {most:,} columns, not {len(chosen):,}")
    return chosen


def say_if_some(title: str, nodes: Coordinates, columns: Columns, shown: list[int]) -> str:
    """The title of a picture, which tells if `shown_columns` left some out unasked."""
    if columns is not None or len(shown) == len(nodes.names):
        return title
    return f"{title}: the {len(shown)} of {len(nodes.names):,} columns that vary most"


def levels_of(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    """By column, 0 for the least of ``among`` and 1 for the greatest; 0.5 where all are alike."""
    low, extent = among.min(axis=0), np.ptp(among, axis=0)
    varies = extent > 1e-12 * np.abs(low)
    return np.clip((values - low) / np.where(varies, extent, np.inf) + 0.5 * ~varies, 0, 1)


def chosen_columns(columns: str | int | Iterable[str | int], names: Sequence[str]) -> list[int]:
    """The positions of columns that are given by name or by position.

    The name of a column of categories stands for all its indicators.
    """
    if isinstance(columns, str) or not isinstance(columns, Iterable):
        columns = [columns]
    positions = []
    for column in columns:
        if isinstance(column, str) and column in names:
            positions.append(names.index(column))
        elif parts := [at for at, name in enumerate(names) if name.startswith(f"{column!s}=")]:
            positions += parts
        elif isinstance(column, int | np.integer) and 0 <= column < len(names):
            positions.append(int(column))
        else:
            raise InputError(f"the map has no column {column!r}; it has {listed(names, 12)}")
    return positions


def data_plane(som: Map, columns: Columns, data: object) -> Plane:
    """Two columns of the data's space or, of more than two, its principal components."""
    names, nodes, _ = named_coordinates(som)
    rows = np.empty((0, len(names)))
    if data is not None:
        rows = som.transform.to_user_units(_some_rows(som, data))
    if columns is None and len(names) == 1:
        return Plane(np.c_[np.arange(len(som)), nodes], np.empty((0, 2)), ["node", *names])
    if columns is None and len(som.codebook.column_names) > 2:
        return _principal_plane(som.vector_codebook.vectors, som.transform.to_map_units(rows))
    pair = [0, 1] if columns is None else chosen_columns(columns, names)
    if len(pair) != 2:
        raise InputError(f"columns must be two columns, not {columns!r}")
    return Plane(nodes[:, pair], rows[:, pair], [names[at] for at in pair])


def _some_rows(som: Map, data: object) -> np.ndarray:
    prepared = som.prepare(data)
    count = min(prepared.n_rows, _MOST_ROWS_SHOWN)
    return prepared.rows_at(np.random.default_rng(0).choice(prepared.n_rows, count, replace=False))


def _principal_plane(vectors: np.ndarray, rows: np.ndarray) -> Plane:
    centre = vectors.mean(axis=0)
    axes = randomized_svd(vectors - centre, 2, random_state=0)[2]
    axes = np.pad(axes, ((0, 2 - len(axes)), (0, 0))).T
    names = ["principal component 1", "principal component 2"]
    return Plane((vectors - centre) @ axes, (rows - centre) @ axes, names)
