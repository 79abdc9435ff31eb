"""Where the user's data lies on a model's maps, written one partition at a time."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.analysis.inputs import Model
from graphsom.data.dataset import NO_NODE, Block, RowInfo, rows_per_block
from graphsom.data.labels import add_votes, count_hits, count_votes, majority
from graphsom.data.sequences import Sequences, stay_starts
from graphsom.engine import Partitions
from graphsom.map.encoding import Encoder, Paths, encode_block
from graphsom.map.map import Map
from graphsom.space.prototypes import Prototypes
from graphsom.space.ties import distance_tables, nearest_nodes
from graphsom.typing import DataLike
from graphsom_storage.schema import metadata_names
from graphsom_storage.snapshot import Draft


@dataclass(frozen=True)
class Occupancy:
    """How many rows each node wins, and the votes of their labels, as far as either is known.

    Attributes
    ----------
    n_tied
        On a map of items, how many have no single best matching unit.
    total_error, squared_error
        The sums of the distances from the rows to their best matching units, and of their squares.
    sample
        Evenly spaced rows of each block, on which the map's other measures of quality are taken.
    """

    hits: np.ndarray | None = None
    votes: pa.Table | None = None
    n_tied: int = 0
    total_error: float = 0.0
    squared_error: float = 0.0
    sample: tuple[Block, ...] = ()

    @classmethod
    def of(cls, winners: np.ndarray, labels: pa.Array | None, n_nodes: int) -> Occupancy:
        """The occupancy by some rows."""
        votes = None if labels is None else count_votes(winners, labels)
        return cls(count_hits(winners, n_nodes), votes)

    def __add__(self, other: Occupancy) -> Occupancy:
        if self.hits is None:
            return other
        votes = None if self.votes is None else add_votes(self.votes, other.votes)
        added = ("hits", "n_tied", "total_error", "squared_error", "sample")
        return Occupancy(votes=votes, **{n: getattr(self, n) + getattr(other, n) for n in added})

    def measuring(self, block: Block, errors: np.ndarray, stride: int) -> Occupancy:
        """With the errors of the block's rows, and a sample of them."""
        rows = np.arange(-block.first_row % stride, len(block), stride)
        sample = replace(block.take(rows), starts=None, weights=None).without_blank_rows()
        sums = {"total_error": np.nansum(errors), "squared_error": np.nansum(np.square(errors))}
        return replace(self, **sums, sample=(sample,) if len(sample) else ())

    def on(self, nodes: pa.Table) -> pa.Table:
        """A table of nodes, with the ``hits`` and commonest ``label`` of each if they are known."""
        if self.hits is not None:
            nodes = nodes.append_column("hits", pa.array(self.hits))
        if self.votes is not None:
            nodes = nodes.append_column("label", _majority_labels(self.votes, len(nodes)))
        return nodes


def write_placement(draft: Draft, model: Model, maps: list[Map], data: DataLike) -> Occupancy:
    """Add the table of items, or those of sequences and visits, to a draft."""
    data = model.read(data)
    if not maps:
        write_sequences(draft, data)
        return Occupancy()
    # The maps of one model share their input transform.
    rows, total = maps[0].codebook.prepare(data), Occupancy()
    stride = math.ceil(rows.n_rows / rows_per_block(rows.n_columns))  # To sample about one block.
    if isinstance(rows, Sequences):
        chosen = np.zeros(len(data), int)
        if len(maps) > 1 and not isinstance(model, Map):
            # A classifier has a map for each class, in the order of its probabilities.
            chosen = model.predict_proba(data).argmax(axis=1)
        return _write_paths(draft, maps, rows, chosen, stride)
    described = rows.blocks.zip(rows.row_info())
    for items, occupancy in described.starmap(_items, maps[0].codebook, stride).stream():
        draft.append("items", items)
        total += occupancy
    return total


def write_sequences(draft: Draft, data: Sequences, **found: np.ndarray) -> None:
    """Add the table of sequences, with any columns of what was found for each."""
    draft.append("sequences", _with_info(data.item_info(), frames=data.lengths, **found))


def commonest(
    groups: np.ndarray, labels: pa.Array, count: int, weights: np.ndarray | None = None
) -> pa.Array:
    """The commonest label in each of ``count`` groups, such as nodes, or null if it has none."""
    return _majority_labels(count_votes(groups, labels, weights), count)


def time_column(name: str, times: pa.Array | pa.ChunkedArray) -> dict[str, pa.Array]:
    """Instants under this name. Other times go under ``name_value``, as numbers or in seconds."""
    if pa.types.is_timestamp(times.type) or pa.types.is_date(times.type):
        return {name: times}
    if pa.types.is_temporal(times.type):
        kind = pa.time64("ns") if pa.types.is_time(times.type) else pa.duration("ns")
        times = pa.array(np.asarray(times.cast(kind).cast(pa.int64())) / 1e9)
    return {f"{name}_value": times}


def as_numbers(times: pa.Array | pa.ChunkedArray) -> tuple[np.ndarray, bool]:
    """Times as numbers, and whether these are instants, in milliseconds since 1970 in UTC."""
    [(name, column)] = time_column("time", times).items()
    if name != "time":
        return np.asarray(column, np.float64), False
    return np.asarray(column.cast(pa.timestamp("us"), safe=False).cast(pa.int64())) / 1000, True


def _write_paths(
    draft: Draft, maps: list[Map], data: Sequences, map_numbers: np.ndarray, stride: int
) -> Occupancy:
    encoders = [Encoder.of(som.vector_codebook, som.edges) for som in maps]
    by_block = Partitions.split(map_numbers, data.block_sequences)
    described = data.blocks.zip(data.row_info(), by_block)
    errors, total, first = np.empty(len(data)), Occupancy(), 0
    for own, visits, occupancy in described.starmap(_paths, encoders, stride).stream():
        draft.append("visits", visits.set_column(0, "sequence", pc.add(visits["sequence"], first)))
        errors[first : first + len(own)] = own
        total += occupancy
        first += len(own)
    write_sequences(draft, data, error=errors)
    return total


def _items(
    block: Block, info: RowInfo, codebook: Prototypes, stride: int
) -> tuple[pa.Table, Occupancy]:
    nodes, errors = codebook.nearest(block)
    occupancy = Occupancy.of(nodes, info.labels, len(codebook)).measuring(block, errors, stride)
    if not codebook.column_names:
        tables = distance_tables(block, codebook, np.arange(len(block)))
        n_tied = sum(np.count_nonzero(nearest_nodes(each).sum(axis=1) > 1) for _, each in tables)
        occupancy = replace(occupancy, n_tied=int(n_tied))
    # A row with no value at all has no node to lie on.
    return _with_info(info, node=nodes, error=errors).filter(nodes != NO_NODE), occupancy


def _paths(
    block: Block, info: RowInfo, map_numbers: np.ndarray, encoders: list[Encoder], stride: int
) -> tuple[np.ndarray, pa.Table, Occupancy]:
    """Each sequence's error on the map whose number it comes with, its visits and its winners."""
    assert block.starts is not None
    best = Paths(np.zeros(len(block), np.int32), np.full(len(block), np.inf), block.starts)
    winners, errors, first_node = np.zeros(len(block), np.int32), np.zeros(len(block)), 0
    for number, encoder in enumerate(encoders):
        rows = np.flatnonzero(np.repeat(map_numbers == number, np.diff(block.starts)))
        if len(rows):
            own = block if len(rows) == len(block) else block.take(rows)
            paths = encode_block(own, encoder)
            best.nodes[rows], best.costs[rows] = first_node + paths.nodes, paths.costs
            winners[rows], errors[rows] = encoder.codebook.nearest(own)
            winners[rows] += first_node
        first_node += len(encoder.codebook)
    winners[block.blank] = NO_NODE
    occupancy = Occupancy.of(winners, info.labels, first_node).measuring(block, errors, stride)
    return best.errors(), _visits(best, info), occupancy


def _visits(paths: Paths, info: RowInfo) -> pa.Table:
    """A row for each stay at a node: its number within its sequence, its length, time and label."""
    starts = stay_starts(paths.nodes, paths.starts)
    arrivals, frames = starts[:-1], np.diff(starts)
    stays, sequences = np.arange(len(frames)), np.searchsorted(paths.starts, arrivals, "right") - 1
    columns = {
        "sequence": sequences,
        "step": stays - np.searchsorted(arrivals, paths.starts)[sequences],
        "node": paths.nodes[arrivals],
        "frames": frames,
    }
    if info.times is not None:
        columns |= time_column("start", info.times.take(arrivals))
    if info.labels is not None:
        columns["label"] = commonest(stays.repeat(frames), info.labels, len(stays))
    return pa.table(columns)


def _majority_labels(votes: pa.Table, count: int) -> pa.Array:
    return pa.Array.from_pandas(majority(votes, count).label).cast(votes["label"].type)


def _with_info(info: RowInfo, **found: np.ndarray) -> pa.Table:
    columns = {"id": info.ids, **found}
    if info.labels is not None:
        columns["label"] = info.labels
    if info.metadata is not None:
        names = metadata_names(info.metadata.column_names)
        columns.update(zip(names, info.metadata.columns, strict=True))
    return pa.table(columns)
