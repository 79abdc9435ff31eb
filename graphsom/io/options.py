"""The keywords of the readers: what each may be, and which ones a model stores."""

from collections.abc import Iterable
from dataclasses import replace
from typing import get_type_hints

import numpy as np

from graphsom.data.schema import Schema
from graphsom.errors import InputError
from graphsom.io.files import FileOptions, Options
from graphsom.settings import ARRAY, TEXT, Allowed, check, number, one_of

_HINTS = get_type_hints(FileOptions, include_extras=True)
FILE_OPTIONS = {name: hint.__metadata__[0] for name, hint in _HINTS.items()}
_COLUMN = Allowed("the name of a column", lambda value: isinstance(value, str | int))
_CHECKED_LATER = Allowed("anything", lambda value: True)
_KEYWORDS = {
    "vectors": dict.fromkeys(("id", "weight"), _COLUMN) | {"ids": ARRAY, "label": _CHECKED_LATER},
    "sequences": dict.fromkeys(("sequence", "label", "tag", "value"), _COLUMN)
    | dict.fromkeys(("order", "max_gap", "audio"), _CHECKED_LATER)
    | {"time_format": TEXT, "layout": one_of("frames", "rows")},
    "matrix": dict.fromkeys(("ids", "label"), _CHECKED_LATER)
    | {"value": _COLUMN, "absent": number(0), "symmetrize": one_of("mean", "min", "max")}
    | {"layout": one_of("square", "condensed", "pairs", "phylip")},
    "items": dict.fromkeys(("ids", "label"), _CHECKED_LATER),
}
_OF_ALL = FILE_OPTIONS | dict.fromkeys(("metadata", "optional"), _CHECKED_LATER)
# The others describe one file only. A stored encoding would garble a later file in UTF-8.
_STORED = {*FILE_OPTIONS, "layout", "time_format", "tag", "value", "absent", "symmetrize"}
_STORED -= {"footer", "metadata_id", "encoding"}


def checked(schema: Schema) -> Schema:
    """The schema with its keywords checked, and without those that are None."""
    if not schema.roles:  # A live loop may come here for every frame.
        return schema
    allowed = _OF_ALL | _KEYWORDS[schema.kind]
    roles = {name: value for name, value in schema.roles.items() if value is not None}
    for name, value in roles.items():
        if name not in allowed:
            raise InputError(f"{name}= (--{name.replace('_', '-')}) does not apply to this data")
        check(name, value, allowed[name])
    if "missing" in roles:
        roles["missing"] = np.ravel(np.array(roles["missing"], object)).tolist()
    return replace(schema, roles=roles)


def choosing(schema: Schema, columns: str | Iterable[object] | None) -> Schema:
    """The schema with the features that a user named as ``columns=``."""
    if (names := None if columns is None else as_names(columns)) == ():
        raise InputError("columns= (--columns) must name at least one column")
    return replace(schema, columns=names, is_fitted=False)


def as_names(names: str | Iterable[object]) -> tuple[str, ...]:
    """One name, or any collection of them, as a tuple."""
    return tuple(map(str, [names] if isinstance(names, str | int) else names))


def role_names(schema: Schema, *roles: str) -> list[str]:
    """The names of the columns that were given for these roles."""
    given = map(schema.roles.get, roles)
    return [n for names in given if isinstance(names, str | list | tuple) for n in as_names(names)]


def refuse_roles(schema: Schema, source: str, *roles: str) -> None:
    """Refuse these roles, or any role, for a source that has no named columns."""
    for role in roles or ("id", "ids", "sequence", "order", "label", "weight", "metadata", "tag"):
        if role in schema.roles and not schema.may_lack(role):
            raise InputError(f"{role} needs a table with named columns, and this is {source}")


def describing(schema: Schema) -> dict[str, object]:
    """The keywords that describe an array's rows. Those that a model has stored are left out."""
    names = ("id", "ids", "label", "metadata", "metadata_id")
    return {n: schema.roles[n] for n in names if n in schema.roles and not schema.may_lack(n)}


def stored_options(schema: Schema) -> dict[str, object]:
    """The keywords that also hold for the next file of the same kind."""
    return {name: value for name, value in schema.roles.items() if name in _STORED}


def missing_numbers(roles: Options) -> list[float]:
    """The numbers that ``missing=`` lists."""
    return [code for code in roles.get("missing", ()) if not isinstance(code, str)]


def missing_words(roles: Options) -> list[str]:
    """The words that ``missing=`` lists."""
    return [code for code in roles.get("missing", ()) if isinstance(code, str)]
