"""The columns of a table that make the matrix: numbers, lists of numbers, and categories."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.data.categories import indicators_of
from graphsom.data.places import Place, shifted
from graphsom.data.schema import WantedColumns, find_columns, repeated_names, require_columns
from graphsom.engine import require_memory
from graphsom.errors import InputError, listed
from graphsom.io.column_types import is_number, is_vector
from graphsom.io.numbers import as_numbers, mostly_words, without_missing
from graphsom.io.table import Part, Table, column_of

_ELEMENT = re.compile(r"(.*)\[[0-9]+\]")
# Columns are turned into rows this many at a time, which keeps the writes in the cache.
_TILE_ROWS = 2048


@dataclass(frozen=True)
class Features:
    """The columns of a table that make the matrix.

    Attributes
    ----------
    sources
        Each column, and the length of its lists if it holds lists.
    names
        The name of each column of the matrix. Those of a list ``v`` are ``v[0]``, ``v[1]``...
    picks
        Which of the sources' numbers are wanted, in order, if not simply all.
    categories
        The sources that hold categories, each with the category of each of its indicators.
    """

    sources: Mapping[str, int | None]
    names: tuple[str, ...]
    dtype: type[np.floating]
    picks: list[int] | None = None
    categories: Mapping[str, dict[str, str]] = field(default_factory=dict)

    @staticmethod
    def of(
        table: Table,
        columns: Sequence[str],
        wanted: Sequence[str] | None = None,
        categories: Mapping[str, dict[str, str]] | None = None,
    ) -> Features:
        """The features in these columns; ``wanted`` spells or picks them as the user did."""
        categories = categories or {}
        kinds = [table.schema.field(name).type for name in columns]
        vectors = [name for name, kind in zip(columns, kinds, strict=True) if is_vector(kind)]
        widths = table.parts.map(_widths, vectors).first() if vectors else {}
        sources = dict.fromkeys(columns) | widths
        for name, kind in zip(sources, kinds, strict=True):
            is_text = kind in (pa.string(), pa.null()) or name in categories
            if not (is_number(kind) or is_vector(kind) or is_text):
                raise InputError(f"column {name!r} holds {kind}, not numbers")
        single = all((k.value_type if is_vector(k) else k) == pa.float32() for k in kinds)
        dtype = np.float32 if single else np.float64
        elements = {name: _elements(name, width) for name, width in sources.items()}
        elements |= {name: list(own) for name, own in categories.items()}
        every = [element for each in elements.values() for element in each]
        if wanted is None:
            return Features(sources, tuple(every), dtype)
        lists = {name: each for name, each in elements.items() if sources[name] is not None}
        wanted = [element for name in wanted for element in lists.get(name, [name])]
        picks = require_columns(wanted, every)
        if len(picks) < len(every):
            picked = {every[at] for at in picks}
            odd = next(name for name in lists if not picked.issuperset(lists[name]))
            raise InputError(f"the lists in column {odd!r} are longer than expected: {widths[odd]}")
        in_order = picks == sorted(picks)
        return Features(sources, tuple(wanted), dtype, None if in_order else picks, categories)

    def read(self, part: Part) -> np.ndarray:
        """The matrix of a part."""
        return self.matrix(part.batches(list(self.sources)), len(part), part.place)

    def matrix(self, batches: Iterable[pa.Table], n_rows: int, place: Place) -> np.ndarray:
        """The matrix of some batches of rows. Empty cells become NaN."""
        matrix = np.empty((n_rows, len(self.names)), self.dtype)
        first = 0
        for rows in batches:
            self._fill(matrix[first : first + rows.num_rows], rows, shifted(place, first))
            first += rows.num_rows
        return matrix if self.picks is None else matrix.take(self.picks, axis=1)

    def _fill(self, matrix: np.ndarray, rows: pa.Table, place: Place) -> None:
        columns = []
        at = 0
        for name, width in self.sources.items():
            if name in self.categories:
                width = len(categories := [*self.categories[name].values()])
                matrix[:, at : at + width] = _indicators(rows[name], categories)
            elif width is None:
                columns.append((at, as_numbers(rows[name], name, place)))
            else:
                matrix[:, at : at + width] = _unlisted(rows[name], name, width, place)
            at += width or 1
        for first in range(0, len(matrix), _TILE_ROWS):
            tile = matrix[first : first + _TILE_ROWS]
            for at, numbers in columns:
                tile[:, at] = numbers[first : first + _TILE_ROWS]


def _source_of(name: str) -> str:
    """The column that a feature would come from if it were an element of a list."""
    element = _ELEMENT.fullmatch(name)
    return element[1] if element else name


def _widths(part: Part, lists: list[str]) -> dict[str, int]:
    rows = next(part.batches(lists))
    lengths = {name: pc.list_value_length(rows[name][:1])[0].as_py() for name in lists}
    for name, length in lengths.items():
        if not length:
            raise InputError(f"{part.place(0)}, column {name!r}: the list is empty")
    return lengths


def _elements(name: str, width: int | None) -> list[str]:
    return [name] if width is None else [f"{name}[{at}]" for at in range(width)]


def _indicators(column: pa.ChunkedArray, categories: list[str]) -> np.ndarray:
    found = pc.index_in(column.cast(pa.string()), pa.array(categories)).fill_null(-1).to_numpy()
    return np.where(found[:, None] < 0, np.nan, found[:, None] == np.arange(len(categories)))


def _unlisted(column: pa.ChunkedArray, name: str, width: int, place: Place) -> np.ndarray:
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    if len(odd := np.flatnonzero(lengths != width)):
        raise InputError(
            f"{place(int(odd[0]))}, column {name!r}: the list has {lengths[odd[0]]} numbers, "
            f"and the first row's has {width}"
        )
    return as_numbers(pc.list_flatten(column), name, place).reshape(-1, width)


def named_features(table: Table, wanted: Sequence[str]) -> Features | None:
    """The features with these names. None if a table without a header goes by position."""
    names, of_model = table.schema.names, wanted if isinstance(wanted, WantedColumns) else None
    lacking = of_model.lacking(names) if of_model else []
    present = [name for name in with_indicators([table], wanted) if name not in lacking]
    absent = [n for n, at in zip(present, find_columns(present, names), strict=True) if at is None]
    indicators = indicators_of(names, absent)
    owners = {each: name for name, own in indicators.items() for each in own}
    names_layers = of_model and of_model.layers and not of_model.is_fitted
    if not (table.named or names_layers) and {*absent} - {*owners}:
        return None
    if repeated := repeated_names(wanted):
        raise InputError(f"column {listed(repeated)} is asked for more than once")
    lists = {column.name for column in table.schema if is_vector(column.type)}
    asked = (owners.get(n, _source_of(n) if _source_of(n) in lists else n) for n in present)
    sources = list(dict.fromkeys(asked))
    own = [names[at] for at in require_columns(sources, names, table.name)]
    categories = {
        name: {each: each[len(source) + 1 :] for each in indicators[source]}
        for name, source in zip(own, sources, strict=True)
        if source in indicators
    }
    return Features.of(table, own, present, categories)


def with_indicators(tables: Iterable[Table], wanted: Sequence[str]) -> Sequence[str]:
    """The wanted names, with an indicator for each category that the tables have in a column."""
    if isinstance(wanted, WantedColumns) and wanted.is_fitted:
        return wanted
    holders: dict[str, list[tuple[Table, str]]] = {}
    for table in tables:
        names = table.schema.names
        for name, at in zip(wanted, find_columns(wanted, names), strict=True):
            if at is not None and _holds_categories(table, names[at]):
                holders.setdefault(name, []).append((table, names[at]))
    indicators = {n: [f"{n}={v}" for v in _categories(own, n)] for n, own in holders.items()}
    return tuple(each for name in wanted for each in indicators.get(name, [name]))


def _holds_categories(table: Table, name: str) -> bool:
    if table.aside.get(name) == "category":
        return True
    # Numbers that are stored as text stay numbers, so that a stray word among them is named.
    is_text = table.schema.field(name).type == pa.string()
    return is_text and table.parts.map(_has_words, name).first()


def _has_words(part: Part, name: str) -> bool:
    return mostly_words(without_missing(column_of(part, name)).drop_null().unique())


def _categories(holders: list[tuple[Table, str]], name: str) -> list[str]:
    counts = (table.parts.map(_counted, own).gather() for table, own in holders)
    counted = pa.concat_arrays([*chain(*counts)])
    values = counted.field("values").unique().sort().cast(pa.string()).to_pylist()
    if not values:
        raise InputError(f"column {name!r} has no values to learn from; leave it out")
    if len(values) == counted.field("counts").to_numpy().sum() > 2:
        raise InputError(
            f"column {name!r} has another value in every row, like an id, and so no categories; "
            "leave it out"
        )
    job = f"a column for each of the {len(values):,} categories of {name!r}"
    require_memory(24 * max(holders[0][0].part_rows) * len(values), job, "leave it out")
    return [value for value in values if value]


def _counted(part: Part, name: str) -> pa.Array:
    return column_of(part, name).drop_null().value_counts()
