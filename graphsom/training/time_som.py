"""Somervuo's self-organizing map with a time topology."""

from collections.abc import Sequence
from typing import Any

from sklearn.utils import Tags

from graphsom.data.dataset import Dataset
from graphsom.data.sequences import as_sequences
from graphsom.space.lattice import Lattice
from graphsom.topologies import Topology
from graphsom.training.rules import Rule, TimeRule
from graphsom.training.settings import whole_number
from graphsom.training.som import SOM


class TimeSOM(SOM):
    """A map of sequences, with an edge wherever one node wins the frame after another's.

    It trains as a `SOM` on the frames, then for ``time_epochs`` more with each node's
    successors in time as its neighbours, and counts the edges on the final prototypes.

    Parameters
    ----------
    time_epochs
        Epochs with the time neighbourhood. 0 is the paper's *time1*, and 5 its *time2*.

    Notes
    -----
    The other parameters and the attributes are those of `SOM`. ``history_`` has the lattice
    epochs and then the time epochs. ``labels_`` and ``predict`` give each frame's nearest
    node: sequence after sequence, or for a plain table row by row. ``map_.encode`` gives the
    paths along the edges.

    Examples
    --------
    >>> import numpy as np
    >>> ramps = [np.linspace(0, 1, 30)] * 5
    >>> edges = TimeSOM(shape=(4,)).fit(ramps).map_.edges
    >>> bool((edges.targets >= edges.sources).all())
    True

    References
    ----------
    P. Somervuo, "Time topology for the self-organizing map", IJCNN, 1999.
    """

    def __init__(
        self,
        shape: Sequence[int] | int | None = None,
        *,
        sigma: tuple[float, float] | float | None = None,
        epochs: int = 20,
        time_epochs: int = 5,
        init: Any = "pca",
        lattice: Any = "square",
        wrap: bool | Sequence[bool] = False,
        metric: str = "euclidean",
        neighbourhood: str = "gaussian",
        schedule: str = "linear",
        learning_rate: tuple[float, float] | float | None = None,
        scale: bool = False,
        differences: int = 0,
        topology: str | Topology = "time",
        warm_start: bool = False,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            shape,
            sigma=sigma,
            epochs=epochs,
            init=init,
            lattice=lattice,
            wrap=wrap,
            metric=metric,
            neighbourhood=neighbourhood,
            schedule=schedule,
            learning_rate=learning_rate,
            scale=scale,
            differences=differences,
            topology=topology,
            warm_start=warm_start,
            random_state=random_state,
        )
        self.time_epochs = time_epochs

    def _read(self, X: Any) -> Dataset:
        return as_sequences(X)

    def _rules(self, lattice: Lattice, sigma: Any, learning_rate: Any, seed: int) -> list[Rule]:
        in_time = [TimeRule()] * whole_number("time_epochs", self.time_epochs, 0)
        return [*super()._rules(lattice, sigma, learning_rate, seed), *in_time]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        tags.input_tags.three_d_array = True
        return tags
