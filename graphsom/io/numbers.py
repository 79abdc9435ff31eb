"""Parse numbers in any country's notation, and name the cell that is not one."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.data.dataset import Place
from graphsom.errors import InputError

MISSING = frozenset(["", *"NA N/A n/a na NaN nan NAN NULL null None #N/A ? <NA>".split()])
"""What stands for a missing value among numbers."""

_SPACES = " \u00a0\u202f'’"
NUMBER_LIKE = (
    rf"^[-+−(]?[$€£]?-?([0-9]{{1,3}}([.,{_SPACES}][0-9]{{3}})+([.,][0-9]+)?"
    r"|[0-9]+[.,]?[0-9]*|[.,][0-9]+|[Ii]nf(inity)?)([eE][-+]?[0-9]+)?( ?[%€)-])?$"
)
"""Whatever is meant as a number, in any country, even if we would not read it as one."""

_NUMBER_LIKE = re.compile(NUMBER_LIKE)
# A number with a unit, such as 21.5°C or 12 kg. A code such as 12A has no space and no fraction.
_QUANTITY = re.compile(r"[-+−]?(?:\d*[.,]\d+\s?|\d+\s)([^\s\d.,:+-][^\s\d]{0,8}[23]?)")
# 1,234 and 1.234 may each be a fraction or a thousand.
_AMBIGUOUS = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"


@dataclass(frozen=True)
class Notation:
    """The decimal mark of a file, and its thousands separator if that is certain.

    ``ambiguous`` is a cell such as 1.250 between semicolons, if nothing tells what its point is.
    """

    decimal: str = "."
    thousands: str = ""
    ambiguous: str = ""

    def respelled(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        """Trimmed cells in which 1.234,50 has become 1234.50."""
        marks = f"[{self.thousands}{_SPACES}]"
        cells = pc.replace_substring(cells, "−", "-")
        pattern = rf"^[-+]?[1-9][0-9]{{0,2}}({marks}[0-9]{{3}})+([{self.decimal}][0-9]+)?$"
        grouped = pc.match_substring_regex(cells, pattern)
        if pc.any(grouped).as_py():
            cells = pc.if_else(grouped, pc.replace_substring_regex(cells, marks, ""), cells)
        if self.decimal == ",":
            # A point that is left over must spoil the cast.
            cells = pc.replace_substring(pc.replace_substring(cells, ".", "!"), ",", ".")
        return cells

    def plain(self, text: pa.ChunkedArray) -> pa.ChunkedArray:
        """A column of text, `respelled` if every cell is a number or missing."""
        if self == Notation():
            return text
        cells = self.respelled(without_missing(text))
        return text if _cast(cells) is None else pc.coalesce(cells, text)


def is_number(kind: pa.DataType) -> bool:
    """Whether a column of this type holds a number in each row. Booleans count as 1 and 0."""
    tests = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_decimal)
    return any(test(kind) for test in tests)


def is_number_like(cell: str) -> bool:
    """Whether a cell is meant as a number."""
    return _NUMBER_LIKE.match(cell) is not None


def is_word(cell: str) -> bool:
    """Whether a cell is neither a number nor a missing value."""
    return cell not in MISSING and not is_number_like(cell)


def mostly_words(column: pa.ChunkedArray, or_digits: bool = False) -> bool:
    """Whether fewer than half of the first cells of a column of text are meant as numbers."""
    cells = [cell for cell in column[:100].to_pylist() if cell]
    numbers = [c for c in cells if is_number_like(c) and not (or_digits and c.isdecimal())]
    return 2 * len(numbers) < len(cells)


def notation_of(cells: Iterable[str], separator: str, decimal: str | None) -> Notation:
    """The notation of a file, from those of its cells that can be read in one way only."""
    if decimal is not None:
        return Notation(decimal, "," if decimal == "." else ".")
    marked = [cell for cell in cells if ("." in cell or "," in cell) and is_number_like(cell)]
    marks = [re.findall("[.,]", cell) for cell in marked if not re.match(_AMBIGUOUS, cell)]
    if not any("," in cell for cell in marked):
        return Notation(ambiguous=marked[0] if separator == ";" and marked and not marks else "")
    # The last mark is the decimal one, unless it occurs twice.
    votes = [(each[-1] == ",") == (each.count(each[-1]) == 1) for each in marks]
    if len(set(votes)) > 1:
        return Notation("," if 2 * sum(votes) > len(votes) else ".")
    decimal = ".,"[votes[0]] if votes else {";": ",", ",": "."}.get(separator)
    return notation_of((), separator, decimal)


def without_missing(text: pa.ChunkedArray, words: Sequence[str] = ()) -> pa.ChunkedArray:
    """Trimmed text, with null for each of `MISSING` and of the user's ``words``."""
    text = pc.utf8_trim_whitespace(text)
    is_missing = pc.is_in(text, pa.array([*MISSING, *words]))
    return pc.if_else(is_missing, None, text) if pc.any(is_missing).as_py() else text


def without_unit(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Trimmed cells without the unit that nearly all of them end in, if there is one."""
    some = cells[:1000].drop_null()[:100].to_pylist()
    units = [each[1] for cell in some if is_word(cell) and (each := _QUANTITY.fullmatch(cell))]
    if not units:
        return cells
    unit, count = Counter(units).most_common(1)[0]
    # Whole numbers with several endings may be categories, such as "1 year" and "10+ years".
    has_fractions = any(re.match(r"[-+−]?\d*[.,]\d", cell) for cell in some)
    if count < (0.5 if has_fractions else 0.9) * len(some):
        return cells
    return pc.replace_substring_regex(cells, f"[{_SPACES}]?{re.escape(unit)}$", "")


def typed(text: pa.ChunkedArray, notation: Notation, is_name: bool = False) -> pa.ChunkedArray:
    """A column of cells as integers, floats or booleans if every cell is one, or else as text.

    Codes such as 007 stay text. So does a column that ``is_name``, unless it holds plain
    integers, because 1.10 and 1e5 would not be written back as they came.
    """
    cells = without_missing(text)
    present = cells.drop_null()
    if not len(present) and not is_name:
        return pa.chunked_array([pa.nulls(len(text))])
    if _all_match(present, r"^(0|-?[1-9][0-9]{0,17})$"):
        return cells.cast(pa.int64())
    if not is_name and not _all_match(present, r"^[0-9]+$"):
        if _all_match(present, r"^(?i:true|false)$"):
            return cells.cast(pa.bool_())
        if (numbers := _as_floats(cells, notation)) is not None:
            return numbers
    text = pc.utf8_trim_whitespace(text)
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.utf8_normalize(text, "NFC")
    return pc.if_else(pc.equal(text, ""), None, text)


def as_numbers(
    column: pa.ChunkedArray, name: str, place: Place, missing: Sequence[str] = ()
) -> np.ndarray:
    """A column as floating-point numbers, with NaN for empty cells and the ``missing`` words."""
    if column.type == pa.string():
        text = without_missing(column, missing)
        if (column := _cast(text)) is None and (bare := without_unit(text)) is not text:
            column = _as_floats(text := bare, Notation())
        if column is None:
            row, fault = stray_cell(text)
            raise InputError(f"{place(row)}, column {name!r}: {fault}")
    elif not (is_number(column.type) or column.type == pa.null()):
        raise InputError(f"column {name!r} holds {column.type}, not numbers")
    elif not pa.types.is_floating(column.type):
        column = column.cast(pa.float64(), safe=False)
    return np.asarray(column.to_numpy(zero_copy_only=False))


def stray_cell(text: pa.ChunkedArray) -> tuple[int, str]:
    """The first row of a text column that cannot be read as a number, and the reason."""
    cells = without_missing(text)
    plain = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"
    row = pc.index(pc.match_substring_regex(cells, NUMBER_LIKE), False).as_py()
    fault = "is not a number; if it stands for no value, give it as missing= (--missing)"
    if row < 0:
        row = max(0, pc.index(pc.match_substring_regex(cells, plain), False).as_py())
        fault = "is not certain to read right; give decimal= (--decimal), or write it like -1234.5"
        if sign := re.search("[%$€£]", cells[row].as_py()):
            fault = f"has a unit; save the column without its {sign[0]}"
    return row, f"{cells[row].as_py()[:40]!r} {fault}"


def _as_floats(cells: pa.ChunkedArray, notation: Notation) -> pa.ChunkedArray | None:
    if not is_number_like((present := cells.drop_null())[0].as_py()):
        return None
    if notation.decimal == "." and (numbers := _cast(cells)) is not None:
        return numbers
    numbers = _cast(notation.respelled(cells))
    if numbers is None and not _all_match(present, _AMBIGUOUS + "|^[-+]?[0-9]+$"):
        # This column may clearly have the other decimal mark than the first lines of the file.
        numbers = _cast(Notation("," if notation.decimal == "." else ".").respelled(cells))
    return numbers


def _cast(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    try:
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _all_match(cells: pa.ChunkedArray, pattern: str) -> bool:
    # The first cell settles most columns, and Arrow is slow to compile a pattern.
    if len(cells) and not re.search(pattern, cells[0].as_py()):
        return False
    return bool(pc.all(pc.match_substring_regex(cells, pattern)).as_py())
