"""A query has one answer, openCypher's, whether it is asked of a folder or of a server."""

import datetime as dt
import re
from collections import Counter
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from graphsom_storage import StoreError, open_storage
from tests.neo4j_analyser import complaints
from tests.snapshots import rows, tables, write
from tests.storage.random_queries import random_query

TEXT = Path(__file__).with_name("same_answers.cypher").read_text("utf-8")
QUERIES = re.sub(r"^//.*\n", "", TEXT, flags=re.M).strip().split("\n\n")
PARAMETERS = {
    "one": 1,
    "fifty": 50,
    "hundred": 100,
    "empty": "",
    "tricky": "' + $one[0] // `",
    "nothing": None,
    "none": [],
    "ages": [3, 7],
    "grid": [[1, 100], [120, 4]],
    "limits": {"low": 100, "high": 120},
    "rows": [{"map": "a", "id": 2, "big": 100}, {"id": 4, "big": 100, "map": "b"}],
    "day": dt.date(2020, 11, 1),
    "iso": "2020-05-03T04:00",
    "tokyo": dt.datetime(2020, 5, 3, 13, tzinfo=ZoneInfo("Asia/Tokyo")),
}
METADATA = {
    "nick": ["Ann", "日本語", None, " Cy "] * 3,
    "age": [3, None, 40, 7, 15, 22] * 2,
    "ok": [True, False, None] * 4,
    "seen": [dt.datetime(2020, 1 + n, 3, n) for n in range(12)],
    "day": [dt.date(2020, 1 + n, 3) for n in range(12)],
}


@pytest.fixture(scope="module")
def stores(running_server, tmp_path_factory):
    address, environment = running_server
    with pytest.MonkeyPatch.context() as patch:
        for variable, value in environment.items():
            patch.setenv(variable, value)
        both = open_storage(tmp_path_factory.mktemp("maps")), open_storage(address)
    for storage in both:
        write(storage, "a", seed=1, **METADATA)
        write(storage, "b", seed=2, nodes=6, **METADATA)
    yield both
    for storage in both:
        with storage:
            storage.delete("a")
            storage.delete("b")


def spelled(value):
    """A value as text that tells types apart, and passes over the last digits of a float."""
    if isinstance(value, dict):
        return repr({key: spelled(value[key]) for key in sorted(value)})
    if isinstance(value, list | tuple):
        return repr([spelled(each) for each in value])
    return f"{value + 0.0:#.7g}" if isinstance(value, float) else repr(value)


@pytest.mark.parametrize("cypher", QUERIES, ids=range(len(QUERIES)))
def test_both_stores_give_the_same_table(stores, cypher):
    answers = []
    for storage in stores:
        table = storage.query(cypher, PARAMETERS)
        found = [spelled(list(row.values())) for row in table.to_pylist()]
        is_ordered = "ORDER BY" in cypher.rpartition("RETURN")[2]
        answers.append((table.column_names, found if is_ordered else sorted(found)))
    assert answers[0] == answers[1], cypher
    assert answers[0][1], cypher


def test_both_stores_match_random_patterns_alike(stores):
    answered = 0
    for cypher in map(random_query, range(120)):
        in_folder, on_server = (Counter(rows(storage, cypher)) for storage in stores)
        assert in_folder == on_server, cypher
        answered += in_folder.total() > 1
    assert answered > 60


def test_neo4j_takes_every_one_of_them():
    assert len(QUERIES) >= 50
    assert complaints(QUERIES) == {}


@pytest.mark.parametrize("arrow", ["->", "-"])
@pytest.mark.parametrize(
    "hops", ["-[:LINK*3]{0}", "-[:LINK]{0}()-[:LINK*2]{0}", "-[:LINK]{0}()" * 2 + "-[:LINK]{0}"]
)
def test_a_pattern_matches_each_trail_once(stores, hops, arrow):
    links = [(link["source"], link["target"]) for link in tables(1)["links"].to_pylist()]
    steps = {(*link, edge) for edge, link in enumerate(links)}
    if arrow == "-":
        steps |= {(target, source, edge) for source, target, edge in steps}
    trails = [(node, node, frozenset()) for node in range(5)]
    for _ in range(3):
        trails = [
            (first, target, used | {edge})
            for first, last, used in trails
            for source, target, edge in steps
            if source == last and edge not in used
        ]
    cypher = f"MATCH (a:Node {{map: 'a'}}){hops.format(arrow)}(b) RETURN a.id, b.id"
    assert Counter(rows(stores[0], cypher)) == Counter(trail[:2] for trail in trails)


@pytest.mark.parametrize(
    "cypher",
    [
        "MATCH (a:Node) RETURN COUNT { MATCH (a)-[:LINK]->(b) RETURN DISTINCT b.map }",
        "MATCH (a:Node)-[e:LINK]->(b) WITH e, b AS a, a AS b RETURN startNode(e).id",
    ],
)
def test_what_cannot_be_translated_is_an_error_and_no_wrong_answer(stores, cypher):
    with pytest.raises(StoreError):
        stores[0].query(cypher)


def test_subscripts_and_slices_are_pythons(stores):
    values = [10, 11, 12]
    cypher = "UNWIND range(-5, 5) AS i UNWIND range(-5, 5) AS j RETURN i, j, $l[i], $l[i..j]"
    found = rows(stores[0], cypher, l=values)
    assert len(found) == 121
    for i, j, element, part in found:
        assert (element, part) == (values[i] if -3 <= i < 3 else None, values[i:j])


@pytest.mark.parametrize(
    ("cypher", "expected"),
    [
        ("RETURN list_transform([1, 2], x -> x + 1), [5, 6, 7][1:2]", [([2, 3], [5, 6])]),
        ("RETURN CAST('7' AS INT64) + 1, CAST([1] AS DOUBLE[1])", [(8, [1.0])]),
        (
            "RETURN date_part('hour', timestamp('2020-01-01 03:00:00') + duration('2 hours'))",
            [(5,)],
        ),
        (
            "MATCH p = (:Node {map: 'a', id: 0})-[:LINK* SHORTEST]->({id: 3}) RETURN length(p)",
            [(3,)],
        ),
        ("CALL show_tables() WHERE name = 'LINK' RETURN type;", [("REL",)]),
    ],
)
def test_the_engines_own_syntax_passes_through(stores, cypher, expected):
    assert rows(stores[0], cypher) == expected
