"""The states of a system, read off time maps of its log."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from graphsom.data.dataset import Block, RowInfo, starts_of
from graphsom.data.sequences import stay_starts, times_at
from graphsom.engine import Partitions, one_blas_thread
from graphsom.io.reading import read
from graphsom.monitoring.decoding import (
    LONGEST_HOLE,
    Decoder,
    states_of_block,
    walk,
)
from graphsom.monitoring.logs import MOST_SIDE, LogEstimator, fits_often, frames_to_learn
from graphsom.monitoring.state_columns import Columns
from graphsom.monitoring.state_graph import count_changes, describe, frame_chances, graph_of_states
from graphsom.monitoring.state_search import Search
from graphsom.monitoring.views import Recipe, View
from graphsom.settings import (
    NONE,
    POSITIVE,
    Allowed,
    check,
    check_array,
    check_settings,
    require,
    whole_number,
)
from graphsom.space.windows import Frames, Units, Window

if TYPE_CHECKING:
    import igraph
_RECIPE = Recipe(most_rows=6000, epochs=6, ridge=0.03, wild=0.002)
_WINDOWS = (
    Window("level", 1),
    *(Window(kind, 2**power) for power in range(2, 8) for kind in ("trace", "pattern")),
)


class StateFinder(LogEstimator):
    """Finds the states of a system in its log, and when it is in each.

    It trains a time map on each of several views of the log, with windows of up to 128 frames.
    Two stretches of time are one state if they walk the same part of those maps, so states may
    differ in level, shape or noise, and may come back. Each state then has its own share of each
    node, by which a hidden Markov model gives every frame its state. Columns may have any units,
    and nothing is random.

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

    _allowed: ClassVar[dict[str, Allowed]] = {"n_states": NONE | whole_number(1)}
    _windows = _WINDOWS

    def __init__(self, n_states: int | None = None) -> None:
        self.n_states = n_states

    def fit(self, X: object, y: object = None) -> Self:
        """Find the states.

        Parameters
        ----------
        X
            Anything that `TimeSOM` takes: a table, a path, arrays, or what `read_sequences` gives.
            It needs 100 frames. In a log of over 262,144 frames, the states are those of 32
            stretches that are spread evenly; their stays are counted in all of it.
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
            frames = Frames(values, starts, units, LONGEST_HOLE)
            windows = [window for window in _WINDOWS if fits_often(window, starts)]
            columns = Columns.of(frames)
            found = Partitions(windows).map(_learn_view, frames, columns).gather()
            learned, kept = [*filter(None, found)], ~frames.gaps
            walks = {view.window: nodes[kept] for view, nodes in learned}
            n_nodes = {view.window: len(view.som) for view, _ in learned}
            if not kept.all():  # Gaps say nothing, and would blur the stays that they lie in.
                values, starts = values[kept], np.unique(starts_of(kept)[starts])
                frames = Frames(values, starts, units, LONGEST_HOLE)
            # However the halves of white noise differ, it is by chance.
            n_states = self.n_states or (None if columns.memory.any() else 1)
            decoder, states = Search(frames, np.flatnonzero(kept), walks, n_nodes).best(n_states)
        self._keep(log, units, [view for view, _ in learned])
        self.costs_, self.penalty_, self.n_states_ = (
            decoder.costs,
            decoder.penalty,
            decoder.n_states,
        )

        stays = self._stays(log)
        self.states_, self.means_ = describe(stays, frames, states, values, self.column_names)
        self.transitions_ = count_changes(stays, self.n_states_)
        by_frame = stays["state"].to_numpy(), stays["frames"].to_numpy()
        self.labels_ = self.predict(log) if log.lazy else np.repeat(*by_frame)
        return self

    def fit_predict(self, X: object, y: object = None) -> ArrayLike:
        """Call `fit`, and return ``labels_``."""
        return self.fit(X).labels_

    def predict(self, X: object) -> ArrayLike:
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
        return self._log(X).by_row(states_of_block, *self._decoding(), dtype=np.int32)

    def segments(self, log: object) -> pd.DataFrame:
        """The stays in each state.

        Returns
        -------
        DataFrame
            A row for each stay: its ``sequence``, the times of its first and last frame as
            ``start`` and ``stop``, and its ``state``. A time is the value of the order column, or
            else the frame's number.
        """
        return self._stays(log).select(["sequence", "start", "stop", "state"]).to_pandas()

    def forecast(self, log: object, steps: int = 1) -> pd.DataFrame:
        """The chance of each state, so many frames after each sequence ends.

        The states are taken to be a Markov chain with the training data's changes from frame to
        frame, so the time already spent in the last one does not count.

        Returns
        -------
        DataFrame
            A row for each sequence, and a column for each state.
        """
        check("steps", steps, whole_number(0))
        stays = self._stays(log).to_pandas()
        last = stays[stays.is_last]
        chances = np.linalg.matrix_power(frame_chances(self.states_, self.transitions_), steps)
        return pd.DataFrame(chances[last.state], pd.Index(last.sequence), self.states_.index)

    @property
    def graph_(self) -> igraph.Graph:
        """The directed graph of states.

        Its vertices carry the columns of ``states_``. Its edges carry the ``count`` of changes,
        and as ``weight`` their share of those that leave the source.
        """
        check_is_fitted(self)
        return graph_of_states(self.states_, self.transitions_)

    def check_stored(self) -> None:
        super().check_stored()
        check("n_states_", self.n_states_, whole_number(1))
        check("penalty_", self.penalty_, POSITIVE)
        require(self.costs_, "costs_ must have a view")
        for name, costs in self.costs_.items():
            check_array("costs_", costs, (len(self.maps_[name]), self.n_states_))
        check_array("transitions_", self.transitions_, (self.n_states_,) * 2, range(2**62))
        check_array("the chances", frame_chances(self.states_, self.transitions_), (None, None))

    def _stays(self, log: object) -> pa.Table:
        frames = self._log(log)
        described = frames.blocks.zip(frames.row_info())
        return pa.concat_tables(described.map(_stays_of_block, *self._decoding()).gather())

    def _decoding(self) -> tuple[Units, list[View], Decoder]:
        return Units(**self.units_), self._views(), Decoder(self.costs_, self.penalty_)


def _learn_view(window: Window, frames: Frames, columns: Columns) -> tuple[View, np.ndarray] | None:
    """A view and the walk of the frames on it, unless gaps leave too few windows."""
    usable = ~frames.touches(window, frames.gaps)
    if usable.sum() * window.step < 4 * window.length:
        return None
    windows_a_node = 16 if window.length == 1 else 4  # Single frames have less to tell apart.
    side = int(np.clip((usable.sum() / windows_a_node) ** 0.5, 3, MOST_SIDE))
    view, _, _ = View.learn(frames, window, usable, side, _RECIPE, seen=columns.seen(window))
    return view, walk(frames, view)


def _stays_of_block(
    part: tuple[Block, RowInfo], units: Units, views: list[View], decoder: Decoder
) -> pa.Table:
    block, info = part
    assert block.starts is not None
    states = states_of_block(block, units, views, decoder)
    borders = stay_starts(states, block.starts)
    firsts, stops = borders[:-1], borders[1:]
    return pa.table(
        {
            "sequence": info.ids.take(firsts),
            "start": times_at(info, block.starts, firsts),
            "stop": times_at(info, block.starts, stops - 1),
            "state": states[firsts],
            "first_row": block.first_row + firsts,
            "frames": stops - firsts,
            "is_last": np.isin(stops, block.starts),
        }
    )
