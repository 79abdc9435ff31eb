"""Sliding windows over sequences: scaled frames, filled gaps, and the features of each window."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import median_filter

from graphsom.data.dataset import starts_of
from graphsom.kernels import windows as loops
from graphsom.kernels.arrays import readonly

MAX_GAP = 8
"""The most missing values in a row that are interpolated, unless a caller says otherwise."""

# Standardized values and steps are clipped to this size, so that their squares fit float32.
_MAX_SIZE = 1e4
# Added to a mean squared step, so that its logarithm is finite.
_MIN_SQUARED_STEP = 1e-3
# How many windows of one length overlap each frame, at the most.
_OVERLAP = 32
# How many segments a window of one column has. The more columns, the fewer segments.
_SEGMENTS = 8


@dataclass(frozen=True, eq=False)
class RobustScaling:
    """The location, scale and noise of each column of a log, estimated to withstand outliers.

    The names of the attributes are part of the stored format.

    Attributes
    ----------
    centre, spread
        The median, and the standard deviation after winsorizing 1% on either side. A constant
        column has the spread 0.
    step
        The root mean square difference between consecutive frames, in spreads, with the rare
        large ones clipped. `Frames.steps` calls this the typical step.
    flicker
        The resolution of a coarse sensor, in spreads, if the sensor has been seen to move by
        that much and straight back. It is 0 for other columns.
    ties
        The coefficients of a regression of each column's step on the steps of the other columns,
        by which short gaps are filled. The diagonal is not used.
    is_counter
        Whether a column is monotonic. None of its values will come again, so it is treated as
        constant.
    """

    centre: np.ndarray
    spread: np.ndarray
    step: np.ndarray
    flicker: np.ndarray
    ties: np.ndarray
    is_counter: np.ndarray

    @classmethod
    def identity(cls, n_columns: int) -> RobustScaling:
        """The scaling that changes no value, for columns that are scaled already."""
        zeros, ones = np.zeros(n_columns), np.ones(n_columns)
        return cls(zeros, ones, ones, zeros, np.diag(zeros), zeros > 0)

    @classmethod
    def fit(cls, values: np.ndarray, starts: np.ndarray) -> RobustScaling:
        """Estimate the scaling of some sequences. Each column must have a value."""
        exact = values.astype(np.float64)
        low, centre, high = np.nanquantile(exact, [0.01, 0.5, 0.99], axis=0)
        # A column that nearly always has one value is not winsorized, or it would seem constant.
        rounding = 4 * np.finfo(values.dtype).eps * np.abs(centre)
        spread = np.nanstd(np.where(high - low > rounding, exact.clip(low, high), exact), axis=0)
        is_counter = _are_counters(values)
        spread *= (spread > rounding) & ~is_counter
        scaling = replace(
            cls.identity(len(centre)), centre=centre, spread=spread, is_counter=is_counter
        )
        steps = Frames(values, starts, scaling, max_gap=0).steps.astype(np.float64)
        flicker = _flicker(steps)
        # A few jumps must not pass for the noise of a column.
        limit = 3 * np.quantile(np.abs(steps), 0.99, axis=0)
        steps = np.clip(steps, -(limit := np.where(limit > 0, limit, np.inf)), limit)
        covariance = steps.T @ steps / len(steps)
        step = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), 1))
        precision = np.linalg.inv(covariance + np.diag(1e-3 * step**2))
        ties = -precision / precision.diagonal()[:, None]
        return cls(centre, spread, step, flicker, ties, is_counter)

    def standardized(self, values: np.ndarray) -> np.ndarray:
        """Values in spreads from the centre. A constant column is 1 or -1 where it has changed."""
        offsets = values - self.centre
        if (constant := self.spread == 0).any():
            changes, rounding = offsets[:, constant], 1e-6 * np.abs(self.centre[constant])
            has_changed = (np.abs(changes) > rounding) & ~self.is_counter[constant]
            offsets[:, constant] = np.sign(changes) * has_changed
        offsets /= np.where(constant, 1, self.spread)
        return offsets.clip(-_MAX_SIZE, _MAX_SIZE).astype(np.float32, order="C")


def _flicker(steps: np.ndarray) -> np.ndarray:
    """Each column's smallest step, if it takes that step and goes straight back at least twice."""
    sizes = np.abs(steps)
    smallest = np.where(sizes > 1e-4, sizes, _MAX_SIZE).min(axis=0)
    goes_back = (np.abs(sizes[:-1] / smallest - 1) < 0.1) & (steps[:-1] == -steps[1:])
    return smallest * (goes_back.sum(axis=0) >= 2)


def _are_counters(values: np.ndarray) -> np.ndarray:
    """Which columns move one way 100 times or more, and never back, even between sequences."""
    # Missing values are skipped, in case a meter is read less often than the others.
    steps = [np.diff(column[~np.isnan(column)]) for column in values.T]
    counts = np.array([(np.sum(each > 0), np.sum(each < 0)) for each in steps])
    return (counts.min(axis=1) == 0) & (counts.max(axis=1) >= 100)


@dataclass(frozen=True)
class Window:
    """A kind of features for ``length`` consecutive frames. The length is a power of two.

    - "level" and "clock": the mean of each column.
    - "trace": the means of equal segments, which is the piecewise aggregate approximation (PAA).
    - "pattern": the *shape*, which is the segments' means less the window's mean, and then the
      *roughness*, which is the logarithm of each segment's mean squared step.

    Feature ``i`` of a window describes column ``i % n_columns``.
    """

    kind: str
    length: int

    def __str__(self) -> str:
        return f"{self.kind} {self.length}"

    @classmethod
    def named(cls, name: str) -> Window:
        """The inverse of ``str``."""
        kind, length = name.split()
        return cls(kind, int(length))

    @property
    def stride(self) -> int:
        """The number of frames from the start of one window to the start of the next."""
        return max(1, self.length // _OVERLAP)

    def segments(self, n_columns: int) -> tuple[int, int]:
        """Into how many segments the window is cut for the means, and for the roughness."""
        # The segments halve as the columns double, which keeps the number of features down.
        halvings = (n_columns - 1).bit_length()
        if self.kind in ("level", "clock"):
            return 1, 0
        if self.kind == "trace":
            return min(self.length, max(2, 2 * _SEGMENTS >> halvings)), 0
        count = max(1, _SEGMENTS >> halvings)
        return min(self.length, max(count, 2)), min(self.length // 2, count)

    def feature_kinds(self, n_columns: int) -> list[str]:
        """What each group of ``n_columns`` features is: "level", "shape" or "roughness"."""
        n_means, n_roughness = self.segments(n_columns)
        if self.kind != "pattern":
            return ["level"] * n_means
        # The last segment's offset from the window's mean follows from the other offsets.
        return ["shape"] * (n_means - 1) + ["roughness"] * n_roughness


class Frames:
    """Sequences, scaled and with their gaps filled, ready to be cut into windows.

    A window's features depend only on its frames, on the frame before it, and on the values at
    the ends of the gaps that it meets. So they are the same however a log is cut into chunks.

    Parameters
    ----------
    values
        The columns of ``scaling``. Two more may follow: the ``hours``, and ``new_categories``.
    starts
        Where each sequence starts, and then the number of frames.
    max_gap
        Up to this many missing values in a row are interpolated. In a longer gap, the last value
        is carried forward.
    """

    def __init__(
        self, values: np.ndarray, starts: np.ndarray, scaling: RobustScaling, max_gap: int = MAX_GAP
    ) -> None:
        self.starts, self.scaling = readonly(starts, np.int64), scaling
        values, notes = np.hsplit(values, [len(scaling.centre)])
        blank = np.broadcast_to([np.nan, 0], (len(values), 2))
        self.hours, self.new_categories = (notes if notes.size else blank).T
        self.values = scaling.standardized(values)
        self.missing = np.isnan(self.values)
        if self.missing.any():
            given, ties = readonly(self.values.copy()), readonly(scaling.ties, np.float64)
            loops.fill_gaps(given, self.starts, max_gap, ties, self.values)
        self._means: dict[tuple[str, int], np.ndarray] = {}
        self._subsets: dict[bytes, Frames] = {}

    def __len__(self) -> int:
        return len(self.values)

    def only(self, columns: np.ndarray | None) -> Frames:
        """The same frames with only these columns, or with all for None."""
        if columns is None:
            return self
        if (key := columns.tobytes()) not in self._subsets:
            step, flicker = self.scaling.step[columns], self.scaling.flicker[columns]
            scaling = replace(RobustScaling.identity(len(columns)), step=step, flicker=flicker)
            self._subsets[key] = Frames(self.values[:, columns], self.starts, scaling)
        return self._subsets[key]

    @cached_property
    def sequence_ends(self) -> tuple[np.ndarray, np.ndarray]:
        """For each frame, the first and the last frame of its sequence."""
        lengths = np.diff(self.starts)
        return np.repeat(self.starts[:-1], lengths), np.repeat(self.starts[1:] - 1, lengths)

    def shifted(self, frames: np.ndarray, by: np.ndarray | int) -> np.ndarray:
        """The positions this far from some frames, stopping at the ends of their sequences."""
        return np.clip(frames + by, *(end[frames] for end in self.sequence_ends))

    @cached_property
    def steps(self) -> np.ndarray:
        """Each frame less the one before, in typical steps. A first frame has the second's."""
        steps = np.diff(self.values, axis=0, prepend=self.values[:1])
        firsts = self.starts[:-1]
        steps[firsts] = 0
        steps[firsts] = steps[self.shifted(firsts, 1)]
        return (steps / self.scaling.step.astype(np.float32)).clip(-_MAX_SIZE, _MAX_SIZE)

    @cached_property
    def squared_steps(self) -> np.ndarray:
        """The squares of `steps`."""
        return np.square(self.steps)

    @cached_property
    def jumps(self) -> np.ndarray:
        """The squared steps that are large, and far larger than those around them; otherwise 0."""
        around = median_filter(self.squared_steps, size=9, axes=0)
        return self.squared_steps * (self.squared_steps > 16 * np.maximum(around, 1))

    @cached_property
    def frozen(self) -> np.ndarray:
        """Which cells repeat the value before them, and are not missing."""
        return (self.steps == 0) & ~self.missing

    @cached_property
    def in_outage(self) -> np.ndarray:
        """Which frames have no value at all, and lie in a gap too long to be interpolated."""
        return self.missing.all(axis=1) & (self.steps == 0).all(axis=1)

    def means(self, of: str, length: int) -> np.ndarray:
        """The mean of the attribute ``of`` over ``length`` frames, from each frame on.

        A sequence's last frame stands in for those beyond it. The means are built by doubling the
        length, since the rounding of a running sum would depend on where a chunk begins.
        """
        if length == 1:
            return np.asarray(getattr(self, of), np.float32)
        if (of, length) not in self._means:
            self._means[of, length] = self._doubled(self.means(of, length // 2), length // 2)
        return self._means[of, length]

    def running_means(self, by_frame: np.ndarray, length: int) -> np.ndarray:
        """As `means`, of any value for each frame."""
        for power in range(length.bit_length() - 1):
            by_frame = self._doubled(by_frame, 2**power)
        return by_frame

    def _doubled(self, halves: np.ndarray, half: int) -> np.ndarray:
        later = np.minimum(np.arange(len(self)) + half, self.sequence_ends[1])
        return (halves + halves.take(later, axis=0)) / 2

    def window_starts(self, window: Window) -> np.ndarray:
        """The number of each sequence's first window, and then the number of windows."""
        counts = (np.diff(self.starts) - window.length) // window.stride + 1
        return starts_of(np.maximum(counts, 0))

    def firsts(self, window: Window) -> np.ndarray:
        """The first frame of each window. No window crosses the end of a sequence."""
        starts = self.window_starts(window)
        shifts = np.repeat(self.starts[:-1] - starts[:-1] * window.stride, np.diff(starts))
        return np.arange(starts[-1]) * window.stride + shifts

    def contain(self, window: Window, is_marked: np.ndarray) -> np.ndarray:
        """Which windows contain a marked frame."""
        firsts, marks_before = self.firsts(window), starts_of(is_marked)
        return marks_before[firsts + window.length] > marks_before[firsts]

    def features(self, window: Window, firsts: np.ndarray) -> np.ndarray:
        """The float32 features of the windows that start at these frames, a row for each."""
        n_columns, length = self.values.shape[1], window.length
        n_means, n_roughness = window.segments(n_columns)
        means, offsets = self.means("values", length // n_means), np.arange(n_means)
        if window.kind != "pattern":
            segments = means.take(firsts[:, None] + length // n_means * offsets, axis=0)
            return segments.reshape(len(firsts), n_means * n_columns)
        # A coarse sensor's roughness is taken as if each segment had two flickers more, which is
        # four steps. One real flicker in a flat segment then makes little difference.
        flickers = 4 * np.square(self.scaling.flicker / self.scaling.step) / (length // n_roughness)
        floor = (_MIN_SQUARED_STEP + flickers).astype(np.float32)
        logs = np.log(self.means("squared_steps", length // n_roughness) + floor)
        # These are (segments, windows, columns), since NumPy is quickest along long inner axes.
        shape = means.take(firsts + length // n_means * offsets[:-1, None], axis=0)
        shape -= self.means("values", length).take(firsts, axis=0)
        roughness = logs.take(firsts + length // n_roughness * np.arange(n_roughness)[:, None], 0)
        return np.hstack([*shape, *roughness])

    def flicker_noise(self, window: Window) -> np.ndarray:
        """How much each feature of a window changes if its column flickers once."""
        flicker = self.scaling.flicker
        of_means = flicker * window.segments(len(flicker))[0] / window.length
        of_roughness = np.log(1.5) * (flicker > 0)  # A third flicker, on the two of `features`.
        kinds = window.feature_kinds(len(flicker))
        return np.concatenate([of_roughness if kind == "roughness" else of_means for kind in kinds])

    def at_centres(
        self, window: Window, by_window: np.ndarray, to_the_ends: bool = True
    ) -> np.ndarray:
        """Give each frame the value of the window that is most nearly centred on it.

        The frames of a sequence that is shorter than the window get 0. Unless ``to_the_ends``, so
        do those before the first window's centre and after the last one's.
        """
        if window.length == 1:
            return by_window
        nothing = np.zeros((1, *by_window.shape[1:]), by_window.dtype)
        centred = loops.centred_windows(self.starts, window.length, window.stride, to_the_ends)
        return np.concatenate([by_window, nothing]).take(centred, axis=0)

    def moving_mean(self, window: Window, by_window: np.ndarray, reach: int) -> np.ndarray:
        """Average a value of each window over the windows within ``reach`` frames of it."""
        return loops.moving_means(by_window, self.window_starts(window), reach // window.stride)

    def moving_max(self, length: int, by_frame: np.ndarray) -> np.ndarray:
        """The greatest value before each frame, around it and after it, to 3/4 of ``length``."""
        return loops.moving_maxima(by_frame, self.starts, max(1, length // 8), min(length - 1, 5))


def scaled_errors(
    rows: np.ndarray, bmus: np.ndarray, codebook: np.ndarray, spreads: np.ndarray
) -> np.ndarray:
    """The distance from each row to its best matching unit (BMU), in that node's own spreads.

    It is the 4-norm, so that one feature that is far off still stands out among hundreds.
    """
    return loops.scaled_errors(
        readonly(rows), readonly(bmus, np.int32), readonly(codebook), readonly(1 / spreads)
    )
