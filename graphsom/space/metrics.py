"""Distances between rows and prototypes, and the passes over rows that are built on them."""

from typing import Any

import numpy as np
from scipy import sparse

from graphsom.kernels.compiler import kernel

METRICS = ("euclidean", "cosine", "manhattan")


def _dense(rows: Any) -> np.ndarray:
    return np.asarray(rows.toarray() if sparse.issparse(rows) else rows, np.float64)


@kernel
def _distance(x: np.ndarray, w: np.ndarray, metric: int) -> float:
    total = xx = ww = 0.0
    for k in range(len(x)):
        if np.isnan(x[k]):
            continue
        if metric == 0:
            total += (x[k] - w[k]) ** 2
        elif metric == 2:
            total += abs(x[k] - w[k])
        else:
            total += x[k] * w[k]
            xx += x[k] ** 2
            ww += w[k] ** 2
    if metric == 1:
        return max(0.0, 1 - total / np.sqrt(xx * ww)) if xx * ww > 0 else 1.0
    return np.sqrt(total) if metric == 0 else total


@kernel
def _distances(rows: np.ndarray, prototypes: np.ndarray, metric: int) -> np.ndarray:
    out = np.empty((len(rows), len(prototypes)))
    for i in range(len(rows)):
        for j in range(len(prototypes)):
            out[i, j] = _distance(rows[i], prototypes[j], metric)
    return out


def distances(rows: Any, prototypes: np.ndarray, metric: str, missing: bool) -> np.ndarray:
    """Distance from every row to every prototype."""
    return _distances(_dense(rows), prototypes, METRICS.index(metric))


def paired_distances(rows: Any, others: np.ndarray, metric: str, missing: bool) -> np.ndarray:
    """Distance from each row to the row of `others` with the same index."""
    pairs = zip(_dense(rows), _dense(others), strict=True)
    return np.array([_distance(x, w, METRICS.index(metric)) for x, w in pairs])


def nearest(
    rows: Any, prototypes: np.ndarray, metric: str, missing: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The nearest node of each row, and the distance to it."""
    nodes, least = np.empty(rows.shape[0], np.int32), np.empty(rows.shape[0])
    for i in range(0, rows.shape[0], 1024):
        table = distances(rows[i : i + 1024], prototypes, metric, missing)
        nodes[i : i + 1024], least[i : i + 1024] = table.argmin(1), table.min(1)
    return nodes, least


def two_nearest(rows: Any, prototypes: np.ndarray, metric: str, missing: bool) -> np.ndarray:
    """The nearest and second-nearest node of each row."""
    nodes = np.empty((rows.shape[0], 2), np.int32)
    for i in range(0, rows.shape[0], 1024):
        table = distances(rows[i : i + 1024], prototypes, metric, missing)
        nodes[i : i + 1024] = table.argsort(1, kind="stable")[:, :2]
    return nodes


def sums_by_node(
    rows: Any, nodes: np.ndarray, n_nodes: int, missing: bool, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Weighted sums of the rows that each node wins, and their weight."""
    rows, n = _dense(rows), len(nodes)
    weights = np.ones(n) if weights is None else weights
    members = sparse.csr_array((weights, (nodes, np.arange(n))), shape=(n_nodes, n))
    present = ~np.isnan(rows) if missing else np.ones((n, 1))
    return members @ np.nan_to_num(rows), members @ present.astype(float)


def node_sums(
    rows: Any, prototypes: np.ndarray, metric: str, missing: bool, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, float]:
    """One batch pass."""
    nodes, least = nearest(rows, prototypes, metric, missing)
    sums, mass = sums_by_node(rows, nodes, len(prototypes), missing, weights)
    return sums, mass, float(least.sum() if weights is None else least @ weights)


def online_steps(
    rows: Any,
    order: np.ndarray,
    prototypes: np.ndarray,
    metric: str,
    weights: np.ndarray | None,
    rates: np.ndarray,
    sigmas: np.ndarray,
    axes: Any,
    periods: Any,
    table: np.ndarray | None,
    bubble: bool,
) -> float:
    """Kohonen's online rule."""
    error = 0.0
    for i, rate, sigma in zip(order, rates, sigmas, strict=True):
        x, weight = _dense(rows[i : i + 1]), 1.0 if weights is None else weights[i]
        row = distances(x, prototypes, metric, True)[0]
        node = row.argmin()
        error += weight * row[node]
        if table is None:
            gaps = np.abs(axes - axes[node])
            squared = (np.minimum(gaps, periods - gaps) ** 2).sum(1)
        else:
            squared = table[node]
        h = squared <= sigma**2 + 1e-9 if bubble else np.exp(-squared / (2 * sigma**2))
        prototypes += np.minimum(1, rate * weight * h)[:, None] * np.nan_to_num(x - prototypes)
    return error


@kernel
def _viterbi(
    local: np.ndarray, indptr: np.ndarray, predecessors: np.ndarray, edge_costs: np.ndarray
) -> np.ndarray:
    n, m = local.shape
    total, back = local.copy(), np.zeros((n, m), np.int32)
    for t in range(1, n):
        for b in range(m):
            best = np.inf
            for e in range(indptr[b], indptr[b + 1]):
                cost = total[t - 1, predecessors[e]] + edge_costs[e]
                if cost < best:
                    best, back[t, b] = cost, predecessors[e]
            total[t, b] += best
    path = np.empty(n, np.int32)
    path[-1] = total[-1].argmin()
    for t in range(n - 1, 0, -1):
        path[t - 1] = back[t, path[t]]
    return path


def cheapest_paths(
    frames: Any,
    starts: np.ndarray,
    prototypes: np.ndarray,
    metric: str,
    missing: bool,
    indptr: np.ndarray,
    predecessors: np.ndarray,
    edge_costs: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Exact Viterbi."""
    nodes, costs = np.empty(frames.shape[0], np.int32), np.empty(frames.shape[0])
    tolls = np.zeros(len(predecessors)) if edge_costs is None else edge_costs
    for s in range(len(starts) - 1):
        span = slice(starts[s], starts[s + 1])
        local = distances(frames[span], prototypes, metric, missing) ** 2
        nodes[span] = _viterbi(local, indptr, predecessors, tolls)
        costs[span] = local[np.arange(len(local)), nodes[span]]
    return nodes, costs
