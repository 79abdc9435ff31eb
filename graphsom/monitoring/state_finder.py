"""The states of a system, read off time maps of its log."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike
from scipy.sparse import diags_array, kron
from sklearn.utils.validation import check_is_fitted

from graphsom.data.dataset import Block, RowInfo, starts_of
from graphsom.data.sequences import stay_starts
from graphsom.engine import Partitions, one_blas_thread
from graphsom.errors import quoted, warn
from graphsom.io.reading import read
from graphsom.monitoring import logs, state_graph
from graphsom.monitoring.decoding import Decoder, Trajectory, states_of_block
from graphsom.monitoring.state_search import Search
from graphsom.monitoring.trends import is_mostly_trend, line_projection
from graphsom.monitoring.views import Training, View
from graphsom.monitoring.white_noise import is_autocorrelated
from graphsom.settings import (
    NONE,
    POSITIVE,
    TEXT,
    check,
    check_array,
    check_settings,
    require,
    several,
    whole_number,
)
from graphsom.space.windows import Frames, RobustScaling, Window
from graphsom.typing import SequencesLike

if TYPE_CHECKING:
    import igraph
_TRAINING = Training(max_rows=6000, epochs=6, ridge=0.03, max_outliers=0.002)
_WINDOWS = (
    Window("level", 1),
    *(Window(kind, 2**power) for power in range(2, 8) for kind in ("trace", "pattern")),
)


@dataclass(eq=False, repr=False)
class StateFinder(logs.LogEstimator):
    """Time series state detection: finds the states of a system, and when it is in each.

    It trains a time map on each of several views of the log, with windows of up to 128 frames.
    Two segments of the log are in one state if they have the same histograms of best matching
    units (BMUs), so states may differ in level, shape or noise, and may come back. Long stays are
    found by change point detection, short ones by spectral clustering, and levels by their jumps. A
    hidden Markov model then gives every frame its state. Columns may have any units, and nothing is
    random.

    Parameters
    ----------
    n_states
        How many states there are. By default as many as stand out, which may be one.

    Attributes
    ----------
    n_states_ : int
        States are numbered from 0, as they first appear.
    labels_ : array
        The state of each training frame, sequence after sequence; a Dask array for lazy data.
    states_ : DataFrame
        A row for each state: its ``share`` of the frames, its number of ``stays``, their mean
        length as ``dwell_frames`` and ``dwell_time``, the ``columns`` that set it apart and those
        ``traits`` in words, and the ``sequence``, ``start`` and ``stop`` of a typical stay.
    means_ : DataFrame
        The mean of each column in each state.
    transitions_ : array
        How often each state, by row, was followed by each other.
    maps_ : dict
        The `Map` of each view, under a name such as "pattern 64". Its prototypes are whitened.

    Examples
    --------
    >>> import numpy as np
    >>> levels = np.repeat([0, 5, 0, 9], 500)
    >>> log = levels + np.random.default_rng(0).normal(size=2000)
    >>> StateFinder().fit(log).segments(log).state.tolist()
    [0, 1, 0, 2]
    """

    n_states: Annotated[int | None, NONE | whole_number(1)] = None

    _windows = _WINDOWS

    def fit(self, X: SequencesLike, y: None = None) -> Self:
        """Find the states.

        Parameters
        ----------
        X
            Anything that `TimeSOM` takes: a table, a path, arrays, or what `read_sequences` gives.
            It needs 100 frames. In a log of over 262,144 frames, the states are those of 128
            stretches that are spread evenly; their stays are counted in all of it.
        y
            Ignored.

        Returns
        -------
        self
        """
        check_settings(self)
        log = read(X, self._training_schema())
        sample, _ = logs.training_sample(log)
        values, starts = sample.values, np.asarray(sample.starts)
        with one_blas_thread():
            scaling = RobustScaling.fit(values, starts)
            frames = Frames(dithered := _dithered(values, scaling), starts, scaling)
            kept = ~frames.in_outage
            is_signal = is_autocorrelated(frames.values[kept])
            windows = [each for each in _WINDOWS if logs.has_room_for(each, starts)]
            has_trend = is_mostly_trend(frames)
            fitted = Partitions(windows).map(_fit_view, frames, is_signal, has_trend).gather()
            views, trajectories = zip(*filter(None, fitted), strict=True)
            if not kept.all():  # An outage says nothing, and would blur the stay that it lies in.
                values, starts = values[kept], np.unique(starts_of(kept)[starts])
                frames = Frames(dithered[kept], starts, scaling)
            # However the parts of white noise differ, it is by chance.
            n_states = self.n_states or (None if is_signal.any() else 1)
            search = Search(frames, np.flatnonzero(kept), [each.at(kept) for each in trajectories])
            decoder, states = search.best(n_states)
        self._set_fitted(log, scaling, views)
        for name in np.array(self.column_names)[scaling.is_counter].tolist():
            warn(
                f"column {quoted(name)} only ever moves one way, as a counter does, so its values "
                "are not used; to use its rate, give its differences"
            )
        self.costs_, self.penalty_ = decoder.costs, decoder.penalty
        self.n_states_ = decoder.n_states

        stays, names = self._stays(log), self.column_names
        self.states_, self.means_ = state_graph.describe(stays, frames, states, values, names)
        self.transitions_ = state_graph.count_transitions(stays, self.n_states_)
        by_frame = stays["state"].to_numpy(), stays["frames"].to_numpy()
        self.labels_ = self.predict(log) if log.lazy else np.repeat(*by_frame)
        return self

    def fit_predict(self, X: SequencesLike, y: None = None) -> ArrayLike:
        """Call `fit`, and return ``labels_``."""
        return self.fit(X).labels_

    def predict(self, X: SequencesLike) -> ArrayLike:
        """The state of each frame, sequence after sequence.

        Parameters
        ----------
        X
            As for `fit`. It is read as the training data was.

        Returns
        -------
        array
            ``(frames,)``; a Dask array for lazy data. A state goes on through a gap. Every frame
            gets the state that fits best, however badly: an `AnomalyDetector` tells what is new.
        """
        return self._read(X).by_row(states_of_block, *self._decoding(), dtype=np.int32)

    def segments(self, log: SequencesLike) -> pd.DataFrame:
        """The stays in each state.

        Returns
        -------
        DataFrame
            A row for each stay: its ``sequence``, the times of its first and last frame as
            ``start`` and ``stop``, and its ``state``. A time is the value of the order column, or
            else the frame's number.
        """
        stays = self._stays(log).select(["sequence", "start", "stop", "state"])
        return self.with_state_names(stays.to_pandas())

    def name_states(self, names: Mapping[int, str]) -> Self:
        """Give names to some states, as in ``{0: "idle"}``. They are kept in ``states_``.

        Tables with a ``state`` then also have its ``state_name``, and so have the graph and plots.
        """
        given = dict(enumerate(self.state_names))
        check("a state", [*names], several(whole_number(0, len(given) - 1)))
        check("a name", [*names.values()], several(TEXT))
        self.states_ = self.states_.assign(name=[*(given | dict(names)).values()])
        return self

    @property
    def state_names(self) -> list[str]:
        """The name of each state, which is "state 0" and so on until it is given another."""
        check_is_fitted(self)
        return [*self.states_.get("name", [f"state {n}" for n in self.states_.index])]

    def with_state_names(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table of states, with the column ``state_name`` if any have been named."""
        named = "name" in self.states_
        return table.assign(state_name=table.state.map(self.states_["name"])) if named else table

    def forecast(self, log: SequencesLike, steps: int = 1) -> pd.DataFrame:
        """The probability of each state, so many frames after each sequence ends.

        The states are taken to be a Markov chain with the training data's transitions from frame
        to frame, so the time already spent in the last one does not count.

        Returns
        -------
        DataFrame
            A row for each sequence, and a column for each state.
        """
        check("steps", steps, whole_number(0))
        stays = self._stays(log).to_pandas()
        last = stays[stays.is_last]
        ahead = np.linalg.matrix_power(self._transition_matrix(), steps)
        return pd.DataFrame(ahead[last.state], pd.Index(last.sequence), self.states_.index)

    @property
    def graph_(self) -> igraph.Graph:
        """The directed graph of states.

        Its vertices carry the columns of ``states_``. Its edges carry the ``count`` of
        transitions, and as ``weight`` their share of those that leave the source.
        """
        check_is_fitted(self)
        return state_graph.graph_of_states(self.states_, self.transitions_)

    def check_stored(self) -> None:
        super().check_stored()
        check("n_states_", self.n_states_, whole_number(1))
        check("penalty_", self.penalty_, POSITIVE)
        require(self.costs_, "costs_ must have a view")
        for name, costs in self.costs_.items():
            check_array("costs_", costs, (len(self.maps_[name]), self.n_states_))
        check_array("transitions_", self.transitions_, (self.n_states_,) * 2, range(2**62))
        check_array("the probabilities", self._transition_matrix(), (None, None))

    def _transition_matrix(self) -> np.ndarray:
        """The probability that a frame in each state is followed by one in each."""
        # The last frame of a sequence is followed by none.
        repeats = (self.states_.stays * (self.states_.dwell_frames - 1)).fillna(0).to_numpy()
        counts = self.transitions_ + np.diag(np.maximum(repeats, 1e-9))
        return counts / counts.sum(axis=1, keepdims=True)

    def _stays(self, log: SequencesLike) -> pa.Table:
        return self._tabulate(log, _stays_of_block, *self._decoding())

    def _decoding(self) -> tuple[RobustScaling, list[View], Decoder]:
        return self._scaling, self._views, Decoder(self.costs_, self.penalty_)


def _dithered(values: np.ndarray, scaling: RobustScaling) -> np.ndarray:
    """The values with their rounding undone by noise, so that no reading is a state by itself.

    That is for the coarse sensors that move slowly, by steps smaller than their spread.
    """
    if not (resolution := scaling.flicker * scaling.spread * (scaling.step < 1)).any():
        return values
    return values + resolution * np.random.default_rng(0).uniform(-0.5, 0.5, values.shape)


def _fit_view(
    window: Window, frames: Frames, is_signal: np.ndarray, is_trend: np.ndarray
) -> tuple[View, Trajectory] | None:
    """A view and the frames' trajectory on it, unless outages leave too few windows.

    The map does not see the columns of white noise, nor the level and slope of a trend.
    """
    usable = ~frames.contain(window, frames.in_outage)
    if usable.sum() * window.stride < 4 * window.length:
        return None
    projection = None
    if is_signal.any() and (is_trend | ~is_signal).any():
        line = line_projection(window, len(is_signal))
        signals, trends = (diags_array(each * 1.0) for each in (is_signal, is_signal & is_trend))
        projection = (kron(np.eye(len(line)), signals) - kron(line, trends)).astype(np.float32)
    windows_per_node = 16 if window.length == 1 else 4  # Single frames have less to tell apart.
    side = int(np.clip((usable.sum() / windows_per_node) ** 0.5, 3, logs.MAX_SIDE))
    view = View.fit(frames, window, usable, side, _TRAINING, projection)
    trajectory = Trajectory.of(frames, view)
    bmus = trajectory.bmus[frames.firsts(window) + (window.length - 1) // 2].astype(np.int32)
    return view.with_edges(bmus, frames.window_starts(window)), trajectory


def _stays_of_block(
    part: tuple[Block, RowInfo], scaling: RobustScaling, views: list[View], decoder: Decoder
) -> pa.Table:
    block, info = part
    assert block.starts is not None
    states = states_of_block(block, scaling, views, decoder)
    borders = stay_starts(states, block.starts)
    about = {"state": states[borders[:-1]], "is_last": np.isin(borders[1:], block.starts)}
    return logs.interval_table(block, info, borders[:-1], borders[1:] - 1, **about)
