"""openCypher's functions, in the engine's words."""

from __future__ import annotations

import datetime as dt
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import pyarrow as pa

from graphsom_storage.parameters import in_utc

Kind: TypeAlias = Literal["number", "text", "list", "time", "hops", "operator", "unknown"]


@dataclass(frozen=True)
class Term:
    """A translated expression.

    Attributes
    ----------
    kind
        What it gives, as far as the query shows. "hops" are the edges of a ``*``.
    value
        The text, if it is constant text; the translated entries, if it is written as a map.
    """

    text: str
    kind: Kind = "unknown"
    value: str | Mapping[str, str] | None = None

    @property
    def as_list(self) -> str:
        """The engine binds hops to a path, and openCypher to a list."""
        return f"rels({self.text})" if self.kind == "hops" else self.text


def kind_of(type_: pa.DataType) -> Kind:
    """The kind of a property's or a parameter's values."""
    if pa.types.is_integer(type_) or pa.types.is_floating(type_):
        return "number"
    if pa.types.is_timestamp(type_) or pa.types.is_date(type_):
        return "time"
    if pa.types.is_list(type_):
        return "list"
    return "text" if type_ in (pa.string(), pa.large_string()) else "unknown"


# The engine counts from 1, and fails past the end even in a branch of CASE that is not taken.
ELEMENT = (
    "list_extract({0}, CASE WHEN ({1}) >= size({0}) OR -({1}) > size({0}) THEN NULL "
    "WHEN ({1}) < 0 THEN ({1}) ELSE ({1}) + 1 END)"
)
SLICE = (
    "list_slice({0}, CASE WHEN ({1}) < 0 THEN ({1}) ELSE ({1}) + 1 END, "
    "CASE WHEN ({2}) < 0 THEN ({2}) - 1 ELSE ({2}) END)"
)
TIME_FIELDS = {
    **{
        field: f"date_part('{field}', {{0}})"
        for field in ("year", "quarter", "month", "day", "hour", "minute", "second")
    },
    "dayofweek": "((date_part('dow', {0}) + 6) % 7 + 1)",
}
_FLOAT = "CAST({0} AS DOUBLE)"
# The engine's substring gives all of a text that is not ASCII when asked for what is past its end.
_REST = "right({0}, CASE WHEN ({1}) = 0 THEN size({0}) ELSE -({1}) END)"
# The sum of squared deviations by Welford's steps, which lose nothing far from zero.
_SQUARES = (
    "list_reduce(list_concat([{{n: 0.0, mean: 0.0, squares: 0.0}}], list_transform(collect({0}), "
    "_x -> {{n: 1.0, mean: CAST(_x AS DOUBLE), squares: 0.0}})), "
    "(_a, _b) -> {{n: _a.n + 1, mean: _a.mean + (_b.mean - _a.mean) / (_a.n + 1), "
    "squares: _a.squares + (_b.mean - _a.mean) ^ 2 * _a.n / (_a.n + 1)}}).squares"
)
_LABEL = "CASE WHEN {0} IS NULL THEN NULL ELSE label({0}) END"
# By name and number of arguments: the translation, and the kind of its result.
_FUNCTIONS: dict[tuple[str, int], tuple[str, Kind]] = {
    ("log", 1): ("ln({0})", "number"),
    ("exp", 1): (f"pow({math.e}, {{0}})", "number"),
    ("e", 0): (str(math.e), "number"),
    ("rand", 0): ("random()", "number"),
    ("floor", 1): (f"floor({_FLOAT})", "number"),
    ("ceil", 1): (f"ceil({_FLOAT})", "number"),
    ("round", 1): (f"floor({_FLOAT} + 0.5)", "number"),
    ("isnan", 1): ("(NOT ({0}) = ({0}))", "unknown"),
    ("tofloat", 1): (_FLOAT, "number"),
    ("toboolean", 1): ("CAST({0} AS BOOL)", "unknown"),
    ("sum", 1): ("coalesce(sum({0}), 0)", "number"),
    ("stdev", 1): (
        f"sqrt({_SQUARES} / CASE WHEN count({{0}}) > 1 THEN count({{0}}) - 1 ELSE 1 END)",
        "number",
    ),
    ("stdevp", 1): (
        f"sqrt({_SQUARES} / CASE WHEN count({{0}}) > 0 THEN count({{0}}) ELSE 1 END)",
        "number",
    ),
    ("substring", 2): (_REST, "text"),
    ("substring", 3): (f"left({_REST}, {{2}})", "text"),
    # The engine drops empty parts, so each gets a mark for the while.
    ("split", 2): (
        "list_transform(string_split(concat('\x01', replace({0}, {1}, concat({1}, '\x01'))), {1}), "
        "_part -> right(_part, -1))",
        "list",
    ),
    ("head", 1): (ELEMENT.replace("{1}", "0"), "unknown"),
    ("last", 1): (ELEMENT.replace("{1}", "-1"), "unknown"),
    ("tail", 1): ("list_slice({0}, 2, -1)", "list"),
    ("isempty", 1): ("(size({0}) = 0)", "unknown"),
    ("size", 1): ("size({0})", "number"),
    ("type", 1): (_LABEL, "text"),
    ("labels", 1): ("CASE WHEN {0} IS NULL THEN NULL ELSE [label({0})] END", "list"),
    ("exists", 1): ("({0} IS NOT NULL)", "unknown"),
    ("date", 0): ("current_date()", "time"),
    ("date", 1): ("CAST({0} AS DATE)", "time"),
    ("date.truncate", 2): ("CAST(date_trunc({0}, {1}) AS DATE)", "time"),
    ("localdatetime", 0): ("CAST(current_timestamp() AS TIMESTAMP)", "time"),
    ("localdatetime", 1): ("CAST({0} AS TIMESTAMP)", "time"),
    ("localdatetime.truncate", 2): ("date_trunc({0}, CAST({1} AS TIMESTAMP))", "time"),
}
_RESULTS: dict[str, Kind] = {
    **dict.fromkeys(("count", "avg", "abs", "sqrt", "length"), "number"),
    **dict.fromkeys(("collect", "range", "nodes", "relationships"), "list"),
    **dict.fromkeys(("toupper", "tolower", "trim", "left", "right", "replace"), "text"),
}
_ISO_DURATION = re.compile(
    r"P(?:(?P<years>\d+)Y)?(?:(?P<months>\d+)M)?(?:(?P<weeks>\d+)W)?(?:(?P<days>\d+)D)?"
    r"(?:T(?:(?P<hours>\d+)H)?(?:(?P<minutes>\d+)M)?(?:(?P<seconds>\d+)S)?)?"
)


def call(spelling: str, arguments: Sequence[Term]) -> Term:
    """A call of a function, by the name that the query gives it."""
    # The graph's times are all in UTC, so one with a zone is the same as one without.
    name = re.sub("^datetime", "localdatetime", spelling.lower())
    if len(arguments) == 1 and (special := _by_argument(name, arguments[0])):
        return special
    if known := _FUNCTIONS.get((name, len(arguments))):
        return Term(known[0].format(*(each.as_list for each in arguments)), known[1])
    keeps_kind = arguments and name in ("min", "max", "coalesce")
    kind = arguments[0].kind if keeps_kind else _RESULTS.get(name, "unknown")
    return Term(f"{spelling}({', '.join(each.text for each in arguments)})", kind)


def as_text(term: Term) -> str:
    """A value as text. The engine would write True, and 2.5 as 2.500000."""
    if term.kind == "text":
        return term.text
    text = f"CAST({term.text} AS STRING)"
    return (
        f"CASE typeof({term.text}) WHEN 'BOOL' THEN lower({text}) "
        f"WHEN 'DOUBLE' THEN regexp_replace({text}, '0{{1,5}}$', '') "
        f"WHEN 'TIMESTAMP' THEN replace({text}, ' ', 'T') ELSE {text} END"
    )


def _by_argument(name: str, argument: Term) -> Term | None:
    """Functions whose translation depends on what they are given."""
    text, value = argument.text, argument.value
    if name == "reverse":
        if argument.kind == "text":
            return Term(f"reverse({text})", "text")
        return Term(f"list_reverse({argument.as_list})", "list")
    if name == "tostring":
        return Term(as_text(argument), "text")
    if name in ("tofloat", "tointeger"):
        if argument.kind == "text":  # What is no number gives null.
            digits = r"'^[-+]?(\\d+\\.?\\d*|\\.\\d+)([eE][-+]?\\d+)?$'"
            text = f"nullif(regexp_extract(trim({text}), {digits}), '')"
        number = _FLOAT.format(text)
        # The engine's cast would round.
        whole = f"CAST({number} - {number} % 1 AS INT64)"
        return Term(number if name == "tofloat" else whole, "number")
    if name in ("date", "localdatetime") and value:
        return _moment(name, value)
    return _duration(value) if name == "duration" and value else None


def _moment(name: str, value: str | Mapping[str, str]) -> Term | None:
    if isinstance(value, str):
        try:
            # The engine wants seconds, and passes over a zone.
            text = f"'{in_utc(dt.datetime.fromisoformat(value))}'"
        except ValueError:
            return None
        text = f"timestamp({text})"
    else:
        rest = dict(value)
        day = ", ".join(rest.pop(field, "1") for field in ("year", "month", "day"))
        since = "".join(f" + to_{unit}s({amount})" for unit, amount in rest.items())
        text = f"(CAST(make_date({day}) AS TIMESTAMP){since})"
    return Term(f"CAST({text} AS DATE)" if name == "date" else text, "time")


def _duration(value: str | Mapping[str, str]) -> Term | None:
    if isinstance(value, str):
        found = _ISO_DURATION.fullmatch(value)
        value = {unit: n for unit, n in found.groupdict().items() if n} if found else {}
    parts = [
        f"to_days(7 * ({amount}))" if unit == "weeks" else f"to_{unit}({amount})"
        for unit, amount in value.items()
    ]
    return Term(f"({' + '.join(parts)})") if parts else None
