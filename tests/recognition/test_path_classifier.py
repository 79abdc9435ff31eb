import pickle
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GroupKFold, cross_val_score

import graphsom as gs
from graphsom.data import dataset
from tests.recognition import signals
from tests.recognition.signals import as_table, labelled, stroke

BARE = {"slopes": (), "curvatures": (), "progress": False, "relevance": False, "usage": False}


@pytest.fixture(scope="module")
def strokes():
    return labelled(stroke, 3, 6, seed=0)


@pytest.fixture(scope="module")
def fitted(strokes):
    return gs.PathClassifier().fit(*strokes)


def test_the_error_is_that_of_the_cheapest_walk_by_a_plain_search(fitted, strokes):
    frames = strokes[0][0]
    expected = []
    for som in fitted.maps_:
        (prepared,) = som.prepare([frames])
        costs = ((prepared[:, None] - som.codebook.vectors) ** 2).sum(axis=2)
        penalties = np.where(som.distances() <= 1, 0, np.inf)
        totals = costs[0]
        for row in costs[1:]:
            totals = (totals[:, None] + penalties).min(axis=0) + row
        expected.append(totals.min() / len(frames))
    np.testing.assert_allclose(fitted.distances([frames])[0], expected)


def test_probabilities_scores_and_paths_agree_with_the_prediction(fitted):
    sequences, labels = labelled(stroke, 3, 4, seed=1)
    probabilities = fitted.predict_proba(sequences)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert fitted.predict(sequences).tolist() == labels.tolist()
    assert probabilities.argmax(axis=1).tolist() == labels.tolist()
    assert fitted.decision_function(sequences).argmax(axis=1).tolist() == labels.tolist()
    for frames, label, path in zip(sequences, labels, fitted.winning_paths(sequences), strict=True):
        som = fitted.maps_[label]
        np.testing.assert_array_equal(path, som.encode([frames]).paths[0])
        assert all(som.graph.are_adjacent(a, b) for a, b in pairwise(path))


def test_the_edges_alone_tell_a_stroke_from_its_reverse():
    training, test = (labelled(stroke, 2, 10, seed) for seed in (0, 1))
    classifier = gs.PathClassifier(**BARE, discriminative_epochs=0).fit(*training)
    assert classifier.score(*test) == 1
    assert (classifier.decision_function(test[0]) > 0).tolist() == (test[1] == 1).tolist()


@pytest.mark.parametrize(
    ("make", "n_classes", "least"),
    [(signals.cycle, 3, 0.9), (signals.vibration, 4, 0.75), (signals.event, 4, 0.9)],
)
def test_the_defaults_serve_sensors(make, n_classes, least):
    classifier = gs.PathClassifier().fit(*labelled(make, n_classes, 15, seed=0))
    assert classifier.score(*labelled(make, n_classes, 25, seed=1)) >= least


@pytest.mark.parametrize("each", [1, 3])
def test_long_recordings_serve_to_classify_short_excerpts(each):
    rng = np.random.default_rng(0)

    def gait(label, length):
        phase = 2 * np.pi * [0.02, 0.03, 0.05][label] * (np.arange(length) + rng.integers(1000))
        return rng.normal(np.stack([np.sin(phase), np.cos(phase + label)], axis=1), 0.4)

    known = [0, 1, 2] * each
    classifier = gs.PathClassifier().fit([gait(label, 4000) for label in known], known)
    labels = np.arange(60) % 3
    assert classifier.score([gait(label, 60) for label in labels], labels) >= 0.9


@pytest.mark.parametrize("offset", [0, 100])
def test_amplitudes_may_span_orders_of_magnitude(offset):
    def current(label, rng):
        return signals.current(label, rng) + offset

    classifier = gs.PathClassifier().fit(*labelled(current, 3, 15, seed=0))
    assert classifier.score(*labelled(current, 3, 20, seed=1)) >= 0.85


def test_the_maps_of_such_amplitudes_fit_the_quiet_sequences_too():
    sequences, labels = labelled(signals.current, 3, 15, seed=0)
    classifier = gs.PathClassifier(usage=False).fit(sequences, labels)
    assert classifier.score(sequences, labels) >= 0.95


def test_usage_tells_how_often_a_pattern_occurs():
    training, test = (labelled(signals.clicks, 2, 15, seed) for seed in (0, 1))
    assert gs.PathClassifier().fit(*training).score(*test) >= 0.97


def test_without_usage_the_errors_alone_decide(strokes):
    classifier = gs.PathClassifier(usage=False).fit(*strokes)
    odds = classifier.distances(strokes[0]) ** -classifier.sharpness_
    expected = odds / odds.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(classifier.predict_proba(strokes[0]), expected)


def test_maps_of_thinned_sequences_have_the_steps_of_all_frames_as_edges():
    sequences, labels = labelled(signals.vibration, 2, 6, seed=0)
    sequences[0][5:] = np.nan  # Thinning must not leave it without a value.
    som = gs.PathClassifier().fit(sequences, labels).maps_[1]
    steps = {
        step
        for frames in som.prepare(sequences[1::2])
        for step in pairwise(((frames[:, None] - som.codebook.vectors) ** 2).sum(2).argmin(1))
    }
    loops = {(node, node) for node in range(len(som))}
    assert set(zip(som.edges.sources, som.edges.targets, strict=True)) == steps | loops


def test_idle_columns_get_less_weight():
    weights = gs.PathClassifier().fit(*labelled(signals.cycle, 3, 10, seed=0)).relevances_
    assert min(weights["x0"], weights["x1"]) > max(weights[f"x{k}"] for k in (2, 3, 4))


def test_discriminative_training_widens_the_margins():
    sequences, labels = labelled(signals.event, 2, 8, seed=0)

    def loss(epochs):
        classifier = gs.PathClassifier(discriminative_epochs=epochs, relevance=False)
        errors = classifier.fit(sequences, labels).distances(sequences)
        own = errors[np.arange(len(labels)), labels]
        return np.mean((2 * own - errors.sum(axis=1)) / errors.sum(axis=1))

    assert loss(6) < loss(1) < loss(0)


def test_labels_that_mean_nothing_get_no_confidence():
    rng = np.random.default_rng(0)
    noise = list(rng.normal(size=(120, 20, 3)))
    classifier = gs.PathClassifier().fit(noise[:80], np.arange(80) % 2)
    assert classifier.predict_proba(noise[80:]).max(axis=1).mean() < 0.7


def test_units_and_blocks_do_not_matter(fitted, strokes, monkeypatch):
    monkeypatch.setattr(dataset, "_MOST_ROWS", 100)
    converted = [frames * [1e-6, 1e4] + [1e-3, -5e6] for frames in strokes[0]]
    distances = gs.PathClassifier().fit(converted, strokes[1]).distances(converted)
    np.testing.assert_allclose(distances, fitted.distances(strokes[0]), rtol=1e-3)


def test_cross_validation_by_groups_takes_lists_and_data_sets(strokes):
    sequences, labels = strokes
    data = gs.read_sequences(as_table(*strokes), "take", "step", label="kind")
    options = {"groups": np.arange(len(labels)) // 9, "cv": GroupKFold(2), "error_score": "raise"}
    for given_data in [(sequences, labels), (data,)]:
        assert cross_val_score(gs.PathClassifier(), *given_data, **options).tolist() == [1, 1]


def test_it_survives_the_store_and_pickling(fitted, strokes, tmp_path):
    with gs.open_store(tmp_path / "maps") as store:
        store.save("strokes", fitted, data=strokes[0])
        loaded = store.load("strokes")
    for copy in (loaded, pickle.loads(pickle.dumps(fitted))):
        np.testing.assert_array_equal(
            copy.predict_proba(strokes[0]), fitted.predict_proba(strokes[0])
        )


@pytest.mark.filterwarnings("ignore:overflow")
@settings(max_examples=15)
@given(st.integers(0, 2**32 - 1), st.integers(2, 7), st.integers(1, 5), st.booleans())
def test_tiny_constant_and_incomplete_data_never_give_nan(seed, count, longest, holes):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, longest + 1, count)
    sequences = [rng.integers(0, 2, (n, 3)) * [1.0, 0.0, 1.0] for n in lengths]
    for frames in sequences if holes else ():
        frames[1:, 2] = np.nan
    classifier = gs.PathClassifier().fit(sequences, np.arange(count) % 3)
    probabilities = classifier.predict_proba(
        [*sequences, np.full((1, 3), 1e6), np.full((2, 3), 1e200)]
    )
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


def test_a_class_of_one_example_is_learned(strokes):
    kept = [n for n, label in enumerate(strokes[1]) if label != 2 or n == 2]
    classifier = gs.PathClassifier().fit([strokes[0][n] for n in kept], strokes[1][kept])
    assert classifier.score(*strokes) == 1


def test_missing_cells_are_left_out(strokes):
    rng = np.random.default_rng(0)
    sequences = [frames.copy() for frames in strokes[0]]
    for frames in sequences:
        frames[rng.random(len(frames)) < 0.2, 1] = np.nan
    classifier = gs.PathClassifier().fit(sequences[:9], strokes[1][:9])
    assert classifier.score(sequences[9:], strokes[1][9:]) == 1


def test_an_unseen_label_counts_as_wrong(fitted, strokes):
    assert fitted.score(strokes[0][:4], [0, 1, 2, 7]) == 0.75


@pytest.mark.parametrize(
    ("options", "labels", "message"),
    [
        ({}, None, "no labels"),
        ({}, "kind", "read with label="),
        ({}, [0, 1], "3 sequences and 2 labels"),
        ({}, [None] * 3, "every label in y is missing"),
        ({}, ["a", 1, "b"], "all text or all numbers"),
        ({}, ["a", "a", "a"], "every sequence has the label 'a'"),
        ({"slopes": [0]}, [0, 1, 2], "slopes must be"),
        ({"curvatures": 10**9}, [0, 1, 2], "curvatures must be .* to 1,000,000"),
        ({"discriminative_epochs": -1}, [0, 1, 2], "discriminative_epochs must be"),
    ],
)
def test_bad_input_is_named(strokes, options, labels, message):
    with pytest.raises(gs.InputError, match=message):
        gs.PathClassifier(**options).fit(strokes[0][:3], labels)


def test_other_misuse_is_explained(fitted, strokes):
    with pytest.raises(NotFittedError):
        gs.PathClassifier().predict(strokes[0])
    with pytest.raises(gs.InputError, match=r"\(frames, columns\)"):
        fitted.predict([strokes[0][0].T])
    with pytest.raises(gs.InputError, match="pass a list of the rows"):
        gs.PathClassifier().fit(np.ones((4, 30)), [0, 1, 0, 1])
    with pytest.raises(gs.InputError, match="look ahead"):
        fitted.maps_[0].stream(3)
    table = as_table(*strokes)
    table.loc[3, "kind"] = 2
    with pytest.raises(gs.InputError, match="'take0' has the labels 0 and 2"):
        gs.PathClassifier().fit(gs.read_sequences(table, "take", "step", label="kind"))
