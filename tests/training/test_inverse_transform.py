import dask.array as da
import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_wine
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import graphsom as gs

WINE = load_wine(as_frame=True).data


@pytest.mark.parametrize(
    "settings",
    [
        {"shape": (7,)},
        {"shape": (4, 3, 2), "log": True, "scale": True},
        {"shape": (4, 5), "lattice": "hexagonal", "wrap": True},
        {"lattice": nx.balanced_tree(2, 3)},
    ],
)
def test_a_rows_position_leads_back_to_the_prototype_of_its_bmu(settings):
    som = gs.SOM(epochs=2, **settings).fit(WINE)
    assert_array_equal(som.inverse_transform(som.transform(WINE)), som.map_.prototypes[som.labels_])


@pytest.mark.parametrize(("wrap", "nodes"), [(False, [5, 3, 8]), (True, [5, 0, 3])])
def test_other_positions_take_the_nearest_node_the_short_way_round(wrap, nodes):
    som = gs.SOM((3, 4), wrap=wrap, epochs=2).fit(WINE)
    found = som.inverse_transform([[1.4, 0.6], [0.1, 3.8], [9, -1]])
    assert_array_equal(found, som.map_.prototypes[nodes])


def test_positions_with_nan_give_rows_of_nan():
    som = gs.SOM((3, 4), epochs=2).fit(WINE)
    found = som.inverse_transform([[np.nan, np.nan], [1, np.nan], [0, 1]])
    assert np.isnan(found[:2]).all()
    assert_array_equal(found[2], som.map_.prototypes[1])


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("output", ["default", "pandas"])
def test_a_pipeline_returns_to_the_datas_units(output):
    pipeline = make_pipeline(StandardScaler(), gs.SOM((5, 4))).set_output(transform=output)
    restored = pipeline.inverse_transform(pipeline.fit_transform(WINE))
    som = gs.SOM((5, 4), scale=True).fit(WINE)
    assert_allclose(restored, som.map_.prototypes[som.labels_])


def test_differences_in_time_are_not_among_the_columns():
    som = gs.TimeSOM((3, 4), differences=1, epochs=2).fit([WINE.to_numpy()])
    assert_array_equal(som.inverse_transform([[0, 2]]), som.map_.prototypes[[2], :13])


def test_lazy_positions_give_lazy_rows():
    som = gs.SOM((3, 4), epochs=2).fit(WINE.to_numpy())
    restored = som.inverse_transform(som.transform(da.from_array(WINE.to_numpy(), (50, 13))))
    assert_array_equal(restored.compute(), som.map_.prototypes[som.labels_])


def test_positions_of_another_width_are_refused():
    with pytest.raises(gs.InputError, match="3x4 square lattice has 2 columns, and X has 13"):
        gs.SOM((3, 4), epochs=2).fit(WINE).inverse_transform(WINE)


@pytest.mark.parametrize("estimator", [gs.MedianSOM(), gs.RelationalSOM()])
def test_maps_of_items_do_not_offer_it(estimator):
    assert not hasattr(make_pipeline(estimator), "inverse_transform")
