"""What the classifier and the regressor of rows have in common.

``targets`` has a row for each row of data: a number, or an indicator for each class. It is NaN
for a row without a label.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, hstack
from sklearn.base import clone
from sklearn.utils import column_or_1d

from graphsom.data.dataset import Block, Data, Dataset, dense
from graphsom.data.labels import for_items, row_labels
from graphsom.data.sequences import Sequences
from graphsom.data.vectors import Vectors
from graphsom.engine import Partitions
from graphsom.errors import InputError, listed, warn
from graphsom.io.columns import is_named_like_a_label
from graphsom.io.numbers import is_number
from graphsom.io.reading import read
from graphsom.recognition.interpolation import Interpolation, n_slopes
from graphsom.settings import check_array, number
from graphsom.space.transform import column_moments
from graphsom.space.vectors import VectorPrototypes, measurable
from graphsom.training.base import MapEstimator
from graphsom.training.columns import ColumnSettings, input_transform
from graphsom.training.som import SOM
from graphsom.training.wrapper import MapWrapper
from graphsom.typing import DataLike, LabelsLike


class SupervisedMap(MapWrapper):
    """A wrapper whose map learns from labelled rows, and may be shaped by their labels."""

    _default_som = SOM(scale=True)
    label_weight: Annotated[float, number(0)]
    values_: np.ndarray | None = None
    slopes_: np.ndarray | None = None

    def _training_data(self, X: DataLike, y: LabelsLike | None) -> Data:
        """The data to fit on. With ``y``, a table loses only its ids, and a label that is ``y``."""
        schema = replace(self._training_schema(), y_given=y is not None)
        data = read(X, schema)
        if y is None or data is X or schema.layers or not isinstance(data, Vectors):
            return data
        names = data.columns or ()
        leaks = [
            at
            for at, name in enumerate(names)
            if is_named_like_a_label(name) and _is_target(data, at, for_items(y, data))
        ]
        if not 0 < len(leaks) < len(names):
            return data
        warn(f"leaving out the column {listed(names[at] for at in leaks)}, which holds y itself")
        return data.take_columns(np.delete(np.arange(len(names)), leaks))

    def _fitted_som(self, data: Data, targets: np.ndarray) -> MapEstimator:
        """Train the map with the targets as one more layer, which it does not keep."""
        som = self._new_som()
        if not self.label_weight:
            return som.fit(data)
        if not isinstance(som, SOM) or not isinstance(som.init, str):
            raise InputError(
                "labels can shape only a map of vectors that is a SOM, and whose init is no array; "
                "set label_weight=0"
            )
        assert isinstance(data, Dataset)
        transform = input_transform(som, data)
        rows = measurable(data, transform, som.metric).kept()
        power = 1 if som.metric == "manhattan" else 2
        spread = np.linalg.norm(column_moments(rows).deviation, power)
        own_spread = np.linalg.norm(np.nanstd(targets, axis=0), power) or 1
        factor = self.label_weight ** (1 / power) * spread / own_spread
        layer = Partitions.split(factor * (targets - np.nanmean(targets, axis=0)), rows.block_rows)
        blocks, width = (
            rows.blocks.zip(layer).starmap(_with_layer),
            rows.n_columns + targets.shape[1],
        )
        both = replace(rows, blocks=blocks, n_columns=width, columns=None, categories=())
        untransformed = vars(ColumnSettings(metric=som.metric))
        shaped = clone(som).set_params(**untransformed, n_clusters=None, topology="lattice")
        trained = shaped.fit(both).map_
        vectors = trained.prototypes[:, : rows.n_columns].copy()
        codebook = VectorPrototypes(vectors, transform, som.metric)
        som.map_ = som._wired(trained.lattice, codebook, rows)
        som.history_, som.labels_ = shaped.history_, codebook.winners(rows)
        som._cluster(rows)
        return som

    def _fit_interpolation(self, data: Data, targets: np.ndarray) -> None:
        codebook = self.map_.codebook
        fitted = Interpolation.fit(codebook, codebook.prepare(data), targets)
        self.values_, self.slopes_ = fitted.values, fitted.slopes

    def interpolation(self) -> Interpolation:
        """What answers for prepared rows, if the estimator has ``values_``."""
        return Interpolation(self.map_.codebook, np.asarray(self.values_), np.asarray(self.slopes_))

    def _check_stored(self, n_targets: int) -> None:
        super().check_stored()
        if self.values_ is not None:
            check_array("values_", self.values_, (len(self.map_), n_targets))
            check_array("slopes_", self.slopes_, (n_slopes(self.map_.codebook), n_targets))


def training_labels(data: Data, y: LabelsLike | None, kind: str) -> pa.Array:
    """A label for each row, with the error and the warning that scikit-learn's checks expect."""
    if y is None and not isinstance(data, Sequences) and data.labels is None:
        raise InputError(f"a {kind} requires y to be passed, but the target y is None")
    is_column = isinstance(y, np.ndarray) and y.shape[1:] == (1,)
    return row_labels(data, column_or_1d(y, warn=True) if is_column else y)


def _is_target(data: Vectors, column: int, targets: pa.Array) -> bool:
    """Whether a column equals the targets, in the rows of the first block that have one."""
    values = dense(data.blocks.first().values[:, [column]])[:, 0]
    if not is_number(targets.type):
        return False
    known = np.asarray(targets[: len(values)].cast(pa.float64(), safe=False), values.dtype)
    return bool((values == known).all(where=~np.isnan(known)))


def _with_layer(block: Block, layer: np.ndarray) -> Block:
    if not isinstance(block.values, np.ndarray):  # Sparse rows hold no NaN, so they get the mean.
        return replace(block, values=hstack([block.values, csr_array(np.nan_to_num(layer))], "csr"))
    values = np.hstack([block.values, layer], dtype=block.values.dtype)
    values[block.blank] = np.nan
    return replace(block, values=values, has_missing=bool(np.isnan(values).any()))
