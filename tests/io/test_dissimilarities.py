import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist, squareform

from graphsom.errors import InputError
from graphsom.io.matrices import read_dissimilarities
from tests.matrices import NAMES, SQUARE, dissimilarities_to, joined, random_square, small_blocks


def framed(values=SQUARE):
    return pd.DataFrame(values, index=NAMES, columns=NAMES)


def changed(*cells):
    values = SQUARE.copy()
    for row, column, value in cells:
        values[row, column] = value
    return framed(values)


def pair_frame(keep=lambda a, b: a < b):
    rows = [(NAMES[a], NAMES[b], SQUARE[a, b]) for a in range(4) for b in range(4) if keep(a, b)]
    return pd.DataFrame(rows, columns=["a", "b", "distance"])


@pytest.mark.parametrize(
    "data", [SQUARE, SQUARE.tolist(), squareform(SQUARE), pd.DataFrame(SQUARE), SQUARE.T]
)
def test_unnamed_forms_are_numbered(data):
    matrix = read_dissimilarities(data)
    assert np.array_equal(matrix.to_numpy(), SQUARE)
    assert matrix.ids.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "data",
    [
        framed(),
        framed()[NAMES[::-1]],
        framed().reset_index(),
        framed().reset_index(drop=True),
        framed().astype(object),
        pa.Table.from_pandas(framed()),
        pair_frame(),
        pair_frame(lambda a, b: True),
    ],
)
def test_named_forms_keep_their_names(data):
    matrix = read_dissimilarities(data)
    assert np.array_equal(matrix.to_numpy(), SQUARE)
    assert matrix.ids.tolist() == NAMES


def test_numbered_columns_in_another_order_are_matched_to_their_rows():
    assert np.array_equal(read_dissimilarities(pd.DataFrame(SQUARE)[[2, 0, 3, 1]]), SQUARE)


def test_float32_is_neither_widened_nor_copied():
    values = SQUARE.astype(np.float32)
    (block,) = read_dissimilarities(values).blocks.gather()
    assert np.shares_memory(block.values, values)


def test_a_dask_array_stays_lazy_whatever_its_chunks():
    values = random_square(50)
    with small_blocks(400):
        matrix = read_dissimilarities(da.from_array(values, chunks=(13, 7)))
    assert not matrix.blocks.in_memory
    assert [block.first_row for block in matrix.blocks.gather()] == list(range(0, 50, 8))
    assert np.array_equal(matrix.to_numpy(), values)


@pytest.mark.parametrize("index", [[30, 2, 17], slice(5, 25, 3), np.arange(40) % 3 == 0])
def test_indexing_gives_the_square_of_those_items(index):
    values, names = random_square(40), np.array([f"n{at}" for at in range(40)])
    with small_blocks(200):
        table = pd.DataFrame({"id": names, "twice": np.arange(40) * 2})
        part = read_dissimilarities(values, ids=names, label="twice", metadata=table)[index]
    assert np.array_equal(part.to_numpy(), values[index][:, index])
    assert part.ids.tolist() == names[index].tolist()
    assert part.labels.tolist() == (np.arange(40) * 2)[index].tolist()


def test_labels_and_metadata_join_by_id():
    table = pd.DataFrame({"id": ["stray", *NAMES[::-1]], "kind": list("xdcba"), "n": range(5)})
    matrix = read_dissimilarities(framed(), metadata=table, label="kind")
    assert matrix.labels.tolist() == list("abcd")
    assert matrix.metadata["n"].to_pylist() == [4, 3, 2, 1]
    assert pickle.loads(pickle.dumps(matrix)).labels.tolist() == list("abcd")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (SQUARE[:3], "not square: it has 3 rows and 4 columns"),
        (framed().iloc[:3], "not square.*no row for 'dog'"),
        (framed().rename(columns={"bee": "wasp"}), "no column for 'bee'; no row for 'wasp'"),
        (framed().rename(index={"bee": "ant"}), "several rows are called 'ant'"),
        (changed((1, 2, -1), (2, 1, -1)), r"between 'bee' and 'cat' is negative \(-1\)"),
        (changed((1, 2, np.nan)), "between 'bee' and 'cat' is missing"),
        (changed((3, 0, np.inf)), "between 'dog' and 'ant' is infinite"),
        (np.ma.masked_equal(SQUARE, 2.25), "between 0 and 2 is missing"),
        (changed((0, 2, 2.3)), "not symmetric: from '(ant|cat)' to '(ant|cat)' is 2.(3|25)"),
        (framed(np.tril(SQUARE)), "not symmetric"),
        (framed(np.exp(-SQUARE)), "looks like similarities: 'ant' against itself is 1"),
        (framed(1 - SQUARE / 4), "looks like similarities"),
        (changed((2, 2, 0.5)), "'cat' against itself is 0.5, not 0"),
        (framed().astype(object).replace(2.25, "far"), "'far' is not a number"),
        (pair_frame().drop(index=3), "missing 1 of the 6 pairs.*'bee' and 'cat'"),
        (pair_frame(lambda a, b: a == 0 < b), "missing 3 of the 6 pairs"),
        (pd.concat([pair_frame(), pair_frame()[:1].assign(distance=9)]), "'bee' is listed twice"),
        (np.ones(7), "4 items have 6 pairs and 5 have 10"),
        (np.zeros((2, 2, 2)), "must be 2D"),
        (np.zeros((0, 0)), "empty"),
        (["ACGT", "ACGA"], "name a metric"),
        ([[0, 1], [1]], "row 1 has 1 values"),
        (csr_array(SQUARE), "sparse"),
    ],
)
def test_what_is_no_dissimilarity_matrix_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        read_dissimilarities(data)


def test_given_ids_must_fit():
    with pytest.raises(InputError, match="3 ids for 4 items"):
        read_dissimilarities(SQUARE, ids="abc")
    with pytest.raises(InputError, match="called 'a'"):
        read_dissimilarities(SQUARE, ids=list("abca"))


@pytest.mark.parametrize("values", [np.zeros((5, 5)), np.zeros((1, 1)), 1 - np.eye(3)])
def test_identical_items_and_ties_are_valid(values):
    assert np.array_equal(read_dissimilarities(values).to_numpy(), values)


def test_rounding_is_tolerated_and_the_zeros_made_exact():
    points = np.random.default_rng(0).normal(size=(30, 5))
    values = 1 - np.corrcoef(np.vstack([points, 3 * points]))
    values[0, 30] = values[30, 0] = -2e-16
    given = values.copy()
    with small_blocks(500):
        cleaned = read_dissimilarities(values).to_numpy()
    assert cleaned.min() == 0
    assert not cleaned.diagonal().any()
    assert np.allclose(cleaned, given, rtol=0, atol=1e-15)
    assert np.array_equal(values, given)


@given(
    seed=st.integers(0, 999),
    n=st.integers(3, 80),
    cells=st.integers(1, 2000),
    share=st.sampled_from([0, 0.5, 0.9, 1.1, 2, 100]),
    dtype=st.sampled_from([np.float32, np.float64]),
    scale=st.sampled_from([1e-9, 1, 1e9]),
)
def test_one_asymmetric_cell_is_found_exactly_when_beyond_rounding(
    seed, n, cells, share, dtype, scale
):
    random = np.random.default_rng(seed)
    values = random_square(n, seed) * scale
    values *= 1 + 1e-6 * random.normal(size=(n, n))
    row, column = random.choice(n, 2, replace=False)
    values[row, column] += share * 1e-3 * values.mean()
    with small_blocks(cells):
        if share < 1:
            assert len(read_dissimilarities(values.astype(dtype))) == n
        else:
            with pytest.raises(InputError, match=f"from {row} to {column} is"):
                read_dissimilarities(values.astype(dtype))


@given(st.integers(2, 30), st.integers(0, 99))
def test_the_condensed_form_is_scipys(n, seed):
    condensed = pdist(np.random.default_rng(seed).normal(size=(n, 2)))
    assert np.array_equal(
        read_dissimilarities(condensed).to_numpy()[np.triu_indices(n, 1)], condensed
    )


@pytest.mark.parametrize(
    "data",
    [
        SQUARE[:2],
        SQUARE[:2, [3, 0, 3]],
        framed()[:2],
        framed()[:2][["ant", "dog"]].assign(stranger=np.nan),
        pair_frame(lambda a, b: a < 2),
        da.from_array(SQUARE[:2]),
    ],
)
def test_new_items_are_measured_against_the_wanted_ones(data):
    found = dissimilarities_to(data, np.array(NAMES), np.array([3, 0, 3]))
    assert np.array_equal(joined(found), SQUARE[:2, [3, 0, 3]])


def test_one_new_item_may_be_a_row_or_a_series():
    for row in (SQUARE[1:2], framed().loc["bee"][::-1]):
        assert joined(dissimilarities_to(row, NAMES, [2, 0])).tolist() == [[3.0, 1.5]]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (SQUARE[:, :3], "3 features, but Map is expecting 4"),
        (framed()[["ant", "bee"]], "no column for 'dog'"),
        (changed((1, 3, np.nan)), "between 'bee' and 'dog' is missing"),
        (-SQUARE, "between 0 and 'dog' is negative"),
    ],
)
def test_unusable_dissimilarities_of_new_items_are_refused(data, message):
    with pytest.raises(InputError, match=message):
        joined(dissimilarities_to(data, NAMES, [3, 0]))
