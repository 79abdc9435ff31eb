import numpy as np
import pytest

import graphsom as gs
from tests.command import run


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with gs.open_store("maps") as opened:
        opened.save("ramp", gs.Map.from_prototypes([[0.0], [1.0]]), data=[[0.1], [0.8]])
        yield opened


def test_it_writes_one_file_and_nothing_on_standard_output(tmp_path):
    result = run("report", "ramp", "--out", "ramp.html")
    assert (result.status, result.out) == (0, "")
    assert "<h1>ramp</h1>" in (tmp_path / "ramp.html").read_text("utf-8")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["maps", "ramp.html"]


@pytest.mark.parametrize(
    ("name", "out", "message"),
    [
        ("absent", "old.html", "absent"),
        ("templates", "old.html", "without a map"),
        ("ramp", "nowhere/new.html", "no folder nowhere"),
        ("ramp", "wine.csv", "must end in .html"),
    ],
)
def test_a_refusal_is_one_line_and_keeps_what_was_there(store, tmp_path, name, out, message):
    store.save("templates", gs.TemplateClassifier().fit(list(np.eye(4)[..., None]), [0, 0, 1, 1]))
    kept = [tmp_path / "old.html", tmp_path / "wine.csv"]
    for path in kept:
        path.write_text("old")
    result = run("report", name, "--out", out)
    assert result.status == 1
    assert result.error_matches(message)
    assert [path.read_text() for path in kept] == ["old", "old"]
