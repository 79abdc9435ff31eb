"""The training items that prototypes are made of, and how new data is measured against them."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from graphsom.data.dataset import Dataset, RowInfo, joined
from graphsom.data.dissimilarities import checked_rows
from graphsom.data.items import Graph, Items, objects
from graphsom.data.labels import positions_of, require_unique
from graphsom.data.schema import Schema
from graphsom.errors import InputError, listed
from graphsom.metrics.base import ItemMetric
from graphsom.metrics.registry import stored_metric
from graphsom.settings import TEXT, check, check_array, require, several
from graphsom.space.tables import Tables

PRECOMPUTED = "precomputed"
_CONTAINERS = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}


@dataclass(frozen=True, eq=False)
class MatrixColumns:
    """Items known only as columns of a matrix: those at ``positions`` in ``training_ids``."""

    training_ids: pa.Array
    positions: np.ndarray
    roles: dict[str, Any] = field(default_factory=dict)

    @property
    def schema(self) -> Schema:
        """What data must be read as."""
        return Schema(
            "matrix", len(self.training_ids), roles=self.roles, training_ids=self.training_ids
        )

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def ids(self) -> pa.Array:
        """The id of each item."""
        return self.training_ids.take(self.positions)

    @property
    def values(self) -> np.ndarray:
        """All that is known of each item, which is its id."""
        return self.ids.to_numpy(zero_copy_only=False)

    def rows(self, data: Dataset) -> Dataset:
        """From each item of a matrix to each of these.

        Named columns are matched by id, and only these need be there. Unnamed columns are all
        the training items, or else these.
        """
        return checked_rows(Dataset.like(data).take_columns(self._columns_in(data)), self.values)

    def _columns_in(self, matrix: Dataset) -> np.ndarray:
        n_items = len(self.training_ids)
        if matrix.columns is not None:
            require_unique(names := pa.array(matrix.columns), "columns")
            found = positions_of(self.ids, names)
            if not found.null_count:
                return found.to_numpy()
            if self.training_ids != pa.array(np.arange(n_items)) or matrix.n_columns != n_items:
                absent = self.ids.filter(found.is_null()).unique().to_pylist()
                raise InputError(f"the dissimilarities have no column for {listed(absent, 3)}")
        if matrix.n_columns in (n_items, len(self)):
            return self.positions if matrix.n_columns == n_items else np.arange(len(self))
        # The cause may be a cell that is not a number, as in a table of measurements.
        checked_rows(matrix, np.arange(matrix.n_columns)).blocks.first()
        # The first half is the wording that scikit-learn's own checks look for.
        raise InputError(
            f"X has {matrix.n_columns} features, but Map is expecting {n_items} features as input: "
            "give a column for each training item, or name the columns by id"
        )

    def among(self, data: Dataset, rows: np.ndarray) -> np.ndarray:
        """The dissimilarities among a few items of a matrix, which must be square."""
        everyone = np.arange(len(self.training_ids))
        matrix = replace(self, positions=everyone).rows(data)
        if matrix.n_rows == len(everyone):
            cells = matrix.rows_at(rows, rows)
            if not cells.diagonal().any():
                return cells
        raise InputError("this needs the dissimilarities among the rows: give the training matrix")

    def to_tables(self) -> Tables:
        """Take apart for storage."""
        tables = {
            "training_items": pa.table({"id": self.training_ids}),
            "columns": pa.table({"position": self.positions}),
        }
        return Tables({"metric": PRECOMPUTED, "roles": self.roles}, tables)


@dataclass(frozen=True, eq=False)
class MeasuredItems:
    """The items themselves, and the metric that measures them, with `MatrixColumns`' methods."""

    items: Items
    metric: ItemMetric
    schema: Schema

    def __len__(self) -> int:
        return len(self.items)

    @property
    def ids(self) -> pa.Array:
        return self.items.info.ids

    @property
    def values(self) -> np.ndarray:
        return self.items.copied().values

    def take(self, positions: np.ndarray) -> MeasuredItems:
        """Copies of the items at these positions, which may repeat."""
        return replace(self, items=self.items.take(positions).copied())

    def cells(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """From the items at some positions to others, as `Dissimilarities.cells` would give it."""
        measured = self.metric.rows(self.items.take(rows), self.items.take(columns))
        return joined(measured.blocks.gather()).values

    def rows(self, data: Items) -> Dataset:
        return self.metric.rows(self.metric.prepare(data), self.items)

    def among(self, data: Items, rows: np.ndarray) -> np.ndarray:
        return self.metric.matrix(self.metric.prepare(data).take(rows)).to_numpy()

    def to_tables(self) -> Tables:
        """The table "items" has the columns "id" and "item". Vertices bring their graph along.

        A user's function stays in the header as it is. Nothing is pickled.
        """
        items, metric, schema = self.items, self.metric, self.schema
        settings = {each.name: getattr(metric, each.name) for each in fields(metric)}
        as_text = all(isinstance(item, str) for item in items)
        texts = [item if as_text else json.dumps(_to_json(item)) for item in items]
        tables = {
            "items": pa.table({"id": items.info.ids, "item": pa.array(texts, pa.large_string())})
        }
        if graph := items.graph:
            numbers = {f"edge_{name}": values for name, values in graph.numbers.items()}
            tables["vertices"] = pa.table({"id": graph.ids})
            tables["vertex_pairs"] = pa.table(
                {"first": graph.ends[:, 0], "second": graph.ends[:, 1], **numbers}
            )
        read_as = {"columns": schema.columns, "roles": schema.roles, "item_kind": schema.item_kind}
        header = {
            "metric": metric.name,
            "settings": settings,
            "as_text": as_text,
            "read_as": read_as,
        }
        return Tables(header, tables)

    @classmethod
    def from_tables(cls, stored: Tables) -> MeasuredItems:
        """Put together what `to_tables` took apart."""
        header, table = stored.header, stored.tables["items"]
        values = table["item"].to_pylist()
        check("an item", values, several(TEXT))
        if not header["as_text"]:
            values = [_from_json(json.loads(text)) for text in values]
        graph = _stored_graph(stored.tables) if "vertices" in stored.tables else None
        info = RowInfo(table["id"].combine_chunks())
        settings = dict(header["settings"])
        read_as = header.get("read_as") or _read_as_in_format_1(header["metric"], settings)
        columns = read_as["columns"] and tuple(read_as["columns"])
        schema = Schema("items", None, columns, read_as["roles"], item_kind=read_as["item_kind"])
        items = Items(values=objects(values), info=info, graph=graph)
        metric = stored_metric(header["metric"], settings)
        _check_ids(info.ids)
        schema.check_stored()
        metric.check_stored(items)
        return cls(items, metric, schema)


References: TypeAlias = MatrixColumns | MeasuredItems


def references_from_tables(stored: Tables) -> References:
    """Put together what either kind's ``to_tables`` took apart."""
    if stored.header["metric"] != PRECOMPUTED:
        return MeasuredItems.from_tables(stored)
    columns = MatrixColumns(
        stored.tables["training_items"]["id"].combine_chunks(),
        stored.tables["columns"]["position"].to_numpy(),
        stored.header.get("roles", {}),
    )
    check_array("the columns", columns.positions, (None,), range(len(columns.training_ids)))
    _check_ids(columns.training_ids)
    columns.schema.check_stored()
    return columns


def _stored_graph(tables: dict[str, pa.Table]) -> Graph:
    ids, pairs = tables["vertices"]["id"].combine_chunks(), tables["vertex_pairs"]
    ends, names = np.column_stack([pairs["first"], pairs["second"]]), pairs.column_names[2:]
    check_array("the vertex pairs", ends, (len(pairs), 2), range(len(ids)))
    return Graph(ids, ends, {name.removeprefix("edge_"): pairs[name].to_numpy() for name in names})


def _check_ids(ids: pa.Array) -> None:
    require(not (ids.null_count or pa.types.is_list(ids.type)), "each item must have an id")


def _read_as_in_format_1(metric: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Take out of a metric's settings what format 1 kept there of how items are read."""
    columns, roles = settings.pop("columns", None), settings.pop("roles", {})
    kind = "sequences" if columns or roles or metric == "dtw" else None
    if settings.pop("of_rows", False):
        kind = "vectors"
    return {"columns": columns, "roles": roles, "item_kind": kind}


def _to_json(value: object) -> object:
    """A plain value as it is, and any other as a list that starts with the name of its type."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, bytes):
        return ["bytes", base64.b64encode(value).decode()]
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufcSU":
        return ["array", value.dtype.str, value.shape, _to_json(value.tobytes())]
    if isinstance(value, np.ndarray) and value.dtype == object:
        return ["objects", value.shape, *map(_to_json, value.flat)]
    if type(value) is dict:
        return ["dict", *map(_to_json, value.items())]
    if isinstance(value, Iterable) and type(value) in _CONTAINERS.values():
        return [type(value).__name__, *map(_to_json, value)]
    raise InputError(
        f"items of type {type(value).__name__} cannot be stored; use strings, numbers, arrays, "
        "or lists, tuples, sets and dicts of them"
    )


def _from_json(stored: object) -> Any:
    if not isinstance(stored, list):
        return stored
    kind, *parts = stored
    if kind == "bytes":
        return base64.b64decode(parts[0])
    if kind == "array":
        dtype, shape, content = parts
        return np.frombuffer(_from_json(content), dtype).reshape(shape).copy()
    if kind == "objects":
        return objects(map(_from_json, parts[1:])).reshape(parts[0])
    return {"dict": dict, **_CONTAINERS}[kind](map(_from_json, parts))
