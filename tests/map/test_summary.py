from xml.etree import ElementTree

import numpy as np
import pandas as pd

import graphsom as gs


def facts(som):
    return {name.text: text.text for name, text in ElementTree.fromstring(som._repr_html_())}


def test_a_notebook_shows_a_short_table_in_which_names_stay_text():
    names = ["<img src=x onerror=alert(1)>", *"bcdefghij"]
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 10)), columns=names)
    shown = facts(gs.TimeSOM((3, 2), scale=True).fit(table).map_)
    assert shown["Map"] == "6 nodes on a 3x2 square lattice"
    assert shown["Edges"].endswith("from 29 observed pairs")
    assert shown["Columns"] == "<img src=x onerror=alert(1)>, b, c, d, e, f, g, h and 2 more"


def test_a_median_map_has_no_columns():
    shown = facts(gs.MedianSOM((2,), metric="edit").fit(["cat", "cart", "house"]).map_)
    assert (shown["Prototypes"], "Columns" in shown) == ("items", False)
