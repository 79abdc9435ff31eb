"""Anomaly detection in logs, with a time map of each of several views."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Annotated, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import OutlierMixin

from graphsom.data.schema import Schema
from graphsom.data.sequences import Sequences
from graphsom.errors import InputError
from graphsom.io.reading import read
from graphsom.map.novelty import Novelty
from graphsom.monitoring import learning, scoring
from graphsom.monitoring.lessons import check_lessons, joined, lesson
from graphsom.monitoring.live import ScoreStream
from graphsom.monitoring.logs import MIN_FRAMES, LogEstimator, training_sample
from graphsom.monitoring.preparation import Preparation
from graphsom.monitoring.scoring import DROPOUTS, Scorer
from graphsom.monitoring.tracking import alarms_of_block
from graphsom.settings import (
    NONE,
    TEXT,
    check,
    check_array,
    check_settings,
    number,
    require,
    several,
    whole_number,
)
from graphsom.typing import SequencesLike


class AnomalyDetector(OutlierMixin, LogEstimator):
    """Anomaly detection in time series, by the quantization error of windows.

    It learns what a log is like when all is well, with a small time map for each of several views:
    the levels of the columns over 1 to 16 frames, their shape and roughness over 4 to 512, and
    what is usual at each hour of the day or week. A frame's score adds up how far the windows
    around it lie from their best matching units (BMUs), how far the transition to it is from any
    edge, and whether a sensor has frozen or gone missing. The threshold comes from cross-fitting:
    each stretch of the log is scored by the others. Columns may have any units, and nothing is
    random. `fit` takes a normal log, and `scan` one that may hold anomalies.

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
    scores_ : array
        After a `scan`, the score of each row, sequence after sequence.
    sequences_ : DataFrame
        After a `scan`, each sequence's ``share`` of rows in alarm and its mean ``score``, the
        oddest first.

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

    max_delay: Annotated[int | None, NONE | whole_number(0)]
    _windows = learning.WINDOWS
    offset_ = -1.0
    # A detector of format 2 has no clock and no counters.
    interval_: float = 0.0
    counters_: Mapping[int, int] = MappingProxyType({})
    # What `partial_fit` has added, and the categories that it has met.
    lessons_: Mapping[str, np.ndarray] = MappingProxyType({})
    added_categories_: tuple[str, ...] = ()

    def __init__(self, *, max_delay: int | None = None) -> None:
        self.max_delay = max_delay

    def fit(self, X: SequencesLike, y: None = None) -> Self:
        """Learn from a normal log. A few anomalies in it do little harm.

        Parameters
        ----------
        X
            Anything that `TimeSOM` takes: a table, a path, arrays, or what `read_sequences` gives.
            It needs 100 frames, and a window is used only if it fits about eight times. Of a log
            of over 262,144 frames, 128 stretches that are spread evenly are used.
        y
            Ignored.

        Returns
        -------
        self
        """
        self._learn(X, is_clean=True)
        return self

    def partial_fit(self, X: SequencesLike, y: None = None) -> Self:
        """Learn that this log is normal too, such as one of another season or product.

        Each view gets more nodes, for the windows that its map does not explain. The maps and the
        threshold stay, so no frame scores higher than before. Without a fit, this is `fit`.

        Parameters
        ----------
        X
            As for `fit`, but all of it is learned, so it must hold no fault.
        y
            Ignored.

        Returns
        -------
        self
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X)
        names, scorer = self._names(log := self._read(X)), self._scorer()
        sample, times = training_sample(log)
        frames, _ = scoring.prepared(sample, times, scorer)
        self.lessons_ = joined(scorer.lessons, lesson(scorer, frames, np.ones(len(frames)), True))
        new = (*self.added_categories_, *names[self.n_features_in_ :])
        self.added_categories_ = tuple(dict.fromkeys(new))
        return self

    def scan(self, log: SequencesLike) -> pd.DataFrame:
        """Find the anomalies of one log, of which no part is known to be normal.

        What several stretches of the log have in common counts as normal. If the log is a fleet,
        with a sequence for each machine, that is what several machines have in common. The
        detector is left fitted, with ``scores_`` and ``sequences_`` for this log.

        Parameters
        ----------
        log
            As for `fit`.

        Returns
        -------
        DataFrame
            The `alarms`.
        """
        data = self._learn(log, is_clean=False)
        self.scores_ = scores = np.concatenate(self.novelty(data).frames)
        totals = np.add.reduceat(np.c_[scores > 1, scores], data.starts[:-1])
        table = pd.DataFrame(totals / data.lengths[:, None], data.ids, ["share", "score"])
        self.sequences_ = table.sort_values([*table], ascending=False).rename_axis("sequence")
        return self.alarms(data)

    def _learn(self, source: SequencesLike, is_clean: bool) -> Sequences:
        check_settings(self)
        log = read(source, self._training_schema())
        scorer = learning.learn(*training_sample(log), self.max_delay, is_clean)
        self.__dict__ = {name: value for name, value in vars(self).items() if name[-1] != "_"}
        self._set_fitted(log, scorer.scaling, scorer.views)
        # These are the fields of `Scorer` under their stored names.
        self.interval_, self.counters_ = scorer.preparation.interval, scorer.preparation.counters
        self.spreads_, self.scales_, self.level_ = scorer.spreads, scorer.scales, scorer.threshold
        self.silences_, self.silence_gain_ = scorer.normal_dropouts, scorer.dropout_gain
        return log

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
        scores = np.concatenate(self._novelty(log, ranked=False).frames)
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
        return self._novelty(log, ranked=True)

    def _novelty(self, log: SequencesLike, ranked: bool) -> Novelty:
        data = self._read(log)
        scorer = self._scorer(self._names(data))
        scores = data.blocks.zip(data.row_info()).map(scoring.score_block, scorer, ranked)
        return Novelty(scores if data.lazy else scores.computed())

    def score_samples(self, X: SequencesLike) -> np.ndarray:
        """Minus the score of each row, so that lower is more abnormal, as in scikit-learn."""
        (log := self._read(X)).require_table_order("results by row", "use novelty")
        return -np.concatenate(self.novelty(log).frames)

    def decision_function(self, X: SequencesLike) -> np.ndarray:
        """One less the score of each row, which is negative in an alarm."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: SequencesLike) -> np.ndarray:
        """-1 for each row that scores above the threshold, and 1 for the others."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def alarms(self, log: SequencesLike) -> pd.DataFrame:
        """The intervals whose frames score above 1. Those within 32 frames are one alarm.

        Returns
        -------
        DataFrame
            A row for each alarm: its ``sequence``; the times of its first and last frame,
            ``start`` and ``stop``; its highest ``score``; its ``kind``; and a list of the
            ``columns`` to blame, the chief one first. A time is the value of the order column,
            or else the frame's number. The kinds are "level", "correlation", "shape", "order",
            "more noise", "less noise", "time", "frozen", "missing" and "new".
        """
        table = self._alarm_table(log).select(
            ["sequence", "start", "stop", "score", "kind", "columns"]
        )
        return table.to_pandas().assign(columns=pd.Series(table["columns"].to_pylist(), dtype="O"))

    def stream(self) -> ScoreStream:
        """A `ScoreStream`, which gives the scores of `novelty` while the frames arrive."""
        return ScoreStream(self._scorer(), self.schema)

    @property
    def schema(self) -> Schema:
        """What the fitted detector reads its data as."""
        return replace(super().schema, takes_new_categories=True)

    def check_stored(self) -> None:
        super().check_stored()
        check("interval_", self.interval_, number(0))
        check("a counter", [*self.counters_], several(whole_number(0, self.n_features_in_ - 1)))
        check("a counter's direction", [*self.counters_.values()], several(whole_number(-1, 1)))
        scorer = self._scorer()
        require(scorer.views[0].window == scoring.FRAME, "the first view must be of single frames")
        for name, view in scorer.views_by_error().items():
            spreads = scorer.spreads[view.name]
            check_array("spreads_", spreads, view.codebook.shape)
            zero, scale = scorer.scales[name]
            check("the error that counts as 0", zero, number(0, 1e30))
            check("a scale or spread", [scale, spreads.min()], several(number(1e-3, 1e30)))
        check("level_", [self.level_, self.silence_gain_], several(number(1e-30, 1e30)))
        check_lessons(scorer.lessons, scorer)
        check("added_categories_", [*self.added_categories_], several(TEXT))
        require(self.silences_.keys() == {*DROPOUTS}, "silences_ must have both kinds")
        for normal in self.silences_.values():
            check_array("silences_", normal, scorer.scaling.centre.shape)

    def _alarm_table(self, log: SequencesLike) -> pa.Table:
        names = self._names(data := self._read(log))
        return self._tabulate(data, alarms_of_block, self._scorer(names), names)

    def _names(self, data: Sequences) -> tuple[str, ...]:
        """The names of the columns that the detector knows, and of the data's new categories."""
        return (*self.column_names, *(data.columns or ())[self.n_features_in_ :])

    def _scorer(self, names: Sequence[str] = ()) -> Scorer:
        """The scorer for a log with these `_names`."""
        views = self._scaling, self._views, self.spreads_, self.scales_
        preparation = Preparation(self.interval_, dict(self.counters_))
        dropouts = self.silences_, self.silence_gain_
        known = tuple(at for at, name in enumerate(names) if name in self.added_categories_)
        return Scorer(preparation, *views, *dropouts, self.level_, dict(self.lessons_), known)
