"""The questions of docs/guides/cypher.md, on both stores, against answers from pandas."""

import re
from collections import Counter
from itertools import groupby, pairwise

import neo4j
import networkx
import numpy as np
import pandas as pd
import pytest

import graphsom as gs
from graphsom_storage import open_storage
from graphsom_storage.schema import EDGES, VERTICES
from tests.neo4j_analyser import complaints
from tests.snapshots import write
from tests.test_docs import PAGES, ROOT, blocks

PAGE = ROOT / "docs" / "guides" / "cypher.md"
QUESTIONS = dict(
    re.findall(r"^### ([^\n]*\?)\n.*?```cypher\n(.*?)```", PAGE.read_text("utf-8"), re.M | re.S)
)


def answers_about_iris(som, table):
    nodes, errors = som.place(table)
    items = pd.DataFrame({"node": nodes, "error": errors, "label": table.target.astype(str)})
    items = items.assign(id=table.index.astype(str), plot=table["plot"])
    by_node = items.groupby("node").label
    items["around"] = by_node.transform(lambda labels: labels.mode()[0])
    items["community"] = gs.analysis.communities(som).community[nodes].to_numpy()
    steps = np.abs(som.positions[nodes] - som.positions[nodes[17]]).sum(axis=1)
    return {
        "Which nodes mix labels?": by_node.agg(["size", "nunique"])
        .query("nunique > 1")
        .reset_index(),
        "Which items lie among another class?": (
            items.query("label != around").sort_values("id")[["id", "label", "around"]]
        ),
        "Which nodes have long petals?": np.flatnonzero(som.prototypes[:, 2] > 5.5),
        "Which of my maps of these columns fits best?": [("iris", 150, errors.mean())],
        "Which items fit the map worst?": items.nlargest(3, "error")[["id", "error"]],
        "What lies within two hops of an item?": sorted(items.id[steps <= 2]),
        "How does a metadata column divide over the communities?": (
            items.groupby(["community", "plot"]).size().reset_index()
        ),
    }


def answers_about_walks(som, walks):
    paths = som.encode(walks).paths
    stays = [[(node, len(list(run))) for node, run in groupby(path)] for path in paths]
    pairs = Counter(pair for walk in walks for pair in pairwise(som.place(walk).nodes))
    moves = [(*pair, times) for pair, times in pairs.items() if pair[0] != pair[1]]
    lingering = pd.DataFrame([stay for own in stays for stay in own]).groupby(0)[1].mean()
    upwards = [str(number) for number, path in enumerate(paths) if path[0] < path[-1]]
    assert len(upwards) == 10
    return {
        "Which transitions are the commonest?": sorted(moves, key=lambda m: (-m[2], m))[:5],
        "Where does a sequence go?": stays[3],
        "Which sequences pass from this region to that?": sorted(upwards),
        "Where do sequences linger?": lingering.nlargest(3).reset_index(),
        "How many hops apart are two nodes?": [
            networkx.shortest_path_length(som.to_networkx(), 0, 9)
        ],
    }


def answers_about_weather(som, year):
    year = year.assign(node=som.encode(year).paths[0])
    stays = year.groupby(np.cumsum(np.diff(year.node, prepend=-1) != 0))
    stays = stays.agg(
        node=("node", "first"), hours=("at", "size"), season=("season", lambda s: s.mode()[0])
    )
    return {
        "Which patterns occur in winter?": (
            stays[stays.season == "winter"].groupby("node").hours.sum().reset_index()
        ),
        "Where was it at three in the morning?": year.node[year["at"] == "2023-06-01 03:00"],
    }


def test_every_question_gets_the_right_answer(location):
    page = {}
    exec(blocks(PAGE, "python")[0].replace('"maps"', repr(location)), page)
    with page["store"] as store:
        answers = answers_about_iris(store.load_map("iris"), page["table"])
        answers |= answers_about_walks(store.load_map("walks"), page["walks"])
        answers |= answers_about_weather(store.load_map("weather"), page["year"])
        assert answers.keys() == QUESTIONS.keys()
        for question, cypher in QUESTIONS.items():
            found = store.query(cypher).to_pandas().to_numpy(object).ravel().tolist()
            expected = pd.DataFrame(answers[question]).to_numpy(object).ravel().tolist()
            assert found, question
            assert found == pytest.approx(expected), question


def test_the_procedures_on_the_page_list_what_there_is(location):
    expected = {
        "CALL db.labels()": ("label", {vertex.label for vertex in VERTICES[:4]}),
        "CALL db.relationshipTypes()": ("relationshipType", {edge.label for edge in EDGES[:4]}),
        "CALL db.propertyKeys()": ("propertyKey", {"map", "id", "colour"}),
    }
    assert re.findall(r"`(CALL \w[^`]*)`", PAGE.read_text("utf-8")) == list(expected)
    with open_storage(location) as storage:
        write(storage, "a", colour=["red"] * 12)
        if location.startswith("bolt"):
            del expected["CALL db.propertyKeys()"]  # An ArcadeDB server lists none.
        else:
            some = "CALL db.propertyKeys() YIELD propertyKey AS k WHERE k = 'hits' RETURN k"
            assert storage.query(some).to_pydict() == {"k": ["hits"]}
        for cypher, (column, names) in expected.items():
            assert names <= set(storage.query(cypher)[column].to_pylist()), cypher


def test_neo4j_takes_the_documented_queries_and_all_that_a_store_sends(server_address, monkeypatch):
    def recording(run):
        return lambda self, cypher, *rest, **more: (
            sent.add(cypher) or run(self, cypher, *rest, **more)
        )

    sent = set()
    for runner in (neo4j.Session, neo4j.ManagedTransaction, neo4j.Transaction):
        monkeypatch.setattr(runner, "run", recording(runner.run))
    with open_storage(server_address) as storage:
        write(storage, "a")
        write(storage, "a", replace=True)
        storage.read(*storage.names())
        storage.delete("a")
    assert len(sent) > 30

    documented = {block for page in PAGES for block in blocks(page, "cypher")}
    for path in (*PAGES, *(ROOT / "graphsom").rglob("*.py")):
        text = path.read_text("utf-8").replace('\\"', '"')
        documented |= {found[1] for found in re.findall(r"""(["'])(MATCH \(.*?)\1""", text, re.S)}
        documented |= set(re.findall(r"`(CALL db\.[^`]*)`", text))
    assert len(documented) > 20
    assert complaints(sorted(sent | documented)) == {}
