import sys

import numpy as np
import pandas as pd
import pytest
from Bio.Align import PairwiseAligner, substitution_matrices
from hypothesis import given
from hypothesis import strategies as st

import graphsom as gs
from graphsom.metrics.genes import PROTEIN
from tests.command import run

BLASTP = PairwiseAligner(
    mode="local",
    substitution_matrix=substitution_matrices.load("BLOSUM62"),
    open_gap_score=-12,
    extend_gap_score=-1,
)
KINASE = "MGSNKSKPKDASQRRRSLEPAENVHGAGGGAFPASQTPSKPASADGHRGPSAAFAPAAAE"


def by_biopython(texts):
    scores = np.array([[BLASTP.score(a, b) for b in texts] for a in texts])
    return np.maximum(1 - scores / np.sqrt(np.outer(scores.diagonal(), scores.diagonal())), 0)


def families(n_families=6, size=20):
    """Pieces of different lengths of some ancestors, with half of their residues replaced."""
    rng, letters, members = np.random.default_rng(0), np.array([*PROTEIN]), {}
    for family in range(n_families):
        ancestor = rng.choice(letters, 200)
        for member in range(size):
            mutated = np.where(rng.random(200) < 0.5, rng.choice(letters, 200), ancestor)
            members[f"{family}_{member}"] = "".join(
                mutated[rng.integers(50) : rng.integers(130, 200)]
            )
    return members


@pytest.fixture
def fasta(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "domains.fasta"
    path.write_text("".join(f">{name}\n{text}\n" for name, text in families().items()))
    return path


@given(st.lists(st.tuples(*[st.text(PROTEIN + "BZX", max_size=40)] * 2), min_size=1, max_size=5))
def test_distances_follow_from_the_scores_of_biopython(ends):
    texts = [f"{start}{KINASE[:9]}{end}{KINASE[9:30]}" for start, end in ends]
    found = gs.item_distances(texts, "blosum62").to_numpy()
    np.testing.assert_allclose(found, by_biopython(texts), atol=1e-12)


def test_scores_beyond_8_and_16_bits_are_exact():
    texts = ["WF" * 2100, "WF" * 2000 + KINASE, KINASE]
    np.testing.assert_allclose(gs.item_distances(texts, "blosum62").to_numpy(), by_biopython(texts))


def test_case_gaps_and_a_final_stop_do_not_count_and_rare_residues_are_unknown():
    spelled = [
        KINASE.lower() + "*",
        f"{KINASE[:9]}--{KINASE[9:]}",
        f"{KINASE[:20]}UOJ{KINASE[23:]}",
    ]
    plain = [KINASE, KINASE, f"{KINASE[:20]}XXX{KINASE[23:]}"]
    found = gs.item_distances(spelled, "blosum62").to_numpy()
    np.testing.assert_allclose(found, by_biopython(plain))


@pytest.mark.parametrize("landmarks", [None, 40])
def test_proteins_are_sorted_into_families_by_default_also_without_a_matrix(fasta, landmarks):
    som = gs.MedianSOM((3, 2), landmarks=landmarks, random_state=0).fit(fasta)
    assert som.map_.codebook.references.metric.name == "blosum62"
    assert pd.crosstab(som.labels_, np.arange(120) // 20).max().sum() == 120
    assert np.array_equal(som.predict(fasta), som.labels_)


def test_the_commands_need_no_metric_and_a_stored_map_opens_without_the_extra(fasta, monkeypatch):
    assert "blosum62" in run("distances", fasta, "--out", "matrix").out
    first = gs.read_dissimilarities("matrix")[:3].to_numpy()
    np.testing.assert_allclose(first, by_biopython([*families().values()][:3]))
    assert run("fit", "median", fasta, "--shape", "3x2", "--name", "p", "--store", "s").status == 0
    monkeypatch.setitem(sys.modules, "pyopal", None)
    with gs.open_store("s") as store:
        som = store.load("p")
    with pytest.raises(gs.InputError, match=r"pip install 'graphsom\[proteins\]'"):
        som.predict(fasta)


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ({"a": "ACGTRY", "b": "ACGU"}, "'a' is DNA or RNA"),
        ({"a": KINASE, "gene": "acgt-" * 8}, "'gene' is DNA or RNA"),
        ({"a": KINASE, "b": "XX-"}, "'b' has no known residue"),
        ({"a": KINASE, "b": "MK1"}, "'b' has '1' at position 3"),
    ],
)
def test_what_is_no_protein_is_named(items, message):
    with pytest.raises(gs.InputError, match=message):
        gs.MedianSOM(metric="blosum62").fit(items)


def test_words_are_not_taken_for_proteins():
    with pytest.raises(gs.InputError, match="only FASTA files of proteins have a default"):
        gs.MedianSOM().fit(gs.read_items(["pile", "file", "elf"]))
