"""What sets each cluster apart: its statistics in every column, and their test values."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from graphsom.analysis.clusters import groups_or_own
from graphsom.analysis.inputs import Groups, Model, as_map
from graphsom.data.categories import indicators_of
from graphsom.data.dataset import NO_NODE, Block, Data, Dataset, RowInfo, dense
from graphsom.data.items import Items
from graphsom.data.labels import add_votes, count_hits, count_votes, label_text
from graphsom.data.schema import Schema
from graphsom.data.vectors import Rows
from graphsom.engine import Partitions, add
from graphsom.engine.sampling import fixed_sample
from graphsom.errors import InputError
from graphsom.io.numbers import is_number
from graphsom.io.reading import read
from graphsom.map.map import Map
from graphsom.metrics.vectors import sums_by_node
from graphsom.space.prototypes import Prototypes
from graphsom.space.transform import Moments, block_moments, pooled
from graphsom.typing import DataLike

# A column with more different texts holds names or notes, and not categories.
_MOST_CATEGORIES = 50
_MOST_CELLS_FOR_MEDIANS = 2**25


class _Summary(NamedTuple):
    """Some rows by group: their number, the moments of numbers, and the counts of categories.

    ``sample`` has the numbers of a share of the rows, indexed by group.
    """

    sizes: np.ndarray
    moments: Moments
    votes: dict[str, pa.Table]
    sample: list[pd.DataFrame]


def describe(model: Model, data: DataLike, groups: Groups | None = None) -> pd.DataFrame:
    """Describe the rows of each cluster in every column, in the data's own units.

    The labels and the columns that the map was not trained on are described too. A categorical
    column has a row for each category, such as ``island=Dream``, whose mean is a share. Dates,
    and columns of more than 50 different texts, are left out. Every row counts alike.

    Parameters
    ----------
    groups
        A group for each node. By default the map's own clusters, or else its `communities`.

    Returns
    -------
    DataFrame
        A row for each cluster and column. ``size`` is the cluster's number of rows, and ``count``
        that of its values in the column. Their ``mean``, ``median`` and ``std`` follow, and the
        ``overall_mean`` of all clusters. Above 2²⁵ cells, the medians are those of a sample.

        ``test_value`` is the distance of the mean from the overall mean, in standard errors of as
        many rows drawn at random: ``(mean − overall) / sqrt(s² / count · (n − count) / (n − 1))``,
        where the n values of the column have the variance s². Beyond ±2, it is significant at 5%
        for a column that was not ``trained`` on. For the others it only ranks, since they made
        the clusters.

    Examples
    --------
    >>> from graphsom import Map
    >>> ends = Map.from_prototypes([[0.0], [9.0]]).with_clusters(["low", "high"])
    >>> describe(ends, [[0], [1], [5], [8], [11]])["median"].to_dict()
    {('low', 'x0'): 0.5, ('high', 'x0'): 8.0}

    References
    ----------
    L. Lebart, A. Morineau and M. Piron, "Statistique exploratoire multidimensionnelle", 1995.
    """
    som = as_map(model)
    members, names = groups_or_own(som, groups)
    given = read(data, som.schema)
    prepared = som.codebook.prepare(given)
    features, trained = _features(given, prepared, som.schema)
    info = prepared.row_info()
    others = _other_columns(info.first(), given.roles.get("label"))
    numbers = [*trained, *(name for name in others if is_number(others[name].type))]
    share = _MOST_CELLS_FOR_MEDIANS / (prepared.n_rows * max(len(numbers), 1))
    shared = som.codebook, np.append(members, NO_NODE), given.roles.get("label"), share
    summary = prepared.blocks.zip(features, info).map(_summary, *shared).reduce(_joined)

    moments = summary.moments
    medians = pd.concat(summary.sample).groupby(level=0).median().reindex(range(len(names)))
    tables = [_statistics(moments.mass, moments.mean, moments.scatter, medians.to_numpy())]
    columns = numbers
    for name, votes in summary.votes.items():
        counts, of_any = _indicators(name, votes, len(names))
        totals = of_any.to_numpy()
        shares = counts.to_numpy() / np.maximum(totals, 1)
        tables.append(_statistics(totals, shares, totals * shares * (1 - shares), np.nan * shares))
        columns = [*columns, *counts]
    if not columns:
        raise InputError("the data has no columns to describe; read it with label= or metadata=")

    index = pd.MultiIndex.from_product([names, columns], names=[names.name, "column"])
    table = pd.DataFrame({key: np.hstack([t[key] for t in tables]).ravel() for key in tables[0]})
    table.insert(0, "size", np.repeat(summary.sizes, len(columns)))
    table["trained"] = np.tile(np.arange(len(columns)) < len(trained), len(names))
    indicators = {name for own in indicators_of(given.categories, trained).values() for name in own}
    table.loc[index.isin(indicators, level="column"), "median"] = np.nan
    return table.set_axis(index)


class NodeTotals(NamedTuple):
    """For each node and each column that `describe` knows: the sum of its values, and their count.

    The first ``n_read`` columns are those that the map reads.
    """

    sums: pd.DataFrame
    counts: pd.DataFrame
    n_read: int

    @classmethod
    def of(cls, som: Map, given: Data) -> NodeTotals:
        """From one pass over a data set."""
        prepared = som.codebook.prepare(given)
        features, names = _features(given, prepared, som.schema)
        parts = prepared.blocks.zip(features, prepared.row_info())
        totals, votes = parts.map(_by_node, som.codebook, names, given.roles.get("label")).reduce(
            _added
        )
        sums, counts = ([each] for each in totals)
        for name, own in votes.items():
            shares, count = _indicators(name, own, len(som))
            sums.append(shares)
            counts.append(count)
        return cls(pd.concat(sums, axis=1), pd.concat(counts, axis=1), len(names))

    def means(self, groups: np.ndarray) -> pd.DataFrame:
        """The means of each group of nodes; NaN where it has no value."""
        return self.sums.groupby(groups).sum() / self.counts.groupby(groups).sum()


_ByNode = tuple[tuple[pd.DataFrame, ...], dict[str, pa.Table]]
"""The sums and the counts of the numeric columns, and the votes of the others."""


def _by_node(
    part: tuple[Block, Block, RowInfo], codebook: Prototypes, names: list[str], label_name: object
) -> _ByNode:
    prepared, features, info = part
    nodes = codebook.nearest(prepared)[0]
    numbers, votes = _numbers_and_votes(info, label_name, nodes)
    placed = np.flatnonzero(nodes != NO_NODE)
    totals = (
        np.broadcast_arrays(*sums_by_node(values[placed], nodes[placed], len(codebook), True, None))
        for values in (features.values, numbers.to_numpy(float))
    )
    both = (np.hstack(each) for each in zip(*totals, strict=True))
    return tuple(pd.DataFrame(each, columns=[*names, *numbers]) for each in both), votes


def _added(first: _ByNode, second: _ByNode) -> _ByNode:
    return add(first[0], second[0]), _added_votes(first[1], second[1])


def _indicators(name: str, votes: pa.Table, n_groups: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """For each group and category: how many rows have it, and how many have any."""
    counts = votes.to_pandas().pivot(index="node", columns="label", values="count")
    counts = counts.reindex(range(n_groups)).fillna(0).astype(float)
    counts.columns = [f"{name}={label_text(each)}" for each in counts.columns]
    return counts, (0 * counts).add(counts.sum(axis=1), axis=0)


def _features(
    given: Data, prepared: Dataset, schema: Schema
) -> tuple[Partitions[Block], list[str]]:
    """The columns that the map reads, before any transform, in the blocks of the prepared data."""
    if isinstance(given, Rows):
        blocks, width = given.blocks, given.n_columns
    else:
        values = np.empty((len(given), 0))
        if isinstance(given, Items) and schema.item_kind == "vectors":
            values = np.stack([*given], dtype=float)
        blocks, width = Partitions.split(values, prepared.block_rows).map(Block), values.shape[1]
    return blocks, [*(given.columns or (f"x{at}" for at in range(width)))][:width]


def _other_columns(info: RowInfo, label_name: object) -> dict[str, pa.Array]:
    """The labels and the metadata, without dates. Labels that are whole numbers name classes."""
    table = pa.table({}) if info.metadata is None else info.metadata
    columns = {name: table[name].combine_chunks() for name in table.column_names}
    if (labels := info.labels) is not None:
        labels = labels.dictionary_encode() if pa.types.is_integer(labels.type) else labels
        columns = {label_name if isinstance(label_name, str) else "label": labels} | columns
    unfit = pa.types.is_temporal, pa.types.is_nested, pa.types.is_null
    return {name: each for name, each in columns.items() if not any(f(each.type) for f in unfit)}


def _summary(
    part: tuple[Block, Block, RowInfo],
    codebook: Prototypes,
    members: np.ndarray,
    label_name: object,
    share: float,
) -> _Summary:
    prepared, features, info = part
    groups, n_groups = members[codebook.nearest(prepared)[0]], members.max() + 1
    numbers, votes = _numbers_and_votes(info, label_name, groups)
    blocks = replace(features, weights=None), Block(np.ascontiguousarray(numbers, float))
    members_of = [np.flatnonzero(groups == group) for group in range(n_groups)]
    moments = [[block_moments(block.take(rows)) for block in blocks] for rows in members_of]
    mass, mean, scatter = (
        np.array([np.hstack([getattr(each, field) for each in pair]) for pair in moments])
        for field in ("mass", "mean", "scatter")
    )
    chosen = fixed_sample(len(groups), int(np.ceil(share * len(groups))))
    sample = pd.DataFrame(np.hstack([dense(b.values[chosen]) for b in blocks]), groups[chosen])
    sizes = count_hits(groups, n_groups)
    return _Summary(sizes, Moments(0, mass, mean, scatter), votes, [sample])


def _numbers_and_votes(
    info: RowInfo, label_name: object, groups: np.ndarray
) -> tuple[pd.DataFrame, dict[str, pa.Table]]:
    """Of the other columns: those of numbers, and for the rest their counts by group."""
    numbers, votes = {}, {}
    for name, column in _other_columns(info, label_name).items():
        if is_number(column.type):
            values = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
            numbers[name] = np.where(np.isfinite(values), values, np.nan)
        else:
            plain = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
            votes[name] = count_votes(groups, plain)
    return pd.DataFrame(numbers, range(len(groups))), _of_few_categories(votes)


def _joined(first: _Summary, second: _Summary) -> _Summary:
    moments, votes = pooled(first.moments, second.moments), _added_votes(first.votes, second.votes)
    return _Summary(first.sizes + second.sizes, moments, votes, first.sample + second.sample)


def _added_votes(first: dict[str, pa.Table], second: dict[str, pa.Table]) -> dict[str, pa.Table]:
    return _of_few_categories({n: add_votes(first[n], second[n]) for n in first if n in second})


def _of_few_categories(votes: dict[str, pa.Table]) -> dict[str, pa.Table]:
    return {name: t for name, t in votes.items() if len(t["label"].unique()) <= _MOST_CATEGORIES}


def _statistics(
    counts: np.ndarray, means: np.ndarray, scatters: np.ndarray, medians: np.ndarray
) -> dict[str, np.ndarray]:
    """Each is ``(groups, columns)``. A scatter is a sum of squared deviations from the mean."""
    with np.errstate(divide="ignore", invalid="ignore"):
        total, means = counts.sum(axis=0), np.where(counts > 0, means, np.nan)
        # Summed about one group's mean, so that a constant column differs from it nowhere.
        origin = np.fmax.reduce(means)
        overall = origin + np.nansum(counts * (means - origin), axis=0) / total
        variance = np.nansum(scatters + counts * (means - overall) ** 2, axis=0) / total
        error = np.sqrt(variance / counts * (total - counts) / (total - 1))
        return {
            "count": counts.astype(np.int64),
            "mean": means,
            "median": medians,
            "std": np.sqrt(scatters / np.where(counts > 1, counts - 1, np.nan)),
            "overall_mean": np.broadcast_to(overall, means.shape),
            "test_value": (means - overall) / np.where(error > 0, error, np.nan),
        }
