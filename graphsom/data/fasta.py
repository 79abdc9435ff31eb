"""FASTA files: a line that starts with ``>`` and an id, then the lines of a sequence."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise

from graphsom.data.names import quoted
from graphsom.errors import InputError

_COMMENT = (";", "#")
_RESIDUES = re.compile(r"[A-Za-z*?.~-]+")


def looks_like_fasta(lines: Sequence[str]) -> bool:
    """Whether a record starts these lines, after at most a short title."""
    head = [line for line in lines[:200] if line and not line.startswith(_COMMENT)][:6]
    return bool(head) and (
        head[0].startswith(">")
        or any(
            line.startswith(">") and _RESIDUES.fullmatch(following)
            for line, following in pairwise(head)
        )
    )


def parse_fasta(lines: Sequence[str]) -> tuple[list[str], list[str], list[str]]:
    """The id, the description and the upper-case sequence of each record, from stripped lines."""
    ids, descriptions = [], []
    pieces: list[list[str]] = []
    for number, line in enumerate(lines, start=1):
        if line.startswith(">"):
            if not (words := line[1:].split(maxsplit=1)):
                raise InputError(f"line {number}: no id follows the '>'")
            ids.append(words[0])
            descriptions.append("".join(words[1:]))
            pieces.append([])
        elif pieces and not line.startswith(_COMMENT):
            if ">" in line:
                raise InputError(f"line {number}: a '>' must start a line of its own")
            pieces[-1] += line.split()
        elif _RESIDUES.fullmatch(line) and (line.isupper() or line.islower()):
            raise InputError(f"line {number}: a sequence comes before the first '>' line")
    sequences = ["".join(parts).upper() for parts in pieces]
    if "" in sequences:
        raise InputError(f"the record {quoted(ids[sequences.index('')])} has no sequence")
    return ids, descriptions, sequences
