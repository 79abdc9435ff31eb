"""The medians that a map starts from. The vectorial start and initGraph's steps stand apart."""

from __future__ import annotations

from typing import Any

import igraph
import numpy as np

from graphsom.data.dissimilarities import Dissimilarities
from graphsom.errors import InputError
from graphsom.space.lattice import Lattice
from graphsom.training.checkpoint import Checkpoint
from graphsom.training.epochs import run_epochs
from graphsom.training.pairwise import init_graph
from graphsom.training.pairwise.choice import cheapest_distinct
from graphsom.training.pairwise.relational import RelationalTraining
from graphsom.training.pairwise.sums import neighbourhood_mass, neighbourhood_sums, node_sums
from graphsom.training.pairwise.survey import survey
from graphsom.training.settings import whole_number

# The layout takes time in the cube of this.
_MOST_DISTANT_PAIRS = 200


def given_medians(init: Any, n_items: int, lattice: Lattice) -> np.ndarray:
    """The user's own choice of an item for each node."""
    medians = np.asarray(init)
    fits = medians.dtype.kind in "iu" and medians.shape in ((len(lattice),), lattice.shape)
    if not fits or medians.min() < 0 or medians.max() >= n_items:
        raise InputError(
            f"init must be a name, or for each of the {len(lattice):,} nodes the position of "
            f"an item, from 0 to {n_items - 1:,}"
        )
    return medians.ravel().astype(np.int64)


def sample_medians(n_items: int, n_nodes: int, seed: int) -> np.ndarray:
    """Random items, which repeat only when all are taken."""
    return np.resize(np.random.default_rng(seed).permutation(n_items), n_nodes)


def relational_medians(ordering: RelationalTraining, checkpoint: Checkpoint | None) -> np.ndarray:
    """Different items for the nodes of a relational map, by a median step from its winners."""
    matrix, lattice, sigma = ordering.matrix, ordering.lattice, ordering.sigmas[-1]
    nodes = run_epochs(ordering, {}, None, checkpoint).tally.following["nodes"]
    # Always a Gaussian, whose tails tell an empty node which items lie around it.
    sums = node_sums(matrix, nodes, len(lattice), squared=False)
    costs = neighbourhood_sums(lattice, sums, sigma, "gaussian")
    mass = neighbourhood_mass(lattice, nodes, sigma, "gaussian")
    # Even an empty node is about to hold one item.
    costs /= np.where(mass > 0, np.minimum(mass, 1), 1)[:, None]
    # An item that is no median is at least its gap from one. Without this credit the spare
    # nodes crowd into dense clusters and split them, while outlying items keep their errors.
    found = survey(matrix)
    costs += found.gaps.max() - found.gaps
    return cheapest_distinct(costs, found.copies)


def graph_medians(
    matrix: Dissimilarities, positions: np.ndarray, lattice: Lattice, k: Any, seed: int
) -> tuple[np.ndarray, igraph.Graph]:
    """initGraph's items among random ones, and its layout.

    ``positions`` are those of the matrix's items in the training data.
    """
    if whole_number("k", k, 1) > _MOST_DISTANT_PAIRS:
        raise InputError(f"k is {k}, and the limit is {_MOST_DISTANT_PAIRS}")
    items = init_graph.distant_items(matrix, int(k))
    wanted = matrix.cells(items, items)
    layout = init_graph.lay_out(wanted)
    nodes = init_graph.nodes_under(layout, lattice)
    others = sample_medians(len(matrix), len(lattice), seed)
    graph = init_graph.as_graph(
        wanted,
        layout,
        name=[str(name) for name in matrix.ids[items]],
        item=positions[items].tolist(),
        node=nodes.tolist(),
    )
    return init_graph.seed_map(others, items, nodes, lattice), graph
