"""Tell rows of totals, means and the like from the data of a table."""

import math
import re
import warnings
from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.data.dataset import Place
from graphsom.errors import InputError

Statistic = Callable[[np.ndarray], float | np.floating]

_STATISTICS: dict[str, Statistic] = {
    r"(.* |sub-?)?totals?|sum|summe|gesamt|overall": np.nansum,
    r"mean|average|avg|mittelwert|moyenne|overall": np.nanmean,
    r"median": np.nanmedian,
    r"sd|std|std? ?dev|standard deviation": partial(np.nanstd, ddof=1),
    r"min(imum)?": np.nanmin,
    r"max(imum)?": np.nanmax,
    r"n|count": lambda values: np.isfinite(values).sum(),
}
# The others could be the name of a person or a sample.
_SURE = "|".join([*_STATISTICS][:3])
_ENDING = r"( ?\(.*\))?[:.]*"
_FOOT_ROWS, _COLUMNS_CHECKED = 10, 20


def summary_rows(columns: list[pa.ChunkedArray], place: Place) -> list[int]:
    """The rows whose name and numbers both say that they sum up others.

    Raises
    ------
    InputError
        If only one of the two says so of a likely row, or a few other rows follow the last.
    """
    n_rows = len(columns[0])
    texts = [column for column in columns[:2] if column.type == pa.string()]
    numbers = [column for column in columns if column.type in (pa.int64(), pa.float64())]
    if n_rows < 3 or not numbers:
        return []
    foot = range(max(2, n_rows - _FOOT_ROWS), n_rows)
    names = _named_like_statistics(texts)
    found = _agreeing(names, numbers[:_COLUMNS_CHECKED], foot) if names else []

    # "Cholesterol total" is a name like any other, unless the table has summaries.
    sure = [row for row, name in names.items() if re.fullmatch(_SURE, name)]
    doubtful = [row for row in sure if found or re.fullmatch(r"(grand )?\S+", names[row])]
    if not found:
        counts = Counter(names.values())
        doubtful = [row for row in doubtful if row in foot and counts[names[row]] == 1]
        if not doubtful and _ends_in_nameless_summary(texts, numbers):
            doubtful = [n_rows - 1]
    elif found[-1] in foot:
        # Among the summaries that end a table, one that agrees speaks for all.
        end = n_rows
        while end and (end - 1 in names or not any(c[end - 1].is_valid for c in numbers)):
            end -= 1
        if found[-1] < end:
            raise _doubt(found[-1], n_rows, place)
        found = sorted({*found, *range(min(r for r in (*found, *sure) if r >= end), n_rows)})
    if doubtful := sorted({*doubtful} - {*found}):
        raise _doubt(doubtful[0], n_rows, place)
    return found


def _doubt(row: int, n_rows: int, place: Place) -> InputError:
    n_last = n_rows - row
    return InputError(
        f"{place(row)} may sum up the rows above it; delete it if so, or skip all from there on "
        f"with footer={n_last} (--footer {n_last}); footer=0 reads every row"
    )


def _named_like_statistics(texts: list[pa.ChunkedArray]) -> dict[int, str]:
    """The rows with such a name, in order, each with the name in lower case."""
    pattern = f"(?i)^({'|'.join(_STATISTICS)}){_ENDING}$"
    names: dict[int, str] = {}
    for text in texts:
        rows = pc.indices_nonzero(pc.match_substring_regex(text, pattern).fill_null(False))
        words = [re.sub(f"{_ENDING}$", "", cell.lower()) for cell in text.take(rows).to_pylist()]
        names |= dict(zip(rows.to_pylist(), words, strict=True))
    return dict(sorted(names.items()))


def _agreeing(names: dict[int, str], numbers: list[pa.ChunkedArray], foot: range) -> list[int]:
    """Those of the named rows that hold their statistic of a group of rows, or of all."""
    values = _matrix(numbers)
    is_data = np.ones(len(values), bool)
    group, n_misses = slice(0, 0), 0
    for row, name in names.items():
        follows_a_summary = row > 0 and not is_data[row - 1]
        # A word that keeps failing is a category, such as the level "total" of a survey.
        is_likely = re.fullmatch(_SURE, name) and n_misses < 3
        if not (is_likely or follows_a_summary or row in foot):
            continue
        if not follows_a_summary:
            above = np.flatnonzero(~is_data[group.stop : row])
            group = slice(group.stop + above[-1] + 1 if len(above) else group.start, row)
        summed = [values[group]]
        if row in foot or not row:
            summed.append(values[:row][is_data[:row]] if row else values[1:])
        statistics = [each for words, each in _STATISTICS.items() if re.fullmatch(words, name)]
        if any(_agreement(values[row], rows, f) >= 0.5 for rows in summed for f in statistics):
            is_data[row] = False
        else:
            n_misses += 1
    return np.flatnonzero(~is_data).tolist()


def _ends_in_nameless_summary(texts: list[pa.ChunkedArray], numbers: list[pa.ChunkedArray]) -> bool:
    if len(numbers) < 2 or len(numbers[0]) < 4:
        return False
    lacks_name = any(text.null_count == 1 and not text[-1].is_valid for text in texts)
    # Two columns settle most tables.
    for some in (numbers[:2], numbers[:_COLUMNS_CHECKED]):
        values = _matrix(some)
        last, above = values[-1], values[:-1]
        # Among zeros, a value that comes twice equals the sum of those above it.
        is_total = _agreement(last, above, np.nansum) == 1 and (last != np.fmax.reduce(above)).all()
        if not (is_total or (lacks_name and _agreement(last, above, np.nanmean) == 1)):
            return False
    return True


def _matrix(columns: list[pa.ChunkedArray]) -> np.ndarray:
    return np.array([column.cast(pa.float64(), safe=False).to_numpy() for column in columns]).T


def _agreement(stated: np.ndarray, rows: np.ndarray, statistic: Statistic) -> float:
    """In what share of its columns a row holds the statistic of some others, but for rounding."""
    agrees = []
    for value, column in zip(stated.tolist(), rows.T, strict=True):
        if value and math.isfinite(value) and len(column) > 1:
            last_digit = 10.0 ** -len(str(value).partition(".")[2].rstrip("0"))
            rounding = 0 if statistic is np.nansum else last_digit
            with warnings.catch_warnings(action="ignore"):
                agrees.append(
                    math.isclose(value, statistic(column), rel_tol=1e-4, abs_tol=rounding)
                )
    return sum(agrees) / max(len(agrees), 1)
