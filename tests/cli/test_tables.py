import io
import json
import re

import numpy as np
import pandas as pd
import pytest

import graphsom as gs
from tests.command import run

RNG = np.random.default_rng(0)
SIDE = np.arange(120) % 2
TABLE = pd.DataFrame(
    {
        "mass": RNG.lognormal(8 + SIDE, 0.2).round(1),
        "height": RNG.normal(SIDE * 5).round(2),
        "island": np.array(["Dream", "Biscoe"])[SIDE],
    }
).assign(price=lambda table: table.height * 2 + 0.5)


@pytest.fixture(autouse=True)
def birds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("birds.csv", index=False)
    TABLE[["mass", "height"]].to_csv("new.csv", index=False)


def call(line):
    return run(*line.split())


def test_layers_transforms_and_clusters_are_those_of_the_library():
    fitted = call(
        "fit som birds.csv --name b --layer size=mass,height --layer island --layer-weight "
        "island=0.5 --log mass --arcsinh height=2 --scale --clusters auto --format json"
    )
    assert json.loads(fitted.out)["clusters"] == 2
    layers = {"size": ["mass", "height"], "island": ["island"]}
    settings = {"log": ["mass"], "arcsinh": {"height": 2}, "scale": True, "n_clusters": 2}
    som = gs.SOM(layers=layers, layer_weights={"island": 0.5}, **settings).fit(TABLE)
    np.testing.assert_array_equal(
        gs.open_store("maps").load_map("b").prototypes, som.map_.prototypes
    )
    assert "Lacking" in call("assign b new.csv --out nodes.csv").err
    assert pd.read_csv("nodes.csv").groupby(SIDE).cluster.unique().sum() == 1
    assert call("report b --out b.html").status == 0


@pytest.mark.parametrize("kind", ["time", "median --metric euclidean"])
def test_other_maps_take_clusters(kind):
    fitted = call(f"fit {kind} new.csv --name b --clusters 3 --linkage ward --format json")
    assert json.loads(fitted.out)["clusters"] == 3


def test_a_column_with_nearly_all_the_variance_is_told():
    assert "column 'mass' has 100.0% of the variance" in call("fit som new.csv --name a").err
    assert "variance" not in call("fit som new.csv --name b --scale").err
    assert "variance" not in call("fit som new.csv --name c --arcsinh 5").err


def test_a_regressor_predicts_and_assigns():
    assert call("fit regressor birds.csv --label price --name p").status == 0
    assert "R²: 1.000" in call("predict p birds.csv").err
    predicted = pd.read_csv(io.StringIO(call("predict p new.csv --format csv").out)).predicted
    np.testing.assert_allclose(predicted, TABLE.price, atol=0.05)
    call("assign p new.csv --out nodes.csv")
    np.testing.assert_allclose(pd.read_csv("nodes.csv").predicted, predicted)
    assert call("report p --out p.html").status == 0
    assert call("classify p birds.csv").error_matches("use 'graphsom predict'")


@pytest.mark.parametrize("command", ["classify", "assign"])
def test_a_classifier_of_rows(command):
    call("fit classifier birds.csv --method rows --label island --label-weight 1 --name i")
    assert call(f"{command} i birds.csv --out found.csv").status == 0
    assert pd.read_csv("found.csv").predicted.tolist() == TABLE.island.tolist()
    assert call("predict i birds.csv").error_matches("SOMClassifier 'i'; use 'graphsom classify'")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("som birds.csv --layer a=mass --layer b=mass", "column 'mass' is in two layers"),
        ("som birds.csv --layer a=", "layer 'a' has no column"),
        ("som birds.csv --layer mass --columns height", "leave out --columns"),
        ("som birds.csv --layer mass --layer-weight 2", "--layer-weight takes NAME=NUMBER"),
        ("som birds.csv --log height", "column 'height': -[0-9.]+ has no logarithm"),
        ("som birds.csv --arcsinh five", "arcsinh must be"),
        ("som birds.csv --clusters many", "n_clusters must be"),
        ("som birds.csv --linkage ward", "--linkage needs --clusters"),
        ("regressor birds.csv --label island", "column 'island' must be numbers"),
        ("classifier birds.csv --label island", "--method rows"),
        ("classifier birds.csv --label island --log mass", "--log belongs to --method rows"),
    ],
)
def test_bad_input_is_one_line(line, message):
    assert call(f"fit {line} --name b").error_matches(message)


@pytest.mark.parametrize("code", [-999.9, 9999999, 9.969209968386869e36])
def test_the_advice_on_a_code_for_no_value_can_be_followed(code):
    TABLE[["height", "price"]].assign(height=[code, *TABLE.height[1:]]).to_csv("a.csv", index=False)
    advice = re.search(r"give (--missing \S+)", call("fit som a.csv --name a").err)[1]
    assert "warning" not in call(f"fit som a.csv --name b {advice}").err
    assert abs(gs.open_store("maps").load_map("b").prototypes).max() < 20
