import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import graphsom as gs
from tests.chains import draw_states
from tests.command import run

NAMES = np.array(["=idle", "run", "wash"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("analyze"), np.random.default_rng(0)
    chances = 0.9 * np.eye(3) + 0.1 * np.roll(np.eye(3), 1, axis=1)
    states = draw_states(chances, 10, 200, rng).ravel()
    table = pd.DataFrame(9 * np.eye(3)[states] + rng.normal(size=(2000, 3)), columns=list("xyz"))
    table = table.assign(take=np.repeat(list("abcdefghij"), 200), mode=NAMES[states])
    table.to_csv(folder / "log.csv", index=False)
    options = "--sequence take --label mode --shape 6x5 --name plant --store".split()
    assert run("fit", "time", folder / "log.csv", *options, folder / "maps").status == 0
    return folder


@pytest.fixture(autouse=True)
def in_the_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


def analyzed(*arguments):
    return json.loads(run("analyze", *arguments, "--format", "json").out)


def test_without_data_the_digest_has_what_the_store_knows():
    digest, modes = analyzed("plant"), pd.read_csv("log.csv")["mode"]
    assert list(digest) == ["map", "communities", "hubs", "bottlenecks", "wormholes"]
    assert digest["map"].items() >= {"name": "plant", "nodes": 30, "communities": 3}.items()
    communities = pd.DataFrame(digest["communities"]).set_index("label")
    assert communities.hits.to_dict() == modes.value_counts().to_dict()
    np.testing.assert_allclose(communities.stationary, 1 / 3, atol=0.06)
    np.testing.assert_allclose(communities.dwell_time, 10, rtol=0.25)


def test_its_communities_and_centrality_are_those_that_cypher_gives():
    digest = analyzed("plant", "--top", 99)
    with gs.open_store("maps") as store:
        cypher = "MATCH (n:Node {map: 'plant'}) RETURN n.id, n.community, n.centrality, n.hits"
        nodes = store.query(cypher).to_pandas().set_index("n.id")
    hits = nodes.groupby("n.community")["n.hits"].sum()
    assert {row["community"]: row["hits"] for row in digest["communities"]} == hits.to_dict()
    ranks = {row["node"]: row["centrality"] for row in digest["hubs"]}
    assert ranks == pytest.approx(nodes["n.centrality"].to_dict())


def test_with_data_it_has_the_quality_that_python_gives():
    digest = analyzed("plant", "log.csv", "--top", 2, "--method", "infomap")
    with gs.open_store("maps") as store:
        expected = gs.analysis.quality(store.load("plant"), gs.read_sequences("log.csv", "take"))
    assert digest["quality"] == pytest.approx(expected.to_dict())
    assert "path_error" in digest["quality"]
    assert [row["purity"] for row in digest["communities"]] == [1, 1]


def test_the_three_formats_say_the_same():
    digest, text = analyzed("plant", "log.csv"), run("analyze", "plant", "log.csv").out
    for heading in ("Map", "Quality", "Communities", "Hubs", "Bottlenecks", "Wormholes"):
        assert f"\n\n{heading}" in f"\n\n{text}"
    assert f"{digest['quality']['kaski_lagus']:.6g}" in text
    cells = pd.read_csv(io.StringIO(run("analyze", "plant", "log.csv", "--format", "csv").out))
    values = cells.set_index(["section", "name", "row"]).value.sort_index()
    assert float(values["quality", "distortion", 0]) == digest["quality"]["distortion"]
    assert sorted(values["communities", "label"]) == ["'=idle", "run", "wash"]


def test_assign_writes_the_novelty_of_each_frame():
    pd.read_csv("log.csv")[::-1].to_csv("backwards.csv", index=False)
    for data in ("log", "backwards"):
        run("assign", "plant", f"{data}.csv", "--out", f"{data}.parquet")
    usual, backwards = (pd.read_parquet(f"{data}.parquet").novelty for data in ("log", "backwards"))
    with gs.open_store("maps") as store:
        expected = store.load_map("plant").novelty("backwards.csv").frames
    np.testing.assert_array_equal(backwards, np.concatenate(expected))
    assert backwards.mean() > 2 * usual.mean()


def test_a_median_map_and_a_bare_map():
    points = np.random.default_rng(0).normal(size=(30, 2))
    np.save("matrix.npy", cdist(points, points))
    median = gs.MedianSOM((3, 2), random_state=0).fit(cdist(points, points))
    with gs.open_store("maps") as store:
        store.save("median", median)
        store.save("bare", gs.Map.from_prototypes(np.eye(3)))
    error = analyzed("median", "matrix.npy")["quality"]["quantization_error"]
    assert error == pytest.approx(median.history_[-1])
    assert analyzed("bare")["communities"] == [{"community": 0, "nodes": 3}]
    assert "Wormholes" not in run("analyze", "bare").out


def test_rows_without_a_single_nearest_node_are_counted():
    np.save("rows.npy", [[0.5], [1.0], [1.0], [3.0]])
    with gs.open_store("maps") as store:
        store.save("pair", gs.Map.from_prototypes([[0.0], [2.0]]))
    assert analyzed("pair", "rows.npy")["quality"]["tied_rows"] == 2
    assert "No single node is nearest to 2 of" in run("analyze", "pair", "rows.npy").err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("pant", "plant"),
        ("plant absent.csv", "absent.csv"),
        ("plant --method louvain", "leiden"),
        ("plant --top 0", "top"),
        ("plant --sequence take", "DATA"),
    ],
)
def test_bad_input_ends_in_one_line(arguments, cause):
    result = run("analyze", *arguments.split())
    assert (result.status, result.out) == (1, "")
    assert result.error_matches(cause)


def test_describe_puts_first_the_columns_in_which_a_cluster_is_highest(tmp_path):
    options = "--columns x,y,z --clusters auto --name modes --store".split()
    assert run("fit", "som", "log.csv", *options, tmp_path).status == 0
    printed = run("describe", "modes", "log.csv", "--store", tmp_path, "--format", "csv").out
    table = pd.read_csv(io.StringIO(printed))
    highest = table.groupby("cluster").head(2).groupby("cluster").column.agg(sorted)
    assert sorted(highest) == [["mode==idle", "x"], ["mode=run", "y"], ["mode=wash", "z"]]
    assert table.query("column == 'x'")["size"].sum() == 2000
    refused = run("describe", "modes", "log.csv", "--store", tmp_path, "--out", "log.csv")
    assert "would change the data itself" in refused.err
