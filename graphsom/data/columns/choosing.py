"""Tell measurements from the ids, labels, counters and dates among a table's columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.data.blocks import Place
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


def check_text(part: Part, names: Sequence[str]) -> None:
    """Make sure that columns which the sample showed as codes, or empty, hide no numbers here."""
    rows = read(part, names)
    for name in names:
        if rows[name].type == pa.string():
            _reason_for_text(rows[name], name, part.place)


def _reason(column: pa.ChunkedArray, name: str, sample: Sample) -> str | None:
    kind = column.type
    if kind == pa.null():
        return "empty"
    if pa.types.is_temporal(kind):
        return "date"
    if kind == pa.string():
        return _reason_for_text(column, name, sample.part.place)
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


def _reason_for_text(column: pa.ChunkedArray, name: str, place: Place) -> str:
    if role := vocabulary.role_by_name(name, is_whole=False):
        return role
    present = without_missing(column).drop_null()
    if not len(present):
        return "empty"
    distinct = present.value_counts()
    cells, counts = distinct.field(0), distinct.field(1)
    is_numeric = pc.match_substring_regex(cells, NUMBER_LIKE)
    share = (pc.sum(counts.filter(is_numeric)).as_py() or 0) / len(present)
    has_fractions = pc.any(pc.match_substring_regex(cells.filter(is_numeric), "[.,]")).as_py()
    if not has_fractions and (role := vocabulary.role_by_name(name, is_whole=True)):
        return role if share or role == "id" else "text"
    # Names are often whole numbers, and seldom fractions.
    if share < (0.1 if has_fractions else 0.5):
        return "date" if _DATE.match(present[0].as_py()) else "text"
    if pc.all(pc.ascii_is_decimal(cells)).as_py() and len(pc.binary_length(cells).unique()) == 1:
        return CODES
    try:
        cells.cast(pa.float64())
    except pa.ArrowInvalid:
        fault = stray_word(column, name, place)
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
    if low >= 1900_01_01 and high <= 2100_12_31 and _are_dates(numbers):
        return "date"
    if _numbers_the_rows(numbers, low, high):
        return "counter"
    if vocabulary.is_vague(name):
        raise _doubt(name, "may be a code or a measurement")
    if len(numbers) < _ENOUGH_ROWS:
        return None
    ordered = sample.in_order(numbers)
    steps = np.diff(ordered)
    if sample.sequence is not None:
        return _reason_within_sequences(ordered, steps, name, sample.continues)
    if steps[0] != 0 and (steps == steps[0]).all():
        raise _doubt(name, "rises in equal steps, like a counter")
    if _are_timestamps(low, high) and (steps >= 0).all():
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
    n_rows = len(numbers)
    if n_rows < _ENOUGH_ROWS:
        return n_rows > 3 and low in (0, 1) and bool((np.diff(numbers) == 1).all())
    # Among many rows, some may have been filtered out.
    widest = n_rows if n_rows < 3 * _ENOUGH_ROWS else 1.25 * n_rows
    return bool(n_rows <= high - low + 1 <= widest) and len(np.unique(numbers)) == n_rows


def _are_dates(numbers: np.ndarray) -> bool:
    months, days = numbers // 100 % 100, numbers % 100
    return not ((months < 1) | (months > 12) | (days < 1) | (days > 31)).any()


def _are_timestamps(low: float, high: float) -> bool:
    """Whether a range is of years from 2001 to 2039, in seconds or their fractions since 1970."""
    return any(1e9 <= low / unit <= high / unit < 2.2e9 for unit in (1, 1e3, 1e6, 1e9))


def _is_whole(numbers: np.ndarray) -> bool:
    return not (np.floor(numbers) < numbers).any() and not np.isinf(numbers).any()


def _has_few_whole_values(column: pa.ChunkedArray) -> bool:
    is_whole = pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)
    return is_whole and len(column.unique()) <= min(100, len(column) // 4)


def _doubt(name: str, why: str) -> InputError:
    return InputError(f"column {name!r} {why}; {_WAY_OUT}, or give it a role such as id or label")
