"""What Arrow's types of columns can hold, and the one schema that several tables fit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

import pyarrow as pa

from graphsom.errors import InputError, listed


def is_number(kind: pa.DataType) -> bool:
    """Whether a column of this type holds a number a row. True and false count as 1 and 0."""
    types = pa.types
    tests = (types.is_floating, types.is_integer, types.is_boolean, types.is_decimal)
    return any(test(kind) for test in tests)


def is_vector(kind: pa.DataType) -> bool:
    """Whether a column of this type holds a list of numbers a row."""
    lists = pa.ListType | pa.LargeListType | pa.FixedSizeListType
    return isinstance(kind, lists) and is_number(kind.value_type)


def can_name(kind: pa.DataType) -> bool:
    """Whether a column of this type could hold ids."""
    return bool(kind == pa.string() or pa.types.is_integer(kind))


def categorical_columns(schema: pa.Schema) -> dict[str, str]:
    """The categorical columns, as `Table.aside` has them."""
    return {column.name: "category" for column in schema if pa.types.is_dictionary(column.type)}


def plain_schema(schema: pa.Schema) -> pa.Schema:
    """The same columns with categories spelled out, and one type for all text."""

    def plain(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_dictionary(kind):
            return plain(kind.value_type)
        if isinstance(kind, pa.FixedShapeTensorType):
            return kind.storage_type
        return pa.string() if kind in (pa.large_string(), pa.string_view()) else kind

    return pa.schema([(column.name, plain(column.type)) for column in schema])


def conform(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    """The same rows with the types of ``schema``, which lists their columns in order."""
    if rows.schema.equals(schema):
        return rows
    columns = [
        column if column.type == kind else column.cast(kind, safe=False)
        for column, kind in zip(rows.columns, schema.types, strict=True)
    ]
    return pa.Table.from_arrays(columns, schema=schema)


def common_schema(schemas: Sequence[pa.Schema], name_of: Callable[[int], str]) -> pa.Schema:
    """The schema that every part fits. The part that differs from most of them is named."""
    distinct: list[pa.Schema] = []
    kinds = []
    for schema in schemas:
        if schema not in distinct:
            distinct.append(schema)
        kinds.append(distinct.index(schema))
    (usual, _), *others = Counter(kinds).most_common()
    common = plain_schema(distinct[usual])
    for kind, _ in others:
        odd, reference = name_of(kinds.index(kind)), name_of(kinds.index(usual))
        common = _widened(common, plain_schema(distinct[kind]), odd, reference)
    return common


def _widened(common: pa.Schema, schema: pa.Schema, odd: str, reference: str) -> pa.Schema:
    if lacking := [name for name in common.names if name not in schema.names]:
        raise InputError(f"{odd} lacks column {listed(lacking)}, which {reference} has")
    if extra := [name for name in schema.names if name not in common.names]:
        raise InputError(f"{odd} has column {listed(extra)}, which {reference} lacks")
    columns = []
    for column in common:
        other = schema.field(column.name)
        try:
            both = [pa.schema([column]), pa.schema([other])]
            columns.append(pa.unify_schemas(both, promote_options="permissive").field(0))
        except (pa.ArrowInvalid, pa.ArrowTypeError):
            raise InputError(
                f"column {column.name!r} holds {other.type} in {odd}, "
                f"and {column.type} in {reference}"
            ) from None
    return pa.schema(columns)
