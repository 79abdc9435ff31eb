"""Distances between the rows of a multiple alignment."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from graphsom.data.items import Items, as_items
from graphsom.data.names import quoted
from graphsom.errors import InputError
from graphsom.kernels.alignment import differing_shares
from graphsom.space.item_metrics import residues
from graphsom.space.item_metrics.base import ItemMetric

_LETTERS_AT_ONCE = 2**22


@dataclass(frozen=True)
class PDistance(ItemMetric):
    """The share of differing residues, over the columns in which both sequences have one."""

    name = "p-distance"
    alphabet: str = residues.DNA
    n_columns: int = 0

    @classmethod
    def for_items(cls, items: Items, option: str | None) -> Self:
        super().for_items(items, option).require_strings(items)
        usual_length = Counter(map(len, items)).most_common(1)[0][0]
        return cls(cls.alphabet_for(items), usual_length)

    @staticmethod
    def alphabet_for(items: Items) -> str:
        """The alphabet in which the training items are read."""
        return residues.alphabet_of(items)

    def prepare(self, data: Any) -> Items:
        items = self.require_strings(as_items(data))
        lengths = np.fromiter(map(len, items), np.int64)
        if (lengths != self.n_columns).any():
            odd, usual = np.argmax(lengths != self.n_columns), lengths == self.n_columns
            other = quoted(items.ids[usual.argmax()]) if usual.any() else "the map's alignment"
            raise InputError(
                f"the rows of an alignment have equal length, but {quoted(items.ids[odd])} has "
                f"{lengths[odd]:,} columns and {other} has {self.n_columns:,}; "
                "align the sequences, or use the metric 'kmer' or 'edit'"
            )
        residues.require_residues(items, self.alphabet)
        return items

    def index(self, targets: Items) -> np.ndarray:
        n_bits = (len(self.alphabet) - 1).bit_length()
        n_words = -(-self.n_columns // 64)
        planes = np.empty((n_words, 1 + n_bits, len(targets)), np.uint64)
        step = max(1, _LETTERS_AT_ONCE // max(1, self.n_columns))
        for start in range(0, len(targets), step):
            strings = targets.values[start : start + step]
            text = "".join(string.ljust(64 * n_words, "-") for string in strings)
            codes = residues.residue_codes(text, self.alphabet).reshape(len(strings), -1)
            masks = [codes != residues.UNKNOWN, *(codes & (1 << bit) for bit in range(n_bits))]
            for plane, mask in enumerate(masks):
                words = np.packbits(mask, axis=1).view(np.uint64)
                planes[:, plane, start : start + step] = words.T
        return planes

    def measure(self, items: Items, index: np.ndarray) -> np.ndarray:
        return differing_shares(self.index(items), index)

    def undefined(self, value: float, first: Any, second: Any) -> InputError:
        if first == second:
            return InputError(f"sequence {quoted(first)} has only gaps and unknown residues")
        return InputError(
            f"the sequences {quoted(first)} and {quoted(second)} have no column in common: "
            "in each, one of them has a gap or an unknown residue"
        )


@dataclass(frozen=True)
class JukesCantor(PDistance):
    """Substitutions per site, ``-3/4 ln(1 - 4p/3)`` for a p-distance ``p`` between DNA."""

    name = "jukes-cantor"

    @staticmethod
    def alphabet_for(items: Items) -> str:
        return residues.DNA

    def measure(self, items: Items, index: np.ndarray) -> np.ndarray:
        shares = super().measure(items, index)
        with np.errstate(divide="ignore"):
            return -0.75 * np.log1p(-np.minimum(shares / 0.75, 1))

    def undefined(self, value: float, first: Any, second: Any) -> InputError:
        if np.isnan(value):
            return super().undefined(value, first, second)
        return InputError(
            f"the sequences {quoted(first)} and {quoted(second)} differ in three quarters of "
            "their columns or more, where the Jukes-Cantor distance is infinite; "
            "use the metric 'p-distance'"
        )
