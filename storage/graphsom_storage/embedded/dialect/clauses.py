"""A query clause by clause."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from graphsom_storage.cypher import Query
from graphsom_storage.embedded.dialect.expressions import Expressions
from graphsom_storage.embedded.dialect.functions import Kind, kind_of
from graphsom_storage.embedded.dialect.patterns import HIDDEN, Match
from graphsom_storage.embedded.dialect.pieces import (
    Piece,
    Pieces,
    count_hops,
    cut,
    key_at,
    listed,
    pieces_of,
    written,
)
from graphsom_storage.schema import EDGES, ELEMENTS, TYPES, VERTICES

_CLAUSES = {"OPTIONAL", "MATCH", "WITH", "UNWIND", "RETURN", "CALL", "UNION"}
_PARTS = {"WHERE", "ORDER", "SKIP", "LIMIT", "YIELD"}
# After these, and after most signs, a keyword is a variable or a part of an operator.
_BEFORE_AN_OPERAND = {"WITH", "RETURN", "UNWIND", "WHERE", "BY", "DISTINCT", "STARTS", "ENDS"}
_BEFORE_AN_OPERAND |= {"AND", "OR", "XOR", "NOT", "IN", "OPTIONAL"}


class Translation(NamedTuple):
    """A query for the engine, and the parameters that it still uses."""

    text: str
    parameters: dict[str, object]


class Clause(NamedTuple):
    """A keyword, what follows it, and its further parts by their keywords."""

    keyword: str
    body: Pieces
    parts: dict[str, Pieces]


def translate(query: Query, metadata: Mapping[str, set[str]]) -> Translation:
    """The query as the engine must be asked. ``metadata`` has the types of the user's columns."""
    types = {name: set(each) for name, each in metadata.items()}
    for element in ELEMENTS:
        owner = {getattr(element, "owner", "map"): "text"}
        for name, type_name in (owner | element.properties).items():
            types.setdefault(name, set()).add(type_name)
    translator = _Translator(query.parameters, types)
    text = " ".join(translator.clauses(pieces_of(query)))
    # What reaches the engine has passed the guard, whatever the translation made of it.
    checked = Query.checked(text, translator.sent)
    return Translation(checked.text, checked.parameters)


def headings(query: Query) -> list[str]:
    """What openCypher calls the columns that a query lists: their aliases, or else their text."""
    returned = next((each for each in _clauses(pieces_of(query)) if each.keyword == "RETURN"), None)
    if returned is None or query.at(0) in ("EXPLAIN", "PROFILE"):
        return []
    items = [_aliased(item) for item in _items(returned.body)[1] if key_at(item, 0) != "*"]
    names = [alias or written(value) for value, alias in items]
    # The engine's own n.* stands for several columns.
    return [] if any(name.endswith(".*") for name in names) else names


class _Translator(Expressions):
    def __init__(self, parameters: Mapping[str, object], types: Mapping[str, set[str]]) -> None:
        kinds = {name.lower(): {kind_of(TYPES[t]) for t in each} for name, each in types.items()}
        super().__init__(parameters, {name: k.pop() for name, k in kinds.items() if len(k) == 1})
        self._property_keys = sorted(types)
        self._has_rows, self._knows_columns = False, True
        self._count = 0

    def clauses(self, pieces: Pieces) -> Iterator[str]:
        clauses = _clauses(pieces)
        self.n_hops = count_hops(pieces)
        for clause in clauses:
            match clause.keyword:
                case "MATCH" | "OPTIONAL":
                    yield self._match(clause)
                case "WITH" | "RETURN":
                    yield self._projection(clause)
                case "UNWIND":
                    values, alias = _aliased(clause.body)
                    yield f"UNWIND {self.expression(values).as_list} AS {self.declare(alias or '')}"
                case "CALL":
                    yield self._call_clause(clause)
                    yield "RETURN *" * (clause is clauses[-1])
                case _:
                    self.variables, self.ends = {}, {}
                    yield f"{clause.keyword} {written(clause.body)}"
            self._has_rows = clause.keyword not in ("UNION", "")

    def subquery(self, pieces: Pieces) -> str:
        # The engine takes no RETURN here, and one of a single thing changes no count.
        pieces = pieces[:-2] if key_at(pieces, len(pieces) - 2) == "RETURN" else pieces
        pieces = pieces[key_at(pieces, 0) == "MATCH" :]
        patterns, where = cut(pieces, "WHERE")
        with self.inner_scope():
            return f"{{ {Match(self, patterns).text(where)} }}"

    def _hidden(self) -> str:
        self._count += 1
        return f"{HIDDEN}row{self._count}"

    def _match(self, clause: Clause) -> str:
        is_optional = clause.keyword == "OPTIONAL"
        match = Match(self, clause.body[is_optional:])
        text = "OPTIONAL " * is_optional + match.text(clause.parts.get("WHERE", ()))
        if not (match.either_way and self._knows_columns):
            return text
        # Of each self-loop's two rows one must go, and rows that were equal before must stay.
        row = self.spelled(self._hidden())
        before = f"WITH *, gen_random_uuid() AS {row} " * self._has_rows
        # An edge differs from itself by the way that it was taken, but not inside a list.
        edges = {self.spelled(hop.name) for hop in match.either_way if hop.is_one}
        names = list(map(self.spelled, self.variables))
        packed = [f"[{name}] AS {name}" if name in edges else name for name in names]
        unpacked = [f"{name}[1] AS {name}" if name in edges else name for name in names]
        packed += [row] * self._has_rows
        return f"{before}{text} WITH DISTINCT {', '.join(packed)} WITH {', '.join(unpacked)}"

    def _projection(self, clause: Clause) -> str:
        is_last = clause.keyword == "RETURN"
        distinct, items = _items(clause.body)
        columns: list[str] = []
        projected: dict[str, Kind] = {}
        for item in items:
            if key_at(item, 0) == "*":
                projected |= {n: k for n, k in sorted(self.variables.items()) if n[:1] != HIDDEN}
                known = self._knows_columns and projected
                columns += map(self.spelled, projected) if known else ["*"]
                continue
            value, alias = _aliased(item)
            term = self.expression(value)
            text = term.as_list if is_last else term.text
            columns.append(f"{text} AS {self.spelled(alias)}" if alias else text)
            if alias:
                projected[alias] = term.kind
        self.variables |= projected
        parts = {
            key: self.expression(each).text for key, each in clause.parts.items() if key != "ORDER"
        }
        text = f"{clause.keyword} {'DISTINCT ' * distinct}{', '.join(columns)}"
        if order := clause.parts.get("ORDER"):
            text += f" ORDER BY {self.expression(order[1:]).text}"
            if not is_last and "LIMIT" not in parts:  # The engine sorts only in order to cut.
                parts.setdefault("SKIP", "0")
        text += "".join(
            f" {key} {parts[key]}" for key in ("SKIP", "LIMIT", "WHERE") if key in parts
        )
        if order and not is_last:
            # Right before an aggregate the engine leaves the sorting out, even under a LIMIT.
            text += f" UNWIND [0] AS {self.spelled(self._hidden())}"
        self.variables = projected
        kept = set(projected) - {item[-1].name for item in items if len(item) > 1}
        self.ends = {e: ends for e, ends in self.ends.items() if {e, *ends.values()} <= kept}
        return text

    def _call_clause(self, clause: Clause) -> str:
        column, names = {
            "db.labels": ("label", [vertex.label for vertex in VERTICES]),
            "db.relationshiptypes": ("relationshipType", [edge.label for edge in EDGES]),
            "db.propertykeys": ("propertyKey", self._property_keys),
        }.get(written(cut(clause.body, "(")[0]).lower(), ("", []))
        if column:
            alias = _aliased(clause.parts.get("YIELD", ()))[1] or column
            text = (
                f"UNWIND {self.send(names, f'_{column}')} AS {self.declare(alias, 'text')} WITH *"
            )
        else:
            self._knows_columns = False
            yielded = clause.parts.get("YIELD", ())
            text = f"CALL {written(clause.body)}" + f" YIELD {written(yielded)}" * bool(yielded)
        where = clause.parts.get("WHERE", ())
        return text + f" WHERE {self.expression(where).text}" * bool(where)


def _clauses(pieces: Pieces) -> list[Clause]:
    """The clauses. What comes before the first, such as ``EXPLAIN``, has no keyword."""
    here: list[Piece] = []
    clauses = [Clause("", here, {})]
    for index, piece in enumerate(pieces):
        before = key_at(pieces, index - 1)
        is_operand = before in _BEFORE_AN_OPERAND or (
            index > 0 and pieces[index - 1].kind == "sign" and before != "*"
        )
        if is_operand or piece.key not in _CLAUSES | _PARTS:
            here.append(piece)
        elif piece.key in _CLAUSES:
            clauses.append(Clause(piece.key, here := [], {}))
        else:
            here = clauses[-1].parts[piece.key] = []
    return clauses


def _items(body: Pieces) -> tuple[bool, list[Pieces]]:
    """Whether a projection is ``DISTINCT``, and its items."""
    distinct = key_at(body, 0) == "DISTINCT"
    return distinct, listed(body[distinct:])


def _aliased(item: Pieces) -> tuple[Pieces, str | None]:
    """An expression, and the name that it gets or, as a variable, keeps."""
    if key_at(item, len(item) - 2) == "AS":
        return item[:-2], item[-1].name
    return item, item[0].name if len(item) == 1 else None
