"""Where the user's data lies on a model's maps, written one partition at a time."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.data.dataset import NO_NODE, Block, Dataset, RowInfo, rows_per_block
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

if TYPE_CHECKING:
    from graphsom.training.base import Estimator

# A pause of more than this many usual time steps is a gap. A weekend between working days is none.
STEPS_IN_A_GAP = 5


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

    def columns(self, n_nodes: int) -> dict[str, pa.Array]:
        """The ``hits`` and commonest ``label`` of each node."""
        columns = {} if self.hits is None else {"hits": pa.array(self.hits)}
        if self.votes is not None:
            columns["label"] = _majority_labels(self.votes, n_nodes)
        return columns


def write_placement(
    draft: Draft, model: Map | Estimator, maps: list[Map], data: DataLike
) -> Occupancy:
    """Add the table of items, or those of sequences and visits, to a draft."""
    data = model.read(data)
    if not maps:
        write_sequences(draft, data)
        return Occupancy()
    # The maps of one model share their input transform.
    som = maps[0]
    prepared = som.codebook.prepare(data)
    if isinstance(prepared, Sequences):
        map_numbers = np.zeros(len(data), int)
        if len(maps) > 1 and not isinstance(model, Map):
            # A classifier has a map for each class, in the order of its probabilities.
            map_numbers = model.predict_proba(data).argmax(axis=1)
        return _write_sequences(draft, maps, prepared, map_numbers)
    return _write_items(draft, som, prepared)


def write_sequences(draft: Draft, data: Sequences) -> None:
    """Add the table of sequences alone, for a model on whose maps they have no one path."""
    draft.append("sequences", _with_info(data.item_info(), frames=data.lengths))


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


def _write_items(draft: Draft, som: Map, data: Dataset) -> Occupancy:
    total = Occupancy()
    described = data.blocks.zip(data.row_info())
    for items, occupancy in described.map(_items, som.codebook, _stride(data)).stream():
        draft.append("items", items)
        total += occupancy
    return total


def _write_sequences(
    draft: Draft, maps: list[Map], data: Sequences, map_numbers: np.ndarray
) -> Occupancy:
    encoders = [Encoder.of(som.vector_codebook, som.edges) for som in maps]
    info, total, first = data.item_info(), Occupancy(), 0
    by_block = Partitions.split(map_numbers, data.block_sequences)
    described = data.blocks.zip(data.row_info(), by_block)
    for paths, visits, occupancy in described.map(_paths, encoders, _stride(data)).stream():
        frames = np.diff(paths.starts)
        own_info = info.take(first + np.arange(len(frames)))
        draft.append("sequences", _with_info(own_info, frames=frames, error=paths.errors()))
        draft.append("visits", visits.set_column(0, "sequence", pc.add(visits["sequence"], first)))
        total += occupancy
        first += len(frames)
    return total


def _stride(data: Dataset) -> int:
    """The step between sampled rows that gives about one block of them."""
    return math.ceil(data.n_rows / rows_per_block(data.n_columns))


def _items(
    part: tuple[Block, RowInfo], codebook: Prototypes, stride: int
) -> tuple[pa.Table, Occupancy]:
    block, info = part
    nodes, errors = codebook.nearest(block)
    occupancy = Occupancy.of(nodes, info.labels, len(codebook)).measuring(block, errors, stride)
    if not codebook.column_names:
        tables = distance_tables(block, codebook, np.arange(len(block)))
        n_tied = sum(np.count_nonzero(nearest_nodes(each).sum(axis=1) > 1) for _, each in tables)
        occupancy = replace(occupancy, n_tied=int(n_tied))
    # A row with no value at all has no node to lie on.
    return _with_info(info, node=nodes, error=errors).filter(nodes != NO_NODE), occupancy


def _paths(
    part: tuple[Block, RowInfo, np.ndarray], encoders: list[Encoder], stride: int
) -> tuple[Paths, pa.Table, Occupancy]:
    """Each sequence's path on the map whose number it comes with, its visits and its winners."""
    block, info, map_numbers = part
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
    return best, _visits(best, info), occupancy


def _visits(paths: Paths, info: RowInfo) -> pa.Table:
    """A row for each stay at a node: its number within its sequence, its length, time and label."""
    starts = stay_starts(paths.nodes, paths.starts)
    arrivals, frames = starts[:-1], np.diff(starts)
    sequences = np.searchsorted(paths.starts, arrivals, side="right") - 1
    columns = {
        "sequence": sequences,
        "step": np.arange(len(arrivals)) - np.searchsorted(arrivals, paths.starts)[sequences],
        "node": paths.nodes[arrivals],
        "frames": frames,
    }
    if info.times is not None:
        columns |= time_column("start", info.times.take(arrivals))
    if info.labels is not None:
        votes = count_votes(np.repeat(np.arange(len(arrivals)), frames), info.labels)
        columns["label"] = _majority_labels(votes, len(arrivals))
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
