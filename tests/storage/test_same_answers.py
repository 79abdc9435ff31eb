"""A query has one answer, openCypher's, whether it is asked of a folder or of a server."""

import datetime as dt
import re
from collections import Counter
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from graphsom_storage import open_storage
from tests.neo4j_analyser import complaints
from tests.snapshots import rows, tables, write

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


def test_subscripts_and_slices_are_pythons(stores):
    values = [10, 11, 12]
    cypher = "UNWIND range(-5, 5) AS i UNWIND range(-5, 5) AS j RETURN i, j, $l[i], $l[i..j]"
    found = rows(stores[0], cypher, l=values)
    assert len(found) == 121
    for i, j, element, part in found:
        assert (element, part) == (values[i] if -3 <= i < 3 else None, values[i:j])
