"""Seeded random queries, each written once in Cypher and once as a brute-force search."""

import random
from collections import Counter, defaultdict
from itertools import count

import pyarrow as pa
import pytest

from graphsom_storage import StoreError, open_storage
from tests.snapshots import rows

N_NODES, N_ITEMS = 6, 9


def graph():
    """Links with self-loops and both directions, items, and nulls among the properties."""
    choices = random.Random(0)

    def number():
        return choices.choice([None, 0, 1, 2, 3, 4])

    nodes = [{"kind": "Node", "id": n, "hits": number()} for n in range(N_NODES)]
    items = [{"kind": "Item", "id": str(n), "hits": number()} for n in range(N_ITEMS)]
    pairs = choices.sample([(a, b) for a in nodes for b in nodes], 14)
    links = [{"kind": "LINK", "ends": pair, "count": number()} for pair in pairs]
    places = [
        {"kind": "MAPS_TO", "ends": (item, choices.choice(nodes[1:])), "error": number()}
        for item in items
    ]
    return nodes, items, links, places


NODES, ITEMS, LINKS, PLACES = graph()
NUMBER = {"Node": "hits", "Item": "hits", "LINK": "count", "MAPS_TO": "error"}


@pytest.fixture(scope="module")
def storage(tmp_path_factory):
    storage = open_storage(tmp_path_factory.mktemp("patterns"))
    tables = {
        "maps": [{"kind": "random"}],
        "nodes": [{"part": 0, "id": n["id"], "hits": n["hits"]} for n in NODES],
        "links": [
            {"source": e["ends"][0]["id"], "target": e["ends"][1]["id"], "count": e["count"]}
            for e in LINKS
        ],
        "items": [
            {"id": i["id"], "hits": i["hits"], "node": e["ends"][1]["id"], "error": e["error"]}
            for i, e in zip(ITEMS, PLACES, strict=True)
        ],
    }
    with storage.write("a") as draft:
        for name, table in tables.items():
            draft.append(name, pa.Table.from_pylist(table))
    return storage


def steps(vertex, kind, arrow):
    """Each edge at a vertex, and its other end. A self-loop comes once."""
    for edge in LINKS if kind == "LINK" else PLACES:
        source, target = edge["ends"]
        if source is vertex and arrow != "<":
            yield edge, target
        elif target is vertex and arrow != ">":
            yield edge, source


def trails(vertex, kind, arrow, lengths, used):
    """The ways of these lengths from a vertex that take no edge twice."""
    if 0 in lengths:
        yield [], vertex
    for edge, other in steps(vertex, kind, arrow) if max(lengths) else ():
        if not any(edge is each for each in used):
            for rest, end in trails(other, kind, arrow, [n - 1 for n in lengths], [*used, edge]):
                yield [edge, *rest], end


def value(row, name):
    return row[name] and row[name][NUMBER[row[name]["kind"]]]


def compared(a, b, sign):
    if a is None or b is None:
        return None
    return {"<": a < b, ">=": a >= b, "=": a == b, "<>": a != b}[sign]


def nulls_last(number):
    return (number is None, number or 0)


class RandomQuery:
    """The text of a query so far, its variables with their labels, and its rows."""

    def __init__(self, seed):
        self.choices, self.names = random.Random(seed), (f"x{n}" for n in count())
        self.text, self.scope, self.rows = "", {}, [{}]
        self.match(is_optional=False)
        for _ in range(self.choices.randint(0, 3)):
            if len(self.rows) < 300:
                self.choices.choice([self.match, self.match, self.cut, self.project])()
        self.finish()

    def term(self):
        name = self.choices.choice(list(self.scope))
        key = NUMBER[self.scope[name]]
        text = f"{name}.{key}"
        roundabout = [
            f"[0, {text}][1]",
            f"{{a: {text}}}.a",
            f"coalesce({text})",
            f"CASE WHEN {text} >= 0 AND true THEN {text} END",
            f"reduce(s = 0, z IN [1] | s + {text})",
        ]
        return self.choices.choice([text] * 12 + roundabout), lambda row: value(row, name)

    def vertex(self):
        return self.choices.choice(
            [n for n, kind in self.scope.items() if kind in ("Node", "Item")]
        )

    def condition(self, depth=0):
        """A condition's text, and its value on a row in Cypher's three-valued logic."""
        (left, of_left), (right, of_right) = self.term(), self.term()
        sign, limit = self.choices.choice(["<", ">=", "=", "<>"]), self.choices.randint(0, 4)
        a, b = self.vertex(), self.vertex()
        kind = "LINK" if self.scope[a] == "Node" else "MAPS_TO"

        def degree(row):
            return sum((e[NUMBER[kind]] or 0) > 1 for e, _ in steps(row[a], kind, ">"))

        edges = f"({a})-[y:{kind}]->() WHERE y.{NUMBER[kind]} > 1"
        simple = [
            (f"{left} {sign} {limit}", lambda r: compared(of_left(r), limit, sign)),
            (f"{left} {sign} {right}", lambda r: compared(of_left(r), of_right(r), sign)),
            (f"{left} IS NOT NULL", lambda r: of_left(r) is not None),
            (f"{left} IN [1, 3]", lambda r: None if of_left(r) is None else of_left(r) in (1, 3)),
            (f"{a} <> {b}", lambda r: r[a] and r[b] and r[a] is not r[b]),
            (f"NOT ({a})-[:{kind}]->()", lambda r: r[a] and not any(steps(r[a], kind, ">"))),
            (f"EXISTS {{ {edges} }}", lambda r: degree(r) > 0),
            (f"COUNT {{ {edges} }} {sign} 1", lambda r: compared(degree(r), 1, sign)),
        ]
        if depth or self.choices.random() < 0.6:
            return self.choices.choice(simple)
        (p, of_p), (q, of_q) = self.condition(1), self.condition(1)
        rank = [False, None, True].index
        return self.choices.choice(
            [
                (f"NOT ({p})", lambda r: None if of_p(r) is None else not of_p(r)),
                (f"{p} AND {q}", lambda r: min(of_p(r), of_q(r), key=rank)),
                (f"{p} OR {q}", lambda r: max(of_p(r), of_q(r), key=rank)),
            ]
        )

    def where(self):
        if self.choices.random() < 0.5:
            return lambda row: True
        text, test = self.condition()
        self.text += f" WHERE {text}"
        return test

    def match(self, is_optional=None):
        is_optional = self.choices.random() < 0.4 if is_optional is None else is_optional
        before = dict(self.scope)
        self.text += " OPTIONAL" * is_optional + " MATCH "
        here = self.vertex() if before else next(self.names)
        # Each match is the number of the row that it extends, the new row, and its edges.
        if before:
            self.text += f"({here})"
            found = [(n, row, []) for n, row in enumerate(self.rows) if row[here]]
        else:
            self.scope[here] = kind = self.choices.choice(["Node", "Node", "Item"])
            self.text += f"({here}:{kind})"
            found = [(0, {here: vertex}, []) for vertex in (NODES if kind == "Node" else ITEMS)]
        own = [here]
        for _ in range(self.choices.choice([1, 1, 2, 2, 3])):
            if len(own) > 1 and self.choices.random() < 0.2:
                own.append(self.choices.choice(own))
                self.text += f", ({own[-1]})"
            there, found = self.hop(own[-1], found)
            own.append(there)
        test, matches = self.where(), defaultdict(list)
        for number, row, _ in found:
            matches[number] += [row] if test(row) else []
        nulls = dict.fromkeys(self.scope)
        self.rows = [
            match
            for number, row in enumerate(self.rows)
            for match in matches[number] or [nulls | row] * is_optional
        ]

    def hop(self, here, found):
        choose, edge, there = self.choices.choice, next(self.names), next(self.names)
        kind, arrow, label, lengths, inside = "LINK", choose("<>-"), "Node", [1], ""
        if self.scope[here] == "Item":
            kind, arrow = "MAPS_TO", choose(">-")
        elif self.choices.random() < 0.25:
            kind, arrow, label = "MAPS_TO", choose("<-"), "Item"
        elif self.choices.random() < 0.25:
            inside, lengths = choose([("*1..2", [1, 2]), ("*0..1", [0, 1]), ("*2", [2])])
        known = [n for n, each in self.scope.items() if each == label]
        is_known = bool(known) and self.choices.random() < 0.15
        there = choose(known) if is_known else there
        term, of_term = self.term()
        is_equal = self.choices.random() < 0.1
        is_named = not inside and self.choices.random() < 0.6
        is_strong, is_busy = (self.choices.random() < 0.1 for _ in "ab")
        target = there + f":{label}" * choose([0, 1]) + f" {{hits: {term}}}" * is_equal
        target += f" WHERE {there}.hits > 0" * is_busy
        inside += f" WHERE {edge}.{NUMBER[kind]} > 0" * is_strong
        brackets = f"[{edge * (is_named or is_strong)}:{kind}{inside}]"
        self.text += f"{'<' * (arrow == '<')}-{brackets}-{'>' * (arrow == '>')}({target})"
        self.scope |= {there: label} | ({edge: kind} if is_named else {})
        return there, [
            (number, row | {there: end} | ({edge: way[0]} if is_named else {}), used + way)
            for number, row, used in found
            for way, end in trails(row[here], kind, arrow, lengths, used)
            if not is_known or end is row[there]
            if not is_strong or all(each[NUMBER[kind]] for each in way)
            if not is_busy or end["hits"]
            if not is_equal or compared(end["hits"], of_term(row), "=")
        ]

    def project(self):
        kept = {self.vertex(), *self.choices.sample(list(self.scope), 1)}
        self.scope = {name: kind for name, kind in self.scope.items() if name in kept}
        self.rows = [{name: row[name] for name in self.scope} for row in self.rows]
        is_distinct = self.choices.random() < 0.5
        self.text += f" WITH {'DISTINCT ' * is_distinct}{', '.join(self.scope)}"
        if is_distinct:
            self.rows = list({tuple(map(id, row.values())): row for row in self.rows}.values())
        self.rows = list(filter(self.where(), self.rows))

    def cut(self):
        """Sort by a value that may not be kept, and keep some rows of one vertex."""
        name, (term, of_term) = self.vertex(), self.term()
        skip, limit = self.choices.choice([0, 0, 2]), self.choices.randint(1, 9)
        is_descending = self.choices.random() < 0.5
        self.text += f" WITH {name} ORDER BY {term}{' DESC' * is_descending}, {name}.id"
        self.text += f" SKIP {skip}" * bool(skip) + f" LIMIT {limit}"
        self.rows.sort(key=lambda row: (not row[name], row[name] and row[name]["id"]))
        self.rows.sort(key=lambda row: nulls_last(of_term(row)), reverse=is_descending)
        self.scope = {name: self.scope[name]}
        self.rows = [{name: row[name]} for row in self.rows[skip : skip + limit]]
        self.rows = list(filter(self.where(), self.rows))

    def finish(self):
        (key, of_key), (term, of_term), name = self.term(), self.term(), self.vertex()
        pairs = [(of_key(row), of_term(row)) for row in self.rows]
        groups = defaultdict(list)
        for group, number in pairs:
            groups[group] += [] if number is None else [number]
        vertices = [id(row[name]) for row in self.rows if row[name]]
        returned, self.expected = self.choices.choice(
            [
                ("count(*)", [(len(pairs),)]),
                (f"count({name})", [(len(vertices),)]),
                (f"count(DISTINCT {name})", [(len(set(vertices)),)]),
                (f"{key} AS k, {term} AS v", pairs),
                (f"DISTINCT {key} AS k, {term} AS v", list(set(pairs))),
                (
                    f"{key} AS k, 2 IN collect({term}) OR max({term}) IS NULL, "
                    f"{{n: count({term})}}.n + 1",
                    [(k, 2 in v or not v, len(v) + 1) for k, v in groups.items()],
                ),
                (f"{key} AS k, count(*)", list(Counter(group for group, _ in pairs).items())),
                (
                    f"{key} AS k, count({term}), sum({term}), min({term})",
                    [(k, len(v), sum(v), min(v, default=None)) for k, v in groups.items()],
                ),
            ]
        )
        if self.choices.random() < 0.15:
            other, by_vertex = self.vertex(), defaultdict(list)
            for row in self.rows:
                by_vertex[id(row[name])].append(row)
            self.text += f" WITH {name}, count({other}) AS n"
            returned = f"{name}.id, n"
            self.expected = [
                (own[0][name] and own[0][name]["id"], sum(bool(row[other]) for row in own))
                for own in by_vertex.values()
            ]
        self.text += f" RETURN {returned}"


def test_random_queries_agree_with_brute_force(storage):
    queries, refusals = [RandomQuery(seed) for seed in range(1500)], []
    for query in queries:
        try:
            assert Counter(rows(storage, query.text)) == Counter(query.expected), query.text
        except StoreError as error:
            refusals.append(str(error))
    assert len(refusals) < 15
    assert all("may be null after a *0" in each for each in refusals)
    assert sum(len(query.expected) > 1 for query in queries) > 300
