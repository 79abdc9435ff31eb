"""What is not asked for cannot stop a read."""

import dask.dataframe as dd
import pandas as pd
import pytest

from graphsom import InputError, read_sequences, read_vectors
from tests.io.test_cells import EVENTS, PANEL, write_fcs

TABLE = pd.DataFrame({"a": [0.5, 1.5], "b": [2.5, 3.5]})
ROWS = TABLE.to_numpy().tolist()


def test_a_repeated_name(saved):
    path = saved("power,flag,volts,flag\n0.5,1.5,2.5,7\n1.5,0.5,3.5,9\n")
    assert read_vectors(path, ["power", "volts"]).to_numpy().tolist() == ROWS
    for options in ({}, {"columns": ["flag"]}, {"columns": ["power"], "label": "flag"}):
        with pytest.raises(InputError, match="more than one column called 'flag'"):
            read_vectors(path, **options)
    remarks = read_vectors(saved("a,note,b,note\n0.5,ok,2.5,ok\n1.5,ok,3.5,bad\n"))
    assert (remarks.to_numpy().tolist(), remarks.left_out) == (ROWS, {"note": "text"})


def test_a_point_that_may_mark_thousands(saved):
    path = saved("a;b\n1.250;2\n2.500;7\n")
    assert read_vectors(path, ["b"]).to_numpy().tolist() == [[2], [7]]
    with pytest.raises(InputError, match=r"table.csv: the point in 1.250 .*decimal="):
        read_vectors(path, ["a"])


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_column_that_only_some_files_have(tmp_path, ending):
    for number, table in enumerate([TABLE, TABLE.assign(c=0.5), TABLE]):
        getattr(table, f"to_{ending}")(tmp_path / f"{number}.{ending}", index=False)
    found = read_vectors(tmp_path, ["a", "b"])
    assert (found.to_numpy().tolist(), len(found.ids)) == (ROWS * 3, 6)
    with pytest.raises(InputError, match=f"1.{ending} has column 'c', which .*0.{ending} lacks"):
        read_vectors(tmp_path)


def test_a_column_whose_type_differs_between_tables():
    tables = [TABLE.assign(c=0.5), TABLE.assign(c=pd.Timestamp("2024-01-01"))]
    lazy = dd.from_map(lambda at: tables[at], [0, 1], enforce_metadata=False)
    assert read_vectors(lazy, ["a", "b"]).to_numpy().tolist() == ROWS * 2
    assert read_sequences(tables, columns=["a", "b"])[1].tolist() == ROWS
    with pytest.raises(InputError, match=r"column 'c' holds timestamp.* in sequence 1"):
        read_sequences(tables)


def test_a_marker_that_only_some_samples_have(tmp_path):
    write_fcs(tmp_path / "a.fcs")
    write_fcs(tmp_path / "b.fcs", panel=PANEL | {"PE-A": "CD19"})
    assert read_vectors(tmp_path, ["CD4"]).to_numpy()[:, 0].tolist() == [*EVENTS[:, 2]] * 2


def test_the_words_of_another_sensor(saved):
    path = saved("sensor,state,time\nt,20.5,1\nt,20.7,61\nswitch,on,20\nswitch,off,140\n")
    roles = {"order": "time", "tag": "sensor", "value": "state"}
    assert read_sequences(path, columns=["t"], **roles)[0].tolist() == [[20.5], [20.7]]
    with pytest.raises(InputError, match="line 4, column 'state': 'on' is not a number"):
        read_sequences(path, **roles)
