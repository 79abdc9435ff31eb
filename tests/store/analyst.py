"""An analyst's queries, each with its answer from pandas, NumPy or igraph.

The answers come from the data and the fitted models, and never from a store. A query whose last
clause has an ORDER BY must give its rows in that order.
"""

import datetime as dt
import math
from functools import cache
from itertools import groupby, pairwise
from types import SimpleNamespace

import igraph
import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

import graphsom as gs

MARKERS = ["CD4", "CD8", "FSC-A"]
NOON = pd.Timestamp("2024-03-05 12:00")


@cache
def study():
    """Cells with metadata of every type, walks in time, and a log with states and faults."""
    random = np.random.default_rng(0)

    def with_nulls(values, dtype):
        return pd.Series(values, dtype=dtype).mask(random.random(len(values)) < 0.15)

    kinds = random.integers(3, size=240)
    centres = np.array([[4.0, 0, 1], [0, 4, 1], [1, 1, 4]])
    seen = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.permutation(240) * 977, "min")
    cells = pd.DataFrame(centres[kinds] + random.normal(size=(240, 3)), columns=MARKERS).assign(
        id=[str(number) for number in range(240)],
        label=np.array(["helper", "killer", "mono"])[kinds],
        site=with_nulls(random.choice(["north", "south", "Ost-West"], 240), "str"),
        age=with_nulls(random.integers(18, 80, 240), "Int64"),
        dose=with_nulls(random.gamma(2, size=240), float),
        ok=with_nulls(random.random(240) < 0.7, "boolean"),
        seen=seen,
        day=seen.date,
        batch=seen.strftime("%Y-%m-%d"),
    )
    cell_data = gs.read_vectors(cells, MARKERS, id="id", label="label")
    som = gs.SOM((8, 6), n_clusters=3).fit(cell_data)

    steps = random.normal(0, 0.6, (12, 60, 2)).cumsum(axis=1).reshape(-1, 2)
    walks = pd.DataFrame(np.sin(steps), columns=["u", "v"]).assign(
        walk=np.repeat([f"w{number:02}" for number in range(12)], 60),
        at=pd.date_range("2024-03-01", periods=720, freq="17min"),
    )
    walk_data = gs.read_sequences(walks, sequence="walk", order="at")
    time_som = gs.TimeSOM((6, 6)).fit(walk_data)

    speed = np.repeat([0, 9, 0, 20, 0, 9], 300) + random.normal(size=1800)
    log = pd.DataFrame(
        {"at": pd.date_range("2024-03-05", periods=1800, freq="min"), "speed": speed}
    )
    log["heat"] = random.normal(size=1800)
    faulty = log.copy()
    faulty.loc[100:139, "heat"] += 30
    faulty.loc[1000:1059, "speed"] = np.nan
    log, faulty = (gs.read_sequences(each, order="at") for each in (log, faulty))
    models = {
        "cells": (som, cell_data),
        "walks": (time_som, walk_data),
        "states": (gs.StateFinder().fit(log), log),
        "faults": (gs.AnomalyDetector(max_delay=10).fit(log), faulty),
    }
    return SimpleNamespace(models=models, cells=cells, walks=walks)


def links_of(som):
    edges = som.edges
    columns = {"a": edges.sources, "b": edges.targets, "weight": edges.weights}
    return pd.DataFrame(columns | {"n": edges.counts, "length": edges.lengths})


def of_values():
    yield "UNWIND [1.0, 2.0, 6.0] AS x RETURN stDev(x)", np.std([1, 2, 6], ddof=1)
    yield "RETURN CASE WHEN false THEN 1 ELSE 0.5 END", 0.5
    yield (
        "UNWIND [0, 1, 2] AS t RETURN t, [x IN [1, 2, 3] WHERE x > t | x * 2]",
        [(t, [2 * x for x in (1, 2, 3) if x > t]) for t in range(3)],
    )
    yield "RETURN reduce(s = 1, x IN [0.5, 0.1, 0.1] | s * x)", 0.005
    yield "RETURN reduce(s = 0, x IN [1, null] | s + x), 2 IN [1, null]", [(None, None)]
    yield "RETURN 7 / 2, 7 / 2.0, -7 % 3, 2 ^ 0.5", [(3, 3.5, -1, math.sqrt(2))]
    yield "RETURN toString(0.1 + 0.2), toInteger('9007199254740993')", [(str(0.1 + 0.2), 2**53 + 1)]
    yield "UNWIND [3, 1.5, null, 2] AS x RETURN min(x), max(x), avg(x)", [(1.5, 3, 6.5 / 3)]
    yield "RETURN date('2024-02-28') + duration('P2D')", dt.date(2024, 3, 1)
    yield "RETURN duration('P1DT2H3.5S'), duration('P1M')", [(pd.Timedelta("26h3.5s"), "P1M")]
    yield (
        "RETURN duration('-PT90M'), localtime('12:30')",
        [(pd.Timedelta("-90min"), dt.time(12, 30))],
    )
    yield "RETURN datetime('2024-03-05T14:00+02:00')", NOON.tz_localize("UTC")
    yield "WITH 1 AS t RETURN *, t + 1 AS a", [{1, 2}]
    yield "RETURN CASE 2 WHEN 1, 2 THEN 'a' END AS k, 'C:\\\\Users'", [("a", "C:\\Users")]
    yield (
        "UNWIND [[1, 9], [2, 1]] AS r WITH r[0] AS a, r[1] AS A "
        "RETURN a * 1 AS k, sum(a), sum(A) ORDER BY sum(a)",
        [(1, 1, 9), (2, 2, 1)],
    )
    yield "UNWIND [date('2024-03-05'), $noon] AS t RETURN t", ["2024-03-05", str(NOON)]
    yield "UNWIND [1, 2] AS x WITH x AS y WHERE x > 1 RETURN y", 2
    yield "UNWIND [1, 2] AS x RETURN reduce(s = {t: 0}, y IN collect(x) | {t: s.t + y}).t", 3
    yield "RETURN '2024-03-05', 'P1D', '(#1:0)'", [("2024-03-05", "P1D", "(#1:0)")]
    yield "RETURN [$noon.hour, 1], [$span, $span * 2]", [([12, 1], [SPAN, 2 * SPAN])]


def of_items(cells, som):
    distances = cdist(cells[MARKERS], som.prototypes)
    i = cells.assign(node=distances.argmin(axis=1), error=distances.min(axis=1))
    i = i.assign(cluster=som.clusters[i.node], number=i.id.astype(int))
    item, placed = "MATCH (i:Item {map: 'cells'})", "MATCH (i:Item)-[e:MAPS_TO]->(n:Node)"
    by_site, by_label = i.groupby("site", dropna=False), i.groupby("label")

    yield (
        f"{item} RETURN count(*), count(i.age), count(i.site)",
        [(240, i.age.count(), i.site.count())],
    )
    yield f"{item} WITH i.id AS id RETURN toInteger(id) AS id ORDER BY id LIMIT 4", [0, 1, 2, 3]
    yield f"{item} RETURN i.id ORDER BY i.id LIMIT 4", sorted(i.id)[:4]
    yield f"{item} RETURN i.site, avg(i.dose), stDev(i.dose)", by_site.dose.agg(["mean", "std"])
    yield f"{item} RETURN i.label, stDevP(i.age)", by_label.age.std(ddof=0)
    yield f"{item} RETURN i.label, percentileCont(i.dose, 0.9)", by_label.dose.quantile(0.9)
    yield (
        f"{item} RETURN percentileDisc(i.age, 0.25)",
        np.quantile(i.age.dropna(), 0.25, method="inverted_cdf"),
    )
    yield (
        f"{item} RETURN i.ok, sum(i.age), sum(i.dose)",
        i.groupby("ok", dropna=False)[["age", "dose"]].sum(),
    )
    yield f"{item} RETURN i.site, count(DISTINCT i.age)", by_site.age.nunique()
    yield f"{item} RETURN min(i.site), max(i.site)", [("Ost-West", "south")]
    yield f"{item} WHERE i.age > 70 RETURN i.id", i.id[i.age > 70]
    yield f"{item} WHERE NOT i.age > 20 RETURN i.id", i.id[i.age <= 20]
    yield f"{item} WHERE i.site <> 'north' RETURN count(*)", (i.site.dropna() != "north").sum()
    yield (
        f"{item} WHERE i.dose IS NULL AND i.age IS NULL RETURN i.id",
        i.id[i.dose.isna() & i.age.isna()],
    )
    yield f"{item} WHERE i.ok OR i.age < 30 RETURN count(*)", (i.ok | (i.age < 30)).sum()
    yield f"{item} WHERE i.ok XOR i.age < 30 RETURN count(*)", (i.ok ^ (i.age < 30)).sum()
    yield f"{item} WHERE 1 <= i.dose < 1.2 RETURN i.id", i.id[i.dose.between(1, 1.2, "left")]
    yield (
        f"{item} WHERE i.id IN $ids RETURN i.id, i.dose",
        i.loc[[3, 17, 200], ["id", "dose"]].values,
    )
    yield f"{item} WHERE i.site =~ '(?i)ost.*' RETURN count(*)", (i.site == "Ost-West").sum()
    yield (
        f"{item} WHERE i.label STARTS WITH 'k' AND i.id ENDS WITH '7' RETURN i.id",
        i.id[(i.label == "killer") & i.id.str.endswith("7")],
    )
    yield (
        f"{item} RETURN DISTINCT toUpper(split(i.site, '-')[-1])",
        ["NORTH", "SOUTH", "WEST", None],
    )
    yield f"{item} RETURN coalesce(i.site, '?'), count(*)", i.site.fillna("?").value_counts()
    yield f"{item} RETURN i.age / 10 * 10, count(*)", (i.age // 10 * 10).value_counts(dropna=False)
    yield f"{item} RETURN floor(i.dose), count(*)", np.floor(i.dose).value_counts(dropna=False)
    yield f"{item} RETURN sum(i.dose * i.age) / sum(i.dose)", (i.dose * i.age).sum() / i.dose.sum()
    yield f"{item} RETURN exp(avg(log(i.dose)))", np.exp(np.log(i.dose).mean())
    yield (
        f"{item} RETURN i.label, avg(CASE WHEN i.ok THEN 1 ELSE 0 END)",
        i.ok.fillna(False).groupby(i.label).mean(),
    )
    yield (
        f"{item} "
        "RETURN CASE WHEN i.age < 40 THEN 'young' WHEN i.age >= 40 THEN 'old' END, count(*)",
        [("young", (i.age < 40).sum()), ("old", (i.age >= 40).sum()), (None, i.age.isna().sum())],
    )
    yield f"{item} RETURN i.dose ORDER BY i.dose", i.dose.sort_values().tolist()
    yield (
        f"{item} RETURN i.age ORDER BY i.age DESC SKIP 30 LIMIT 20",
        i.age.sort_values(ascending=False, na_position="first")[30:50].tolist(),
    )
    yield (
        f"{item} WITH i ORDER BY i.dose LIMIT 10 WHERE i.label = 'mono' RETURN i.id",
        i.nsmallest(10, "dose").query("label == 'mono'").id.tolist(),
    )
    yield (
        f"{item} WITH i ORDER BY i.seen SKIP 230 WHERE i.ok RETURN count(*)",
        i.sort_values("seen").ok[230:].sum(),
    )
    yield (
        f"{item} WITH avg(i.dose) AS mean, stDev(i.dose) AS sd MATCH (j:Item) "
        "WHERE abs(j.dose - mean) > 2 * sd RETURN j.id, (j.dose - mean) / sd",
        ((z := (i.dose - i.dose.mean()) / i.dose.std()).set_axis(i.id))[z.abs().to_numpy() > 2],
    )
    yield (
        f"{item} WITH i.label AS label, count(*) AS n "
        "WITH collect([label, n]) AS rows, sum(n) AS all "
        "UNWIND rows AS row RETURN row[0], toFloat(row[1]) / all",
        i.label.value_counts(normalize=True),
    )
    yield (
        f"{item} WHERE i.age = 18 RETURN i.id AS x UNION {item} WHERE i.dose > 6 RETURN i.id AS x",
        i.id[(i.age == 18).fillna(False) | (i.dose > 6)],
    )
    yield (
        "MATCH (i:Item {id: '5'}) RETURN i {.label, .seen, next: i.day + duration('P1D')}",
        [({"label": i.label[5], "seen": i.seen[5], "next": i.day[5] + dt.timedelta(1)},)],
    )

    yield (
        f"{item} RETURN min(i.seen), max(i.day), max(i.batch)",
        [(i.seen.min(), i.day.max(), i.batch.max())],
    )
    yield f"{item} RETURN i.seen.month, count(*)", i.seen.dt.month.value_counts()
    yield (
        f"{item} RETURN i.day.dayOfWeek, avg(i.age)",
        i.age.groupby(i.seen.dt.day_of_week + 1).mean(),
    )
    yield f"{item} RETURN i.seen.week, count(*)", i.seen.dt.isocalendar().week.value_counts()
    yield (
        f"{item} RETURN date.truncate('month', i.seen) AS month, count(*) ORDER BY month",
        i.groupby([day.replace(day=1) for day in i.day]).size(),
    )
    yield f"{item} RETURN i.label, max(i.seen).hour", by_label.seen.max().dt.hour
    yield f"{item} WITH i ORDER BY i.seen RETURN last(collect(i)).id", i.id[i.seen.idxmax()]
    yield (
        f"{item} RETURN i.label, 18 IN collect(i.age) AND count(*) > 9",
        by_label.age.agg(lambda ages: 18 in ages.dropna().tolist()).astype(bool),
    )
    yield (
        f"{item} RETURN i.label, sum(i.age) ORDER BY SUM( i.age ) DESC",
        by_label.age.sum().sort_values(ascending=False),
    )
    yield (
        f"{item} RETURN i.label, [min(i.dose)][0] * 2 ORDER BY [min(i.dose)][0] * 2",
        (by_label.dose.min() * 2).sort_values(),
    )
    yield f"{item} WHERE i.seen < $noon RETURN count(*)", (i.seen < NOON).sum()
    yield (
        f"{item} WHERE $noon - $span <= i.seen <= $noon + $span RETURN i.id, i.seen",
        i.loc[(i.seen - NOON).abs() <= SPAN, ["id", "seen"]].values,
    )
    yield f"{item} WHERE i.day = date('2024-02-01') RETURN i.id", i.id[i.batch == "2024-02-01"]
    yield f"{item} WHERE date(i.seen) = date(i.batch) RETURN count(*)", 240
    yield (
        f"{item} RETURN duration.inSeconds(min(i.seen), max(i.seen)).seconds",
        (i.seen.max() - i.seen.min()).total_seconds(),
    )
    yield (
        f"{item} WITH i ORDER BY i.seen RETURN i.label, collect(i.seen)[..2]",
        [(label, sorted(own.seen)[:2]) for label, own in by_label],
    )
    yield (
        f"{item} RETURN min(i.day) AS day UNION ALL {item} RETURN max(i.day) AS day",
        [i.day.min(), i.day.max()],
    )
    yield (
        "MATCH (i:Item {id: '9'}) WITH i.seen AS b, i.batch AS a RETURN * ",
        [{i.seen[9], i.batch[9]}],
    )

    yield f"{item} WHERE NOT i.site IN $ids RETURN count(*)", i.site.count()
    yield "MATCH (n:Node) WHERE n.id = 0 AND n.map IN $maps RETURN n.map", ["cells", "walks"]

    by_node = i.groupby("node")
    yield (
        "MATCH (n:Node {map: 'cells'}) OPTIONAL MATCH (n)<--(i:Item) WHERE i.age > 70 "
        "WITH n, head(collect(i)) AS j MATCH (n)<--(j) RETURN count(*)",
        i.node[i.age > 70].nunique(),
    )
    yield (
        "MATCH (n:Node {map: 'cells'}) OPTIONAL MATCH (n)<--(i:Item {age: 18}) "
        "WITH n, count(i) AS k MATCH (n)<--(i:Item) RETURN count(*)",
        240,
    )
    yield (
        "MATCH p = (:Item {id: '5'})-->() RETURN [x IN [p] | length(x)][0], size(nodes(p))",
        [(1, 2)],
    )
    yield f"{placed} RETURN n.id, count(*)", by_node.size()
    yield f"{placed} RETURN n.id, avg(e.error), max(e.error)", by_node.error.agg(["mean", "max"])
    yield f"{placed} RETURN n.cluster, i.label, count(*)", i.groupby(["cluster", "label"]).size()
    yield f"{placed} RETURN i.id ORDER BY e.error DESC LIMIT 5", i.nlargest(5, "error").id
    yield f"{placed} WITH i ORDER BY e.error DESC LIMIT 5 RETURN i.id", i.nlargest(5, "error").id
    yield (
        f"{placed} WITH n, i ORDER BY e.error RETURN n.id, head(collect(i.id))",
        i.sort_values("error").groupby("node").id.first(),
    )
    yield f"{placed} RETURN sqrt(avg(e.error ^ 2))", np.sqrt((i.error**2).mean())
    yield (
        f"{placed} WITH n, count(DISTINCT i.label) AS labels WHERE labels > 1 RETURN n.id",
        np.flatnonzero(by_node.label.nunique().reindex(range(48)) > 1),
    )
    yield (
        f"{placed} WITH n, i.label AS label, count(*) AS votes WITH n, max(votes) AS most "
        "RETURN sum(most) / 240.0",
        i.groupby(["node", "label"]).size().groupby("node").max().sum() / 240,
    )
    yield (
        f"{placed} WHERE n.prototype[0] > i.dose RETURN count(*)",
        (som.prototypes[i.node, 0] > i.dose).sum(),
    )
    yield (
        "MATCH (:Item {id: '17'})-[:MAPS_TO]->()<-[:MAPS_TO]-(other) RETURN other.id",
        i.id[(i.node == i.node[17]) & (i.id != "17")],
    )
    yield (
        "MATCH (a:Item)-->(:Node)<--(b:Item) WHERE a.id < b.id AND a.site = b.site RETURN count(*)",
        sum(math.comb(size, 2) for size in i.groupby(["node", "site"]).size()),
    )
    yield (
        "MATCH (n:Node {map: 'cells'}) OPTIONAL MATCH (n)<--(i:Item) WHERE i.age > 75 "
        "RETURN n.id, count(i), avg(i.dose)",
        i[i.age > 75]
        .groupby("node")
        .dose.agg(["size", "mean"])
        .reindex(range(48))
        .fillna({"size": 0}),
    )
    yield (
        "MATCH (n:Node {map: 'cells'}) "
        "WHERE NOT EXISTS { (n)<--(:Item {label: 'mono'}) } RETURN n.id",
        list(set(range(48)) - set(i.node[i.label == "mono"])),
    )
    yield (
        "MATCH (n:Node {map: 'cells'}) CALL (n) { MATCH (n)<-[e]-(i:Item) RETURN i "
        "ORDER BY e.error DESC LIMIT 2 } RETURN n.id, i.id",
        i.sort_values("error").groupby("node").tail(2)[["node", "id"]].values,
    )
    yield (
        "MATCH (n:Node {map: 'cells'}) WHERE n.hits > 8 "
        "RETURN n.id, size([(n)<--(i:Item) WHERE i.ok | i])",
        by_node.ok.sum()[by_node.size() > 8],
    )


def of_nodes(som):
    w, node = pd.DataFrame(som.prototypes, columns=MARKERS), "MATCH (n:Node {map: 'cells'})"
    gaps, grid = cdist(w, w), cdist(som.positions, som.positions, "cityblock")
    yield f"{node} WHERE n.CD4 > 2 RETURN n.id", np.flatnonzero(w.CD4 > 2)
    yield (
        f"{node} WHERE n.CD4 > n.CD8 AND n.`FSC-A` < 2 RETURN n.id",
        np.flatnonzero((w.CD4 > w.CD8) & (w["FSC-A"] < 2)),
    )
    yield (
        f"{node} RETURN n.cluster, avg(n.CD8), max(n['FSC-A'])",
        w.groupby(som.clusters).agg({"CD8": "mean", "FSC-A": "max"}),
    )
    yield (
        f"{node} RETURN n.id ORDER BY n.CD4 - n.CD8 DESC LIMIT 3",
        list((w.CD4 - w.CD8).nlargest(3).index),
    )
    yield f"{node} RETURN n.id, n.prototype", list(enumerate(w.to_numpy().tolist()))
    yield (
        f"{node} WHERE all(x IN n.prototype WHERE x > 0.5) RETURN n.id",
        np.flatnonzero((w > 0.5).all(axis=1)),
    )
    yield f"{node} WHERE n.position[0] = 0 RETURN n.id", np.flatnonzero(som.positions[:, 0] == 0)
    yield f"{node} UNWIND range(0, 2) AS k RETURN k, min(n.prototype[k])", list(enumerate(w.min()))
    yield (
        f"{node} RETURN n.id "
        "ORDER BY reduce(s = 0, k IN [0, 1, 2] | s + (n.prototype[k] - $point[k]) ^ 2) LIMIT 3",
        np.argsort(cdist([PARAMETERS["point"]], w)[0])[:3],
    )
    yield (
        f"{node}-[e:LINK]->(m) WHERE n <> m RETURN n.id, avg(e.length)",
        [(n, gaps[n, grid[n] == 1].mean()) for n in range(48)],
    )
    yield (
        f"{node}-[:LINK]->(m) WHERE n.cluster <> m.cluster RETURN DISTINCT n.id",
        [n for n in range(48) if (som.clusters[grid[n] == 1] != som.clusters[n]).any()],
    )
    yield (
        f"{node} WHERE NOT EXISTS {{ MATCH (n)-[:LINK]->(m) WHERE m.CD4 > n.CD4 }} RETURN n.id",
        [n for n in range(48) if w.CD4[grid[n] == 1].max() <= w.CD4[n]],
    )
    yield (
        f"{node}-[:LINK]->(m) WHERE m.prototype[1] > n.CD4 RETURN count(*)",
        ((grid <= 1) & (w.CD8.to_numpy() > w[["CD4"]].to_numpy())).sum(),
    )
    yield (
        f"{node}-[:LINK*1..3]->(m) WHERE n.id = 9 RETURN DISTINCT m.id",
        np.flatnonzero(grid[9] <= 3),
    )
    yield (
        f"{node}, (m:Node {{map: 'cells', id: 47}}) WHERE n.id = 0 "
        "MATCH p = allShortestPaths((n)-[:LINK*]->(m)) RETURN count(p)",
        math.comb(12, 5),
    )


def of_links(som):
    e, graph = links_of(som), som.graph
    moves, link = e[e.a != e.b], "MATCH (a:Node {map: 'walks'})-[e:LINK]->(b)"
    simple = igraph.Graph(36, moves[["a", "b"]].to_numpy().tolist(), directed=True)
    start = int(moves.groupby("a").size().idxmax())
    source = f"MATCH (a:Node {{map: 'walks', id: {start}}})"
    ends = f"{source}, (b:Node {{map: 'walks'}}) WHERE a <> b"

    def hops(kept, mode="out"):
        found = graph.subgraph_edges(np.flatnonzero(kept), False).distances(start, mode=mode)[0]
        return [(node, length) for node, length in enumerate(found) if 0 < length < math.inf]

    two = e[e.a == start].reset_index().merge(e.reset_index(), left_on="b", right_on="a")
    two = two[two.index_x != two.index_y]
    yield (
        f"{link} RETURN count(*), sum(e.count), max(e.length)",
        [(len(e), e.n.sum(), e.length.max())],
    )
    yield f"{link} RETURN a.id, sum(e.weight)", [(node, 1.0) for node in range(36)]
    yield f"{link} RETURN b.id, count(*)", list(enumerate(graph.indegree()))
    yield (
        f"{link} RETURN a.id, -sum(e.weight * log(e.weight))",
        (-e.weight * np.log(e.weight)).groupby(e.a).sum(),
    )
    yield f"{link} WHERE a = b RETURN a.id, e.count", e[e.a == e.b][["a", "n"]].values
    yield "MATCH (a:Node {map: 'walks'})-[:LINK]->(a) RETURN a.map, count(*)", [("walks", 36)]
    yield (
        "MATCH (a:Node)-[e:LINK WHERE e.count > 3]->(b) WHERE a.map = 'walks' "
        "RETURN a.id, count(*)",
        e[e.n > 3].groupby("a").size(),
    )
    yield (
        f"{link} WHERE a <> b AND NOT (b)-[:LINK]->(a) RETURN count(*)",
        simple.is_mutual().count(False),
    )
    yield f"{link}-[:LINK]->(a) WHERE a.id < b.id RETURN count(*)", sum(simple.is_mutual()) // 2
    yield (
        f"{link}-[:LINK]->(c)-[:LINK]->(a) WHERE a.id < b.id AND a.id < c.id AND b <> c "
        "RETURN count(*)",
        np.trace(np.linalg.matrix_power(np.array(simple.get_adjacency().data), 3)) // 3,
    )
    yield (
        "MATCH (a:Node {map: 'walks'})-[:LINK]-(b) WHERE a <> b RETURN a.id, count(DISTINCT b)",
        [(node, len(near)) for node in range(36) if (near := set(simple.neighbors(node)))],
    )
    yield (
        f"{link} WHERE a <> b WITH a, b ORDER BY e.weight DESC, b.id RETURN a.id, collect(b.id)[0]",
        moves.sort_values(["weight", "b"], ascending=[False, True]).groupby("a").b.first(),
    )
    yield (
        f"{link} WHERE e.count > 5 RETURN startNode(e).id, endNode(e).id, type(e)",
        [(a, b, "LINK") for a, b in e[e.n > 5][["a", "b"]].values],
    )
    yield (
        f"{source} MATCH p = (a)-[:LINK*2]->(b) "
        "RETURN b.id, sum(reduce(s = 1, r IN relationships(p) | s * r.weight))",
        (two.weight_x * two.weight_y).groupby(two.b_y).sum(),
    )
    yield (
        f"{source} MATCH (a)-[r:LINK*2]->(b) WHERE all(e IN r WHERE e.count >= 2) RETURN count(*)",
        ((two.n_x >= 2) & (two.n_y >= 2)).sum(),
    )
    yield (
        f"{source} MATCH p = (a)-[:LINK*2]->() RETURN [n IN nodes(p) | n.id]",
        [([start, middle, last],) for middle, last in two[["b_x", "b_y"]].values.tolist()],
    )
    yield (
        f"{source} MATCH (a)-[:LINK*0..2]->(b) RETURN DISTINCT b.id",
        graph.neighborhood(start, 2, "out"),
    )
    yield (
        f"{source} MATCH (a)<-[:LINK*1..2]-(b) RETURN DISTINCT b.id",
        graph.neighborhood(start, 2, "in"),
    )
    search = f"{ends} MATCH p = shortestPath((a)%s(b)) %s RETURN b.id, length(p)"
    everywhere = np.ones(len(e), bool)
    yield search % ("-[:LINK*]->", ""), hops(everywhere)
    yield search % ("<-[:LINK*]-", ""), hops(everywhere, "in")
    yield search % ("-[:LINK*]-", ""), hops(everywhere, "all")
    yield search % ("-[:LINK*..2]->", ""), [pair for pair in hops(everywhere) if pair[1] <= 2]
    yield (
        search % ("-[:LINK*]->", "WHERE length(p) <= 2"),
        [p for p in hops(everywhere) if p[1] <= 2],
    )
    yield search % ("-[r:LINK* WHERE r.count >= 2]->", ""), hops(e.n >= 2)
    yield (
        search % ("-[r:LINK* WHERE endNode(r).u > -0.5]->", ""),
        hops(som.prototypes[e.b, 0] > -0.5),
    )
    yield (
        f"{ends} MATCH p = allShortestPaths((a)-[:LINK*]->(b)) RETURN b.id, count(p)",
        pd.Series(
            [p[-1] for p in simple.get_all_shortest_paths(start) if len(p) > 1]
        ).value_counts(),
    )
    yield (
        "MATCH (a:Node {map: 'walks'}), (b:Node {map: 'walks'}) WHERE a <> b "
        "MATCH p = shortestPath((a)-[:LINK*]->(b)) RETURN max(length(p)), avg(length(p))",
        [(simple.diameter(), simple.average_path_length())],
    )


def of_visits(walks, som):
    stays = []
    for (name, frames), path in zip(walks.groupby("walk"), som.encode(walks).paths, strict=True):
        runs = [(node, list(own)) for node, own in groupby(range(60), path.__getitem__)]
        stays += [
            (name, k, node, len(own), frames["at"].iloc[own[0]])
            for k, (node, own) in enumerate(runs)
        ]
    v = pd.DataFrame(stays, columns=["walk", "step", "node", "frames", "start"])
    visit, by_walk = "MATCH (s:Sequence {map: 'walks'})-[v:VISITS]->(n)", v.groupby("walk")
    pairs = pd.Series([pair for _, own in by_walk for pair in pairwise(own.node)])
    yield f"{visit} WITH s, n ORDER BY v.step RETURN s.id, collect(n.id)", by_walk.node.agg(list)
    yield (
        f"{visit} WITH s, n ORDER BY v.step DESC RETURN s.id, head(collect(n.id))",
        by_walk.node.last(),
    )
    yield (
        f"{visit} RETURN s.id, count(DISTINCT n), sum(v.frames)",
        by_walk.agg({"node": "nunique", "frames": "sum"}),
    )
    yield (
        f"{visit} RETURN n.id, min(v.start), avg(v.frames)",
        v.groupby("node").agg({"start": "min", "frames": "mean"}),
    )
    yield f"{visit} RETURN v.start.hour, sum(v.frames)", v.groupby(v.start.dt.hour).frames.sum()
    yield (
        f"{visit} WHERE v.start <= $noon RETURN n.id, v.start ORDER BY v.start DESC LIMIT 1",
        v[v.start <= NOON][["node", "start"]].values[-1:],
    )
    yield (
        f"{visit} WITH s, n, count(*) AS k WHERE k > 2 RETURN s.id, n.id, k",
        v.groupby(["walk", "node"]).size().loc[lambda k: k > 2],
    )
    yield (
        f"{visit}, (s)-[w:VISITS]->(m) WHERE w.step = v.step + 1 RETURN n.id, m.id, count(*)",
        [(*pair, count) for pair, count in pairs.value_counts().items()],
    )
    yield (
        f"{visit} MATCH (s)-[:VISITS {{step: v.step + 1}}]->(m) "
        "RETURN count(DISTINCT [n.id, m.id])",
        pairs.nunique(),
    )
    yield (
        f"{visit}, (s)-[w:VISITS]->() WHERE w.step = v.step + 1 "
        "RETURN s.id, max(duration.inSeconds(v.start, w.start))",
        by_walk.start.agg(lambda starts: starts.diff().max()),
    )
    yield (
        "MATCH (s:Sequence {map: 'walks', id: 'w00'})-->(n)<--(t:Sequence) WHERE s <> t "
        "RETURN t.id, count(DISTINCT n)",
        v[v.node.isin(v.node[v.walk == "w00"]) & (v.walk != "w00")].groupby("walk").node.nunique(),
    )


def of_logs(alarms, segments):
    for table in (alarms, segments):
        table["frames"] = (table.stop - table.start) // pd.Timedelta("1min") + 1
    alarm, stay = "MATCH (a:Alarm)", "MATCH (:Sequence {map: 'states'})-[e:STAYS_IN]->(s:State)"
    yield (
        f"{alarm} RETURN a.start, a.stop, a.kind ORDER BY a.start",
        alarms[["start", "stop", "kind"]].values,
    )
    yield (
        f"{alarm} UNWIND a.columns AS c RETURN c, sum(a.frames)",
        alarms.explode("columns").groupby("columns").frames.sum(),
    )
    yield (
        f"{alarm} RETURN a.score, duration.inSeconds(a.start, a.stop)",
        list(zip(alarms.score, alarms.stop - alarms.start, strict=True)),
    )
    yield (
        f"{stay} RETURN s.id, sum(e.frames), min(e.start)",
        segments.groupby("state").agg({"frames": "sum", "start": "min"}),
    )
    yield (
        f"{alarm} {stay} WHERE e.start <= a.start <= e.stop RETURN a.kind, s.id",
        pd.merge_asof(alarms, segments, "start")[["kind", "state"]].values,
    )
    yield (
        "MATCH (a:State)-[e:LEADS_TO]->(b) RETURN a.id, b.id, e.count",
        [(*pair, n) for pair, n in pd.Series(pairwise(segments.state)).value_counts().items()],
    )


SPAN = dt.timedelta(days=2, hours=3)
PARAMETERS = {
    "maps": ["cells", "walks"],
    "noon": NOON,
    "span": SPAN,
    "ids": ["3", "17", "200"],
    "point": [2.0, 1.0, 2.0],
}


@cache
def questions():
    """The answer to each query."""
    found = study()
    (cells, _), (walks, _), (finder, log), (detector, faulty) = found.models.values()
    return {
        **dict(of_values()),
        **dict(of_items(found.cells, cells.map_)),
        **dict(of_nodes(cells.map_)),
        **dict(of_links(walks.map_)),
        **dict(of_visits(found.walks, walks.map_)),
        **dict(of_logs(detector.alarms(faulty), finder.segments(log))),
    }
