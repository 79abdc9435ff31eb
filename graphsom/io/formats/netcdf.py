"""NetCDF files, read through xarray, and the variable and the time dimension of a field."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import numpy as np

from graphsom.data.grids import FieldGrid
from graphsom.data.schema import Schema, is_called
from graphsom.engine import require_memory
from graphsom.errors import InputError, listed
from graphsom.io.files import File, Options, naming, read_by_extra
from graphsom.io.table import comes_from

if TYPE_CHECKING:
    import netCDF4
    import xarray

TIME_NAMES = r"(.* )?(time|times|date|frame|step|t)"


def read_field(files: list[File], schema: Schema) -> xarray.DataArray:
    """The field of one file, or those of several joined in the order of their times."""
    fields = {str(file): _field_in(file, schema.roles) for file in files}
    (first_name, first), *others = fields.items()
    if not others:
        return first
    with naming(first_name):
        first, time = with_time_first(first)
    grid, pieces = FieldGrid.of(first, time), [first]
    for name, field in others:
        with naming(name):
            field, own_time = with_time_first(field)
            if (field.name, own_time) != (first.name, time):
                raise InputError(
                    f"it has {field.name!r} by {own_time!r}, "
                    f"and {first_name} has {first.name!r} by {time!r}"
                )
            if len(calendars := {_calendar(each, time) for each in (first, field)}) > 1:
                raise InputError(
                    f"it and {first_name} differ in their calendars: {listed(sorted(calendars))}"
                )
            FieldGrid.of(field, time).require_same(grid, "the first file's")
        pieces.append(field.transpose(*first.dims))
    import xarray

    whole = xarray.concat(pieces, time, coords="minimal", compat="override", join="override")
    if time not in whole.indexes:
        return whole
    if (repeats := whole.indexes[time].duplicated()).any():
        owners = np.repeat([*fields], [*map(len, pieces)])
        at = repeats.argmax()
        raise InputError(f"{owners[at]} repeats the time {whole.indexes[time][at]}")
    return whole.sortby(time)


def _calendar(field: xarray.DataArray, time: str) -> str:
    is_dated = field[time].dtype.kind in "MO"
    return str(getattr(field.indexes.get(time), "calendar", "standard" if is_dated else "none"))


def time_dimensions(field: xarray.DataArray) -> list[str]:
    """The dimensions that hold dates or are named like time; or else a coordinate of one date."""
    dated = [
        name
        for name, along in field.coords.items()
        if along.dtype.kind == "M" or any(comes_from(v, "cftime") for v in along.values.flat[:1])
    ]
    dims = [name for name in field.dims if name in dated or is_called(TIME_NAMES, str(name))]
    return [*map(str, dims or [name for name in dated if not field[name].dims][:1])]


def with_time_first(field: xarray.DataArray) -> tuple[xarray.DataArray, str]:
    """The field with its dimension of time first, and the name of that dimension."""
    times = time_dimensions(field)
    if times and times[0] not in field.dims:  # It is one time, picked from many.
        field = field.expand_dims(times)
    is_on_a_grid = field.ndim != 3 or {"lat", "latitude", "y"} & {*field.dims}
    if len(times) != 1 or not (field.dims[0] in times or is_on_a_grid):
        raise InputError(
            f"the dimensions {listed(field.dims)} do not say what a row is; a field has one of "
            "time, or else pass .values as (rows, columns) or as (sequences, frames, columns)"
        )
    return field.transpose(times[0], ...), times[0]


def variable_of(dataset: xarray.Dataset, options: Options, source: str) -> xarray.DataArray:
    """The variable that the options name, or else the one with the most dimensions."""
    fields = {str(name): field for name, field in dataset.data_vars.items()}
    if (name := options.get("variable")) is None:
        ranks = {n: f.ndim for n, f in fields.items() if not re.search("_(bnds|bounds)$", n)}
        fullest = [n for n in ranks if ranks[n] == max(ranks.values())]
        if len(fullest) > 1:
            raise InputError(
                f"{source} has the fields {listed(fullest)}; name one as variable= (--variable)"
            )
        name = next(iter(fullest), None)
    if name not in fields:
        lacking = "field" if name is None else f"variable {name!r}"
        raise InputError(f"{source} has no {lacking}; it has {listed(dataset.variables, 20)}")
    return fields[name]


def _field_in(file: File, options: Options) -> xarray.DataArray:
    with read_by_extra(file, "netcdf", "xarray", "netCDF4") as stream:
        import netCDF4

        # From a path, netCDF4 makes up zeros for what is cut off a file of the classic formats.
        head = stream.read(3)
        memory = head + stream.read() if head == b"CDF" or not file.local_path else None
        try:
            return _field_of(netCDF4.Dataset(file.local_path or "-", memory=memory), options, file)
        except (RuntimeError, PermissionError) as error:
            if "not permitted" not in str(error):
                raise
            raise InputError(f"{file} is cut short: it ends before its data does") from None


def _field_of(stored: netCDF4.Dataset, options: Options, file: File) -> xarray.DataArray:
    """A field with xarray's coordinates and netCDF4's values.

    xarray masks neither the default fill value nor what lies outside ``valid_range``.
    """
    import xarray

    with xarray.backends.NetCDF4DataStore(stored) as store:
        for attrs in map(vars, stored.variables.values()):
            is_uneven = re.match(r"\s*(month|year)s? since", str(attrs.get("units")))
            if is_uneven and attrs.get("calendar") != "360_day":
                raise InputError(
                    f"{file} has its times in {attrs['units']!r}, which have no fixed length; "
                    "convert them to days, or in Python pass "
                    "xarray.open_dataset(path, decode_times=False)"
                )
        field = variable_of(xarray.open_dataset(store), options, str(file))
        way_out = "pass xarray.open_dataset(..., chunks={}), which stays on disk"
        require_memory(4 * field.nbytes, f"reading {file}", way_out)
        (variable := stored[str(field.name)]).set_auto_maskandscale(True)
        values = variable[...].astype(np.result_type(field.dtype, np.float32))
        return field.copy(False, np.ma.filled(values, np.nan)).load().drop_encoding()
