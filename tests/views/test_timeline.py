"""Logs in the report and in the plots."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.dates import date2num
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist

import graphsom as gs
from graphsom.monitoring.frame_view import FrameView
from graphsom.views.models import Models
from graphsom.views.report import time
from graphsom.views.report.subject import Subject
from graphsom.views.timeline import Timeline
from tests.browser import numbers
from tests.logs import plant

SENSORS = ["speed", "current", "pressure", "flow"]
_MARKED = """() => {
    const lanes = document.getElementById("lanes"), ratio = devicePixelRatio;
    const row = lanes.getContext("2d").getImageData(0, lanes.height - 28 * ratio, lanes.width, 1);
    const isBlue = x => row.data[4 * x] < 150 && row.data[4 * x + 2] > 140;
    const blue = [...Array(lanes.width).keys()].filter(isBlue);
    return blue.map(x => (x / ratio - 136) / (lanes.clientWidth - 144)).filter(share => share >= 0);
}"""


def frames_of(reader):
    return pd.read_csv(reader.download("#download-frames"))


def new_axes():
    return Figure().add_subplot()


@pytest.mark.parametrize("device", ["laptop", "phone"])
def test_a_stretch_has_its_signal_states_and_novelty_and_lights_its_path(read, machine, device):
    finder, detector, log = machine
    reader = read([finder, detector], log, device=device, values=True)
    assert "holds the data's own values" in reader.texts("#holds")[0]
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
    changes = [numbers(re.findall(r"\d+", text)) for text in reader.texts(".change title")]
    assert changes == [[*edge.tuple, edge["count"]] for edge in finder.graph_.es]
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


def test_a_store_alone_gives_the_states_in_time_and_the_alarms(read, machine):
    finder, detector, log = machine
    reader, stay = read(finder, log), finder.segments(log).iloc[-1]
    reader.drag_frames(0.99, 0.99)
    assert reader.texts("#panel dd") == [str(stay.start), str(stay.stop)]
    reader, alarm = read(detector, log), detector.alarms(log).iloc[0]
    reader.click("#alarms .row")
    assert reader.texts("#panel dd")[::3] == [str(alarm.start), "current"]


@pytest.mark.parametrize(
    ("step", "labels"),
    [
        (None, ["0", "100", "200", "300", "400", "500"]),
        ("2ms", ["2024-02-28", *(f"00:00:00.{tenth}00" for tenth in (2, 4, 6, 8)), "00:00:01"]),
        ("2s", ["2024-02-28", "00:05", "00:10", "00:15"]),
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
    assert written[written.index("selected") + 1 :][: len(labels)] == labels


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
    subject = Subject.of(gs.Map.from_prototypes([[0.0]]), log, holds_values=False, name=None)
    clock = time.timeline(subject)["clock"]
    assert np.interp(range(len(times)), clock["frames"], clock["times"]) == pytest.approx(times)


def test_alarms_are_found_again_in_each_of_several_sequences(machine):
    _, detector, log = machine
    runs = pd.concat([log.iloc[600:900].assign(run="b"), log.iloc[300:600].assign(run="a")])
    for cut in (
        detector.read(runs, sequence="run"),
        detector.read(log[:900].drop(range(9, 99)), max_gap="1min"),
    ):
        alarms = Timeline(Models.of(detector), cut).alarms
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
    subject = Subject.of(finder, data, None if are_own else paces, holds_values=False, name=None)
    speeds = FrameView(finder).prototypes[:, 0]
    labels = subject.nodes["label"].to_pandas().dropna()
    assert labels.tolist() == np.where(speeds[labels.index] > 900, "fast", "slow").tolist()
    assert labels.nunique() == 2


@pytest.mark.parametrize("metric", ["precomputed", "edit"])
def test_given_labels_reach_the_items_of_a_median_map(metric):
    words, kinds = ["aaa", "aab", "xyzw", "xyzz"], ["short", "short", "long", "long"]
    data = words if metric == "edit" else gs.item_distances(words, "edit").to_numpy()
    median = gs.MedianSOM((2,), metric=metric).fit(data)
    subject = Subject.of(median, data, kinds, holds_values=False, name=None)
    assert subject.labels.to_pylist() == kinds
    assert subject.nodes["label"].take(median.labels_).to_pylist() == kinds


def test_an_alarm_keeps_its_frames_on_a_clock_of_nanoseconds():
    values = np.random.default_rng(0).normal(size=3000)
    clock = pd.date_range("2025-01-01", periods=3000, freq="10ns")
    detector = gs.AnomalyDetector().fit(values)
    values[1019:1050] += 20
    log = gs.read_sequences(pd.DataFrame({"x0": values, "at": clock}), order="at")
    expected = detector.alarms(values)
    found = Timeline(Models.of(detector), log).alarms
    assert len(expected)
    assert found["first"].tolist() == expected.start.tolist()
    assert found.frames.tolist() == (expected.stop - expected.start + 1).tolist()
