"""The batch epochs of a relational map (Hammer and Hasenfuss), kept stable on any matrix."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from graphsom.data.dissimilarities import Dissimilarities
from graphsom.space.lattice import Lattice
from graphsom.space.mixtures import MixturePrototypes, least_by_item, sums_by_group
from graphsom.space.references import References
from graphsom.training.checkpoint import State
from graphsom.training.neighbourhood import kernel
from graphsom.training.pairwise.scaling import first_nodes
from graphsom.training.pairwise.sums import neighbourhood_mass, neighbourhood_sums, node_sums

# A step that is no longer than this, of positions about 1 long, is rounding.
_LEAST_STEP = 1e-9


class Mixtures(NamedTuple):
    """The prototypes of one epoch: the items of ``nodes``, mixed at the width ``sigma``.

    A node whose neighbourhood won no item has a ``mass`` of zero and an offset of minus infinity.
    The last three fields are those of `MixturePrototypes`, with a group for every node.
    """

    nodes: np.ndarray
    sigma: float
    mass: np.ndarray
    offsets: np.ndarray
    group_sums: np.ndarray
    central: np.ndarray


class Tally(NamedTuple):
    """The state that the next epoch starts from, and the present prototypes."""

    following: State
    mixtures: Mixtures | None


@dataclass(frozen=True)
class RelationalTraining:
    """The state is the "nodes" whose items make the mixtures, and what `_spread` remembers."""

    matrix: Dissimilarities
    lattice: Lattice
    sigmas: np.ndarray
    neighbourhood: str

    def __len__(self) -> int:
        return len(self.sigmas)

    def measure(self, state: State, done: int) -> tuple[float, Tally]:
        if not done:
            start = {"nodes": first_nodes(self.matrix, self.lattice), "spread": np.zeros(())}
            return np.nan, Tally(start, None)
        nodes = state["nodes"]
        sums = node_sums(self.matrix, nodes, len(self.lattice), squared=True)
        following = self._spread(state, sums)
        mixtures, mean_squares = self._mixtures(nodes, sums, self.sigmas[done - 1])
        del sums  # Among the largest arrays of a fit, and the damping needs room for another.
        winners, squares = least_by_item(mean_squares, mixtures.offsets)
        if spread := float(following["spread"]):
            winners = self._winners_with_spread(mixtures, mean_squares, spread)
        return float(np.sqrt(squares).mean()), Tally(following | {"nodes": winners}, mixtures)

    def update(self, state: State, tally: Tally, epoch: int) -> State:
        return tally.following

    def _mixtures(
        self, nodes: np.ndarray, sums: np.ndarray, sigma: float
    ) -> tuple[Mixtures, np.ndarray]:
        """The mixtures, and as ``(nodes, items)`` each one's ``Σ α[i] · d(x, i)²`` for each x."""
        lattice, kind = self.lattice, self.neighbourhood
        mass = neighbourhood_mass(lattice, nodes, sigma, kind)
        share = np.divide(1, mass, out=np.zeros_like(mass), where=mass > 0)
        mean_squares = neighbourhood_sums(lattice, sums, sigma, kind)
        mean_squares *= share[:, None]
        group_sums = sums_by_group(mean_squares, nodes, len(lattice))
        variances = 0.5 * share * neighbourhood_sums(lattice, group_sums, sigma, kind).diagonal()
        # Euclidean data never meets this cap. On other data, one mixture of far-flung items
        # would come nearer than zero to everything, and take all.
        central = mean_squares.argmin(axis=1)
        capped = np.minimum(variances, mean_squares[np.arange(len(lattice)), central])
        offsets = np.where(mass > 0, capped, -np.inf)
        return Mixtures(nodes, sigma, mass, offsets, group_sums, central), mean_squares

    def _spread(self, state: State, sums: np.ndarray) -> State:
        """How much to add to every squared dissimilarity so that the items stop swinging.

        With Q the squared matrix, ``v'Qv ≤ 0`` for every v that sums to zero if and only if
        the data is Euclidean. The spread is the least that makes this true of each step so far
        that the items took across the lattice. Their "places" there are such a v, and the
        "image" is ``Qv``.
        """
        nodes, positions = state["nodes"], self.lattice.positions
        positions = positions - positions[nodes].mean(axis=0)
        places, image = positions[nodes], sums @ positions
        spread = state["spread"]
        if "places" in state:
            step = places - state["places"]
            if (length := np.vdot(step, step)) > _LEAST_STEP:
                spread = np.maximum(spread, np.vdot(step, image - state["image"]) / length)
        return {"spread": spread, "places": places, "image": image}

    def _winners_with_spread(
        self, mixtures: Mixtures, mean_squares: np.ndarray, spread: float
    ) -> np.ndarray:
        """The winners if ``spread`` were added to the squares off the diagonal."""
        occupied, groups = np.unique(mixtures.nodes, return_inverse=True)
        weights = self._weights(mixtures, occupied)
        self_products = np.square(weights) @ np.bincount(groups)
        shifted = (spread * (1 - weights)).take(groups, axis=1)
        shifted += mean_squares
        return least_by_item(shifted, mixtures.offsets + spread / 2 * (1 - self_products))[0]

    def _weights(self, mixtures: Mixtures, occupied: np.ndarray) -> np.ndarray:
        """``(nodes, occupied)``: the weight in each mixture of an item of each of these nodes."""
        pulls = kernel(self.lattice.distances(occupied), mixtures.sigma, self.neighbourhood).T
        return pulls / np.where(mixtures.mass > 0, mixtures.mass, np.inf)[:, None]

    def prototypes(self, mixtures: Mixtures, references: References) -> MixturePrototypes:
        """The mixtures as a codebook, which can measure new items."""
        occupied, groups = np.unique(mixtures.nodes, return_inverse=True)
        # A node whose neighbourhood won no item copies the nearest node that won any.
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
