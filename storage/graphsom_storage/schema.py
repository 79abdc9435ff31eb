"""The graph that users query, and how the tables of a snapshot become its rows.

A vertex is a row of a table. An edge is a row too, and names each of its ends by row number.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

TYPES = {
    "boolean": pa.bool_(),
    "integer": pa.int64(),
    "float": pa.float64(),
    "text": pa.large_string(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "vector": pa.list_(pa.float64()),
    "texts": pa.list_(pa.string()),
}


@dataclass(frozen=True, eq=False)
class Element:
    """A kind of vertex or edge: its label in Cypher, its table, and its properties' types."""

    label: str
    table: str
    properties: dict[str, str]


@dataclass(frozen=True, eq=False)
class Vertex(Element):
    """A kind of vertex. The property ``owner`` holds the name of its snapshot."""

    owner: str = "map"
    takes_metadata: bool = False


@dataclass(frozen=True)
class End:
    """One end of an edge: the row that ``column`` gives or, without one, the edge's own row."""

    vertex: Vertex
    column: str | None = None


@dataclass(frozen=True, eq=False)
class Edge(Element):
    """A kind of edge."""

    source: End
    target: End


MAP = Vertex("Map", "maps", {"kind": "text", "part": "text"}, owner="name")
NODE = Vertex(
    "Node",
    "nodes",
    {
        "id": "integer",
        "position": "vector",
        "prototype": "vector",
        "item": "text",
        "hits": "integer",
        "label": "text",
        "cluster": "integer",
        "community": "integer",
        "centrality": "float",
    },
)
# Ids and labels are text in every map, so that one query can range over all maps.
ITEM = Vertex("Item", "items", {"id": "text", "label": "text"}, takes_metadata=True)
SEQUENCE = Vertex(
    "Sequence",
    "sequences",
    {"id": "text", "label": "text", "frames": "integer", "error": "float"},
    takes_metadata=True,
)
# A log's times are instants or plain numbers, and a property has one type.
_START = {"start": "timestamp", "start_value": "float"}
_STRETCH = {"frames": "integer", **_START, "stop": "timestamp", "stop_value": "float"}
ALARM = Vertex(
    "Alarm", "alarms", {"score": "float", "kind": "text", "columns": "texts", **_STRETCH}
)
STATE = Vertex(
    "State",
    "states",
    {
        "id": "integer",
        "share": "float",
        "stays": "integer",
        "dwell_frames": "float",
        "dwell_time": "float",
        "columns": "texts",
        "traits": "text",
    },
)
VERTICES = (MAP, NODE, ITEM, SEQUENCE, ALARM, STATE)
EDGES = (
    Edge("HAS", "nodes", {}, End(MAP, "part"), End(NODE)),
    Edge(
        "LINK",
        "links",
        {"weight": "float", "count": "integer", "length": "float"},
        End(NODE, "source"),
        End(NODE, "target"),
    ),
    Edge("MAPS_TO", "items", {"error": "float"}, End(ITEM), End(NODE, "node")),
    Edge(
        "VISITS",
        "visits",
        {"step": "integer", "frames": "integer", "label": "text", **_START},
        End(SEQUENCE, "sequence"),
        End(NODE, "node"),
    ),
    Edge("RAISES", "alarms", {}, End(SEQUENCE, "sequence"), End(ALARM)),
    Edge(
        "STAYS_IN",
        "segments",
        {"step": "integer", **_STRETCH},
        End(SEQUENCE, "sequence"),
        End(STATE, "state"),
    ),
    Edge(
        "LEADS_TO",
        "changes",
        {"count": "integer", "weight": "float"},
        End(STATE, "source"),
        End(STATE, "target"),
    ),
)
ELEMENTS = (*VERTICES, *EDGES)
#: The kinds of edge that can lead back to where they started.
LOOPING = frozenset(edge.label for edge in EDGES if edge.source.vertex is edge.target.vertex)
GRAPH_TABLES = tuple(dict.fromkeys(element.table for element in ELEMENTS))
KEYS = ("_key", "_from", "_to")
RESERVED = frozenset({"map", "id", "label", "node", "error", "frames"})


def metadata_names(columns: Iterable[str]) -> list[str]:
    """Names under which the user's columns can stand beside ours.

    A column keeps its name unless that is one of ours, repeats an earlier one apart from
    letter case, which the embedded database ignores, or starts with a sign, as the databases'
    own properties do. Then it gets the prefix ``meta_`` as often as it takes.
    """
    columns = list(columns)
    given = {column.lower() for column in columns}
    taken = set(RESERVED)
    names = []
    for column in columns:
        name = column
        while (
            not name[:1].isalnum()
            or name.lower() in taken
            or (name != column and name.lower() in given)
        ):
            name = f"meta_{name}"
        taken.add(name.lower())
        names.append(name)
    return names


def metadata_types(schema: pa.Schema) -> dict[str, str]:
    """The property type of each of the user's columns in a table of items or sequences."""
    return {field.name: _type_name(field.type) for field in schema if field.name not in RESERVED}


def graph_rows(element: Element, batch: pa.RecordBatch, first_row: int, name: str) -> pa.Table:
    """Rows of the snapshot ``name`` as vertices with ``_key``, or edges with ``_from`` and ``_to``.

    Keys are row numbers, which each database makes unique among snapshots in its own way.
    """
    own_rows = pa.array(np.arange(first_row, first_row + len(batch)))
    types = dict(element.properties)
    if isinstance(element, Edge):
        columns = {
            key: own_rows if end.column is None else batch[end.column].cast(pa.int64())
            for key, end in (("_from", element.source), ("_to", element.target))
        }
    else:
        assert isinstance(element, Vertex)
        owner = pa.repeat(pa.scalar(name, TYPES["text"]), len(batch))
        columns = {"_key": own_rows, element.owner: owner}
        if element.takes_metadata:
            types |= metadata_types(batch.schema)
    for column, type_name in types.items():
        if column in batch.schema.names:
            columns[column] = _as_type(batch[column], type_name)
    return pa.table(columns)


def as_text(values: pa.Array) -> pa.Array:
    """Values of any type as text, nulls kept."""
    kind = values.type.value_type if pa.types.is_dictionary(values.type) else values.type
    if _type_name(kind) == "text" and not _casts_to_text(kind):
        texts = [None if value is None else str(value) for value in values.to_pylist()]
        return pa.array(texts, TYPES["text"])
    return values.cast(TYPES["text"])


def quoted(identifier: str) -> str:
    """A property's name as Cypher that can only be read as that name."""
    return "`" + identifier.replace("`", "``") + "`"


def _casts_to_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view(), pa.uint64(), pa.null())


def _as_type(values: pa.Array, type_name: str) -> pa.Array:
    if type_name == "text":
        return as_text(values)
    # Unsafe only in that nanoseconds and a decimal's last digits are dropped.
    return values.cast(TYPES[type_name], safe=False)


def _type_name(kind: pa.DataType) -> str:
    if pa.types.is_dictionary(kind):
        return _type_name(kind.value_type)
    if pa.types.is_boolean(kind):
        return "boolean"
    if pa.types.is_integer(kind) and kind != pa.uint64():
        return "integer"
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return "float"
    if pa.types.is_date(kind):
        return "date"
    if pa.types.is_timestamp(kind):
        return "timestamp"
    return "text"
