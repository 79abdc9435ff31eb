"""The distance between proteins by local alignment, computed by PyOpal."""

from __future__ import annotations

import re
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Self

import numpy as np

from graphsom.data.items import Items
from graphsom.errors import InputError, quoted
from graphsom.metrics.genes import DNA, GAPS, NO_GAPS, PROTEIN, ResidueMetric, alphabet_of

if TYPE_CHECKING:
    import pyopal

# BLAST's costs: 11 for a gap, and 1 for each of its residues. PyOpal counts the first with the gap.
_GAP_OPEN, _GAP_EXTEND = 12, 1
# BLOSUM62 has no scores for selenocysteine, pyrrolysine and J, so they count as unknown.
_SPELLING = str.maketrans("UOJ?", "XXXX", GAPS)
# Only a short peptide is spelled with these letters alone.
_NUCLEOTIDES = re.compile("[ACGTUN]{20,}")
_NOT_PROTEIN = (
    "is DNA or RNA, and the metric 'blosum62' compares proteins; "
    "translate it, or use the metric 'kmer'"
)

_Index = tuple[list[str], np.ndarray]
"""Some sequences as the aligner takes them, and the score of each with itself."""


@dataclass(frozen=True)
class Blosum62(ResidueMetric[_Index]):
    """``1 - S(a, b) / √(S(a, a) · S(b, b))``, where S is the Smith-Waterman score by BLOSUM62."""

    name = "blosum62"
    alphabet = PROTEIN

    @classmethod
    def for_items(cls, items: Items, name: str, option: str | None) -> Self:
        metric = super().for_items(items, name, option)
        if alphabet_of(metric.prepare(items)) == DNA:
            raise InputError(f"item {quoted(items.ids[0])} {_NOT_PROTEIN}")
        return metric

    def checked(self, item: object) -> str:
        text = super().checked(item)
        if _NUCLEOTIDES.fullmatch(text.upper().translate(NO_GAPS)):
            raise InputError(_NOT_PROTEIN)
        if set(text.upper()).isdisjoint(PROTEIN):
            raise InputError("has no known residue")
        return text

    def check_stored(self, items: Items) -> None:
        self.prepare(items)  # Nothing is aligned, so that a map opens without the extra.

    def seconds_per_pair(self, items: Items) -> float:
        return 3e-7 + 2e-10 * (sum(map(len, items)) / len(items)) ** 2

    def index(self, targets: Items) -> _Index:
        if not find_spec("pyopal"):
            raise InputError(
                "the metric 'blosum62' needs an extra: pip install 'graphsom[proteins]'"
            )
        from pyopal import Database

        texts = [text.upper().translate(_SPELLING).rstrip("*") for text in targets]
        return texts, np.array([_scores(text, Database([text]))[0] for text in texts], float)

    def measure(self, items: Items, index: _Index) -> np.ndarray:
        from pyopal import Database

        (texts, own), (targets, theirs) = self.index(items), index
        database = Database(targets)
        scores = np.array([_scores(text, database) for text in texts])
        # An unknown residue can score more with a known one than with itself.
        return np.maximum(1 - scores / np.sqrt(np.outer(own, theirs)), 0)


def _scores(query: str, database: pyopal.Database) -> list[int]:
    from pyopal import Aligner

    aligner = Aligner("BLOSUM62", gap_open=_GAP_OPEN, gap_extend=_GAP_EXTEND)
    return [hit.score for hit in aligner.align(query, database, algorithm="sw", overflow="simple")]
