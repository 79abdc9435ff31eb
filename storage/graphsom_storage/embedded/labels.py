"""Spells out the labels that a query's edges imply.

In ``(a)-[:LINK]->(b)`` the engine lets ``b`` be any kind of vertex when it settles types. Since
the ids of items are text, ``b.id`` would be text too, and 10 would sort before 9.
"""

from __future__ import annotations

import re

from graphsom_storage.cypher import Query, Token
from graphsom_storage.schema import EDGES, VERTICES

# Over an outline of the query, in which a token is one character: a name "w", and WHERE "W".
_VERTEX = (
    r"\((?P<{0}_variable>w?)(?P<{0}_label>:w(?:[:|]+w)*)?(?:\{{[^{{}}]*\}})?"
    r"(?:W(?:[^()]|\([^()]*\))*)?\)"
)
_HOP = re.compile(
    "(?="
    + _VERTEX.format("left")
    + r"(?P<back><?)-(?:\[w?(?::(?P<type>w)(?![|:]))?(?P<rest>(?:[^\[\]]|\[[^\[\]]*\])*)\])?-"
    + "(?P<forth>>?)"
    + _VERTEX.format("right")
    + ")"
)


def with_labels(query: Query) -> Query:
    """The same query, with a label on each new vertex whose edge allows only some kinds."""
    outline = "".join(map(_outlined, query.tokens))
    implied = {
        hop.end(f"{side}_variable") - 1: label
        for hop in _HOP.finditer(outline)
        for side, other in (("left", "right"), ("right", "left"))
        if not hop[f"{side}_label"] and (label := _implied(query, hop, side, other))
    }
    text = query.text
    for index, label in sorted(implied.items(), reverse=True):
        if query.at(index) == "(" or _is_new(query, index):
            end = query.tokens[index].start + len(query.tokens[index].text)
            text = f"{text[:end]}:{label}{text[end:]}"
    return Query.checked(text, query.parameters)


def _outlined(token: Token) -> str:
    if token.text.upper() == "WHERE":
        return "W"
    return token.text if token.kind == "sign" else "w" if token.name else "0"


def _implied(query: Query, hop: re.Match[str], side: str, other: str) -> str | None:
    type_name = query.at(hop.start("type")) if hop["type"] else None
    edges = [edge for edge in EDGES if type_name in (None, edge.label)]
    ends = [(edge.source.vertex.label, edge.target.vertex.label) for edge in edges]
    if "*" in (hop["rest"] or ""):
        labels = {label for pair in ends for label in pair}
    else:
        arrives = {"left": hop["back"], "right": hop["forth"]}
        pairs = ends * (not arrives[side]) + [pair[::-1] for pair in ends] * (not arrives[other])
        given = query.at(hop.end(f"{other}_label") - 1) if hop[f"{other}_label"] == ":w" else None
        labels = {here for here, there in pairs if given in (None, there.upper())}
    # To the engine, several labels mean any of them. Only ids of another type need ruling out.
    kinds = {vertex.properties.get("id") for vertex in VERTICES if vertex.label in labels}
    return ":".join(sorted(labels)) if len(kinds - {None}) <= 1 else None


def _is_new(query: Query, index: int) -> bool:
    """Whether a variable is bound here. On a bound one, a label would widen it."""
    for earlier in reversed(range(index)):
        if query.at(earlier) == "UNION":
            break
        if query.at(earlier) == query.at(index) and query.at(earlier - 1) not in (".", ":"):
            return False
    return True
