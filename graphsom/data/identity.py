"""The ids of items: making them, comparing them, and joining notes to them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa

from graphsom.data import names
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


def annotated(notes: Notes, ids: Collection[Any] | None, label: str | None, metadata: Any) -> Notes:
    """The notes of a source, with what the user gave its reader."""
    if ids is not None:
        if len(ids) != len(notes):
            raise InputError(f"there are {len(ids):,} ids for {len(notes):,} items")
        notes = replace(notes, ids=notes_of(ids).ids)
    if metadata is None and label is None:
        return notes
    # With no table at all, this explains that a label needs one.
    has_table = metadata is not None or notes.metadata is not None
    joined = join_notes(notes.ids, None if has_table else label, metadata)
    columns = {
        name: table[name]
        for table in (notes.metadata, joined.metadata)
        if table is not None
        for name in table.column_names
    }
    labels = notes.labels
    if label is not None:
        (position,) = names.require([label], list(columns), "the metadata")
        labels = whole(columns.pop(list(columns)[position]))
    return Notes(notes.ids, labels, pa.table(columns) if columns else None)
