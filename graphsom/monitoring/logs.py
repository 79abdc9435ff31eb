"""What the detector and the finder share: their stored form, and how they read a log of any size.

They train on a sample of the log, and then work through all of it in chunks.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from graphsom.data.dataset import Block, RowInfo, dense, starts_of
from graphsom.data.schema import Schema
from graphsom.data.sequences import Sequences, times_at
from graphsom.errors import InputError, quoted
from graphsom.io.reading import read
from graphsom.map.map import Map
from graphsom.monitoring.views import View
from graphsom.settings import check, check_array, instance_of, require
from graphsom.space.transform import InputTransform
from graphsom.space.windows import MAX_GAP, RobustScaling, Window
from graphsom.training.base import Estimator
from graphsom.typing import SequencesLike

MIN_FRAMES, MAX_COLUMNS, MAX_SIDE = 100, 1000, 20
_WHITENING = ("centre", "deviations", "axes", "columns")

# A map of a few hundred nodes gains nothing from more frames than these, or cells if it is wide.
_SAMPLE_FRAMES, _SAMPLE_CELLS, _SAMPLE_RUN = 2**18, 2**23, 2**11
# A chunk is small enough for its windows to stay in the processor's cache.
_CHUNK_FRAMES, _CHUNK_CELLS = 2**15, 2**19


class LogEstimator(Estimator):
    """An estimator with a map for each of several views of a log.

    So that a store can hold them, the fitted parts are kept as plain values and rebuilt on use:
    ``reading_`` is the `InputTransform`, ``units_`` is the `RobustScaling`, and ``maps_`` and
    ``whitening_`` together are the views.
    """

    _windows: ClassVar[tuple[Window, ...]]
    maps_: dict[str, Map]
    reading_: dict[str, Any]
    units_: dict[str, np.ndarray]
    whitening_: dict[str, dict[str, np.ndarray]]

    def named_maps(self) -> dict[str, Map]:
        """The map of each view, under a name such as "pattern 64"."""
        return getattr(self, "maps_", {})

    @property
    def schema(self) -> Schema:
        """What the fitted estimator reads its data as."""
        return self._transform.schema

    @property
    def column_names(self) -> tuple[str, ...]:
        """The columns of the log. Unnamed ones are x0, x1 and so on."""
        return self._transform.names

    def check_stored(self) -> None:
        transform, scaling = self._transform, self._scaling
        width = transform.n_columns
        require(not transform.in_time and transform.spread is None, "the log is read as it is")
        for name in ("centre", "spread", "step", "flicker"):
            check_array(f"the columns' {name}", getattr(scaling, name), (width,))
        check_array("the columns' ties", scaling.ties, (width, width))
        marks = np.asarray(scaling.is_counter)
        require((marks.dtype, marks.shape) == (bool, (width,)), "each column is a counter or not")
        require(scaling.spread.min() >= 0 < scaling.step.min(), "a spread or a step is too small")
        require(self.maps_, "there must be a view")
        for view in self._views:
            check("a map", view.som, instance_of(Map))
            require(view.window in self._windows, f"there is no view {view.name!r}")
            seen = np.arange(width) if view.columns is None else view.columns
            check_array("a view's columns", seen, (None,), range(width))
            size = len(seen) * len(view.window.feature_kinds(len(seen)))
            check_array("a view's prototypes", view.codebook, (None, size))
            require(len(view.som) <= MAX_SIDE**2, "a view has too many nodes")
            check_array("a view's axes", view.axes, (size, size))
            moments = np.array([view.centre, view.deviations])
            check_array("a view's means and deviations", moments, (2, size))
            require(view.deviations.min() > 0, "a view's deviations must be above 0")

    def _training_schema(self) -> Schema:
        return Schema("sequences")

    def _set_fitted(self, log: Sequences, scaling: RobustScaling, views: Sequence[View]) -> None:
        """Set the fitted attributes that all such estimators have, as values that a store holds."""
        self.reading_ = InputTransform.fit(log).to_header()
        self.units_, self.provenance_ = vars(scaling), log.provenance()
        self.maps_ = {view.name: view.som for view in views}
        self.whitening_ = {
            view.name: {name: getattr(view, name) for name in _WHITENING} for view in views
        }

    @property
    def _transform(self) -> InputTransform:
        check_is_fitted(self)
        return InputTransform.from_header(self.reading_)

    @property
    def _scaling(self) -> RobustScaling:
        check_is_fitted(self)
        return RobustScaling(**self.units_)

    @property
    def _views(self) -> list[View]:
        return [
            View(window=Window.named(name), som=som, **self.whitening_[name])
            for name, som in self.maps_.items()
        ]

    def _read(self, log: SequencesLike) -> Sequences:
        """A log with the columns of the training data, and then any new categories."""
        data = read(log, self.schema)
        return data if data.columns and self.schema.columns else self._transform.apply(data)

    def _tabulate(
        self, log: SequencesLike, table_of_block: Callable[..., pa.Table], *shared: object
    ) -> pa.Table:
        """Join ``table_of_block((block, info), *shared)`` over the blocks of a log."""
        data = self._read(log)
        parts = data.blocks.zip(data.row_info())
        return pa.concat_tables(parts.map(table_of_block, *shared).gather())

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "maps_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def training_sample(log: Sequences) -> tuple[Block, pd.Index | None]:
    """The rows of a log, or of stretches spread evenly over a long one, and their times."""
    if log.n_columns > MAX_COLUMNS:
        raise InputError(
            f"the log has {log.n_columns:,} columns, and at most {MAX_COLUMNS:,} can be watched "
            "together; choose some with columns= (--columns)"
        )
    most = min(_SAMPLE_FRAMES, _SAMPLE_CELLS // log.n_columns)
    count = max(most // _SAMPLE_RUN, 32) if log.n_rows > most else 1
    length = min(most, log.n_rows) // count
    spans = np.linspace(0, log.n_rows - length, count).astype(np.int64)[:, None] + [0, length]
    found = log.blocks.zip(log.row_info()).starmap(_stretches, spans).gather()
    stretches, times = zip(*(each for block in found for each in block), strict=True)
    values = np.concatenate(stretches)
    if (n_frames := np.count_nonzero(~np.isnan(values).all(axis=1))) < MIN_FRAMES:
        raise InputError(
            f"the log has {n_frames} frames with values, and it takes at least {MIN_FRAMES} "
            "to learn from; a few thousand are better"
        )
    if (is_empty := np.isnan(values).all(axis=0)).any():
        name = quoted(log.columns[is_empty.argmax()] if log.columns else is_empty.argmax())
        raise InputError(f"column {name} has no values to learn from; leave it out")
    sample = Block(values, starts=starts_of([*map(len, stretches)]))
    return sample, None if times[0] is None else times_of(pa.concat_arrays(times))


def _stretches(
    block: Block, info: RowInfo, spans: np.ndarray
) -> list[tuple[np.ndarray, pa.Array | None]]:
    """A block's rows and times within some spans of the log, cut at the ends of its sequences."""
    assert block.starts is not None
    cuts = (np.unique(block.starts.clip(*span)) for span in spans - block.first_row)
    runs = [np.arange(*run) for own in cuts for run in pairwise(own.clip(0, len(block)))]
    return [(dense(block.values[run]), info.times and info.times.take(run)) for run in runs]


def times_of(order: pa.Array | None) -> pd.Index | None:
    """The values of an order column, if they are numbers, dates or durations."""
    times = None if order is None else pd.Index(order.to_pandas(date_as_object=False))
    return times if times is not None and times.dtype.kind in "iufmM" else None


def has_room_for(window: Window, starts: np.ndarray) -> bool:
    """Whether a window fits eight times into the sequences that are well longer than it."""
    lengths = np.diff(starts)
    return bool(lengths[lengths >= window.length * 3 // 2].sum() >= 8 * window.length)


def margin_of(views: Sequence[View]) -> int:
    """A power of two. No result depends on a frame further off than this, except across gaps."""
    return 2 * max(MAX_GAP, *(view.window.length for view in views))


class Chunk(NamedTuple):
    """Frames to work on at once. Results are wanted for those in ``own``.

    The others are a margin for the windows that reach beyond. ``first`` is the position in the
    block or sequence of the first frame of ``own``.
    """

    values: np.ndarray
    starts: np.ndarray
    own: slice
    first: int


def chunks(block: Block, margin: int) -> Iterator[Chunk]:
    """Short sequences a few at a time, and long ones in parts with a margin on either side."""
    assert block.starts is not None
    starts, at, size = block.starts, 0, _chunk_size(block.values.shape[1], margin)
    while at < len(starts) - 1:
        first = int(starts[at])
        until = max(at + 1, int(np.searchsorted(starts, first + size, side="right")) - 1)
        values = dense(block.values[first : starts[until]])
        if len(values) <= size:
            yield Chunk(values, starts[at : until + 1] - first, slice(None), first)
        else:
            for part in Tail(values).chunks(0, len(values), margin):
                yield part._replace(first=first + part.first)
        at = until


class Tail(NamedTuple):
    """The frames of one sequence, from the frame number ``first`` on."""

    values: np.ndarray
    first: int = 0

    @property
    def stop(self) -> int:
        """The number of the frame that comes next."""
        return self.first + len(self.values)

    def until(self, stop: int) -> Tail:
        """The tail without the frames from this number on."""
        return Tail(self.values[: stop - self.first], self.first)

    def chunks(self, since: int, until: int, margin: int) -> Iterator[Chunk]:
        """The frames with these numbers in parts, each with a margin on either side.

        ``margin`` is a power of two, and a part begins at a multiple of an eighth of it. The
        windows' strides are smaller powers of two, so they start where they do in the whole.
        """
        size, step = _chunk_size(self.values.shape[1], margin), margin // 8
        part, begin = self.values, 0
        for own in range(since, until, size):
            stop, former = min(own + size, until) - self.first, begin
            begin = max((own - margin) // step * step - self.first, 0)
            # The previous part has the last value before a gap that runs into this one.
            part = carried_forward(part[: begin - former], self.values[begin : stop + margin])
            kept = slice(own - self.first - begin, stop - begin)
            yield Chunk(part, np.array([0, len(part)]), kept, own)


def _chunk_size(width: int, margin: int) -> int:
    return max(4, min(_CHUNK_FRAMES, _CHUNK_CELLS // width) // margin) * margin


def carried_forward(before: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """The frames, with each missing cell of the first one set to the last value before it.

    A long gap must keep that value, however many chunks back it lies.
    """
    if not len(before) or not (is_missing := np.isnan(frames[0])).any():
        return frames
    frames, earlier = frames.copy(), before[::-1, is_missing]
    frames[0, is_missing] = earlier[np.isnan(earlier).argmin(axis=0), np.arange(is_missing.sum())]
    return frames


def interval_table(
    block: Block, info: RowInfo, firsts: np.ndarray, lasts: np.ndarray, **more: pa.Array
) -> pa.Table:
    """A row for each of some intervals of a block: where and when it is, and further columns."""
    assert block.starts is not None
    start, stop = (times_at(info, block.starts, frames) for frames in (firsts, lasts))
    place = {"first_row": block.first_row + firsts, "frames": lasts - firsts + 1}
    return pa.table(
        {"sequence": info.ids.take(firsts), "start": start, "stop": stop} | more | place
    )
