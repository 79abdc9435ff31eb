"""The median self-organizing map."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self

import igraph
import numpy as np

from graphsom.data.dissimilarities import Dissimilarities
from graphsom.engine import one_blas_thread
from graphsom.map.map import Map
from graphsom.space.lattice import Lattice
from graphsom.space.medians import MedianPrototypes
from graphsom.space.references import MeasuredItems
from graphsom.topologies import Context, Topology
from graphsom.training.base import nearest_nodes
from graphsom.training.checkpoint import Checkpoint
from graphsom.training.epochs import Callback, Trained, Training, run_epochs
from graphsom.training.pairwise import start
from graphsom.training.pairwise.estimator import PairwiseEstimator
from graphsom.training.pairwise.exact import ExactTraining
from graphsom.training.pairwise.sampled import SampledTraining
from graphsom.training.pairwise.source import Source
from graphsom.training.pairwise.vectorial import vectorial_medians
from graphsom.training.settings import one_of, seed_from, whole_number
from graphsom.training.som import SOM

INITIALIZATIONS = ("relational", "graph", "sample", "vectorial")
UPDATES = ("distinct", "plain")

_EPOCHS = 20
_ORDERING_EPOCHS = 15
_EPOCHS_AFTER_ORDERING = 5
_LAST_SIGMA = 0.3


class MedianSOM(PairwiseEstimator):
    """A map on dissimilarities, whose prototypes are items.

    An epoch gives each item i to the node c(i) with the nearest median. Node j then takes the
    item x with the least ``Σ h(c(i), j) · d(i, x)``, where h is the neighbourhood.

    Parameters
    ----------
    shape
        The side lengths. Or about how many nodes, or None for 5·√items, but no more than a third
        of the items or 900: classical scaling then chooses the sides.
    metric
        "precomputed" for a matrix. For items: "edit", "p-distance", "jukes-cantor", "kmer",
        "dtw", "shortest-path", or a function of two items.
    init
        "relational" orders a `RelationalSOM` and matches its nodes to different items. "graph"
        is the paper's initGraph. "sample" takes random items. "vectorial" trains a `SOM` on a
        Sammon mapping. An array gives the position of an item for each node.
    update
        "distinct" gives the nodes different items, at the least total cost. "plain" is the
        textbook rule, under which neighbours take the same item and all but one of them die.
    sigma
        The neighbourhood's width in lattice steps: ``(first, last)`` or a constant. The relational
        start goes through this range, and the median epochs then stay at its end. By default it
        is from a quarter of the longest side to 0.3, and the relational start stops at 0.5.
    epochs
        Median epochs: by default 5 after the relational start, and otherwise 20.
    k
        How many of the largest dissimilarities "graph" takes its items from.
    lattice, wrap, neighbourhood, schedule, topology
        As for `SOM`.
    landmarks
        For items with a metric: a number trains with no matrix of them all. That many items
        order the map, and medians are chosen among samples. None trains exactly, and "auto"
        does so up to 10,000 items.
    random_state
        The seed for those samples, and for every start but the relational, which needs none.

    Attributes
    ----------
    map_ : Map
        Its ``prototypes`` are the median items; from a matrix, their ids.
    medians_, median_ids_ : array
        The position in the training data, and the id, of each node's item.
    labels_ : array
        The nearest node of each training item.
    history_ : array
        The mean dissimilarity of an item to its nearest median, after each median epoch.
    init_graph_ : igraph.Graph or None
        The layout of ``init="graph"``. Vertices carry ``name``, ``item``, ``x``, ``y`` and
        ``node``; edges their ``dissimilarity`` and their ``length`` in the layout.

    Examples
    --------
    >>> words = ["cat", "cart", "card", "house", "mouse", "moose"]
    >>> median = MedianSOM(shape=(2,), metric="edit").fit(words)
    >>> median.map_.prototypes[median.predict(["carts", "louse"])].tolist()
    ['cart', 'mouse']

    References
    ----------
    A. Fiannaca, R. Rizzo, A. Urso and S. Gaglio, A new SOM initialization algorithm for
    nonvectorial data, 2008.
    """

    def __init__(
        self,
        shape: Sequence[int] | int | None = None,
        *,
        metric: str | Callable[[Any, Any], float] = "precomputed",
        init: Any = "relational",
        update: str = "distinct",
        sigma: tuple[float, float] | float | None = None,
        epochs: int | None = None,
        k: int = 6,
        lattice: Any = "square",
        wrap: bool | Sequence[bool] = False,
        neighbourhood: str = "gaussian",
        schedule: str = "exponential",
        landmarks: int | str | None = "auto",
        topology: str | Topology = "lattice",
        random_state: Any = None,
    ) -> None:
        self.shape = shape
        self.metric = metric
        self.init = init
        self.update = update
        self.sigma = sigma
        self.epochs = epochs
        self.k = k
        self.lattice = lattice
        self.wrap = wrap
        self.neighbourhood = neighbourhood
        self.schedule = schedule
        self.landmarks = landmarks
        self.topology = topology
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        callback: Callback | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Train the map.

        Parameters
        ----------
        X
            A matrix of dissimilarities in any form that `read_dissimilarities` takes, or with
            a ``metric``, items in any form that `read_items` takes.
        y
            Ignored.
        callback
            Called with an `Epoch` after each median epoch. If it returns true, the fit ends.
        checkpoint
            A file that keeps the state after each epoch. If it exists, the fit resumes from it.
        """
        if isinstance(self.init, str):
            one_of("init", self.init, INITIALIZATIONS)
        one_of("update", self.update, UPDATES)
        seed = seed_from(self.random_state)
        with one_blas_thread():
            source, lattice = self._begin(X)
            sigmas = self._median_sigmas(lattice)
            saved = self._checkpoint(checkpoint, source, lattice)
            landmarks, matrix = source.landmarks(self.landmarks, len(lattice))
            graph = None
            if not isinstance(self.init, str):
                medians = start.given_medians(self.init, len(source), lattice)
            elif self.init == "graph":
                medians, graph = start.graph_medians(matrix, landmarks, lattice, self.k, seed)
                medians = landmarks[medians]
            else:
                medians = landmarks[self._start(matrix, lattice, seed, saved)]
            training = self._training(source, matrix, lattice, sigmas, seed)
            trained = run_epochs(training, {"medians": medians}, callback, saved)
            if saved and self._orders_first:
                _of_ordering(saved).path.unlink(missing_ok=True)
            self._finish(source, matrix, lattice, trained)
            self.init_graph_: igraph.Graph | None = graph
        return self

    @property
    def _orders_first(self) -> bool:
        return isinstance(self.init, str) and self.init == "relational"

    def _median_sigmas(self, lattice: Lattice) -> np.ndarray:
        default = _EPOCHS_AFTER_ORDERING if self._orders_first else _EPOCHS
        epochs = default if self.epochs is None else whole_number("epochs", self.epochs, 1)
        sigmas = self._sigmas(lattice, epochs, _LAST_SIGMA)
        return np.full(epochs, sigmas[-1]) if self._orders_first else sigmas

    def _start(
        self, matrix: Dissimilarities, lattice: Lattice, seed: int, saved: Checkpoint | None
    ) -> np.ndarray:
        """The first medians, as rows of ``matrix``. A fit that resumes past them needs none."""
        if self.init == "sample" or (saved and saved.path.exists()):
            return start.sample_medians(len(matrix), len(lattice), seed)
        if self.init == "vectorial":
            shape = None if lattice.kind == "graph" else lattice.shape
            som = SOM(shape, lattice=self.lattice, wrap=self.wrap, random_state=seed)
            return vectorial_medians(matrix, lattice.span, som)
        ordering = self._relational(matrix, lattice, _ORDERING_EPOCHS)
        return start.relational_medians(ordering, saved and _of_ordering(saved))

    def _training(
        self,
        source: Source,
        matrix: Dissimilarities,
        lattice: Lattice,
        sigmas: np.ndarray,
        seed: int,
    ) -> Training[np.ndarray]:
        rule = lattice, sigmas, self.neighbourhood, self.update == "distinct"
        if len(matrix) == len(source):
            return ExactTraining(matrix, *rule)
        assert isinstance(source.references, MeasuredItems)
        return SampledTraining(source.references.items, source.references.metric, *rule, seed)

    def _finish(
        self,
        source: Source,
        matrix: Dissimilarities,
        lattice: Lattice,
        trained: Trained[np.ndarray],
    ) -> None:
        medians, exact = trained.state["medians"], len(matrix) == len(source)
        different, places = np.unique(medians, return_inverse=True)
        mutual = matrix.cells(different, different) if exact else source.among(different).to_numpy()
        codebook = MedianPrototypes(source.references.take(medians), mutual.astype(float), places)
        data = codebook.prepare(source.data)
        self.map_ = Map.wired(Context(lattice, codebook, data), self.topology)
        # Exact training reads the medians' rows, and `predict` columns, which may round otherwise.
        self.labels_ = np.asarray(nearest_nodes(data, codebook)) if exact else trained.tally
        self.medians_ = medians
        self.median_ids_ = codebook.references.ids.to_numpy(zero_copy_only=False)
        self.history_ = trained.history


def _of_ordering(saved: Checkpoint) -> Checkpoint:
    """Where the relational start keeps its own epochs, until the fit is done."""
    return replace(saved, path=saved.path.with_name(f"{saved.path.name}.ordering"))
