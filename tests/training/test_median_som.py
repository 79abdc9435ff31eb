import pickle
from itertools import permutations

import dask
import igraph
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein
from scipy.spatial.distance import squareform
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import graphsom as gs
from tests.item_maps import blobs, near, purity, real_items, untrained_error, word_families
from tests.matrices import small_blocks

INITS = ["relational", "graph", "sample", "vectorial"]
MATRIX, CENTRES = blobs(120)
WORDS = word_families(150)
EDITS = np.array([[Levenshtein.distance(a, b) for b in WORDS] for a in WORDS], float)


@st.composite
def one_epoch(draw, update):
    """A matrix full of ties and copies, first medians, and every item's cost at every node."""
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    n_kinds, n_items = draw(st.integers(2, 7)), draw(st.integers(2, 7))
    kinds = random.integers(n_kinds, size=n_items) if draw(st.booleans()) else np.arange(n_kinds)
    matrix = squareform(random.integers(1, 4, n_kinds * (n_kinds - 1) // 2))[np.ix_(kinds, kinds)]
    shape = draw(st.sampled_from([(2,), (3,), (2, 2), (5,)]))
    sigma = draw(st.sampled_from([0.4, 1.0, 3.0]))
    positions = list(np.ndindex(shape))
    first = random.integers(len(kinds), size=len(positions))
    costs = np.zeros((len(positions), len(kinds)))
    shared = update == "distinct" and len(positions) > len(set(kinds))
    for node, item in np.ndindex(costs.shape):
        nearest = np.flatnonzero(matrix[item, first] == matrix[item, first].min())
        gaps = np.array(positions)[nearest if shared else nearest[:1]] - positions[node]
        costs[node] += np.exp(-np.square(gaps).sum(axis=1) / 2 / sigma**2).mean() * matrix[item]
    median = gs.MedianSOM(shape, init=first, update=update, sigma=sigma, epochs=1)
    return matrix, kinds, median, costs


@settings(max_examples=150)
@given(one_epoch("plain"))
def test_plain_medians_equal_brute_force_and_ties_go_to_the_first(case):
    matrix, _, median, costs = case
    median.fit(matrix)
    expected = [np.flatnonzero(np.isclose(row, row.min(), 1e-12, 0))[0] for row in costs]
    assert median.medians_.tolist() == expected


@settings(max_examples=150)
@given(one_epoch("distinct"))
def test_distinct_medians_are_the_cheapest_of_all_that_repeat_least(case):
    matrix, kinds, median, costs = case
    n_nodes, n_items = costs.shape

    def repeats(medians):
        uses = np.bincount(medians, minlength=n_items)
        return np.ptp(uses) > 1, -len(set(kinds[medians]))

    pool = list(range(n_items)) * -(-n_nodes // n_items)
    choices = [list(choice) for choice in set(permutations(pool, n_nodes))]
    fewest = min(map(repeats, choices))
    least = min(costs[range(n_nodes), each].sum() for each in choices if repeats(each) == fewest)
    medians = median.fit(matrix).medians_
    assert repeats(medians) == fewest
    assert costs[range(n_nodes), medians].sum() == pytest.approx(least, rel=1e-9)


def test_distinct_medians_map_the_rrna_and_the_papers_settings_collapse(shared_data):
    matrix, families = real_items(shared_data, "rRNA")
    median = gs.MedianSOM((20, 20), update="distinct").fit(matrix)
    assert matrix[:, median.medians_].min(axis=1).mean() <= 0.019
    assert len(set(median.medians_)) == 400
    assert near(matrix, median.transform(matrix)) >= 0.82
    assert purity(median.labels_, families) >= 0.97

    paper = gs.MedianSOM((20, 20), init="sample", update="plain", sigma=(5, 1), random_state=0)
    assert len(set(paper.fit(matrix).medians_)) < 100
    assert paper.history_[-1] > 2 * untrained_error(matrix, 400)


def assert_beats_untrained_medians(matrix):
    median = gs.MedianSOM().fit(matrix)
    assert median.history_[-1] < 0.95 * untrained_error(matrix, len(median.map_))
    positions = np.random.default_rng(0).permutation(median.map_.positions)
    assert near(matrix, median.transform(matrix)) > near(matrix, positions[median.labels_]) + 0.05


@pytest.mark.parametrize("name", ["globins.csv", "eurodist.csv", "moving_pictures_dm.tsv"])
def test_the_defaults_suit_other_real_data(shared_data, name):
    assert_beats_untrained_medians(
        np.array(gs.read_dissimilarities(shared_data / "formats" / name))
    )


@pytest.mark.parametrize(
    "matrix",
    [
        pytest.param(MATRIX, id="Euclidean"),
        pytest.param(MATRIX**2, id="no triangle inequality"),
        pytest.param(EDITS, id="edits"),
        pytest.param(np.array(igraph.Graph.Tree(121, 3).distances()), id="tree"),
    ],
)
def test_the_defaults_suit_other_kinds_of_data(matrix):
    assert_beats_untrained_medians(matrix)


@pytest.mark.parametrize("update", ["swap", "distinct", "plain"])
@pytest.mark.parametrize("init", INITS)
def test_scale_blocks_and_threads_change_nothing(init, update):
    median = gs.MedianSOM((5, 4), init=init, update=update, random_state=1)
    expected = clone(median).fit(EDITS)
    assert update == "plain" or len(set(expected.medians_)) == 20
    for scale in (1e-9 / 3, 0.1, 7e11):
        np.testing.assert_array_equal(median.fit(EDITS * scale).medians_, expected.medians_)
    for threads in (1, 3):
        with small_blocks(6000), dask.config.set(num_workers=threads):
            np.testing.assert_array_equal(median.fit(EDITS).history_, expected.history_)


@pytest.mark.parametrize("init", INITS)
@pytest.mark.parametrize(
    "lattice",
    [
        {"shape": (12,), "wrap": True},
        {"shape": (2, 3, 2)},
        {"shape": (4, 3), "lattice": "hexagonal", "wrap": True},
        {"shape": (1, 12), "neighbourhood": "bubble"},
        {"lattice": igraph.Graph.Ring(7) + igraph.Graph.Star(5)},
    ],
    ids=["ring", "block", "hexagonal torus", "bubble", "graph in two pieces"],
)
def test_every_start_works_on_every_lattice(init, lattice):
    median = gs.MedianSOM(init=init, random_state=0, **lattice).fit(MATRIX)
    assert len(set(median.labels_)) == 12
    assert median.history_[-1] < untrained_error(MATRIX, 12)


def test_history_holds_the_error_after_each_epoch():
    median = gs.MedianSOM((4, 4), init="sample", epochs=6, random_state=0)
    history = clone(median).fit(MATRIX).history_
    for epochs in (1, 4, 6):
        median.fit(MATRIX, callback=lambda epoch, last=epochs: epoch.number == last)
        assert history[epochs - 1] == pytest.approx(MATRIX[median.medians_].min(axis=0).mean())
        assert len(median.history_) == epochs


def test_new_items_are_placed_by_their_dissimilarities_to_the_medians_alone():
    names = [f"item {number}" for number in range(120)]
    table = pd.DataFrame(MATRIX, names, names)
    median = gs.MedianSOM((4, 4)).fit(table.iloc[:90, :90])
    expected = MATRIX[90:, median.medians_].argmin(axis=1)
    assert median.median_ids_.tolist() == [names[item] for item in median.medians_]
    for new in (
        MATRIX[90:, :90],
        MATRIX[90:, median.medians_],
        table.iloc[90:][sorted(median.median_ids_)],
    ):
        np.testing.assert_array_equal(median.predict(new), expected)


def test_labels_equal_predict_where_rounding_broke_the_symmetry():
    matrix = EDITS + np.triu(np.random.default_rng(0).random(EDITS.shape) * 1e-4, 1)
    median = gs.MedianSOM((6, 6)).fit(matrix)
    np.testing.assert_array_equal(median.labels_, median.predict(matrix))


def edits(a, b):
    """Before version 4, rapidfuzz's own functions cannot be pickled."""
    return Levenshtein.distance(a, b)


@pytest.mark.parametrize("metric", ["edit", edits])
def test_items_with_a_metric_give_the_map_of_their_matrix(metric):
    median, expected = gs.MedianSOM(metric=metric).fit(WORDS), gs.MedianSOM().fit(EDITS)
    assert median.map_.prototypes.tolist() == [WORDS[item] for item in expected.medians_]
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(median)).predict(WORDS), expected.labels_
    )


def test_cross_validation_cuts_the_matrix_both_ways():
    small, large = (cross_val_score(gs.MedianSOM(shape), MATRIX, cv=3) for shape in (2, (4, 4)))
    assert (large > small).all()


@pytest.mark.parametrize(("n_items", "n_nodes"), [(1, 1), (2, 1), (21, 6), (400, 100)])
def test_the_default_shape_follows_the_number_of_items(n_items, n_nodes):
    assert len(gs.MedianSOM().fit(blobs(n_items)[0]).map_) == pytest.approx(n_nodes, rel=0.1)


@pytest.mark.parametrize("init", INITS)
@pytest.mark.parametrize("n_items", [1, 2, 7])
def test_with_more_nodes_than_items_medians_repeat_evenly(init, n_items):
    median = gs.MedianSOM((5, 4), init=init, random_state=0).fit(MATRIX[:n_items, :n_items])
    assert np.ptp(np.bincount(median.medians_, minlength=n_items)) <= 1
    assert median.history_[-1] == 0


@pytest.mark.parametrize("init", ["relational", "sample"])
def test_with_more_nodes_than_items_the_map_is_still_ordered(init):
    line = np.abs(np.subtract.outer(range(8), range(8)))
    medians = gs.MedianSOM((40,), init=init, random_state=0).fit(line).medians_
    assert abs(np.corrcoef(medians, range(40))[0, 1]) > 0.95


@pytest.mark.parametrize("update", ["swap", "distinct", "plain"])
@pytest.mark.parametrize("init", INITS)
@pytest.mark.parametrize("gap", [0, 1], ids=["identical", "equidistant"])
def test_items_that_nothing_tells_apart_are_valid(init, update, gap):
    matrix = gap * (1 - np.eye(12))
    median = gs.MedianSOM((3, 2), init=init, update=update, random_state=0).fit(matrix)
    n_medians = len(set(median.medians_))
    assert n_medians == 6 or update == "plain" or (update == "swap" and not gap)
    assert median.history_[-1] == gap * (12 - n_medians) / 12


def test_copies_of_an_item_take_no_second_node():
    median = gs.MedianSOM((4, 4), metric="edit").fit(WORDS[:30] + WORDS[:2] * 50)
    assert len(set(median.map_.prototypes)) == 16


@pytest.mark.parametrize("update", ["distinct", "plain"])
def test_a_node_with_no_item_in_its_neighbourhood_keeps_its_median(update):
    # Item 4 is at zero from item 3, so the node that has it gets no hits.
    matrix = squareform([1, 2, 9, 9, 1, 8, 8, 7, 8, 0])
    median = gs.MedianSOM((3,), init=[0, 3, 4], update=update, neighbourhood="bubble", sigma=0.5)
    assert median.fit(matrix).medians_.tolist() == [1, 3, 4]


@pytest.mark.parametrize(
    ("options", "data", "message"),
    [
        ({"init": "pca"}, MATRIX, "init must be one of 'relational'"),
        ({"init": [0, 120], "shape": (2,)}, MATRIX, "position of an item, from 0 to 119"),
        ({"init": [0.0, 1.0], "shape": (2,)}, MATRIX, "each of the 2 nodes"),
        ({"update": "best"}, MATRIX, "update must be one of"),
        ({"epochs": 0}, MATRIX, "epochs must be"),
        ({"sigma": (1, 0)}, MATRIX, "sigma must be"),
        ({"init": "graph", "k": 0}, MATRIX, "k must be"),
        ({"init": "graph", "k": 10**9}, MATRIX, "from 1 to 200"),
        ({"landmarks": 50}, MATRIX, "landmarks stand in for a matrix"),
        ({"landmarks": "few", "metric": "edit"}, WORDS, "landmarks must be"),
        ({"shape": (1000, 1000)}, MATRIX, "choose a smaller shape"),
        ({}, MATRIX[:5], "not square"),
        ({}, WORDS, "metric"),
        ({}, gs.read_items(WORDS), "items need a metric"),
        ({"metric": "edit"}, gs.read_dissimilarities(MATRIX), "takes no metric"),
    ],
)
def test_bad_settings_are_named(options, data, message):
    with pytest.raises(gs.InputError, match=message):
        gs.MedianSOM(**options).fit(data)
