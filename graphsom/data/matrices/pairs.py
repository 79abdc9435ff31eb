"""A list of pairs: two names and their dissimilarity on each row."""

from __future__ import annotations

import math

import numpy as np

from graphsom.data.dataset import Dataset
from graphsom.data.matrices.blocks import filled, from_array
from graphsom.data.matrices.checks import ROUNDING
from graphsom.data.names import quoted
from graphsom.errors import InputError


def from_pairs(
    firsts: np.ndarray, seconds: np.ndarray, values: np.ndarray, square: bool
) -> Dataset:
    """The matrix of these pairs, with the items in order of first appearance."""
    pairs = _Pairs(firsts, seconds, values)
    return pairs.square() if square else pairs.rectangle()


class _Pairs:
    def __init__(self, firsts: np.ndarray, seconds: np.ndarray, values: np.ndarray) -> None:
        import pandas as pd

        codes, self.ids = pd.factorize(np.column_stack([firsts, seconds]).ravel())
        if (codes < 0).any():
            raise InputError(f"pair {np.argmin(codes) // 2 + 1} of the list lacks a name")
        self.firsts, self.seconds = codes[0::2], codes[1::2]
        self.values = np.asarray(values, dtype=np.float64)

    def square(self) -> Dataset:
        """Every item against every other. A pair may be listed in one direction or in both."""
        self._require_every_pair()
        square = filled(len(self.ids), len(self.ids), 0.0)
        # The mirror image goes in first, so that a pair listed both ways keeps both values.
        square[self.seconds, self.firsts] = self.values
        self._enter(square, self.firsts, self.seconds)
        return from_array(square, self.ids, self.ids)

    def rectangle(self) -> Dataset:
        """The items named first against those named second, with NaN where a pair is missing."""
        import pandas as pd

        rows, row_items = pd.factorize(self.firsts)
        columns, column_items = pd.factorize(self.seconds)
        rectangle = filled(len(row_items), len(column_items), np.nan)
        self._enter(rectangle, rows, columns)
        return from_array(rectangle, self.ids[row_items], self.ids[column_items])

    def _enter(self, matrix: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> None:
        matrix[rows, columns] = self.values
        entered = matrix[rows, columns]
        agrees = np.isclose(entered, self.values, rtol=ROUNDING, atol=0, equal_nan=True)
        if not agrees.all():
            at = agrees.argmin()
            first, second = self.ids[[self.firsts[at], self.seconds[at]]]
            raise InputError(
                f"the pair {quoted(first)} and {quoted(second)} is listed twice, "
                f"at {self.values[at]:g} and at {entered[at]:g}"
            )

    def _require_every_pair(self) -> None:
        # Counted without a square array, which a short list of many names would not fit.
        n_items = len(self.ids)
        lower, upper = np.sort([self.firsts, self.seconds], axis=0)
        lower, upper = np.divmod(np.unique((lower * n_items + upper)[lower != upper]), n_items)
        n_pairs = math.comb(n_items, 2)
        if len(lower) < n_pairs:
            partners = np.bincount(np.concatenate([lower, upper]), minlength=n_items)
            item = np.argmax(partners < n_items - 1)
            known = np.concatenate([[item], upper[lower == item], lower[upper == item]])
            other = np.setdiff1d(np.arange(n_items), known)[0]
            raise InputError(
                f"the list is missing {n_pairs - len(lower):,} of the {n_pairs:,} pairs of its "
                f"{n_items:,} items, such as {quoted(self.ids[item])} and {quoted(self.ids[other])}"
            )
