import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter, sawtooth
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_mutual_info_score as agreement

import graphsom as gs
from graphsom.monitoring import logs
from graphsom.monitoring.change_points import Blocks
from graphsom.monitoring.decoding import Decoder, Trajectory
from graphsom.monitoring.slow_modes import SlowModes
from graphsom.monitoring.trends import line_projection
from graphsom.space.windows import Frames, RobustScaling, Window
from tests.logs import covering, labelled_states, plant

NEXT = np.array([[0, 0.8, 0.2], [0.3, 0, 0.7], [0.9, 0.1, 0]])
DWELL = np.array([100, 200, 60])


def chain(n_switches, seed=0):
    """The state of each frame, by `NEXT` and `DWELL`."""
    rng, stays = np.random.default_rng(seed), [0]
    for _ in range(n_switches):
        stays.append(rng.choice(3, p=NEXT[stays[-1]]))
    return np.repeat(stays, rng.geometric(1 / DWELL[stays]))


def signal(states, differing_in, seed=0):
    noise = np.random.default_rng(seed).normal(size=len(states))
    if differing_in == "level":
        return 5 * states + noise
    if differing_in == "noise":
        return noise * 3.0**states
    return np.sin(np.arange(len(states)) * np.array([0.3, 0.8, 0.15, 1.5])[states]) + noise / 5


def machine(states, seed=0):
    columns = {"speed": signal(states, "level", seed), "hum": signal(states % 2, "noise", seed + 1)}
    return pd.DataFrame(columns).assign(spare=signal(0 * states, "noise", seed + 2), valve=1.0)


LONG = np.repeat([0, 1, 2, 0, 1], [900, 700, 1200, 500, 800])


@pytest.fixture(scope="module")
def finder():
    return gs.StateFinder().fit(machine(LONG))


@pytest.mark.parametrize("differing_in", ["level", "noise", "shape"])
@pytest.mark.parametrize(
    "states",
    [LONG, np.repeat(chain(25), 8), np.repeat(chain(150), 2)],
    ids=["5 stays", "26", "151"],
)
def test_states_are_found_however_they_differ_and_however_long_they_last(states, differing_in):
    finder = gs.StateFinder().fit(signal(states, differing_in))
    assert finder.n_states_ == 3
    assert agreement(states, finder.labels_) > 0.85


@pytest.mark.parametrize("seed", range(1, 7))
def test_states_that_only_longer_windows_tell_apart_are_not_joined(seed):
    states = np.repeat(chain(150), 2)
    assert gs.StateFinder().fit(signal(states, "shape", seed)).n_states_ == 3


def test_a_markov_chain_with_two_thousand_switches():
    states = chain(2000)
    finder = gs.StateFinder().fit(machine(states))
    own = [np.bincount(finder.labels_[states == state]).argmax() for state in range(3)]
    assert sorted(own) == [0, 1, 2] == finder.states_.index.tolist()
    assert np.mean(finder.labels_ == np.take(own, states)) > 0.99
    np.testing.assert_allclose(finder.states_.dwell_frames[own], DWELL, rtol=0.15)
    stays = (
        pd.Series(states).groupby(np.cumsum(np.diff(states, prepend=0) != 0)).agg(["first", "size"])
    )
    drawn = stays.groupby("first")["size"].mean()
    np.testing.assert_allclose(finder.states_.dwell_frames[own], drawn, rtol=0.1)
    weights = np.array(finder.graph_.get_adjacency(attribute="weight").data)
    np.testing.assert_allclose(weights[np.ix_(own, own)], NEXT, atol=0.06)
    by_frame = np.diag(1 - 1 / DWELL) + NEXT / DWELL[:, None]
    recent = [machine(np.repeat([2 - state, state], 100), seed=9) for state in range(3)]
    for steps in (0, 10, 100, 5000):
        expected = np.linalg.matrix_power(by_frame, steps)
        np.testing.assert_allclose(finder.forecast(recent, steps)[own], expected, atol=0.05)


def test_sharp_states_that_wander_within():
    states, rng = np.repeat(chain(200), 3), np.random.default_rng(0)
    slow = [
        lfilter([gain], [1, -keep], rng.normal(size=len(states)))
        for gain, keep in ((0.14, 0.99), (0.05, 0.999))
    ]
    log = np.c_[6 * states + rng.normal(0, 0.5, len(states)) + slow[0], slow[1]]
    assert agreement(states, gs.StateFinder().fit_predict(log)) > 0.8


@pytest.mark.parametrize("keep", [0.8, 0.95, 0.99])
@pytest.mark.parametrize(("on", "off", "times"), [(21, 129, 6), (30, 30, 20), (200, 200, 12)])
def test_levels_between_which_red_noise_jumps(on, off, times, keep):
    rng = np.random.default_rng(times)
    states = np.repeat([0, 1] * times, [off, on] * times)
    noise = lfilter([(1 - keep**2) ** 0.5], [1, -keep], rng.normal(size=len(states)))
    for n_states in (None, 2):
        assert agreement(states, gs.StateFinder(n_states).fit_predict(10 * states + noise)) > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_a_switch_is_found_among_columns_that_wander(seed):
    states, sensor, rng = switched(seed)
    log = np.c_[sensor, lfilter([1], [1, -0.97], rng.normal(size=(len(states), 8)), axis=0)]
    assert agreement(states, gs.StateFinder().fit_predict(log)) > 0.9


def test_a_set_point_with_a_thousand_values_has_no_state_for_each():
    log = np.repeat(np.random.default_rng(0).random(1000), 20)
    assert gs.StateFinder().fit(log).n_states_ < 100


def test_of_three_levels_the_nearest_two_are_joined_for_two_states():
    states = np.repeat([0, 1, 2, 1, 0, 2] * 4, 60)
    noise = lfilter([0.2], [1, -0.98], np.random.default_rng(0).normal(size=len(states)))
    log = np.array([0, 30, 40])[states] + noise
    assert agreement(states, gs.StateFinder().fit_predict(log)) > 0.95
    assert agreement(states > 0, gs.StateFinder(2).fit_predict(log)) > 0.95


@pytest.mark.parametrize("n_frames", [100, 1000, 5000, 60_000])
@pytest.mark.parametrize(("period", "noise"), [(np.inf, 1), (21, 0.05), (53.7, 0.5), (410, 0.2)])
def test_noise_and_a_steady_sine_are_one_state(n_frames, period, noise):
    frames = np.arange(n_frames if period == np.inf else max(n_frames, 5 * period))
    log = np.sin(2 * np.pi * frames / period) + np.random.default_rng(1).normal(
        0, noise, len(frames)
    )
    finder = gs.StateFinder().fit(log)
    assert finder.segments(log).to_numpy().tolist() == [[0, 0, len(log) - 1, 0]]
    assert finder.forecast(log, 5).to_numpy().tolist() == [[1]]
    assert (finder.graph_.vcount(), finder.graph_.ecount()) == (1, 0)


def sine(n_frames, period, noise, seed):
    rng = np.random.default_rng(seed)
    angles = 2 * np.pi * np.arange(n_frames) / period + rng.uniform(0, 7)
    return np.sin(angles) + rng.normal(0, noise, n_frames)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("n_frames", "period", "noise"),
    [(1914, 2.996, 0), (439, 7.246, 0), (2718, 27.991, 0.014), (801, 47, 0.3), (5000, 1600, 1.3)],
)
def test_a_sine_is_one_state_however_its_samples_fall(n_frames, period, noise, seed):
    log = sine(n_frames, period, noise, seed)
    holed = np.where(np.arange(n_frames) % 37, log, np.nan)
    gapped = np.where(abs(np.arange(n_frames) - n_frames // 3) > 10, log, np.nan)
    beside = np.c_[log, sine(n_frames, 1.7 * period, noise, seed + 9)]
    takes = [log, sine(n_frames // 2, period, noise, seed + 9)]
    found = [gs.StateFinder().fit(each).n_states_ for each in (log, holed, gapped, beside, takes)]
    assert found == [1] * 5


@settings(max_examples=25)
@given(st.integers(100, 3000), st.floats(2.2, 3000), st.floats(0, 2), st.integers(0, 99))
@example(372, 2195, 0.5, 95)
@example(872, 2180.06, 0.72, 2412)
def test_any_steady_sine_is_one_state(n_frames, period, noise, seed):
    assert gs.StateFinder().fit(sine(n_frames, period, noise, seed)).n_states_ == 1


WAVES = {
    "sawtooth": sawtooth,
    "triangle": lambda angles: sawtooth(angles, 0.5),
    "lopsided": lambda angles: np.sin(angles) + 0.5 * np.sin(2 * angles + 1),
    "pulse": lambda angles: 3 * np.exp(6 * np.cos(angles) - 6),
}


@pytest.mark.parametrize("form", WAVES)
@pytest.mark.parametrize(
    ("n_frames", "period", "noise"), [(2433, 49.75, 0), (1157, 52.06, 0.03), (3000, 69.99, 0.03)]
)
def test_a_steady_wave_of_any_form_is_one_state(form, n_frames, period, noise):
    wave = WAVES[form](2 * np.pi * np.arange(n_frames) / period)
    log = wave + np.random.default_rng(0).normal(0, noise, n_frames)
    assert gs.StateFinder().fit(log).n_states_ == 1


@pytest.mark.parametrize("later", ["triangle", "lopsided", "pulse"])
def test_a_wave_that_changes_its_form_and_keeps_its_period_is_not_steady(later):
    angles, states = 2 * np.pi * np.arange(3000) / 49.75, np.arange(3000) // 1500
    log = np.where(states, WAVES[later](angles), sawtooth(angles))
    log += np.random.default_rng(0).normal(0, 0.05, len(log))
    assert agreement(states, gs.StateFinder().fit_predict(log)) > 0.85


def coarse_sensor(n_frames, keep, seed):
    """Red noise, read to the nearest of about ten values."""
    rng = np.random.default_rng(seed)
    slow = lfilter([(1 - keep**2) ** 0.5], [1, -keep], rng.normal(size=n_frames))
    return np.round(1.5 * slow + rng.normal(0, 0.05, n_frames))


@pytest.mark.parametrize("keep", [0.99, 0.997])
def test_the_readings_of_a_coarse_sensor_that_wanders_are_seldom_states(keep):
    found = [gs.StateFinder().fit(coarse_sensor(3000, keep, seed)).n_states_ for seed in range(8)]
    assert found.count(1) >= 7


def test_a_coarse_sensor_may_differ_in_how_often_it_flickers():
    states = LONG % 2
    log = np.random.default_rng(0).random(len(states)) < np.array([0.05, 0.5])[states]
    assert agreement(states, gs.StateFinder().fit_predict(1.0 * log)) > 0.9


@pytest.mark.parametrize("change", ["height", "level", "noise", "period"])
@pytest.mark.parametrize("apart", [False, True], ids=["in one sequence", "in two"])
def test_a_sine_that_changes_is_not_steady(change, apart):
    before, after = np.split(sine(2000, 27.991, 0.05, 0), 2)
    after = {
        "height": 1.3 * after,
        "level": after + 0.3,
        "noise": after + sine(1000, np.inf, 0.15, 1),
        "period": sine(1000, 24, 0.05, 1),
    }[change]
    found = gs.StateFinder().fit_predict([before, after] if apart else np.r_[before, after])
    assert agreement(np.arange(2000) // 1000, found) > 0.85


@pytest.mark.parametrize("seed", [0, 2, 4])
def test_a_slow_lopsided_wave_glides_between_its_highs_and_lows(seed):
    rng = np.random.default_rng(seed)
    angles = 2 * np.pi * np.arange(6000) / rng.uniform(1300, 2400)
    wave, noise = np.sin(angles) + 0.4 * np.sin(2 * angles + 1), rng.normal(0, 1.2, 6000)
    assert [gs.StateFinder().fit(each + noise).n_states_ for each in (wave, np.sign(wave))] == [
        1,
        2,
    ]


def test_slow_columns_that_stray_seldom_make_a_state():
    found = [gs.StateFinder().fit(plant(1500, seed)).n_states_ for seed in range(8)]
    assert found.count(1) >= 7


def test_new_data_gets_the_same_states_even_for_shorter_stays(finder):
    states = np.repeat([2, 0, 2, 1, 0], [300, 80, 200, 100, 400])
    assert np.mean(finder.predict(machine(states, seed=5)) == states) > 0.97
    np.testing.assert_array_equal(finder.predict(machine(LONG)), finder.labels_)


def test_units_change_nothing(finder):
    log = machine(LONG) * [1e-8, 1e9, -3, 7] + [0, 1e10, 5, 0]
    assert np.mean(gs.StateFinder().fit_predict(log) == finder.labels_) > 0.995


def test_the_graph_says_how_long_each_state_lasts_what_follows_and_what_sets_it_apart():
    clock = pd.date_range("2024-01-01", periods=len(LONG), freq="2s", tz="Europe/Oslo")
    log = gs.read_sequences(machine(LONG).assign(at=clock), order="at")
    finder = gs.StateFinder().fit(log)
    graph, segments = finder.graph_, finder.segments(log)
    assert segments.state.tolist() == [0, 1, 2, 0, 1]
    assert (abs(segments.start - clock[[0, 900, 1600, 2800, 3300]]) < pd.Timedelta("20s")).all()
    assert [(*edge.tuple, edge["count"]) for edge in graph.es] == [(0, 1, 2), (1, 2, 1), (2, 0, 1)]
    assert graph.vs["dwell_frames"] == pytest.approx([700, 750, 1200], abs=10)
    seconds = [each.total_seconds() for each in graph.vs["dwell_time"]]
    assert seconds == pytest.approx(2 * np.array(graph.vs["dwell_frames"]))
    assert graph.vs[0]["traits"].startswith("speed lower")
    assert graph.vs[1]["columns"][0] == "hum"
    assert graph.vs[2]["start"] == segments.start[2]
    np.testing.assert_allclose(finder.means_.speed, [0, 5, 10], atol=0.2)


@pytest.mark.parametrize(
    ("clock", "step"),
    [
        (pd.date_range("2001-01-01", periods=len(LONG)).date, pd.Timedelta("1D")),
        (pd.date_range("2001-01-01", periods=len(LONG), freq="s").time, pd.Timedelta("1s")),
        (np.arange(len(LONG)) / 4, 0.25),
    ],
)
def test_dwell_times_by_any_clock(clock, step):
    states = (
        gs.StateFinder().fit(gs.read_sequences(machine(LONG).assign(at=clock), order="at")).states_
    )
    assert (states.dwell_time / step).tolist() == pytest.approx(states.dwell_frames.tolist())


def test_many_sequences_have_no_changes_from_one_to_the_next():
    kinds = np.random.default_rng(0).integers(3, size=90)
    takes = [signal(np.full(120, kind), "shape", seed) for seed, kind in enumerate(kinds)]
    finder = gs.StateFinder().fit([*takes, takes[0][:2]])
    assert agreement(np.repeat(kinds, 120), finder.labels_[:-2]) > 0.95
    assert finder.transitions_.sum() < 5


def test_missing_cells_and_gaps_make_no_states():
    log = machine(LONG)
    log = log.mask(np.random.default_rng(0).random(log.shape) < 0.05)
    log.loc[2000:2400] = log.loc[300:320] = np.nan
    assert gs.StateFinder().fit(log).segments(log).state.tolist() == [0, 1, 2, 0, 1]


def test_a_lazy_log_in_chunks_gives_the_same(finder, monkeypatch):
    log = machine(LONG).assign(run=np.arange(len(LONG)) // 2500)
    whole = gs.StateFinder().fit(gs.read_sequences(log, "run"))
    monkeypatch.setattr(logs, "_CHUNK_FRAMES", 1)
    lazy = gs.StateFinder().fit(gs.read_sequences(dd.from_pandas(log, npartitions=3), "run"))
    np.testing.assert_array_equal(lazy.labels_.compute(), whole.labels_)
    pd.testing.assert_frame_equal(lazy.states_, whole.states_)


@pytest.mark.parametrize("states", [LONG, chain(200)], ids=["long", "short"])
def test_the_number_of_states_can_be_given(states):
    log = signal(states, "level")
    for n_states in (1, 2, 3):
        labels = gs.StateFinder(n_states).fit_predict(log)
        assert labels.max() + 1 == n_states
        assert all(
            np.bincount(labels[states == own]).max() > 0.9 * sum(states == own) for own in range(3)
        )
    with pytest.raises(gs.InputError, match=r"n_states is 12, .* without n_states it has 3"):
        gs.StateFinder(12).fit(log)


def test_what_cannot_work_says_why(finder):
    with pytest.raises(gs.InputError, match=r"has 30 frames .* at least 100"):
        gs.StateFinder().fit(np.arange(30.0))
    with pytest.raises(gs.InputError, match="without n_states it has 1"):
        gs.StateFinder(2).fit(np.ones((500, 2)))
    with pytest.raises(gs.InputError, match="steps must be"):
        finder.forecast(machine(LONG), -1)
    with pytest.raises(NotFittedError):
        gs.StateFinder().predict(np.ones(5))


@settings(max_examples=15)
@given(st.lists(st.integers(1, 300), min_size=1, max_size=30), st.integers(0, 99))
def test_segments_tile_any_log_as_the_labels_do(lengths, seed):
    rng, lengths = np.random.default_rng(seed), [*lengths, 100]
    log = [rng.normal(rng.choice([0, 9]), rng.choice([0, 1]), (length, 2)) for length in lengths]
    finder = gs.StateFinder().fit(log)
    segments = finder.segments(log)
    frames = segments.stop - segments.start + 1
    assert frames.groupby(segments.sequence).sum().tolist() == lengths
    np.testing.assert_array_equal(np.repeat(segments.state, frames), finder.labels_)
    assert pd.unique(finder.labels_).tolist() == list(range(finder.n_states_))


def test_differences_are_those_of_the_formula():
    nodes = np.random.default_rng(0).integers(5, size=1600)
    shares = np.eye(5)[nodes].reshape(160, 10, 5).mean(axis=1)
    likeness = shares / (shares.mean(axis=0) + 0.2 / 5) @ shares.T

    def mean(rows, columns):
        return np.mean([likeness[a, b] for a in rows for b in columns if abs(a - b) > 2])

    left, right = range(3, 12), range(12, 25)
    expected = 1 - mean(left, right) / np.sqrt(mean(left, left) * mean(right, right))
    blocks = Blocks([Trajectory(Window("trace", 16), 5, nodes)])
    assert blocks.differences(*np.array([3, 12, 25])) == pytest.approx([expected], rel=1e-3)


def test_the_decoder_finds_the_cheapest_of_all_ways():
    costs = np.random.default_rng(0).random((7, 3)).astype(np.float32)
    ways = np.indices([3] * 7).reshape(7, -1).T
    totals = costs[np.arange(7), ways].sum(axis=1) + 0.3 * (np.diff(ways) != 0).sum(axis=1)
    found = Decoder({"": np.zeros((1, 3))}, 0.3).viterbi(costs, np.array([0, 7]))
    assert found.tolist() == ways[totals.argmin()].tolist()


@pytest.mark.parametrize(
    ("name", "least"), [("tssb", (0.79, 0.865)), ("long", (0.7, 0.8)), ("skab", (0.55, 0.75))]
)
def test_real_series(shared_data, name, least):
    pairs = [
        (truth, gs.StateFinder().fit_predict(x)) for x, truth in labelled_states(shared_data, name)
    ]
    assert (np.mean([(agreement(*pair), covering(*pair)) for pair in pairs], axis=0) > least).all()
    if name == "tssb":
        assert sum(not found.any() for truth, found in pairs if not truth.any()) >= 5


def switched(seed):
    """24 stays of a switch, and a sensor that it moves by ten deviations."""
    rng = np.random.default_rng(seed)
    states = np.repeat([0, 1] * 12, rng.integers(100, 400, 24))
    return states, 10 * states + rng.normal(size=len(states)), rng


@pytest.mark.parametrize("seed", range(3))
def test_a_switch_is_found_among_columns_of_noise(seed):
    states, sensor, rng = switched(seed)
    log = np.c_[sensor, rng.normal(size=(len(states), 9))]
    assert agreement(states, gs.StateFinder().fit_predict(log)) > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_an_outage_does_not_change_the_states_around_it(seed):
    states, sensor, rng = switched(seed)
    log = np.c_[sensor, rng.normal(size=len(states))]
    log[1000:2000] = np.nan
    known = ~np.isnan(log[:, 0])
    assert agreement(states[known], gs.StateFinder().fit_predict(log)[known]) > 0.9


@pytest.mark.parametrize("meter", [np.cumsum, lambda states: -np.arange(len(states))])
def test_a_counter_makes_no_states_and_hides_no_fault(meter):
    states, sensor, _ = switched(0)
    log = pd.DataFrame({"amps": sensor, "meter": meter(states)})
    with pytest.warns(UserWarning, match="'meter' only ever moves one way"):
        found = gs.StateFinder().fit_predict(log)
    assert agreement(states, found) > 0.95
    detector = gs.AnomalyDetector().fit(log[:4000])
    log.loc[5000:5100, "amps"] += 30
    alarms = detector.alarms(log[4000:])
    assert {*alarms["columns"].explode()} == {"amps"}
    assert alarms.start[alarms.score.idxmax()] == pytest.approx(1000, abs=20)


def test_every_state_has_a_description():
    states = np.repeat([0, 1, 2, 1, 0, 2], 600)
    traits = gs.StateFinder().fit(signal(states, "level")).states_.traits
    assert traits.tolist() == ["x0 lower", "x0 in between", "x0 higher"]


def test_one_outlier_is_no_trait():
    _, sensor, rng = switched(0)
    log = np.c_[sensor, rng.normal(size=len(sensor))]
    log[777, 0] = -9999
    assert gs.StateFinder().fit(log).states_.traits.tolist() == ["x0 lower", "x0 higher"]


@pytest.mark.parametrize("zone", ["+02:00", "Z"])
def test_times_with_a_zone_in_a_file_come_back_as_the_same_instants(tmp_path, zone):
    _, sensor, _ = switched(0)
    clock = pd.date_range("2025-10-26", periods=len(sensor), freq="s").astype(str) + zone
    pd.DataFrame({"time": clock, "amps": sensor}).to_csv(path := tmp_path / "log.csv", index=False)
    first = gs.StateFinder().fit(gs.read_sequences(path, order="time")).segments(path).start[0]
    assert first == pd.Timestamp(clock[0])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["ramp", "walk", "slow noise"])
def test_a_column_that_drifts_makes_no_states_and_hides_none(kind, seed):
    rng = np.random.default_rng(seed)
    states = np.repeat([0, 1] * 12, rng.integers(100, 400, 24))
    noise = rng.normal(size=len(states))
    drift = {
        "ramp": np.arange(len(noise)) + noise,
        "walk": noise.cumsum(),
        "slow noise": lfilter([1], [1, -0.995], noise),
    }[kind]
    assert gs.StateFinder().fit(drift).n_states_ == 1
    log = np.c_[10 * states + rng.normal(size=len(states)), drift]
    assert agreement(states, gs.StateFinder().fit_predict(log)) > 0.9


@pytest.mark.parametrize("size", [2, 3, 4, 6])
def test_a_step_is_no_drift(size):
    states = np.repeat([0, 1], 500)
    log = size * states + np.random.default_rng(size).normal(size=1000)
    assert agreement(states, gs.StateFinder().fit_predict(log)) > 0.9


@pytest.mark.parametrize(("size", "keep"), [(2.4, 0), (4, 0.6)])
def test_a_small_step_is_no_drift_in_a_log_of_any_length(size, keep):
    for n_frames in range(400, 1600, 100):
        states, rng = np.arange(n_frames) > 0.4 * n_frames, np.random.default_rng(n_frames)
        noise = lfilter([(1 - keep**2) ** 0.5], [1, -keep], rng.normal(size=n_frames))
        assert agreement(states, gs.StateFinder().fit_predict(size * states + noise)) > 0.85


@pytest.mark.parametrize("n_cycles", [10.3, 14, 19.6, 27])
@pytest.mark.parametrize("form", ["triangle", "lopsided"])
def test_a_step_on_a_slow_wave_is_no_drift(form, n_cycles):
    states, noise = np.arange(2000) > 900, np.random.default_rng(0).normal(0, 0.1, 2000)
    log = WAVES[form](np.linspace(0, 2 * np.pi * n_cycles, 2000)) + 0.7 * states + noise
    assert agreement(states, gs.StateFinder().fit_predict(log)) > 0.8


@pytest.mark.parametrize("seed", range(3))
def test_a_sensor_that_is_seldom_read_hides_no_states_and_may_show_them(seed):
    rng = np.random.default_rng(seed)
    states = np.repeat([0, 1] * 12, rng.integers(100, 400, 24))
    seldom = np.where(np.arange(len(states)) % 60, np.nan, rng.normal(size=len(states)))
    log = np.c_[10 * states + rng.normal(size=len(states)), seldom]
    assert agreement(states, gs.StateFinder().fit_predict(log)) > 0.9
    states = np.repeat(LONG, 3)
    alone = np.where(
        np.arange(len(states)) % 12, np.nan, 10 * states + rng.normal(size=len(states))
    )
    assert agreement(states, gs.StateFinder().fit_predict(alone)) > 0.9


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "states",
    [np.arange(10_000) % 2000 < 40, np.arange(6000) // 100 % 2],
    ids=["five short stays", "like clockwork"],
)
def test_a_plain_switch_is_found_however_it_is_timed(states, seed):
    log = np.random.default_rng(seed).normal(size=(len(states), 2)) + np.c_[10 * states, 0 * states]
    assert agreement(states, gs.StateFinder().fit_predict(log)) > 0.85


@pytest.mark.parametrize("states", [LONG % 2, np.repeat(chain(60), 3) % 2], ids=["long", "short"])
def test_more_states_than_the_log_holds_are_refused(states):
    with pytest.raises(gs.InputError, match=r"n_states is 5.* without n_states it has 2"):
        gs.StateFinder(5).fit(signal(states, "level"))


@pytest.mark.parametrize(
    ("n_frames", "n_columns", "seed"), [(900, 4, 1), (1800, 2, 12), (2400, 4, 0)]
)
def test_white_noise_whose_halves_differ_by_chance_is_one_state(n_frames, n_columns, seed):
    log = np.random.default_rng(seed).normal(size=(n_frames, n_columns))
    assert gs.StateFinder().fit(log).n_states_ == 1


@pytest.mark.parametrize("keep", [0.5, 0.8, 0.95])
def test_the_highs_and_lows_of_red_noise_are_no_states(keep):
    log = lfilter([1], [1, -keep], np.random.default_rng(0).normal(size=3000))
    assert gs.StateFinder().fit(log).n_states_ == 1


@pytest.mark.parametrize("period", [2, 5, 24])
def test_a_strict_cycle_is_one_state_to_its_very_ends(period):
    assert gs.StateFinder().fit(np.arange(2000.0) % period).n_states_ == 1


@pytest.mark.parametrize(
    ("differing_in", "stays"),
    [("level", [0, 1, 0]), ("level", [0, 1, 2, 0]), ("noise", [0, 2, 0]), ("shape", [0, 1])],
)
def test_a_log_of_a_few_hundred_frames(differing_in, stays):
    states = np.repeat(stays, 70)
    assert agreement(states, gs.StateFinder().fit_predict(signal(states, differing_in))) > 0.85


@pytest.mark.parametrize(("n_states", "dwell"), [(2, 10), (3, 12), (4, 20)])
def test_stays_of_a_dozen_frames(n_states, dwell):
    rng = np.random.default_rng(dwell)
    stays = rng.integers(1, n_states, 200).cumsum() % n_states
    states = np.repeat(stays, rng.integers(dwell // 2, dwell * 3 // 2 + 1, 200))
    finder = gs.StateFinder().fit(signal(states, "level"))
    assert agreement(states, finder.labels_) > 0.9
    assert finder.states_.dwell_frames.mean() == pytest.approx(dwell, rel=0.1)


@pytest.mark.parametrize("differing_in", ["level", "noise", "shape"])
def test_one_telling_column_among_fifty(differing_in):
    states = np.repeat([0, 1, 0, 1], 300)
    log = np.random.default_rng(1).normal(size=(len(states), 50))
    log[:, 17] = signal(states, differing_in)
    assert agreement(states, gs.StateFinder().fit_predict(log)) > 0.85


def test_columns_of_noise_are_kept_if_their_correlation_changes():
    states, _, rng = switched(0)
    first, second, third = rng.normal(size=(3, len(states)))
    log = np.c_[first, (2 * states - 1) * first + second / 2, lfilter([1], [1, -0.7], third)]
    assert agreement(states, gs.StateFinder().fit_predict(log)) > 0.85


@pytest.mark.parametrize("noise", [0, 0.05])
@pytest.mark.parametrize(("n_steps", "length"), [(3, 50), (5, 40), (12, 100)])
def test_a_staircase_has_a_state_for_each_step(n_steps, length, noise):
    states = np.repeat(np.arange(n_steps), length)
    log = states + np.random.default_rng(0).normal(0, noise, len(states))
    segments = gs.StateFinder().fit(log).segments(log)
    assert segments.state.tolist() == list(range(n_steps))
    np.testing.assert_allclose(segments.start, length * np.arange(n_steps), atol=3)


@pytest.mark.parametrize("seed", range(3))
def test_a_step_in_red_noise_is_no_drift(seed):
    states = np.repeat([0, 1], [440, 560])
    noise = lfilter([0.44], [1, -0.9], np.random.default_rng(seed).normal(size=1000))
    assert agreement(states, gs.StateFinder().fit_predict(7 * states + noise)) > 0.9


@pytest.mark.parametrize("rise", [2, 3])
def test_a_weak_trend_in_noise_is_one_state_and_a_step_as_weak_is_two(rise):
    time, noise = np.linspace(0, 1, 2000), np.random.default_rng(rise).normal(size=2000)
    courses = time, 1 - np.exp(-4 * time), (time > 0.4) / 2
    assert [gs.StateFinder().fit(rise * each + noise).n_states_ for each in courses] == [1, 1, 2]


def test_a_drift_goes_on_between_the_stretches_of_a_sample(monkeypatch):
    monkeypatch.setattr(logs, "_SAMPLE_FRAMES", 2**14)
    log = np.random.default_rng(0).normal(size=100_000).cumsum()
    assert gs.StateFinder().fit(log).n_states_ == 1


@pytest.mark.parametrize("window", [Window("level", 1), Window("trace", 32), Window("pattern", 32)])
def test_of_a_column_that_drifts_a_map_sees_all_but_a_straight_line(window):
    time = np.arange(64.0)
    values, starts = np.c_[3 + time, np.sin(time)], np.array([0, 64])
    frames = Frames(values, starts, RobustScaling.fit(values[:, [1, 1]], starts), 0)
    rows = frames.features(window, frames.firsts(window))
    expected = rows.copy()
    expected[:, 0::2] *= np.equal(window.feature_kinds(2), "roughness")
    of_line = np.kron(line_projection(window, 2), np.diag([1, 0]))
    np.testing.assert_allclose(rows - rows @ of_line, expected, atol=1e-4)


def test_the_slow_mode_of_a_markov_chain_lasts_as_its_second_eigenvalue():
    rng, window = np.random.default_rng(0), Window("level", 1)
    states = (rng.random(20_000) < 0.05).cumsum() % 2
    nodes = 10 * states + rng.integers(10, size=len(states))
    modes = SlowModes.of([Trajectory(window, 20, nodes)], 1)
    assert modes.autocorrelations == pytest.approx([(0.9**2 + 0.9**3) / 2], abs=0.02)
    assert abs(np.corrcoef(modes.scores[:, 0], states)[0, 1]) > 0.99


def test_thirty_states():
    rng = np.random.default_rng(0)
    states = np.repeat(rng.integers(30, size=400), 100)
    log = 10 * rng.normal(size=(30, 4))[states] + rng.normal(size=(len(states), 4))
    finder = gs.StateFinder().fit(log)
    assert finder.n_states_ == 30
    assert agreement(states, finder.labels_) > 0.99
    assert finder.states_.traits.str.len().min() > 0


@pytest.mark.parametrize(
    ("n_stays", "length"), [(2, 2000), (6, 1000), (20, 500), (10, 200), (4, 500), (8, 5000)]
)
def test_two_sines_without_noise_take_turns(n_stays, length):
    states = np.repeat(np.arange(n_stays) % 2, length)
    log = np.sin(np.array([0.1, 0.3])[states] * np.arange(len(states)))
    assert agreement(states, gs.StateFinder().fit_predict(log)) > 0.9


@pytest.mark.parametrize("first", [10_000, 700_000])
def test_a_rare_state_in_a_long_log(first):
    states = np.zeros(1_500_000, int)
    states[first : first + 30_000] = 1
    log = 20 * states + np.random.default_rng(0).normal(size=len(states))
    assert agreement(states, gs.StateFinder().fit_predict(log)) > 0.99
