"""How a map was trained: its initialization, its error by epoch, and the choice of its size."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from graphsom.analysis.inputs import Model
from graphsom.data.schema import require_columns
from graphsom.errors import InputError
from graphsom.settings import check, instance_of
from graphsom.training.median_starts import seed_map
from graphsom.views import colours
from graphsom.views.models import trainer_of
from graphsom.views.plot.axes import colour_map, divided, new_axes
from graphsom.views.plot.cells import Cells
from graphsom.views.plot.text import FittedText

_MOST_NAMED = 30
_MEASURES = ("quantization_error", "topographic_error", "explained_variance", "dead_nodes")


def history(model: Model, *, ax: Axes | None = None) -> Axes:
    """Draw the quantization error after each epoch. Time epochs are shaded.

    Parameters
    ----------
    model
        A fitted map estimator or `SOMClassifier`. A `Map` alone has no history.
    """
    estimator = trainer_of(model)
    if not hasattr(estimator, "history_"):
        raise InputError(
            f"this needs the history_ of an estimator; a {type(model).__name__} has none"
        )
    errors, ax = estimator.history_, ax or new_axes(6.4, 3.8)
    ax.plot(np.arange(1, len(errors) + 1), errors, marker="o" if len(errors) <= 50 else "", ms=4)
    if getattr(estimator, "time_epochs", 0) and len(errors) > estimator.epochs:
        first, last = estimator.epochs + 0.5, len(errors) + 0.5
        ax.axvspan(first, last, color=colours.EMPTY, zorder=0, label="time epochs")
        ax.legend(frameon=False, loc="lower left")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="epoch", ylabel="quantization error", title="Training")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def sizes(table: pd.DataFrame, *, ax: Axes | None = None) -> list[Axes]:
    """Draw each measure of `graphsom.analysis.compare_sizes` against the number of nodes.

    It returns the axes of each measure. ``ax`` is divided among them.
    """
    check("table", table, instance_of(pd.DataFrame))
    require_columns(["nodes", "training_error", *_MEASURES], [*table], "the table of compare_sizes")
    table = table.sort_values("nodes")
    names = [name for name in _MEASURES if table[name].notna().any()]
    axes = divided(ax or new_axes(3 * len(names), 3.2), len(names), [1], len(names))
    for own, name in zip(axes, names, strict=True):
        own.plot(table.nodes, table[name], "o-", ms=4, label="held out")
        own.set(xscale="log", xlabel="shape", title=name.replace("_", " ").capitalize())
        own.set_xticks(table.nodes, table.index, fontsize="small", rotation=45)
        own.minorticks_off()
        own.spines[["top", "right"]].set_visible(False)
    axes[0].plot(table.nodes, table.training_error, "o--", ms=4, c=colours.FAINT, label="training")
    axes[0].legend(frameon=False)
    return axes


def init_graph(model: Model, *, ax: Axes | None = None) -> Axes:
    """Draw the initialization of a ``MedianSOM(init="graph")``.

    Each of the most distant items is on the node that it was given, among the neighbours that it
    also initialized.
    The lines between the items are darker where these are more dissimilar.

    References
    ----------
    A. Fiannaca, R. Rizzo, A. Urso and S. Gaglio, A new SOM initialization algorithm for
    nonvectorial data, 2008.
    """
    estimator = trainer_of(model)
    if getattr(estimator, "init_graph_", None) is None:
        raise InputError("this needs a MedianSOM that was fitted with init='graph'")
    graph = estimator.init_graph_.subgraph(estimator.init_graph_.vs.select(node_ge=0))
    cells, nodes = Cells(estimator), np.array(graph.vs["node"])
    shades = np.resize(colours.of_groups(colours.DISTINCT), len(nodes))
    names = [f"{number} · {name}" for number, name in enumerate(graph.vs["name"], 1)]
    legend = [*zip(names, shades, strict=True)][:_MOST_NAMED]
    ax, layout = cells.axes(ax, legend), cells.layout
    fills = seed_map(np.full(len(cells.som), colours.EMPTY), shades, nodes, cells.som.lattice)
    opacities = np.where(fills == colours.EMPTY, 1, 0.4)
    cells.draw(ax, None, facecolors=fills, edgecolors="white", alpha=opacities)

    points = layout.centres[nodes]
    lines = points[np.array(graph.get_edgelist(), int).reshape(-1, 2)]
    ties = LineCollection(list(lines), lw=min(1, 10 / len(nodes)), zorder=2)
    ties.set_cmap(colour_map(colours.EDGES))
    ties.set_array(np.array(graph.es["dissimilarity"] if len(lines) else []))
    ax.add_collection(ties)
    for number, (point, shade) in enumerate(zip(points, shades, strict=True), 1):
        ax.fill(*(point + layout.cell).T, fc=shade, ec="white", zorder=3)
        ax.add_artist(FittedText(point, str(number), (0.9, 0.8), on=shade))
    ax.set_title("initGraph")
    return ax
