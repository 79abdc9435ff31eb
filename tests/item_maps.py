"""Items to map, and plain measures of how well they were mapped."""

import numpy as np
import pandas as pd
from rapidfuzz.distance import Indel
from rapidfuzz.process import cdist
from scipy.spatial.distance import pdist, squareform

import graphsom as gs

REAL_SHAPES = {
    "rRNA": (20, 20),
    "globins": (6, 6),
    "molecules": (10, 10),
    "life courses": (10, 10),
    "mites": (5, 5),
}


def real_items(folder, name):
    """The matrix of one of the `REAL_SHAPES`, and its items' classes if they have any."""
    if name == "rRNA":
        aligned = folder / "rrna/gammaproteobacteria.aligned.fasta.gz"
        items = gs.read_items(aligned, metadata=folder / "rrna/taxonomy.tsv", label="family")
        return gs.item_distances(items, "p-distance").to_numpy(), items.labels
    if name == "globins":
        path, classes = folder / "formats/globins.csv", folder / "formats/globins_classes.csv"
        globins = gs.read_dissimilarities(path, metadata=classes, label="class")
        return globins.to_numpy(), globins.labels
    if name == "molecules":
        with np.load(folder / "distances/molecules.npz") as archive:
            bits = archive["bits"].astype(np.float32)
        both, own = (bits @ bits.T).astype(float), bits.sum(axis=1)
        return 1 - both / (own + own[:, None] - both), None
    if name == "life courses":
        months = pd.read_csv(folder / "distances/life_courses.csv").loc[:, "Sep.93":"Jun.99"]
        courses = months.to_numpy().tolist()
        return cdist(courses, courses, scorer=Indel.distance, dtype=np.float64), None
    counts = pd.read_csv(folder / "distances/mites.csv", index_col=0)
    return squareform(pdist(counts, "braycurtis")), None


def word_families(n_words, seed=0):
    """Words of about 12 letters, which descend from 40 roots by two rounds of random edits."""
    random = np.random.default_rng(seed)
    letters = list("abcdefghijklmnopqrstuvwxyz")

    def edited(word, n_edits):
        for _ in range(n_edits):
            at, cut, letter = random.integers([len(word), 2, 34])
            word = word[:at] + "".join(letters[letter : letter + 1]) + word[at + cut :]
        return word

    roots = ["".join(random.choice(letters, random.integers(10, 15))) for _ in range(40)]
    stems = [edited(roots[root], 4) for root in random.integers(len(roots), size=1000)]
    # Some stems are common and most are rare.
    chosen = (len(stems) * random.random(n_words) ** 2).astype(int)
    return [edited(stems[stem], random.integers(1, 4)) for stem in chosen]


def blobs(n_items, seed=0, metric="euclidean"):
    """The distances among points around eight centres in five dimensions, and their centres."""
    random = np.random.default_rng(seed)
    centres = random.integers(8, size=n_items)
    points = random.normal(scale=3, size=(8, 5))[centres] + random.normal(size=(n_items, 5))
    return squareform(pdist(points, metric)), centres


def near(matrix, positions):
    """The share of each item's ten nearest items that lie within lattice distance 2 of it."""
    others = matrix + np.diag(np.full(len(matrix), np.inf))
    nearest = np.argsort(others, axis=1, kind="stable")[:, :10]
    return np.mean(np.linalg.norm(positions[nearest] - positions[:, None], axis=2) <= 2)


def purity(nodes, classes):
    """The share of items that are of their node's commonest class."""
    classes = np.unique(np.asarray(classes, str), return_inverse=True)[1]
    return sum(np.bincount(classes[nodes == node]).max() for node in set(nodes)) / len(nodes)


def untrained_error(matrix, n_nodes):
    """The mean error of random items as medians."""
    random = np.random.default_rng(0)
    draws = (random.choice(len(matrix), n_nodes, replace=False) for _ in range(20))
    return np.mean([matrix[medians].min(axis=0).mean() for medians in draws])
