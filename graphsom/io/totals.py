"""Tell the totals, means and the like at the foot of a table from its data."""

import math
import re
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.data.dataset import Place
from graphsom.errors import InputError

Statistic = Callable[[np.ndarray], float | np.floating]

_STATISTICS: dict[str, Statistic] = {
    r"(grand )?totals?|sum|summe|gesamt": np.nansum,
    r"mean|average|avg|mittelwert": np.nanmean,
    r"median": np.nanmedian,
    r"sd|std|std? ?dev|standard deviation": partial(np.nanstd, ddof=1),
    r"min(imum)?": np.nanmin,
    r"max(imum)?": np.nanmax,
    r"n|count": lambda values: np.isfinite(values).sum(),
}
# The others could be the name of a person or a sample.
_SURELY_A_SUMMARY = "|".join([*_STATISTICS][:3])
_MOST_SUMMARY_ROWS = 10


def rows_above_totals(columns: list[pa.ChunkedArray], place: Place) -> int:
    """How many rows are data. A summary is skipped if its name and its numbers both say so."""
    n_rows, last = len(columns[0]), len(columns[0]) - 1
    texts = [column for column in columns[:2] if column.type == pa.string()]
    numbers = [column for column in columns if column.type in (pa.int64(), pa.float64())]
    if n_rows < 3 or not numbers:
        return n_rows

    doubtful = None
    for row in range(max(2, n_rows - _MOST_SUMMARY_ROWS), n_rows):
        for text in texts:
            word = (text[row].as_py() or "").lower().rstrip(":.")
            named = [each for names, each in _STATISTICS.items() if re.fullmatch(names, word)]
            if not named or pc.index(text, text[row]).as_py() < row:
                continue
            if _share_that_agrees(numbers, row, named[0]) >= 0.5:
                return doubtful or row
            if re.fullmatch(_SURELY_A_SUMMARY, word):
                doubtful = doubtful or row
    if doubtful is None and len(numbers) > 1 and n_rows > 3:
        # One row that dwarfs the others equals their sum too, if it comes twice.
        is_new = all((c[last].as_py() or 0) != pc.max(c[:last]).as_py() for c in numbers[:2])
        is_total = is_new and _share_that_agrees(numbers, last, np.nansum) == 1
        has_no_name = any(text.null_count == 1 and not text[last].is_valid for text in texts)
        if is_total or (has_no_name and _share_that_agrees(numbers, last, np.nanmean) == 1):
            doubtful = last
    if doubtful is not None:
        raise InputError(
            f"{place(doubtful)} may sum up the rows above it; footer={n_rows - doubtful} "
            f"(--footer {n_rows - doubtful}) skips it, and footer=0 reads it"
        )
    return n_rows


def _share_that_agrees(columns: list[pa.ChunkedArray], row: int, statistic: Statistic) -> float:
    """In how many of the columns this row holds the statistic of the rows above it."""
    agrees = []
    for column in columns:
        if not (stated := column[row].as_py()):
            continue
        with warnings.catch_warnings(action="ignore"):
            found = statistic(column[:row].cast(pa.float64(), safe=False).to_numpy())
        last_digit = 10.0 ** -len(str(stated).partition(".")[2].rstrip("0"))
        rounding = 0 if statistic is np.nansum else last_digit
        agrees.append(math.isclose(stated, found, rel_tol=1e-4, abs_tol=rounding))
        if len(agrees) > 1 and not any(agrees):
            break
    return sum(agrees) / max(len(agrees), 1)
