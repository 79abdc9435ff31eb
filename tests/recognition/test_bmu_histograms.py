from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import graphsom as gs
from graphsom.data.sequences import Sequences
from graphsom.recognition.bmu_histograms import HistogramModel, _frames, _views
from graphsom.recognition.sampling import systematic_sample, two_folds
from tests.recognition.signals import labelled, stroke, vibration


def plain_views(frames, centre, spacing):
    last = len(frames) - 1
    points = centre + spacing * np.arange(-4, 5)
    firsts = np.clip(points - spacing // 2, 0, last)
    cells = frames[np.minimum(firsts[:, None] + np.arange(spacing), last)].mean(axis=1)
    views = []
    for values in (cells, np.diff(cells, axis=0)):
        offsets = values - values.mean(axis=0)
        views.append(offsets / (np.sqrt(np.mean(offsets**2)) + 1e-6))
    single = frames[np.clip(points, 0, last)]
    steps = np.abs(np.diff(single, axis=0)).reshape(4, 2, -1).mean(axis=1)
    views.append(np.vstack([np.log(steps + 1e-6) / 2, 1.5 * single.mean(axis=0)]))
    return [view.ravel() for view in views]


@settings(max_examples=25)
@given(st.integers(0, 2**32 - 1), st.sampled_from([1, 2, 8]))
def test_views_stay_within_each_sequence(seed, spacing):
    rng = np.random.default_rng(seed)
    sequences = [rng.integers(-9, 9, (n, 2)).astype(float) for n in rng.integers(1, 30, 3)]
    block = Sequences.of_arrays(sequences).blocks.first()
    expected = [plain_views(each, t, spacing) for each in sequences for t in range(len(each))]
    found = _views(_frames(block), np.arange(len(block)), spacing)
    for rows, plain in zip(found, zip(*expected, strict=True), strict=True):
        np.testing.assert_allclose(rows, plain, atol=1e-4)


def test_gaps_are_filled_by_straight_lines():
    whole = np.c_[np.arange(12.0), np.zeros(12)]
    holed = whole.copy()
    holed[3:6, 0] = holed[:, 1] = np.nan
    found, expected = (
        np.hstack(_views(_frames(Sequences.of_arrays([each]).blocks.first()), np.arange(12), 2))
        for each in (holed, whole)
    )
    np.testing.assert_array_equal(found, expected)


def test_scores_are_a_regression_on_plain_counts_of_nodes_and_edges(monkeypatch):
    monkeypatch.setattr("graphsom.recognition.bmu_histograms._WINDOWS_AT_ONCE", 150)
    sequences, labels = labelled(vibration, 2, 3, seed=0)
    usage, _ = HistogramModel.fit(Sequences.of_arrays(sequences), labels, np.ones(2))
    frames, shares = np.concatenate(sequences[:2])[:300], []
    frames[100:110] = np.nan
    block = Sequences.of_arrays([frames]).blocks.first()
    for scale, maps in enumerate(usage.maps):
        spacing = 2**scale
        centres = [t for t in range(0, 300, 2 if spacing > 2 else 1) if not 100 <= t < 110]
        views = _views(_frames(block), np.array(centres), spacing)
        for rows, (prototypes, edges) in zip(views, maps, strict=True):
            nodes = ((rows[:, None] - prototypes) ** 2).sum(axis=2).argmin(axis=1)
            at = dict(zip(centres, nodes, strict=True))
            steps = [(at[t], at.get(t + 2 * spacing)) for t in centres]
            counts = [np.sum(nodes == node) for node in range(len(prototypes))]
            counts += [steps.count(tuple(edge)) for edge in edges]
            shares += [count / len(centres) for count in counts]
    scores = usage.scores(Sequences.of_arrays([sequences[0], frames]))[1]
    np.testing.assert_allclose(scores, np.sqrt(shares) @ usage.weights + usage.offsets, atol=1e-5)


def test_of_many_columns_only_the_most_relevant_are_mapped():
    data = Sequences.of_arrays(list(np.random.default_rng(0).normal(size=(4, 10, 40))))
    usage, _ = HistogramModel.fit(data, np.arange(4) % 2, np.arange(40.0))
    assert usage.columns.tolist() == list(range(24, 40))
    assert usage.scores(data).argmax(axis=1).tolist() == [0, 1, 0, 1]


def test_stored_edges_must_join_nodes_that_exist():
    usage = HistogramModel(**gs.PathClassifier().fit(*labelled(stroke, 2, 2, seed=0)).usage_)
    usage.check_stored(2, 2)
    maps = [[(nodes, edges + 1) for nodes, edges in views] for views in usage.maps]
    with pytest.raises(gs.InputError, match="edges must be whole numbers from 0 to 8"):
        replace(usage, maps=maps).check_stored(2, 2)


def test_subsampling_meets_every_phase_of_a_periodic_signal():
    positions = systematic_sample(1600, 100)
    assert (positions // 16).tolist() == list(range(100))
    assert np.bincount(positions % 4).min() >= 20


def test_each_sequence_is_tested_once_unless_it_is_alone_in_its_class():
    folds = two_folds(np.array([0, 1, 0, 2, 2, 0]))
    assert [[side.tolist() for side in fold] for fold in folds] == [
        [[1, 4, 5], [0, 2, 3]],
        [[0, 1, 2, 3], [5, 4]],
    ]
