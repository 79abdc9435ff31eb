import gzip

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.model_selection import train_test_split

from graphsom.errors import InputError
from graphsom.io.items import read_items
from graphsom.io.matrices import read_dissimilarities
from graphsom.io.sequences import read_sequences

FASTA = ">one first gene\nACGT\nAC-T\n>two\nGGTTAACC\n"


def saved(folder, text, name):
    content = text.encode()
    (folder / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return folder / name


@pytest.mark.parametrize("name", ["genes.fasta", "genes.fa.gz", "genes.txt", "genes"])
@pytest.mark.parametrize(
    "text",
    [
        FASTA,
        "\ufeff" + FASTA.replace("\n", "\r\n"),
        FASTA.replace("\n", " \n\n").strip(),
        FASTA.replace("GGTTAACC", "ggtt aacc").replace(">two", "> two"),
        ";a comment\n" + FASTA.replace("AC-T", ";another\nAC-T"),
        "Genes of 2024\n\n" + FASTA,
    ],
)
def test_fasta(tmp_path, name, text):
    items = read_items(saved(tmp_path, text, name))
    assert dict(zip(items.ids, items, strict=True)) == {"one": "ACGTAC-T", "two": "GGTTAACC"}
    assert items.metadata["description"].to_pylist() == ["first gene", ""]


def test_a_string_a_line_is_its_own_id_and_may_repeat(tmp_path):
    items = read_items(saved(tmp_path, "New York\r\n\r\nNA \r\n007\r\nNA\r\ne\u0301", "words.txt"))
    assert list(items) == ["New York", "NA", "007", "NA", "é"]
    assert items.ids.tolist() == ["New York", "NA", "007", "NA#2", "é"]


def test_labels_join_by_id(tmp_path):
    table = saved(tmp_path, "id\tfamily\tsize\nthree\tc\t3\ntwo\tb\t2\none\ta\t1\n", "t.tsv")
    items = read_items(saved(tmp_path, FASTA, "g.fa"), metadata=table, label="family")
    assert items.labels.tolist() == ["a", "b"]
    assert items[[1]].metadata.to_pylist() == [{"description": "", "size": 2}]


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        (FASTA + ">one again\nAC\n", "g.fa", "several items are called 'one'"),
        (">one\n>two\nAC\n", "g.fa", r"g\.fa: the record 'one' has no sequence"),
        (">\nAC\n", "g.fa", "line 1: no id"),
        (">one\nAC>two\nAC\n", "g.fa", "line 2: a '>' must start a line"),
        ("ACGT\n" + FASTA, "g.fa", "line 1: a sequence comes before"),
        ("\n\n", "words.txt", "holds no items"),
        ("@read\nACGT\n+\nIIII\n", "reads.fq", "another format than FASTA"),
        ("id,word\n1,cat\n", "words.csv", "is a table or a matrix"),
        ("<graphml", "g.graphml", "cannot be read as a graph"),
    ],
)
def test_faults_in_files_are_placed(tmp_path, text, name, message):
    with pytest.raises(InputError, match=message):
        read_items(saved(tmp_path, text, name))


def test_a_gzip_file_that_is_cut_short_is_refused(tmp_path):
    path = saved(tmp_path, FASTA, "g.fa.gz")
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(InputError, match="cannot be read"):
        read_items(path)


@pytest.mark.parametrize(
    ("source", "ids"),
    [
        (["a", "bc"], [0, 1]),
        (np.array(["a", "bc"]), [0, 1]),
        (pa.array(["a", "bc"]), [0, 1]),
        (pd.array(["a", "bc"]), [0, 1]),
        ({"x": "a", "y": "bc"}, ["x", "y"]),
        (pd.Series(["a", "bc"], index=[7, 5]), [7, 5]),
    ],
)
def test_collections_of_strings(source, ids):
    items = read_items(source)
    assert (list(items), items.ids.tolist()) == (["a", "bc"], ids)


def test_sequences_of_equal_length_stay_items():
    frames = np.arange(12.0).reshape(2, 3, 2)
    for source in (frames, list(frames), read_sequences(frames)):
        assert np.array_equal(read_items(source)[1], frames[1])


def test_vertices_bring_their_names_and_attributes(tmp_path):
    graph = nx.Graph([("ann", "bob"), ("bob", "cy")])
    nx.set_node_attributes(graph, {"ann": "red", "bob": "red", "cy": "blue"}, "team")
    nx.write_graphml(graph, tmp_path / "g.graphml")
    nx.write_gml(graph, tmp_path / "g.gml")
    named = igraph.Graph.from_networkx(graph, vertex_attr_hashable="name")
    for source in (graph, named, tmp_path / "g.graphml", tmp_path / "g.gml"):
        items = read_items(source, label="team")
        assert items.ids.tolist() == ["ann", "bob", "cy"]
        assert items.labels.tolist() == ["red", "red", "blue"]


def test_scikit_learn_can_split_items_and_matrices():
    train, _ = train_test_split(read_items({name: name * 2 for name in "abcde"}), random_state=0)
    assert list(train) == [name * 2 for name in train.ids]
    train, _ = train_test_split(read_dissimilarities(1 - np.eye(8)), random_state=0)
    assert train.shape == (6, 6)


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        (["a", "b"], {"ids": ["x", "x"]}, "several items are called 'x'"),
        (["a", "b"], {"label": "kind"}, "metadata"),
        (3, {}, "in a list or a file"),
        (read_dissimilarities([1.0]), {}, "dissimilarities already"),
    ],
)
def test_what_is_no_items_is_refused(source, settings, message):
    with pytest.raises(InputError, match=message):
        read_items(source, **settings)


def test_a_file_of_only_a_no_break_space_holds_no_items(tmp_path):
    (path := tmp_path / "words.txt").write_text("\u00a0\n", "utf-8")
    with pytest.raises(InputError, match="holds no items"):
        read_items(path)
