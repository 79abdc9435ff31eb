"""Edit distance between strings."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from graphsom.data.items import Items
from graphsom.metrics.base import ItemMetric


@dataclass(frozen=True)
class EditDistance(ItemMetric):
    """The fewest insertions, deletions and substitutions that turn one string into the other."""

    name = "edit"

    def prepare(self, items: Items) -> Items:
        return self.require_strings(items)

    @property
    def cell_bytes(self) -> int:
        return 4

    def seconds_per_pair(self, items: Items) -> float:
        return 1e-8 + 2e-11 * (sum(map(len, items)) / len(items)) ** 2

    def measure(self, items: Items, index: list[str]) -> np.ndarray:
        from rapidfuzz.distance import Levenshtein
        from rapidfuzz.process import cdist

        strings = items.values.tolist()
        # Given the same list twice, rapidfuzz computes only one triangle.
        targets = strings if strings == index else index
        return cdist(strings, targets, scorer=Levenshtein.distance, dtype=np.float32)
