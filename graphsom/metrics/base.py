"""What every metric between items does."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, Literal, Self, TypeAlias, TypeVar

import numpy as np

from graphsom.data.dataset import Block, Dataset
from graphsom.data.dissimilarities import Dissimilarities, as_block, impossible, row_spans
from graphsom.data.items import Items, objects
from graphsom.engine import Partitions
from graphsom.errors import InputError, quoted

# Blocks of a slow metric are short, so that the workers share them and Ctrl-C need not wait long.
_BLOCK_SECONDS = 1
_FEWEST_ROWS = 16

Id: TypeAlias = Hashable
"""What names an item in a message."""
MetricFunction: TypeAlias = Callable[[Any, Any], float]
"""A user's dissimilarity between two items, which may be anything."""
Index = TypeVar("Index")


@dataclass(frozen=True)
class ItemMetric(ABC, Generic[Index]):
    """A symmetric dissimilarity between items. Instances never change, and can be pickled.

    A subclass gives `measure`, and overrides the other short methods as it needs. Its fields
    are its settings, which are stored with a map.
    """

    name: ClassVar[str]
    item_kind: ClassVar[Literal["vectors", "sequences"] | None] = None
    """What files and tables are read as, if the items must be made of columns."""

    @classmethod
    def for_items(cls, items: Items, name: str, option: str | None) -> Self:
        """The metric of this name for these training items. ``option`` followed a colon in it."""
        if option is not None:
            raise InputError(f"the metric {cls.name!r} takes no setting, but got {option!r}")
        return cls()

    def checked(self, item: Any) -> object:
        """One item in the form that this metric measures, or an error to follow the item's name."""
        return item

    def prepare(self, items: Items) -> Items:
        """All the items, `checked`. An error names the item."""
        values: list[object] = []
        try:
            values.extend(map(self.checked, items))
        except InputError as fault:
            raise InputError(f"item {quoted(items.ids[len(values)])} {fault}") from None
        return replace(items, values=objects(values))

    def check_stored(self, items: Items) -> None:
        """Raise an error unless settings and items that came from a file can be measured."""
        first = self.prepare(items).take(np.arange(1))
        self.between(first, first)

    def index(self, targets: Items) -> Index:
        """The targets in the form that `measure` takes. It is made once for many items."""
        return targets.values.tolist()

    @abstractmethod
    def measure(self, items: Items, index: Index) -> np.ndarray:
        """From each item to each indexed target, serially, as float32 or float64."""

    @property
    def cell_bytes(self) -> int:
        """The size of a number that `measure` gives: 4 where all are small whole numbers."""
        return 8

    def seconds_per_pair(self, items: Items) -> float:
        """A rough cost, by which work is cut into blocks. It is not timed, so the cuts repeat."""
        return 1e-7

    def undefined(self, value: float, first: Id, second: Id) -> InputError:
        """The error for two items, given by id, that `measure` gave no proper distance."""
        return impossible(value, first, second)

    def between(self, items: Items, targets: Items) -> np.ndarray:
        """From each item to each target, computed at once in the calling thread."""
        return _block((0, items), self, self.index(targets), targets.ids).values

    def rows(self, items: Items, targets: Items) -> Dataset:
        """From each item to each target, as row blocks that are computed when they are read."""
        affordable = _BLOCK_SECONDS / (len(targets) * self.seconds_per_pair(targets))
        spans = row_spans(len(items), len(targets), max(_FEWEST_ROWS, int(affordable)))
        parts = [(start, items.take(np.arange(start, stop))) for start, stop in spans]
        return Dataset(
            blocks=Partitions(parts).map(_block, self, self.index(targets), targets.ids),
            block_rows=tuple(len(part) for _, part in parts),
            n_columns=len(targets),
            cell_bytes=self.cell_bytes,
            info=Partitions([part.info for _, part in parts]),
        )

    def matrix(self, items: Items) -> Dissimilarities:
        """From every item to every other. Call ``kept()`` on it before reading it twice."""
        matrix = Dissimilarities.of(self.rows(items, items), items.info)
        return replace(matrix, left_out=items.left_out, skipped=items.skipped)

    def unsuitable(self, item: object, wanted: str) -> InputError:
        """The error of `checked` for an item of the wrong kind."""
        kind = type(item).__name__
        return InputError(f"is of type {kind}, but the metric {self.name!r} compares {wanted}")


def _block(
    part: tuple[int, Items], metric: ItemMetric[Index], index: Index, ids: np.ndarray
) -> Block:
    first_row, items = part
    values = metric.measure(items, index)
    if values.size and not 0 <= values.min() <= values.max() < np.inf:
        row, column = np.argwhere(~((values >= 0) & (values < np.inf)))[0]
        raise metric.undefined(values[row, column], items.ids[row], ids[column])
    return as_block(values, first_row)
