"""Refuses the queries that ArcadeDB answers wrongly and that no rewriting can mend.

Each refusal shows a form of the question that it gets right.
"""

from graphsom_storage.cypher import COMPARISONS, Query
from graphsom_storage.guard import SEARCHES, refusal

_LITERALS = ("NULL", "TRUE", "FALSE", "END")


def refuse_known_wrong(query: Query) -> None:
    """Raise `StoreError` for a query of one of these kinds."""
    for match in query.keywords("MATCH"):
        for search in query.find(*SEARCHES):
            if match < search < query.clauses[match]:
                _check_search(query, match, search)
    clauses = query.keywords("MATCH", "WITH", "YIELD", outermost=True)
    for where in query.keywords("WHERE", outermost=True):
        owner = max((start for start in clauses if start < where), default=-1)
        if query.at(owner) == "WITH":
            _check_variables(query, owner, where)
    for _, edge, right, _ in query.hops():
        # At the end of a path with no edge, it would let a variable that is null match any vertex.
        may_be_empty = any(query.at(star + 1) == "0" for star in query.within(edge, "*"))
        if may_be_empty and query.scope(right + 1).get(name := query[right + 1].name):
            raise refusal(f"{name} may be null after a *0; write {name} first in the pattern")
        if query.at(query[edge].parent - 1) not in SEARCHES:
            _check_edge_condition(query, edge)
    if any(query.at(n + 2) == "DISTINCT" for n in query.find("PERCENTILECONT", "PERCENTILEDISC")):
        raise refusal("a percentile would ignore DISTINCT; write WITH DISTINCT before it")


def _check_search(query: Query, match: int, search: int) -> None:
    """A search for shortest paths heeds only what stands inside its pattern."""
    pattern = range(search, query.closing.get(search + 1, search))
    stars = [n for n in pattern if query.at(n) == "*"][:1]
    if any(query[n + 1].kind == "number" and query.at(n + 1) not in "01" for n in stars):
        raise refusal("shortestPath takes no least length above 1; write *..n or *")
    path = query[search - 2].name if query.at(search - 1) == "=" else None
    if any(query[n].name == path and query.at(n - 2) != "LENGTH" for n in query.where(match)):
        raise refusal(
            "a WHERE after shortestPath would only drop paths, and not steer the search; "
            "put the condition into the pattern, as in "
            "shortestPath((a)-[r:LINK* WHERE r.count >= 2 AND endNode(r).hits > 0]->(b)), "
            "or to drop paths, write WITH * WHERE"
        )
    edges = {query[n + 1].name for n in pattern if query.is_edge(n)} - {""}
    later = range(pattern.stop, len(query.tokens))
    uses = [n for n in later if query[n].name in edges and query.at(n - 1) != "."]
    bound_anew = {query[n].name for n in uses if query.at(n + 1) == "IN" or query.is_edge(n - 1)}
    for use in uses:
        if query.at(use - 1) == "IN" or query[use].name not in bound_anew:
            raise refusal(
                f"{query[use].name} is null outside its shortestPath; put a condition into "
                "the pattern, or take relationships(p)"
            )


def _check_edge_condition(query: Query, edge: int) -> None:
    """It tests an edge's own ``WHERE`` while the new vertices of its pattern may still be null."""
    for where in query.within(edge, "WHERE"):
        ends = (end for left, _, right, _ in query.hops() for end in (left, right))
        names = {query[end + 1].name for end in ends if query[end].parent == query[edge].parent}
        new = names - {"", *query.scope(edge)}
        for n in range(where, query.closing[edge]):
            if query[n].name in new and query.at(n - 1) != ".":
                raise refusal(f"{query[n].name} may be null in an edge; test it after the pattern")


def _check_variables(query: Query, projection: int, where: int) -> None:
    """In the ``WHERE`` of a ``WITH``, it would take a variable that does not exist for null."""
    condition = range(where, query.clauses[where])
    known = {*query.scope(where), *query.local_names(condition)}
    between = {query.at(n) for n in range(projection, where) if query[n].parent < 0}
    is_grouped = any(query.aggregates(*item) for item in query.items(projection))
    if not (is_grouped or between & {"DISTINCT", "SKIP", "OFFSET", "LIMIT"}):
        known |= set(query.scope(projection))
    for n in condition:
        is_operand = query.at(n + 1) in (".", "IS", *COMPARISONS) and query.at(n + 3) != "("
        is_key = query.at(n - 1) in (".", ":") or query.at(query[n].parent) == "{"
        is_variable = query[n].name and not is_key and query.at(n) not in _LITERALS
        if is_operand and is_variable and query[n].name not in known:
            raise refusal(f"there is no variable {query[n].name} after that WITH; list it there")
