from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture
def example(monkeypatch):
    """Imports an example, with two of the paper's eight lattices."""
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    somervuo = import_module("somervuo")
    two = {shape: somervuo.LATTICES[shape] for shape in [(12, 10), (6, 5, 4)]}
    monkeypatch.setattr(somervuo, "LATTICES", two)
    return import_module


def rows(output, edges):
    """The figures in each table's row for these edges."""
    lines = [line.removeprefix(edges) for line in output.splitlines() if line.startswith(edges)]
    return [[float(cell) for cell in line.split()] for line in lines]


def test_the_digit_tables_from_recordings_show_the_papers_pattern(
    example, shared_data, tmp_path, capsys
):
    for file in (shared_data / "fsdd" / "wav").glob("*_[gj]*.wav"):
        (tmp_path / file.name).write_bytes(file.read_bytes())
    example("spoken_digit_tables").main([str(tmp_path)])
    output = capsys.readouterr().out
    lattice, time1, complete = (rows(output, edges) for edges in ("radius 1", "time1", "all"))
    assert (lattice[0], rows(output, "radius √2")[0]) == ([556, 692], [952])
    assert complete[0] == [14_400, 14_400]
    assert complete[1][0] < time1[1][0] < lattice[1][0]
    assert min(time1[2]) > 15


def test_the_phone_table_is_far_above_chance(example, shared_data, tmp_path, capsys):
    frames = pd.read_parquet(shared_data / "phones" / "cepstra.parquet")
    sentences = frames.drop_duplicates("utterance").groupby("split").utterance
    chosen = [*sentences.get_group("train")[:20], *sentences.get_group("test")[:2]]
    frames[frames.utterance.isin(chosen)].to_parquet(tmp_path / "phones.parquet")
    example("phone_table").main([str(tmp_path / "phones.parquet")])
    output = capsys.readouterr().out
    assert min(rows(output, "time2")[0]) > 60
    assert "Phone error rate" in output
