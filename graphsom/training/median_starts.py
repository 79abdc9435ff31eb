"""The initial medians of a map: given, random, relational, initGraph's or vectorial."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize

from graphsom.data.dissimilarities import Dissimilarities
from graphsom.engine import require_memory
from graphsom.errors import InputError
from graphsom.metrics import vectors as metrics
from graphsom.metrics.matrix import distant_items
from graphsom.space.lattice import RADIUS_SLACK, Lattice
from graphsom.space.scaling import ClassicalScaling, lay_out, pivots
from graphsom.training.epochs import Checkpoint
from graphsom.training.median_choice import cheapest_distinct
from graphsom.training.median_epochs import Job
from graphsom.training.pairwise import Neighbourhood
from graphsom.training.relational_som import train_mixtures
from graphsom.training.som import SOM

if TYPE_CHECKING:
    import igraph

# A layout thinner than this share of its length is a line, and its width is not stretched.
_FLAT = 0.02
# The settings of Fiannaca et al., whose widths are for a lattice of side 20.
_DIMENSIONS = 50
_LEARNING_RATE = (0.75, 0.15)
_FIRST_SIGMA_SHARE = 4 / 20
_SAMMON_STEPS = 60


def given_medians(init: str | ArrayLike, weights: np.ndarray, lattice: Lattice) -> np.ndarray:
    """The user's own choice of an item for each node, numbered among the items with a weight."""
    medians, n_items = np.asarray(init), len(weights)
    fits = medians.dtype.kind in "iu" and medians.shape in ((len(lattice),), lattice.shape)
    if not fits or medians.min() < 0 or medians.max() >= n_items:
        raise InputError(
            f"init must be a name, or for each of the {len(lattice):,} nodes the position of "
            f"an item, from 0 to {n_items - 1:,}"
        )
    if len(absent := medians[weights[medians] == 0]):
        raise InputError(f"init has item {absent[0]}, whose weight of 0 leaves it out of the fit")
    return np.searchsorted(np.flatnonzero(weights), medians.ravel())


def sample_medians(n_items: int, n_nodes: int, seed: int) -> np.ndarray:
    """Random items, which repeat only when all are taken."""
    return np.resize(np.random.default_rng(seed).permutation(n_items), n_nodes)


def relational_medians(
    job: Job, schedule: list[Neighbourhood], checkpoint: Checkpoint | None
) -> np.ndarray:
    """Different items for the nodes of a relational map, by a median step from its BMUs."""
    bmus = train_mixtures(job.matrix, schedule, None, checkpoint)[0].bmus
    # Always a Gaussian, whose tails tell an empty node which items lie around it.
    around = Neighbourhood(job.lattice, schedule[-1].sigma)
    costs, mass = around.sums(job.matrix, bmus, squared=False), around.mass(bmus)
    # Even an empty node is about to hold one item.
    costs /= np.where(mass > 0, np.minimum(mass, 1), 1)[:, None]
    # An item that is no median is at least its gap from one. Without this credit the spare
    # nodes crowd into dense clusters and split them, while outlying items keep their errors.
    costs += job.duplicates.gaps.max() - job.duplicates.gaps
    return cheapest_distinct(costs, job.duplicates.copies)


def graph_medians(
    matrix: Dissimilarities, positions: np.ndarray, lattice: Lattice, k: int, seed: int
) -> tuple[np.ndarray, igraph.Graph]:
    """initGraph (Fiannaca, Rizzo, Urso and Gaglio): its items among random ones, and its layout.

    The most distant items are laid out in the plane, and the layout is stretched over the map.
    The layout is returned as a complete graph.

    ``positions`` are those of the matrix's items in the training data.
    """
    import igraph

    items = distant_items(matrix, k)
    wanted = matrix.cells(items, items)
    layout = lay_out(wanted)
    nodes = nodes_under(layout, lattice)
    graph = igraph.Graph.Full(len(items))
    first, second = np.triu_indices(len(items), 1)
    graph.vs["x"], graph.vs["y"] = layout.T.tolist()
    graph.vs["name"] = [str(name) for name in matrix.ids[items]]
    graph.vs["item"], graph.vs["node"] = positions[items].tolist(), nodes.tolist()
    graph.es["dissimilarity"] = wanted[first, second].tolist()
    graph.es["length"] = np.hypot(*(layout[first] - layout[second]).T).tolist()
    return seed_map(sample_medians(len(matrix), len(lattice), seed), items, nodes, lattice), graph


def nodes_under(layout: np.ndarray, lattice: Lattice) -> np.ndarray:
    """The node under each point when the layout is stretched over the longest sides.

    A point whose node is taken gets the nearest free one, or -1 if there is none.
    """
    positions = lattice.positions
    extents, sizes = np.ptp(positions, axis=0), np.ptp(layout, axis=0)
    shares = np.full((len(layout), len(extents)), 0.5)
    for axis, side in enumerate(np.argsort(-extents, kind="stable")[:2]):
        if sizes[axis] > _FLAT * sizes.max():
            shares[:, side] = (layout[:, axis] - layout[:, axis].min()) / sizes[axis]
    spots = positions.min(axis=0) + shares.round(6) * extents
    nodes = np.full(len(layout), -1)
    for point, spot in enumerate(spots[: len(lattice)]):
        squares = np.square(positions - spot).sum(axis=1)
        squares[nodes[:point]] = np.inf
        nodes[point] = squares.argmin()
    return nodes


def seed_map(
    medians: np.ndarray, items: np.ndarray, nodes: np.ndarray, lattice: Lattice
) -> np.ndarray:
    """Put each item on its node and that node's neighbours. The other nodes keep ``medians``."""
    items, nodes = items[nodes >= 0], nodes[nodes >= 0]
    distances = lattice.distances(nodes)
    return np.where(
        distances.min(axis=0) <= 1 + RADIUS_SLACK, items[distances.argmin(axis=0)], medians
    )


def vectorial_medians(matrix: Dissimilarities, span: float, som: SOM) -> np.ndarray:
    """The item nearest to each prototype of ``som``, trained online on a Sammon mapping.

    ``som`` gives the lattice, whose longest way across is ``span``, and the seed.
    """
    job = f"the Sammon mapping of {len(matrix):,} items"
    require_memory(56 * len(matrix) ** 2, job, "choose another initialization")
    points = sammon(matrix.to_numpy(), _DIMENSIONS)
    som.set_params(
        init="sample",
        sigma=(max(_FIRST_SIGMA_SHARE * span, 1), 1),
        learning_rate=_LEARNING_RATE,
        schedule="exponential",
    )
    nearest, _ = metrics.nearest(som.fit(points).map_.prototypes, points, "euclidean", False)
    return nearest.astype(np.int64)


def sammon(matrix: np.ndarray, dimensions: int) -> np.ndarray:
    """Points whose distances e make Sammon's stress, ``Σ (d − e)² / d / Σ d``, small.

    The search starts from classical scaling. The unit of length is the largest dissimilarity,
    and pairs at zero are left out.
    """
    # Rounded, or the matrix's scale would steer the search.
    wanted = (matrix / np.float64(matrix.max() or 1)).astype(np.float32).astype(np.float64)
    chosen = pivots(len(wanted))
    scaling = ClassicalScaling.of(wanted[np.ix_(chosen, chosen)], dimensions)
    start = scaling.place(wanted[:, chosen]) * scaling.unit
    weights = np.divide(1, wanted, out=np.zeros_like(wanted), where=wanted > 0)
    stress = partial(_stress, wanted=wanted, weights=weights)
    options = {"maxiter": _SAMMON_STEPS}
    found = minimize(stress, start.ravel(), method="L-BFGS-B", jac=True, options=options)
    return found.x.reshape(start.shape)


def _stress(flat: np.ndarray, wanted: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """The stress, without its constant divisor, and its gradient."""
    points = flat.reshape(len(wanted), -1)
    norms = np.square(points).sum(axis=1)
    lengths = points @ (-2 * points.T)
    lengths += norms
    lengths += norms[:, None]
    np.sqrt(np.maximum(lengths, 1e-18, out=lengths), out=lengths)
    misfits = lengths - wanted
    pulls = misfits * weights
    stress = np.vdot(pulls, misfits) / 2
    pulls /= lengths
    return float(stress), 2 * (pulls.sum(axis=1)[:, None] * points - pulls @ points).ravel()
