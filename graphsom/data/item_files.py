"""Files of items: FASTA, a string a line, or a graph."""

from __future__ import annotations

from collections import Counter
from typing import Any
from unicodedata import normalize

import pyarrow as pa

from graphsom.data.dataset import Notes
from graphsom.data.fasta import looks_like_fasta, parse_fasta
from graphsom.data.formats import format_of
from graphsom.data.formats.delimited import read_lines
from graphsom.data.formats.files import File, find_files, first_line
from graphsom.data.identity import notes_of
from graphsom.data.matrices.files import naming
from graphsom.errors import InputError

_FASTA_SUFFIXES = (".fasta", ".fa", ".fas", ".fna", ".faa", ".ffn", ".afa")
_GRAPH_SUFFIXES = (".graphml", ".gml")
_MATRIX_OR_TABLE_SUFFIXES = (".csv", ".tsv", ".phy", ".phylip", ".dist")
_OTHER_ALIGNMENTS = ("CLUSTAL", "# STOCKHOLM", "#NEXUS", "LOCUS  ")


def read_item_file(source: Any) -> tuple[Any, Notes | None]:
    """The strings in some files and their notes, or a graph and None."""
    files = find_files(source)
    if len(files) == 1 and files[0].suffix in _GRAPH_SUFFIXES:
        return _read_graph(files[0]), None
    if format_of(files) != "text" or any(f.suffix in _MATRIX_OR_TABLE_SUFFIXES for f in files):
        raise InputError(
            f"{files[0]} is a table or a matrix; items come in FASTA or a string a line in a .txt "
            "file, frames need their sequence column named, and a matrix needs no metric"
        )
    ids, descriptions, strings = [], [], []
    seen: Counter[str] = Counter()
    for file in files:
        with naming(file):
            lines = [normalize("NFC", line).strip() for line in read_lines(file)]
            if file.suffix in _FASTA_SUFFIXES or looks_like_fasta(lines):
                own_ids, own_descriptions, own = parse_fasta(lines)
            else:
                own = _plain_strings(lines)
                own_ids, own_descriptions = [_id_of(text, seen) for text in own], [""] * len(own)
            if not own:
                raise InputError("it holds no items")
        ids += own_ids
        descriptions += own_descriptions
        strings += own
    metadata = pa.table({"description": descriptions}) if any(descriptions) else None
    return strings, Notes(notes_of(ids).ids, None, metadata)


def _plain_strings(lines: list[str]) -> list[str]:
    strings = [line for line in lines if line]
    is_fastq = len(strings) > 3 and strings[0].startswith("@") and strings[2].startswith("+")
    if is_fastq or (strings and strings[0].startswith(_OTHER_ALIGNMENTS)):
        raise InputError("it holds sequences in another format than FASTA; convert it")
    if any("\0" in line for line in strings):
        raise InputError("it is not UTF-8 text")
    return strings


def _id_of(text: str, seen: Counter[str]) -> str:
    """A string is its own id. Its repeats are "text#2", "text#3" and so on."""
    seen[text] += 1
    return text if seen[text] == 1 else _id_of(f"{text}#{seen[text]}", seen)


def _read_graph(file: File) -> Any:
    from xml.etree.ElementTree import ParseError

    import networkx

    with file.open() as stream:
        try:
            if file.suffix == ".graphml":
                return networkx.read_graphml(stream)
            graph = networkx.read_gml(stream, label="id")
        except (networkx.NetworkXError, ParseError, ValueError) as error:
            raise InputError(f"{file} cannot be read as a graph: {first_line(error)}") from None
    # GML numbers its vertices, and usually names them in "label".
    labels = networkx.get_node_attributes(graph, "label")
    return networkx.relabel_nodes(graph, labels) if len({*labels.values()}) == len(graph) else graph
