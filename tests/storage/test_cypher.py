import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphsom_storage import StoreError, open_storage
from graphsom_storage.cypher import Query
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
