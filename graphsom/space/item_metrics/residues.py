"""The letters of DNA, RNA and protein sequences, as small numbers."""

from __future__ import annotations

import re

import numpy as np

from graphsom.data.items import Items
from graphsom.data.names import quoted
from graphsom.errors import InputError

DNA = "ACGT"
PROTEIN = "ACDEFGHIKLMNPQRSTVWY"
GAPS = "-.~"
UNKNOWN = 255

_FOREIGN = re.compile(r"[^A-Za-z*?.~-]")
# Nucleotides and their IUPAC ambiguity codes leave these letters unused. Inosine, I, is rare.
_AMINO_ACIDS_ONLY = re.compile("[EFILPQ]", re.IGNORECASE)
_NO_RESIDUE = str.maketrans("", "", GAPS + "*?NXnx")


def alphabet_of(items: Items) -> str:
    """`DNA` or `PROTEIN`, whichever these strings are."""
    text = "".join(items.values[:: max(1, len(items) // 200)]).translate(_NO_RESIDUE)
    # About a third of a protein is made of those letters.
    return PROTEIN if len(_AMINO_ACIDS_ONLY.findall(text)) > 0.05 * len(text) else DNA


def require_residues(items: Items, alphabet: str) -> None:
    """Refuse strings that are no sequences in this alphabet."""
    for position, text in enumerate(items.values):
        if found := _FOREIGN.search(text):
            raise InputError(
                f"sequence {quoted(items.ids[position])} has {found.group()!r} at position "
                f"{found.start() + 1:,}, which is neither a residue nor a gap"
            )
    if alphabet == DNA and alphabet_of(items) == PROTEIN:
        position = next(at for at, text in enumerate(items) if _AMINO_ACIDS_ONLY.search(text))
        raise InputError(f"sequence {quoted(items.ids[position])} is protein, where DNA is needed")


def residue_codes(text: str, alphabet: str) -> np.ndarray:
    """The place of each letter in the alphabet, in either case; `UNKNOWN` for any other."""
    table = bytearray([UNKNOWN]) * 256
    for code, letter in enumerate(alphabet):
        for spelling in "TtUu" if (alphabet, letter) == (DNA, "T") else letter + letter.lower():
            table[ord(spelling)] = code
    return np.frombuffer(text.encode("ascii").translate(table), np.uint8)
