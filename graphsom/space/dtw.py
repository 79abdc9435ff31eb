"""Distances between sequences by dynamic time warping."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from graphsom.data.blocks import starts_of
from graphsom.data.dataset import Block
from graphsom.data.indexing import joined
from graphsom.data.sequences import Sequences, as_sequences
from graphsom.engine import Partitions, require_memory
from graphsom.engine.scheduler import thread_count
from graphsom.errors import InputError
from graphsom.kernels.arrays import aligned, readonly
from graphsom.kernels.warping import BUNDLE, warp_all, warp_pair

FORMS = ("symmetric", "squared")

# Work is counted in pairs of frames times columns. These take about 1 ms and 0.3 s.
_LEAST_TASK, _MOST_TASK = 2**25, 2**33
# A task lays its partners out in lanes, which pays only if many sequences then meet them.
_MOST_PARTNER_FRAMES = 2**16


class Alignment(NamedTuple):
    """A warping path, as rows of a frame of each sequence, and the distance along it."""

    path: np.ndarray
    distance: float


def dtw_distances(
    a: Any, b: Any = None, form: str = "symmetric", band: int | None = None
) -> np.ndarray:
    """The distance by dynamic time warping from each sequence of ``a`` to each of ``b``.

    A warping path pairs the first frames, the last frames, and on the way steps forward in one
    sequence or in both. Missing cells (NaN) are left out of the distance between two frames.

    Parameters
    ----------
    a, b
        Lists of ``(frames, columns)`` arrays of any lengths, or `Sequences`. Without ``b``,
        the distances within ``a``.
    form
        "symmetric" adds up Euclidean distances between frames, twice on a step in both
        sequences, and divides by the sum of the two lengths. "squared" is the root of the sum
        of squared distances, as in tslearn and dtaidistance.
    band
        Frame i may be paired with frame j only if ``|i - j| <= band``.

    Examples
    --------
    >>> dtw_distances([[0, 1, 2], [0, 0, 1, 2, 2], [0, 1, 5]], form="squared")
    array([[0.        , 0.        , 3.        ],
           [0.        , 0.        , 3.16227766],
           [3.        , 3.16227766, 0.        ]])

    References
    ----------
    H. Sakoe and S. Chiba, "Dynamic programming algorithm optimization for spoken word
    recognition", IEEE Transactions on Acoustics, Speech, and Signal Processing 26(1), 1978.
    """
    warping = Warping(form, band)
    first = as_sequences(a)
    second = first if b is None else as_sequences(b, first.columns)
    if first.n_columns != second.n_columns:
        raise InputError(f"a has {first.n_columns} columns, and b has {second.n_columns}")
    fewer, more = sorted((first, second), key=lambda each: each.n_rows)
    gathered = fewer.n_rows + (0 if more.lazy else more.n_rows)
    require_memory(
        24 * len(first) * len(second) + 16 * gathered * first.n_columns,
        f"warping {len(first):,} sequences onto {len(second):,}",
        "take fewer at a time",
    )
    if pair := warping.out_of_band(first.lengths, second.lengths):
        raise warping.too_narrow(
            f"sequence {first.ids.tolist()[pair[0]]!r}",
            first.lengths[pair[0]],
            f"sequence {second.ids.tolist()[pair[1]]!r}{'' if b is None else ' of b'}",
            second.lengths[pair[1]],
        )
    packed = Packed.of_sequences(fewer)
    if b is None:
        return warping.in_tasks(packed, packed)
    if more.lazy:
        distances = np.concatenate(more.blocks.map(_from_block, warping, packed).gather())
    else:
        distances = warping.in_tasks(Packed.of_sequences(more), packed)
    return np.ascontiguousarray(distances if more is first else distances.T)


def dtw_path(a: Any, b: Any, form: str = "symmetric", band: int | None = None) -> Alignment:
    """The best warping path of two ``(frames, columns)`` arrays, and the distance along it.

    ``form`` and ``band`` are those of `dtw_distances`.

    Examples
    --------
    >>> path, distance = dtw_path([0, 1, 2], [0, 0, 1, 2])
    >>> path.tolist(), distance
    ([[0, 0], [0, 1], [1, 2], [2, 3]], 0.0)
    """
    warping = Warping(form, band)
    first, second = (readonly(frames, np.float64) for frames in as_sequences([a, b]))
    n, m = len(first), len(second)
    if abs(n - m) > (reach := warping.reach(n + m)):
        raise warping.too_narrow("sequence a", n, "sequence b", m)
    require_memory(n * min(m, 2 * reach + 1), f"a path of {n:,} by {m:,} frames", "set band=")
    path, total = warp_pair(first, second, form == "symmetric", reach)
    return Alignment(path, float(warping.distance(total, n + m)))


@dataclass(frozen=True)
class Packed:
    """Sequences in one float64 array, with the first frame and the length of each as ``spans``."""

    frames: np.ndarray
    spans: np.ndarray
    has_missing: bool

    @classmethod
    def of(cls, frames: np.ndarray, starts: np.ndarray) -> Packed:
        """Pack frames that lie end to end."""
        spans = np.stack([starts[:-1], np.diff(starts)], axis=1)
        return cls(np.asarray(frames, np.float64), spans, bool(np.isnan(frames).any()))

    @classmethod
    def of_arrays(cls, arrays: Sequence[np.ndarray]) -> Packed:
        """Pack ``(frames, columns)`` arrays of one width, none of them empty."""
        return cls.of(np.concatenate(arrays), starts_of([len(each) for each in arrays]))

    @classmethod
    def of_sequences(cls, sequences: Sequences) -> Packed:
        """Bring a data set to this process."""
        return cls.of(joined(sequences.blocks.gather())[0], sequences.starts)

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
    """A form of the distance and a band, checked."""

    form: str = "symmetric"
    band: int | None = None

    def __post_init__(self) -> None:
        if self.form not in FORMS:
            raise InputError(f"form must be 'symmetric' or 'squared', not {self.form!r}")
        if self.band is not None and (not isinstance(self.band, Integral) or self.band < 0):
            raise InputError(f"band must be None or a whole number from 0 up, not {self.band!r}")

    def between(self, first: Packed, second: Packed) -> np.ndarray:
        """Every distance, computed here and now. Lengths beyond the band give infinity."""
        if len(first) > len(second):
            return self.between(second, first).T
        order = np.argsort(second.lengths, kind="stable")
        distances = np.empty((len(first), len(second)))
        distances[:, order] = _tile((np.arange(len(first)), order, None), self, first, second)
        return distances

    def in_tasks(self, first: Packed, second: Packed) -> np.ndarray:
        """Like `between`, on all workers. Given one set twice, it measures each pair once."""
        if len(first) > len(second):
            return self.in_tasks(second, first).T
        tiles = _tiles(first, second)
        found = Partitions(tiles).map(_tile, self, first, second).gather()
        distances = np.zeros((len(first), len(second)))
        for (rows, columns, _), values in zip(tiles, found, strict=True):
            distances[np.ix_(rows, columns)] = values
        return np.maximum(distances, distances.T) if first is second else distances

    def distance(self, totals: Any, n_frames: Any) -> Any:
        """The distance, from a path's cost and the frames of both its sequences."""
        return totals / n_frames if self.form == "symmetric" else np.sqrt(totals)

    def reach(self, n_frames: int) -> int:
        """The band as a number, for sequences that have no more frames than this."""
        return n_frames if self.band is None else min(int(self.band), n_frames)

    def out_of_band(self, first: np.ndarray, second: np.ndarray) -> tuple[int, int] | None:
        """The positions of the two lengths that differ most, if by more than the band."""
        pairs = (first.argmax(), second.argmin()), (first.argmin(), second.argmax())
        i, j = max(pairs, key=lambda pair: abs(first[pair[0]] - second[pair[1]]))
        fits = self.band is None or abs(first[i] - second[j]) <= self.band
        return None if fits else (int(i), int(j))

    def too_narrow(self, first: str, n: int, second: str, m: int) -> InputError:
        """The error for two named sequences whose ends the band keeps apart."""
        return InputError(
            f"band={self.band} is too narrow for {first} ({n} frames) and {second} "
            f"({m} frames), which need band={abs(n - m)} or more"
        )


#: Some sequences, some partners by length, and how many of those each needs if not all.
_Tile = tuple[np.ndarray, np.ndarray, np.ndarray | None]


def _tiles(first: Packed, second: Packed) -> list[_Tile]:
    """Cut the table into tasks of about equal work."""
    partner_frames = int(second.lengths.sum())
    work = int(first.lengths.sum()) * partner_frames * (first.frames.shape[1] + 4)
    threads = max(1, min(thread_count(), work // _LEAST_TASK))
    n_tasks = threads * math.ceil(work / threads / _MOST_TASK)

    rows, columns = (np.argsort(each.lengths, kind="stable") for each in (first, second))
    bundles = np.arange(len(second)) // BUNDLE
    across = max(math.ceil(partner_frames / _MOST_PARTNER_FRAMES), n_tasks // len(first))
    across = min(across, bundles[-1] + 1)
    down = min(math.ceil(n_tasks / across), len(first))
    # Dealt out like cards, every task gets its share of the long sequences.
    row_hands = [np.arange(hand, len(first), down) for hand in range(down)]
    column_hands = [np.flatnonzero(bundles % across == hand) for hand in range(across)]
    return [
        (rows[i], columns[j], np.searchsorted(j, i) if first is second else None)
        for i in row_hands
        for j in column_hands
    ]


def _from_block(block: Block, warping: Warping, others: Packed) -> np.ndarray:
    assert block.starts is not None
    return warping.between(Packed.of(block.values, block.starts), others)


def _tile(tile: _Tile, warping: Warping, first: Packed, second: Packed) -> np.ndarray:
    rows, columns, wanted = tile
    spans, partner_spans = first.spans[rows], second.spans[columns]
    longest, longest_partner = int(spans[:, 1].max()), int(partner_spans[-1, 1])
    totals = np.zeros((len(rows), len(columns)))
    warp_all(
        readonly(first.frames),
        readonly(spans, np.int64),
        readonly(second.frames),
        readonly(partner_spans, np.int64),
        readonly(np.full(len(rows), len(columns)) if wanted is None else wanted, np.int64),
        warping.form == "symmetric",
        warping.reach(longest + longest_partner),
        first.has_missing or second.has_missing,
        aligned((longest_partner, first.frames.shape[1], BUNDLE)),
        aligned((longest, BUNDLE)),
        totals,
    )
    totals[np.abs(spans[:, 1:] - partner_spans[:, 1]) > warping.reach(2**62)] = np.inf
    return warping.distance(totals, spans[:, 1:] + partner_spans[:, 1])
