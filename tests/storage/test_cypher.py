import random
import socket
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphsom_storage import StoreError, open_storage
from graphsom_storage.corrections import corrected
from graphsom_storage.cypher import Query
from graphsom_storage.embedded.database import Contents
from graphsom_storage.embedded.vocabulary import check_vocabulary
from graphsom_storage.guard import check_reads_only
from tests.snapshots import rows, write


@pytest.fixture(scope="module")
def storage(tmp_path_factory):
    storage = open_storage(tmp_path_factory.mktemp("cypher"))
    write(storage, "a", items=2, set=[1, 2], load=[3, 4], call=[5, 6])
    return storage


@pytest.mark.parametrize(
    "cypher",
    [
        "CREATE (:Node)",
        "match (n) set n.id = 1",
        "MATCH (n) DELETE n",
        "MATCH (n) WITH 1 AS x WHERE x = 1DELETE n",
        "MATCH (n) REMOVE n.id RETURN n",
        "MERGE (m:Map {name: 'x'})",
        "PROFILE MATCH (n) SET n.id = 1",
        "CALL { CREATE (:Node) } RETURN 1",
    ],
)
def test_changes_are_refused(cypher):
    with pytest.raises(StoreError, match="would change the graph"):
        check_reads_only(Query(cypher, {}))


@pytest.mark.parametrize(
    "cypher",
    [
        "WITH 1 AS x SHOW TRANSACTIONS YIELD transactionId RETURN *",
        "MATCH (n) WITH * terminate transaction 'neo4j-transaction-1' YIELD message RETURN message",
        "CALL { SHOW ALL INDEXES YIELD name RETURN name } RETURN name",
        "RETURN 1 AS x UNION USE `system` RETURN 2 AS x",
    ],
)
def test_commands_to_a_server_are_refused(cypher):
    with pytest.raises(StoreError, match="reaches beyond the graph"):
        check_reads_only(Query(cypher, {}))


@pytest.mark.parametrize(
    "cypher",
    [
        "COPY (MATCH (n:Node) RETURN n.id) TO '{new}'",
        "RETURN 1; EXPORT DATABASE 'file://{new}'",
        "EXPORT DATABASE 'file://{new}'",
        "/* first */ profile load csv from 'file://{old}' AS row RETURN row",
        "WITH 1 AS x LOAD/**/CSV FROM 'file://{old}' AS row RETURN row",
        "WITH 1 AS x LOAD\u180eCSV FROM 'file://{old}' AS row RETURN row",
        "RETURN `apoc.cypher.runFirstColumnSingle`('RETURN 1', null)",
        "RETURN sql.sysdate()",
        "WITH 1 AS x LOAD CSV FROM 'file://{old}' AS row RETURN row",
        "CALL read_csv_serial('{old}') RETURN *",
        "WITH 1 AS x CALL `read_csv_serial`('{old}') RETURN *",
        "CALL apoc.load.json('file://{old}')",
        "RETURN apoc . `cypher`.runFirstColumnSingle('RETURN 1', null)",
        "CALL threads=1",
    ],
)
def test_files_and_settings_are_out_of_reach(storage, tmp_path, cypher):
    old, new = tmp_path / "old.csv", tmp_path / "new.csv"
    old.write_text("a\n1\n")
    with pytest.raises(
        StoreError, match=r"is refused because|one statement|stray sign|starts with MATCH"
    ):
        storage.query(cypher.format(old=old, new=new))
    assert not new.exists()


def test_the_engine_opens_no_file_or_url_even_if_the_guard_lets_one_by(
    storage, tmp_path, monkeypatch
):
    monkeypatch.setattr("graphsom_storage.storage.check_reads_only", lambda query: None)
    (tmp_path / "old.csv").write_text("a\n1\n")
    with socket.create_server(("127.0.0.1", 0)) as server:
        for url in (tmp_path / "old.csv").as_uri(), f"http://127.0.0.1:{server.getsockname()[1]}/":
            with pytest.raises(StoreError, match="disabled"):
                storage.query(f"LOAD CSV FROM '{url}' AS row RETURN row")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    ("cypher", "message"),
    [
        ("MATCH (n:Nod) RETURN n", "no label 'Nod'; did you mean 'Node'"),
        ("MATCH (n:Item|node) RETURN n", "no label 'node'; did you mean 'Node'"),
        ("MATCH ()-[:link]->() RETURN 1", "no label 'link'; did you mean 'LINK'"),
        ("MATCH (v) WHERE v:Itme RETURN v", "no label 'Itme'"),
        ("MATCH (n:LINK) RETURN n", "no label 'LINK'"),
        ("MATCH (i:Item) WHERE i.label = true RETURN i", "compared with true or false"),
        ("MATCH ()-[v:VISITS]->() RETURN v.start.epochSeconds", r"put it in datetime\(\)"),
        ("MATCH (n:Node) RETURN n.hitz", "no Node has the property 'hitz'; did you mean 'hits'"),
        ("MATCH (n:Node) RETURN n.colour", "no Node has the property 'colour'"),
        ("MATCH (n:Node) RETURN n.weight", "no Node has the property 'weight'"),
        ("MATCH (i:Item) RETURN i.year", "no Item has the property 'year'"),
        ("MATCH (i:Item) RETURN i.SET", "did you mean 'set'"),
        ("MATCH (i:Item {mapp: 'a'}) RETURN i", "no Item has the property 'mapp'"),
        ("MATCH (i:Item) RETURN i {.id, .lable}", "no Item has the property 'lable'"),
        ("MATCH ()-[e:LINK]->(b) RETURN e.error", "no LINK has the property 'error'"),
        ("MATCH (:Item)-->(n) RETURN n.load", "no Node has the property 'load'"),
        ("MATCH (n:Node) WITH n AS m RETURN m.hitz", "the property 'hitz'"),
        ("MATCH p = (:Node)-[*2]->() RETURN [e IN relationships(p) | e.wieght]", "'weight'"),
        ("MATCH ()-[e:LINK]->() RETURN endNode(e).hitz", "the property 'hitz'"),
        ("MATCH (n:Node)-[:MAPS_TO]->(i) RETURN i", r"has \(:Item\)-\[:MAPS_TO\]->\(:Node\)$"),
        ("MATCH (:Item)<--(:Node) RETURN 1", "the arrow at character 14 can match nothing"),
        ("MATCH (i:Item {id: 1}) RETURN i", "'id' is compared with a number.*text, such as '17'"),
        ("MATCH (i:Item) WHERE i.id IN [0, 1] RETURN i", "'id' is compared with a number"),
        ("MATCH (i:Item) WHERE i.id IN $numbers RETURN i", "'id' is compared with a number"),
        ("MATCH (i:Item) WHERE 1 = i.id RETURN i", "'id' is compared with a number"),
        ("MATCH (n:Node) WHERE n.id <> '1' RETURN n", "'id' is compared with text"),
        ("MATCH ()-[v:VISITS]->() WHERE v.start > '2024-03-01' RETURN v", "localdatetime"),
        ("MATCH ()-[v:VISITS]->() WHERE v.start > date('2024-03-01') RETURN v", "with a date"),
    ],
)
def test_what_can_find_nothing_is_an_error(storage, cypher, message):
    with pytest.raises(StoreError, match=message):
        storage.query(cypher, {"numbers": [0, 1]})


@pytest.mark.parametrize(
    "cypher",
    [
        "MATCH (n:Node) WITH {mine: n.id} AS m RETURN m.mine",
        "UNWIND $rows AS row RETURN row.theirs, $rows[0].theirs",
        "MATCH (n:Node) WITH collect(n) AS all UNWIND all AS v RETURN [n IN [{k: 1}] | n.k], v.id",
        "MATCH (a:Item) RETURN a.set AS x UNION MATCH (a:Node) RETURN a.hits AS x",
        "MATCH (v) WHERE v.id = 1 OR v.id = '1' RETURN v.prototype, v.set",
        "MATCH (i:Item) WHERE 'x' + i.set = 'x1' OR i.id = 1 + '' OR size(i.id) = 1 RETURN i",
        "MATCH (a:Node), (b:Node) RETURN (a.id) - -(b.id), [v IN [a] WHERE v:Node | v.id]",
        "MATCH (n:Node) RETURN CASE WHEN n.id > 1 THEN n.id END IS :: INTEGER, n.cluster",
        "WITH duration.between(date('2020-01-01'), localdatetime()) AS d RETURN d.days, d.minutes",
        "MATCH (n:Node)-[:LINK|MAPS_TO*1..2]-(i:Item) RETURN n.id, i.load",
    ],
)
def test_what_only_looks_like_a_mistake_is_answered(storage, cypher):
    assert storage.query(cypher, {"rows": [{"theirs": 1}]}).num_rows


@pytest.mark.parametrize(
    ("cypher", "expected"),
    [
        ("MATCH (i:Item {set: 2}) RETURN i.set, i.load, i.call;", [(2, 4, 6)]),
        ("RETURN 'CREATE; \\' DELETE' // SET", [("CREATE; ' DELETE",)]),
        ('/* COPY */ RETURN "// no comment" AS `DELETE x`', [("// no comment",)]),
        ("MATCH (n:Node) WITH count(*) AS load RETURN load ORDER BY load DESC", [(5,)]),
        ("WITH 2 AS show, 3 AS use WHERE show < use RETURN show AS terminate ORDER BY use", [(2,)]),
        ("WITH 1 AS limit, 2 AS match RETURN limit + match AS return ORDER BY limit", [(3,)]),
    ],
)
def test_the_same_words_are_harmless_as_names_and_in_text(storage, cypher, expected):
    assert rows(storage, cypher) == expected


@pytest.mark.parametrize(
    ("cypher", "message"),
    [
        (" // nothing", "empty"),
        ("SELECT * FROM Node", "starts with MATCH.*not 'SELECT'"),
        ("RETURN 'open", "unclosed quote.*character 8"),
        ("RETURN 1 /* open", "unclosed"),
        ("RETURN [(1]", r"nothing closes the \( at character 9"),
        ("RETURN '\\u0027'", "escapes"),
        ("MATCH (n:Node {map: $m}) RETURN n", r"uses \$m, but no such parameter"),
        ("RETURN nothing(1)", "^UnknownFunction: Unknown function 'nothing'$"),
        ("UNWIND [1, 0] AS x RETURN 1 / x", "^/ by zero$"),
    ],
)
def test_mistakes_are_explained(storage, cypher, message):
    with pytest.raises(StoreError, match=message):
        storage.query(cypher)


@given(st.text("ab'\"`\\/*;$ \nй", max_size=12))
def test_the_check_and_the_engine_agree_on_where_a_string_ends(storage, text):
    literal = text.replace("\\", "\\\\").replace("'", "\\'")
    assert rows(storage, f"RETURN '{literal}' AS a, $text AS b", text=text) == [(text, text)]


WORDS = """MATCH OPTIONAL WITH RETURN UNWIND WHERE ORDER BY LIMIT AS IN CASE END DISTINCT UNION
a b 1 'x' $p (a) (b:Node) () [] [a] [*1] {} {a:1} {.a} {:} , . .. : | * + - -> < = ( ) [ ] YIELD
reduce( any( shortestPath( size( CAST( duration( date( EXISTS CONTAINS db.labels() CALL""".split()


def test_any_jumble_of_words_passes_the_checks_or_is_refused_in_one_line():
    choices, vocabulary, passed = random.Random(0), Contents("").vocabulary(), 0
    for _ in range(20_000):
        words = [
            choices.choice(["MATCH", "RETURN"]),
            *choices.choices(WORDS, k=choices.randint(1, 8)),
        ]
        cypher = " ".join(words)
        cypher += ")" * (cypher.count("(") - cypher.count(")"))
        with suppress(StoreError):
            check_reads_only(query := Query(cypher, {"p": 1}))
            check_vocabulary(query, vocabulary)
            query.headings()
            passed += bool(corrected(query).text)
    assert passed > 10_000
