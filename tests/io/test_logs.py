"""Times as loggers spell them, clocks that are put back, and rows without a value."""

import inspect

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import graphsom as gs
from graphsom import InputError, read_sequences
from tests.command import run

START = pd.Timestamp("2021-05-20 22:00")
TIMES = START + pd.to_timedelta([0, 1, 2, 3, 14, 15, 24 * 12], "h")
LEVELS = np.arange(7) + 0.5
RUNS = [[0.5, 1.5, 2.5, 3.5], [4.5, 5.5], [6.5]]


def runs(sequences):
    return [frames[:, 0].tolist() for frames in sequences]


def spelled(*formats, names=("Date", "Time")):
    return {name: TIMES.strftime(each) for name, each in zip(names, formats, strict=False)}


SPELLINGS = [
    *(
        spelled(date, "%H:%M:%S")
        for date in (
            "%d/%m/%Y",
            "%m/%d/%Y",
            "%Y-%m-%d",
            "%d.%m.%y",
            "%d-%b-%Y",
            "%d-%b-%y",
            "%B %d, %Y",
            "%Y%m%d",
        )
    ),
    *(
        spelled("%d/%m/%Y", time)
        for time in (
            "%H:%M",
            "%H.%M.%S",
            "%I:%M %p",
            "%I:%M:%S%p",
            "%H:%M:%S,%f",
            "%H%M",
            "%H%M%S",
            "%H",
        )
    ),
    spelled("%H:%M", "%Y/%m/%d", names=("Time", "Date")),
    spelled("%Y", "%m", "%d", "%H", "%M", names=("year", "month", "day", "hour", "minute")),
    spelled("%Y", "%j", "%H%M", names=("Year", "DOY", "HHMM")),
    *(
        spelled(both)
        for both in (
            "%d.%m.%Y %H:%M",
            "%m/%d/%y %I:%M:%S %p",
            "%Y/%m/%d %H:%M:%S.%f",
            "%Y-%m-%dT%H:%M:%SZ",
            "%Y-%m-%d %H:%M:%S+0530",
            "%Y-%m-%d %H:%M:%S UTC",
            "%d %b %Y %H:%M",
            "%Y-%m-%d_%H.%M.%S",
            "%Y%m%d%H%M",
            "%Y%m%d%H%M%S",
            "%Y%m%dT%H%M%S",
            "%a %b %d %H:%M:%S %Y",
        )
    ),
    *({"stamp": TIMES.as_unit(unit).asi8} for unit in ("s", "ms", "ns")),
    {
        "Date": (TIMES - pd.Timedelta("1s")).strftime("%Y-%m-%d"),
        "Time": TIMES.strftime("%H:%M").str.replace("00:00", "24:00"),
    },
]


@pytest.mark.parametrize(
    "columns", SPELLINGS, ids=lambda columns: " ".join(str(c[1]) for c in columns.values())
)
def test_times_as_loggers_spell_them(saved, columns):
    log = pd.DataFrame({**columns, "level": LEVELS})
    for rows in (log, log.sample(frac=1, random_state=0)):
        found = read_sequences(
            path := saved(rows.to_csv(index=False)), order=list(columns), max_gap="2h"
        )
        assert (found.columns, runs(found)) == (("level",), RUNS)
    assert runs(read_sequences(path, **found.roles)) == RUNS


def test_typed_dates_and_times_add_up(tmp_path):
    log = pd.DataFrame({"Date": TIMES.date, "Time": TIMES.time, "level": LEVELS})
    log.to_excel(tmp_path / "log.xlsx", index=False)
    log.to_parquet(tmp_path / "log.parquet")
    for source in (log, tmp_path / "log.xlsx", tmp_path / "log.parquet"):
        assert runs(read_sequences(source, order=["Date", "Time"], max_gap="2h")) == RUNS
    fit = ("fit", "time", tmp_path / "log.xlsx", "--order", "Date,Time", "--max-gap", "2h")
    assert "7 frames in 3 sequences" in run(*fit, "--name", "m", "--store", tmp_path / "maps").err


def test_dates_that_can_be_read_two_ways_need_their_format():
    log = pd.DataFrame({"Date": ["01/02/2024", "02/01/2024"], "Time": "10:00", "level": [0.5, 1.5]})
    with pytest.raises(InputError, match=r"day or the month first.*time_format="):
        read_sequences(log, order=["Date", "Time"])
    for spelling, levels in (("%d/%m/%Y %H:%M", [1.5, 0.5]), ("%m/%d/%Y %H:%M", [0.5, 1.5])):
        assert runs(read_sequences(log, order=["Date", "Time"], time_format=spelling)) == [levels]


def test_times_of_day_that_pass_midnight_need_their_date():
    with pytest.raises(InputError, match="pass midnight"):
        read_sequences(pd.DataFrame({**spelled("%H:%M"), "level": LEVELS})[:4], order="Date")


@pytest.mark.parametrize("step", ["1h", "30min", "15min", "1min", "47s"])
@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Chicago"])
def test_a_clock_that_is_put_back_leaves_the_frames_in_the_files_order(saved, step, zone):
    day = "2019-10-27" if zone.startswith("Europe") else "2019-11-03"
    times = pd.date_range(f"{day} 00:00", f"{day} 05:00", freq=step, tz=zone).tz_localize(None)
    log = pd.DataFrame({"time": times, "level": np.arange(len(times)) + 0.5})
    for source, options in (
        (log, {}),
        (log[::-1], {"order": "time"}),
        (saved(log.to_csv(index=False)), {"order": "time", "max_gap": "2h"}),
    ):
        assert runs(read_sequences(source, **options)) == [log.level.tolist()]


@pytest.mark.parametrize("by_time", [False, True])
def test_a_table_that_repeats_most_of_its_times_asks_for_its_sequence_column(by_time):
    log = pd.DataFrame({"time": TIMES.append(TIMES), "level": np.r_[LEVELS, -LEVELS]})
    with pytest.raises(InputError, match=r"repeats .*--sequence.*tag= and value="):
        read_sequences(log.sort_values("time") if by_time else log, order="time")


def test_rows_that_changed_places_at_night_are_sorted():
    times = pd.Timestamp("2020-03-03") + pd.to_timedelta([0, 30, 90, 60, 120, 150], "min")
    log = pd.DataFrame({"time": times, "level": [0.5, 1.5, 3.5, 2.5, 4.5, 5.5]})
    assert runs(read_sequences(log, order="time")) == [LEVELS[:6].tolist()]


def test_a_row_for_each_time_and_sensor(saved, tmp_path):
    wide = pd.DataFrame({"time": TIMES, "flow": LEVELS, "heat": -LEVELS})
    long = wide.melt("time", var_name="sensor", value_name="reading").drop(index=9)
    long.to_parquet(tmp_path / "log.parquet", index=False)
    expected = np.c_[LEVELS, np.where(np.arange(7) == 2, np.nan, -LEVELS)]
    for source in (
        long,
        saved(long.sort_values("time", kind="stable").to_csv(index=False)),
        tmp_path / "log.parquet",
    ):
        found = read_sequences(source, order="time", tag="sensor", value="reading")
        assert found.columns == ("flow", "heat")
        np.testing.assert_array_equal(found[0], expected)
        som = gs.TimeSOM((2,)).fit(found)
        np.testing.assert_array_equal(som.predict(source), som.labels_)
    with pytest.raises(InputError, match=r"row 13: time .* repeats that of row 0"):
        read_sequences(
            pd.concat([long, long[:1].assign(reading=9.5)]),
            order="time",
            tag="sensor",
            value="reading",
        )


def test_a_row_for_each_time_and_sensor_is_not_taken_for_frames():
    wide = pd.DataFrame({"time": TIMES, "flow": LEVELS, "heat": -LEVELS})
    long = wide.melt("time", var_name="sensor").sort_values("time", kind="stable")
    with pytest.raises(InputError, match=r"'sensor' as tag= with value=.*or as sequence="):
        gs.TimeSOM((2,)).fit(long)
    assert read_sequences(long, metadata="sensor").lengths.tolist() == [14]


ROWS = np.random.default_rng(0).normal(size=(90, 3)).cumsum(axis=0)
BLANK = np.isin(np.arange(90), [0, 30, 31, 32, 60, 89])
HOLED = np.where(BLANK[:, None], np.nan, ROWS)


@pytest.mark.filterwarnings("ignore:6 of 90")
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"scale": True},
        {"metric": "cosine"},
        {"metric": "manhattan"},
        {"topology": "neural-gas"},
        {"init": "sample"},
        {"learning_rate": 0.3},
    ],
)
def test_a_row_without_a_value_changes_nothing_and_keeps_its_place(settings):
    with pytest.warns(UserWarning, match="6 of 90 rows have no value"):
        som = gs.SOM(random_state=0, **settings).fit(HOLED)
    clean = gs.SOM(random_state=0, **settings).fit(ROWS[~BLANK])
    np.testing.assert_allclose(som.map_.prototypes, clean.map_.prototypes)
    np.testing.assert_allclose(som.history_, clean.history_)
    np.testing.assert_array_equal(som.map_.edges.counts, clean.map_.edges.counts)
    placed = som.map_.assign(HOLED)
    for nodes in (som.labels_, som.predict(HOLED), placed.node, som.map_.place(HOLED).nodes):
        assert (nodes[BLANK] == -1).all()
        np.testing.assert_array_equal(nodes[~BLANK], clean.labels_)
    for values in (som.transform(HOLED), som.impute(HOLED), placed[["error", "position_0"]]):
        assert np.isnan(values).all(axis=1).tolist() == BLANK.tolist()
    pd.testing.assert_series_equal(
        gs.analysis.quality(som, HOLED), gs.analysis.quality(clean, ROWS[~BLANK])
    )
    assert (
        gs.analysis.hits(som, HOLED).sum()
        == gs.analysis.node_labels(som, HOLED, BLANK)["count"].sum()
        == 84
    )
    assert (gs.analysis.cluster_labels(som, HOLED) == -1).tolist() == BLANK.tolist()


@pytest.mark.filterwarnings("ignore:6 of 90")
def test_in_a_log_it_is_a_gap_that_no_step_crosses(tmp_path):
    log = pd.DataFrame(HOLED, columns=[*"abc"]).assign(
        time=START + pd.to_timedelta(range(90), "min")
    )
    data = read_sequences(log, order="time")
    som = gs.TimeSOM((4, 3)).fit(data)
    pieces = gs.TimeSOM((4, 3)).fit([ROWS[1:30], ROWS[33:60], ROWS[61:89]])
    np.testing.assert_allclose(som.map_.prototypes, pieces.map_.prototypes)
    np.testing.assert_array_equal(som.map_.edges.counts, pieces.map_.edges.counts)
    placed = som.map_.assign(log)
    assert (placed.node == -1).tolist() == placed.novelty.isna().tolist() == BLANK.tolist()
    assert som.map_.encode(log).error == pytest.approx(np.nanmean(placed.error**2))
    assert len(np.r_[(stream := som.map_.stream(3)).push(HOLED), stream.finish()]) == 90
    assert gs.dtw_distances(data, [ROWS[~BLANK]])[0, 0] == 0
    assert not BLANK[gs.dtw_path(HOLED, ROWS).path[:, 0]].any()
    with gs.open_store(tmp_path) as store:
        store.save("log", som, data=data)
        assert store.table("log", "nodes")["hits"].to_numpy().sum() == 84


@pytest.mark.filterwarnings("ignore:6 of 90")
@pytest.mark.parametrize("estimator", [gs.SOM, gs.TimeSOM])
def test_every_question_and_plot_takes_such_rows(estimator):
    som, classes = estimator((4, 3)).fit(HOLED), np.arange(90) // 30
    given = {"data": HOLED, "sequence": HOLED, "y": classes, "n_clusters": 3}
    given |= {
        "samples": classes,
        "by_node": np.arange(12),
        "source": som.map_.place(ROWS[1:2]).nodes[0],
        "target": som.map_.place(ROWS[2:3]).nodes[0],
    }
    for module in (gs.analysis, gs.plot):
        for function in filter(inspect.isfunction, map(vars(module).get, module.__all__)):
            wanted = inspect.signature(function).parameters
            if "model" in wanted and {"data", "sequence"} & {*wanted}:
                chosen = {name: given[name] for name in given if name in wanted}
                if "space" in wanted:
                    chosen["space"] = (
                        "data" if function in (gs.plot.edges, gs.plot.path) else "tree"
                    )
                if function is gs.plot.report and estimator is gs.TimeSOM:
                    del chosen["y"]  # Its labels are those of whole sequences.
                found = function(som, **chosen)
                assert not isinstance(found, float) or np.isfinite(found)
    written = [int(text.get_text()) for text in gs.plot.hits(som).texts]
    assert sum(written) == 84
    plt.close("all")


def test_the_penguins_without_measurements_are_counted_aloud(shared_data, tmp_path):
    path, store = shared_data / "tables" / "penguins.csv", ("--store", tmp_path / "maps")
    told = run("fit", "som", path, "--scale", "--label", "species", "--name", "p", *store).err
    assert "Read 344 rows" in told
    assert "2 of 344 rows have no value" in told
    run("assign", "p", path, "--out", tmp_path / "nodes.csv", *store)
    assert (pd.read_csv(tmp_path / "nodes.csv").node == -1).tolist() == pd.read_csv(
        path
    ).body_mass_g.isna().tolist()
    assert run("report", "p", "--out", tmp_path / "p.html", *store).status == 0
    with pytest.warns(UserWarning, match="no value"):
        assert (
            gs.SOMClassifier().fit(data := gs.read_vectors(path, label="species")).score(data)
            > 0.95
        )


@pytest.mark.parametrize(
    ("spelling", "step"),
    [("%y/%m/%d %H:%M", "h"), ("%y%m%d%H%M", "h"), ("%d%m%Y", "D"), ("%m%d%Y", "D")],
)
def test_dates_that_would_sort_or_cut_wrongly_ask_for_their_format(saved, spelling, step):
    times = pd.date_range("2023-12-30", periods=96, freq=step)
    log = pd.DataFrame({"time": times.strftime(spelling), "level": np.arange(96) + 0.5})
    path, cutting = saved(log.to_csv(index=False)), {"order": "time", "max_gap": f"2{step}"}
    with pytest.raises(InputError, match="time_format="):
        read_sequences(path, **cutting)
    # pandas reads digits as numbers, without their leading zeros.
    for source in (path, pd.read_csv(path), log.assign(time=times.astype(str))):
        found = read_sequences(source, **cutting, time_format=spelling)
        assert runs(found) == [log.level.tolist()]


@pytest.mark.parametrize("spelling", ["%H%M", "%H%M%S"])
def test_digits_that_pass_midnight(saved, spelling):
    times = pd.date_range(START, periods=180, freq="min").strftime(spelling)
    with pytest.raises(InputError, match="pass midnight"):
        read_sequences(saved(pd.DataFrame({"time": times, "a": 0.5}).to_csv()), order="time")


def test_an_unnamed_index_of_times_must_be_in_order():
    log = pd.DataFrame({"level": LEVELS}, TIMES)[::-1]
    with pytest.raises(InputError, match="not in the order of column 'row names'"):
        read_sequences(log)
    assert runs(read_sequences(log, order="row names")) == [LEVELS.tolist()]


def test_the_name_of_the_order_may_hold_a_comma(saved, tmp_path):
    path = saved(pd.DataFrame({"Date Time, GMT": TIMES, "level": LEVELS}).to_csv(index=False))
    fit = run(
        "fit",
        "time",
        path,
        "--order",
        "Date Time, GMT",
        "--name",
        "a",
        "--store",
        tmp_path / "maps",
    )
    assert "Date Time, GMT (order)" in fit.err


PLANT = pd.DataFrame({"datetime": TIMES, "flow": LEVELS, "heat": -LEVELS})


@pytest.mark.parametrize(
    "header",
    [
        "datetime,flow,heat\nUTC,m3/h,K",
        "datetime,flow,heat\n\nUTC,m3/h,K",
        "clock,pump,boiler\ndatetime,flow,heat",
        "Time,FT101,TT102\ndatetime,flow,heat\n,m3/h,K",
        "datetime,pump,pump\n,flow,heat",
        ",flow,heat\ndatetime,m3/h,K",
        ",pump,pump\n,flow,heat\ndatetime,,",
    ],
)
def test_the_names_that_are_asked_for_are_found_in_a_header_of_several_rows(saved, header):
    path = saved(f"{header}\n{PLANT.to_csv(index=False, header=False)}")
    som = gs.TimeSOM((2,)).fit(read_sequences(PLANT, order="datetime"))
    for found in (read_sequences(path, order="datetime"), som.read(path)):
        assert found.columns == ("flow", "heat")
        assert found[0].tolist() == PLANT[["flow", "heat"]].to_numpy().tolist()


def test_the_units_of_a_single_sensor_are_skipped(saved):
    path = saved("datetime,flow\nUTC,m3/h\n" + PLANT.iloc[:, :2].to_csv(index=False, header=False))
    assert runs(read_sequences(path, order="datetime")) == [LEVELS.tolist()]


def test_units_are_no_names_in_a_file_with_a_blank_line_after_every_line(saved):
    lines = ["flow,heat", "m3/h,K", *(f"{level},{-level}" for level in LEVELS)]
    assert gs.read_vectors(saved("\r\r\n".join(lines))).columns == ("flow", "heat")


def test_a_column_of_times_that_is_not_named_as_the_order_points_to_that(saved):
    with pytest.warns(UserWarning, match=r"read_sequences\(\.\.\., order='datetime'\)"):
        gs.TimeSOM((2,)).fit(saved(PLANT.to_csv(index=False)))
    stamped = PLANT.drop(columns="datetime").assign(stamp=TIMES.as_unit("s").asi8)
    with pytest.raises(InputError, match=r"Unix time.* order='stamp' \(--order\)"):
        read_sequences(saved(stamped.to_csv(index=False)))


def log_with(order):
    return pd.DataFrame({"clock": order, "level": np.arange(len(order)) + 0.5})


@pytest.mark.parametrize("second_run", [20, 300])
@pytest.mark.parametrize(("offset", "jitter"), [(37, 0), (45, 0), (10, 3), (50, 3)])
def test_the_runs_of_a_counter_that_starts_again_are_not_mixed(second_run, offset, jitter):
    ticks = np.r_[100 * np.arange(300), offset + 100 * np.arange(second_run)]
    ticks += np.random.default_rng(0).integers(-jitter, jitter + 1, len(ticks))
    with pytest.raises(InputError, match="row 300, column 'clock': the order starts again"):
        read_sequences(log_with(ticks), order="clock")


@pytest.mark.parametrize(
    "order",
    [
        np.r_[0:300:2, 1:300:2],
        np.r_[200:300, 0:200],
        np.r_[0:100, 150, 100:150, 151:300],
        np.argsort(np.random.default_rng(0).random(300) < 0.05, kind="stable"),
        np.argsort(np.arange(300) // 30 % 3, kind="stable"),
        np.random.default_rng(0).permutation(300),
    ],
    ids=["odd last", "files swapped", "one early", "a sample last", "by label", "shuffled"],
)
def test_frames_that_are_only_out_of_order_are_sorted(order):
    log = log_with(np.arange(300) / 10)
    assert runs(read_sequences(log.iloc[order], order="clock")) == [log.level.tolist()]


@pytest.mark.parametrize("spelling", ["%I:%M:%S", "%Y-%m-%d %I:%M"])
def test_a_clock_of_twelve_hours_without_am_and_pm_is_not_sorted(spelling):
    times = pd.date_range("2024-05-20 11:00", periods=200, freq="min")
    with pytest.raises(InputError, match=r"row 120, column 'clock': .* without AM and PM"):
        read_sequences(log_with(times.strftime(spelling)), order="clock")
    morning = log_with(
        pd.date_range("2024-05-20 01:00", periods=720, freq="min").strftime(spelling)
    )
    found = read_sequences(morning.sample(frac=1, random_state=0), order="clock")
    assert runs(found) == [morning.level.tolist()]


def test_columns_are_not_ignored_beside_a_series_in_each_row():
    with pytest.raises(InputError, match=r"layout='rows'.* columns= .*does not apply"):
        read_sequences(PLANT, columns=["flow"], layout="rows")
