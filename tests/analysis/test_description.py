import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

import graphsom as gs
from graphsom.analysis import describe, description, stability

ROWS, BLOB = make_blobs([200, 120, 80], 3, random_state=1)
RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(np.add(ROWS, [0, 1e9, 50]), columns=["a", "b", "c"]).assign(
    age=np.where(RANDOM.random(400) < 0.1, np.nan, RANDOM.normal(40 + 5 * BLOB)),
    site=np.where(RANDOM.random(400) < 0.2 + 0.3 * BLOB, "north", "south"),
    note=[f"note {number}" for number in range(400)],
    day=pd.date_range("2024-01-01", periods=400),
)


def by_pandas(table, clusters):
    numbers = table[["a", "b", "c", "age"]].join(pd.get_dummies(table[["site"]], prefix_sep="="))
    long = numbers.astype(float).assign(cluster=clusters).melt("cluster", var_name="column")
    return long.groupby(["cluster", "column"]).value.agg(["size", "count", "mean", "median", "std"])


@pytest.mark.parametrize("form", ["frame", "csv", "parquet"])
@pytest.mark.parametrize(
    "som",
    [gs.SOM(scale=True, log=["c"]), gs.TimeSOM(differences=1), gs.MedianSOM(metric="euclidean")],
    ids=repr,
)
def test_the_statistics_are_those_of_pandas_in_the_data_s_units(som, form, tmp_path):
    som = gs.SOMClustering(3, som=som).fit(TABLE[["a", "b", "c"]])
    source = {"frame": TABLE, "csv": tmp_path / "table.csv", "parquet": tmp_path}[form]
    if form == "csv":
        TABLE.to_csv(source, index=False)
    for first in (0, 200) if form == "parquet" else ():
        TABLE[first : first + 200].to_parquet(source / f"{first}.parquet", index=False)
    found = describe(som, source)
    expected = by_pandas(TABLE, np.asarray(som.predict(source)))
    expected.loc[(slice(None), ["site=north", "site=south"]), "median"] = np.nan
    pd.testing.assert_frame_equal(found.sort_index()[[*expected]], expected, rtol=1e-6)
    assert found.loc[0].trained.to_dict() == {name: name in "abc" for name in expected.loc[0].index}


def test_a_category_s_test_value_is_the_hypergeometric_z_score_whether_trained_on_or_not():
    for columns in (["a", "c"], ["a", "c", "site"]):
        som = gs.SOM(n_clusters=3).fit(gs.read_vectors(TABLE, columns))
        inside, is_north = som.clusters_[som.labels_] == 1, TABLE.site == "north"
        law = stats.hypergeom(400, is_north.sum(), inside.sum())
        found = describe(som, TABLE).loc[1, "site=north"]
        assert found.test_value == pytest.approx(
            ((inside & is_north).sum() - law.mean()) / law.std()
        )
        assert (found.trained, np.isnan(found["median"])) == ("site" in columns, True)


@given(st.integers(0, 999))
def test_a_test_value_is_standard_over_all_ways_to_draw_the_cluster(seed):
    rng = np.random.default_rng(seed)
    som, values = (
        gs.SOM((2,), sigma=0.01).fit(pd.DataFrame({"x": [0.0, 1]})),
        rng.exponential(size=5),
    )
    tables = [pd.DataFrame({"x": np.eye(5)[row], "y": values}) for row in range(5)]
    found = [
        describe(som, each, som.map_.prototypes[:, 0].round()).test_value[1, "y"] for each in tables
    ]
    assert (np.mean(found), np.std(found)) == pytest.approx((0, 1))


def test_sparse_rows_constant_columns_blank_rows_and_groups_without_rows():
    som = gs.Map.from_prototypes([[0.0, 0.1], [9.0, 0.1], [99.0, 0.1]])
    rows = np.array([[0, 0.1], [1, 0.1], [2, 0.1], [9, 0.1]])
    found = describe(som, np.vstack([rows, [np.nan] * 2]), ["near", "far", "none"])
    assert found.xs("x0", level="column")["size"].to_dict() == {"far": 1, "near": 3, "none": 0}
    assert found.xs("x1", level="column").test_value.isna().all()
    assert found.loc["none"][["mean", "median", "std", "test_value"]].isna().all(axis=None)
    sparse = describe(som, csr_array(rows), ["near", "far", "none"])
    pd.testing.assert_frame_equal(
        sparse.drop(columns="test_value"), found.drop(columns="test_value")
    )


def test_a_sparse_column_far_from_zero_keeps_its_spread():
    rows = np.c_[1e9 + ROWS[:, 0], np.maximum(ROWS[:, 1] - np.median(ROWS[:, 1]), 0)]
    found = describe(gs.Map.from_prototypes(rows[:1]), csr_array(rows), [0])
    np.testing.assert_allclose(found["std"], rows.std(axis=0, ddof=1), rtol=1e-6)


def test_the_medians_of_large_data_are_those_of_a_sample(monkeypatch):
    som = gs.SOM(n_clusters=3).fit(ROWS)
    exact = describe(som, ROWS)
    monkeypatch.setattr(description, "_MOST_CELLS_FOR_MEDIANS", 600)
    sampled = describe(som, ROWS)
    pd.testing.assert_series_equal(sampled["mean"], exact["mean"])
    assert 0 < (sampled["median"] - exact["median"]).abs().max() < 0.5


def test_a_matrix_is_described_by_its_labels_and_needs_some():
    matrix = gs.read_dissimilarities(cdist(ROWS, ROWS), label=BLOB)
    som = gs.MedianSOM(n_clusters=3).fit(matrix)
    assert sorted(describe(som, matrix)["mean"]) == [0] * 6 + [1] * 3
    with pytest.raises(gs.InputError, match="no columns to describe"):
        describe(som, cdist(ROWS, ROWS))


@pytest.mark.parametrize(
    ("estimator", "data"),
    [
        (gs.SOMClustering(), ROWS),
        (gs.SOM(n_clusters=3).fit(ROWS), ROWS),
        (gs.TimeSOM(n_clusters=3), np.split(ROWS, 20)),
        (gs.MedianSOM(n_clusters=3), cdist(ROWS, ROWS)),
        (gs.MedianSOM(n_clusters=3, metric="euclidean"), ROWS),
    ],
)
def test_clusters_that_lie_apart_are_stable(estimator, data):
    found = stability(estimator, data, n_resamples=3)
    assert found.agreement == 1
    assert sorted(found.clusters["size"]) == [80, 120, 200]
    assert (found.clusters.jaccard.tolist(), found.resamples.n_clusters.tolist()) == (
        [1] * 3,
        [3] * 3,
    )


def test_the_halves_of_a_round_cloud_are_not_stable_and_a_real_cluster_beside_them_is():
    rng = np.random.default_rng(0)
    rows = np.vstack([rng.normal(size=(900, 5)), rng.normal(20, 0.3, size=(100, 5))])
    found = stability(gs.SOMClustering(3), rows)
    jaccard = found.clusters.set_index("size").jaccard
    assert found.agreement < 0.7
    assert jaccard.pop(100) == 1
    assert jaccard.max() < 0.8


@pytest.mark.parametrize(
    ("estimator", "options", "message"),
    [
        (gs.SOM(), {}, "an estimator with n_clusters"),
        (gs.Map.from_prototypes(ROWS[:4]), {}, "an estimator with n_clusters"),
        (gs.SOMClustering(), {"share": 1}, "none or all"),
        (gs.SOMClustering(), {"n_resamples": 0}, "n_resamples must be"),
        (gs.TimeSOM(n_clusters=2), {}, "of 1 sequences"),
    ],
)
def test_what_cannot_be_resampled_is_refused(estimator, options, message):
    with pytest.raises(gs.InputError, match=message):
        stability(estimator, ROWS, **options)
