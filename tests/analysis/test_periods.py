import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import graphsom as gs
from graphsom.analysis import drift
from tests.logs import plant, plant_runs


@pytest.fixture(scope="module")
def som():
    return gs.TimeSOM((6, 5), scale=True).fit(plant(3000, 0))


@pytest.mark.parametrize(
    ("memory", "cut"), [(0, 1000), (0.9, 1000), (0.97, 1000), (0, 1600), (0.9, 1600)]
)
def test_stationary_data_raises_at_most_one_false_flag_in_twenty(memory, cut):
    logs = lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=(201, 2200, 3)), axis=1)
    som = gs.TimeSOM((4, 4)).fit(logs[0, 200:])
    flags = [drift(som, log[200 : 200 + cut], log[200 + cut :]).significant for log in logs[1:]]
    assert np.mean(flags) <= 0.05


@pytest.mark.parametrize(
    ("column", "change"),
    [("flow", lambda x: x + 0.5), ("gauge", lambda x: 2 * x), ("valve", lambda x: x + 0.01)],
)
def test_a_changed_column_is_flagged_and_named(som, column, change):
    before, after = plant(3000, 1), plant(2000, 2)
    assert not drift(som, before, after).significant
    after[column] = change(after[column])
    found = drift(som, before, after)
    assert found.significant
    assert found.columns.index[0] == column
    np.testing.assert_allclose(found.columns.after[list(after)], after.mean(), atol=1e-9)
    expected = (after.flow.mean() - before.flow.mean()) / before.flow.std(ddof=0)
    assert found.columns["shift"]["flow"] == pytest.approx(expected)


def test_the_same_states_in_another_order_move_only_the_edges():
    som = gs.Map.from_prototypes(np.c_[0:3])
    forth, back = np.tile([0.0, 1, 2], 700), np.tile([2.0, 1, 0], 700)
    found = drift(som, [forth], [back])
    assert (found.significant, found.node_distance, found.edge_distance) == (
        True,
        0,
        pytest.approx(1),
    )
    assert found.usual_edge_distance < 0.01
    assert found.edges.change[0, 1] == pytest.approx(-1 / 3, abs=0.001)


def test_shares_are_those_of_the_nearest_nodes_also_for_lazy_data_with_holes(som):
    before, after = plant(900, 1), plant(700, 2).mask(lambda log: log > 2.5).assign(valve=3.0)
    after.loc[100:120] = np.nan
    found = drift(som, before, dd.from_pandas(after, npartitions=3))
    shares = [pd.Series(som.predict(log)) for log in (before, after)]
    shares = [nodes[nodes >= 0].value_counts(normalize=True) for nodes in shares]
    change = shares[1].sub(shares[0], fill_value=0)
    np.testing.assert_allclose(found.nodes.change[change.index], change)
    assert found.node_distance == pytest.approx(change.abs().sum() / 2)
    assert found.nodes.index[0] == change.abs().idxmax()


def test_rows_and_items_have_no_steps():
    words = ["a" * (1 + n % 4) for n in range(80)]
    som = gs.MedianSOM((3,), metric="edit", random_state=0).fit([*words, "bbbbbbbb"])
    found = drift(som, words, ["bbbbbbb", "a"] * 40)
    assert (found.significant, found.edges.empty, found.columns.empty) == (True, True, True)
    assert np.isnan(found.edge_distance)
    assert "beyond chance" in repr(found)
    assert drift(som, words, words).p_value == 1


def test_a_period_too_short_or_too_empty(som):
    with pytest.raises(gs.InputError, match="has 20 rows, and drift needs 35"):
        drift(som, plant(500, 1), plant(20, 2))
    with pytest.raises(gs.InputError, match="a seventh of a period has no values"):
        drift(
            som, plant(500, 1), plant(500, 2).mask(lambda log: log.index.to_series() < 99, axis=0)
        )


def test_the_fourth_fault_of_the_chemical_plant(shared_data):
    runs = plant_runs(shared_data)
    som = gs.TimeSOM(scale=True).fit(runs["train"])
    found = drift(som, runs["normal"], runs["fault04"][160:])
    assert (found.significant, found.columns.index[0]) == (True, "xmv10")
    assert not drift(som, runs["normal"][:480], runs["normal"][480:]).significant


def test_a_large_change_in_the_last_part_of_a_period_is_drift():
    before, after = np.random.default_rng(0).normal(size=(2, 3000, 4))
    after[-900:, 2] += 10
    found = gs.analysis.drift(gs.SOM((5, 5)).fit(before), before, after)
    assert (found.significant, found.columns.index[0]) == (True, "x2")


def test_a_week_that_is_off_for_most_of_each_day_differs_from_a_day():
    day, week = np.split(np.random.default_rng(0).normal(size=(8 * 1440, 4)), [1440])
    week[np.arange(len(week)) % 1440 >= 360, 1] += 10
    found = gs.analysis.drift(gs.SOM((5, 5)).fit(day), day, week)
    assert (found.significant, found.columns.index[0]) == (True, "x1")
