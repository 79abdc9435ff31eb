"""What the estimators of maps of vectors share: reading rows, and applying a plan of rules."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from graphsom.data.dataset import Block, Dataset, dense
from graphsom.data.labels import weights_for
from graphsom.data.schema import Schema
from graphsom.engine import one_blas_thread
from graphsom.errors import InputError, warn
from graphsom.io.reading import read
from graphsom.map.clusters import check_count
from graphsom.settings import check_settings
from graphsom.space.lattice import Lattice
from graphsom.space.transform import InputTransform
from graphsom.space.vectors import measurable
from graphsom.training.base import MapEstimator
from graphsom.training.columns import ColumnSettings, input_transform, layer_columns
from graphsom.training.epochs import Callback, checkpoint_at, run_epochs
from graphsom.training.rules import Rule, Start, vector_epochs
from graphsom.typing import FilePath, LabelsLike, SequencesLike, TableLike


class VectorEstimator(MapEstimator, ColumnSettings):
    """A map estimator whose prototypes are vectors in the columns of its data."""

    def fit(
        self,
        X: SequencesLike,
        y: LabelsLike | None = None,
        sample_weight: LabelsLike | None = None,
        *,
        callback: Callback | None = None,
        checkpoint: FilePath | None = None,
    ) -> Self:
        """Train the map.

        Parameters
        ----------
        X
            An array, a sparse matrix, a table, a path, or what a reader returned.
        y
            Ignored.
        sample_weight
            How much each row counts: by position, or by id in a dict or a Series indexed by ids.
        callback
            Called with an `Epoch` after each epoch. If it returns true, the fit ends there.
        checkpoint
            A file that keeps the state after each epoch. If it exists, the fit resumes from it.

        Returns
        -------
        self
        """
        check_settings(self)
        with one_blas_thread():
            start = self._start(X, sample_weight)
            if self.n_clusters is not None:
                check_count(self.n_clusters, len(start.lattice))
            self.history_ = self._train(start, self._plan(start), callback, checkpoint)
            self._cluster(start.data)
        self.provenance_ = (self.provenance_ if start.warm else {}) | start.source.provenance()
        return self

    def impute(self, X: TableLike) -> Any:
        """The data with each missing cell taken from the prototype of its row's BMU."""
        return self._fitted_map.impute(X)

    def inverse_transform(self, X: TableLike) -> Any:
        """The prototype of the node nearest to each position on the lattice.

        After `transform`, this gives each row's quantization: the prototype of its BMU.

        Parameters
        ----------
        X
            Positions as ``(rows, sides)``. They may lie between nodes, or beyond the lattice.

        Returns
        -------
        array
            ``(rows, columns)`` in the data's units, without any appended differences; a Dask array
            for lazy data. A position with a NaN gives a row of NaN.

        Examples
        --------
        >>> from graphsom import SOM
        >>> som = SOM(shape=(2,), init=[[0.0], [9.0]], sigma=0.01).fit([[1.0], [3.0], [8.0]])
        >>> som.inverse_transform(som.transform([[2.5], [7.0]])).tolist()
        [[2.0], [8.0]]
        """
        som, positions = self._fitted_map, read(X, Schema("vectors"), by_row=True)
        if positions.n_columns != (n_sides := som.positions.shape[1]):
            raise InputError(
                f"a position on a {som.lattice} has {n_sides} columns, "
                f"and X has {positions.n_columns}"
            )
        prototypes = som.prototypes[:, : self.n_features_in_]
        return positions.by_row(
            _prototypes_at, som.lattice, prototypes, dtype=np.float64, width=self.n_features_in_
        )

    def _start(self, X: SequencesLike, sample_weight: LabelsLike | None) -> Start:
        """Read and transform the data, and make the first codebook."""
        raise NotImplementedError

    def _plan(self, start: Start) -> list[Rule]:
        """What each epoch does."""
        raise NotImplementedError

    def _training_schema(self) -> Schema:
        layers = layer_columns(self)
        return Schema("vectors", in_time=self.differences > 0, layers=layers, is_fitted=False)

    def _transformed(
        self, X: SequencesLike, sample_weight: LabelsLike | None, warm: bool = False
    ) -> tuple[Dataset, InputTransform]:
        """The rows in the map's units, and the transform: a new one, or if ``warm`` the map's."""
        given = read(X, self.schema if warm else self._training_schema())
        if sample_weight is not None:
            given = given.with_weights(weights_for(sample_weight, given))
        transform = self.map_.transform if warm else input_transform(self, given)
        return measurable(given, transform, self.metric), transform

    def _train(
        self, start: Start, rules: list[Rule], callback: Callback | None, path: FilePath | None
    ) -> np.ndarray:
        """Apply the rules, set ``map_`` and ``labels_``, and return the error by epoch."""
        lattice, codebook, data, source, *_ = start
        checkpoint = checkpoint_at(path, self, lattice, data)
        training, state = partial(vector_epochs, start, rules), {"vectors": codebook.vectors}
        state, history, found = run_epochs(training, len(rules), state, callback, checkpoint)
        codebook = replace(codebook, vectors=state["vectors"])
        self.map_ = self._wired(lattice, codebook, data)
        # If a callback ended the fit early, the last pass may have seen only part of the sample.
        is_on_sample = start.sample and any(rule.batches for rule in rules[len(history) :])
        if not is_on_sample and (n_blank := data.n_rows - found.n_rows):
            warn(
                f"{n_blank:,} of {data.n_rows:,} rows have no value; "
                "they are left out and get no node"
            )
        # The last pass keeps the BMUs, unless the data is lazy or the fit ended early.
        self.labels_ = np.concatenate(found.bmus) if found.bmus else codebook.winners(source)
        return history

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags


def _prototypes_at(positions: Block, lattice: Lattice, prototypes: np.ndarray) -> np.ndarray:
    points = dense(positions.values)
    is_known = ~np.isnan(points).any(axis=1, keepdims=True)
    return np.where(is_known, prototypes[lattice.nearest(np.nan_to_num(points))], np.nan)
