"""Gridded fields from xarray: a row for each time, and a column for each cell that has values."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from graphsom.data.dataset import Block, RowInfo
from graphsom.data.grids import FieldGrid
from graphsom.data.schema import Schema, is_called
from graphsom.data.vectors import Vectors
from graphsom.errors import InputError
from graphsom.io.arrays import vectors_of_array
from graphsom.io.formats.netcdf import TIME_NAMES, time_dimensions, with_time_first
from graphsom.io.metadata import described
from graphsom.io.options import missing_numbers, refuse_roles, role_names, stored_options
from graphsom.io.table import comes_from
from graphsom.io.times import exceeds

if TYPE_CHECKING:
    import xarray

# A step in time this many times the usual one is a gap. Months differ by less.
_GAP_STEPS = 1.5
_NETCDF_FILL = 15 * 2.0**119  # What a float holds that was never written, about 9.97e36.


def is_field(source: object) -> bool:
    """Whether this is an xarray object that is more than an array of rows or of sequences."""
    if not comes_from(source, "xarray"):
        return False
    if hasattr(source, "data_vars"):
        return True
    has_time = bool(time_dimensions(source))
    return source.ndim > 1 and not holds_sequences(source) and (source.ndim > 2 or has_time)


def holds_sequences(field: xarray.DataArray) -> bool:
    """Whether the dimensions of an xarray object are sequences, frames and columns."""
    dims = [str(name) for name in field.dims]
    if len(dims) != 3 or {"lat", "lon", "latitude", "longitude", "x", "y"} & {*dims}:
        return False
    has_time_second = is_called(TIME_NAMES, dims[1]) and not is_called(TIME_NAMES, dims[0])
    return has_time_second or dims == ["dim_0", "dim_1", "dim_2"]


def vectors_of_field(field: xarray.DataArray, schema: Schema) -> Vectors:
    """A row for each time of a field, in the field's own order. They are lazy if it is."""
    field, time = with_time_first(field)
    for role in ("id", "order"):
        if role_names(schema, role) not in ([], [time]) and not schema.may_lack(role):
            raise InputError(f"the {role} of a field's rows is its dimension {time!r}")
    refuse_roles(schema, "a field", "sequence", "weight", "tag")
    if codes := missing_numbers(schema.roles):
        field = field.where(~field.isin(np.array(codes, np.result_type(field.dtype, np.float32))))
    field = _without_invalid(field)
    has_values = field.notnull().any(time).values.ravel()
    if not has_values.any():
        raise InputError("the field has no value in any cell")
    masked, by_area = np.flatnonzero(~has_values).tolist(), bool(schema.roles.get("area_weights"))
    grid = replace(FieldGrid.of(field, time), masked=masked, by_area=by_area)
    values = field.data.reshape(len(field), -1)
    rows = vectors_of_array(values[:, has_values] if masked else values)
    roles = stored_options(schema) | ({"variable": grid.name} if grid.name else {})
    if label := schema.roles.get("label"):
        roles |= {"label": label, "optional": ["label"]}
    info = described(_row_info(field, time), schema)
    return replace(rows, info=info.split(rows.block_rows), grid=grid, roles=roles)


def _without_invalid(field: xarray.DataArray) -> xarray.DataArray:
    """A field that xarray has read from NetCDF, with NaN where that format means no value."""
    # Arithmetic drops the encoding, and may keep attributes that no longer hold.
    encoding, attrs = field.encoding, field.attrs
    if (kind := np.dtype(encoding.get("dtype", bool))).kind not in "if" or kind.itemsize == 1:
        return field
    stored, fill = field, _NETCDF_FILL if kind.kind == "f" else np.iinfo(kind).min + 1
    limits = attrs.get(
        "valid_range", (attrs.get("valid_min", -np.inf), attrs.get("valid_max", np.inf))
    )
    if encoding.keys() & {"scale_factor", "add_offset"}:
        stored = ((field - encoding.get("add_offset", 0)) / encoding.get("scale_factor", 1)).round()
    # The limits of packed values are packed too, unless they are floats.
    limited = field if all(isinstance(each, float | np.floating) for each in limits) else stored
    return field.where((limited >= limits[0]) & (limited <= limits[1]) & (stored != fill))


def with_gaps(rows: Vectors) -> Vectors:
    """The rows of a field, marked so that no transition is counted across a gap in their times."""
    blocks = rows.blocks.map(_block_with_gaps, gaps_in(np.asarray(rows.item_info().times)))
    return replace(rows, blocks=blocks if rows.lazy else blocks.computed())


def _block_with_gaps(block: Block, gaps: np.ndarray) -> Block:
    own = gaps - block.first_row
    return replace(block, gaps=own[(own >= 0) & (own < len(block))])


def gaps_in(order: np.ndarray, max_gap: float | str | None = None) -> np.ndarray:
    """The rows that do not follow the one before: by default, at the usual step in time."""
    steps = np.diff(order).astype(np.float64)
    if max_gap is not None:
        return 1 + np.flatnonzero((steps <= 0) | exceeds(order[:-1], order[1:], max_gap))
    rises = np.sort(steps[steps > 0])
    usual = rises[(len(rises) - 1) // 2] if len(rises) else 0
    return 1 + np.flatnonzero((steps <= 0) | (steps > _GAP_STEPS * usual))


def _row_info(field: xarray.DataArray, time: str) -> RowInfo:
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
    metadata, id_name = (pa.table(columns), time) if columns else (None, None)
    return RowInfo(ids, None, metadata, id_name, times)
