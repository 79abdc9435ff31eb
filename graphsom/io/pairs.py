"""Dissimilarities as a list of pairs: two names and a number in each row."""

import math
import re

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import csr_array, eye_array

from graphsom.data.dataset import Dataset
from graphsom.data.dissimilarities import ROUNDING, filled_matrix, matrix_of
from graphsom.data.labels import with_ids
from graphsom.errors import InputError, listed, quoted
from graphsom.io.files import Options
from graphsom.io.numbers import as_numbers, mostly_words
from graphsom.io.table import Table, can_name

_WIDEST_LIST = 20


def matrix_of_pairs(
    table: Table, names: list[str], index: list[str], square: bool, options: Options
) -> Dataset | None:
    """The matrix that some columns of a table list, or None if they are no list of pairs."""
    if len(names) > _WIDEST_LIST:
        return None
    rows = table.to_arrow(table.own_names(names))
    words = [n for n in names if rows[n].type == pa.string() and mostly_words(rows[n])]
    numbers = [n for n in names if n not in words and n not in index]
    is_given = options.get("layout") == "pairs" or "value" in options
    if len(words) < 2:  # The items may have numbers for names.
        numbers = [n for n in names if n not in index or n in words or len(names) == 3]
        if len(numbers) < 3 or not (is_given or (square and _lists_pairs(rows.select(numbers)))):
            return None
        words, numbers = numbers[:2], numbers[2:]

    # Mash writes the distance, its p-value, and the shared hashes as 700/1000.
    is_mash = len(names) == 5 and re.fullmatch(r"\d+/\d+", str(rows[names[4]][0]))
    if "value" in options:
        (value,) = table.own_names([options["value"]])
    elif len(numbers) == 1 or is_mash:
        value = numbers[0]
    elif numbers and (is_given or len(rows[words[0]].unique()) < len(rows)):
        raise InputError(
            f"it lists pairs with {len(numbers)} columns of numbers, {listed(numbers)}; "
            "name the dissimilarity as value= (--value)"
        )
    else:
        return None
    ends = rows.select(words[:2])
    if table.from_file and not table.lazy:  # In a text file, names are text.
        ends = ends.cast(pa.schema((name, pa.string()) for name in ends.column_names))
    firsts, seconds = ends.to_pandas().to_numpy().T
    if (
        table.from_file
        and "header" not in options
        and _is_unlisted_pair(words[:2], firsts, seconds)
    ):
        raise InputError(
            f"{listed([*words[:2], value])} may be the header, or a pair whose value is no number; "
            "correct that value, or give the header's line as header= (--header)"
        )
    values = as_numbers(rows[value], value, table.parts.first().place)
    return _from_pairs(firsts, seconds, values, square, options)


def _is_unlisted_pair(names: list[str], firsts: np.ndarray, seconds: np.ndarray) -> bool:
    """Whether two names are those of items, and no row has them both."""
    one, other = ((firsts == name) | (seconds == name) for name in names)
    return bool(one.any() and other.any() and not (one & other).any())


def _lists_pairs(rows: pa.Table) -> bool:
    """Whether columns of numbers are a list of pairs, and not a matrix of three items."""
    if rows.num_columns != 3 or not all(map(can_name, rows.schema.types[:2])):
        return False
    if len(rows) > 4:
        return True
    pairs = {frozenset(map(str, pair)) for pair in zip(rows[0], rows[1], strict=True)}
    items = set().union(*pairs)
    return len(rows) == len(pairs) == len(items) == 3 and min(map(len, pairs)) == 2


def _from_pairs(
    firsts: np.ndarray, seconds: np.ndarray, values: np.ndarray, square: bool, options: Options
) -> Dataset:
    """The matrix of some pairs, with the items in order of first appearance.

    In a square matrix, a pair may be listed in one direction or in both.
    """
    if len(nameless := np.flatnonzero(pd.isna(firsts) | pd.isna(seconds))):
        raise InputError(f"pair {nameless[0] + 1} of the list lacks a name")
    if firsts.dtype == object:
        firsts, seconds = firsts.astype(str), seconds.astype(str)
    if square:
        codes, row_ids = pd.factorize(np.column_stack([firsts, seconds]).ravel())
        rows, columns, column_ids = codes[0::2], codes[1::2], row_ids
        if "absent" not in options:
            _require_every_pair(rows, columns, row_ids)
    else:
        (rows, row_ids), (columns, column_ids) = pd.factorize(firsts), pd.factorize(seconds)
    cells = filled_matrix(len(row_ids), len(column_ids), options.get("absent", np.nan))
    if square:
        np.fill_diagonal(cells, 0)
        # The mirror image goes in first, so that a pair listed both ways keeps both values.
        cells[columns, rows] = values
    cells[rows, columns] = values
    entered = cells[rows, columns]
    differs = ~np.isclose(entered, values, rtol=ROUNDING, atol=0, equal_nan=True)
    if differs.any():
        at = differs.argmax()
        raise InputError(
            f"the pair {quoted(firsts[at])} and {quoted(seconds[at])} is listed twice, "
            f"at {values[at]:g} and at {entered[at]:g}"
        )
    return matrix_of(cells, with_ids(row_ids), column_ids)


def _require_every_pair(firsts: np.ndarray, seconds: np.ndarray, ids: np.ndarray) -> None:
    # Counted in a sparse matrix, since a short list of many names would not fit in a dense one.
    n_items = len(ids)
    given = csr_array((np.ones(len(firsts), bool), (firsts, seconds)), (n_items, n_items))
    known = given + given.T + eye_array(n_items, dtype=bool)
    if n_missing := (n_items**2 - known.nnz) // 2:
        item = np.argmax(np.diff(known.indptr) < n_items)
        other = known[[item]].toarray().argmin()
        raise InputError(
            f"the list is missing {n_missing:,} of the {math.comb(n_items, 2):,} pairs of its "
            f"{n_items:,} items, such as {quoted(ids[item])} and {quoted(ids[other])}; "
            "absent= (--absent) gives them a value"
        )
