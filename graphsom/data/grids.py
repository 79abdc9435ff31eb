"""Where the columns of a data set lie, if they are the cells of a gridded field."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from graphsom.errors import InputError, listed
from graphsom.settings import FLAG, NONE, TEXT, check, check_array, dict_of, require, whole_number

if TYPE_CHECKING:
    import xarray

_LATITUDES = ("lat", "lats", "latitude")
_LEVELS = r"^(p?lev|z$|pressure|isobaric|height|depth|altitude)|level"
_UNITS = {"kelvin": "k", "celsius": "c", "pascal": "pa", "pascals": "pa", "percent": "%"}
_UNITS |= dict.fromkeys(("mb", "mbar", "millibar", "millibars"), "hpa")
_UNITS |= dict.fromkeys(("meter", "meters", "metre", "metres"), "m")


@dataclass(frozen=True)
class FieldGrid:
    """The dimensions, coordinates and mask of a field, in types that JSON can hold.

    Attributes
    ----------
    sizes
        Each dimension and its length. Cells are numbered along the last one first.
    coordinates
        Each has its ``dims``, its flat ``values`` and its ``attrs``.
    masked
        The cells that have no value at any time, and so no column, in ascending order.
    by_area
        Whether a map is to count each cell by its area.
    """

    name: str | None
    attrs: dict[str, str]
    sizes: dict[str, int]
    coordinates: dict[str, dict[str, Any]]
    masked: list[int]
    by_area: bool = False

    @classmethod
    def of(cls, field: xarray.DataArray, time: str) -> FieldGrid:
        """The whole grid of a field."""
        coordinates = {}
        for name, along in field.coords.items():
            if time not in along.dims and (along.dims or _is_vertical(along)):
                flat = along.values.ravel()
                values = flat.tolist() if flat.dtype.kind in "biuf" else [*map(str, flat)]
                own = {"dims": [*map(str, along.dims)], "values": values}
                coordinates[str(name)] = own | {"attrs": _naming_attrs(along)}
        sizes = {str(name): size for name, size in field.sizes.items() if name != time}
        title = None if field.name is None else str(field.name)
        return cls(title, _naming_attrs(field), sizes, coordinates, [])

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each dimension."""
        return tuple(self.sizes.values())

    @property
    def cells(self) -> np.ndarray:
        """The cell of each column."""
        return np.delete(np.arange(math.prod(self.shape)), self.masked)

    def require_same(self, other: FieldGrid, whose: str) -> None:
        """Refuse other units, dimensions or coordinates. Their order and the mask are free."""
        units = [grid.attrs.get("units") for grid in (self, other)]
        if len({_plain_unit(each) for each in units if each}) > 1:
            raise InputError(
                f"the field is in {units[0]!r}, and {whose} in {units[1]!r}; convert it"
            )
        if self.sizes != other.sizes:
            raise InputError(
                f"the field is on another grid: it has {self._size()}, "
                f"and {whose} has {other._size()}"
            )
        for name in filter(other.coordinates.__contains__, self.coordinates):
            own, wanted = np.broadcast_arrays(
                self._broadcastable(name, other), other._broadcastable(name, other)
            )
            differs = own != wanted
            if own.dtype.kind in "iuf" and wanted.dtype.kind in "iuf":
                # One file may have in single precision what another has in double.
                differs = ~np.isclose(own, wanted, rtol=2e-7, atol=1e-9, equal_nan=True)
            if differs.any():
                raise InputError(
                    f"the field is on another grid: its {name!r} has {own[differs][0]} "
                    f"where {whose} has {wanted[differs][0]}"
                )

    def columns_for(self, other: FieldGrid) -> np.ndarray:
        """For each column of a map's grid, the column that has its cell here, or -1."""
        self.require_same(other, "the map's")
        columns = np.full(self.shape, -1)
        columns.flat[self.cells] = np.arange(columns.size - len(self.masked))
        return columns.transpose([*map([*self.sizes].index, other.sizes)]).ravel()[other.cells]

    def areas(self) -> np.ndarray:
        """The area of each column's cell on a sphere, with a mean of 1."""
        known = [name for name in self.sizes if self._is_latitude(name)]
        if len(known) != 1:
            raise InputError(
                "area weights need one dimension of latitudes in degrees, and the field has "
                f"{listed(self.sizes)}"
            )
        degrees = self._broadcastable(known[0], self)
        middles = np.radians(degrees.ravel(), dtype=np.float64)
        # A band reaches halfway to the next. Unlike a cosine, that gives the poles some weight.
        reach = _band_widths(middles) / 2
        south, north = np.sin(np.clip([middles - reach, middles + reach], -np.pi / 2, np.pi / 2))
        bands = (north - south).reshape(degrees.shape)
        areas = np.broadcast_to(bands, self.shape).ravel()[self.cells]
        return areas / areas.mean()

    def to_xarray(self, rows: np.ndarray, along: str) -> xarray.DataArray:
        """Rows as fields along a new dimension, with NaN in the masked cells."""
        import xarray

        values = np.full((len(rows), math.prod(self.shape)), np.nan)
        values[:, self.cells] = rows
        coordinates: dict[str, Any] = {along: np.arange(len(rows))}
        for name, own in self.coordinates.items():
            coordinates[name] = own["dims"], self._values(name), own["attrs"]
        dims = [along, *self.sizes]
        fields = values.reshape(-1, *self.shape)
        return xarray.DataArray(fields, coordinates, dims, self.name, self.attrs)

    def check_stored(self, n_columns: int) -> None:
        """Refuse a stored grid that does not fit this number of columns."""
        check("a field's name", self.name, NONE | TEXT)
        check("by_area", self.by_area, FLAG)
        check("a field's sizes", self.sizes, dict_of(whole_number(1)))
        n_cells = math.prod(self.shape)
        require(n_cells == n_columns + len(self.masked), "each cell must be masked or a column")
        if self.masked:
            check_array("the masked cells", np.array(self.masked), (None,), range(n_cells))
        require(len(self.cells) == n_columns, "a cell is masked twice")
        for name in self.coordinates:
            require(self._broadcastable(name, self).dtype.kind in "biufU", "a coordinate has a gap")
        for attrs in (self.attrs, *(own["attrs"] for own in self.coordinates.values())):
            check("a field's attributes", attrs, dict_of(TEXT))

    def _size(self) -> str:
        return " × ".join(f"{size} {name}" for name, size in self.sizes.items())

    def _values(self, name: str) -> np.ndarray:
        own = self.coordinates[name]
        return np.reshape(own["values"], [self.sizes[dim] for dim in own["dims"]])

    def _broadcastable(self, name: str, like: FieldGrid) -> np.ndarray:
        """A coordinate with an axis for each dimension, in the order that ``like`` has them."""
        dims = self.coordinates[name]["dims"]
        values = self._values(name).transpose([dims.index(d) for d in like.sizes if d in dims])
        return values.reshape([size if d in dims else 1 for d, size in like.sizes.items()])

    def _is_latitude(self, name: str) -> bool:
        if name not in self.coordinates:
            return False
        values, units = self._values(name), self.coordinates[name]["attrs"].get("units", "")
        is_named_so = name.lower() in _LATITUDES or units.lower().endswith(("_north", "_n"))
        is_in_degrees = values.dtype.kind in "iuf" and abs(values).max() <= 90
        return bool(is_named_so and is_in_degrees and len(np.unique(values)) == values.size)


def _band_widths(latitudes: np.ndarray) -> np.ndarray:
    """The mean step to the latitudes on either side. A gap in the grid counts as a usual step."""
    if len(latitudes) == 1:
        return np.array([1e-3])
    order = np.argsort(latitudes)
    steps = np.diff(latitudes[order])
    around = np.pad(steps, 1, constant_values=np.inf)
    usual = np.minimum(around[:-2], around[2:])
    steps = np.pad(np.where(steps > 1.9 * usual, usual, steps), 1, mode="edge")
    return ((steps[:-1] + steps[1:]) / 2)[np.argsort(order)]


def _is_vertical(coordinate: xarray.DataArray) -> bool:
    """Whether a coordinate is a level, by the CF conventions or by its name."""
    is_marked = "positive" in coordinate.attrs or coordinate.attrs.get("axis") == "Z"
    return is_marked or re.search(_LEVELS, str(coordinate.name).lower()) is not None


def _plain_unit(unit: str) -> str:
    """One spelling for "K" and "degrees Kelvin", or for "m/s", "m s-1" and "m s**-1"."""
    unit = re.sub(r"deg(ree)?s?|[°_*^]", "", unit.lower())
    unit = re.sub(r"/\s*([a-z]+)(\d?)", lambda each: f" {each[1]}-{each[2] or 1}", unit)
    return "".join(_UNITS.get(word, word) for word in unit.replace(".", " ").split())


def _naming_attrs(array: xarray.DataArray) -> dict[str, str]:
    """The attributes by which plots label an axis."""
    names = ("units", "long_name", "standard_name")
    return {name: str(array.attrs[name]) for name in names if name in array.attrs}
