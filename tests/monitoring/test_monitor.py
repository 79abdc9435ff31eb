from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import graphsom as gs
from graphsom.cli.demo import machine_log
from graphsom.store.packing import pack
from graphsom.store.unpacking import unpack
from tests.logs import plant, water_works

COLUMNS = ["sequence", "start", "stop", "kind", "columns"]


@cache
def detector(max_delay=None):
    return gs.AnomalyDetector(max_delay=max_delay).fit(plant(6000, 0))


def timed(log, pauses=1.0, zone=None):
    minutes = np.broadcast_to(pauses, len(log)).cumsum()
    times = pd.Timestamp("2024-03-30", tz=zone) + pd.to_timedelta(minutes, "min")
    return log.assign(at=times, meter=log.heat.abs().cumsum())


@cache
def timed_detector(max_delay=None):
    log = gs.read_sequences(timed(plant(6000, 0)), order="at")
    return gs.AnomalyDetector(max_delay=max_delay).fit(log)


def spoil(log, fault, first, length):
    span, log = slice(first, first + length - 1), log.copy()
    steps = np.arange(len(log.loc[span]))
    column, values = {
        "spike": ("cycle", log.cycle.loc[span] + 30 * (steps < 3)),
        "shift": ("heat", log.heat.loc[span] + 15),
        "drop": ("heat", log.heat.loc[span] - 15),
        "apart": ("current", log.current.loc[span] + 0.8),
        "noise": (
            "cycle",
            log.cycle.loc[span] + 0.4 * np.random.default_rng(first).normal(size=len(steps)),
        ),
        "shape": ("cycle", np.sin(steps / 3)),
        "frozen": ("flow", log.flow[first]),
        "missing": ("gauge", np.nan),
        "flow": ("flow", log.flow.loc[span] + 12),
    }[fault]
    log.loc[span, column] = values
    return log


FAULTS = ["spike", "shift", "drop", "apart", "noise", "shape", "frozen", "missing", "flow"]


def faulty_log(n_frames, rng):
    log = plant(n_frames, int(rng.integers(1, 1000)))
    for fault in rng.choice(FAULTS, 6):
        log = spoil(log, fault, rng.integers(n_frames), rng.choice([2, 7, 40, 300, 2000]))
    return log


def in_portions(live, log, rng, count=12):
    cuts = [0, *np.sort(rng.integers(len(log), size=count)), len(log)]
    return pd.concat([*(live.push(log[slice(*ends)]) for ends in pairwise(cuts)), live.finish()])


def assert_same_alarms(found, expected):
    assert found[COLUMNS].values.tolist() == expected[COLUMNS].values.tolist()
    np.testing.assert_allclose(found.score, expected.score, 2e-3)


def assert_each_id_opens_once_and_closes_once(events, alarms):
    told = events[events.event.isin(["open", "update", "close"])]
    for _, own in told.groupby("id"):
        assert [*own.event] == ["open", *["update"] * (len(own) - 2), "close"]
    closed = told[told.event == "close"].sort_values("id")
    assert [*closed.id] == [*range(1, len(alarms) + 1)]
    assert_same_alarms(closed, alarms.sort_values("id"))


@settings(max_examples=15)
@given(st.sampled_from([0, 7, 50, None]), st.integers(1, 4000), st.integers(0, 10_000))
def test_closed_alarms_are_those_of_the_whole_log_however_it_is_portioned(delay, n_frames, seed):
    log, live = (
        faulty_log(n_frames, rng := np.random.default_rng(seed)),
        gs.Monitor(detector(delay)),
    )
    events = in_portions(live, log, rng, 30)
    assert_same_alarms(live.alarms, detector(delay).alarms(log))
    assert_each_id_opens_once_and_closes_once(events, live.alarms)


@settings(max_examples=10)
@given(st.sampled_from([30, None]), st.sampled_from([None, "Europe/Rome"]), st.integers(0, 10_000))
def test_also_with_gaps_an_uneven_clock_and_a_counter(delay, zone, seed):
    rng, live = np.random.default_rng(seed), gs.Monitor(timed_detector(delay))
    pauses = rng.choice([1, 0.3, 2, 90], 3000, p=[0.96, 0.02, 0.019, 0.001])
    log = timed(faulty_log(3000, rng), pauses, zone)
    events = in_portions(live, log, rng)
    assert_same_alarms(live.alarms, timed_detector(delay).alarms(log))
    assert_each_id_opens_once_and_closes_once(events, live.alarms)


@pytest.mark.parametrize("first", range(1000, 1004))
@pytest.mark.parametrize("is_timed", [False, True])
def test_a_gross_fault_opens_within_five_frames(first, is_timed):
    log = spoil(plant(1010, 1), "shift", first, 10)
    log, live = (
        (timed(log), gs.Monitor(timed_detector())) if is_timed else (log, gs.Monitor(detector()))
    )
    assert live.push(log[:990]).empty
    frames = enumerate(log[990:].to_dict("records"), 990)
    at, events = next((at, found) for at, frame in frames if len(found := live.push(frame)))
    assert first <= at < first + 5
    assert (events.event[0], events.start[0]) == ("open", log["at"][first] if is_timed else first)
    assert "heat" in events["columns"][0]
    assert live.alarms.closed.tolist() == [False]


def test_a_frozen_sensor_is_one_alarm_that_opens_soon_and_is_seldom_updated():
    log, live = spoil(plant(1900, 1), "frozen", 300, 600), gs.Monitor(detector())
    events = pd.concat({at: live.push(frame) for at, frame in enumerate(log.values.tolist())})
    assert (events.event.iloc[-1], {*events.id}) == ("close", {1})
    assert events.index[0][0] < 300 + 48
    assert len(events) < 10
    assert_same_alarms(live.alarms, detector().alarms(log))


def test_a_standing_alarm_hides_none_on_another_sensor():
    log = spoil(spoil(plant(4000, 1), "shift", 500, 3500), "flow", 2500, 40)
    live = gs.Monitor(detector())
    live.push(log[:2500])
    assert live.push(log[2500:2505])[["event", "id", "columns"]].values.tolist()[-1] == [
        "open",
        2,
        ["flow"],
    ]
    alarms = detector().alarms(log)
    assert alarms["columns"].tolist() == [["heat"], ["flow"]]
    np.testing.assert_allclose(alarms[["start", "stop"]], [[500, 3999], [2500, 2539]], atol=2)


@pytest.mark.parametrize("how", ["trained", "column", "name"])
def test_machines_are_kept_apart(how):
    logs = {
        name: timed(faulty_log(1500, np.random.default_rng(at))) for at, name in enumerate("ab")
    }
    fleet = pd.concat(log.assign(unit=name) for name, log in logs.items()).sort_values(
        ["at", "unit"]
    )
    fitted = timed_detector(50)
    if how == "trained":
        normal = gs.read_sequences(timed(plant(6000, 0)).assign(unit="n"), "unit", "at")
        fitted = gs.AnomalyDetector(max_delay=50).fit(normal)
    live, column = gs.Monitor(fitted), "unit" if how == "column" else None
    for frame in fleet[:100].to_dict("records"):
        live.push(frame, frame.pop("unit") if how == "name" else column)
    for name, log in logs.items() if how == "name" else ():
        live.push(log[50:], name)
    live.push(fleet[100:][: 0 if how == "name" else None], column)
    live.finish()
    assert {*live.alarms.sequence} == {"a", "b"}
    assert_same_alarms(
        live.alarms, fitted.alarms(gs.read_sequences(fleet, "unit", "at", fitted.column_names))
    )


def test_a_gap_beyond_max_gap_starts_a_new_sequence():
    fitted = gs.AnomalyDetector(max_delay=50)
    fitted.fit(gs.read_sequences(timed(plant(3000, 0)), order="at", max_gap="30min"))
    log = timed(spoil(plant(900, 1), "shift", 700, 20), 1 + 99 * (np.arange(900) == 400))
    in_portions(live := gs.Monitor(fitted), log, np.random.default_rng(0))
    assert live.alarms.start.tolist() == fitted.alarms(log).start.tolist() == [log["at"][700]]


def test_frames_that_were_seen_are_passed_over_with_a_warning():
    log, live = timed(spoil(plant(1500, 1), "shift", 700, 20)), gs.Monitor(timed_detector(50))
    live.push(log[:710])
    with pytest.warns(UserWarning, match="passing over 710 frames"):
        live.push(log)
    assert_same_alarms(live.alarms, timed_detector(50).alarms(log))


@pytest.mark.parametrize("size", [1, 7, 400])
@pytest.mark.parametrize("wrong", [[300], [300, 301], [*range(300, 360)]])
def test_time_stamps_that_run_ahead_lose_no_later_frame(wrong, size):
    log, live = timed(spoil(plant(800, 1), "shift", 700, 20)), gs.Monitor(timed_detector(50))
    log.loc[wrong, "at"] += pd.Timedelta("9000D")
    live.push(log[:290])
    with pytest.warns(UserWarning, match="the clock has gone back from 2048"):  # noqa: PT031
        for first in range(290, 400, size):
            live.push(log[first : min(first + size, 400)])
        live = unpack(pack(live), {}, True)
        live.push(log[400:])
    assert live.history()[2].frames.tolist() == [800]
    assert live.alarms.iloc[-1][["start", "kind"]].tolist() == [log["at"][700], "level"]


def test_frames_that_come_long_after_their_gap_do_not_set_the_clock_back():
    log, live = timed(plant(600, 1)), gs.Monitor(timed_detector(50))
    live.push(log[:500].drop(range(100, 150)))
    with pytest.warns(UserWarning, match="passing over 50 frames"):
        live.push(log[100:150])
    live.push(log[500:])
    assert live.alarms.stop.tolist() == [log["at"][150]]


def test_a_gap_is_saved_and_a_log_that_comes_again_does_not_fill_it(tmp_path):
    log, live = timed(plant(500, 1)).drop(range(200, 300)), gs.Monitor(timed_detector(50))
    live.push(log[:200]), live.push(log[200:])
    with pytest.warns(UserWarning, match="passing over 400 frames"):
        live.push(log)
    with gs.open_store(tmp_path) as store:
        store.save("live", live)
        gaps = store.table("live", "gaps").to_pandas()
    assert gaps.values.tolist() == [[0, log["at"][199], log["at"][300]]]


@pytest.mark.parametrize("adapt", [None, 300])
def test_restarts_at_random_frames_change_nothing(adapt):
    log, whole = (
        faulty_log(4000, rng := np.random.default_rng(3)),
        gs.Monitor(detector(7), adapt=adapt),
    )
    whole.push(log), whole.finish()
    live, events = gs.Monitor(detector(7), adapt=adapt), []
    for portion in np.split(log.to_numpy(), np.sort(rng.integers(len(log), size=99))):
        events.append(live.push(portion))
        live = unpack(pack(live), {}, True)
    assert_each_id_opens_once_and_closes_once(pd.concat([*events, live.finish()]), live.alarms)
    assert len(whole.alarms) > 2
    assert_same_alarms(live.alarms, whole.alarms)


def test_refused_frames_change_nothing():
    log, live = timed(plant(50, 1)), gs.Monitor(timed_detector(50))
    live.push(log[:20])
    frame = log.iloc[20].to_dict()
    for wrong, cause in [
        (log[20:].drop(columns="flow"), "no column 'flow'"),
        (frame | {"flow": np.inf}, "flow"),
        (frame | {"flow": "high"}, "flow"),
        (frame | {"at": None}, "at"),
        (frame | {"at": frame["at"].tz_localize("UTC")}, "with a zone.*without a zone"),
        ([1.0, 2.0], "2 columns, and 7"),
    ]:
        with pytest.raises(gs.InputError, match=cause):
            live.push(wrong)
    assert live.history()[2].frames.tolist() == [20]


def test_wrong_settings_and_names_are_named():
    for make, cause in [
        (lambda: gs.Monitor("pump"), "detector must be"),
        (lambda: gs.Monitor(detector(7), adapt="7D"), "had no times"),
        (lambda: gs.Monitor(timed_detector(50), adapt="soon"), "a duration such as"),
        (lambda: gs.Monitor(detector(7)).accept(3), "no alarm with the id 3"),
        (lambda: gs.Monitor(detector(7)).mute("heap"), "no sensor 'heap'.*'heat'"),
        (lambda: gs.Monitor(detector(7), washer()[1]), "no column 'speed'"),
    ]:
        with pytest.raises(gs.InputError, match=cause):
            make()


def test_what_is_held_does_not_grow():
    live, sizes = gs.Monitor(detector(), adapt=2000), []
    for portion in np.split(plant(24_000, 1).to_numpy(), 12):
        live.push(portion)
        sizes.append(sum(table.nbytes for table in pack(live).tables.values()))
    assert max(sizes[6:]) < 1.05 * max(sizes[:6])


def found_in(live, log):
    """The new alarms of one more sequence."""
    before = len(live.alarms)
    live.push(log), live.finish()
    return live.alarms[before:]


@pytest.mark.parametrize("fault", ["spike", "shift", "apart", "noise", "frozen"])
def test_an_accepted_fault_is_normal_and_no_other_is(fault):
    live = gs.Monitor(detector())
    [first] = found_in(live, spoil(plant(2000, 1), fault, 800, 300)).id
    assert live.accept(first).empty
    assert live.alarms.accepted.tolist() == [True]
    assert found_in(live, spoil(plant(1600, 2), fault, 713, 250)).empty
    for other in {"spike", "shift", "drop", "apart", "frozen", "missing", "flow"} - {fault}:
        assert len(found_in(live, spoil(plant(1600, 3), other, 700, 100))), other
    assert not detector().lessons_


def test_accepting_an_open_alarm_closes_it_for_its_machine_alone():
    log, live = spoil(plant(4000, 1), "shift", 500, 3500), gs.Monitor(detector())
    live.push(log[:2000], "a")
    assert live.accept(1)[["event", "id", "stop"]].values.tolist() == [["close", 1, 1999]]
    assert live.push(log[2000:], "a").empty
    assert live.push(log[2000:], "b").event[0] == "open"


def test_only_the_latest_alarms_can_be_accepted():
    log, live = plant(7000, 1), gs.Monitor(detector(0))
    log.loc[50::100, "heat"] += 30
    live.push(log)
    live.accept(69)
    with pytest.raises(gs.InputError, match=r"no longer kept.*partial_fit"):
        live.accept(1)


@pytest.mark.parametrize("sensor", ["cycle", "heat", "valve"])
def test_a_muted_sensor_may_do_anything_and_the_others_are_still_watched(sensor):
    live, log = gs.Monitor(detector()), plant(3000, 1)
    log[sensor] = np.repeat([1e6, np.nan, 0.0], 1000) * np.random.default_rng(0).normal(size=3000)
    live.mute(sensor.upper())
    assert found_in(live, log).empty
    assert found_in(live, spoil(log, "flow", 500, 30))["columns"].tolist() == [["flow"]]
    live.mute(sensor, undo=True)
    assert sensor in found_in(live, log)["columns"].iloc[0]


def test_a_new_status_is_named_and_can_be_accepted():
    def with_status(seed, odd):
        status = np.where(np.arange(1500) // 50 % 2, "on", "off").astype(object)
        status[700:730] = odd or status[700:730]
        return plant(1500, seed).assign(status=pd.Categorical(status))

    normal = gs.read_sequences(with_status(0, None), columns=["cycle", "flow", "status"])
    live = gs.Monitor(fitted := gs.AnomalyDetector(max_delay=7).fit(normal))
    assert found_in(live, with_status(1, "clean"))[["kind", "columns"]].values.tolist() == [
        ["new", ["status=clean"]]
    ]
    live.accept(1)
    assert found_in(live, with_status(2, "clean")).empty
    assert found_in(live, with_status(2, "trip"))["columns"].tolist() == [["status=trip"]]
    assert fitted.partial_fit(with_status(1, "clean")).alarms(with_status(2, "clean")).empty
    assert fitted.alarms(with_status(2, "trip")).kind.tolist() == ["new"]


def test_partial_fit_adds_a_mode_and_raises_no_score(tmp_path):
    def summer(seed):
        return spoil(spoil(plant(3000, seed), "shift", 0, 3000), "shape", 0, 3000)

    fitted = gs.AnomalyDetector().partial_fit(plant(6000, 0))
    assert (fitted.predict(summer(2)) == -1).all()
    with gs.open_store(tmp_path) as store:
        store.save("both", fitted.partial_fit(summer(1)))
        fitted = store.load("both")
    assert fitted.alarms([summer(2), plant(3000, 2)]).empty
    assert fitted.alarms(spoil(summer(2), "apart", 900, 60)).start.between(850, 910).tolist() == [
        True
    ]
    assert not fitted.fit(plant(500, 0)).lessons_


def wearing(n_frames, seed=1):
    log = plant(n_frames, seed)
    return log.assign(flow=log.flow + np.arange(n_frames) / 1000)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_slow_wear_becomes_normal_only_with_adapt(seed):
    log = spoil(wearing(14_000, seed), "apart", 12_000, 50)
    assert found_in(gs.Monitor(detector(50)), log).eval("stop - start").sum() > 6000
    events = (live := gs.Monitor(detector(50), adapt=2000)).push(log)
    is_fault = live.alarms.start.between(11_950, 12_010)
    assert live.alarms.kind[is_fault].tolist() == ["correlation"]
    # The wear runs ahead of the lessons, and may raise a brief alarm just before one.
    assert live.alarms[~is_fault].eval("stop - start + 1").sum() < len(log) / 100
    assert {each[0] for each in events[events.event == "adapted"]["columns"]} == {"flow"}


def test_adapt_absorbs_an_alarm_that_has_lasted_and_none_that_merely_recurs():
    log = spoil(plant(9000, 1), "shift", 1000, 8000)
    for first in range(4000, 9000, 1000):
        log = spoil(log, "flow", first, 40)
    events = (live := gs.Monitor(timed_detector(50), adapt="1D")).push(
        timed(log).assign(meter=timed(plant(9000, 1)).meter)
    )
    assert events[events.event == "adapted"].iloc[0][["id", "columns"]].tolist() == [1, ["heat"]]
    assert 1440 <= (live.alarms.stop[0] - live.alarms.start[0]).total_seconds() / 60 < 1440 + 200
    assert live.alarms["columns"][1:].tolist() == [["flow"]] * 5


def test_the_water_works(shared_data):
    record = water_works(shared_data / "anomalies", "7D")
    assert record.found >= 35
    assert record.false_a_week <= 1.5
    assert record.in_alarm < 0.07


@cache
def washer():
    normal = gs.read_sequences(
        machine_log("2025-03-03", 8, 0).iloc[:, [0, 3, 4, 5, 6]], order="time"
    )
    finder = gs.StateFinder().fit(normal).name_states({0: "idle", 1: "wash"})
    return gs.AnomalyDetector(max_delay=50).fit(normal), finder


def night():
    log = machine_log("2025-03-04", 4, 1)
    log["time"] += pd.Timedelta("16h 40min")
    log.loc[log.index[(log.cycle == 1) & (log.phase == "wash")][90:120], "current"] += 4
    log.loc[log.index[(log.cycle == 3) & (log.phase == "idle")][90:120], "flow"] += 9
    return log


@pytest.mark.parametrize("seed", range(3))
def test_states_are_those_of_the_whole_log(seed):
    live, log = gs.Monitor(*washer()), night()
    events, expected = (
        in_portions(live, log, np.random.default_rng(seed), 40),
        washer()[1].segments(log),
    )
    assert live.segments.values.tolist() == expected.values.tolist()
    told = events[events.event == "state"][["start", "state", "state_name"]]
    assert told.values.tolist() == expected[["start", "state", "state_name"]].values.tolist()
    assert live.alarms.state_name.tolist() == ["wash", "idle"]


def test_the_history_is_in_the_graph(tmp_path):
    live, log = gs.Monitor(*washer()), night()
    store = gs.open_store(tmp_path)
    store.save("live", live)
    live.push(log[:2500])
    store.save("live", live, replace=True)
    (live := store.load("live")).push(log[2500:])
    live.finish(), live.accept(1)
    store.save("live", live, replace=True)
    asked = "MATCH (a:Alarm)-[:BEGAN_IN]->(s:State) RETURN a.id, a.accepted, s.name ORDER BY a.id"
    assert store.query(asked).to_pandas().values.tolist() == [[1, True, "wash"], [2, False, "idle"]]
    hours = store.query(documented("Hours in each state"), m="live").to_pandas()
    names = np.array(washer()[1].state_names)[washer()[1].predict(log)]
    expected = log[:-1].groupby([log.time.dt.date[:-1], names[:-1]]).size() * 2 / 3600
    assert hours.day.nunique() == 2
    assert hours.set_index(["day", "state"]).hours.to_dict() == pytest.approx(expected.to_dict())
    weeks = store.query(documented("Alarms by state"), m="live").to_pandas()
    monday = pd.Timestamp("2025-03-03").date()
    assert weeks.values.tolist() == [[monday, "idle", 1], [monday, "wash", 1]]


def documented(title):
    page = next(Path(__file__).parents[2].glob("docs/**/cypher.md")).read_text("utf-8")
    return page.partition(f"### {title}")[2].split("```cypher")[1].split("```")[0]
