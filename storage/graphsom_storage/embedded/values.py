"""Asks the engine a query, and gives values back the types that its Python binding loses.

The binding takes no duration as a parameter. It returns times, durations and paths as text, which
the user's own text may equal. So where a result looks like one of them, a second query asks for
the type of one such value.
"""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Callable
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from graphsom_storage.corrections import corrected
from graphsom_storage.cypher import Query, quoted
from graphsom_storage.embedded.engine import Engine
from graphsom_storage.results import as_table

_MAY_BE_TYPED = re.compile(r"\d{4}-\d\d-\d\d(T.*)?|\d\d:\d\d.*|P[-\d.YMDTHS]+|\(#\d+:\d+\).*")
_DURATION = re.compile(r"P(?:(-?\d+)D)?T?(?:(-?\d+)H)?(?:(?<!P)(-?\d+)M)?(?:([-\d.]+)S)?")
_RECORD = re.compile(r"#\d+:\d+")


def answer(engine: Engine, query: Query) -> pa.Table:
    """The result of a query."""
    headings, query = query.headings(), corrected(query)
    parameters: dict[str, object] = {}
    written = {
        index: _as_cypher(query.parameters[token.text[1:]], parameters)
        for index, token in enumerate(query.tokens)
        if token.kind == "parameter"
    }
    sent = Query(query.edited(written), parameters)
    columns = engine.call("query", sent.text, parameters)
    variables, changes = _as_variables(sent, list(columns))

    def type_at(steps: str) -> str:
        """The type of the first value ``v`` that these clauses take from the result."""
        probe = f" {steps} WITH v WHERE v IS NOT NULL RETURN valueType(v) AS type LIMIT 1 "
        unions = dict.fromkeys(sent.keywords("UNION", outermost=True), f"{probe} UNION")
        found = engine.call("query", sent.edited(changes | unions) + probe, parameters)
        return str(found.get("type", [""])[0]).removesuffix(" NOT NULL")

    restored = [
        _restored(values, f"WITH {quoted(variable)} AS v", type_at, engine)
        for values, variable in zip(columns.values(), variables, strict=True)
    ]
    return as_table(restored, list(columns), headings)


def _as_cypher(value: object, parameters: dict[str, object]) -> str:
    """An expression for a parameter. What it needs is added to ``parameters``."""
    if isinstance(value, dt.timedelta):
        parts = {"days": value.days, "seconds": value.seconds, "microseconds": value.microseconds}
        return f"duration({_as_cypher(parts, parameters)})"
    if isinstance(value, list) and "timedelta(" in repr(value):
        return f"[{', '.join(_as_cypher(each, parameters) for each in value)}]"
    if isinstance(value, dict) and "timedelta(" in repr(value):
        pairs = (f"{quoted(key)}: {_as_cypher(each, parameters)}" for key, each in value.items())
        return f"{{{', '.join(pairs)}}}"
    name = next((key for key in parameters if parameters[key] is value), f"p{len(parameters)}")
    parameters[name] = value
    return f"${name}"


def _as_variables(query: Query, names: list[str]) -> tuple[list[str], dict[int, str]]:
    """A variable for each column, and the changes that turn ``RETURN`` into their ``WITH``."""
    listed: list[str] = []
    changes = {}
    for clause in query.keywords("RETURN", outermost=True):
        changes[clause], listed = "WITH", []
        for number, (first, last) in enumerate(query.items(clause)):
            listed.append(query.alias(first, last) or f"_column{number}")
            if not query.alias(first, last):
                changes[last] = f"{query[last].text} AS {listed[-1]}"
    return (names[: max(len(names) - len(listed), 0)] + listed)[: len(names)], changes


def _restored(
    values: list[Any], steps: str, type_at: Callable[[str], str], engine: Engine
) -> list[Any]:
    """A column, or what lies at one place within its lists and maps, in Python's own types."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds not in ({list}, {dict}, {str}):
        return values
    present = [value for value in values if value is not None]
    if kinds == {list}:
        inner = f"{steps} WITH v AS w UNWIND w AS v"
        flat = iter(_restored(list(chain(*present)), inner, type_at, engine))
        present = [list(islice(flat, len(value))) for value in present]
    elif kinds == {dict}:
        is_record = "@rid" in present[0]  # The binding keeps the types of a record's properties.
        keys = sorted({key for value in present for key in value} - {"@rid", "@type"})
        fields = [[value.get(key) for value in present] for key in keys]
        for number, key in enumerate([] if is_record else keys):
            inner = f"{steps} WITH v.{quoted(key)} AS v"
            fields[number] = _restored(fields[number], inner, type_at, engine)
        present = [
            dict(zip(keys, row, strict=True)) for _, *row in zip(present, *fields, strict=True)
        ]
    elif all(map(_MAY_BE_TYPED.fullmatch, present)):
        present = _parsed(present, type_at(steps), engine)
    parsed = iter(present)
    return [None if value is None else next(parsed) for value in values]


def _parsed(texts: list[str], cypher_type: str, engine: Engine) -> list[Any]:
    if cypher_type == "PATH":
        paths = [_RECORD.findall(text) for text in texts]
        wanted = f"SELECT @rid AS id, @this AS record FROM [{', '.join({*chain(*paths)})}]"
        found = engine.call("query", wanted, {}, "sql")
        records = dict(zip(found["id"], found["record"], strict=True))
        parts = {"nodes": slice(0, None, 2), "relationships": slice(1, None, 2)}
        values = [{k: [records[n] for n in path[at]] for k, at in parts.items()} for path in paths]
        return _restored(values, "", lambda steps: "", engine)
    parsers: dict[str, Callable[[str], object]] = {
        "DATE": dt.date.fromisoformat,
        "LOCAL DATETIME": dt.datetime.fromisoformat,
        "ZONED DATETIME": lambda text: dt.datetime.fromisoformat(text.partition("[")[0]),
        "LOCAL TIME": dt.time.fromisoformat,
        "DURATION": _duration,
    }
    return list(map(parsers.get(cypher_type, str), texts))


def _duration(text: str) -> dt.timedelta | str:
    """A duration with months has no fixed length, and stays text."""
    if (parts := _DURATION.fullmatch(text)) is None:
        return text
    days, hours, minutes, seconds = (float(part or 0) for part in parts.groups())
    return dt.timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)
