"""The arguments that the analyses share: a map or an estimator, and groups of its nodes."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from graphsom.errors import InputError
from graphsom.map.map import Map

if TYPE_CHECKING:
    from graphsom.training.base import Estimator

Model: TypeAlias = "Map | Estimator"
"""A map, or a fitted estimator."""

Groups: TypeAlias = ArrayLike | pd.Series | pd.DataFrame
"""A group for each node, such as `communities` or `cluster_nodes` gives."""


def as_map(model: Model) -> Map:
    """A map itself, or the map of a fitted estimator."""
    som = getattr(model, "map_", model)
    if not isinstance(som, Map):
        require_fitted(model)
        raise InputError(f"this needs one map, and the {type(model).__name__} has none or several")
    return som


def require_fitted(model: Model) -> None:
    """Raise scikit-learn's ``NotFittedError`` if the model is an estimator that is not fitted."""
    if hasattr(type(model), "__sklearn_tags__"):
        # Slow to import, but an estimator has imported it already.
        from sklearn.utils.validation import check_is_fitted

        check_is_fitted(model)


def node_index(n_nodes: int) -> pd.Index:
    """The index of a table with a row for each node."""
    return pd.RangeIndex(n_nodes, name="node")


def by_node(values: np.ndarray, name: str) -> pd.Series:
    """A value for each node."""
    return pd.Series(values, node_index(len(values)), name=name)


def checked_groups(groups: Groups | None, som: Map) -> tuple[np.ndarray, pd.Index]:
    """The number of each node's group, and the names of the groups in sorted order.

    Without groups, each node is a group of its own. Of a table, the first column is used. If a
    pandas index or a column "node" holds the nodes' numbers, the values are matched by these.
    """
    if groups is None:
        return np.arange(len(som)), node_index(len(som))
    if isinstance(groups, pd.DataFrame):
        has_nodes = "node" in groups and groups.shape[1] > 1
        groups = (groups.set_index("node") if has_nodes else groups).iloc[:, 0]
    if np.asarray(groups, object).shape != (len(som),):
        raise InputError(f"groups must have one value for each of the {len(som):,} nodes")
    column = pd.Series(groups)
    if column.index.name == "node" or set(column.index) == set(range(len(som))):
        column = column.sort_index()
    members, names = pd.factorize(column, sort=True, use_na_sentinel=False)
    return members, names.rename(column.name or "group")
