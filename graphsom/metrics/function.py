"""A user's own function of two items."""

from dataclasses import dataclass

import numpy as np

from graphsom.data.dissimilarities import Dissimilarities, checked_square, matrix_of
from graphsom.data.items import Items
from graphsom.engine.sampling import fixed_sample
from graphsom.errors import InputError
from graphsom.metrics.base import ItemMetric, MetricFunction
from graphsom.settings import FUNCTION, check

_TRIAL_ITEMS = 12


@dataclass(frozen=True)
class FunctionMetric(ItemMetric[list[object]]):
    """``function(a, b)``, which must be symmetric, never negative, and zero for ``a`` itself."""

    name = "function"
    function: MetricFunction

    def try_on(self, items: Items) -> None:
        """Refuse a function that gives no dissimilarities, before the long computation."""
        trial = items.take(fixed_sample(len(items), _TRIAL_ITEMS))
        values = [self._row(item, trial.values.tolist()) for item in trial]
        try:
            checked_square(Dissimilarities.of(matrix_of(np.array(values)), trial.info))
        except InputError as error:
            raise InputError(f"the metric function gives no dissimilarities: {error}") from None

    def seconds_per_pair(self, items: Items) -> float:
        return 2e-6

    def check_stored(self, items: Items) -> None:
        check("metric", self.function, FUNCTION)  # It may not have been supplied, so is not tried.

    def measure(self, items: Items, index: list[object]) -> np.ndarray:
        values = np.zeros((len(items), len(index)))
        if list(map(id, items)) == list(map(id, index)):
            for row, item in enumerate(items):
                values[row, :row] = values[:row, row] = self._row(item, index[:row])
        else:
            for row, item in enumerate(items):
                values[row] = self._row(item, index)
        return values

    def _row(self, item: object, targets: list[object]) -> np.ndarray:
        # Formulas such as 1 - cosine land just below zero for equal items.
        row = np.array([self.function(item, target) for target in targets], dtype=np.float64)
        return np.where((row < 0) & (row > -1e-6), 0, row)
