import json
import os
import re
import shutil
import subprocess
import sys
import time
from functools import cache
from itertools import pairwise
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import graphsom as gs
from graphsom_storage.snapshot import Draft
from tests.command import run
from tests.logs import plant


def timed(log):
    return log.round(3).assign(at=pd.date_range("2025-01-20", periods=len(log), freq="min"))


@cache
def detector():
    return gs.AnomalyDetector(max_delay=7).fit(gs.read_sequences(timed(plant(4000, 0)), order="at"))


LOG = timed(plant(900, 1))
for first in range(100, 800, 150):
    LOG.loc[first : first + 20, "heat"] += 15
LINES = LOG.to_csv(index=False).splitlines(keepends=True)
OBJECTS = [json.dumps(row, default=str) + "\n" for row in LOG.to_dict("records")]


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_detector(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gs.open_store().save("pump", detector())
    (tmp_path / "in").mkdir()


def append(path, lines):
    with open(path, "a", newline="") as file:  # noqa: PTH123
        file.writelines(lines)


def watch(source, *options):
    result = run("watch", "pump", source, "--once", *options)
    assert result.status == 0, result.err
    return [*map(json.loads, result.out.splitlines())], result.err


def assert_all_is_found(events):
    closed = {event["id"]: event for event in events if event["event"] == "close"}
    expected = detector().alarms(LOG).astype({"start": str, "stop": str})
    assert len(expected) == 5
    names = ["start", "stop", "kind", "columns"]
    assert [[each[name] for name in names] for each in closed.values()] == expected[
        names
    ].values.tolist()
    assert {event["id"] for event in events} == {*closed}
    assert gs.open_store().table("pump-live", "sequences")["frames"].to_pylist() == [len(LOG)]


@pytest.mark.parametrize("lines", [LINES, OBJECTS])
def test_a_growing_file_is_taken_up_where_it_was_left_even_within_a_line(lines):
    text, events = "".join(lines), []
    cuts = [0, 9, len(lines[0]), *np.linspace(150, len(text), 5).astype(int)]
    for first, stop in pairwise(cuts):
        append("log.csv", [text[first:stop]])
        found, remarks = watch("log.csv")
        events += found
        assert not remarks
    assert watch("log.csv") == ([], "")
    assert_all_is_found(events)


@pytest.mark.parametrize("how", ["renamed", "copied", "twice"])
def test_a_rotated_file_is_read_to_its_end_and_then_the_new_one(how):
    append("log.csv", LINES[:200])
    events = watch("log.csv")[0]
    append("log.csv", [*LINES[200:399], LINES[399].strip()])
    (shutil.copy if how == "copied" else os.rename)("log.csv", "log.csv.2")
    open("log.csv", "w").close()  # noqa: PTH123
    time.sleep(0.02)
    append("log.csv.1" if how == "twice" else "log.csv", LINES[:1] + LINES[400:600])
    append("log.csv", LINES[:1] * (how == "twice") + LINES[600:])
    append("log-of-another.csv", LINES[:1] + LINES[300:])
    found, remarks = watch("log.csv")
    assert not remarks
    assert_all_is_found(events + found)


def test_a_folders_files_are_taken_in_the_order_of_their_times_however_they_are_saved():
    LOG[:300].to_csv("in/c.CSV", index=False, sep=";", decimal=",", encoding="utf-8-sig")
    append(
        "in/b.txt",
        [
            "Pump 7\r\n",
            "\r\n",
            LOG[300:500]
            .rename(columns=str.upper)
            .to_csv(index=False, sep="\t", lineterminator="\r\n"),
        ],
    )
    append("in/notes.pdf", ["%PDF"])
    append("in/.a.jsonl.part", OBJECTS[500:])
    events, remarks = watch("in")
    assert "passing over" in remarks
    assert "notes.pdf" in remarks
    os.rename("in/.a.jsonl.part", "in/a.jsonl")  # noqa: PTH104
    os.remove("in/c.CSV")  # noqa: PTH107
    assert_all_is_found(events + watch("in")[0])


def test_frames_that_come_again_are_passed_over():
    append("in/1.csv", LINES[:501])
    events = watch("in")[0]
    append("in/2.csv", LINES[:1] + LINES[301:])
    found, remarks = watch("in")
    assert "passing over 200 frames" in remarks
    assert_all_is_found(events + found)


@pytest.mark.parametrize(
    ("lines", "wrong"),
    [
        (
            LINES,
            [
                "reboot\n",
                "1,2,3\n",
                '1,"2,3,4,5,6,7\n',
                "1,2,x,4,3,0,2025-01-20 03:00:10\n",
                "1,2,3,4,3,0,noon\n",
                "\0\n",
            ],
        ),
        (
            OBJECTS,
            [
                "reboot\n",
                '{"cycle": 1\n',
                "[1]\n",
                '{"heat": "x", "at": "2025-01-20 03:00:10"}\n',
                '{"heat": 1}\n',
                "\0\n",
            ],
        ),
    ],
)
def test_a_malformed_line_is_named_and_passed_over(lines, wrong):
    append("log", lines[:180] + wrong[:-1] + lines[180:200])
    events, remarks = watch("log")
    append("log", wrong[-1:])
    remarks += watch("log")[1]
    append("log", lines[200:])
    assert [int(re.search(r"log, line (\d+)", each)[1]) for each in remarks.splitlines()] == [
        *range(181, 186),
        206,
    ]
    assert_all_is_found(events + watch("log")[0])


@pytest.mark.parametrize("line", [LINES[0], "," * (LOG.shape[1] - 1) + "\n"])
def test_a_repeated_header_or_an_empty_row_that_comes_alone_stops_nothing(line):
    events = []
    for lines in (LINES[:200], [line], LINES[200:]):
        append("log.csv", lines)
        events += watch("log.csv")[0]
    assert_all_is_found(events)


def test_a_time_stamp_far_ahead_stops_nothing():
    append("log.csv", [*LINES[:50], LINES[50].replace("2025-", "2099-"), *LINES[51:60]])
    events = watch("log.csv")[0]
    append("log.csv", LINES[60:])
    found, remarks = watch("log.csv")
    assert "the clock has gone back from 2099" in remarks
    kinds = [event["kind"] for event in events + found if event["event"] == "close"]
    assert [kind for kind in kinds if kind != "missing"] == detector().alarms(LOG).kind.tolist()
    assert gs.open_store().table("pump-live", "sequences")["frames"].to_pylist() == [len(LOG)]


def test_a_missing_column_or_a_doubtful_date_stops_it_and_loses_nothing():
    LOG.drop(columns="flow").to_csv("log.csv", index=False)
    assert run("watch", "pump", "log.csv", "--once").error_matches("no column 'flow'")
    LOG.assign(at=LOG["at"] - pd.Timedelta("18D")).to_csv(
        "log.csv", index=False, date_format="%d/%m/%Y %H:%M"
    )
    assert run("watch", "pump", "log.csv", "--once").error_matches("--time-format")
    LOG.to_csv("log.csv", index=False, date_format="%d/%m/%Y %H:%M")
    assert_all_is_found(watch("log.csv", "--time-format", "%d/%m/%Y %H:%M")[0])
    assert run("watch", "pump", "nowhere", "--once", "--store", "maps").status == 1


def test_a_full_disk_is_an_error_that_loses_nothing():
    append("log.csv", LINES[:400])
    events = watch("log.csv")[0]
    append("log.csv", LINES[400:])
    seals = iter([Draft.seal])  # The save at the start still succeeds.

    def seal(draft):
        for sound in seals:
            return sound(draft)
        raise OSError(28, "No space left on device")

    with patch.object(Draft, "seal", seal):
        result = run("watch", "pump", "log.csv", "--once")
    assert result.error_matches("cannot save 'pump-live'.*No space left")
    assert not result.out
    assert_all_is_found(events + watch("log.csv")[0])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks spare the time to start")
def test_kills_at_random_moments_lose_no_alarm_and_give_none_a_second_id():
    script = "from tests.cli.killing import watch_with_kills as w; print(w('in.csv', 12))"
    append("in.csv", LINES)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", script], check=True, env=environment)
    lines = open("events.jsonl").read().splitlines()  # noqa: PTH123, SIM115
    assert_all_is_found([*map(json.loads, lines)])


def test_a_running_watcher_reads_its_input_is_taught_and_lets_no_second_one_in():
    command = [sys.executable, "-m", "graphsom", "watch", "pump", "-", "--finish"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as live:

        def told_after(lines):
            live.stdin.writelines(lines)
            live.stdin.flush()
            return json.loads(live.stdout.readline())

        assert told_after(LINES[:110])["event"] == "open"
        assert run("watch", "pump", "in", "--once").error_matches("another watcher is running")
        assert run("mute", "pump", "heat").err == "Muted: heat\n"
        assert told_after(LINES[110:])["event"] in ("update", "close")
        live.stdin.close()
        assert {json.loads(line)["id"] for line in live.stdout} <= {1}
    assert live.returncode == 0
    assert gs.open_store().table("pump-live", "sequences")["frames"].to_pylist() == [len(LOG)]


def test_accept_learn_and_name():
    gs.open_store().save("modes", gs.StateFinder(2).fit(LOG[["heat"]]), LOG[["heat"]])
    append("log.csv", LINES[:119])
    assert "open" in [event["event"] for event in watch("log.csv", "--states", "modes")[0]]
    assert run("accept", "pump", 9).error_matches("no alarm with the id 9")
    assert run("accept", "pump", 1).status == run("name", "pump", "0=calm").status == 0
    events = watch("log.csv")[0]
    assert [(e["event"], e["id"]) for e in events if e["id"]] == [("close", 1)]
    assert gs.open_store().table("pump-live", "alarms")["accepted"].to_pylist() == [True]
    assert gs.open_store().table("pump-live", "states")["name"].to_pylist() == ["calm", "state 1"]

    segments = gs.open_store().table("modes", "segments")
    assert len(segments) == 11
    assert run("name", "modes", "1=hot").status == 0
    assert run("name", "modes", "2=cold").error_matches("a state must be")
    assert gs.open_store().table("modes", "segments").equals(segments)
    assert run("mute", "modes", "heat").error_matches("no Monitor")
    LOG.to_csv("hot.csv", index=False)
    assert run("learn", "pump", "hot.csv").status == 0
    assert gs.open_store().load("pump").alarms(LOG).empty
    append("log.csv", LINES[119:])
    assert {e["event"] for e in watch("log.csv", "--finish")[0]} == {"state"}
