import numpy as np
import pytest

import graphsom as gs
from tests.recognition.signals import babble, spoken


def test_label_vectors_and_templates_worked_out_on_paper():
    som = gs.Map.from_prototypes([[0.0], [5.0], [99.0]])
    frames, labels = [[0] * 7 + [5], [5, 5]], [list("aaabbbbb"), list("bb")]
    recognizer = gs.WordRecognizer({"ab": "a b"}, som=som).fit(frames, labels)
    np.testing.assert_allclose(recognizer.label_vectors_, [[0.6, 0.8], [0, 1], [0, 0]])
    assert recognizer.durations_.tolist() == [3, 3.5]
    ideal = np.array([[1, 0]] * 3 + [[0, 1]] * 4)
    expected = gs.dtw_path(np.array([[0.6, 0.8], [0, 1]]), ideal).distance
    assert recognizer.distances([[0.1, 4.0]])[0, 0] == pytest.approx(expected)


def test_words_are_added_without_a_recording_and_stored(tmp_path):
    _, frames, labels = babble(20, seed=0)
    recognizer = gs.WordRecognizer({"dab": "d a b", "bad": list("bad")}).fit(frames, labels)
    recognizer.add_word("cab", "c a b").add_word("dab", "d c b")
    rng = np.random.default_rng(1)
    heard = [spoken(word, rng)[0] for word in ("cab", "bad", "dab", "dcb")]
    assert recognizer.predict(heard).tolist() == ["cab", "bad", "dab", "dab"]
    with gs.open_store(tmp_path / "maps") as store:
        store.save("words", recognizer)
        loaded = store.load("words")
    np.testing.assert_array_equal(loaded.distances(heard), recognizer.distances(heard))


def test_bad_input_is_named():
    _, frames, labels = babble(2, seed=0)
    recognizer = gs.WordRecognizer(som=gs.TimeSOM((3, 2))).fit(frames, labels)
    with pytest.raises(gs.InputError, match="vocabulary is empty"):
        recognizer.predict(frames)
    with pytest.raises(gs.InputError, match="'tab' has the symbol 't', which no frame had"):
        recognizer.add_word("tab", "t a b")
    with pytest.raises(gs.InputError, match="has no symbols"):
        recognizer.add_word("hush", "")
