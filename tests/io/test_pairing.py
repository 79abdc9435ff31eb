"""Labels and weights meet the right rows, and results name the right rows."""

from tempfile import TemporaryDirectory

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris

import graphsom as gs

N = 24
CLASS = np.random.default_rng(0).permutation(N) % 3
POINTS = pd.DataFrame(
    10 * np.c_[CLASS, -CLASS] + np.random.default_rng(1).random((N, 2)), columns=["u", "v"]
)
KINDS = np.array(["ash", "elm", "oak"])[CLASS]
MAP = gs.SOM((3,), init=[[0, 0], [10, -10], [20, -20]], sigma=0.01, epochs=1).fit(POINTS).map_
SHUFFLE = np.random.default_rng(2).permutation(N)
IDS = {
    "from 0": np.arange(N),
    "from 0, shuffled": SHUFFLE,
    "from 1, shuffled": SHUFFLE + 1,
    "sparse": 7 * SHUFFLE + 3,
    "text": np.array([f"tree {number}" for number in SHUFFLE]),
}


def as_file(table, folder, suffix, by_index):
    getattr(table, f"to_{suffix}")(
        f"{folder}/table.{suffix}", index=None if suffix == "parquet" else by_index
    )
    return f"{folder}/table.{suffix}"


FORMS = {
    "pandas": lambda table, *_: table,
    "polars": lambda table, _, by_index: pl.from_pandas(
        table.reset_index(names="id") if by_index else table
    ),
    "lazy polars": lambda *given: FORMS["polars"](*given).lazy(),
    "arrow": lambda table, *_: pa.Table.from_pandas(table),
    "dask": lambda table, *_: dd.from_pandas(table, npartitions=3, sort=False),
    "csv": lambda table, folder, by_index: as_file(table, folder, "csv", by_index),
    "parquet": lambda table, folder, by_index: as_file(table, folder, "parquet", by_index),
}
SELECTIONS = st.one_of(
    st.just(slice(None)),
    st.builds(slice, st.integers(0, 10), st.integers(12, N), st.integers(1, 2)),
    st.permutations(range(N)),
    st.lists(st.booleans(), min_size=N, max_size=N).filter(lambda mask: sum(mask) > 1),
)


@pytest.mark.filterwarnings("ignore:leaving out")
@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=60)
@given(
    st.sampled_from(sorted(IDS)),
    st.booleans(),
    SELECTIONS,
    st.sampled_from(["own", "column", "afresh", "by id", "by id, unnamed", "dict"]),
)
def test_each_id_gets_its_label_and_its_node_or_there_is_an_error(
    form, ids, by_index, selection, given_as
):
    whole = POINTS.assign(kind=KINDS)
    whole = whole.set_axis(IDS[ids]) if by_index else whole.assign(id=IDS[ids])
    table, truth = whole.iloc[selection], pd.DataFrame({"kind": KINDS, "node": CLASS}, IDS[ids])
    by_id = truth.kind.iloc[selection].sample(frac=1, random_state=0)
    y = {
        "own": None,
        "column": table.kind,
        "afresh": pd.Series(table.kind.tolist()),
        "by id": by_id.rename_axis("id"),
        "by id, unnamed": by_id,
        "dict": by_id.to_dict(),
    }[given_as]
    with TemporaryDirectory() as folder:
        source = FORMS[form](table, folder, by_index)
        placed = MAP.assign(source)
        placed = placed.compute() if isinstance(placed, dd.DataFrame) else placed
        assert placed.id.tolist() == truth.index[selection].tolist()
        assert placed.node.tolist() == truth.node[placed.id].tolist()
        assert placed.kind.tolist() == truth.kind[placed.id].tolist()
        data = gs.read_vectors(source, label="kind")
        try:
            counts = gs.analysis.label_counts(MAP, data, y)
        except gs.InputError as error:
            refusal = str(error)
        else:
            expected = pd.crosstab(placed.node, placed.kind).reindex(range(3), fill_value=0)
            assert counts.to_numpy().tolist() == expected.to_numpy().tolist()
            return
    # Only an index of numbers that has no name of the ids can be in doubt.
    assert "to_numpy" in refusal
    assert given_as not in ("own", "dict")
    assert ids != "text"


def test_a_column_of_the_very_table_pairs_by_position(tmp_path):
    load_iris(as_frame=True).frame.sample(frac=1, random_state=0).to_csv(tmp_path / "iris.csv")
    table = pd.read_csv(tmp_path / "iris.csv")
    data = gs.read_vectors(table)
    assert gs.SOMClassifier().fit(data, table.target).score(data, table.target) > 0.95


def test_sequences_with_shuffled_numbers_ask_about_a_plain_series():
    frames = POINTS.assign(take=SHUFFLE).loc[np.repeat(range(N), 3)]
    data, y = gs.read_sequences(frames, "take"), pd.Series(KINDS)
    with pytest.raises(gs.InputError, match=r"to_numpy.* by position.*to_dict.* by id"):
        gs.TemplateClassifier().fit(data, y)
    for clear in (
        y.to_numpy(),
        y.set_axis(SHUFFLE).sort_index().to_dict(),
        y.set_axis(pd.Index(SHUFFLE, name="take")).sort_index(),
    ):
        assert gs.TemplateClassifier().fit(data, clear).predict(data).tolist() == KINDS.tolist()


def test_every_caller_pairs_by_id():
    table = POINTS.set_axis(IDS["text"])
    y, heavy = (
        pd.Series(each, table.index).sort_index() for each in (KINDS, 1.0 + 99 * (CLASS == 0))
    )
    classifier = gs.SOMClassifier().fit(table, y)
    assert classifier.predict(table).tolist() == KINDS.tolist()
    assert classifier.score(table, y.where(y == "ash", "none"), sample_weight=heavy) == 800 / 816
    assert gs.analysis.node_labels(MAP, table, y).label.tolist() == ["ash", "elm", "oak"]
    mean = gs.SOM((1,)).fit(table, sample_weight=heavy).map_.prototypes[0]
    np.testing.assert_allclose(mean, np.average(table, axis=0, weights=1 + 99 * (CLASS == 0)))
    matrix = pd.DataFrame(cdist(table, table), table.index, table.index)
    assert gs.read_dissimilarities(matrix, label=y).labels.tolist() == KINDS.tolist()
    assert gs.SOMClassifier(gs.MedianSOM((3,))).fit(matrix, y).score(matrix, y) == 1
    assert gs.read_items(table, label=y).labels.tolist() == KINDS.tolist()


def test_a_weight_column_is_never_paired_with_frames_that_reading_has_moved():
    frames = POINTS.assign(take=CLASS, w=1.0 + CLASS)
    with pytest.raises(gs.InputError, match="not in the order of its sequences"):
        gs.TimeSOM((2,)).fit(
            gs.read_sequences(frames, "take", columns=["u", "v"]), sample_weight=frames.w
        )


def test_a_column_that_repeats_names_no_rows_of_a_smaller_table():
    table = POINTS.assign(plot_id=CLASS)
    with pytest.warns(UserWarning, match="plot_id"):
        som = gs.SOM((2,)).fit(table)
    some = table.drop_duplicates("plot_id")
    assert som.map_.assign(some).id.tolist() == some.index.tolist()


def test_a_dask_index_that_starts_again_names_nothing():
    frame = dd.from_map(lambda first: POINTS[first : first + 8].reset_index(drop=True), [0, 8, 16])
    assert gs.read_vectors(frame).ids.tolist() == list(range(N))


SERIES = [np.full((4, 2), point) + np.arange(4)[:, None] for point in POINTS.to_numpy()]
GAPPED = [None if at % 5 == 0 else kind for at, kind in enumerate(KINDS)]
KNOWN = np.arange(N) % 5 > 0


@pytest.mark.filterwarnings("ignore:leaving out")
@pytest.mark.parametrize(
    "wrap", [list, pd.Series, lambda y: np.array(y, object), pl.Series, pd.Categorical]
)
def test_a_missing_label_means_no_label_to_every_caller(wrap):
    y = wrap(GAPPED)
    assert gs.analysis.node_labels(MAP, POINTS, y)["count"].sum() == KNOWN.sum()
    assert gs.read_items(list(KINDS), label=y).labels.tolist() == GAPPED
    for model, data in [
        (gs.SOMClassifier(), POINTS),
        (gs.PathClassifier(), SERIES),
        (gs.TemplateClassifier(), SERIES),
    ]:
        assert model.fit(data, y).classes_.tolist() == ["ash", "elm", "oak"]
        assert model.score(data, y) == 1
    assert gs.SymbolDecoder().fit(SERIES, y).classes_.tolist() == ["ash", "elm", "oak"]


def test_frames_without_a_label_are_left_out_aloud_and_no_step_crosses_them():
    frames, symbols = (
        np.repeat([0.0, 9, 5, 9], 10),
        ["a"] * 10 + [None] * 10 + ["b"] * 10 + ["c"] * 10,
    )
    with pytest.warns(UserWarning, match="leaving out 10 of 40 frames"):
        gapped = gs.SymbolDecoder().fit([frames], [symbols])
    cut = gs.SymbolDecoder().fit([frames[:10], frames[20:]], [symbols[:10], symbols[20:]])
    np.testing.assert_array_equal(gapped.transitions_, cut.transitions_)
    np.testing.assert_array_equal(gapped.map_.prototypes, cut.map_.prototypes)


def labels_by_node(data, y):
    return gs.analysis.node_labels(MAP, data, y)["label"].tolist()


@pytest.mark.filterwarnings("ignore:leaving out")
def test_a_series_is_paired_by_the_index_of_a_table_that_has_other_ids(saved):
    right, named = ["ash", "elm", "oak"], POINTS.assign(id=[f"s{n}" for n in range(N)])
    days = pd.date_range("2024", periods=N)
    pairs = [pd.MultiIndex.from_product([range(n), range(N // n)]) for n in (1, 3)]
    for index in (*pairs, days, days.astype(str)):
        y = pd.Series(KINDS, index).iloc[SHUFFLE]
        assert labels_by_node(POINTS.set_axis(index), y) == right
        assert labels_by_node(named.set_axis(index), y) == right
    path = saved(POINTS.set_axis(days).rename_axis("date").to_csv())
    assert labels_by_node(path, pd.Series(KINDS, days).iloc[SHUFFLE]) == right
    assert labels_by_node(named.iloc[SHUFFLE], pd.Series(KINDS).iloc[SHUFFLE]) == right
    with pytest.raises(gs.InputError, match="another order"):
        labels_by_node(named.iloc[SHUFFLE], pd.Series(KINDS))


def test_numbered_columns_in_another_order_are_not_taken_by_position():
    rows = pd.DataFrame(POINTS.to_numpy())
    with pytest.raises(gs.InputError, match="numbered in another order"):
        gs.SOM((3,)).fit(rows).predict(rows[[1, 0]])
    matrix = pd.DataFrame(cdist(rows, rows)).iloc[SHUFFLE, SHUFFLE]
    som, new = gs.MedianSOM((3,)).fit(matrix), matrix[:9].sort_index(axis=1)
    with pytest.raises(gs.InputError, match="positions or the map's ids"):
        som.predict(new)
    np.testing.assert_array_equal(som.predict(new.rename(columns=str)), som.labels_[:9])


def test_a_first_line_of_the_map_s_ids_is_no_new_item(saved):
    matrix = pd.DataFrame(cdist(POINTS, POINTS), SHUFFLE + 1, SHUFFLE + 1)
    som = gs.MedianSOM((3,)).fit(matrix)
    np.testing.assert_array_equal(
        som.predict(saved(matrix[:5].to_csv(index=False))), som.labels_[:5]
    )


def test_a_series_with_the_numbers_of_the_rows_in_another_order_is_a_question(saved):
    y = pd.Series(KINDS).iloc[SHUFFLE]
    for table in (POINTS, saved(POINTS.to_csv(index=False))):
        with pytest.raises(gs.InputError, match=r"to_numpy.* by position.*to_dict.* by id"):
            gs.SOMClassifier().fit(table, y)
    # In a pipeline, the rows that were shuffled with it have become an array.
    found = gs.SOMClassifier().fit(POINTS.to_numpy()[SHUFFLE], y).predict(POINTS.to_numpy())
    assert found.tolist() == KINDS.tolist()
