"""What `SOM` does when no ``sigma`` is given: the fine-tuning, and the sample."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.datasets import load_breast_cancer, load_digits, load_sample_image, load_wine
from sklearn.preprocessing import scale

import graphsom as gs
from benchmarks.scores import quantization_error, topographic_error
from graphsom.data.dataset import Block
from graphsom.metrics import vectors as metrics
from graphsom.space.lattice import Grid
from graphsom.training.rules import FineTuningRule, neighbour_table


def blobs(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n_rows, 4)) + 3 * np.eye(4)[rng.integers(4, size=n_rows)]


def held_out_errors(rows, shape, **settings):
    rows = scale(rows.astype(float))[np.random.default_rng(0).permutation(len(rows))[:20_000]]
    training, test = np.split(rows, [len(rows) * 3 // 4])
    prototypes = gs.SOM(shape, **settings).fit(training).map_.prototypes
    return quantization_error(test, prototypes), topographic_error(test, prototypes, shape)


@given(st.integers(0, 999), st.sampled_from([(4, 3), (6,), (2, 2), (2,), (1,)]))
def test_the_pulls_and_pushes_are_those_of_each_row_by_itself(seed, shape):
    rng, lattice = np.random.default_rng(seed), Grid(shape)
    rows, vectors = rng.normal(size=(60, 5)), rng.normal(size=(len(lattice), 5))
    block = Block(rows, weights=rng.random(60))
    expected = np.zeros((2, len(lattice), 6))
    for row, weight, distances in zip(rows, block.weights, cdist(rows, vectors), strict=True):
        winner, *others = distances.argsort()
        touches = abs(lattice.positions - lattice.positions[winner]).max(axis=1) <= 1
        for stranger in [node for node in others[:2] if not touches[node]][:1]:
            neighbour = next(node for node in others if touches[node])
            closeness = np.clip(1 - (distances[stranger] / distances[neighbour] - 1) / 0.15, 0, 1)
            expected[[0, 1], [neighbour, stranger]] += weight * closeness * np.append(row, 1)
    codebook = gs.Map.from_prototypes(vectors).codebook
    ranking = metrics.ranked(rows, vectors, "euclidean", False, 3)
    tally = FineTuningRule(lattice, neighbour_table(lattice), 0.1, 1).tally(
        block, ranking, codebook
    )
    np.testing.assert_allclose(np.hstack(tally), np.hstack(expected), atol=1e-9)


@pytest.mark.parametrize("name", ["speech", "cells", "pixels", "digits"])
def test_it_fits_like_a_map_without_order_and_has_far_more_order(name, shared_data):
    def columns(path, pattern):
        return pd.read_parquet(shared_data / path).filter(regex=pattern).to_numpy()

    rows = {
        "speech": lambda: columns("fsdd/cepstra.parquet", r"^c\d+$"),
        "cells": lambda: columns("cytometry/dlbcl.parquet", "^(?!gate)"),
        "pixels": lambda: load_sample_image("china.jpg").reshape(-1, 3),
        "digits": lambda: load_digits().data,
    }[name]()
    shape = (8, 8) if name == "digits" else (10, 10)
    error, disorder = held_out_errors(rows, shape)
    loose = held_out_errors(rows, shape, sigma=(3, 0.3), schedule="exponential")
    assert error < 1.04 * loose[0]
    assert disorder < 0.65 * loose[1]


@pytest.mark.parametrize("load", [load_wine, load_breast_cancer])
def test_with_few_rows_a_node_it_is_the_textbook_map(load):
    rows = scale(load().data)
    textbook = gs.SOM((10, 10), sigma=(5, 0.7), schedule="exponential").fit(rows)
    np.testing.assert_allclose(gs.SOM((10, 10)).fit(rows).map_.prototypes, textbook.map_.prototypes)


@pytest.mark.parametrize("shape", [(10, 10), (20, 20)])
def test_a_rare_group_at_the_very_end_gets_nodes_of_its_own(shape):
    rows = blobs(300_000)
    rows[-300:] = np.random.default_rng(1).normal(-8, 0.5, (300, 4))
    som = gs.SOM(shape).fit(rows)
    assert not set(som.labels_[-300:]) & set(som.labels_[:-300])
    assert -som.score(rows[-300:]) < 2


def test_data_too_large_to_keep_is_read_twice(monkeypatch):
    rows, reads = blobs(60_000), []
    lazy = da.from_array(rows, (10_000, 4)).map_blocks(
        lambda part: reads.append(len(part)) or part, meta=rows[:0]
    )
    monkeypatch.setattr("graphsom.engine.memory.can_keep", lambda _: False)
    som = gs.SOM((5, 5)).fit(lazy)
    assert 2 * len(rows) <= sum(reads) < 2.5 * len(rows)
    np.testing.assert_array_equal(som.map_.prototypes, gs.SOM((5, 5)).fit(rows).map_.prototypes)
    assert som.history_[-1] == pytest.approx(-som.score(rows))


@pytest.mark.parametrize("stop", [3, 12])
def test_a_fit_on_a_sample_resumes_to_the_same_map(tmp_path, stop):
    rows, path = blobs(40_000), tmp_path / "fit.npz"
    stopped = gs.SOM((6, 6)).fit(rows, callback=lambda at: at.number == stop, checkpoint=path)
    np.testing.assert_array_equal(stopped.labels_, stopped.predict(rows))
    resumed, whole = gs.SOM((6, 6)).fit(rows, checkpoint=path), gs.SOM((6, 6)).fit(rows)
    np.testing.assert_array_equal(resumed.map_.prototypes, whole.map_.prototypes)
    np.testing.assert_array_equal(resumed.history_, whole.history_)


def test_counts_stay_above_zero_whether_dense_or_sparse():
    rows = (
        np.random.default_rng(0).poisson(0.3, (15_000, 12))
        + np.arange(12) // 11 * blobs(15_000)[:, :1] ** 2
    )
    dense, sparse = (gs.SOM((5, 5)).fit(form(rows)) for form in (np.array, csr_array))
    assert min(dense.map_.prototypes.min(), sparse.map_.prototypes.min()) >= 0
    assert sparse.score(rows) == pytest.approx(dense.score(rows), rel=0.01)


def test_a_column_that_a_sample_would_miss_is_learned():
    rows = np.c_[blobs(200_000), np.full(200_000, np.nan)]
    rows[[5, 199_990], -1] = 7
    np.testing.assert_allclose(gs.SOM((4, 4), epochs=5).fit(rows).map_.prototypes[:, -1], 7)


def test_a_few_rows_with_all_the_weight_are_learned():
    rows, weights = blobs(100_000), np.zeros(100_000)
    rows[:3], weights[:3] = 20 + np.eye(3, 4), 1
    assert gs.SOM((3, 3)).fit(rows, sample_weight=weights).score(rows[:3]) > -1


def test_a_warm_start_only_fine_tunes():
    rows = blobs(5000)
    som = gs.SOM((6, 6), warm_start=True).fit(rows)
    before, labels = som.history_[-1], som.labels_
    assert som.fit(rows).history_.max() < 1.02 * before
    assert np.mean(som.labels_ == labels) > 0.7


def test_a_sampled_start_on_large_data_is_made_of_its_rows():
    rows = np.random.default_rng(0).normal(size=(40_000, 3))
    som = gs.SOM((5, 4), init="sample", random_state=0)
    start = som._start(rows, None)
    assert len(start.sample.blocks) > 1
    assert cdist(start.codebook.vectors, rows).min(axis=1).max() == 0


@pytest.mark.parametrize(("n_columns", "is_together"), [(2, False), (8, True), (30, False)])
def test_a_remote_group_that_is_too_rare_for_the_sample_gets_a_node(n_columns, is_together):
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((1_000_000, n_columns), np.float32)
    rare = np.arange(200) if is_together else rng.choice(len(rows), 200, replace=False)
    rows[rare, -1] += 30
    som = gs.SOM((10, 10)).fit(rows)
    assert np.isin(som.labels_, som.labels_[rare]).sum() == 200
    assert som.history_[-1] == pytest.approx(-som.score(rows))


def test_the_last_callback_and_checkpoint_have_the_remote_group_too(tmp_path):
    rows = np.random.default_rng(0).standard_normal((1_000_000, 8), np.float32)
    rows[:30, -1] += 30
    path, seen = tmp_path / "fit.npz", []
    som = gs.SOM((10, 10)).fit(rows, callback=seen.append, checkpoint=path)
    assert np.isin(som.labels_, som.labels_[:30]).sum() == 30
    assert seen[-1].error == som.history_[-1]
    again = gs.SOM((10, 10)).fit(rows, checkpoint=path)
    np.testing.assert_array_equal(again.map_.prototypes, som.map_.prototypes)


@pytest.mark.parametrize("tails", ["normal", "standard_cauchy", "lognormal"])
@pytest.mark.parametrize("n_columns", [1, 2, 8])
def test_the_tails_of_a_cloud_draw_no_node_away_to_the_maps_cost(tails, n_columns, monkeypatch):
    rows = getattr(np.random.default_rng(0), tails)(size=(200_000, n_columns))
    found = gs.SOM((10, 10)).fit(rows).history_[-1]
    monkeypatch.setattr("graphsom.training.rules._LEAST_GROUP", np.inf)
    assert found <= 1.005 * gs.SOM((10, 10)).fit(rows).history_[-1]


@pytest.mark.parametrize(
    "change",
    [{"shape": (8, 6)}, {"shape": 50}, {"lattice": "hexagonal"}, {"wrap": True}, {"scale": True}],
)
def test_a_warm_start_refuses_settings_that_it_cannot_follow(change):
    som = gs.SOM(12, warm_start=True).fit(blobs(100)).fit(blobs(100))
    for go_on in (som.set_params(**change).fit, som.partial_fit):
        with pytest.raises(gs.InputError, match=r"the settings ask for .*; fit anew"):
            go_on(blobs(100))
