"""Path-constrained encoding of frames as they arrive."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np
from scipy.sparse.csgraph import breadth_first_order

from graphsom.data.sequences import Sequences
from graphsom.engine import require_memory
from graphsom.errors import InputError
from graphsom.io.reading import read_frames
from graphsom.map.encoding import Encoder
from graphsom.settings import check, whole_number
from graphsom.space.lattice import node_blocks
from graphsom.space.vectors import VectorPrototypes
from graphsom.topologies.wiring import Links
from graphsom.typing import TableLike


class Stream:
    """Online Viterbi decoding with a fixed delay. `Map.stream` makes one.

    It encodes one sequence after another, each pushed in portions. A frame gets its node once
    ``delay`` more frames have come: the node that it has on the cheapest path so far that continues
    the nodes already given. The result does not depend on how the frames are cut into portions, and
    memory does not grow with their number.

    A stream is never caught in a dead end. If a cheaper path runs through nodes that it can no
    longer reach, it jumps there. On a strongly connected map, it always follows the edges.
    """

    def __init__(self, codebook: VectorPrototypes, edges: Links, delay: int) -> None:
        check("delay", delay, whole_number(0))
        if codebook.transform.dynamics:
            raise InputError("this map's columns look ahead in time; encode whole sequences")
        self.delay = int(delay)
        self._codebook = codebook
        self._successors = edges.matrix(edges.weights)
        # A window has the last frame that got a node, the delayed ones and the newest. With room
        # for two, it moves back to the top only once in so many frames.
        rows = 2 * (self.delay + 2)
        require_memory(16 * rows * len(codebook), f"a delay of {delay:,} frames", "shorten it")
        self._costs, self._totals = np.empty((2, rows, len(codebook)))
        self._trellis = Encoder.of(codebook, edges).trellis
        self._begin()

    def _begin(self) -> None:
        self._first = self._stop = 1  # The rows of the frames that have no node yet.
        self._last_node = -1
        self._recent = np.empty((0, self._codebook.transform.n_columns), np.float32)

    @property
    def pending(self) -> int:
        """How many frames are waiting for their nodes."""
        return self._stop - self._first

    def push(self, frames: TableLike | Mapping[str, object]) -> np.ndarray:
        """Take the next frame or frames. If they are refused, the stream is unchanged.

        Parameters
        ----------
        frames
            In the user's units: an array or a table, or for one frame a list or a dict.

        Returns
        -------
        array
            The nodes that are now due, oldest first; empty until over ``delay`` frames have come.
        """
        nodes = []
        for costs in self._costs_of(frames):
            self._advance(costs)
            if self.pending > self.delay:
                self._last_node = int(self._best_path()[0])
                self._first += 1
                nodes.append(self._last_node)
        return np.array(nodes, np.int32)

    def finish(self) -> np.ndarray:
        """End the sequence, so that the next push starts a new one.

        Returns
        -------
        array
            The nodes of the `pending` frames, oldest first.
        """
        nodes = self._best_path() if self.pending else np.empty(0, np.int32)
        self._begin()
        return nodes

    def _costs_of(self, frames: TableLike | Mapping[str, object]) -> Iterator[np.ndarray]:
        """Each frame's squared distances. Its differences reach back into earlier pushes."""
        transform = self._codebook.transform
        given = read_frames(frames, transform.schema)
        if not len(given):
            return
        earlier, rows = len(self._recent), np.concatenate([self._recent, given])
        block = self._codebook.prepare(Sequences.of_arrays([rows])).blocks.first()
        self._recent = rows[max(0, len(rows) - transform.differences) :].copy()
        for run in node_blocks(len(given), 16 * len(self._codebook)):
            distances = self._codebook.distances(block.take(earlier + run))
            # One outlier must not make the totals infinite for good.
            yield from np.square(np.minimum(distances, 1e150))

    def _advance(self, costs: np.ndarray) -> None:
        if self._stop == len(self._costs):
            kept = self.pending + 1
            for table in (self._costs, self._totals):
                table[:kept] = table[-kept:]
            self._first, self._stop = 1, kept
        started = self.pending or self._last_node >= 0
        before = self._totals[self._stop - 1] if started else None
        self._costs[self._stop] = costs
        self._totals[self._stop] = self._trellis.forward(costs[None], before)[0]
        self._stop += 1

    def _best_path(self) -> np.ndarray:
        """The nodes of the pending frames."""
        waiting, last = slice(self._first, self._stop), self._last_node
        path = self._trellis.trace(self._totals[waiting])
        before = self._totals[self._first - 1]
        if last < 0 or self._trellis.trace(before[None], path[0])[0] == last:
            return path
        # The cheapest path has moved away from a node that was already given. Search again from
        # that node, and from those that cannot be reached from it any more.
        reachable = breadth_first_order(self._successors, last, return_predecessors=False)
        before[reachable[1:]] = np.inf
        self._totals[waiting] = self._trellis.forward(self._costs[waiting], before)
        return self._trellis.trace(self._totals[waiting])
