"""The names and types that tell ids, labels, counters and dates from measurements."""

from __future__ import annotations

import re

import pyarrow as pa

from graphsom.io.column_types import is_number, is_vector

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
