"""From the labels of the data to labels of the nodes, and back."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dask.base import is_dask_collection

from graphsom.analysis.inputs import as_map, node_index
from graphsom.data.dataset import Block, Dataset, Notes
from graphsom.data.pairing import in_order_of
from graphsom.data.sequences import Sequences
from graphsom.engine import Partitions, require_memory
from graphsom.errors import InputError
from graphsom.map.map import Map
from graphsom.space.prototypes import Prototypes


def node_labels(model: Any, data: Any, y: Any = None) -> pd.DataFrame:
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
    return majority(count_votes(som, data, y), len(som))


def label_counts(model: Any, data: Any, y: Any = None) -> pd.DataFrame:
    """How many rows of each label, in the columns, each node wins. See `node_labels`."""
    som = as_map(model)
    votes = count_votes(som, data, y).to_pandas()
    codes, labels = pd.factorize(votes.label, sort=True)
    job = f"a table of {len(som):,} nodes by {len(labels):,} labels"
    require_memory(8 * len(som) * len(labels), job, "use node_labels")
    counts = np.zeros((len(som), len(labels)), np.int64)
    counts[votes.node, codes] = votes["count"]
    return pd.DataFrame(counts, node_index(len(som)), labels.rename("label"), copy=False)


def count_votes(som: Map, data: Any, y: Any) -> pa.Table:
    """The `tally` of all the data."""
    prepared = som.prepare(data)
    labels = prepared.row_notes().map(_own_labels) if y is None else _by_block(y, prepared)
    return prepared.blocks.zip(labels).map(_tally_block, som.codebook).reduce(add_tallies)


def tally(nodes: np.ndarray, labels: pa.Array) -> pa.Table:
    """The ``count`` of each ``node`` and ``label`` that occur together."""
    pairs = pa.table({"node": nodes, "label": labels, "count": np.ones(len(nodes), np.int64)})
    return add_tallies(pairs.filter(~pc.field("label").is_null(nan_is_null=True)))


def add_tallies(*tallies: pa.Table) -> pa.Table:
    """One tally from several."""
    groups = pa.concat_tables(tallies).group_by(["node", "label"], use_threads=False)
    return groups.aggregate([("count", "sum")]).rename_columns({"count_sum": "count"})


def majority(votes: pa.Table, n_nodes: int) -> pd.DataFrame:
    """The table of `node_labels`, from a tally."""
    ranked = votes.to_pandas().sort_values(["count", "label"], ascending=[False, True])
    winners = ranked.drop_duplicates("node").set_index("node")
    if winners.label.dtype.kind in "iub":
        # A nullable type keeps whole numbers whole beside the nodes that have no label.
        winners["label"] = winners.label.convert_dtypes()
    winners = winners.reindex(node_index(n_nodes))
    totals = np.bincount(ranked.node, ranked["count"], n_nodes).astype(np.int64)
    purity = winners["count"] / totals
    return pd.DataFrame({"label": winners.label, "purity": purity, "count": totals})


def _own_labels(notes: Notes) -> pa.Array:
    if notes.labels is None:
        raise InputError("the data has no labels: pass y, or read it with label=")
    return notes.labels


def _by_block(y: Any, data: Dataset) -> Partitions[pa.Array]:
    if np.isscalar(y):
        raise InputError("y must hold the labels themselves; to name a column, read with label=")
    y = in_order_of(data, y)
    try:
        labels = pa.array(y.compute() if is_dask_collection(y) else y, from_pandas=True)
    except (pa.ArrowException, TypeError) as error:
        raise InputError(f"y must be a flat list of labels of one type: {error}") from None
    if isinstance(data, Sequences) and len(labels) == len(data):
        labels = _of_frames(labels, data.lengths)
    elif isinstance(data, Sequences) and len(labels) == data.n_rows:
        data.require_table_order("a flat y", "read it with label=")
    if pa.types.is_nested(labels.type):
        raise InputError("y must be a flat list of labels, or have a list for each sequence")
    if len(labels) != data.n_rows:
        sequences = f" in {len(data):,} sequences" if isinstance(data, Sequences) else ""
        raise InputError(
            f"the data has {data.n_rows:,} rows{sequences}, and y {len(labels):,} labels"
        )
    if pa.types.is_dictionary(labels.type):
        labels = labels.cast(labels.type.value_type)
    # A slice would take the whole array with it to a worker.
    runs = zip(data.block_starts, data.block_rows, strict=False)
    return Partitions([labels.take(np.arange(first, first + size)) for first, size in runs])


def _of_frames(labels: pa.Array, lengths: np.ndarray) -> pa.Array:
    if not pa.types.is_list(labels.type):
        return labels.take(np.repeat(np.arange(len(labels)), lengths))
    given = labels.value_lengths().fill_null(0).to_numpy()
    if (given != lengths).any():
        at = int((given != lengths).argmax())
        raise InputError(f"sequence {at} has {lengths[at]} frames and {given[at]} labels")
    return labels.flatten()


def _tally_block(part: tuple[Block, pa.Array], codebook: Prototypes) -> pa.Table:
    block, labels = part
    return tally(codebook.nearest(block)[0], labels)
