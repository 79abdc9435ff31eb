"""Expressions: operands with what follows them, and the few operators that differ."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby, pairwise

import pyarrow as pa

from graphsom_storage.embedded.dialect.functions import (
    ELEMENT,
    SLICE,
    TIME_FIELDS,
    Kind,
    Term,
    as_text,
    call,
    kind_of,
)
from graphsom_storage.embedded.dialect.pieces import (
    Piece,
    Pieces,
    cut,
    has_property_of,
    hop_length,
    key_at,
    listed,
    written,
)
from graphsom_storage.embedded.types import engine_type
from graphsom_storage.schema import quoted

_PREFIXES = {"NOT", "DISTINCT", "WHEN", "WITH"}
_COMPARISONS = {"=", "<>", "<", "<=", ">", ">="}
_ARITHMETIC = {"+", "-", "*", "/", "%", "^"}
_QUANTIFIERS = {"all", "any", "none", "single"}


class Expressions(ABC):
    """Translates the expressions of one query, and knows its variables and parameters."""

    def __init__(self, parameters: Mapping[str, object], properties: Mapping[str, Kind]) -> None:
        self.sent: dict[str, object] = {}
        self.variables: dict[str, Kind] = {}
        self.n_hops = 0
        self.ends: dict[str, dict[str, str]] = {}
        self._parameters, self._properties = parameters, properties
        self._stand_ins: dict[str, str] = {}
        self._spellings: dict[str, list[str]] = {}

    @abstractmethod
    def subquery(self, pieces: Pieces) -> str:
        """A pattern or a ``MATCH`` inside an expression, in braces."""

    def spelled(self, name: str) -> str:
        """A variable for the engine, which has more keywords and ignores letter case."""
        rivals = self._spellings.setdefault(name.lower(), [])
        if name not in rivals:
            rivals.append(name)
        return quoted(name + "'" * rivals.index(name))

    def send(self, value: object, name: str) -> str:
        """A parameter for the engine, under a name that is none of its keywords."""
        self.sent[f"_{name}"] = value
        return f"$_{name}"

    def declare(self, name: str, kind: Kind = "unknown") -> str:
        """Note a variable, and return it as the engine is to read it."""
        self.variables[name] = kind
        return self.spelled(name)

    @contextmanager
    def inner_scope(self) -> Iterator[None]:
        """Forget afterwards the variables that the block declares."""
        outer = dict(self.variables), dict(self._stand_ins)
        yield
        self.variables, self._stand_ins = outer

    def expression(self, pieces: Pieces) -> Term:
        """Translate an expression, or several with commas and keywords between them."""
        terms: list[Term] = []
        index = 0
        while index < len(pieces):
            piece = pieces[index]
            follows_operand = bool(terms) and terms[-1].kind != "operator"
            is_fraction = piece.key == "." and key_at(pieces, index + 1) == "number"
            is_keyword = piece.kind == "word" and (follows_operand or piece.key in _PREFIXES)
            if is_keyword or (piece.kind == "sign" and not is_fraction):
                term, index = Term(piece.text.upper(), "operator"), index + 1
            else:
                term, index = self._suffixed(pieces, *self._operand(pieces, index))
            terms.append(term)
        terms = _by_runs(terms, _ARITHMETIC, _sum)
        terms = _by_runs(terms, {"CONTAINS"}, _containing)
        terms = _by_runs(terms, _COMPARISONS, _comparison)
        return terms[0] if len(terms) == 1 else _joined(terms)

    def _operand(self, pieces: Pieces, index: int) -> tuple[Term, int]:
        """The operand that starts here, and where it ends."""
        piece, end = pieces[index], index + 1
        if piece.key == "(" and hop_length(pieces, end):
            while length := hop_length(pieces, end):
                end += length + 1
            return Term(f"EXISTS {self.subquery(pieces[index:end])}"), end
        if piece.key in ("EXISTS", "COUNT") and key_at(pieces, end) == "{":
            return Term(f"{piece.key} {self.subquery(pieces[end].inner)}"), end + 1
        if piece.key == ".":
            return Term(f"0.{pieces[end].text}", "number"), end + 1
        if piece.name is None:
            return self._literal(piece), end
        name_end = end + 2 * (key_at(pieces, end) == ".")
        if key_at(pieces, name_end) == "(":
            return self._call(written(pieces[index:name_end]), pieces[name_end]), name_end + 1
        if piece.name in self.variables:
            return Term(
                self._stand_ins.get(piece.name) or self.spelled(piece.name),
                self.variables[piece.name],
            ), end
        return Term(piece.text), end

    def _literal(self, piece: Piece) -> Term:
        match piece.key:
            case "number":
                return Term(piece.text, "number")
            case "string":
                return Term(piece.text, "text", piece.text[1:-1])
            case "parameter":
                return self._parameter(piece.text[1:])
            case "(":
                inner = self.expression(piece.inner)
                return Term(f"({inner.text})", inner.kind)
            case "[":
                return self._list(piece.inner)
            case "{":
                return self._map(piece.inner)
        return Term(f"CASE {self.expression(piece.inner).text} END")

    def _parameter(self, name: str) -> Term:
        value = self._parameters[name]
        # The engine gives a whole number the narrowest type that holds it, and then overflows.
        if isinstance(value, int) and not isinstance(value, bool):
            return Term(f"({value})", "number")
        if value is None:  # The engine would fix its type by the first use.
            return Term("NULL")
        name = self.send(value, name)
        try:
            type_ = pa.scalar(value).type
        except pa.ArrowException:
            return Term(name)
        declared = engine_type(type_) if pa.types.is_nested(type_) else None
        text = f"CAST({name} AS {declared})" if declared else name
        return Term(text, kind_of(type_), value if isinstance(value, str) else None)

    def _map(self, pieces: Pieces, owner: Term | None = None) -> Term:
        """A map. As a projection of an ``owner``, it may name that one's properties."""
        entries = {}
        for entry in filter(None, listed(pieces)):
            key, value = cut(entry, ":")
            name = str(key[-1].name or key[-1].text.strip("'\"")) if key else ""
            if owner and entry[0].key == ".":
                entries[name] = self._property(owner, name).text
            else:
                entries[name] = self.expression(value or key).text
        text = ", ".join(f"{quoted(name)}: {value}" for name, value in entries.items())
        units = {name: value for name, value in entries.items() if name.isalpha()}
        return Term(f"{{{text}}}", value=units if units == entries else None)

    def _list(self, pieces: Pieces) -> Term:
        head, result = cut(pieces, "|")
        source, condition = cut(head, "WHERE")
        if not (key_at(source, 1) == "IN" and source[0].name and (result or condition)):
            return Term(f"[{self.expression(pieces).text}]", "list")
        with self._each(source, (*condition, *result)) as (each, text):
            if condition:
                text = f"list_filter({text}, {each} -> {self.expression(condition).text})"
            value = self.expression(result or source[:1]).text
        return Term(text if value == each else f"list_transform({text}, {each} -> {value})", "list")

    @contextmanager
    def _each(self, source: Pieces, body: Pieces) -> Iterator[tuple[str, str]]:
        """For ``x IN list``, the variable and the list that the engine is to run through."""
        name, values = written(source[:1]).strip("`"), self.expression(source[2:]).as_list
        with self.inner_scope():
            each = self.declare(name)
            self._stand_ins.pop(name, None)
            # The engine takes the properties of such a variable from the wrong element.
            if has_property_of(name, body):
                self._stand_ins[name] = f"list_extract({values}, {each})"
                values = f"range(1, size({values}))"
            yield each, values

    def _call(self, name: str, group: Piece) -> Term:
        inner, lower = group.inner, name.lower()
        if lower in ("exists", "size") and key_at(inner, 0) == "(" and hop_length(inner, 1):
            return Term(f"{'COUNT' if lower == 'size' else 'EXISTS'} {self.subquery(inner)}")
        if lower in _QUANTIFIERS and key_at(inner, 1) == "IN":
            source, condition = cut(inner, "WHERE")
            with self._each(source, condition) as (each, values):
                return Term(f"{name}({each} IN {values} WHERE {self.expression(condition).text})")
        if lower == "reduce" and key_at(inner, 1) == "=":
            return self._reduce(inner)
        # The engine's own functions for the ends of an edge confuse them.
        end = self.ends.get(written(inner), {}).get(lower)
        if end in self.variables:
            return Term(self.spelled(end))
        value, type_name = cut(inner, "AS")
        if type_name:
            return Term(f"{name}({self.expression(value).text} AS {written(type_name)})")
        return call(name, [self.expression(argument) for argument in listed(inner)])

    def _reduce(self, pieces: Pieces) -> Term:
        first, rest = cut(pieces, ",")
        source, step = cut(rest, "|")
        start = self.expression(first[2:])
        with self._each(source, step) as (each, values):
            total = self.declare(str(first[0].name), start.kind)
            added = self.expression(step[2:]).text
            is_sum = written(step[:1]) == first[0].text and key_at(step, 1) == "+"
            # The engine's own fold needs a total of the same type as the values.
            if is_sum and start.kind == "number" and total not in added:
                terms = f"list_transform({values}, {each} -> {added})"
                return Term(f"({start.text} + coalesce(list_sum({terms}), 0))", "number")
            values = f"list_concat([{start.text}], {values})"
            return Term(f"list_reduce({values}, ({total}, {each}) -> {self.expression(step).text})")

    def _suffixed(self, pieces: Pieces, term: Term, index: int) -> tuple[Term, int]:
        """An operand with the properties, subscripts and labels that follow it."""
        while True:
            key, name = key_at(pieces, index), next(iter(pieces[index + 1 :]), None)
            if key == "." and name and name.name:
                term, index = self._property(term, name.name), index + 2
            elif key == ":" and name and name.name and name.name.isidentifier():
                has = f"({call('type', [term]).text} = '{name.name}')"
                term, index = Term(has), index + 2
            elif key == "[":
                term, index = self._subscript(term, pieces[index]), index + 1
            elif key == "{":
                term, index = self._map(pieces[index].inner, term), index + 1
            else:
                return term, index

    def _property(self, owner: Term, name: str) -> Term:
        if owner.kind == "time" and name.lower() in TIME_FIELDS:
            return Term(TIME_FIELDS[name.lower()].format(owner.text), "number")
        return Term(f"{owner.text}.{quoted(name)}", self._properties.get(name.lower(), "unknown"))

    def _subscript(self, owner: Term, group: Piece) -> Term:
        keys = [piece.key for piece in group.inner]
        if ".." in keys:
            start, stop = (self.expression(end).text for end in cut(group.inner, ".."))
            size = f"size({owner.as_list})"
            return Term(SLICE.format(owner.as_list, start or 0, stop or size), "list")
        if ":" in keys or not keys:  # The engine's own slice.
            return Term(owner.text + group.text, "list")
        position = self.expression(group.inner)
        if isinstance(position.value, str) and re.fullmatch(r"[^\\]+", position.value):
            return self._property(owner, position.value)
        return Term(ELEMENT.format(owner.as_list, position.text))


def _joined(terms: list[Term], kind: Kind = "unknown") -> Term:
    # In places the engine takes no space before a comma.
    return Term("".join(" " * (term.text != ",") + term.text for term in terms).lstrip(), kind)


def _by_runs(terms: list[Term], signs: set[str], merge: Callable[[list[Term]], Term]) -> list[Term]:
    """Make one term of each run of operands and these operators."""
    merged = []
    for inside, group in groupby(terms, lambda term: term.kind != "operator" or term.text in signs):
        run = list(group)
        merged += [merge(run)] if inside and len(run) > 1 else run
    return merged


def _sum(run: list[Term]) -> Term:
    """The engine joins null to text as if it were empty, and cannot join a number to text."""
    operands, kinds = run[::2], {term.kind for term in run}
    if any(sign.text != "+" for sign in run[1::2]) or len(run) % 2 == 0:
        return _joined(run, run[0].kind if run[0].kind == "time" else "number")
    if "text" not in kinds and (known := kinds & {"list", "time", "number"}):
        return _joined(run, min(known, key=["list", "time", "number"].index))
    if "list" in kinds:
        return _joined(run, "list")
    is_text = operands[0].kind == "text" or operands[1].kind == "text"
    text = " + ".join(as_text(term) if is_text else term.text for term in operands)
    if nulls := " OR ".join(f"{term.text} IS NULL" for term in operands if term.value is None):
        text = f"CASE WHEN {nulls} THEN NULL ELSE {text} END"
    return Term(text, "text" if "text" in kinds else "unknown")


def _containing(run: list[Term]) -> Term:
    """The engine finds the empty text in no other."""
    whole, part = run[0].text, run[-1].text
    if run[-1].value:
        return _joined(run)
    return Term(f"({_joined(run).text} OR left({whole}, 0) = {part})")


def _comparison(run: list[Term]) -> Term:
    """``a < b < c`` compares each with the next."""
    if len(run) < 5 or len(run) % 2 == 0:
        return _joined(run)
    pairs = zip(pairwise(run[::2]), run[1::2], strict=True)
    return Term(f"({' AND '.join(f'{a.text} {sign.text} {b.text}' for (a, b), sign in pairs)})")
