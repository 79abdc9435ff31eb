"""A model as JSON and Arrow tables. Nothing is pickled.

None, booleans, finite numbers, text and lists stand as they are. Any other value is an object
whose ``type`` says how `unpacking` puts it together.
"""

from __future__ import annotations

import datetime as dt
import math
import os
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np
import pandas as pd
import pyarrow as pa

import graphsom
from graphsom.errors import InputError
from graphsom.map.map import Map
from graphsom.map.tables import to_tables
from graphsom.space.graphs import as_igraph
from graphsom.space.tables import Tables

if TYPE_CHECKING:
    import igraph

    from graphsom.training.base import Estimator


def pack(model: Map | Estimator) -> Tables:
    """Take a map or a fitted estimator apart."""
    kind = type(model).__name__
    if not (isinstance(model, Map) or _is_estimator(model)):
        raise InputError(f"a store holds a Map or one of graphsom's estimators, not this {kind}")
    packer = _Packer()
    if (packed := packer.value(model, kind)).get("fitted") == {}:
        raise InputError(f"this {kind} is not fitted; call fit before saving it")
    tables = {name: pa.concat_tables(pieces) for name, pieces in packer.pieces.items()}
    return Tables({"model": packed, "functions": list(packer.functions)}, tables)


def function_name(function: Callable[..., Any]) -> str:
    """The name under which a user's function is stored and supplied again."""
    return str(getattr(getattr(function, "func", function), "__name__", type(function).__name__))


def estimator_class(name: str) -> type[Estimator] | None:
    """The estimator that the package exports under a name. Loading creates no other class."""
    from graphsom.training.base import Estimator  # It loads scikit-learn, which no Map needs.

    kind = getattr(graphsom, name) if name in dir(graphsom) else None
    return kind if isinstance(kind, type) and issubclass(kind, Estimator) else None


def _is_estimator(value: object) -> TypeGuard[Estimator]:
    return type(value) is estimator_class(type(value).__name__)


def _fitted(estimator: Estimator) -> dict[str, Any]:
    """The results of its fit. An estimator that is another's setting has none."""
    from sklearn.exceptions import NotFittedError

    with suppress(NotFittedError):
        return estimator.stored()
    return {}


class _Packer:
    def __init__(self) -> None:
        self.pieces: dict[str, list[pa.Table]] = {}
        self.functions: dict[str, Callable[..., Any]] = {}
        self._pools: dict[pa.Schema, str] = {}
        self._sizes: Counter[str] = Counter()
        self._maps: dict[Map, dict[str, Any]] = {}

    def value(self, value: Any, place: str) -> Any:
        """``value`` as JSON. ``place`` names it in a refusal."""
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"type": "float", "text": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return [self.value(each, place) for each in value]
        if isinstance(value, tuple | range):
            return {"type": "tuple", "values": self.value(list(value), place)}
        if isinstance(value, Mapping):
            pairs = [self.value([key, each], f"{place}[{key!r}]") for key, each in value.items()]
            return {"type": "dict", "pairs": pairs}
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        return self._object(value, place)

    def _object(self, value: Any, place: str) -> dict[str, Any]:
        if isinstance(value, pa.Table):
            return {"type": "table", "table": self._table(value)}
        if isinstance(value, pd.DataFrame):
            return {"type": "dataframe", "table": self._table(pa.Table.from_pandas(value))}
        if isinstance(value, Map):
            return self._map(value, place)
        if isinstance(value, np.random.RandomState):
            return {"type": "random-state", "state": self.value(value.get_state(False), place)}
        if isinstance(value, pd.Timedelta | np.timedelta64):
            return {"type": "duration", "nanoseconds": pd.Timedelta(value).value}
        if isinstance(value, pd.Timestamp | np.datetime64) or value is pd.NaT:
            return {"type": "timestamp"} | self._pooled(pa.table({"values": pd.Series([value])}))
        if isinstance(value, dt.date | dt.time | dt.timedelta | Decimal | bytes):
            return {"type": "scalar"} | self._pooled(pa.table({"values": [value]}))
        if hasattr(value, "__array__"):  # Also a setting such as ``frame.columns[:3]``.
            return self._array(np.asarray(value), place)
        if (graph := as_igraph(value)) is not None:
            return self._graph(graph, place)
        if _is_estimator(value):
            return {
                "type": "estimator",
                "class": type(value).__name__,
                "settings": self._fields(value.get_params(deep=False), place),
                "fitted": self._fields(_fitted(value), place),
                "output": getattr(value, "_sklearn_output_config", {}).get("transform"),
            }
        if callable(value):
            return {"type": "function", "name": self._function(value)}
        raise InputError(f"cannot store {place}, which holds a {type(value).__name__}")

    def _fields(self, fields: Mapping[str, Any], place: str) -> dict[str, Any]:
        return {name: self.value(value, f"{place}.{name}") for name, value in fields.items()}

    def _table(self, table: pa.Table) -> str:
        name = f"model-{len(self.pieces)}"
        self.pieces[name] = [table]
        return name

    def _pooled(self, values: pa.Table) -> dict[str, Any]:
        """Arrays of one type share a table, so that many small ones are one file."""
        if values.schema not in self._pools:
            self._pools[values.schema] = self._table(values[:0])
        self.pieces[name := self._pools[values.schema]].append(values)
        self._sizes[name] += len(values)
        return {"table": name, "start": self._sizes[name] - len(values)}

    def _array(self, array: np.ndarray, place: str) -> dict[str, Any]:
        flat = array.ravel()
        packed = {"type": "array", "dtype": array.dtype.str, "shape": list(array.shape)}
        if array.dtype.kind in "mM":
            flat = flat.view(np.int64)
        if flat.dtype.kind in "biufSU" or all(isinstance(each, str) for each in flat):
            return packed | self._pooled(pa.table({"values": flat}))
        if flat.dtype.kind != "O":
            raise InputError(f"cannot store {place}, which is an array of {array.dtype}")
        return packed | {"values": self.value(list(flat), place)}

    def _map(self, som: Map, place: str) -> dict[str, Any]:
        if som not in self._maps:
            parts = to_tables(som)
            self._maps[som] = {
                "type": "map",
                "header": self._fields(parts.header, place),
                "tables": {role: self._table(table) for role, table in parts.tables.items()},
            }
        return self._maps[som]

    def _graph(self, graph: igraph.Graph, place: str) -> dict[str, Any]:
        attributes = {
            "graph_attrs": {name: graph[name] for name in graph.attributes()},
            "vertex_attrs": {name: graph.vs[name] for name in graph.vs.attributes()},
            "edge_attrs": {name: graph.es[name] for name in graph.es.attributes()},
        }
        return {
            "type": "graph",
            "vertices": graph.vcount(),
            "directed": graph.is_directed(),
            "edges": self._array(np.array(graph.get_edgelist(), np.int64).reshape(-1, 2), place),
            "attributes": self._fields(attributes, place),
        }

    def _function(self, function: Callable[..., Any]) -> str:
        name = function_name(function)
        while self.functions.setdefault(name, function) != function:
            name += "_"  # Two lambdas, say.
        return name
