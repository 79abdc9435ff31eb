import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import graphsom as gs
from tests.chains import counted_map, draw_states, random_counts
from tests.logs import plant_faults, pump_runs


def shuffled_in_blocks(sequences, size=4):
    rng = np.random.default_rng(0)
    cut = [np.split(frames, range(size, len(frames), size)) for frames in sequences]
    return [np.concatenate([blocks[at] for at in rng.permutation(len(blocks))]) for blocks in cut]


def aucs(som, familiar, strange):
    """How well novelty, the bare cost of following the edges, and the error tell the two apart."""
    both, truth = [*familiar, *strange], [0] * len(familiar) + [1] * len(strange)
    errors = som.rewire("complete").encode(both).errors
    scores = som.novelty(both).sequences, som.encode(both).errors - errors, errors
    return [roc_auc_score(truth, np.round(score, 9)) for score in scores]


@pytest.fixture(scope="module")
def digits(shared_data):
    words = gs.read_sequences(shared_data / "fsdd/cepstra.parquet", "utterance", "frame")
    takes = np.array([int(name.split("_")[-1]) for name in words.ids])
    return words, takes, list(words[takes < 5])


@pytest.mark.parametrize("shape", [(12, 10), (28, 15)])
def test_spoken_digits_are_told_from_the_same_frames_in_another_order(digits, shape):
    words, takes, test = digits
    som = gs.TimeSOM(shape).fit(words[takes >= 5]).map_
    novelty, _, error = aucs(som, test, shuffled_in_blocks(test))
    assert novelty >= 0.97
    assert error == pytest.approx(0.5, abs=0.001)


def test_more_spoken_digits_do_not_blunt_it(digits):
    words, takes, test = digits
    maps = [gs.TimeSOM((6, 5)).fit(words[(takes >= 5) & (takes < n)]).map_ for n in (7, 15, 50)]
    novelty, bare, _ = np.transpose([aucs(som, test, shuffled_in_blocks(test)) for som in maps])
    assert 0.96 <= novelty[0] <= novelty[1] <= novelty[2]
    assert novelty[2] >= 0.97
    assert bare[-1] < 0.92 < bare[0]


def test_it_stays_sharp_when_glitches_have_made_every_edge():
    rng = np.random.default_rng(0)
    cycle = 0.6 * np.eye(8) + 0.39 * np.roll(np.eye(8), 1, axis=1) + 0.01 / 8
    states = draw_states(cycle, 3100, 60, rng)
    sequences = list(np.eye(8)[states] + rng.normal(scale=0.05, size=(*states.shape, 8)))
    familiar, reversed_ = sequences[-100:], [frames[::-1] for frames in sequences[-100:]]
    maps = [gs.Map.from_prototypes(np.eye(8)).rewire("time", sequences[:n]) for n in (5, 100, 3000)]
    assert [len(som.edges) == 64 for som in maps] == [False, False, True]
    novelty, bare, _ = np.transpose([aucs(som, familiar, reversed_) for som in maps])
    assert novelty.tolist() == [1, 1, 1]
    assert bare[-1] == 0.5


@pytest.mark.parametrize("settings", [{}, *({"shape": (n, n), "scale": True} for n in (4, 8, 25))])
def test_on_real_logs_it_does_not_lose_to_the_distance_to_the_nearest_node(shared_data, settings):
    for cases in (pump_runs(shared_data), [plant_faults(shared_data)]):
        found = []
        for normal, runs, truths in cases:
            som = gs.TimeSOM(**settings).fit([normal]).map_
            for run, truth in zip(runs, truths, strict=True):
                scores = som.novelty([run]).frames[0], som.place([run]).errors
                found.append([roc_auc_score(truth, each) for each in scores])
        novelty, distance = np.mean(found, axis=0)
        assert novelty > max(distance - 0.001, 0.69)


def test_a_wrong_order_of_noisy_states_counts_though_the_next_node_is_mostly_noise():
    rng = np.random.default_rng(0)

    def visit(states):
        return np.repeat(20 * np.eye(3)[states], 30, axis=0) + rng.normal(
            size=(30 * len(states), 3)
        )

    som = gs.SOM((10, 10), sigma=(3, 0.2), topology="time").fit(visit([0, 1, 2] * 20))
    right, wrong = som.map_.novelty([visit([0, 1, 2, 0]), visit([0, 2, 1, 0])]).frames
    assert wrong.max() > 5 * right.max()


def test_each_term_of_a_score_worked_by_hand():
    # Every move has length 2, and 1 -> 0 is a tenth as common as 1 -> 2.
    som = counted_map([[50, 10, 0], [1, 50, 10], [0, 0, 50]], [[0], [2], [4]])
    usual, rare, unseen, remote = [0, 2, 4], [2, 0, 0], [0, 4, 4], [4, 14, 4]
    found = som.novelty([np.c_[each] for each in (usual, rare, unseen, remote)])
    far = 0.02 * (10 / 2) ** 2 + (10 / 2 - 2) ** 2
    expected = [[0, 0, 0], [0, 0.3 * np.log(10), 0], [2**2 / 4, 0, 0], [0, far, 0]]
    np.testing.assert_allclose(np.sort(found.frames), np.sort(expected), atol=1e-12)
    np.testing.assert_allclose(found.sequences, np.mean(expected, axis=1))
    assert found.frames[1].argmax() == found.frames[3].argmax() == 1


def test_resting_where_no_data_was_is_novel():
    som = counted_map([[150, 0, 9], [0, 0, 0], [9, 0, 150]])
    living, dead = som.novelty([np.zeros(5), np.ones(5)]).sequences
    assert living == 0 < dead


@given(st.integers(0, 10_000), st.integers(1, 6), st.sampled_from([1e-6, 1e6]))
def test_a_score_is_free_of_the_unit_and_of_the_other_sequences(seed, n_nodes, unit):
    rng = np.random.default_rng(seed)
    counts, prototypes = random_counts(seed, n_nodes), rng.normal(size=(n_nodes, 2))
    sequences = [rng.normal(size=(length, 2)) for length in (1, 7, 4)]
    together = counted_map(counts, prototypes).novelty(sequences)
    assert all((frames >= 0).all() for frames in together.frames)
    alone = counted_map(counts, prototypes).novelty(sequences[2:])
    np.testing.assert_allclose(alone.frames[0], together.frames[2])
    if n_nodes > 1:
        scaled = counted_map(counts, unit * prototypes).novelty([unit * each for each in sequences])
        np.testing.assert_allclose(scaled.sequences, together.sequences, atol=1e-9)


def test_assign_has_the_scores_as_a_column_also_for_lazy_data_with_missing_cells():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(90, 2)).cumsum(axis=0), columns=["x", "y"])
    table["take"] = np.repeat(["a", "b", "c"], 30)
    som = gs.TimeSOM((4, 3), differences=1, scale=True).fit(gs.read_sequences(table, "take")).map_
    table = table[::-1].reset_index(drop=True)
    table.loc[40, "x"] = np.nan
    scores = np.concatenate(som.novelty(table).frames)
    assert np.isfinite(scores).all()
    np.testing.assert_array_equal(som.assign(table).nearest_node, som.place(table).nodes)
    assert scores.max() > 0
    np.testing.assert_allclose(som.assign(table).novelty, scores)
    lazy = dd.from_pandas(table, npartitions=3)
    np.testing.assert_allclose(som.assign(lazy).novelty.compute(), scores)
    np.testing.assert_allclose(som.novelty(lazy).sequences, scores.reshape(3, 30).mean(axis=1))


def test_a_map_of_items_has_no_paths_to_score():
    som = gs.MedianSOM((2,), metric="edit").fit(["a", "ab", "abc"]).map_
    for call in (lambda: som.novelty([[1.0]]), som.stream):
        with pytest.raises(gs.InputError, match="needs a map of vectors"):
            call()
