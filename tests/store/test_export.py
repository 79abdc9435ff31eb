import csv

import igraph
import networkx
import numpy as np
import pandas as pd
import pytest

import graphsom as gs
from tests.store.every_kind import ROWS, TABLE, fitted

AWKWARD = '=1+1 <b>&amp; "я" \''


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = gs.open_store(tmp_path_factory.mktemp("export"))
    table = TABLE.assign(kind=AWKWARD, x=-TABLE.x, **{"@site": "+north"})
    data = gs.read_vectors(table.rename(columns={"y": "y <z>"}), id="id", label="kind")
    store.save("som", gs.SOM((4, 4), epochs=2, topology="neural-gas").fit(data), data=data)
    for kind in ("time", "median"):
        store.save(kind, *fitted(kind))
    return store


@pytest.mark.parametrize("name", ["som", "time", "median"])
def test_networkx_and_igraph_read_the_same_edges_back(store, tmp_path, name):
    gs.export(store, name, path := tmp_path / "map.graphml")
    som = store.load_map(name)
    expected = {edge.tuple: edge.attributes() for edge in som.graph.es}

    by_networkx = networkx.read_graphml(path, node_type=int)
    assert by_networkx.is_directed()
    assert list(by_networkx) == list(range(len(som)))
    assert dict(by_networkx.edges) == expected

    by_igraph = igraph.Graph.Read_GraphML(str(path))
    assert by_igraph.is_directed()
    assert {edge.tuple: edge.attributes() for edge in by_igraph.es} == expected
    assert by_igraph.vs["position_1"] == som.positions[:, 1].tolist()


def test_graphml_keeps_prototypes_to_the_last_bit_and_labels_as_text(store, tmp_path):
    gs.export(store, "som", path := tmp_path / "map.GraphML")
    expected = store.load_map("som").prototypes[:, 1].tolist()
    nodes = networkx.read_graphml(path).nodes
    assert [nodes[node]["prototype_y <z>"] for node in nodes] == expected
    assert {label for _, label in nodes(data="label")} - {None} == {AWKWARD}
    vertices = igraph.Graph.Read_GraphML(str(path)).vs
    assert vertices["prototype_y <z>"] == expected
    assert set(vertices["label"]) - {""} == {AWKWARD}


def test_graphml_spells_out_what_xml_cannot_hold(tmp_path):
    store = gs.open_store(tmp_path / "maps")
    data = gs.read_vectors(TABLE.assign(kind="bell\x07"), id="id", label="kind")
    store.save("a", gs.Map.from_prototypes(ROWS[:1]), data=data)
    gs.export(store, "a", path := tmp_path / "map.graphml")
    assert networkx.read_graphml(path).nodes["0"]["label"] == r"bell\x07"


def test_parquet_and_csv_hold_the_same_numbers(store, tmp_path):
    for file in ("nodes.parquet", "nodes.csv"):
        gs.export(store, "time", tmp_path / file)
    columns = ["prototype_x", "prototype_y", "prototype_Δx", "prototype_Δy"]
    text = pd.read_csv(tmp_path / "nodes.csv", float_precision="round_trip")
    for nodes in (text, pd.read_parquet(tmp_path / "nodes.parquet")):
        np.testing.assert_array_equal(nodes[columns], store.load_map("time").prototypes)


def test_visits_name_their_sequences(store, tmp_path):
    gs.export(store, "time", path := tmp_path / "visits.tsv", "visits")
    frames = pd.read_csv(path, sep="\t").groupby("sequence").frames.sum()
    assert frames.to_dict() == {f"take {number}": 10 for number in range(6)}


def test_a_formula_stays_text_in_csv_and_untouched_in_parquet(store, tmp_path):
    gs.export(store, "som", path := tmp_path / "items.csv", "items")
    first = next(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))
    assert (first["label"], first["meta_@site"]) == ("'" + AWKWARD, "'+north")
    gs.export(store, "som", path := tmp_path / "items.parquet", "items")
    assert set(pd.read_parquet(path).label) == {AWKWARD}


@pytest.mark.parametrize(
    ("file", "table", "message"),
    [
        ("map.xlsx", None, r"must end in \.graphml"),
        ("map.csv", "edges", "table must be one of"),
        ("map.csv", "visits", "'som' was saved without visits"),
        ("map.graphml", "items", "GraphML holds the nodes and links"),
        ("nowhere/map.graphml", None, "there is no folder"),
    ],
)
def test_a_bad_request_writes_nothing(store, tmp_path, file, table, message):
    with pytest.raises(gs.InputError, match=message):
        gs.export(store, "som", tmp_path / file, table)
    assert list(tmp_path.iterdir()) == []


def test_every_writer_takes_a_tilde_for_the_home_folder(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.chdir(tmp_path)
    som = gs.SOM((2,)).fit([[0.0], [1.0], [5.0]], checkpoint="~/state")
    with gs.open_store("~/maps") as saved:
        saved.save("som", som)
        gs.export(saved, "som", "~/nodes.csv")
    gs.item_distances(["a", "ab"], "edit").to_parquet("~/matrix")
    assert {path.name for path in tmp_path.iterdir()} == {"state", "maps", "nodes.csv", "matrix"}
    assert gs.read_dissimilarities("~/matrix").to_numpy().tolist() == [[0, 1], [1, 0]]
