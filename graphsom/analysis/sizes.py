"""Evidence for the size of a map: how well maps of several shapes fit rows that they never saw."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from graphsom.analysis.inputs import as_map
from graphsom.analysis.measures import fit_measures
from graphsom.data.dataset import Data
from graphsom.data.dissimilarities import Dissimilarities
from graphsom.data.sequences import Sequences
from graphsom.data.vectors import Vectors
from graphsom.engine import track
from graphsom.errors import InputError
from graphsom.io.reading import read
from graphsom.map.map import Map
from graphsom.settings import NONE, RandomState, check, seed_from, several, whole_number
from graphsom.typing import DataLike

if TYPE_CHECKING:
    from graphsom.training.base import MapEstimator


def compare_sizes(
    estimator: MapEstimator,
    data: DataLike,
    shapes: Sequence[Sequence[int] | int] | None = None,
    *,
    n_folds: int = 5,
    random_state: RandomState = 0,
) -> pd.DataFrame:
    """Cross-validate maps of several shapes. `graphsom.plot.sizes` draws the result.

    More nodes nearly always lower the quantization error. A map is too large once the held-out
    error falls little, while the topographic error, the dead nodes or the gap to the training
    error grow.

    Parameters
    ----------
    estimator
        An estimator of maps, fitted or not. Copies are fitted, with all its settings but the size.
    shapes
        Side lengths, or numbers of nodes. By default five sizes, from an eighth of 5·√rows nodes to
        twice that. A number gets the sides that suit the first fold.
    n_folds, random_state
        Into how many random parts the rows, sequences or items are cut, and the seed for that. Each
        part is held out of one fit of each shape.

    Returns
    -------
    DataFrame
        A row for each ``shape``, with its ``nodes`` and these means over the folds: the
        ``quantization_error``, ``topographic_error`` and ``explained_variance`` of the held-out
        rows, the ``training_error``, and the ``dead_nodes``, which no row of either kind has as its
        best matching unit. Only a map of vectors with the Euclidean metric explains variance.

    Examples
    --------
    >>> from graphsom import SOM
    >>> line = np.linspace(0, 1, 400)[:, None]
    >>> compare_sizes(SOM(), line, [(2,), (8,)]).explained_variance.round(1).to_dict()
    {'2': 0.7, '8': 1.0}
    """
    from sklearn.base import clone  # Slow to import, but an estimator has imported it already.

    from graphsom.training.base import MapEstimator
    from graphsom.training.shapes import node_count

    if not isinstance(estimator, MapEstimator):
        raise InputError(f"this needs an estimator of maps, not a {type(estimator).__name__}")
    check("shapes", shapes, NONE | several(several(whole_number(1))))
    check("n_folds", n_folds, whole_number(2))
    given = read(data, estimator._training_schema())
    if isinstance(given, Dissimilarities):  # With ids, a part's map finds its columns in the whole.
        given = Dissimilarities.of(given, given.item_info())
    if len(given) < n_folds:
        noun = "sequences" if isinstance(given, Sequences) else "rows or items"
        raise InputError(f"{n_folds} folds need as many {noun}, and the data has {len(given):,}")
    folds = np.random.default_rng(seed_from(random_state)).permutation(len(given)) % n_folds
    if shapes is None:
        n_rows = given.provenance()["rows"]
        usual = min(node_count(None, "square", n_rows), n_rows / 4)
        shapes = sorted({math.ceil(usual * factor) for factor in (1 / 8, 1 / 4, 1 / 2, 1, 2)})
    if np.isscalar(shapes) or not len(shapes):
        raise InputError("shapes must be a list, such as [(5, 5), (10, 10)] or [25, 100]")

    trial, rows = clone(estimator).set_params(n_clusters=None), {}
    name = "n_nodes" if hasattr(trial, "n_nodes") else "shape"
    for shape in track(shapes, "Comparing sizes"):
        trial.set_params(**{name: np.prod(shape) if name == "n_nodes" else shape})
        scores = []
        for fold in range(n_folds):
            som = as_map(clone(trial).fit(given[folds != fold]))
            scores.append(_scores(som, given, folds == fold))
            if name == "shape":
                trial.set_params(shape=som.lattice.shape)
        sides = "x".join(map(str, som.lattice.shape))
        rows[sides] = {"nodes": len(som), **pd.DataFrame(scores).mean()}
    return pd.DataFrame.from_dict(rows, "index").rename_axis("shape")


def _scores(som: Map, data: Data, is_held_out: np.ndarray) -> dict[str, float]:
    # All the data is measured and then cut, since a part of a matrix lacks the training columns.
    prepared = Vectors.like(som.prepare(data).kept(), info=None)
    if isinstance(data, Sequences):
        is_held_out = np.repeat(is_held_out, data.lengths)
    return {
        **fit_measures(som, prepared[is_held_out]),
        "training_error": som.codebook.mean_error(prepared[~is_held_out]),
        "dead_nodes": int((som.codebook.hits(prepared) == 0).sum()),
    }
