"""Mends or refuses the queries that ArcadeDB is known to answer wrongly.

Nearly all of these are shortcuts of its planner that overlook a part of the query. A mend adds a
clause or a condition that changes no answer, and so keeps the planner from the shortcut. The
random queries of the tests find such cases, and show when a mend is no longer needed.
"""

from collections.abc import Iterator
from itertools import pairwise

from graphsom_storage.cypher import Query
from graphsom_storage.guard import SEARCHES, refusal

Changes = Iterator[tuple[int, str]]
_AGGREGATES = set(
    "COUNT SUM AVG MIN MAX COLLECT STDEV STDEVP PERCENTILECONT PERCENTILEDISC".split()
)
_PREDICATES = {"AND", "OR", "XOR", "NOT", "IN", "IS", "STARTS", "ENDS", "CONTAINS"}
_DIRECTIONS = ("ASC", "ASCENDING", "DESC", "DESCENDING")


def corrected(query: Query) -> Query:
    """The same question in a form that ArcadeDB gets right."""
    _refuse_conditions_after_searches(query)
    _refuse_nulls_within_patterns(query)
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


def _keep_edges(query: Query) -> Changes:
    """It would take an edge for null that is used only in an ORDER BY, a pattern or a subquery."""
    spans = [range(n, query.clauses[n]) for n in query.keywords("ORDER", "MATCH", "CALL")]
    for bracket in filter(query.is_edge, query.find("[")):
        name, inside = query[bracket + 1].name, range(bracket, query.closing[bracket])
        is_used = any(query[n].name == name and n not in inside for span in spans for n in span)
        if name and is_used and not {"*", "WHERE"} & set(map(query.at, inside)):
            yield inside.stop, f" WHERE {query[bracket + 1].text} IS NOT NULL]"


def _aggregate_first(query: Query) -> Changes:
    """It would miss an aggregate under ``.key``, ``AND``, ``IN`` and the like, or in ORDER BY."""
    columns: dict[tuple[str, ...], str] = {}
    for start in query.keywords("RETURN", "WITH", "ORDER"):
        items = {item: _aggregates(query, *item) for item in query.items(start)}
        keys = {
            query[n].name for (a, b), calls in items.items() for n in range(a, b + 1) if not calls
        }
        for (first, last), calls in (item for item in items.items() if item[1]):
            last -= 2 if query.at(last - 1) == "AS" else query.at(last) in _DIRECTIONS
            words = tuple(map(query.at, range(first, last + 1)))
            if query.at(start) != "ORDER":
                columns[words] = _around_aggregates(query, range(first, last + 1), calls, keys)
            elif words not in columns:
                raise refusal(
                    "ORDER BY has an aggregate that is not among the columns; list it too, as in "
                    "RETURN n.id, max(e.error) AS worst ORDER BY worst"
                )
            yield from (dict.fromkeys(range(first, last + 1), "") | {first: columns[words]}).items()


def _aggregates(query: Query, first: int, last: int) -> list[range]:
    """The calls of aggregates in an expression, but for those of its subqueries."""
    inner = [
        range(n, query.clauses[n]) for n in query.keywords("RETURN", "WITH", "ORDER") if n > first
    ]
    calls = [n for n in range(first, last) if query.at(n) in _AGGREGATES and query.at(n + 1) == "("]
    return [range(n, query.closing[n + 1] + 1) for n in calls if not any(n in s for s in inner)]


def _around_aggregates(query: Query, span: range, calls: list[range], keys: set[str]) -> str:
    """An expression as a list comprehension over its aggregates, unless it is only arithmetic."""
    outside = [index for index in span if not any(index in call for call in calls)]
    if all(query[n].kind != "sign" or query.at(n) in "+-*/%^()," for n in outside) and not (
        {*map(query.at, outside)} & _PREDICATES
    ):
        return query.written(span[0], span[-1])
    keys = keys | {query[index - 1].name for index in outside if query.at(index) == "IN"}
    for index in outside:
        is_variable = (
            query[index].name and query.at(index - 1) != "." and query.at(index + 3) != "("
        )
        if is_variable and query.at(index + 1) in (".", "{") and query[index].name not in keys:
            raise refusal(
                f"{query[index].name} stands beside an aggregate; list it as a column too"
            )
    part = Query(query.written(span[0], span[-1]), query.parameters)
    changes = {index - span[0]: "" for call in calls for index in call}
    changes |= {call[0] - span[0]: f"_all[{number}]" for number, call in enumerate(calls)}
    aggregates = ", ".join(query.written(call[0], call[-1]) for call in calls)
    return f"[_all IN [[{aggregates}]] | {part.edited(changes)}][0]"


_MENDS = (_cut_before_filtering, _count_by_rows, _show_variables, _keep_edges, _aggregate_first)


def _refuse_conditions_after_searches(query: Query) -> None:
    for start in query.keywords("MATCH"):
        for search in (n for n in query.find(*SEARCHES) if start < n < query.clauses[start]):
            stars = (n for n in query.find("*") if query[query[n].parent].parent == search + 1)
            if any(query[n + 1].kind == "number" and query.at(n + 1) not in "01" for n in stars):
                raise refusal("shortestPath takes no least length above 1; write *..n or *")
            names = {query[n].name for n in query.variables(start) if query.at(n - 1) == "["}
            names |= {query[search - 2].name} if query.at(search - 1) == "=" else set()
            if any(
                query[n].name in names and query.at(n - 2) != "LENGTH" for n in query.where(start)
            ):
                raise refusal(
                    "a WHERE after shortestPath would only drop "
                    "paths, and not steer the search; put the condition into the pattern, as in "
                    "shortestPath((a)-[r:LINK* WHERE r.count >= 2 AND endNode(r).hits > 0]->(b)), "
                    "or to drop paths, write WITH * WHERE"
                )


def _refuse_nulls_within_patterns(query: Query) -> None:
    """After an arrow, it lets a variable that is null match any vertex."""
    for start in (n for n in query.keywords("MATCH") if query.at(n - 1) == "OPTIONAL"):
        earlier = {token.name for token in query.tokens[:start]}
        optional = {query[index].name for index in query.variables(start)} - earlier
        end = min((n for n in query.keywords("UNION") if n > start), default=len(query.tokens))
        for index in range(query.where(start).stop or query.clauses[start], end):
            before = query.at(index - 3) + query.at(index - 2) + query.at(index - 1)
            if (name := query[index].name) in optional and before in ("]-(", "--(", "->("):
                raise refusal(
                    f"{name} is null where its OPTIONAL MATCH finds "
                    f"nothing, and would then match any vertex; start the pattern with ({name}), "
                    f"or write (other) there, and WHERE other = {name}"
                )
