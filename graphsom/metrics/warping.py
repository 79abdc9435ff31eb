"""Distances between sequences by dynamic time warping (DTW)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from graphsom.data.dataset import Block, Place, joined, starts_of
from graphsom.data.items import Items
from graphsom.data.sequences import Sequences
from graphsom.engine import Partitions, require_memory
from graphsom.engine.scheduler import thread_count
from graphsom.errors import InputError
from graphsom.kernels.arrays import readonly
from graphsom.kernels.warping import BUNDLE, warp_all, warp_pair
from graphsom.metrics.base import ItemMetric
from graphsom.settings import NONE, check, one_of, whole_number

FORM, BAND = one_of("symmetric", "squared"), NONE | whole_number(0)

# Work is counted in pairs of frames times columns. These take about 1 ms and 0.3 s.
_LEAST_TASK, _MOST_TASK = 2**25, 2**33
# A task copies its partners into SIMD lanes, which pays only if many sequences then meet them.
_MOST_PARTNER_FRAMES = 2**16
# Short sequences are little work for many distances, of which a task makes only this many.
_MOST_CELLS = 2**19


@dataclass(frozen=True)
class Packed:
    """Sequences in one float64 array, with the first frame and the length of each as ``spans``."""

    frames: np.ndarray
    spans: np.ndarray
    has_missing: bool

    @classmethod
    def of(cls, frames: np.ndarray, starts: np.ndarray) -> Packed:
        """Pack frames that lie end to end. Those without any value are left out."""
        is_missing = np.isnan(frames)
        if has_missing := bool(is_missing.any()):
            kept = np.flatnonzero(~is_missing.all(axis=1))
            frames, starts = frames[kept], np.searchsorted(kept, starts)
            if not np.diff(starts).all():
                raise InputError("a sequence has no value at all, and cannot be warped")
        spans = np.stack([starts[:-1], np.diff(starts)], axis=1)
        return cls(np.asarray(frames, np.float64), spans, has_missing)

    @classmethod
    def of_arrays(cls, arrays: Sequence[np.ndarray]) -> Packed:
        """Pack ``(frames, columns)`` arrays of one width, none of them empty."""
        return cls.of(np.concatenate(arrays), starts_of([len(each) for each in arrays]))

    @classmethod
    def of_sequences(cls, sequences: Sequences) -> Packed:
        """Bring a data set to this process."""
        return cls.of(joined(sequences.blocks.gather()).values, sequences.starts)

    def __len__(self) -> int:
        return len(self.spans)

    def __sizeof__(self) -> int:
        return int(self.frames.nbytes)

    @property
    def lengths(self) -> np.ndarray:
        """The number of frames of each sequence."""
        return self.spans[:, 1]

    def take(self, positions: np.ndarray) -> Packed:
        """Some of the sequences. No frame is copied."""
        return replace(self, spans=self.spans[positions])


@dataclass(frozen=True)
class Warping:
    """The settings of DTW, checked: the form of the distance, and the Sakoe-Chiba band."""

    form: str = "symmetric"
    band: int | None = None

    def __post_init__(self) -> None:
        check("form", self.form, FORM)
        check("band", self.band, BAND)

    def table(self, first: Sequences, second: Sequences) -> np.ndarray:
        """From each sequence of one data set to each of another, or of the same."""
        if first.n_columns != second.n_columns:
            raise InputError(f"a has {first.n_columns} columns, and b has {second.n_columns}")
        fewer, more = sorted((first, second), key=lambda each: each.n_rows)
        gathered = fewer.n_rows + (0 if more.lazy else more.n_rows)
        require_memory(
            8 * len(first) * len(second) + 16 * gathered * first.n_columns,
            f"warping {len(first):,} sequences onto {len(second):,}",
            "take fewer at a time",
        )
        self.require_in_band(first, second)
        if first is second or not more.lazy:
            packed = Packed.of_sequences(first)
            return self.in_tasks(packed, packed if first is second else Packed.of_sequences(second))
        distances = np.empty((len(first), len(second)))
        by_more, done = distances if more is first else distances.T, 0
        for rows in more.blocks.map(_from_block, self, Packed.of_sequences(fewer)).stream():
            by_more[done : done + len(rows)] = rows
            done += len(rows)
        return distances

    def require_in_band(self, first: Sequences, second: Sequences) -> None:
        """Refuse data sets with two sequences whose ends the band keeps apart."""
        if self.band is None:
            return
        lengths = warped_lengths(first)
        others = lengths if first is second else warped_lengths(second)
        of_b = " of b" * (first is not second)
        self.require_lengths(lengths, others, first.name_of, lambda at: second.name_of(at) + of_b)

    def path(self, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, float]:
        """The best pairing of the frames of two sequences, and the distance along it."""
        rows = [np.flatnonzero(~np.isnan(frames).all(axis=1)) for frames in (first, second)]
        first, second = (readonly(Packed.of_arrays([each]).frames) for each in (first, second))
        n, m = len(first), len(second)
        if abs(n - m) > (reach := self.reach(n + m)):
            self.require_lengths(np.r_[n], np.r_[m], lambda _: "sequence a", lambda _: "sequence b")
        require_memory(n * min(m, 2 * reach + 1), f"a path of {n:,} by {m:,} frames", "set band=")
        path, total = warp_pair(first, second, self.form == "symmetric", reach)
        frames = np.stack([rows[0][path[:, 0]], rows[1][path[:, 1]]], axis=1)
        return frames, float(self.distance(np.array(total), n + m))

    def between(self, first: Packed, second: Packed) -> np.ndarray:
        """Every distance, in the calling thread. Ends that the band keeps apart give infinity."""
        if len(first) > len(second):
            return self.between(second, first).T
        order = np.argsort(second.lengths, kind="stable")
        distances = np.empty((len(first), len(second)))
        whole = np.arange(len(first)), order, np.full(len(first), len(second))
        distances[:, order] = _tile(whole, self, first, second)
        return distances

    def in_tasks(self, first: Packed, second: Packed) -> np.ndarray:
        """Like `between`, on all workers. Given one set twice, it measures each pair once."""
        distances = np.zeros((len(first), len(second)))
        table = distances
        if len(first) > len(second):
            first, second, table = second, first, distances.T
        tiles = _tiles(first, second)
        found = Partitions(tiles).map(_tile, self, first, second).stream()
        for (rows, columns, _), values in zip(tiles, found, strict=True):
            cells = np.ix_(rows, columns)
            if first is second:
                # A tile has zeros for the pairs that it leaves to its mirror image.
                for side in (table, table.T):
                    side[cells] = np.maximum(values, side[cells])
            else:
                table[cells] = values
        return distances

    def distance(self, totals: np.ndarray, n_frames: np.ndarray | int) -> np.ndarray:
        """The distance, from a path's cost and the frames of both its sequences."""
        return totals / n_frames if self.form == "symmetric" else np.sqrt(totals)

    def reach(self, n_frames: int) -> int:
        """The band as a number, for sequences that have no more frames than this."""
        return n_frames if self.band is None else min(int(self.band), n_frames)

    def require_lengths(self, a: np.ndarray, b: np.ndarray, name_a: Place, name_b: Place) -> None:
        """Refuse the two sequences whose lengths differ most, if by more than the band."""
        pairs = (np.argmax(a), np.argmin(b)), (np.argmin(a), np.argmax(b))
        i, j = map(int, max(pairs, key=lambda pair: abs(a[pair[0]] - b[pair[1]])))
        if self.band is not None and (needed := abs(a[i] - b[j])) > self.band:
            raise InputError(
                f"band={self.band} is too narrow for {name_a(i)} ({a[i]} frames) and "
                f"{name_b(j)} ({b[j]} frames), which need band={needed} or more"
            )


def warped_lengths(sequences: Sequences) -> np.ndarray:
    """How many frames of each sequence have a value. Warping passes over the others."""
    return np.concatenate(sequences.blocks.map(lengths_without_gaps).gather())


def lengths_without_gaps(block: Block) -> np.ndarray:
    """The `warped_lengths` in one block."""
    assert block.starts is not None
    return np.diff(block.starts - np.searchsorted(block.blank, block.starts))


#: Some sequences, some partners by length, and how many of those each sequence needs.
_Tile = tuple[np.ndarray, np.ndarray, np.ndarray]


def _tiles(first: Packed, second: Packed) -> list[_Tile]:
    """Cut the table into tasks of about equal work."""
    partner_frames = int(second.lengths.sum())
    work = int(first.lengths.sum()) * partner_frames * (first.frames.shape[1] + 4)
    threads = max(1, min(thread_count(), work // _LEAST_TASK))
    size = max(work / _MOST_TASK, len(first) * len(second) / _MOST_CELLS)
    n_tasks = threads * math.ceil(size / threads)

    rows, columns = (np.argsort(each.lengths, kind="stable") for each in (first, second))
    bundles = np.arange(len(second)) // BUNDLE
    across = max(math.ceil(partner_frames / _MOST_PARTNER_FRAMES), n_tasks // len(first))
    across = min(across, bundles[-1] + 1)
    down = min(math.ceil(n_tasks / across), len(first))
    # Dealt out round-robin, so that every task gets its share of the long sequences.
    row_groups = [np.arange(group, len(first), down) for group in range(down)]
    column_groups = [np.flatnonzero(bundles % across == group) for group in range(across)]
    return [
        (rows[i], columns[j], np.searchsorted(j, i) if first is second else np.full(len(i), len(j)))
        for i in row_groups
        for j in column_groups
    ]


def _from_block(block: Block, warping: Warping, others: Packed) -> np.ndarray:
    assert block.starts is not None
    return warping.between(Packed.of(block.values, block.starts), others)


def _tile(tile: _Tile, warping: Warping, first: Packed, second: Packed) -> np.ndarray:
    rows, columns, wanted = tile
    lengths, partner_lengths = first.lengths[rows, None], second.lengths[columns]
    band = warping.reach(int(lengths.max() + partner_lengths[-1]))
    options = warping.form == "symmetric", band, first.has_missing or second.has_missing
    own = readonly(first.frames), first.spans[rows]
    partners = readonly(second.frames), second.spans[columns]
    totals = warp_all(own, partners, readonly(wanted, np.int64), options)
    totals[np.abs(lengths - partner_lengths) > band] = np.inf
    return warping.distance(totals, lengths + partner_lengths)


@dataclass(frozen=True)
class WarpingDistance(ItemMetric[Packed]):
    """`dtw_distances` in one of its forms, as a metric between items."""

    name = "dtw"
    item_kind = "sequences"
    form: str = "symmetric"
    n_columns: int = 1

    @classmethod
    def for_items(cls, items: Items, name: str, option: str | None) -> Self:
        return cls(Warping(option or cls.form).form, math.prod(_as_array(items[0]).shape[1:]))

    def checked(self, item: object) -> np.ndarray:
        frames = _as_array(item)
        if frames.ndim not in (1, 2) or frames.dtype.kind not in "biuf":
            raise self.unsuitable(item, "sequences of frames")
        if not frames.size:
            raise InputError("has no frames")
        if np.isinf(frames).any() or np.isnan(frames).all():
            raise InputError("has an infinite value, or none at all")
        frames = frames.reshape(len(frames), -1)
        if frames.shape[1] != self.n_columns:
            raise InputError(f"has {frames.shape[1]} columns, and {self.n_columns} are expected")
        return frames

    def index(self, targets: Items) -> Packed:
        return Packed.of_arrays(targets.values.tolist())

    def seconds_per_pair(self, items: Items) -> float:
        return 1e-10 * (sum(map(len, items)) / len(items)) ** 2 * (self.n_columns + 4)

    def measure(self, items: Items, index: Packed) -> np.ndarray:
        return Warping(self.form).between(self.index(items), index)


def _as_array(item: object) -> np.ndarray:
    try:
        return np.asarray(item)
    except ValueError:  # Its frames differ in width.
        return np.asarray(None)
