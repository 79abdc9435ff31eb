"""A map of items takes its training data again, and new data in the same way."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.model_selection import cross_val_score

import graphsom as gs
from tests.matrices import dissimilarities_to, joined

POINTS = np.random.default_rng(0).normal(size=(20, 3)) * [1, 5, 20]
MATRIX = squareform(pdist(POINTS))
NAMES = np.array([f"{number} site" for number in range(20)])
FIRSTS, SECONDS = np.triu_indices(20, 1)
PAIRS = pd.DataFrame({"x": NAMES[FIRSTS], "y": NAMES[SECONDS], "d": pdist(POINTS)})
FROM_R = pd.DataFrame(MATRIX, NAMES, [f"X{number}.site" for number in range(20)])
LOWER = pd.DataFrame(np.where(np.tri(20, dtype=bool), MATRIX, np.nan), NAMES, NAMES)
FILES = {
    "pairs.csv": lambda path: PAIRS.to_csv(path, index=False),
    "pairs.parquet": PAIRS.to_parquet,
    "numbered pairs.csv": lambda path: PAIRS.assign(x=FIRSTS, y=SECONDS).to_csv(path, index=False),
    "lower.csv": LOWER.to_csv,
    "upper.csv": LOWER.T.to_csv,
    "bare triangle.csv": lambda path: LOWER.to_csv(path, index=False, header=False),
    "from r.csv": FROM_R.to_csv,
    "from r.parquet": FROM_R.to_parquet,
    "counted.csv": lambda path: FROM_R.set_axis(range(1, 21), axis=1).to_csv(path),
    "condensed.txt": lambda path: np.savetxt(path, pdist(POINTS)),
    "condensed.npy": lambda path: np.save(path, pdist(POINTS)),
}
OBJECTS = {"condensed": pdist(POINTS), "pairs": PAIRS, "from r": FROM_R}
FRAMES = pd.DataFrame(np.random.default_rng(1).normal(size=(60, 2)) * [1, 9], columns=["a", "b"])
FRAMES = FRAMES.assign(take=np.arange(60) // 5, word=np.where(np.arange(60) < 30, "yes", "no"))
FRAMES.loc[FRAMES.word == "no", "a"] += 100


def city_block(first, second):
    return float(np.abs(first - second).sum())


@pytest.mark.parametrize("form", [*FILES, *OBJECTS])
def test_every_form_that_trains_is_placed(form, tmp_path):
    data = OBJECTS.get(form, tmp_path / form)
    if form in FILES:
        FILES[form](data)
    som = gs.MedianSOM((2, 2)).fit(data)
    placed = som.map_.place(data)
    assert np.array_equal(np.asarray(placed.nodes), MATRIX[:, som.medians_].argmin(axis=1))
    assert som.score(data) == pytest.approx(-MATRIX[:, som.medians_].min(axis=1).mean())


def test_as_many_new_items_as_old_ones_stay_new():
    new = cdist(POINTS + 1, POINTS)
    rows = dissimilarities_to(pd.DataFrame(new, columns=NAMES), NAMES, np.arange(20))
    assert np.array_equal(joined(rows), new)
    assert rows.ids.tolist() == list(range(20))


@pytest.mark.parametrize("kind", [gs.MedianSOM, gs.RelationalSOM])
@pytest.mark.parametrize("ids", [None, NAMES])
def test_cross_validation_cuts_a_data_set_as_it_does_an_array(kind, ids):
    scores = [
        cross_val_score(kind((2, 2)), data, cv=2, error_score="raise")
        for data in (gs.read_dissimilarities(MATRIX, ids=ids), MATRIX)
    ]
    assert np.allclose(*scores)


@pytest.mark.parametrize("kind", [gs.MedianSOM, gs.RelationalSOM])
@pytest.mark.parametrize("metric", ["dtw", city_block])
def test_a_map_owns_its_items(kind, metric):
    given = POINTS.copy()
    som = kind((2, 2), metric=metric).fit(given)
    before = som.score(POINTS)
    given[:] = 0
    for prototype in som.map_.prototypes:
        prototype[:] = 0
    assert som.score(POINTS) == before


def test_items_known_by_their_identity_are_not_copied():
    place = {object(): number for number in range(9)}
    som = gs.MedianSOM((3,), metric=lambda a, b: abs(place[a[0]] - place[b[0]]))
    items = [[each] for each in place]
    assert np.array_equal(som.fit(items).predict(items), som.labels_)


@pytest.mark.parametrize("metric", ["dtw", city_block])
def test_the_columns_of_rows_are_found_by_name(metric, tmp_path):
    table = pd.DataFrame(POINTS, columns=list("abc"))
    som = gs.MedianSOM((2, 2), metric=metric).fit(table)
    store = gs.open_store(tmp_path / "maps")
    store.save("rows", som)
    turned = table[["c", "b", "a"]].assign(more=0.5 * POINTS[:, 0])
    turned.to_csv(tmp_path / "rows.csv", index=False)
    for data in (turned, tmp_path / "rows.csv", gs.read_vectors(turned), gs.read_items(turned)):
        assert store.load("rows", [city_block]).score(data) == pytest.approx(som.score(POINTS))
    with pytest.raises(gs.InputError, match="no column 'c'"):
        som.predict(table[["a", "b"]])


@pytest.mark.parametrize("metric", ["dtw", city_block])
def test_sequences_are_read_with_their_roles(metric, tmp_path):
    som = gs.MedianSOM((2,), metric=metric).fit(gs.read_sequences(FRAMES, "take", label="word"))
    turned = FRAMES[["word", "b", "a", "take"]]
    paths = [tmp_path / "first.csv", tmp_path / "second.csv"]
    turned[:20].to_csv(paths[0], index=False)
    turned[20:].to_csv(paths[1], index=False)
    for data in (turned, paths):
        labels = gs.analysis.node_labels(som, data).label
        assert labels[som.labels_].tolist() == ["yes"] * 6 + ["no"] * 6
    assert np.array_equal(som.predict(turned.drop(columns="word")), som.labels_)


def test_the_columns_of_a_list_of_tables_are_found_by_name():
    tables = [table[["a", "b"]] for _, table in FRAMES.groupby("take")]
    som = gs.MedianSOM((2,), metric="dtw").fit(tables)
    assert som.score([table[["b", "a"]] for table in tables]) == som.score(tables)
