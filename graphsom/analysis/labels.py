"""From the labels of the data to labels of the nodes, and back."""

import pandas as pd
import pyarrow as pa

from graphsom.analysis.inputs import Model, as_map, node_index
from graphsom.data.dataset import Block, Dataset
from graphsom.data.labels import (
    add_votes,
    block_labels,
    count_votes,
    majority,
    numbered,
    votes_by_class,
)
from graphsom.engine import Partitions
from graphsom.map.map import Map
from graphsom.space.prototypes import Prototypes


def node_labels(model: Model, data: object, y: object = None) -> pd.DataFrame:
    """Label each node by the rows to which it is the nearest.

    Parameters
    ----------
    y
        A label for each row, or for each sequence, or an array of them for each sequence.
        By default, the data's own labels. Rows whose label is missing have no vote.

    Returns
    -------
    DataFrame
        A row for each node. ``label`` is its commonest, the first in sorted order if several
        are; ``purity`` is that label's share of the votes; ``count`` is the number of votes.
        Without a vote, label and purity are missing.

    Examples
    --------
    >>> ends = Map.from_prototypes([[0.0], [9.0]])
    >>> node_labels(ends, [[0], [1], [2], [8]], ["a", "b", "a", "b"]).label.tolist()
    ['a', 'b']
    """
    som = as_map(model)
    return majority(votes_of(som, data, y), len(som))


def label_counts(model: Model, data: object, y: object = None) -> pd.DataFrame:
    """How many rows of each label, in the columns, each node wins.

    The arguments are those of `node_labels`.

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


def votes_of(som: Map, data: object, y: object) -> pa.Table:
    """How many rows of each label each node wins, as a long table."""
    prepared = som.prepare(data)
    return count_by_node(som, prepared, block_labels(prepared, y))


def count_by_node(som: Map, prepared: Dataset, labels: Partitions[pa.Array]) -> pa.Table:
    """The same for prepared data, with the labels of each block."""
    return prepared.blocks.zip(labels).map(_votes, som.codebook).reduce(add_votes)


def _votes(part: tuple[Block, pa.Array], codebook: Prototypes) -> pa.Table:
    return count_votes(codebook.nearest(part[0])[0], part[1])
