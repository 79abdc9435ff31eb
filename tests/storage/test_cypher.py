import random
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphsom_storage import StoreError, open_storage
from graphsom_storage.cypher import Query
from graphsom_storage.embedded.dialect import headings, translate
from graphsom_storage.embedded.labels import with_labels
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
        "DROP TABLE LINK",
        "PROFILE ALTER TABLE Node DROP id",
        "CALL { CREATE (:Node) } RETURN 1",
    ],
)
def test_changes_are_refused(cypher):
    with pytest.raises(StoreError, match="would change the graph"):
        Query.checked(cypher, {})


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
        Query.checked(cypher, {})


@pytest.mark.parametrize(
    "cypher",
    [
        "COPY (MATCH (n:Node) RETURN n.id) TO '{new}'",
        "/* first */ profile copy (RETURN 1) to '{new}'",
        "RETURN 1; COPY (RETURN 1) TO '{new}'",
        "EXPORT DATABASE '{new}'",
        "LOAD FROM '{old}' RETURN *",
        "WITH 1 AS x LOAD/**/FROM '{old}' RETURN *",
        "WITH 1 AS x LOAD\u180eFROM '{old}' RETURN *",
        "WITH 1 AS x LOAD WITH HEADERS (a STRING) FROM '{old}' RETURN *",
        "WITH 1 AS x LOAD CSV FROM 'file://{old}' AS row RETURN row",
        "CALL read_csv_serial('{old}') RETURN *",
        "WITH 1 AS x CALL `read_csv_serial`('{old}') RETURN *",
        "CALL apoc.load.json('file://{old}')",
        "RETURN apoc . `cypher`.runFirstColumnSingle('RETURN 1', null)",
        "ATTACH '{old}' AS other (dbtype lbug)",
        "CALL threads=1",
    ],
)
def test_files_and_settings_are_out_of_reach(storage, tmp_path, cypher):
    old, new = tmp_path / "old.csv", tmp_path / "new.csv"
    old.write_text("a\n1\n")
    with pytest.raises(StoreError, match=r"is refused because|one statement|stray sign"):
        storage.query(cypher.format(old=old, new=new))
    assert not new.exists()


@pytest.mark.parametrize(
    ("cypher", "expected"),
    [
        ("MATCH (i:Item {set: 2}) RETURN i.set, i.load, i.call;", [(2, 4, 6)]),
        ("RETURN 'CREATE; \\' DELETE' // SET", [("CREATE; ' DELETE",)]),
        ('/* COPY */ RETURN "// no comment" AS `DELETE x`', [("// no comment",)]),
        ("MATCH (n:Node) WITH count(*) AS load RETURN load ORDER BY load DESC", [(5,)]),
        ("WITH 2 AS show, 3 AS use WHERE show < use RETURN show AS terminate ORDER BY use", [(2,)]),
        ("CALL table_info('Map') WHERE name = 'kind' RETURN type", [("STRING",)]),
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
        ("MATCH (n:Node) RETURN n.colour", "Cannot find property colour"),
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


def test_any_jumble_of_words_is_translated_or_refused_in_one_line():
    choices, translated = random.Random(0), 0
    for _ in range(20_000):
        words = [
            choices.choice(["MATCH", "RETURN"]),
            *choices.choices(WORDS, k=choices.randint(1, 6)),
        ]
        cypher = " ".join(words)
        cypher += ")" * (cypher.count("(") - cypher.count(")"))
        with suppress(StoreError):
            query = Query.checked(cypher, {"p": 1})
            headings(query)
            translated += bool(translate(with_labels(query), {}).text)
    assert translated > 10_000
