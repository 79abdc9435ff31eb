"""A heat map of clusters by columns."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from graphsom.analysis.clusters import groups_or_own
from graphsom.analysis.inputs import Groups, Model, as_map
from graphsom.data.dataset import Data
from graphsom.engine import add
from graphsom.map.map import Map
from graphsom.space.vectors import sums_by_bmu
from graphsom.typing import DataLike
from graphsom.views import colours
from graphsom.views.models import known_hits
from graphsom.views.plot.axes import (
    PLAIN,
    FittedText,
    add_colour_bar,
    colour_map,
    new_axes,
    shortened,
)
from graphsom.views.plot.columns import Columns, Shown, scale_of
from graphsom.views.regions import Regions

_DEFAULT_COLUMNS, _MOST_COLUMNS = 40, 200
_MOST_NUMBERS_WRITTEN = 1000


def heat_map(
    model: Model,
    columns: Columns | None = None,
    *,
    data: DataLike | None = None,
    groups: Groups | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each cluster's mean in each column, and beside its name its share of the rows.

    The numbers are in the data's own units. Colour shows the mean on the scale of training, after
    any arcsinh or logarithm, from a column's lowest value on the map to its highest.

    Parameters
    ----------
    columns
        Names or positions. By default all, or of more than 40, those that vary most on the map.
        With ``data``, they may be columns that the map was not trained on.
    data
        The rows to take the means of. Without it they are the means of the prototypes, each
        weighted by its hits if the model knows them. Under a logarithm that is a geometric mean,
        which the plot then says.
    groups
        A group for each node. By default the map's own clusters, or else its communities.
    """
    som = as_map(model)
    given = None if data is None else som.read(data)
    shown = Shown.of(som, columns, _DEFAULT_COLUMNS, _MOST_COLUMNS, given)
    noun = "Groups" if groups is not None else "Communities" if som.clusters is None else "Clusters"
    members, names = groups_or_own(som, groups)
    hits = known_hits(model, given)
    scaled, values = _means(som, shown, members, hits, given)
    levels, chosen = shown.levels(scaled), shown.positions

    rows = [shortened(name) for name in names]
    if hits is not None:
        shares = np.bincount(members, hits) / max(hits.sum(), 1)
        rows = [f"{row} · {share:.1%}" for row, share in zip(rows, shares, strict=True)]
    ax = ax or new_axes(min(3 + 0.5 * len(chosen), 22), min(2 + 0.3 * len(rows), 16))
    image = ax.imshow(levels, colour_map(colours.VALUES), vmin=0, vmax=1, aspect="auto")
    if levels.size <= _MOST_NUMBERS_WRITTEN:
        _write_numbers(ax, values[:, chosen], image.to_rgba(levels))
    fills = Regions.of(names[members]).fills()[np.unique(members, return_index=True)[1]]
    ax.barh(range(len(rows)), 0.25, 0.9, left=-0.85, color=list(fills))
    ax.set(xlim=(-0.85, len(chosen) - 0.5), ylim=(len(rows) - 0.5, -0.5), frame_on=False)
    is_marked = [data is None and scale_of(som, at) is not None for at in chosen]
    headings = [shortened(n) + "*" * mark for n, mark in zip(shown.names, is_marked, strict=True)]
    if any(is_marked):
        ax.set_xlabel(
            "* averaged after the logarithm or arcsinh; not the arithmetic mean", fontsize="small"
        )
    ax.set_xticks(
        range(len(chosen)), headings, rotation=45, ha="right", rotation_mode="anchor", **PLAIN
    )
    ax.set_yticks(range(len(rows)), rows, **PLAIN)
    ax.tick_params(length=0, labelsize="small")
    add_colour_bar(ax, image, "on the map").set_ticks([0, 1], labels=["lowest", "highest"])
    ax.set_title(noun + shown.note)
    return ax


def _means(
    som: Map, shown: Shown, members: np.ndarray, hits: np.ndarray | None, data: Data | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each group's means in all the columns: in the map's units, and in the data's."""

    def by_group(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
        sums, counts = (pd.DataFrame(a).groupby(members).sum().to_numpy() for a in (sums, counts))
        return sums / np.where(counts > 0, counts, np.nan)

    width = len(som.codebook.column_names)
    weights = np.ones((len(som), 1)) if hits is None else hits[:, None]
    scaled = by_group(weights * shown.scaled, weights)
    if data is not None and width:
        of_rows = som.prepare(data).blocks.map(sums_by_bmu, som.codebook, False).reduce(add)
        scaled[:, :width] = by_group(*of_rows[2:])
    values = scaled.copy()
    if width:
        values[:, :width] = som.transform.to_user_units(scaled[:, :width])
    # The data's columns are those that the map reads, and then those that end the shown ones.
    if rows := shown.by_node:
        plain, n_trained = (
            by_group(rows.counts * rows.means, rows.counts),
            rows.n_read * bool(width),
        )
        first_other = values.shape[1] - (plain.shape[1] - n_trained)
        values[:, :n_trained] = plain[:, :n_trained]
        values[:, first_other:] = scaled[:, first_other:] = plain[:, n_trained:]
    return scaled, values


def _write_numbers(ax: Axes, values: np.ndarray, fills: np.ndarray) -> None:
    """The cells of a column have the decimals that give its largest value three digits."""
    largest = np.abs(np.nan_to_num(values)).max(axis=0)
    decimals = np.maximum(0, 2 - np.floor(np.log10(np.where(largest > 0, largest, 1)))).astype(int)
    for row, column in np.argwhere(np.isfinite(values)):
        text = f"{values[row, column]:z,.{decimals[column]}f}"
        ax.add_artist(FittedText((column, row), text, (0.9, 0.5), on=fills[row, column]))
