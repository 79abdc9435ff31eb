"""The files and containers of other programs."""

import functools
import http.server
import struct
import threading
import traceback
import zipfile
from datetime import datetime

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile
import xarray as xr

import graphsom as gs
from graphsom import InputError, read_sequences, read_vectors
from tests.command import run

ROWS = np.random.default_rng(0).normal(size=(12, 3)).round(3)
TABLE = pd.DataFrame(ROWS, columns=["p", "q", "r"])


def test_som_pak_and_the_som_toolbox(saved):
    pak = read_vectors(
        saved("# wines\n2\n1.5 x red\n# tasted twice\n0.25 3\n2 7 white dry\n", "w.dat")
    )
    np.testing.assert_array_equal(pak.to_numpy(), [[1.5, np.nan], [0.25, 3], [2, 7]])
    assert pak.labels.tolist() == ["red", None, "white"]
    assert read_vectors(saved("2\r1.5 x\r0.25 3\r", "w.dat"))[1].tolist() == [0.25, 3]
    toolbox = read_vectors(
        saved("2\n#n length width\n#l kind\n1.5 2.5 1\n3.5 4.5 2\n", "w.data"), label="kind"
    )
    assert (toolbox.columns, toolbox[0].tolist()) == (("length", "width"), [1.5, 2.5])
    assert toolbox.labels.tolist() == [1, 2]
    codebook = read_vectors(saved("2 hexa 1 2 bubble\n0.5 1.5\n2.5 3.5\n", "w.cod"))
    assert codebook.to_numpy().tolist() == [[0.5, 1.5], [2.5, 3.5]]
    with pytest.raises(InputError, match="line 3 has 1 cells, and the dimension is 2"):
        read_vectors(saved("2\n1.5 2.5\n3.5\n", "w.dat"))


@pytest.mark.parametrize("line_end", ["\n", "\r"])
def test_esom(saved, line_end):
    text = (
        "# two\n% 2\n% 4\n% 9\t1\t0\t1\n% Key\tleaf size\tspare\tage\n4\t0.5\t9\t3\n7\t1.5\t9\t1\n"
    )
    found = read_vectors(saved(text.replace("\n", line_end), "leaves.lrn"))
    assert (found.columns, found.ids.tolist()) == (("leaf size", "age"), [4, 7])
    assert found.to_numpy().tolist() == [[0.5, 3], [1.5, 1]]
    with pytest.raises(InputError, match="has 1 rows"):
        read_vectors(saved(text.rsplit("7", 1)[0], "leaves.lrn"))


@pytest.mark.parametrize("width", [1, 6])
def test_a_campbell_loggers_four_header_rows(saved, width):
    lines = [
        '"TOA5","Mast","CR300","77","Std.9","CPU:m.cr3","4","Ten"',
        '"TIMESTAMP","RECORD",' + ",".join(f'"v{n}"' for n in range(width)),
        '"TS","RN"' + ',"mV"' * width,
        '"",""' + ',"Smp"' * width,
        *(f'"2023-04-0{n + 1} 10:00:00",{n}' + f",{n}.5" * width for n in range(3)),
        '"2023-04-05 10:00:00",4' + ',"NAN"' * width,
    ]
    found = read_sequences(saved("\r\n".join(lines), "mast.dat"), order="TIMESTAMP")
    assert (found.columns[0], found.n_columns, len(found.skipped)) == ("v0", width, 3)
    np.testing.assert_array_equal(found[0][:, 0], [0.5, 1.5, 2.5, np.nan])


def test_sktime(saved):
    head = "# by us\n@problemName Toy\n@univariate false\n@classLabel true up down\n@data\n"
    found = read_sequences(path := saved(head + "1,2,3:4,?,6:up\n3,2:1,0:down\n", "toy.ts"))
    np.testing.assert_array_equal(found[0], [[1, 4], [2, np.nan], [3, 6]])
    assert (found.lengths.tolist(), found.labels.tolist()) == ([3, 2], ["up", "down"])
    assert gs.TemplateClassifier().fit(path).score(path) == 1
    stamped = "@problemName T\n@timeStamps true\n@classLabel false\n@data\n"
    stamped += "(2020-01-01 10:00,1.5),(2020-01-01 10:01,2)\n"
    assert read_sequences(saved(stamped, "t.ts"))[0].tolist() == [[1.5], [2]]
    with pytest.raises(InputError, match="line 6 is not channels of numbers"):
        read_sequences(saved(head + "1,2,3:4,6:up\n", "toy.ts"))


@pytest.mark.parametrize("separator", ["\t", "  "])
@pytest.mark.parametrize("length", [5, 30])
def test_a_class_and_a_series_on_each_line(tmp_path, separator, length):
    series = np.random.default_rng(0).normal(size=(8, length))
    series[0, -2:] = np.nan
    np.savetxt(
        path := tmp_path / "Toy_TRAIN.txt", np.c_[np.arange(8) % 2, series], delimiter=separator
    )
    fit = ("fit", "median", path, "--metric", "dtw", "--name", "m", "--store", tmp_path / "maps")
    assert "Read 8 items" in run(*fit, "--layout", "rows").err
    found = read_sequences(path, layout="rows")
    assert (found.lengths.tolist(), found.labels.tolist()) == (
        [length - 2] + [length] * 7,
        [0, 1] * 4,
    )
    np.testing.assert_array_equal(found[1][:, 0], series[1])
    assert len(gs.TemplateClassifier().fit(found).predict(path)) == 8


@pytest.mark.parametrize("wrap", [np.array, list, functools.partial(da.from_array, chunks=2)])
def test_series_that_are_padded_with_nan(wrap):
    series = [ROWS[:5], ROWS[5:7], ROWS[7:11]]
    padded = np.stack(
        [np.pad(each, ((0, 5 - len(each)), (0, 0)), constant_values=np.nan) for each in series]
    )
    assert [each.tolist() for each in read_sequences(wrap(padded))] == [
        each.tolist() for each in series
    ]


def test_every_file_of_a_zip_is_read(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "days.zip", "w") as archive:
        archive.writestr("days/10.csv", TABLE[5:].to_csv(index=False))
        archive.writestr("days/9.csv", TABLE[:5].to_csv(index=False))
        archive.writestr("__MACOSX/days/._9.csv", b"\0\5")
    assert read_vectors(path).to_numpy().tolist() == ROWS.tolist()
    assert read_sequences(tmp_path).lengths.tolist() == [5, 7]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_what_systems_leave_in_a_folder_is_passed_over(saved, tmp_path, suffix):
    getattr(TABLE, f"to_{suffix}")(tmp_path / f"rows.{suffix}", index=False)
    for name in ("desktop.ini", ".DS_Store", "Thumbs.db"):
        saved(b"\xff\xfe\0", name)
    assert len(read_vectors(tmp_path)) == 12


@pytest.mark.parametrize(
    ("kind", "marker", "rows"),
    [
        ("Delta", "_delta_log/0.json", "year=1"),
        ("Hudi", ".hoodie/hoodie.properties", "2024/03"),
        ("Iceberg", "metadata/v1.metadata.json", "data/day=2"),
    ],
)
def test_a_table_that_keeps_replaced_files_is_refused_however_it_is_named(
    saved, tmp_path, kind, marker, rows
):
    saved("{}", f"lake/{marker}")
    files = [saved(TABLE.to_parquet(), f"lake/{rows}/{n}.parquet") for n in range(2)]
    for source in (
        tmp_path / "lake",
        tmp_path / "lake" / rows,
        tmp_path / "lake/**/*.parquet",
        files,
    ):
        with pytest.raises(InputError, match=f"{kind} table"):
            read_vectors(source)


def test_a_file_that_changes_under_a_lazy_result_is_noticed(tmp_path):
    TABLE.to_parquet(path := tmp_path / "rows.parquet")
    som = gs.SOM((3, 2)).fit(path)
    np.testing.assert_array_equal(som.labels_.compute(), som.predict(TABLE))
    TABLE[::-1].reset_index(drop=True).to_parquet(path)
    with pytest.raises(InputError, match=r"rows.parquet has changed"):
        som.labels_.compute()


def test_sparks_last_day(tmp_path):
    rows = pa.table({"x": [0.5], "until": [datetime(9999, 12, 31)]})
    pq.write_table(
        rows, tmp_path / "s.parquet", use_deprecated_int96_timestamps=True, store_schema=False
    )
    assert read_vectors(tmp_path / "s.parquet").metadata["until"].to_pylist() == [
        datetime(9999, 12, 31)
    ]


@pytest.mark.parametrize(
    "frame",
    [
        pl.from_pandas(TABLE),
        pl.from_pandas(TABLE).lazy(),
        pl.DataFrame({"v": ROWS}),
        pa.record_batch(TABLE),
        pa.table({"v": pa.FixedShapeTensorArray.from_numpy_ndarray(ROWS.reshape(12, 1, 3))}),
    ],
)
def test_frames_of_any_library(frame):
    assert read_vectors(frame).to_numpy().tolist() == ROWS.tolist()


def test_an_xarray_field_has_a_row_for_each_time():
    values = np.random.default_rng(0).normal(size=(7, 3, 4))
    field = xr.DataArray(values, dims=("time", "lat", "lon"))
    for each in (field, field.transpose("lat", "time", "lon"), field.chunk()):
        assert read_vectors(each).to_numpy().tolist() == values.reshape(7, 12).tolist()
        assert len(gs.SOM((2,)).fit(each).labels_) == len(gs.TimeSOM((2,)).fit(each).labels_) == 7
    assert len(read_sequences(xr.DataArray(values, dims=("trial", "time", "channel")))) == 7
    with pytest.raises(InputError, match="do not say what a row is"):
        gs.SOM().fit(xr.DataArray(values, dims=("member", "lat", "lon")))


SOUND = np.sin(np.arange(8000) ** 1.3 / 9) / 2


@pytest.mark.parametrize("kind", ["RF64", "WAV with long tags"])
def test_a_recording_that_is_cut_short_is_refused(tmp_path, kind):
    soundfile.write(path := tmp_path / "a.wav", SOUND, 8000, format=kind.split()[0])
    content = path.read_bytes()
    if kind != "RF64":
        tags = b"INFO" + (b"ICMT" + struct.pack("<I", 900) + b"x" * 899 + b"\0") * 5
        content = content[:36] + b"LIST" + struct.pack("<I", len(tags)) + tags + content[36:]
        content = content[:4] + struct.pack("<I", len(content) - 8) + content[8:]
    path.write_bytes(content)
    assert gs.read_audio(path).n_rows == 124
    path.write_bytes(content[:-8000])
    with pytest.raises(InputError, match=r"a.wav is cut short: it has 8000 of 16000 bytes"):
        gs.read_audio(path)


@pytest.mark.parametrize("coding", ["GSM610", "IMA_ADPCM", "ULAW"])
def test_coded_recordings(tmp_path, coding):
    soundfile.write(tmp_path / "a.wav", SOUND, 8000, coding)
    assert gs.read_audio(tmp_path / "a.wav").n_rows in range(124, 132)


def test_graphml_defaults_fill_in(saved):
    text = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
    <key id="k" for="edge" attr.name="km" attr.type="double"><default> 2.5 </default></key>
    <key id="c" for="node" attr.name="coast" attr.type="boolean"><default>
      true
    </default></key>
    <key id="n" for="all" attr.name="size" attr.type="int"><default></default></key>
    <graph edgedefault="undirected"><node id="a"/><node id="b"><data key="c">false</data></node>
    <node id="c"/><edge source="a" target="b"/>
    <edge source="b" target="c"><data key="k">1</data></edge></graph></graphml>"""
    items = gs.read_items(saved(text, "g.graphml"), label="coast")
    assert items.labels.tolist() == [True, False, True]
    assert gs.item_distances(items, "shortest-path:km").to_numpy()[0].tolist() == [0, 2.5, 3.5]
    with pytest.raises(InputError, match="cannot be read as a graph"):
        gs.read_items(saved(text.replace("false", "maybe"), "g.graphml"))


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def served(tmp_path):
    handler = functools.partial(Quiet, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield lambda name: f"http://me:SECRET@127.0.0.1:{server.server_port}/{name}?sig=TOKEN.x"
        server.shutdown()


def test_a_urls_password_and_token_appear_nowhere(saved, served, tmp_path):
    saved("a,b\n1.5,2\n2.5,oops\n0.5,1\n", "bad.csv")
    saved("junk", "bad.parquet")
    for name in ("bad.csv", "bad.parquet", "absent.csv"):
        with pytest.raises(InputError, match=name) as caught:
            read_vectors(served(name))
        shown = "".join(traceback.format_exception(caught.value))
        shown += run("fit", "som", served(name), "--name", "m", "--store", tmp_path / "maps").err
        assert "SECRET" not in shown
        assert "TOKEN" not in shown
    TABLE.to_excel(tmp_path / "rows.xlsx", index=False)
    assert read_vectors(served("rows.xlsx")).to_numpy().tolist() == ROWS.tolist()
    for name in ("one.csv", "two.csv"):
        saved("Title\n" + TABLE.to_csv(index=False), name)
    found = read_sequences([served("one.csv"), served("two.csv")])
    assert found.ids.tolist() == ["one", "two"]
    assert all(line.endswith(".csv, line 1") and "SECRET" not in line for line in found.skipped)
