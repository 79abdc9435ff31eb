"""What holds for the package as a whole: one way in, checked settings, no import circles."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import graphsom as gs
from graphsom.io import table
from graphsom.training.base import Estimator

PACKAGE = Path(gs.__file__).parent
SOURCES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    ): ast.parse(path.read_text("utf-8"))
    for path in PACKAGE.rglob("*.py")
}
ESTIMATORS = [
    each
    for name in gs.__all__
    if isinstance(each := getattr(gs, name), type) and issubclass(each, Estimator)
    if each is not gs.Monitor  # It has no fit, and checks its settings when it is made.
]
ROWS = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["a", "b"])


def test_no_files_import_each_other_in_a_circle():
    """import-linter compares a package's children, and not a package with a child of its own."""
    imports = {
        name: {
            inner if (inner := f"{node.module}.{alias.name}") in SOURCES else node.module
            for node in ast.walk(tree)
            if isinstance(node, ast.ImportFrom)
            for alias in node.names
        }
        for name, tree in SOURCES.items()
    }
    assert set(SOURCES) <= set(TopologicalSorter(imports).static_order())


def test_nothing_above_space_asks_for_the_kind_of_prototype():
    asked = [
        name
        for name, tree in SOURCES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call)
        and ast.unparse(node.func) == "isinstance"
        and "Prototypes" in ast.unparse(node.args[1])
    ]
    assert asked == []


@pytest.mark.parametrize(
    "use",
    [
        lambda som: som.fit(ROWS),
        lambda som: som.partial_fit(ROWS),
        lambda som: som.predict(ROWS),
        lambda som: som.score(ROWS),
        lambda som: som.impute(ROWS),
        lambda som: som.map_.assign(ROWS),
        lambda som: som.map_.encode(ROWS),
        lambda som: som.map_.rewire("time", ROWS),
        lambda som: gs.analysis.digest(som, ROWS),
        lambda som: gs.analysis.compare(som, som, ROWS),
        lambda som: gs.plot.path(som, ROWS, "data"),
        lambda som: gs.SOMClassifier(som).fit(ROWS, ROWS.a > 0),
        lambda som: gs.SOMRegressor(som).fit(ROWS, ROWS.a),
        lambda som: gs.analysis.cluster_shares(som, ROWS, ROWS.a > 0),
    ],
)
def test_a_public_method_reads_its_table_once(use, monkeypatch):
    som, reads, convert = gs.SOM((3, 3), epochs=1).fit(ROWS), [], table._from_pandas
    monkeypatch.setattr(table, "_from_pandas", lambda *a, **k: reads.append(a) or convert(*a, **k))
    use(som)
    assert len(reads) == 1


@pytest.mark.parametrize(
    ("estimator", "name"), [(each, name) for each in ESTIMATORS for name in each().get_params()]
)
def test_every_setting_of_every_estimator_is_checked_before_the_data(estimator, name):
    with pytest.raises(gs.InputError, match=f"^{name} must be "):
        estimator(**{name: object()}).fit("no such file")


@pytest.mark.parametrize(
    "settings",
    [
        {"scale": [1, 10, 0.1]},
        {"scale": "no"},
        {"warm_start": 1},
        {"epochs": True},
        {"epochs": 2.0},
        {"sigma": np.inf},
        {"wrap": "yes"},
        {"shape": (3, 2.5)},
    ],
)
def test_settings_that_would_pass_for_something_else(settings):
    with pytest.raises(gs.InputError, match=f"^{next(iter(settings))} must be "):
        gs.SOM(**settings).fit(ROWS)
