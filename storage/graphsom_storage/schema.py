"""The graph that users query: its labels, their properties, and the tables that hold them.

A vertex is a row of a table. An edge is a row too, and names each of its ends by row number.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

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
_CAST_TO_TEXT = (pa.string(), pa.large_string(), pa.string_view(), pa.uint64(), pa.null())
# Past this width, columns that are only numbered (x0, x1, ...) are not worth a property each.
_MOST_NUMBERED_COLUMNS = 100


@dataclass(frozen=True, eq=False)
class Vertex:
    """A kind of vertex: its label in Cypher, its table, and its properties' types.

    The property ``owner`` holds the name of its snapshot.
    """

    label: str
    table: str
    properties: dict[str, str]
    owner: str = "map"
    takes_metadata: bool = False

    def rows(self, batch: pa.Table, first_row: int, facts: Mapping[str, Any]) -> pa.Table:
        """Rows of its table as vertices with a ``_key``.

        Keys are row numbers, which each database makes unique among snapshots in its own way.
        ``facts`` has the snapshot's ``name``, when it was ``saved``, and its model's summary.
        """
        columns = {"_key": np.arange(first_row, first_row + len(batch))}
        types = self.properties | (metadata_types(batch.schema) if self.takes_metadata else {})
        if self is NODE and "prototype" in batch.schema.names:
            columns |= _by_column(as_type(batch["prototype"], "vector"), facts.get("columns", []))
        if self is NODE and "cluster" in batch.schema.names:  # A cluster has a number or a name.
            types["cluster"] = type_name(batch["cluster"].type)
        shared = _provenance(facts) if self is MAP else {"map": facts["name"]}
        repeated = {name: pa.repeat(value, len(batch)) for name, value in shared.items()}
        given = dict(zip(batch.schema.names, batch.columns, strict=True)) | repeated
        return pa.table(columns | repeated | _typed(given, types))


@dataclass(frozen=True, eq=False)
class Edge:
    """A kind of edge, ``(source)-[label]->(target)``, with its table and its properties' types."""

    source: Vertex
    label: str
    target: Vertex
    table: str
    properties: dict[str, str]

    @property
    def ends(self) -> dict[str, Vertex]:
        """Each end, by the name of its key among the graph's rows."""
        return {"_from": self.source, "_to": self.target}

    @property
    def columns(self) -> dict[str, str]:
        """For each key, the column that holds it. An end that is the edge's own row has none."""
        if self.source is self.target:
            return {"_from": "source", "_to": "target"}
        others = {key: end for key, end in self.ends.items() if end.table != self.table}
        return {key: "part" if end is MAP else end.label.lower() for key, end in others.items()}

    def rows(self, batch: pa.Table, first_row: int, facts: Mapping[str, Any]) -> pa.Table:
        """Rows of its table as edges, with the keys of their ends in ``_from`` and ``_to``."""
        keys = dict.fromkeys(self.ends, np.arange(first_row, first_row + len(batch)))
        keys |= {key: as_type(batch[column], "integer") for key, column in self.columns.items()}
        given = dict(zip(batch.schema.names, batch.columns, strict=True))
        return pa.table(keys | _typed(given, self.properties))


Element = Vertex | Edge

MAP = Vertex(
    "Map",
    "maps",
    {
        **dict.fromkeys(("name", "kind", "part", "version", "settings", "parent"), "text"),
        **dict.fromkeys(("saved", "parent_saved"), "timestamp"),
        **dict.fromkeys(("columns", "sources"), "texts"),
        **dict.fromkeys(("quantization_error", "topographic_error", "explained_variance"), "float"),
        "rows": "integer",
    },
    owner="name",
)
NODE = Vertex(
    "Node",
    "nodes",
    {
        "map": "text",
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
_NAMES = {"map": "text", "id": "text", "label": "text"}
ITEM = Vertex("Item", "items", _NAMES, takes_metadata=True)
SEQUENCE = Vertex(
    "Sequence", "sequences", _NAMES | {"frames": "integer", "error": "float"}, takes_metadata=True
)
# A log's times are instants or plain numbers, and a property has one type.
_START = {"start": "timestamp", "start_value": "float"}
_STRETCH = {"frames": "integer", **_START, "stop": "timestamp", "stop_value": "float"}
_CAUSE = {"score": "float", "kind": "text", "columns": "texts"}
_LIVE = {"id": "integer", "closed": "boolean", "accepted": "boolean"}
ALARM = Vertex("Alarm", "alarms", {"map": "text", **_CAUSE, **_STRETCH, **_LIVE})
STATE = Vertex(
    "State",
    "states",
    {
        "map": "text",
        "id": "integer",
        "name": "text",
        "share": "float",
        "stays": "integer",
        "dwell_frames": "float",
        "dwell_time": "float",
        "columns": "texts",
        "traits": "text",
    },
)
VERTICES = (MAP, NODE, ITEM, SEQUENCE, ALARM, STATE)
_VISIT = {"step": "integer", "frames": "integer", "label": "text", **_START}
_SEGMENT = {"step": "integer", **_STRETCH, "until": "timestamp", "until_value": "float"}
EDGES = (
    Edge(MAP, "HAS", NODE, "nodes", {}),
    Edge(NODE, "LINK", NODE, "links", {"weight": "float", "count": "integer", "length": "float"}),
    Edge(ITEM, "MAPS_TO", NODE, "items", {"error": "float"}),
    Edge(SEQUENCE, "VISITS", NODE, "visits", _VISIT),
    Edge(SEQUENCE, "RAISES", ALARM, "alarms", {}),
    Edge(ALARM, "BEGAN_IN", STATE, "onsets", {}),
    Edge(SEQUENCE, "STAYS_IN", STATE, "segments", _SEGMENT),
    Edge(STATE, "LEADS_TO", STATE, "changes", {"count": "integer", "weight": "float"}),
)
ELEMENTS: tuple[Element, ...] = (*VERTICES, *EDGES)
#: Joins these models with the saved ones that they came from. No table holds such an edge, since
#: it leaves its snapshot.
LINEAGE = (
    "MATCH (child:Map) WHERE child.name IN $names OR child.parent IN $names "
    "MATCH (parent:Map {name: child.parent, saved: child.parent_saved}) "
    "WHERE coalesce(child.part, '') = coalesce(parent.part, '') "
    "MERGE (child)-[:DERIVED_FROM]->(parent)"
)
#: Every kind of edge, as the labels of its source, itself and its target.
ARROWS = [(edge.source.label, edge.label, edge.target.label) for edge in EDGES]
#: The kinds of edge that can lead back to where they started.
LOOPING = frozenset(label for source, label, target in ARROWS if source == target)
ARROWS.append(("Map", "DERIVED_FROM", "Map"))
#: The gaps of a log are for the report, and are no vertices or edges.
GRAPH_TABLES = (*dict.fromkeys(element.table for element in ELEMENTS), "gaps")
KEYS = ("_key", "_from", "_to")
RESERVED = frozenset({"map", "id", "label", "node", "error", "frames"})


def metadata_names(
    columns: Iterable[str], reserved: Iterable[str] = RESERVED, prefix: str = "meta_"
) -> list[str]:
    """Names under which the user's columns can stand beside ours.

    A column keeps its name unless that is reserved, repeats an earlier one apart from letter case,
    or starts with a sign, as the databases' own properties do. Then it gets the prefix as often as
    it takes.
    """
    columns = list(columns)
    given = {column.lower() for column in columns}
    taken = set(reserved)
    names = []
    for column in columns:
        name = column
        while (
            not name[:1].isalnum()
            or name.lower() in taken
            or (name != column and name.lower() in given)
        ):
            name = prefix + name
        taken.add(name.lower())
        names.append(name)
    return names


def metadata_types(schema: pa.Schema) -> dict[str, str]:
    """The property type of each of the user's columns in a table of items or sequences."""
    names = [name for name in schema.names if name not in RESERVED]
    if names != metadata_names(names):
        raise ValueError("a column has a name that no property can have")
    return {name: type_name(schema.field(name).type) for name in names}


def as_text(values: pa.Array) -> pa.Array:
    """Values of any type as text, nulls kept."""
    kind = values.type.value_type if pa.types.is_dictionary(values.type) else values.type
    if type_name(kind) == "text" and kind not in _CAST_TO_TEXT:
        texts = [None if value is None else str(value) for value in values.to_pylist()]
        return pa.array(texts, TYPES["text"])
    return values.cast(TYPES["text"])


def as_type(values: pa.Array, kind: str) -> pa.Array:
    """Values as one of the `TYPES`."""
    if kind == "text":
        return as_text(values)
    # Unsafe only in that nanoseconds and a decimal's last digits are dropped.
    return values.cast(TYPES[kind], safe=False)


def type_name(kind: pa.DataType) -> str:
    """Which of the `TYPES` a user's column of this type gets."""
    if pa.types.is_dictionary(kind):
        return type_name(kind.value_type)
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


def _typed(given: Mapping[str, pa.Array], types: Mapping[str, str]) -> dict[str, pa.Array]:
    return {name: as_type(given[name], kind) for name, kind in types.items() if name in given}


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
