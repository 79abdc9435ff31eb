"""A query as a tree of its brackets, which is all the grammar that the translation needs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from graphsom_storage.cypher import Query, Token
from graphsom_storage.errors import StoreError

_CLOSERS = {"(": ")", "[": "]", "{": "}", "CASE": "END"}
_DOUBLE_SIGNS = {"<>", "<=", ">=", "!=", "=~", "..", "->"}
# After these, a keyword is only somebody's name.
_BEFORE_A_NAME = {".", "AS"}
_AFTER_A_NAME = {"", ":", ",", ".", ")", "AS"}


@dataclass(frozen=True)
class Piece(Token):
    """A token or, with the kind "group", all from a bracket or ``CASE`` to its end.

    Attributes
    ----------
    key
        What grammar goes by: a sign, a word in upper case, or how a group opens.
    gap
        A space, if one came before it.
    """

    key: str
    gap: str
    inner: tuple[Piece, ...] = ()


Pieces: TypeAlias = Sequence[Piece]


def pieces_of(query: Query) -> list[Piece]:
    """The pieces at the top of a query."""
    levels: list[list[Piece]] = [[]]
    for index, token in enumerate(query.tokens):
        here, gap = levels[-1], " " * query.text[token.start - 1 : token.start].isspace()
        is_name = token.kind == "word" and key_at(here, len(here) - 1) in _BEFORE_A_NAME
        key = query.at(index) if token.kind in ("word", "sign") and not is_name else token.kind
        piece = Piece(token.kind, token.text, token.start, key, gap)
        if key in _CLOSERS and not (key == "CASE" and query.at(index + 1) in _AFTER_A_NAME):
            levels.append([piece])
        elif len(levels) > 1 and key == _CLOSERS[here[0].key]:
            opening, *inner = levels.pop()
            text = query.text[opening.start : token.start + len(token.text)]
            levels[-1].append(replace(opening, kind="group", text=text, inner=tuple(inner)))
        elif here and not gap and (sign := here[-1].key + key) in _DOUBLE_SIGNS:
            here[-1] = replace(here[-1], text=sign, key=sign)
        elif key != ";":
            here.append(piece)
    if len(levels) > 1:
        opening = levels[-1][0]
        raise StoreError(
            f"syntax error: nothing closes the {opening.text} at character {opening.start + 1}"
        )
    return levels[0]


def key_at(pieces: Pieces, index: int) -> str:
    """The key of a piece, or nothing beyond either end."""
    return pieces[index].key if 0 <= index < len(pieces) else ""


def written(pieces: Pieces) -> str:
    """Pieces as the user wrote them."""
    return "".join(piece.gap + piece.text for piece in pieces).strip()


def cut(pieces: Pieces, key: str) -> tuple[Pieces, Pieces]:
    """What comes before and after the first piece with this key. Without one, all comes before."""
    at = next((n for n, piece in enumerate(pieces) if piece.key == key), len(pieces))
    return pieces[:at], pieces[at + 1 :]


def listed(pieces: Pieces) -> list[Pieces]:
    """What stands between the commas."""
    items: list[list[Piece]] = [[]]
    for piece in pieces:
        if piece.key == ",":
            items.append([])
        else:
            items[-1].append(piece)
    return list(items) if pieces else []


def hop_length(pieces: Pieces, index: int) -> int:
    """How many pieces make an arrow from here to a vertex, if one starts here."""
    end = index + (key_at(pieces, index) == "<")
    if key_at(pieces, end) != "-":
        return 0
    end += 1 + (key_at(pieces, end + 1) == "[")
    if key_at(pieces, end) not in ("-", "->"):
        return 0
    end += 1 + (key_at(pieces, end + 1) == ">")
    return end - index if key_at(pieces, end) == "(" else 0


def count_hops(pieces: Pieces) -> int:
    """How many arrows leave a vertex, at any depth."""
    return sum(
        count_hops(piece.inner) + (piece.key == "(" and hop_length(pieces, index + 1) > 0)
        for index, piece in enumerate(pieces)
    )


def has_property_of(name: str, pieces: Pieces) -> bool:
    """Whether something is taken out of a variable, at any depth."""
    return any(
        has_property_of(name, piece.inner)
        or (piece.name == name and key_at(pieces, index + 1) in (".", "{", ":"))
        for index, piece in enumerate(pieces)
    )
