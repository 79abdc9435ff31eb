"""Anomaly detection in logs, with a time map of each of several views."""

from __future__ import annotations

from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from graphsom.engine import Partitions, one_blas_thread
from graphsom.errors import InputError
from graphsom.io.reading import read
from graphsom.map.novelty import Novelty
from graphsom.metrics.vectors import sums_by_node
from graphsom.monitoring import scoring
from graphsom.monitoring.alarms import alarms_of_block
from graphsom.monitoring.live import ScoreStream
from graphsom.monitoring.logs import MIN_FRAMES, LogEstimator, has_room_for, training_frames
from graphsom.monitoring.scoring import DROPOUTS, Errors, Scorer
from graphsom.monitoring.trends import drift_covariance
from graphsom.monitoring.views import Training, View
from graphsom.settings import (
    NONE,
    Allowed,
    check,
    check_array,
    check_settings,
    number,
    require,
    several,
    whole_number,
)
from graphsom.space.windows import Frames, RobustScaling, Window
from graphsom.typing import SequencesLike

_WINDOWS = (
    *(Window("level", length) for length in (1, 4, 16)),
    *(Window("pattern", 2**power) for power in range(2, 10)),
)
_TRAINING = Training(max_rows=4000, epochs=4, ridge=0.003, max_outliers=0.05, slow_features=True)
_MAX_SIDE = {"level": 6, "pattern": 16}
# In whitened units. Without it, a signal that repeats exactly would leave no room for rounding.
_MIN_SPREAD = 0.05
_MIN_WINDOWS, _WINDOWS_PER_NODE = 24, 20
# Errors are divided by a scale, and these are its lower limits, in spreads: for any error, for that
# of a transition, and for that of a drifting level. Neighbouring nodes are about 4 spreads apart,
# and a transition that merely skips one is no anomaly.
_MIN_SCALE, _MIN_ORDER_SCALE, _MIN_DRIFT_SCALE = 0.5, 4.0, 2.5


class AnomalyDetector(LogEstimator):
    """Semi-supervised anomaly detection in time series, by the quantization error of windows.

    It learns what a log is like when all is well, with a small time map for each of several views:
    the levels of the columns over 1 to 16 frames, and their shape and roughness over 4 to 512. A
    frame's score adds up how far the windows around it lie from their best matching units (BMUs),
    how far the transition to it is from any edge, and whether a sensor has frozen or gone missing.
    The threshold comes from held-out normal frames. Columns may have any units, and nothing is
    random.

    Parameters
    ----------
    max_delay
        The most frames that a score may have to wait for in a `stream`. Longer windows are left
        out, and with them slow and faint anomalies. By default all that the data allows.

    Attributes
    ----------
    maps_ : dict
        The `Map` of each view, under a name such as "pattern 64". Its prototypes are whitened.
    level_ : float
        The threshold. Scores are divided by it, so an alarm is a score above 1.

    See Also
    --------
    Map.novelty : The scores of single frames on one map.

    Examples
    --------
    >>> import numpy as np
    >>> log = np.sin(np.arange(6000) / 8) + np.random.default_rng(0).normal(0, 0.05, 6000)
    >>> detector = AnomalyDetector().fit(log[:4000])
    >>> log[5000:5100] = log[5000]
    >>> detector.alarms(log[4000:]).kind.tolist()
    ['frozen']
    """

    _allowed: ClassVar[dict[str, Allowed]] = {"max_delay": NONE | whole_number(0)}
    _windows = _WINDOWS

    def __init__(self, *, max_delay: int | None = None) -> None:
        self.max_delay = max_delay

    def fit(self, X: SequencesLike, y: None = None) -> Self:
        """Learn from a normal log. A few anomalies in it do little harm.

        Parameters
        ----------
        X
            Anything that `TimeSOM` takes: a table, a path, arrays, or what `read_sequences` gives.
            It needs 100 frames, and a window is used only if it fits about eight times. Of a log
            of over 262,144 frames, 32 stretches that are spread evenly are used.
        y
            Ignored.

        Returns
        -------
        self
        """
        check_settings(self)
        log = read(X, self._training_schema())
        values, starts = training_frames(log)
        max_delay = np.inf if self.max_delay is None else self.max_delay
        windows = [
            window
            for window in _WINDOWS
            if has_room_for(window, starts) and scoring.delay_of(window.length) <= max_delay
        ]
        with one_blas_thread():
            max_gap = scoring.max_gap(max(window.length for window in windows))
            frames = Frames(values, starts, RobustScaling.fit(values, starts), max_gap)
            # The short windows come first, and find the training outliers, which no map may learn.
            short = [window for window in windows if window.length <= 16]
            fit = _Fit(frames, short, is_outlier=np.zeros(len(frames), bool))
            if (is_outlier := _training_outliers(fit.scores())).any():
                fit = _Fit(frames, short, is_outlier)
            fit.add_views(windows[len(short) :])
            if fit.scorer.longest >= scoring.LASTING_FRAMES:
                fit.add_errors(scoring.lasting(frames, fit.errors[0].by_window))
            scorer, threshold = fit.scorer, fit.threshold()
        self._set_fitted(log, frames.scaling, scorer.views)
        # These are the fields of `Scorer` under their stored names. ``silences_`` is its
        # ``normal_dropouts``, ``silence_gain_`` its ``dropout_gain``, and ``level_`` its threshold.
        self.spreads_, self.scales_ = scorer.spreads, scorer.scales
        self.silences_ = {kind: _normal_dropouts(frames, kind, scorer.longest) for kind in DROPOUTS}
        # A sensor that drops out for half a window more than is normal raises an alarm by itself.
        self.level_, self.silence_gain_ = threshold, 2 * threshold
        return self

    def calibrate(self, log: SequencesLike, false_alarms: float = 0.01) -> Self:
        """Set the threshold anew, from more normal data.

        Parameters
        ----------
        log
            A normal log that the detector was not trained on.
        false_alarms
            The false alarm rate: the share of its frames that may score above 1.

        Returns
        -------
        self
        """
        check("false_alarms", false_alarms, number(0, 0.5))
        scores = np.concatenate(self.novelty(log).frames)
        needed = max(MIN_FRAMES, round(1 / false_alarms) if false_alarms else 0)
        if len(scores) < needed:
            raise InputError(
                f"the log has {len(scores):,} frames, and false_alarms={false_alarms:g} "
                f"takes at least {needed:,}"
            )
        # A hair above the quantile, or rounding could lift that very frame over 1.
        quantile = float(np.quantile(scores, 1 - false_alarms, method="higher")) * (1 + 1e-6)
        self.level_ *= quantile or 1.0
        return self

    def novelty(self, log: SequencesLike) -> Novelty:
        """The score of each frame: 0 for the most ordinary, and above 1 for an alarm.

        Parameters
        ----------
        log
            As for `fit`. It is read as the training data was.

        Returns
        -------
        Novelty
            With the scores of the ``frames``, never NaN, and their means for the ``sequences``.
        """
        frames = self._read(log)
        scores = frames.blocks.map(scoring.score_block, self._scorer())
        return Novelty(scores if frames.lazy else scores.computed())

    def alarms(self, log: SequencesLike) -> pd.DataFrame:
        """The intervals whose frames score above 1. Those within 32 frames are one alarm.

        Returns
        -------
        DataFrame
            A row for each alarm: its ``sequence``; the times of its first and last frame,
            ``start`` and ``stop``; its highest ``score``; its ``kind``; and a list of the
            ``columns`` to blame, the chief one first. A time is the value of the order column,
            or else the frame's number. The kinds are "level", "correlation", "shape", "order",
            "more noise", "less noise", "frozen" and "missing".
        """
        table = self._alarm_table(log).select(
            ["sequence", "start", "stop", "score", "kind", "columns"]
        )
        return table.to_pandas().assign(columns=pd.Series(table["columns"].to_pylist(), dtype="O"))

    def stream(self) -> ScoreStream:
        """A `ScoreStream`, which gives the scores of `novelty` while the frames arrive."""
        return ScoreStream(self._scorer(), self.schema)

    def check_stored(self) -> None:
        super().check_stored()
        scorer = self._scorer()
        require(scorer.views[0].window == scoring.FRAME, "the first view must be of single frames")
        for name, view in scorer.views_by_error().items():
            spreads = scorer.spreads[view.name]
            check_array("spreads_", spreads, view.codebook.shape)
            zero, scale = scorer.scales[name]
            check("the error that counts as 0", zero, number(0, 1e30))
            check("a scale or spread", [scale, spreads.min()], several(number(1e-3, 1e30)))
        check("level_", [self.level_, self.silence_gain_], several(number(1e-30, 1e30)))
        require(self.silences_.keys() == {*DROPOUTS}, "silences_ must have both kinds")
        for normal in self.silences_.values():
            check_array("silences_", normal, scorer.scaling.centre.shape)

    def _alarm_table(self, log: SequencesLike) -> pa.Table:
        return self._tabulate(log, alarms_of_block, self._scorer(), self.column_names)

    def _scorer(self) -> Scorer:
        views = self._scaling, self._views, self.spreads_, self.scales_
        return Scorer(*views, self.silences_, self.silence_gain_, self.level_)


class _Fit:
    """A fit in progress: a `Scorer` with the views so far, and their errors on the training log.

    No view is trained on a held-out frame, and training outliers count for nothing.
    """

    def __init__(self, frames: Frames, windows: list[Window], is_outlier: np.ndarray) -> None:
        self.frames, self.is_outlier = frames, is_outlier
        # The last 30% of each half is held out. Late frames show how the log drifts, and with two
        # short stretches no long phase of the log is kept from the maps.
        self.is_held_out = np.arange(len(frames)) * 2 / len(frames) % 1 >= 0.7
        self.scorer = Scorer(frames.scaling)
        self.errors: list[Errors] = []
        self._drift = drift_covariance(frames.values)
        self._min_scales: dict[Window, float] = {}
        self.add_views(windows)

    def add_views(self, windows: list[Window]) -> None:
        """Train a view for each of these windows that enough of the frames can fill."""
        frames, scorer, jobs = self.frames, self.scorer, []
        for window in windows:
            usable = ~frames.contain(window, self.is_outlier | self.is_held_out)
            # A quarter as many held-out windows will do, as they only set the scale of errors.
            if min(usable.sum(), 4 * self._masks(window)[1].sum()) >= _MIN_WINDOWS:
                jobs.append((window, usable))
        fitted = Partitions(jobs).map(_fit_view, frames, self._drift).gather() if jobs else []
        for view, spreads, min_scale in fitted:
            scorer.views.append(view)
            scorer.spreads[view.name], self._min_scales[view.window] = spreads, min_scale
        for errors in replace(scorer, views=[view for view, *_ in fitted]).errors(frames):
            self.add_errors(errors)

    def add_errors(self, errors: Errors) -> None:
        """Make some errors count in the score, on the scale of their normal values."""
        self.errors.append(errors)
        self.scorer.scales[errors.name] = self._scale(errors)

    def scores(self) -> np.ndarray:
        """The score of each training frame, before there is a threshold."""
        return self.scorer.total(self.scorer.terms(self.frames, self.errors))

    def threshold(self) -> float:
        """Above the held-out scores, by a margin that is wider the fewer of them there are."""
        scores = self.scores()
        held_out = scores[self.is_held_out & ~self.is_outlier]
        threshold = max(_robust_max(held_out, 2), 0.5) * (1.3 + 6 / len(held_out) ** 0.5)
        # What is normal but rare may have come only in the frames that the maps were trained on.
        return max(threshold, 1.3 * _robust_max(scores[~self.is_outlier], 2))

    def _scale(self, errors: Errors) -> tuple[float, float]:
        """The entry of `Scorer.scales`: the error that counts as 0, and the excess that is 1.

        The first is a low quantile of the held-out errors, or for transitions their median. The
        second is how far above it normal errors reach.
        """
        name, window, by_window = errors
        is_clean, is_held_out = self._masks(window)
        low, median, high = np.quantile(by_window[is_held_out], [0.1, 0.5, 0.9]).tolist()
        reach = max(_robust_max(by_window[is_clean] - median, 6), high - median)
        if name == scoring.ORDER:
            return median, max(reach, _MIN_ORDER_SCALE)
        # A few windows that do not overlap say little of how high the next error may be.
        n_independent = is_held_out.sum() * window.stride / window.length
        reach = max(reach, 2 * median / n_independent**0.5, _MIN_SCALE)
        if window.kind == "level":
            # Under four columns get a wider scale: normal data leaves the range of a few columns
            # more easily than it breaks the correlations of many.
            reach *= max(1, 4 / self.frames.values.shape[1]) ** 0.5
        return low, float(max(reach, self._min_scales[window]) + median - low)

    def _masks(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Which windows contain no training outlier, and which of those are held out."""
        is_clean = ~self.frames.contain(window, self.is_outlier)
        centres = self.frames.firsts(window) + window.length // 2
        return is_clean, is_clean & self.is_held_out[centres]


def _fit_view(
    job: tuple[Window, np.ndarray], frames: Frames, drift: np.ndarray
) -> tuple[View, np.ndarray, float]:
    """Train a view, and return it with its spreads and the lower limit of its scale of errors.

    The spreads are the standard deviations of the windows around their BMUs, by node and axis.
    """
    window, usable = job
    is_level = window.kind == "level"
    side = int(np.clip((usable.sum() / _WINDOWS_PER_NODE) ** 0.5, 2, _MAX_SIDE[window.kind]))
    view, rows, bmus = View.fit(
        frames, window, usable, side, _TRAINING, drift=drift if is_level else 0
    )
    squares = np.square(rows - view.codebook.astype(np.float32)[bmus])
    sums, counts = sums_by_node(squares, bmus, len(view.som), False, None)
    # Each node's variances are shrunk towards those of the whole map: in their overall size as if
    # by 3 more windows, and in their proportions as if by 30.
    overall = sums.sum(axis=0) / counts.sum() + 1e-12
    sizes = ((sums / overall).mean(axis=1, keepdims=True) + 3) / (counts + 3)
    # Later frames may also drift and flicker. These are the variances that would add, by axis.
    of_drift = (drift @ view.axes * view.axes).sum(axis=0).clip(0) if is_level else 0
    of_flicker = np.square(frames.flicker_noise(window)) @ np.square(view.axes)
    floor = _MIN_SPREAD**2 + of_flicker + of_drift
    variances = (sums + 30 * sizes * overall) / (counts + 30) + floor
    # The held-out frames have not drifted yet, so their errors understate what is normal.
    drifting = np.median(of_drift / variances, axis=0).max() ** 0.5
    return view, np.sqrt(variances), _MIN_DRIFT_SCALE * drifting


def _training_outliers(scores: np.ndarray) -> np.ndarray:
    """Which frames score far above what most blocks of the log ever reach."""
    return scores > 4 * max(np.quantile(_block_maxima(scores), 0.7), 0.5)


def _normal_dropouts(frames: Frames, kind: str, longest: int) -> np.ndarray:
    """For each column, the greatest share of a window that drops out in most blocks of the log."""
    window, shares = scoring.dropout_shares(frames, kind, longest)
    normal = np.quantile(_block_maxima(shares), 0.8, axis=0, method="lower")
    # Two repeats in a window may be chance, so that many never count as a frozen sensor.
    return np.maximum(normal, np.float32(min(1, 2 / window.length) * (kind == "frozen")))


def _robust_max(values: np.ndarray, times: float) -> float:
    """The greatest value, but for the outliers: block maxima over ``times`` the typical one."""
    maxima = _block_maxima(values)
    typical = max(np.quantile(maxima, 0.8, method="higher"), _MIN_SCALE)
    return float(maxima[maxima <= times * typical].max())


def _block_maxima(values: np.ndarray) -> np.ndarray:
    """The greatest value in each twentieth of the log."""
    return np.maximum.reduceat(values, np.unique(np.arange(20) * len(values) // 20))
