"""How the tables and the header of a snapshot become the vertices and edges of the graph."""

from __future__ import annotations

import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsom_storage.schema import (
    MAP,
    NODE,
    Edge,
    Element,
    Vertex,
    as_type,
    metadata_names,
    metadata_types,
    type_name,
)

# Past this width, columns that are only numbered (x0, x1, ...) are not worth a property each.
_MOST_NUMBERED_COLUMNS = 100


def graph_rows(
    element: Element, batch: pa.RecordBatch | pa.Table, first_row: int, facts: Mapping[str, Any]
) -> pa.Table:
    """Rows of a table as vertices with ``_key``, or as edges with ``_from`` and ``_to``.

    Keys are row numbers, which each database makes unique among snapshots in its own way.
    ``facts`` has the snapshot's ``name``, the time when it was ``saved``, and its model's summary.
    """
    own_rows = pa.array(np.arange(first_row, first_row + len(batch)))
    given, types = dict(zip(batch.schema.names, batch.columns, strict=True)), element.properties
    if isinstance(element, Edge):
        columns = {
            k: as_type(given[e.column], "integer") if e.column else own_rows
            for k, e in element.ends
        }
    else:
        assert isinstance(element, Vertex)
        columns = {"_key": own_rows}
        shared = _provenance(facts) if element is MAP else {"map": facts["name"]}
        given |= {name: pa.repeat(value, len(batch)) for name, value in shared.items()}
        if element is NODE and "prototype" in given:
            columns |= _by_column(as_type(given["prototype"], "vector"), facts.get("columns", []))
        if element is NODE and "cluster" in given:  # A cluster has a number or a name.
            types = types | {"cluster": type_name(given["cluster"].type)}
        columns |= {name: given[name] for name in shared}
        types = types | (metadata_types(batch.schema) if element.takes_metadata else {})
    known = {name: as_type(given[name], kind) for name, kind in types.items() if name in given}
    return pa.table(columns | known)


def _provenance(facts: Mapping[str, Any]) -> dict[str, object]:
    """The properties of a model's `Map` vertices. Each setting is one, and all together another."""
    settings = facts.get("settings", {})
    values = {name: facts[name] for name in MAP.properties if facts.get(name) is not None}
    values |= {
        k: datetime.fromisoformat(values[k]) for k in ("saved", "parent_saved") if k in values
    }
    values["settings"] = json.dumps(settings, ensure_ascii=False) if settings else None
    for name, value in zip(
        metadata_names(settings, MAP.properties), settings.values(), strict=True
    ):
        # A property is one value, or a list of values of one type.
        kinds = set(map(type, value)) if isinstance(value, list) else {type(value)}
        is_plain = kinds <= {int, float} or kinds in ({str}, {bool}) or value is None
        is_plain &= not (type(value) is int and abs(value) >= 2**63)
        values[name] = value if is_plain else json.dumps(value, ensure_ascii=False)
    return values


def _by_column(prototypes: pa.Array, names: list[str]) -> dict[str, pa.Array]:
    """Each component of the prototypes, under the name of its column."""
    if len(names) > _MOST_NUMBERED_COLUMNS and names[0] == "x0":
        return {}
    properties = metadata_names(names, NODE.properties, prefix="prototype_")
    return {name: pc.list_element(prototypes, at) for at, name in enumerate(properties)}
