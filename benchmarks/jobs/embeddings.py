"""Embeddings.

A 20×20 map of 50,000 unit vectors of 384 float32 columns, on one thread, in turns for two rounds.
The sentences are those of the docstrings in Python's standard library, NumPy, SciPy and
scikit-learn, embedded by `sentence-transformers/all-MiniLM-L6-v2`. The made-up vectors are
Gaussian, with no clusters and a variance of 1/k along the kth axis. *σ given* is the
[fit above](#training-a-map), and *defaults* sets nothing but the shape. The error is the mean
distance to the nearest prototype.
"""

import ast
import re
import sysconfig
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import peers, trainers
from benchmarks.jobs import quality
from benchmarks.jobs.fit_shapes import of_file
from benchmarks.measure import best_in_turns, ours, peer
from benchmarks.scores import quantization_error
from benchmarks.section import figure, seconds

ORDER = 22
PEERS = ("fastersom", "sentence-transformers")


def made_up(n_rows, width=384):
    random = np.random.default_rng(0)
    axes = np.linalg.qr(random.normal(size=(width, width))).Q
    rows = random.normal(size=(n_rows, width)) / np.sqrt(np.arange(1, width + 1)) @ axes
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


def docstring_sentences():
    paths = sysconfig.get_paths()
    files = sorted(Path(paths["stdlib"]).glob("*.py"))
    for package in ("numpy", "scipy", "sklearn"):
        files += sorted(Path(paths["purelib"], package).rglob("*.py"))
    sentences = set()
    for file in files:
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
                text = " ".join((ast.get_docstring(node) or "").split())
                sentences.update(re.findall(r"[A-Z][^.>]{15,200}\.", text))
    return sorted(sentences)


def embedded_sentences(n_rows):
    """Embedding takes minutes, so the vectors are kept beside the peers."""
    if not (file := peers.PYTHON.parents[2] / f"sentences-{n_rows}.npy").exists():
        from sentence_transformers import SentenceTransformer

        sentences = np.random.default_rng(0).permutation(docstring_sentences())[:n_rows]
        model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
        np.save(file, model.encode(sentences.tolist()))
    return np.load(file)


def run(section):
    n_rows, side, budget = section.size(50_000, 300), section.size(20, 6), section.size(1, 0)
    sets, table = {"sentences": peer(embedded_sentences, n_rows), "made up": made_up(n_rows)}, []
    for name, rows in sets.items():
        file, start = trainers.prepare(section.scratch, rows, (side, side))
        given = [
            partial(where, trainers.measure, train, file, start, np.inf, budget)
            for where, train in ((ours, trainers.graphsom), (peer, trainers.fastersom))
        ]
        defaults = [
            partial(where, of_file, train, file, side, 0, budget=budget)
            for where, train in ((ours, quality.graphsom_map), (peer, quality.fastersom_map))
        ]
        for settings, calls, goal in ("σ given", given, 4), ("defaults", defaults, 5):
            own, other = best_in_turns(dict(enumerate(calls)), section.size(2, 1)).values()
            errors = (
                quantization_error(rows[:5000], trainers.flat(fit[1])) for fit in (own, other)
            )
            case, ratio = f"{name}, {settings}", other.seconds / own.seconds
            table.append((case, *map(seconds, (own[0], other[0])), *map(figure, errors)))
            section.at_least(f"{case}: against fastersom", ratio, goal)
    section.table(("case", "graphsom", "fastersom", "error", "fastersom's error"), table)
