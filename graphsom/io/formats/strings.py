"""Files of strings: FASTA, or a string a line."""

import re
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from unicodedata import normalize

import pyarrow as pa

from graphsom.data.items import Items, objects
from graphsom.data.labels import with_ids
from graphsom.errors import InputError, quoted
from graphsom.io.files import File, Options
from graphsom.metrics.genes import PROTEIN, alphabet_of

FASTA_SUFFIXES = (".fasta", ".fa", ".fas", ".fna", ".faa", ".ffn", ".afa")
_OTHER_ALIGNMENTS = ("CLUSTAL", "# STOCKHOLM", "#NEXUS", "LOCUS  ")
_COMMENT = (";", "#")
_RESIDUES = re.compile(r"[A-Za-z*?.~-]+")
_STATES = re.compile(r"[0-9*?.~-]+")  # Such as those of morphological characters.


def recognizes_fasta(head: bytes) -> bool:
    """Whether a record starts these bytes, after at most a short title."""
    lines = [line.strip() for line in head.decode("latin-1").splitlines()]
    lines = [line for line in lines if line and not line.startswith(_COMMENT)][:6]
    pairs = pairwise(lines)
    return bool(lines) and (
        lines[0][0] == ">" or any(a[0] == ">" and _RESIDUES.fullmatch(b) for a, b in pairs)
    )


def read_fasta(files: list[File], options: Options) -> Items:
    """The records' sequences in upper case. The first word after ``>`` is the id."""
    ids: list[str] = []
    descriptions: list[str] = []
    pieces: list[list[str]] = []
    for file in files:
        earlier = len(ids)
        for number, line in enumerate(_lines(file, options), 1):
            if line.startswith(">"):
                if not (words := line[1:].split(maxsplit=1)):
                    raise InputError(f"{file}, line {number}: no id follows the '>'")
                ids.append(words[0])
                descriptions.append("".join(words[1:]))
                pieces.append([])
            elif len(ids) > earlier and not line.startswith(_COMMENT):
                if ">" in line:
                    raise InputError(f"{file}, line {number}: a '>' must start a line of its own")
                residues = "".join(line.split())
                if residues and not (_RESIDUES.fullmatch(residues) or _STATES.fullmatch(residues)):
                    raise InputError(
                        f"{file}, line {number}: {quoted(line)} is not a run of residues; "
                        "if it is a comment, start it with ';'"
                    )
                pieces[-1] += filter(None, [residues])
            elif _RESIDUES.fullmatch(line) and (line.isupper() or line.islower()):
                raise InputError(
                    f"{file}, line {number}: a sequence comes before the first '>' line"
                )
        if [] in pieces[earlier:]:
            raise InputError(f"{file}: the record {quoted(ids[pieces.index([])])} has no sequence")
    metadata = pa.table({"description": descriptions}) if any(descriptions) else None
    sequences = objects("".join(parts).upper() for parts in pieces)
    items = Items(values=sequences, info=replace(with_ids(ids), metadata=metadata))
    return replace(items, default_metric="blosum62") if alphabet_of(items) == PROTEIN else items


def read_lines(files: list[File], options: Options) -> Items:
    """A string a line, which is its own id. Its repeats are "text#2", "text#3" and so on."""
    strings: list[str] = []
    for file in files:
        own = [line for line in _lines(file, options) if line]
        is_fastq = len(own) > 3 and own[0].startswith("@") and own[2].startswith("+")
        if is_fastq or own[0].startswith(_OTHER_ALIGNMENTS):
            raise InputError(f"{file} holds sequences in another format than FASTA; convert it")
        strings += own
    seen: Counter[str] = Counter()

    def id_of(text: str) -> str:
        seen[text] += 1
        return text if seen[text] == 1 else id_of(f"{text}#{seen[text]}")

    return Items(values=objects(strings), info=with_ids(map(id_of, strings)))


def _lines(file: File, options: Options) -> list[str]:
    lines = [normalize("NFC", line).strip() for line in file.lines(options.get("encoding"))]
    if not any(lines):
        raise InputError(f"{file} holds no items")
    return lines
