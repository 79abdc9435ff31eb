"""How a log of any size is taken in: a sample of it to learn from, and pieces of it to work on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import ClassVar, NamedTuple

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from graphsom.data.dataset import Block, dense, starts_of
from graphsom.data.schema import Schema
from graphsom.data.sequences import Sequences
from graphsom.errors import InputError, quoted, warn
from graphsom.io.reading import read
from graphsom.map.map import Map
from graphsom.monitoring.views import View
from graphsom.settings import check, check_array, instance_of, require
from graphsom.space.transform import InputTransform
from graphsom.space.windows import Units, Window
from graphsom.training.base import Estimator

FEWEST_FRAMES, MOST_COLUMNS, MOST_SIDE = 100, 1000, 20
_WHITENING = ("centre", "deviations", "axes")

# A map of a few hundred nodes gains nothing from more frames than these, or cells if it is wide.
_SAMPLE_FRAMES, _SAMPLE_CELLS, _SAMPLE_STRETCHES = 2**18, 2**23, 32
# A piece's windows stay in the cache.
_PIECE_FRAMES, _PIECE_CELLS = 2**15, 2**19


class LogEstimator(Estimator):
    """An estimator with a map for each of several views of a log."""

    _windows: ClassVar[tuple[Window, ...]]
    maps_: dict[str, Map]
    reading_: dict[str, object]
    units_: dict[str, np.ndarray]
    whitening_: dict[str, dict[str, np.ndarray]]

    def named_maps(self) -> dict[str, Map]:
        """The map of each view, under a name such as "pattern 64"."""
        return getattr(self, "maps_", {})

    @property
    def schema(self) -> Schema:
        """What the fitted estimator reads its data as."""
        return InputTransform.from_header(self.reading_).schema

    @property
    def column_names(self) -> tuple[str, ...]:
        """The columns of the log. Unnamed ones are x0, x1 and so on."""
        return InputTransform.from_header(self.reading_).names

    def check_stored(self) -> None:
        transform = InputTransform.from_header(self.reading_)
        width, units = transform.n_columns, Units(**self.units_)
        require(not transform.in_time and transform.spread is None, "the log is read as it is")
        for name in ("centre", "spread", "step", "flicker"):
            check_array(f"the columns' {name}", getattr(units, name), (width,))
        check_array("the columns' ties", units.ties, (width, width))
        marks = np.asarray(units.is_counter)
        require((marks.dtype, marks.shape) == (bool, (width,)), "each column is a counter or not")
        require(units.spread.min() >= 0 < units.step.min(), "a spread or a step is too small")
        require(self.maps_, "there must be a view")
        for view in self._views():
            check("a map", view.som, instance_of(Map))
            require(view.window in self._windows, f"there is no view {str(view.window)!r}")
            size = width * len(view.window.parts(width))
            check_array("a view's prototypes", view.prototypes, (None, size))
            require(len(view.som) <= MOST_SIDE**2, "a view has too many nodes")
            check_array("a view's axes", view.axes, (size, size))
            check_array(
                "a view's means and deviations", np.array([view.centre, view.deviations]), (2, size)
            )
            require(view.deviations.min() > 0, "a view's deviations must be above 0")

    def _training_schema(self) -> Schema:
        return Schema("sequences")

    def _keep(self, log: Sequences, units: Units, views: Sequence[View]) -> None:
        """Set the fitted attributes that all such estimators have, as values that a store holds."""
        self.reading_ = InputTransform.fit(log).to_header()
        self.units_, self.provenance_ = vars(units), log.provenance()
        for name in np.array(self.column_names)[units.is_counter].tolist():
            warn(
                f"column {quoted(name)} only ever moves one way, as a counter does, so its values "
                "are not used; to use its rate, give its differences"
            )
        self.maps_ = {str(view.window): view.som for view in views}
        self.whitening_ = {
            str(view.window): {name: getattr(view, name) for name in _WHITENING} for view in views
        }

    def _views(self) -> list[View]:
        """The inverse of `_keep`."""
        return [
            View(window=Window.named(name), som=som, **self.whitening_[name])
            for name, som in self.maps_.items()
        ]

    def _log(self, log: object) -> Sequences:
        """A log with the columns of the training data."""
        check_is_fitted(self)
        return InputTransform.from_header(self.reading_).apply(read(log, self.schema))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "maps_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class Piece(NamedTuple):
    """Frames to work on at once, of which those in ``own`` are its own.

    The others are there for the windows that reach beyond. ``first`` is the place of its first
    own frame in the block.
    """

    values: np.ndarray
    starts: np.ndarray
    own: slice
    first: int


def frames_to_learn(log: Sequences) -> tuple[np.ndarray, np.ndarray]:
    """The frames of a log, or of stretches spread evenly over a long one, and their starts."""
    if log.n_columns > MOST_COLUMNS:
        raise InputError(
            f"the log has {log.n_columns:,} columns, and at most {MOST_COLUMNS:,} can be watched "
            "together; choose some with columns= (--columns)"
        )
    most = min(_SAMPLE_FRAMES, _SAMPLE_CELLS // log.n_columns)
    kept = np.array([[0, log.n_rows]])
    if log.n_rows > most:
        length = most // _SAMPLE_STRETCHES
        firsts = np.linspace(0, log.n_rows - length, _SAMPLE_STRETCHES).astype(np.int64)
        kept = firsts[:, None] + [0, length]
    stretches = [each for block in log.blocks.map(_stretches, kept).gather() for each in block]
    values = np.concatenate(stretches)
    if (n_frames := np.count_nonzero(~np.isnan(values).all(axis=1))) < FEWEST_FRAMES:
        raise InputError(
            f"the log has {n_frames} frames with values, and it takes at least {FEWEST_FRAMES} "
            "to learn from; a few thousand are better"
        )
    if (is_empty := np.isnan(values).all(axis=0)).any():
        name = quoted(log.columns[is_empty.argmax()] if log.columns else is_empty.argmax())
        raise InputError(f"column {name} has no values to learn from; leave it out")
    return values, starts_of([*map(len, stretches)])


def fits_often(window: Window, starts: np.ndarray) -> bool:
    """Whether a window fits eight times, into sequences that hold a tenth of the frames."""
    lengths = np.diff(starts)
    room = lengths[lengths >= window.length * 3 // 2].sum()
    return bool(room >= max(8 * window.length, starts[-1] / 10))


def _stretches(block: Block, kept: np.ndarray) -> list[np.ndarray]:
    assert block.starts is not None
    found = []
    for first, stop in (kept - block.first_row).clip(0, len(block)):
        cuts = np.unique(block.starts.clip(first, stop))
        found += [dense(block.values[since:until]).copy() for since, until in pairwise(cuts)]
    return found


def pieces(block: Block, margin: int) -> Iterator[Piece]:
    """Short sequences a few at a time, and long ones in parts with a margin on either side.

    ``margin`` is a power of two, and a part begins at a multiple of it.
    """
    assert block.starts is not None
    starts, at = block.starts, 0
    size = max(4, min(_PIECE_FRAMES, _PIECE_CELLS // block.values.shape[1]) // margin) * margin
    while at < len(starts) - 1:
        first = int(starts[at])
        until = max(at + 1, int(np.searchsorted(starts, first + size, side="right")) - 1)
        values = dense(block.values[first : starts[until]])
        if len(values) <= size:
            yield Piece(values, starts[at : until + 1] - first, slice(None), first)
        else:
            part, since = values[: size + margin], 0
            for own in range(0, len(values), size):
                if own:
                    before, since = part[: own - margin - since], own - margin
                    part = continued(before, values[since : own + size + margin])
                kept = slice(own - since, own - since + size)
                yield Piece(part, np.array([0, len(part)]), kept, first + own)
        at = until


def continued(before: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Frames whose first has, in each missing cell, the last value before it.

    A long hole keeps that value, however far back it lies.
    """
    if not len(before) or not (holes := np.isnan(frames[0])).any():
        return frames
    frames, earlier = frames.copy(), before[::-1, holes]
    frames[0, holes] = earlier[np.isnan(earlier).argmin(axis=0), np.arange(holes.sum())]
    return frames
