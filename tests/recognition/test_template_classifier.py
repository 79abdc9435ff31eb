from itertools import combinations
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.model_selection import GroupKFold, cross_val_score

import graphsom as gs
from graphsom.recognition import medoids, template_classifier
from tests.recognition.signals import as_table, labelled, stroke

TRAINING, LABELS = labelled(stroke, 3, 6, seed=0)
TEST, TEST_LABELS = labelled(stroke, 3, 3, seed=1)


def one_by_one(first, second, **options):
    return np.array([[gs.dtw_path(a, b, **options).distance for b in second] for a in first])


@pytest.mark.parametrize("options", [{}, {"form": "squared", "band": 10}])
def test_a_template_is_the_set_median_of_its_class(options):
    classifier = gs.TemplateClassifier(**options).fit(TRAINING, LABELS)
    within = one_by_one(TRAINING, TRAINING, **options) * (LABELS[:, None] == LABELS)
    medians = [np.where(n == LABELS, within.sum(axis=1), np.inf).argmin() for n in range(3)]
    assert classifier.template_ids_.tolist() == medians
    expected = one_by_one(TEST, [TRAINING[n] for n in medians], **options)
    np.testing.assert_allclose(classifier.distances(TEST), expected)
    assert classifier.score(TEST, TEST_LABELS) == 1


def test_with_every_template_it_is_the_nearest_neighbour_rule():
    every = one_by_one(TEST, TRAINING)
    expected = np.stack([every[:, n == LABELS].min(axis=1) for n in range(3)], axis=1)
    for count in (None, 99):
        distances = gs.TemplateClassifier(count).fit(TRAINING, LABELS).distances(TEST)
        np.testing.assert_allclose(distances, expected)


def test_several_templates_cover_a_class_of_two_kinds():
    merged = np.array(["line", "line", "arch"])
    classifier = gs.TemplateClassifier(2).fit(TRAINING, merged[LABELS])
    of_lines = classifier.template_ids_[classifier.template_labels_ == "line"]
    assert sorted(LABELS[of_lines]) == [0, 1]
    assert classifier.score(TEST, merged[TEST_LABELS]) == 1


@given(st.integers(0, 2**32 - 1), st.integers(1, 4))
def test_no_single_swap_improves_the_medoids(seed, count):
    points = np.random.default_rng(seed).integers(0, 4, (8, 2))
    distances = cdist(points, points)
    with patch.object(medoids, "_SIDE", 3):
        chosen = medoids.medoids(lambda rows, columns: distances[np.ix_(rows, columns)], 8, count)
    assert len(set(chosen)) == count
    near = [list(c) for c in combinations(range(8), count) if len(set(c) - set(chosen)) <= 1]
    least = min(distances[each].min(axis=0).sum() for each in near)
    assert distances[chosen].min(axis=0).sum() == pytest.approx(least)


@pytest.mark.parametrize("count", [1, 3, None])
@pytest.mark.parametrize("room", [True, False])
def test_measuring_in_pieces_changes_nothing(count, room, monkeypatch):
    whole = gs.TemplateClassifier(count).fit(TRAINING, LABELS)
    expected = whole.distances(TEST)
    monkeypatch.setattr(medoids, "_SIDE", 4)
    monkeypatch.setattr(medoids, "can_keep", lambda nbytes: room)
    monkeypatch.setattr(template_classifier, "_FEWEST_TEMPLATES", 2)
    monkeypatch.setattr(template_classifier, "_MOST_DISTANCES", 1)
    in_pieces = gs.TemplateClassifier(count).fit(TRAINING, LABELS)
    assert in_pieces.template_ids_.tolist() == whole.template_ids_.tolist()
    np.testing.assert_allclose(in_pieces.distances(TEST), expected)


def test_with_a_map_the_prototypes_along_the_path_meet_raw_templates():
    som = gs.TimeSOM((5, 4))
    classifier = gs.TemplateClassifier(som=som).fit(TRAINING, LABELS)
    fitted = som.fit(TRAINING).map_
    quantized = [fitted.prototypes[path] for path in fitted.encode(TEST).paths]
    expected = one_by_one(quantized, classifier.templates_)
    np.testing.assert_allclose(classifier.distances(TEST), expected)
    on_given_map = gs.TemplateClassifier(som=fitted).fit(TRAINING, LABELS)
    np.testing.assert_allclose(on_given_map.distances(TEST), expected)


@pytest.mark.parametrize(
    "som", [None, gs.TimeSOM((5, 4), scale=True, differences=1, time_epochs=5)]
)
def test_it_is_cross_validated_and_stored_and_reads_tables_as_trained(som, tmp_path):
    data = gs.read_sequences(as_table(TRAINING, LABELS), "take", "step", label="kind")
    classifier, groups = gs.TemplateClassifier(som=som), np.arange(len(data)) // 9
    assert cross_val_score(classifier, data, groups=groups, cv=GroupKFold(2)).tolist() == [1, 1]
    with gs.open_store(tmp_path / "maps") as store:
        store.save("strokes", classifier.fit(data), data=data)
        loaded = store.load("strokes")
    shuffled_columns = as_table(TEST, TEST_LABELS)[["x1", "step", "take", "x0"]]
    np.testing.assert_array_equal(loaded.distances(shuffled_columns), classifier.distances(TEST))


def test_one_example_of_one_frame_is_a_class():
    classifier = gs.TemplateClassifier().fit([[0.0], [5.0, 6.0]], ["low", "high"])
    assert classifier.predict([[1.0, 0.0, 1.0], [7.0]]).tolist() == ["low", "high"]


def test_bad_input_is_named():
    narrow = gs.TemplateClassifier(band=10).fit(TRAINING, LABELS)
    with pytest.raises(gs.InputError, match=r"sequence 1 \(90 frames\) and the template \d"):
        narrow.predict([TEST[0], np.zeros((90, 2))])
    with pytest.raises(gs.InputError, match=r"too narrow for sequence 2 \(9 frames\)"):
        gs.TemplateClassifier(band=1).fit([[1.0], [1.0], [1.0] * 9], [0, 1, 1])
    with pytest.raises(gs.InputError, match="n_templates must be"):
        gs.TemplateClassifier(0).fit(TRAINING, LABELS)
    with pytest.raises(gs.InputError, match="som must be"):
        gs.TemplateClassifier(som=(5, 4)).fit(TRAINING, LABELS)


def test_a_gap_that_puts_a_sequence_out_of_band_is_an_error_and_no_class():
    up = np.arange(10.0)
    gappy = np.where((up > 2) & (up < 7), np.nan, up)
    classifier = gs.TemplateClassifier(band=2).fit([up[::-1], up], ["down", "up"])
    with pytest.raises(gs.InputError, match=r"\(6 frames\) and the template .* band=4"):
        classifier.predict([gappy])
    assert classifier.set_params(band=4).predict([gappy]).tolist() == ["up"]
