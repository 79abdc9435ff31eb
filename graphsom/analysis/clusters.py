"""Clusters of nodes, the cluster of each row, and each sample's share of each cluster."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from graphsom.analysis.community import communities
from graphsom.analysis.inputs import Groups, Model, as_map, by_node, checked_groups
from graphsom.data.dataset import NO_NODE, Block, Dataset, RowInfo
from graphsom.data.labels import block_labels
from graphsom.data.schema import require_columns
from graphsom.map.clusters import LINKAGE, N_CLUSTERS, clustered
from graphsom.map.map import Map
from graphsom.settings import check
from graphsom.space.prototypes import Prototypes
from graphsom.typing import DataLike, LabelsLike


def cluster_nodes(
    model: Model, n_clusters: int | str, data: DataLike | None = None, linkage: str = "graph"
) -> pd.Series:
    """Agglomerative clustering of the nodes of a fitted map, which is not changed.

    With the training data, this gives the clusters of a fit with the same ``n_clusters`` and
    ``linkage``. So it can try other settings without a new fit. `Map.with_clusters` keeps them.

    Parameters
    ----------
    n_clusters
        From 1 to the number of nodes, or "auto" to choose it: by the evidence of the graph
        linkage, which may answer 1, and with the others by the silhouette.
    data
        The rows that the nodes share, and by which each node is weighted. Without them, the graph
        linkage cuts the hierarchy that the map has kept. If it has none, "average" is used.
    linkage
        "graph" merges the two clusters that share the most rows for their sizes, where a row is
        shared by its three nearest nodes. The others go by distance.
        "average" merges the two clusters with the least mean distance between their nodes, and
        "complete" those with the least greatest distance. "ward" merges the A and B with the least
        ``|A| |B| / (|A| + |B|) · d(A, B)²``, where d is the distance between their centres, but
        only if an edge joins them. If the edges leave the map in pieces, the lattice joins those.

    Returns
    -------
    Series
        The cluster of each node. Cluster 0 has the most nodes.

    Examples
    --------
    >>> from graphsom import Map
    >>> cluster_nodes(Map.from_prototypes([[0.0], [1.0], [9.0], [0.5]]), 2).tolist()
    [0, 0, 1, 0]

    References
    ----------
    J. Ward, "Hierarchical grouping to optimize an objective function", JASA, 1963.
    """
    som = as_map(model)
    check("n_clusters", n_clusters, N_CLUSTERS)
    check("linkage", linkage, LINKAGE)
    prepared = None if data is None else som.prepare(data)
    return by_node(clustered(som, n_clusters, linkage, prepared).clusters, "cluster")


def cluster_labels(model: Model, data: DataLike, groups: Groups | None = None) -> Any:
    """The group of each row's best matching unit; a Dask array for lazy data.

    Parameters
    ----------
    groups
        A group for each node, such as `cluster_nodes` gives. By default the map's own clusters,
        or if it has none, its `communities`.

    Returns
    -------
    array
        A row with no value at all has -1 if the groups are whole numbers, False if they
        are truth values, and otherwise a missing value.
    """
    som = as_map(model)
    members, names = groups_or_own(som, groups)
    of_nodes = names.to_numpy()[members]
    of_nodes = of_nodes.astype(np.int64) if of_nodes.dtype.kind == "u" else of_nodes
    no_group = {"i": NO_NODE, "f": np.nan}.get(of_nodes.dtype.kind)
    return som.codebook.look_up(som.prepare(data, by_row=True), of_nodes, no_group)


def cluster_shares(
    model: Model,
    data: DataLike,
    samples: str | Sequence[str] | LabelsLike,
    groups: Groups | None = None,
) -> pd.DataFrame:
    """For each sample, the share of its rows that lies in each cluster.

    Parameters
    ----------
    samples
        The column of the data that says which sample a row belongs to, or a sample for each row.
        Several columns, such as ``["donor", "day"]``, give a MultiIndex.
    groups
        As for `cluster_labels`.

    Returns
    -------
    DataFrame
        A row for each sample, which sums to one, and a column for each cluster. A row of data
        with no sample, or with no value at all, is not counted.

    Examples
    --------
    >>> from graphsom import Map
    >>> ends = Map.from_prototypes([[0.0], [9.0]])
    >>> cluster_shares(ends, [[0], [8], [9]], ["a", "a", "b"], [0, 1]).to_numpy().tolist()
    [[0.5, 0.5], [0.0, 1.0]]
    """
    som = as_map(model)
    members, names = groups_or_own(som, groups)
    prepared = som.prepare(data)
    if keys := _column_names(samples, prepared):
        columns = prepared.row_info().map(_columns, keys, prepared.roles.get("label"))
    else:
        keys, columns = ["sample"], block_labels(prepared, samples).zip()
    parts = prepared.blocks.zip(columns).starmap(_counts, som.codebook, members).gather()
    counts = pd.concat(parts).groupby(level=[*range(1 + len(keys))]).sum().unstack(0, fill_value=0)
    counts = counts.reindex(columns=range(len(names)), fill_value=0).set_axis(names, axis=1)
    return counts.div(counts.sum(axis=1), axis=0).rename_axis(keys)


def groups_or_own(som: Map, groups: Groups | None) -> tuple[np.ndarray, pd.Index]:
    """As `checked_groups`. The default is the map's own clusters, or else its communities."""
    if groups is None:
        groups = communities(som) if som.clusters is None else by_node(som.clusters, "cluster")
    return checked_groups(groups, som)


def _column_names(samples: str | Sequence[str] | LabelsLike, data: Dataset) -> list[str]:
    """The columns that ``samples`` names. A list as long as the data has the samples themselves."""
    if isinstance(samples, str):
        return [samples]
    if not isinstance(samples, list | tuple) or len(samples) in (len(data), data.n_rows):
        return []
    is_names = all(isinstance(name, str) for name in samples) and len({*samples}) == len(samples)
    return [*samples] if is_names else []


def columns_of(info: RowInfo, label_name: str) -> dict[str, pa.Array]:
    """The labels and the metadata of some rows, by name."""
    labels = {} if info.labels is None else {label_name: info.labels}
    table = pa.table({}) if info.metadata is None else info.metadata
    return labels | {name: table[name].combine_chunks() for name in table.column_names}


def _columns(info: RowInfo, names: list[str], label_name: str | None) -> tuple[pa.Array, ...]:
    """The columns of these names, whether they were read as ids, as labels or as metadata."""
    ids = {info.id_name: info.ids} if info.id_name else {}
    columns = ids | columns_of(info, label_name or "label")
    arrays = [*columns.values()]
    return tuple(arrays[at] for at in require_columns(names, [*columns], "the metadata"))


def _counts(
    block: Block, keys: Sequence[pa.Array], codebook: Prototypes, members: np.ndarray
) -> pd.Series:
    """How many of a block's rows have each group and each combination of the keys."""
    nodes = codebook.nearest(block)[0]
    columns = [pa.array(members[nodes], mask=nodes == NO_NODE), *keys]
    table = pa.table(columns, names=[*map(str, range(len(columns)))])
    return table.drop_null().to_pandas().value_counts()
