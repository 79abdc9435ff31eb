"""What the kernels compute, written plainly and slowly, one row and one node at a time."""

import math
from itertools import pairwise, product

import numpy as np


def distance(row, prototype, metric):
    present = ~np.isnan(row)
    x, w = row[present].astype(np.float64), prototype[present]
    if metric == "euclidean":
        return math.hypot(*(x - w))
    if metric == "manhattan":
        return math.fsum(abs(x - w))
    if not x.any() or not w.any():
        return 1.0
    return 1 - math.fsum(x / math.hypot(*x) * (w / math.hypot(*w)))


def distances(rows, prototypes, metric):
    return np.array([[distance(row, each, metric) for each in prototypes] for row in rows])


def sums_by_node(rows, nodes, n_nodes, weights):
    """The sums, and the weight behind each of their cells."""
    sums, mass = np.zeros((2, n_nodes, rows.shape[1]))
    for row, node, weight in zip(rows.astype(np.float64), nodes, weights, strict=True):
        present = ~np.isnan(row)
        sums[node, present] += weight * row[present]
        mass[node, present] += weight
    return sums, mass


def online_steps(rows, prototypes, metric, rates, sigma, lattice_distances, bubble):
    """The prototypes after a step for each row."""
    prototypes = prototypes.copy()
    for row, rate in zip(rows, rates, strict=True):
        gaps = lattice_distances[distances([row], prototypes, metric).argmin()]
        pull = gaps <= sigma + 1e-9 if bubble else np.exp(-(gaps**2) / (2 * sigma**2))
        prototypes += np.minimum(1, rate * pull)[:, None] * np.nan_to_num(row - prototypes)
    return prototypes


def walk_cost(walk, costs, penalties):
    """``penalties[a, b]`` is the cost of the edge from a to b, infinite if there is none."""
    stays = [costs[frame, node] for frame, node in enumerate(walk)]
    return math.fsum(stays + [penalties[a, b] for a, b in pairwise(walk)])


def least_cost_of_all_walks(costs, penalties):
    every_walk = product(range(len(penalties)), repeat=len(costs))
    return min(walk_cost(walk, costs, penalties) for walk in every_walk)


def viterbi(costs, penalties):
    """The textbook search, with back-pointers, on the whole matrix of penalties."""
    totals, pointers = costs[0], []
    for row in costs[1:]:
        arrivals = totals[:, None] + penalties
        pointers.append(arrivals.argmin(axis=0))
        totals = arrivals.min(axis=0) + row
    walk = [totals.argmin()]
    for back in reversed(pointers):
        walk.append(back[walk[-1]])
    return np.array(walk[::-1])
