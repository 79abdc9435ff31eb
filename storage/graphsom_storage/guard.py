"""Lets through only Cypher that reads the graph, and that can come to an end.

A read-only database still runs ``LOAD CSV`` and procedures that open files, so the text is checked
before any engine sees it.
"""

from graphsom_storage.cypher import Query
from graphsom_storage.errors import StoreError
from graphsom_storage.schema import LOOPING

SEARCHES = ("SHORTESTPATH", "ALLSHORTESTPATHS")
_READING = {"MATCH", "OPTIONAL", "WITH", "UNWIND", "RETURN", "CALL"}
_CHANGING = {"CREATE", "INSERT", "MERGE", "SET", "REMOVE", "DELETE", "DETACH", "FOREACH"}
# A server lets these follow another clause, or start a subquery.
_SERVER_COMMANDS = {"SHOW", "TERMINATE", "USE"}
_AFTER_A_VARIABLE = {
    *_READING,
    *"AS AND OR XOR IN IS STARTS ENDS CONTAINS WHEN THEN ELSE END".split(),
    *"WHERE ORDER ASC ASCENDING DESC DESCENDING SKIP LIMIT UNION".split(),
}
_PROCEDURES = ("db.labels", "db.relationshipTypes", "db.propertyKeys")
# Plug-ins put functions that open files or run Cypher in namespaces of their own.
_FUNCTION_NAMESPACES = "date datetime duration localdatetime localtime point time vector".split()


def check_reads_only(query: Query) -> None:
    """Raise `StoreError`, with the reason, for a query that will not be run."""
    if not query.tokens:
        raise StoreError("the query is empty")
    if query.find(";"):
        raise StoreError("a query is one statement; run the others separately")
    for index, token in enumerate(query.tokens):
        is_property = query.at(index - 1) == "." and query[index - 2].kind != "number"
        if token.name and not is_property and (reason := _danger(query, index)):
            raise refusal(reason)
    if (first := query.at(query.at(0) in ("EXPLAIN", "PROFILE"))) not in _READING:
        raise StoreError(
            f"a query starts with MATCH, OPTIONAL MATCH, WITH, UNWIND or RETURN, not {first!r}"
        )
    if len(set(headings := query.headings())) < len(headings):
        raise StoreError("two columns of the result have the same name; rename one with AS")
    for star in query.find("*"):
        if _is_unbounded(query, star):
            raise refusal(
                f"the * at character {query[star].start + 1} "
                "has no upper bound, and a map has too many paths to list; "
                "write a bound, as in *1..3, or ask for shortestPath((a)-[:LINK*]->(b))"
            )


def refusal(reason: str) -> StoreError:
    """The error for a query that is valid Cypher, and yet is not run."""
    return StoreError(f"the query is refused because {reason}")


def _danger(query: Query, index: int) -> str | None:
    """What the word at this index could do besides reading the graph."""
    word, following = query.at(index), query.at(index + 1)
    name, end = query[index].name, index + 1
    while query.at(end) == ".":
        name, end = f"{name}.{query[end + 1].name}", end + 2
    if query.at(index - 1) == "CALL" and query.at(index - 2) != ".":
        is_unknown = name.lower() not in map(str.lower, _PROCEDURES)
    else:
        is_call = "." in name and query.at(end) == "("
        is_unknown = is_call and name.split(".")[0].lower() not in _FUNCTION_NAMESPACES
    if is_unknown:
        return (
            f"{name} might change the graph or open files; "
            f"the procedures allowed are {', '.join(_PROCEDURES)}"
        )
    if following in (":", ",", ".", ")", ""):
        return None  # No clause goes on so: the word is a key or a variable.
    if word in _CHANGING and query.at(index - 1) != "AS":
        return (
            f"{word} would change the graph, which must stay equal to the saved maps; "
            "only saving and deleting maps change it"
        )
    if word == "LOAD" and following == "CSV":
        return "LOAD CSV opens files; a query only reads the graph"
    if word in _SERVER_COMMANDS and query[index + 1].name and following not in _AFTER_A_VARIABLE:
        return f"{word} reaches beyond the graph, to the server"
    return None


def _is_unbounded(query: Query, star: int) -> bool:
    """Whether this is the star of ``-[:LINK*]-``, outside a search for shortest paths."""
    bracket = query[star].parent
    before = [query[index].name.upper() for index in range(bracket + 1, star)]
    if not query.is_edge(bracket) or "WHERE" in before:
        return False
    last = star
    while query.at(last + 1) == ".." or query[last + 1].kind == "number":
        last += 1
    has_types = query.at(bracket + 1) == ":" or query.at(bracket + 2) == ":"
    is_search = query.at(query[bracket].parent - 1) in SEARCHES or query.find("SHORTEST")
    can_loop = bool(LOOPING.intersection(before)) or not has_types
    return can_loop and query[last].kind != "number" and not is_search
