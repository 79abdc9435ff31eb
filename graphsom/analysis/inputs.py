"""What every analysis takes, a map or an estimator, and how its results name nodes."""

from numbers import Integral
from typing import Any, Protocol, TypeAlias

import numpy as np
import pandas as pd

from graphsom.errors import InputError
from graphsom.map.map import Map


class _HasMap(Protocol):
    @property
    def map_(self) -> Map: ...


Model: TypeAlias = Map | _HasMap
"""A map, or a fitted estimator that has one."""


def as_map(model: object) -> Map:
    """A map itself, or the map of a fitted estimator."""
    som = getattr(model, "map_", model)
    if not isinstance(som, Map):
        raise InputError(
            f"this needs one map, and the {type(model).__name__} has none or several; "
            "is it a classifier, a detector or a state finder, or not yet fitted?"
        )
    return som


def node_index(n_nodes: int) -> pd.Index:
    """The index of a table with a row for each node."""
    return pd.RangeIndex(n_nodes, name="node")


def by_node(values: np.ndarray, name: str) -> pd.Series:
    """A value for each node."""
    return pd.Series(values, node_index(len(values)), name=name)


def checked_node(name: str, node: int, som: Map) -> int:
    """A node's number, if the map has that node."""
    if not isinstance(node, Integral) or not 0 <= int(node) < len(som):
        raise InputError(f"{name} must be a node from 0 to {len(som) - 1}, not {node!r}")
    return int(node)


def checked_groups(groups: Any, som: Map) -> tuple[np.ndarray, pd.Index]:
    """Each node's place among the groups, and their names. Without groups, each node is one.

    Of a table, the first column counts. If pandas knows the nodes' numbers, they give the order.
    """
    if groups is None:
        return np.arange(len(som)), node_index(len(som))
    if isinstance(groups, pd.DataFrame):
        if "node" in groups and groups.shape[1] > 1:
            groups = groups.set_index("node")
        groups = groups.iloc[:, 0]
    if np.asarray(groups, object).shape != (len(som),):
        raise InputError(f"groups must have one value for each of the {len(som):,} nodes")
    column = pd.Series(groups)
    if column.index.name == "node" or set(column.index) == set(range(len(som))):
        column = column.sort_index()
    members, names = pd.factorize(column, sort=True, use_na_sentinel=False)
    return members, names.rename(column.name or "group")
