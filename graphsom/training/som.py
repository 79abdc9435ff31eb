"""The self-organizing map of vectors."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
from sklearn.utils import Tags

from graphsom.data.dataset import Block, Dataset
from graphsom.data.labels import weights_for
from graphsom.data.schema import Schema
from graphsom.engine import Partitions, add, one_blas_thread, require_memory, require_task_memory
from graphsom.errors import InputError, warn
from graphsom.io.reading import read
from graphsom.map.clusters import check_count
from graphsom.map.map import Map
from graphsom.metrics import vectors as metrics
from graphsom.settings import (
    ARRAY,
    FIRST_AND_LAST,
    FLAG,
    NONE,
    Allowed,
    check_settings,
    one_of,
    seed_from,
    whole_number,
)
from graphsom.space.lattice import Grid, Lattice
from graphsom.space.vectors import VectorPrototypes, measurable
from graphsom.topologies.time import Transitions
from graphsom.topologies.wiring import Context, Topology
from graphsom.training.base import MAP_SETTINGS, MapEstimator
from graphsom.training.columns import COLUMN_SETTINGS, input_transform, layer_columns
from graphsom.training.epochs import Callback, Checkpoint, State, run_epochs, schedule
from graphsom.training.initialization import Initializer, make_lattice

# A node with less than this share of the weight has only rounding noise to average.
_LEAST_SHARE = 1e-200


class SOM(MapEstimator):
    """Kohonen's self-organizing map.

    A batch epoch gives each row x to its nearest prototype c(x), and then sets every
    prototype to ``w[j] = Σ h(c(x), j) · x / Σ h(c(x), j)``, where h is the neighbourhood.
    Missing cells (NaN) are left out of the distances and of both sums, and a row with no value at
    all is left out of training.

    Parameters
    ----------
    shape
        The side lengths. Or about how many nodes, or None for 5·√rows up to 2,500: the
        data's two largest eigenvalues then choose the sides.
    sigma
        The neighbourhood's width in lattice steps: ``(first, last)`` or a constant. By default
        from half the longest side to 1; on sides under 10, to a tenth of the side but at least 0.5.
    epochs
        Passes over the data.
    init
        "pca" lays the lattice over the principal axes, one standard deviation either way.
        "sample" takes random rows. An array gives a prototype for each node, in the data's units.
    lattice
        "square", "hexagonal", or an igraph or networkx graph with a vertex for each node.
    wrap
        Whether the sides join their far ends (a ring or torus), or one flag for each (a cylinder).
    metric
        "euclidean", "cosine" or "manhattan", for winners and errors. Prototypes stay means.
    neighbourhood
        "gaussian" is ``exp(-g² / 2σ²)`` at lattice distance g. "bubble" is 1 up to σ, then 0.
    schedule
        "linear" or "exponential", for ``sigma`` and ``learning_rate``.
    learning_rate
        None trains in batch. ``(first, last)`` or a constant trains online, row by row.
    scale
        Whether to standardize each column. Errors are then in standard deviations.
    differences
        How many orders of differences in time to append to the columns of sequences.
    layers, layer_weights
        The columns to train on, in named groups, and a weight for any group that is not to have 1.
        Each layer is scaled to a total variance of its weight. A text column is a category.
    arcsinh, log
        Columns to take as ``arcsinh(x / cofactor)``: one cofactor for all, or one by column.
        Columns to take the logarithm of, or True for all. Both come before any scaling.
    n_clusters, linkage
        How many clusters of nodes the map keeps as ``clusters_``, or "auto"; and how they merge:
        "average", "complete", or "ward", which makes connected regions of similar sizes.
    topology
        The edges of the fitted map: a topology's name, or a function.
    warm_start
        Whether ``fit`` goes on from the present map, by default at the last ``sigma``.
    random_state
        The seed for "sample" and for the order of online training.

    Attributes
    ----------
    map_ : Map
    labels_ : array
        The nearest node of each training row; a Dask array for lazy data.
    history_ : array
        The quantization error (mean distance to the nearest prototype) after each epoch.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> som = SOM(shape=(8, 5)).fit(load_iris().data)
    >>> som.map_.prototypes.shape, som.labels_.shape
    ((40, 4), (150,))

    References
    ----------
    T. Kohonen, Self-Organizing Maps, Springer, 1995.
    """

    _allowed: ClassVar[dict[str, Allowed]] = MAP_SETTINGS | {
        **COLUMN_SETTINGS,
        "epochs": whole_number(1),
        "init": one_of("pca", "sample") | ARRAY,
        "metric": one_of(*metrics.VECTOR_METRICS),
        "learning_rate": NONE | FIRST_AND_LAST,
        "warm_start": FLAG,
    }

    def __init__(
        self,
        shape: Sequence[int] | int | None = None,
        *,
        sigma: tuple[float, float] | float | None = None,
        epochs: int = 20,
        init: Any = "pca",
        lattice: Any = "square",
        wrap: bool | Sequence[bool] = False,
        metric: str = "euclidean",
        neighbourhood: str = "gaussian",
        schedule: str = "linear",
        learning_rate: tuple[float, float] | float | None = None,
        scale: bool = False,
        differences: int = 0,
        layers: Mapping[str, Sequence[str | int]] | None = None,
        layer_weights: Mapping[str, float] | None = None,
        arcsinh: float | Mapping[str, float] | None = None,
        log: bool | Sequence[str | int] = False,
        n_clusters: int | str | None = None,
        linkage: str = "average",
        topology: str | Topology = "lattice",
        warm_start: bool = False,
        random_state: Any = None,
    ) -> None:
        self.shape = shape
        self.sigma = sigma
        self.epochs = epochs
        self.init = init
        self.lattice = lattice
        self.wrap = wrap
        self.metric = metric
        self.neighbourhood = neighbourhood
        self.schedule = schedule
        self.learning_rate = learning_rate
        self.scale = scale
        self.differences = differences
        self.layers = layers
        self.layer_weights = layer_weights
        self.arcsinh = arcsinh
        self.log = log
        self.n_clusters = n_clusters
        self.linkage = linkage
        self.topology = topology
        self.warm_start = warm_start
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        callback: Callback | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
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
        seed, warm = seed_from(self.random_state), self.warm_start and hasattr(self, "map_")
        with one_blas_thread():
            start = self._start(X, sample_weight, seed, warm)
            if self.n_clusters is not None:
                check_count(self.n_clusters, len(start.lattice))
            widths = default_sigma(start.lattice)[-1] if warm else default_sigma(start.lattice)
            sigma = widths if self.sigma is None else self.sigma
            rules = self._rules(start.lattice, sigma, self.learning_rate, seed)
            saved = None
            if checkpoint is not None:
                saved = Checkpoint.at(checkpoint, self, start.lattice, start.data)
            self.history_ = self._train(start, rules, callback, saved)
            self._cluster(start.data)
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """One online pass over these rows, for data that arrives in portions.

        The first call sets the shape, the scaling and the start. Each call is one epoch of the
        schedules, which stay at their last values after ``epochs`` calls or after a ``fit``.
        Without a ``learning_rate``, it goes from 0.5 to 0.02. Edges that are learned from data
        keep the counts of earlier portions. Those portions are gone, so there is no ``labels_``
        after a second call.
        """
        check_settings(self)
        seed, warm = seed_from(self.random_state), hasattr(self, "map_")
        history, earlier = (self.history_, self.map_.edges) if warm else (np.empty(0), None)
        with one_blas_thread():
            start = self._start(X, sample_weight, seed, warm)
            sigma = default_sigma(start.lattice) if self.sigma is None else self.sigma
            rates = (0.5, 0.02) if self.learning_rate is None else self.learning_rate
            rules = SOM._rules(self, start.lattice, sigma, rates, seed + len(history))
            rule = rules[min(len(history), len(rules) - 1)]
            self.history_ = np.append(history, self._train(start, [rule]))
            self._cluster(None)  # One portion does not tell how many rows each node stands for.
        if earlier is not None:
            edges = self.map_.edges.with_counts_of(earlier, self.map_.codebook)
            self.map_ = replace(self.map_, edges=edges)
            del self.labels_
        return self

    def impute(self, X: Any) -> Any:
        """The data with each missing cell taken from the prototype nearest to its row."""
        return self.map_.impute(X)

    def _training_schema(self) -> Schema:
        layers = layer_columns(self)
        return Schema("vectors", in_time=self.differences > 0, layers=layers, is_fitted=False)

    def _start(self, X: Any, sample_weight: Any, seed: int, warm: bool) -> _Start:
        """Read the data, and take the present map or else make a new one."""
        given = read(X, self.schema if warm else self._training_schema())
        if sample_weight is not None:
            given = given.with_weights(weights_for(sample_weight, given))
        if warm:
            codebook = replace(self.map_.vector_codebook, metric=self.metric)
            source = measurable(given, self.map_.transform, self.metric)
            return _Start(self.map_.lattice, codebook, source.kept(), source)
        transform = input_transform(self, given)
        source = measurable(given, transform, self.metric)
        data, shape = source.kept(), self.shape
        if shape is None and np.ndim(self.init) > 2:
            shape = np.shape(self.init)[:-1]
        # Each side takes one principal axis, or two if it wraps.
        initializer = Initializer(data, transform, n_axes=2 * max(2, np.array(self.shape).size))
        n_rows = initializer.moments.n_rows if shape is None else data.n_rows
        lattice = make_lattice(
            shape, self.lattice, self.wrap, n_rows, lambda: initializer.axes.variances
        )
        vectors = initializer.prototypes(self.init, lattice, seed)
        return _Start(lattice, VectorPrototypes(vectors, transform, self.metric), data, source)

    def _rules(self, lattice: Lattice, sigma: Any, learning_rate: Any, seed: int) -> list[Rule]:
        """The rule of each epoch."""
        widths = schedule(sigma, self.epochs, self.schedule)
        if learning_rate is None:
            return [BatchRule(lattice, width, self.neighbourhood) for width in widths]
        rates = schedule(learning_rate, self.epochs, self.schedule)
        return [
            OnlineRule(lattice, widths[epoch], self.neighbourhood, rates[epoch], (seed, epoch))
            for epoch in range(self.epochs)
        ]

    def _train(
        self,
        start: _Start,
        rules: list[Rule],
        callback: Callback | None = None,
        checkpoint: Checkpoint | None = None,
    ) -> np.ndarray:
        """Apply the rules, set ``map_`` and ``labels_``, and return the error by epoch."""
        lattice, codebook, data, source = start
        training = VectorTraining(data, codebook, rules)
        trained = run_epochs(training, {"vectors": codebook.vectors}, callback, checkpoint)
        codebook = replace(codebook, vectors=trained.state["vectors"])
        self.map_ = Map.wired(Context(lattice, codebook, data), self.topology)
        if n_blank := data.n_rows - trained.measured.n_rows:
            warn(
                f"{n_blank:,} of {data.n_rows:,} rows have no value; "
                "they are left out and get no node"
            )
        winners = trained.measured.winners
        self.labels_ = np.concatenate(winners) if winners else codebook.winners(source)
        return trained.history

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags


class _Start(NamedTuple):
    """What a fit begins with. ``data`` is held in memory if it fits, and ``source`` is not."""

    lattice: Lattice
    codebook: VectorPrototypes
    data: Dataset
    source: Dataset


def default_sigma(lattice: Lattice) -> tuple[float, float]:
    """From half the lattice's longest side down to 1, or less on a map that 1 would stiffen."""
    last = min(max(lattice.span / 10, 0.5), 1.0)
    return max(lattice.span / 2, last), last


class NodeSums(NamedTuple):
    """What a pass over some rows found. The engine adds these up field by field.

    ``mass`` is the weight that each node won: one column, or with missing values one for each.
    """

    n_rows: int
    error: float
    weight: float
    sums: np.ndarray
    mass: np.ndarray
    transitions: Transitions | int
    winners: list[np.ndarray]


class Rule(Protocol):
    """One epoch's way to move the prototypes."""

    needs_transitions: ClassVar[bool]

    def apply(self, codebook: VectorPrototypes, found: NodeSums, data: Dataset) -> np.ndarray:
        """The new prototypes."""


@dataclass(frozen=True)
class BatchRule:
    """Each prototype becomes the mean of all rows, weighted by the lattice neighbourhood."""

    needs_transitions: ClassVar[bool] = False

    lattice: Lattice
    sigma: float
    neighbourhood: str

    def apply(self, codebook: VectorPrototypes, found: NodeSums, data: Dataset) -> np.ndarray:
        totals = np.hstack([found.sums, found.mass])
        smoothed = self.lattice.smooth(totals, self.sigma, self.neighbourhood)
        return node_means(smoothed, codebook, found)


def node_means(totals: np.ndarray, codebook: VectorPrototypes, found: NodeSums) -> np.ndarray:
    """New prototypes from smoothed sums beside their mass. A node that none reaches stays."""
    sums, mass = np.hsplit(totals, [found.sums.shape[1]])
    reached = mass > _LEAST_SHARE * found.weight
    return np.divide(sums, mass, out=codebook.vectors.copy(), where=reached)


@dataclass(frozen=True)
class OnlineRule:
    """Kohonen's original rule: the rows, in random order, each pull the prototypes a little."""

    needs_transitions: ClassVar[bool] = False

    lattice: Lattice
    sigma: float
    neighbourhood: str
    learning_rate: float
    seed: tuple[int, int]

    def apply(self, codebook: VectorPrototypes, found: NodeSums, data: Dataset) -> np.ndarray:
        rng = np.random.default_rng(self.seed)
        vectors = codebook.vectors.copy()
        # Only the ratios of the weights matter, as in the batch rule.
        rate = self.learning_rate * found.n_rows / found.weight
        geometry = self._geometry()
        for block in data.blocks.select(rng.permutation(len(data.blocks))).stream():
            block = block.without_blank_rows()
            metrics.online_steps(
                block.values,
                rng.permutation(len(block)),
                vectors,
                codebook.metric,
                block.weights,
                np.full(len(block), rate),
                np.full(len(block), self.sigma),
                *geometry,
                self.neighbourhood == "bubble",
            )
        return vectors

    def _geometry(self) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        lattice = self.lattice
        if isinstance(lattice, Grid):
            return lattice.positions, lattice.periods, None
        require_memory(16 * len(lattice) ** 2, f"online training on a {lattice}", "train in batch")
        return lattice.positions, np.zeros(2), lattice.distances(np.arange(len(lattice))) ** 2


@dataclass(frozen=True)
class VectorTraining:
    """A rule for each epoch, applied to a codebook. The state is the array "vectors"."""

    data: Dataset
    codebook: VectorPrototypes
    rules: Sequence[Rule]

    def __post_init__(self) -> None:
        data, vectors = self.data, self.codebook.vectors
        block_bytes = data.nbytes * max(data.block_rows) / data.n_rows
        # A task has a block, its copy while it is read, and sums; more sums wait to be added up.
        require_task_memory(
            2 * block_bytes + 3 * vectors.nbytes,
            f"training {len(vectors):,} nodes on {data.n_columns:,} columns",
            "use fewer nodes or columns",
            n_tasks=len(data.blocks),
            besides=min(len(data.blocks), 12) * vectors.nbytes,
        )

    def __len__(self) -> int:
        return len(self.rules)

    @cached_property
    def _aided_blocks(self) -> Partitions[tuple[Block, metrics.Balls | None]]:
        """Each block with its search aid, which pays only if it is made once and used often."""
        blocks = self.data.blocks
        if len(self) < 3 or not blocks.in_memory:
            return blocks.zip(Partitions([None] * len(blocks)))
        return blocks.zip(blocks.map(_search_aid, self.codebook.metric).computed())

    def measure(self, state: State, done: int) -> tuple[float, NodeSums]:
        last = done == len(self)
        codebook = replace(self.codebook, vectors=state["vectors"])
        with_transitions = not last and self.rules[done].needs_transitions
        with_winners = last and not self.data.lazy
        parts = self._aided_blocks.map(_node_sums, codebook, with_transitions, with_winners)
        found = NodeSums(*parts.reduce(add))
        if not found.weight:
            raise InputError("no row has both a value and a weight")
        return found.error / found.weight, found

    def update(self, state: State, found: NodeSums, epoch: int) -> State:
        codebook = replace(self.codebook, vectors=state["vectors"])
        return {"vectors": self.rules[epoch].apply(codebook, found, self.data)}


def _search_aid(block: Block, metric: str) -> metrics.Balls | None:
    return metrics.search_aid(block.values, metric, block.has_missing)


def _node_sums(
    aided: tuple[Block, metrics.Balls | None],
    codebook: VectorPrototypes,
    with_transitions: bool,
    with_winners: bool,
) -> NodeSums:
    block, aid = aided
    nodes, distances = metrics.nearest(
        block.values, codebook.vectors, codebook.metric, block.has_missing, aid
    )
    n_nodes, weights = len(codebook), block.weights
    return NodeSums(
        len(block) - len(block.blank),
        *block.weighted_total(distances),
        *metrics.sums_by_node(block.values, nodes, n_nodes, block.has_missing, weights),
        Transitions.of(nodes, block.starts, n_nodes) if with_transitions else 0,
        [nodes] if with_winners else [],
    )
