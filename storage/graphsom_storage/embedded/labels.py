"""Spells out the labels that a query's edges imply.

In ``(a)-[:LINK]->(b)`` the engine lets ``b`` be any kind of vertex when it settles types. Since
the ids of items are text, ``b.id`` would be text too, and 10 would sort before 9.
"""

from __future__ import annotations

import re

from graphsom_storage.cypher import Query
from graphsom_storage.schema import EDGES, NODE

# Over an outline of the query, in which a token is one character and a name is "w".
_VERTEX = r"\((?P<{0}_variable>w?)(?P<{0}_label>:[w:|]+)?(?:\{{[^{{}}]*\}})?\)"
_HOP = re.compile(
    "(?="
    + _VERTEX.format("left")
    + r"(?P<back><?)-(?:\[w?(?::(?P<type>w)(?![|:]))?(?P<rest>(?:[^\[\]]|\[[^\[\]]*\])*)\])?-"
    + "(?P<forth>>?)"
    + _VERTEX.format("right")
    + ")"
)
_SOURCES = {edge.label: edge.source.vertex.label for edge in EDGES}


def with_labels(query: Query) -> Query:
    """The same query, with a label on each new variable whose edge allows just one."""
    outline = "".join(
        token.text if token.kind == "sign" else "w" if token.name else "0" for token in query.tokens
    )
    implied = {
        hop.start(f"{side}_variable"): label
        for hop in _HOP.finditer(outline)
        for side, other in (("left", "right"), ("right", "left"))
        if hop[f"{side}_variable"]
        and not hop[f"{side}_label"]
        and (label := _implied(query, hop, side, other))
    }
    text = query.text
    for index, label in sorted(implied.items(), reverse=True):
        if _is_new(query, index):
            end = query.tokens[index].start + len(query.tokens[index].text)
            text = f"{text[:end]}:{label}{text[end:]}"
    return Query.checked(text, query.parameters)


def _implied(query: Query, hop: re.Match[str], side: str, other: str) -> str | None:
    source = _SOURCES.get(query.at(hop.start("type"))) if hop["type"] else None
    if source == NODE.label:
        return source
    if "*" in (hop["rest"] or ""):
        return None
    arrives = {"left": hop["back"], "right": hop["forth"]}
    if arrives[other]:
        return source
    # Every edge ends at a node, so one that touches another kind of vertex starts there.
    other_label = query.at(hop.end(f"{other}_label") - 1) if hop[f"{other}_label"] == ":w" else None
    return NODE.label if arrives[side] or other_label not in (None, NODE.label.upper()) else None


def _is_new(query: Query, index: int) -> bool:
    """Whether a variable is bound here. On a bound one, a label would widen it."""
    for earlier in reversed(range(index)):
        if query.at(earlier) == "UNION":
            break
        if query.at(earlier) == query.at(index) and query.at(earlier - 1) not in (".", ":"):
            return False
    return True
