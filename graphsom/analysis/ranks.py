"""Trustworthiness and continuity: how well the lattice preserves the data's neighbourhoods."""

import numpy as np

from graphsom.analysis.inputs import Model, as_map
from graphsom.data.dataset import NO_NODE, Block, Dataset, starts_of
from graphsom.engine import require_memory
from graphsom.errors import InputError
from graphsom.io.reading import read
from graphsom.map.map import Map
from graphsom.settings import RandomState, check, seed_from, whole_number
from graphsom.space import ties
from graphsom.space.prototypes import Prototypes
from graphsom.typing import DataLike

_NEIGHBOURS = 5
_SAMPLE = 1000
_RUN = 32  # This many rows are sorted at a time, which fit in the cache.


def trustworthiness(
    model: Model,
    data: DataLike,
    n_neighbours: int = _NEIGHBOURS,
    *,
    sample: int = _SAMPLE,
    random_state: RandomState = 0,
) -> float:
    """Trustworthiness: whether rows that are neighbours on the lattice are so in the data too.

    It is ``1 − 2 / (n k (2n − 3k − 1)) · Σ max(0, r(i, j) − k)``, and 1 at best. The sum is over
    each row i and its k nearest rows j on the lattice, and r is j's rank by distance from i in the
    data. Rows at the same node tie, so the result is the exact mean over all ways of breaking the
    ties. A row with several best matching units is placed at one of them, drawn at random.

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
    in_data, on_map = _distances(as_map(model), data, sample, random_state)
    return neighbourhood_score(on_map, in_data, n_neighbours)


def continuity(
    model: Model,
    data: DataLike,
    n_neighbours: int = _NEIGHBOURS,
    *,
    sample: int = _SAMPLE,
    random_state: RandomState = 0,
) -> float:
    """Continuity: whether rows that are neighbours in the data are so on the lattice too.

    This is `trustworthiness` with the data and the lattice swapped, and has the same parameters.
    """
    in_data, on_map = _distances(as_map(model), data, sample, random_state)
    return neighbourhood_score(in_data, on_map, n_neighbours)


def default_rank_scores(
    som: Map, data: DataLike, prepared: Dataset, random_state: RandomState
) -> tuple[float, float]:
    """Trustworthiness and continuity, with fewer neighbours for few rows. NaN if undefined."""
    seed = seed_from(random_state)
    try:
        in_data, on_map = _distances(som, data, _SAMPLE, seed, prepared)
        k = min(_NEIGHBOURS, (len(in_data) - 1) // 2)
        return neighbourhood_score(on_map, in_data, k), neighbourhood_score(in_data, on_map, k)
    except InputError:  # There are under three rows, or no distances among them.
        return np.nan, np.nan


def _distances(
    som: Map, data: DataLike, sample: int, seed: RandomState, prepared: Dataset | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The distances among a sample of the rows with a value: in the data, and on the lattice."""
    check("sample", sample, whole_number(3))
    data, random = read(data, som.schema), np.random.default_rng(seed_from(seed))
    prepared = prepared or som.prepare(data)
    rows = np.sort(random.choice(prepared.n_rows, min(sample, prepared.n_rows), replace=False))
    require_memory(100 * len(rows) ** 2, f"ranking {len(rows):,} rows", "pass a smaller sample=")
    owners = np.unique(np.searchsorted(prepared.block_starts, rows, side="right") - 1)
    parts = prepared.blocks.select(owners).map(_bmus, som.codebook, rows, random.random(len(rows)))
    nodes = np.concatenate(parts.gather())
    is_placed = nodes != NO_NODE
    return som.codebook.among(data, rows[is_placed]), _on_lattice(som, nodes[is_placed])


def _on_lattice(som: Map, nodes: np.ndarray) -> np.ndarray:
    used, places = np.unique(nodes, return_inverse=True)
    distances = som.lattice.between(np.repeat(used, len(used)), np.tile(used, len(used)))
    # Equal distances on a hexagonal lattice differ by rounding, and must tie.
    rounded = distances.reshape(len(used), len(used)).round(7).astype(np.float32)
    return rounded.take(places, axis=1).take(places, axis=0)


def _bmus(block: Block, codebook: Prototypes, rows: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """The BMUs of the ``rows`` in this block. Each row's random draw from 0 to 1 breaks a tie."""
    own = (rows >= block.first_row) & (rows < block.first_row + len(block))
    block, draws = block.take(rows[own] - block.first_row), draws[own]
    nodes = codebook.nearest(block)[0]
    for some, distances in ties.distance_tables(block, codebook, np.flatnonzero(nodes != NO_NODE)):
        nearest = ties.nearest_nodes(distances)
        is_tied = np.count_nonzero(nearest, axis=1) > 1
        some, counts = some[is_tied], nearest[is_tied].cumsum(axis=1)
        nodes[some] = (counts > draws[some, None] * counts[:, -1:]).argmax(axis=1)
    return nodes


def neighbourhood_score(choosing: np.ndarray, ranking: np.ndarray, k: int) -> float:
    """The formula of `trustworthiness`, for two square matrices of distances among the same rows.

    Each row's k nearest by ``choosing`` are ranked by ``ranking``. Both diagonals are overwritten
    with NaN, which sorts last, so that no row is its own neighbour.
    """
    check("n_neighbours", k, whole_number(1))
    if 2 * k >= (n := len(choosing)):
        raise InputError(f"n_neighbours must be under half of the {n} rows, and is {k}")
    choosing.flat[:: n + 1] = ranking.flat[:: n + 1] = np.nan
    runs = [slice(at, at + _RUN) for at in range(0, n, _RUN)]
    kth = np.concatenate([np.partition(choosing[run], k - 1)[:, [k - 1]] for run in runs])
    rows, others = np.divmod(np.flatnonzero(choosing <= kth), n)
    # Those that tie with the k-th share the places that the nearer ones leave.
    is_nearer = choosing[rows, others] < kth[rows, 0]
    n_nearer, counts = np.bincount(rows, is_nearer), np.bincount(rows)
    chances = np.where(is_nearer, 1, ((k - n_nearer) / (counts - n_nearer))[rows])

    values, starts = ranking[rows, others], starts_of(counts).tolist()
    before, last = np.empty((2, len(values)), np.int64)
    for at, in_order in enumerate(row for run in runs for row in np.sort(ranking[run])):
        own = slice(starts[at], starts[at + 1])
        before[own] = in_order.searchsorted(values[own], "left")
        last[own] = in_order.searchsorted(values[own], "right")
    excess = (_up_to(last - k) - _up_to(before - k)) / (last - before)
    return 1 - float(chances @ excess) / (n * k * (2 * n - 3 * k - 1) / 2)


def _up_to(last: np.ndarray) -> np.ndarray:
    """The sum of the whole numbers from 1 to ``last``."""
    return np.maximum(last, 0) * (last + 1) / 2
