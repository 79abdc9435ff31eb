"""Anomaly detection in logs, with a time map of each of several views."""

from __future__ import annotations

from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.utils.validation import check_is_fitted

from graphsom.engine import Partitions, one_blas_thread
from graphsom.errors import InputError
from graphsom.io.reading import read
from graphsom.map.novelty import Novelty
from graphsom.metrics.vectors import sums_by_node
from graphsom.monitoring.alarms import alarms_of_block
from graphsom.monitoring.live import ScoreStream
from graphsom.monitoring.logs import FEWEST_FRAMES, LogEstimator, fits_often, frames_to_learn
from graphsom.monitoring.scoring import (
    FRAME,
    LASTING_REACH,
    ORDER,
    SILENCES,
    Errors,
    Scorer,
    delay_of,
    lasting,
    longest_hole,
    score_block,
    silence_window,
)
from graphsom.monitoring.views import Recipe, View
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
from graphsom.space.windows import Frames, Units, Window

_WINDOWS = (
    *(Window("level", length) for length in (1, 4, 16)),
    *(Window("pattern", 2**power) for power in range(2, 10)),
)
_RECIPE = Recipe(most_rows=4000, epochs=4, ridge=0.003, wild=0.05, by_pace=True)
_MOST_SIDE = {"level": 6, "pattern": 16}
# In whitened units. Without it, a signal that repeats exactly would leave no room for rounding.
_LEAST_SPREAD = 0.05
_FEWEST_WINDOWS, _WINDOWS_A_NODE = 24, 20
# In spreads. Neighbouring nodes are about 4 apart, and to skip one is no wrong order.
_LEAST_SCALE, _LEAST_DETOUR, _LEAST_DRIFT = 0.5, 4.0, 2.5


class AnomalyDetector(LogEstimator):
    """Learns what a log is like when all is well, and finds where another departs from that.

    It trains a small time map on each of several views of the log: the levels of the columns over
    1 to 16 frames, and their shape and roughness over 4 to 512. A frame's score adds up how far
    the windows around it lie from their nodes, how far its step strays from the edges, and
    whether a sensor has frozen or gone missing. The alarm level comes from normal frames that the
    maps were not trained on. Columns may have any units, and nothing is random.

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
        The alarm level. Scores are divided by it, so an alarm is a score above 1.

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

    def fit(self, X: object, y: object = None) -> Self:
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
        values, starts = frames_to_learn(log)
        with one_blas_thread():
            units = Units.of(values, starts)
            # The last 30% of each half: late enough to show drift, yet no long phase goes unseen.
            held_out = np.arange(len(values)) * 2 / len(values) % 1 >= 0.7
            most_delay = np.inf if self.max_delay is None else self.max_delay
            windows = [
                window
                for window in _WINDOWS
                if fits_often(window, starts) and delay_of(window.length) <= most_delay
            ]
            longest = max(window.length for window in windows)
            frames = Frames(values, starts, units, longest_hole(longest))
            # The short windows come first, and point out anomalies that no map should learn.
            short = [window for window in windows if window.length <= 16]
            training = _Training(frames, held_out, is_odd=np.zeros(len(frames), bool))
            training.learn(short)
            if (is_odd := _oddities(training.scores())).any():
                training = _Training(frames, held_out, is_odd)
                training.learn(short)
            training.learn(windows[len(short) :])
            if training.scorer.longest >= LASTING_REACH:
                training.add(lasting(frames, training.errors[0].by_window))
            scorer, level = training.scorer, _alarm_level(training.scores(), held_out, ~is_odd)
        self._keep(log, units, scorer.views)
        self.spreads_, self.scales_ = scorer.spreads, scorer.scales
        self.silences_ = _usual_silences(frames, scorer.longest)
        # A sensor that is silent for half a window more than usual raises an alarm by itself.
        self.level_, self.silence_gain_ = level, 2 * level
        return self

    def calibrate(self, log: object, false_alarms: float = 0.01) -> Self:
        """Set the alarm level anew, from more normal data.

        Parameters
        ----------
        log
            A normal log that the detector was not trained on.
        false_alarms
            The share of its frames that may score above 1. With 0, none does.

        Returns
        -------
        self
        """
        check("false_alarms", false_alarms, number(0, 0.5))
        scores = np.concatenate(self.novelty(log).frames)
        needed = max(FEWEST_FRAMES, round(1 / false_alarms) if false_alarms else 0)
        if len(scores) < needed:
            raise InputError(
                f"the log has {len(scores):,} frames, and false_alarms={false_alarms:g} "
                f"takes at least {needed:,}"
            )
        # A hair above the quantile, or rounding could lift that very frame over 1.
        quantile = float(np.quantile(scores, 1 - false_alarms, method="higher")) * (1 + 1e-6)
        self.level_ *= quantile or 1.0
        return self

    def novelty(self, log: object) -> Novelty:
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
        frames = self._log(log)
        scores = frames.blocks.map(score_block, self._scorer())
        return Novelty(scores if frames.lazy else scores.computed())

    def alarms(self, log: object) -> pd.DataFrame:
        """The stretches whose frames score above 1. Those within 32 frames are one.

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
        require(scorer.views[0].window == FRAME, "the first view must be of single frames")
        for view, name in scorer.named_views():
            spreads = scorer.spreads[str(view.window)]
            check_array("spreads_", spreads, view.prototypes.shape)
            zero, scale = scorer.scales[name]
            check("the error that counts as 0", zero, number(0, 1e30))
            check("a scale or spread", [scale, spreads.min()], several(number(1e-3, 1e30)))
        check("level_", [self.level_, self.silence_gain_], several(number(1e-30, 1e30)))
        require(self.silences_.keys() == SILENCES.keys(), "silences_ must have both kinds")
        for usual in self.silences_.values():
            check_array("silences_", usual, scorer.units.centre.shape)

    def _alarm_table(self, log: object) -> pa.Table:
        frames = self._log(log)
        described = frames.blocks.zip(frames.row_info())
        return pa.concat_tables(
            described.map(alarms_of_block, self._scorer(), self.column_names).gather()
        )

    def _scorer(self) -> Scorer:
        check_is_fitted(self)
        fitted = self.spreads_, self.scales_, self.silences_, self.silence_gain_, self.level_
        return Scorer(Units(**self.units_), self._views(), *fitted)


class _Training:
    """The views so far. None has seen a held-out frame, and odd frames count for nothing."""

    def __init__(self, frames: Frames, held_out: np.ndarray, is_odd: np.ndarray) -> None:
        self.frames, self.held_out, self.is_odd = frames, held_out, is_odd
        self.scorer = Scorer(frames.units)
        self.errors: list[Errors] = []
        self._drift = _drift(frames.values)
        self._least_scales: dict[Window, float] = {}

    def learn(self, windows: list[Window]) -> None:
        """Add a view for each of these windows that enough of the frames can fill."""
        frames, scorer, jobs = self.frames, self.scorer, []
        for window in windows:
            usable = ~frames.touches(window, self.is_odd | self.held_out)
            if min(usable.sum(), 4 * self._masks(window)[1].sum()) >= _FEWEST_WINDOWS:
                jobs.append((window, usable))
        learned = Partitions(jobs).map(_learn_view, frames, self._drift).gather() if jobs else []
        for view, spreads, least_scale in learned:
            scorer.views.append(view)
            scorer.spreads[str(view.window)], self._least_scales[view.window] = spreads, least_scale
        for errors in replace(scorer, views=[view for view, *_ in learned]).errors(frames):
            self.add(errors)

    def add(self, errors: Errors) -> None:
        """Make some errors of a view count in the score, on the scale of their normal values."""
        self.errors.append(errors)
        least, width = self._least_scales[errors.window], self.frames.values.shape[1]
        self.scorer.scales[errors.name] = _scale(errors, *self._masks(errors.window), least, width)

    def scores(self) -> np.ndarray:
        """The score of each frame, before there is an alarm level."""
        return self.scorer.total(self.scorer.terms(self.frames, self.errors))

    def _masks(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Which windows hold no odd frame, and which of those are held out."""
        clean = ~self.frames.touches(window, self.is_odd)
        return clean, clean & self.held_out[self.frames.firsts(window) + window.length // 2]


def _drift(values: np.ndarray) -> np.ndarray:
    """The covariance of how far the columns' levels may go on to drift.

    A column drifts if, from one sixteenth of the log to the next, it moves little beside the range
    that it covers: the log has then not shown its whole range. Jumps and cycles are no drift.
    """
    moves = np.diff([part.mean(axis=0, dtype=float) for part in np.array_split(values, 16)], axis=0)
    limit = 3 * np.median(np.abs(moves), axis=0)
    moves = moves.clip(-limit, limit)
    levels = np.vstack([0 * limit, moves.cumsum(axis=0)])
    near, *far = (np.square(levels[lag:] - levels[:-lag]).mean(axis=0) for lag in range(1, 11))
    # Von Neumann's ratio is 2 for levels that are independent, and about 0.4 for a random walk.
    ratios, repeats = near / (levels.var(axis=0) + 1e-12), np.min(far, axis=0) < near / 2
    moves *= 5 * np.maximum(1 - ratios / 1.2, 0) * ~repeats
    products = moves.T @ moves / len(moves)
    # Among so few moves, only a close correlation is more than chance.
    return products**3 / (np.outer(products.diagonal(), products.diagonal()) + 1e-30)


def _learn_view(
    job: tuple[Window, np.ndarray], frames: Frames, drift: np.ndarray
) -> tuple[View, np.ndarray, float]:
    """The map of some windows, their spread around each node, and the least scale of its errors."""
    window, usable = job
    is_level = window.kind == "level"
    side = int(np.clip((usable.sum() / _WINDOWS_A_NODE) ** 0.5, 2, _MOST_SIDE[window.kind]))
    view, rows, nodes = View.learn(
        frames, window, usable, side, _RECIPE, drift=drift if is_level else 0
    )
    squares = np.square(rows - view.prototypes.astype(np.float32)[nodes])
    sums, counts = sums_by_node(squares, nodes, len(view.som), False, None)
    # A node with few windows borrows: its size from the whole map as if from 3 more windows, and
    # its proportions as if from 30.
    overall = sums.sum(axis=0) / counts.sum() + 1e-12
    sizes = ((sums / overall).mean(axis=1, keepdims=True) + 3) / (counts + 3)
    drifts = (drift @ view.axes * view.axes).sum(axis=0).clip(0) if is_level else 0
    least = _LEAST_SPREAD**2 + np.square(frames.flickers(window)) @ np.square(view.axes) + drifts
    variances = (sums + 30 * sizes * overall) / (counts + 30) + least
    # The held-out frames have not drifted yet, so their errors understate what is normal.
    drifting = np.median(drifts / variances, axis=0).max() ** 0.5
    return view, np.sqrt(variances), _LEAST_DRIFT * drifting


def _scale(
    errors: Errors, clean: np.ndarray, unseen: np.ndarray, least: float, width: int
) -> tuple[float, float]:
    """A low error of the held-out windows, and how far above it normal errors reach."""
    name, window, by_window = errors
    low, typical, high = np.quantile(by_window[unseen], [0.1, 0.5, 0.9]).tolist()
    top = max(_normal_top(by_window[clean] - typical, 6), high - typical)
    if name == ORDER:
        return typical, max(top, _LEAST_DETOUR)
    # A few windows that do not overlap say little of how high the next may be.
    n_apart = unseen.sum() * window.step / window.length
    top = max(top, 2 * typical / n_apart**0.5, _LEAST_SCALE)
    if window.kind == "level":
        # A few columns wander out of their range more easily than many out of their relations.
        top *= max(1, 4 / width) ** 0.5
    return low, float(max(top, least) + typical - low)


def _oddities(scores: np.ndarray) -> np.ndarray:
    """Which frames score far above what most stretches of the log ever reach."""
    return scores > 4 * max(np.quantile(_peaks_by_stretch(scores), 0.7), 0.5)


def _alarm_level(scores: np.ndarray, held_out: np.ndarray, clean: np.ndarray) -> float:
    """Above the held-out scores, by a margin that is wider the fewer of them there are."""
    unseen = scores[held_out & clean]
    level = max(_normal_top(unseen, 2), 0.5) * (1.3 + 6 / len(unseen) ** 0.5)
    # What is normal but rare may have come only in the frames that the maps learned.
    return max(level, 1.3 * _normal_top(scores[clean], 2))


def _usual_silences(frames: Frames, longest: int) -> dict[str, np.ndarray]:
    """For each column, the greatest share of a window that is missing, or unchanged."""
    window, usual = silence_window(longest), {}
    for name, cells in SILENCES.items():
        shares = frames.means(cells, window.length)[frames.firsts(window)]
        usual[name] = np.quantile(_peaks_by_stretch(shares), 0.8, axis=0, method="lower")
    # A value or two that repeat say nothing, so short windows leave freezing to the patterns.
    usual["frozen"] = np.maximum(usual["frozen"], np.float32(min(1, 2 / window.length)))
    return usual


def _normal_top(values: np.ndarray, far_out: float) -> float:
    """The greatest value, but for stretches that peak ``far_out`` times as high as most do."""
    peaks = _peaks_by_stretch(values)
    usual = max(np.quantile(peaks, 0.8, method="higher"), _LEAST_SCALE)
    return float(peaks[peaks <= far_out * usual].max())


def _peaks_by_stretch(values: np.ndarray) -> np.ndarray:
    return np.maximum.reduceat(values, np.unique(np.arange(20) * len(values) // 20))
