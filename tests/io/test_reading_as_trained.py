"""New data, in every form, meets a map as the training data did."""

import pickle

import numpy as np
import pandas as pd
import pytest

import graphsom as gs
from tests.command import run

STEP = np.tile(np.linspace(0, 1, 20), 12)
RISES = np.repeat(np.arange(12) % 2, 20)
TABLE = pd.DataFrame(
    {
        "take": np.repeat([f"t{number:02}" for number in range(12)], 20),
        "pos": np.tile(range(20), 12),
        "a": np.where(RISES, STEP, 1 - STEP) * 3 + np.random.default_rng(0).normal(0, 0.05, 240),
        "b": 4 * RISES + np.sin(5 * STEP),
        "word": np.where(RISES, "up", "down"),
    }
)
SHUFFLED = TABLE.sample(frac=1, random_state=0)
OUT_OF_ORDER = pytest.raises(gs.InputError, match="not in the order of its sequences")


def takes(table):
    return gs.read_sequences(table, "take", "pos", label="word")


def test_predict_answers_a_table_row_by_row():
    som = gs.TimeSOM((5, 4)).fit(takes(TABLE))
    expected = som.labels_[SHUFFLED.index]
    np.testing.assert_array_equal(som.predict(SHUFFLED), expected)
    np.testing.assert_array_equal(gs.analysis.cluster_labels(som, SHUFFLED, range(20)), expected)


@pytest.mark.parametrize(
    "table", [SHUFFLED, TABLE.sort_values("pos"), TABLE.sort_values(["take", "a"])]
)
def test_differences_come_from_the_sequences_or_rows_out_of_order_are_refused(table, tmp_path):
    som = gs.TimeSOM((5, 4), differences=1, scale=True).fit(takes(TABLE))
    np.testing.assert_array_equal(som.predict(TABLE), som.labels_)
    assert som.score(table) == pytest.approx(-som.history_[-1])
    table.to_parquet(tmp_path / "rows.parquet", index=False, row_group_size=50)
    for source in (table, tmp_path / "rows.parquet"):
        with OUT_OF_ORDER:
            som.predict(source)


def test_a_flat_y_is_never_paired_with_frames_that_reading_has_moved():
    som = gs.TimeSOM((5, 4)).fit(takes(TABLE))
    assert gs.analysis.node_labels(som, TABLE, TABLE.word).purity.min() == 1
    with OUT_OF_ORDER:
        gs.analysis.node_labels(som, SHUFFLED, SHUFFLED.word)
    for estimator in (gs.SymbolDecoder(), gs.SOMClassifier()):
        with OUT_OF_ORDER:
            estimator.fit(takes(SHUFFLED), SHUFFLED.word)


def test_partial_fit_cuts_a_table_into_its_sequences():
    som = gs.TimeSOM((5, 4), random_state=0).fit(takes(TABLE)).partial_fit(SHUFFLED)
    assert som.map_.edges.counts.sum() == 2 * 12 * 19
    assert not hasattr(som, "labels_")


def test_a_list_of_paths_and_a_given_map_keep_the_roles(tmp_path):
    paths = [tmp_path / "1.csv", tmp_path / "2.csv"]
    TABLE[:120].to_csv(paths[0], index=False)
    TABLE[120:].to_csv(paths[1], index=False)
    of_rows = gs.SOM((6, 5)).fit(TABLE[["a", "b"]]).map_.rewire("complete")
    classifier = gs.TemplateClassifier(som=of_rows).fit(takes(SHUFFLED))
    assert classifier.predict(paths).tolist() == ["down", "up"] * 6


def test_a_map_of_rows_takes_each_file_of_a_folder_as_a_sequence(tmp_path):
    for name, take in TABLE.groupby("take"):
        take[["a", "b", "word"]].to_csv(tmp_path / f"{name}.csv", index=False)
    som = gs.SOM((3, 3)).fit(gs.read_vectors(tmp_path, label="word")).map_
    assert len(som.encode(tmp_path).paths) == 12
    assert som.rewire("time", tmp_path).edges.counts.sum() == 12 * 19


def test_recordings_get_the_cepstra_of_the_training_data(shared_data):
    files = sorted((shared_data / "fsdd/wav").glob("0_*_0.wav"))
    som = gs.TimeSOM((3, 3)).fit(gs.read_audio(files, step=0.02))
    np.testing.assert_array_equal(som.predict(files), som.labels_)


@pytest.mark.parametrize(
    "data", [TABLE[["a", "b"]].to_numpy().reshape(12, 20, 2), STEP, STEP[:, None], list(STEP)]
)
def test_a_time_map_takes_again_every_form_that_it_trained_on(data):
    som = gs.TimeSOM((4,)).fit(data)
    np.testing.assert_array_equal(som.predict(data), som.labels_)
    assert som.map_.assign(data)["node"].tolist() == np.hstack(som.map_.encode(data).paths).tolist()
    np.testing.assert_array_equal(som.map_.rewire("time", data).edges.counts, som.map_.edges.counts)


def test_rows_of_no_weight_start_no_node_and_have_no_vote_and_no_error():
    far = TABLE.assign(a=TABLE.a + 1000, word="far", w=0.0)
    table = pd.concat([TABLE.assign(w=1.0), far], ignore_index=True)
    rows = gs.read_vectors(table, ["a", "b"], label="word", weight="w")
    som = gs.SOM((3, 3), init="sample", sigma=0.1, neighbourhood="bubble", random_state=0)
    classifier = gs.SOMClassifier(som).fit(rows)
    assert classifier.map_.prototypes.max() < 10
    assert classifier.score(TABLE) == 1
    assert classifier.som_.score(rows) == pytest.approx(-classifier.som_.history_[-1])


def test_a_saved_classifier_of_rows_assigns_classes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SHUFFLED.to_csv("rows.csv", index=False)
    with gs.open_store("maps") as store:
        store.save("c", gs.SOMClassifier().fit(TABLE[["a", "b"]], TABLE.word))
    run(*"assign c rows.csv --out out.csv".split())
    assert pd.read_csv("out.csv")["predicted"].tolist() == SHUFFLED.word.tolist()


def test_a_map_of_lazy_data_does_not_hold_on_to_the_rows(tmp_path):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(150_000, 8)), columns=[*"abcdefgh"])
    rows.to_parquet(tmp_path / "rows.parquet", row_group_size=30_000)
    som = gs.SOM((3, 3), epochs=1).fit(tmp_path / "rows.parquet")
    assert len(pickle.dumps(som)) < rows.to_numpy().nbytes / 50


def test_an_imported_codebook_needs_a_known_metric():
    with pytest.raises(gs.InputError, match="metric must be one of"):
        gs.Map.from_prototypes(np.eye(2), "l1")


def test_labels_indexed_by_id_are_paired_by_id():
    data, words = takes(SHUFFLED), TABLE.groupby("take").word.first()
    assert gs.TemplateClassifier().fit(data, words).score(data) == 1
    assert gs.SOMClassifier().fit(data, words).score(data) == 1
    assert gs.analysis.node_labels(gs.SOM((5, 4)).fit(data), data, words).purity.min() == 1
    with pytest.raises(gs.InputError, match="no label for id 't00'"):
        gs.TemplateClassifier().fit(data, words.rename({"t00": "other"}))


def test_a_shuffled_index_of_row_numbers_is_no_id():
    som, rows = gs.SOM((5, 4)).fit(TABLE[["a", "b"]]), SHUFFLED[["a", "b"]]
    for data in (rows, rows.to_numpy()):
        assert gs.analysis.node_labels(som, data, SHUFFLED.word).purity.min() == 1


def test_a_file_of_one_sequence_needs_no_sequence_column(tmp_path):
    classifier = gs.TemplateClassifier().fit(takes(TABLE))
    for name in ("t00", "t01"):
        one = TABLE[TABLE["take"] == name].drop(columns=["take", "word"])
        one.to_csv(tmp_path / f"{name}.csv", index=False)
    assert classifier.predict(tmp_path / "t01.csv").tolist() == ["up"]
    assert classifier.predict(tmp_path).tolist() == ["down", "up"]
    renamed = TABLE.rename(columns={"take": "outing"}).assign(pos=range(240))
    with pytest.raises(gs.InputError, match="'outing' seems to tell sequences apart"):
        classifier.predict(renamed)
    with pytest.raises(gs.InputError, match="no column 'tkae'"):
        classifier.read(TABLE, sequence="tkae")


def test_a_bare_table_loses_no_column_in_silence(recwarn):
    gs.SOM((3, 3)).fit(SHUFFLED[["a", "b"]])
    assert not recwarn
    with pytest.warns(UserWarning, match=r"leaving out the columns year \(named like a date\)"):
        gs.SOM((3, 3)).fit(TABLE[["a", "b"]].assign(year=2000 + RISES))
