"""Which format some files have, and what that format can be read as."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from graphsom.data.dataset import Dataset, starts_of
from graphsom.data.items import Items
from graphsom.errors import InputError
from graphsom.io.files import Arrays, File, Options, find_files, is_path, name_of_files
from graphsom.io.formats import (
    cells,
    excel,
    graphs,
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
from graphsom.io.table import Table, common_schema, conform, is_frame, place_among, table_of_frame

if TYPE_CHECKING:
    import networkx
    import xarray

FILE_COLUMN = "file"
"""The column that says which of several files a row came from."""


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
    table
        All the files as one table.
    arrays
        All the files as arrays, a sequence each.
    fields
        Each file as an xarray field.
    matrix, items
        One file as a matrix of dissimilarities; the files as items.
    """

    name: str
    suffixes: tuple[str, ...]
    recognizes: Callable[[bytes], object] | None = None
    sheet: Callable[[File, Options], Sheet] | None = None
    table: Callable[[list[File], Options], Table] | None = None
    arrays: Callable[[list[File], Options], Arrays] | None = None
    fields: Callable[[list[File], Options], dict[str, xarray.DataArray]] | None = None
    matrix: Callable[[File, bool, Options], Dataset | np.ndarray] | None = None
    items: Callable[[list[File], Options], Items | networkx.Graph] | None = None


FORMATS = (
    Format("Parquet", (".parquet", ".parq", ".pq"), parquet.recognizes, table=parquet.read_table),
    Format("Excel", (".xlsx", ".xlsm", ".xls", ".ods"), sheet=excel.read_sheet),
    Format("NumPy", (".npy",), arrays=npy.read_arrays, matrix=npy.read_matrix),
    Format("FCS", (".fcs",), cells.recognizes_fcs, table=cells.read_fcs),
    Format("AnnData", (".h5ad",), table=cells.read_h5ad),
    Format("NetCDF", (".nc", ".nc4", ".cdf"), fields=netcdf.read_fields),
    Format("audio", (".wav",), arrays=wav.read_arrays),
    Format("sktime", (".ts",), ts.recognizes, arrays=ts.read_arrays),
    Format("ESOM", (".lrn",), sheet=som_tools.read_lrn),
    Format("SOM_PAK", (), som_tools.recognizes_som_pak, sheet=som_tools.read_som_pak),
    Format("FASTA", strings.FASTA_SUFFIXES, strings.recognizes_fasta, items=strings.read_fasta),
    Format(
        "PHYLIP",
        (".phy", ".phylip"),
        phylip.recognizes,
        sheet=text.read_sheet,
        matrix=phylip.read_matrix,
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
        # A number on the first line counts a matrix's items, or a table's columns.
        kinds = sorted(FORMATS, key=lambda kind: (kind.matrix is not None) != of_matrix)
        first = next((kind for kind in kinds if kind.recognizes and kind.recognizes(head)), first)
    for file in files:
        other = _BY_SUFFIX.get(file.suffix, _OTHER_TEXT if file.suffix == ".txt" else first)
        if other.name != first.name and file.suffix != files[0].suffix:
            raise InputError(
                f"{files[0]} is {first.name} and {file} is {other.name}; name one kind with a glob"
            )
    return first


def open_table(source: object, options: Options) -> Table:
    """The one table of a data frame or of some files. Parquet and Dask stay where they are.

    The option "as_text" lists the columns that hold names, however much those look like numbers.
    In that list, 0 is the first column.
    """
    if is_frame(source):
        return table_of_frame(source)
    if not is_path(source):
        raise InputError(f"a table or the path of one is needed, not {type(source).__name__}")
    files = find_files(source)
    return table_of_files(files, format_of(files), options)


def table_of_files(files: list[File], kind: Format, options: Options) -> Table:
    """The one table that files of one format make."""
    if kind.table:
        return kind.table(files, options)
    if kind.sheet is None:
        raise InputError(f"{files[0]} is {kind.name}, not a table")
    tables = [table_of_sheet(kind.sheet(file, options), options) for file in files]
    if len(tables) == 1:
        return tables[0]
    # A column that is text in any file is text in all, so that a stray word is found by its line.
    as_text = {c.name for table in tables for c in table.schema if c.type == pa.string()}
    schemas = [
        pa.schema(c.with_type(pa.string()) if c.name in as_text else c for c in table.schema)
        for table in tables
    ]
    schema = common_schema(schemas, lambda at: str(files[at]))
    rows = pa.concat_tables(conform(t.to_arrow().select(schema.names), schema) for t in tables)
    sizes = [table.part_rows[0] for table in tables]
    aside = dict(tables[0].aside)
    if FILE_COLUMN not in schema.names:
        stems = pa.array([file.stem for file in files])
        rows = rows.append_column(FILE_COLUMN, stems.take(np.repeat(range(len(files)), sizes)))
        aside[FILE_COLUMN] = "file name"
    place = partial(place_among, [table.parts.first().place for table in tables], starts_of(sizes))
    skipped = {line: why for table in tables for line, why in table.skipped.items()}
    name, named = name_of_files(files), tables[0].named
    return Table.holding(
        rows, name, place, named=named, aside=aside, skipped=skipped, from_file=True
    )
