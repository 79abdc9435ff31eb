import json
from itertools import pairwise
from tempfile import TemporaryDirectory

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GroupKFold, cross_val_score, train_test_split

from graphsom import InputError, Sequences, read_sequences, read_vectors
from graphsom.data import vectors as vectors_module
from graphsom.data.schema import Schema
from graphsom.engine import memory
from graphsom.io.formats import parquet
from graphsom.io.reading import read
from tests.partitioned import weighted


def speech(lengths=(3, 1, 4, 2)):
    owners = np.repeat(np.arange(len(lengths)), lengths)
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "utterance": [f"u{9 - owner}" for owner in owners],
            "speaker": np.array(["ann", "bob"])[owners % 2],
            "frame": np.concatenate([np.arange(length) for length in lengths]),
            "phone": rng.choice(["a", "b"], len(owners)),
            "x": rng.normal(size=len(owners)),
            "y": rng.normal(size=len(owners)),
        }
    )


def as_lists(sequences):
    return [frames.tolist() for frames in sequences]


def read_in_files(table, cuts, folder, **options):
    """Read a table from Parquet files that end at the cuts, a part for each file."""
    for number, (first, stop) in enumerate(pairwise(sorted({0, *cuts, len(table)}))):
        table[first:stop].to_parquet(f"{folder}/part-{number}.parquet", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parquet, "_JOINED_BYTES", 1)
        return read_sequences(folder, columns=["x", "y"], **options)


def assert_blocks_hold_whole_sequences(sequences):
    blocks = sequences.blocks.gather()
    assert [block.first_row for block in blocks] == sequences.block_starts[:-1].tolist()
    assert [len(block.starts) - 1 for block in blocks] == list(sequences.block_sequences)
    assert [(b.starts[0], b.starts[-1]) for b in blocks] == [(0, n) for n in sequences.block_rows]
    lengths = np.concatenate([np.diff(block.starts) for block in blocks])
    np.testing.assert_array_equal(lengths, sequences.lengths)


@given(st.lists(st.integers(1, 6), min_size=1, max_size=9), st.booleans(), st.data())
def test_no_cut_and_no_order_of_rows_changes_the_sequences(lengths, shuffled, data):
    table = speech(lengths).sample(frac=1, random_state=1) if shuffled else speech(lengths)
    cuts = data.draw(st.sets(st.integers(0, len(table)), max_size=8))
    groups = {name: g.sort_values("frame") for name, g in table.groupby("utterance", sort=False)}
    roles = {"sequence": "utterance", "order": "frame", "label": "phone"}
    with TemporaryDirectory() as folder:
        for found in (read_in_files(table, cuts, folder, **roles), read_sequences(table, **roles)):
            assert as_lists(found) == [g[["x", "y"]].to_numpy().tolist() for g in groups.values()]
            assert found.ids.tolist() == list(groups)
            assert as_lists(found.frame_labels) == [g.phone.tolist() for g in groups.values()]
            assert_blocks_hold_whole_sequences(found)


@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 40)), min_size=1, unique=True),
    st.integers(1, 5),
    st.sets(st.integers(0, 30), max_size=8),
)
def test_logs_are_cut_at_their_gaps_wherever_the_files_end(readings, gap, cuts):
    table = pd.DataFrame(readings, columns=["sensor", "second"]).assign(x=lambda t: t.second, y=0.5)
    expected = {}
    for sensor, log in table.groupby("sensor", sort=False):
        seconds = np.sort(log.second)
        for number, run in enumerate(np.split(seconds, np.flatnonzero(np.diff(seconds) > gap) + 1)):
            expected[f"{sensor}#{number}"] = run.tolist()
    with TemporaryDirectory() as folder:
        cuts = {cut for cut in cuts if cut < len(table)}
        found = read_in_files(table, cuts, folder, sequence="sensor", order="second", max_gap=gap)
        assert list(zip(found.ids, (f[:, 0].tolist() for f in found), strict=True)) == [
            *expected.items()
        ]
        assert_blocks_hold_whole_sequences(found)


TIMES = pd.Timestamp("2024-01-13 09:50") + pd.to_timedelta([21, 0, 5, 20, 10], "min")


@pytest.mark.parametrize(
    ("times", "gap"),
    [
        (TIMES, "5min"),
        (TIMES.tz_localize("Asia/Tokyo"), pd.Timedelta(minutes=5)),
        (TIMES.strftime("%Y-%m-%dT%H:%M:%S+02:00"), np.timedelta64(300, "s")),
        (TIMES.strftime("%d/%m/%Y %H:%M"), "5min"),
        (TIMES.strftime("%m/%d/%Y %I:%M %p"), "5min"),
        (["10:11", "9:50", "9:55", "10:10", "10:00"], "5min"),
        (["21", "0", "5", "20", "10"], "5"),
        ([0.9, 0.2, 0.3, 0.8, 0.4], 0.1),
    ],
)
def test_one_long_log(times, gap):
    log = pd.DataFrame({"when": times, "level": [4.5, 0.5, 1.5, 3.5, 2.5]})
    sequences = read_sequences(log, order="when", max_gap=gap)
    assert as_lists(sequences) == [[[0.5], [1.5], [2.5]], [[3.5], [4.5]]]
    roles = json.loads(json.dumps(sequences.roles))
    assert as_lists(read_sequences(log, **roles)) == as_lists(sequences)


@pytest.mark.parametrize(
    ("data", "lengths", "width"),
    [
        ([np.ones((3, 2)), np.ones((1, 2))], [3, 1], 2),
        ([[1, 2, 3], [4, 5]], [3, 2], 1),
        (np.ones((2, 5, 3)), [5, 5], 3),
        (np.ones((5, 3)), [5], 3),
        (np.ones(5), [5], 1),
        (da.ones((3, 5, 2), chunks=2), [5, 5, 5], 2),
        (da.ones(5, chunks=2), [5], 1),
        (np.array([np.ones((3, 2)), np.ones((1, 2))], dtype=object), [3, 1], 2),
        (speech()[["x", "y"]], [10], 2),
        (read_vectors(speech()), [10], 2),
        (read_vectors(dd.from_pandas(speech(), npartitions=3)), [10], 2),
        ([speech()[["x", "y"]], speech()[["y", "x"]][:4]], [10, 4], 2),
    ],
)
def test_what_counts_as_sequences(data, lengths, width):
    sequences = read_sequences(data)
    assert [frames.shape for frames in sequences] == [(length, width) for length in lengths]
    assert sequences.ids.tolist() == list(range(len(lengths)))
    assert_blocks_hold_whole_sequences(sequences)


def test_long_lists_are_cut_between_sequences():
    lengths = [1, 90_000, 2, *[500] * 100]
    sequences = read_sequences(
        [np.full((length, 1), 1.0 * at) for at, length in enumerate(lengths)]
    )
    assert len(sequences.blocks) > 2
    assert [sequences[at][-1, 0] for at in range(len(lengths))] == list(range(len(lengths)))
    assert_blocks_hold_whole_sequences(sequences)
    assert read(sequences, Schema("vectors")) is sequences
    heavy = weighted(sequences, np.ones(sum(lengths)))
    assert all(len(block.weights) == block.starts[-1] for block in heavy.blocks.gather())


def test_each_file_of_a_folder_is_a_sequence(tmp_path):
    for suffix in ("csv", "npy"):
        for name, rows in speech().groupby("utterance"):
            if suffix == "csv":
                rows[["frame", "x", "y"]].to_csv(tmp_path / f"{name}.csv", index=False)
            else:
                np.save(tmp_path / name, rows[["x", "y"]])
        sequences = read_sequences(tmp_path / f"*.{suffix}")
        assert sequences.ids.tolist() == ["u6", "u7", "u8", "u9"]
        assert sequences.lengths.tolist() == [2, 4, 1, 3]
        one = read_sequences(tmp_path / f"u7.{suffix}", columns=["x", "y"], **sequences.roles)
        assert as_lists(one) == [sequences[1].tolist()]


def test_metadata_may_name_files_with_their_endings(tmp_path):
    for name in ("a", "b"):
        speech()[["x", "y"]].to_csv(tmp_path / f"{name}.csv", index=False)
    moves = pd.DataFrame({"name": ["b.csv", "a.csv"], "move": ["run", "walk"]})
    assert read_sequences(tmp_path, label="move", metadata=moves).labels.tolist() == ["walk", "run"]


def test_a_column_named_as_metadata_cuts_nothing_now_or_later():
    log = LOG.assign(session=[1, 1, 2, 2, 2])
    roles = read_sequences(log, order="when", metadata="session").roles
    assert len(read_sequences(log, **roles)) == len(read_sequences(LOG, **roles)) == 1


def test_notes_by_sequence_and_by_frame():
    table = speech()
    sequences = read_sequences(
        dd.from_pandas(table, npartitions=3), "utterance", "frame", label="phone"
    )
    assert sequences.labels is None
    assert sequences.metadata.to_pydict() == {"speaker": ["ann", "bob", "ann", "bob"]}
    (info,) = read_sequences(table, "utterance", "frame", label="phone").row_info().gather()
    assert info.ids.to_pylist() == table.utterance.tolist()
    assert info.metadata.to_pydict() == table[["speaker", "frame"]].to_dict("list")

    words = pd.DataFrame({"utterance": ["u6", "u7", "u8", "u9"], "word": [*"dcba"]})
    labelled = read_sequences(table, "utterance", "frame", label="word", metadata=words)
    assert labelled.labels.tolist() == [*"abcd"]
    assert read_sequences(table, **labelled.roles).labels is None


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("key", [slice(1, None), [3, 0, 0], [0, 2], [True, False, False, True]])
def test_indexing_counts_sequences(key, is_large, tmp_path, monkeypatch):
    monkeypatch.setattr(vectors_module, "_SMALL_BYTES", 0 if is_large else 2**30)
    sequences = read_in_files(speech(), [2, 5], tmp_path, sequence="utterance", label="speaker")
    some, positions = sequences[key], np.arange(4)[key]
    assert as_lists(some) == [as_lists(sequences)[at] for at in positions]
    assert as_lists(some) == [sequences[at].tolist() for at in positions]
    assert some.ids.tolist() == sequences.ids[positions].tolist()
    assert some.labels.tolist() == sequences.labels[positions].tolist()
    assert_blocks_hold_whole_sequences(some)


def test_scikit_learn_splits_sequences():
    sequences = read_sequences(speech([2] * 8), "utterance", "frame", label="speaker")
    train, test, y, _ = train_test_split(sequences, sequences.labels, random_state=0)
    assert isinstance(train, Sequences)
    assert sorted([*train.ids, *test.ids]) == sorted(sequences.ids)
    assert train.labels.tolist() == y.tolist()
    labels = sequences.labels
    scores = cross_val_score(DummyClassifier(), sequences, labels, groups=labels, cv=GroupKFold(2))
    assert scores.tolist() == [0, 0]


BOTH = {"sequence": "utterance", "order": "frame"}
LOG = pd.DataFrame({"when": TIMES, "x": 0.5})


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([], {}, "empty"),
        ([np.ones((3, 2)), np.ones((3, 4))], {}, "sequence 1 has 4 columns, and sequence 0 has 2"),
        ([np.ones((3, 2)), np.ones((0, 2))], {}, "sequence 1: the data is empty"),
        ([LOG, LOG.assign(y=1.5)], {}, "sequence 1 has column 'y', which sequence 0 lacks"),
        ([[1, 2], [3, np.inf]], {}, "sequence 1, frame 1, column 0: .*infinity"),
        ([[1, 2], [3, "x"]], {}, "sequence 1: row 1, column 0: 'x' is not a number"),
        (speech(), {"sequence": "take"}, "no column 'take'"),
        (
            speech().replace({"frame": {3: 0}}),
            BOTH,
            "row 7: frame 0 repeats .*row 4 in sequence 'u7'",
        ),
        (speech().replace({"frame": {3: None}}), BOTH, "row 7, column 'frame': the cell is empty"),
        (speech().replace({"utterance": {"u8": None}}), BOTH, "row 3, column 'utterance'"),
        (speech(), {}, "column 'utterance' seems to tell sequences apart"),
        (pd.concat([LOG[["x"]]] * 2, keys=[0, 1]), {}, "column 'level_0' seems to tell"),
        (speech()[["frame", "x"]], {}, "not in the order of column 'frame'"),
        (speech()[["frame", "x"]], {"order": "frame"}, "repeats .* several sequences"),
        (speech()[::-1], {"sequence": "utterance"}, "not in the order of column 'frame'"),
        (LOG, {"max_gap": "5min"}, "needs an order column"),
        (LOG, {"order": "when", "max_gap": 5}, "needs a unit"),
        (LOG, {"order": "when", "max_gap": "soon"}, "not 'soon'"),
        (LOG, {"order": "when", "max_gap": -1}, "positive"),
        (speech(), {**BOTH, "max_gap": "5min"}, "plain number"),
        (LOG[:2].assign(when=["01/02/2024", "02/01/2024"]), {"order": "when"}, "day or the month"),
        (LOG[:2].assign(when=["2024-01-02", "noon"]), {"order": "when"}, "row 1, .*'noon'"),
    ],
)
def test_bad_sequences_are_named(data, options, message):
    with pytest.raises(InputError, match=message):
        read_sequences(data, **options)


def test_a_sequence_too_long_for_memory_is_refused_before_it_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_ALWAYS_FREE", 0)
    monkeypatch.setattr(memory, "_free", lambda: 1000)
    with pytest.raises(InputError, match=r"a sequence of 500 frames needs .*iB.* max_gap"):
        read_in_files(speech([2, 500]), [100], tmp_path, **BOTH)
