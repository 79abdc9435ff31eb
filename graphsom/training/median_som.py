"""The median self-organizing map."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
from numpy.typing import ArrayLike

from graphsom.data.dataset import Block, Data, joined
from graphsom.data.dissimilarities import Dissimilarities
from graphsom.data.labels import weights_for
from graphsom.data.vectors import Rows, Vectors
from graphsom.engine import one_blas_thread
from graphsom.settings import ARRAY, NONE, check_settings, one_of, seed_from, whole_number
from graphsom.space.medians import MedianPrototypes
from graphsom.training import median_starts as starts
from graphsom.training import relational_som
from graphsom.training.epochs import Callback, Checkpoint, Training, checkpoint_at, run_epochs
from graphsom.training.median_arrangement import Arranged, arrange
from graphsom.training.median_epochs import Job, exact_epochs, swap_epochs
from graphsom.training.median_samples import sampled_epochs
from graphsom.training.pairwise import Neighbourhood, PairwiseEstimator, Source, references_at
from graphsom.training.som import SOM
from graphsom.typing import DataLike, FilePath, LabelsLike

if TYPE_CHECKING:
    import igraph

_STARTS = "relational", "graph", "sample", "vectorial"
_EPOCHS = 20
_ORDERING_EPOCHS = 15
_EPOCHS_AFTER_ORDERING = 5
_LAST_SIGMA = 0.3
_SWAP_EPOCHS = 5
# After two epochs of swaps, what is left to gain is not worth a pass over a large matrix.
_SWAP_EPOCHS_OF_MANY, _MANY_ITEMS = 2, 10_000
_ARRANGING_EPOCHS, _LAST_ARRANGING_SIGMA = 8, 1.0
# initGraph's layout takes time in the cube of this.
_MOST_DISTANT_PAIRS = 200


@dataclass(eq=False, repr=False, kw_only=True)
class MedianSOM(PairwiseEstimator):
    """The median SOM: a map on dissimilarities, whose prototypes are training items.

    By default it first chooses the medians by k-medoids (FasterPAM), which swaps them for other
    items while that lowers the error. It then arranges them on the lattice, so that near items lie
    on near nodes.

    With a ``sigma`` or an ``init`` it runs the epochs of Kohonen and Somervuo's median SOM instead.
    Each finds the best matching unit (BMU) c(i) of every item i, the node with the nearest median.
    Node j then takes the generalized median of its neighbourhood h: the item x with the least
    ``Σ h(c(i), j) · d(i, x)``.

    The settings that are not listed here are those of `SOM`.

    Parameters
    ----------
    shape
        The side lengths. Or about how many nodes, or None for 5·√items, but no more than a third
        of the items or 900: classical scaling then chooses the sides.
    metric
        "precomputed" for a matrix. For items: "edit", "p-distance", "jukes-cantor", "kmer",
        "blosum62", "dtw", "shortest-path", any of SciPy's names for rows, or a function of two
        items. A FASTA file of proteins, which cannot be a matrix, gets "blosum62" by default.
    init
        How median epochs start. "relational" orders a `RelationalSOM` and matches its nodes to
        different items. "graph" is the paper's initGraph. "sample" takes random items. "vectorial"
        trains a `SOM` on a Sammon mapping. An array gives the position of an item for each node.
    update
        "swap" chooses the medians and then arranges them. Its swaps begin from ``init``, unless
        that is "relational". With landmarks, medians from an array only move among their own items.
        The other two are median epochs. "distinct" gives the nodes different items, at the least
        total cost. "plain" is the textbook rule, under which neighbours take the same item and all
        but one of them get no hits. "auto" is "swap", or "distinct" if there is a ``sigma`` or
        another ``init``.
    sigma
        The neighbourhood's width in lattice steps: ``(first, last)`` or a constant. The relational
        start goes through this range, and the median epochs then stay at its end. By default it
        is from a quarter of the longest side to 0.3, and the relational start stops at 0.5.
        Under "swap" it is the range of the batch map that first orders the medians.
    epochs
        Passes of swaps: by default 5, or 2 over a matrix of more than 10,000 items. Or median
        epochs: by default 5 after the relational start, and otherwise 20.
    k
        How many of the largest dissimilarities "graph" takes its items from.
    landmarks
        For items with a metric: a number trains with no matrix of them all. That many items
        give a first map, and samples improve its medians. None trains exactly, and "auto"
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
        The BMU of each training item.
    history_ : array
        The mean dissimilarity of an item to its nearest median, after each epoch. Items count
        by their weights.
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

    T. Kohonen and P. Somervuo, How to make large self-organizing maps for nonvectorial data,
    Neural Networks, 2002.

    E. Schubert and P. J. Rousseeuw, Fast and eager k-medoids clustering, Information Systems, 2021.
    """

    init: Annotated[str | ArrayLike, one_of(*_STARTS) | ARRAY] = "relational"
    update: Annotated[str, one_of("auto", "swap", "distinct", "plain")] = "auto"
    epochs: Annotated[int | None, NONE | whole_number(1)] = None
    k: Annotated[int, whole_number(1, _MOST_DISTANT_PAIRS)] = 6

    def fit(
        self,
        X: DataLike,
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
            A matrix of dissimilarities in any form that `read_dissimilarities` takes, or with
            a ``metric``, items in any form that `read_items` takes.
        y
            Ignored.
        sample_weight
            How much each item counts in the error. An item of weight 0 is left out of the fit,
            and only placed.
        callback
            Called with an `Epoch` after each epoch. If it returns true, no more follow.
        checkpoint
            A file that keeps the state after each epoch. If it exists, the fit resumes from it.

        Returns
        -------
        self
        """
        check_settings(self)
        with one_blas_thread():
            data, source = self._read(X)
            weights = _weights(X, data, sample_weight)
            present = np.flatnonzero(weights)
            job = self._job(_cut_down(source, present), weights[present])
            saved = checkpoint_at(checkpoint, self, job.lattice, job.matrix, Block(job.weights))

            first, graph = self._start(job, weights, saved)
            training, epochs = self._training(job)
            state, history, bmus = run_epochs(training, epochs, {"medians": first}, callback, saved)
            if saved and self._orders_first:
                _of_ordering(saved).path.unlink(missing_ok=True)
            medians, between, bmus = self._arranged(job, state["medians"], bmus)

            codebook = _codebook(source, present[medians], between)
            rows = codebook.prepare(data)
            self.map_ = self._wired(job.lattice, codebook, rows)
            if bmus is None or len(present) < len(data):
                bmus = np.asarray(codebook.winners(rows))
            self.medians_, self.labels_, self.history_ = present[medians], bmus, history
            self.median_ids_ = codebook.references.ids.to_numpy(zero_copy_only=False)
            self.init_graph_: igraph.Graph | None = graph
            self._cluster(Rows.like(rows).with_weights(weights))
        self.provenance_ = data.provenance()
        return self

    @property
    def _orders_first(self) -> bool:
        return isinstance(self.init, str) and self.init == "relational"

    def _job(self, source: Source, weights: np.ndarray) -> Job:
        lattice, landmarks, matrix = self._prepare(source)
        update, seed = self.update, seed_from(self.random_state)
        if update == "auto":
            update = "swap" if self._orders_first and self.sigma is None else "distinct"
        if update == "swap" and len(lattice) == 1:
            update = "distinct"  # For a lone node, that finds the best item of all.
        source = matrix if len(matrix) == len(source) else source
        return Job(source, weights / weights.max(), landmarks, matrix, lattice, update, seed)

    def _start(
        self, job: Job, weights: np.ndarray, saved: Checkpoint | None
    ) -> tuple[np.ndarray, igraph.Graph | None]:
        """The first medians, and initGraph's layout. ``weights`` has those of 0 too."""
        matrix, lattice, seed, graph = job.matrix, job.lattice, job.seed, None
        if not isinstance(self.init, str):
            return starts.given_medians(self.init, weights, lattice), None
        if self.init == "graph":
            positions = np.flatnonzero(weights)[job.landmarks]
            rows, graph = starts.graph_medians(matrix, positions, lattice, self.k, seed)
        elif self.init == "sample" or (saved and saved.path.exists()):  # To resume, any will do.
            rows = starts.sample_medians(len(matrix), len(lattice), seed)
        elif self.init == "vectorial":
            shape = None if lattice.kind == "graph" else lattice.shape
            som = SOM(shape, lattice=self.lattice, wrap=self.wrap, random_state=seed)
            rows = starts.vectorial_medians(matrix, lattice.span, som)
        elif job.update == "swap":
            # Swaps do as well from the first items as from any, and these are in the first block.
            rows = np.arange(len(lattice)) % len(matrix)
        else:
            schedule = self._neighbourhoods(lattice, _ORDERING_EPOCHS, relational_som.LAST_SIGMA)
            rows = starts.relational_medians(job, schedule, saved and _of_ordering(saved))
        if job.update == "swap" and not job.is_exact:
            state, *_ = run_epochs(partial(swap_epochs, job), _SWAP_EPOCHS, {"medians": rows})
            rows = state["medians"]
        return job.landmarks[rows], graph

    def _training(self, job: Job) -> tuple[Training[np.ndarray | None], int]:
        """The training, which finds the items' BMUs or None, and its number of epochs."""
        if job.update == "swap" and job.is_exact:
            epochs = _SWAP_EPOCHS if len(job.matrix) <= _MANY_ITEMS else _SWAP_EPOCHS_OF_MANY
            return partial(swap_epochs, job), self.epochs or epochs
        if job.update == "swap":
            # The landmarks have been swapped. Each median now moves among its own items alone.
            schedule = [Neighbourhood(job.lattice, 0, "bubble")] * (self.epochs or _SWAP_EPOCHS)
        else:
            epochs = self.epochs or (_EPOCHS_AFTER_ORDERING if self._orders_first else _EPOCHS)
            schedule = self._neighbourhoods(job.lattice, epochs, _LAST_SIGMA)
            schedule = schedule[-1:] * epochs if self._orders_first else schedule
        training = exact_epochs if job.is_exact else sampled_epochs
        return partial(training, job, schedule), len(schedule)

    def _arranged(self, job: Job, medians: np.ndarray, bmus: np.ndarray | None) -> Arranged:
        """Swaps leave the medians in no order. Median epochs have placed them already."""
        if job.update == "swap":
            schedule = self._neighbourhoods(job.lattice, _ARRANGING_EPOCHS, _LAST_ARRANGING_SIGMA)
            return arrange(job, medians, schedule)
        return medians, job.source.cells(medians, medians), bmus


def _weights(X: DataLike, data: Data, sample_weight: LabelsLike | None) -> np.ndarray:
    if sample_weight is None and isinstance(X, Vectors):  # Rows can be read with weights.
        sample_weight = joined(X.blocks.gather()).weights
    return np.ones(len(data)) if sample_weight is None else weights_for(sample_weight, data)


def _cut_down(source: Source, positions: np.ndarray) -> Source:
    """The items at these rising positions alone. A matrix on disk stays there."""
    if len(positions) == len(source):
        return source
    if not isinstance(source, Dissimilarities):
        return source.take(positions)
    # Of lazy rows, a large selection is not gathered.
    rows = Vectors.like(source.take_columns(positions), info=None, lazy=True)[positions]
    named = Dissimilarities.of(rows, source.item_info().take(positions))
    return replace(named, lazy=source.lazy).kept()


def _codebook(source: Source, medians: np.ndarray, between: np.ndarray) -> MedianPrototypes:
    _, different, places = np.unique(medians, return_index=True, return_inverse=True)
    mutual = between[different].take(different, axis=1)
    return MedianPrototypes(references_at(source, medians), mutual.astype(float), places)


def _of_ordering(saved: Checkpoint) -> Checkpoint:
    """Where the relational start keeps its own epochs, until the fit is done."""
    return replace(saved, path=saved.path.with_name(f"{saved.path.name}.ordering"))
