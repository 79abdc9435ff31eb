import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.manifold import trustworthiness

import graphsom as gs
from graphsom import analysis
from graphsom.analysis.ranks import neighbourhood_score
from tests.partitioned import cut


@given(st.integers(0, 10_000), st.integers(1, 9))
def test_without_ties_the_scores_are_scikit_learn_s(seed, k):
    rows = np.random.default_rng(seed).normal(size=(20, 4))
    shown = rows[:, :2]
    for high, low in ((rows, shown), (shown, rows)):
        found = neighbourhood_score(cdist(low, low), cdist(high, high), k)
        assert found == pytest.approx(trustworthiness(high, low, n_neighbors=k))


@pytest.mark.parametrize("lattice", ["square", "hexagonal"])
def test_on_a_map_they_are_its_mean_over_random_ways_of_breaking_ties(lattice):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(120, 5))
    som = gs.SOM((6, 5), lattice=lattice).fit(rows)
    shaken = som.transform(rows) + rng.normal(scale=1e-4, size=(60, 120, 2))
    expected = np.mean(
        [[trustworthiness(rows, each), trustworthiness(each, rows)] for each in shaken], axis=0
    )
    found = analysis.trustworthiness(som, cut(rows, [50])), analysis.continuity(som, rows)
    np.testing.assert_allclose(found, expected, atol=0.002)
    quality = analysis.quality(som, rows)
    assert (quality.trustworthiness, quality.continuity) == pytest.approx(found)


def test_a_map_that_tells_no_rows_apart_gets_no_credit_from_their_order():
    sorted_rows = np.c_[0:200.0]
    assert analysis.continuity(gs.Map.from_prototypes([[0.0]]), sorted_rows) < 0.52


def test_rows_with_several_nearest_nodes_get_no_credit_from_the_first():
    rows = np.random.default_rng(0).normal(size=(200, 1))
    # Each prototype is there twice, at the same place from either end of the line.
    half = np.c_[-2:2:20j]
    doubled, single = (gs.Map.from_prototypes(each) for each in (np.r_[half, half[::-1]], half))
    assert analysis.continuity(single, rows) > 0.95
    assert analysis.continuity(doubled, rows) < 0.75


def test_a_sample_is_seeded_and_near_the_whole():
    rows = np.random.default_rng(0).random((900, 3))
    som = gs.SOM((8, 6)).fit(rows)
    first, again, other = (
        analysis.trustworthiness(som, given, sample=300, random_state=seed)
        for given, seed in [(rows, 1), (cut(rows, [2, 500]), 1), (rows, 2)]
    )
    assert first == again != other
    assert first == pytest.approx(analysis.trustworthiness(som, rows), abs=0.02)


def test_impossible_sizes_are_refused():
    som = gs.Map.from_prototypes([[0.0], [1.0]])
    with pytest.raises(gs.InputError, match="under half of the 10 rows"):
        analysis.trustworthiness(som, np.c_[0:10.0])
    with pytest.raises(gs.InputError, match="smaller sample"):
        analysis.continuity(som, np.zeros((10**6, 1)), sample=10**6)
