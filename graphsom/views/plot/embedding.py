"""An embedding of the prototypes, and of a sample of the data, in a plane."""

from __future__ import annotations

import numpy as np
from sklearn.utils.extmath import randomized_svd

from graphsom.errors import InputError
from graphsom.map.map import Map
from graphsom.typing import DataLike
from graphsom.views.fields import named_coordinates
from graphsom.views.plot.columns import Columns, positions_of

_MOST_ROWS_SHOWN = 5000


def embedding(
    som: Map, columns: Columns | None, data: DataLike | None
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The points of the nodes, those of some rows of the data, and the names of the two axes.

    The axes are two columns. If there are more and none are chosen, they are the prototypes' first
    two principal components. A single column is drawn against the node's number.
    """
    names, nodes, scaled = named_coordinates(som)
    rows = np.empty((0, len(names)))
    if data is not None:
        prepared, random = som.prepare(data), np.random.default_rng(0)
        sample = random.choice(prepared.n_rows, min(prepared.n_rows, _MOST_ROWS_SHOWN), False)
        rows = som.transform.to_user_units(prepared.rows_at(sample))
    if columns is None and len(names) == 1:
        return np.c_[np.arange(len(som)), nodes], np.empty((0, 2)), ["node", *names]
    if columns is None and len(som.codebook.column_names) > 2:
        centre = scaled.mean(axis=0)
        axes = randomized_svd(scaled - centre, 2, random_state=0)[2]
        axes = np.pad(axes, ((0, 2 - len(axes)), (0, 0))).T
        titles = ["principal component 1", "principal component 2"]
        return (scaled - centre) @ axes, (som.transform.to_map_units(rows) - centre) @ axes, titles
    pair = [0, 1] if columns is None else positions_of(columns, names, len(names) + 1)
    if len(pair) != 2:
        raise InputError(f"columns must be two columns, not {columns!r}")
    return nodes[:, pair], rows[:, pair], [names[at] for at in pair]
