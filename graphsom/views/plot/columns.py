"""Which columns of the prototypes a plot shows."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from graphsom.errors import InputError, listed
from graphsom.map.map import Map
from graphsom.views.fields import most_varied, named_coordinates

Columns = str | int | Sequence[str | int]


class Shown(NamedTuple):
    """The columns of the prototypes that a plot shows.

    Attributes
    ----------
    positions, names
        Those of the shown columns.
    values, scaled
        All the columns of each node, in the data's units and in the map's.
    note
        The end of a title, which says so if the plot itself left some columns out.
    """

    positions: list[int]
    names: list[str]
    values: np.ndarray
    scaled: np.ndarray
    note: str

    @classmethod
    def of(cls, som: Map, columns: Columns | None, default: int, most: int) -> Shown:
        """The user's choice of up to ``most``, or else the ``default`` that vary most."""
        nodes, note = named_coordinates(som), ""
        if columns is not None:
            chosen = positions_of(columns, nodes.names, most)
        elif len(chosen := most_varied(nodes, default)) < len(nodes.names):
            note = f": the {len(chosen)} of {len(nodes.names):,} columns that vary most"
        return cls(chosen, [nodes.names[at] for at in chosen], nodes.values, nodes.scaled, note)

    def levels(self, scaled: np.ndarray) -> np.ndarray:
        """The shown columns of some rows, from 0 at the lowest node's value to 1 at the highest.

        A column that is the same at every node has 0.5.
        """
        among, own = self.scaled[:, self.positions], scaled[:, self.positions]
        low, extent = among.min(axis=0), np.ptp(among, axis=0)
        varies = extent > 1e-12 * np.abs(low)
        return np.clip((own - low) / np.where(varies, extent, np.inf) + 0.5 * ~varies, 0, 1)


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
