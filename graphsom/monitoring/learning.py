"""How a detector learns: its views, the scales of their errors, and its threshold."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from graphsom.data.dataset import NO_NODE, Block
from graphsom.engine import Partitions, one_blas_thread
from graphsom.monitoring import scoring
from graphsom.monitoring.cross_fitting import MIN_PEAK, Stretches, cross_fit, overfitting
from graphsom.monitoring.logs import has_room_for
from graphsom.monitoring.preparation import Preparation, hours_in_cycle, hours_of, with_notes
from graphsom.monitoring.scoring import DROPOUTS, Errors, Scorer, Transitions
from graphsom.monitoring.trends import drift_covariance
from graphsom.monitoring.views import Training, View
from graphsom.space.windows import Frames, RobustScaling, Window

WINDOWS = (
    *(Window("level", length) for length in (1, 4, 16)),
    Window("clock", 4),
    *(Window("pattern", 2**power) for power in range(2, 10)),
)
_TRAINING = Training(max_rows=4000, epochs=4, ridge=0.003, max_outliers=0.05, slow_features=True)
_MAX_SIDE, _WINDOWS_PER_NODE = {"level": 6, "pattern": 16}, 20
# A value so many spreads out is a code, such as -9999, and no reading.
_CODE = 100
# Tolerances, in peaks of the median stretch. Beyond the first, a level is a fault in a clean log,
# and beyond the second an honest error. Less would unlearn what is rare but normal in real logs.
_FAULTY_LEVEL, _FAULTY_ERROR = 5, 8
# The tolerance of a scan for its faults.
_SCANNED = 2
# Peaks beyond this tolerance do not raise the threshold. Nor do they count on the clock, where
# they are the holidays.
_EXCEPTIONAL = 1.5
# The threshold is a + b / √frames peaks, since a short log's peaks say less of the highest.
_THRESHOLD_IF_CLEAN, _THRESHOLD_IN_A_SCAN = (1.6, 15), (1.5, 80)
# The least that the typical peak of the totals counts as.
_MIN_TOTAL = 1.2
# Neighbouring nodes are about 4 spreads apart, and a step that merely skips one is no anomaly.
_MIN_ORDER_SCALE = 4.0
# With n windows that do not overlap, an error may exceed those of training by 12 / n medians.
_FEW_WINDOWS = 12
# An error may lie so many deviations of drift above the median.
_DRIFTS = 3


def learn(sample: Block, times: pd.Index | None, max_delay: int | None, is_clean: bool) -> Scorer:
    """The scorer for logs like this sample, which ``is_clean`` if it is meant to be normal."""
    preparation, width = Preparation.fit(sample, times), sample.values.shape[1]
    positions = preparation.positions(np.asarray(sample.starts), times)
    noted = replace(sample, values=with_notes(sample.values, hours_of(times), width))
    rows = preparation.frames(noted, positions, width)
    starts, limit = np.asarray(rows.starts), np.inf if max_delay is None else max_delay
    windows = [
        w for w in WINDOWS if has_room_for(w, starts) and scoring.delay_of(w.length) <= limit
    ]
    with one_blas_thread():
        frames = _without_codes(rows.values, starts, width, scoring.max_gap(windows[-1].length))
        log = _Log.of(frames, is_clean)
        fitted = [*filter(None, Partitions(windows).map(_fit_view, log).gather())]
        views, spreads = [each.view for each in fitted], {e.view.name: e.spreads for e in fitted}
        scorer = Scorer(preparation, frames.scaling, views, spreads)
        # A step that was seen only once stands for those that the next log will have anew.
        errors, steps = [], Transitions.of(views[0], fitted[0].spreads, min_count=2)
        for view, _, by_window, bmus, drift in fitted:
            for each in scorer.errors_of(view, frames, by_window, bmus, steps):
                errors.append(each)
                scorer.scales[each.name] = _scale(each, log, drift)
        threshold = _threshold(scorer.total(scorer.terms(frames, errors)[0]), log)
    normal = {kind: _normal_dropouts(log, kind, scorer.longest) for kind in DROPOUTS}
    # A sensor that drops out for half a window more than is normal raises an alarm by itself.
    return replace(scorer, normal_dropouts=normal, dropout_gain=2 * threshold, threshold=threshold)


def _without_codes(values: np.ndarray, starts: np.ndarray, width: int, max_gap: int) -> Frames:
    frames = Frames(values, starts, RobustScaling.fit(values[:, :width], starts), max_gap)
    if not (is_code := (np.abs(frames.values) > _CODE) & ~frames.missing).any():
        return frames
    values = np.c_[np.where(is_code, np.nan, values[:, :width]), values[:, width:]]
    return Frames(values, starts, RobustScaling.fit(values[:, :width], starts), max_gap)


@dataclass(frozen=True, eq=False)
class _Log:
    """The training frames, and what all views need to know of them.

    ``analogue`` has the columns that take more than two values, unless all or none do. The others
    are switches and constants. They have no shape, and a rare setting of one is no fault.
    """

    frames: Frames
    is_clean: bool
    stretches: Stretches
    analogue: np.ndarray | None
    drift: np.ndarray
    is_fault: np.ndarray

    @classmethod
    def of(cls, frames: Frames, is_clean: bool) -> _Log:
        """Find the blatant faults, on the maps of the shortest and the longest level."""
        values, stretches = frames.values, Stretches.of(frames.starts, by_sequence=not is_clean)
        is_between = (values.min(axis=0) < values) & (values < values.max(axis=0))
        is_analogue = (is_between & ~frames.missing).any(axis=0)
        analogue = np.flatnonzero(is_analogue) if 0 < is_analogue.mean() < 1 else None
        seen, is_fault = frames.only(analogue), np.zeros(len(frames), bool)
        for window in (each for each in WINDOWS[:3:2] if has_room_for(each, frames.starts)):
            firsts, tolerance = frames.firsts(window), _FAULTY_LEVEL if is_clean else _SCANNED
            view = View.fit(seen, window, firsts >= 0, _side(window, len(firsts)), _TRAINING)
            is_near = stretches.are_near_common_nodes(
                view, *view.placed(seen, firsts), firsts, tolerance
            )
            is_fault[firsts[~is_near, None] + np.arange(window.length)] = True
        is_fault &= is_fault.mean() < 1 / 2  # What most of the log does is no fault.
        return cls(frames, is_clean, stretches, analogue, drift_covariance(values), is_fault)

    def peaks(self, by_frame: np.ndarray, reach: int = 1) -> np.ndarray:
        """The greatest value of each stretch, but for those within about ``reach`` of a fault."""
        is_near = self.frames.moving_max(reach, self.is_fault * np.float32(1)).any(axis=0)
        at = np.flatnonzero(~is_near | is_near.all())
        return self.stretches.peaks(by_frame[at], at)


class _Fitted(NamedTuple):
    """A view, its spreads, each window's honest error and BMU, and a deviation of drift."""

    view: View
    spreads: np.ndarray
    errors: np.ndarray
    bmus: np.ndarray
    drift: float


def _fit_view(window: Window, log: _Log) -> _Fitted | None:
    """None if faults leave too few windows, or for a clock that the log does not follow."""
    frames, is_pattern, is_clock = log.frames, window.kind == "pattern", window.kind == "clock"
    firsts, is_normal = frames.firsts(window), ~frames.contain(window, log.is_fault)
    side = hours_in_cycle(frames.hours) if is_clock else _side(window, is_normal.sum())
    if not side or is_normal.sum() * window.stride < 4 * window.length:
        return None
    columns, drift = (log.analogue, 0) if is_pattern else (None, log.drift)
    seen, centres = frames.only(columns), firsts + window.length // 2
    view = replace(View.fit(seen, window, is_normal, side, _TRAINING, drift=drift), columns=columns)
    rows, bmus = view.placed(frames, firsts)
    is_normal &= bmus >= 0
    if not (log.is_clean or is_clock):
        is_normal &= log.stretches.are_near_common_nodes(view, rows, bmus, centres, _SCANNED)
    # Later frames may also drift and flicker. These are the variances that would add, by axis.
    of_drift = (np.dot(drift, view.axes) * view.axes).sum(axis=0).clip(0)
    allowance = np.square(seen.flicker_noise(window)) @ np.square(view.axes) + of_drift

    fitted_to = partial(
        cross_fit, view, rows, bmus, log.stretches.folds(window, centres), allowance
    )
    found = fitted_to(is_normal)
    excess = found.errors - np.median(found.errors)
    is_usual = log.stretches.are_usual(excess, centres, _tolerance(window))
    if window.kind != "level" and not is_usual[is_normal].all():
        found = fitted_to(is_normal := is_normal & is_usual)
    # The rows have the variance 1, of which the clock must explain half on some axis.
    if is_clock and np.square(found.means[bmus[is_normal]]).mean(axis=0).max() < 1 / 2:
        return None
    learned = view.with_codebook(found.means)
    nodes = learned.placed(frames, firsts)[1] if window == scoring.FRAME else bmus
    learned = learned.with_edges(np.where(is_normal, nodes, NO_NODE), frames.window_starts(window))
    # A scan goes on to score the very frames that were whitened.
    spreads = found.spreads * (overfitting(rows[is_normal]) if log.is_clean else 1)
    drifting = np.median(of_drift / np.square(found.spreads), axis=0).max() ** 0.5
    return _Fitted(learned, spreads, found.errors, nodes, drifting)


def _side(window: Window, n_windows: int) -> int:
    return int(np.clip((n_windows / _WINDOWS_PER_NODE) ** 0.5, 2, _MAX_SIDE[window.kind]))


def _tolerance(window: Window) -> float:
    return _EXCEPTIONAL if window.kind == "clock" else _FAULTY_ERROR


def _scale(errors: Errors, log: _Log, drift: float) -> tuple[float, float]:
    """The entry of `Scorer.scales`: the median error, and how far above it normal errors reach."""
    (name, window, by_window), frames = errors, log.frames
    median = float(np.median(by_window))
    # The errors of a fault reach further than its windows do, since they are smoothed.
    peaks = log.peaks(frames.at_centres(window, by_window) - median, max(2 * window.length, 32))
    typical = max(np.median(peaks), MIN_PEAK)
    reach = peaks[peaks <= _tolerance(window) * typical].max() if log.is_clean else np.median(peaks)
    if name == scoring.ORDER:
        return median, float(max(reach, _MIN_ORDER_SCALE))
    # A few windows that do not overlap say little of how high the next error may be.
    reach = max(reach + _FEW_WINDOWS * median * window.length / len(frames), MIN_PEAK / 2)
    reach /= scoring.level_weight(frames) if window.kind == "level" else 1
    # The training frames have not drifted yet, so their errors understate what is normal.
    return median, float(max(reach, _DRIFTS * drift))


def _threshold(totals: np.ndarray, log: _Log) -> float:
    """A multiple of the highest ordinary peak of the honest totals; in a scan, of the typical."""
    peaks = log.peaks(totals)
    peak = max(np.median(peaks), _MIN_TOTAL)
    peak = peaks[peaks <= _EXCEPTIONAL * peak].max(initial=peak) if log.is_clean else peak
    margin, for_few = _THRESHOLD_IF_CLEAN if log.is_clean else _THRESHOLD_IN_A_SCAN
    return float((margin + for_few / len(totals) ** 0.5) * peak)


def _normal_dropouts(log: _Log, kind: str, longest: int) -> np.ndarray:
    """For each column, the greatest share of a window that drops out in four stretches of five."""
    window, shares = scoring.dropout_shares(log.frames, kind, longest)
    peaks = log.peaks(log.frames.at_centres(window, shares))
    normal = np.quantile(peaks, 0.8, axis=0, method="lower")
    # Two repeats in a window may be chance, so that many never count as a frozen sensor.
    return np.maximum(normal, np.float32(min(1, 2 / window.length) * (kind == "frozen")))
