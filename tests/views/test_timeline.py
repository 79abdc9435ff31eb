"""Logs in the report and in the plots."""

import re
from copy import copy
from dataclasses import replace
from unittest.mock import patch
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.dates import date2num
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist

import graphsom as gs
from graphsom.monitoring.frame_view import FrameView
from graphsom.views.models import Models
from graphsom.views.report import time
from graphsom.views.report.page import render
from graphsom.views.report.subject import Subject
from graphsom.views.timeline import Timeline
from tests.browser import LANES, numbers
from tests.logs import plant

SENSORS = ["speed", "current", "pressure", "flow"]
_MARKED = """() => {
    const lanes = document.getElementById("lanes"), ratio = devicePixelRatio;
    const row = lanes.getContext("2d").getImageData(0, lanes.height - 28 * ratio, lanes.width, 1);
    const isBlue = x => row.data[4 * x] < 150 && row.data[4 * x + 2] > 140;
    const blue = [...Array(lanes.width).keys()].filter(isBlue);
    const {left, width} = lanes.drawing.box;
    return blue.map(x => (x / ratio - left) / width).filter(share => share >= 0);
}"""

_WIDTH_OF_SCALE_TEXT = """text => {
    const context = document.createElement("canvas").getContext("2d");
    return Object.assign(context, {font: "10px system-ui, sans-serif"}).measureText(text).width;
}"""


def frames_of(reader):
    return pd.read_csv(reader.download("#download-frames"))


def changes_in(reader):
    """How often the graph of states says that each state was followed by each other."""
    found = [numbers(re.findall(r"\d+", text)) for text in reader.texts(".change title")]
    return {(source, target): count for source, target, count in found}


def count_changes(stays):
    nexts = stays.groupby("sequence").state.shift(-1)
    return stays.groupby(["state", nexts]).size().to_dict()


def saved_texts(reader):
    """Each text of the timeline's SVG, with its x."""
    svg = ElementTree.parse(reader.download("#save-timeline-svg"))
    return {each.text: float(each.get("x")) for each in svg.iterfind(".//{*}text")}


def subject_of(*arguments):
    """What `gs.plot.report` would render."""
    with patch("graphsom.views.report.render", lambda subject: subject):
        return gs.plot.report(*arguments)


def new_axes():
    return Figure().add_subplot()


@pytest.mark.parametrize("device", ["laptop", "phone"])
def test_a_stretch_has_its_signal_states_and_novelty_and_lights_its_path(read, machine, device):
    finder, detector, log = machine
    reader = read([finder, detector], log, device=device, values=True)
    assert "holds the data's own values" in reader.texts("#holds")[0]
    assert reader.page.locator("#map").bounding_box()["height"] > (
        400 if device == "laptop" else 300
    )
    reader.drag_frames(0.1, 0.3)
    frames = frames_of(reader)
    steps = frames.step.to_numpy()
    assert steps[[0, -1]] / len(log) == pytest.approx([0.1, 0.3], abs=0.005)
    assert frames.time.tolist() == log.time[steps].astype(str).tolist()
    assert frames[SENSORS].to_numpy() == pytest.approx(log.loc[steps, SENSORS].to_numpy(), rel=1e-6)
    assert frames.state.tolist() == finder.predict(log)[steps].tolist()
    assert frames.novelty.tolist() == pytest.approx(
        detector.novelty(log).frames[0][steps], rel=1e-3
    )
    assert {dot["node"] for dot in reader.drawn("dots")} == set(frames.node)
    width = reader.page.evaluate("document.documentElement.scrollWidth")
    assert width == reader.page.viewport_size["width"]


def test_an_alarm_and_the_states_are_explained(read, machine):
    finder, detector, log = machine
    reader = read([finder, detector], log, values=True)
    assert reader.texts(".findings strong") == ["4", "1"]
    assert changes_in(reader) == count_changes(finder.segments(log))
    reader.drag_frames(440 / len(log), 440 / len(log))
    assert reader.texts("#panel dd")[0] == str(detector.alarms(log).start[0])
    [caption] = reader.texts("#expected figcaption")
    seen, low, high, _ = numbers(re.findall(r"\d[\d.]*", caption))
    # While it washes, the made-up machine draws 5.95, with a deviation of 0.15.
    assert (caption[:8], seen) == ("current:", pytest.approx(8.45, abs=0.15))
    assert [low, high] == pytest.approx([5.65, 6.25], abs=0.12)

    reader.press("Escape")
    reader.page.focus(".state >> nth=2")
    reader.press("Enter")
    assert frames_of(reader).step.tolist() == np.flatnonzero(finder.predict(log) == 2).tolist()
    follow = {to: n for (state, to), n in count_changes(finder.segments(log)).items() if state == 2}
    shown = numbers(re.findall(r"\d+", " ".join(reader.texts("#follows li > :not(.bar)"))))
    assert dict(zip(shown[::3], shown[1::3], strict=True)) == follow != {}
    reader.page.focus("#timeline")
    reader.press("+", "Shift+ArrowRight", "Shift+ArrowRight")
    assert reader.texts("#panel h2") == [f"{2 * -(-round(len(log) / 2) // 50) + 1} frames"]
    reader.click(".back")
    assert reader.texts("#panel h2") == ["State 2"]
    # A stretch that is begun after an undoing is a step of its own.
    reader.page.focus("#timeline")
    reader.press("Shift+ArrowRight")
    reader.click(".back")
    assert reader.texts("#panel h2") == ["State 2"]


def test_a_stretch_can_be_extended_past_the_side_of_the_view(read, walks):
    reader = read(*walks)
    reader.page.focus("#timeline")
    reader.press(*"++++++", *["Shift+ArrowRight"] * 11)
    assert reader.texts("#panel h2") == ["12 frames"]
    assert frames_of(reader).step.tolist() == [*range(12)]


def test_a_node_marks_its_stays(read, walks):
    som, sequences = walks
    reader, nodes = read(som, sequences), np.concatenate(som.map_.encode(sequences).paths)
    assert reader.texts("#no-signal")
    reader.click_node(1)
    marked = np.unique((np.array(reader.page.evaluate(_MARKED)) * len(nodes)).astype(int))
    stays = np.flatnonzero(nodes == 1)
    assert np.abs(marked[:, None] - stays).min(axis=0).max() <= 1
    assert np.abs(marked[:, None] - stays).min(axis=1).max() <= 1
    frames = frames_of(reader)
    assert (40 * frames.sequence + frames.step).tolist() == stays.tolist()


def test_a_monitor_shows_its_history_with_the_names_of_its_machines_and_states(read, machine):
    finder, detector, log = machine
    names = ["idle", "<b>wash", "state 2", "state 3"]
    live = gs.Monitor(detector, copy(finder).name_states(dict(enumerate(names[:2]))))
    live.push(log, "washer 7")
    live.finish()
    reader = read(live)
    assert reader.texts(".findings strong") == ["4", "1"]
    assert "washer 7" in reader.texts("#panel .id")
    assert reader.texts("#states .id") == names
    assert "<b>wash" in reader.texts("#legend")[0]
    assert changes_in(reader) == count_changes(live.segments)
    assert read(live, log, values=True).texts("#states .id") == names


def test_a_store_alone_gives_the_states_in_time_and_the_alarms(read, machine):
    finder, detector, log = machine
    reader, stay = read(finder, log), finder.segments(log).iloc[-1]
    reader.drag_frames(0.99, 0.99)
    frames = log.time.between(stay.start, stay.stop).sum()
    assert reader.texts("#panel dd") == [str(stay.start), f"{stay.stop} ({frames} frames)"]
    reader, alarm = read(detector, log), detector.alarms(log).iloc[0]
    reader.click("#alarms .row")
    assert reader.texts("#panel dd")[::3] == [str(alarm.start), "current"]


def test_the_plot_leaves_a_stop_of_the_log_blank(machine):
    finder, _, log = machine
    pause = log.time.iloc[-1] - log.time[0]
    stopped = log.assign(time=log.time.where(log.index < len(log) // 2, log.time + pause))
    rows = gs.plot.timeline(finder, stopped, "flow", ax=new_axes())
    (canvas := FigureCanvasAgg(rows[0].figure)).draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1]
    for left, bottom, width, height in (np.int64(row.bbox.bounds) for row in rows):
        inside = pixels[bottom + 3 : bottom + height - 2, left : left + width]
        is_blank = (inside == 255).all(axis=(0, 2))
        assert is_blank[[width // 8, width // 3, 7 * width // 8]].tolist() == [False, True, False]


def test_a_sequence_with_a_slower_pace_is_no_run_of_gaps(tmp_path):
    times = np.r_[np.arange(600), 700 + 10 * np.arange(100), 2700 + 10 * np.arange(100)]
    table = pd.DataFrame({"unit": times >= 600, "t": times, "x": np.arange(800) // 10 % 2})
    log = gs.read_sequences(table, "unit", "t", columns=["x"])
    som = gs.Map.from_prototypes([[0.0], [1.0]])
    [blanks] = gs.plot.timeline(som, log, ax=new_axes())[0].collections[1:]
    spans = [path.get_extents().intervalx.tolist() for path in blanks.get_paths()]
    assert spans == [[599, 700], [1690, 2700]]
    with gs.open_store(tmp_path) as store:
        store.save("map", som, log)
        saved = Subject.stored(store, "map")
    for subject in (saved, subject_of(som, log)):
        assert time.timeline(subject)["clock"]["gaps"].tolist() == [600, 700]


def test_a_saved_stay_is_broken_where_its_own_log_stops(readers, machine, tmp_path):
    finder, _, log = machine
    # Both last as long, but one stops within a stay and the other is sampled more slowly.
    pause = 9 * (log.time.iloc[-1] - log.time[0])
    stopped = log.assign(unit="stopped", time=log.time.where(log.index < 450, log.time + pause))
    slow = log.assign(unit="slow", time=log.time[0] + 10 * (log.time - log.time[0]))
    fleet = gs.read_sequences(pd.concat([stopped, slow]), sequence="unit", order="time")
    with gs.open_store(tmp_path / "maps") as store:
        store.save("states", finder, fleet)
        store.update("states", finder)
        gs.write_report(store, "states", tmp_path / "report.html")
        gaps, stays = (store.table("states", name).to_pandas() for name in ("gaps", "segments"))
    before, after = stopped.time[[449, 450]]
    assert gaps.values.tolist() == [[0, before, after]]
    assert ((stays.sequence == 0) & (stays.start < before) & (after < stays.stop)).any()

    reader = readers["laptop"].open(tmp_path / "report.html")
    ends = (pd.Series([before, after]) - log.time[0]) / (slow.time.iloc[-1] - log.time[0])
    shares = np.repeat(ends.to_numpy(), 2) + np.array([-0.003, 0.003, -0.003, 0.003])
    first, second = (
        reader.colours_at(*(np.add(reader.time_pixel(share, lane), (0, 8)) for share in shares))
        for lane in (0, 1)
    )
    assert (first.min(axis=1) == 255).tolist() == [False, True, True, False]
    assert (first[0] == first[3]).all()
    assert second.min(axis=1).max() < 255
    assert [text for text in saved_texts(reader) if "gap" in text] == ["gap of 15 h"]
    reader.tap(reader.time_pixel(0.5))
    assert (reader.texts("#panel h2"), reader.complaints) == (["stopped"], [])


@pytest.mark.parametrize(
    ("step", "labels"),
    [
        (None, ["0", "100", "200", "300", "400", "500"]),
        ("2ms", ["2024-02-28", *(f"00:00:00.{tenth}00" for tenth in (2, 4, 6, 8)), "00:00:01"]),
        ("2s", ["2024-02-28", "00:04", "00:06", "00:08"]),
        ("8min", ["2024-02-28", "12:00", "2024-02-29", "12:00", "2024-03-01", "12:00"]),
        ("1D", ["2024-04-01", "2024-07-01", "2024-10-01", "2025-01-01", "2025-04-01"]),
        ("30D", ["2025-01-01", "2030-01-01", "2035-01-01", "2040-01-01", "2045-01-01"]),
    ],
)
def test_the_time_axis_has_round_times(read, step, labels):
    table = pd.DataFrame({"x": np.zeros(600 if step != "30D" else 450)})
    if step:
        table["at"] = pd.date_range("2024-02-28", periods=len(table), freq=step)
    log = gs.read_sequences(table, order="at" if step else None)
    reader = read(gs.Map.from_prototypes([[0.0]]), log, values=False)
    with reader.recording_text() as written:
        reader.click("#span-all")
    # The axis follows the one number on the scale of the novelty.
    assert written[written.index("0") + 1 :][: len(labels)] == labels


def test_the_headline_is_of_the_log_that_is_shown(read, machine):
    finder, _, log = machine
    stay = finder.segments(log).query("state == 3").iloc[0]
    day = log[log.time.between(stay.start, stay.stop)][20:-20]
    assert finder.states_.share.idxmax() != 3
    for unsaved in ({}, {"values": False}):
        reader = read(finder, day, **unsaved)
        assert reader.texts(".findings p") == [
            "1 of the 4 states occurs in this log. The most frames, 100%, are in state 3, "
            f"in stays of {2 * len(day) / 60:.3g} min."
        ]
        assert reader.texts("#states li .figure") == ["0%", "0%", "0%", "100%"]
    assert "4</strong> states occur in the training log" in gs.plot.report(finder).html


_WIDE = "Outlet pressure of the second stage (Pa)"


@pytest.fixture(scope="module")
def shifts():
    """A map, and a log that stops for nine hours, in which summer time begins."""
    times = pd.date_range("2025-03-29 20:00", periods=840, freq="1min", tz="Europe/Berlin")
    noise = np.random.default_rng(0).normal(size=(2, 300))
    log = pd.DataFrame({"unit": "pump", "stamp": times.delete(range(150, 690))})
    log[_WIDE], log["ripple"] = (1_386_952 + 9 * noise[0]).round(3), 0.02842 + 1e-4 * noise[1]
    data = gs.read_sequences(log, order="stamp", sequence="unit")
    return gs.SOM((2, 2), scale=True).fit(data), data, log


@pytest.mark.parametrize("device", ["laptop", "phone"])
def test_a_stop_is_a_gap_and_no_name_or_number_is_cut(read, shifts, device):
    som, data, log = shifts
    reader = read(som, data, device=device, values=True)
    assert reader.lanes()[:2] == [_WIDE, "ripple"]
    texts, box = saved_texts(reader), reader.page.evaluate(f"{LANES}.box")
    before, after = box["pieces"]
    assert "gap of 9 h" in texts
    assert (before["to"], after["left"] - before["left"] - before["width"]) == (150, 26)
    ticks = {text[-5:]: x for text, x in texts.items() if re.fullmatch(r"(\S+ )?\d\d:\d\d", text)}
    frames = [log.stamp.dt.strftime("%H:%M").tolist().index(hour) for hour in ticks]
    xs = [box["left"] + (at + 0.5) * box["perFrame"] + 26 * (at >= 150) + 3 for at in frames]
    assert ([*ticks.values()], 150 in frames) == (
        pytest.approx(xs, abs=0.1),
        True,
    )
    x, y = reader.time_pixel(0.5)
    assert reader.colours_at(*((x + 11, y + dy) for dy in range(-15, 15))).min() == 255
    for text in (
        f"{log[_WIDE].max():,.1f}".removesuffix(".0"),
        f"{log.ripple.min():.6f}".rstrip("0"),
    ):
        assert reader.page.evaluate(_WIDTH_OF_SCALE_TEXT, text) < texts[text]

    reader.page.mouse.move(*reader.time_pixel(0.0001))
    assert numbers(reader.texts("#time-tip dd")[:2]) == log.loc[0, [_WIDE, "ripple"]].tolist()
    reader.drag_frames(0.0001, 0.9999)
    frames = pd.read_csv(reader.download("#download-frames"))
    pd.testing.assert_frame_equal(frames[[*log]], log.astype({"stamp": str}), check_exact=True)


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2025-06-01", periods=4, freq="500001us", tz="+02:00"),
        pd.date_range("2025-06-01", periods=4),
        pd.to_timedelta([86_398, 86_399, 86_400, 90_000], "s"),
        pd.Index([1_700_000.123456, 1_700_001.5, 1_700_002, 1_700_003]),
    ],
    ids=["offset", "days", "hours", "numbers"],
)
def test_downloaded_times_read_back_as_they_were(read, times):
    log = gs.read_sequences(pd.DataFrame({"at": times, "x": np.float32(0.1234567)}), order="at")
    reader = read(gs.Map.from_prototypes([[0.0]]), log, values=True)
    reader.click_node(0)
    frames = frames_of(reader)
    parse = {"M": pd.to_datetime, "m": pd.to_timedelta, "f": pd.to_numeric}[times.dtype.kind]
    assert [*map(str, parse(frames["at"]))] == [*map(str, times)]
    assert set(frames.x) == {0.1234567}


@pytest.fixture(scope="module")
def fleet():
    """A detector from the scan of three machines, two of which have a fault, and their log."""
    rng, logs = np.random.default_rng(0), []
    for number, name in enumerate(["north", "=south", "east"]):
        log = pd.DataFrame(rng.normal(size=(400, 7)), columns=[f"s{n}" for n in range(7)])
        times = pd.date_range(f"2025-0{3 - number}-01", periods=400, freq="6h", tz="+02:00")
        logs.append(log.assign(machine=name, time=times))
    for number, first, column, size in ((0, 100, 2, 14), (0, 300, 3, 40), (1, 60, 4, 25)):
        logs[number].loc[first : first + 20, f"s{column}"] += size
    logs[1].loc[200:220, "s5"] += 20
    logs[0].loc[200:220, "s6"] += 10
    data = gs.read_sequences(pd.concat(logs), sequence="machine", order="time")
    detector = gs.AnomalyDetector(max_delay=0)
    return detector, data, detector.scan(data)


@pytest.mark.parametrize("unsaved", [{}, {"values": True}], ids=["store", "data"])
def test_a_fleets_alarms_name_their_machine_and_can_be_sorted(read, fleet, unsaved):
    detector, data, alarms = fleet
    reader = read(detector, data, **unsaved)
    names = alarms.start.dt.strftime("%Y-%m-%d %H:%M:%S · ") + alarms.sequence
    for order, rows in {
        "earliest": alarms.start.sort_values(),
        "latest": alarms.start.sort_values(ascending=False),
        "by machine": alarms,
        "strongest": alarms.score.sort_values(ascending=False),
    }.items():
        reader.click(f"#alarms .chip:text('{order}')")
        assert reader.texts("#alarms .id") == names[rows.index].tolist()
    assert reader.texts("#records .figure") == ["3 alarms", "2 alarms", "0 alarms"]
    reader.search("machine:=south")
    rows, own = (
        pd.read_csv(reader.download("#download-alarms")),
        alarms.query("sequence == '=south'"),
    )
    assert (set(rows.machine), rows.stop.tolist()) == ({"'=south"}, own.stop.map(str).tolist())


def test_an_alarm_brings_its_column_and_the_menu_of_columns_stays_put(read, fleet):
    detector, data, alarms = fleet
    reader, [weakest] = read(detector, data, values=True), alarms["columns"][alarms.score.idxmin()]
    assert weakest not in reader.lanes()
    reader.click("#alarms li:last-child .row")
    assert reader.lanes()[0] == weakest
    menu = reader.page.locator("#lane-menu")
    reader.click("#choose-lanes")
    place = menu.bounding_box()
    for name in ("s0", "s1", weakest):
        reader.click(f"#lane-list [value={name}]")
    assert (menu.bounding_box(), reader.lanes()[:2]) == (place, ["s0", "s1"])
    assert weakest not in reader.lanes()
    reader.page.fill("#lane-filter", "S5")
    assert reader.texts("#lane-list label:visible") == ["s5"]
    reader.click("#time-status")
    assert not menu.is_visible()
    reader.click("#choose-lanes")
    reader.press("Escape")
    assert (menu.is_visible(), reader.texts("#panel h2")) == (False, ["Alarm: level"])


def test_on_a_phone_the_timeline_stays_in_sight_when_it_is_touched(read, machine):
    finder, _, log = machine
    reader = read(finder, log, device="phone", values=True)
    reader.tap(reader.time_pixel(0.5))
    lanes, details = (reader.page.locator(name).bounding_box() for name in ("#lanes", "#details"))
    assert reader.texts("#panel h2")[0].endswith(" frames")
    assert 0 <= lanes["y"] < lanes["y"] + lanes["height"] <= details["y"]


@pytest.mark.parametrize("device", ["laptop", "phone"])
def test_saved_alarms_and_segments_share_an_axis_of_real_time(readers, machine, tmp_path, device):
    finder, detector, _ = machine
    days = pd.Timestamp("2025-01-01") + pd.to_timedelta([0, 30, 20, 60, 90, 100], "D")
    stays = pd.DataFrame({"sequence": [0, 0, 1], "state": [0, 2, 1], "start": days[[0, 1, 2]]})
    stays = stays.assign(stop=days[[1, 3, 5]] - pd.Timedelta("1h"), frames=[720, 720, 1920])
    alarms = pd.DataFrame({"sequence": [0, 1], "start": days[[1, 4]], "stop": days[[1, 4]]})
    alarms = alarms.assign(score=2.0, kind="level", frames=1, accepted=[True, False])
    saved = {
        "sequences": pa.table({"id": ["old", "new"], "frames": [1440, 1920]}),
        "segments": pa.table(stays),
        "alarms": pa.table(alarms.assign(columns=[["flow"]] * 2)),
    }
    subject = subject_of(finder)
    both = replace(subject, models=Models([finder, detector]), tables=subject.tables | saved)
    render(both).save(tmp_path / f"{device}.html")
    reader = readers[device].open(tmp_path / f"{device}.html")
    assert (reader.lanes(), changes_in(reader)) == (["old", "new"], {(0, 2): 1})
    assert reader.texts("#alarms .row .quiet") == ["level: flow (accepted)", "level: flow"]
    for share, lane, title, facts in [
        (0.9, 1, "Alarm: level", ["new", "2025-04-01 00:00:00"]),
        (0.45, 0, "A stay in state 2", ["old", "2025-01-31 00:00:00"]),
        (0.8, 0, "old", ["1,440"]),
    ]:
        reader.click("#span-all")
        reader.tap(reader.time_pixel(share, lane))
        assert (reader.texts("#panel h2"), reader.texts("#panel dd")[:2]) == ([title], facts)
    reader.click("#span-all")
    reader.drag_frames(0.7, 0.95)
    assert reader.texts("#alarms .id") == ["2025-04-01 00:00:00 · new"]
    rows = pd.read_csv(reader.download("#download-segments"))
    assert rows.values.tolist() == [["new", "2025-01-21 00:00:00", "2025-04-10 23:00:00", 1920, 1]]
    assert reader.complaints == []


def test_the_page_holds_the_signal_only_when_asked_to(machine):
    finder, detector, log = machine
    plain, full = (gs.plot.report([finder, detector], log, values=each) for each in (False, True))
    # Neither the four columns nor what was expected of the alarm is among its parts.
    assert full.html.count('class="part"') - plain.html.count('class="part"') == 5
    assert 'id="holds"' not in plain.html


@given(st.lists(st.sampled_from([1, 1, 1, 2, 60]), min_size=2, max_size=40))
def test_the_clock_gives_back_the_time_of_each_frame(steps):
    times = np.cumsum(steps) / 10
    log = gs.read_sequences(pd.DataFrame({"t": times, "x": 0.0}), order="t")
    subject = subject_of(gs.Map.from_prototypes([[0.0]]), log)
    clock = time.timeline(subject)["clock"]
    assert np.interp(range(len(times)), clock["frames"], clock["times"]) == pytest.approx(times)


def test_alarms_are_found_again_in_each_of_several_sequences(machine):
    _, detector, log = machine
    runs = pd.concat([log.iloc[600:900].assign(run="b"), log.iloc[300:600].assign(run="a")])
    for cut in (
        detector.read(runs, sequence="run"),
        detector.read(log[:900].drop(range(9, 99)), max_gap="1min"),
    ):
        alarms = Timeline(Models(detector), cut).alarms
        above = np.flatnonzero(np.concatenate(detector.novelty(cut).frames) > 1)
        assert [alarms["first"].min(), (alarms["first"] + alarms.frames).max() - 1] == [
            *above[[0, -1]]
        ]


def test_the_expected_band_holds_most_normal_frames_and_follows_the_other_columns():
    detector = gs.AnomalyDetector(max_delay=0).fit(plant(4000, 0))
    view, log = FrameView(detector), plant(2000, 1)
    mean, deviation = view.expected(log.to_numpy(), [1])
    assert 0.9 < np.mean(np.abs(log.current - mean[:, 0]) < 2 * deviation[:, 0]) < 0.995
    assert np.corrcoef(mean[:, 0], log.heat)[0, 1] > 0.99
    assert deviation.mean() < 0.15 * log.current.std()
    nodes = view.nodes(log.to_numpy(), np.array([0, len(log)]))
    means, typical = log.groupby(nodes).mean(), pd.DataFrame(view.prototypes, None, log.columns)
    assert (means - typical).abs().median().max() < 0.25


def test_a_frozen_wave_is_shown_against_the_course_that_it_would_have_taken():
    wave = np.sin(np.arange(3000) / 8) + np.random.default_rng(0).normal(0, 0.05, 3000)
    detector, log = gs.AnomalyDetector(max_delay=50).fit(wave[:2000]), wave[2000:].copy()
    log[500:600] = log[500]
    [row] = gs.plot.alarm(detector, log, ax=new_axes())
    frames, usual = row.lines[1].get_data()
    assert frames[0] < 500 < 600 < frames[-1]
    assert usual == pytest.approx(wave[2000 + frames], abs=0.3)


def test_the_plot_of_a_timeline_keeps_a_spike_and_shades_the_alarms(machine):
    finder, detector, log = machine
    log = pd.concat([log] * 3, ignore_index=True)
    log["time"] = pd.date_range("2025-01-01", periods=len(log), freq="2s")
    log.loc[3001, "flow"] = 99
    flow, states, novelty = gs.plot.timeline([finder, detector], log, "flow", ax=new_axes())
    assert (flow.lines[0].get_ydata().max(), len(flow.lines[0].get_ydata())) == (99, 4000)
    assert novelty.lines[0].get_ydata().max() == detector.novelty(log).frames[0].max()
    for row, table in ((states, finder.segments(log)), (flow, detector.alarms(log))):
        starts = [path.vertices[0, 0] for path in row.collections[0].get_paths()]
        assert starts == pytest.approx(date2num(table.start), abs=1e-7, rel=0)


def test_the_plot_of_a_maps_timeline(walks):
    som, sequences = walks
    rows = gs.plot.timeline(som, sequences, ax=new_axes())
    assert [row.get_ylabel() for row in rows] == ["x0", "x1", "community", "novelty"]
    assert rows[1].lines[0].get_ydata().tolist() == np.vstack(sequences)[:, 1].tolist()


def test_the_plots_of_an_alarm_and_of_the_states(machine):
    finder, detector, log = machine
    [row] = gs.plot.alarm(detector, log, ax=new_axes())
    band = row.collections[0].get_paths()[0].vertices[:, 1]
    assert (row.get_ylabel(), row.lines[0].get_ydata().max()) == (
        "current",
        log.current[400:480].max(),
    )
    assert 5 < band.min() < 5.95 < band.max() < 7
    ax = gs.plot.states(finder, ax=new_axes())
    written = [*map(str, finder.graph_.es["count"]), "0", "1", "2", "3"]
    assert [text.get_text() for text in ax.texts] == written


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda finder, detector, log: gs.plot.alarm(detector, log[:300]), "no alarm"),
        (lambda finder, detector, log: gs.plot.alarm(detector, log, 1), "from 0 to 0"),
        (lambda finder, detector, log: gs.plot.alarm(finder, log), "detector must be"),
        (lambda finder, detector, log: gs.plot.timeline([finder, finder], log), "only one"),
        (lambda finder, detector, log: gs.plot.timeline(finder, log, "heat"), "no column 'heat'"),
        (lambda finder, detector, log: gs.plot.report([finder, detector]), "need the data"),
        (lambda finder, detector, log: gs.plot.report(finder, values=True), "need the data"),
    ],
)
def test_what_cannot_be_drawn_is_refused(machine, draw, message):
    with pytest.raises(gs.InputError, match=message):
        draw(*machine)


@pytest.mark.parametrize("form", ["a list for each sequence", "one flat list"])
def test_a_label_for_each_frame_colours_the_nodes(read, walks, form):
    som, sequences = walks
    sides = [np.where(frames[:, 0] > 0, "east", "west") for frames in sequences]
    flat = np.concatenate(sides)
    reader = read(som, sequences, y=flat if form == "one flat list" else sides)
    assert reader.texts("#legend .name")[:2] == ["east", "west"]
    winners = cdist(np.vstack(sequences), som.map_.prototypes).argmin(axis=1)
    commonest = pd.crosstab(winners, flat).idxmax(axis=1)
    assert [reader.tip(node).split()[-1] for node in commonest.index] == commonest.tolist()


@pytest.mark.parametrize("are_own", [False, True])
def test_the_labels_of_a_log_colour_its_map(machine, are_own):
    finder, _, log = machine
    paces = np.where(log.speed > 900, "fast", "slow")
    data = gs.read_sequences(log.assign(pace=paces), order="time", label="pace") if are_own else log
    subject = subject_of(finder, data, None if are_own else paces)
    speeds = FrameView(finder).prototypes[:, 0]
    labels = subject.nodes["label"].to_pandas().dropna()
    assert labels.tolist() == np.where(speeds[labels.index] > 900, "fast", "slow").tolist()
    assert labels.nunique() == 2


@pytest.mark.parametrize("metric", ["precomputed", "edit"])
def test_given_labels_reach_the_items_of_a_median_map(metric):
    words, kinds = ["aaa", "aab", "xyzw", "xyzz"], ["short", "short", "long", "long"]
    data = words if metric == "edit" else gs.item_distances(words, "edit").to_numpy()
    median = gs.MedianSOM((2,), metric=metric).fit(data)
    subject = subject_of(median, data, kinds)
    assert subject.labels.to_pylist() == kinds
    assert subject.nodes["label"].take(median.labels_).to_pylist() == kinds


def test_an_alarm_keeps_its_frames_on_a_clock_of_nanoseconds():
    values = np.random.default_rng(0).normal(size=3000)
    clock = pd.date_range("2025-01-01", periods=3000, freq="10ns")
    detector = gs.AnomalyDetector().fit(values)
    values[1019:1050] += 20
    log = gs.read_sequences(pd.DataFrame({"x0": values, "at": clock}), order="at")
    expected = detector.alarms(values)
    found = Timeline(Models(detector), log).alarms
    assert len(expected)
    assert found["first"].tolist() == expected.start.tolist()
    assert found.frames.tolist() == (expected.stop - expected.start + 1).tolist()
