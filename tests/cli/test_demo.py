import pandas as pd
from sklearn.metrics import adjusted_rand_score

import graphsom as gs
from graphsom.cli.demo import machine_log
from tests.command import run


def test_the_demo_finds_the_machines_phases_and_its_one_fault(tmp_path):
    result = run("demo", "--out", tmp_path)
    assert (result.status, len(result.out.splitlines())) == (0, 1 + 4 + 1 + 1)
    assert "<h1>states and faults</h1>" in (tmp_path / "report.html").read_text("utf-8")

    store, truth = gs.open_store(tmp_path / "maps"), machine_log("2025-03-04", 6, seed=1)
    today = pd.read_csv(tmp_path / "today.csv", parse_dates=["time"])
    assert adjusted_rand_score(truth.phase, store.load("states").predict(today)) > 0.98
    fault = today.time[(today.current - truth.current).abs() > 1]
    [alarm] = store.load("faults").alarms(today).itertuples()
    assert alarm.columns == ["current"]
    assert max(abs(alarm.start - fault.min()), abs(alarm.stop - fault.max())).seconds < 20
    assert today.current[fault.index].max() < truth.current[truth.phase == "spin"].min()
