"""Puts together what `packing` took apart. No name in a file is ever imported or run."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa

from graphsom.engine import require_memory
from graphsom.errors import CannotLoadError, InputError
from graphsom.map.map import Map
from graphsom.map.tables import from_tables
from graphsom.settings import check, check_array, instance_of, one_of, require
from graphsom.space.tables import Tables
from graphsom.store.packing import estimator_class, function_name

ByName = Mapping[str, Callable[..., Any]]
Functions = ByName | Iterable[Callable[..., Any]]


@dataclass(frozen=True)
class MissingFunction:
    """Stands for a user's function that was not supplied, until something calls it."""

    __name__: str

    def __call__(self, *arguments: Any, **options: Any) -> NoReturn:
        raise CannotLoadError(
            f"the model uses your function {self.__name__}, of which a store keeps only the name; "
            f"pass it again, as in store.load(name, functions={{{self.__name__!r}: ...}})"
        )


def by_name(functions: Functions) -> ByName:
    """The user's functions under the names that a store keeps of them."""
    if isinstance(functions, Mapping):
        return functions
    listed = [functions] if callable(functions) else functions
    return {function_name(function): function for function in listed}


def unpack(packed: Tables, functions: ByName, to_predict: bool) -> Any:
    """The model, checked. If it is ``to_predict``, the functions that this takes must be there.

    If not, an estimator's ``map_`` comes alone, which spares the import of scikit-learn.
    """
    saved = packed.header["model"]
    if not to_predict and "map_" in saved.get("fitted", ()):
        saved = saved["fitted"]["map_"]
    model = _Unpacker(packed, functions).value(saved, to_predict)
    if not isinstance(model, Map):
        from graphsom.training.base import Estimator  # It loads scikit-learn, which no Map needs.

        check("the model", model, instance_of(Map, Estimator))
        require(packed.header["model"]["fitted"], "the estimator is not fitted")
    return model


def _require_room(nbytes: int) -> None:
    try:
        require_memory(nbytes, "a part of the saved model", "load it where there is more")
    except InputError as error:
        raise CannotLoadError(str(error)) from None


class _Unpacker:
    def __init__(self, packed: Tables, functions: ByName) -> None:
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
                edges, size = self._array(packed["edges"], needed), packed["vertices"]
                _require_room(64 * size)
                check_array("a graph's edges", edges, (len(edges), 2), range(size))
                attributes = self._fields(packed["attributes"], needed)
                import igraph

                return igraph.Graph(size, edges.tolist(), packed["directed"], **attributes)
            case "function":
                return self._function(packed["name"], needed)
        unknown = packed.get("class", packed["type"])
        raise CannotLoadError(
            f"the saved model holds a {unknown!r}, which this graphsom does not know"
        )

    def _estimator(self, kind: type, packed: dict[str, Any], needed: bool) -> Any:
        estimator = kind(**self._fields(packed["settings"], needed))
        fitted = self._fields(packed["fitted"], needed)
        require(
            all(name[-1] == "_" != name[0] for name in fitted), "a fitted attribute must end in _"
        )
        vars(estimator).update(fitted)
        if fitted:  # An estimator that is another's setting has not been fitted.
            estimator.check_stored()
        if packed["output"] is not None:
            check("output", packed["output"], one_of("default", "pandas", "polars"))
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
            size, dtype = math.prod(packed["shape"]), np.dtype(packed["dtype"])
            _require_room(size * dtype.itemsize)
            flat = self._pooled(packed, size).to_numpy().astype(dtype)
        else:
            flat = np.fromiter(self.value(packed["values"], needed), object)
        return flat.reshape(packed["shape"])

    def _function(self, name: str, needed: bool) -> Callable[..., Any]:
        if name in self._functions:
            return self._functions[name]
        missing = MissingFunction(name)
        return missing() if needed else missing
