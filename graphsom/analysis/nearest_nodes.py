"""Communities by shared nearest neighbours, for maps whose prototypes are noisy."""

import numpy as np
from scipy.sparse import csr_array

from graphsom.analysis.graphs import lumped
from graphsom.space.lattice import node_blocks
from graphsom.space.prototypes import Prototypes
from graphsom.topologies.wiring import Links

NEAREST = 8


class NearestNodes:
    """A codebook, with the few ``nearest`` nodes of each node, itself among them."""

    def __init__(self, codebook: Prototypes) -> None:
        tables = map(codebook.pairwise, node_blocks(len(codebook), len(codebook)))
        # Copied, or each view would keep its whole table.
        ranked = [np.argsort(table, kind="stable")[:, :NEAREST].copy() for table in tables]
        self.codebook, self.nearest = codebook, np.vstack(ranked)

    def strengths(self, edges: Links) -> csr_array:
        """How strong each of a map's edges is, by the nearest nodes that its ends share."""
        shared = self._shared(edges.sources, edges.targets)
        strengths = edges.matrix(edges.is_move * (shared + 1e-3))
        strengths.eliminate_zeros()
        return strengths

    def merged(self, groups: np.ndarray, least: float) -> np.ndarray:
        """Merge the two most closely linked groups in turn, wherever on the lattice they lie.

        Each node is linked to its nearest. The links between two groups must be at ``least`` this
        share of those between the halves of the narrower one, much as in Karypis, Han and Kumar's
        Chameleon (1999).
        """
        sources, targets = np.repeat(np.arange(len(groups)), NEAREST), self.nearest.ravel()
        links = csr_array((self._shared(sources, targets), (sources, targets)), (len(groups),) * 2)
        links += links.T
        groups, across = groups.copy(), lumped(links, groups).toarray()
        waists = np.array([self._waist(links, groups == each) for each in range(len(across))])
        while True:
            np.fill_diagonal(across, 0)
            shares = across / (np.minimum.outer(waists, waists) + 1e-9)
            kept, gone = divmod(int(shares.argmax()), len(shares))
            if shares[kept, gone] < least:
                return groups
            groups[groups == gone] = kept
            across[kept] = across[:, kept] = across[kept] + across[gone]
            across[gone] = across[:, gone] = 0
            waists[kept] = self._waist(links, groups == kept)

    def _shared(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The squared share of nearest nodes that two have in common (Jarvis and Patrick, 1973)."""
        are_same = self.nearest[first, :, None] == self.nearest[second, None]
        return np.square(are_same.sum(axis=(1, 2)) / NEAREST)

    def _waist(self, links: csr_array, is_member: np.ndarray) -> float:
        """The links between the halves of a group, which is cut across its longest way."""
        members = np.flatnonzero(is_member)

        def distances_from(member: int | np.intp) -> np.ndarray:
            return self.codebook.between(np.full(len(members), members[member]), members)

        from_one_end = distances_from(distances_from(0).argmax())
        order = np.argsort(from_one_end - distances_from(from_one_end.argmax()), kind="stable")
        first, second = np.split(members[order], [len(members) // 2])
        return float(links[first][:, second].sum())
