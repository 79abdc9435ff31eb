"""Distances between DNA, RNA or protein sequences: in an alignment, or by shared k-mers."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from graphsom.data.dissimilarities import row_spans
from graphsom.data.items import Items
from graphsom.engine.sampling import fixed_sample
from graphsom.errors import InputError, quoted
from graphsom.kernels.alignment import Planes, differing_shares
from graphsom.metrics.base import Id, Index, ItemMetric
from graphsom.settings import check, one_of, whole_number

DNA = "ACGT"
PROTEIN = "ACDEFGHIKLMNPQRSTVWY"
GAPS = "-.~"
UNKNOWN = 255

_FOREIGN = re.compile(r"[^A-Za-z*?.~-]")
# Nucleotides and their IUPAC ambiguity codes leave these letters unused. Inosine, I, is rare.
_AMINO_ACIDS_ONLY = re.compile("[EFILPQ]", re.IGNORECASE)
_NO_RESIDUE = str.maketrans("", "", GAPS + "*?NXnx")
NO_GAPS = str.maketrans("", "", GAPS)
# The longest words whose codes fit in 64 bits.
_LONGEST = {DNA: 32, PROTEIN: 14}
# An odd constant that scatters the repeats of a word over the 64-bit codes.
_SCATTER = np.uint64(0x9E3779B97F4A7C15)
# A word that this share of the targets have is cheaper in a dense product than in a sparse one.
_COMMON = 0.05


class ResidueMetric(ItemMetric[Index]):
    """A metric between strings of residues and gaps, in an ``alphabet``."""

    alphabet: str

    def checked(self, item: object) -> str:
        if not isinstance(item, str):
            raise self.unsuitable(item, "strings")
        if found := _FOREIGN.search(item):
            letter, place = found.group(), f"position {found.start() + 1:,}"
            raise InputError(f"has {letter!r} at {place}, which is neither a residue nor a gap")
        return item

    def prepare(self, items: Items) -> Items:
        items = super().prepare(items)
        if self.alphabet == DNA and alphabet_of(items) == PROTEIN:
            position = next(at for at, text in enumerate(items) if _AMINO_ACIDS_ONLY.search(text))
            raise InputError(f"item {quoted(items.ids[position])} is protein, where DNA is needed")
        return items


@dataclass(frozen=True)
class PDistance(ResidueMetric[Planes]):
    """The share of differing residues, over the columns in which both sequences have one."""

    name = "p-distance"
    only_dna = False
    alphabet: str = DNA
    n_columns: int = 0

    def __post_init__(self) -> None:
        check("alphabet", self.alphabet, one_of(DNA, PROTEIN))

    @classmethod
    def for_items(cls, items: Items, name: str, option: str | None) -> Self:
        super().for_items(items, name, option)
        usual_length = Counter(len(str(item)) for item in items).most_common(1)[0][0]
        return cls(DNA if cls.only_dna else alphabet_of(items), usual_length)

    def prepare(self, items: Items) -> Items:
        items = super().prepare(items)
        lengths = np.fromiter(map(len, items), np.int64)
        if (lengths != self.n_columns).any():
            odd, usual = np.argmax(lengths != self.n_columns), lengths == self.n_columns
            other = quoted(items.ids[usual.argmax()]) if usual.any() else "the map's alignment"
            raise InputError(
                f"the rows of an alignment have equal length, but {quoted(items.ids[odd])} has "
                f"{lengths[odd]:,} columns and {other} has {self.n_columns:,}; "
                "align the sequences, or use the metric 'kmer' or 'edit'"
            )
        return items

    def index(self, targets: Items) -> Planes:
        n_bits, n_words = (len(self.alphabet) - 1).bit_length(), math.ceil(self.n_columns / 64) or 1
        planes = np.empty((1 + n_bits, n_words, len(targets)), np.uint64)
        for start, stop in row_spans(len(targets), 64 * n_words):
            text = "".join(string.ljust(64 * n_words, "-") for string in targets.values[start:stop])
            codes = residue_codes(text, self.alphabet).reshape(stop - start, -1)
            masks = [codes != UNKNOWN, *(codes & (1 << bit) for bit in range(n_bits))]
            for plane, mask in zip(planes, masks, strict=True):
                plane[:, start:stop] = np.packbits(mask, axis=1).view(np.uint64).T
        return tuple(planes)

    def measure(self, items: Items, index: Planes) -> np.ndarray:
        return differing_shares(self.index(items), index)

    def undefined(self, value: float, first: Id, second: Id) -> InputError:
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
    only_dna = True

    def measure(self, items: Items, index: Planes) -> np.ndarray:
        shares = super().measure(items, index)
        with np.errstate(divide="ignore"):
            return -0.75 * np.log1p(-np.minimum(shares / 0.75, 1))

    def undefined(self, value: float, first: Id, second: Id) -> InputError:
        if np.isnan(value):
            return super().undefined(value, first, second)
        return InputError(
            f"the sequences {quoted(first)} and {quoted(second)} differ in three quarters of "
            "their columns or more, where the Jukes-Cantor distance is infinite; "
            "use the metric 'p-distance'"
        )


class _KmerIndex:
    """Which targets have each word, from all their words and where those of each target start."""

    def __init__(self, words: np.ndarray, starts: np.ndarray) -> None:
        self.words, columns, counts = np.unique(words, return_inverse=True, return_counts=True)
        self.totals = np.diff(starts)
        self.is_common = counts > _COMMON * len(self.totals)
        table = csr_array((np.ones(len(words), np.float32), columns, starts)).T.tocsr()
        self.common, self.rare = table[self.is_common].toarray(), table[~self.is_common]


@dataclass(frozen=True)
class KmerDistance(ResidueMetric[_KmerIndex]):
    """The Jaccard distance ``1 - Σ min / Σ max`` between counts of k-mers, words of k residues."""

    name = "kmer"
    alphabet: str = DNA
    k: int = 8

    def __post_init__(self) -> None:
        check("k in 'kmer:k'", self.k, whole_number(1, _LONGEST[self.alphabet]))

    @classmethod
    def for_items(cls, items: Items, name: str, option: str | None) -> Self:
        alphabet = alphabet_of(items)
        if option is not None:
            k: Any = int(option) if option.isdecimal() else option
            return cls(alphabet, k)
        # The shortest word that a typical sequence holds by chance at most once in 20 times.
        length = np.median([max(1, len(str(item).translate(NO_GAPS))) for item in items])
        k = math.ceil(math.log(20 * length, len(alphabet)))
        return cls(alphabet, min(k, math.ceil(length / 2)))

    def index(self, targets: Items) -> _KmerIndex:
        return _KmerIndex(*self._words(targets))

    def measure(self, items: Items, index: _KmerIndex) -> np.ndarray:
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
        codes = residue_codes(text.translate(NO_GAPS), self.alphabet)
        n_words = max(0, len(codes) - self.k + 1)
        words, known = np.zeros(n_words, np.uint64), np.ones(n_words, bool)
        for offset in range(self.k):
            letters = codes[offset : offset + n_words]
            words = words * np.uint64(len(self.alphabet)) + letters
            known &= letters != UNKNOWN
        words = np.sort(words[known])
        earlier = np.arange(len(words)) - words.searchsorted(words)
        return words + earlier.astype(np.uint64) * _SCATTER


def alphabet_of(items: Items) -> str:
    """`DNA` or `PROTEIN`, whichever these strings are. They need not have been checked yet."""
    text = "".join(map(str, items.values[fixed_sample(len(items), 200)])).translate(_NO_RESIDUE)
    # About a third of a protein is made of those letters.
    return PROTEIN if len(_AMINO_ACIDS_ONLY.findall(text)) > 0.05 * len(text) else DNA


def residue_codes(text: str, alphabet: str) -> np.ndarray:
    """The place of each letter in the alphabet, in either case; `UNKNOWN` for any other."""
    table = bytearray([UNKNOWN]) * 256
    for code, letter in enumerate(alphabet):
        for spelling in "TtUu" if (alphabet, letter) == (DNA, "T") else letter + letter.lower():
            table[ord(spelling)] = code
    return np.frombuffer(text.encode("ascii").translate(table), np.uint8)
