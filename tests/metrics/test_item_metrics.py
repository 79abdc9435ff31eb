import json
import math
import pickle
from collections import Counter

import igraph
import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphsom.data.schema import Schema
from graphsom.distances import dtw_distances, item_distances
from graphsom.errors import InputError
from graphsom.io.items import read_items
from graphsom.metrics.registry import metric_for
from graphsom.space.references import MeasuredItems
from graphsom.space.tables import Tables
from tests.matrices import joined, small_blocks


def items_with_metric(data, metric):
    items = read_items(data)
    chosen = metric_for(items, metric)
    return chosen.prepare(items), chosen


def items_to_tables(items, metric):
    return MeasuredItems(items, metric, Schema("items")).to_tables()


def items_from_tables(stored):
    loaded = MeasuredItems.from_tables(stored)
    return loaded.items, loaded.metric


def square(data, metric):
    return item_distances(data, metric).to_numpy()


def brute_force(items, function):
    return np.array([[function(a, b) for b in items] for a in items])


def random_strings(letters, n, length, seed=0):
    random = np.random.default_rng(seed)
    ancestor = random.choice(list(letters), length)
    changes = random.choice(list(letters), (n, length))
    return ["".join(row) for row in np.where(random.random((n, length)) < 0.3, changes, ancestor)]


def levenshtein(a, b):
    costs = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        previous, costs = costs, [i]
        for j, y in enumerate(b, 1):
            costs.append(min(previous[j] + 1, costs[-1] + 1, previous[j - 1] + (x != y)))
    return costs[-1]


def p_distance(a, b, alphabet="ACGT"):
    if alphabet == "ACGT":
        a, b = (text.upper().replace("U", "T") for text in (a, b))
    pairs = [(x, y) for x, y in zip(a, b, strict=True) if x in alphabet and y in alphabet]
    return sum(x != y for x, y in pairs) / len(pairs)


def kmer_distance(a, b, k, alphabet):
    def counts(text):
        text = text.upper().replace("-", "")
        words = (text[at : at + k] for at in range(len(text) - k + 1))
        return Counter(word for word in words if set(word) <= set(alphabet))

    return 1 - (counts(a) & counts(b)).total() / (counts(a) | counts(b)).total()


def set_distance(a, b):
    return len(set(a) ^ set(b))


PROTEIN = "ACDEFGHIKLMNPQRSTVWY"


@given(st.lists(st.text("abé😀 ", max_size=8), min_size=1, max_size=8), st.integers(1, 70))
def test_edit_distance_is_levenshteins(strings, cells):
    with small_blocks(cells):
        assert np.array_equal(square(strings, "edit"), brute_force(strings, levenshtein))


@pytest.mark.parametrize(("n", "length"), [(5, 20), (4, 64), (4, 65), (131, 30), (3, 700)])
def test_p_distance_leaves_out_gaps_and_ambiguous_bases(n, length):
    rows = random_strings("ACGTACGTacgtuU-.NR", n, length)
    assert np.array_equal(square(rows, "p-distance"), brute_force(rows, p_distance))


def test_p_distance_of_proteins_counts_every_amino_acid():
    rows = random_strings(PROTEIN + "-X", 6, 90)
    expected = brute_force(rows, lambda a, b: p_distance(a, b, PROTEIN))
    assert np.array_equal(square(rows, "p-distance"), expected)


def test_jukes_cantor_by_hand():
    found = square(["AAAAAAAAAA", "AAAAAAACCC"], "jukes-cantor")
    assert found[0].tolist() == pytest.approx([0, -0.75 * math.log(0.6)])
    assert not np.signbit(found).any()


def test_rrna_p_distances_have_the_reference_figures(shared_data):
    folder = shared_data / "rrna"
    items = read_items(
        folder / "gammaproteobacteria.aligned.fasta.gz",
        metadata=folder / "taxonomy.tsv",
        label="family",
    )
    distances = square(items, "p-distance")
    pairs = distances[np.triu_indices(1436, 1)]
    assert (round(pairs.mean(), 3), round(pairs.max(), 3), (pairs == 0).sum()) == (0.136, 0.223, 47)
    np.fill_diagonal(distances, np.inf)
    assert (items.labels[distances.argmin(axis=1)] == items.labels).sum() == 1405


def test_kmers_find_the_families_without_an_alignment(shared_data):
    folder = shared_data / "rrna"
    items = read_items(
        folder / "gammaproteobacteria.fasta.gz", metadata=folder / "taxonomy.tsv", label="family"
    )
    distances = square(items, "kmer")
    np.fill_diagonal(distances, np.inf)
    assert (items.labels[distances.argmin(axis=1)] == items.labels).mean() > 0.97


@pytest.mark.parametrize(
    ("alphabet", "others", "k"),
    [("ACGT", "acgt-N", 1), ("ACGT", "ACGT-N", 4), ("ACGT", "", 32), (PROTEIN, "X", 2)],
)
def test_kmer_distance_is_jaccards_on_counts(alphabet, others, k):
    strings = [row[at:] for at, row in enumerate(random_strings(alphabet + others, 30, 80))]
    strings.append(strings[0][:-3])
    expected = brute_force(strings, lambda a, b: kmer_distance(a, b, k, alphabet))
    assert np.allclose(square(strings, f"kmer:{k}"), expected, rtol=0, atol=1e-12)
    items, metric = items_with_metric(strings, f"kmer:{k}")
    assert np.allclose(metric.between(items[5:], items[:5]), expected[5:, :5], rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("letters", "length", "k"), [("ACGT", 1500, 8), ("ACGT", 20, 5), (PROTEIN, 300, 3)]
)
def test_the_default_k_follows_alphabet_and_length(letters, length, k):
    assert items_with_metric(random_strings(letters, 3, length), "kmer")[1].k == k


@pytest.mark.parametrize(("name", "form"), [("dtw", "symmetric"), ("dtw:squared", "squared")])
def test_dtw_is_that_of_dtw_distances(name, form):
    random = np.random.default_rng(0)
    sequences = [random.normal(size=(length, 2)) for length in (3, 9, 5, 1, 7)]
    with small_blocks(10):
        assert np.allclose(square(sequences, name), dtw_distances(sequences, form=form))


@pytest.mark.parametrize("weight", [None, "weight"])
def test_shortest_paths_are_networkxs_from_either_library(weight):
    graph = nx.les_miserables_graph()
    expected = nx.floyd_warshall_numpy(graph, weight=weight)
    name = "shortest-path" + (f":{weight}" if weight else "")
    with small_blocks(1000):
        assert np.array_equal(square(graph, name), expected)
    assert np.array_equal(square(igraph.Graph.from_networkx(graph), name), expected)


def test_paths_ignore_direction_and_take_the_shorter_of_parallel_edges():
    graph = nx.MultiDiGraph()
    graph.add_weighted_edges_from(
        [("a", "b", 5), ("a", "b", 2), ("b", "a", 3), ("c", "b", 0)], "km"
    )
    assert square(graph, "shortest-path:km").tolist() == [[0, 2, 2], [2, 0, 0], [2, 0, 0]]


def test_new_vertices_come_by_id_or_in_a_grown_graph():
    items, metric = items_with_metric(nx.path_graph(5), "shortest-path")
    assert metric.between(metric.prepare(read_items([4, 1])), items[[0]]).tolist() == [[4], [1]]
    grown = metric.prepare(read_items(nx.cycle_graph(6)))
    assert metric.between(grown, items[[0]]).ravel().tolist() == [0, 1, 2, 3, 2, 1]
    with pytest.raises(InputError, match="no vertex 9"):
        metric.between(metric.prepare(read_items([9])), items)


@pytest.mark.parametrize("cells", [7, 1000])
def test_any_function_of_any_objects(cells):
    sets = [set(word) for word in ("som", "graph", "map", "median", "map")]
    with small_blocks(cells):
        assert np.array_equal(square(sets, set_distance), brute_force(sets, set_distance))


def test_row_blocks_are_lazy_and_carry_their_notes():
    words = {f"w{at}": word for at, word in enumerate(random_strings("abc", 20, 6))}
    items, metric = items_with_metric(words, "edit")
    with small_blocks(12):
        rows = metric.rows(items, items[[3, 3, 7]])
    assert not rows.blocks.in_memory
    assert rows.ids.tolist() == list(words)
    assert np.array_equal(joined(rows), brute_force(items, levenshtein)[:, [3, 3, 7]])


def weighted_path(*lengths):
    return nx.Graph([(at, at + 1, {"km": length}) for at, length in enumerate(lengths)])


@pytest.mark.parametrize(
    ("data", "metric", "message"),
    [
        ({"a": "ACG", "b": "ACGT", "c": "ACGT"}, "p-distance", "'a' has 3 columns and 'b' has 4"),
        ({"a": "ACGT", "b": "AC--", "c": "--GT"}, "p-distance", "'b' and 'c' have no column in"),
        ({"a": "ACGT", "b": "AC--", "c": "N-GT"}, "jukes-cantor", "'b' and 'c' have no column in"),
        ({"a": "----", "b": "ACGT"}, "p-distance", "'a' has only gaps"),
        ({"a": "ACGT", "b": "AC1T"}, "p-distance", "'b' has '1' at position 3"),
        ({"a": "ACGT", "b": "CGTT"}, "jukes-cantor", "'a' and 'b' differ in three quarters"),
        ({"a": "MVLSPE", "b": "MVHLTP"}, "jukes-cantor", "'a' is protein"),
        ({"a": "ACGTACGT", "b": "ACNGT"}, "kmer:3", "'b' has no 3 known residues"),
        (["ACGT"], "kmer:40", "from 1 to 32"),
        (["ACGT"], "edit:2", "takes no setting"),
        ({"a": "word", "b": None}, "edit", "item 'b' is of type NoneType, .* lists of states"),
        (["word"], "levenshtein", "one of edit, p-distance"),
        (["word"], "shortest-path", "needs an igraph or networkx graph"),
        ([["word"], ["other"]], "dtw", "sequences of frames"),
        ([np.ones((2, 2))], "dtw:cubic", "symmetric"),
        (nx.Graph([("a", "b"), ("c", "d")]), "shortest-path", "joins the vertices 'a' and 'c'"),
        (weighted_path(1, -1), "shortest-path:km", "between 1 and 2 is negative"),
        (weighted_path(None, 1), "shortest-path:km", "between 0 and 1 is missing"),
        (weighted_path(1), "shortest-path:miles", "no attribute 'miles'.*they have 'km'"),
        (["ab", "bc"], lambda a, b: len(set(a) & set(b)), "looks like similarities"),
        ([1, 2, 4], lambda a, b: max(a - b, 0), "not symmetric"),
        ([1, 2, 4], lambda a, b: None, "between 0 and 0 is missing"),
        (range(40), lambda a, b: -1 if {a, b} == {1, 2} else abs(a - b), "1 and 2 is negative"),
        ([], "edit", "no items"),
    ],
)
def test_bad_items_are_named(data, metric, message):
    with pytest.raises(InputError, match=message):
        square(data, metric)


def test_new_sequences_must_fit_the_training_alignment():
    _, metric = items_with_metric(["ACGT", "ACGA"], "p-distance")
    with pytest.raises(InputError, match="'new' has 5 columns and the map's alignment has 4"):
        metric.prepare(read_items({"new": "ACGTA"}))


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (["one", "two", "three"], "edit"),
        (random_strings("ACGT", 3, 30), "jukes-cantor"),
        (random_strings(PROTEIN, 3, 30), "p-distance"),
        (random_strings(PROTEIN, 3, 30), "kmer:2"),
        ([np.arange(2.0 * n, dtype=np.float32).reshape(n, 2) for n in (1, 4, 2)], "dtw:squared"),
        (nx.les_miserables_graph(), "shortest-path:weight"),
        (nx.grid_2d_graph(2, 3), "shortest-path"),
    ],
)
def test_stored_items_measure_as_before(data, name):
    items, metric = items_with_metric(data, name)
    stored = items_to_tables(items[[2, 0, 2]], metric)
    medians, loaded = items_from_tables(
        Tables(json.loads(json.dumps(stored.header)), stored.tables)
    )
    assert loaded == metric == pickle.loads(pickle.dumps(metric))
    assert medians.ids.tolist() == items.ids[[2, 0, 2]].tolist()
    assert np.allclose(
        loaded.between(loaded.prepare(read_items(data)), medians), square(data, name)[:, [2, 0, 2]]
    )


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.binary(),
        lambda inner: (
            st.lists(inner, max_size=3)
            | st.tuples(inner, inner)
            | st.dictionaries(st.integers() | st.text(), inner, max_size=3)
            | st.sets(st.integers() | st.text(), max_size=3)
        ),
        max_leaves=6,
    )
)
def test_plain_objects_are_stored_with_their_types(value):
    items, metric = items_with_metric([value], lambda a, b: 0)
    (restored,), _ = items_from_tables(items_to_tables(items, metric))
    assert restored == value
    assert type(restored) is type(value)


def test_other_objects_are_refused_and_never_pickled():
    items, metric = items_with_metric([range(2), range(3)], set_distance)
    with pytest.raises(InputError, match="type range cannot be stored"):
        items_to_tables(items, metric)


# Among these are states with equal hashes, and a letter beside its code.
STATES = st.sampled_from(["work", "school", "a", 97, -1, -2, 0.5, None, ("a", 1)])
HISTORIES = st.lists(st.lists(STATES, max_size=7) | st.text("ab", max_size=4), min_size=1)


@given(HISTORIES, HISTORIES)
def test_edit_distance_of_lists_of_states(known, new):
    targets, metric = items_with_metric(known, "edit")
    found = metric.between(metric.prepare(read_items(new)), targets)
    assert found.tolist() == [[levenshtein(a, b) for b in known] for a in new]


def test_states_come_in_arrays_too_and_are_stored():
    rows = np.array([["job", "job", "school"], ["job", "school", "school"], ["x", "y", "z"]])
    assert square(rows, "edit").tolist() == [[0, 1, 3], [1, 0, 3], [3, 3, 0]]
    items, metric = items_from_tables(items_to_tables(*items_with_metric(rows, "edit")))
    assert metric.between(read_items([("job", "school")]), items).tolist() == [[1, 1, 3]]


@pytest.mark.parametrize("odd", [["a", math.nan], [["a"]]])
def test_what_is_not_a_state_is_named(odd):
    with pytest.raises(InputError, match=r"item 'q' holds .*, which is not a state"):
        square({"p": ["a"], "q": odd}, "edit")
