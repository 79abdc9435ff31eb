"""The epochs of a median map without a matrix, after Kohonen and Somervuo (2002).

Every item finds its nearest median, but each node looks for its next median only among a
sample of its neighbourhood, and estimates their costs on a larger sample.
"""

from collections.abc import Iterator
from itertools import count

import numpy as np

from graphsom.data.items import Items
from graphsom.engine import Partitions
from graphsom.metrics.base import ItemMetric
from graphsom.metrics.matrix import Duplicates, nearest_column
from graphsom.space.references import MeasuredItems
from graphsom.training.epochs import State, Steps
from graphsom.training.median_choice import cheapest, cheapest_distinct
from graphsom.training.median_epochs import Job
from graphsom.training.pairwise import Neighbourhood

_SAMPLE_SIZE = 256
_CANDIDATES = 64
_SHORTLIST = 3
_NODES_PER_TASK = 32

_Shortlist = tuple[np.ndarray, np.ndarray]
"""A node's present median and its best other candidates, and the estimated cost of each."""
_Trial = tuple[np.ndarray, Items, np.ndarray]
"""The positions, items and weights of a node's sample: its median, other candidates, the rest."""


def sampled_epochs(
    job: Job, schedule: list[Neighbourhood], state: State, done: int
) -> Steps[np.ndarray]:
    """The candidates for a node are a sample of its neighbourhood. A pass finds all items' BMUs."""
    assert isinstance(job.source, MeasuredItems)
    items, metric = job.source.items, job.source.metric
    medians = state["medians"]
    for epoch in count(done):
        parts = metric.rows(items, items.take(medians)).blocks.map(nearest_column).gather()
        bmus, errors = map(np.concatenate, zip(*parts, strict=True))
        yield {"medians": medians}, float(np.average(errors, weights=job.weights)), bmus
        rng = np.random.default_rng((job.seed, epoch))
        samples = _samples(job, medians, bmus, schedule[epoch], rng)
        trials = [(drawn, items.take(drawn), weights) for drawn, weights in samples]
        runs = [trials[at : at + _NODES_PER_TASK] for at in range(0, len(trials), _NODES_PER_TASK)]
        tasks: Partitions[list[_Trial]] = Partitions(runs)
        found = [each for part in tasks.map(_shortlists, metric).gather() for each in part]
        if job.update == "plain":
            medians = np.array([listed[cheapest(costs[None])[0]] for listed, costs in found])
        else:
            medians = _distinct(found, items, metric, rng)


def _samples(
    job: Job, medians: np.ndarray, bmus: np.ndarray, around: Neighbourhood, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each node, its median and then a sample of items, with the weight that each stands for.

    Items are drawn in proportion to their weight in the node's neighbourhood.
    """
    shuffled = rng.permutation(len(bmus))
    by_node = shuffled[np.argsort(bmus[shuffled], kind="stable")]
    totals = np.bincount(bmus, job.weights, len(medians))
    ends, item_ends = np.concatenate([[0], np.cumsum(totals)]), np.cumsum(job.weights[by_node])
    for node, median in enumerate(medians):
        pulls = around.weights(np.array([node]))[0]
        mass = np.concatenate([[0], np.cumsum(pulls * totals)])
        # Evenly spaced draws, which take a small neighbourhood whole.
        steps = np.arange(_SAMPLE_SIZE if mass[-1] else 0) + rng.random()
        draws = steps / _SAMPLE_SIZE * mass[-1]
        places = np.searchsorted(item_ends[:-1], np.interp(draws, mass, ends), side="right")
        drawn = rng.permutation(np.unique(by_node[places]))
        weights = pulls[bmus[drawn]] * job.weights[drawn]
        heaviest = np.argsort(-weights, kind="stable")
        # An item lighter than the step between draws stands for those that were passed over.
        weights = np.maximum(weights[heaviest], mass[-1] / _SAMPLE_SIZE)
        yield np.append(median, drawn[heaviest]), np.append(0, weights)


def _distinct(
    shortlists: list[_Shortlist], items: Items, metric: ItemMetric, rng: np.random.Generator
) -> np.ndarray:
    """Different medians from the shortlists, or from spare items where those run out."""
    n_nodes, n_items = len(shortlists), len(items)
    listed, listed_costs = map(np.concatenate, zip(*shortlists, strict=True))
    owners = np.repeat(np.arange(n_nodes), [len(positions) for positions, _ in shortlists])
    spare = rng.choice(n_items, min(n_nodes, n_items), replace=False)
    candidates = np.union1d(listed, spare)
    found = Duplicates(metric.matrix(items.take(candidates)))
    costs = np.full((n_nodes, len(candidates)), n_nodes * listed_costs.max() or 1.0)
    costs[owners, found.originals[np.searchsorted(candidates, listed)]] = listed_costs
    return candidates[cheapest_distinct(costs[:, found.originals], found.copies)]


def _shortlists(trials: list[_Trial], metric: ItemMetric) -> list[_Shortlist]:
    shortlists = []
    for positions, sample, weights in trials:
        distances = metric.between(sample[:_CANDIDATES], sample)
        costs = distances @ weights
        # The first zero in a candidate's row is its own, unless it is a copy of an earlier one.
        others = np.flatnonzero(distances.argmin(axis=1) == np.arange(len(distances)))[1:]
        chosen = np.append(0, others[np.argsort(costs[others], kind="stable")[:_SHORTLIST]])
        shortlists.append((positions[chosen], costs[chosen]))
    return shortlists
