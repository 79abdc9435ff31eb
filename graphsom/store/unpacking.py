"""Puts together what `packing` took apart. No name in a file is ever imported or run."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import igraph
import numpy as np
import pandas as pd
import pyarrow as pa

from graphsom.errors import InputError
from graphsom.map.tables import from_tables
from graphsom.space.tables import Tables
from graphsom.store.packing import estimator_class, function_name


@dataclass(frozen=True)
class MissingFunction:
    """Stands for a user's function that was not supplied, until something calls it."""

    __name__: str

    def __call__(self, *arguments: Any, **options: Any) -> NoReturn:
        raise InputError(
            f"the model uses your function {self.__name__}, of which a store keeps only the name; "
            f"pass it again, as in store.load(name, functions={{{self.__name__!r}: ...}})"
        )


def unpack(
    packed: Tables,
    functions: Mapping[str, Callable[..., Any]] | Iterable[Callable[..., Any]],
    to_predict: bool,
) -> Any:
    """The model. If it is ``to_predict``, the functions that this takes must be supplied."""
    if not isinstance(functions, Mapping):
        listed = [functions] if callable(functions) else functions
        functions = {function_name(function): function for function in listed}
    return _Unpacker(packed, functions).value(packed.header["model"], to_predict)


class _Unpacker:
    def __init__(self, packed: Tables, functions: Mapping[str, Callable[..., Any]]) -> None:
        self._tables = packed.tables
        self._functions = functions

    def value(self, packed: Any, needed: bool) -> Any:
        if isinstance(packed, list):
            return [self.value(each, needed) for each in packed]
        if not isinstance(packed, dict):
            return packed
        match packed["type"]:
            case "float":
                return float(packed["text"])
            case "tuple":
                return tuple(self.value(packed["values"], needed))
            case "dict":
                return dict(self.value(packed["pairs"], needed))
            case "array":
                return self._array(packed, needed)
            case "table":
                return self._tables[packed["table"]]
            case "dataframe":
                return self._tables[packed["table"]].to_pandas()
            case "map":
                tables = {role: self._tables[name] for role, name in packed["tables"].items()}
                return from_tables(Tables(self._fields(packed["header"], needed), tables))
            case "estimator" if kind := estimator_class(packed["class"]):
                return self._estimator(kind, packed, needed)
            case "random-state":
                generator = np.random.RandomState()
                generator.set_state(self.value(packed["state"], needed))
                return generator
            case "duration":
                return pd.Timedelta(packed["nanoseconds"])
            case "timestamp":
                return self._pooled(packed, 1).to_pandas().iloc[0]
            case "scalar":
                return self._pooled(packed, 1)[0].as_py()
            case "graph":
                edges = self._array(packed["edges"], needed).tolist()
                attributes = self._fields(packed["attributes"], needed)
                return igraph.Graph(packed["vertices"], edges, packed["directed"], **attributes)
            case "function":
                return self._function(packed["name"], needed)
        unknown = packed.get("class", packed["type"])
        raise InputError(f"the saved model holds a {unknown!r}, which this graphsom does not know")

    def _estimator(self, kind: type, packed: dict[str, Any], needed: bool) -> Any:
        estimator = kind(**self._fields(packed["settings"], needed))
        vars(estimator).update(self._fields(packed["fitted"], needed))
        if packed["output"] is not None:
            estimator.set_output(transform=packed["output"])
        return estimator

    def _fields(self, packed: dict[str, Any], needed: bool) -> dict[str, Any]:
        # A topology has done its work once the edges are there.
        return {
            name: self.value(each, needed and name != "topology") for name, each in packed.items()
        }

    def _pooled(self, packed: dict[str, Any], count: int) -> pa.ChunkedArray:
        return self._tables[packed["table"]]["values"].slice(packed["start"], count)

    def _array(self, packed: dict[str, Any], needed: bool) -> np.ndarray:
        if "table" in packed:
            flat = (
                self._pooled(packed, math.prod(packed["shape"])).to_numpy().astype(packed["dtype"])
            )
        else:
            flat = np.fromiter(self.value(packed["values"], needed), object)
        return flat.reshape(packed["shape"])

    def _function(self, name: str, needed: bool) -> Callable[..., Any]:
        if name in self._functions:
            return self._functions[name]
        missing = MissingFunction(name)
        return missing() if needed else missing
