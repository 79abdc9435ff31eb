"""What a reader was asked for: its keywords, and the columns that they name."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from graphsom.data.schema import WantedColumns, find_columns, require_columns
from graphsom.errors import InputError
from graphsom.io.files import FILE_OPTIONS
from graphsom.io.table import Table
from graphsom.settings import Allowed, check


@dataclass(frozen=True)
class Request:
    """What a reader was asked for. ``keywords`` holds those that were given, by their names."""

    columns: tuple[str, ...] | None
    keywords: dict[str, Any]

    @staticmethod
    def of(
        columns: str | Iterable[object] | None, options: Mapping[str, Any], **keywords: Any
    ) -> Request:
        """Check a reader's `FileOptions`, and put them with its own keywords."""
        for name, value in options.items():
            if name not in FILE_OPTIONS:
                raise InputError(
                    f"{name}= (--{name.replace('_', '-')}) does not apply to this data"
                )
            if value is not None:
                check(name, value, FILE_OPTIONS[name])
        given = {name: v for name, v in {**options, **keywords}.items() if v is not None}
        if "missing" in given:
            given["missing"] = np.ravel(np.array(given["missing"], object)).tolist()
        return Request(
            columns if isinstance(columns, WantedColumns | None) else as_names(columns), given
        )

    def get(self, keyword: str) -> Any:
        """The value of a keyword, or None."""
        return self.keywords.get(keyword)

    @property
    def column_names(self) -> list[str]:
        """The name of every column that was asked for, as a measurement or for a role."""
        roles = ("id", "sequence", "order", "label", "weight", "tag", "value")
        given = [name for name in map(self.get, roles) if isinstance(name, str | list | tuple)]
        return [*(self.columns or ()), *chain.from_iterable(map(as_names, given))]

    def may_lack(self, role: str) -> bool:
        """Whether the data need have no column for a role."""
        return role in self.keywords.get("optional", ())

    def refuse_roles(self, source: str, *roles: str) -> None:
        """Refuse to look for these roles, or for any, in a source without columns to play them."""
        for role in roles or ("id", "sequence", "order", "label", "weight", "metadata", "tag"):
            if role in self.keywords and not self.may_lack(role):
                raise InputError(f"{role} needs a table with named columns, and this is {source}")

    def column(self, role: str, table: Table, may_lack: bool = False) -> str | None:
        """The table's own name for the column of a role."""
        if (name := self.get(role)) is None:
            return None
        check(role, name, Allowed("the name of a column", lambda v: isinstance(v, str | int)))
        return next(iter(own_names([str(name)], table, may_lack or self.may_lack(role))), None)

    def options_to_store(self) -> dict[str, Any]:
        """The keywords that also hold for the next file of the same kind."""
        names = {*FILE_OPTIONS, "layout", "time_format", "tag", "value", "absent", "symmetrize"}
        names -= {"footer", "metadata_id", "encoding"}  # UTF-8 would pass for any other encoding.
        return {name: value for name, value in self.keywords.items() if name in names}


def as_names(names: str | Iterable[object]) -> tuple[str, ...]:
    """One name, or any collection of them, as a tuple."""
    return tuple(map(str, [names] if isinstance(names, str | int) else names))


def own_names(wanted: Sequence[str], table: Table, may_lack: bool = False) -> list[str]:
    """How a table spells the names of some columns."""
    names = table.schema.names
    found = find_columns(wanted, names) if may_lack else require_columns(wanted, names, table.name)
    return [names[position] for position in found if position is not None]
