"""The codebook of a median map, whose prototypes are training items."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa

from graphsom.data.dataset import Block
from graphsom.metrics.matrix import nearest_column, with_second_best
from graphsom.settings import check_array, require
from graphsom.space.item_prototypes import ItemPrototypes
from graphsom.space.references import References, references_from_tables
from graphsom.space.tables import Tables, array_of, list_column


@dataclass(frozen=True, eq=False)
class MedianPrototypes(ItemPrototypes):
    """An item for each node. A prepared block has a column of dissimilarities for each node.

    Attributes
    ----------
    references
        The item of each node.
    mutual, places
        The dissimilarities among the different medians, and the row of each node's median there.
    """

    kind: ClassVar[str] = "items"
    item_role: ClassVar[str] = "Median item"
    is_noisy: ClassVar[bool] = True

    references: References
    mutual: np.ndarray
    places: np.ndarray

    def __len__(self) -> int:
        return len(self.places)

    @property
    def values(self) -> np.ndarray:
        """The median items, or their ids if the map knows only a matrix."""
        return self.references.values

    def distances(self, block: Block) -> np.ndarray:
        return np.array(block.values, dtype=np.float64)

    def nearest(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        return nearest_column(block)

    def two_nearest(self, block: Block) -> np.ndarray:
        return with_second_best(self.nearest(block)[0], self.distances(block))

    def between(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return self.mutual[self.places[sources], self.places[targets]]

    def pairwise(self, nodes: np.ndarray) -> np.ndarray:
        return self.mutual[np.ix_(self.places[nodes], self.places)]

    def item_texts(self) -> list[str]:
        return [item if isinstance(item, str) else "" for item in self.values]

    def to_tables(self) -> Tables:
        """Take apart for storage. A node's "prototype" is its median's id."""
        stored = self.references.to_tables()
        tables = {
            "nodes": pa.table({"prototype": self.references.ids}),
            "median_places": pa.table({"place": self.places}),
            "median_distances": pa.table({"distances": list_column(self.mutual)}),
        }
        return Tables(stored.header, stored.tables | tables)

    @classmethod
    def from_tables(cls, stored: Tables) -> MedianPrototypes:
        references = references_from_tables(stored)
        mutual = array_of(stored.tables["median_distances"]["distances"])
        places = stored.tables["median_places"]["place"].to_numpy()
        check_array("the medians' distances", mutual, (len(mutual), len(mutual)))
        require(mutual.min() >= 0, "the medians' distances must not be negative")
        check_array("the medians' places", places, (len(references),), range(len(mutual)))
        return cls(references, mutual, places)
