from itertools import groupby, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import GroupKFold, cross_val_score

import graphsom as gs
from tests.recognition.signals import as_table, babble

_, FRAMES, LABELS = babble(20, seed=0)


@pytest.fixture(scope="module")
def decoder():
    return gs.SymbolDecoder().fit(FRAMES, LABELS)


def test_strings_and_their_spans_are_found(decoder):
    strings, frames, labels = babble(5, seed=1)
    assert decoder.predict(frames) == strings
    by_frame = decoder.predict_frames(frames)
    assert np.mean(np.concatenate(by_frame) == np.concatenate(labels)) > 0.95
    for number, rows in decoder.segments(frames).groupby("id"):
        assert rows.start.tolist() == [0, *rows.stop[:-1]]
        assert np.repeat(rows.symbol, rows.stop - rows.start).tolist() == by_frame[number].tolist()


def test_decoding_removes_the_flicker_of_noisy_frames():
    _, frames, labels = babble(60, seed=0, noise=1.2)
    decoder = gs.SymbolDecoder().fit(frames[:40], labels[:40])
    flickering = gs.SymbolDecoder(states=1, transition_weight=0).fit(frames[:40], labels[:40])
    assert decoder.score(frames[40:], labels[40:]) > 0.9
    assert flickering.score(frames[40:], labels[40:]) < 0.6


def test_the_states_are_the_likeliest_of_all_by_brute_force():
    _, frames, labels = babble(10, seed=0, noise=2)
    decoder = gs.SymbolDecoder((3, 2), states=1, transition_weight=0.2).fit(frames, labels)
    heard = np.random.default_rng(0).normal(1.5, 3, (6, 2))
    (prepared,) = decoder.map_.prepare([heard])
    squares = ((prepared[:, None] - decoder.map_.codebook.vectors) ** 2).sum(axis=2)
    by_state = np.log(np.exp(-squares / (2 * decoder.variance_)) @ decoder.emissions_)
    walks = np.array(list(product(range(4), repeat=6)))
    steps = np.log(decoder.transitions_[walks[:, :-1], walks[:, 1:]]).sum(axis=1)
    best = walks[(by_state[np.arange(6), walks].sum(axis=1) + 0.2 * steps).argmax()]
    assert len(set(best)) > 1
    assert decoder.predict_frames([heard])[0].tolist() == decoder.classes_[best].tolist()


def test_the_score_counts_edits(decoder):
    frames = np.repeat([(0, 0), (3, 0), (0, 3)], 8, axis=0)
    assert decoder.predict([frames]) == [list("abc")]
    # One symbol that training never saw is replaced, and one is missed.
    assert decoder.score([frames], [np.repeat(list("axcd"), 6)]) == 1 - 2 / 4


def test_labels_come_flat_or_with_the_data_and_it_is_stored(decoder, tmp_path):
    data = gs.read_sequences(as_table(FRAMES, LABELS), "take", "step", label="kind")
    with gs.open_store(tmp_path / "maps") as store:
        store.save("babble", gs.SymbolDecoder().fit(data), data=data)
        loaded = store.load("babble")
    for other in (loaded, gs.SymbolDecoder().fit(FRAMES, np.concatenate(LABELS))):
        np.testing.assert_array_equal(other.emissions_, decoder.emissions_)
        assert other.predict(data) == decoder.predict(FRAMES)
    groups = np.arange(20) % 2
    assert cross_val_score(gs.SymbolDecoder(), data, groups=groups, cv=GroupKFold(2)).min() > 0.95


@settings(max_examples=15)
@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=6), min_size=1, max_size=3))
def test_tiny_data_and_wild_frames_give_known_symbols(labels):
    frames = [np.array(each, float) for each in labels]
    decoder = gs.SymbolDecoder().fit(frames, labels)
    for string in decoder.predict([*frames, np.array([1e200]), np.array([0.0, 1e9, 0.0])]):
        assert string == [symbol for symbol, _ in groupby(string)] != []
        assert set(string) <= set(np.concatenate(labels))


@pytest.mark.parametrize(
    ("options", "labels", "message"),
    [
        ({}, None, "no labels"),
        ({}, [list("aab"), list("a")], "sequence 1 has 2 frames and 1 labels"),
        ({}, [list("aab")], "2 sequences and 1 lists"),
        ({}, ["a", "b", "a"], "2 sequences and 3 labels, for 5 frames"),
        ({"states": 0}, list("aabab"), "states must be"),
        ({"transition_weight": -1}, list("aabab"), "transition_weight must be"),
        ({"transition_weight": (1, 2)}, list("aabab"), "transition_weight must be"),
    ],
)
def test_bad_input_is_named(options, labels, message):
    with pytest.raises(gs.InputError, match=message):
        gs.SymbolDecoder(**options).fit([[0.0, 0.0, 1.0], [0.0, 1.0]], labels)


def test_recordings_get_spans_in_seconds(tmp_path):
    import soundfile

    rng, t = np.random.default_rng(0), np.arange(8000) / 8000
    tones = np.sin(2 * np.pi * np.where(t < 0.4, 400, 2000) * t) / 2 + rng.normal(0, 0.01, len(t))
    soundfile.write(tmp_path / "tones.wav", tones, 8000)
    recording = gs.read_audio(tmp_path)
    labels = np.where(np.arange(recording.n_rows) * 0.008 < 0.4, "low", "high")
    segments = gs.SymbolDecoder().fit(recording, labels).segments(tmp_path)
    assert segments[["id", "symbol"]].to_numpy().tolist() == [["tones", "low"], ["tones", "high"]]
    np.testing.assert_allclose(segments.stop_seconds, [0.4, 1], atol=0.02)
