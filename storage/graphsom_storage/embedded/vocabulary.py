"""Checks a query against the labels, properties and types that the graph has.

To Cypher, a misspelt name, an arrow the wrong way or text compared with a number is no mistake: it
just finds nothing. Here each is an error. What cannot be told from the text is let through.
"""

import datetime as dt
import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches

from graphsom_storage.cypher import COMPARISONS, OPERATORS, Query
from graphsom_storage.errors import StoreError
from graphsom_storage.schema import ARROWS

Vocabulary = Mapping[str, Mapping[str, Collection[str]]]
"""For each label and each of its properties, the types that it has in the saved models."""

_EDGES = {label for _, label, _ in ARROWS}
_VERTICES = {label for source, _, target in ARROWS for label in (source, target)}
_COMPONENTS = re.compile(  # Those of times, durations and points.
    r"(year|quarter|month|week|day|hour|minute|(milli|micro|nano)?second)s?(Of[A-Z]\w+)?|"
    r"(epoch|offset)\w*|weekYear|ordinalDay|timezone|[xyz]|longitude|latitude|height|crs|srid"
)
_OF_TOKENS = {"string": "text", "number": "number", "TRUE": "boolean", "FALSE": "boolean"}
_OF_FUNCTIONS = {"DATE": "date", "LOCALDATETIME": "timestamp", "DATETIME": "timestamp"}
_OF_VALUES = {
    str: "text",
    int: "number",
    float: "number",
    dt.date: "date",
    dt.datetime: "timestamp",
}
_EXAMPLES = {
    "text": "text, such as '17'",
    "number": "a number, such as 17",
    "boolean": "true or false",
    "date": "a date, such as date('2024-03-01')",
    "timestamp": "a time, such as localdatetime('2024-03-01T00:00')",
}


def check_vocabulary(query: Query, vocabulary: Vocabulary) -> None:
    """Raise `StoreError` for a label, arrow, property or comparison that can find nothing."""
    labels = _labels_of_patterns(query)
    variables = _labels_of_variables(query, labels)
    own_keys = {query[colon - 1].name for colon in query.find(":") if _is_key(query, colon - 1)}
    own_keys |= set(re.findall(r"'(\w+)': ", repr(query.parameters)))
    for index, token in enumerate(query.tokens):
        owners = None
        if _is_key(query, index) and (pattern := query[token.parent].parent) in labels:
            owners = labels[pattern]
        elif not (token.name and query.at(index - 1) == "."):
            continue
        elif query.at(index + 1) == "(":
            continue  # A function, such as duration.between.
        elif query.at(index - 3) != ".":
            is_projection = query.at(index - 2) in ("{", ",")
            owners = variables.get(query[token.parent - 1 if is_projection else index - 2].name)
        if token.name.startswith("epoch") and query.at(index - 3) == ".":
            raise StoreError(
                f"a stored time has no zone, and no {token.name}; put it in datetime()"
            )
        if not owners and (token.name in own_keys or _COMPONENTS.fullmatch(token.name)):
            continue
        names = {name for label in owners or vocabulary for name in vocabulary[label]}
        subject = " or ".join(sorted(owners)) if owners and len(owners) < 4 else "vertex or edge"
        _require(token.name, names, f"no {subject} has the property")
        types = {each for label in owners or () for each in vocabulary[label].get(token.name, ())}
        before, after = query.at(index - 3), query.at(index + 1)
        if after == ":" or (after in COMPARISONS and before not in OPERATORS):
            _check_types(token.name, types, _types_at(query, index + 2))
        elif before in COMPARISONS and not {after, query.at(index - 5)} & {*OPERATORS}:
            _check_types(token.name, types, _types_at(query, index - 4))


def with_property_keys(query: Query, vocabulary: Vocabulary) -> Query:
    """The query with our list in place of ``db.propertyKeys()``, for which the engine has none."""
    changes: dict[int, str] = {}
    for call in (n for n in query.keywords("CALL") if query.at(n + 3) == "PROPERTYKEYS"):
        changes |= dict.fromkeys(range(call, call + 6), "")
        changes[call] = "UNWIND $_keys AS propertyKey"
        changes |= {call + 6: "WITH"} if query.at(call + 6) == "YIELD" else {}
    ending = " RETURN *" * (bool(changes) and not query.keywords("RETURN"))
    keys = sorted({name for properties in vocabulary.values() for name in properties if changes})
    return Query(query.edited(changes) + ending, {"_keys": keys} | query.parameters)


def _require(name: str, known: Collection[str], complaint: str) -> None:
    if name not in known:
        spellings = {each.lower(): each for each in known}
        close = get_close_matches(name.lower(), spellings, 1)
        hint = f"did you mean {spellings[close[0]]!r}?" if close else "see `graphsom info`"
        raise StoreError(f"{complaint} {name!r}; {hint}")


def _is_key(query: Query, index: int) -> bool:
    is_listed = query.at(query[index].parent) == "{" and query.at(index - 1) in ("{", ",")
    return is_listed and query.at(index + 1) == ":"


def _labels_of_patterns(query: Query) -> dict[int, set[str]]:
    """The labels that each vertex and edge of a pattern can have, by the index of its bracket."""
    labels = {}
    for colon in query.find(":"):
        if _is_key(query, colon - 1) or not query[colon + 1].name:
            continue
        bracket, last, known = query[colon].parent, colon + 1, _VERTICES | _EDGES
        if 0 < colon - bracket <= 2 and query.at(bracket) in ("(", "["):
            while query.at(last + 1) == "|" and query[last + 2].name:
                last += 2
            known = _EDGES if query.is_edge(bracket) else _VERTICES
            labels[bracket] = {query[index].name for index in range(colon + 1, last + 1, 2)}
        for index in range(colon + 1, last + 1, 2):
            _require(query[index].name, known, "the graph has no label")
    for left, edge, right, arrow in query.hops():
        if query.within(edge, "*"):
            continue
        ways = [way for way in ARROWS if arrow != "<"] + [w[::-1] for w in ARROWS if arrow != ">"]
        brackets = (left, edge, right)
        for place, bracket in enumerate(brackets):
            ways = [way for way in ways if way[place] in labels.get(bracket, way)]
        if not ways:
            drawn = (
                f"(:{a})-[:{e}]->(:{b})" for a, e, b in ARROWS if e in labels.get(edge, _EDGES)
            )
            raise StoreError(
                f"the arrow at character {query[query.closing[left]].start + 2} can match nothing; "
                f"the graph has {', '.join(drawn)}"
            )
        labels |= {at: {way[n] for way in ways} for n, at in enumerate(brackets) if at >= 0}
    return labels


def _labels_of_variables(query: Query, labels: dict[int, set[str]]) -> dict[str, set[str]]:
    """What each variable can be. One whose name is used for something else too is left out."""
    variables: dict[str, set[str]] = {}
    for bracket, own in labels.items():
        name = query[bracket + 1].name
        variables[name] = variables.get(name, own) & own
    others = [n + 1 for n in query.find("AS")] + [n - 1 for n in query.find("IN")]
    reused = {query[n].name for n in others if query.at(n - 1) != "."} | {""}
    return {name: own for name, own in variables.items() if name not in reused}


def _types_at(query: Query, index: int) -> set[str]:
    """The type of the literal or parameter that starts here; for a list, those of its elements."""
    token, last = query[index], index
    if token.kind == "parameter":
        value = query.parameters[token.text[1:]]
        found = {_OF_VALUES.get(type(v)) for v in (value if isinstance(value, list) else [value])}
    elif token.text == "[":
        found, last = {*_types_at(query, index + 1)}, query.closing[index]
    elif token.name and query.at(index + 1) == "(":
        found, last = {_OF_FUNCTIONS.get(query.at(index))}, query.closing[index + 1]
    else:
        found = {_OF_TOKENS.get(query.at(index), _OF_TOKENS.get(token.kind))}
    return set() if query.at(last + 1) in OPERATORS else set(filter(None, found))


def _check_types(name: str, types: set[str], compared: set[str]) -> None:
    types = {"number" if each in ("integer", "float") else each for each in types}
    if compared and types and types <= set(_EXAMPLES) and not types & compared:
        raise StoreError(
            f"the property {name!r} is compared with {_EXAMPLES[min(compared)].split(',')[0]}, "
            f"which it can never match; compare it with {_EXAMPLES[min(types)]}"
        )
