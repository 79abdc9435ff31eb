"""The relational self-organizing map."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from graphsom.data.dataset import Block, Dataset, joined
from graphsom.data.dissimilarities import Dissimilarities
from graphsom.engine import one_blas_thread
from graphsom.metrics.matrix import least_by_item, sums_by_group
from graphsom.settings import check_settings, whole_number
from graphsom.space.lattice import Lattice
from graphsom.space.mixtures import MixturePrototypes
from graphsom.space.references import References
from graphsom.space.scaling import ClassicalScaling, nodes_on_axes, pivots
from graphsom.training.epochs import Callback, Checkpoint, State, Steps, checkpoint_at, run_epochs
from graphsom.training.pairwise import Neighbourhood, PairwiseEstimator, references_at
from graphsom.typing import DataLike, FilePath, LabelsLike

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
        checkpoint: FilePath | None = None,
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
            data, source = self._read(X)
            lattice, landmarks, matrix = self._prepare(source)
            saved = checkpoint_at(checkpoint, self, lattice, matrix)
            neighbourhoods = self._neighbourhoods(lattice, self.epochs, LAST_SIGMA)
            mixtures, history = train_mixtures(matrix, neighbourhoods, callback, saved)
            codebook = mixtures.prototypes(references_at(source, landmarks))
            rows = matrix if len(matrix) == len(data) else codebook.prepare(data)
            self.map_ = self._wired(lattice, codebook, rows)
            self.labels_ = np.asarray(codebook.winners(rows))
            self.history_ = history
            self._cluster(rows)
        self.provenance_ = data.provenance()
        return self


class Mixtures:
    """One epoch: the items on ``nodes``, mixed by the neighbourhood ``around``.

    Attributes
    ----------
    offsets, group_sums, central
        Those of `MixturePrototypes`, with a group for every node. A node with no item in its
        neighbourhood has an offset of minus infinity.
    bmus, error
        The nearest mixture of each item, and the items' mean distance to those.
    """

    def __init__(self, matrix: Dataset, nodes: np.ndarray, around: Neighbourhood) -> None:
        self.nodes, self.around, mass = nodes, around, around.mass(nodes)
        share = np.divide(1, mass, out=np.zeros_like(mass), where=mass > 0)
        # Each mixture's Σ α[i] · d(x, i)² for each item x.
        mean_squares = around.sums(matrix, nodes, squared=True)
        mean_squares *= share[:, None]
        self.group_sums = sums_by_group(Block(mean_squares), nodes, len(mass), squared=False)
        variances = 0.5 * share * around.smooth(self.group_sums.T).diagonal()
        # Euclidean data never meets this cap. On other data, one mixture of distant items
        # would come nearer than zero to every item, and be the BMU of all.
        self.central = mean_squares.argmin(axis=1)
        capped = np.minimum(variances, mean_squares[np.arange(len(mass)), self.central])
        self.offsets = np.where(mass > 0, capped, -np.inf)
        self.bmus, squares = least_by_item(mean_squares, self.offsets)
        self.error = float(np.sqrt(squares).mean())

    def prototypes(self, references: References) -> MixturePrototypes:
        """The mixtures as a codebook, which can measure new items."""
        occupied, groups = np.unique(self.nodes, return_inverse=True)
        lattice, mass = self.around.lattice, self.around.mass(self.nodes)
        # A node with no item in its neighbourhood copies the nearest node that has hits.
        nearest = occupied[lattice.distances(occupied).argmin(axis=0)]
        models = np.where(mass > 0, np.arange(len(lattice)), nearest)
        weights = self.around.weights(occupied).T[models] / mass[models, None]
        sums = self.group_sums[np.ix_(models, occupied)]
        offsets, central = self.offsets[models], self.central[models]
        return MixturePrototypes(references, groups, weights, offsets, sums, central)


def train_mixtures(
    matrix: Dissimilarities,
    neighbourhoods: list[Neighbourhood],
    callback: Callback | None,
    checkpoint: Checkpoint | None,
) -> tuple[Mixtures, np.ndarray]:
    """The last mixtures after an epoch with each neighbourhood, and the error after each."""

    def steps(state: State, done: int) -> Steps[Mixtures | None]:
        """The state is the "nodes" whose items make the mixtures. Before any epoch, it is empty."""
        if not done:
            yield state, np.nan, None
            state = {"nodes": first_nodes(matrix, neighbourhoods[0].lattice)}
        for around in neighbourhoods[max(done - 1, 0) :]:
            mixtures = Mixtures(matrix, state["nodes"], around)
            yield state, mixtures.error, mixtures
            state = {"nodes": mixtures.bmus}

    _, history, mixtures = run_epochs(steps, len(neighbourhoods), {}, callback, checkpoint)
    assert mixtures is not None
    return mixtures, history


def first_nodes(matrix: Dissimilarities, lattice: Lattice) -> np.ndarray:
    """The nearest node of each item, with the lattice laid over the principal axes."""
    chosen = pivots(len(matrix))
    to_pivots = joined(matrix.take_columns(chosen).blocks.gather()).values
    scaling = ClassicalScaling.of(to_pivots[chosen], lattice.positions.shape[1])
    return nodes_on_axes(scaling.place(to_pivots), lattice)
