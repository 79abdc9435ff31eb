"""SciPy's metrics between rows, and the registry that holds them."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.spatial import distance

import graphsom as gs
from graphsom.metrics import registry
from graphsom.metrics.base import ItemMetric
from tests.command import run
from tests.matrices import small_blocks

RANDOM = np.random.default_rng(0)
ROWS, BITS = RANDOM.random((40, 6)), RANDOM.random((40, 30)) < 0.4
# As SciPy's own manual lists them.
NAMES = re.findall(r"'(\w+)'", re.search(r"can be(.*?)\.\n", distance.cdist.__doc__, re.S)[1])
OF_BITS = {
    "dice",
    "hamming",
    "jaccard",
    "matching",
    "rogerstanimoto",
    "russellrao",
    "sokalsneath",
    "yule",
}


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"kulczynski1", "sokalmichener"}))
def test_every_name_of_scipys_gives_its_distances_and_a_map_that_is_stored(name, tmp_path):
    rows = BITS if name in OF_BITS else ROWS
    expected = distance.squareform(distance.pdist(rows, name))
    with small_blocks(200):
        np.testing.assert_allclose(gs.item_distances(rows, name), expected, atol=1e-12)
    with gs.open_store(tmp_path) as store:
        store.save("m", median := gs.MedianSOM((3, 2), metric=name).fit(rows))
        errors = store.load("m").map_.place(rows[:3]).errors
    np.testing.assert_allclose(errors, expected[:3, median.medians_].min(axis=1), atol=1e-12)


def test_a_setting_and_other_containers():
    expected = distance.cdist(ROWS, ROWS, "minkowski", p=3)
    for rows in (ROWS.tolist(), csr_array(ROWS), pd.DataFrame(ROWS), gs.read_vectors(ROWS)):
        np.testing.assert_allclose(gs.item_distances(rows, "minkowski:3"), expected)
    np.testing.assert_array_equal(
        gs.item_distances(3.0 * BITS, "dice"), gs.item_distances(BITS, "dice")
    )


def test_new_tables_are_matched_by_name(tmp_path):
    table = pd.DataFrame(ROWS, columns=[*"abcdef"]).assign(site=[f"s{n}" for n in range(40)])
    table.to_csv(tmp_path / "counts.csv", index=False)
    store = ("--store", tmp_path / "maps")
    run(
        "fit",
        "median",
        tmp_path / "counts.csv",
        "--metric",
        "braycurtis",
        "--id",
        "site",
        "--name",
        "m",
        *store,
    )
    median = gs.open_store(tmp_path / "maps").load("m")
    placed = median.map_.assign(table[table.columns[::-1]])
    assert (placed.id.tolist(), placed.node.tolist()) == (
        table.site.tolist(),
        median.labels_.tolist(),
    )


@pytest.mark.parametrize(
    ("rows", "name", "message"),
    [
        ([[1, np.nan], [1, 2]], "cosine", "item 0 has a missing"),
        ([[1, 2], [1]], "euclidean", "item 1 is of type list, .* rows of 2 numbers"),
        ([[0, 0], [1, 2]], "cosine", "between 0 and 1 is missing"),
        (ROWS[:, [0, 0]], "mahalanobis", "follow from one another"),
        (ROWS, "minkowski:x", "p in 'minkowski:p'"),
        (ROWS, "jaccard:2", "takes no setting"),
    ],
)
def test_what_cannot_be_measured_is_named(rows, name, message):
    with pytest.raises(gs.InputError, match=message):
        gs.item_distances(rows, name).to_numpy()


@dataclass(frozen=True)
class LengthGap(ItemMetric):
    name = "length-gap"

    def measure(self, items, index):
        return np.abs(np.subtract.outer([*map(len, items)], [*map(len, index)])).astype(float)


def test_one_registration_makes_a_metric_that_trains_and_is_stored(monkeypatch, tmp_path):
    monkeypatch.setitem(registry.METRICS, "length-gap", LengthGap)
    with gs.open_store(tmp_path) as store:
        store.save("m", gs.MedianSOM((2,), metric="length-gap").fit(["a", "b", "cccc", "dddd"]))
        assert store.load("m").map_.place(["xxxxxx"]).errors.tolist() == [2]


@pytest.mark.parametrize("width", [1, 63, 64, 65, 167, 2048])
def test_jaccard_of_fingerprints_of_any_width_is_scipys(width):
    counts = np.random.default_rng(width).poisson(0.2, (30, width))
    counts[:2] = 0
    expected = distance.cdist(counts > 0, counts > 0, "jaccard")
    np.testing.assert_array_equal(gs.item_distances(counts, "jaccard"), expected)


def test_jensenshannon_is_zero_between_rows_in_proportion():
    counts = np.random.default_rng(0).integers(1, 4, (30, 3))
    table = gs.item_distances(np.vstack([counts, 0.3 * counts]), "jensenshannon").to_numpy()
    assert table[:30, 30:] == pytest.approx(table[:30, :30], abs=1e-7)
    assert table[:30, 30:].diagonal() == pytest.approx(0, abs=1e-7)
    with pytest.raises(gs.InputError, match="between 0 and 1"):
        gs.item_distances([[1, 2], [0, 0]], "jensenshannon").to_numpy()
