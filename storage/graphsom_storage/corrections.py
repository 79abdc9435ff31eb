"""Rewrites the queries that ArcadeDB is known to answer wrongly.

Nearly all of these are shortcuts of its planner that overlook a part of the query. A mend adds a
clause or a condition that changes no answer, and so keeps the planner from the shortcut. The
random queries of the tests find such cases, and show when a mend is no longer needed.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from graphsom_storage.cypher import Query
from graphsom_storage.guard import refusal
from graphsom_storage.refusals import refuse_known_wrong

Changes = Iterator[tuple[int, str]]
_PREDICATES = {"AND", "OR", "XOR", "NOT", "IN", "IS", "STARTS", "ENDS", "CONTAINS"}
_DIRECTIONS = ("ASC", "ASCENDING", "DESC", "DESCENDING")


def corrected(query: Query) -> Query:
    """The same question in a form that ArcadeDB gets right."""
    refuse_known_wrong(query)
    for mend in _MENDS:
        if changes := dict(mend(query)):
            query = Query(query.edited(changes), query.parameters)
    return query


def _cut_before_filtering(query: Query) -> Changes:
    """In ``WITH … LIMIT n WHERE …`` it would filter first."""
    for start in query.keywords("SKIP", "OFFSET", "LIMIT"):
        if where := query.where(start):
            yield where.start - 1, "WITH * WHERE"


def _count_by_rows(query: Query) -> Changes:
    """It would count a vertex's edges whatever ``WHERE`` stands in them, and ``(a)-->(a)`` too."""
    for start in query.keywords("MATCH"):
        names = [query[index].name for index in query.variables(start)]
        has_where = any(start < index < query.clauses[start] for index in query.find("WHERE"))
        end = query.where(start).stop or query.clauses[start]
        if (has_where or len(set(names)) < len(names)) and query.at(end) in ("RETURN", "WITH"):
            yield end, f"WITH * {query.at(end)}"


def _show_variables(query: Query) -> Changes:
    """It would test a condition too early whose variable is in a subscript, CASE or the like."""
    for start in query.keywords("MATCH"):
        names, where = (
            {query[n].name: query[n].text for n in query.variables(start)},
            query.where(start),
        )
        top = [index for index in where if query[index].parent == query[start].parent]
        is_conjunction = not {"OR", "XOR", "CASE"} & set(map(query.at, top))
        cuts = [index for index in top if query.at(index) == "AND" and is_conjunction]
        for before, after in pairwise([where.start - 1, *cuts, where.stop] if where else []):
            used = {names.get(query[index].name) for index in range(before + 1, after)} - {None}
            if used and after - before > 6:  # Longer than `a.id = 0`.
                yield before, f"{query[before].text} ("
                never = "".join(f" OR {name} <> {name}" for name in sorted(map(str, used)))
                yield after - 1, f"{query[after - 1].text}{never})"


def _guard_edges(query: Query) -> Changes:
    """It would take an edge for null that is used only in an ORDER BY, a pattern or a subquery.

    And after an arrow, it would let a variable that is null match any vertex.
    """
    spans = [range(n, query.clauses[n]) for n in query.keywords("ORDER", "MATCH", "CALL")]
    for _, bracket, right, arrow in query.hops():
        dash, vertex = right - 1 - (">" in arrow), right + 1
        inside = range(bracket, dash - 1) if bracket >= 0 else range(0)
        where, name, tested = query.within(bracket, "WHERE"), query[bracket + 1].name, []
        if inside and name and not where and "*" not in map(query.at, inside):
            uses = (n for span in spans for n in span if n not in inside)
            tested += [query[bracket + 1].text] * any(query[n].name == name for n in uses)
        tested += [query[vertex].text] * query.scope(vertex).get(query[vertex].name, False)
        if condition := " AND ".join(f"{each} IS NOT NULL" for each in tested):
            if where:
                yield from ((where[0], f"WHERE {condition} AND ("), (dash - 1, ")]"))
            else:
                yield dash - 1, f" WHERE {condition}]" if inside else f"-[WHERE {condition}]"


def _return_star_alone(query: Query) -> Changes:
    """It would drop what a ``RETURN`` lists after its ``*``."""
    for start in filter(query.has_star, query.keywords("RETURN")):
        for _, last in list(query.items(start))[-1:]:
            yield from ((start, "WITH"), (last, f"{query[last].text} RETURN *"))


def _aggregate_first(query: Query) -> Changes:
    """It would miss an aggregate under ``.key``, ``AND``, ``IN`` and the like, or in ORDER BY."""
    columns: dict[tuple[str, ...], str] = {}
    for start in query.keywords("RETURN", "WITH", "ORDER"):
        items = {item: query.aggregates(*item) for item in query.items(start)}
        keys = {
            re.split(r"(?i)\sAS\s", query.written(*item))[0].strip()
            for item in items
            if not items[item]
        }
        for (first, last), calls in (item for item in items.items() if item[1]):
            last -= 2 if query.at(last - 1) == "AS" else query.at(last) in _DIRECTIONS
            span = range(first, last + 1)
            words = tuple(query.at(n) if query.at(n + 1) == "(" else query[n].text for n in span)
            if query.at(start) != "ORDER":
                columns[words] = _around_aggregates(query, span, calls, keys)
            elif words not in columns:
                raise refusal(
                    "ORDER BY has an aggregate that is not among the columns; list it too, as in "
                    "RETURN n.id, max(e.error) AS worst ORDER BY worst"
                )
            yield from (dict.fromkeys(span, "") | {first: columns[words]}).items()


def _around_aggregates(query: Query, span: range, calls: list[range], keys: set[str]) -> str:
    """An expression as a list comprehension over its aggregates, unless it is only arithmetic."""
    outside = [index for index in span if not any(index in call for call in calls)]
    if all(query[n].kind != "sign" or query.at(n) in "+-*/%^()," for n in outside) and not (
        {*map(query.at, outside)} & _PREDICATES
    ):
        return query.written(span[0], span[-1])
    keys = keys | query.local_names(span)
    for index in outside:
        name, used = query[index].name, query.written(index, index + 2)
        has_keys = query.at(index + 1) in (".", "{") and query.at(index + 3) != "("
        if name and has_keys and query.at(index - 1) != "." and not keys & {name, used}:
            used = used if query.at(index + 1) == "." else name
            raise refusal(f"{used} stands beside an aggregate; list it as a column too")
    part = Query(query.written(span[0], span[-1]), query.parameters)
    changes = {index - span[0]: "" for call in calls for index in call}
    changes |= {call[0] - span[0]: f"_all[{number}]" for number, call in enumerate(calls)}
    aggregates = ", ".join(query.written(call[0], call[-1]) for call in calls)
    return f"[_all IN [[{aggregates}]] | {part.edited(changes)}][0]"


_MENDS = (
    _cut_before_filtering,
    _count_by_rows,
    _show_variables,
    _guard_edges,
    _return_star_alone,
    _aggregate_first,
)
