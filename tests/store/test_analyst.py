"""No query of an analyst gets a wrong answer, from a folder or from a server."""

import datetime as dt
from numbers import Real

import numpy as np
import pandas as pd
import pytest

import graphsom as gs
from graphsom_storage import StoreError
from tests.store.analyst import PARAMETERS, questions, study


@pytest.fixture(scope="module", params=["folder", "bolt"])
def store(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        location, environment = tmp_path_factory.mktemp("study"), {}
        if request.param == "bolt":
            location, environment = request.getfixturevalue("running_server")
        for variable, value in environment.items():
            patch.setenv(variable, value)
        store = gs.open_store(location)
    with store:
        for name, (model, data) in study().models.items():
            store.save(name, model, data=data)
        yield store
        for name in store.names():
            store.delete(name)


def as_rows(answer):
    """Rows from a single value, a column, or a result of pandas with its groups as the index."""
    if isinstance(answer, pd.Series) and answer.name == "id" and answer.index.name is None:
        answer = answer.tolist()
    if isinstance(answer, pd.Series | pd.DataFrame):
        answer = answer.reset_index(allow_duplicates=True).astype(object).to_numpy()
    if not isinstance(answer, list | np.ndarray):
        return [(answer,)]
    return [row if isinstance(row, tuple | set | np.ndarray) else (row,) for row in answer]


def spelled(value):
    """Text that tells numbers, text and times apart, and passes over a float's last digits."""
    if isinstance(value, dict):
        return repr({key: spelled(value[key]) for key in sorted(value)})
    if isinstance(value, list | tuple | np.ndarray):
        return repr([spelled(each) for each in value])
    if pd.isna(value):
        return "null"
    if isinstance(value, dt.datetime):
        return f"time {pd.Timestamp(value).to_datetime64().astype('M8[us]')}"
    if isinstance(value, dt.timedelta):
        return f"{value.total_seconds()} s"
    if isinstance(value, bool | np.bool_):
        return str(value)
    return (
        f"{float(value) + 0.0:.9g}"
        if isinstance(value, Real)
        else f"{'text ' * isinstance(value, str)}{value}"
    )


def test_every_answer_is_that_of_pandas_or_igraph(store):
    wrong = {}
    for cypher, answer in questions().items():
        table, expected = store.query(cypher, **PARAMETERS), as_rows(answer)
        found = list(zip(*(column.to_pylist() for column in table.columns), strict=True))
        assert expected, cypher
        if isinstance(expected[0], set):  # The columns of a * come in any order.
            found, expected = ([sorted(map(spelled, row)) for row in r] for r in (found, expected))
        in_order = list if "ORDER BY" in cypher.rpartition("RETURN")[2] else sorted
        found, expected = in_order(map(spelled, found)), in_order(map(spelled, expected))
        if found != expected:
            wrong[cypher] = found[:3], expected[:3]
    assert not wrong, "\n".join(f"{cypher}\n{found}" for cypher, found in wrong.items())
    assert len(questions()) >= 140


ENDS = "MATCH (a:Node {map: 'walks', id: 0}), (b:Node {map: 'walks'}) MATCH "


@pytest.mark.parametrize(
    ("cypher", "advice"),
    [
        (
            ENDS + "p = shortestPath((a)-[:LINK*]->(b)) "
            "WHERE all(r IN relationships(p) WHERE r.count >= 2) RETURN b.id",
            r"\[r:LINK\* WHERE r.count >= 2",
        ),
        (
            ENDS + "p = allShortestPaths((a)-[:LINK*]->(b)) "
            "WHERE none(n IN nodes(p) WHERE n.hits < 5) RETURN b.id",
            r"endNode\(r\).hits",
        ),
        (
            ENDS + "shortestPath((a)-[r:LINK*]->(b)) WHERE all(e IN r WHERE e.count > 1) RETURN 1",
            "into the pattern",
        ),
        (ENDS + "p = shortestPath((a)-[r:LINK*]->(b)) RETURN size(r)", r"take relationships\(p\)"),
        ("UNWIND [1, 2] AS x WITH x AS y LIMIT 1 WHERE x > 0 RETURN y", "no variable x"),
        (
            "MATCH (i:Item)-->(n) WITH n, count(*) AS k WHERE count > 3 RETURN k",
            "no variable count",
        ),
        ("MATCH (i:Item)-[e]->(n) WITH n WITH n WHERE e.error > 1 RETURN n.id", "no variable e"),
        ("MATCH (i:Item) RETURN i.site, i.dose / sum(i.dose)", "i.dose stands beside"),
        ("MATCH (i:Item) RETURN percentileCont(DISTINCT i.age, 0.5)", "WITH DISTINCT"),
        (
            "MATCH (a:Node) OPTIONAL MATCH (a)-[:LINK]->(b) MATCH (a)-[:LINK*0..1]-(b) RETURN 1",
            "b first in the pattern",
        ),
        ("MATCH (a:Node)-[:LINK WHERE b.id > a.id]->(b) RETURN b.id", "b may be null in an edge"),
        (ENDS + "(c)-[:LINK WHERE c.hits > 0]->(b) RETURN c.id", "test it after the pattern"),
        ("MATCH (n:Node) RETURN n.id, n.id", "rename one with AS"),
        (ENDS + "p = shortestPath((a)-[:LINK*2..]->(b)) RETURN length(p)", "no least length"),
        ("MATCH (i:Item) RETURN i.site, count(*) ORDER BY max(i.age)", "list it too"),
        ("MATCH (i:Item)-->(n) RETURN n {.id, items: count(i)}", "n stands beside an aggregate"),
    ],
)
def test_what_the_engine_would_get_wrong_is_refused_with_the_form_that_works(store, cypher, advice):
    with pytest.raises(StoreError, match=advice):
        store.query(cypher)


def test_a_result_without_rows_has_its_columns(store):
    table = store.query("MATCH (n:Node) WHERE n.hits < 0 RETURN n.id, count( * ) AS `how many`, n")
    assert (table.num_rows, table.column_names) == (0, ["n.id", "how many", "n"])
