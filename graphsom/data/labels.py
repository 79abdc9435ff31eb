"""Ids and labels: pairing a caller's values with the data, naming classes, and counting by node.

A missing label (None or NaN) always means that the row has none. It casts no vote, no classifier
learns from it, and no score counts it.
"""

from collections.abc import Iterable, Mapping, Sized
from dataclasses import replace
from itertools import pairwise
from numbers import Real
from typing import Any, TypeAlias
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dask.base import compute, is_dask_collection
from numpy.typing import ArrayLike

from graphsom.data.dataset import NO_NODE, Data, Dataset, Place, RowInfo, row_number
from graphsom.data.items import Items
from graphsom.data.schema import ROW_NAMES, find_columns, index_names
from graphsom.data.sequences import Sequences
from graphsom.data.vectors import Vectors
from graphsom.engine import Partitions, require_memory
from graphsom.errors import InputError, first_line, listed

Values: TypeAlias = ArrayLike | pd.Series | pa.Array | Mapping[Any, Any]
"""A caller's labels, targets or weights: `graphsom.typing.LabelsLike`, in this layer's terms."""

# Ids


def id_texts(ids: Iterable[object]) -> tuple[str, ...]:
    """Ids in the form in which they are compared, so that 7 matches "7"."""
    return tuple(normalize("NFC", str(name)) for name in ids)


def with_ids(ids: Iterable[object]) -> RowInfo:
    """For rows of which only the ids are known: whole numbers if all are, and otherwise text."""
    every = list(ids)
    numbers = [int(name) for name in every if isinstance(name, int | np.integer)]
    if len(numbers) == len(every) and all(abs(number) < 2**63 for number in numbers):
        return RowInfo(pa.array(numbers, pa.int64()), id_name=ROW_NAMES)
    return RowInfo(pa.array(id_texts(every), pa.string()), id_name=ROW_NAMES)


def repeated_ids(ids: pa.Array) -> list[object]:
    """The ids that occur more than once."""
    counts = ids.drop_null().value_counts()
    return counts.field(0).filter(pc.greater(counts.field(1), 1)).to_pylist()


def require_unique(ids: pa.Array, what: str) -> None:
    """Refuse ids that repeat."""
    if repeated := repeated_ids(ids):
        raise InputError(f"repeated ids: several {what} are called {listed(repeated, 3)}")


def positions_of(ids: pa.Array, among: pa.Array) -> pa.Array:
    """Where each id is among others, or null. 7 matches "7", however a file's format typed it."""
    if ids.type != among.type and pa.types.is_temporal(ids.type) & pa.types.is_temporal(among.type):
        among = among.cast(ids.type, safe=False)
    elif pa.types.is_timestamp(among.type) and ids.type == pa.string():
        try:
            ids = ids.cast(among.type)
        except pa.ArrowInvalid:
            among = among.cast(pa.string())
    elif ids.type != among.type or ids.type == pa.string():
        ids, among = (pc.utf8_normalize(each.cast(pa.string()), "NFC") for each in (ids, among))
    return pc.index_in(ids, among, skip_nulls=True)


# Pairing


def _paired(values: Values, data: Data, what: str) -> Any:
    """A caller's labels or weights, in the order of the items. Every pairing is decided here.

    They pair by position, unless they are a dict, or a pandas Series indexed by the ids or like
    the table.

    Raises
    ------
    InputError
        If the index may hold ids or mere row numbers, and the two pairings differ.
    """
    if not isinstance(values, Mapping | pd.Series):
        return values
    info, series = data.item_info(), pd.Series(values)
    series = series.to_timestamp() if isinstance(series.index, pd.PeriodIndex) else series
    is_dict = isinstance(values, Mapping)
    if (info.id_name is None and not is_dict) or series.index.equals(pd.Index(data.ids)):
        return series
    found, is_certain = _found_by_id(series.index, info, is_dict, what)
    if found is None:
        found = _found_by_table_index(series.index, info)
        is_certain = found is not None and not _counts_from_zero(series.index)
    if found is None:
        return series
    by_ids = series.iloc[found]
    if is_certain or by_ids.array.equals(series.array):
        return by_ids
    if _is_own_column(series, info):
        return series
    raise InputError(
        f"the {what}s are a Series whose index has the data's ids in another order, and it may "
        f"only number rows; pass .to_numpy() to pair by position, or .to_dict() to pair by id"
    )


def _found_by_id(
    index: pd.Index, info: RowInfo, must_find: bool, what: str
) -> tuple[np.ndarray | None, bool]:
    """Where each id is in an index that holds them, and whether it surely means them."""
    is_text = index.inferred_type in ("string", "mixed", "mixed-integer", "categorical")
    keys = None if index.nlevels > 1 else pa.array(id_texts(index) if is_text else index)
    if keys is None or pa.types.is_nested(getattr(keys.type, "storage_type", keys.type)):
        return None, False
    found = positions_of(info.ids, keys)
    must_find |= find_columns([str(index.name)], [str(info.id_name)]) == [0]
    if must_find or (is_text and found.null_count < len(found)):
        require_unique(keys, f"{what}s")
        if absent := info.ids.filter(found.is_null()).to_pylist():
            raise InputError(f"there is no {what} for id {listed(absent, 3)}")
        return found.to_numpy(), True
    if found.null_count or len(index) != len(info) or not index.is_unique:
        return None, False
    own = _own_column(info, ROW_NAMES)
    is_table_index = own is not None and index.dtype.kind == "i" and index.equals(pd.Index(own))
    return found.to_numpy(), not (is_table_index or _counts_from_zero(index))


def _found_by_table_index(index: pd.Index, info: RowInfo) -> np.ndarray | None:
    """Where each row is in an index like its table's, which is metadata if it gave no ids."""
    names = index_names(index.names)
    levels = [info.ids if name == info.id_name else _own_column(info, name) for name in names]
    if any(level is None for level in levels) or len(index) != len(info) or not index.is_unique:
        return None
    own = pd.MultiIndex.from_arrays([pd.Index(level) for level in levels])
    found = index.get_indexer(own if index.nlevels > 1 else own.get_level_values(0))
    return None if (found < 0).any() or not own.is_unique else found


def _counts_from_zero(index: pd.Index) -> bool:
    return index.dtype.kind in "iu" and (index.min(), index.max()) == (0, len(index) - 1)


def _is_own_column(values: pd.Series, info: RowInfo) -> bool:
    """Whether the Series is, row for row, a column of the table that the data came from."""
    own = _own_column(info, values.name) or info.labels
    return own is not None and own.to_pylist() == _as_column(values, "value").to_pylist()


def _own_column(info: RowInfo, name: object) -> pa.ChunkedArray | None:
    metadata = info.metadata
    return metadata[name] if metadata is not None and name in metadata.column_names else None


def for_items(values: Values, data: Data, what: str = "label") -> pa.Array:
    """A caller's values, paired with the rows, sequences or items of the data."""
    column = _as_column(_paired(_in_memory(values, what), data, what), what)
    is_table = isinstance(data, Sequences) and len(data) == 1
    hint = "; a table is one sequence: for a series in each row, pass a list of the rows"
    _require_one_each(column, data, f"{what}s" + hint * is_table)
    return column


def for_rows(values: Values, data: Data, what: str = "label") -> pa.Array:
    """A caller's values as one for each row.

    Sequences take one for each frame, one for each sequence, or a list for each sequence.
    """
    if not isinstance(data, Sequences):
        return for_items(values, data, what)
    given = _in_memory(values, what)
    is_dict = isinstance(given, Mapping)
    if np.ndim(next(iter(given.values() if is_dict else given), 0)):
        lists = [np.ravel(np.asarray(each, object)) for each in _paired(given, data, what)]
        _require_one_each(lists, data, f"lists of {what}s")
        for at in np.flatnonzero(data.lengths != [len(each) for each in lists])[:1]:
            raise InputError(
                f"{data.name_of(at)} has {data.lengths[at]:,} frames and {len(lists[at]):,} {what}s"
            )
        return _as_column(np.concatenate(lists).tolist(), what)
    if len(given) == data.n_rows != len(data) and not is_dict:
        data.require_table_order(f"a flat list of {what}s", "give a list for each sequence")
        return _as_column(given, what)
    column = _as_column(_paired(given, data, what), what)
    _require_one_each(column, data, f"{what}s, for {data.n_rows:,} frames")
    return column.take(np.repeat(np.arange(len(data)), data.lengths))


def _require_one_each(given: Sized, data: Data, what: str) -> None:
    if len(given) != len(data):
        things = {Sequences: "sequences", Vectors: "rows"}.get(type(data), "items")
        raise InputError(f"there are {len(data):,} {things} and {len(given):,} {what}")


def _in_memory(values: Values, what: str) -> Any:
    """Something that has a length and can be iterated. A single column becomes flat."""
    if np.isscalar(values):
        raise InputError(f"pass the {what}s themselves; to name a column, read with {what}=")
    (given,) = compute(values, traverse=False) if is_dask_collection(values) else (values,)
    if isinstance(given, pd.DataFrame) and given.shape[1] == 1:
        return given.iloc[:, 0]
    if isinstance(given, list | tuple | Mapping | pd.Series):
        return given
    array = np.atleast_1d(np.asarray(given))
    return array[:, 0] if array.shape[1:] == (1,) else array


def _as_column(values: Values, what: str) -> pa.Array:
    try:
        column = pa.array(values, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):
        column = None
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if column is not None and pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column is None or pa.types.is_nested(column.type):
        raise InputError(f"{what}s must be single values, and all text or all numbers")
    # Arrow takes an array of numbers without copying it, and the caller may change theirs.
    return column.take(np.arange(len(column)))


def weights_for(sample_weight: Values, data: Data) -> np.ndarray:
    """A caller's weights, or one for all, as a checked number for each row."""
    if isinstance(sample_weight, Real):
        sample_weight = np.full(len(data), sample_weight)
    try:
        weights = for_rows(sample_weight, data, "weight").cast(pa.float64(), safe=False)
    except pa.ArrowException as error:
        raise InputError(f"sample_weight must be numbers: {first_line(error)}") from None
    checked = check_weights(weights.to_numpy(zero_copy_only=False), row_number)
    if not checked.any():
        raise InputError("every weight is zero")
    return checked


def check_weights(weights: np.ndarray, place: Place) -> np.ndarray:
    """Refuse weights that are negative, infinite or missing."""
    if len(wrong := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        weight = weights[wrong[0]]
        fault = "negative" if np.isfinite(weight) else "not a finite number"
        raise InputError(f"{place(int(wrong[0]))}: the weight {weight} is {fault}")
    return weights


# Labels

_NO_LABELS = "the data has no labels: pass y, or read it with label="


def item_labels(data: Data, y: Values | None) -> pa.Array:
    """A label for each row, sequence or item: ``y``, or else those that the data was read with."""
    labels = data.item_info().labels if y is None else for_items(y, data)
    if labels is not None:
        return labels
    if isinstance(data, Sequences):
        _refuse_varying_labels(data)
    raise InputError(_NO_LABELS)


def _refuse_varying_labels(data: Sequences) -> None:
    for position, own in enumerate(data.frame_labels or ()):
        if len(found := pd.unique(own).tolist()) > 1:
            raise InputError(
                f"{data.name_of(position)} has the labels {found[0]!r} and {found[1]!r}; "
                "name the column that tells sequences apart (--sequence), or for a label at each "
                "frame use a SymbolDecoder (--method symbols), or for independent rows a "
                "SOMClassifier (--method rows)"
            )


def block_labels(data: Dataset, y: Values | None) -> Partitions[pa.Array]:
    """The labels of the rows of each block. The data's own stay where they are."""
    if y is None:
        return data.row_info().map(_own_labels)
    labels = for_rows(y, data)
    return Partitions([labels.take(np.arange(*run)) for run in pairwise(data.block_starts)])


def labelled(data: Dataset | Items, y: Values) -> Dataset | Items:
    """The same data with these labels for its own."""
    if isinstance(data, Items):
        return replace(data, info=replace(data.info, labels=for_items(y, data)))
    return replace(data, info=data.row_info().zip(block_labels(data, y)).starmap(_with_labels))


def _with_labels(info: RowInfo, labels: pa.Array) -> RowInfo:
    return replace(info, labels=labels)


def row_labels(data: Data, y: Values | None) -> pa.Array:
    """A label for each row, frame or item, in memory."""
    if y is not None:
        return for_rows(y, data)
    if isinstance(data, Dataset):
        return pa.concat_arrays(block_labels(data, None).gather())
    return item_labels(data, None)


def _own_labels(info: RowInfo) -> pa.Array:
    if info.labels is None:
        raise InputError(_NO_LABELS)
    return info.labels


def is_labelled(labels: pa.Array) -> np.ndarray:
    """Which rows have a label. Some must."""
    known = ~labels.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)
    if not known.any():
        raise InputError("every label in y is missing (NaN)")
    return known


def numbered(labels: pa.Array | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct labels in sorted order, and the position among them of each label."""
    numbers, classes = pd.factorize(np.asarray(labels), sort=True)
    return classes.astype(str) if pd.api.types.is_string_dtype(classes) else classes, numbers


def label_text(label: object) -> str:
    """A label as scores compare it: 7 matches "7", whichever way a file's format typed it."""
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def accuracy(predicted: np.ndarray, labels: pa.Array, weights: np.ndarray | None = None) -> float:
    """The share of the labelled rows that got their label."""
    known = is_labelled(labels)
    guesses, truths = numbered(np.asarray(predicted)[known]), numbered(labels.filter(known))
    texts = [np.array([*map(label_text, names.tolist())])[at] for names, at in (guesses, truths)]
    weights = None if weights is None else weights[known]
    return float(np.average(texts[0] == texts[1], weights=weights))


# Counting by node


def count_hits(nodes: np.ndarray, n_nodes: int) -> np.ndarray:
    """The hit count of each node: how many rows have it as their best matching unit."""
    return np.bincount(nodes[nodes != NO_NODE], minlength=n_nodes)


def count_votes(nodes: np.ndarray, labels: pa.Array, weights: np.ndarray | None = None) -> pa.Table:
    """The ``count``, or total weight, of each ``node`` and ``label`` that occur together."""
    counts = np.ones(len(nodes), np.int64) if weights is None else weights
    votes = pa.table({"node": nodes, "label": labels, "count": counts})
    has_label = ~pc.field("label").is_null(nan_is_null=True)
    return add_votes(votes.filter(has_label & (pc.field("node") != NO_NODE)))


def add_votes(*votes: pa.Table) -> pa.Table:
    """One table of votes from several."""
    groups = pa.concat_tables(votes).group_by(["node", "label"], use_threads=False)
    return groups.aggregate([("count", "sum")]).rename_columns({"count_sum": "count"})


def votes_by_class(votes: pa.Table, n_nodes: int, classes: np.ndarray) -> np.ndarray:
    """The votes as a ``(nodes, classes)`` array, given the classes in sorted order."""
    job = f"a table of {n_nodes:,} nodes by {len(classes):,} labels"
    require_memory(24 * n_nodes * len(classes), job, "check that the labels name classes")
    counts = votes["count"].to_numpy()
    table = np.zeros((n_nodes, len(classes)), counts.dtype)
    table[votes["node"].to_numpy(), classes.searchsorted(np.asarray(votes["label"]))] = counts
    return table


def majority(votes: pa.Table, n_nodes: int) -> pd.DataFrame:
    """Each node's commonest ``label``, that label's ``purity``, and the ``count`` of votes."""
    ranked = votes.to_pandas().sort_values(["count", "label"], ascending=[False, True])
    winners = ranked.drop_duplicates("node").set_index("node")
    if winners.label.dtype.kind in "iub":
        # A nullable type keeps whole numbers whole beside the nodes that have no label.
        winners["label"] = winners.label.convert_dtypes()
    winners = winners.reindex(pd.RangeIndex(n_nodes, name="node"))
    totals = np.bincount(ranked.node, ranked["count"], n_nodes).astype(np.int64)
    purity = winners["count"] / totals
    return pd.DataFrame({"label": winners.label, "purity": purity, "count": totals})
