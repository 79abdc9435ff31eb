"""The median self-organizing map."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import igraph
import numpy as np

from graphsom.data.dissimilarities import Dissimilarities
from graphsom.engine import one_blas_thread
from graphsom.io.reading import read
from graphsom.map.map import Map
from graphsom.metrics.matrix import Duplicates, find_duplicates, least_by_item
from graphsom.settings import ARRAY, NONE, Allowed, check_settings, one_of, seed_from, whole_number
from graphsom.space.lattice import Lattice
from graphsom.space.medians import MedianPrototypes
from graphsom.space.references import MeasuredItems
from graphsom.topologies import Context, Topology
from graphsom.training import median_starts as starts
from graphsom.training import relational_som
from graphsom.training.epochs import Callback, Checkpoint, State, Trained, Training, run_epochs
from graphsom.training.median_choice import cheapest, cheapest_distinct
from graphsom.training.median_samples import SampledTraining
from graphsom.training.pairwise import (
    PairwiseEstimator,
    TrainingItems,
    neighbourhood_mass,
    neighbourhood_sums,
    node_sums,
)
from graphsom.training.relational_som import RelationalTraining
from graphsom.training.som import SOM

_EPOCHS = 20
_ORDERING_EPOCHS = 15
_EPOCHS_AFTER_ORDERING = 5
_LAST_SIGMA = 0.3
# initGraph's layout takes time in the cube of this.
_MOST_DISTANT_PAIRS = 200
# Enough to decide for a node that has no costs, and too little to sway any other.
_RELUCTANCE = 1e-12


class MedianSOM(PairwiseEstimator):
    """A map on dissimilarities, whose prototypes are items.

    An epoch gives each item i to the node c(i) with the nearest median. Node j then takes the
    item x with the least ``Σ h(c(i), j) · d(i, x)``, where h is the neighbourhood.

    The settings that are not listed here are those of `SOM`.

    Parameters
    ----------
    shape
        The side lengths. Or about how many nodes, or None for 5·√items, but no more than a third
        of the items or 900: classical scaling then chooses the sides.
    metric
        "precomputed" for a matrix. For items: "edit", "p-distance", "jukes-cantor", "kmer",
        "dtw", "shortest-path", any of SciPy's names for rows, or a function of two items.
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

    _allowed: ClassVar[dict[str, Allowed]] = PairwiseEstimator._allowed | {
        "init": one_of("relational", "graph", "sample", "vectorial") | ARRAY,
        "update": one_of("distinct", "plain"),
        "epochs": NONE | whole_number(1),
        "k": whole_number(1, _MOST_DISTANT_PAIRS),
    }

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
        n_clusters: int | str | None = None,
        linkage: str = "average",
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
        self.n_clusters = n_clusters
        self.linkage = linkage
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

        Returns
        -------
        self
        """
        check_settings(self)
        seed = seed_from(self.random_state)
        with one_blas_thread():
            items = TrainingItems.of(read(X, self._training_schema()), self.metric)
            lattice = items.lattice(self.shape, self.lattice, self.wrap)
            landmarks, matrix = items.landmarks(self.landmarks, len(lattice))
            saved = None if checkpoint is None else Checkpoint.at(checkpoint, self, lattice, matrix)
            medians, graph = self._start(len(items), landmarks, matrix, lattice, seed, saved)
            rule = (
                lattice,
                self._median_sigmas(lattice),
                self.neighbourhood,
                self.update == "distinct",
            )
            training: Training[np.ndarray] = ExactTraining(matrix, *rule)
            if isinstance(items.references, MeasuredItems) and len(matrix) < len(items):
                training = SampledTraining(
                    items.references.items, items.references.metric, *rule, seed
                )
            trained = run_epochs(training, {"medians": medians}, callback, saved)
            if saved and self._orders_first:
                _of_ordering(saved).path.unlink(missing_ok=True)
            self._finish(items, matrix, lattice, trained)
            self.init_graph_: igraph.Graph | None = graph
        return self

    @property
    def _orders_first(self) -> bool:
        return isinstance(self.init, str) and self.init == "relational"

    def _median_sigmas(self, lattice: Lattice) -> np.ndarray:
        epochs = self.epochs or (_EPOCHS_AFTER_ORDERING if self._orders_first else _EPOCHS)
        sigmas = self._sigmas(lattice, epochs, _LAST_SIGMA)
        return np.full(epochs, sigmas[-1]) if self._orders_first else sigmas

    def _start(
        self,
        n_items: int,
        landmarks: np.ndarray,
        matrix: Dissimilarities,
        lattice: Lattice,
        seed: int,
        saved: Checkpoint | None,
    ) -> tuple[np.ndarray, igraph.Graph | None]:
        """The first medians, and initGraph's layout. A fit that resumes past them needs none."""
        graph = None
        if not isinstance(self.init, str):
            return starts.given_medians(self.init, n_items, lattice), None
        if self.init == "graph":
            rows, graph = starts.graph_medians(matrix, landmarks, lattice, self.k, seed)
        elif self.init == "sample" or (saved and saved.path.exists()):
            rows = starts.sample_medians(len(matrix), len(lattice), seed)
        elif self.init == "vectorial":
            shape = None if lattice.kind == "graph" else lattice.shape
            som = SOM(shape, lattice=self.lattice, wrap=self.wrap, random_state=seed)
            rows = starts.vectorial_medians(matrix, lattice.span, som)
        else:
            sigmas = self._sigmas(lattice, _ORDERING_EPOCHS, relational_som.LAST_SIGMA)
            ordering = RelationalTraining(matrix, lattice, sigmas, self.neighbourhood)
            rows = starts.relational_medians(ordering, saved and _of_ordering(saved))
        return landmarks[rows], graph

    def _finish(
        self,
        items: TrainingItems,
        matrix: Dissimilarities,
        lattice: Lattice,
        trained: Trained[np.ndarray],
    ) -> None:
        medians, exact = trained.state["medians"], len(matrix) == len(items)
        different, places = np.unique(medians, return_inverse=True)
        mutual = matrix.cells(different, different) if exact else items.among(different).to_numpy()
        codebook = MedianPrototypes(items.references.take(medians), mutual.astype(float), places)
        data = codebook.prepare(items.data)
        self.map_ = Map.wired(Context(lattice, codebook, data), self.topology)
        # Exact training reads the medians' rows, and `predict` columns, which may round otherwise.
        self.labels_ = np.asarray(codebook.winners(data)) if exact else trained.measured
        self.medians_ = medians
        self.median_ids_ = codebook.references.ids.to_numpy(zero_copy_only=False)
        self.history_ = trained.history
        self._cluster(data)


def _of_ordering(saved: Checkpoint) -> Checkpoint:
    """Where the relational start keeps its own epochs, until the fit is done."""
    return replace(saved, path=saved.path.with_name(f"{saved.path.name}.ordering"))


@dataclass
class ExactTraining:
    """The state is the item of each node, "medians". A pass finds the node of each item."""

    matrix: Dissimilarities
    lattice: Lattice
    sigmas: np.ndarray
    neighbourhood: str
    distinct: bool
    _medians: np.ndarray = field(init=False, default_factory=lambda: np.array(-1))
    _rows: np.ndarray = field(init=False)
    _settled_at: float | None = field(init=False, default=None)

    def __len__(self) -> int:
        return len(self.sigmas)

    def measure(self, state: State, done: int) -> tuple[float, np.ndarray]:
        nodes, errors = least_by_item(self._rows_of(state["medians"]), np.zeros(len(self.lattice)))
        return float(errors.mean()), nodes

    def _rows_of(self, medians: np.ndarray) -> np.ndarray:
        """The medians' rows of the matrix. Only those of medians that changed are read."""
        changed = np.flatnonzero(medians != self._medians)
        rows = self.matrix.cells(medians[changed], np.arange(len(self.matrix)))
        if len(changed) == len(medians):
            self._rows = rows
        else:
            self._rows[changed] = rows
        self._medians = medians
        return self._rows

    def update(self, state: State, nodes: np.ndarray, epoch: int) -> State:
        sigma = self.sigmas[epoch]
        if sigma == self._settled_at:
            return state
        if not self.distinct:
            medians = cheapest(self._costs(state["medians"], nodes, sigma))
        elif len(self.lattice) <= np.count_nonzero(~self._duplicates.copies):
            costs = self._costs(state["medians"], nodes, sigma)
            medians = cheapest_distinct(costs, self._duplicates.copies)
        else:
            medians = cheapest_distinct(self._shared_costs(sigma), self._duplicates.copies)
        # An epoch that changed nothing would change nothing again, at the same width.
        self._settled_at = sigma if np.array_equal(medians, state["medians"]) else None
        return {"medians": medians}

    def _costs(self, medians: np.ndarray, nodes: np.ndarray, sigma: float) -> np.ndarray:
        """``(nodes, items)``: each item's weighted sum of dissimilarities to a neighbourhood."""
        lattice, kind = self.lattice, self.neighbourhood
        sums = node_sums(self.matrix, nodes, len(lattice), squared=False)
        costs = neighbourhood_sums(lattice, sums, sigma, kind)
        # A node whose neighbourhood won no item would rather keep its median.
        if len(idle := np.flatnonzero(neighbourhood_mass(lattice, nodes, sigma, kind) == 0)):
            costs[idle] = _RELUCTANCE * (costs.max() or 1)
            costs[idle, medians[idle]] = 0
        return costs

    def _shared_costs(self, sigma: float) -> np.ndarray:
        """The costs when medians must repeat, with each item shared by all its nearest nodes.

        If the first of them took it, the map would drift into a corner, epoch by epoch.
        """
        originals, counts = np.unique(self._duplicates.originals, return_counts=True)
        distances = self._rows[:, originals]
        tied = distances == distances.min(axis=0)
        rows = self.matrix.cells(originals, np.arange(len(self.matrix)))
        return (
            self.lattice.smooth(tied * counts / tied.sum(axis=0), sigma, self.neighbourhood) @ rows
        )

    @cached_property
    def _duplicates(self) -> Duplicates:
        return find_duplicates(self.matrix)
