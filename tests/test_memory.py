"""A job takes memory in proportion to its data and its result. NumPy reports to tracemalloc."""

import tracemalloc

import dask
import networkx
import numpy as np
import pytest

import graphsom as gs
from graphsom.metrics import warping
from graphsom.recognition import medoids, template_classifier

RANDOM = np.random.default_rng(0)


def measured(job):
    """What a job returns, and the most bytes that it held."""
    tracemalloc.start()
    try:
        with dask.config.set(num_workers=2):
            return job(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture
def small_pieces(monkeypatch):
    """So that a small job has many pieces, as a large one does."""
    monkeypatch.setattr(medoids, "_SIDE", 256)
    monkeypatch.setattr(warping, "_MOST_CELLS", 2**15)
    monkeypatch.setattr(template_classifier, "_MOST_DISTANCES", 2**16)
    gs.TemplateClassifier().fit(RANDOM.normal(size=(4, 3, 1)), [0, 0, 1, 1])


def test_a_path_classifier_needs_memory_in_proportion_to_its_columns():
    def peak(columns):
        takes = RANDOM.normal(size=(4, 6, columns))
        classifier = gs.PathClassifier((2,), epochs=1, time_epochs=0, discriminative_epochs=1)
        return measured(lambda: classifier.fit(takes, [0, 0, 1, 1]))[1]

    peak(300)
    assert peak(1200) < 5 * peak(300)


@pytest.mark.parametrize("count", [1, None])
def test_templates_are_chosen_and_met_without_a_table_of_all_pairs(small_pieces, count):
    takes = gs.read_sequences(RANDOM.normal(size=(3000, 3, 1)))
    classifier = gs.TemplateClassifier(count)
    distances, peak = measured(lambda: classifier.fit(takes, np.arange(3000) % 2).distances(takes))
    assert distances.shape == (3000, 2)
    assert peak < 8 * 1500**2 / 2


@pytest.mark.parametrize("others", [None, 1200, 1800])
def test_warping_distances_take_little_more_than_their_result(small_pieces, others):
    first = RANDOM.normal(size=(1500, 3, 1))
    second = first if others is None else RANDOM.normal(size=(others, 2, 1))
    table, peak = measured(lambda: gs.dtw_distances(first, None if others is None else second))
    assert peak < 1.4 * table.nbytes
    for row, column in RANDOM.integers(0, 1200, (30, 2)):
        assert table[row, column] == pytest.approx(gs.dtw_path(first[row], second[column]).distance)


@pytest.mark.parametrize("by", ["hops", "length"])
def test_a_maps_distances_take_little_more_than_their_result(by):
    # Many prototypes are equal, so many edges have the length zero.
    som = gs.Map.from_prototypes(RANDOM.integers(0, 2, (30, 30, 1)))
    table, peak = measured(lambda: som.distances(by))
    assert peak < 1.2 * table.nbytes
    weight = "length" if by == "length" else None
    expected = networkx.shortest_path_length(som.to_networkx(), 17, weight=weight)
    assert dict(enumerate(table[17])) == expected
