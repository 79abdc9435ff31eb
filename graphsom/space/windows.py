"""From the raw frames of a log to rows that describe its windows, free of the columns' units."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import median_filter

from graphsom.data.dataset import starts_of
from graphsom.kernels import windows as loops
from graphsom.kernels.arrays import readonly

# In usual spreads or steps. What lies further out is just as odd, and its square must fit float32.
_FURTHEST = 1e4
# Steps under a thirtieth of the usual one are all alike, which keeps their logarithm finite.
_LEAST_SQUARED_STEP = 1e-3
_WINDOWS_OVERLAPPING = 32
_CELLS = 8


@dataclass(frozen=True, eq=False)
class Units:
    """What is usual for each column of a log. A few wild values change none of it.

    Attributes
    ----------
    centre, spread
        The median, and the standard deviation with the outermost 1% on either side drawn in. A
        constant column has the spread 0.
    step
        The root mean square step from one frame to the next, in spreads.
    flicker
        The least step of a coarse sensor, in spreads, if it has been seen to flicker by that
        step and back; otherwise 0.
    ties
        How the step of each column follows from those of the others, by least squares.
    is_counter
        Whether a column only ever rises, or only ever falls. None of its values will come again,
        so it is taken as constant.
    """

    centre: np.ndarray
    spread: np.ndarray
    step: np.ndarray
    flicker: np.ndarray
    ties: np.ndarray
    is_counter: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, starts: np.ndarray) -> Units:
        """The units of some sequences, in which each column has a value."""
        exact = values.astype(np.float64)
        low, centre, high = np.nanquantile(exact, [0.01, 0.5, 0.99], axis=0)
        rounding = 4 * np.finfo(values.dtype).eps * np.abs(centre)
        spread = np.nanstd(np.where(high - low > rounding, exact.clip(low, high), exact), axis=0)
        width, is_counter = len(centre), _are_counters(values)
        spread *= (spread > rounding) & ~is_counter
        plain = cls(centre, spread, np.ones(width), np.zeros(width), np.eye(width), is_counter)
        steps = Frames(values, starts, plain, longest_hole=0).steps.astype(np.float64)
        flicker = _flicker(steps)
        limit = 3 * np.quantile(np.abs(steps), 0.99, axis=0)
        steps = np.clip(steps, -(limit := np.where(limit > 0, limit, np.inf)), limit)
        products = steps.T @ steps / len(steps)
        step = np.sqrt(np.where(products.diagonal() > 0, products.diagonal(), 1))
        inverse = np.linalg.inv(products + np.diag(1e-3 * step**2))
        ties = -inverse / inverse.diagonal()[:, None]
        return cls(centre, spread, step, flicker, ties, is_counter)

    def standardized(self, values: np.ndarray) -> np.ndarray:
        """In spreads from the centre. A constant column is 1 or -1 wherever it has changed."""
        offsets = values - self.centre
        if (constant := self.spread == 0).any():
            changes, rounding = offsets[:, constant], 1e-6 * np.abs(self.centre[constant])
            counts = (np.abs(changes) > rounding) & ~self.is_counter[constant]
            offsets[:, constant] = np.sign(changes) * counts
        offsets /= np.where(constant, 1, self.spread)
        return offsets.clip(-_FURTHEST, _FURTHEST).astype(np.float32, order="C")


def _flicker(steps: np.ndarray) -> np.ndarray:
    """Each column's least step, if it takes that and returns at once in two places or more."""
    sizes = np.abs(steps)
    least = np.where(sizes > 1e-4, sizes, _FURTHEST).min(axis=0)
    returns = (np.abs(sizes[:-1] / least - 1) < 0.1) & (steps[:-1] == -steps[1:])
    return least * (returns.sum(axis=0) >= 2)


def _are_counters(values: np.ndarray) -> np.ndarray:
    """Which columns move one way 100 times or more, and never back, even between sequences."""
    # Over the values that are there, in case a meter is read less often than the others.
    last = np.where(np.isnan(values), 0, np.arange(len(values))[:, None])
    steps = np.diff(np.take_along_axis(values, np.maximum.accumulate(last), axis=0), axis=0)
    rises, falls = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
    return (np.minimum(rises, falls) == 0) & (rises + falls >= 100)


@dataclass(frozen=True)
class Window:
    """A way to describe ``length`` consecutive frames, a power of two, by one row of numbers.

    A "level" row is each column's mean. A "trace" row cuts the window into cells, and has their
    means. A "pattern" row has each column's shape, which is the cells' means less the window's,
    and then its roughness, which is the logarithm of the cells' mean squared steps. Number ``i``
    of a row is about column ``i % n_columns``.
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
    def step(self) -> int:
        """The frames from the start of one window to that of the next."""
        return max(1, self.length // _WINDOWS_OVERLAPPING)

    def cells(self, n_columns: int) -> tuple[int, int]:
        """Into how many cells the window is cut for the means, and for the roughness."""
        if self.kind == "trace":
            return min(self.length, max(2, 2 * _CELLS >> (n_columns - 1).bit_length())), 0
        each = max(1, _CELLS >> (n_columns - 1).bit_length())
        return min(self.length, max(each, 2)), min(self.length // 2, each)

    def parts(self, n_columns: int) -> list[str]:
        """What each group of ``n_columns`` numbers of a row is."""
        if self.kind == "level":
            return ["level"]
        n_shape, n_rough = self.cells(n_columns)
        if self.kind == "trace":
            return ["level"] * n_shape
        # The last cell's offset from the mean follows from the others'.
        return ["shape"] * (n_shape - 1) + ["roughness"] * n_rough


class Frames:
    """Some sequences in their `Units`, with their holes filled, ready to be cut into windows.

    A window's row depends on its frames, on the one before, and on the ends of the holes that it
    meets, and never on where in an array they lie.

    Parameters
    ----------
    starts
        Where each sequence starts, and then the number of frames.
    longest_hole
        Up to so many missing values in a row are bridged. Longer holes keep the last value.
    """

    def __init__(
        self, values: np.ndarray, starts: np.ndarray, units: Units, longest_hole: int
    ) -> None:
        self.starts, self.units = readonly(starts, np.int64), units
        self.values = units.standardized(values)
        self.missing = np.isnan(self.values)
        if self.missing.any():
            given, ties = readonly(self.values.copy()), readonly(units.ties, np.float64)
            loops.fill_holes(given, self.starts, longest_hole, ties, self.values)
        self._sums: dict[tuple[str, int], np.ndarray] = {}
        self._centred: dict[int, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def steps(self) -> np.ndarray:
        """Each frame less the one before, in usual steps. A first frame has the second's."""
        steps = np.diff(self.values, axis=0, prepend=self.values[:1])
        firsts = self.starts[:-1]
        steps[firsts] = 0
        steps[firsts] = steps[np.minimum(firsts + 1, self.starts[1:] - 1)]
        return (steps / self.units.step.astype(np.float32)).clip(-_FURTHEST, _FURTHEST)

    @cached_property
    def squares(self) -> np.ndarray:
        """The squared steps."""
        return np.square(self.steps)

    @cached_property
    def jumps(self) -> np.ndarray:
        """The squared steps that are large, and far larger than those around them; otherwise 0."""
        around = median_filter(self.squares, size=9, axes=0)
        return self.squares * (self.squares > 16 * np.maximum(around, 1))

    @cached_property
    def unchanged(self) -> np.ndarray:
        """Which cells repeat the value before them, and are not missing."""
        return (self.steps == 0) & ~self.missing

    @cached_property
    def gaps(self) -> np.ndarray:
        """Which frames have no value, and lie in a hole too long to be bridged."""
        return self.missing.all(axis=1) & (self.steps == 0).all(axis=1)

    def window_starts(self, window: Window) -> np.ndarray:
        """The number of each sequence's first window, and then the number of windows."""
        return starts_of(np.maximum((np.diff(self.starts) - window.length) // window.step + 1, 0))

    def firsts(self, window: Window) -> np.ndarray:
        """The first frame of each window."""
        starts = self.window_starts(window)
        if len(starts) == 2:
            return np.arange(0, starts[1] * window.step, window.step)
        shifts = np.repeat(self.starts[:-1] - starts[:-1] * window.step, np.diff(starts))
        return np.arange(starts[-1]) * window.step + shifts

    def touches(self, window: Window, marked: np.ndarray) -> np.ndarray:
        """Which windows hold a marked frame."""
        firsts, so_far = self.firsts(window), starts_of(marked)
        return so_far[firsts + window.length] > so_far[firsts]

    def centred(self, window: Window) -> np.ndarray:
        """For each frame, the window most nearly centred on it; -1 in a sequence too short."""
        if window.length not in self._centred:
            found = loops.centred_windows(self.starts, window.length, window.step)
            self._centred[window.length] = found
        return self._centred[window.length]

    def at_centres(self, window: Window, by_window: np.ndarray) -> np.ndarray:
        """For each frame, the value of its `centred` window, or 0 if it has none."""
        if window.length == 1:
            return by_window
        nothing = np.zeros((1, *by_window.shape[1:]), by_window.dtype)
        return np.concatenate([by_window, nothing]).take(self.centred(window), axis=0)

    def rows(self, window: Window, firsts: np.ndarray) -> np.ndarray:
        """The float32 row of the windows that start at these frames."""
        width, firsts = self.values.shape[1], readonly(firsts, np.int64)
        if window.kind == "level":
            return self.means("values", window.length).take(firsts, axis=0)
        n_shape, n_rough = window.cells(width)
        if window.kind == "trace":
            cell = window.length // n_shape
            cells = self.means("values", cell).take(firsts[:, None] + cell * np.arange(n_shape), 0)
            return cells.reshape(len(firsts), n_shape * width)
        rows = np.empty((len(firsts), (n_shape - 1 + n_rough) * width), np.float32)
        shape_cell, rough_cell = window.length // n_shape, window.length // n_rough
        shape = self.means("values", shape_cell), shape_cell, n_shape - 1
        # As if each cell had two flickers more, so that the first one makes little difference.
        least = (
            _LEAST_SQUARED_STEP + 4 * np.square(self.units.flicker / self.units.step) / rough_cell
        )
        logs = np.log(self.means("squares", rough_cell) + least.astype(np.float32))
        whole = self.means("values", window.length)
        loops.pattern_rows(firsts, whole, shape, (logs, rough_cell, n_rough), rows)
        return rows

    def flickers(self, window: Window) -> np.ndarray:
        """How much one flicker of its column can change each number of a window's row."""
        flicker = self.units.flicker
        n_cells = 1 if window.kind == "level" else window.cells(len(flicker))[0]
        of_means, of_roughness = flicker * n_cells / window.length, np.log(1.5) * (flicker > 0)
        parts = window.parts(len(flicker))
        return np.concatenate([of_roughness if part == "roughness" else of_means for part in parts])

    def means(self, of: str, length: int) -> np.ndarray:
        """The mean of an attribute over ``length`` frames from each frame on.

        It is built up by doubling, since a running sum would carry its rounding along.
        """
        if length == 1:
            return np.asarray(getattr(self, of), np.float32)
        if (of, length) not in self._sums:
            halves, half = self.means(of, length // 2), length // 2
            self._sums[of, length] = (halves[:-half] + halves[half:]) / 2
        return self._sums[of, length]

    def smoothed(self, window: Window, by_window: np.ndarray, reach: int) -> np.ndarray:
        """A number for each window, averaged over the windows within ``reach`` frames of it."""
        return loops.moving_means(by_window, self.window_starts(window), reach // window.step)

    def peaks(self, length: int, by_frame: np.ndarray) -> np.ndarray:
        """For each frame, the greatest of some numbers within about 3/4 of ``length`` of it."""
        return loops.moving_peaks(by_frame, self.starts, max(1, length // 8), min(length - 1, 5))


def scaled_errors(
    rows: np.ndarray, nodes: np.ndarray, prototypes: np.ndarray, spreads: np.ndarray
) -> np.ndarray:
    """The distance from each row to its node, with each axis in that node's own spread.

    It is the 4-norm, in which one number that is far off does not drown among hundreds.
    """
    return loops.scaled_errors(
        readonly(rows), readonly(nodes, np.int32), readonly(prototypes), readonly(1 / spreads)
    )
