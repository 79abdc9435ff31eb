import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphsom as gs

PETS = pd.DataFrame(
    {"mass": [4.5, 20.0, 3.0, 30.0, 0.5, 9.0], "kind": ["cat", "dog", "cat", "dog", "rat", None]}
)
NAN = np.nan
ENCODED = np.c_[PETS.mass, [[1, 0, 0], [0, 1, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [NAN] * 3]]
WORDS = st.lists(st.sampled_from(["a", "A", "b=c", "é", "x[0]", None]), min_size=1, max_size=12)


def saved(ending):
    def save(table, folder):
        getattr(table, f"to_{ending}")(path := folder / f"pets.{ending}", index=False)
        return path

    return save


@pytest.mark.parametrize(
    "form",
    [
        lambda table, _: table,
        lambda table, _: table.astype({"kind": "category"}),
        lambda table, _: dd.from_pandas(table, npartitions=3),
        saved("csv"),
        saved("parquet"),
    ],
)
@pytest.mark.parametrize("reader", [gs.read_vectors, gs.read_sequences])
def test_a_named_text_column_has_an_indicator_for_each_category(form, reader, tmp_path):
    data = reader(form(PETS, tmp_path), columns=["mass", "Kind"])
    assert data.columns == ("mass", "Kind=cat", "Kind=dog", "Kind=rat")
    np.testing.assert_array_equal(data.rows_at(np.arange(6)), ENCODED)


def test_numbers_are_categories_only_if_typed_or_spelled_so():
    grades = pd.DataFrame({"grade": [10, 2, 2, 10]})
    assert gs.read_vectors(grades.astype(str), ["grade"]).columns == ("grade",)
    typed = gs.read_vectors(grades.astype("category"), ["grade"])
    spelled = gs.read_vectors(grades, ["grade=2", "grade=10"])
    assert typed.columns == spelled.columns
    np.testing.assert_array_equal(typed, spelled)


@given(WORDS, WORDS)
def test_new_data_gets_the_maps_categories_however_it_was_read(old, new):
    old, new = (
        pd.DataFrame({"x": 1.5, "a=b": pd.array([*words, first, first], "string")})
        for words, first in ((old, "a"), (new, "z"))
    )
    som = gs.SOM((2,), epochs=1).fit(gs.read_vectors(old, ["a=b", "x"])).map_
    known = sorted(old["a=b"].dropna().unique())
    new = new.replace({} if "A" in known else {"A": "a"})  # Or a data set spells it in two ways.
    expected = [
        [float(word == each) if word in known else NAN for each in known] + [1.5]
        for word in new["a=b"].fillna("")
    ]
    for data in (new, gs.read_vectors(new, ["x", "A=B"])):
        np.testing.assert_array_equal(som.read(data), expected)


def test_prototypes_hold_shares_and_an_unseen_category_is_missing():
    som = gs.SOM((1,), scale=True).fit(gs.read_vectors(PETS, ["mass", "kind"]))
    np.testing.assert_allclose(som.map_.prototypes, [[PETS.mass.mean(), 0.4, 0.4, 0.2]])
    placed = som.map_.place(pd.DataFrame({"mass": [7.0, 7.0], "kind": ["emu", None]}))
    np.testing.assert_allclose(placed.errors, abs(7 - PETS.mass.mean()) / PETS.mass.std(ddof=0))


def test_a_scaled_category_varies_as_much_as_one_number():
    som = gs.SOM((2,), scale=True).fit(gs.read_vectors(PETS, ["mass", "kind"]))
    variances = np.nanvar(som.map_.prepare(PETS).to_numpy(), axis=0)
    np.testing.assert_allclose([variances[0], variances[1:].sum()], 1)


def test_a_stream_and_a_list_of_tables_take_categories():
    takes = [PETS, PETS[:2]]
    som = gs.TimeSOM((3,), layers={"all": ["mass", "kind"]}).fit(takes).map_
    assert som.transform.names == ("mass", "kind=cat", "kind=dog", "kind=rat")
    stream = som.stream(delay=9)
    stream.push({"mass": 4.5, "kind": "cat"})
    stream.push(PETS[1:])
    assert stream.finish().tolist() == som.encode(takes).paths[0].tolist()


def test_a_list_of_tables_has_the_categories_of_them_all():
    takes = gs.read_sequences([PETS[:2], PETS[2:]], columns=["mass", "kind"])
    np.testing.assert_array_equal(takes.rows_at(np.arange(6)), ENCODED)


def test_bad_categories_are_named():
    with pytest.raises(gs.InputError, match="column 'lead': 'BDL' is not a number"):
        gs.read_vectors(PETS.assign(lead=["BDL"] * 4 + ["0.1", "0.2"]), ["lead"])
    with pytest.raises(gs.InputError, match="column 'name' has another value in every row"):
        gs.read_vectors(PETS.assign(name=list("abcdef")), ["mass", "name"])
    som = gs.SOM((2,)).fit(gs.read_vectors(PETS, ["mass", "kind"]))
    with pytest.raises(gs.InputError, match="has no column 'kind"):
        som.predict(PETS[["mass"]])
    with pytest.raises(gs.InputError, match="row 0, column 'mass': 'cat' is not a number"):
        som.predict(PETS.assign(mass=PETS.kind))


@pytest.mark.parametrize("code", [0, 1])
def test_a_code_for_missing_values_spares_the_indicators(code):
    pets = PETS.assign(mass=[code, *PETS.mass[1:]])
    expected = ENCODED.copy()
    expected[0, 0] = NAN
    found = gs.read_vectors(pets, ["mass", "kind"], missing=code)
    np.testing.assert_array_equal(found.to_numpy(), expected)


@pytest.mark.parametrize("form", [lambda table, _: table, saved("csv"), saved("parquet")])
def test_a_word_for_missing_values_counts_in_any_table(form, tmp_path):
    source = form(pd.DataFrame({"mass": ["1.5", "--", "2.5", "3.5"]}), tmp_path)
    found = gs.read_vectors(source, ["mass"], missing="--")
    np.testing.assert_array_equal(found.to_numpy()[:, 0], [1.5, NAN, 2.5, 3.5])
