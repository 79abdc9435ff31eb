"""A regressor of rows that interpolates between the nodes of a map."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from graphsom.data.dataset import Block, Data
from graphsom.data.labels import is_labelled, weights_for
from graphsom.data.schema import Schema
from graphsom.errors import InputError, first_line
from graphsom.io.numbers import stray_cell
from graphsom.io.reading import read
from graphsom.recognition.interpolation import Interpolation
from graphsom.recognition.supervised import SupervisedMap, training_labels
from graphsom.settings import check_settings, require
from graphsom.training.base import MapEstimator
from graphsom.typing import DataLike, LabelsLike


@dataclass(eq=False, repr=False)
class SOMRegressor(RegressorMixin, SupervisedMap):
    """Predicts a number with a normalized radial basis function network on a supervised SOM.

    The targets help to train the map. Each node then has a value at its prototype, and all share
    one slope for each column. A row gets a weighted mean of what its eight nearest nodes predict.
    Ridge regression fits the values and the slopes.

    Parameters
    ----------
    som
        The estimator of the map: any `SOM`, or with ``label_weight=0`` a `MedianSOM` or
        `RelationalSOM`. By default ``SOM(scale=True)``.
    label_weight
        How much the target counts in training the map, beside 1 for all the columns together.

    Attributes
    ----------
    som_ : estimator
        The fitted copy of ``som``. Its map is also ``map_``, and has no column for the target.
    values_ : array
        The target at each node's prototype, as ``(nodes, 1)``.
    slopes_ : array
        How it rises with each column in the map's units, as ``(columns, 1)``. Empty on a map of
        items, or of more than 1,000 columns.

    Examples
    --------
    >>> x = np.linspace(0, 6, 200)[:, None]
    >>> SOMRegressor().fit(x, np.sin(x[:, 0])).predict([[np.pi / 6], [7 * np.pi / 6]]).round(1)
    array([ 0.5, -0.5])
    """

    som: MapEstimator | None = None
    _: KW_ONLY
    label_weight: float = 0.25

    def fit(self, X: DataLike, y: LabelsLike | None = None) -> Self:
        """Train the map, fit the nodes' values, and return the regressor.

        Parameters
        ----------
        X
            Whatever the ``fit`` of ``som`` takes.
        y
            A number for each row, by default the labels that ``X`` was read with. A row without
            one only helps to train the map.
        """
        check_settings(self)
        data = self._training_data(X, y)
        targets = _numbers(data, y)[:, None]
        self.som_ = self._fitted_som(data, targets)
        self._fit_interpolation(data, targets)
        self.provenance_ = data.provenance()
        return self

    def predict(self, X: DataLike) -> ArrayLike:
        """A number for each row; a Dask array for lazy data.

        A row with no value at all gets the mean of the nodes' values.
        """
        prepared = self.map_.prepare(X, by_row=True)
        return prepared.by_row(_predicted, self.interpolation(), dtype=np.float64)

    def score(
        self, X: DataLike, y: LabelsLike | None = None, sample_weight: LabelsLike | None = None
    ) -> float:
        """R² on the rows that have a target.

        Parameters
        ----------
        X, y
            Rows, and a number for each: by default the labels that ``X`` was read with.
        sample_weight
            How much each row counts. By default all alike, even if ``X`` was read with weights.
        """
        data = read(X, self.schema, by_row=y is not None)
        targets = _numbers(data, y)
        known = ~np.isnan(targets)
        weights = None if sample_weight is None else weights_for(sample_weight, data)[known]
        predicted = np.asarray(self.predict(data))[known]
        return float(r2_score(targets[known], predicted, sample_weight=weights))

    @property
    def schema(self) -> Schema:
        return replace(super().schema, has_targets=True)

    def _training_schema(self) -> Schema:
        return replace(super()._training_schema(), has_targets=True)

    def check_stored(self) -> None:
        require(self.values_ is not None, "a regressor must have values_")
        self._check_stored(1)


def _numbers(data: Data, y: LabelsLike | None) -> np.ndarray:
    labels = training_labels(data, y, "regressor")
    is_labelled(labels)
    what = "y" if y is not None else f"column {data.roles.get('label', 'label')!r}"
    try:
        targets = labels.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowException as error:
        fault = stray_cell(labels)[1] if labels.type == pa.string() else first_line(error)
        raise InputError(f"{what} must be numbers to predict: {fault}") from None
    if len(infinite := np.flatnonzero(np.isinf(targets))):
        raise InputError(f"row {infinite[0]}, {what}: the value is infinity")
    return targets


def _predicted(block: Block, interpolation: Interpolation) -> np.ndarray:
    return interpolation.of(block)[:, 0]
