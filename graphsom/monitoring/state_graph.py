"""The description of states: their dwell times, their transitions, and what sets them apart."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa

from graphsom.engine.sampling import fixed_sample
from graphsom.space.windows import Frames
from graphsom.topologies.wiring import count_pairs

if TYPE_CHECKING:
    import igraph
_WORDS = (("lower", "higher"), ("in between", "wider"), ("smoother", "rougher"))
_MAX_TRAITS, _MIN_EFFECT = 4, 0.2


def count_transitions(stays: pa.Table, n_states: int) -> np.ndarray:
    """How often a stay in each state was followed by one in each other."""
    states, goes_on = stays["state"].to_numpy(), ~stays["is_last"].to_numpy()[:-1]
    return count_pairs(states[:-1][goes_on], states[1:][goes_on], n_states).toarray()


def graph_of_states(states: pd.DataFrame, transitions: np.ndarray) -> igraph.Graph:
    """A vertex for each state, and an edge for each transition that was seen."""
    import igraph

    sources, targets = np.nonzero(transitions)
    counts = transitions[sources, targets]
    weights = counts / transitions.sum(axis=1)[sources]
    return igraph.Graph(
        len(states),
        np.c_[sources, targets].tolist(),
        directed=True,
        vertex_attrs=states.reset_index().to_dict("list"),
        edge_attrs={"count": counts.tolist(), "weight": weights.tolist()},
    )


def describe(
    stays: pa.Table, frames: Frames, states: np.ndarray, values: np.ndarray, names: tuple[str, ...]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tables ``states_`` and ``means_``, from all the stays and a sample of the frames."""
    means = pd.DataFrame(values, columns=list(names)).groupby(states).mean().rename_axis("state")
    table = _dwell_times(stays.to_pandas()).reindex(means.index)
    traits = [_traits(frames, states == state) for state in means.index]
    columns = [list(dict.fromkeys(names[column] for column, _ in own)) for own in traits]
    table.insert(4, "columns", pd.Series(columns, dtype=object))
    plain = "a shape of its own" if len(traits) > 1 else "the only state"
    words = [", ".join(f"{names[n]} {word}" for n, word in own) or plain for own in traits]
    table.insert(5, "traits", words)
    return table, means


def _dwell_times(stays: pd.DataFrame) -> pd.DataFrame:
    start, stop = stays.start, stays.stop
    if start.dtype == object:  # Dates, or times of day.
        start, stop = (pd.to_datetime(each.astype(str), format="mixed") for each in (start, stop))
    # A stay lasts until the frame after its last.
    spans = stop - start
    step = (spans / (stays.frames - 1).where(stays.frames > 1)).median()
    by_state = stays.assign(time=spans + step).groupby("state")
    table = pd.DataFrame(
        {
            "share": by_state.frames.sum() / stays.frames.sum(),
            "stays": by_state.size(),
            "dwell_frames": by_state.frames.mean(),
            "dwell_time": by_state.time.mean(),
        }
    )
    off_median = (stays.frames - by_state.frames.transform("median")).abs()
    typical = stays.loc[off_median.groupby(stays.state).idxmin()].set_index("state")
    return table.join(typical[["sequence", "start", "stop"]])


def _traits(frames: Frames, is_own: np.ndarray) -> list[tuple[int, str]]:
    """The columns in which some frames differ most from the others, each with a word for how."""
    if is_own.all():
        return []
    sides = is_own, ~is_own
    values = [_winsorized(frames.values[side]) for side in sides]
    means = [each.mean(axis=0) for each in values]
    spreads = [each.std(axis=0) + 1e-3 for each in values]
    steps = [_winsorized(np.abs(frames.steps[side])).mean(axis=0) + 1e-3 for side in sides]
    shifts = (means[0] - means[1]) / np.hypot(*spreads) * 2**0.5
    widths = np.log(spreads[0] / spreads[1])
    effects = np.array([shifts, widths.clip(0), np.log(steps[0] / steps[1])])
    # The other states together are spread by their differences, so a narrower spread only says that
    # this one lies between them.
    effects[1] = widths if np.abs(effects).max() < _MIN_EFFECT else effects[1]
    sizes = np.abs(effects).ravel()
    chief = np.argsort(-sizes, kind="stable")[:_MAX_TRAITS]
    chief = chief[sizes[chief] >= max(_MIN_EFFECT, sizes.max() / 3)]
    ways, columns = np.unravel_index(chief, effects.shape)
    return [
        (n, _WORDS[way][int(effects[way, n] > 0)]) for way, n in zip(ways, columns, strict=True)
    ]


def _winsorized(values: np.ndarray) -> np.ndarray:
    """With the extreme values of each column clipped, so that a code such as -9999 is no trait."""
    return values.clip(
        *np.quantile(values[fixed_sample(len(values), 4096)], [0.005, 0.995], axis=0)
    )
