"""What sets each cluster apart: its statistics in every column, and their test values."""

from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from graphsom.analysis.clusters import columns_of, groups_or_own
from graphsom.analysis.inputs import Groups, Model, as_map
from graphsom.data.categories import indicators_of
from graphsom.data.dataset import NO_NODE, Block, Data, Dataset, Matrix, RowInfo, dense
from graphsom.data.items import Items
from graphsom.data.labels import add_votes, count_hits, count_votes, label_text
from graphsom.data.schema import Schema
from graphsom.data.vectors import Rows
from graphsom.engine import Partitions
from graphsom.engine.sampling import fixed_sample
from graphsom.errors import InputError
from graphsom.io.numbers import is_number
from graphsom.io.reading import read
from graphsom.map.map import Map
from graphsom.metrics.vectors import sums_by_node
from graphsom.space.prototypes import Prototypes
from graphsom.space.transform import Moments, pooled
from graphsom.typing import DataLike

# A column with more different texts holds names or notes, and not categories.
_MOST_CATEGORIES = 50
_MOST_CELLS_FOR_MEDIANS = 2**25
_NO_CATEGORIES = pa.types.is_temporal, pa.types.is_nested, pa.types.is_null

# The columns of a block that the map does not read: those of numbers, and those of categories.
_Others = tuple[pd.DataFrame, dict[str, pa.Array]]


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
    found = Statistics(som, given, members, _MOST_CELLS_FOR_MEDIANS)
    if not (columns := found.columns):
        raise InputError("the data has no columns to describe; read it with label= or metadata=")
    counts, means, total = found.counts, found.means, found.counts.sum(axis=0)
    medians = pd.concat(found.sample).groupby(level=0).median()
    with np.errstate(divide="ignore", invalid="ignore"):
        # Summed about one group's mean, so that a constant column differs from it nowhere.
        origin = np.fmax.reduce(means)
        overall = origin + np.nansum(counts * (means - origin), axis=0) / total
        variance = np.nansum(found.scatters + counts * (means - overall) ** 2, axis=0) / total
        error = np.sqrt(variance / counts * (total - counts) / (total - 1))
    by_cell = {
        "size": found.sizes[:, None],
        "count": counts.astype(np.int64),
        "mean": means,
        "median": medians.reindex(index=range(len(names)), columns=range(len(columns))),
        "std": np.sqrt(found.scatters / np.where(counts > 1, counts - 1, np.nan)),
        "overall_mean": overall,
        "test_value": (means - overall) / np.where(error > 0, error, np.nan),
        "trained": np.arange(len(columns)) < found.n_read,
    }
    table = pd.DataFrame(
        {key: np.broadcast_to(each, means.shape).ravel() for key, each in by_cell.items()},
        pd.MultiIndex.from_product([names, columns], names=[names.name, "column"]),
    )
    indicators = chain(*indicators_of(given.categories, columns[: found.n_read]).values())
    table.loc[table.index.isin({*indicators}, level="column"), "median"] = np.nan
    return table


class Statistics:
    """The rows of some groups of nodes, in every column that `describe` knows, from one pass.

    Attributes
    ----------
    columns, n_read
        The first ``n_read`` are those that the map reads. Other numbers follow, then categories.
    sizes
        The number of rows in each group.
    counts, means, scatters
        ``(groups, columns)``. A scatter is a sum of squared deviations.
    sample
        About ``n_sampled`` cells of the numbers: a table for each block, indexed by group.
    """

    def __init__(self, som: Map, given: Data, members: np.ndarray, n_sampled: int = 0) -> None:
        prepared = som.codebook.prepare(given)
        features, names = _features(given, prepared, som.schema)
        others = prepared.row_info().map(_other_columns, given.roles.get("label"))
        self.columns, self.n_read = [*names, *others.first()[0]], len(names)
        share = n_sampled / (prepared.n_rows * max(len(self.columns), 1))
        parts = prepared.blocks.zip(features, others).map(_summary, som.codebook, members, share)
        self.sizes, moments, votes, self.sample = parts.reduce(_joined)

        tables = [(moments.mass, moments.mean, moments.scatter)]
        for name, own in votes.items():
            counts = own.to_pandas().pivot(index="node", columns="label", values="count")
            counts = counts.reindex(range(len(self.sizes))).fillna(0)
            totals = counts.to_numpy() @ np.ones((counts.shape[1],) * 2)
            shares = counts.to_numpy() / np.maximum(totals, 1)
            tables.append((totals, shares, totals * shares * (1 - shares)))
            self.columns += [f"{name}={label_text(each)}" for each in counts]
        self.counts, means, self.scatters = map(np.hstack, zip(*tables, strict=True))
        self.means = np.where(self.counts > 0, means, np.nan)


class _Summary(NamedTuple):
    """Some rows by group: their number, the moments of numbers, and the counts of categories."""

    sizes: np.ndarray
    moments: Moments
    votes: dict[str, pa.Table]
    sample: list[pd.DataFrame]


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


def _other_columns(info: RowInfo, label_name: object) -> _Others:
    """The labels and the metadata, without dates. Labels that are whole numbers name classes."""
    label = label_name if isinstance(label_name, str) else "label"
    numbers, categories = {}, {}
    for name, column in columns_of(info, label).items():
        kind = column.type
        if is_number(kind) and not (column is info.labels and pa.types.is_integer(kind)):
            values = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
            numbers[name] = np.where(np.isfinite(values), values, np.nan)
        elif pa.types.is_dictionary(kind):
            categories[name] = column.dictionary_decode()
        elif not any(test(kind) for test in _NO_CATEGORIES):
            categories[name] = column
    return pd.DataFrame(numbers, range(len(info))), categories


def _summary(
    part: tuple[Block, Block, _Others], codebook: Prototypes, members: np.ndarray, share: float
) -> _Summary:
    prepared, features, (numbers, categories) = part
    groups, n_groups = np.append(members, NO_NODE)[codebook.nearest(prepared)[0]], members.max() + 1
    votes = _of_few_categories({name: count_votes(groups, own) for name, own in categories.items()})
    placed = np.flatnonzero(groups != NO_NODE)
    groups, both = groups[placed], (features.values[placed], numbers.to_numpy(float)[placed])
    moments = np.dstack([_moments(values, groups, n_groups) for values in both])
    chosen = fixed_sample(len(groups), int(np.ceil(share * len(groups))))
    sample = pd.DataFrame(np.hstack([dense(values[chosen]) for values in both]), groups[chosen])
    return _Summary(count_hits(groups, n_groups), Moments(0, *moments), votes, [sample])


def _moments(values: Matrix, groups: np.ndarray, n_groups: int) -> np.ndarray:
    """The count, mean and scatter of each group in each column, as ``(3, groups, columns)``."""

    def means_of(terms: Matrix) -> tuple[np.ndarray, np.ndarray]:
        sums, counts = sums_by_node(terms, groups, n_groups, True, None)
        return sums / np.maximum(counts, 1), counts

    # Sums are taken about the means, since far from zero the squares would round the spread away.
    origins, offsets = means_of(values)[0], values.astype(np.float64)
    if isinstance(offsets, np.ndarray):
        offsets -= origins[groups]
    else:  # A column with a zero is not far from it, and can stay sparse.
        origins *= means_of(values != 0)[0] == 1
        offsets.data -= origins[groups.repeat(np.diff(offsets.indptr)), offsets.indices]
    (shifts, counts), (squares, _) = means_of(offsets), means_of(offsets**2)
    scatters = counts * np.maximum(squares - shifts**2, 0)
    return np.array(np.broadcast_arrays(counts, origins + shifts, scatters))


def _joined(first: _Summary, second: _Summary) -> _Summary:
    both = (name for name in first.votes if name in second.votes)
    votes = {name: add_votes(first.votes[name], second.votes[name]) for name in both}
    sizes, moments = first.sizes + second.sizes, pooled(first.moments, second.moments)
    return _Summary(sizes, moments, _of_few_categories(votes), first.sample + second.sample)


def _of_few_categories(votes: dict[str, pa.Table]) -> dict[str, pa.Table]:
    return {name: t for name, t in votes.items() if len(t["label"].unique()) <= _MOST_CATEGORIES}
