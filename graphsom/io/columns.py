"""Settle what each column of a table is for.

A column's name and type decide its role. Its values never do: they can only stop the read.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from os import PathLike
from typing import Any

import pyarrow as pa

from graphsom.data.schema import ROW_NAMES
from graphsom.errors import InputError, listed
from graphsom.io.column_names import is_called, reason_to_leave_out, words_of
from graphsom.io.column_types import can_name
from graphsom.io.data_frames import is_frame
from graphsom.io.doubts import doubt_about, stop_if_in_doubt
from graphsom.io.features import Features, named_features
from graphsom.io.files import naming
from graphsom.io.metadata import InfoColumns
from graphsom.io.request import Request, as_names, own_names
from graphsom.io.table import Part, Table, column_of

_NAMES_OF_IDS = r"(.* )?(id|uuid|guid|name|sample)"


@dataclass(frozen=True)
class Selection:
    """What each column of a table is for, by the table's own names.

    ``key`` is the column of ids, of rows or of sequences. ``fields`` are those of the data set.
    """

    features: Features
    key: str | None
    weight: str | None
    info_columns: InfoColumns
    fields: dict[str, Any]


def select(table: Table, request: Request, key_role: str, order: Sequence[str] = ()) -> Selection:
    """Find the columns that the request names, and choose the measurements if it names none."""
    listed_metadata, joined = metadata_of(table, request)
    key, weight = request.column(key_role, table), request.column("weight", table)
    label = request.column("label", table, may_lack=joined is not None)
    if label is None and (request.get("label") is None or request.may_lack("label")):
        called = [name for name in table.schema.names if name.strip().lower() == "label"]
        taken = {key, weight, *order, *(listed_metadata or ()), *(request.columns or ())}
        label = next((name for name in called if name not in taken), None)
    roles = {key_role: key, "weight": weight, "label": label}
    reasons = table.aside | dict.fromkeys(listed_metadata or (), "metadata")
    reasons |= dict.fromkeys(order, "order") | {name: role for role, name in roles.items() if name}

    sequence = key if key_role == "sequence" else None
    lacks_order = key_role == "sequence" and not order
    features, columns = _measurements(table, request, reasons, sequence, lacks_order)
    others = [name for name in table.schema.names if name not in features.sources]
    left_out = {name: reasons.get(name, "not chosen") for name in others}
    if key is None and key_role == "id":
        key, roles["id"] = _id_column(table, left_out, request.get("id") == ROW_NAMES)
        left_out |= {key: "id"} if key else {}

    metadata = listed_metadata
    if metadata is None:
        rest = [table.schema.field(name) for name in others if name != label]
        rest = [c for c in rest if c.type != pa.null() and not pa.types.is_nested(c.type)]
        metadata = [c.name for c in rest if c.name != key or not can_name(c.type)]
    info_columns = InfoColumns(label, tuple(dict.fromkeys([*metadata, *order])))
    if joined is not None:
        if key is None:
            raise InputError(
                f"metadata is joined by id, so name the {key_role} column of {table.name}"
            )
        ids = table.first_rows([key])[0].unique()
        of_files = table.aside.get(key) == "file name"
        info_columns = info_columns.joined(request.keywords, ids, key, of_files)

    stored = {key_role: roles[key_role], "label": info_columns.label, "metadata": listed_metadata}
    stored = {role: name for role, name in stored.items() if name}
    stored |= {"optional": list(stored)} if stored else {}
    fields = {
        "columns": columns and tuple(columns),
        "categories": tuple(features.categories),
        "roles": stored | request.options_to_store(),
        "left_out": {n: why for n, why in left_out.items() if table.aside.get(n) != "index"},
        "skipped": table.skipped,
    }
    return Selection(features, key, weight, info_columns, fields)


def metadata_of(table: Table, request: Request) -> tuple[list[str] | None, object]:
    """The table's own columns that are named as metadata, or else the file or frame that is."""
    metadata = request.get("metadata")
    if metadata is None or isinstance(metadata, PathLike) or is_frame(metadata):
        return None, metadata
    is_like_a_path = isinstance(metadata, str) and {".", "/"} & set(metadata)
    if is_like_a_path and not own_names([metadata], table, may_lack=True):
        return None, metadata
    return own_names(as_names(metadata), table, request.may_lack("metadata")), None


def _measurements(
    table: Table, request: Request, reasons: dict[str, str], sequence: str | None, lacks_order: bool
) -> tuple[Features, tuple[str, ...] | None]:
    """The features and their names. Why each other column is none is added to ``reasons``."""
    wanted = request.columns
    if wanted is not None and (features := named_features(table, wanted)):
        return features, features.names

    free = [column for column in table.schema if column.name not in reasons]
    reasons |= {c.name: why for c in free if (why := reason_to_leave_out(c.name, c.type))}
    used = [column.name for column in free if column.name not in reasons]
    texts = [column.name for column in free if column.type == pa.string()]
    # With no header, a model's count of columns is all there is to go by.
    suspects = used if table.from_file and wanted is None else []
    if texts or suspects:
        with naming(table.name) if table.from_file else nullcontext():
            table.parts.map(
                stop_if_in_doubt, texts, suspects, sequence, table.from_file, lacks_order
            ).first()
    if not used:
        told = ", ".join(f"{name} ({reason})" for name, reason in list(reasons.items())[:8])
        raise InputError(f"{table.name} has no column of measurements: {told}")
    features = Features.of(table, used)
    if len(used) > 1 and (lists_used := [name for name in used if features.sources[name]]):
        other = next(name for name in used if name != lists_used[0])
        raise doubt_about(other, f"may or may not belong with the vectors in {lists_used[0]!r}")
    if wanted is not None and len(wanted) != len(features.names):
        raise InputError(
            f"{table.name} has no header and {len(features.names)} columns of numbers; "
            f"{len(wanted)} are expected: {listed(wanted)}"
        )
    return features, features.names if table.named else wanted


def _id_column(
    table: Table, left_out: dict[str, str], by_index: bool
) -> tuple[str | None, str | None]:
    """The column that names the rows, if one does, and the one to look for in new data."""
    free = [name for name, why in left_out.items() if why not in ("label", "weight", "metadata")]
    names = [name for name in free if can_name(table.schema.field(name).type)]
    called = [name for name in names if is_called(_NAMES_OF_IDS, name)]
    called.sort(key=lambda name: words_of(name) != "id")
    index = [n for n in free if left_out[n] == "index" or is_called(r"row names|unnamed 0", n)]
    like_ids, lead = ("text", "named like an id", "named like a counter"), table.schema.field(0)
    is_own_column = lead.name in names and left_out[lead.name] not in ("index", "category")
    is_like_ids = is_own_column and reason_to_leave_out(lead.name, lead.type) in like_ids
    first = [lead.name] if is_like_ids else []
    candidates = index if by_index else [*called, *index, *first]
    found = table.parts.map(_first_without_repeats, candidates).first() if candidates else None
    # A column that repeats here must not name the rows of a smaller table later.
    by_index |= any(name != found and name not in index for name in [*called, *first][:1])
    return found, ROW_NAMES if by_index and found in (None, *index) else found


def _first_without_repeats(part: Part, candidates: list[str]) -> str | None:
    for name in candidates:
        column = column_of(part, name)
        is_usable = not (column.null_count or pa.types.is_nested(column.type))
        if is_usable and len(column.unique()) == len(column):
            return name
    return None
