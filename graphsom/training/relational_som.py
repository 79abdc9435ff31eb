"""The relational self-organizing map."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np

from graphsom.data.dataset import Block, joined
from graphsom.data.dissimilarities import Dissimilarities
from graphsom.engine import one_blas_thread
from graphsom.io.reading import read
from graphsom.metrics.matrix import least_by_item, sums_by_group
from graphsom.settings import check_settings, whole_number
from graphsom.space.lattice import Lattice, neighbourhood
from graphsom.space.mixtures import MixturePrototypes
from graphsom.space.references import References
from graphsom.space.scaling import ClassicalScaling, nodes_on_axes, pivots
from graphsom.training.epochs import Callback, Checkpoint, State, run_epochs
from graphsom.training.pairwise import (
    PairwiseEstimator,
    TrainingItems,
    neighbourhood_mass,
    neighbourhood_sums,
    node_sums,
)
from graphsom.typing import DataLike, LabelsLike

LAST_SIGMA = 0.5


@dataclass(eq=False, repr=False, kw_only=True)
class RelationalSOM(PairwiseEstimator):
    """Hammer and Hasenfuss's relational SOM: a batch map on dissimilarities.

    Its prototypes are weighted means of items. With weights α that sum to one, the squared distance
    from an item x to a prototype is ``Σ α[i] · d(x, i)² − ½ Σ α[i] · α[j] · d(i, j)²``. On
    Euclidean distances this is exactly the batch `SOM`. On others, no prototype may come nearer
    than zero to a training item. The map starts from classical scaling, and nothing in it is
    random.

    The settings that are not listed here are those of `MedianSOM`.

    Parameters
    ----------
    sigma
        The neighbourhood's width in lattice steps: ``(first, last)`` or a constant. By default
        from a quarter of the longest side to 0.5.
    epochs
        Passes over the matrix.
    landmarks
        For items with a metric: how many of them, a sample, to train on. The others are only
        placed. None trains on all, and "auto" does so up to 10,000 items.
    random_state
        Unused: it lets one set of settings serve every map estimator.

    Attributes
    ----------
    map_ : Map
        Its ``prototypes`` are the weights α, as ``(nodes, items)``. To place a new item, it
        needs the dissimilarities to all those items.
    labels_ : array
        The best matching unit of each training item.
    history_ : array
        The mean distance from an item to its nearest prototype after each epoch.

    Examples
    --------
    >>> words = ["cat", "cart", "card", "house", "mouse", "moose"]
    >>> RelationalSOM(shape=(2,), metric="edit").fit(words).labels_.tolist()
    [1, 1, 1, 0, 0, 0]

    References
    ----------
    B. Hammer and A. Hasenfuss, Topographic mapping of large dissimilarity data sets, Neural
    Computation, 2010.
    """

    epochs: Annotated[int, whole_number(1)] = 20

    def fit(
        self,
        X: DataLike,
        y: LabelsLike | None = None,
        *,
        callback: Callback | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Train the map.

        Parameters
        ----------
        X, y
            A matrix of dissimilarities, or with a ``metric``, the items. ``y`` is ignored.
        callback
            Called with an `Epoch` after each epoch. If it returns true, the fit ends there.
        checkpoint
            A file that keeps the state after each epoch. If it exists, the fit resumes from it.

        Returns
        -------
        self
        """
        check_settings(self)
        with one_blas_thread():
            items = TrainingItems.of(read(X, self._training_schema()), self.metric)
            lattice, landmarks, matrix = self._prepare(items)
            saved = None if checkpoint is None else Checkpoint.at(checkpoint, self, lattice, matrix)
            sigmas = self._sigmas(lattice, self.epochs, LAST_SIGMA)
            training = RelationalTraining(matrix, lattice, sigmas, self.neighbourhood)
            trained = run_epochs(training, {}, callback, saved)
            assert trained.measured.mixtures is not None
            codebook = training.prototypes(
                trained.measured.mixtures, items.references.take(landmarks)
            )
            data = matrix if len(matrix) == len(items) else codebook.prepare(items.data)
            self.map_ = self._wired(lattice, codebook, data)
            self.labels_ = np.asarray(codebook.winners(data))
            self.history_ = trained.history
            self._cluster(data)
        self.provenance_ = items.data.provenance()
        return self


class Mixtures(NamedTuple):
    """The prototypes of one epoch: the items of ``nodes``, mixed at the width ``sigma``.

    A node with no item in its neighbourhood has a ``mass`` of 0 and an offset of minus infinity.
    The last three fields are those of `MixturePrototypes`, with a group for every node.
    """

    nodes: np.ndarray
    sigma: float
    mass: np.ndarray
    offsets: np.ndarray
    group_sums: np.ndarray
    central: np.ndarray


class Step(NamedTuple):
    """The state that the next epoch starts from, and the present prototypes."""

    following: State
    mixtures: Mixtures | None


@dataclass(frozen=True)
class RelationalTraining:
    """The state is the "nodes" whose items make the mixtures."""

    matrix: Dissimilarities
    lattice: Lattice
    sigmas: np.ndarray
    neighbourhood: str

    def __len__(self) -> int:
        return len(self.sigmas)

    def measure(self, state: State, done: int) -> tuple[float, Step]:
        if not done:
            return np.nan, Step({"nodes": first_nodes(self.matrix, self.lattice)}, None)
        nodes = state["nodes"]
        sums = node_sums(self.matrix, nodes, len(self.lattice), squared=True)
        mixtures, mean_squares = self._mixtures(nodes, sums, self.sigmas[done - 1])
        bmus, squares = least_by_item(mean_squares, mixtures.offsets)
        return float(np.sqrt(squares).mean()), Step({"nodes": bmus}, mixtures)

    def update(self, state: State, step: Step, epoch: int) -> State:
        return step.following

    def _mixtures(
        self, nodes: np.ndarray, sums: np.ndarray, sigma: float
    ) -> tuple[Mixtures, np.ndarray]:
        """The mixtures, and as ``(nodes, items)`` each one's ``Σ α[i] · d(x, i)²`` for each x."""
        lattice, kind = self.lattice, self.neighbourhood
        mass = neighbourhood_mass(lattice, nodes, sigma, kind)
        share = np.divide(1, mass, out=np.zeros_like(mass), where=mass > 0)
        mean_squares = neighbourhood_sums(lattice, sums, sigma, kind)
        mean_squares *= share[:, None]
        group_sums = sums_by_group(Block(mean_squares), nodes, len(lattice), squared=False)
        variances = 0.5 * share * neighbourhood_sums(lattice, group_sums, sigma, kind).diagonal()
        # Euclidean data never meets this cap. On other data, one mixture of distant items
        # would come nearer than zero to every item, and be the BMU of all.
        central = mean_squares.argmin(axis=1)
        capped = np.minimum(variances, mean_squares[np.arange(len(lattice)), central])
        offsets = np.where(mass > 0, capped, -np.inf)
        return Mixtures(nodes, sigma, mass, offsets, group_sums, central), mean_squares

    def _weights(self, mixtures: Mixtures, occupied: np.ndarray) -> np.ndarray:
        """``(nodes, occupied)``: the weight in each mixture of an item of each of these nodes."""
        pulls = neighbourhood(
            self.lattice.distances(occupied), mixtures.sigma, self.neighbourhood
        ).T
        return pulls / np.where(mixtures.mass > 0, mixtures.mass, np.inf)[:, None]

    def prototypes(self, mixtures: Mixtures, references: References) -> MixturePrototypes:
        """The mixtures as a codebook, which can measure new items."""
        occupied, groups = np.unique(mixtures.nodes, return_inverse=True)
        # A node with no item in its neighbourhood copies the nearest node that has hits.
        nearest = occupied[self.lattice.distances(occupied).argmin(axis=0)]
        models = np.where(mixtures.mass > 0, np.arange(len(self.lattice)), nearest)
        return MixturePrototypes(
            references,
            groups,
            self._weights(mixtures, occupied)[models],
            mixtures.offsets[models],
            mixtures.group_sums[np.ix_(models, occupied)],
            mixtures.central[models],
        )


def first_nodes(matrix: Dissimilarities, lattice: Lattice) -> np.ndarray:
    """The nearest node of each item, with the lattice laid over the principal axes."""
    chosen = pivots(len(matrix))
    to_pivots = joined(matrix.take_columns(chosen).blocks.gather())[0]
    scaling = ClassicalScaling.of(to_pivots[chosen], lattice.positions.shape[1])
    return nodes_on_axes(scaling.place(to_pivots), lattice)
