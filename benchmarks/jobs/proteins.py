"""Protein alignment.

Every `blosum62` distance among 1,000 random proteins of 60 to 200 residues. Biopython scores the
same local alignments for 20 of them. A cell is one pair of residues.
"""

import numpy as np

from benchmarks.measure import ours, peer, timed
from benchmarks.section import figure

ORDER = 42
PEERS = ("biopython",)


def graphsom_distances(proteins):
    import graphsom as gs

    def distances(some):
        return gs.item_distances(some, "blosum62").to_numpy()

    return timed(lambda: distances(proteins), warm_up=lambda: distances(proteins[:20]))


def biopython_distances(queries, proteins):
    from Bio.Align import PairwiseAligner, substitution_matrices

    aligner = PairwiseAligner(mode="local", open_gap_score=-12, extend_gap_score=-1)
    aligner.substitution_matrix = substitution_matrices.load("BLOSUM62")

    def distances():
        own = np.array([aligner.score(each, each) for each in proteins])
        scores = np.array([[aligner.score(a, b) for b in proteins] for a in queries])
        return 1 - scores / np.sqrt(np.outer(own[: len(queries)], own))

    return timed(distances, warm_up=lambda: None)


def run(section):
    random, letters = np.random.default_rng(0), [*"ACDEFGHIKLMNPQRSTVWY"]
    lengths = random.integers(60, 201, section.size(1000, 30))
    proteins = ["".join(random.choice(letters, length)) for length in lengths]
    timings = {
        "graphsom": ours(graphsom_distances, proteins),
        "graphsom, two threads": ours(graphsom_distances, proteins, threads=2),
        "Biopython": peer(biopython_distances, proteins[:20], proteins),
    }
    rows = []
    for name, (elapsed, found) in timings.items():
        section.agree(np.allclose(found[:20], timings["Biopython"].result), f"{name} and Biopython")
        rows.append((name, figure(lengths[: len(found)].sum() * lengths.sum() / elapsed / 1e6)))
    section.table(("library", "million cells a second"), rows)
    section.text("The distances agree with Biopython's.")
