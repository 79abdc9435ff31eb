"""Gridded fields of xarray's: a row for each time, and a column for each cell that has values."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from graphsom.data.dataset import RowInfo
from graphsom.data.grids import FieldGrid
from graphsom.data.schema import is_called
from graphsom.errors import InputError, listed
from graphsom.io.columns import Request, as_names, missing_numbers
from graphsom.io.files import naming
from graphsom.io.metadata import described_keeping_columns
from graphsom.io.table import comes_from
from graphsom.io.times import exceeds

if TYPE_CHECKING:
    import dask.array as da
    import xarray

_TIME = r"(.* )?(time|times|date|frame|step|t)"
# A step in time this many times the usual one is a gap. Months differ by less.
_GAP_STEPS = 1.5


def is_field(source: Any) -> bool:
    """Whether this is an xarray object that is more than an array of rows or of sequences."""
    if not comes_from(source, "xarray"):
        return False
    if hasattr(source, "data_vars"):
        return True
    has_time = any(_is_time(source, name) for name in (*source.dims, *_scalar_dates(source)))
    return source.ndim > 1 and not holds_sequences(source) and (source.ndim > 2 or has_time)


def holds_sequences(field: xarray.DataArray) -> bool:
    """Whether the dimensions of an xarray object are sequences, frames and columns."""
    dims = [str(name) for name in field.dims]
    if len(dims) != 3 or {"lat", "lon", "latitude", "longitude", "x", "y"} & {*dims}:
        return False
    has_time_second = is_called(_TIME, dims[1]) and not is_called(_TIME, dims[0])
    return has_time_second or dims == ["dim_0", "dim_1", "dim_2"]


def joined_in_time(fields: dict[str, xarray.DataArray]) -> xarray.DataArray:
    """The fields of several files as one, in the order of their times."""
    import xarray

    (first_name, first), *others = fields.items()
    if not others:
        return first
    with naming(first_name):
        first, time = _with_time_first(first)
    grid, pieces = FieldGrid.of(first, time), [first]
    for name, field in others:
        with naming(name):
            field, own_time = _with_time_first(field)
            if (field.name, own_time) != (first.name, time):
                raise InputError(
                    f"it has {field.name!r} by {own_time!r}, "
                    f"and {first_name} has {first.name!r} by {time!r}"
                )
            FieldGrid.of(field, time).require_same(grid, "the first file's")
        pieces.append(field.transpose(*first.dims))
    whole = xarray.concat(pieces, time, coords="minimal", compat="override", join="override")
    if time not in whole.indexes:
        return whole
    if (repeats := whole.indexes[time].duplicated()).any():
        owners = np.repeat([*fields], [*map(len, pieces)])
        at = repeats.argmax()
        raise InputError(f"{owners[at]} repeats the time {whole.indexes[time][at]}")
    return whole.sortby(time)


def unfolded(
    field: xarray.DataArray, request: Request
) -> tuple[np.ndarray | da.Array, FieldGrid, RowInfo]:
    """A field's rows, lazy if it is; where their columns lie; and what describes each row."""
    field, time = _with_time_first(field)
    for role in ("id", "order"):
        if as_names(request.get(role) or time) != (time,) and not request.may_lack(role):
            raise InputError(f"the {role} of a field's rows is its dimension {time!r}")
    request.refuse_roles("a field", "sequence", "weight", "tag")
    if codes := missing_numbers(request.keywords):
        field = field.where(~field.isin(np.array(codes, np.result_type(field.dtype, np.float32))))
    has_values = field.notnull().any(time).values.ravel()
    if not has_values.any():
        raise InputError("the field has no value in any cell")
    masked, by_area = np.flatnonzero(~has_values).tolist(), bool(request.get("area_weights"))
    grid = replace(FieldGrid.of(field, time), masked=masked, by_area=by_area)
    rows = field.data.reshape(len(field), -1)
    return rows[:, has_values] if masked else rows, grid, _row_info(field, time, request)


def gaps_in(times: pa.Array, max_gap: float | str | None = None) -> np.ndarray:
    """The rows that do not follow the one before: by default, at the usual step in time."""
    order = times.to_numpy(zero_copy_only=False)
    steps = np.diff(order).astype(np.float64)
    if max_gap is not None:
        return 1 + np.flatnonzero((steps <= 0) | exceeds(order[:-1], order[1:], max_gap))
    rises = np.sort(steps[steps > 0])
    usual = rises[(len(rises) - 1) // 2] if len(rises) else 0
    return 1 + np.flatnonzero((steps <= 0) | (steps > _GAP_STEPS * usual))


def _is_time(field: xarray.DataArray, name: Hashable) -> bool:
    return is_called(_TIME, str(name)) or _holds_dates(field[name])


def _holds_dates(along: xarray.DataArray) -> bool:
    return along.dtype.kind == "M" or any(comes_from(v, "cftime") for v in along.values.flat[:1])


def _scalar_dates(field: xarray.DataArray) -> list[Hashable]:
    return [name for name, along in field.coords.items() if not along.dims and _holds_dates(along)]


def _with_time_first(field: xarray.DataArray) -> tuple[xarray.DataArray, str]:
    """The field with its dimension of time first, and the name of that dimension."""
    times = [name for name in field.dims if _is_time(field, name)]
    if not times and (times := _scalar_dates(field)[:1]):  # It is one time, picked from many.
        field = field.expand_dims(times)
    is_on_a_grid = field.ndim != 3 or {"lat", "latitude", "y"} & {*field.dims}
    if len(times) != 1 or not (field.dims[0] in times or is_on_a_grid):
        raise InputError(
            f"the dimensions {listed(field.dims)} do not say what a row is; a field has one of "
            "time, or else pass .values as (rows, columns) or as (sequences, frames, columns)"
        )
    return field.transpose(times[0], ...), str(times[0])


def _row_info(field: xarray.DataArray, time: str, request: Request) -> RowInfo:
    """The times are the ids, and they and the other coordinates along them are the metadata."""
    along = {str(name): own for name, own in field.coords.items() if own.dims == (time,)}
    columns = {
        name: pa.array(own.values.astype(str) if own.dtype == object else own.values)
        for name, own in along.items()
    }
    ids = times = columns.get(time, pa.array(np.arange(len(field))))
    if ids.null_count:
        raise InputError(f"the field's {time!r} has a missing value")
    if ids.type == pa.string():  # Words, or the dates of a model's calendar, which Arrow lacks.
        elapsed = getattr(field.indexes[time], "asi8", None)
        times = pa.array(np.arange(len(field)) if elapsed is None else elapsed.astype("m8[us]"))
    info = RowInfo(ids, None, pa.table(columns) if columns else None, time if columns else None)
    info = described_keeping_columns(info, request.keywords)
    return replace(info, times=times)
