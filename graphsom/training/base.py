"""What all map estimators do once they have a map."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from graphsom.data.dataset import Block, Dataset
from graphsom.map.map import Map
from graphsom.space.prototypes import Prototypes, look_up, mean_error


class MapEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A scikit-learn estimator whose ``fit`` sets ``map_``, ``history_`` and ``labels_``."""

    map_: Map
    history_: np.ndarray
    labels_: Any

    def predict(self, X: Any) -> Any:
        """The nearest node of each row; a Dask array for lazy data."""
        return nearest_nodes(self._prepared(X), self.map_.codebook)

    def fit_predict(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Fit, and return ``labels_``."""
        return self.fit(X, y, **fit_params).labels_

    def transform(self, X: Any) -> Any:
        """The position on the lattice of each row's nearest node."""
        return look_up(self._prepared(X), self.map_.codebook, self.map_.positions)

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the quantization error, the mean distance from a row to its nearest prototype."""
        check_is_fitted(self)
        return -mean_error(self.map_.prepare(X), self.map_.codebook)

    def _prepared(self, X: Any) -> Dataset:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self.map_.codebook.prepare(X)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "map_")

    @property
    def _n_features_out(self) -> int:
        return int(self.map_.positions.shape[1])


def nearest_nodes(data: Dataset, codebook: Prototypes) -> Any:
    """The winner of each row of prepared data; lazy if the data is."""
    return data.by_row(_winners, codebook, dtype=np.int32)


def _winners(block: Block, codebook: Prototypes) -> np.ndarray:
    return codebook.nearest(block)[0]
