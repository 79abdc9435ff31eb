import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_wine

from graphsom import InputError, read_sequences, read_vectors

N = 60
RANDOM = np.random.default_rng(0)
COUNTS = RANDOM.poisson(20, N)
FRACTIONS = RANDOM.normal(size=N)
BASE = pd.DataFrame({"a": RANDOM.normal(size=N), "b": RANDOM.normal(size=N)})


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("customerID", COUNTS, "id"),
        ("Unnamed: 0", COUNTS, "id"),
        ("k", np.arange(N) + 100, "counter"),
        ("k", np.arange(N, dtype=float), "counter"),
        ("k", RANDOM.permutation(N), "counter"),
        ("k", np.delete(np.arange(N + 3), [5, 6, 30]), "counter"),
        ("frame_index", COUNTS, "counter"),
        ("Class", COUNTS % 3, "label"),
        ("k", pd.Categorical(COUNTS % 3), "category"),
        ("k", pd.cut(FRACTIONS, 3), "category"),
        ("k", pd.date_range("2024-01-01", periods=N), "date"),
        ("k", pd.date_range("2024-01-01", periods=N).strftime("%d.%m.%Y"), "date"),
        ("k", pd.date_range("2024-01-01", periods=N).strftime("%Y%m%d").astype(int), "date"),
        ("year", 2000 + COUNTS, "date"),
        ("Time (s)", np.arange(N) / 8, "time"),
        ("k", [f"{count:04}" for count in COUNTS], "digits stored as text"),
        ("k", ["red", "green", "7"] * (N // 3), "text"),
        ("k", np.nan, "empty"),
    ],
)
def test_what_is_left_out(name, values, reason):
    vectors = read_vectors(BASE.assign(**{name: values}))
    assert (vectors.columns, vectors.left_out) == (("a", "b"), {name: reason})


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("k", COUNTS),
        ("k", np.sort(COUNTS)),
        ("k", np.sort(COUNTS % 2)),
        ("k", COUNTS > 20),
        ("k", np.cumsum(COUNTS)),
        ("k", 7),
        ("steps", COUNTS),
        ("acid", COUNTS),
        ("refractive index", FRACTIONS),
        ("reaction_time", COUNTS),
        ("rain to date", FRACTIONS),
        ("T", FRACTIONS),
        ("NO", FRACTIONS),
        ("y", FRACTIONS),
    ],
)
def test_what_stays(name, values):
    assert read_vectors(BASE.assign(**{name: values})).columns == ("a", "b", name)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("soil_type", COUNTS % 5),
        ("y", COUNTS % 2),
        ("time", COUNTS),
        ("k", np.arange(N) * 10),
        ("k", np.arange(N) % 12),
        ("k", 1_700_000_000 + np.cumsum(COUNTS)),
        ("k", FRACTIONS.astype(str)),
        ("k", [f"{count}%" for count in COUNTS]),
        ("k", ["05", *COUNTS[1:] * 5]),
        ("k", ["oops", *COUNTS[1:]]),
        ("k", ["2024-01-05", *FRACTIONS[1:]]),
        ("index", [*FRACTIONS[1:], "oops"]),
        ("k", [value if value > 0.5 else "<LOD" for value in FRACTIONS]),
    ],
)
def test_doubt_stops_and_naming_the_columns_settles_it(name, values):
    table = BASE.assign(**{name: values})
    with pytest.raises(InputError, match=f"column '{name}'.*--columns"):
        read_vectors(table)
    assert read_vectors(table, ["a", "b"]).left_out.keys() == {name}


def test_numbers_beside_a_list_column_are_in_doubt():
    with pytest.raises(InputError, match="column 'a' may or may not belong"):
        read_vectors(BASE.assign(embedding=[[0.5, 1.5]] * N))


@pytest.mark.parametrize("load", [load_digits, load_wine, load_breast_cancer])
def test_whole_number_measurements_stay_however_the_rows_are_sorted(load):
    table = load(as_frame=True).frame
    features = tuple(table.columns[:-1])
    keys = [[], ["target"], *([name] for name in features[::4]), ["target", features[4]], features]
    for key in keys:
        assert read_vectors(table.sort_values(list(key))).columns == features


def test_columns_that_describe_a_sequence_are_no_features():
    table = BASE.assign(clip=np.arange(N) // 20)
    staircase = np.arange(N) % 20 // 3
    sequences = read_sequences(table.assign(k=staircase, n=COUNTS), "clip")
    assert (sequences.columns, sequences.left_out["k"]) == (("a", "b", "n"), "counter")
    with pytest.raises(InputError, match="'k' is the same throughout each sequence"):
        read_sequences(table.assign(k=table["clip"] % 2 + 5), "clip")


def test_the_phones_segment_is_no_feature(shared_data):
    path = shared_data / "phones" / "cepstra.parquet"
    cepstra = tuple(f"c{number}" for number in range(1, 11))
    assert read_vectors(path).columns == cepstra
    assert read_sequences(path, "utterance", "frame").columns == cepstra
    # Its values give it away under any name, in any order of rows.
    renamed = pd.read_parquet(path).rename(columns={"segment": "k"})
    assert read_sequences(renamed[::-1], "utterance", "frame").columns == cepstra
    with pytest.raises(InputError, match="column 'k' counts up and starts again"):
        read_vectors(renamed)
