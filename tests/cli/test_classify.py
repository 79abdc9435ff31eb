import io
import json
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.command import run
from tests.recognition.signals import as_table, babble, labelled, stroke

ROLES = ("--sequence", "take", "--order", "step", "--label", "kind")


@pytest.fixture(autouse=True)
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    as_table(*labelled(stroke, 3, 4, seed=0)).to_csv("train.csv", index=False)
    as_table(*labelled(stroke, 3, 2, seed=1)).to_csv("new.csv", index=False)


def train(*arguments):
    result = run("fit", "classifier", *arguments, "--name", "model", "--format", "json")
    assert result.status == 0, result.err
    return json.loads(result.out)


@pytest.mark.parametrize(
    ("options", "score"),
    [
        ((), "probability"),
        (("--method", "templates", "--templates", 2, "--shape", "5x4"), "distance"),
    ],
)
def test_a_table_trains_a_classifier_that_labels_new_data(options, score):
    assert train("train.csv", *ROLES, *options)["classes"] == [0, 1, 2]
    result = run("classify", "model", "new.csv", "--format", "csv")
    found = pd.read_csv(io.StringIO(result.out))
    assert list(found) == ["id", "predicted", score, "label"]
    assert found.predicted.tolist() == [0, 1, 2, 0, 1, 2]
    assert "Right: 6 of 6" in result.err

    unlabelled = pd.read_csv("new.csv").drop(columns="kind").rename(columns={"take": "run"})
    unlabelled.to_parquet("other.parquet")
    assert not run("classify", "model", "other.parquet", "--sequence", "run", "--out", "a.csv").out
    pd.testing.assert_frame_equal(pd.read_csv("a.csv"), found.drop(columns="label"))


def test_an_unseen_label_is_explained():
    train("train.csv", *ROLES, "--method", "templates")
    pd.read_csv("new.csv").astype({"kind": str}).replace("2", "loop").to_csv("new.csv", index=False)
    remarks = run("classify", "model", "new.csv").err
    assert "Right: 4 of 6" in remarks
    assert "count as wrong: 'loop'" in remarks


def test_frame_labels_train_a_decoder():
    strings, frames, labels = babble(20, seed=0)
    as_table(frames, labels).to_csv("speech.csv", index=False)
    train("speech.csv", *ROLES, "--method", "symbols")
    result = run("classify", "model", "speech.csv", "--format", "json")
    assert [row["symbol"] for row in json.loads(result.out)] == np.concatenate(strings).tolist()
    assert "Symbol error rate: 0.0%" in result.err


def test_recordings_train_a_classifier_that_labels_new_ones(shared_data, tmp_path):
    for file in (shared_data / "fsdd" / "wav").glob("[0-3]_*.wav"):
        (folder := tmp_path / f"take{file.stem[-1]}").mkdir(exist_ok=True)
        shutil.copy(file, folder)
    train("take0", "--pattern", "{word}_{speaker}_{take}", "--label", "word")
    rows = json.loads(run("classify", "model", "take1", "--format", "json").out)
    assert len(rows) == 24
    assert sum(row["id"][0] == str(row["predicted"]) for row in rows) >= 22

    (tmp_path / "take1" / "broken.wav").write_bytes(b"RIFF")
    assert run("classify", "model", "take1").error_matches("broken.wav")


def test_mistakes_end_in_one_line():
    fit = ("fit", "classifier", "train.csv", "--name", "model")
    assert run(*fit, *ROLES, "--templates", 2).error_matches("belongs to --method templates")
    assert run(*fit, *ROLES, "--pattern", "{a}").error_matches("for WAV files")
    assert run(*fit, "--label", "kind").error_matches("--sequence")
    run("fit", "som", "train.csv", "--name", "plain", "--shape", "2x2")
    assert run("classify", "plain", "new.csv").error_matches("graphsom assign")
    assert run("classify", "plain", "new.csv", "--out", "new.csv").error_matches("data itself")


def test_a_label_that_is_nan_is_no_label():
    sides = np.arange(200) % 2
    size = 9 * sides + np.random.default_rng(0).normal(size=200)
    kinds = np.where(np.arange(200) < 100, sides, np.nan)
    pq.write_table(pa.table({"size": size, "kind": kinds}), "half.parquet")
    pq.write_table(pa.table({"size": size, "kind": np.full(200, np.nan)}), "none.parquet")
    train("half.parquet", "--method", "rows", "--label", "kind")
    told = run("classify", "model", "half.parquet").err
    assert "Right: 100 of 100" in told
    assert "not in training" not in told
    assert run("fit", "regressor", "half.parquet", "--label", "kind", "--name", "fit").status == 0
    assert run("predict", "fit", "none.parquet", "--out", "numbers.csv").status == 0
    assert len(pd.read_csv("numbers.csv")) == 200
