"""The cheapest paths through a graph, one node a frame (Viterbi, 1967).

``totals[t, b]`` is the least cost of a path that is at node ``b`` at frame ``t``. Each step
subtracts the least total of the frame before, so rounding does not grow with the length. No
back-pointers are kept: a path is traced back by asking the totals which predecessor was cheapest.

Each SIMD lane holds one sequence of a batch, or one segment of a very long sequence. For a single
short sequence, each lane holds a node. All three ways give the same path.
"""

import math
from collections.abc import Callable, Generator
from functools import cached_property

import numpy as np

from graphsom.kernels.arrays import Csr, aligned, entries, least_above, readonly
from graphsom.kernels.compiler import lean_kernel
from graphsom.kernels.simd import broadcast, load, minimum, store

#: One cache line of totals a node. More lanes would push a frame's totals out of the first cache.
LANES = 8
#: How many totals are kept at a time.
_MOST_TOTALS = 2**22
#: How many frames' totals are kept from each segment of a long sequence.
_TAIL = 16
#: Within so many frames, the totals usually no longer depend on where they started.
_WARM_UP = 64
#: How many costs are asked for at a time: enough that threads seldom wait for the interpreter.
_COSTS_AT_ONCE = 2**18

Costs = Callable[[np.ndarray], np.ndarray]
"""Gives the ``(frames, nodes)`` cost of being at each node, for some frame numbers.

Columns after the last node's are ignored.
"""


class Trellis:
    """A graph to search. The edges into ``b`` leave ``predecessors[indptr[b]:indptr[b + 1]]``.

    `cheapest_paths` takes whole sequences. `forward` and `trace` take one that comes in portions.
    """

    def __init__(
        self, indptr: np.ndarray, predecessors: np.ndarray, edge_costs: np.ndarray | None = None
    ) -> None:
        penalties = np.zeros(len(predecessors)) if edge_costs is None else edge_costs
        self.n_nodes, self.has_costs = len(indptr) - 1, edge_costs is not None
        self._edges = Csr.of(Csr(indptr, predecessors, penalties))

    @property
    def is_unconstrained(self) -> bool:
        """Whether a path can go from any node to any other at no cost."""
        return not self.has_costs and len(self._edges.indices) == self.n_nodes**2

    def forward(self, costs: np.ndarray, before: np.ndarray | None = None) -> np.ndarray:
        """Turn the ``(frames, nodes)`` costs of being at each node into totals.

        `before` is the last row of the totals so far. Without it, a path may start anywhere.
        """
        totals = aligned((len(costs) + 1, (len(self._bands.indptr) - 1) * LANES))
        totals[:, self.n_nodes :] = np.inf
        totals[1:, : self.n_nodes] = costs[:, : self.n_nodes]
        if before is not None:
            totals[0, : self.n_nodes] = before
        _forward_single(totals[1:] if before is None else totals, self._bands)
        return totals[1:, : self.n_nodes]

    def trace(self, totals: np.ndarray, following: int = -1) -> np.ndarray:
        """Find the cheapest path through some totals that goes on to the node `following`.

        Without that node, it ends wherever is cheapest.
        """
        nodes = np.empty(len(totals), np.int32)
        _trace(totals, self._edges, int(following), nodes)
        return nodes

    def cheapest_paths(self, costs: Costs, starts: np.ndarray) -> np.ndarray:
        """Find each frame's node. Sequence ``s`` has the frames from ``starts[s]`` to the next."""
        starts = np.asarray(starts, np.int64)
        nodes, lengths = np.empty(starts[-1], np.int32), np.diff(starts)
        longest_first = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
        room = _MOST_TOTALS // (self.n_nodes * LANES)
        long, short = np.split(longest_first, [np.count_nonzero(lengths > room)])
        for s in long:
            self._long_path(costs, starts[s], nodes[starts[s] : starts[s + 1]], room)
        every_totals = self._totals(costs, starts[short], lengths[short])
        for s, totals in zip(short, every_totals, strict=True):
            nodes[starts[s] : starts[s + 1]] = self.trace(totals)
        return nodes

    def _totals(
        self, costs: Costs, firsts: np.ndarray, lengths: np.ndarray
    ) -> Generator[np.ndarray]:
        """The totals of each run of frames, on paths that may start anywhere.

        The runs must come longest first. They are computed in batches, which reuse one array.
        """
        totals, done = np.empty(0), 0
        while done < len(lengths):
            batch, longest = np.arange(done, min(done + LANES, len(lengths))), lengths[done]
            # Lanes that are mostly idle do no better than lanes across the nodes.
            if 3 * lengths[batch].sum() < LANES * longest:
                yield self.forward(costs(firsts[done] + np.arange(longest)))
                done += 1
                continue
            totals = totals if totals.size else aligned((longest, self.n_nodes, LANES))
            # A lane whose run has ended repeats its last frame.
            lanes = batch[np.arange(LANES) % len(batch)]
            frames = firsts[lanes] + np.minimum(np.arange(longest)[:, None], lengths[lanes] - 1)
            at_once = max(1, _COSTS_AT_ONCE // totals[0].size)
            for t in range(0, longest, at_once):
                table = costs(frames[t : t + at_once].ravel())
                _forward_batch(totals, t, readonly(table, float), self._edges, self.has_costs)
            yield from (totals[:length, :, lane] for lane, length in enumerate(lengths[batch]))
            done += LANES

    def _long_path(self, costs: Costs, first: int, nodes: np.ndarray, room: int) -> None:
        """Find the path of one sequence in segments, keeping only the tail of each one's totals.

        A segment is first traced as if the sequence ended with it. The true path nearly always
        joins that guess within the tail; where it does not, the segment is computed again.

        The segments go in batches, each starting `_WARM_UP` frames early. One whose totals do not
        by then equal those of the segment before is computed by itself. A batch has ``room`` for
        about so many frames in each lane.
        """
        segment = max(room // 2, math.isqrt(2 * len(nodes)))
        if not (fits := 4 * _WARM_UP <= segment <= min(4 * room, len(nodes) // 4)):
            segment = max(room, math.isqrt(_TAIL * len(nodes)))
        cuts = np.arange(segment, len(nodes), segment)
        parts, lengths = np.split(nodes, cuts), np.diff(cuts, append=len(nodes))
        warmed_up = self._totals(costs, first + cuts - _WARM_UP, lengths + _WARM_UP)
        tails: list[np.ndarray] = []

        def totals_of(number: int) -> np.ndarray:
            frames = first + number * segment + np.arange(len(parts[number]))
            return self.forward(costs(frames), tails[number - 1][-1] if number else None)

        n_joined = 0
        for number, part in enumerate(parts):
            # If most segments so far have failed, the warm-up is too short for this graph.
            if not fits or 2 * n_joined < number - 1 - LANES // 2:
                warmed_up.close()
            totals = next(warmed_up, None) if number else None
            if totals is not None and _agree(totals[_WARM_UP - 1], tails[-1][-1]):
                totals, n_joined = totals[_WARM_UP:], n_joined + 1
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
    def _bands(self) -> Csr:
        """The edges into each band of `LANES` nodes, which as neighbours share most sources.

        A source has a penalty for each node of the band, infinite where it has no edge.
        """
        indptr, sources, penalties = self._edges
        targets = np.repeat(np.arange(self.n_nodes), np.diff(indptr).astype(int))
        bands, lanes = np.divmod(targets, LANES)
        pairs, places = np.unique(bands * self.n_nodes + sources, return_inverse=True)
        band_penalties = aligned((len(pairs), LANES))
        band_penalties.fill(np.inf)
        np.minimum.at(band_penalties.reshape(-1), places * LANES + lanes, penalties)
        band_starts = np.arange(-(-self.n_nodes // LANES) + 1) * self.n_nodes
        band_indptr = np.searchsorted(pairs, band_starts)
        return Csr.of(Csr(band_indptr, pairs % self.n_nodes, band_penalties))


def _agree(totals: np.ndarray, others: np.ndarray) -> bool:
    return bool(np.allclose(totals, others, rtol=1e-12, atol=0))


@lean_kernel
def _forward_single(totals: np.ndarray, bands: Csr) -> None:
    """Add to each row of costs after the first the cheapest way to arrive from the row before."""
    for t in range(1, len(totals)):
        before = totals[t - 1]
        floor = least_above(before, -np.inf)
        for band in range(len(bands.indptr) - 1):
            best = broadcast(np.inf, LANES)
            for edge in entries(bands, band):
                best = minimum(best, load(bands.data, edge, LANES) + before[bands.indices[edge]])
            here = t, band * LANES
            store(totals, here, best - floor + load(totals, here, LANES))


@lean_kernel
def _forward_batch(
    totals: np.ndarray, first: int, costs: np.ndarray, edges: Csr, penalized: bool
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
        floor = broadcast(np.inf, LANES)
        for node in range(n_nodes):
            floor = minimum(floor, load(before, node, LANES))
        for node in range(n_nodes):
            best = broadcast(np.inf, LANES)
            for edge in entries(edges, node):
                arriving = load(before, edges.indices[edge], LANES)
                # Reading penalties of zero would make the search a sixth slower.
                best = minimum(best, arriving + edges.data[edge] if penalized else arriving)
            store(totals, (t, node), best - floor + load(totals, (t, node), LANES))


@lean_kernel
def _trace(totals: np.ndarray, edges: Csr, following: int, nodes: np.ndarray) -> None:
    """Fill `nodes` from the last frame back, with ties to the first."""
    for t in range(len(nodes) - 1, -1, -1):
        best, least = max(following, 0), np.inf
        if following < 0:
            for node in range(totals.shape[1]):
                if totals[t, node] < least:
                    best, least = node, totals[t, node]
        else:
            for edge in entries(edges, following):
                total = totals[t, edges.indices[edge]] + edges.data[edge]
                if total < least:
                    best, least = edges.indices[edge], total
        nodes[t] = following = best
