import json

import pyarrow as pa

from graphsom.cli.output import print_table

TABLE = pa.table({"label": ["[red]a\x1b[2J", "=1+1"], "error": [-1.5, float("nan")]})


def test_a_table_shows_markup_and_control_characters_as_text(capsys):
    print_table(TABLE, "table")
    assert capsys.readouterr().out.splitlines() == [
        "label          error",
        r"[red]a\x1b[2J   -1.5",
        "=1+1             nan",
    ]


def test_json_is_strict(capsys):
    print_table(TABLE, "json")
    assert json.loads(capsys.readouterr().out)[1] == {"label": "=1+1", "error": None}


def test_csv_keeps_formulas_as_text_and_numbers_as_numbers(capfd):
    print_table(pa.table({"@x": ["=1", "+1", " -1", "\tx", "a=b"], "y": [-1] * 5}), "csv")
    cells = [line.split(",") for line in capfd.readouterr().out.replace('"', "").splitlines()]
    assert [first for first, _ in cells] == ["'@x", "'=1", "'+1", "' -1", "'\tx", "a=b"]
    assert cells[1][1] == "-1"
