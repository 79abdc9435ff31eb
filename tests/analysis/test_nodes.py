import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphsom as gs
from graphsom import analysis
from tests.partitioned import cut

CHAIN = gs.Map.from_prototypes([[0.0], [10.0], [20.0]])


def test_hits_and_dead_nodes():
    rows = cut(np.c_[[1.0, 19, 2, 30, 3]], [2])
    assert analysis.hits(CHAIN, rows).to_dict() == {0: 3, 1: 0, 2: 2}
    assert analysis.dead_nodes(CHAIN, rows).tolist() == [1]


@pytest.mark.parametrize("lattice", ["square", "hexagonal"])
@pytest.mark.parametrize("wrap", [False, True])
def test_the_u_matrix_is_the_mean_distance_to_the_lattice_neighbours(lattice, wrap):
    rows = np.random.default_rng(0).normal(size=(200, 3))
    som = gs.SOM((6, 5), lattice=lattice, wrap=wrap, epochs=3).fit(rows).map_
    neighbours = np.isclose(som.lattice.distances(np.arange(30)), 1)
    assert neighbours.sum(axis=1).max() == (6 if lattice == "hexagonal" else 4)
    gaps = np.linalg.norm(som.prototypes[:, None] - som.prototypes, axis=2)
    expected = gaps.mean(axis=1, where=neighbours)
    np.testing.assert_allclose(analysis.u_matrix(som.rewire("complete")), expected)


@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from(["b", "a", "=c", None])), min_size=1))
def test_node_labels_are_a_vote(votes):
    nodes, labels = zip(*votes, strict=True)
    rows = cut(10.0 * np.c_[list(nodes)], [len(nodes) // 2])
    found, counts = (f(CHAIN, rows, labels) for f in (analysis.node_labels, analysis.label_counts))
    for node in range(3):
        own = sorted(label for at, label in votes if at == node and label is not None)
        assert found["count"][node] == len(own)
        assert counts.loc[node].tolist() == [own.count(label) for label in counts.columns]
        if own:
            winner = max(own, key=own.count)
            assert (found.label[node], found.purity[node]) == (winner, own.count(winner) / len(own))
        else:
            assert found.loc[node, ["label", "purity"]].isna().all()


@pytest.mark.parametrize(
    "y",
    [
        np.array([2**60 + 1, 5]),
        np.array(["x", "y"]),
        [True, False],
        da.arange(2),
        pd.Series(["x", "y"], index=[7, 3], dtype="category"),
        pd.concat([pd.Series(["x"]), pd.Series(["y"])]),
    ],
)
def test_labels_keep_their_values_beside_a_dead_node(y):
    assert analysis.node_labels(CHAIN, [[0], [20]], y).label.dropna().tolist() == list(y)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_file_brings_its_own_labels(tmp_path, suffix):
    path = tmp_path / f"rows.{suffix}"
    kinds = pd.Categorical(["low", "low", "high", "high"])
    table = pd.DataFrame({"size": [0.1, 0.3, 9.2, 9.5], "kind": kinds})
    getattr(table, f"to_{suffix}")(path, index=False)
    som = gs.SOM((2,)).fit(gs.read_vectors(path, label="kind"))
    assert analysis.node_labels(som, path).label[som.labels_].tolist() == table.kind.tolist()


def test_sequences_take_a_label_each_or_one_for_each_frame():
    sequences = [np.array([[0.0], [0], [10]]), np.array([[10.0], [10]])]
    by_sequence = analysis.label_counts(CHAIN, sequences, ["a", "b"])
    assert by_sequence.to_numpy().tolist() == [[2, 0], [1, 2], [0, 0]]
    for y in (list("aaabb"), [list("aaa"), list("bb")], [np.full(3, "a"), np.full(2, "b")]):
        assert analysis.label_counts(CHAIN, sequences, y).equals(by_sequence)
    with pytest.raises(gs.InputError, match="sequence 0 has 3 frames and 2 labels"):
        analysis.node_labels(CHAIN, sequences, [list("aa"), list("abb")])


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        (None, "no labels"),
        ([1], "2 rows and 1 labels"),
        ("ab", "label="),
        (["a", 1], "all text or all numbers"),
        (np.ones((2, 2)), "single values"),
        ([[1], [2]], "single values"),
    ],
)
def test_labels_that_do_not_fit_are_explained(y, cause):
    with pytest.raises(gs.InputError, match=cause):
        analysis.node_labels(CHAIN, [[0], [20]], y)
