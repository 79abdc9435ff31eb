"""Tables and logs as people bring them, which must not be misread without a word."""

import json
from contextlib import nullcontext

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr

import graphsom as gs
from graphsom import InputError, read_sequences, read_vectors

RANDOM = np.random.default_rng(0)
CLOCK = pd.date_range("2024-01-01", periods=1500, freq="min", name="at")
FLOW = pd.Series(RANDOM.normal(size=1500), CLOCK, name="flow")


@pytest.mark.parametrize("kind", [pd.Series, xr.DataArray])
def test_a_series_keeps_its_name_and_its_times(kind):
    detector, faulty = gs.AnomalyDetector().fit(kind(FLOW)), FLOW.copy()
    faulty.iloc[700:750] += 30
    alarm = detector.alarms(kind(faulty)).nlargest(1, "score").iloc[0]
    assert alarm["columns"] == ["flow"]
    assert abs(alarm.start - CLOCK[700]) < pd.Timedelta("30min")
    with pytest.raises(InputError, match="not in the order of column 'at'"):
        detector.alarms(kind(faulty[::-1]))


def test_a_list_of_series_is_not_read_backwards():
    with pytest.raises(InputError, match="sequence 1 is not in the order of its times"):
        read_sequences([FLOW, FLOW[::-1]])


def test_dtw_asks_what_the_rows_of_a_matrix_are():
    rows = RANDOM.normal(size=(4, 30))
    for matrix in (rows, pd.DataFrame(rows)):
        with pytest.raises(InputError, match=r"one sequence or a series in each row; pass \[a\]"):
            gs.dtw_distances(matrix)
    assert gs.dtw_distances(list(rows)).shape == (4, 4)
    assert gs.dtw_distances(FLOW[:9], FLOW[:9].rename("level")).tolist() == [[0]]


@pytest.mark.parametrize("spelling", ["{} °C", "{}°C", "{} kg/m3", "{}\u00a0hPa"])
@pytest.mark.parametrize("decimal", ".,")
def test_numbers_with_a_unit_are_numbers(saved, spelling, decimal):
    values = [21.5, -3.25, 21.5, 35.0]
    cells = [spelling.format(value).replace(".", decimal) for value in values]
    table = pd.DataFrame({"heat": cells, "load": [1, 5, 2, 2]})
    for source in (table, saved(table.to_csv(index=False, sep=";"))):
        assert read_vectors(source).to_numpy()[:, 0].tolist() == values
        assert read_vectors(source, ["heat"]).to_numpy()[:, 0].tolist() == values


def test_another_unit_among_them_is_named_and_codes_stay_text():
    table = pd.DataFrame({"mass": ["1.5 kg", "2 kg", "500 g"], "a": 0.5})
    with pytest.raises(InputError, match="row 2, column 'mass': '500 g' is not a number"):
        read_vectors(table)
    for words in (["12A", "13A", "14A"], ["1 year", "3 years", "10+ years"]):
        assert read_vectors(table.assign(mass=words)).left_out["mass"] in ("text", "id")


@pytest.mark.parametrize("is_read_apart", [False, True])
def test_a_category_is_found_whatever_its_case_and_its_spaces(is_read_apart):
    table = pd.DataFrame({"kind": RANDOM.choice([*"xyz"], 300), "a": RANDOM.normal(size=300)})
    y = table.kind.map({"x": 0.0, "y": 10.0, "z": 50.0})
    regressor = gs.SOMRegressor().fit(read_vectors(table, ["kind", "a"]), y)

    def predict(*kinds):
        new = pd.DataFrame({"kind": kinds * 2, "a": 0.1})
        return regressor.predict(read_vectors(new, ["kind", "a"]) if is_read_apart else new)[:2]

    assert predict("z ", " Y") == pytest.approx([50, 10], abs=1)
    with pytest.raises(InputError, match="in two ways") if is_read_apart else nullcontext():
        assert predict("z", "Z") == pytest.approx([50, 50], abs=1)
    with pytest.warns(UserWarning, match="column 'kind' has 'w', which is no category"):
        predict("z", "w")


def test_a_label_that_is_y_itself_does_not_leak():
    table = pd.DataFrame({"a": RANDOM.normal(size=200), "target": RANDOM.normal(size=200)})
    with pytest.warns(UserWarning, match="'target', which holds y itself"):
        regressor = gs.SOMRegressor().fit(table, table.target)
    assert regressor.feature_names_in_.tolist() == ["a"]
    assert regressor.predict(table).shape == (200,)
    assert gs.SOMRegressor().fit(table, table.a + 1).n_features_in_ == 2


@pytest.mark.parametrize("remark", ["", "\tstart"])
def test_rows_may_leave_out_their_last_columns(saved, remark):
    top = "Rig 7 measurement\t\nSeparator\tTab\n***End***\t\nX_Value\tpull\tshake\tComment\n"
    body = f"0.0\t0.5\t1.25{remark}\n" + "".join(f"0.{n}\t0.{n + 3}\t1.5\n" for n in range(1, 6))
    found = read_vectors(saved(top + body, "run.lvm"))
    assert (found.shape, found.columns) == ((6, 3), ("X_Value", "pull", "shake"))


def test_a_name_with_a_space_is_no_empty_column(saved):
    with pytest.raises(InputError, match="has 2 cells, and the header has 3"):
        read_vectors(saved("pull (N) shake\n0.5 1.25\n0.75 1.5\n0.25 1.0\n"))


@pytest.mark.parametrize("overlap", [1, 2, 40])
@pytest.mark.parametrize("is_long", [False, True])
def test_exports_that_overlap_give_each_frame_once(saved, overlap, is_long):
    log = FLOW[:100].reset_index()
    twice, options = pd.concat([log[:50], log[50 - overlap :]]), {"order": "at"}
    if is_long:
        twice, options = twice.melt("at"), options | {"tag": "variable", "value": "value"}
    for source in (twice, saved(twice.to_csv(index=False)), saved(twice.to_csv(), "indexed.csv")):
        found = read_sequences(source, **options)
        np.testing.assert_allclose(found[0][:, 0], FLOW[:100])
        assert [*found.skipped.values()] == ["copy of an earlier row"] * overlap
    assert next(iter(found.skipped)).endswith("line 52")


def test_a_coarse_clock_keeps_frames_that_happen_to_be_equal():
    log = pd.DataFrame(
        {"at": CLOCK[[0, 1, 1, 2, 3, 4, 4, 5, 6, 7]], "on": [*range(1, 7), 6, 7, 8, 9]}
    )
    assert read_sequences(log, order="at").n_rows == 10


@pytest.mark.parametrize("as_array", [False, True])
def test_json_objects_are_rows(saved, as_array):
    rows = [
        {"time": f"2024-01-01T00:0{n}:00+02:00", "heat": 20.5 + n, "pump": {"volt": 3.25 * n}}
        for n in range(3)
    ]
    del rows[1]["heat"]
    text = json.dumps(rows, indent=1) if as_array else "\n".join(map(json.dumps, rows))
    for name in ("log.jsonl", "log.json", "log.txt"):
        found = read_sequences(saved(text, name), order="time")
        assert found.columns == ("heat", "pump.volt")
        np.testing.assert_array_equal(found[0], [[20.5, 0], [np.nan, 3.25], [22.5, 6.5]])
    assert found.info.first().times[0].as_py() == pd.Timestamp(rows[0]["time"])
    with pytest.raises(InputError, match=r"bad.jsonl is not a JSON object for each row"):
        read_vectors(saved('{"a": 1}\n{"a": 2', "bad.jsonl"))


@pytest.mark.parametrize("line", ["!note", "// end", "61 mkvla agivw"])
def test_a_remark_does_not_join_a_fasta_record(saved, line):
    with pytest.raises(InputError, match=r"line 3: .* is not a run of residues"):
        gs.read_items(saved(f">a\nMKVLA\n{line}\n>b\nMKVLA\n", "genes.fa"))


def test_ids_replace_names_that_repeat(saved):
    path = saved(">a\nMKVLA\n>a\nMKVLW\n", "genes.fa")
    for source in (path, pd.Series(["MKVLA", "MKVLW"], ["a", "a"])):
        assert gs.read_items(source, ids=["p", "q"]).ids.tolist() == ["p", "q"]


def test_channels_of_a_ts_file_must_share_their_time_stamps(saved):
    top = "@problemName toy\n@timeStamps true\n@classLabel true a\n@data\n"
    first = "(2024-01-01 10:00:00,1.5),(2024-01-01 10:01:00,2.5)"
    assert read_sequences(saved(f"{top}{first}:{first}:a\n", "x.ts"))[0].shape == (2, 2)
    with pytest.raises(InputError, match="line 5: the channels have different time stamps"):
        read_sequences(saved(f"{top}{first}:{first.replace('10:01', '10:07')}:a\n", "x.ts"))


def test_wide_integers_of_polars():
    table = pl.DataFrame({"a": [3, 1], "hash": [2**100, 5]}, {"a": pl.Int128, "hash": pl.Int128})
    assert read_vectors(table).to_numpy().tolist() == [[3], [1]]


def test_periods_are_times():
    table = pd.DataFrame(
        {"when": pd.period_range("2020-01", periods=3, freq="M"), "a": [3.5, 1, 2]}
    )
    for source in (table[::-1], table.set_index("when")[::-1]):
        assert read_sequences(source, order="when")[0].ravel().tolist() == [3.5, 1, 2]
    rows = table.set_index("when")
    assert gs.SOMRegressor().fit(rows, 2 * rows.a[::-1]).score(rows, 2 * rows.a) > 0.5
