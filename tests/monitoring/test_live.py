import tracemalloc
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphsom as gs
from tests.logs import plant


@cache
def detector(max_delay):
    return gs.AnomalyDetector(max_delay=max_delay).fit(plant(5000, 0))


@given(st.sampled_from([0, 7, 30, 100, None]), st.integers(1, 4000), st.integers(0, 10_000))
def test_a_stream_gives_the_scores_of_the_whole_a_stated_delay_later(max_delay, n_frames, seed):
    rng, log = np.random.default_rng(seed), plant(n_frames, seed).to_numpy(copy=True)
    for _ in range(6):
        first, length = rng.integers(n_frames), rng.choice([1, 5, 8, 9, 60, 2000])
        log[first : first + length, rng.random(6) < 0.4] = rng.choice([np.nan, np.nan, 4])
    log[-1] = 0  # At an array's end, blank frames would be padding.
    stream, found, n_pushed = detector(max_delay).stream(), [], 0
    for portion in np.split(log, np.sort(rng.integers(n_frames, size=12))):
        found += stream.push(portion).tolist()
        n_pushed += len(portion)
        assert n_pushed - len(found) == stream.pending == min(n_pushed, stream.delay)
    found += stream.finish().tolist()
    np.testing.assert_allclose(found, detector(max_delay).novelty(log).frames[0], 2e-3, 1e-4)


@pytest.mark.parametrize("max_delay", [0, 7, 30])
def test_frame_by_frame_and_then_a_new_sequence(max_delay):
    log, stream = plant(150, 1), detector(max_delay).stream()
    log.loc[60:65, "heat"] = log.loc[90:120, "flow"] = np.nan
    for _ in range(2):
        found = [*map(stream.push, log.to_dict("records")), stream.finish()]
        whole = detector(max_delay).novelty(log).frames[0]
        np.testing.assert_allclose(np.concatenate(found), whole, 2e-3, 1e-4)


def test_a_shorter_delay_costs_the_longest_windows():
    limits = [0, 7, 30, 100, None]
    assert [detector(limit).stream().delay for limit in limits] == [0, 7, 27, 87, 647]
    assert [len(detector(limit).maps_) for limit in limits] == [1, 3, 6, 8, 11]


def test_memory_does_not_grow():
    stream, portion, held = detector(None).stream(), plant(2000, 1).to_numpy(), []
    tracemalloc.start()
    for _ in range(30):
        stream.push(portion)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[-1] - held[9] < portion.nbytes


def test_refused_frames_change_nothing():
    stream = detector(30).stream()
    stream.push(plant(20, 1))
    for wrong in ([1.0, 2.0], np.full((3, 6), np.inf)):
        with pytest.raises(gs.InputError):
            stream.push(wrong)
    assert stream.pending == 20


def timed(log, pauses):
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(pauses.cumsum(), "min")
    daily = 3 * np.sin(2 * np.pi * pauses.cumsum() / 1440)
    return log.assign(at=times, flow=log.flow + daily, meter=np.abs(log.heat).cumsum())


@cache
def timed_detector(max_delay):
    log = gs.read_sequences(timed(plant(5000, 0), np.full(5000, 5.0)), order="at")
    return gs.AnomalyDetector(max_delay=max_delay).fit(log)


@given(st.sampled_from([7, 50, None]), st.integers(1, 4000), st.integers(0, 10_000))
def test_a_stream_keeps_the_clock_the_gaps_and_the_counters(max_delay, n_frames, seed):
    rng, fitted = np.random.default_rng(seed), timed_detector(max_delay)
    assert "clock 4" in fitted.maps_
    log = timed(plant(n_frames, seed), rng.choice([5, 10, 900], n_frames, p=[0.95, 0.048, 0.002]))
    stream, cuts = fitted.stream(), [0, *np.sort(rng.integers(n_frames, size=8)), n_frames]
    found = [*(stream.push(log[slice(*run)]) for run in pairwise(cuts)), stream.finish()]
    np.testing.assert_allclose(np.concatenate(found), fitted.novelty(log).frames[0], 2e-3, 1e-4)
