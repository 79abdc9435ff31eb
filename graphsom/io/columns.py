"""Decide what each column of a table is for: a feature, an id, a label or metadata.

A numeric column is a feature, unless it has a role or a name that can mean nothing else.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.data.dataset import RowInfo
from graphsom.data.schema import ROW_NAMES, Schema, find_columns, is_called, words_of
from graphsom.errors import InputError, listed
from graphsom.io.features import Features, features_of, named_features
from graphsom.io.metadata import Metadata, label_column
from graphsom.io.numbers import NUMBER_LIKE, as_numbers, is_number, without_missing, without_unit
from graphsom.io.options import as_names, missing_words, stored_options
from graphsom.io.table import Part, Table, can_name, id_column, is_frame, is_vector

_NUMBER = r"( (index|idx|number|num|no|nr|id))?"
_UNIT = r"( ([mµμun]?s(ec)?|secs|seconds|min(ute)?s?|h|h(ou)?rs?|d|days?|utc))?"
_TIME_STAMP = rf"date|(date ?time|time ?stamp|time|ts){_UNIT}"
_ELAPSED = rf"t|(seconds|sec){_UNIT}"
ORDER_NAMES = rf"{_TIME_STAMP}|{_ELAPSED}|(frame|step|time ?step){_NUMBER}"
SEQUENCE_NAMES = (
    "(sequence|seq|utterance|recording|trajectory|track|series|session|trial|run|episode|trip"
    f"|sentence){_NUMBER}"
)
# For each role: the names that mean it whatever the type, and those that do for whole numbers.
# A year counts as a time stamp: unlike a month or an hour, it never comes round again.
_NAMES = {
    "an id": (
        r"id|uuid|guid|row names|unnamed \d+|(index )?level \d",
        r".* (id|uuid|guid|idx)|idx|index|#|row ?id|rownames|subject|speaker|participant"
        r"|patient|user|zip|zip ?code|post ?code|fips",
    ),
    "a label": (
        r"labels?|class|target|category|cluster",
        r".* label|species|variety|cultivar|diagnosis|outcome|digit|word|phone",
    ),
    "a date": (_TIME_STAMP, r".* (date|datetime|timestamp)|year"),
}
_NAMES_IN_SEQUENCES = {
    "a counter": (
        "",
        "(frame|segment|step|time ?step|take|repetition|iteration|epoch|counter|fold"
        f"|record){_NUMBER}",
    ),
    "an id": ("", SEQUENCE_NAMES),
    "a date": (_ELAPSED, r"month|day|week|weekday|hour|minute"),
}
# In fewer rows than this, whole numbers may rise by 1 by chance.
_FEWEST_COUNTED_ROWS = 4
_WAY_OUT = "name the columns to use (columns=, or --columns)"


@dataclass(frozen=True)
class Selection:
    """What each column of a table is for, by the table's own names.

    ``key`` is the column of ids, of rows or of sequences. The ``own`` columns and the ``joined``
    ones describe the rows, and one of them may be the ``label``. ``fields`` are the data set's.
    """

    features: Features
    key: str | None
    weight: str | None
    own: list[str]
    joined: Metadata | None
    label: str | None
    fields: dict[str, Any]

    def info(self, part: Part, first_row: int = 0) -> RowInfo:
        """The ids, labels and metadata of the rows of a part."""
        names = [*self.own, *filter(None, [self.key, self.joined.id_name if self.joined else None])]
        rows = part.columns(names) if names else {}
        # Without an id column, a table has the numbers of its rows, by which labels may be paired.
        ids = RowInfo.numbered(first_row, first_row + part.n_rows).ids
        if self.key is not None:
            ids = id_column(rows[self.key], self.key, part.place)
        columns = {name: rows[name] for name in self.own}
        if self.joined:
            columns = self.joined.columns_for(rows[self.joined.id_name].combine_chunks()) | columns
        return RowInfo(ids, id_name=self.key or ROW_NAMES).with_columns(columns, self.label)


def role_column(table: Table, schema: Schema, role: str, may_lack: bool = False) -> str | None:
    """The table's own name for the column that the schema gives a role."""
    wanted = [str(schema.roles[role])] if role in schema.roles else []
    return next(iter(table.own_names(wanted, may_lack or schema.may_lack(role))), None)


def metadata_columns(table: Table, schema: Schema) -> list[str] | None:
    """The table's own columns that ``metadata=`` names. None if it names none."""
    metadata = schema.roles.get("metadata")
    if metadata is None or isinstance(metadata, PathLike) or is_frame(metadata):
        return None
    is_like_a_path = isinstance(metadata, str) and bool({".", "/"} & set(metadata))
    found = table.own_names(as_names(metadata), is_like_a_path or schema.may_lack("metadata"))
    return None if is_like_a_path and not found else found


def select(table: Table, schema: Schema, key_role: str, order: Sequence[str] = ()) -> Selection:
    """Find the columns that the schema names, and choose the features if it names none."""
    metadata = metadata_columns(table, schema)
    joins = metadata is None and "metadata" in schema.roles  # It is a table, and names no columns.
    key, weight = role_column(table, schema, key_role), role_column(table, schema, "weight")
    label = role_column(table, schema, "label", may_lack=joins)
    has_y = schema.y_given and schema.kind == "vectors"
    if label is None and not has_y and ("label" not in schema.roles or schema.may_lack("label")):
        taken = {key, weight, *order, *(metadata or ()), *(schema.wanted or ())}
        free = [name for name in table.readable if name not in taken]
        label = next((name for name in free if name.strip().lower() == "label"), None)
    roles = {key_role: key, "weight": weight, "label": label}
    reasons = table.aside | dict.fromkeys(metadata or (), "metadata")
    reasons |= dict.fromkeys(order, "order") | {name: role for role, name in roles.items() if name}

    if features := named_features(table, schema):
        names: tuple[str, ...] | None = features.names
    else:
        reasons |= _reasons_to_leave_out(table, schema, reasons)
        features = _chosen_features(table, schema, reasons, key if key_role == "sequence" else None)
        names = features.names if table.named else schema.wanted
    left_out = {n: reasons.get(n, "not chosen") for n in table.types if n not in features.sources}
    if key is None and key_role == "id":
        key, roles["id"] = _id_column(table, schema, left_out)
        left_out |= {key: "id"} if key else {}

    if joins and key is None:
        raise InputError(f"metadata is joined by id, so name the {key_role} column of {table.name}")
    ids = table.parts.map(Part.columns, [key]).first()[0].unique() if joins else pa.nulls(0)
    of_files, joined_by = table.aside.get(str(key)) == "file name", key
    if key_role == "id" and (of_files or 0 < len(ids) < table.part_rows[0]):
        # The column names groups of rows, such as the sample of each cell, and not single rows.
        key, roles["id"] = _id_column(table, schema, left_out | {str(key): "metadata"})
    kept = metadata
    if kept is None:
        kinds = {name: kind for name, kind in table.readable.items() if name in left_out}
        kept = [n for n, k in kinds.items() if k != pa.null() and not pa.types.is_nested(k)]
        kept = [name for name in kept if name != key or not can_name(kinds[name])]
    own = list(dict.fromkeys([*kept, *order, *filter(None, [label])]))
    joined = Metadata(schema, ids, joined_by, of_files, own) if joins else None
    label = label or label_column(own, joined, schema)

    stored = {key_role: roles[key_role], "label": label, "metadata": metadata}
    stored = {role: name for role, name in stored.items() if name}
    stored |= {"optional": list(stored)} if stored else {}
    fields = {
        "columns": names,
        "n_columns": len(features.names),
        "categories": tuple(features.categories),
        "cell_bytes": features.dtype.itemsize,
        "lazy": table.lazy,
        "roles": stored | stored_options(schema),
        "left_out": {n: why for n, why in left_out.items() if table.aside.get(n) != "index"},
        "skipped": table.skipped,
    }
    return Selection(features, key, weight, own, joined, label, fields)


# Choosing the features


def _reasons_to_leave_out(table: Table, schema: Schema, known: dict[str, str]) -> dict[str, str]:
    """Those of the columns without a role that are not features, each with the reason."""
    rules = [*_NAMES.items()]
    # A table that names both a sequence and a frame holds sequences, however it is read.
    has_frames = find_columns(["frame"], [*table.types]) != [None]
    has_frames = has_frames and any(is_called(SEQUENCE_NAMES, name) for name in table.types)
    if schema.y_given and schema.kind == "vectors":
        rules = [("an id", _NAMES["an id"])]
    elif schema.kind == "sequences" or has_frames:
        rules += _NAMES_IN_SEQUENCES.items()
    free = {name: kind for name, kind in table.types.items() if name not in known}
    texts = [name for name, kind in table.readable.items() if name in free and kind == pa.string()]
    if texts:
        free |= table.parts.map(_types_in_text, texts, missing_words(schema.roles)).first()
    reasons = {}
    for name, kind in free.items():
        if not (is_number(kind) or is_vector(kind)):
            why = {pa.null(): "empty", pa.string(): "text"}.get(kind, "not numbers")
            reasons[name] = "date" if pa.types.is_temporal(kind) else why
        elif like := _named_like(name, kind, rules):
            reasons[name] = "text" if name in texts else f"named like {like}"
    return reasons


def is_named_like_a_label(name: str) -> bool:
    """Whether a column has a name such as "target" or "species"."""
    return is_called("|".join(_NAMES["a label"]), name)


def _named_like(
    name: str, kind: pa.DataType, rules: Sequence[tuple[str, tuple[str, str]]]
) -> str | None:
    # A byte is too small for an id, and is what some encoders make of a category.
    is_whole = pa.types.is_integer(kind) and kind != pa.uint8()
    if name.strip() in ("T", ""):  # A capital T is a temperature.
        return None
    words = words_of(name)
    for like, patterns in rules:
        if re.fullmatch("|".join(patterns[: 1 + is_whole]), words):
            return like
    return None


def _types_in_text(part: Part, names: list[str], missing: list[str]) -> dict[str, pa.DataType]:
    """The text columns that are meant as numbers, even if a stray word is among them."""
    found = {}
    for name, column in zip(names, part.columns(names).columns, strict=True):
        present = without_missing(column, missing).drop_null()
        cells, counts = without_unit(present).value_counts().flatten()
        is_numeric = pc.match_substring_regex(cells, NUMBER_LIKE)
        share = (pc.sum(counts.filter(is_numeric)).as_py() or 0) / (pc.sum(counts).as_py() or 1)
        # Names are often whole numbers, and seldom fractions. Digits alone are codes, like 007.
        has_fractions = pc.any(pc.match_substring_regex(cells.filter(is_numeric), "[.,]")).as_py()
        if share >= 0.1 and has_fractions:
            found[name] = pa.float64()
        elif share >= 0.5 and not pc.all(pc.ascii_is_decimal(cells)).as_py():
            found[name] = pa.int64()
    return found


def _chosen_features(
    table: Table, schema: Schema, reasons: dict[str, str], sequence: str | None
) -> Features:
    """The features in the columns that have no reason to be left out."""
    if not (used := [name for name in table.types if name not in reasons]):
        told = ", ".join(f"{name} ({reason})" for name, reason in list(reasons.items())[:8])
        raise InputError(f"{table.name} has no column of measurements: {told}")
    features, wanted = features_of(table, schema, used), schema.wanted
    # A model's columns are matched by position in a file without a header, so none is in doubt.
    file = table.name if table.from_file and wanted is None else None
    if suspects := [name for name in used if file is not None or table.types[name] == pa.string()]:
        table.parts.map(_check_choice, suspects, features.missing, sequence, file).first()
    if wanted is not None and len(wanted) != len(features.names):
        raise InputError(
            f"{table.name} has no header and {len(features.names)} columns of numbers; "
            f"{len(wanted)} are expected: {listed(wanted)}"
        )
    return features


def _check_choice(
    part: Part, names: list[str], missing: Sequence[str], sequence: str | None, file: str | None
) -> None:
    """Refuse text among numbers; and in a ``file``, whole numbers that count or are Unix times."""
    rows = part.columns([*names, *filter(None, [sequence])])
    for name in names:
        column = rows[name]
        # The first cells settle most numeric columns.
        first = as_numbers(column[:50], name, part.place) if is_number(column.type) else np.zeros(0)
        if is_vector(column.type) or (abs(np.modf(first)[0]) > 0).any():
            continue
        try:
            values = as_numbers(column, name, part.place, missing)
        except InputError as error:
            raise InputError(f"{error}; or {_WAY_OUT}") from None
        known = values[np.isfinite(values)]
        if file is None or not len(known) or (known % 1).any():
            continue
        steps = np.diff(values)
        if sequence:
            steps = steps[np.asarray(pc.equal(rows[sequence][1:], rows[sequence][:-1]), bool)]
        if len(steps) + 1 >= _FEWEST_COUNTED_ROWS and abs(steps[0]) == 1 and not np.ptp(steps):
            why = f"{'rises' if steps[0] > 0 else 'falls'} by 1 in every row, like a counter"
        elif any(1e9 <= known.min() / n <= known.max() / n < 2.2e9 for n in (1, 1e3, 1e6, 1e9)):
            why = "may be a Unix time"
        else:
            continue
        raise InputError(
            f"{file}: column {name!r} {why}; {_WAY_OUT}, or give it a role, such as "
            f"id={name!r} (--id) or, in sequences, order={name!r} (--order)"
        )


# Finding the ids


def _id_column(
    table: Table, schema: Schema, left_out: dict[str, str]
) -> tuple[str | None, str | None]:
    """The column that names these rows, if one does, and the column to name new rows by."""
    kinds, lead = table.readable, next(iter(table.types))
    free = [n for n in kinds if left_out.get(n, "label") not in ("label", "weight", "metadata")]
    names = [name for name in free if can_name(kinds[name])]
    called = [name for name in names if is_called(r"(.* )?(id|uuid|guid|name|sample)", name)]
    called.sort(key=lambda name: words_of(name) != "id")
    index = [n for n in free if left_out[n] == "index" or is_called(r"row names|unnamed 0", n)]
    rules = [*_NAMES.items(), *_NAMES_IN_SEQUENCES.items()]
    is_own_column = lead in names and left_out[lead] not in ("index", "category")
    is_like_ids = is_own_column and (
        kinds[lead] == pa.string()
        or _named_like(lead, kinds[lead], rules) in ("an id", "a counter")
    )
    first, by_index = [lead] * is_like_ids, schema.roles.get("id") == ROW_NAMES
    candidates = index if by_index else [*called, *index, *first]
    found = table.parts.map(_first_without_repeats, candidates).first() if candidates else None
    # A column that repeats here must not name the rows of a smaller table later.
    by_index |= any(name != found and name not in index for name in [*called, *first][:1])
    return found, ROW_NAMES if by_index and found in (None, *index) else found


def _first_without_repeats(part: Part, candidates: list[str]) -> str | None:
    for name in candidates:
        column = part.columns([name])[0]
        is_usable = not (column.null_count or pa.types.is_nested(column.type))
        if is_usable and len(column.unique()) == len(column):
            return name
    return None
