import tracemalloc
from unittest import mock

import dask
import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein
from sklearn.base import clone

import graphsom as gs
from graphsom.data import dissimilarities
from graphsom.io.formats import parquet
from graphsom.kernels import swaps
from graphsom.space import scaling
from graphsom.training import median_epochs, pairwise, relational_som
from tests.item_maps import blobs, near, word_families
from tests.matrices import small_blocks

WORDS = word_families(2000)
MATRIX, _ = blobs(100)


@pytest.fixture(scope="module")
def on_disk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("matrix")
    with small_blocks(100 * len(WORDS)):
        gs.item_distances(WORDS, "edit").to_parquet(folder)
    return folder


@pytest.mark.parametrize(
    "estimator",
    [
        *(gs.MedianSOM((4, 3), init=init, epochs=2) for init in ("relational", "graph", "sample")),
        gs.MedianSOM((4, 3), update="distinct", epochs=2),
        gs.RelationalSOM((4, 3), epochs=3),
    ],
    ids=repr,
)
def test_row_blocks_on_disk_train_exactly_and_are_never_all_held(estimator, on_disk, monkeypatch):
    monkeypatch.setattr(scaling, "_PIVOTS", 50)
    estimator.set_params(random_state=0)
    expected = clone(estimator).fit(gs.item_distances(WORDS, "edit").to_numpy())
    # Files this small would otherwise be read as one, and kept.
    monkeypatch.setattr(parquet, "_JOINED_BYTES", 0)
    monkeypatch.setattr(dissimilarities, "_SMALL_BYTES", 0)
    with dask.config.set(num_workers=1):
        matrix = gs.read_dissimilarities(on_disk)
        clone(estimator).set_params(epochs=1).fit(matrix)  # What a first use imports is no data.
        tracemalloc.start()
        estimator.fit(matrix)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    np.testing.assert_array_equal(estimator.history_, expected.history_)
    np.testing.assert_array_equal(estimator.labels_, expected.labels_)
    np.testing.assert_array_equal(estimator.predict(matrix).compute(), expected.labels_)
    assert peak < matrix.nbytes / 2


@pytest.mark.parametrize("init", ["relational", "graph"])
def test_without_a_matrix_the_map_is_nearly_as_good(init):
    matrix = gs.item_distances(WORDS, "edit").to_numpy()
    whole = gs.MedianSOM((6, 6), init=init, random_state=0).fit(matrix)
    sampled = clone(whole).set_params(metric="edit", landmarks=300).fit(WORDS)
    assert sampled.history_[-1] == pytest.approx(matrix[sampled.medians_].min(axis=0).mean())
    assert sampled.history_[-1] < 1.1 * whole.history_[-1]
    assert near(matrix, sampled.transform(WORDS)) > near(matrix, whole.transform(matrix)) - 0.05
    assert len(set(sampled.map_.prototypes)) == 36
    np.testing.assert_array_equal(sampled.labels_, sampled.predict(WORDS))


@pytest.mark.parametrize("update", ["distinct", "plain"])
def test_where_the_samples_take_every_item_the_medians_are_the_exact_ones(update):
    points = np.random.default_rng(0).normal(size=40).tolist()
    options = {"init": [0, 1, 2, 3], "sigma": 0.1, "update": update}
    median = gs.MedianSOM((4,), metric=lambda a, b: (a - b) ** 2, **options)
    expected = clone(median).fit(points).medians_
    np.testing.assert_array_equal(median.set_params(landmarks=5).fit(points).medians_, expected)


def test_past_a_limit_the_default_measures_a_linear_number_of_pairs(monkeypatch):
    monkeypatch.setattr(pairwise, "_MOST_EXACT_ITEMS", 1000)
    monkeypatch.setattr(pairwise, "_FEWEST_LANDMARKS", 100)
    counts = []
    for n_words in (2000, 4000):
        counts.append(0)

        def counting(a, b):
            counts[-1] += 1
            return Levenshtein.distance(a, b)

        gs.MedianSOM((2, 2), metric=counting, epochs=2).fit(word_families(n_words))
    assert counts[1] < 2 * counts[0] < 2000**2 / 10


@pytest.mark.parametrize("n_kinds", [1, 5, 40])
def test_without_a_matrix_copies_take_nodes_only_when_they_must(n_kinds):
    words = WORDS[:n_kinds] * 8 + WORDS[:1] * 300
    median = gs.MedianSOM((3, 3), metric="edit", landmarks=100, random_state=0).fit(words)
    assert len(set(median.medians_)) == 9
    assert len(set(median.map_.prototypes)) == min(n_kinds, 9)


def test_without_a_matrix_threads_change_nothing():
    median = gs.MedianSOM((9, 8), metric="edit", landmarks=200, epochs=2, random_state=3)
    with dask.config.set(num_workers=1):
        expected = median.fit(WORDS[:600]).medians_
    with small_blocks(9000), dask.config.set(num_workers=3):
        np.testing.assert_array_equal(median.fit(WORDS[:600]).medians_, expected)


@pytest.mark.parametrize(
    ("estimator", "data"),
    [
        (gs.MedianSOM((4, 4)), MATRIX),
        (gs.MedianSOM((4, 4), update="distinct"), MATRIX),
        (gs.MedianSOM((4, 4), init="graph"), MATRIX),
        (gs.MedianSOM((4, 4), metric="edit", landmarks=60), WORDS[:300]),
        (gs.RelationalSOM((4, 4)), MATRIX**3),
        (gs.MedianSOM((6, 6), metric="edit"), WORDS[:300]),
    ],
)
def test_a_fit_resumes_to_the_same_result(estimator, data, tmp_path):
    expected = clone(estimator.set_params(random_state=0)).fit(data)
    estimator.fit(data, checkpoint=tmp_path / "fit", callback=lambda epoch: epoch.number == 1)
    resumed = []
    estimator.fit(data, checkpoint=tmp_path / "fit", callback=resumed.append)
    assert resumed[0].number == 2
    np.testing.assert_array_equal(estimator.history_, expected.history_)
    np.testing.assert_array_equal(estimator.labels_, expected.labels_)


def test_a_fit_resumes_within_its_relational_start(tmp_path):
    median, mix = gs.MedianSOM((4, 4), update="distinct"), relational_som.Mixtures
    expected = clone(median).fit(MATRIX).medians_

    def interrupted(*arguments, **keywords):
        if passes.call_count == 10:
            raise KeyboardInterrupt
        return mix(*arguments, **keywords)

    with mock.patch.object(relational_som, "Mixtures", side_effect=interrupted) as passes:
        with pytest.raises(KeyboardInterrupt):
            median.fit(MATRIX, checkpoint=tmp_path / "fit")
        median.fit(MATRIX, checkpoint=tmp_path / "fit")
    assert passes.call_count == 17
    np.testing.assert_array_equal(median.medians_, expected)
    assert [path.name for path in tmp_path.iterdir()] == ["fit"]


@pytest.mark.parametrize("other", [MATRIX[:50, :50], MATRIX[::-1, ::-1]])
def test_a_checkpoint_of_other_items_is_refused(other, tmp_path):
    gs.MedianSOM((4, 4)).fit(MATRIX, checkpoint=tmp_path / "fit")
    with pytest.raises(gs.InputError, match="other data"):
        gs.MedianSOM((4, 4)).fit(other, checkpoint=tmp_path / "fit")


@pytest.mark.parametrize(
    ("update", "module", "name"),
    [("swap", swaps, "swap_medians"), ("distinct", median_epochs, "_costs")],
)
def test_epochs_after_the_medians_have_settled_make_no_pass(update, module, name):
    with mock.patch.object(module, name, wraps=getattr(module, name)) as passes:
        median = gs.MedianSOM((4, 4), update=update, epochs=30).fit(MATRIX)
    assert len(median.history_) == 30
    assert 0 < passes.call_count < 10
