import math
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.spatial.distance import cdist

import graphsom as gs

WALKS = list(np.random.default_rng(0).normal(size=(12, 25, 2)).cumsum(axis=1))


def transition_counts(prototypes):
    counts = np.zeros((len(prototypes),) * 2)
    for walk in WALKS:
        for step in pairwise(cdist(walk, prototypes).argmin(axis=1)):
            counts[step] += 1
    return counts


def count_matrix(som):
    return np.array(som.graph.get_adjacency(attribute="count").data)


def plain_map():
    return gs.SOM((4, 3), sigma=(2, 0.5)).fit(WALKS)


def test_time1_is_the_plain_map_with_counted_edges():
    time1, plain = gs.TimeSOM((4, 3), time_epochs=0).fit(WALKS), plain_map()
    np.testing.assert_array_equal(time1.map_.prototypes, plain.map_.prototypes)
    np.testing.assert_array_equal(
        count_matrix(time1.map_), transition_counts(plain.map_.prototypes)
    )


def test_time2_follows_the_papers_kernel_and_counts_its_edges_last():
    frames, prototypes = np.concatenate(WALKS), plain_map().map_.prototypes
    for _ in range(5):
        counts = transition_counts(prototypes)
        kernel = counts * math.exp(-1 / 2)
        np.fill_diagonal(kernel, np.maximum(counts.diagonal(), 1))
        pull = (kernel / kernel.sum(axis=1, keepdims=True))[cdist(frames, prototypes).argmin(1)]
        prototypes = pull.T @ frames / pull.sum(axis=0)[:, None]
    time2 = gs.TimeSOM((4, 3), time_epochs=5).fit(WALKS)
    np.testing.assert_allclose(time2.map_.prototypes, prototypes)
    np.testing.assert_array_equal(count_matrix(time2.map_), transition_counts(prototypes))
    assert len(time2.history_) == 25


def test_a_list_a_table_and_a_log_with_gaps_give_one_map():
    table = pd.DataFrame(np.concatenate(WALKS), columns=["x", "y"])
    takes, frames = np.divmod(np.arange(len(table)), 25)
    times = pd.Timestamp("2020-01-01") + pd.to_timedelta(takes * 3600 + frames, unit="s")
    shuffled_log = table.assign(time=times).sample(frac=1, random_state=0)
    expected = gs.TimeSOM((4, 3)).fit(WALKS).map_
    for sequences in (
        gs.read_sequences(table.assign(take=takes), sequence="take"),
        gs.read_sequences(shuffled_log, order="time", max_gap="5min"),
    ):
        found = gs.TimeSOM((4, 3)).fit(sequences).map_
        np.testing.assert_allclose(found.prototypes, expected.prototypes)
        np.testing.assert_array_equal(count_matrix(found), count_matrix(expected))


def test_spoken_digits_with_each_speaker_left_out_match_an_independent_implementation(shared_data):
    expected = {"lattice": 23.34, "neural-gas": 20.72, "time": 20.39, "complete": 20.36}
    words = gs.read_sequences(shared_data / "fsdd/cepstra.parquet", "utterance", "frame")
    speakers = words.metadata["speaker"].to_numpy()
    errors, edges = [], []
    for speaker in np.unique(speakers):
        train, test = words[speakers != speaker], words[speakers == speaker]
        plain = gs.SOM((12, 10), sigma=(6, 1), epochs=20).fit(train).map_
        maps = {topology: plain.rewire(topology, train) for topology in expected}
        maps["time2"] = gs.TimeSOM((12, 10), sigma=(6, 1), time_epochs=5).fit(train).map_
        errors.append({name: som.encode(test).error for name, som in maps.items()})
        edges.append({name: len(som.edges) for name, som in maps.items()})
    errors, edges = pd.DataFrame(errors).mean(), pd.DataFrame(edges).mean()
    assert errors.to_dict() == pytest.approx({**expected, "time2": 17.23}, rel=0.03)
    assert errors.is_monotonic_decreasing
    assert edges["time2"] < edges["time"]


@settings(max_examples=25)
@given(
    st.integers(0, 999),
    st.sampled_from([0, 0.5, 0.95]),
    st.sampled_from([300, 3000]),
    st.sampled_from([None, (4, 1)]),
    st.sampled_from(["euclidean", "manhattan", "cosine"]),
)
def test_the_default_never_ends_worse_than_its_lattice_epochs(seed, memory, length, sigma, metric):
    frames = lfilter([1], [1, -memory], np.random.default_rng(seed).normal(size=(length, 3)), 0)
    fitted = gs.TimeSOM((8, 8), sigma=sigma, metric=metric).fit(frames)
    plain = gs.SOM((8, 8), sigma=sigma, metric=metric).fit(frames)
    assert fitted.score(frames) >= plain.score(frames)
    assert len(set(fitted.labels_)) >= 0.9 * len(set(plain.labels_))


@pytest.mark.parametrize("sigma", [None, (6, 1)])
def test_the_default_keeps_the_gain_of_time2_on_speech(shared_data, sigma):
    words = gs.read_sequences(shared_data / "fsdd/cepstra.parquet", "utterance", "frame")
    is_tested = words.metadata["speaker"].to_numpy() == "theo"
    default, time2 = (
        gs.TimeSOM((12, 10), sigma=sigma, time_epochs=epochs).fit(words[~is_tested]).map_
        for epochs in (None, 5)
    )
    errors = [som.encode(words[is_tested]).error for som in (default, time2)]
    assert errors[0] <= 1.01 * errors[1]
