"""How the estimators of sequences get their maps, and change them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.base import clone

from graphsom.data.sequences import Sequences
from graphsom.map.map import Map
from graphsom.space.transform import InputTransform
from graphsom.training.som import SOM
from graphsom.training.time_som import TimeSOM

_QUICK_LAST_SIGMA = 0.3


def quick_som(shape: Sequence[int] | int, epochs: int) -> TimeSOM:
    """A map that fits closely after few epochs, for uses in which its order matters little."""
    longest_side = np.max(shape) if np.ndim(shape) else np.sqrt(shape)
    sigma = max(float(longest_side) / 4, _QUICK_LAST_SIGMA), _QUICK_LAST_SIGMA
    return TimeSOM(shape, sigma=sigma, epochs=epochs, time_epochs=0)


def map_for(data: Sequences, som: SOM | Map) -> Map:
    """A given map as it is, or the one that a copy of an estimator learns from the data."""
    if not isinstance(som, Map):
        return clone(som).fit(data).map_
    # New files are to be read as this data was, whatever the map first learned from.
    codebook = som.vector_codebook
    transform = replace(codebook.transform, roles=data.roles or codebook.transform.roles)
    return with_codebook(som, codebook.vectors, transform)


def with_codebook(som: Map, vectors: np.ndarray, transform: InputTransform) -> Map:
    """The map with the same edges, and these prototypes in the units of this transform."""
    codebook = replace(som.vector_codebook, vectors=vectors, transform=transform)
    lengths = codebook.between(som.edges.sources, som.edges.targets)
    return replace(som, codebook=codebook, edges=replace(som.edges, lengths=lengths))
