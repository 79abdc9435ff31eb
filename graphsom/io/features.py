"""Find the features that a schema names in a table, and turn their columns into a matrix."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphsom.data.categories import find_categories, indicators_of, new_indicators
from graphsom.data.dataset import Matrix, Place
from graphsom.data.schema import Schema, find_columns, repeated_names
from graphsom.engine import require_memory
from graphsom.errors import InputError, listed
from graphsom.io.numbers import as_numbers, mostly_words, without_missing, without_unit
from graphsom.io.options import missing_words
from graphsom.io.table import Part, Table, is_vector

# Columns are turned into rows this many at a time, which keeps the writes in the cache.
_TILE_ROWS = 2048


@dataclass(frozen=True)
class Features:
    """The columns of a table that make the matrix.

    Attributes
    ----------
    sources
        Each column, and the number of features that it gives.
    names
        The name of each feature. Those of a list column ``v`` are ``v[0]``, ``v[1]`` and so on.
    categories
        The sources that are one-hot encoded, each with its categories.
    missing
        The words that stand for a missing value, besides the usual ones.
    """

    sources: Mapping[str, int]
    names: tuple[str, ...]
    dtype: np.dtype
    categories: Mapping[str, list[str]]
    missing: Sequence[str]

    def read(self, part: Part) -> Matrix:
        """The matrix of a part. Empty cells become NaN."""
        sources = list(self.sources)
        if part.matrix and not self.categories and (held := part.matrix(sources)) is not None:
            return held
        matrix, first = np.empty((part.n_rows, len(self.names)), self.dtype), 0

        def place(row: int) -> str:
            """Of a row of the batch that is being read."""
            return part.place(first + row)

        for rows in part.batches(sources):
            own = matrix[first : first + len(rows)]
            pieces = [self._numbers(rows[name], name, place) for name in sources]
            for at in range(0, len(rows), _TILE_ROWS):
                tile = slice(at, at + _TILE_ROWS)
                np.concatenate([piece[tile] for piece in pieces], axis=1, out=own[tile])
            first += len(rows)
        return matrix

    def _numbers(self, column: pa.ChunkedArray, name: str, place: Place) -> np.ndarray:
        width = self.sources[name]
        if name in self.categories:
            text = column.cast(pa.string()).combine_chunks().dictionary_encode()
            own = find_categories(name, text.dictionary.to_pylist(), self.categories[name])
            found = np.append(own, -1)[text.indices.fill_null(-1).to_numpy(), None]
            return np.where(found < 0, np.nan, found == np.arange(width))
        if is_vector(column.type):
            lengths = pc.list_value_length(column).fill_null(0).to_numpy()
            for row in np.flatnonzero(lengths != width)[:1]:
                raise InputError(
                    f"{place(int(row))}, column {name!r}: the list has {lengths[row]} numbers, "
                    f"and the first row's has {width}"
                )
            column = pc.list_flatten(column)
        return as_numbers(column, name, place, self.missing).reshape(-1, width)


def features_of(
    table: Table, schema: Schema, columns: Sequence[str], indicators: Mapping[str, list[str]] = {}
) -> Features:
    """The features in some columns, named as ``columns`` and their ``indicators`` spell them."""
    own = dict(zip(columns, table.own_names(columns), strict=True))
    kinds = [table.types[name] for name in own.values()]
    lists = [name for name in own.values() if is_vector(table.types[name])]
    widths = table.parts.map(_list_lengths, lists).first() if lists else {}
    names = {}
    for asked, name in own.items():
        elements = [f"{asked}[{n}]" for n in range(widths.get(name, 0))]
        names[name] = indicators.get(asked) or elements or [asked]
    is_single = all((k.value_type if is_vector(k) else k) == pa.float32() for k in kinds)
    return Features(
        {name: len(each) for name, each in names.items()},
        tuple(feature for each in names.values() for feature in each),
        np.dtype(np.float32 if is_single else np.float64),
        {own[n]: [name[len(n) + 1 :] for name in each] for n, each in indicators.items()},
        missing_words(schema.roles),
    )


def _list_lengths(part: Part, lists: list[str]) -> dict[str, int]:
    rows = next(iter(part.batches(lists)))
    lengths = {name: pc.list_value_length(rows[name][:1])[0].as_py() for name in lists}
    for name in (name for name in lists if not lengths[name]):
        raise InputError(f"{part.place(0)}, column {name!r}: the list is empty")
    return lengths


def named_features(table: Table, schema: Schema) -> Features | None:
    """The features that a schema names. None if it names none, or they are matched by position."""
    if schema.wanted is None:
        return None
    names, lacking = list(table.types), schema.lacking(list(table.types))
    wanted = [name for name in schema.wanted if name not in lacking]
    found = dict(zip(wanted, find_columns(wanted, names), strict=True))
    # A name that is no column may be an indicator, or an element of a list.
    absent = [name for name in wanted if found[name] is None]
    indicators = indicators_of(names, absent)
    source_of = {each: name for name, own in indicators.items() for each in own}
    if not (table.named or (schema.layers and not schema.is_fitted)) and {*absent} - {*source_of}:
        return None
    if repeated := repeated_names(wanted):
        raise InputError(f"column {listed(repeated)} is asked for more than once")
    lists = {name for name in names if is_vector(table.types[name])}
    elements = {name: stem for name in absent if (stem := name.rpartition("[")[0]) in lists}
    for name, at in () if schema.is_fitted else found.items():
        if at is not None and (categories := _categories(table, names[at])):
            indicators[name] = [f"{name}={category}" for category in categories]
    for name, known in indicators.items() if schema.takes_new_categories else ():
        counted = pa.concat_arrays(table.parts.map(_counted, table.own_names([name])[0]).gather())
        texts = counted.field("values").unique().cast(pa.string()).to_pylist()
        found_here = dict.fromkeys(f"{name}={text.strip()}" for text in texts if text.strip())
        known += new_indicators(known, [*found_here])
    source_of |= elements
    sources = list(dict.fromkeys(source_of.get(name, name) for name in wanted))
    features = features_of(table, schema, sources, indicators)
    for name in {*elements.values()}:
        if (width := features.sources[name]) > [*elements.values()].count(name):
            raise InputError(f"the lists in column {name!r} are longer than expected: {width}")
    return features


def _categories(table: Table, name: str) -> list[str]:
    """The sorted categories of a column that is categorical or holds words. Otherwise none."""
    # Numbers that are stored as text stay numbers, so that a stray word among them is named.
    is_categorical = table.aside.get(name) == "category"
    if name in table.faults or not (is_categorical or table.types[name] == pa.string()):
        return []
    if not (is_categorical or table.parts.map(_has_words, name).first()):
        return []
    counted = pa.concat_arrays(table.parts.map(_counted, name).gather())
    values = counted.field("values").unique().sort().cast(pa.string()).to_pylist()
    if not values:
        raise InputError(f"column {name!r} has no values to learn from; leave it out")
    if len(values) == counted.field("counts").to_numpy().sum() > 2:
        raise InputError(
            f"column {name!r} has another value in every row, like an id, and so no categories; "
            "leave it out"
        )
    job = f"a column for each of the {len(values):,} categories of {name!r}"
    require_memory(24 * max(table.part_rows) * len(values), job, "leave it out")
    return list(dict.fromkeys(filter(None, map(str.strip, values))))


def _has_words(part: Part, name: str) -> bool:
    return mostly_words(without_unit(without_missing(part.columns([name])[0]).drop_null()).unique())


def _counted(part: Part, name: str) -> pa.Array:
    return part.columns([name])[0].drop_null().value_counts()
