import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import graphsom as gs
from tests.command import run
from tests.item_maps import word_families


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(name):
    with gs.open_store("maps") as store:
        return store.load(name)


def test_an_alignment_becomes_a_map_that_answers_queries(shared_data):
    folder = shared_data / "rrna"
    fitted = run(
        *("fit", "median", folder / "gammaproteobacteria.aligned.fasta.gz"),
        *("--metric", "p-distance", "--metadata", folder / "taxonomy.tsv", "--label", "family"),
        *("--shape", "20x20", "--name", "rrna", "--format", "json"),
    )
    assert json.loads(fitted.out)["quantization_error"] <= 0.0128
    cypher = (
        "MATCH (i:Item)-[:MAPS_TO]->(n:Node) "
        "RETURN i.id AS id, i.label AS family, n.id AS node, n.item AS median"
    )
    found = pd.DataFrame(json.loads(run("query", cypher, "--format", "json").out)).set_index("id")
    taxonomy, median = pd.read_csv(folder / "taxonomy.tsv", sep="\t"), load("rrna")
    found = found.loc[taxonomy["id"]]
    assert found["family"].tolist() == taxonomy["family"].tolist()
    assert found["node"].tolist() == median.labels_.tolist()
    assert found["median"].tolist() == median.median_ids_[median.labels_].tolist()


def test_a_matrix_file_is_fitted_and_assigned(shared_data):
    cities = shared_data / "formats/eurodist.csv"
    assert run("fit", "median", cities, "--name", "cities").status == 0
    assert run("assign", "cities", cities, "--out", "nodes.csv").status == 0
    expected = gs.MedianSOM().fit(cities).labels_
    np.testing.assert_array_equal(pd.read_csv("nodes.csv")["node"], expected)


def test_every_option_reaches_the_estimator():
    words = word_families(80)
    Path("words.txt").write_text("\n".join(words))
    options = "--metric edit --shape 4x3 --lattice hexagonal --wrap --init graph --k 3 --seed 5"
    options += " --update plain --sigma 1 0.4 --epochs 3 --landmarks 40 --topology neural-gas"
    assert run("fit", "median", "words.txt", "--name", "words", *options.split()).status == 0
    expected = gs.MedianSOM((4, 3), metric="edit", lattice="hexagonal", wrap=True, init="graph")
    expected.set_params(k=3, random_state=5, update="plain", sigma=(1, 0.4), epochs=3)
    expected.set_params(landmarks=40, topology="neural-gas")
    assert load("words").get_params() == expected.get_params()
    np.testing.assert_array_equal(load("words").medians_, expected.fit(words).medians_)


@pytest.mark.parametrize(
    "source", ["rows.csv --metric cityblock", "matrix.npy --metadata rows.csv"]
)
def test_weights_come_from_a_column_of_the_table_or_of_the_metadata(source):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(60, 2)), columns=["x", "y"])
    matrix, weights = gs.item_distances(table, "cityblock").to_numpy(), random.random(60) ** 4
    np.save("matrix.npy", matrix)
    table.assign(id=range(60), share=weights).to_csv("rows.csv", index=False)
    command = "fit", "median", *source.split(), "--name", "weighted", "--weight"
    assert run(*command, "size").error_matches("no column 'size'")
    assert run(*command, "share").status == 0
    expected = gs.MedianSOM().fit(matrix, sample_weight=weights)
    assert load("weighted").history_ == pytest.approx(expected.history_)
    bare = run("fit", "median", "matrix.npy", "--name", "bare", "--weight", "share")
    assert bare.error_matches("--metadata")


def test_sequences_without_a_metric_are_refused_with_the_way_out():
    Path("genes.fasta").write_text(">a\nACGT\n>b\nACGA\n")
    result = run("fit", "median", "genes.fasta", "--name", "genes")
    assert result.status
    assert result.error_matches("metric")


def test_a_table_of_frames_is_mapped_by_warping():
    frames = np.random.default_rng(0).normal(size=(12, 5, 2))
    table = pd.DataFrame(frames.reshape(60, 2), columns=["x", "y"])
    table.assign(take=np.repeat(list("abcdefghijkl"), 5)).to_csv("takes.csv", index=False)
    command = "fit", "median", "takes.csv", "--sequence", "take", "--name", "takes"
    assert run(*command).error_matches("does not apply to this data")
    assert run(*command, "--metric", "dtw").status == 0
    expected = gs.MedianSOM().fit(gs.dtw_distances(list(frames)))
    np.testing.assert_array_equal(load("takes").medians_, expected.medians_)
    assert run("assign", "takes", "takes.csv", "--out", "nodes.csv").status == 0
    assert pd.read_csv("nodes.csv")["node"].tolist() == expected.labels_.tolist()
