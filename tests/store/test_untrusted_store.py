"""A store from someone else may hold anything, under sound checksums."""

import copy
import dataclasses
import hashlib
import json
import random
import warnings

import igraph
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import graphsom as gs
from graphsom_storage import DamageError, StoreError, StoreWarning
from graphsom_storage.schema import GRAPH_TABLES
from graphsom_storage.snapshot import Manifest
from tests.command import run
from tests.store.every_kind import KINDS, ROWS, SMALL, answers, fitted, length_gap

ATTEMPTS = 30
GENES = ["ACGTACGTAC", "ACGTTCGTAC", "TCGTACGAAC", "ACGAACGTAT", "GCGTACGTAC", "ACCTACGTGC"]
MORE_METRICS = {
    "p-distance": GENES,
    "kmer:3": GENES,
    "blosum62": [gene.replace("T", "L") for gene in GENES],
    "shortest-path": igraph.Graph.Ring(8),
}
ODD = [None, -1, 0, 1, 2, 7, 2**31, 2**62, 0.5, -1e300, True, "", "x", "<U999999999", [], [-1], {}]


class Forgery:
    """A saved model taken apart, to be changed and written back with its checksums right."""

    def __init__(self, folder, name):
        [self._version] = folder.glob(f"snapshots/{name}-*/*/")
        self._manifest = json.loads((self._version / "manifest.json").read_text())
        self._tables = {path.stem: pq.read_table(path) for path in self._version.glob("*.parquet")}
        self._sound = {}
        self.restore()

    def restore(self):
        while self._sound:
            file, content = self._sound.popitem()
            (self._version / file).write_bytes(content)
        self.manifest, self.tables = copy.deepcopy(self._manifest), dict(self._tables)

    def set_cell(self, table, column, row, value):
        values = self.tables[table][column].to_pylist()
        values[row] = value
        self.tables[table] = self.tables[table].drop_columns(column).append_column(column, [values])

    def write(self):
        for name, table in self.tables.items():
            if table is not self._tables[name]:
                path = self._version / f"{name}.parquet"
                self._sound[path.name] = path.read_bytes()
                pq.write_table(table, path)
                checksum = hashlib.sha256(path.read_bytes()).hexdigest()
                self.manifest["tables"][name] |= {"rows": len(table), "sha256": checksum}
        text = json.dumps(self.manifest).encode()
        (self._version / "manifest.json").write_bytes(text)
        digest = hashlib.sha256(text).hexdigest()[:24]
        self._version = self._version.rename(self._version.with_name(f"1-{digest}"))


def places(value):
    """Each container in some JSON, with each of its keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def spoil_json(value, choices):
    container, key = choices.choice(list(places(value)))
    if choices.random() < 0.2:
        del container[key]
        return f"without {key!r}"
    change = f"{key!r}: {container[key]!r:.60} to "
    container[key] = copy.deepcopy(choices.choice(ODD))
    return change + repr(container[key])


def spoil_table(forgery, names, choices):
    name = choices.choice(names)
    table = forgery.tables[name]
    column = choices.choice(table.column_names)
    values, row = table[column].to_pylist(), choices.randrange(max(1, len(table)))
    if (action := choices.choice(["cell"] * 6 + ["type", "rows", "column"])) == "rows":
        kept = [n for n in range(len(table)) for _ in range(choices.choice([0, 1, 1, 1, 2]))]
        forgery.tables[name] = table.take(pa.array(kept, pa.int64()))
    elif action == "column" and table.num_columns > 1:
        forgery.tables[name] = table.drop_columns(column)
    else:
        if action == "type" or not values:
            values = [choices.choice([0, 0.5, "x", [1], [0.5], None])] * len(table)
        else:
            values[row] = odd_like(values[row], choices)
        position = table.column_names.index(column)
        forgery.tables[name] = table.set_column(position, column, pa.array(values))
    return f"{action} of {name}.{column}"


def odd_like(value, choices):
    if isinstance(value, list):
        return choices.choice([None, value[1:], value * 2, [*value[1:], odd_like(0.5, choices)]])
    if isinstance(value, str):
        return choices.choice([None, "", value[:-1], value * 2, value.replace("1", "9")])
    if isinstance(value, float):
        return choices.choice([None, np.nan, np.inf, -1.0, 0.0, 1e300])
    return None if value is None else choices.choice([None, -1, 0, 6, 15, 2**31, 2**32 + 1])


def use(model, data):
    """Reach every kernel that a model's parts go to."""
    answers(model, data)
    for som in model.named_maps().values():
        som.distances("length")
        if isinstance(model, gs.AnomalyDetector | gs.StateFinder):
            continue  # Their maps take windows, and only from them.
        som.rewire("neural-gas", data)
        if som.codebook.kind == "vectors":
            som.encode(data).paths  # noqa: B018


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [*KINDS, *MORE_METRICS])
def test_a_spoiled_model_is_refused_in_one_line_or_works(tmp_path, kind):
    if kind in KINDS:
        model, data = fitted(kind)
    else:
        model, data = gs.MedianSOM(**SMALL, metric=kind).fit(MORE_METRICS[kind]), MORE_METRICS[kind]
    store = gs.open_store(tmp_path)
    store.save("a", model)
    use(store.load("a", [length_gap]), data)
    forgery, choices, refused = Forgery(tmp_path, "a"), random.Random(kind), 0
    own_tables = sorted(set(forgery.tables) - set(GRAPH_TABLES))
    for attempt in range(ATTEMPTS):
        forgery.restore()
        if attempt % 2:
            change = spoil_table(forgery, own_tables, choices)
        else:
            change = spoil_json(forgery.manifest["header"], choices)
        forgery.write()
        try:
            store.info("a")
            use(store.load("a", [length_gap]), data)
        except (StoreError, gs.InputError) as error:
            assert "\n" not in str(error), change  # noqa: PT017
            refused += 1
    assert 5 < refused < attempt


@pytest.fixture
def store(tmp_path):
    store = gs.open_store(tmp_path)
    for name in "ab":
        store.save(name, *fitted("som" if name == "a" else "time"))
    return store


def test_an_edge_from_before_the_first_node_is_named(store, tmp_path):
    forgery = Forgery(tmp_path, "b")
    links = forgery.manifest["header"]["model"]["fitted"]["map_"]["tables"]["links"]
    forgery.set_cell(links, "source", 1, -1)
    forgery.write()
    message = r"'b' is damaged: in the model, the edges' sources must be whole numbers from 0 to 5"
    with pytest.raises(DamageError, match=message):
        store.load_map("b").encode([ROWS[:, :2]])


@pytest.mark.parametrize("key", [field.name for field in dataclasses.fields(Manifest)])
def test_a_manifest_that_lacks_a_key_costs_only_its_own_model(store, tmp_path, key):
    forgery = Forgery(tmp_path, "a")
    del forgery.manifest[key]
    forgery.write()
    with pytest.raises(DamageError, match=f"'a' is damaged: in manifest.json, '{key}' is missing"):
        store.load("a")
    with pytest.warns(StoreWarning, match="'a' is damaged"):
        assert store.query("MATCH (m:Map) RETURN m.name AS name").to_pylist() == [{"name": "b"}]
    listed = run("list", "--store", tmp_path)
    assert (listed.status, "TimeSOM" in listed.out) == (0, True)


@pytest.mark.parametrize("name", "ab")
def test_a_spoiled_graph_never_touches_the_answers_about_another_model(store, tmp_path, name):
    other, choices, left_out = "ab".replace(name, ""), random.Random(name), 0
    around = "MATCH (v)-->(n:Node {map: $m}) RETURN n.id, count(*) AS edges ORDER BY n.id"
    expected = store.query(around, m=other)
    forgery = Forgery(tmp_path, name)
    graph_tables = sorted(set(forgery.tables) & set(GRAPH_TABLES))
    for attempt in range(ATTEMPTS // 2):
        forgery.restore()
        if attempt % 3:
            change = spoil_table(forgery, graph_tables, choices)
        else:
            change = spoil_json(forgery.manifest[choices.choice(["tables", "metadata"])], choices)
        forgery.write()
        with warnings.catch_warnings(record=True) as told:
            warnings.simplefilter("always", StoreWarning)
            assert store.query(around, m=other) == expected, change
        left_out += len(told)
    assert 3 < left_out < attempt


def test_edges_without_any_property_can_be_queried(store, tmp_path):
    store.delete("b")
    forgery = Forgery(tmp_path, "a")
    forgery.tables["items"] = forgery.tables["items"].drop_columns("error")
    forgery.write()
    found = store.query("MATCH (:Item)-[e]->() RETURN count(e) AS edges, count(e.error) AS errors")
    assert found.to_pylist() == [{"edges": 60, "errors": 0}]
