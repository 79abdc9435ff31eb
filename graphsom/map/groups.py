"""Groups of a map's nodes, as users give them and as a map keeps them."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from graphsom.data.labels import label_text
from graphsom.errors import InputError, listed

Groups: TypeAlias = ArrayLike | pd.Series | pd.DataFrame
"""A group for each node, such as `communities` or `cluster_nodes` gives."""

Clusters: TypeAlias = np.ndarray | pd.Categorical
"""The cluster of each node: a whole number below the number of nodes, or a name."""


def in_node_order(groups: Groups, n_nodes: int) -> pd.Series:
    """The group of each node. Of a table, the first column is used.

    If a pandas index or a column "node" holds the nodes' numbers, the values are matched by these.
    """
    if isinstance(groups, pd.DataFrame):
        has_nodes = "node" in groups and groups.shape[1] > 1
        groups = (groups.set_index("node") if has_nodes else groups).iloc[:, 0]
    if np.asarray(groups, object).shape != (n_nodes,):
        raise InputError(f"groups must have one value for each of the {n_nodes:,} nodes")
    column = pd.Series(groups)
    if column.index.name == "node" or set(column.index) == set(range(n_nodes)):
        return column.sort_index()
    return column


def as_clusters(groups: Groups, n_nodes: int) -> Clusters:
    """Clusters from a group for each node. Names are ordered as a Categorical is, or by size."""
    column = in_node_order(groups, n_nodes).infer_objects()
    if (is_missing := column.isna().to_numpy()).any():
        raise InputError(f"node {is_missing.argmax()} has no cluster; give it one, such as 'other'")
    if column.dtype.kind in "iu" and column.between(0, n_nodes - 1).all():
        return column.to_numpy(np.int64, copy=True)
    counts = column.value_counts(sort=False)
    if not isinstance(column.dtype, pd.CategoricalDtype):
        counts = counts.sort_values(ascending=False, kind="stable")
    names = dict.fromkeys(map(label_text, counts.index[counts > 0]))
    return pd.Categorical([*map(label_text, column)], [*names])


def renamed(clusters: Clusters | None, names: Mapping[int | str, int | str]) -> Clusters:
    """The clusters under new names, which come first. A cluster's number may be given as text."""
    if clusters is None:
        raise InputError("the map has no clusters to name; fit it with n_clusters")
    codes, present = pd.factorize(clusters, sort=True)
    own = {label_text(name): name for name in present.tolist()}
    given = {label_text(old): new for old, new in names.items()}
    if unknown := [name for name in given if name not in own]:
        raise InputError(f"the map has no cluster {listed(unknown)}; it has {listed(own, 20)}")
    new = pd.Series([*(own | given).values()], dtype=object)
    result = as_clusters(new.to_numpy()[codes], len(codes))
    if isinstance(result, np.ndarray):
        return result
    return result.reorder_categories([*dict.fromkeys(map(label_text, [*given.values(), *new]))])
