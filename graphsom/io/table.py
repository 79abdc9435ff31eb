"""A table in parts, whether it is a data frame, in files or on a cluster."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.data.places import Place, row_number
from graphsom.data.schema import repeated_names
from graphsom.engine import Partitions
from graphsom.errors import InputError, listed
from graphsom.io.column_types import (
    categorical_columns,
    conform,
    plain_schema,
)


class Part(Protocol):
    """Consecutive rows of a table, whose columns are read only when they are asked for."""

    def __len__(self) -> int: ...

    @property
    def place(self) -> Place:
        """Where each row of this part came from."""

    def batches(self, names: Sequence[str]) -> Iterator[pa.Table]:
        """These columns, some rows at a time."""


@dataclass(frozen=True)
class HeldPart:
    """A `Part` that is in memory."""

    rows: pa.Table
    place: Place = row_number

    def __len__(self) -> int:
        return int(self.rows.num_rows)

    def batches(self, names: Sequence[str]) -> Iterator[pa.Table]:
        yield self.rows.select(names)


@dataclass(frozen=True)
class Table:
    """Named, typed columns in parts, none of them empty. A table that is not lazy has one part.

    Attributes
    ----------
    name
        What messages call it.
    named
        Whether the names of the columns are the user's, and not made up for want of a header.
    aside
        The columns that the format itself marks as no measurements, each with the reason.
    skipped
        The lines that were not read as data, each with the reason.
    from_file
        Whether the rows come from text, a workbook or Parquet. FCS files and AnnData are
        trusted as a data frame is.
    """

    name: str
    schema: pa.Schema
    parts: Partitions[Part]
    part_rows: tuple[int, ...]
    lazy: bool = False
    named: bool = True
    aside: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    from_file: bool = False

    def __post_init__(self) -> None:
        if not sum(self.part_rows) or not self.schema.names:
            raise InputError(f"{self.name} is empty: it has no rows of data")
        if repeated := repeated_names(self.schema.names):
            raise InputError(f"{self.name} has more than one column called {listed(repeated)}")

    @staticmethod
    def holding(
        rows: pa.Table, name: str = "the table", place: Place = row_number, **fields: Any
    ) -> Table:
        """A table of rows that are in memory."""
        fields["aside"] = categorical_columns(rows.schema) | fields.get("aside", {})
        rows = conform(rows, plain_schema(rows.schema))
        parts: Partitions[Part] = Partitions([HeldPart(rows, place)])
        return Table(name, rows.schema, parts, (rows.num_rows,), **fields)

    def to_arrow(self, names: Sequence[str] | None = None) -> pa.Table:
        """Every row of these columns, or of all, in this process."""
        return pa.concat_tables(self.parts.map(columns_of, names or self.schema.names).gather())

    def first_rows(self, names: Iterable[str]) -> pa.Table:
        """Some columns of the first part, in this process."""
        return self.parts.map(columns_of, list(dict.fromkeys(names))).first()


def columns_of(part: Part, names: Sequence[str]) -> pa.Table:
    """Some columns of a part, whole."""
    return pa.concat_tables(part.batches(names))


def column_of(part: Part, name: str) -> pa.ChunkedArray:
    """One column of a part, whole."""
    return columns_of(part, [name])[0]


def numbered_ids(column: pa.ChunkedArray, name: str, place: Place) -> tuple[np.ndarray, pa.Array]:
    """The number of each row's sequence, by first appearance, and the id of each sequence."""
    refuse_empty_cells(column, name, place)
    if pa.types.is_nested(column.type):
        raise InputError(f"column {name!r} holds {column.type}, which cannot name a sequence")
    encoded = column.combine_chunks().dictionary_encode()
    return encoded.indices.to_numpy(), encoded.dictionary


def sequence_order(part: Part, sequence: str | None) -> tuple[np.ndarray, np.ndarray]:
    """The rows sequence by sequence, and whether each but the first follows one of its own."""
    owners = np.zeros(len(part), int)
    if sequence is not None:
        owners = numbered_ids(column_of(part, sequence), sequence, part.place)[0]
    rows = np.argsort(owners, kind="stable")
    return rows, np.diff(owners[rows]) == 0


def refuse_empty_cells(column: pa.ChunkedArray, name: str, place: Place) -> None:
    """Refuse a gap in a column that every row needs."""
    if column.null_count:
        row = pc.index(column.is_null(), True).as_py()
        raise InputError(f"{place(row)}, column {name!r}: the cell is empty")
