import json

import numpy as np
import pandas as pd
import pytest
from rapidfuzz.distance import Levenshtein

import graphsom as gs
from tests.command import run
from tests.matrices import small_blocks

WORDS = [f"{a}{b}{c}" for a in ("re", "un", "") for b in ("map", "graph", "node") for c in "sy"]


@pytest.fixture
def words(tmp_path):
    (tmp_path / "words.txt").write_text("\n".join(WORDS))
    return tmp_path / "words.txt"


def test_strings_become_row_blocks_that_train_the_same_map(words, tmp_path):
    out = tmp_path / "matrix"
    with small_blocks(3 * len(WORDS)):
        printed = run("distances", words, "--metric", "edit", "--out", out, "--format", "json")
    record = json.loads(printed.out)
    assert (record["items"], record["files"]) == (18, len(list(out.iterdir()))) == (18, 6)

    table = pd.read_parquet(out)
    assert table["id"].tolist() == WORDS
    expected = [[Levenshtein.distance(a, b) for b in WORDS] for a in WORDS]
    assert np.stack(table["distances"]).tolist() == expected

    from_files = gs.MedianSOM(shape=(2, 2), random_state=0).fit(out)
    from_items = gs.MedianSOM(shape=(2, 2), metric="edit", random_state=0).fit(words)
    assert from_files.medians_.tolist() == from_items.medians_.tolist()


def test_a_table_of_frames_is_warped(tmp_path):
    frames = pd.DataFrame(
        {"word": list("aaabbcc"), "frame": [2, 1, 0, 0, 1, 0, 1], "x": [2.0, 1, 0, 0, 2, 5, 5]}
    )
    frames.to_csv(tmp_path / "frames.csv", index=False)
    roles = ("--sequence", "word", "--order", "frame")
    run("distances", tmp_path / "frames.csv", "--metric", "dtw", *roles, "--out", tmp_path / "m")
    matrix = gs.read_dissimilarities(tmp_path / "m")
    assert matrix.ids.tolist() == list("abc")
    assert np.allclose(matrix, gs.dtw_distances([[0, 1, 2], [0, 2], [5, 5]]))


def test_the_folder_of_the_items_is_not_written_to(words, tmp_path):
    for out in (tmp_path, words):
        result = run("distances", words, "--metric", "edit", "--out", out)
        assert result.status == 1
        assert result.error_matches("nothing was overwritten")
    assert list(tmp_path.iterdir()) == [words]
    assert words.read_text().split() == WORDS
