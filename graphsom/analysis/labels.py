"""Labelling nodes by a majority vote of the rows for which they are the best matching unit."""

from __future__ import annotations

import pandas as pd
import pyarrow as pa

from graphsom.analysis.inputs import Model, as_map, node_index
from graphsom.data.dataset import Block
from graphsom.data.labels import (
    add_votes,
    block_labels,
    count_votes,
    majority,
    numbered,
    votes_by_class,
)
from graphsom.map.map import Map
from graphsom.space.prototypes import Prototypes
from graphsom.typing import DataLike, LabelsLike


def node_labels(model: Model, data: DataLike, y: LabelsLike | None = None) -> pd.DataFrame:
    """Label each node by a majority vote of the rows that have it as their best matching unit.

    Parameters
    ----------
    y
        A label for each row, or for each sequence, or an array of them for each sequence.
        By default, the data's own labels. Rows whose label is missing have no vote.

    Returns
    -------
    DataFrame
        A row for each node. ``label`` has the most votes, and in a tie is the first in sorted
        order. ``purity`` is that label's share of the votes, and ``count`` is the number of votes.
        A node without votes has no label and no purity.

    Examples
    --------
    >>> ends = Map.from_prototypes([[0.0], [9.0]])
    >>> node_labels(ends, [[0], [1], [2], [8]], ["a", "b", "a", "b"]).label.tolist()
    ['a', 'b']
    """
    som = as_map(model)
    return majority(votes_of(som, data, y), len(som))


def label_counts(model: Model, data: DataLike, y: LabelsLike | None = None) -> pd.DataFrame:
    """The hits of each node, broken down by label. The arguments are those of `node_labels`.

    Returns
    -------
    DataFrame
        A row for each node, and a column for each label.
    """
    som = as_map(model)
    votes = votes_of(som, data, y)
    classes, _ = numbered(votes["label"])
    counts = votes_by_class(votes, len(som), classes)
    return pd.DataFrame(counts, node_index(len(som)), pd.Index(classes, name="label"), copy=False)


def votes_of(som: Map, data: DataLike, y: LabelsLike | None = None) -> pa.Table:
    """The same counts as a long table, which stays small however many labels there are."""
    prepared = som.prepare(data)
    parts = prepared.blocks.zip(block_labels(prepared, y))
    return parts.map(_votes, som.codebook).reduce(add_votes)


def _votes(part: tuple[Block, pa.Array], codebook: Prototypes) -> pa.Table:
    return count_votes(codebook.nearest(part[0])[0], part[1])
