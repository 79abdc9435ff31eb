"""Which columns of the prototypes a plot shows."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from matplotlib.colors import AsinhNorm, LogNorm, Normalize

from graphsom.analysis.description import Statistics
from graphsom.data.dataset import Data
from graphsom.errors import InputError, listed
from graphsom.map.map import Map
from graphsom.views.fields import most_varied, named_coordinates

Columns = str | int | Sequence[str | int]


class Shown:
    """The columns that a plot shows: up to ``most`` chosen ones, or the ``default`` that vary most.

    After the prototypes' columns come those that only the ``data`` has.

    Attributes
    ----------
    positions, names
        Those of the shown columns.
    values, scaled
        All the columns of each node, in the data's units and in the map's.
    note
        The end of a title, which says so if the plot itself left some columns out.
    by_node
        Those of the data's rows, if the plot was given any.
    """

    def __init__(
        self, som: Map, columns: Columns | None, default: int, most: int, data: Data | None = None
    ) -> None:
        self.by_node = None if data is None else Statistics(som, data, np.arange(len(som)))
        own, others, self.note = named_coordinates(som), _other_columns(som, self.by_node), ""
        names = [*own.names, *others]
        self.values, self.scaled = (np.hstack([each, others], dtype=float) for each in own[1:])
        usual = np.arange(len(own.names))
        if self.by_node and self.by_node.n_read and not som.codebook.column_names:
            usual = len(own.names) + np.arange(self.by_node.n_read)
        if columns is not None:
            self.positions = positions_of(columns, names, most)
        else:
            self.positions = usual[most_varied(self.scaled[:, usual], default)].tolist()
            if default < len(usual):
                self.note = f": the {default} of {len(usual):,} columns that vary most"
        self.names = [names[at] for at in self.positions]

    def levels(self, scaled: np.ndarray) -> np.ndarray:
        """The shown columns of some rows, from 0 at the lowest node's value to 1 at the highest.

        A column that is the same at every node has 0.5.
        """
        among, own = self.scaled[:, self.positions], scaled[:, self.positions]
        low, extent = np.fmin.reduce(among), np.fmax.reduce(among) - np.fmin.reduce(among)
        varies = extent > 1e-12 * np.abs(low)
        return np.clip((own - low) / np.where(varies, extent, np.inf) + 0.5 * ~varies, 0, 1)


def _other_columns(som: Map, by_node: Statistics | None) -> pd.DataFrame:
    """Each node's mean in the columns that its prototype lacks. A median that is a row has some."""
    if by_node:
        means = pd.DataFrame(by_node.means, columns=by_node.columns)
        return means.iloc[:, by_node.n_read :] if som.codebook.column_names else means
    if som.codebook.kind == "items" and som.schema.item_kind == "vectors" and som.schema.columns:
        return pd.DataFrame([*som.prototypes], columns=som.schema.columns)
    return pd.DataFrame(index=range(len(som)))


def scale_of(som: Map, position: int) -> Normalize | None:
    """The scale on which a column was trained, if that is not linear."""
    compression = som.transform.compression if som.codebook.column_names else None
    if compression is None or position >= len(compression.logged):
        return None
    if cofactor := compression.cofactors[position]:
        return AsinhNorm(cofactor)
    return LogNorm() if compression.logged[position] else None


def positions_of(columns: Columns, names: Sequence[str], most: int, fewest: int = 1) -> list[int]:
    """The positions of up to ``most`` columns that are given by name or by position.

    The name of a column of categories stands for all its indicator columns.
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
    if not fewest <= len(positions) <= most:
        raise InputError(f"columns must be {fewest} to {most:,} columns, not {len(positions):,}")
    return positions
