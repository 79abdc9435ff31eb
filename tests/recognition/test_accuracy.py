"""The defaults on public data."""

import numpy as np
import pandas as pd
import pytest

import graphsom as gs


def split(folder, label):
    data = gs.read_sequences(folder / "cepstra.parquet", "utterance", "frame", label=label)
    in_test = data.metadata["split"].to_numpy() == "test"
    return data[~in_test], data[in_test]


@pytest.fixture(scope="module")
def digits(shared_data):
    path = shared_data / "fsdd" / "cepstra.parquet"
    return gs.read_sequences(path, "utterance", "frame", label="word")


def test_spoken_digits_on_the_official_split(digits):
    in_test = np.array([int(name.rpartition("_")[2]) < 5 for name in digits.ids])
    assert gs.PathClassifier().fit(digits[~in_test]).score(digits[in_test]) >= 0.99


def test_spoken_digits_of_a_speaker_left_out(digits):
    speakers = digits.metadata["speaker"].to_numpy()
    scores = [
        gs.PathClassifier().fit(digits[speakers != speaker]).score(digits[speakers == speaker])
        for speaker in np.unique(speakers)
    ]
    assert np.mean(scores) >= 0.87


def test_japanese_vowels(shared_data):
    training, test = split(shared_data / "japanese_vowels", "speaker")
    classifier = gs.PathClassifier().fit(training)
    accuracy = classifier.score(test)
    assert accuracy >= 0.98
    assert classifier.predict_proba(test).max(axis=1).mean() == pytest.approx(accuracy, abs=0.03)


def test_appliances_whose_currents_span_five_orders_of_magnitude(shared_data):
    wanted = [("set", "==", "PLAID"), ("split", "==", "train")]
    table = pd.read_parquet(shared_data / "series" / "series.parquet", filters=wanted)
    data = gs.read_sequences(table[["series", "label", "value"]], "series", label="label")
    held_out = np.arange(len(data)) % 4 == 0
    assert gs.PathClassifier().fit(data[~held_out]).score(data[held_out]) >= 0.85


def test_phones(shared_data):
    training, test = split(shared_data / "phones", "phone")
    decoder = gs.SymbolDecoder().fit(training)
    assert decoder.n_features_in_ == 10
    assert 1 - decoder.score(test) <= 0.42
