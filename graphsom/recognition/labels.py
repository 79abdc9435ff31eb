"""The user's labels, of sequences or of frames, as sorted classes and a number for each."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from graphsom.data.pairing import in_order_of
from graphsom.data.sequences import Sequences
from graphsom.engine import Partitions
from graphsom.errors import InputError


def sequence_name(data: Sequences, position: int) -> str:
    """How a message names a sequence."""
    return f"sequence {data.item_notes().ids[int(position)].as_py()!r}"


def sequence_labels(data: Sequences, y: Any) -> np.ndarray:
    """A label for each sequence: ``y``, or else those that the data was read with."""
    if y is None and (y := data.labels) is None:
        _refuse_labels_that_change(data)
        raise InputError("the data has no labels: pass y, or read it with label=")
    _refuse_a_column_name(y)
    if len(y) != len(data):
        hint = "; a table is one sequence: for a series in each row, pass a list of the rows"
        raise InputError(
            f"there are {len(data):,} sequences and {len(y):,} labels"
            + hint * (len(data) == 1 and len(y) == data.n_rows)
        )
    return _checked(in_order_of(data, y), lambda position: sequence_name(data, position))


def frame_labels(data: Sequences, y: Any) -> np.ndarray:
    """A label for each frame, from a list for each sequence, one flat list, or the data's own."""
    if y is None and (y := data.frame_labels) is None:
        raise InputError("the data has no labels: pass those of its frames, or read it with label=")
    _refuse_a_column_name(y)
    if np.ndim(next(iter(y), 0)):
        y = in_order_of(data, y)
        if len(y) != len(data):
            raise InputError(f"there are {len(data):,} sequences and {len(y):,} lists of labels")
        for position, (length, labels) in enumerate(zip(data.lengths, y, strict=True)):
            if np.size(labels) != length:
                name = sequence_name(data, position)
                raise InputError(f"{name} has {length:,} frames and {np.size(labels):,} labels")
        y = np.concatenate([np.asarray(labels, dtype=object) for labels in y]).tolist()
    elif len(y) != data.n_rows:
        raise InputError(f"there are {data.n_rows:,} frames and {len(y):,} labels")
    else:
        data.require_table_order("a flat y", "read it with label=")

    def place(row: int) -> str:
        position = int(np.searchsorted(data.starts, row, side="right")) - 1
        return f"{sequence_name(data, position)}, frame {row - data.starts[position]}"

    return _checked(y, place)


def numbered(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct labels in sorted order, and the position among them of each label."""
    numbers, classes = pd.factorize(labels, sort=True)
    return classes, numbers


def as_text(label: Any) -> str:
    """A label as scores compare it: 7 matches "7", whichever way a file's format typed it."""
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def by_block(values: np.ndarray, sizes: tuple[int, ...]) -> Partitions[np.ndarray]:
    """Values of sequences or of frames, cut to go with the blocks that hold so many."""
    return Partitions(np.split(values, np.cumsum(sizes)[:-1]))


def run_starts(labels: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Where each run of equal labels within a sequence starts, and then the number of frames."""
    return np.union1d(starts, 1 + np.flatnonzero(labels[1:] != labels[:-1]))


def _checked(y: Any, place: Callable[[int], str]) -> np.ndarray:
    cells = np.asarray(y, dtype=object)
    if cells.shape[1:] == (1,):
        cells, y = cells[:, 0], np.asarray(y)[:, 0]
    if cells.ndim == 1 and len(missing := np.flatnonzero(pd.isna(cells))):
        raise InputError(f"{place(int(missing[0]))} has no label")
    kind = pd.api.types.infer_dtype(cells) if cells.ndim == 1 else "mixed"
    if kind in ("mixed", "mixed-integer"):
        raise InputError("labels must be single values, and all text or all numbers")
    # scikit-learn's scores take numbers only in arrays of numbers.
    as_given = np.asarray(y)
    return as_given if kind == "string" or as_given.dtype.kind in "mM" else np.array(cells.tolist())


def _refuse_a_column_name(y: Any) -> None:
    if np.isscalar(y):
        raise InputError("y must hold the labels themselves; to name a column, read with label=")


def _refuse_labels_that_change(data: Sequences) -> None:
    for position, labels in enumerate(data.frame_labels or ()):
        if len(found := pd.unique(labels).tolist()) > 1:
            raise InputError(
                f"{sequence_name(data, position)} has the labels {found[0]!r} and {found[1]!r}; "
                "name the column that tells sequences apart (--sequence), or for a label at each "
                "frame use a SymbolDecoder (--method symbols)"
            )
