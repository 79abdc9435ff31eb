"""Whether neighbours on the lattice are neighbours in the data, and the other way round."""

from typing import NamedTuple

import numpy as np

from graphsom.analysis.inputs import Model, as_map
from graphsom.data.dataset import NO_NODE, Block, Dataset
from graphsom.engine import require_memory
from graphsom.errors import InputError
from graphsom.io.reading import read
from graphsom.map.map import Map
from graphsom.settings import RandomState, check, seed_from, whole_number
from graphsom.space import ties
from graphsom.space.prototypes import Prototypes

_NEIGHBOURS = 5
_SAMPLE = 1000


class RankScores(NamedTuple):
    """The two measures, which share nearly all their work."""

    trustworthiness: float
    continuity: float


def trustworthiness(
    model: Model,
    data: object,
    n_neighbours: int = _NEIGHBOURS,
    *,
    sample: int = _SAMPLE,
    random_state: RandomState = 0,
) -> float:
    """How far the rows that lie together on the lattice are near in the data: 1 at best.

    ``1 − 2 / (n k (2n − 3k − 1)) · Σ max(0, r(i, j) − k)``, summed over each row i and its k
    nearest rows j on the lattice, where r is j's rank by distance from i in the data. Rows at
    one node tie, so this is the exact mean over all ways of breaking the ties. A row with
    several nearest nodes lies at one of them, drawn at random.

    Parameters
    ----------
    n_neighbours
        k, which must be under half the number of rows.
    sample
        The most rows to use. They are drawn with the seed ``random_state``.

    References
    ----------
    J. Venna and S. Kaski, "Neighborhood preservation in nonlinear projection methods", ICANN, 2001.
    """
    return _scores(as_map(model), data, n_neighbours, sample, random_state).trustworthiness


def continuity(
    model: Model,
    data: object,
    n_neighbours: int = _NEIGHBOURS,
    *,
    sample: int = _SAMPLE,
    random_state: RandomState = 0,
) -> float:
    """How far the rows that are near in the data lie together on the lattice: 1 at best.

    This is `trustworthiness`, with the same parameters, and the data and lattice changing places.
    """
    return _scores(as_map(model), data, n_neighbours, sample, random_state).continuity


def default_rank_scores(
    som: Map, data: object, prepared: Dataset, random_state: RandomState
) -> RankScores:
    """Both measures, with as many neighbours as few rows allow. NaN if the data allows none."""
    rows, nodes = _sampled_rows(som, prepared, _SAMPLE, random_state)
    try:
        in_data = som.codebook.among(data, rows)
    except InputError:
        return RankScores(np.nan, np.nan)
    if len(rows) < 3:
        return RankScores(np.nan, np.nan)
    k = min(_NEIGHBOURS, (len(rows) - 1) // 2)
    return rank_scores(in_data, _on_lattice(som, nodes), k)


def rank_scores(in_data: np.ndarray, on_map: np.ndarray, k: int) -> RankScores:
    """Both measures, from two square matrices of distances among the same rows."""
    near_in_data, excess_in_data = _expected_ranks(in_data, k)
    near_on_map, excess_on_map = _expected_ranks(on_map, k)
    n = len(in_data)
    worst = n * k * (2 * n - 3 * k - 1) / 2
    return RankScores(
        1 - float(np.vdot(near_on_map, excess_in_data)) / worst,
        1 - float(np.vdot(near_in_data, excess_on_map)) / worst,
    )


def _scores(som: Map, data: object, k: int, sample: int, random_state: RandomState) -> RankScores:
    data = read(data, som.schema)
    prepared = som.prepare(data)
    check("sample", sample, whole_number(3))
    check("n_neighbours", k, whole_number(1))
    rows, nodes = _sampled_rows(som, prepared, sample, random_state)
    if 2 * k >= len(rows):
        raise InputError(f"n_neighbours must be under half of the {len(rows)} rows, and is {k}")
    require_memory(100 * len(rows) ** 2, f"ranking {len(rows):,} rows", "pass a smaller sample=")
    return rank_scores(som.codebook.among(data, rows), _on_lattice(som, nodes), k)


def _sampled_rows(
    som: Map, data: Dataset, sample: int, random_state: RandomState
) -> tuple[np.ndarray, np.ndarray]:
    """Some rows at random, less those that have no value, and their nodes."""
    generator = np.random.default_rng(seed_from(random_state))
    rows = np.sort(generator.choice(data.n_rows, min(sample, data.n_rows), replace=False))
    owners = np.unique(np.searchsorted(data.block_starts, rows, side="right") - 1)
    parts = data.blocks.select(owners).map(
        _winners, som.codebook, rows, generator.random(len(rows))
    )
    nodes = np.concatenate(parts.gather())
    return rows[nodes != NO_NODE], nodes[nodes != NO_NODE]


def _on_lattice(som: Map, nodes: np.ndarray) -> np.ndarray:
    distances = som.lattice.between(np.repeat(nodes, len(nodes)), np.tile(nodes, len(nodes)))
    # Equal distances on a hexagonal lattice differ by rounding, and must tie.
    return distances.reshape(len(nodes), -1).round(7)


def _winners(block: Block, codebook: Prototypes, rows: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """The nodes of those ``rows`` that the block has. Each one's draw, under 1, decides a tie."""
    own = (rows >= block.first_row) & (rows < block.first_row + len(block))
    block, draws = block.take(rows[own] - block.first_row), draws[own]
    nodes = codebook.nearest(block)[0]
    for some, distances in ties.distance_tables(block, codebook, np.flatnonzero(nodes != NO_NODE)):
        counts = ties.nearest_nodes(distances).cumsum(axis=1)
        nodes[some] = (counts > draws[some, None] * counts[:, -1:]).argmax(axis=1)
    return nodes


def _expected_ranks(distances: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """For each row and each other, the chance of a rank up to k, and the mean rank beyond k."""
    from scipy.stats import rankdata  # Slow to import, and a report does without it.

    others = distances[~np.eye(len(distances), dtype=bool)].reshape(len(distances), -1)
    before, last = rankdata(others, "min", axis=1) - 1, rankdata(others, "max", axis=1)
    tied = last - before
    return np.clip((k - before) / tied, 0, 1), (_up_to(last - k) - _up_to(before - k)) / tied


def _up_to(last: np.ndarray) -> np.ndarray:
    """The sum of the whole numbers from 1 to ``last``."""
    return np.maximum(last, 0) * (last + 1) / 2
