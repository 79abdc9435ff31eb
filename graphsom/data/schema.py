"""What a model expects of its data, and how columns are found by name."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Literal

import pyarrow as pa

from graphsom.data.grids import FieldGrid
from graphsom.errors import InputError, listed
from graphsom.settings import NONE, TEXT, check, instance_of, one_of, several

ROW_NAMES = "row names"
"""What a first column without a name is called, and an index without one."""


@dataclass(frozen=True, eq=False)
class Schema:
    """What a model or a caller asks of the data: its kind, its columns and their roles.

    Every read is guided by one. That of a fitted model describes its training data.

    Attributes
    ----------
    kind
        The kind of data set. "vectors" also accepts data that comes as sequences.
    n_columns, columns
        The number and the names of the features, if they are known.
    roles
        The reader's keywords: which column is the id, the label and so on, and the file options.
    in_time
        Whether a row's result depends on the frames around it.
    item_kind
        What the items are, if they are made of columns.
    training_ids
        The items of the training matrix.
    layers
        The columns of each layer.
    is_fitted
        False if a user named the columns or layers, so that their categories are still to be found.
    to_impute
        Whether the caller wants a missing layer imputed, so that its absence needs no warning.
    grid
        The grid of the training field.
    has_targets
        Whether the labels are numbers to predict, and not names of classes.
    y_given
        Whether the labels are passed apart from the table, as in ``fit(X, y)``.
    takes_new_categories
        Whether a category that is not among the columns gets one after them, or counts as missing.
    """

    kind: Literal["vectors", "sequences", "matrix", "items"]
    n_columns: int | None = None
    columns: tuple[str, ...] | None = None
    roles: dict[str, Any] = field(default_factory=dict)
    in_time: bool = False
    item_kind: Literal["vectors", "sequences"] | None = None
    training_ids: pa.Array | None = None
    layers: tuple[tuple[str, ...], ...] = ()
    is_fitted: bool = True
    to_impute: bool = False
    grid: FieldGrid | None = None
    has_targets: bool = False
    y_given: bool = False
    takes_new_categories: bool = False

    @property
    def wanted(self) -> tuple[str, ...] | None:
        """The features to read, or None if the reader is to choose them."""
        return self.columns or tuple(dict.fromkeys(chain(*self.layers))) or None

    def may_lack(self, role: str) -> bool:
        """Whether the data may be without the column of a role."""
        return role in self.roles.get("optional", ())

    def lacking(self, names: Sequence[str]) -> list[str]:
        """The features of the layers that have no column among these, unless that is all layers."""

        def is_absent(layer: Sequence[str]) -> bool:
            stems = [name.partition("=")[0].partition("[")[0] for name in layer]
            return set(find_columns([*layer, *stems], names)) == {None}

        absent = [layer for layer in self.layers if self.is_fitted and is_absent(layer)]
        return [*chain(*absent)] if len(absent) < len(self.layers) else []

    def check_stored(self) -> None:
        """Refuse a stored schema that no fit can have made."""
        check("item_kind", self.item_kind, NONE | one_of("vectors", "sequences"))
        check("roles", self.roles, instance_of(dict))
        check("columns", self.columns, NONE | instance_of(tuple))
        names = [*self.roles, *self.roles.get("optional", ()), *(self.columns or ())]
        check("a name", names, several(TEXT))
        if self.n_columns is not None:
            check_width(self.n_columns, self.columns)
            if self.grid is not None:
                self.grid.check_stored(self.n_columns)


def find_columns(wanted: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """The position of each wanted name, or None.

    Letter case and outer spaces count only where they tell two columns apart.
    """
    exact = {name: position for position, name in enumerate(names)}
    asked = set(wanted)
    loose = {fold: at for fold, at in folded_positions(names).items() if names[at] not in asked}
    return [exact.get(name, loose.get(folded(name))) for name in wanted]


def folded_positions(names: Sequence[str]) -> dict[str, int]:
    """The position of each name by its `folded` form, unless another name has that form too."""
    counts = Counter(folds := [*map(folded, names)])
    return {fold: at for at, fold in enumerate(folds) if counts[fold] == 1}


def require_columns(
    wanted: Sequence[str], names: Sequence[str], source: str = "the data"
) -> list[int]:
    """The position of each wanted name, all of which must be there."""
    positions = find_columns(wanted, names)
    if missing := [name for name, at in zip(wanted, positions, strict=True) if at is None]:
        raise InputError(f"{source} has no column {listed(missing)}; it has {listed(names, 20)}")
    return [position for position in positions if position is not None]


def repeated_names(names: Iterable[str]) -> list[str]:
    """The names that occur more than once."""
    return [name for name, count in Counter(names).items() if count > 1]


def index_names(names: Sequence[Hashable]) -> list[str]:
    """What the levels of a pandas index are called as columns."""
    unnamed = [ROW_NAMES] if len(names) == 1 else [f"level_{n}" for n in range(len(names))]
    return [unnamed[n] if name is None else str(name) for n, name in enumerate(names)]


def check_width(width: int, columns: Sequence[str] | None) -> None:
    """Refuse unnamed data whose number of columns is not that of these names."""
    if columns is not None and width != len(columns):
        raise InputError(f"the data has {width} columns, and {len(columns)} are expected")


def folded(name: str) -> str:
    """A name without the letter case and the outer spaces, which seldom count."""
    return str(name).strip().casefold()


def words_of(name: str) -> str:
    """A name in lower case, with a space wherever punctuation or a capital starts a word."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", spaced.lower())) or name.strip()


def is_called(pattern: str, name: str) -> bool:
    """Whether the words of a whole name fit a pattern."""
    return re.fullmatch(pattern, words_of(name)) is not None
