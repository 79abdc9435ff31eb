"""Pictures of a map, in matplotlib.

Each function takes as ``model`` a `Map` or a fitted estimator, draws on the axes ``ax`` or else in
a new figure, and returns the axes. To save a picture, call ``savefig`` on their ``figure``.
Only `sizes` takes a table instead, and `report` gives a page, for a notebook.

An estimator that is not fitted raises scikit-learn's ``NotFittedError``. BMU stands for best
matching unit: the node whose prototype is nearest to a row.
"""

from graphsom.views.plot.groups import clusters, communities, dendrogram, heat_map, labels
from graphsom.views.plot.logs import alarm, states, timeline
from graphsom.views.plot.planes import components, hits, u_matrix, values
from graphsom.views.plot.prototypes import bars, patterns, stars
from graphsom.views.plot.training import history, init_graph, sizes
from graphsom.views.plot.wiring import edges, path
from graphsom.views.report import report

__all__ = [
    "alarm",
    "bars",
    "clusters",
    "communities",
    "components",
    "dendrogram",
    "edges",
    "heat_map",
    "history",
    "hits",
    "init_graph",
    "labels",
    "path",
    "patterns",
    "report",
    "sizes",
    "stars",
    "states",
    "timeline",
    "u_matrix",
    "values",
]
