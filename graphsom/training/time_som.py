"""Somervuo's self-organizing map with a time topology."""

import math
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from scipy.sparse import csr_array, diags_array
from sklearn.utils import Tags

from graphsom.data.dataset import Block, Dataset
from graphsom.data.schema import Schema
from graphsom.metrics.vectors import Ranking, paired_distances
from graphsom.settings import NONE, whole_number
from graphsom.space.vectors import VectorPrototypes
from graphsom.topologies import Topology
from graphsom.topologies.time import count_steps
from graphsom.training.rules import NodeSums, Rule, Start, node_means
from graphsom.training.som import SOM


@dataclass(eq=False, repr=False, kw_only=True)
class TimeSOM(SOM):
    """Somervuo's self-organizing map with a time topology, for sequences.

    It has an edge from node a to node b wherever one frame's best matching unit (BMU) is a and the
    next frame's is b. It trains as a `SOM` on the frames, then for some more epochs with each
    node's successors in time as its neighbours, and counts the edges on the final codebook.

    Parameters
    ----------
    time_epochs
        Epochs with the time neighbourhood. 0 is the paper's *time1*, and 5 its *time2*,
        both on the textbook map. By default there are five, in which a node moves only if that
        brings it nearer to its frames. Otherwise, where a frame predicts little of the next, all
        nodes would be drawn together.

    Notes
    -----
    The other parameters and the attributes are those of `SOM`. ``history_`` has the lattice
    epochs and then the time epochs. ``labels_`` and ``predict`` give each frame's
    BMU: sequence after sequence, or for a plain table row by row. ``map_.encode`` gives the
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

    time_epochs: Annotated[int | None, NONE | whole_number(0)] = None
    topology: str | Topology = "time"

    def _training_schema(self) -> Schema:
        return replace(super()._training_schema(), kind="sequences")

    @property
    def _is_textbook(self) -> bool:
        return super()._is_textbook or self.time_epochs is not None

    def _plan(self, start: Start) -> list[Rule]:
        if self.time_epochs is None:
            return super()._plan(start) + [CautiousTimeRule()] * 5
        return super()._plan(start) + [TimeRule()] * self.time_epochs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        tags.input_tags.three_d_array = True
        return tags


class TimeRule(Rule):
    """The batch rule with a node's successors in time as its neighbours."""

    def tally(self, block: Block, ranking: Ranking, codebook: VectorPrototypes) -> csr_array:
        return count_steps(ranking.nodes[:, 0], block.starts, len(codebook))

    def apply(self, codebook: VectorPrototypes, found: NodeSums, data: Dataset) -> np.ndarray:
        assert isinstance(found.tally, csr_array)
        return node_means(smooth_in_time(found.tally, found.totals), codebook.vectors, found)


class CautiousTimeRule(TimeRule):
    """The same for the nodes that it brings nearer to their frames, if the error then falls."""

    def apply(self, codebook: VectorPrototypes, found: NodeSums, data: Dataset) -> np.ndarray:
        places = super().apply(codebook, found, data), codebook.vectors
        means = node_means(found.totals, codebook.vectors, found)
        after, before = (paired_distances(means, each, codebook.metric) for each in places)
        moved = replace(codebook, vectors=np.where((after < before)[:, None], *places))
        gains = (after < before).any() and moved.mean_error(data, weighted=True) < found.mean_error
        return moved.vectors if gains else codebook.vectors


def smooth_in_time(transitions: csr_array, values: np.ndarray) -> np.ndarray:
    """The sums under Somervuo's time neighbourhood.

    A frame with the BMU a goes to a with weight ``max(count[a, a], 1)`` and to each successor b
    with ``count[a, b] · exp(-1/2)``, these weights scaled to sum to one.
    """
    stays = transitions.diagonal().astype(np.float64)
    moves = (transitions - diags_array(stays)) * math.exp(-0.5)
    shares = moves + diags_array(np.maximum(stays, 1))
    return shares.T @ (values / shares.sum(axis=1)[:, None])
