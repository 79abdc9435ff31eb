"""SciPy's distances between rows of numbers."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from graphsom.data.items import Items
from graphsom.errors import InputError
from graphsom.metrics.base import ItemMetric
from graphsom.settings import POSITIVE, check, check_array, one_of, require

# SciPy defines these for booleans, and gives nonsense for other numbers.
_BOOLEAN = ("dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
# By these, equal rows are set to zero, since SciPy may give another number or NaN.
_INEXACT = ("braycurtis", "correlation", "cosine", "jensenshannon", *_BOOLEAN)
ROW_METRICS = (
    *"canberra chebyshev cityblock euclidean hamming mahalanobis manhattan matching".split(),
    *("minkowski", "seuclidean", "sqeuclidean", *sorted(_INEXACT)),
)


@dataclass(frozen=True)
class RowDistance(ItemMetric[np.ndarray]):
    """``scipy.spatial.distance.cdist`` by one of its names, with its ``keywords``.

    "seuclidean" and "mahalanobis" keep the variances of the training rows.
    """

    name = "rows"
    item_kind = "vectors"
    metric: str
    n_columns: int
    keywords: dict[str, float | np.ndarray]

    @classmethod
    def for_items(cls, items: Items, name: str, option: str | None) -> Self:
        chosen = cls(name.replace("manhattan", "cityblock"), np.size(items[0]), {})
        rows = chosen.prepare(items).values.tolist()
        if name == "minkowski" and option is not None:
            power = float(option) if re.fullmatch(r"\d+(\.\d+)?", option) else option
            check("p in 'minkowski:p'", power, POSITIVE)
            return replace(chosen, keywords={"p": float(power)})
        if option is not None:
            raise InputError(f"the metric {name!r} takes no setting, but got {option!r}")
        if name == "seuclidean":
            variances = np.var(rows, axis=0, ddof=1, dtype=np.float64)
            return replace(chosen, keywords={"V": np.where(variances > 0, variances, 1)})
        if name == "mahalanobis":
            return replace(chosen, keywords={"VI": _inverse_covariance(np.array(rows, np.float64))})
        return chosen

    def checked(self, item: object) -> np.ndarray:
        row = np.asarray(item)
        if row.shape != (self.n_columns,) or row.dtype.kind not in "biuf":
            raise self.unsuitable(item, f"rows of {self.n_columns} numbers")
        if not np.isfinite(row).all():
            raise InputError(
                f"has a missing (NaN) or infinite value, which {self.metric!r} cannot measure"
            )
        return row

    def check_stored(self, items: Items) -> None:
        # SciPy does not check the sizes of these arrays.
        name, sides = {"seuclidean": ("V", 1), "mahalanobis": ("VI", 2)}.get(self.metric, ("p", 0))
        check("metric", self.metric, one_of(*ROW_METRICS))
        require(set(self.keywords) <= {name}, "the metric has an unknown keyword")
        if sides:
            check_array(name, self.keywords[name], (self.n_columns,) * sides)
        super().check_stored(items)

    def index(self, targets: Items) -> np.ndarray:
        kind = bool if self.metric in _BOOLEAN else np.float64
        rows = np.array(targets.values.tolist(), kind)
        return _packed(rows) if self.metric == "jaccard" else rows

    def seconds_per_pair(self, items: Items) -> float:
        return (5e-11 if self.metric == "jaccard" else 2e-9) * self.n_columns

    def measure(self, items: Items, index: np.ndarray) -> np.ndarray:
        from scipy.spatial.distance import cdist

        rows = self.index(items)
        if self.metric == "jaccard":
            return _jaccard(rows, index)
        distances = cdist(rows, index, self.metric, **self.keywords)
        if self.metric == "jensenshannon":
            # For rows in proportion, SciPy may take the root of a rounding error below zero.
            are_shares = np.outer(_are_shares(rows), _are_shares(index))
            distances[are_shares & np.isnan(distances)] = 0
        if self.metric in _INEXACT:
            kinds: dict[bytes, int] = {}
            first, second = (
                [kinds.setdefault(row.tobytes(), len(kinds)) for row in each]
                for each in (rows, index)
            )
            distances[np.equal.outer(first, second)] = 0
        return distances


def _are_shares(rows: np.ndarray) -> np.ndarray:
    """Whether each row can be scaled to a distribution."""
    return (rows.min(axis=1) >= 0) & (rows.max(axis=1) > 0)


def _inverse_covariance(rows: np.ndarray) -> np.ndarray:
    covariance = np.atleast_2d(np.cov(rows.T))
    # The rank of the correlations does not depend on the columns' units.
    scaled = np.atleast_2d(np.corrcoef(rows.T)) if covariance.diagonal().all() else covariance
    if np.linalg.matrix_rank(scaled) < len(covariance):
        raise InputError("'mahalanobis' needs columns that vary and do not follow from one another")
    return np.linalg.inv(covariance)


def _packed(rows: np.ndarray) -> np.ndarray:
    """Rows of booleans as ``(words, rows)``, with 64 bits to a word."""
    padded = np.pad(rows, ((0, 0), (0, -rows.shape[1] % 64)))
    return np.ascontiguousarray(np.packbits(padded, axis=1).view(np.uint64).T)


def _jaccard(rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The Jaccard distance of packed rows, 64 bits at a time where SciPy goes bit by bit."""

    def count(words: np.ndarray) -> np.ndarray:
        return np.bitwise_count(words).sum(axis=0, dtype=np.int32)

    both = np.array([count(targets & row[:, None]) for row in rows.T])
    either = count(rows)[:, None] + count(targets) - both
    return (either - both) / np.maximum(either, 1)
