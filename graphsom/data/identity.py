"""The ids of items: making them, comparing them, and joining notes to them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sized
from dataclasses import replace
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa

from graphsom.data import names
from graphsom.data.arrays import comes_from
from graphsom.data.dataset import Notes
from graphsom.data.notes import join_notes, whole
from graphsom.errors import InputError


def id_array(ids: Iterable[Any]) -> pa.Array:
    """Ids as Arrow holds them: whole numbers if all are, and otherwise text."""
    if isinstance(ids, range):
        return pa.array(np.arange(ids.start, ids.stop, ids.step))
    every = list(ids)
    if all(isinstance(name, int | np.integer) and abs(int(name)) < 2**63 for name in every):
        return pa.array([int(name) for name in every], pa.int64())
    return pa.array(id_texts(every), pa.string())


def id_texts(ids: Iterable[Any]) -> tuple[str, ...]:
    """Ids in the form in which they are compared, so that 7 matches "7"."""
    return tuple(normalize("NFC", str(name)) for name in ids)


def notes_of(ids: Iterable[Any], what: str = "items") -> Notes:
    """Notes with these ids, which must differ."""
    array = id_array(ids)
    if len(array.unique()) < len(array):
        require_unique(array.to_pylist(), what)
    return Notes(array)


def require_unique(ids: Iterable[Any], what: str) -> None:
    """Refuse ids that repeat."""
    if repeated := [name for name, count in Counter(ids).items() if count > 1]:
        raise InputError(f"repeated ids: several {what} are called {names.listed(repeated, 3)}")


def annotated(notes: Notes, ids: Collection[Any] | None, label: Any, metadata: Any) -> Notes:
    """The notes of a source, with what the user gave its reader."""
    if ids is not None:
        if len(ids) != len(notes):
            raise InputError(f"there are {len(ids):,} ids for {len(notes):,} items")
        notes = replace(notes, ids=notes_of(ids).ids)
    if isinstance(label, Sized) and not isinstance(label, str):
        notes, label = replace(notes, labels=_given_labels(label, notes.ids)), None
    return notes if metadata is None and label is None else join_notes(notes, label, metadata)


def _given_labels(labels: Any, ids: pa.Array) -> pa.Array:
    """Labels in the order of the items, or by id in a dict or in a Series indexed by text."""
    is_series = comes_from(labels, "pandas") and hasattr(labels, "index") and labels.ndim == 1
    if is_series and labels.index.inferred_type == "string" and not pa.types.is_integer(ids.type):
        require_unique(labels.index, "labels")
        labels = labels.to_dict()
    if isinstance(labels, Mapping):
        by_id = dict(zip(id_texts(labels), labels.values(), strict=True))
        wanted = id_texts(ids.to_pylist())
        if absent := [name for name in wanted if name not in by_id]:
            raise InputError(f"there is no label for id {names.listed(absent, 3)}")
        labels = [by_id[name] for name in wanted]
    if len(labels) != len(ids):
        raise InputError(f"there are {len(labels):,} labels for {len(ids):,} items")
    try:
        array = whole(pa.array(labels, from_pandas=True))
    except (pa.ArrowException, TypeError):
        array = None
    if array is None or pa.types.is_nested(array.type):
        raise InputError("label must name a column, or hold one value of one type for each item")
    # Arrow takes an array of numbers without copying it.
    return array.take(np.arange(len(array)))
