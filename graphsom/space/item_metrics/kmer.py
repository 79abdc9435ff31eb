"""Distance between unaligned sequences, by the short words that they share."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from graphsom.data.items import Items, as_items
from graphsom.data.names import quoted
from graphsom.errors import InputError
from graphsom.space.item_metrics import residues
from graphsom.space.item_metrics.base import ItemMetric

_NO_GAPS = str.maketrans("", "", residues.GAPS)
# The longest words whose codes fit in 64 bits.
_LONGEST = {residues.DNA: 32, residues.PROTEIN: 14}
# An odd constant that scatters the repeats of a word over the 64-bit codes.
_SCATTER = np.uint64(0x9E3779B97F4A7C15)
# A word that this share of the targets have is cheaper in a dense product than in a sparse one.
_COMMON = 0.05


@dataclass(frozen=True)
class _Index:
    words: np.ndarray  # sorted
    is_common: np.ndarray
    common: np.ndarray  # (common words, targets)
    rare: csr_array  # (rare words, targets)
    totals: np.ndarray


@dataclass(frozen=True)
class KmerDistance(ItemMetric):
    """Jaccard distance between the counts of words of ``k`` residues: ``1 - Σ min / Σ max``."""

    name = "kmer"
    alphabet: str = residues.DNA
    k: int = 8

    @classmethod
    def for_items(cls, items: Items, option: str | None) -> Self:
        alphabet = residues.alphabet_of(cls().require_strings(items))
        if option is None:
            # The shortest word that a typical sequence holds by chance at most once in 20 times.
            lengths = [max(1, len(text.translate(_NO_GAPS))) for text in items]
            k = math.ceil(math.log(20 * np.median(lengths), len(alphabet)))
            return cls(alphabet, min(k, math.ceil(np.median(lengths) / 2)))
        if not (option.isdecimal() and 1 <= int(option) <= _LONGEST[alphabet]):
            raise InputError(
                f"k in 'kmer:k' is a whole number from 1 to {_LONGEST[alphabet]}, not {option!r}"
            )
        return cls(alphabet, int(option))

    def prepare(self, data: Any) -> Items:
        items = self.require_strings(as_items(data))
        residues.require_residues(items, self.alphabet)
        return items

    def index(self, targets: Items) -> _Index:
        words, starts = self._words(targets)
        distinct, columns, counts = np.unique(words, return_inverse=True, return_counts=True)
        table = csr_array((np.ones(len(words), np.float32), columns, starts)).T.tocsr()
        is_common = counts > _COMMON * len(targets)
        common, rare = table[is_common].toarray(), table[~is_common]
        return _Index(distinct, is_common, common, rare, np.diff(starts))

    def measure(self, items: Items, index: _Index) -> np.ndarray:
        words, starts = self._words(items)
        columns = np.minimum(index.words.searchsorted(words), len(index.words) - 1)
        known = (index.words[columns] == words).astype(np.float32)
        table = csr_array((known, columns, starts), shape=(len(items), len(index.words)))
        shared = (table[:, ~index.is_common] @ index.rare).toarray().astype(np.float64)
        shared += table[:, index.is_common].toarray() @ index.common
        return 1 - shared / (np.diff(starts)[:, None] + index.totals - shared)

    def _words(self, items: Items) -> tuple[np.ndarray, np.ndarray]:
        """The words of all items, and where each item's start."""
        found = [self._words_of(text) for text in items]
        counts = [len(words) for words in found]
        if 0 in counts:
            raise InputError(
                f"sequence {quoted(items.ids[counts.index(0)])} has no {self.k} known residues "
                "in a row; leave it out, or choose shorter words with 'kmer:k'"
            )
        return np.concatenate(found), np.cumsum([0, *counts])

    def _words_of(self, text: str) -> np.ndarray:
        """Each repeat of a word gets a code of its own, so that sets can stand for counts."""
        codes = residues.residue_codes(text.translate(_NO_GAPS), self.alphabet)
        n_words = max(0, len(codes) - self.k + 1)
        words, known = np.zeros(n_words, np.uint64), np.ones(n_words, bool)
        for offset in range(self.k):
            letters = codes[offset : offset + n_words]
            words = words * np.uint64(len(self.alphabet)) + letters
            known &= letters != residues.UNKNOWN
        words = np.sort(words[known])
        earlier = np.arange(len(words)) - words.searchsorted(words)
        return words + earlier.astype(np.uint64) * _SCATTER
