"""How the estimators of sequences come by their maps."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from sklearn.base import clone

from graphsom.data.sequences import Sequences
from graphsom.map.map import Map
from graphsom.space.lattice import Lattice
from graphsom.space.transform import InputTransform
from graphsom.training.initialization import Initializer, make_lattice
from graphsom.training.som import SOM, default_sigma
from graphsom.training.time_som import TimeSOM

Shape: TypeAlias = Sequence[int] | int | None

_QUICK_LAST_SIGMA = 0.3


def time_map(
    data: Sequences, shape: Shape, epochs: int = 20, time_epochs: int = 5, **settings: Any
) -> Map:
    """The paper's time-topology map, with its schedule spelled out."""
    lattice = _lattice(data, shape)
    sigma = default_sigma(lattice)
    som = TimeSOM(lattice.shape, sigma=sigma, epochs=epochs, time_epochs=time_epochs, **settings)
    return som.fit(data).map_


def quick_map(data: Sequences, shape: Shape, epochs: int, **settings: Any) -> Map:
    """A map that fits closely after few epochs, for uses in which its order matters little."""
    lattice = _lattice(data, shape)
    sigma = max(lattice.span / 4, _QUICK_LAST_SIGMA), _QUICK_LAST_SIGMA
    som = TimeSOM(lattice.shape, sigma=sigma, epochs=epochs, time_epochs=0, **settings)
    return som.fit(data).map_


def _lattice(data: Sequences, shape: Shape) -> Lattice:
    """The lattice that a `TimeSOM` would make. A number of nodes takes its sides from the data."""
    start = Initializer(data, InputTransform.fit(data), n_axes=4)
    return make_lattice(shape, "square", False, data.n_rows, lambda: start.axes.variances)


def map_for(data: Sequences, som: SOM | Map) -> Map:
    """A given map as it is, or the one that a copy of an estimator learns from the data."""
    if not isinstance(som, Map):
        return clone(som).fit(data).map_
    # New files are to be read as this data was, whatever the map first learned from.
    transform = som.vector_codebook.transform
    return with_codebook(som, transform=replace(transform, roles=data.roles or transform.roles))


def with_codebook(som: Map, **changes: Any) -> Map:
    """The map with other ``vectors`` or another ``transform``, and the same edges."""
    codebook, edges = replace(som.vector_codebook, **changes), som.edges
    lengths = codebook.between(edges.sources, edges.targets)
    return replace(som, codebook=codebook, edges=replace(edges, lengths=lengths))
