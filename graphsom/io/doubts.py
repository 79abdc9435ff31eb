"""Stop a read at a column whose values belie its name and type, such as a counter or a code."""

from __future__ import annotations

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.data.dataset import Place
from graphsom.data.schema import is_called
from graphsom.errors import InputError
from graphsom.io.numbers import NUMBER_LIKE, stray_word, without_missing
from graphsom.io.table import Part, as_numbers, columns_of, is_vector, sequence_order

_NAMES_OF_CODES = r"(.* )?(code|type|group|number|no|nr|key|class|category|cluster)"
# Fewer rows than this show a pattern by chance.
_ENOUGH_ROWS = 10
_WAY_OUT = "name the columns to use (columns=, or --columns)"


def stop_if_in_doubt(
    part: Part,
    texts: dict[str, list[pa.DataType]],
    numbers: list[str],
    sequence: str | None,
    from_file: bool,
    lacks_order: bool,
) -> None:
    """Check text columns that are left out, and the numeric ones that are taken as measurements.

    ``texts`` has the types of numbers with which a column of each name would be a measurement.
    """
    rows = columns_of(part, [*texts, *numbers])
    for name, kinds in texts.items():
        _stop_at_numbers_as_text(rows[name], name, kinds, part.place, from_file)
    by_sequence, goes_on = sequence_order(part, sequence)
    for name in numbers:
        column = rows[name]
        if re.fullmatch(r"V\d+", name) and column.null_count > 0.9 * len(column):
            raise doubt_about(name, "has no name and hardly a value, like a note beside the table")
        # The first cells settle most columns.
        if is_vector(column.type) or _has_fractions(as_numbers(column[:50], name, part.place)):
            continue
        values = as_numbers(column, name, part.place)[by_sequence]
        known = values[np.isfinite(values)]
        if _has_fractions(known) or not len(known) or known.min() == known.max():
            continue
        is_lone_y = name == "y" and "x" not in numbers
        if is_lone_y and len(np.unique(known)) <= min(100, len(known) // 4):
            raise doubt_about(name, "may be a label or a measurement")
        steps = np.diff(values)[goes_on]
        if why := _like_codes(name, known) or _like_a_counter(known, steps, sequence is not None):
            if lacks_order and (steps >= 0).all() and steps.any():
                raise InputError(
                    f"column {name!r} {why}; give order={name!r} (--order) if it orders the "
                    f"frames, or else {_WAY_OUT}"
                )
            raise doubt_about(name, why)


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
    column: pa.ChunkedArray, name: str, kinds: list[pa.DataType], place: Place, from_file: bool
) -> None:
    present = without_missing(column).drop_null()
    distinct = present.value_counts()
    cells, counts = distinct.field(0), distinct.field(1)
    is_numeric = pc.match_substring_regex(cells, NUMBER_LIKE)
    share = (pc.sum(counts.filter(is_numeric)).as_py() or 0) / max(1, len(present))
    has_fractions = pc.any(pc.match_substring_regex(cells.filter(is_numeric), "[.,]")).as_py()
    # Names are often whole numbers, and seldom fractions.
    kind = pa.float64() if has_fractions else pa.int64()
    if share < (0.1 if has_fractions else 0.5) or kind not in kinds:
        return
    is_digits = pc.all(pc.ascii_is_decimal(cells)).as_py()
    if is_digits and (not from_file or len(pc.binary_length(cells).unique()) == 1):
        return  # Codes, such as 007.
    try:
        cells.cast(pa.float64())
    except pa.ArrowInvalid:
        raise InputError(f"{stray_word(column, name, place)}; or {_WAY_OUT}") from None
    raise doubt_about(name, "holds numbers stored as text")


def doubt_about(name: str, why: str) -> InputError:
    """The error for a column that may be a measurement or not."""
    return InputError(f"column {name!r} {why}; {_WAY_OUT}, or give it a role such as id or label")
