"""Novelty scores: how much it costs a sequence to follow the edges that a map has learned."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphsom.data.dataset import Block
from graphsom.engine import Partitions
from graphsom.map.encoding import Encoder, encode_block, sequence_means
from graphsom.space.vectors import VectorPrototypes
from graphsom.topologies.wiring import Links

# These were chosen on utterances of spoken digits and Japanese vowels, and on two plants' logs.
# The cost, in squared steps, of an edge that is e times as rare as its node's commonest move:
_PENALTY = 0.3
# Within so many steps of a prototype a frame is familiar, and its distance counts only this much:
_REACH, _WITHIN_REACH = 2.0, 0.02
# As the edges' predictability rises between these two, the weight of the order rises from 0 to 1.
_PREDICTABILITY_RANGE = 0.4, 0.5


@dataclass(frozen=True)
class Scores:
    """The novelty of the frames of one block, and where each of its sequences starts."""

    frames: np.ndarray
    starts: np.ndarray

    def means(self) -> np.ndarray:
        """The mean of each sequence."""
        return sequence_means(self.frames, self.starts)


class NoveltyScorer:
    """What a worker needs of a map in order to score novelty.

    Attributes
    ----------
    squared_step
        The mean squared length of a move from one node to another: the unit of all scores.
    penalties
        The cost of the edge from each node to each, in that unit.
    order_weight
        From 0 to 1, how much a small departure from the edges counts.
    usual_step
        The median length of a move, in steps. A few long jumps do not raise it.
    """

    def __init__(self, codebook: VectorPrototypes, edges: Links) -> None:
        moves = np.maximum(edges.counts, 1) * edges.is_move
        unit = float(moves @ edges.lengths**2 / max(moves.sum(), 1))
        # Without a move, the spread of the prototypes is the only unit that the map has.
        self.squared_step = unit or float(np.mean(codebook.pairwise(np.arange(1)) ** 2)) or 1.0
        penalties = _PENALTY * _log_rarity(edges, moves, len(codebook))
        self.encoder = Encoder.of(codebook, edges, penalties * self.squared_step)
        self.penalties = edges.matrix(penalties)
        self.order_weight = float(np.interp(_predictability(edges), _PREDICTABILITY_RANGE, (0, 1)))
        usual = np.quantile(edges.lengths, 0.5, weights=moves + 1e-9, method="inverted_cdf")
        self.usual_step = float(usual / self.squared_step**0.5)


def _predictability(edges: Links) -> float:
    """The share of a node's entropy that the node before explains, by leave-one-out estimates.

    It is low if the order is noise, or if there was too little data to see most edges twice.
    """
    seen = edges.counts > 0
    sources, targets, counts = edges.sources[seen], edges.targets[seen], edges.counts[seen]
    if len(np.unique(targets)) < 2:
        return 1.0  # The edges were not learned, so they are meant as they are.
    alone = (np.bincount(targets, counts) / counts.sum())[targets]
    # Witten and Bell's estimate: the more ways out of a node, the likelier a new one.
    ways, steps = np.bincount(sources)[sources], np.bincount(sources, counts)[sources]
    given = (counts - 1 + ways * alone) / (steps - 1 + ways)
    return float(1 - counts @ np.log(given) / (counts @ np.log(alone)))


def _log_rarity(edges: Links, moves: np.ndarray, n_nodes: int) -> np.ndarray:
    """The logarithm of how much rarer each edge is than the commonest move out of its node.

    With a ratio of counts, an edge that was seen once stays costly however much data there is.
    Self-loops are left out of the comparison, or every move of a slow signal would be rare.
    """
    commonest = np.ones(n_nodes, np.int64)
    np.maximum.at(commonest, edges.sources, moves)
    # To stay at a node that no data ever visited is as rare as anything can be.
    visits = np.bincount(np.append(edges.sources, edges.targets), np.tile(edges.counts, 2))
    commonest[visits == 0] = max(edges.counts.max(), 1)
    return np.log(np.maximum(commonest[edges.sources] / np.maximum(edges.counts, 1), 1))


def score_block(block: Block, scorer: NoveltyScorer) -> Scores:
    """The novelty of each frame of a prepared block of sequences."""
    path = encode_block(block, scorer.encoder)
    nearest = np.square(scorer.encoder.codebook.nearest(block)[1])
    detour = np.maximum(path.costs - nearest, 0) / scorer.squared_step
    distance = nearest / scorer.squared_step
    penalties = scorer.penalties[np.roll(path.nodes, 1), path.nodes]
    penalties[path.starts[:-1]] = 0
    remoteness = _WITHIN_REACH * distance + _beyond(distance, _REACH)
    # Even where the edges predict little, a jump counts if it is far longer than a usual step.
    jump = _beyond(detour, _REACH * (scorer.usual_step + np.sqrt(distance)))
    disorder = scorer.order_weight * (detour + penalties) + (1 - scorer.order_weight) * jump
    return Scores(remoteness + disorder, path.starts)


def _beyond(squares: np.ndarray, reach: float | np.ndarray) -> np.ndarray:
    return np.square(np.maximum(np.sqrt(squares) - reach, 0))


@dataclass(frozen=True, eq=False, repr=False)
class Novelty:
    """The scores of a map or a detector. For lazy data, each is computed when first read.

    Attributes
    ----------
    blocks
        The scores by partition, for data whose scores would not fit in memory together.
    """

    blocks: Partitions[Scores]

    @cached_property
    def frames(self) -> list[np.ndarray]:
        """An array for each sequence, with each frame's score. On a map, an empty one has NaN."""
        blocks = self.blocks.gather()
        return [each for block in blocks for each in np.split(block.frames, block.starts[1:-1])]

    @cached_property
    def sequences(self) -> np.ndarray:
        """The score of each sequence: the mean of its frames."""
        return np.concatenate(self.blocks.map(Scores.means).gather())
