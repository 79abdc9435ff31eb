"""Asks the engine a query, and gives values back the types that its Python binding loses.

The binding takes no duration as a parameter. It returns times, durations and paths as text, which
the user's own text may equal. So where a result looks like one of them, a second query asks whether
one such value is text.
"""

from __future__ import annotations

import datetime as dt
import re
from contextlib import suppress
from itertools import chain

import pyarrow as pa

from graphsom_storage.corrections import corrected
from graphsom_storage.cypher import OPERATORS, Query, quoted
from graphsom_storage.embedded.engine import Engine
from graphsom_storage.results import Place, as_table

_MAY_BE_TYPED = re.compile(r"\d{4}-\d\d-\d\d(T.*)?|\d\d:\d\d.*|P[-\d.YMDTHS]+|\(#\d+:\d+\).*")
_DURATION = re.compile(r"P(?:(-?\d+)D)?(?:T(?:(-?\d+)H)?(?:(-?\d+)M)?(?:([-\d.]+)S)?)?")
_RECORD = re.compile(r"#\d+:\d+")


def answer(engine: Engine, query: Query) -> pa.Table:
    """The result of a query."""
    sent = _with_plain_parameters(corrected(query))
    columns = engine.call("query", sent.text, sent.parameters)

    def parse(texts: list[str | None], place: Place) -> list[object]:
        if all(text is None or _MAY_BE_TYPED.fullmatch(text) for text in texts):
            probe = _type_query(sent, list(columns), place)
            kind = engine.call("query", probe, sent.parameters).get("type", ["STRING"])[0]
            if kind.startswith("PATH"):
                return _paths(texts, engine)
            if not kind.startswith("STRING"):
                return [text and _temporal(text) for text in texts]
        return list(texts)

    return as_table(columns, query.headings(), parse)


def _with_plain_parameters(query: Query) -> Query:
    parameters: dict[str, object] = {}

    def as_cypher(value: object) -> str:
        if isinstance(value, dt.timedelta):
            parts = {part: getattr(value, part) for part in ("days", "seconds", "microseconds")}
            return f"duration({as_cypher(parts)})"
        if isinstance(value, list) and "timedelta(" in repr(value):
            return f"[{', '.join(map(as_cypher, value))}]"
        if isinstance(value, dict) and "timedelta(" in repr(value):
            return f"{{{', '.join(f'{quoted(key)}: {as_cypher(v)}' for key, v in value.items())}}}"
        name = next((key for key in parameters if parameters[key] is value), f"p{len(parameters)}")
        parameters[name] = value
        return f"${name}"

    changes: dict[int, str] = {}
    for index in (n for n, token in enumerate(query.tokens) if token.kind == "parameter"):
        value = query.parameters[query[index].text[1:]]
        is_whole = not {query.at(index - 5), query.at(index + 1)} & {*OPERATORS}
        is_test = query.at(index - 3) + query.at(index - 1) == ".IN" and query[index - 4].name
        if is_test and is_whole and isinstance(value, list) and {*map(type, value)} == {str}:
            # For `i.id IN $ids` the engine would go through the whole list at every row.
            own, found = query.written(index - 4, index - 2), as_cypher(dict.fromkeys(value, True))
            changes |= dict.fromkeys(range(index - 4, index), "")
            changes[index] = (
                f"({own} IS :: STRING AND coalesce({found}[toString({own})], {own} <> {own}))"
            )
        else:
            changes[index] = as_cypher(value)
    return Query(query.edited(changes), parameters)


def _type_query(query: Query, names: list[str], place: Place) -> str:
    """A query for the type of the first value at a place of another query's result."""
    changes, variable = {}, str(place[0])
    for clause in query.keywords("RETURN", outermost=True):
        changes[clause] = "WITH"
        for name, (first, last) in zip(names, query.items(clause), strict=False):
            alias = query.alias(first, last) or f"_column{names.index(name)}"
            variable = alias if name == place[0] else variable
            changes |= {} if query.alias(first, last) else {last: f"{query[last].text} AS {alias}"}
    probe = f" WITH {quoted(variable)} AS v"
    for key in place[1:]:
        probe += " WITH v AS w UNWIND w AS v" if key is None else f" WITH v.{quoted(key)} AS v"
    probe += " WITH v WHERE v IS NOT NULL RETURN valueType(v) AS type LIMIT 1 "
    unions = dict.fromkeys(query.keywords("UNION", outermost=True), f"{probe}UNION")
    return query.edited(changes | unions) + probe


def _paths(texts: list[str | None], engine: Engine) -> list[object]:
    paths = [_RECORD.findall(text or "") for text in texts]
    wanted = f"SELECT @rid AS id, @this AS record FROM [{', '.join({*chain(*paths)})}]"
    found = engine.call("query", wanted, {}, "sql")
    records = dict(zip(found["id"], found["record"], strict=True))
    elements = ([records[each] for each in path] for path in paths)
    return [
        {"nodes": each[::2], "relationships": each[1::2]} if each else None for each in elements
    ]


def _temporal(text: str) -> object:
    """A date, time or duration. What Python has no type for, such as a month, stays text."""
    with suppress(ValueError, OverflowError):
        if parts := _DURATION.fullmatch(text):
            days, hours, minutes, seconds = (float(part or 0) for part in parts.groups())
            return dt.timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)
        kind = dt.datetime if "T" in text else dt.time if ":" in text else dt.date
        return kind.fromisoformat(text.partition("[")[0])
    return text
