"""Settle what each column of a table is for.

A column's name and type decide its role. Its values never do: they can only stop the read.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.data.dataset import Place
from graphsom.data.schema import ROW_NAMES, Wanted, find_columns, require_columns
from graphsom.errors import InputError, listed
from graphsom.io.files import FILE_OPTIONS, naming
from graphsom.io.metadata import Describing
from graphsom.io.named import named_features
from graphsom.io.numbers import NUMBER_LIKE, stray_word, without_missing
from graphsom.io.table import (
    Features,
    Part,
    Table,
    as_numbers,
    can_name,
    columns_of,
    is_frame,
    is_number,
    is_vector,
    sequence_order,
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
_NAMES_OF_CODES = r"(.* )?(code|type|group|number|no|nr|key|class|category|cluster)"
# Fewer rows than this show a pattern by chance.
_ENOUGH_ROWS = 10
_WAY_OUT = "name the columns to use (columns=, or --columns)"


def words_of(name: str) -> str:
    """A name in lower case, with a space wherever marks or capitals part its words."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.lower())) or name.strip()


def is_called(pattern: str, name: str) -> bool:
    """Whether the words of a whole name fit a pattern."""
    return re.fullmatch(pattern, words_of(name)) is not None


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


@dataclass(frozen=True)
class Request:
    """What a reader was asked for. ``keywords`` holds those that were given, by their names."""

    columns: tuple[str, ...] | None
    keywords: dict[str, Any]

    @staticmethod
    def of(columns: Any, options: Mapping[str, Any], **keywords: Any) -> Request:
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
        return Request(columns if isinstance(columns, Wanted | None) else as_names(columns), given)

    def get(self, keyword: str) -> Any:
        """The value of a keyword, or None."""
        return self.keywords.get(keyword)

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

    def lasting_options(self) -> dict[str, Any]:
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


@dataclass(frozen=True)
class Selection:
    """What each column of a table is for, by the table's own names.

    ``key`` is the column of ids, of rows or of sequences. ``fields`` are those of the data set.
    """

    features: Features
    key: str | None
    weight: str | None
    describing: Describing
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
    features, columns = _measurements(table, request, reasons, sequence)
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
    describing = Describing(label, tuple(dict.fromkeys([*metadata, *order])))
    if joined is not None:
        if key is None:
            raise InputError(
                f"metadata is joined by id, so name the {key_role} column of {table.name}"
            )
        ids = table.first_rows([key])[0].unique()
        of_files = table.aside.get(key) == "file name"
        describing = describing.joined(request.keywords, ids, key, of_files)

    lasting = {key_role: roles[key_role], "label": describing.label, "metadata": listed_metadata}
    lasting = {role: name for role, name in lasting.items() if name}
    lasting |= {"optional": list(lasting)} if lasting else {}
    fields = {
        "columns": columns and tuple(columns),
        "categories": tuple(features.categories),
        "roles": lasting | request.lasting_options(),
        "left_out": {n: why for n, why in left_out.items() if table.aside.get(n) != "index"},
        "skipped": table.skipped or {},
        "marks": table.marks,
    }
    return Selection(features, key, weight, describing, fields)


def metadata_of(table: Table, request: Request) -> tuple[list[str] | None, Any]:
    """The table's own columns that are named as metadata, or else the file or frame that is."""
    metadata = request.get("metadata")
    if metadata is None or isinstance(metadata, PathLike) or is_frame(metadata):
        return None, metadata
    is_like_a_path = isinstance(metadata, str) and {".", "/"} & set(metadata)
    if is_like_a_path and not own_names([metadata], table, may_lack=True):
        return None, metadata
    return own_names(as_names(metadata), table, request.may_lack("metadata")), None


def _measurements(
    table: Table, request: Request, reasons: dict[str, str], sequence: str | None
) -> tuple[Features, tuple[str, ...] | None]:
    """The features and their names. Why each other column is none is added to ``reasons``."""
    wanted = request.columns
    if wanted is not None and (features := named_features(table, wanted)):
        return features, features.names

    free = [column for column in table.schema if column.name not in reasons]
    reasons |= {c.name: why for c in free if (why := reason_to_leave_out(c.name, c.type))}
    used = [column.name for column in free if column.name not in reasons]
    texts = [column.name for column in free if column.type == pa.string()]
    from_file = table.skipped is not None
    # With no header, a model's count of columns is all there is to go by.
    suspects = used if from_file and wanted is None else []
    if texts or suspects:
        with naming(table.name) if from_file else nullcontext():
            table.parts.map(_stop_if_in_doubt, texts, suspects, sequence, from_file).first()
    if not used:
        told = ", ".join(f"{name} ({reason})" for name, reason in list(reasons.items())[:8])
        raise InputError(f"{table.name} has no column of measurements: {told}")
    features = Features.of(table, used)
    if len(used) > 1 and (lists_used := [name for name in used if features.sources[name]]):
        other = next(name for name in used if name != lists_used[0])
        raise _doubt(other, f"may or may not belong with the vectors in {lists_used[0]!r}")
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
        column = columns_of(part, [name])[0]
        is_usable = not (column.null_count or pa.types.is_nested(column.type))
        if is_usable and len(column.unique()) == len(column):
            return name
    return None


def _stop_if_in_doubt(
    part: Part, texts: list[str], numbers: list[str], sequence: str | None, from_file: bool
) -> None:
    rows = columns_of(part, [*texts, *numbers])
    for name in texts:
        _stop_at_numbers_as_text(rows[name], name, part.place, from_file)
    by_sequence, goes_on = sequence_order(part, sequence)
    for name in numbers:
        column = rows[name]
        if re.fullmatch(r"V\d+", name) and column.null_count > 0.9 * len(column):
            raise _doubt(name, "has no name and hardly a value, like a note beside the table")
        # The first cells settle most columns.
        if is_vector(column.type) or _has_fractions(as_numbers(column[:50], name, part.place)):
            continue
        values = as_numbers(column, name, part.place)[by_sequence]
        known = values[np.isfinite(values)]
        if _has_fractions(known) or not len(known) or known.min() == known.max():
            continue
        is_lone_y = name == "y" and "x" not in numbers
        if is_lone_y and len(np.unique(known)) <= min(100, len(known) // 4):
            raise _doubt(name, "may be a label or a measurement")
        steps = np.diff(values)[goes_on]
        if why := _like_codes(name, known) or _like_a_counter(known, steps, sequence is not None):
            raise _doubt(name, why)


def _has_fractions(numbers: np.ndarray) -> bool:
    return bool((abs(np.modf(numbers)[0]) > 0).any())


def _like_codes(name: str, numbers: np.ndarray) -> str | None:
    """How whole numbers look like codes, times or ids, if they do."""
    low, high, n_rows = numbers.min(), numbers.max(), len(numbers)
    if is_called(_NAMES_OF_CODES, name):
        return "may be a code or a measurement"
    if any(1e9 <= low / unit <= high / unit < 2.2e9 for unit in (1, 1e3, 1e6, 1e9)):
        return "may be a Unix time or a measurement"
    if 1900_01_01 <= low <= high <= 2100_12_31:
        months, days = numbers // 100 % 100, numbers % 100
        if ((months >= 1) & (months <= 12) & (days >= 1) & (days <= 31)).all():
            return "may be a date or a measurement"
    is_dense = n_rows <= high - low + 1 <= (n_rows if n_rows < 3 * _ENOUGH_ROWS else 1.25 * n_rows)
    are_long = low >= 10**5 and len(f"{low:.0f}") == len(f"{high:.0f}") and (numbers % 10).any()
    is_named_so = bool(re.search(r"(id|key|no|nr|num|number|code)$", name.lower()))
    # What R calls the row names of a table that it has read and written again.
    is_named_so |= name in ("X", "X.1", "...1") and bool((np.diff(numbers) > 0).all())
    may_be_ids = n_rows >= _ENOUGH_ROWS and (is_dense or are_long or is_named_so)
    return "never repeats, like an id" if may_be_ids and len(np.unique(numbers)) == n_rows else None


def _like_a_counter(numbers: np.ndarray, steps: np.ndarray, in_sequences: bool) -> str | None:
    """How whole numbers count, if they do. ``steps`` go from row to row within a sequence."""
    low, high = numbers.min(), numbers.max()
    if len(steps) < _ENOUGH_ROWS:
        counts = len(steps) > 2 and low in (0, 1) and (steps == 1).all()
        return "counts the rows" if counts else None
    if not steps.any():
        return "is the same throughout each sequence, like a label"
    if (steps == steps[0]).all():
        return "rises in equal steps, like a counter"
    falls = steps < 0
    climbs = low in (0, 1) and np.isin(steps[~falls], (0, 1)).all()
    starts_again = (falls.any() or in_sequences) and (steps[falls] < -1).all()
    # Sorted ratings from 1 to 5 climb too, but not far.
    least_climb = _ENOUGH_ROWS if (steps == 0).any() and not in_sequences else 4
    if climbs and starts_again and high - low >= least_climb:
        return "counts up and starts again, like a counter"
    return None


def _stop_at_numbers_as_text(
    column: pa.ChunkedArray, name: str, place: Place, from_file: bool
) -> None:
    present = without_missing(column).drop_null()
    distinct = present.value_counts()
    cells, counts = distinct.field(0), distinct.field(1)
    is_numeric = pc.match_substring_regex(cells, NUMBER_LIKE)
    share = (pc.sum(counts.filter(is_numeric)).as_py() or 0) / max(1, len(present))
    has_fractions = pc.any(pc.match_substring_regex(cells.filter(is_numeric), "[.,]")).as_py()
    # Names are often whole numbers, and seldom fractions.
    kind = pa.float64() if has_fractions else pa.int64()
    if share < (0.1 if has_fractions else 0.5) or reason_to_leave_out(name, kind):
        return
    is_digits = pc.all(pc.ascii_is_decimal(cells)).as_py()
    if is_digits and (not from_file or len(pc.binary_length(cells).unique()) == 1):
        return  # Codes, such as 007.
    try:
        cells.cast(pa.float64())
    except pa.ArrowInvalid:
        raise InputError(f"{stray_word(column, name, place)}; or {_WAY_OUT}") from None
    raise _doubt(name, "holds numbers stored as text")


def _doubt(name: str, why: str) -> InputError:
    return InputError(f"column {name!r} {why}; {_WAY_OUT}, or give it a role such as id or label")
