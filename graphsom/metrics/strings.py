"""Edit distance between strings, or between lists of states."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from graphsom.data.items import Items
from graphsom.errors import InputError
from graphsom.metrics.base import ItemMetric

States = Sequence[Hashable]


@dataclass(frozen=True)
class EditDistance(ItemMetric[list[States]]):
    """Levenshtein's distance: the fewest insertions, deletions and substitutions between items."""

    name = "edit"
    cell_bytes = 4

    def checked(self, item: Any) -> object:
        if isinstance(item, str):
            return item
        # A Series, or the pandas array that its `unique` or `values` gives.
        if getattr(item, "ndim", 0) == 1 and hasattr(item, "isna") and hasattr(item, "tolist"):
            item = item.tolist()
        is_column = isinstance(item, np.ndarray) and item.ndim and item.shape[1:] in ((), (1,))
        if not (is_column or isinstance(item, list | tuple)):
            raise self.unsuitable(item, "strings or lists of states")
        for state in _states(item):
            is_nan = isinstance(state, float | np.floating) and np.isnan(state)
            if is_nan or not isinstance(state, Hashable):
                raise InputError(f"holds {state!r}, which is not a state; use words or numbers")
        return item

    def seconds_per_pair(self, items: Items) -> float:
        return 1e-8 + 2e-11 * (sum(map(len, items)) / len(items)) ** 2

    def measure(self, items: Items, index: list[States]) -> np.ndarray:
        from rapidfuzz.distance import Levenshtein
        from rapidfuzz.process import cdist

        own, targets = items.values.tolist(), index
        if not all(isinstance(item, str) for item in (*own, *targets)):
            # rapidfuzz compares states by their hashes, so it would take -1 for -2 and "a" for 97.
            numbers: dict[Hashable, int] = defaultdict(count().__next__)
            own = [[numbers[state] for state in _states(item)] for item in own]
            targets = [[numbers[state] for state in _states(item)] for item in targets]
        # Given the same list twice, rapidfuzz computes only one triangle.
        targets = own if own == targets else targets
        return cdist(own, targets, scorer=Levenshtein.distance, dtype=np.float32)


def _states(item: States | np.ndarray) -> States:
    return item.ravel().tolist() if isinstance(item, np.ndarray) else item
