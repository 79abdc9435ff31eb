"""Drift between two periods, with a block permutation test of whether it could be chance."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack
from scipy.special import stdtr

from graphsom.analysis.inputs import Model, as_map, node_index
from graphsom.data.dataset import NO_NODE, Block, Matrix, dense
from graphsom.engine import add
from graphsom.errors import InputError
from graphsom.map.map import Map
from graphsom.space.lattice import node_blocks
from graphsom.space.prototypes import Prototypes
from graphsom.typing import DataLike

# Each period is cut into this many stretches. Shorter ones would depend more on their neighbours.
_STRETCHES = 7
_FEWEST_ROWS = 5 * _STRETCHES
_SIGNIFICANCE_LEVEL = 0.02


@dataclass(frozen=True, eq=False)
class Drift:
    """The result of `drift`.

    Attributes
    ----------
    node_distance, edge_distance
        The total variation distance between the two periods' hit histograms, and between their
        counts of steps along edges. That is the share of the rows or steps, from 0 to 1, that
        would have to move to make them equal. Without sequences, the second is NaN.
    usual_node_distance, usual_edge_distance
        The same between two halves of one period, on average.
    p_value
        The probability of a difference this large if there were no drift.
    significant
        Whether that is at most 0.02.
    nodes, edges
        Each one's share ``before`` and ``after``, and its ``change``, the greatest first.
    columns
        Each column's mean ``before`` and ``after``; the ``shift`` between them, in standard
        deviations of the first period; and the ``spread_ratio`` of the second's deviation to
        that. The first column has changed most, relative to its variation between stretches. The
        table is empty for a map of items. A column under the logarithm has its geometric mean.
    """

    node_distance: float
    usual_node_distance: float
    edge_distance: float
    usual_edge_distance: float
    p_value: float
    significant: bool
    nodes: pd.DataFrame
    edges: pd.DataFrame
    columns: pd.DataFrame

    def __repr__(self) -> str:
        verdict = "beyond chance" if self.significant else "within chance"
        # Rows that drift off the map keep their best matching unit, so only the columns show it.
        named = self.significant and len(self.columns)
        chief = f"; {self.columns.index[0]} has changed most" if named else ""
        return (
            f"<Drift {verdict} (p = {self.p_value:.2g}): {self.node_distance:.0%} of the rows have "
            f"moved to other nodes, and {self.usual_node_distance:.0%} do within a period{chief}>"
        )


def drift(model: Model, before: DataLike, after: DataLike) -> Drift:
    """Test whether the data has drifted between two periods, by a block permutation test.

    Each period is cut into seven stretches of one length, and the fourteen stretches are split into
    two halves in every possible way. The drift is significant if few of those splits differ as much
    as the true one: in their hit histograms, in their steps between nodes, or in the mean or spread
    of any one column. Whole stretches are permuted, so autocorrelation causes no false alarms.
    It is also significant if a column's mean in one seventh lies far outside the earlier rows.

    Parameters
    ----------
    before, after
        Data in any form that the map takes, with at least 35 rows each. A period should be long
        enough that each seventh of it shows the system's usual variety.

    Returns
    -------
    Drift

    Examples
    --------
    >>> rows = np.random.default_rng(0).normal(size=(2000, 2))
    >>> som = Map.from_prototypes(rows[:9].reshape(3, 3, 2))
    >>> found = drift(som, rows[:1000], rows[1000:] + [0, 1])
    >>> found.significant, found.columns.index[0]
    (True, 'x1')
    """
    som = as_map(model)
    periods = som.prepare(before), som.prepare(after)
    if (n_rows := min(period.n_rows for period in periods)) < _FEWEST_ROWS:
        raise InputError(f"a period has {n_rows} rows, and drift needs {_FEWEST_ROWS} in each")
    passes = [each.blocks.map(_tally, som.codebook, each.n_rows, n_rows) for each in periods]
    nodes, steps, powers = zip(*(each.reduce(add) for each in passes), strict=True)
    nodes, steps, powers = np.vstack(nodes), vstack(steps, format="coo"), np.hstack(powers)
    pairs, numbers = np.unique(steps.col, return_inverse=True)
    steps = csr_array((steps.data, (steps.row, numbers)), (4 * _STRETCHES, len(pairs))).toarray()
    if not nodes[::2].sum(axis=1).all():
        raise InputError("a seventh of a period has no values; leave out its long gaps")

    statistics = [_share_statistics(counts[::2]) for counts in (nodes, steps) if counts.size]
    if powers.size:
        statistics.append(_column_statistics(_standardized_moments(powers)))
    # Each permutation is ranked by every statistic, and its best rank counts.
    ranks = np.min([_ranks(each) for each in statistics], axis=0)
    # No permutation can show a change in only a few stretches, however large it is.
    excursion = 2 * stdtr(_STRETCHES - 1, -_excursions(powers).max(initial=0))
    n_tests = _STRETCHES * max(powers.shape[2], 1)
    p_value = float(min(np.mean(ranks <= ranks[0]), excursion * n_tests))
    edges = pd.MultiIndex.from_arrays(np.divmod(pairs, len(som)), names=["source", "target"])
    return Drift(
        *_distances(nodes),
        *_distances(steps),
        p_value,
        p_value <= _SIGNIFICANCE_LEVEL,
        _changes(nodes, node_index(len(som))),
        _changes(steps, edges),
        _column_changes(som, powers),
    )


def _tally(block: Block, codebook: Prototypes, n_rows: int, n_shorter: int) -> tuple[Matrix, ...]:
    """By stretch: the counts of nodes and of steps, and each column's count, sum and squares.

    Each seventh of a period has two rows: for its stretch, and for the rest of it. Stretches must
    be equally long in both periods, as a shorter one has less variance for that reason alone.
    """
    nodes, size = codebook.nearest(block)[0].astype(np.int64), len(codebook)
    sevenths, within = np.divmod((block.first_row + np.arange(len(block))) * _STRETCHES, n_rows)
    stretches, count = 2 * sevenths + (within >= n_shorter), 2 * _STRETCHES
    placed = nodes != NO_NODE
    counts = np.bincount((stretches * size + nodes)[placed], minlength=count * size)
    is_step = np.zeros(len(block), bool)
    if block.starts is not None:
        is_step[1:] = placed[1:] & placed[:-1]
        is_step[block.starts[:-1]] = False
    cells = stretches[is_step], (np.roll(nodes, 1) * size + nodes)[is_step]
    steps = csr_array((np.ones(is_step.sum()), cells), (count, size**2))
    powers = np.zeros((3, count, len(codebook.column_names)))
    for stretch in np.unique(stretches) if powers.size else ():
        # Relative to the map's centre, since rounding would hide the spread of large values.
        offsets = dense(block.values[stretches == stretch]) - _centre(codebook)
        powers[:, stretch] = [np.nansum(each, 0) for each in (0 * offsets + 1, offsets, offsets**2)]
    return counts.reshape(count, size), steps, powers


def _centre(codebook: Prototypes) -> np.ndarray:
    return np.asarray(codebook.as_vectors().vectors.mean(axis=0))


@cache
def _permutations() -> np.ndarray:
    """Each way to put half the stretches on one side (1) and half on the other, the true first."""
    stretches = range(2 * _STRETCHES)
    sides = [np.isin(stretches, half) for half in combinations(stretches, _STRETCHES) if 0 in half]
    return np.where(sides, 1.0, -1.0)


def _ranks(statistics: np.ndarray) -> np.ndarray:
    """How many of the statistics are as large as each, but for rounding."""
    return len(statistics) - np.sort(statistics).searchsorted(statistics * (1 - 1e-9))


def _shares(counts: np.ndarray) -> np.ndarray:
    return counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1)


def _by_period(by_stretch: np.ndarray) -> np.ndarray:
    return by_stretch.reshape(2, 2 * _STRETCHES, -1).sum(axis=1)


def _share_statistics(counts: np.ndarray) -> np.ndarray:
    """For each permutation, the χ² distance between the two sides' shares."""
    shares = _shares(counts)
    shares /= np.sqrt(np.maximum(shares.mean(axis=0), 1e-300))
    return np.maximum((_permutations() @ (shares @ shares.T) * _permutations()).sum(axis=1), 0)


def _standardized_moments(powers: np.ndarray) -> np.ndarray:
    """For each seventh, the mean of each column, and then the log variances in its stretch."""
    means, variances = _moments(powers[:, ::2] + powers[:, 1::2])[0], _moments(powers[:, ::2])[1]
    moments = np.hstack([means, np.log(variances + 1e-6 * variances.mean(axis=0) + 1e-300)])
    spreads = moments.std(axis=0)
    varies = spreads > 1e-9 * np.abs(moments).max(axis=0)
    return (moments - moments.mean(axis=0)) / np.where(varies, spreads, np.inf)


def _excursions(powers: np.ndarray) -> np.ndarray:
    """How far each column's mean gets from the first period's in a seventh of the second.

    The unit is the rows' standard deviation, which no stretch's mean exceeds by chance.
    """
    before, after = np.split(powers[:, ::2] + powers[:, 1::2], 2, axis=1)
    (usual, variance), (means, variances) = _moments(before.sum(axis=1)), _moments(after)
    is_known = (after[0] > 0) & (before[0].sum(axis=0) > 0) & ~np.isclose(means, usual, 1e-9, 0)
    deviations = np.sqrt(np.maximum(variance, variances)) + 1e-300
    return np.asarray((is_known * np.abs(means - usual) / deviations).max(axis=0))


def _column_statistics(moments: np.ndarray) -> np.ndarray:
    """For each permutation, the greatest gap between the two sides in any moment."""
    # A field has too many columns for one table of all the permutations.
    runs = node_blocks(moments.shape[1], len(_permutations()))
    return np.max([np.abs(_permutations() @ moments[:, run]).max(axis=1) for run in runs], axis=0)


def _moments(powers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    means, squares = powers[1:] / np.maximum(powers[0], 1)
    variances = squares - means**2
    return means, np.where(variances > 1e-12 * squares, variances, 0)


def _distances(counts: np.ndarray) -> tuple[float, float]:
    """The total variation distance between the periods, and between the halves of each."""
    if not counts.size:
        return np.nan, np.nan
    periods, half = counts.reshape(2, 2 * _STRETCHES, -1), _STRETCHES // 2 * 2
    sides = [_by_period(counts), *([own[:half].sum(0), own[half:].sum(0)] for own in periods)]
    across, *within = np.abs(np.diff(_shares(np.array(sides)), axis=1)).sum(axis=(1, 2)) / 2
    return float(across), float(np.mean(within))


def _changes(counts: np.ndarray, index: pd.Index) -> pd.DataFrame:
    before, after = _shares(_by_period(counts)) if counts.size else np.empty((2, 0))
    table = pd.DataFrame({"before": before, "after": after, "change": after - before}, index)
    return table.sort_values("change", key=np.abs, ascending=False, kind="stable")


def _column_changes(som: Map, powers: np.ndarray) -> pd.DataFrame:
    names = pd.Index(som.codebook.column_names, name="column")
    table = pd.DataFrame(np.nan, names, ["before", "after", "shift", "spread_ratio"])
    if not powers.size:
        return table
    totals = np.array([*map(_by_period, powers)])
    means, variances = np.where(totals[0] > 0, _moments(totals), np.nan)
    table["before"], table["after"] = som.transform.to_user_units(means + _centre(som.codebook))
    deviations, moved = np.sqrt(variances), ~np.isclose(means[0], means[1], rtol=1e-9, atol=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        table["shift"] = np.where(moved, (means[1] - means[0]) / deviations[0], 0)
        table["spread_ratio"] = np.where(deviations.any(axis=0), deviations[1] / deviations[0], 1)
    true_sides, moments = _permutations()[0], _standardized_moments(powers)
    gaps = np.vstack([np.abs(true_sides @ moments).reshape(2, -1), _excursions(powers)]).max(axis=0)
    return table.iloc[np.argsort(-gaps, kind="stable")]
