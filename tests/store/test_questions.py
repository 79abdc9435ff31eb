"""The questions of docs/cypher.md, on both stores, against answers worked out with pandas."""

import re
from collections import Counter
from itertools import groupby, pairwise

import networkx
import numpy as np
import pandas as pd
import pytest

import graphsom as gs
from tests.test_docs import ROOT, blocks

PAGE = ROOT / "docs" / "cypher.md"
QUESTIONS = dict(
    re.findall(r"^### (.*?)\n.*?```cypher\n(.*?)```", PAGE.read_text("utf-8"), re.M | re.S)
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


def test_every_question_gets_the_right_answer(location):
    page = {}
    exec(blocks(PAGE, "python")[0].replace('"maps"', repr(location)), page)
    with page["store"] as store:
        answers = answers_about_iris(store.load_map("iris"), page["table"])
        answers |= answers_about_walks(store.load_map("walks"), page["walks"])
        assert answers.keys() == QUESTIONS.keys()
        for question, cypher in QUESTIONS.items():
            if location.startswith("bolt") and "SHORTEST" in cypher:
                cypher = re.sub(r"p = (.*) SHORTEST(.*)", r"p = shortestPath(\1\2)", cypher)
            found = store.query(cypher).to_pandas().to_numpy(object).ravel().tolist()
            expected = pd.DataFrame(answers[question]).to_numpy(object).ravel().tolist()
            assert found, question
            assert found == pytest.approx(expected), question
