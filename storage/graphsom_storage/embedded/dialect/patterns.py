"""The patterns of one ``MATCH``, in which openCypher lets no edge be used twice."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

from graphsom_storage.embedded.dialect.expressions import Expressions
from graphsom_storage.embedded.dialect.pieces import (
    Piece,
    Pieces,
    cut,
    hop_length,
    key_at,
    listed,
    written,
)
from graphsom_storage.schema import EDGES, LOOPING

#: The start of the names that the translation makes up.
HIDDEN = "~"
# Always true. The engine loses and invents rows when it filters a batch of edges and then follows
# others from there, as it has since 0.21. A quantifier makes it take the edges one by one.
_ONE_BY_ONE = "any(_zero IN [0] WHERE id({}) IS NOT NULL)"
_SEARCHES = {"SHORTESTPATH": "SHORTEST", "ALLSHORTESTPATHS": "ALL SHORTEST"}


@dataclass(frozen=True)
class Hop:
    """An arrow of a pattern: one edge, or with a ``*`` several."""

    name: str
    types: frozenset[str]
    is_one: bool
    is_directed: bool
    is_search: bool


class Match:
    """The translated ``patterns`` of a ``MATCH``, with a name for everything in them."""

    def __init__(self, scope: Expressions, pieces: Pieces) -> None:
        self._scope = scope
        self._hops: list[Hop] = []
        self._filters: list[Pieces] = []
        self.patterns = ", ".join(map(self._pattern, listed(pieces)))

    def text(self, where: Pieces) -> str:
        """The patterns, with the user's conditions and ours."""
        conditions = [self._scope.expression(each).text for each in (*self._filters, where) if each]
        conditions += [
            self._differ(first, second)
            for first, second in combinations(self._hops, 2)
            if first.types & second.types and not (first.is_search or second.is_search)
        ]
        if self._scope.n_hops > 1:
            single = (self._scope.spelled(hop.name) for hop in self._hops if hop.is_one)
            conditions += map(_ONE_BY_ONE.format, single)
        joined = " AND ".join(f"({condition})" for condition in conditions)
        return f"MATCH {self.patterns}" + f" WHERE {joined}" * bool(joined)

    @property
    def either_way(self) -> list[Hop]:
        """The arrows without a direction, along which the engine finds each self-loop twice."""
        return [
            hop
            for hop in self._hops
            if hop.types & LOOPING and not (hop.is_directed or hop.is_search)
        ]

    def _pattern(self, pieces: Pieces, search: str = "") -> str:
        if key_at(pieces, 1) == "=":
            return f"{self._scope.declare(str(pieces[0].name))} = {self._pattern(pieces[2:])}"
        if key_at(pieces, 0) in _SEARCHES and len(pieces) == 2:
            return self._pattern(pieces[1].inner, _SEARCHES[pieces[0].key])
        parts, index = [], 0
        while index < len(pieces):
            piece, length = pieces[index], hop_length(pieces, index)
            if length and index:
                parts.append(self._arrow(pieces[index - 1 : index + length + 1], search))
            elif piece.key == "(" and key_at(piece.inner, 0) != "(":
                parts.append(self._vertex(piece))
            else:
                parts.append(piece.gap + piece.text)
            index += length or 1
        return "".join(parts)

    def _vertex(self, group: Piece) -> str:
        name, rest = self._named(group.inner, group.start)
        has_one_label = key_at(rest, 0) == ":" and key_at(rest, 2) in ("", "{")
        if has_one_label and name in self._scope.variables:
            # On a variable that is bound already, the engine takes a label for one more choice.
            self._filters.append(group.inner[:3])
            rest = rest[2:]
        return f"({self._scope.declare(name)}{self._constraints(rest)})"

    def _arrow(self, between: Pieces, search: str) -> str:
        left, *pieces, right = between
        inner = next((piece.inner for piece in pieces if piece.key == "["), ())
        name, rest = self._named(inner, pieces[0].start)
        types, bounds = cut(rest, "*")
        is_one = len(types) == len(rest)
        has_mode = bool(bounds) and bounds[0].kind == "word"
        text = self._scope.declare(name, "unknown" if is_one else "hops") + self._constraints(types)
        if not is_one:
            text += f"* {'' if has_mode else search or 'TRAIL'} {self._constraints(bounds)}"
        back, forth = pieces[0].key == "<", pieces[-1].key in ("->", ">")
        if is_one and back != forth:
            ends = [
                _name(end.inner, end.start) for end in ((right, left) if back else (left, right))
            ]
            self._scope.ends[name] = dict(zip(("startnode", "endnode"), ends, strict=True))
        labels = {piece.name.upper() for piece in types if piece.name} or {e.label for e in EDGES}
        self._hops.append(
            Hop(name, frozenset(labels), is_one, back != forth, has_mode or bool(search))
        )
        return f"{'<' * back}-[{text}]-{'>' * forth}"

    def _named(self, inner: Pieces, place: int) -> tuple[str, Pieces]:
        """The variable of a vertex or an arrow, and what follows it up to any ``WHERE``."""
        inner, condition = cut(inner, "WHERE")
        self._filters.append(condition)
        return _name(inner, place), inner[bool(inner and inner[0].name) :]

    def _constraints(self, pieces: Pieces) -> str:
        if key_at(pieces, len(pieces) - 1) != "{":
            return written(pieces)
        return f"{written(pieces[:-1])} {self._scope.expression(pieces[-1:]).text}"

    def _differ(self, first: Hop, second: Hop) -> str:
        first, second = sorted((first, second), key=lambda hop: hop.is_one)
        one, other = (
            ("id({})" if hop.is_one else "properties(rels({}), '_id')").format(
                self._scope.spelled(hop.name)
            )
            for hop in (first, second)
        )
        if first.is_one:
            return f"{one} <> {other}"
        return f"NOT {'list_contains' if second.is_one else 'list_has_any'}({one}, {other})"


def _name(inner: Pieces, place: int) -> str:
    """The variable with which a vertex or an arrow starts, or one made from its place."""
    has_one = inner and inner[0].key != "WHERE"
    return (has_one and inner[0].name) or f"{HIDDEN}{place}"
