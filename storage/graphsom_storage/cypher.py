"""Lets through only Cypher that reads the graph.

A read-only database still runs ``COPY ... TO``, ``LOAD FROM`` and procedures that open files, so
the text is checked before any engine sees it.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import Any

from graphsom_storage.errors import StoreError
from graphsom_storage.parameters import plain
from graphsom_storage.schema import LOOPING

_TOKEN = re.compile(
    r"""
      (?P<space>   \s+ )
    | (?P<comment> //[^\r\n]* | /\*.*?\*/ )
    | (?P<string>  '(?:[^'\\]|\\.)*' | "(?:[^"\\]|\\.)*" )
    | (?P<quoted>  (?:`[^`]*`)+ )
    | (?P<number>  [0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)? )
    | (?P<word>    [^\W\d]\w* )
    | (?P<parameter> \$\w+ )
    | (?P<sign>    /(?!\*) | [-+*%^=<>!~&|.,:;()\[\]{}] )
    """,
    re.VERBOSE | re.DOTALL,
)
_READING = {"MATCH", "OPTIONAL", "WITH", "UNWIND", "RETURN", "CALL"}
_CHANGING = {"CREATE", "INSERT", "MERGE", "SET", "REMOVE", "DELETE", "DETACH", "FOREACH"}
_CHANGING_STATEMENTS = {"DROP", "ALTER", "COMMENT"}
_FILE_STATEMENTS = {"COPY", "EXPORT", "IMPORT", "ATTACH", "INSTALL", "UNINSTALL", "LOAD"}
# A server lets these follow another clause, or start a subquery.
_SERVER_COMMANDS = {"SHOW", "TERMINATE", "USE"}
_AFTER_A_VARIABLE = {
    *_READING,
    *"AS AND OR XOR IN IS STARTS ENDS CONTAINS WHEN THEN ELSE END".split(),
    *"WHERE ORDER ASC ASCENDING DESC DESCENDING SKIP LIMIT UNION".split(),
}
_SEARCHES = {"SHORTESTPATH", "ALLSHORTESTPATHS"}
_PROCEDURES = (
    "show_tables",
    "table_info",
    "show_connection",
    "show_functions",
    "db.labels",
    "db.relationshipTypes",
    "db.propertyKeys",
)
# A server's plug-ins put functions that open files or run Cypher in namespaces of their own.
_FUNCTION_NAMESPACES = {"date", "datetime", "duration", "localdatetime", "point", "vector"}


@dataclass(frozen=True)
class Token:
    """A word, literal or sign of a query, and where it starts."""

    kind: str
    text: str
    start: int

    @property
    def name(self) -> str | None:
        """The identifier that the token spells, if it is one."""
        if self.kind == "quoted":
            return self.text[1:-1].replace("``", "`")
        return self.text if self.kind == "word" else None


@dataclass(frozen=True)
class Query:
    """One reading statement, without its comments, and the parameters that it uses."""

    text: str
    tokens: tuple[Token, ...]
    parameters: dict[str, Any]

    @classmethod
    def checked(cls, cypher: str, parameters: Mapping[str, Any]) -> Query:
        """Parse a query, or raise `StoreError` saying why it will not be run."""
        text, tokens = _tokenize(cypher)
        used = {token.text[1:] for token in tokens if token.kind == "parameter"}
        # The embedded engine takes a missing parameter for null and returns no rows.
        if missing := sorted(used - set(parameters)):
            raise StoreError(f"the query uses ${missing[0]}, but no such parameter was given")
        query = cls(text, tokens, {key: plain(parameters[key], key) for key in used})
        query._check_statement()
        for index in range(len(tokens)):
            query._check_clause(index)
            query._check_hops(index)
        return query

    def at(self, index: int) -> str:
        """The text of a token in upper case, or nothing beyond either end."""
        return self.tokens[index].text.upper() if 0 <= index < len(self.tokens) else ""

    def _check_statement(self) -> None:
        if not self.tokens:
            raise StoreError("the query is empty")
        if any(token.text == ";" for token in self.tokens[:-1]):
            raise StoreError("a query is one statement; run the others separately")
        first = self.at(1 if self.at(0) in ("EXPLAIN", "PROFILE") else 0)
        if first in _CHANGING | _CHANGING_STATEMENTS:
            raise _changes(first)
        if first in _FILE_STATEMENTS:
            raise _opens_files(first)
        if first not in _READING:
            raise StoreError(
                f"a query starts with MATCH, OPTIONAL MATCH, WITH, UNWIND or RETURN, not {first!r}"
            )

    def _check_clause(self, index: int) -> None:
        word, following = self.at(index), self.at(index + 1)
        if self.tokens[index].name is None or self._is_property(index):
            return
        name, after = self._dotted_name(index)
        if following == "." and self.at(after) == "(" and self.at(index - 1) != "CALL":
            if name.split(".")[0].lower() not in _FUNCTION_NAMESPACES:
                raise _not_known_to_read(name)
        elif following in (":", ",", ".", ")", ";", ""):
            return  # No clause goes on so: the word is a key or a variable.
        elif word in _CHANGING and self.at(index - 1) != "AS":
            raise _changes(word)
        elif word == "LOAD" and following in ("FROM", "CSV", "WITH"):
            raise _opens_files(word)
        elif word in _SERVER_COMMANDS and self.tokens[index + 1].name is not None:
            if following not in _AFTER_A_VARIABLE:
                raise StoreError(
                    f"the query is refused because {word} reaches beyond the graph, to the server"
                )
        elif word == "CALL" and following not in ("{", "("):
            procedure, _ = self._dotted_name(index + 1)
            if procedure.lower() not in map(str.lower, _PROCEDURES):
                raise _not_known_to_read(procedure)

    def _check_hops(self, index: int) -> None:
        """Refuse ``-[:LINK*]-``. Even a small map has more paths than any machine can list."""
        if (self.at(index - 1), self.at(index)) != ("-", "["):
            return
        ends, rest = ("]", "{", "(", "WHERE"), self.tokens[index + 1 :]
        inside = list(takewhile(lambda token: token.text.upper() not in ends, rest))
        texts = [token.text.upper() for token in inside]
        if "*" not in texts or self.at(index - 2) not in (")", "<"):
            return
        before, bounds = inside[: texts.index("*")], texts[texts.index("*") + 1 :]
        types = {str(b.name).upper() for a, b in pairwise(before) if a.text in ":|" and b.name}
        is_bounded = bool(bounds) and (bounds[-1].isdigit() or bounds[-1].startswith("$"))
        is_search = any("SHORTEST" in word for word in bounds) or self._in_search(index)
        if not (is_bounded or is_search) and (types & LOOPING or not types):
            raise StoreError(
                f"the query is refused because the * at character {inside[len(before)].start + 1} "
                "has no upper bound, and a map has too many paths to list; "
                "write a bound, as in *1..3, or ask for shortestPath((a)-[:LINK*]->(b))"
            )

    def _in_search(self, index: int) -> bool:
        """Whether a token is in a pattern of which only the shortest matches are wanted."""
        depth = 0
        for earlier in reversed(range(index)):
            word = self.at(earlier)
            depth += (word == ")") - (word == "(")
            if depth <= 0 and word in ("MATCH", ",", "SHORTEST"):
                return word == "SHORTEST"
            if depth < 0 and word in _SEARCHES:
                return True
        return False

    def _is_property(self, index: int) -> bool:
        return self.at(index - 1) == "." and self.tokens[index - 2].kind != "number"

    def _dotted_name(self, index: int) -> tuple[str, int]:
        end = index + 1
        while self.at(end) == ".":
            end += 2
        return "".join(token.name or token.text for token in self.tokens[index:end]), end


def _tokenize(cypher: str) -> tuple[str, tuple[Token, ...]]:
    # Neo4j expands these before it parses, so that one could close a string.
    if "\\u" in cypher.lower():
        raise StoreError(r"a query cannot hold \u escapes; write the character, or use a parameter")
    pieces, tokens, start = [], [], 0
    while start < len(cypher):
        match = _TOKEN.match(cypher, start)
        if match is None:
            raise StoreError(
                f"the query has an unclosed quote or comment, or a stray sign, at character "
                f"{start + 1}: {cypher[start : start + 20]!r}"
            )
        # Blanking comments leaves no room for an engine to end one elsewhere than we do.
        pieces.append(" " * len(match[0]) if match.lastgroup == "comment" else match[0])
        if match.lastgroup not in ("space", "comment"):
            tokens.append(Token(str(match.lastgroup), match[0], start))
        start = match.end()
    return "".join(pieces), tuple(tokens)


def _changes(keyword: str) -> StoreError:
    return StoreError(
        f"the query is refused because {keyword} would change the graph, which must stay "
        "equal to the saved maps; only saving and deleting maps change it"
    )


def _opens_files(keyword: str) -> StoreError:
    return StoreError(
        f"the query is refused because {keyword} reads or writes files; a query only reads the "
        "graph, and `graphsom export` writes it out"
    )


def _not_known_to_read(name: str) -> StoreError:
    return StoreError(
        f"the query is refused because {name} might change the graph or open files; "
        f"the procedures allowed are {', '.join(_PROCEDURES)}"
    )
