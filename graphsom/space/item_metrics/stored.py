"""A few items and their metric, to and from JSON and Arrow. Nothing is pickled."""

from __future__ import annotations

import base64
import json
from dataclasses import fields
from typing import Any

import numpy as np
import pyarrow as pa

from graphsom.data.dataset import Notes
from graphsom.data.graphs import Graph
from graphsom.data.items import Items, objects
from graphsom.errors import InputError
from graphsom.space.item_metrics.base import ItemMetric
from graphsom.space.item_metrics.lookup import metric_class
from graphsom.space.prototypes import Tables

_CONTAINERS = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}


def items_to_tables(items: Items, metric: ItemMetric) -> Tables:
    """Take apart for storage. A user's function stays in the header as it is.

    The table "items" has the columns "id" and "item". Vertices bring their graph along.
    """
    settings = {field.name: getattr(metric, field.name) for field in fields(metric)}
    as_text = all(isinstance(item, str) for item in items)
    texts = [item if as_text else json.dumps(_to_json(item)) for item in items]
    tables = {
        "items": pa.table({"id": items.notes.ids, "item": pa.array(texts, pa.large_string())})
    }
    if graph := items.graph:
        numbers = {f"edge_{name}": values for name, values in graph.numbers.items()}
        tables["vertices"] = pa.table({"id": graph.ids})
        tables["vertex_pairs"] = pa.table(
            {"first": graph.ends[:, 0], "second": graph.ends[:, 1], **numbers}
        )
    return Tables({"metric": metric.name, "settings": settings, "as_text": as_text}, tables)


def items_from_tables(stored: Tables) -> tuple[Items, ItemMetric]:
    """Put together what `items_to_tables` took apart."""
    header, table = stored.header, stored.tables["items"]
    values = table["item"].to_pylist()
    if not header["as_text"]:
        values = [_from_json(json.loads(text)) for text in values]
    graph = None
    if "vertices" in stored.tables:
        pairs = stored.tables["vertex_pairs"]
        graph = Graph(
            stored.tables["vertices"]["id"].combine_chunks(),
            np.column_stack([pairs["first"], pairs["second"]]),
            {name.removeprefix("edge_"): pairs[name].to_numpy() for name in pairs.column_names[2:]},
        )
    items = Items(objects(values), Notes(table["id"].combine_chunks()), graph)
    return items, metric_class(header["metric"])(**header["settings"])


def _to_json(value: Any) -> Any:
    """A plain value as it is, and any other as a list that starts with the name of its type."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, bytes):
        return ["bytes", base64.b64encode(value).decode()]
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufcSU":
        return ["array", value.dtype.str, value.shape, _to_json(value.tobytes())]
    if type(value) is dict:
        return ["dict", *map(_to_json, value.items())]
    if type(value) in _CONTAINERS.values():
        return [type(value).__name__, *map(_to_json, value)]
    raise InputError(
        f"items of type {type(value).__name__} cannot be stored; use strings, numbers, arrays, "
        "or lists, tuples, sets and dicts of them"
    )


def _from_json(stored: Any) -> Any:
    if not isinstance(stored, list):
        return stored
    kind, *parts = stored
    if kind == "bytes":
        return base64.b64decode(parts[0])
    if kind == "array":
        dtype, shape, content = parts
        return np.frombuffer(_from_json(content), dtype).reshape(shape).copy()
    return {"dict": dict, **_CONTAINERS}[kind](map(_from_json, parts))
