import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.preprocessing import StandardScaler

import graphsom as gs
from graphsom.space.transform import column_moments
from tests.partitioned import cut


@pytest.mark.parametrize(("form", "share_missing"), [(np.asarray, 0.1), (csr_array, 0)])
def test_moments_equal_weighted_numpy(form, share_missing):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(200, 4)) * (rng.random((200, 4)) < 0.6)
    rows[rng.random(rows.shape) < share_missing] = np.nan
    weights = rng.random(200)
    moments = column_moments(cut(form(rows), [7, 90], weights))
    masked = np.ma.masked_invalid(rows)
    mean = np.ma.average(masked, axis=0, weights=weights)
    variance = np.ma.average((masked - mean) ** 2, axis=0, weights=weights)
    np.testing.assert_allclose(moments.mean, mean)
    np.testing.assert_allclose(moments.deviation**2, variance)


def test_scaling_equals_training_on_standardized_data_and_reports_user_units():
    rows = np.random.default_rng(0).normal([1e6, 0, -5], [1000, 0.001, 1], size=(300, 3))
    scaler = StandardScaler().fit(rows)
    scaled, plain = gs.SOM((4, 3), scale=True).fit(rows), gs.SOM((4, 3)).fit(scaler.transform(rows))
    np.testing.assert_allclose(scaled.history_, plain.history_)
    np.testing.assert_allclose(
        scaled.map_.prototypes, scaler.inverse_transform(plain.map_.prototypes)
    )
    np.testing.assert_array_equal(scaled.predict(rows[:9]), plain.labels_[:9])


def test_scaling_leaves_a_constant_column_without_influence():
    rows = np.random.default_rng(0).normal(size=(100, 2))
    padded = gs.SOM((4, 3), scale=True).fit(np.column_stack([rows, np.full(100, 0.1)]))
    np.testing.assert_array_equal(padded.labels_, gs.SOM((4, 3), scale=True).fit(rows).labels_)


def test_differences_never_reach_across_two_sequences():
    sequences = [np.array([[0.0], [1.0], [3.0]]), np.array([[50.0], [54.0]])]
    som = gs.SOM((2,), differences=2).fit(sequences)
    (block,) = som.map_.prepare(sequences).blocks.gather()
    assert block.values.tolist() == [[0, 0, 0], [1, 1, 1], [3, 2, 1], [50, 0, 0], [54, 4, 4]]
    assert som.map_.transform.names == ("x0", "Δx0", "ΔΔx0")


def test_columns_are_matched_by_name_at_prediction():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3)), columns=list("abc"))
    som = gs.SOM((4, 3)).fit(table)
    np.testing.assert_array_equal(som.predict(table[["c", "a", "b"]].assign(z=1.5)), som.labels_)
    with pytest.raises(gs.InputError, match="'b'"):
        som.predict(table[["a", "c"]])


def test_a_table_is_cut_into_sequences_as_the_training_table_was():
    values = np.random.default_rng(0).normal(size=40)
    table = pd.DataFrame({"take": np.repeat(list("pqrs"), 10), "at": np.tile(range(10), 4)})
    table["x"] = values
    fitted = gs.TimeSOM((5,)).fit(gs.read_sequences(table, "take", "at")).map_
    assert [len(path) for path in fitted.encode(table).paths] == [10] * 4
    assert fitted.rewire("time", table).edges.counts.sum() == 36


def test_data_of_another_width_is_refused():
    with pytest.raises(gs.InputError, match=r"has 2 features.* expecting 3"):
        gs.SOM((2, 2)).fit(np.eye(3)).predict(np.eye(2))


def test_a_column_without_values_is_named():
    with pytest.raises(gs.InputError, match="column 1 has no values"):
        gs.SOM((2, 2), init="sample").fit(np.array([[1, np.nan], [2, np.nan]]))
