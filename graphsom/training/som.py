"""The self-organizing map of vectors."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from graphsom.engine import one_blas_thread
from graphsom.errors import InputError
from graphsom.settings import ARRAY, FLAG, NONE, check_settings, one_of, seed_from, whole_number
from graphsom.space.lattice import Lattice
from graphsom.space.vectors import VectorPrototypes
from graphsom.training.epochs import FIRST_AND_LAST, SCHEDULE, Ends, schedule
from graphsom.training.initialization import Initializer
from graphsom.training.rules import BatchRule, FineTuningRule, OnlineRule, Rule, neighbour_table
from graphsom.training.sample import sample_of
from graphsom.training.shapes import LatticeSettings, make_lattice, node_count
from graphsom.training.vector_estimator import Start, VectorEstimator
from graphsom.typing import LabelsLike, SequencesLike

# With fewer rows a node, fine-tuning would overfit.
_ROWS_A_NODE_TO_FINE_TUNE = 20
_ORDERING_SHARE, _FEWEST_ORDERING_EPOCHS = 0.4, 3


@dataclass(eq=False, repr=False, kw_only=True)
class SOM(VectorEstimator, LatticeSettings):
    """Kohonen's self-organizing map (SOM), trained by the batch algorithm or online.

    A batch epoch finds each row's best matching unit (BMU) c(x), the node with the nearest
    prototype. It then sets the codebook to ``w[j] = Σ h(c(x), j) · x / Σ h(c(x), j)``, where h is
    the neighbourhood function. Missing cells (NaN) are left out of the distances and of both sums,
    and a row with no value at all is left out of training.

    By default such epochs only order the map. The later ones fine-tune it: they lower the
    quantization error while they keep each row's second BMU next to its first. Fine-tuning needs 20
    rows a node; with fewer, all epochs are batch epochs and σ ends at 0.7, or at 0.5 on a map under
    5 nodes across. A large data set without weights is learned from a fixed sample, of up to 160
    rows a node or 32,768 rows, whichever is more. A last pass over all the rows then gives a node
    to any group that is too rare for the sample, and far from the map.

    Parameters
    ----------
    shape
        The side lengths. Or about how many nodes, or None for 5·√rows up to 2,500: the
        data's two largest eigenvalues then choose the sides.
    sigma
        The neighbourhood's width in lattice steps: ``(first, last)`` or a constant. If it is
        given, the textbook algorithm runs. Online, or with a bubble, it goes by default from half
        the longest side to 1; on sides under 10, to a tenth of the side but at least 0.5.
    epochs
        The number of passes, each of which updates the codebook.
    init
        "pca" lays the lattice over the principal axes, one standard deviation either way.
        "sample" takes random rows. An array gives a prototype for each node, in the data's units.
    lattice
        "square", "hexagonal", or an igraph or networkx graph with a vertex for each node.
    wrap
        Whether the sides join their far ends (a ring or torus), or one flag for each (a cylinder).
    metric
        "euclidean", "cosine" or "manhattan", for BMUs and errors. Prototypes stay means.
    neighbourhood
        "gaussian" is ``exp(-g² / 2σ²)`` at lattice distance g. "bubble" is 1 up to σ, then 0.
    schedule
        "linear" or "exponential", for ``sigma`` and ``learning_rate``. By default the textbook map
        takes the first, and the default training the second.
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
        "graph" by the rows that they share, or "average", "complete" or "ward" by their distances.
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
        The BMU of each training row; a Dask array for lazy data.
    history_ : array
        The quantization error (mean distance to the nearest prototype) after each epoch. On a
        sample, all but the last are estimates.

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

    epochs: Annotated[int, whole_number(1)] = 20
    init: Annotated[str | ArrayLike, one_of("pca", "sample") | ARRAY] = "pca"
    schedule: Annotated[str | None, NONE | SCHEDULE] = None
    learning_rate: Annotated[Ends | None, NONE | FIRST_AND_LAST] = None
    warm_start: Annotated[bool, FLAG] = False

    def partial_fit(
        self, X: SequencesLike, y: LabelsLike | None = None, sample_weight: LabelsLike | None = None
    ) -> Self:
        """One online pass over these rows, for data that arrives in portions.

        The first call sets the shape, the scaling and the start. Each call is one epoch of the
        schedules, which stay at their last values after ``epochs`` calls or after a ``fit``.
        Without a ``learning_rate``, it goes from 0.5 to 0.02. Edges that are learned from data
        keep the counts of earlier portions. Those portions are gone, so there is no ``labels_``
        after a second call.
        """
        check_settings(self)
        warm = hasattr(self, "map_")
        history, earlier = (self.history_, self.map_.edges) if warm else (np.empty(0), None)
        with one_blas_thread():
            start = self._start(X, sample_weight, is_portion=True)
            sigma = default_sigma(start.lattice) if self.sigma is None else self.sigma
            rates = (0.5, 0.02) if self.learning_rate is None else self.learning_rate
            rules = self._textbook_rules(start.lattice, sigma, rates, start.seed + len(history))
            rule = rules[min(len(history), len(rules) - 1)]
            self.history_ = np.append(history, self._train(start, [rule], None, None))
            self._cluster(None)  # One portion does not tell how many rows each node stands for.
        portion = start.source.provenance()
        self.provenance_ = _with_portion(self.provenance_, portion) if warm else portion
        if earlier is not None:
            edges = self.map_.edges.with_counts_of(earlier, self.map_.codebook)
            self.map_ = replace(self.map_, edges=edges)
            del self.labels_
        return self

    @property
    def _is_textbook(self) -> bool:
        """Whether the settings ask for Kohonen's plain algorithm: all rows, and no fine-tuning."""
        is_online = self.learning_rate is not None
        return self.sigma is not None or is_online or self.neighbourhood != "gaussian"

    def _start(
        self, X: SequencesLike, sample_weight: LabelsLike | None, is_portion: bool = False
    ) -> Start:
        """Initialize a map, or take the fitted one for a warm start or for a further portion."""
        seed = seed_from(self.random_state)
        warm = (self.warm_start or is_portion) and hasattr(self, "map_")
        if warm:
            self._refuse_changed_settings()
        source, transform = self._transformed(X, sample_weight, warm)
        data, shape = source.kept(), self.shape
        if shape is None and np.ndim(self.init) > 2:
            shape = np.shape(self.init)[:-1]
        n_nodes = len(self.map_) if warm else node_count(shape, self.lattice, data.n_rows)
        sample = None if is_portion or self._is_textbook else sample_of(data, n_nodes)
        if warm:
            codebook = replace(self.map_.vector_codebook, metric=self.metric)
            return Start(self.map_.lattice, codebook, data, source, sample, seed, warm)
        # Each side takes one principal axis, or two if it wraps.
        n_axes = 2 * max(2, np.array(self.shape).size)
        initializer = Initializer(sample or data, transform, n_axes)
        if shape is None and isinstance(self.lattice, str):
            # Rows without any value should not make a map of the default size larger.
            shape = n_nodes if sample else node_count(None, "square", initializer.moments.n_rows)
        lattice = make_lattice(self, shape, lambda: initializer.axes[0])
        vectors = initializer.prototypes(self.init, lattice, seed)
        codebook = VectorPrototypes(vectors, transform, self.metric)
        return Start(lattice, codebook, data, source, sample, seed)

    def _refuse_changed_settings(self) -> None:
        """Training that goes on keeps the lattice and the scaling, so their settings must stand."""
        own, transform = self.map_.lattice, self.map_.transform
        shape = self.shape
        # A count of nodes is met only roughly.
        is_met = isinstance(shape, int | np.integer) and abs(len(own) - shape) <= 1 + shape**0.5
        if (shape is None or is_met) and isinstance(self.lattice, str):
            shape = getattr(own, "shape", None)
        wanted = make_lattice(self, shape, lambda: np.ones(2))
        # Layers and areas scale the columns too.
        is_scaled = (
            self.scale if transform.layers or transform.grid else transform.spread is not None
        )
        if repr(wanted) != repr(own):
            change = f"a {wanted}, and the map is a {own}"
        elif (self.scale, self.differences) != (is_scaled, transform.differences):
            change = "another scale= or differences= than the map has"
        else:
            return
        raise InputError(f"the settings ask for {change}; fit anew, with warm_start=False")

    def _plan(self, start: Start) -> list[Rule]:
        """The textbook's epochs, or by default some to order the map and some to fine-tune it."""
        lattice, warm = start.lattice, start.warm
        if self._is_textbook:
            widths = default_sigma(lattice)[-1] if warm else default_sigma(lattice)
            sigma = widths if self.sigma is None else self.sigma
            return self._textbook_rules(lattice, sigma, self.learning_rate, start.seed)

        # A larger map needs a wider neighbourhood to stay ordered while it is fine-tuned.
        tuning_sigma = float(np.clip(0.045 * (math.sqrt(len(lattice)) - 5), 0.1, 1))
        if start.data.n_rows < _ROWS_A_NODE_TO_FINE_TUNE * len(lattice):
            n_ordering, narrowest = self.epochs, 0.7 if lattice.span >= 5 else 0.5
        else:
            wanted = max(round(_ORDERING_SHARE * self.epochs), _FEWEST_ORDERING_EPOCHS)
            n_ordering = 0 if warm else min(wanted, self.epochs)
            narrowest = max(0.55, 1.2 * tuning_sigma)
        widths = narrowest if warm else max(lattice.span / 2, narrowest), narrowest
        rules: list[Rule] = [
            BatchRule(lattice, width)
            for width in schedule(widths, n_ordering, self.schedule or "exponential")
        ]
        if n_tuning := self.epochs - n_ordering:
            # Long steps make progress, and short ones at the end damp the oscillation.
            steps = 1.3 - np.linspace(1, 0, n_tuning)[::-1] ** 3
            neighbours = neighbour_table(lattice)
            rules += [FineTuningRule(lattice, neighbours, tuning_sigma, step) for step in steps]
        return rules

    def _textbook_rules(
        self, lattice: Lattice, sigma: Ends, learning_rate: Ends | None, seed: int
    ) -> list[Rule]:
        widths = schedule(sigma, self.epochs, self.schedule or "linear")
        if learning_rate is None:
            return [BatchRule(lattice, width, self.neighbourhood) for width in widths]
        rates = schedule(learning_rate, self.epochs, self.schedule or "linear")
        return [
            OnlineRule(lattice, widths[epoch], self.neighbourhood, rates[epoch], (seed, epoch))
            for epoch in range(self.epochs)
        ]


def _with_portion(provenance: dict[str, Any], portion: dict[str, Any]) -> dict[str, Any]:
    """The provenance after one more call of ``partial_fit``. Older stores kept no rows."""
    rows = provenance.get("rows") and provenance["rows"] + portion["rows"]
    sources = dict.fromkeys([*provenance.get("sources", ()), *portion["sources"]])
    return provenance | {"rows": rows, "sources": list(sources)}


def default_sigma(lattice: Lattice) -> tuple[float, float]:
    """From half the lattice's longest side down to 1, or less on a map too small for 1."""
    last = min(max(lattice.span / 10, 0.5), 1.0)
    return max(lattice.span / 2, last), last
