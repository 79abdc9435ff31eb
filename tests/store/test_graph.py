"""What Cypher finds after a save, against answers worked out here."""

import tracemalloc
from itertools import groupby

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import graphsom as gs
from graphsom_storage import StoreError
from tests.recognition.signals import clicks, labelled
from tests.store.every_kind import CLASSES, FRAMES, ROWS, TABLE, WORDS, fitted


@pytest.fixture
def store(location):
    with gs.open_store(location) as store:
        yield store


def frame(store, cypher, **parameters):
    return store.query(cypher, **parameters).to_pandas()


def test_nodes_links_and_items(store):
    som, data = fitted("som")
    store.save("a", som, data=data)
    scale = ROWS.std(axis=0)
    distances = cdist(ROWS / scale, som.map_.prototypes / scale)
    winners = distances.argmin(axis=1)

    items = frame(
        store,
        "MATCH (i:Item {map: 'a'})-[e:MAPS_TO]->(n) "
        "RETURN i.id AS id, i.label AS label, i.site AS site, n.id AS node, e.error AS error",
    )
    items = items.set_index("id").loc[TABLE.id]
    assert items.node.tolist() == winners.tolist()
    assert items.label.tolist() == CLASSES.tolist()
    assert items.site.fillna("").tolist() == TABLE.site.fillna("").tolist()
    np.testing.assert_allclose(items.error, distances.min(axis=1), rtol=1e-6)

    found = store.query("MATCH (:Map {name: 'a', kind: 'SOM'})-[:HAS]->(n) RETURN n ORDER BY n.id")
    nodes = pd.DataFrame(found["n"].to_pylist())
    assert nodes.prototype.tolist() == som.map_.prototypes.tolist()
    assert nodes.position.tolist() == som.map_.positions.tolist()
    assert nodes.hits.tolist() == np.bincount(winners, minlength=6).tolist()
    commonest = pd.crosstab(winners, CLASSES).idxmax(axis=1)
    assert nodes.label.dropna().to_dict() == commonest.to_dict()
    assert nodes.community.tolist() == gs.analysis.communities(som).community.tolist()
    np.testing.assert_allclose(nodes.centrality, gs.analysis.centrality(som))

    links = frame(store, "MATCH (a)-[e:LINK]->(b) RETURN a.id, b.id, e.weight, e.count, e.length")
    expected = [(*e.tuple, e["weight"], e["count"], e["length"]) for e in som.map_.graph.es]
    assert sorted(links.itertuples(index=False, name=None)) == sorted(expected)


def test_sequences_keep_their_paths_across_partitions(store, tmp_path):
    som, _ = fitted("time")
    for number, start in enumerate([0, 25, 50]):
        FRAMES[start : start + 25].to_parquet(tmp_path / f"{number}.parquet", index=False)
    data = gs.read_sequences(tmp_path / "*.parquet", "take", "frame", label="word")
    store.save("a", som, data=data)
    visits = frame(
        store,
        "MATCH (s:Sequence)-[v:VISITS]->(n) RETURN s.id AS id, s.label AS label, s.error AS error, "
        "v.step AS step, n.id AS node, v.frames AS frames ORDER BY id, step",
    )
    encoding = som.map_.encode(FRAMES)
    assert visits.id.unique().tolist() == [f"take {number}" for number in range(6)]
    for number, (_, own) in enumerate(visits.groupby("id")):
        stays = [(node, len(list(run))) for node, run in groupby(encoding.paths[number])]
        assert list(zip(own.node, own.frames, strict=True)) == stays
        assert own.step.tolist() == list(range(len(stays)))
        assert set(own.label) == {["up", "down"][number % 2]}
        np.testing.assert_allclose(own.error, encoding.errors[number])
    assert store.table("a", "nodes")["hits"].to_pylist() == gs.analysis.hits(som, data).tolist()


def test_a_sequence_lies_on_the_map_of_its_predicted_class_even_if_another_fits_better(store):
    classifier = gs.PathClassifier().fit(*labelled(clicks, 2, 8, seed=0))
    new, _ = labelled(clicks, 2, 10, seed=1)
    predicted = classifier.predict(new)
    assert (predicted != classifier.distances(new).argmin(axis=1)).any()
    store.save("a", classifier, data=new)
    visited = "MATCH (m:Map)-[:HAS]->()<-[:VISITS]-(s) RETURN DISTINCT s.id AS id, m.part AS part"
    assert frame(store, visited).astype(int).sort_values("id").part.tolist() == predicted.tolist()


def test_a_classifier_is_a_map_for_each_class_and_a_sequence_lies_on_its_own(store):
    classifier, data = fitted("paths")
    store.save("a", classifier, data=FRAMES)
    parts = "MATCH (m:Map {name: 'a'})-[:HAS]->(n)"
    found = frame(store, f"{parts} RETURN m.part, min(n.id), max(n.id) ORDER BY m.part")
    assert found.to_numpy().tolist() == [["down", 0, 5], ["up", 6, 11]]
    links = frame(store, f"{parts}-[:LINK]->(o)<-[:HAS]-(m) WHERE n.id <> o.id RETURN count(*)")
    assert links.iloc[0, 0] == sum(len(som.edges) - len(som) for som in classifier.maps_)
    visits = frame(
        store,
        f"{parts}<-[v:VISITS]-(s:Sequence) RETURN s.id AS id, m.part AS part, n.id AS node, "
        "v.frames AS frames, v.step AS step ORDER BY id, step",
    )
    assert visits.groupby("id").part.first().tolist() == classifier.predict(data).tolist()
    path = np.repeat(visits.node % 6, visits.frames)
    assert path.tolist() == np.concatenate(classifier.winning_paths(data)).tolist()


def test_the_nodes_of_a_median_map_name_their_items(store):
    som, data = fitted("median of words")
    store.save("a", som, data=data)
    found = frame(store, "MATCH (n:Node), (i:Item) WHERE i.id = n.item RETURN i.id ORDER BY n.id")
    assert [WORDS[int(item)] for item in found["i.id"]] == som.map_.prototypes.tolist()


def test_without_data_the_hits_are_those_of_training(store):
    som, _ = fitted("som")
    store.save("a", som)
    hits = frame(store, "MATCH (n:Node) RETURN n.hits AS hits ORDER BY n.id").hits
    assert hits.tolist() == np.bincount(som.predict(TABLE), minlength=6).tolist()
    assert len(store.table("a", "items")) == 0


def test_metadata_survives_any_name(store):
    table = TABLE[["x", "y", "z"]].assign(
        key=TABLE.id, id="I", map="M", label="L", _id="U", Site="S", site="s", node="N"
    )
    data = gs.read_vectors(table.assign(kind=1), id="key", label="kind")
    store.save("a", fitted("som")[0], data=data)
    [item] = store.query("MATCH (i:Item {id: 'row 3', map: 'a'}) RETURN i")["i"].to_pylist()
    expected = {"meta_id": "I", "meta_map": "M", "meta_label": "L", "meta__id": "U"}
    expected |= {"site": "S", "meta_site": "s", "meta_node": "N"}
    assert expected.items() <= {key.lower(): value for key, value in item.items()}.items()
    assert {name.lower() for name in store.info("a")["metadata"]} == set(expected)


def test_ids_and_labels_are_text_in_the_graph_and_keep_their_types_in_tables(store):
    som, _ = fitted("som")
    store.save(
        "a", som, data=gs.read_vectors(TABLE.drop(columns="id").assign(kind=7), label="kind")
    )
    found = store.query("MATCH (i:Item {id: '3'})-->(n) RETURN i.label AS own, n.label AS node")
    assert found.to_pylist() == [{"own": "7", "node": "7"}]
    assert store.table("a", "items").select(["id", "label"]).to_pylist()[3] == {"id": 3, "label": 7}
    assert set(store.table("a", "nodes")["label"].drop_null().to_pylist()) == {7}


def test_data_that_does_not_suit_the_map_leaves_the_store_as_it_was(store):
    som, data = fitted("som")
    store.save("a", som, data=data)
    before = store.info("a")
    with pytest.raises(gs.InputError, match="2 columns"):
        store.save("a", som, data=ROWS[:, :2], replace=True)
    with pytest.raises(StoreError, match="taken"):
        store.save("a", som)
    assert store.info("a") == before


def test_lazy_data_streams_through(tmp_path):
    rows = da.random.default_rng(0).random((2_000_000, 2), chunks=(20_000, 2))
    som = gs.SOM((2, 2), epochs=1).fit(rows[:40_000])
    store = gs.open_store(tmp_path)
    store.save("warm", som, data=rows[:20_000])
    with dask.config.set(num_workers=1):
        tracemalloc.start()
        store.save("a", som, data=rows)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak < store.table("a", "items").nbytes / 3
    np.testing.assert_array_equal(store.table("a", "items")["node"], som.predict(rows))
    assert not hasattr(store.load("a"), "labels_")
