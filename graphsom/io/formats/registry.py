"""Which format some files have, and what that format can be read as."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from graphsom.data.dataset import Dataset
from graphsom.data.items import Items
from graphsom.data.schema import Schema
from graphsom.errors import InputError
from graphsom.io.files import File, Options, find_files, is_path, name_of_files
from graphsom.io.formats import (
    cells,
    excel,
    graphs,
    json_lines,
    netcdf,
    npy,
    parquet,
    phylip,
    som_tools,
    strings,
    text,
    ts,
    wav,
)
from graphsom.io.sheet import Sheet, table_of_sheet
from graphsom.io.table import Table, is_frame, joined_tables, table_of_frame
from graphsom.typing import FrameLike, Paths

if TYPE_CHECKING:
    import networkx
    import xarray

Opened: TypeAlias = "Table | Dataset | np.ndarray | xarray.DataArray"
"""What a format makes of files that hold rows or sequences."""


@dataclass(frozen=True)
class Format:
    """A file format, with a function for each thing that it can hold.

    Attributes
    ----------
    recognizes
        Whether a file is of this format, by its first bytes. It is asked unless the file's
        ending is that of a format other than text.
    sheet
        One file as rows of cells, in which a table or a matrix is then found.
    rows
        All the files as one table, array, field or data set.
    matrix, items
        One file as a matrix of dissimilarities; the files as items.
    """

    name: str
    suffixes: tuple[str, ...]
    recognizes: Callable[[bytes], object] | None = None
    sheet: Callable[[File, Options], Sheet] | None = None
    rows: Callable[[list[File], Schema], Opened] | None = None
    matrix: Callable[[File, bool, Options], Dataset | np.ndarray] | None = None
    items: Callable[[list[File], Options], Items | networkx.Graph] | None = None


FORMATS = (
    Format("Parquet", (".parquet", ".parq", ".pq"), parquet.recognizes, rows=parquet.read_table),
    Format("Excel", (".xlsx", ".xlsm", ".xls", ".ods"), sheet=excel.read_sheet),
    Format("NumPy", (".npy",), rows=npy.read_arrays, matrix=npy.read_matrix),
    Format("FCS", (".fcs",), cells.recognizes_fcs, rows=cells.read_fcs),
    Format("AnnData", (".h5ad",), rows=cells.read_h5ad),
    Format("NetCDF", (".nc", ".nc4", ".cdf"), rows=netcdf.read_field),
    Format("audio", (".wav",), rows=wav.read_cepstra),
    Format("sktime", (".ts",), ts.recognizes, rows=ts.read_sequences),
    Format("JSON", (".jsonl", ".ndjson"), json_lines.recognizes, rows=json_lines.read_table),
    Format("ESOM", (".lrn",), sheet=som_tools.read_lrn),
    Format("SOM_PAK", (), som_tools.recognizes_som_pak, sheet=som_tools.read_som_pak),
    Format("FASTA", strings.FASTA_SUFFIXES, strings.recognizes_fasta, items=strings.read_fasta),
    Format(
        "PHYLIP", (".phy", ".phylip"), phylip.recognizes, text.read_sheet, matrix=phylip.read_matrix
    ),
    Format("a graph", (".graphml", ".gml"), items=graphs.read_graph),
    Format("text", (".csv", ".tsv"), sheet=text.read_sheet),
)
_OTHER_TEXT = Format("text", (".txt",), sheet=text.read_sheet, items=strings.read_lines)
_BY_SUFFIX = {suffix: kind for kind in FORMATS for suffix in kind.suffixes}
SUFFIXES = (*_BY_SUFFIX, *_OTHER_TEXT.suffixes)


def format_of(files: list[File], of_matrix: bool = False) -> Format:
    """The format that all these files have. A file with an unknown ending is taken on trust."""
    first = _BY_SUFFIX.get(files[0].suffix, _OTHER_TEXT)
    if first.name == "text":
        with files[0].open() as stream:
            head = stream.read(2**16).removeprefix(b"\xef\xbb\xbf")
        # A lone number on the first line may count a matrix's items or a table's columns, so the
        # formats of the kind that is wanted are asked first.
        kinds = sorted(FORMATS, key=lambda kind: (kind.matrix is not None) != of_matrix)
        first = next((kind for kind in kinds if kind.recognizes and kind.recognizes(head)), first)
    for file in files:
        other = _BY_SUFFIX.get(file.suffix, _OTHER_TEXT if file.suffix == ".txt" else first)
        if other.name != first.name and file.suffix != files[0].suffix:
            raise InputError(
                f"{files[0]} is {first.name} and {file} is {other.name}; name one kind with a glob"
            )
    return first


def open_files(source: Paths, schema: Schema) -> Opened:
    """The rows or sequences in some files, in the form that their format gives."""
    files = find_files(source)
    # Recordings and samples of cells often lie beside a table that describes them.
    if not any(file.suffix in (".parquet", ".npy") for file in files):
        files = [file for file in files if file.suffix in (".wav", ".fcs")] or files
    if (kind := format_of(files)).rows:
        return kind.rows(files, schema)
    if kind.sheet is None:
        raise InputError(f"{files[0]} is {kind.name}, not a table")
    tables = [table_of_sheet(kind.sheet(file, schema.roles), schema) for file in files]
    return joined_tables(tables, name_of_files(files), files)


def open_table(source: FrameLike | Paths, options: Options) -> Table:
    """The table in a data frame or in files, such as one of metadata.

    The option "as_text" lists the positions of columns that hold names, even if those look like
    numbers.
    """
    if is_frame(source):
        return table_of_frame(source)
    schema = Schema("vectors", roles=dict(options))
    table = open_files(source, schema) if is_path(source) else source
    if not isinstance(table, Table):
        raise InputError(f"a table or the path of one is needed, not {type(table).__name__}")
    return table
