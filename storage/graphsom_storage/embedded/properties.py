"""Gives the user's columns their places in the database, where a property has one type.

When maps disagree on the type of ``age``, the database holds ``age_integer`` and ``age_text``.
A query that says which map it means can still write ``age``, so that saving one map never
breaks the queries of another.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from graphsom_storage.cypher import Query
from graphsom_storage.errors import StoreError
from graphsom_storage.schema import quoted


class Column(NamedTuple):
    """What the columns of several maps must share to be one property."""

    label: str
    name: str
    type: str

    @classmethod
    def of(cls, label: str, name: str, type_name: str) -> Column:
        """The column of this name, in any letter case."""
        return cls(label, name.lower(), type_name)


class Properties:
    """The property of each column, given each map's column types by label."""

    def __init__(self, metadata: Mapping[str, Mapping[str, Mapping[str, str]]]) -> None:
        self._maps: dict[Column, list[str]] = defaultdict(list)
        spellings: dict[Column, str] = {}
        for map_name, labels in metadata.items():
            for label, types in labels.items():
                for name, type_name in types.items():
                    column = Column.of(label, name, type_name)
                    self._maps[column].append(map_name)
                    spellings.setdefault(column, name)
        self._rivals: dict[tuple[str, str], list[Column]] = defaultdict(list)
        for column in sorted(self._maps):
            self._rivals[column.label, column.name].append(column)
        self.names = {column: self._name(column, name) for column, name in spellings.items()}

    def _name(self, column: Column, spelling: str) -> str:
        if len(self._rivals[column.label, column.name]) == 1:
            return spelling
        name = f"{column.name}_{column.type}"
        while (column.label, name) in self._rivals:
            name += "_"
        return name

    @property
    def types(self) -> dict[str, set[str]]:
        """The types that each property has, under one label or another."""
        types = defaultdict(set)
        for column, name in self.names.items():
            types[name].add(column.type)
        return types

    def resolve(self, query: Query) -> Query:
        """The query with each column called by its property."""
        text = query.text
        for index, label in sorted(_property_tokens(query), reverse=True):
            token = query.tokens[index]
            rivals = self._rivals.get((label, str(token.name).lower()))
            if rivals is not None:
                name = self.names[self._meant(rivals, query)]
                text = text[: token.start] + quoted(name) + text[token.start + len(token.text) :]
        return Query.checked(text, query.parameters)

    def _meant(self, rivals: list[Column], query: Query) -> Column:
        if len(rivals) == 1:
            return rivals[0]
        named = set(_named_maps(query))
        meant = [column for column in rivals if named.intersection(self._maps[column])]
        if len(meant) == 1:
            return meant[0]
        choices = " or ".join(
            f"{self.names[column]} (in {', '.join(map(repr, self._maps[column]))})"
            for column in rivals
        )
        raise StoreError(
            f"the column {rivals[0].name!r} has different types in different maps; "
            f"name one map, as in ({rivals[0].label[0].lower()}:{rivals[0].label} {{map: ...}}), "
            f"or write {choices}"
        )


def _property_tokens(query: Query) -> Iterator[tuple[int, str]]:
    """Where the query names a property of a labelled vertex, and that label."""
    labels = {}
    for index, token in enumerate(query.tokens):
        if query.at(index - 1) == ":" and "(" in (query.at(index - 2), query.at(index - 3)):
            label = labels[query.at(index - 2)] = str(token.name).capitalize()
            if query.at(index + 1) == "{":
                yield from ((key, label) for key in _keys(query, index + 1))
        elif query.at(index - 1) == "." and query.at(index - 2) in labels:
            yield index, labels[query.at(index - 2)]


def _keys(query: Query, opening: int) -> Iterator[int]:
    depth = 0
    for index in range(opening, len(query.tokens)):
        depth += (query.at(index) == "{") - (query.at(index) == "}")
        if depth == 0:
            return
        if depth == 1 and query.at(index + 1) == ":":
            yield index


def _named_maps(query: Query) -> Iterator[str]:
    """The values that the query gives to a vertex's ``map`` or a map's ``name``."""
    for index, token in enumerate(query.tokens):
        if query.at(index - 2) in ("MAP", "NAME") and query.at(index - 1) in (":", "="):
            if token.kind == "string":
                yield re.sub(r"\\(.)", r"\1", token.text[1:-1])
            elif token.kind == "parameter":
                yield str(query.parameters[token.text[1:]])
