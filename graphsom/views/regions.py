"""Groups of nodes as coloured regions, with borders, a mark in each, and a legend."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from graphsom.map.map import Map
from graphsom.views import colours
from graphsom.views.layout import Layout

_MOST_MARKS = 1000


class Group(NamedTuple):
    """An entry of the legend. ``mark`` stands for it where room is short: its name, or a number."""

    name: str
    mark: str
    colour: str


@dataclass(frozen=True)
class Regions:
    """``codes`` is each node's place in ``groups``, or -1 if it has no value."""

    codes: np.ndarray
    groups: list[Group]

    @classmethod
    def of(cls, values: np.ndarray | pd.Categorical | pd.Series | pd.Index) -> Regions:
        """Group nodes by value, in sorted order. If colours run out, the rarest share a grey."""
        codes, names = pd.factorize(pd.Series(values), sort=True)
        sizes = np.bincount(codes[codes >= 0], minlength=len(names))
        few = len(names) <= colours.DISTINCT
        shown = np.argsort(-sizes, kind="stable")[: colours.MOST_GROUPS]
        if few or isinstance(names, pd.CategoricalIndex):
            shown = np.sort(shown)
        texts = [str(name) for name in names[shown]]
        short = all(len(text) <= (7 if few else 3) for text in texts)
        hues = colours.of_groups(len(texts))
        groups = [
            Group(text, text if short else str(place + 1), hues[place])
            for place, text in enumerate(texts)
        ]
        if len(names) > len(shown):
            groups.append(Group(f"{len(names) - len(shown):,} more", "", colours.OTHER))
        places = np.append(np.full(len(names), len(shown)), -1)
        places[shown] = np.arange(len(shown))
        return cls(places[codes], groups)

    @classmethod
    def of_clusters(cls, som: Map) -> Regions | None:
        """The map's own clusters, if it has any."""
        return None if som.clusters is None else cls.of(som.clusters)

    def legend(self, noun: str) -> list[tuple[str, str]]:
        """The name and the colour of each group. A name that is a number follows ``noun``."""
        return [(noun * name.isdigit() + name, colour) for name, _, colour in self.groups]

    def fills(self) -> np.ndarray:
        """The colour of each node."""
        return np.array([*(group.colour for group in self.groups), colours.EMPTY])[self.codes]

    def borders(self, layout: Layout) -> np.ndarray:
        """The sides between cells of different groups, as ``(lines, 2, 2)``."""
        once = layout.across > np.arange(len(self.codes))[:, None]
        nodes, sides = np.nonzero(once & ~self._inner(layout))
        return layout.centres[nodes, None] + layout.sides[sides]

    def spots(self, layout: Layout) -> list[tuple[int, float]]:
        """The innermost node of each region, and the diameter of the circle that fits around it.

        The largest comes first, and no two circles overlap.
        """
        inner, size = self._inner(layout), len(self.codes)
        pairs = np.nonzero(inner)[0], layout.across[inner]
        joined = csr_array((inner[inner], pairs), (size, size))
        regions = connected_components(joined, directed=False)[1]
        starts, ends = (layout.centres[:, None, None] + layout.sides)[~inner].swapaxes(0, 1)
        rim = np.vstack([starts, (starts + ends) / 2])
        rooms = 2 * cKDTree(rim).query(layout.centres)[0].round(6)
        middles = pd.DataFrame(layout.centres).groupby(regions).transform("mean").to_numpy()
        best_first = np.lexsort((np.hypot(*(layout.centres - middles).T), -rooms))
        nodes = pd.Series(regions[best_first], best_first).drop_duplicates().index
        marked = [node for node in nodes if self.codes[node] >= 0]
        return [(int(node), float(rooms[node])) for node in marked[:_MOST_MARKS]]

    def _inner(self, layout: Layout) -> np.ndarray:
        """``(nodes, sides)``: whether a cell of the same group lies across that side."""
        return (layout.across >= 0) & (self.codes[layout.across] == self.codes[:, None])
