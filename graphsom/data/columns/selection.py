"""Settle what each column of a table is for."""

from collections import Counter
from dataclasses import dataclass
from os import PathLike
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from graphsom.data import names
from graphsom.data.columns import vocabulary
from graphsom.data.columns.choosing import CODES, Sample, check_text, reasons_to_leave_out
from graphsom.data.columns.features import Features, source_of
from graphsom.data.formats import ENDING, FILE_COLUMN
from graphsom.data.formats.frames import is_frame
from graphsom.data.notes import Lookup, NoteColumns, whole
from graphsom.data.table import Part, Table, can_name, is_number, is_vector, read
from graphsom.errors import InputError

_IDS_TO_MATCH = 1000


@dataclass(frozen=True)
class Request:
    """The columns that the user named. ``roles`` maps "id", "sequence" and so on to a name."""

    columns: tuple[str, ...] | None
    roles: dict[str, str | None]
    metadata: Any = None
    optional: tuple[str, ...] = ()

    @property
    def text(self) -> list[str]:
        """The columns that hold names, however much those look like numbers."""
        return [name for role in ("id", "sequence", "label") if (name := self.roles.get(role))]

    @property
    def gives_roles(self) -> list[str]:
        """The roles that the data must have a column for."""
        given = {**self.roles, "metadata": self.metadata}
        return [role for role in given if given[role] is not None and role not in self.optional]

    def refuse_roles(self, source: str) -> None:
        """Refuse to look for roles in a source that has no columns to play them."""
        if given := self.gives_roles:
            raise InputError(f"{given[0]} needs a table with named columns, and this is {source}")


@dataclass(frozen=True)
class Selection:
    """What each column of a table is for, by the table's own names."""

    features: Features
    columns: tuple[str, ...] | None
    notes: NoteColumns
    roles: dict[str, str]
    left_out: dict[str, str]
    listed_metadata: list[str] | None

    def as_keywords(self) -> dict[str, Any]:
        """The keywords that read other data in the same way, with or without its notes."""
        keywords: dict[str, Any] = {r: name for r, name in self.roles.items() if r != "weight"}
        if self.notes.label is not None:
            keywords["label"] = self.notes.label
        if self.listed_metadata:
            keywords["metadata"] = self.listed_metadata
        if optional := [role for role in ("id", "label", "metadata") if role in keywords]:
            keywords["optional"] = optional
        return keywords


def select(table: Table, request: Request) -> Selection:
    """Find the columns that the request names, and choose the features if it names none."""
    listed, lookup_source = metadata_of(table, request)
    roles = roles_of(table, request, may_look_up_label=lookup_source is not None)
    by_name = request.columns is not None and (table.named or _all_found(request.columns, table))
    reasons = {**table.aside, **dict.fromkeys(listed or (), "metadata")}
    reasons |= {name: role for role, name in roles.items()}
    if by_name:
        sources = _sources(table, request.columns or ())
    else:
        candidates = [name for name in table.schema.names if name not in reasons]
        reasons |= _judged(table, roles, candidates, request)
        sources = [name for name in candidates if name not in reasons]
    used = set(sources)
    left_out = {n: reasons.get(n, "not chosen") for n in table.schema.names if n not in used}
    if not sources:
        told = ", ".join(f"{name} ({reason})" for name, reason in list(left_out.items())[:8])
        raise InputError(f"{table.name} has no column of measurements: {told}")

    wanted = request.columns if by_name else None
    features = Features.of(table.schema, _widths(table, sources), wanted)
    columns = features.names if table.named or by_name else request.columns
    if columns is not None and len(columns) != len(features.names):
        raise InputError(
            f"{table.name} has no header and {len(features.names)} columns of numbers; "
            f"{len(columns)} are expected: {names.listed(columns)}"
        )
    lacks_id = "id" in request.roles and "id" not in roles
    if lacks_id and (found := _id_column(table, left_out, roles)):
        roles["id"], left_out[found] = found, "id"
    notes = _note_columns(table, request, roles, listed, lookup_source, left_out)
    roles.pop("label", None)
    return Selection(features, columns, notes, roles, left_out, listed)


def on_first_part(table: Table, function: Any, *shared: Any) -> Any:
    """``function(part, *shared)`` for the first part, worked out wherever that part is."""
    return table.parts.select([0]).map(function, *shared).gather()[0]


def metadata_of(table: Table, request: Request) -> tuple[list[str] | None, Any]:
    """The table's own columns that are named as metadata, or else the file or frame that is."""
    metadata, available = request.metadata, table.schema.names
    if metadata is None or isinstance(metadata, PathLike) or is_frame(metadata):
        return None, metadata
    wanted = names.as_names(metadata) or ()
    positions = names.find(wanted, available)
    if isinstance(metadata, str) and positions == [None] and {".", "/"} & set(metadata):
        return None, metadata
    if "metadata" not in request.optional:
        names.require(wanted, available, table.name)
    return [available[position] for position in positions if position is not None], None


def roles_of(table: Table, request: Request, may_look_up_label: bool = False) -> dict[str, str]:
    """The table's own name for the column of each role that was asked for."""
    available = table.schema.names
    roles = {}
    for role, name in request.roles.items():
        if name is None:
            continue
        if not isinstance(name, str | int):
            raise InputError(f"{role} must be the name of a column, not {type(name).__name__}")
        may_lack = role in request.optional or (role == "label" and may_look_up_label)
        if not may_lack or names.find([str(name)], available) != [None]:
            roles[role] = available[names.require([str(name)], available, table.name)[0]]
    return roles


def _all_found(columns: tuple[str, ...], table: Table) -> bool:
    return None not in names.find(columns, table.schema.names)


def _sources(table: Table, columns: tuple[str, ...]) -> list[str]:
    """The table's columns in which the wanted ones lie."""
    if repeated := [name for name, count in Counter(columns).items() if count > 1]:
        raise InputError(f"column {names.listed(repeated)} is asked for more than once")
    available = table.schema.names
    lists = {column.name for column in table.schema if is_vector(column.type)}
    wanted = dict.fromkeys(source_of(n) if source_of(n) in lists else n for n in columns)
    return [available[position] for position in names.require([*wanted], available, table.name)]


def _judged(
    table: Table, roles: dict[str, str], candidates: list[str], request: Request
) -> dict[str, str]:
    others = [name for name in candidates if not is_number(table.schema.field(name).type)]
    if request.columns is not None and len(candidates) - len(others) == len(request.columns):
        # With no header, the count is all there is to go by, and the numeric columns fit it.
        candidates = others
    if not candidates:
        return {}
    reasons = on_first_part(table, _judge, not table.lazy, roles, candidates)
    unproven = [name for name, reason in reasons.items() if reason in (CODES, "empty")]
    if unproven and len(table.parts) > 1:
        table.parts.map(check_text, unproven).gather()
    return dict(reasons)


def _judge(
    part: Part, is_everything: bool, roles: dict[str, str], candidates: list[str]
) -> dict[str, str]:
    sample = Sample(part, is_everything, roles.get("sequence"), roles.get("order"))
    return reasons_to_leave_out(sample, candidates)


def _widths(table: Table, sources: list[str]) -> dict[str, int | None]:
    lists = [name for name in sources if is_vector(table.schema.field(name).type)]
    return {
        **dict.fromkeys(sources),
        **(on_first_part(table, _first_lengths, lists) if lists else {}),
    }


def _first_lengths(part: Part, lists: list[str]) -> dict[str, int]:
    rows = next(part.batches(lists))
    lengths = {name: pc.list_value_length(rows[name][:1])[0].as_py() for name in lists}
    for name, length in lengths.items():
        if not length:
            raise InputError(f"{part.place(0)}, column {name!r}: the list is empty")
    return lengths


def _id_column(table: Table, left_out: dict[str, str], roles: dict[str, str]) -> str | None:
    """The column that names the rows, if one evidently does."""
    taken = {*roles.values(), *(name for name in left_out if left_out[name] == "metadata")}
    free = [
        name for name in left_out if name not in taken and can_name(table.schema.field(name).type)
    ]
    candidates = [
        name for name in free if vocabulary.names_an_id(name) or left_out[name] == "index"
    ]
    candidates.sort(key=lambda name: name.lower() != "id")
    first = table.schema.names[0]
    if first in free and left_out[first] in ("text", "id", "counter", CODES):
        candidates.append(first)
    return on_first_part(table, _first_without_repeats, candidates) if candidates else None


def _first_without_repeats(part: Part, candidates: list[str]) -> str | None:
    for name in candidates:
        column = read(part, [name])[name]
        if not column.null_count and len(column.unique()) == len(column):
            return name
    return None


def _note_columns(
    table: Table,
    request: Request,
    roles: dict[str, str],
    listed: list[str] | None,
    lookup_source: Any,
    left_out: dict[str, str],
) -> NoteColumns:
    key, label = roles.get("sequence", roles.get("id")), roles.get("label")
    if listed is None:
        listed = [
            name
            for name in left_out
            if name not in (key, label)
            and (kind := table.schema.field(name).type) != pa.null()
            and not pa.types.is_nested(kind)
        ]
    metadata = tuple(dict.fromkeys([*listed, *filter(None, [roles.get("order")])]))
    if lookup_source is None:
        return NoteColumns(label, metadata)
    if key is None:
        role = "id" if "id" in request.roles else "sequence"
        raise InputError(f"metadata is joined by id, so name the {role} column of {table.name}")
    ignored = ENDING if key == FILE_COLUMN and key in table.aside else ""
    lookup = Lookup.open(lookup_source, on_first_part(table, _some_ids, key), key, ignored)
    if label is not None:
        return NoteColumns(label, metadata, lookup)
    wanted = request.roles.get("label")
    return NoteColumns.find(wanted, "label" in request.optional, metadata, lookup, table.name)


def _some_ids(part: Part, name: str) -> pa.Array:
    return whole(next(part.batches([name]))[name]).unique()[:_IDS_TO_MATCH]
