import csv
import datetime as dt
import math
import re
from xml.etree import ElementTree

import igraph
import networkx
import numpy as np
import pandas as pd
import pytest

import graphsom as gs
from graphsom_storage.schema import EDGES
from tests.command import run
from tests.store.every_kind import KINDS, ROWS, TABLE, fitted

AWKWARD = '=1+1 <b>&amp; "я" \''


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = gs.open_store(tmp_path_factory.mktemp("export"))
    table = TABLE.assign(kind=AWKWARD, x=-TABLE.x, **{"@site": "+north"})
    data = gs.read_vectors(table.rename(columns={"y": "y <z>"}), id="id", label="kind")
    store.save("som", gs.SOM((4, 4), epochs=2, topology="neural-gas").fit(data), data=data)
    for kind in ("time", "time of a log", "median"):
        store.save(kind, *fitted(kind))
    return store


@pytest.mark.parametrize("name", ["som", "time", "median"])
def test_networkx_and_igraph_read_the_same_edges_back(store, tmp_path, name):
    gs.export(store, name, path := tmp_path / "map.graphml", all_links=True)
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


READERS = {"graphml": networkx.read_graphml, "gexf": networkx.read_gexf}


def places(graph):
    spots = {v: at.get("viz", {}).get("position", at) for v, at in graph.nodes(data=True)}
    return {vertex: (spot["x"], spot["y"]) for vertex, spot in spots.items()}


@pytest.mark.parametrize("suffix", READERS)
def test_a_lattice_is_drawn_once_where_it_lies_and_time_keeps_its_arrows(store, tmp_path, suffix):
    gs.export(store, "median", path := tmp_path / f"median.{suffix}")
    graph, som = READERS[suffix](path), store.load_map("median")
    assert not graph.is_directed()
    assert networkx.is_isomorphic(graph, networkx.grid_2d_graph(3, 2))
    np.testing.assert_array_equal(list(places(graph).values()), 100 * som.positions)
    assert [label for _, label in graph.nodes(data="label")] == list(som.prototypes)

    gs.export(store, "time of a log", path := tmp_path / f"time.{suffix}")
    graph, som = READERS[suffix](path), store.load_map("time of a log")
    moves = {e.tuple: e["weight"] for e in som.graph.es if e.source != e.target}
    assert graph.is_directed()
    assert {(int(a), int(b)): weight for a, b, weight in graph.edges(data="weight")} == moves


@pytest.mark.parametrize("suffix", READERS)
def test_items_lie_around_their_nodes_and_keep_their_metadata(tmp_path, suffix):
    special = {name: f"{name} <&>" for name in ("size", "start", "color", "hits", "weight", "item")}
    table = TABLE.assign(**special, day=pd.Timestamp("2024-03-01"))
    data = gs.read_vectors(
        table, ["y", "z"], id="id", label="kind", metadata=["x", "day", *special]
    )
    som, store = gs.SOM((3, 3)).fit(data), gs.open_store(tmp_path / "maps")
    store.save("a", som, data=data)
    path = tmp_path / f"items.{suffix}"
    assert run("export", "a", path, "--items", "--store", tmp_path / "maps").status == 0
    graph = READERS[suffix](path)
    spots = places(graph)
    assert len(set(spots.values())) == len(graph) == 69
    for row, node in enumerate(som.labels_):
        item = graph.nodes[f"item-{row}"]
        assert list(graph[f"item-{row}"]) == [str(node)]
        assert math.dist(spots[f"item-{row}"], spots[str(node)]) < 50
        assert (item["item"], item["label"], item["meta_x"]) == (
            *table.loc[row, ["id", "kind", "x"]],
        )
        assert {name: item[f"meta_{name}"] for name in special} == special


def test_igraph_reads_a_median_map_with_its_items(tmp_path):
    matrix, store = np.abs(ROWS[:, :1] - ROWS[:, 0]), gs.open_store(tmp_path / "maps")
    store.save("a", gs.MedianSOM((2, 2)).fit(matrix), data=matrix)
    gs.export(store, "a", path := tmp_path / "map.graphml", items=True)
    assert igraph.Graph.Read_GraphML(str(path)).vs["item"][4:] == list(map(str, range(60)))


def test_graphml_has_the_keys_that_gephi_draws_by(store, tmp_path):
    gs.export(store, "som", path := tmp_path / "map.graphml")
    keys = {
        key.get("id"): key.get("attr.name") for key in ElementTree.parse(path).findall("{*}key")
    }
    assert {"x", "y", "size", "label", "weight"} < set(keys)
    assert list(keys) == list(keys.values())  # Gephi would take a key d3 for the label.


@pytest.mark.parametrize("kind", ["paths", "detector", "cube", "chain"])
def test_no_two_nodes_share_a_place(tmp_path, kind):
    shapes = {"cube": (2, 3, 2, 3), "chain": (12, 3)}
    store = gs.open_store(tmp_path / "maps")
    model = (
        fitted(kind)[0]
        if kind in KINDS
        else gs.Map.from_prototypes(ROWS[:12].reshape(shapes[kind]))
    )
    store.save("a", model)
    gs.export(store, "a", path := tmp_path / "map.gexf")
    assert len(set(places(networkx.read_gexf(path)).values())) == store.info("a")["nodes"]


def imported(folder):
    """The vertices and edges in a folder, read by the rules of Neo4j's header format."""
    options = [line.split("=") for line in (folder / "import.args").read_text().splitlines()]
    delimiter = chr(int(next(o[1] for o in options if o[0] == "--array-delimiter")[2:], 16))
    parsers = {"long": int, "string": str, "boolean": {"true": True, "false": False}.get}
    parsers |= {"date": dt.date.fromisoformat, "localdatetime": dt.datetime.fromisoformat}
    parsers["double"] = lambda text: float(re.fullmatch(r"-?([\d.e+-]+|Infinity|NaN)", text)[0])
    vertices, edges = {}, []
    for option, label, file in (option for option in options if len(option) == 3):
        with (folder / file).open(newline="", encoding="utf-8") as lines:
            for row in csv.DictReader(lines):
                ends, properties = [], {}
                for heading, text in row.items():
                    name, _, kind = heading.rpartition(":")
                    if group := re.fullmatch(r"(?:START_|END_)?ID\((\w+)\)", kind):
                        ends.append((group[1], text))
                    elif text and kind.endswith("[]"):
                        properties[name] = list(map(parsers[kind[:-2]], text.split(delimiter)))
                    elif text:
                        properties[name] = parsers[kind](text)
                if option == "--nodes":
                    vertices[ends[0]] = properties
                else:
                    edges.append((label, vertices[ends[0]], properties, vertices[ends[1]]))
    return vertices, edges


@pytest.mark.parametrize("kind", ["awkward", "time of a log", "states", "detector", "paths"])
def test_the_files_for_neo4j_hold_the_graph_that_cypher_sees(tmp_path, kind):
    store = gs.open_store(tmp_path / "maps")
    if kind == "awkward":
        extra = {"note: (a)": '=1,\n"b"', "ok": True, "far": np.inf, "day": dt.date(2024, 3, 1)}
        table = TABLE.rename(columns={"x": "x;y"}).assign(**extra)
        data = gs.read_vectors(table, ["x;y", "z"], id="id", metadata=list(extra))
        store.save("a", gs.SOM((2, 2)).fit(data), data=data)
    else:
        store.save("a", *fitted(kind))
    assert run("export", "a", tmp_path / "out", "--neo4j", "--store", tmp_path / "maps").status == 0
    vertices, edges = imported(tmp_path / "out")

    def spelled(rows):
        def plain(value):
            return sorted((k, v) for k, v in value.items() if v is not None and v != [])

        return sorted(repr([v if isinstance(v, str) else plain(v) for v in row]) for row in rows)

    asked = (f"MATCH (a)-[e:{edge.label}]->(b) RETURN type(e), a, e, b" for edge in EDGES)
    found = [row for cypher in asked for row in store.query(cypher).to_pylist()]
    assert spelled(edges) == spelled(row.values() for row in found)
    assert len(vertices) == store.query("MATCH (v) RETURN count(v)")[0][0].as_py()


def test_graphml_keeps_prototypes_to_the_last_bit_and_labels_as_text(store, tmp_path):
    gs.export(store, "som", path := tmp_path / "map.GraphML")
    expected = store.load_map("som").prototypes[:, 1].tolist()
    nodes = networkx.read_graphml(path).nodes
    assert [nodes[node]["prototype_y <z>"] for node in nodes] == expected
    assert {label for _, label in nodes(data="label")} - {""} == {AWKWARD}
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
    text = pd.read_csv(tmp_path / "nodes.csv", converters=dict.fromkeys(columns, float))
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
        ("map.graphml", "items", "a graph is written whole"),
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
