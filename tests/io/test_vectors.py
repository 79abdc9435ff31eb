import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.neighbors import KNeighborsClassifier

from graphsom import InputError, Vectors, read_vectors
from graphsom.data import vectors as vectors_module
from graphsom.data.dataset import even_cuts
from tests.partitioned import weighted

ROWS = np.random.default_rng(0).normal(size=(70_000, 3))


def pets():
    return pd.DataFrame(
        {
            "id": ["007", "008", "009"],
            "kind": ["cat", "dog", "cat"],
            "mass": [4.5, 20.0, 3.5],
            "height": [0.25, 0.5, 0.125],
            "home": ["flat", "farm", "barn"],
        }
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_array_is_cut_into_views(dtype):
    array = np.zeros((100_000, 16), dtype)
    blocks = read_vectors(array).blocks.gather()
    assert [(block.first_row, len(block)) for block in blocks] == [
        (first, 25_000) for first in range(0, 100_000, 25_000)
    ]
    assert all(np.shares_memory(block.values, array) for block in blocks)


@given(st.integers(1, 10**8), st.integers(1, 10**5))
def test_blocks_are_equal_and_a_power_of_two(n_rows, width):
    sizes = np.diff(even_cuts(n_rows, width))
    assert sizes.sum() == n_rows
    assert len(sizes).bit_count() == 1
    assert 0 < sizes.min() >= sizes.max() - 1


@pytest.mark.parametrize(
    "make",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        lambda rows: rows.astype(np.int8),
        lambda rows: rows.astype(">f8"),
        lambda rows: rows.astype(object),
        pd.DataFrame,
        lambda rows: pd.DataFrame(rows, columns=["a", "b"]).astype("Int64"),
        lambda rows: pa.table({"a": rows[:, 0], "b": rows[:, 1]}),
        lambda rows: pa.table({"v": rows.tolist()}),
        lambda rows: da.from_array(rows, chunks=((2, 0, 1), (1, 1))),
        lambda rows: dd.from_pandas(pd.DataFrame(rows, columns=["a", "b"]), npartitions=2),
    ],
)
def test_every_container_gives_the_same_rows(make):
    rows = np.array([[1.0, 7.0], [3.0, 2.0], [8.0, 5.0]])
    vectors = read_vectors(make(rows))
    np.testing.assert_array_equal(vectors.to_numpy(), rows)
    for block in vectors.blocks.gather():
        assert block.values.dtype == np.float64
        assert block.values.flags.c_contiguous
        assert len(block)


def test_dask_data_stays_lazy_even_with_unknown_sizes():
    array = da.from_array(ROWS, chunks=20_000)
    frame = dd.from_pandas(pd.DataFrame(ROWS, columns=[*"abc"]), npartitions=3)
    for data in (array[array[:, 0] > 0], frame[frame.a > 0]):
        vectors = read_vectors(data)
        assert vectors.lazy
        assert not vectors.blocks.in_memory
        np.testing.assert_array_equal(vectors.to_numpy(), ROWS[ROWS[:, 0] > 0])


def test_sparse_rows_stay_sparse_and_the_users_matrix_is_untouched():
    matrix = sparse.csr_matrix(([1, 2, 4], [900_000, 5, 5], [0, 3, 3]), shape=(2, 10**6))
    vectors = read_vectors(matrix)
    (block,) = vectors.blocks.gather()
    assert isinstance(block.values, sparse.csr_array)
    assert (block.values.indices.tolist(), block.values.data.tolist()) == ([5, 900_000], [6, 1])
    assert matrix.indices.tolist() == [900_000, 5, 5]
    assert vectors.nbytes < 100


def test_only_blocks_with_a_gap_say_so():
    rows = ROWS.copy()
    rows[-1, 1] = np.nan
    assert [b.has_missing for b in read_vectors(rows).blocks.gather()] == [False] * 3 + [True]
    masked = np.ma.masked_equal([[1, -99]], -99)
    np.testing.assert_array_equal(read_vectors(masked).to_numpy(), [[1, np.nan]])


def spoilt(value, column):
    rows = ROWS.copy()
    rows[60_000, column] = value
    return rows


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (spoilt(np.inf, 2), "row 60000, column 2: .*infinity"),
        (da.from_array(spoilt(-np.inf, 2), chunks=9000), "row 60000, column 2: .*infinity"),
        ([[1, 2], [3, "four"]], "row 1, column 1: 'four' is not a number"),
        ([[1, 2], [3]], "row 1 has 1 values, and row 0 has 2"),
        (np.ones(3), "Reshape your data"),
        (np.ones((0, 3)), "empty"),
        (np.ones((2, 2), complex), "Complex"),
        (sparse.csr_array([[0, 0], [0, np.nan]]), "row 1, column 1: sparse"),
        (pets()[:0], "empty"),
        (pets()[["kind", "home"]], r"no column of measurements: kind \(text\)"),
        (pets().assign(mass=[1.5, "heavy", 2]), "row 1, column 'mass': 'heavy' is not a number"),
        (pets().assign(mass=[1.5, np.inf, 2]), "row 1, column 'mass': .*infinity"),
        (pets().rename(columns={"height": "mass"}), "more than one column called 'mass'"),
        (pa.table({"v": [[1.0, 2.0], [3.0]]}), "row 1, column 'v': the list has 1 numbers"),
        ({"a": [1.5]}, "an array, a table or a path, not dict"),
        ("", "the path is empty"),
        ("no such file.csv", "there is no file or folder .*no such file.csv"),
    ],
)
def test_bad_data_is_named(data, message):
    with pytest.raises(InputError, match=message):
        read_vectors(data).to_numpy()


def test_weights_follow_their_rows():
    weights = np.arange(len(ROWS))
    for data in (ROWS, da.from_array(ROWS, chunks=30_000)):
        for block in weighted(data, weights).blocks.gather():
            np.testing.assert_array_equal(block.weights, weights[block.first_row :][: len(block)])
    vectors = read_vectors(pets(), weight="mass")
    assert vectors.columns == ("height",)
    assert vectors[[2, 0]].blocks.gather()[0].weights.tolist() == [3.5, 4.5]


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, -2, 1], "row 1: .*negative"), ([1, 1, np.nan], "row 2: .*finite"), ([0, 0, 0], "zero")],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(InputError, match=message):
        weighted(ROWS[:3], weights)
    with pytest.raises(InputError, match=message):
        read_vectors(pets().assign(w=weights), weight="w")


@pytest.mark.parametrize("prepare", [pd.DataFrame.copy, read_vectors])
def test_columns_are_matched_by_name(prepare):
    data = prepare(pets().rename(columns={"mass": " MASS"}))
    vectors = read_vectors(data, ["height", "mass"])
    assert vectors.columns == ("height", "mass")
    assert vectors[1].tolist() == [0.5, 20.0]
    with pytest.raises(InputError, match=r"no column 'age', 'legs'; it has .*'height'"):
        read_vectors(data, ["age", "height", "legs"])


def test_letter_case_counts_where_it_tells_columns_apart():
    table = pd.DataFrame({"T": [290.5], "t": [0.5]})
    assert read_vectors(table, ["t", "T"])[0].tolist() == [0.5, 290.5]
    with pytest.raises(InputError, match="no column 't'"):
        read_vectors(table[["T"]], ["t", "T"])


def test_without_names_columns_are_matched_by_position():
    assert read_vectors(ROWS, [*"abc"]).columns == ("a", "b", "c")
    with pytest.raises(InputError, match="3 columns, and 2 are expected"):
        read_vectors(ROWS, [*"ab"])


def test_a_list_column_is_matched_by_name_and_length():
    columns = read_vectors(pa.table({"v": [[1.0, 2.0]]})).columns
    assert read_vectors(pa.table({"w": [[9]], "v": [[3, 4]]}), columns)[0].tolist() == [3, 4]
    with pytest.raises(InputError, match="longer than expected"):
        read_vectors(pa.table({"v": [[3, 4, 5]]}), columns)
    with pytest.raises(InputError, match=r"no column 'v\[1\]'"):
        read_vectors(pa.table({"v": [[3]]}), columns)


def test_other_columns_become_ids_labels_and_metadata():
    vectors = read_vectors(pets(), label="kind")
    assert vectors.ids.tolist() == ["007", "008", "009"]
    assert vectors.labels.tolist() == ["cat", "dog", "cat"]
    assert vectors.metadata.to_pydict() == {"home": ["flat", "farm", "barn"]}
    assert vectors.left_out == {"id": "id", "kind": "label", "home": "text"}
    assert read_vectors(pets(), metadata=["mass"]).metadata.column_names == ["mass"]
    assert read_vectors(pets().set_index("home").drop(columns="id")).ids[0] == "flat"


def test_roles_read_new_data_that_has_no_label():
    trained = read_vectors(pets().assign(w=1.5), label="kind", weight="w")
    again = read_vectors(pets(), trained.columns, **trained.roles)
    assert again.labels.tolist() == ["cat", "dog", "cat"]
    bare = read_vectors(pets()[["height", "mass"]], trained.columns, **trained.roles)
    assert (bare.labels, bare.ids.tolist()) == (None, [0, 1, 2])
    with pytest.raises(InputError, match="no column 'knid'"):
        read_vectors(pets(), label="knid")


def test_metadata_is_joined_by_id_and_never_by_position(tmp_path):
    path = tmp_path / "vets.csv"
    path.write_text("vet,pet\nCy,009\nDi,7\nAl,007\nBo,008\n")
    assert read_vectors(pets(), label="vet", metadata=path).labels.tolist() == ["Al", "Bo", "Cy"]
    for text, message in [
        ("vet,pet\nAl,007\nBo,008\n", "no row for id '009'"),
        ("vet,pet\nAl,007\nBo,007\n", "more than one row for id '007'"),
        ("vet,town\nAl,Ely\nBo,Rye\nCy,Ayr\n", "no column of .* holds the data's ids"),
    ]:
        path.write_text(text)
        with pytest.raises(InputError, match=message):
            read_vectors(pets(), metadata=path)
    with pytest.raises(InputError, match="joined by id"):
        read_vectors(pets()[["mass"]], metadata=path)


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize(
    "key", [slice(5, None, 7), slice(None, None, -3), [69_999, 0, 0, -2], ROWS[:, 0] > 2]
)
def test_indexing_is_numpys(key, is_large, monkeypatch):
    monkeypatch.setattr(vectors_module, "_SMALL_BYTES", 0 if is_large else 2**30)
    vectors = read_vectors(da.from_array(ROWS, chunks=30_000) if is_large else ROWS)
    some = vectors[key]
    np.testing.assert_array_equal(some.to_numpy(), ROWS[key])
    np.testing.assert_array_equal(some.ids, np.arange(len(ROWS))[key])
    np.testing.assert_array_equal(some.rows_at([len(some) - 1])[0], ROWS[key][-1])
    np.testing.assert_array_equal(vectors[-1], ROWS[-1])


def test_scikit_learn_splits_vectors():
    table = pd.DataFrame(ROWS[:90], columns=[*"abc"]).assign(sign=ROWS[:90, 0] > 0)
    vectors = pickle.loads(pickle.dumps(read_vectors(table, label="sign")))
    train, _, y, _ = train_test_split(vectors, vectors.labels, random_state=0)
    assert isinstance(train, Vectors)
    np.testing.assert_array_equal(train.labels, y)
    model = KNeighborsClassifier()
    expected = cross_val_score(model, ROWS[:90], vectors.labels)
    np.testing.assert_array_equal(cross_val_score(model, vectors, vectors.labels), expected)
