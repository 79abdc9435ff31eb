"""The arguments that the analyses share: a map or an estimator, and groups of its nodes."""

from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd

from graphsom.errors import InputError
from graphsom.map.groups import Groups as Groups
from graphsom.map.groups import in_node_order
from graphsom.map.map import Map

if TYPE_CHECKING:
    from graphsom.training.base import Estimator

Model: TypeAlias = "Map | Estimator"
"""A map, or a fitted estimator."""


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


def by_node(values: np.ndarray | pd.Categorical, name: str) -> pd.Series:
    """A value for each node."""
    return pd.Series(values, node_index(len(values)), name=name)


def checked_groups(groups: Groups | None, som: Map) -> tuple[np.ndarray, pd.Index]:
    """The number of each node's group, and the names of the groups in sorted order.

    Without groups, each node is a group of its own.
    """
    if groups is None:
        return np.arange(len(som)), node_index(len(som))
    column = in_node_order(groups, len(som))
    members, names = pd.factorize(column, sort=True, use_na_sentinel=False)
    return members, names.rename(column.name or "group")
