import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import is_outlier_detector
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import graphsom as gs
from graphsom.monitoring import logs
from tests.logs import archive_series, plant, plant_faults, plant_runs, pump_runs

FAULT = slice(1000, 1199)  # For `loc`, which takes the last row too.
NOISE = np.random.default_rng(5).normal(size=200)
# The column, what becomes of it, and the kinds that fit.
FAULTS = {
    "shifted": ("flow", lambda x: x + 3, ["level"]),
    "faintly shifted": ("flow", lambda x: x + 1.5, ["level"]),
    "against its partner": ("heat", lambda x: -x, ["correlation"]),
    "a triangle": ("cycle", lambda x: np.arcsin(x.clip(-1, 1)) / 1.5, ["shape", "more noise"]),
    "folded over": ("cycle", lambda x: 2 * np.abs(x) - 1, ["shape", "more noise"]),
    "noisier": ("cycle", lambda x: x + NOISE / 5, ["more noise"]),
    "quieter": ("flow", lambda x: x / 4, ["less noise"]),
    "frozen": ("current", lambda x: x.iloc[0], ["frozen"]),
    "gone": ("flow", lambda x: np.nan, ["missing"]),
    "a constant gone": ("valve", lambda x: np.nan, ["missing"]),
    "a constant changed": ("valve", lambda x: x + 0.001, ["level"]),
}


def broken(name, n_spare=0):
    log, (column, change, _) = plant(3000, 1, n_spare), FAULTS[name]
    log.loc[FAULT, column] = change(log.loc[FAULT, column])
    return log


def scores(detector, log):
    return np.concatenate(detector.novelty(log).frames)


def strongest(detector, log):
    return detector.alarms(log).sort_values("score").iloc[-1]


@pytest.fixture(scope="module")
def detector():
    return gs.AnomalyDetector().fit(plant(5000, 0))


def test_a_triangle_among_other_columns_scores_highest(detector):
    # Beside five other columns it is so faint that it alarms only after some training logs.
    assert 1000 <= scores(detector, broken("a triangle")).argmax() < 1200


@pytest.mark.parametrize("name", sorted(FAULTS.keys() - {"a triangle"}))
def test_a_fault_is_found_in_its_place_with_its_kind_and_column(detector, name):
    column, _, kinds = FAULTS[name]
    alarm = strongest(detector, broken(name))
    assert alarm.kind in kinds
    assert column in alarm["columns"]
    assert set(alarm["columns"]) <= {column, "current"}
    if alarm.score < 1.5:  # So faint a fault is above the level only now and then.
        assert 1000 <= alarm.start <= alarm.stop < 1200
    else:
        slack = 100 if alarm.score < 4 else 20
        assert (alarm.start, alarm.stop) == pytest.approx((1000, 1199), abs=slack)


@pytest.mark.parametrize("name", ["shifted", "against its partner", "noisier", "frozen", "gone"])
def test_one_bad_column_is_found_among_a_hundred(name):
    alarm = strongest(gs.AnomalyDetector(max_delay=200).fit(plant(4000, 0, 94)), broken(name, 94))
    assert FAULTS[name][0] in alarm["columns"]
    assert alarm.start < 1200 and alarm.stop > 1000  # noqa: PT018


@pytest.mark.parametrize("name", ["shifted", "quieter", "frozen", "gone", "a triangle"])
def test_a_column_by_itself(name):
    column = FAULTS[name][0]
    detector = gs.AnomalyDetector().fit(plant(5000, 0)[column].to_numpy())
    alarm = strongest(detector, broken(name)[column].to_numpy())
    assert alarm.kind in FAULTS[name][2]
    assert 900 < alarm.start < alarm.stop < 1300


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", ["shifted", "faintly shifted"])
def test_the_shift_of_a_lone_column_is_of_the_kind_level(name, seed):
    detector = gs.AnomalyDetector().fit(plant(5000, seed)[["flow"]])
    assert strongest(detector, broken(name)[["flow"]]).kind == "level"


def test_a_wrong_order_that_only_the_edges_show():
    # Each of the wrong steps has the size of a right one, and each level is a usual one.
    rng = np.random.default_rng(0)

    def visit(levels):
        return np.repeat(levels, 20) + rng.normal(0, 0.02, 20 * len(levels))

    usual = [0, 1, 3, 2]
    detector = gs.AnomalyDetector(max_delay=0).fit(visit(usual * 50))
    alarms = detector.alarms(visit([*usual, 0, 2, *usual]))
    assert alarms[["start", "kind"]].to_numpy().tolist() == [[100, "order"]]


@pytest.mark.parametrize("n_frames", [300, 2000, 5000])
def test_normal_data_seldom_alarms(n_frames):
    log = plant(10_000, 99)
    found = [scores(gs.AnomalyDetector().fit(plant(n_frames, seed)), log) for seed in range(4)]
    assert np.mean(np.greater(found, 1)) < (0.05 if n_frames < 1000 else 0.005)


@pytest.mark.parametrize("noise", [0.17, 0.2, 0.25, 0.35])
def test_a_coarse_sensor_may_flicker_but_not_move(noise):
    log = np.round(np.random.default_rng(0).normal(20, noise, 12_000))
    detector = gs.AnomalyDetector().fit(log[:6000])
    found = scores(detector, log[6000:])
    assert found.max() < 2
    assert np.mean(found > 1) < 0.01
    log[9000:9100] += 1
    assert scores(detector, log[6000:])[3010:3090].min() > 2


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_switch_between_noisy_states_is_no_wrong_order(seed):
    rng = np.random.default_rng(seed)
    is_on = np.repeat(np.arange(100) % 2, rng.integers(50, 400, 100))[:12_000]
    log = 5 * is_on + rng.normal(0, 0.1, len(is_on))
    assert "order" not in set(gs.AnomalyDetector().fit(log[:6000]).alarms(log[6000:]).kind)


def test_an_offset_within_the_daily_range_is_a_level_and_not_noise():
    days = np.arange(288 * 30) / 288
    log = 20 + 5 * np.sin(2 * np.pi * days) + np.random.default_rng(0).normal(0, 0.3, len(days))
    log[(days >= 24.5) & (days < 24.75)] += 4
    detector = gs.AnomalyDetector().fit(log[days < 20])
    assert set(detector.alarms(log[days >= 20]).kind) == {"level"}


def warming(seed):
    """Two temperatures that rise together all through the log, and a steady flow."""
    rng = np.random.default_rng(seed)
    heat, noise = rng.normal(0.01, 0.05, 3000).cumsum(), rng.normal(0, 0.05, (3, 3000))
    return pd.DataFrame({"case": heat + noise[0], "oil": 2 * heat + noise[1], "flow": noise[2]})


@pytest.mark.parametrize("seed", range(3))
def test_a_column_that_drifted_in_training_may_drift_on(seed):
    log = warming(seed)
    assert np.mean(scores(gs.AnomalyDetector().fit(log[:2000]), log[2000:2700]) > 1) < 0.01


@pytest.mark.parametrize(
    ("columns", "change"),
    [
        ("flow", 0.25),
        ("oil", np.linspace(0, 10, 1000)),  # Within the drift, but away from its partner.
        (["case", "oil"], [2, 4]),  # A jump.
        (["case", "oil"], np.linspace([0, 0], [150, 300], 1000)),  # A runaway.
    ],
)
def test_drift_hides_no_fault(columns, change):
    log = warming(0)
    log.loc[2000:, columns] += change
    alarm = strongest(gs.AnomalyDetector().fit(log[:1500]), log[1500:])
    assert alarm.start > 400
    assert alarm.score > 1.5
    assert alarm["columns"][0] in np.atleast_1d(columns)


@pytest.mark.parametrize("n_days", [1.8, 2, 2.5, 3])
def test_a_few_days_of_a_daily_cycle_are_no_drift(n_days):
    days = np.arange(1440 * (n_days + 1)) / 1440
    log = np.sin(2 * np.pi * days) + np.random.default_rng(0).normal(0, 0.03, len(days))
    detector = gs.AnomalyDetector().fit(log[:-1440])
    assert np.mean(scores(detector, log[-1440:]) > 1) < 0.01
    assert scores(detector, log[-1440:] + np.linspace(0, 3, 1440))[-200:].min() > 1


@pytest.mark.parametrize("stay", [170, 1100])
def test_a_shift_is_judged_by_the_noise_within_a_mode(stay):
    log = np.random.default_rng(0).normal(size=(4000, 4))
    log[:, 0] += 20 * (np.arange(4000) // stay % 2)
    detector = gs.AnomalyDetector().fit(log[:2000])
    log[2500:2800, 0] += 6
    found = scores(detector, log[2000:]) > 1
    assert found[540:760].mean() > 0.9
    assert np.delete(found, slice(450, 850)).mean() < 0.01


def test_a_fault_too_faint_for_most_frames_shows_by_lasting():
    found = np.zeros((5, 3000), bool)
    for seed in range(5):
        normal, log = np.random.default_rng(seed).normal(size=(2, 3000, 40))
        log[1000:1300] *= 1.3
        found[seed] = scores(gs.AnomalyDetector(max_delay=50).fit(normal), log) > 1
    assert found[:, 1000:1300].mean() > 0.9
    assert not np.delete(found, slice(980, 1320), axis=1).any()


def test_a_spike_makes_a_short_alarm(detector):
    log = plant(3000, 1)
    log.loc[1000, "flow"] = 1000
    alarm = strongest(detector, log)
    assert 995 <= alarm.start <= 1000 <= alarm.stop <= 1005


@pytest.mark.parametrize("period", [30, 55, 80, 105])
def test_an_offset_with_sharp_ends_is_one_alarm_and_not_two_spikes(period):
    log = np.sin(np.arange(9000) * 2 * np.pi / period)
    log += np.random.default_rng(period).normal(0, 0.05, len(log))
    log[7000:7400] += 1
    alarms = gs.AnomalyDetector().fit(log[:6000]).alarms(log[6000:])
    np.testing.assert_allclose(alarms[["start", "stop"]], [[1000, 1399]], atol=20)


def test_a_few_empty_cells_are_no_alarm(detector):
    log = plant(3000, 1)
    found = scores(detector, log.mask(np.random.default_rng(0).random(log.shape) < 0.02))
    assert np.isfinite(found).all()
    assert np.mean(found > 1) < 0.005


def test_absent_values_do_not_make_a_score_low(detector):
    log = broken("shifted")
    log.loc[1100:1199] = np.nan
    log.loc[:49] = np.nan
    found = scores(detector, log)
    assert np.isfinite(found).all()
    assert min(found[1100:1195].min(), found[:45].min()) > 1


def test_sensors_that_report_at_their_own_rates():
    def thinned(log):
        return log.assign(flow=log.flow.where(log.index % 10 == 0), heat=log.heat[::2])

    detector = gs.AnomalyDetector().fit(thinned(plant(5000, 0)))
    assert np.mean(scores(detector, thinned(plant(3000, 1))) > 1) < 0.01
    assert strongest(detector, thinned(broken("gone")))["columns"] == ["flow"]


def test_anomalies_in_the_training_data_hide_none_later():
    log = plant(5000, 0)
    log.loc[700, "flow"] = 1e6
    log.loc[1900:1950, "flow"] += 3
    log.loc[3000:3040, "current"] = log.current[3000]
    log.loc[4500:4549, "cycle"] += NOISE[:50] / 3
    detector = gs.AnomalyDetector().fit(log)
    for name in ("shifted", "against its partner", "noisier", "quieter", "frozen"):
        assert np.mean(scores(detector, broken(name))[1000:1200] > 1) > 0.6, name


def test_units_change_nothing(detector):
    def converted(log):
        return log * [1e-9, -1e6, 1.8, 1, 1e12, 0.3] + [0, 0, 32, 1e4, 0, -7]

    log = broken("a constant changed")
    found = scores(gs.AnomalyDetector().fit(converted(plant(5000, 0))), converted(log))
    assert np.median(np.abs(found - scores(detector, log))) < 0.03
    assert np.mean((found > 1) != (scores(detector, log) > 1)) < 0.005


def test_a_log_that_never_changes_alarms_at_any_change():
    detector = gs.AnomalyDetector().fit(np.zeros((500, 2)))
    log = np.zeros((300, 2))
    assert not scores(detector, log).any()
    log[100:110, 1] = 1e-20
    assert detector.alarms(log)["columns"].tolist() == [["x1"]]


def test_sequences_shorter_than_the_windows(detector):
    log = broken("shifted").to_numpy()
    parts = [log[:1], log[1:4], log[1050:1070], log[2000:2700]]
    together = detector.novelty(parts).frames
    assert np.median(together[2]) > 1 > together[0][0]
    for part, found in zip(parts, together, strict=True):
        np.testing.assert_allclose(detector.novelty([part]).frames[0], found, rtol=1e-3, atol=1e-5)


def test_training_on_many_short_sequences():
    detector = gs.AnomalyDetector().fit(np.split(plant(4000, 0).to_numpy(), 200))
    assert max(int(name.split()[1]) for name in detector.maps_) == 8
    means = detector.novelty(np.split(broken("noisier").to_numpy(), 150)).sequences
    assert sorted(np.argsort(means)[-10:]) == list(range(50, 60))


def test_a_long_log_is_scored_in_chunks_as_it_would_be_whole(detector, monkeypatch):
    log = plant(14_000, 2)
    log.loc[2000:9000, "heat"] = np.nan
    log.loc[4090:4097, "cycle"] = np.nan
    whole, alarms = scores(detector, log), detector.alarms(log)
    monkeypatch.setattr(logs, "_CHUNK_FRAMES", 1)
    np.testing.assert_allclose(scores(detector, log), whole, rtol=1e-3, atol=1e-5)
    pd.testing.assert_frame_equal(detector.alarms(log), alarms, rtol=1e-3)


def test_a_long_log_is_sampled_from_end_to_end(monkeypatch):
    monkeypatch.setattr(logs, "_SAMPLE_FRAMES", 8192)
    log = plant(40_000, 0)
    log.loc[34_000:, "flow"] += 10
    later = plant(2000, 1).assign(flow=lambda log: log.flow + 10)
    assert np.mean(scores(gs.AnomalyDetector().fit(log), later) > 1) < 0.02


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_alarms_have_the_times_and_sequences_of_the_log(zone):
    def timed(log):
        clock = pd.date_range("2024-03-01", periods=len(log), freq="min", tz=zone)
        return log.assign(at=clock, run=np.where(log.index < 500, "a", "b"))

    detector = gs.AnomalyDetector().fit(gs.read_sequences(timed(plant(3000, 0)), "run", "at"))
    log = timed(broken("gone"))
    for table in (log, log[::-1], dd.from_pandas(log, npartitions=3)):
        alarm = strongest(detector, table)
        assert (alarm.sequence, alarm.start, alarm.stop) == ("b", *log["at"][[1000, 1199]])


def test_times_from_text_from_an_index_and_from_nothing(detector):
    log, clock = broken("gone"), pd.date_range("2024-03-20", periods=3000, freq="min")
    assert strongest(detector, log.set_index(clock)).start == clock[1000]
    spelled = log.assign(day=clock.strftime("%d.%m.%Y"), hour=clock.strftime("%H:%M"))
    assert strongest(detector, detector.read(spelled, order=["day", "hour"])).start == clock[1000]
    second = strongest(detector, [log[:700], log[700:]])
    assert (second.sequence, second.start) == (1, 300)


def test_no_alarm_is_an_empty_table(detector):
    alarms = detector.alarms(plant(300, 0))
    assert list(alarms) == ["sequence", "start", "stop", "score", "kind", "columns"]
    assert alarms.empty


def test_the_alarms_hold_every_frame_above_one(detector):
    log = broken("faintly shifted")
    found, inside = scores(detector, log), np.zeros(3000, bool)
    for alarm in detector.alarms(log).itertuples():
        inside[alarm.start : alarm.stop + 1] = True
        assert min(found[[alarm.start, alarm.stop]]) > 1
        assert alarm.score == found[alarm.start : alarm.stop + 1].max()
    assert found[~inside].max() <= 1 < found.max()


@pytest.mark.parametrize("share", [0, 0.01, 0.2])
def test_calibration_gives_the_share_of_false_alarms(share):
    log = plant(4000, 7)
    detector = gs.AnomalyDetector().fit(plant(1000, 0)).calibrate(log, share)
    assert share - 0.001 <= np.mean(scores(detector, log) > 1) <= share
    assert scores(detector, log).max() > 0.999


def test_what_cannot_work_says_why(detector):
    with pytest.raises(gs.InputError, match=r"has 60 frames .* at least 100"):
        gs.AnomalyDetector().fit(plant(60, 0))
    with pytest.raises(gs.InputError, match="'flow' has no values"):
        gs.AnomalyDetector().fit(plant(600, 0).assign(flow=np.nan))
    with pytest.raises(gs.InputError, match="at most 1,000"):
        gs.AnomalyDetector().fit(np.ones((200, 1001)))
    with pytest.raises(
        gs.InputError, match=r"500 frames, and false_alarms=0.001 takes at least 1,000"
    ):
        detector.calibrate(plant(500, 1), 0.001)
    with pytest.raises(gs.InputError, match="no column 'heat'"):
        detector.alarms(plant(500, 1).drop(columns="heat"))
    with pytest.raises(gs.InputError, match="2 columns, and 6 are expected"):
        detector.novelty(np.ones((500, 2)))
    with pytest.raises(NotFittedError):
        gs.AnomalyDetector().stream()


@pytest.mark.parametrize("lengths", [[100], [1] * 100, [3] * 40, [90, 5, 5], [5] * 30 + [700]])
def test_the_least_data_will_do(lengths):
    log = plant(sum(lengths), 0).to_numpy()
    detector = gs.AnomalyDetector().fit(np.split(log, np.cumsum(lengths)[:-1]))
    assert scores(detector, log + 50).min() > 1


def test_the_pump(shared_data):
    found = [
        (truth, scores(gs.AnomalyDetector().fit(normal), run))
        for normal, [run], [truth] in pump_runs(shared_data)
    ]
    assert np.mean([roc_auc_score(*each) for each in found]) > 0.85
    truths, alarms = np.hstack(found) > [[0], [1]]
    assert alarms[~truths].mean() < 0.15
    assert alarms[truths].mean() > 0.65


def test_the_chemical_plant(shared_data):
    runs, (_, faulty, truths) = plant_runs(shared_data), plant_faults(shared_data)
    detector = gs.AnomalyDetector().fit(runs["train"])
    assert np.mean(scores(detector, runs["normal"]) > 1) <= 0.05
    for fault in ("fault04", "fault11", "fault14"):
        assert strongest(detector, runs[fault])["columns"][0] == "xmv10"
    found = detector.calibrate(runs["normal"], 0.01).novelty(faulty).frames
    assert np.mean([*map(roc_auc_score, truths, found)]) > 0.93
    assert np.mean([each[160:] > 1 for each in found]) > 0.82


def test_the_shorter_series_of_the_archive(shared_data):
    found = [
        scores(gs.AnomalyDetector().fit(normal), rest).argmax() in place
        for normal, rest, place in archive_series(shared_data)
        if len(rest) < 10_000
    ]
    assert len(found) > 40
    assert np.mean(found) > 0.85


def test_two_blatant_faults_in_training_are_not_learned():
    log = np.random.default_rng(0).normal(size=10_000)
    log[1000:1100] += 20
    log[3000:3100] += 20
    for alarms in (gs.AnomalyDetector().fit(log).alarms(log), gs.AnomalyDetector().scan(log)):
        np.testing.assert_allclose(alarms[["start", "stop"]], [[1000, 1099], [3000, 3099]], atol=20)


@pytest.mark.parametrize("n_frames", [300, 1000, 4000])
def test_a_scan_seldom_alarms_on_noise_and_finds_a_brief_fault_in_it(n_frames):
    logs = np.random.default_rng(n_frames).normal(size=(20, n_frames, 2))
    assert sum(not gs.AnomalyDetector().scan(log).empty for log in logs) <= 2
    logs[:, 100:110, 0] += 10
    for log in logs[:5]:
        assert gs.AnomalyDetector().scan(log).start.between(80, 101).any()


def test_an_error_code_in_training_is_as_a_missing_value():
    normal, log = np.random.default_rng(0).normal(size=(2, 7200, 3))
    log[3000:3200, 1] += 20
    is_code = (np.arange(7200) % 500 == 250)[:, None]
    coded, blank = (gs.AnomalyDetector().fit(np.where(is_code, x, normal)) for x in (-9999, np.nan))
    np.testing.assert_array_equal(found := scores(coded, log), scores(blank, log))
    assert found[3000:3200].min() > 1 > np.delete(found, slice(2950, 3250)).max()


def test_a_fault_raises_no_second_alarm_at_the_end_of_a_short_log():
    noise = np.random.default_rng(0).normal(size=8500)
    noise[8100:8220] += 10
    alarms = gs.AnomalyDetector().fit(noise[:8000]).alarms(noise[8000:])
    np.testing.assert_allclose(alarms[["start", "stop"]], [[100, 219]], atol=20)


@pytest.mark.parametrize(("n_machines", "odd"), [(24, 0), (24, 10), (24, 23), (5, 2), (60, 7)])
def test_the_odd_machine_of_a_fleet_comes_first_wherever_it_stands(n_machines, odd):
    fleet = np.random.default_rng(odd).normal(size=(n_machines, 2000, 3))
    fleet[odd, :, 1] += 5
    detector = gs.AnomalyDetector()
    alarms = detector.scan(list(fleet))
    assert set(alarms.sequence) == {odd} == {detector.sequences_.index[0]}
    assert detector.sequences_.share.iloc[0] > 0.95
    np.testing.assert_array_equal(detector.scores_, scores(detector, list(fleet)))
    if n_machines > 20:
        assert set(detector.fit(list(fleet)).alarms(list(fleet)).sequence) == {odd}
        assert not hasattr(detector, "scores_")


def test_a_mode_at_the_end_of_training_is_learned_and_not_blamed():
    def pump(n_frames, vibration, seed):
        noise = np.random.default_rng(seed).normal(size=(4, n_frames))
        load = np.sin(np.arange(n_frames) / 30) + noise[0] / 10
        columns = {"flow": 80 + 20 * load + noise[1], "current": 5 + load + 0.03 * noise[2]}
        return pd.DataFrame(columns).assign(vibration=vibration + noise[3] / 100)

    detector = gs.AnomalyDetector().fit(pump(23_000, np.repeat([0.2, 0.14], [20_000, 3000]), 0))
    log = pump(3000, 0.14, 1)
    log.loc[FAULT, "current"] += 0.4
    [blamed] = detector.alarms(log)["columns"]
    assert "current" in blamed and "vibration" not in blamed  # noqa: PT018


@pytest.mark.parametrize("n_frames", [1, 5, 300])
def test_a_status_that_was_never_seen_is_named(n_frames):
    def with_status(log):
        return log.assign(status=np.where(log.index // 100 % 2, "RUN", "IDLE"))

    columns = ["flow", "heat", "status"]
    detector = gs.AnomalyDetector().fit(
        gs.read_sequences(with_status(plant(5000, 0)), columns=columns)
    )
    log = with_status(plant(3000, 1))
    log.loc[1000 : 999 + n_frames, "status"] = "TRIPPED"
    log.loc[2150:2160, "status"] = " run"
    for data in (log, gs.read_sequences(log[:2100], columns=columns)):
        [alarm] = detector.alarms(data).itertuples()
        assert (alarm.kind, alarm.columns) == ("new", ["status=TRIPPED"])
        assert (alarm.start, alarm.stop) == pytest.approx((1000, 999 + n_frames), abs=20)
    live = detector.stream()
    found = [*(live.push(log[at : at + 700]) for at in range(0, 3000, 700)), live.finish()]
    np.testing.assert_allclose(np.concatenate(found), scores(detector, log), 2e-3, 1e-4)


@pytest.mark.parametrize(
    "meter",
    [
        np.cumsum,
        lambda use: 1e5 - use.cumsum(),
        lambda use: use.cumsum() % 1024,
        lambda use: pd.Series(use).groupby(np.arange(len(use)) // 1440).cumsum(),
        lambda use: np.where(np.arange(len(use)) % 15, np.nan, use.cumsum()),
    ],
    ids=["rising", "falling", "wrapping", "reset daily", "seldom read"],
)
def test_a_counter_is_watched_through_its_increments(meter):
    n_false = 0
    for seed in range(5):
        use = np.random.default_rng(seed).gamma(20, 0.05, 12_000)
        detector = gs.AnomalyDetector().fit(np.asarray(meter(use))[:8000])
        n_false += len(detector.alarms(np.asarray(meter(use))[8000:]))
        use[9000:9200] = 0
        alarm = strongest(detector, np.asarray(meter(use))[8000:])
        assert (alarm.start, alarm.stop) == pytest.approx((1000, 1199), abs=100)
    assert n_false <= 1


def test_a_falling_level_may_not_drop_to_nothing():
    level = 5000 - np.random.default_rng(0).gamma(20, 0.02, 9000).cumsum()
    level[8500:] = 0
    assert strongest(gs.AnomalyDetector().fit(level[:6000]), level[6000:]).start == pytest.approx(
        2500, abs=20
    )


def by_the_minute(log, first="2024-03-04"):
    return log.set_index(pd.date_range(first, periods=len(log), freq="min"))


def test_a_gap_in_the_rows_is_an_alarm_unless_training_had_such_gaps():
    normal, log = by_the_minute(plant(5000, 0)), by_the_minute(plant(5000, 1))
    holed = log.drop(log.index[2000:3440]).drop(log.index[500:502])
    [alarm] = gs.AnomalyDetector().fit(normal).alarms(holed).itertuples()
    assert alarm.kind == "missing"
    assert abs(
        pd.to_timedelta([alarm.start - log.index[1999], alarm.stop - log.index[3440]])
    ).max() < pd.Timedelta("20min")
    by_day = by_the_minute(plant(43_200, 0)).between_time("8:00", "17:00")
    assert gs.AnomalyDetector().fit(by_day[:"2024-03-28"]).alarms(by_day["2024-03-29":]).empty


def test_uneven_readings_are_put_on_an_even_clock():
    def readings(pauses, seed):
        seconds = pauses.cumsum()
        values = np.sin(seconds / 20) + np.random.default_rng(seed).normal(0, 0.02, len(seconds))
        return gs.read_sequences(pd.DataFrame({"second": seconds, "x": values}), order="second")

    rng = np.random.default_rng(0)
    detector = gs.AnomalyDetector().fit(readings(rng.uniform(0.7, 1.3, 6000), 0))
    slower = rng.uniform(0.7, 1.3, 3000)
    slower[1000:2000:4] += 2
    assert "level" not in set(detector.alarms(readings(slower, 1)).kind)
    assert (
        scores(detector, readings(slower, 1)).max()
        < 0.5 * scores(detector, readings(slower, 1)[0]).max()
    )


def test_a_clock_that_runs_backwards_is_an_error_that_names_the_row():
    log = by_the_minute(plant(3000, 0))
    detector = gs.AnomalyDetector().fit(log)
    with pytest.raises(gs.InputError, match="row 1000"):
        detector.alarms(pd.concat([log[2000:], log[:2000]]))
    live = detector.stream()
    live.push(log[100:200])
    with pytest.raises(gs.InputError, match="row 0, 2024-03-04 00:00:00, is before"):
        live.push(log[:100])


@pytest.mark.parametrize("zone", [None, "Europe/Oslo"])
def test_a_weekend_day_on_a_tuesday_is_an_alarm_of_the_kind_time(zone):
    clock = pd.date_range("2024-02-05", "2024-04-30", freq="30min", tz=zone)
    is_open = (clock.dayofweek < 5) & (clock.hour >= 8) & (clock.hour < 17)
    log = pd.DataFrame(
        {"load": is_open + np.random.default_rng(0).normal(0, 0.05, len(clock))}, clock
    )
    detector = gs.AnomalyDetector().fit(log[:"2024-03-24"])
    assert detector.alarms(log["2024-03-25":]).empty
    log.loc["2024-04-16"] = log.loc["2024-04-14"].to_numpy()
    [alarm] = detector.alarms(log["2024-03-25":]).itertuples()
    assert (alarm.kind, alarm.start.day, alarm.stop.day) == ("time", 16, 16)


def test_the_taxis(shared_data):
    table = pd.read_csv(shared_data / "anomalies/taxi.csv", index_col="timestamp", parse_dates=True)
    log, rest = table[["value"]].copy(), slice("2014-10-20", None)
    detector = gs.AnomalyDetector().fit(log[:"2014-10-19"])
    windows = (table.anomaly.diff() > 0).cumsum() * table.anomaly
    met = [
        windows[each.start : each.stop].max() for each in detector.alarms(log[rest]).itertuples()
    ]
    assert set(met) >= {1, 2, 3, 4, 5}
    assert met.count(0) <= 3
    log.loc["2014-11-11"] = log.loc["2014-11-09"].to_numpy()
    assert "time" in set(detector.alarms(log["2014-11-08":"2014-11-14"]).kind)


def test_it_is_an_outlier_detector_in_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), gs.AnomalyDetector()).fit(plant(5000, 0))
    log = broken("shifted")
    found = scores(pipeline[-1], pipeline[0].transform(log))
    assert is_outlier_detector(pipeline[-1])
    np.testing.assert_array_equal(pipeline.predict(log), np.where(found > 1, -1, 1))
    np.testing.assert_allclose(pipeline.score_samples(log), -found)
    np.testing.assert_allclose(pipeline.decision_function(log), -found - pipeline[-1].offset_)
    assert set(pipeline.predict(log)[1020:1180]) == {-1}


@given(st.integers(0, 9999), st.lists(st.integers(1, 400), max_size=6), st.booleans())
def test_a_score_is_never_nan_and_scans_agree_with_their_alarms(seed, lengths, is_timed):
    rng, lengths = np.random.default_rng(seed), [*lengths, 150]
    n_rows, noise = sum(lengths), rng.choice([0, 1e-9, 1, 1e9], 3)
    values = noise * rng.standard_t(2, (n_rows, 3)) + (rng.random((n_rows, 3)) < [0, 0.01, 0.5])
    values[:, 2] = values[:, 2].cumsum() if seed % 2 else values[:, 2]
    log = pd.DataFrame(values, columns=list("abc")).mask(rng.random(values.shape) < seed % 3 / 10)
    log = log.assign(run=np.repeat(range(len(lengths)), lengths))
    log["at"] = pd.to_datetime(rng.exponential(9e3, n_rows).cumsum(), unit="s")
    data = gs.read_sequences(log, "run", "at" if is_timed else None, list("abc"))
    detector = gs.AnomalyDetector()
    alarms = detector.scan(data)
    assert np.isfinite(detector.scores_).all()
    assert alarms.score.max() == detector.scores_.max() or alarms.empty
    assert np.isfinite(scores(detector.fit(data), data)).all()
