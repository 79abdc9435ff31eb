import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import graphsom as gs
from tests.command import run
from tests.logs import plant


def write(name, log):
    clock = pd.date_range("2024-03-20", periods=len(log), freq="min")
    log.assign(datetime=clock).to_csv(name, index=False)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    week = plant(1500, 1).rename(columns={"flow": "=flow"})
    write("normal.csv", plant(2000, 0).rename(columns={"flow": "=flow"}))
    write("other.csv", week)
    week.loc[600:1199, "=flow"] += 8
    write("week.csv", week)


def test_from_a_normal_log_to_explained_alarms():
    assert run("fit", "detector", "normal.csv", "--order", "datetime", "--name", "pump").status == 0
    printed = run("detect", "pump", "week.csv", "--format", "json", "--save", "week")
    alarm = max(json.loads(printed.out), key=lambda alarm: alarm["score"])
    assert (alarm["kind"], alarm["columns"]) == ("level", ["=flow"])
    assert abs(pd.Timestamp(alarm["start"]) - pd.Timestamp("2024-03-20 10:00")) < pd.Timedelta(
        "15min"
    )
    asked = run("query", "MATCH (a:Alarm) RETURN max(a.score) AS score", "--format", "json")
    assert json.loads(asked.out) == [{"score": alarm["score"]}]
    assert "level" in run("detect", "pump", "week.csv").out
    run("detect", "pump", "week.csv", "--out", "alarms.csv")
    assert '["=flow"]' in pd.read_csv("alarms.csv")["columns"].tolist()
    assert run("detect", "pump", "week.csv", "--save", "week").error_matches("week")
    assert run("detect", "pump", "week.csv", "--out", "week.csv").error_matches("the data itself")
    assert run("segment", "pump", "week.csv").error_matches("use 'graphsom detect'")
    assert run("assign", "pump", "week.csv", "--out", "a.csv").error_matches("graphsom detect")


def test_serial_dates_keep_their_digits_and_an_unused_time_is_pointed_out():
    log = plant(2000, 0)
    log["day"] = (45740 + log.index / 1440).round(6)
    log[:1000].to_csv("first.csv", index=False)
    log.loc[1500:1599, "valve"] = np.nan
    log[1000:].to_csv("second.csv", index=False)
    run("fit", "detector", "first.csv", "--order", "day", "--name", "pump")
    assert f" {log.day[1500]} " in run("detect", "pump", "second.csv").out
    assert "give --order datetime" in run("fit", "detector", "normal.csv", "--name", "other").err


def test_a_delay_a_calibration_and_no_alarm():
    fit = (
        "fit detector normal.csv --order datetime --name pump --max-delay 30 --format json".split()
    )
    assert run(*fit, "--false-alarms", 0).error_matches("needs --calibrate")
    assert json.loads(run(*fit, "--calibrate", "other.csv", "--false-alarms", 0).out)["delay"] == 27
    quiet = run("detect", "pump", "other.csv")
    assert (quiet.status, quiet.out, "Found 0 alarms" in quiet.err) == (0, "", True)
    assert json.loads(run("detect", "pump", "other.csv", "--format", "json").out) == []
    run("detect", "pump", "other.csv", "--out", "none.csv")
    assert list(pd.read_csv("none.csv"))[-1] == "columns"
    with gs.open_store("maps") as store:
        assert store.load("pump").novelty("other.csv").frames[0].max() == pytest.approx(1, abs=1e-5)


def test_from_a_log_to_its_states_and_segments():
    fit = "fit states week.csv --order datetime --name plant --format json".split()
    states = json.loads(run(*fit).out)
    assert [(each["stays"], each["traits"].split(",")[0]) for each in states] == [
        (2, "=flow lower"),
        (1, "=flow higher"),
    ]
    assert states[1]["dwell_seconds"] == pytest.approx(36_000, rel=0.02)
    run("segment", "plant", "week.csv", "--out", "segments.parquet")
    segments = pd.read_parquet("segments.parquet")
    assert segments.state.tolist() == [0, 1, 0]
    minutes = (segments.start - segments.start[0]) / pd.Timedelta("1min")
    np.testing.assert_allclose(minutes, [0, 600, 1200], atol=5)
    assert len(json.loads(run(*fit, "--states", 1, "--replace").out)) == 1


@pytest.mark.parametrize("kind", ["detector", "states"])
def test_the_other_commands_take_these_models(kind):
    run("fit", kind, "week.csv", "--order", "datetime", "--name", "a")
    assert json.loads(run("info", "a", "--format", "json").out)["columns"][0] == "cycle"
    for command in ("export a a.graphml", "export a a.csv", "report a --out a.html"):
        assert run(*command.split()).status == 0
    assert "pattern 8" in Path("a.graphml").read_text("utf-8")
    assert "pattern 8" in pd.read_csv("a.csv").part.tolist()
    assert run("analyze", "a").error_matches("needs one map")


def test_a_scan_needs_no_training_and_names_the_odd_machine():
    fleet = pd.concat([plant(600, seed).assign(machine=f"m{seed}") for seed in range(9)])
    fleet.loc[fleet.machine == "m4", "flow"] += 8
    fleet.to_csv("fleet.csv", index=False)
    printed = run("scan", "fleet.csv", "--sequence", "machine", "--format", "json", "--save", "all")
    found = {(alarm["sequence"], *alarm["columns"]) for alarm in json.loads(printed.out)}
    assert found == {("m4", "flow")}
    assert "The oddest is m4" in printed.err
    assert run("detect", "all", "fleet.csv", "--format", "json").out == printed.out
    plant(50, 0).to_csv("short.csv", index=False)
    assert run("scan", "short.csv").error_matches("50 frames with values, .* at least 100")
