"""A parameter means the same whichever library made it, on both stores."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from graphsom_storage import StoreError, open_storage
from tests.snapshots import rows, write

HOURS = pd.date_range("2024-03-01", periods=24, freq="h", tz="Asia/Tokyo", unit="ns")
NOON, NOON_IN_UTC = HOURS[12], "2024-03-01T03:00"


@pytest.fixture
def storage(location):
    with open_storage(location) as storage:
        write(storage, "a", items=24, seen=pa.array(HOURS), day=HOURS.date)
        yield storage


def test_a_time_keeps_its_moment(storage):
    def count(condition, value):
        return rows(storage, f"MATCH (i:Item) WHERE {condition} RETURN count(*)", t=value)[0][0]

    for noon in [
        NOON,
        NOON.to_pydatetime(),
        NOON.tz_convert("America/Lima"),
        dt.datetime.fromisoformat(NOON_IN_UTC),
        *(np.datetime64(NOON_IN_UTC, unit) for unit in ("m", "s", "ns")),
        np.array(np.datetime64(NOON_IN_UTC, "ns")),
        pa.array(HOURS)[12],
    ]:
        assert count("i.seen >= $t", noon) == 12, repr(noon)
    some = HOURS[9:14]
    for five in [
        some,
        list(some),
        some.to_series(),
        some.tz_convert(None).to_numpy(),
        pa.array(some),
        pl.Series(some),
    ]:
        assert count("i.seen IN $t", five) == 5, repr(five)
    assert count("i.seen >= $t.start", {"start": NOON}) == 12
    assert count("i.day = $t", np.datetime64("2024-03-01")) == 24
    for nothing in (pd.NaT, pd.NA, np.datetime64("NaT", "ns")):
        assert count("$t IS NULL", nothing) == 24
    for span in (dt.timedelta(hours=2), pd.Timedelta("2h"), np.timedelta64(7200 * 10**9, "ns")):
        assert count(f"i.seen + $t >= localdatetime('{NOON_IN_UTC}')", span) == 14


def test_whole_numbers_have_64_bits(storage):
    for a, b in [(100, 50), (-128, 200), (np.uint8(200), np.int8(-100)), (2**31 - 1, 2**31)]:
        found = rows(storage, "RETURN $a + $b, $a - $b, $a * $b, -$a", a=a, b=b)
        a, b = int(a), int(b)
        assert found == [(a + b, a - b, a * b, -a)]
    assert rows(storage, "RETURN $a / 2, $b / 2", a=Decimal("1.5"), b=np.float32(3)) == [
        (0.75, 1.5)
    ]


@pytest.mark.parametrize(
    ("value", "message"),
    [(2**63, "too large"), ([object()], "holds a object"), (pd.DataFrame({"a": [1]}), "DataFrame")],
)
def test_what_cannot_be_a_parameter_is_named(tmp_path, value, message):
    with pytest.raises(StoreError, match=rf"^\$x (?=.*{message})"):
        open_storage(tmp_path).query("RETURN $x", {"x": value})
