"""The map as a Markov chain: where a sequence spends its time, and where it goes next.

The chain steps from a to b with probability ``count[a, b] / Σ count[a, ·]``. The counts are those
of the map's time edges, or of the steps between the best matching units of given data.
"""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, diags_array, eye_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import gmres, spsolve

from graphsom.analysis import graphs
from graphsom.analysis.inputs import Groups, Model, as_map, checked_groups
from graphsom.engine import require_memory
from graphsom.errors import InputError
from graphsom.map.map import Map
from graphsom.settings import check, whole_number
from graphsom.typing import SequencesLike


def stationary_distribution(
    model: Model, groups: Groups | None = None, data: SequencesLike | None = None
) -> pd.Series:
    """The stationary distribution ``π = πP``: the share of time that the chain spends at each node.

    A node at which a recorded sequence ends could absorb the whole distribution. So each strongly
    connected component keeps its share of the visits in the data, and π is solved within it.

    Parameters
    ----------
    groups
        A group for each node, such as `communities` gives. The chain is then that of the groups.
    data
        Sequences in which to count the steps. A map without time edges needs them.

    Returns
    -------
    Series
        Indexed by node or group, and summing to one. One that was never visited has 0.
    """
    steps, index = _chain(model, groups, data)
    return pd.Series(_stationary(steps), index, name="stationary")


def dwell_times(
    model: Model, groups: Groups | None = None, data: SequencesLike | None = None
) -> pd.Series:
    """The mean dwell time, or length of a stay, at each node a: ``1 / (1 − P[a, a])``.

    P is from `transitions`. For a node that was never left, this is the mean observed stay.

    Parameters
    ----------
    groups
        A group for each node. A stay then lasts until the walk leaves the group.
    data
        Sequences in which to count the steps. A map without time edges needs them.

    Returns
    -------
    Series
        In frames, indexed by node or group. One that was never visited has NaN.
    """
    steps, index = _chain(model, groups, data)
    repeats = steps.diagonal()
    entries, exits = steps.sum(axis=0) - repeats, steps.sum(axis=1) - repeats
    frames = 1 + repeats / np.where(exits > 0, exits, np.maximum(entries, 1))
    return pd.Series(np.where(_visits(steps) > 0, frames, np.nan), index, name="dwell_time")


def entropy_rate(
    model: Model, groups: Groups | None = None, data: SequencesLike | None = None
) -> float:
    """The entropy rate, which says how hard the next step is to predict.

    It is ``−Σ π[a] · P[a, b] · log₂ P[a, b]``.
    P is from `transitions`, and π is the `stationary_distribution`.

    Parameters
    ----------
    groups
        A group for each node. The steps are then from group to group.
    data
        Sequences in which to count the steps. A map without time edges needs them.

    Returns
    -------
    float
        In bits per step. It is 0 if each node or group determines the next.
    """
    steps, _ = _chain(model, groups, data)
    chances = _by_row(steps).tocoo()
    return float(_stationary(steps)[chances.row] @ (chances.data * np.log2(1 / chances.data)))


def transitions(
    model: Model, groups: Groups | None = None, data: SequencesLike | None = None
) -> pd.DataFrame:
    """The transition matrix ``P[a, b] = count[a, b] / Σ count[a, ·]``, of nodes or of groups.

    Parameters
    ----------
    groups
        A group for each node, such as `communities` gives. The counts are then added up by group.
    data
        Sequences in which to count the steps. A map without time edges needs them.

    Returns
    -------
    DataFrame
        A row for each ``source`` and a column for each ``target``. A row sums to one, or is all
        zeros if no step was seen to start there.

    Examples
    --------
    >>> from graphsom import Map
    >>> timed = Map.from_prototypes([[0.0], [1.0]]).rewire("time", [[0, 0, 1, 1]])
    >>> transitions(timed).to_numpy().tolist()
    [[0.5, 0.5], [0.0, 1.0]]
    """
    steps, index = _chain(model, groups, data)
    require_memory(8 * len(index) ** 2, "the table of transitions", "pass groups=, or use edges")
    matrix = _by_row(steps).toarray()
    return pd.DataFrame(matrix, index.rename("source"), index.rename("target"), copy=False)


def likeliest_path(
    model: Model, source: int, target: int, data: SequencesLike | None = None
) -> pd.DataFrame:
    """The most probable path between two nodes: the one with the greatest product of edge weights.

    Parameters
    ----------
    source, target
        The numbers of the first and last node. If no path joins them, `InputError` is raised.
    data
        Sequences in which to count the steps. A map without time edges needs them.

    Returns
    -------
    DataFrame
        A row for each step, from 0 at the source: its ``node``, the ``weight`` of the edge that
        led there, and the ``probability`` of the path so far.
    """
    som = _in_time(model, data)
    check("source", source, whole_number(0, len(som) - 1))
    check("target", target, whole_number(0, len(som) - 1))
    edges, graph = som.edges, som.edges.to_igraph()
    if target not in graph.subcomponent(source, "out"):
        raise InputError(f"no path leads from node {source} to node {target}")
    costs = np.log(1 / edges.weights).tolist()
    taken = np.array(graph.get_shortest_path(source, target, costs, output="epath"), int)
    weights = np.append(1.0, edges.weights[taken])
    path = pd.DataFrame({"node": np.append(source, edges.targets[taken]), "weight": weights})
    return path.assign(probability=weights.cumprod()).rename_axis("step")


def _in_time(model: Model, data: SequencesLike | None) -> Map:
    """The map with edges that count steps in time."""
    som = as_map(model)
    if data is not None:
        som = som.rewire("time", data)
        if not graphs.is_learned(som):
            raise InputError("the data has no steps in time: no two frames follow one another")
    elif not graphs.counts_steps(som):
        raise InputError(
            f"this map's {som.topology} edges do not count steps in time; pass the sequences as "
            "data=, or use a TimeSOM"
        )
    return som


def _chain(
    model: Model, groups: Groups | None, data: SequencesLike | None
) -> tuple[csr_array, pd.Index]:
    """The number of steps from each state to each, and the names of the states."""
    som = _in_time(model, data)
    members, index = checked_groups(groups, som)
    return graphs.lumped(graphs.strengths(som), members), index


def _visits(steps: csr_array) -> np.ndarray:
    return np.maximum(steps.sum(axis=0), steps.sum(axis=1))


def _by_row(steps: csr_array) -> csr_array:
    return diags_array(1 / np.maximum(steps.sum(axis=1), 1)) @ steps


def _stationary(steps: csr_array) -> np.ndarray:
    _, pieces = connected_components(steps, connection="strong")
    entries = steps.tocoo()
    inner = (pieces[entries.row] == pieces[entries.col]) & (entries.row != entries.col)
    moves = csr_array((entries.data[inner], (entries.row[inner], entries.col[inner])), steps.shape)
    # Solve the jump chain, which has no self-loops and mixes faster. Then weight by dwell time.
    exits = np.maximum(moves.sum(axis=1), 1)
    time = _arrivals(moves, pieces) * (1 + steps.diagonal() / exits)
    shares = np.bincount(pieces, _visits(steps)) / np.bincount(pieces, time)
    return time * shares[pieces] / _visits(steps).sum()


def _arrivals(moves: csr_array, pieces: np.ndarray) -> np.ndarray:
    """The stationary rates, not normalized, of a chain whose pieces are each strongly connected."""
    # In long sequences the counted rates are nearly the answer, so they are the first guess. The
    # busiest node of each piece keeps its rate, and the balance equations give the others.
    rates = np.maximum(moves.sum(axis=1), 1)
    busiest_first = np.argsort(-rates, kind="stable")
    free = np.delete(busiest_first, np.unique(pieces[busiest_first], return_index=True)[1])
    if not len(free):
        return rates
    balance = (eye_array(len(rates)) - _by_row(moves).T).tocsr()[free]
    system, surplus = balance[:, free], balance @ rates
    # GMRES is quick on a chain that mixes well, and a direct solver on one that mixes slowly.
    change, unfinished = gmres(system, surplus, rtol=1e-10, atol=1e-10, restart=60, maxiter=5)
    rates[free] -= spsolve(system, surplus) if unfinished else change
    return np.maximum(rates, 0)
