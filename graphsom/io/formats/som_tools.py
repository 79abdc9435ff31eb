"""The data files of other SOM programs: SOM_PAK, the SOM Toolbox and Databionic ESOM."""

import re

from graphsom.errors import InputError
from graphsom.io.files import File, Options
from graphsom.io.header import Header
from graphsom.io.numbers import is_number_like
from graphsom.io.sheet import Sheet

_SOM_PAK_START = re.compile(rb"(?:\s*#.*\n)*\s*(\d{1,6})( +(hexa|rect)\b.*)?\s*\n")
_NOT_MEASURED = {"9": "index", "0": "marked as unused", "3": "marked as a class"}


def recognizes_som_pak(head: bytes) -> bool:
    """Whether the first line is a dimension, and the next row starts with so many numbers."""
    head = head.replace(b"\r", b"\n")
    if not (start := _SOM_PAK_START.match(head)):
        return False
    lines = (line.split() for line in head[start.end() :].decode("latin-1").splitlines())
    row, width = next((cells for cells in lines if cells and cells[0][0] != "#"), []), int(start[1])
    are_numbers = [cell == "x" or is_number_like(cell) for cell in row]
    return len(row) >= max(width, 2) and all(are_numbers[:width]) and width > 0


def read_som_pak(file: File, options: Options) -> Sheet:
    """A row a vector, with ``x`` for a missing value, and then its labels."""
    every = enumerate(map(str.split, file.lines(options.get("encoding"))), 1)
    lines = [(line, cells) for line, cells in every if cells]
    (_, first), *rows = [(line, cells) for line, cells in lines if not cells[0].startswith("#")]
    stated = {cells[0]: cells[1:] for _, cells in lines if cells[0] in ("#n", "#l")}
    width = int(first[0])
    names = stated.get("#n", [""] * width)
    for line, cells in [*rows, (1, names)]:
        if len(cells) < width:
            raise InputError(
                f"{file}, line {line} has {len(cells)} cells, and the dimension is {width}"
            )
    n_labels = max((len(cells) for _, cells in rows), default=width) - width
    labels = [*stated.get("#l", ["label"]), *(f"label {n + 2}" for n in range(n_labels))][:n_labels]
    titles = names[:width] + labels
    for _, cells in rows:
        cells[:width] = ["NA" if cell == "x" else cell for cell in cells[:width]]
        cells += [""] * (len(titles) - len(cells))
    header, aside = Header(titles, named="#n" in stated), dict.fromkeys(labels, "marked as a label")
    return Sheet(str(file), rows.__iter__, header=header, aside=aside)


def read_lrn(file: File, options: Options) -> Sheet:
    """Four lines that start with ``%`` give the rows, the columns, their types and their names."""
    lines = [line.strip() for line in file.lines(options.get("encoding"))]
    stated = [text[1:].strip() for text in lines if text.startswith("%")]
    rows = [(n, text.split()) for n, text in enumerate(lines, 1) if text and text[0] not in "#%"]
    if len(stated) != 4 or stated[0] != str(len(rows)):
        raise InputError(
            f"{file} has {len(rows):,} rows, and not the four % lines that announce them"
        )
    types, names = stated[2].split(), stated[3].split()
    if len(names) != len(types):  # Names with spaces in them are parted by tabs.
        names = [name.strip() for name in stated[3].split("\t")]
    if len(names) != len(types):
        raise InputError(f"{file} has {len(types)} types of columns and {len(names)} names")
    kinds = dict(zip(names, types, strict=True))
    aside = {name: _NOT_MEASURED[kind] for name, kind in kinds.items() if kind in _NOT_MEASURED}
    return Sheet(str(file), rows.__iter__, header=Header(names), aside=aside)
