"""Pictures of a map, in matplotlib.

Each function takes as ``model`` a `Map` or a fitted estimator, draws on the axes ``ax`` or else in
a new figure, and returns the axes. To save a picture, call ``savefig`` on their ``figure``.
`report` alone gives a page instead, for a notebook.
"""

from graphsom.views.plot.groups import communities, labels
from graphsom.views.plot.logs import alarm, states, timeline
from graphsom.views.plot.notebook import report
from graphsom.views.plot.planes import components, hits, u_matrix, values
from graphsom.views.plot.training import history, init_graph
from graphsom.views.plot.wiring import edges, path

__all__ = [
    "alarm",
    "communities",
    "components",
    "edges",
    "history",
    "hits",
    "init_graph",
    "labels",
    "path",
    "report",
    "states",
    "timeline",
    "u_matrix",
    "values",
]
