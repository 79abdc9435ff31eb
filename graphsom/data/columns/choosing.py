"""Tell measurements from the ids, labels, counters and dates among a table's columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.data.columns import vocabulary
from graphsom.data.columns.features import as_numbers, stray_word
from graphsom.data.columns.order import codes_of, order_of
from graphsom.data.formats.numbers import NUMBER_LIKE, without_missing
from graphsom.data.table import Part, is_number, is_vector, read
from graphsom.errors import InputError

CODES = "digits stored as text"
"""The reason for leaving out a column such as "007", "008"."""

_WAY_OUT = "name the columns to use (columns=, or --columns)"
_DATE = re.compile(r"\d{1,4}[-/. ](\d{1,2}|[A-Za-z]{3,9})[-/. ]\d{1,4}|\d{1,2}:\d\d")
# Fewer rows than this show a pattern by chance.
_ENOUGH_ROWS = 10


@dataclass(frozen=True)
class Sample:
    """The first part of a table, from which its columns are judged."""

    part: Part
    is_everything: bool
    sequence: str | None = None
    order: str | None = None

    def column(self, name: str) -> pa.ChunkedArray:
        """The cells of a column."""
        return read(self.part, [name])[name]

    def in_order(self, numbers: np.ndarray) -> np.ndarray:
        """A column's numbers, a sequence after another and each in its order."""
        return numbers[self._sorting]

    @cached_property
    def continues(self) -> np.ndarray:
        """For each row but the first, `in_order`, whether it is in the sequence of the last."""
        return np.asarray(np.diff(self._codes[self._sorting]) == 0)

    @cached_property
    def _codes(self) -> np.ndarray:
        if self.sequence is None:
            return np.zeros(len(self.part), np.int32)
        return codes_of(self.column(self.sequence), self.sequence, self.part.place)[0]

    @cached_property
    def _sorting(self) -> np.ndarray | slice:
        if self.order is not None:
            order = order_of(self.column(self.order), self.order, self.part.place)
            return np.lexsort((order, self._codes))
        return slice(None) if self.sequence is None else np.argsort(self._codes, kind="stable")


def reasons_to_leave_out(sample: Sample, candidates: Sequence[str]) -> dict[str, str]:
    """Why each of the candidates that is no measurement is not. Doubt is an error."""
    rows = read(sample.part, candidates)
    reasons = {name: _reason(rows[name], name, sample) for name in candidates}
    left_out = {name: reason for name, reason in reasons.items() if reason is not None}
    used = [name for name in candidates if name not in left_out]
    lists = [name for name in used if is_vector(rows[name].type)]
    if lists and len(used) > 1:
        other = next(name for name in used if name != lists[0])
        raise _doubt(other, f"may or may not belong with the vectors in {lists[0]!r}")
    if "y" in used and "x" not in used and _has_few_whole_values(rows["y"]):
        raise _doubt("y", "may be a label or a measurement")
    return left_out


def check_codes(part: Part, names: Sequence[str]) -> None:
    """Make sure that columns left out as `CODES` are not numbers with a stray word in this part."""
    rows = read(part, names)
    for name in names:
        _reason_for_text(rows[name], name, Sample(part, is_everything=False))


def _reason(column: pa.ChunkedArray, name: str, sample: Sample) -> str | None:
    kind = column.type
    if kind == pa.null():
        return "empty"
    if pa.types.is_temporal(kind):
        return "date"
    if kind == pa.string():
        return vocabulary.role_by_name(name, True) or _reason_for_text(column, name, sample)
    if is_vector(kind):
        return None
    if not is_number(kind):
        return "not numbers"
    numbers = as_numbers(column, name, sample.part.place)
    is_whole = _is_whole(numbers[:100]) and _is_whole(numbers)
    if is_whole and np.isnan(numbers).all():
        return "empty" if sample.is_everything else vocabulary.role_by_name(name, True)
    if role := vocabulary.role_by_name(name, is_whole):
        return role
    if vocabulary.names_a_time(name):
        return _reason_for_time(numbers, name, sample, is_whole)
    return _reason_for_whole(numbers, name, sample) if is_whole else None


def _reason_for_text(column: pa.ChunkedArray, name: str, sample: Sample) -> str:
    present = without_missing(column).drop_null()
    if not len(present):
        return "empty" if sample.is_everything else CODES
    if _DATE.match(present[0].as_py()):
        return "date"
    distinct = present.value_counts()
    cells, counts = distinct.field(0), distinct.field(1)
    n_numbers = pc.sum(counts.filter(pc.match_substring_regex(cells, NUMBER_LIKE))).as_py() or 0
    if 2 * n_numbers < len(present):
        return "text"
    if pc.all(pc.match_substring_regex(cells, "^[0-9]+$")).as_py():
        return CODES
    try:
        cells.cast(pa.float64())
    except pa.ArrowInvalid:
        fault = stray_word(column, name, sample.part.place)
        raise InputError(f"{fault}; mend it, or {_WAY_OUT}") from None
    raise _doubt(name, "holds numbers stored as text")


def _reason_for_time(numbers: np.ndarray, name: str, sample: Sample, is_whole: bool) -> str | None:
    steps = np.diff(sample.in_order(numbers))[sample.continues]
    # A time may start again with each of several recordings.
    if np.count_nonzero(steps < 0) <= len(steps) // 10 and (steps > 0).any():
        return "time"
    if name.strip() == "T" and not is_whole:
        return None  # Temperature.
    raise _doubt(name, "may be a time or a measurement")


def _reason_for_whole(numbers: np.ndarray, name: str, sample: Sample) -> str | None:
    low, high = np.nanmin(numbers), np.nanmax(numbers)
    if low == high:
        return None
    if vocabulary.is_vague(name):
        raise _doubt(name, "may be a code or a measurement")
    if low >= 1900_01_01 and high <= 2100_12_31 and _are_dates(numbers):
        return "date"
    if len(numbers) < _ENOUGH_ROWS:
        return "counter" if len(numbers) > 3 and _counts_from_start(numbers) else None
    if _numbers_the_rows(numbers, low, high):
        return "counter"
    ordered = sample.in_order(numbers)
    steps = np.diff(ordered)
    if sample.sequence is not None:
        return _reason_within_sequences(ordered, steps, name, sample.continues)
    if steps[0] != 0 and (steps == steps[0]).all():
        raise _doubt(name, "rises in equal steps, like a counter")
    if (steps >= 0).all() and any(
        1e9 <= low / unit < 2.2e9 and high < 2 * low for unit in (1, 1e3, 1e6, 1e9)
    ):
        raise _doubt(name, "may be a timestamp or a measurement")
    restarts = (steps < 0) & (ordered[1:] == low)
    climbs = (restarts | (steps == 1) | (steps == 0)).all() and low in (0, 1)
    if climbs and restarts.any() and high - low >= (_ENOUGH_ROWS if (steps == 0).any() else 4):
        raise _doubt(name, "counts up and starts again, like a counter")
    return None


def _reason_within_sequences(
    ordered: np.ndarray, steps: np.ndarray, name: str, continues: np.ndarray
) -> str | None:
    within = steps[continues]
    if len(within) < _ENOUGH_ROWS or (within < 0).any():
        return None
    if not within.any():
        raise _doubt(name, "is the same throughout each sequence, like a label")
    firsts = ordered[np.concatenate(([True], ~continues))]
    spread = np.ptp(ordered)
    if (within == 1).all() or (within.max() == 1 and np.ptp(firsts) == 0 and spread > 1):
        return "counter"
    if spread >= _ENOUGH_ROWS:
        raise _doubt(name, "never falls within a sequence, like a counter")
    return None


def _numbers_the_rows(numbers: np.ndarray, low: float, high: float) -> bool:
    """Whether the numbers are nearly consecutive and never repeat, in whatever order."""
    is_dense = len(numbers) <= high - low + 1 <= (1 if len(numbers) < 30 else 1.25) * len(numbers)
    return bool(is_dense) and len(np.unique(numbers)) == len(numbers)


def _counts_from_start(numbers: np.ndarray) -> bool:
    return numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def _are_dates(numbers: np.ndarray) -> bool:
    months, days = numbers // 100 % 100, numbers % 100
    return not ((months < 1) | (months > 12) | (days < 1) | (days > 31)).any()


def _is_whole(numbers: np.ndarray) -> bool:
    return not (np.floor(numbers) < numbers).any() and not np.isinf(numbers).any()


def _has_few_whole_values(column: pa.ChunkedArray) -> bool:
    is_whole = pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)
    return is_whole and len(column.unique()) <= min(100, len(column) // 4)


def _doubt(name: str, why: str) -> InputError:
    return InputError(f"column {name!r} {why}; {_WAY_OUT}, or give it a role such as label")
