"""The store.

A 100×100 map of 16 columns with 500,000 time edges, saved with 1,000,000 labelled items into a
folder. Beside it, `pyarrow.parquet.write_table` writes the very tables of that snapshot. A save
with `data=` also has to find each item's nearest node, and the nodes' communities and centrality,
so those are timed apart. Then a 12×10 map with 1,000 items is added to that store, and to one
that grows to 200 maps.

The memory of a build is the most that the command `graphsom query` and its child processes hold
together. That command is also timed as a whole process, on a new store of a 12×10 map with 2,000
items, where it first has to build the database.
"""

import shutil
import subprocess
import sys
import time
from contextlib import suppress
from itertools import count

import numpy as np

from benchmarks.measure import environment, ours, timed, timed_once
from benchmarks.section import megabytes, seconds

ORDER = 90
PEERS = ()
COUNT_ITEMS = "MATCH (i:Item)-[:MAPS_TO]->(:Node) RETURN count(*) AS n"
BY_NODE = "MATCH (i:Item)-[e:MAPS_TO]->(n:Node) RETURN n.id, count(*), avg(e.error)"
NEIGHBOURS = "MATCH (:Item {id: '17'})-->()-[:LINK]->(n)<--(i:Item) RETURN count(i)"


def labelled_map(shape, n_edges, n_items):
    """A smooth sheet of prototypes with counted edges between near nodes, and items around it."""
    import pandas as pd

    import graphsom as gs

    random = np.random.default_rng(0)
    places = np.indices(shape).reshape(2, -1).T
    prototypes = np.sin(places / shape @ random.normal(0, 3, (2, 16)))

    def near_pairs(context):
        steps = np.indices((9, 9)).reshape(2, -1).T - 4
        ends = places[:, None] + steps[steps.any(axis=1)]
        sources, chosen = np.nonzero(((ends >= 0) & (ends < shape)).all(axis=2))
        targets = np.ravel_multi_index(ends[sources, chosen].T, shape)
        kept = random.permutation(len(sources))[: n_edges - len(places)]
        return sources[kept], targets[kept], random.geometric(0.1, len(kept))

    som = gs.Map.from_prototypes(prototypes.reshape(*shape, 16)).rewire(near_pairs)
    rows = prototypes[random.integers(len(places), size=n_items)]
    rows = (rows + random.normal(0, 0.05, rows.shape)).astype(np.float32)
    table = pd.DataFrame(rows).add_prefix("x").assign(kind=np.where(rows[:, 0] > 0, "up", "down"))
    return som, gs.read_vectors(table, label="kind")


def large_store(folder, shape, n_edges, n_items):
    import pyarrow.parquet as pq

    import graphsom as gs

    som, data = labelled_map(shape, n_edges, n_items)
    small = labelled_map((12, 10), 2000, 1000)
    store = gs.open_store(folder / "large")
    gs.open_store(folder / "warm").save("small", *small)
    gs.open_store(folder / "warm").query(COUNT_ITEMS)

    found = {"save": timed_once(lambda: store.save("large", som, data)).seconds}
    found["nearest"] = timed_once(lambda: som.place(data)).seconds
    found["analysis"] = timed_once(
        lambda: (gs.analysis.communities(som), gs.analysis.centrality(som))
    ).seconds
    tables = [pq.read_table(path) for path in folder.glob("large/snapshots/*/*/*.parquet")]
    found["parquet"] = timed(
        lambda: [pq.write_table(table, folder / f"{n}.parquet") for n, table in enumerate(tables)]
    ).seconds
    found["load"] = timed(lambda: store.load("large"), budget=0.3).seconds
    found["first query"], before = timed_once(lambda: store.query(COUNT_ITEMS))
    found["later query"] = timed(lambda: store.query(COUNT_ITEMS), budget=0.3).seconds
    found["by node"] = timed(lambda: store.query(BY_NODE), budget=0.3).seconds
    found["neighbours"] = timed(lambda: store.query(NEIGHBOURS), budget=0.3).seconds
    store.save("small", *small)
    found["query after small"], after = timed_once(lambda: store.query(COUNT_ITEMS))
    return found, (before["n"][0].as_py(), after["n"][0].as_py())


def first_query_as_a_command(store):
    """The time and the peak memory of a command that has to build the database."""
    import psutil

    shutil.rmtree(store / "database", ignore_errors=True)
    command = [sys.executable, "-m", "graphsom", "query", COUNT_ITEMS, "--store", store]
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, env=environment(), stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in (process, *process.children())))
        time.sleep(0.02)
    assert process.returncode == 0
    return time.perf_counter() - start, peak


def save_small(store):
    import graphsom as gs

    gs.open_store(store).save("small", *labelled_map((12, 10), 2000, 2000))


def growing_store(folder, n_maps):
    import graphsom as gs

    small = labelled_map((12, 10), 2000, 1000)
    store, names = gs.open_store(folder / "growing"), map(str, count())

    def save_and_load():
        saves = [timed_once(lambda: store.save(next(names), *small)).seconds for _ in range(10)]
        return min(saves), timed(lambda: store.load("0"), budget=0.3).seconds

    early = save_and_load()
    for _ in range(n_maps - 10):
        store.save(next(names), *small)
    return early, save_and_load()


def run(section):
    shape, n_edges, n_items = section.size(((100, 100), 500_000, 10**6), ((12, 10), 2000, 1000))
    n_maps = section.size(200, 10)
    found, counted = ours(large_store, section.scratch, shape, n_edges, n_items)
    section.agree(counted == (n_items, n_items + 1000), "the items saved and the items queried")
    early, late = ours(growing_store, section.scratch, n_maps)
    _, memory = first_query_as_a_command(section.scratch / "large")
    ours(save_small, section.scratch / "new")
    command = min(first_query_as_a_command(section.scratch / "new")[0] for _ in range(3))

    storing = found["save"] - found["nearest"] - found["analysis"]
    steps = {
        "the tables as plain Parquet": found["parquet"],
        "`save` with `data=`": found["save"],
        "of which: nearest nodes": found["nearest"],
        "of which: communities and centrality": found["analysis"],
        "of which: the rest": storing,
        "`load`": found["load"],
        "first query, which builds the database": found["first query"],
        "later: count the items": found["later query"],
        "later: the mean error at each node": found["by node"],
        "later: the items around one item": found["neighbours"],
        "first query after adding the small map": found["query after small"],
    }
    section.table(("large map", "time"), [(step, seconds(time)) for step, time in steps.items()])
    section.table(
        ("small map", "`save`", "`load`"),
        [("in a new store", *map(seconds, early)), (f"among {n_maps}", *map(seconds, late))],
    )
    section.at_most("first query of 2,000 items, as a command", command, 1.5, seconds)
    section.at_most("first query of the large map", found["first query"], 20, seconds)
    section.at_most("its memory", memory, 1.2e9, megabytes)
    section.at_most("`save` against plain Parquet", found["save"] / found["parquet"], 10)
    section.at_most(f"`save` among {n_maps} maps against a new store", late[0] / early[0], 1.5)
    section.at_most(f"`load` among {n_maps} maps against a new store", late[1] / early[1], 1.5)
    section.at_most(
        "query after a small save against a full build",
        found["query after small"] / found["first query"],
        0.33,
    )
