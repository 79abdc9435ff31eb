"""Name and type decide a column's role. Only counters and Unix times stop the read of a file."""

import re
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import graphsom as gs
from graphsom import InputError, read_sequences, read_vectors
from graphsom.data.schema import Schema
from graphsom.io.reading import read

N = 60
RANDOM = np.random.default_rng(0)
COUNTS = RANDOM.poisson(20, N)
FRACTIONS = RANDOM.normal(size=N)
BASE = pd.DataFrame({"a": RANDOM.normal(size=N), "b": RANDOM.normal(size=N)})
DAYS = pd.date_range("2024-01-01", periods=N)


@pytest.fixture(params=["csv", "parquet"])
def saved(request, tmp_path):
    def save(table):
        path = tmp_path / f"table.{request.param}"
        getattr(table, f"to_{request.param}")(path, index=False)
        return path

    return save


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("customerID", COUNTS, "named like an id"),
        ("Unnamed: 0", COUNTS, "named like an id"),
        ("Class", COUNTS % 3, "named like a label"),
        ("target", FRACTIONS, "named like a label"),
        ("year", 2000 + COUNTS, "named like a date"),
        ("Time (s)", FRACTIONS, "named like a date"),
        ("k", pd.Categorical(COUNTS % 3), "category"),
        ("k", pd.cut(FRACTIONS, 3), "category"),
        ("k", DAYS, "date"),
        ("k", DAYS.strftime("%d.%m.%Y"), "text"),
        ("k", COUNTS.astype(str), "text"),
        ("k", ["red", "green", "7"] * (N // 3), "text"),
        ("k", None, "empty"),
    ],
)
def test_what_is_left_out(name, values, reason):
    vectors = read_vectors(BASE.assign(**{name: values}))
    assert (vectors.columns, vectors.left_out) == (("a", "b"), {name: reason})


def documented_names(after):
    """The names in the manual's table that follows these words, and if only as whole numbers."""
    page = (Path(__file__).parents[2] / "docs" / "guides" / "data.md").read_text("utf-8")
    table = re.search(r"(^\|.*\n)+", page.split(after)[1], re.M)[0]
    rows = re.findall(r"^\| an? [\w ]+ \|(.*)\|(.*)\|$", table, re.M)
    return [
        (name.replace("*", "plot"), column)
        for row in rows
        for column in (0, 1)
        for name in re.findall("`(.*?)`", row[column])
    ]


def read_one_sequence(table):
    return read_sequences([table])


@pytest.mark.parametrize(
    ("after", "reader"),
    [
        ("## Which columns are used", read_vectors),
        ("## Which columns are used", read_one_sequence),
        ("In sequences, these are left out too", read_one_sequence),
    ],
)
def test_the_tables_of_names_in_the_docs_are_the_rule(after, reader):
    names = documented_names(after)
    assert len(names) > 30
    for name, only_whole in names:
        assert name in reader(BASE.assign(**{name: COUNTS})).left_out
        for values in (FRACTIONS, COUNTS > 20):
            assert (name in reader(BASE.assign(**{name: values})).columns) == only_whole, name


def test_the_names_of_frames_and_sequences_are_features_of_a_table_of_rows():
    for name, _ in documented_names("In sequences, these are left out too"):
        assert read_vectors(BASE.assign(**{name: COUNTS})).columns == ("a", "b", name)
    frames = BASE.assign(utterance=np.arange(N) // 20, frame=np.arange(N) % 20)
    assert read_vectors(frames).columns == ("a", "b")


def test_a_regressor_learns_from_a_whole_number_hour():
    table = pd.DataFrame({"hour": np.arange(2400) % 24, "a": RANDOM.normal(size=2400)})
    y = np.sin(table.hour / 4)
    assert gs.SOMRegressor().fit(table, y).score(table, y) > 0.98


def test_with_y_given_only_ids_are_left_out():
    table = BASE.assign(id=COUNTS, label=COUNTS, species=COUNTS, year=COUNTS, time=FRACTIONS)
    rows = read(table, Schema("vectors", y_given=True), tell=False)
    assert ([*rows.left_out], rows.labels) == (["id"], None)
    som = gs.SOM((2,)).fit(rows)
    np.testing.assert_array_equal(som.predict(table), som.labels_)


def test_a_model_keeps_its_columns_whatever_the_default_choice(tmp_path):
    table = BASE.assign(hour=COUNTS, step=np.arange(N))
    som = gs.SOM((2,)).fit(read_vectors(table, ["a", "b"]))
    table.to_csv(tmp_path / "new.csv", index=False)
    np.testing.assert_array_equal(som.predict(tmp_path / "new.csv"), som.labels_)


MEASUREMENTS = [
    ("k", COUNTS),
    ("k", np.sort(COUNTS)),
    ("k", np.sort(COUNTS % 2)),
    ("k", COUNTS > 20),
    ("k", np.cumsum(COUNTS)),
    ("k", 7),
    ("steps", COUNTS),
    ("acid", COUNTS),
    ("ID_mm", COUNTS),
    ("price", 1000 * RANDOM.permutation(np.arange(200, 800, 10))),
    ("refractive index", FRACTIONS),
    ("reaction_time", COUNTS),
    ("heading_date", FRACTIONS),
    ("T", np.sort(FRACTIONS)),
    ("NO", FRACTIONS),
    ("y", FRACTIONS),
    ("soil_type", COUNTS % 5),
    ("y", COUNTS % 2),
    ("rank", RANDOM.permutation(N)),
    ("dose", np.arange(N) * 10),
    ("k", np.arange(N) % 12),
    ("price", 10**5 + RANDOM.choice(10**5, N, replace=False)),
    ("k", FRACTIONS.astype(str)),
]
PATTERNS = [
    ("k", np.arange(N) + 7),
    ("k", np.arange(N, dtype=float)),
    ("created_at", RANDOM.integers(1_600_000_000, 1_700_000_000, N)),
    ("k", RANDOM.integers(1_600_000_000_000, 1_700_000_000_000, N)),
]


@pytest.mark.parametrize(("name", "values"), MEASUREMENTS)
def test_measurements_stay(name, values, saved):
    table = BASE.assign(**{name: values})
    assert read_vectors(table).columns == read_vectors(saved(table)).columns == ("a", "b", name)


@pytest.mark.parametrize(("name", "values"), PATTERNS)
def test_a_counter_or_unix_time_stops_a_file_and_never_a_table_in_memory(name, values, saved):
    table = BASE.assign(**{name: values})
    with pytest.raises(InputError, match=f"column '{name}'.*--columns"):
        read_vectors(saved(table))
    assert read_vectors(saved(table), ["a", "b"]).left_out.keys() == {name}
    assert read_vectors(saved(table), ["a", name]).columns == ("a", name)
    for some in (table, table[:25], dd.from_pandas(table, npartitions=3)):
        assert gs.SOM((2,), epochs=1).fit(some).feature_names_in_.tolist() == ["a", "b", name]


@given(st.sampled_from("id patient_id rank T t year label frame x_no k".split()), st.data())
def test_values_never_change_which_columns_are_used(name, data):
    kind = data.draw(st.sampled_from([int, float]))
    cells = data.draw(st.lists(st.integers(0, 2 * 10**9), min_size=1, max_size=N))
    drawn = BASE[: len(cells)].assign(**{name: np.array(cells, kind)})
    assert (
        read_vectors(drawn).columns
        == read_vectors(BASE.assign(**{name: COUNTS.astype(kind)})).columns
    )


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("k", [f"{count}%" for count in COUNTS]),
        ("k", ["oops", *COUNTS[1:]]),
        ("k", ["2024-01-05", *FRACTIONS[1:]]),
        ("index", [*FRACTIONS[1:], "oops"]),
        ("k", [value if value > 0.5 else "<LOD" for value in FRACTIONS]),
    ],
)
def test_a_word_among_numbers_is_named_unless_the_column_is_not_asked_for(name, values):
    table = BASE.assign(**{name: values})
    with pytest.raises(InputError, match=f"column '{name}'.*--columns"):
        read_vectors(table)
    assert read_vectors(table, ["a", "b"]).left_out.keys() == {name}


def test_numbers_beside_a_list_column_are_features_too():
    found = read_vectors(BASE.assign(v=[[0.5, 1.5]] * N))
    assert found.columns == ("a", "b", "v[0]", "v[1]")
    assert found[3].tolist() == [*BASE.loc[3], 0.5, 1.5]


@pytest.mark.filterwarnings("error")
def test_encoded_categories_are_all_used():
    people = pd.DataFrame({"smoker": ["no", "yes", "no"] * 9, "state": ["ID", "ID", "WA"] * 9})
    names = ["smoker_no", "smoker_yes", "state_ID", "state_WA"]
    encoder = OneHotEncoder(sparse_output=False).set_output(transform="pandas")
    assert (
        make_pipeline(encoder, gs.SOM((2, 2))).fit(people)[-1].feature_names_in_.tolist() == names
    )
    for kind in (bool, np.uint8, float):
        assert gs.SOM((2, 2)).fit(pd.get_dummies(people, dtype=kind)).n_features_in_ == 4


@pytest.mark.parametrize("load", [load_digits, load_wine, load_breast_cancer])
def test_whole_number_measurements_stay_however_a_file_is_sorted(load, saved):
    table = load(as_frame=True).frame
    features = tuple(table.columns[:-1])
    for key in [[], ["target"], *([name] for name in features[::8]), features]:
        assert read_vectors(saved(table.sort_values(list(key)))).columns == features


def test_a_column_that_counts_the_frames_of_each_sequence_stops_a_file(saved):
    table = BASE.assign(clip=np.arange(N) // 20)
    with pytest.raises(InputError, match=r"'k' rises by 1 .*order='k'"):
        read_sequences(saved(table.assign(k=np.arange(N) % 20)), "clip")
    assert read_sequences(saved(table.assign(n=COUNTS)), "clip").columns == ("a", "b", "n")


def test_a_status_that_comes_in_runs_does_not_stop_a_log():
    log = read_sequences(BASE.assign(status=np.repeat(["RUN", "IDLE"], N // 2)))
    assert (log.lengths.tolist(), log.left_out) == ([N], {"status": "text"})


def manhattan(first, second):
    return float(np.abs(first - second).sum())


@pytest.mark.parametrize(
    "use",
    [
        lambda table: gs.SOM((2,)).fit(table),
        lambda table: gs.SOM((2,)).partial_fit(table),
        lambda table: gs.SOM((2,)).fit(BASE.to_numpy()).predict(table),
        lambda table: gs.SOMClassifier().fit(table.assign(label=COUNTS % 2)),
        lambda table: gs.TimeSOM((2,)).fit([table, table]),
        lambda table: gs.PathClassifier().fit([table, table[::-1]], [0, 1]),
        lambda table: gs.MedianSOM((2,), metric=manhattan).fit(table),
        lambda table: gs.MedianSOM((2,), metric="dtw").fit([table, table[:9], table[9:]]),
        lambda table: gs.RelationalSOM((2,), metric="cosine").fit(table),
        lambda table: gs.item_distances(table, "euclidean"),
        lambda table: gs.dtw_distances([table, table]),
    ],
)
def test_what_is_left_out_is_told_once_at_the_users_line(use):
    with pytest.warns(UserWarning, match=r"leaving out the columns year \(") as told:
        use(BASE.assign(year=2000 + COUNTS))
    assert [each.filename for each in told] == [__file__]


def test_every_reader_says_what_it_left_out():
    table = BASE.assign(year=2000 + COUNTS)
    for data in (read_vectors(table), read_sequences([table, table]), gs.read_items(table)):
        assert data.left_out == {"year": "named like a date"}
        assert "left out 'year'" in repr(data)


def test_the_phones_segment_is_no_feature(shared_data):
    path = shared_data / "phones" / "cepstra.parquet"
    cepstra = tuple(f"c{number}" for number in range(1, 11))
    assert read_vectors(path).columns == cepstra
    assert read_sequences(path, "utterance", "frame").columns == cepstra
