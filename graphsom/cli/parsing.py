"""From the text of an option to the value that the library takes.

Text that is not of the expected form is mostly passed on as it is. The library then refuses it,
and says which values it allows.
"""

import csv
import re

from graphsom.errors import InputError


def names(texts: list[str]) -> list[str]:
    """Names from options that each hold one or several, quoted as in CSV where needed."""
    return [name for row in csv.reader(texts, skipinitialspace=True) for name in row]


def count(text: str) -> int | str:
    """A whole number, or else a word such as "auto"."""
    return int(text) if re.fullmatch(r"\d{1,18}", text) else text


def shape(text: str) -> tuple[int, ...] | int:
    """Side lengths from "12x10", or a node count from "120"."""
    sides = re.split(r"\s*[xX×,]\s*", text.strip())
    if not all(re.fullmatch(r"\d{1,18}", side) and int(side) > 0 for side in sides):
        raise InputError(f"--shape must be whole numbers of 1 or more, like 12x10, not {text!r}")
    return tuple(map(int, sides)) if len(sides) > 1 else int(sides[0])


def header(text: str) -> bool | int | str:
    """Whether a file has a header, or the number of its line."""
    return {"yes": True, "no": False}.get(text.lower(), count(text))


def separator(text: str) -> str:
    """The mark between cells. A tab is hard to type, so it has a name."""
    return "\t" if text in ("tab", "\\t") else text


def codes(texts: list[str]) -> list[float | str]:
    """The numbers or words that stand for a missing value."""
    return [_number_or_word(text) for text in texts]


def layers(texts: list[str]) -> dict[str, list[str]]:
    """The columns of each layer, from "size=mass,height". A name alone is a layer of one column."""
    found: dict[str, list[str]] = {}
    for text in texts:
        name, sign, columns = text.partition("=")
        found.setdefault(name, []).extend(names([columns if sign else name]))
    return found


def weights(texts: list[str], flag: str = "--layer-weight") -> dict[str, float | str]:
    """A number for each name, from "size=2,island=0.5"."""
    pairs = [text.rpartition("=") for text in names(texts)]
    if unnamed := [value for _, sign, value in pairs if not sign]:
        raise InputError(f"{flag} takes NAME=NUMBER, not {unnamed[0]!r}")
    return {name: _number_or_word(value) for name, _, value in pairs}


def cofactors(texts: list[str]) -> float | str | dict[str, float | str]:
    """One cofactor of the arcsinh for all the columns, or one for each column that is named."""
    is_for_all = len(texts) == 1 and "=" not in texts[0]
    return _number_or_word(texts[0]) if is_for_all else weights(texts, "--arcsinh")


def _number_or_word(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text
