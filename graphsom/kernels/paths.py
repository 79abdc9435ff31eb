"""The cheapest walks through a graph, one node a frame (Viterbi, 1967).

``totals[t, b]`` is the least cost of a walk that is at node ``b`` at frame ``t``. Each step
takes off the least total of the frame before, so rounding does not grow with the length. No
back-pointers are kept: a walk is traced back by asking the totals which predecessor was cheapest.
Lanes go across sequences, or for a lone sequence across nodes; both give the same bits. The
stretches of one very long sequence share the lanes too.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphsom.kernels.arrays import aligned, readonly
from graphsom.kernels.compiler import inline, lean_kernel
from graphsom.kernels.lanes import load, min_across, splat, store

#: One cache line of totals a node. More lanes would push a frame's totals out of the first cache.
LANES = 8
#: How many totals are kept at a time.
_MOST_TOTALS = 2**22
#: How many frames' totals are kept from each stretch of a long sequence.
_TAIL = 16
#: Within so many frames, the totals have usually forgotten where they started.
_RUN_UP = 64
#: How many costs are asked for at a time: enough that threads seldom wait for the interpreter.
_COSTS_AT_ONCE = 2**18

Costs = Callable[[np.ndarray], np.ndarray]
"""Gives the ``(frames, nodes)`` cost of being at each node, for some frame numbers.

Columns after the last node's are ignored.
"""


class _Edges(NamedTuple):
    """The edges into node, or band of nodes, ``b`` are those from ``indptr[b]`` to the next."""

    indptr: np.ndarray
    sources: np.ndarray
    penalties: np.ndarray


class Trellis:
    """A graph to walk in. The edges into ``b`` leave ``predecessors[indptr[b]:indptr[b + 1]]``.

    `cheapest_paths` takes whole sequences. `forward` and `trace` take one that comes in portions.
    """

    def __init__(
        self, indptr: np.ndarray, predecessors: np.ndarray, edge_costs: np.ndarray | None = None
    ) -> None:
        penalties = np.zeros(len(predecessors)) if edge_costs is None else edge_costs
        self.n_nodes, self._has_penalties = len(indptr) - 1, edge_costs is not None
        self._edges = _Edges(
            readonly(indptr, np.int64),
            readonly(predecessors, np.uint32),
            readonly(penalties, float),
        )

    def forward(self, costs: np.ndarray, before: np.ndarray | None = None) -> np.ndarray:
        """Turn the ``(frames, nodes)`` costs of being at each node into totals.

        `before` is the last row of the totals so far. Without it, a walk may start anywhere.
        """
        totals = aligned((len(costs) + 1, (len(self._bands.indptr) - 1) * LANES))
        totals[:, self.n_nodes :] = np.inf
        totals[1:, : self.n_nodes] = costs[:, : self.n_nodes]
        if before is not None:
            totals[0, : self.n_nodes] = before
        _forward_alone(totals[1:] if before is None else totals, self._bands)
        return totals[1:, : self.n_nodes]

    def trace(self, totals: np.ndarray, following: int = -1) -> np.ndarray:
        """Find the cheapest walk through some totals that goes on to the node `following`.

        Without that node, it ends wherever is cheapest.
        """
        nodes = np.empty(len(totals), np.int32)
        _trace(readonly(totals[:, :, None]), 0, self._edges, int(following), nodes)
        return nodes

    def cheapest_paths(self, costs: Costs, starts: np.ndarray) -> np.ndarray:
        """Find each frame's node. Sequence ``s`` has the frames from ``starts[s]`` to the next."""
        starts = np.asarray(starts, np.int64)
        nodes, lengths = np.empty(starts[-1], np.int32), np.diff(starts)
        longest_first = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
        room = _MOST_TOTALS // (self.n_nodes * LANES)
        totals, done = np.empty(0), 0
        while done < len(longest_first):
            team = longest_first[done : done + LANES]
            first, longest = starts[team[0]], lengths[team[0]]
            # Lanes that are mostly idle do no better than lanes across the nodes.
            if longest > room or 3 * lengths[team].sum() < LANES * longest:
                self._walk_alone(costs, first, nodes[first : first + longest])
                done += 1
                continue
            if not totals.size:  # Later teams are shorter, and use the same memory.
                totals = aligned((longest, self.n_nodes, LANES))
            self._walk_abreast(costs, starts[team], lengths[team], totals[:longest], nodes)
            done += len(team)
        return nodes

    def _walk_abreast(
        self,
        costs: Costs,
        firsts: np.ndarray,
        lengths: np.ndarray,
        totals: np.ndarray,
        nodes: np.ndarray,
    ) -> None:
        self._fill_abreast(costs, firsts, lengths, totals)
        _trace_team(readonly(totals), firsts, lengths, self._edges, nodes)

    def _fill_abreast(
        self, costs: Costs, firsts: np.ndarray, lengths: np.ndarray, totals: np.ndarray
    ) -> None:
        # A lane whose sequence has ended repeats its last frame.
        lanes = np.arange(LANES) % len(firsts)
        frames = firsts[lanes] + np.minimum(np.arange(len(totals))[:, None], lengths[lanes] - 1)
        at_once = max(1, _COSTS_AT_ONCE // totals[0].size)
        for t in range(0, len(totals), at_once):
            table = costs(frames[t : t + at_once].ravel())
            _forward_abreast(totals, t, readonly(table, float), self._edges, self._has_penalties)

    def _walk_alone(self, costs: Costs, first: int, nodes: np.ndarray) -> None:
        """Walk in stretches, and keep only the tail of each one's totals.

        A stretch is first traced as if the sequence ended with it. The true walk nearly always
        joins that guess within the tail; where it does not, the stretch is worked out again.

        Stretches go abreast, each with a run-up. One whose totals have not by then become those
        of the stretch before, to rounding, is worked out alone.
        """
        room = _MOST_TOTALS // (self.n_nodes * LANES)
        stretch = max(room // 2, math.isqrt(2 * len(nodes)))
        if not (fits := 4 * _RUN_UP <= stretch <= min(4 * room, len(nodes) // 4)):
            stretch = max(room, math.isqrt(_TAIL * len(nodes)))
        parts = [nodes[at : at + stretch] for at in range(0, len(nodes), stretch)]
        tails: list[np.ndarray] = []

        def totals_of(number: int) -> np.ndarray:
            frames = first + number * stretch + np.arange(len(parts[number]))
            return self.forward(costs(frames), tails[number - 1][-1] if number else None)

        team = aligned((_RUN_UP + stretch, self.n_nodes, LANES)) if fits else None
        n_joined = 0
        for number, part in enumerate(parts):
            lane = (number - 1) % LANES
            if 2 * n_joined < number - 1 - LANES // 2:  # This graph forgets too slowly.
                team = None
            if number and team is not None and lane == 0:
                lengths = np.array([_RUN_UP + len(each) for each in parts[number : number + LANES]])
                firsts = first - _RUN_UP + stretch * (number + np.arange(len(lengths)))
                self._fill_abreast(costs, firsts, lengths, team[: lengths[0]])
            if number and team is not None and _agree(team[_RUN_UP - 1, :, lane], tails[-1][-1]):
                totals, n_joined = team[_RUN_UP : _RUN_UP + len(part)], n_joined + 1
                _trace(readonly(totals), lane, self._edges, -1, part)
                tails.append(totals[-_TAIL:, :, lane].copy())
            else:
                totals = totals_of(number)
                part[:] = self.trace(totals)
                tails.append(totals[-_TAIL:].copy())
        for number in reversed(range(len(parts) - 1)):
            part, following = parts[number], parts[number + 1][0]
            ending = self.trace(tails[number], following)
            if ending[0] != part[-len(ending)]:
                ending = self.trace(totals_of(number), following)
            part[-len(ending) :] = ending

    @cached_property
    def _bands(self) -> _Edges:
        """The edges into each band of `LANES` nodes, which as neighbours share most sources.

        A source has a penalty for each node of the band, infinite where it has no edge.
        """
        indptr, sources, penalties = self._edges
        bands, lanes = np.divmod(np.repeat(np.arange(self.n_nodes), np.diff(indptr)), LANES)
        pairs, places = np.unique(bands * self.n_nodes + sources, return_inverse=True)
        band_penalties = aligned((len(pairs), LANES))
        band_penalties.fill(np.inf)
        np.minimum.at(band_penalties.reshape(-1), places * LANES + lanes, penalties)
        band_starts = np.arange(-(-self.n_nodes // LANES) + 1) * self.n_nodes
        band_sources = (pairs % self.n_nodes).astype(np.uint32)
        return _Edges(np.searchsorted(pairs, band_starts), band_sources, band_penalties)


def _agree(totals: np.ndarray, others: np.ndarray) -> bool:
    return bool(np.allclose(totals, others, rtol=1e-12, atol=0))


@lean_kernel
def _forward_alone(totals: np.ndarray, bands: _Edges) -> None:
    """Add to each row of costs after the first the cheapest way to arrive from the row before."""
    for t in range(1, len(totals)):
        before = totals[t - 1]
        least = splat(np.inf, LANES)
        for node in range(0, len(before), LANES):
            least = min(least, load(before, node, LANES))
        floor = min_across(least)
        for band in range(len(bands.indptr) - 1):
            best = splat(np.inf, LANES)
            for edge in _edges_into(bands, band):
                best = min(best, load(bands.penalties, edge, LANES) + before[bands.sources[edge]])
            here = t, band * LANES
            store(totals, here, best - floor + load(totals, here, LANES))


@lean_kernel
def _forward_abreast(
    totals: np.ndarray, first: int, costs: np.ndarray, edges: _Edges, penalized: bool
) -> None:
    """Work out totals from frame `first` on. `costs` has a row for each frame and lane."""
    n_nodes = totals.shape[1]
    for step in range(len(costs) // LANES):
        t = first + step
        for node in range(n_nodes):
            for lane in range(LANES):
                totals[t, node, lane] = costs[step * LANES + lane, node]
        if t == 0:
            continue
        before = totals[t - 1]
        floor = splat(np.inf, LANES)
        for node in range(n_nodes):
            floor = min(floor, load(before, node, LANES))
        for node in range(n_nodes):
            best = splat(np.inf, LANES)
            if penalized:
                for edge in _edges_into(edges, node):
                    best = min(
                        best, load(before, edges.sources[edge], LANES) + edges.penalties[edge]
                    )
            else:  # Reading penalties of zero would take a fifth of the time.
                for edge in _edges_into(edges, node):
                    best = min(best, load(before, edges.sources[edge], LANES))
            store(totals, (t, node), best - floor + load(totals, (t, node), LANES))


@lean_kernel
def _trace_team(
    totals: np.ndarray, firsts: np.ndarray, lengths: np.ndarray, edges: _Edges, nodes: np.ndarray
) -> None:
    """Trace every lane in one call: between short calls, threads queue for the interpreter."""
    for lane in range(len(firsts)):
        _trace(totals, lane, edges, -1, nodes[firsts[lane] : firsts[lane] + lengths[lane]])


@lean_kernel
def _trace(totals: np.ndarray, lane: int, edges: _Edges, following: int, nodes: np.ndarray) -> None:
    """Fill `nodes` from the last frame back, with ties to the first."""
    for t in range(len(nodes) - 1, -1, -1):
        best, least = max(following, 0), np.inf
        if following < 0:
            for node in range(totals.shape[1]):
                if totals[t, node, lane] < least:
                    best, least = node, totals[t, node, lane]
        else:
            for edge in _edges_into(edges, following):
                total = totals[t, edges.sources[edge], lane] + edges.penalties[edge]
                if total < least:
                    best, least = edges.sources[edge], total
        nodes[t] = following = best


@inline
def _edges_into(edges: _Edges, target: int) -> range:
    # Unsigned numbers spare numba its check for negative indices.
    return range(np.uint64(edges.indptr[target]), np.uint64(edges.indptr[target + 1]))
