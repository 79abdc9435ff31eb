"""Between Arrow's types and the engine's."""

from __future__ import annotations

import pyarrow as pa

from graphsom_storage.schema import quoted

_NAMES = {
    pa.bool_(): "BOOL",
    pa.int64(): "INT64",
    pa.float64(): "DOUBLE",
    pa.string(): "STRING",
    pa.large_string(): "STRING",
    pa.date32(): "DATE",
    pa.timestamp("us"): "TIMESTAMP",
}
_INTERNAL = {"_ID", "_LABEL", "_SRC", "_DST", "_key"}
_PATH = {"_NODES": "nodes", "_RELS": "relationships"}


def engine_type(type_: pa.DataType) -> str | None:
    """The engine's name of a type, if it has one."""
    if pa.types.is_list(type_):
        element = engine_type(type_.value_type)
        return element and f"{element}[]"
    if pa.types.is_struct(type_):
        fields = {field.name: engine_type(field.type) for field in type_}
        if not fields or None in fields.values():
            return None
        return f"STRUCT({', '.join(f'{quoted(name)} {each}' for name, each in fields.items())})"
    return _NAMES.get(type_)


def as_a_server_gives(values: pa.Array) -> pa.Array:
    """A column of a result, with vertices and edges as their properties alone."""
    type_ = values.type
    if pa.types.is_decimal(type_) and type_.scale == 0:
        try:  # Sums of integers come as 128-bit decimals.
            return values.cast(pa.int64())
        except pa.ArrowInvalid:
            return values
    if pa.types.is_list(type_):
        elements = as_a_server_gives(values.values)
        return pa.ListArray.from_arrays(values.offsets, elements, mask=values.is_null())
    if not pa.types.is_struct(type_):
        return values
    fields = dict(zip(type_.names, values.flatten(), strict=True))
    if "_LABEL" in fields:
        # Here every vertex has a place for each property of its kind.
        fields = {
            name: field
            for name, field in fields.items()
            if name not in _INTERNAL and field.null_count < len(field)
        }
    children = [as_a_server_gives(field) for field in fields.values()]
    names = [_PATH.get(name, name) for name in fields]
    shape = pa.struct(list(zip(names, (child.type for child in children), strict=True)))
    validity = values.is_valid().buffers()[1]
    return pa.StructArray.from_buffers(shape, len(values), [validity], children=children)
