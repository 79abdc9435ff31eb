"""Alarms, states and visits can be asked for by their times, on both stores."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

import graphsom as gs
from tests.logs import plant

CLOCK = pd.date_range("2024-03-01", periods=3000, freq="min", tz="Asia/Tokyo")


def rows(store, cypher, **parameters):
    return [tuple(row.values()) for row in store.query(cypher, **parameters).to_pylist()]


def utc(time):
    return time.tz_convert(None).to_pydatetime()


def test_alarms_by_time_and_column(location, tmp_path):
    detector = gs.AnomalyDetector(max_delay=30).fit(plant(3000, 0))
    table = plant(3000, 1).assign(at=CLOCK, run=np.repeat(["a", "b"], 1500))
    table.loc[500:599, "flow"] = table.loc[2000:2099, "heat"] = np.nan
    log = detector.read(table, sequence="run", order="at")
    asked = (
        "MATCH (s:Sequence)-[:RAISES]->(a:Alarm {map: 'week'}) WHERE a.kind = 'missing' AND {} "
        "RETURN s.id, a.start, a.frames, a.columns"
    )
    with gs.open_store(location) as store:
        store.save("week", detector, data=log)
        store.save("quiet", detector, data=plant(200, 0))
        late = rows(store, asked.replace("{}", "a.start >= $t"), t=CLOCK[501])
        assert late == [("b", utc(CLOCK[2000]), 100, ["heat"])]
        of_flow = rows(store, asked.replace("{}", "'flow' IN a.columns"))
        assert of_flow == [("a", utc(CLOCK[500]), 100, ["flow"])]
        assert rows(store, "MATCH (a:Alarm) RETURN count(a)") == [(len(detector.alarms(log)),)]
        gs.export(store, "week", tmp_path / "alarms.parquet", "alarms")
    expected = detector.alarms(log).drop(columns="columns")
    pd.testing.assert_frame_equal(
        pd.read_parquet(tmp_path / "alarms.parquet")[list(expected)], expected
    )


def test_states_their_changes_and_their_segments(location):
    levels = np.repeat([0, 9, 0, 20, 0, 9], 500) + np.random.default_rng(0).normal(size=3000)
    log = gs.read_sequences(pd.DataFrame({"at": CLOCK, "speed": levels}), order="at")
    finder = gs.StateFinder().fit(log)
    with gs.open_store(location) as store:
        store.save("plant", finder, data=log)
        store.save("numbered", finder, data=levels)
        changes = (
            "MATCH (a:State {map: 'plant'})-[e:LEADS_TO]->(b) "
            "RETURN a.id, b.id, e.count ORDER BY a.id, b.id"
        )
        assert rows(store, changes) == [(0, 1, 2), (0, 2, 1), (1, 0, 1), (2, 0, 1)]
        then = (
            "MATCH (:Sequence)-[e:STAYS_IN]->(s:State) WHERE e.start <= $t AND $t <= e.stop "
            "RETURN s.id, e.step, s.columns, s.dwell_time"
        )
        assert rows(store, then, t=CLOCK[1700]) == [
            (2, 3, ["speed"], pytest.approx(30_000, rel=0.01))
        ]
        by_number = (
            "MATCH ()-[e:STAYS_IN]->(:State {map: 'numbered'}) RETURN e.start_value ORDER BY e.step"
        )
        assert rows(store, by_number) == [(start,) for start in finder.segments(levels).start]
        anywhere = "MATCH (v)-->(n {map: 'plant'}) WHERE n.id IS NOT NULL RETURN max(n.id)"
        assert rows(store, anywhere) == [(store.info("plant")["nodes"] - 1,)]


@pytest.mark.parametrize(
    ("clock", "name", "starts"),
    [
        (CLOCK[:9], "start", [*map(utc, CLOCK[[0, 3, 7]])]),
        (
            pd.date_range("2024-01-01", periods=9).date,
            "start",
            [dt.datetime(2024, 1, d) for d in (1, 4, 8)],
        ),
        (CLOCK[:9].time, "start_value", [0, 180, 420]),
        (np.arange(9) / 2, "start_value", [0, 1.5, 3.5]),
    ],
)
def test_a_visit_has_its_start_and_its_commonest_label(location, clock, name, starts):
    labels = ["a", "b", "b", "c", None, None, None, None, None]
    table = pd.DataFrame({"at": clock, "x": np.repeat([0.0, 1, 0], [3, 4, 2]), "phase": labels})
    log = gs.read_sequences(table, order="at", label="phase")
    with gs.open_store(location) as store:
        store.save("a", gs.Map.from_prototypes([[0.0], [1.0]]), data=log)
        found = rows(store, f"MATCH ()-[v:VISITS]->(n) RETURN v.{name}, v.label ORDER BY v.step")
    assert found == list(zip(starts, ["b", "c", None], strict=True))
