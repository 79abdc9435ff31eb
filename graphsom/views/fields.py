"""A map of a gridded field: names for its cells, and its prototypes as pictures.

The plots and the report share this.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product

import numpy as np

from graphsom.data.grids import FieldGrid
from graphsom.errors import InputError, listed
from graphsom.map.map import Map
from graphsom.space.prototypes import Coordinates
from graphsom.views import colours

_ACROSS = ("lon", "lons", "longitude", "x")


def named_coordinates(som: Map) -> Coordinates:
    """The prototypes as columns. Those of a field have names such as ``lat 45, lon -10``."""
    found, grid = som.codebook.coordinates(), som.schema.grid
    if grid is None or not som.codebook.column_names:
        return found
    marks = [[f"{name} {_text(at)}" for at in _along(grid, name)] for name in grid.sizes]
    cells = np.array([*map(", ".join, product(*marks))], object)[grid.cells]
    return found._replace(names=replace(som.transform, columns=tuple(cells)).names)


def most_varied(scaled: np.ndarray, count: int) -> list[int]:
    """The positions, in order, of the ``count`` columns that vary most on the map."""
    return sorted(np.argsort(-np.nanstd(scaled, axis=0), kind="stable")[:count].tolist())


def _along(grid: FieldGrid, dimension: str) -> list[object]:
    """The coordinate of a dimension or, if it has none, its positions."""
    own = grid.coordinates.get(dimension)
    return list(own["values"] if own else range(grid.sizes[dimension]))


def quantity(grid: FieldGrid) -> str:
    """The field's name, and its units if it has any."""
    return (grid.name or "value") + (f" ({grid.attrs['units']})" if "units" in grid.attrs else "")


def picture_of(grid: FieldGrid, at: Mapping[str, float | str]) -> tuple[np.ndarray, list[str]]:
    """The column of each pixel, or -1 for a masked one, and the dimensions that are left.

    ``at`` has a coordinate for each dimension to cut through. If two are left, the first row is
    the top one, and coordinates rise upwards and to the right.
    """
    columns = np.full(grid.shape, -1)
    columns.flat[grid.cells] = np.arange(len(grid.cells))
    places = {name: 0 for name, size in grid.sizes.items() if size == 1}
    places |= {name: _place(grid, name, value) for name, value in at.items()}
    columns = columns[tuple(places.get(name, slice(None)) for name in grid.sizes)]
    left = [name for name in grid.sizes if name not in places]
    if len(left) != 2:
        return columns, left
    if left[0].lower() in _ACROSS:
        columns, left = columns.T, left[::-1]
    up, across = (_direction(grid, name) for name in left)
    return columns[::-up, ::across], left


def marks_along(grid: FieldGrid, dimension: str) -> list[str]:
    """Its coordinates in `picture_of`, from the left or from the bottom."""
    return [*map(_text, _along(grid, dimension))][:: _direction(grid, dimension)]


def _direction(grid: FieldGrid, dimension: str) -> int:
    """Only the first step gives it, since longitudes may start again at 0."""
    return -1 if np.argmin(np.array(_along(grid, dimension)[:2])) else 1


def scale_of(values: np.ndarray) -> tuple[str, float, float]:
    """A ramp of `colours`, and the values at its two ends.

    Values that are well spread on both sides of zero, as anomalies are, get a diverging ramp.
    """
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    if (reach := max(-low, high)) and min(-low, high) > reach / 5:
        return colours.SIGNED, -reach, reach
    return colours.VALUES, low, high


def _place(grid: FieldGrid, dimension: str, value: float | str) -> int:
    if dimension not in grid.sizes:
        raise InputError(f"the field has no dimension {dimension!r}; it has {listed(grid.sizes)}")
    marks = [*map(_text, _along(grid, dimension))]
    if _text(value) not in marks:
        raise InputError(f"the field has no {dimension} {value!r}; it has {listed(marks)}")
    return marks.index(_text(value))


def _text(coordinate: object) -> str:
    """Seven digits, which hide that a coordinate was in single precision."""
    return f"{coordinate:.7g}" if isinstance(coordinate, float | np.floating) else str(coordinate)
