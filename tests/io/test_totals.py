"""Rows that sum up others are skipped and told, and no row of data goes with them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphsom import InputError, read_vectors

TOP = "sample,a,b\nA1,1.5,2.5\nA2,2.5,3.1\nA3,3.5,1.4\n"
MORE = "B1,7.5,8.1\nB2,6.5,9.3\nB3,8.5,7.2\n"


@given(
    st.lists(st.integers(2, 14), min_size=1, max_size=4),
    st.sampled_from([["Subtotal"], ["{} Total"], ["Mean (n=5)", "SD"], ["Average", "Min", "Max"]]),
    st.booleans(),
)
@settings(max_examples=40)
def test_the_summaries_of_groups(tmp_path_factory, sizes, names, with_grand_total):
    statistics = {"Mean (n=5)": "mean", "Average": "mean", "SD": "std", "Min": "min", "Max": "max"}
    values = np.random.default_rng(0).uniform(1, 9, (sum(sizes), 3)).round(2)
    rows = pd.DataFrame(values, [f"s{n}" for n in range(len(values))], [*"abc"])
    pieces = []
    for number, group in rows.groupby(np.repeat(range(len(sizes)), sizes)):
        summaries = group.agg([statistics.get(name, "sum") for name in names])
        pieces += [group, summaries.set_axis([name.format(number) for name in names]).round(2)]
    pieces += [rows.sum().to_frame("Grand Total").T] * with_grand_total
    pd.concat(pieces).to_csv(path := tmp_path_factory.mktemp("totals") / "table.csv")
    found = read_vectors(path)
    np.testing.assert_array_equal(found.to_numpy(), values)
    assert found.ids.tolist() == rows.index.tolist()
    assert len(found.skipped) == len(sizes) * len(names) + with_grand_total


def test_a_total_may_come_first(saved):
    found = read_vectors(saved(TOP.replace("A1", "Total,7.5,7\nA1")))
    assert found.ids.tolist() == ["A1", "A2", "A3"]


def test_rows_below_a_total_are_data(saved):
    found = read_vectors(saved(TOP + "Total,7.5,7\n" + MORE))
    assert (len(found), [*found.skipped.values()]) == (6, ["summary"])


def test_a_rating_called_average_is_a_category(saved):
    rows = "".join(f"s{n},{['good', 'average'][n % 2]},{100 + n % 7}.5\n" for n in range(40))
    assert len(read_vectors(saved("id,rating,price\n" + rows))) == 40


def test_a_subtotal_that_disagrees_beside_one_that_agrees(saved):
    with pytest.raises(InputError, match="line 5 may sum up"):
        read_vectors(saved(TOP + "Subtotal,9,9\n" + MORE * 4 + "Subtotal,90,98.4\n"))


def test_names_and_categories_that_only_sound_like_summaries(saved):
    assert len(read_vectors(saved(TOP + "Cholesterol total,4.4,1.2\nMax,2.2,0.5\n"))) == 5
    assert len(read_vectors(saved(TOP + "total,4.4,1.2\nfree,2.2,0.5\n" * 9))) == 21


def test_a_fault_below_a_subtotal_is_found_by_its_line(saved):
    text = TOP + "Total,7.5,7\n" + MORE * 4 + "B4,inf,1\n"
    with pytest.raises(InputError, match="line 18, column 'a'"):
        read_vectors(saved(text))
