"""Edit distance between strings."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from graphsom.data.items import Items, as_items
from graphsom.space.item_metrics.base import ItemMetric


@dataclass(frozen=True)
class EditDistance(ItemMetric):
    """The fewest insertions, deletions and substitutions that turn one string into the other."""

    name = "edit"

    def prepare(self, data: Any) -> Items:
        return self.require_strings(as_items(data))

    @property
    def cell_bytes(self) -> int:
        return 4

    def seconds_per_pair(self, items: Items) -> float:
        return 1e-8 + 2e-11 * (sum(map(len, items)) / len(items)) ** 2

    def measure(self, items: Items, index: list[str]) -> np.ndarray:
        strings = items.values.tolist()
        # Given the same list twice, rapidfuzz computes only one triangle.
        targets = strings if strings == index else index
        return cdist(strings, targets, scorer=Levenshtein.distance, dtype=np.float32)
