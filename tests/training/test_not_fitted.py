import inspect

import pytest
from sklearn.exceptions import NotFittedError

import graphsom as gs

# These need no fit. An estimator without a map has no `named_maps`, which is an answer.
BEFORE_A_FIT = ("fit", "partial_fit", "set_", "get_params", "get_metadata_routing", "named_maps")
USES = [
    (kind, name)
    for kind in (gs.SOM, gs.TimeSOM, gs.MedianSOM, gs.RelationalSOM)
    for name in dir(kind)
    if not name.startswith(("_", *BEFORE_A_FIT)) and name not in kind().get_params()
]


def use(estimator, name):
    member = getattr(estimator, name)
    member(*([[[0.0]]] if "X" in inspect.signature(member).parameters else []))


@pytest.mark.parametrize(("kind", "name"), USES)
def test_every_public_method_and_property_asks_for_a_fit(kind, name):
    with pytest.raises(NotFittedError, match=kind.__name__):
        use(kind(), name)
