import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_wine

import graphsom as gs
from tests.command import run


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_takes(path="takes.csv"):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["x", "y"])
    table = table.assign(take=np.repeat(["=a", "b", "c"], 20), frame=np.tile(range(20), 3))
    table.to_csv(path, index=False)
    return table


def load(name):
    with gs.open_store("maps") as store:
        return store.load(name)


def test_spoken_digits_go_from_parquet_to_paths_and_cypher(shared_data):
    data = shared_data / "fsdd/cepstra.parquet"
    roles = ["--sequence", "utterance", "--order", "frame", "--label", "word"]
    assert run("fit", "time", data, *roles, "--shape", "12x10", "--name", "digits").status == 0
    assert run("assign", "digits", data, "--out", "paths.parquet").status == 0
    cypher = (
        "MATCH (a:Node {map: 'digits'})-[e:LINK]->(b:Node) WHERE a.id <> b.id "
        "RETURN a.id, b.id, e.count ORDER BY e.count DESC LIMIT 5"
    )
    busiest = json.loads(run("query", cypher, "--format", "json").out)

    som, paths = load("digits").map_, pd.read_parquet("paths.parquet")
    moves = som.edges.counts[som.edges.sources != som.edges.targets]
    assert [row["e.count"] for row in busiest] == sorted(moves, reverse=True)[:5]
    assert som.edges.counts.sum() == len(paths) - 3000 == 162_504 - 3000
    assert paths["sequence"].tolist() == pd.read_parquet(data)["utterance"].tolist()
    np.testing.assert_array_equal(paths["node"], np.concatenate(som.encode(data).paths))


def test_the_phone_segment_counter_is_no_feature(shared_data):
    data = shared_data / "phones/cepstra.parquet"
    roles = ["--sequence", "utterance", "--order", "frame"]
    result = run("fit", "time", data, *roles, "--shape", "3x2", "--epochs", 1, "--name", "p")
    cepstra = [f"c{number}" for number in range(1, 11)]
    assert load("p").feature_names_in_.tolist() == cepstra
    assert f"Using 10 columns: {', '.join(cepstra)}" in result.err
    assert "segment (" in result.err


def test_pixels_stay_features():
    load_digits(as_frame=True).frame.to_csv("digits.csv", index=False)
    run("fit", "som", "digits.csv", "--label", "target", "--shape", "3x2", "--name", "d")
    assert load("d").n_features_in_ == 64


def test_the_command_trains_the_map_that_python_trains():
    wine = load_wine(as_frame=True).data
    wine.to_csv("wine.csv", index=False)
    result = run(
        *"fit som wine.csv --name w --columns alcohol,hue --columns proline --scale".split(),
        *"--shape 6x4 --lattice hexagonal --wrap --sigma 2 0.5 --epochs 4 --init sample".split(),
        *"--seed 3 --metric manhattan --topology neural-gas --format json".split(),
    )
    expected = gs.SOM((6, 4), lattice="hexagonal", wrap=True, sigma=(2, 0.5), epochs=4, scale=True)
    expected.set_params(init="sample", random_state=3, metric="manhattan", topology="neural-gas")
    expected.fit(wine[["alcohol", "hue", "proline"]])
    np.testing.assert_allclose(load("w").map_.prototypes, expected.map_.prototypes)
    assert json.loads(result.out)["edges"] == len(expected.map_.edges)
    assert json.loads(result.out)["quantization_error"] == pytest.approx(expected.history_[-1])


def test_assign_writes_a_file_or_a_folder_and_keeps_formulas_as_text():
    write_takes()
    run(*"fit time takes.csv --sequence take --order frame --shape 3x2 --name t".split())
    run(*"assign t takes.csv --out paths.csv".split())
    run(*"assign t takes.csv --out paths".split())
    text, folder = pd.read_csv("paths.csv"), pd.read_parquet("paths")
    assert text["sequence"].unique().tolist() == ["'=a", "b", "c"]
    assert folder["sequence"].unique().tolist() == ["=a", "b", "c"]
    assert text["node"].tolist() == folder["node"].tolist()


def test_assign_takes_other_roles_one_by_one_and_keeps_the_rest():
    table = write_takes()
    run(*"fit time takes.csv --sequence take --order frame --shape 3x2 --name t".split())
    table.rename(columns={"take": "run"})[::-1].to_csv("renamed.csv", index=False)
    run(*"assign t renamed.csv --sequence run --out paths.csv".split())
    assert pd.read_csv("paths.csv")["frame"].tolist() == [*range(20)] * 3


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


FIT = "fit time bad.csv --sequence take --order frame --name new"
BAD_INPUT = {
    "empty": (lambda table: table[:0], FIT, "no rows"),
    "missing column": (lambda table: table.drop(columns="frame"), FIT, "'frame'"),
    "text": (lambda table: table.assign(y=[*table.y[:59], "oops"]), FIT, "'y'.*'oops'"),
    "infinity": (lambda table: table.assign(y=[*table.y[:59], np.inf]), FIT, "'y'.*infin"),
    "repeated order": (lambda table: table.replace({"frame": {7: 6}}), FIT, "'=a'.*6|6.*'=a'"),
    "zero in shape": (None, f"{FIT} --shape 0x4", "--shape must be"),
    "huge shape": (None, f"{FIT} --shape 100000x100000", "limit is 1,000,000"),
    "no file": (None, "fit som absent.csv --name new", "absent.csv"),
    "taken name": (None, FIT.replace("new", "t"), "'t'"),
    "too narrow": (lambda table: table.drop(columns="y"), "assign t bad.csv --out o.csv", "'y'"),
    "unknown name": (None, "assign u bad.csv --out o.csv", "'u'.*'t'"),
    "over the data": (None, "assign t bad.csv --out bad.csv", "change the data itself"),
    "full folder": (None, "assign t bad.csv --out maps", "not an empty folder"),
    "unknown format": (None, "assign t bad.csv --out o.pdf", "must end in"),
}


@pytest.mark.parametrize(("spoil", "command", "cause"), BAD_INPUT.values(), ids=BAD_INPUT)
def test_bad_input_gives_one_line_and_changes_nothing(tmp_path, spoil, command, cause):
    table = write_takes()
    run(*"fit time takes.csv --sequence take --order frame --shape 2x2 --name t".split())
    (spoil(table) if spoil else table).to_csv("bad.csv", index=False)
    before = files(tmp_path)
    result = run(*command.split())
    assert (result.status, result.out) == (1, "")
    assert result.error_matches(cause)
    assert files(tmp_path) == before
