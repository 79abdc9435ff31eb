"""Settle what each column of a table is for, from what the reader was asked and from its name.

A column's name and type decide its role. Its values never do: they can only stop the read.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import chain
from os import PathLike
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.data.categories import indicators_of
from graphsom.data.schema import (
    ROW_NAMES,
    WantedColumns,
    find_columns,
    is_called,
    repeated_names,
    require_columns,
    words_of,
)
from graphsom.engine import require_memory
from graphsom.errors import InputError, listed
from graphsom.io.doubts import doubt_about, stop_if_in_doubt
from graphsom.io.files import FILE_OPTIONS, Options, naming
from graphsom.io.metadata import InfoColumns
from graphsom.io.numbers import mostly_words, without_missing
from graphsom.io.table import (
    Features,
    Part,
    Table,
    can_name,
    column_of,
    is_frame,
    is_number,
    is_vector,
    missing_words,
)
from graphsom.settings import Allowed, check

_TIME_UNITS = r"[mµμun]?s(ec)?|secs|seconds|min(ute)?s?|h|h(ou)?rs?|d|days?|utc"
_NAMES_OF_ANY_TYPE = {
    "an id": r"id|uuid|guid|row names|unnamed \d+|(index )?level \d",
    "a label": r"labels?|class|target|category|cluster",
    "a date": rf"date|(date ?time|time ?stamp|time|ts|seconds|sec)( ({_TIME_UNITS}))?",
}
_NUMBERING = r"( (index|idx|number|num|no|nr|id))?"
SEQUENCE_NAMES = (
    "(sequence|seq|utterance|recording|trajectory|track|series|session|trial|run|episode|trip"
    f"|sentence){_NUMBERING}"
)
_NAMES_OF_WHOLE_NUMBERS = {
    "a counter": "(frame|segment|step|time ?step|take|repetition|iteration|epoch|counter|fold"
    f"|record){_NUMBERING}",
    "an id": r".* (id|uuid|guid|idx)|idx|index|#|row ?id|rownames|subject|speaker|participant"
    f"|patient|user|zip|zip ?code|post ?code|fips|{SEQUENCE_NAMES}",
    "a label": r".* label|species|variety|cultivar|diagnosis|outcome|digit|word|phone",
    "a date": r".* (date|datetime|timestamp)|year|month|day|week|weekday|hour|minute",
}
ORDER_NAMES = rf"{_NAMES_OF_ANY_TYPE['a date']}|t|(frame|step|time ?step){_NUMBERING}"
_NAMES_OF_IDS = r"(.* )?(id|uuid|guid|name|sample)"
_ELEMENT = re.compile(r"(.*)\[[0-9]+\]")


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


def missing_numbers(options: Options) -> list[float]:
    """The numbers that ``missing=`` lists."""
    return [code for code in options.get("missing", ()) if not isinstance(code, str)]


# Roles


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
    features = replace(features, missing=missing_words(request.keywords))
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
    texts = {c.name: _types_that_measure(c.name) for c in free if c.type == pa.string()}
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
    features = features_of(table, used)
    if len(used) > 1 and (lists_used := [name for name in used if features.sources[name]]):
        other = next(name for name in used if name != lists_used[0])
        raise doubt_about(other, f"may or may not belong with the vectors in {lists_used[0]!r}")
    if wanted is not None and len(wanted) != len(features.names):
        raise InputError(
            f"{table.name} has no header and {len(features.names)} columns of numbers; "
            f"{len(wanted)} are expected: {listed(wanted)}"
        )
    return features, features.names if table.named else wanted


def reason_to_leave_out(name: str, kind: pa.DataType) -> str | None:
    """Why a column is no measurement, if it is none."""
    if not (is_number(kind) or is_vector(kind)):
        known = {pa.null(): "empty", pa.string(): "text"}
        return "date" if pa.types.is_temporal(kind) else known.get(kind, "not numbers")
    if name.strip() == "t":  # A capital T is a temperature.
        return "named like a date"
    # A byte is too small for an id, and is what some encoders make of a category.
    is_whole = pa.types.is_integer(kind) and kind != pa.uint8()
    words = words_of(name)
    for names in (_NAMES_OF_ANY_TYPE, _NAMES_OF_WHOLE_NUMBERS)[: 1 + is_whole]:
        for role, pattern in names.items():
            if re.fullmatch(pattern, words):
                return f"named like {role}"
    return None


def _types_that_measure(name: str) -> list[pa.DataType]:
    return [kind for kind in (pa.float64(), pa.int64()) if not reason_to_leave_out(name, kind)]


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


# Measurements


def features_of(
    table: Table,
    columns: Sequence[str],
    wanted: Sequence[str] | None = None,
    categories: Mapping[str, dict[str, str]] | None = None,
) -> Features:
    """The features in these columns; ``wanted`` spells or picks them as the user did."""
    categories = categories or {}
    kinds = [table.schema.field(name).type for name in columns]
    vectors = [name for name, kind in zip(columns, kinds, strict=True) if is_vector(kind)]
    widths = table.parts.map(_widths, vectors).first() if vectors else {}
    sources = dict.fromkeys(columns) | widths
    for name, kind in zip(sources, kinds, strict=True):
        is_text = kind in (pa.string(), pa.null()) or name in categories
        if not (is_number(kind) or is_vector(kind) or is_text):
            raise InputError(f"column {name!r} holds {kind}, not numbers")
    single = all((k.value_type if is_vector(k) else k) == pa.float32() for k in kinds)
    dtype = np.float32 if single else np.float64
    elements = {name: _elements(name, width) for name, width in sources.items()}
    elements |= {name: list(own) for name, own in categories.items()}
    every = [element for each in elements.values() for element in each]
    if wanted is None:
        return Features(sources, tuple(every), dtype)
    lists = {name: each for name, each in elements.items() if sources[name] is not None}
    wanted = [element for name in wanted for element in lists.get(name, [name])]
    picks = require_columns(wanted, every)
    if len(picks) < len(every):
        picked = {every[at] for at in picks}
        odd = next(name for name in lists if not picked.issuperset(lists[name]))
        raise InputError(f"the lists in column {odd!r} are longer than expected: {widths[odd]}")
    in_order = picks == sorted(picks)
    return Features(sources, tuple(wanted), dtype, None if in_order else picks, categories)


def _source_of(name: str) -> str:
    """The column that a feature would come from if it were an element of a list."""
    element = _ELEMENT.fullmatch(name)
    return element[1] if element else name


def _widths(part: Part, lists: list[str]) -> dict[str, int]:
    rows = next(part.batches(lists))
    lengths = {name: pc.list_value_length(rows[name][:1])[0].as_py() for name in lists}
    for name, length in lengths.items():
        if not length:
            raise InputError(f"{part.place(0)}, column {name!r}: the list is empty")
    return lengths


def _elements(name: str, width: int | None) -> list[str]:
    return [name] if width is None else [f"{name}[{at}]" for at in range(width)]


def named_features(table: Table, wanted: Sequence[str]) -> Features | None:
    """The features with these names. None if a table without a header goes by position."""
    names, of_model = table.schema.names, wanted if isinstance(wanted, WantedColumns) else None
    lacking = of_model.lacking(names) if of_model else []
    present = [name for name in with_indicators([table], wanted) if name not in lacking]
    absent = [n for n, at in zip(present, find_columns(present, names), strict=True) if at is None]
    indicators = indicators_of(names, absent)
    owners = {each: name for name, own in indicators.items() for each in own}
    names_layers = of_model and of_model.layers and not of_model.is_fitted
    if not (table.named or names_layers) and {*absent} - {*owners}:
        return None
    if repeated := repeated_names(wanted):
        raise InputError(f"column {listed(repeated)} is asked for more than once")
    lists = {column.name for column in table.schema if is_vector(column.type)}
    asked = (owners.get(n, _source_of(n) if _source_of(n) in lists else n) for n in present)
    sources = list(dict.fromkeys(asked))
    own = [names[at] for at in require_columns(sources, names, table.name)]
    categories = {
        name: {each: each[len(source) + 1 :] for each in indicators[source]}
        for name, source in zip(own, sources, strict=True)
        if source in indicators
    }
    return features_of(table, own, present, categories)


def with_indicators(tables: Iterable[Table], wanted: Sequence[str]) -> Sequence[str]:
    """The wanted names, with an indicator for each category that the tables have in a column."""
    if isinstance(wanted, WantedColumns) and wanted.is_fitted:
        return wanted
    holders: dict[str, list[tuple[Table, str]]] = {}
    for table in tables:
        names = table.schema.names
        for name, at in zip(wanted, find_columns(wanted, names), strict=True):
            if at is not None and _holds_categories(table, names[at]):
                holders.setdefault(name, []).append((table, names[at]))
    indicators = {n: [f"{n}={v}" for v in _categories(own, n)] for n, own in holders.items()}
    return tuple(each for name in wanted for each in indicators.get(name, [name]))


def _holds_categories(table: Table, name: str) -> bool:
    if table.aside.get(name) == "category":
        return True
    # Numbers that are stored as text stay numbers, so that a stray word among them is named.
    is_text = table.schema.field(name).type == pa.string()
    return is_text and table.parts.map(_has_words, name).first()


def _has_words(part: Part, name: str) -> bool:
    return mostly_words(without_missing(column_of(part, name)).drop_null().unique())


def _categories(holders: list[tuple[Table, str]], name: str) -> list[str]:
    counts = (table.parts.map(_counted, own).gather() for table, own in holders)
    counted = pa.concat_arrays([*chain(*counts)])
    values = counted.field("values").unique().sort().cast(pa.string()).to_pylist()
    if not values:
        raise InputError(f"column {name!r} has no values to learn from; leave it out")
    if len(values) == counted.field("counts").to_numpy().sum() > 2:
        raise InputError(
            f"column {name!r} has another value in every row, like an id, and so no categories; "
            "leave it out"
        )
    job = f"a column for each of the {len(values):,} categories of {name!r}"
    require_memory(24 * max(holders[0][0].part_rows) * len(values), job, "leave it out")
    return [value for value in values if value]


def _counted(part: Part, name: str) -> pa.Array:
    return column_of(part, name).drop_null().value_counts()
