"""Small snapshots whose every value follows from a seed, for the tests of storage."""

import os

import numpy as np
import pyarrow as pa


def tables(seed=0, nodes=5, items=12, **metadata):
    """A chain of nodes, with items on it and one sequence that walks it."""
    random = np.random.default_rng(seed)
    ids = np.arange(nodes)
    return {
        "maps": pa.table({"kind": [f"chain {seed}"]}),
        "nodes": pa.table(
            {"part": 0 * ids, "id": ids, "prototype": random.normal(size=(nodes, 2)).tolist()}
        ),
        "links": pa.table(
            {
                "source": np.r_[ids, ids[:-1], ids[1:]],
                "target": np.r_[ids, ids[1:], ids[:-1]],
                "weight": random.random(3 * nodes - 2),
                "count": np.full(3 * nodes - 2, seed),
            }
        ),
        "items": pa.table(
            {
                "id": np.arange(items),
                "node": np.arange(items) % nodes,
                "error": random.random(items),
                **metadata,
            }
        ),
        "sequences": pa.table({"id": ["walk"], "label": ["forth"]}),
        "visits": pa.table({"sequence": 0 * ids, "node": ids, "step": ids, "frames": ids + 1}),
        "model-weights": pa.table({"values": random.normal(size=7)}),
    }


def write(storage, name, seed=0, replace=False, **options):
    with storage.write(name, replace) as draft:
        draft.header = {"seed": seed}
        for table, rows in tables(seed, **options).items():
            draft.append(table, rows)


def seed_of(storage, name, **options):
    """The seed of a stored snapshot, once it is seen to be whole."""
    manifest, found = storage.read(name)
    seed = manifest.header["seed"]
    expected = tables(seed, **options)
    assert {key: table.to_pydict() for key, table in found.items()} == {
        key: table.to_pydict() for key, table in expected.items()
    }
    return seed


def rows(storage, cypher, **parameters):
    table = storage.query(cypher, parameters)
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def graph_seeds(storage, nodes=5, items=12):
    """The seed of each snapshot in the graph, once all its vertices and edges are seen there."""
    seeds = {
        name: int(kind.split()[1])
        for name, kind in rows(storage, "MATCH (m:Map) RETURN m.name, m.kind")
    }
    counts = {
        "(:Map)-[:HAS]->(v:Node)": nodes,
        "(v:Node)": nodes,
        "(v:Node)-[:LINK]->(:Node)": 3 * nodes - 2,
        "(v:Item)-[:MAPS_TO]->(:Node)": items,
        "(v:Node)<-[:MAPS_TO]-(:Item)": items,
        "(v:Item)": items,
        "(v:Sequence)-[:VISITS]->(:Node)": nodes,
    }
    for pattern, count in counts.items():
        found = rows(storage, f"MATCH {pattern} RETURN v.map, count(*)")
        assert dict(found) == dict.fromkeys(seeds, count), pattern
    links = rows(storage, "MATCH (v:Node)-[e:LINK]->(:Node) RETURN DISTINCT v.map, e.count")
    assert sorted(links) == sorted(seeds.items())
    return seeds


def files(folder):
    """Everything under a folder, with the contents of its files."""
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def cut_short(path):
    os.truncate(path, path.stat().st_size // 2)


def change_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
