"""Find the rows of a table that only sum up other rows."""

from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.data.dataset import Place
from graphsom.errors import InputError

_SUM, _MEAN = r"(grand |sub-?)?totals?|sum|summe|gesamt", r"mean|average|avg|mittelwert|moyenne"
_CHECKED = {"sum": rf"{_SUM}|.* total|overall", "mean": rf"{_MEAN}|overall", "median": "median"}
_ANY = "|".join(
    [*_CHECKED.values(), r"sd|std|std? ?dev|standard deviation|(min|max)(imum)?|n|count"]
)


def summary_rows(columns: list[pa.ChunkedArray], place: Place) -> np.ndarray:
    """Which rows are called Total, Mean or the like, and hold that of their group or of all rows.

    Rows of other statistics next to such a row, such as SD, go with it.

    Raises
    ------
    InputError
        If a row at the end, or beside others that agree, is called so and does not agree; or if
        the last row is the sum of the others and is not called so.
    """
    n_rows, texts = len(columns[0]), [c for c in columns[:2] if c.type == pa.string()]
    numbers = [c for c in columns if c.type in (pa.int64(), pa.float64())][:20]

    def called(names: str) -> np.ndarray:
        found = [
            pc.match_substring_regex(text, rf"(?i)^({names})( ?\(.*\))?[:.]*$") for text in texts
        ]
        return np.any([np.zeros(n_rows, bool), *(each.fill_null(False) for each in found)], axis=0)

    is_summary, doubtful = np.zeros(n_rows, bool), []
    if numbers and n_rows > 2 and (is_named := called(_ANY)).any():
        values = np.column_stack(numbers).astype(float)
        data = pd.DataFrame(np.where(is_named[:, None] | np.isinf(values), np.nan, values))
        half = np.maximum(1, np.isfinite(values).sum(axis=1) / 2)
        rounding = data.std().fillna(0).to_numpy() / 20
        groups = np.cumsum(np.diff(is_named, prepend=False) & ~is_named)
        for (statistic, names), by in product(_CHECKED.items(), (groups, 0 * groups)):
            is_close = np.isclose(values, data.groupby(by).transform(statistic), 1e-4, rounding)
            is_summary |= called(names) & (is_close.sum(axis=1) >= half)
        is_summary = is_named & np.isin(groups, groups[is_summary])
        doubtful = [*np.flatnonzero(called(f"{_SUM}|{_MEAN}") & ~is_summary)]
        # A name that mostly disagrees is a category, such as the rating "average".
        if len(doubtful) > max(2, is_summary.sum()):
            return np.zeros(n_rows, bool)
        doubtful = [row for row in doubtful if is_summary.any() or is_named[row:].all()]
    if len(numbers) > 1 and not is_summary[-1] and all(map(_ends_in_its_sum, numbers[:2])):
        doubtful.append(n_rows - 1)
    for row in doubtful[:1]:
        raise InputError(
            f"{place(row)} may sum up the rows above it; delete it if so, or skip all from there "
            f"on with footer={n_rows - row} (--footer {n_rows - row}); footer=0 reads every row"
        )
    return is_summary


def _ends_in_its_sum(column: pa.ChunkedArray) -> bool:
    last, total = column[-1].as_py(), pc.sum(column).as_py()
    # Among zeros, a value that comes twice is the sum of the others too.
    return bool(last and np.isclose(2 * last, total, 1e-4, 0) and np.count_nonzero(column) > 3)
