import inspect

import numpy as np
import pytest
from matplotlib import pyplot
from sklearn.exceptions import NotFittedError

import graphsom as gs

TAKE_NO_FITTED_MODEL = ("stability", "compare_sizes", "sizes")
FUNCTIONS = {
    f"{module.__name__.rpartition('.')[2]}.{name}": getattr(module, name)
    for module in (gs.analysis, gs.plot)
    for name in module.__all__
    if inspect.isfunction(getattr(module, name)) and name not in TAKE_NO_FITTED_MODEL
}
ROWS = np.zeros((40, 2))


@pytest.mark.parametrize("kind", [gs.SOM, gs.MedianSOM, gs.SOMClassifier, gs.PathClassifier])
@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_every_analysis_and_plot_raises_scikit_learn_s_error(function, kind):
    values = {"model": kind(), "first": kind(), "second": kind(), "n_clusters": 2}
    values |= {
        "detector": gs.AnomalyDetector(),
        "finder": gs.StateFinder(),
        "source": 0,
        "target": 1,
    }
    parameters = inspect.signature(function).parameters.values()
    required = [values.get(each.name, ROWS) for each in parameters if each.default is each.empty]
    figures = pyplot.get_fignums()
    with pytest.raises(NotFittedError):
        function(*required)
    assert pyplot.get_fignums() == figures


@pytest.mark.parametrize("function", [gs.analysis.u_matrix, gs.plot.u_matrix, gs.plot.report])
def test_a_fitted_model_without_a_map_and_what_is_no_model_are_bad_input(function):
    templates = gs.TemplateClassifier().fit(list(np.eye(4)[..., None]), [0, 0, 1, 1])
    for model in (templates, ROWS, None, gs.SOM):
        with pytest.raises(gs.InputError, match="has no"):
            function(model)
