"""The object that training, encoding, analysis and storage all work on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from html import escape
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.csgraph import dijkstra

from graphsom.data.dataset import NO_NODE, Block, Data, Dataset, dense
from graphsom.data.schema import Schema
from graphsom.engine import require_memory
from graphsom.errors import InputError
from graphsom.io.reading import read
from graphsom.map import foreign
from graphsom.map.assignment import as_dataframe, assignment_tables
from graphsom.map.encoding import Encoder, Encoding, encode_block
from graphsom.map.groups import Clusters, Groups, as_clusters, renamed
from graphsom.map.hierarchy import Hierarchy
from graphsom.map.novelty import Novelty, NoveltyScorer, score_block
from graphsom.map.streaming import Stream
from graphsom.metrics.vectors import VECTOR_METRICS
from graphsom.settings import check, one_of
from graphsom.space.lattice import GRID_KINDS, Grid, Lattice
from graphsom.space.prototypes import Prototypes
from graphsom.space.transform import InputTransform
from graphsom.space.vectors import VectorPrototypes
from graphsom.topologies import Context, Topology, build_edges
from graphsom.topologies.wiring import Links, topology_name
from graphsom.typing import DataLike, SequencesLike, TableLike

if TYPE_CHECKING:
    import igraph
    import networkx
    import xarray


class Placement(NamedTuple):
    """The best matching unit of each row and the distance to it; Dask arrays for lazy data."""

    nodes: Any
    errors: Any


@dataclass(frozen=True, eq=False, repr=False)
class Map:
    """Prototypes on the vertices of a weighted directed graph.

    Every fitted map estimator has one as ``map_``. A map never changes: `rewire` makes a new one.

    Attributes
    ----------
    lattice
        The arrangement of the nodes and the distance on it.
    codebook
        The prototypes, with the metric and the input transform by which data is measured.
    edges
        The columns of `graph` as arrays.
    topology
        The name of the topology that built the edges.
    clusters
        The cluster of each node, if the map was fitted with ``n_clusters``, or else None. Clusters
        that `with_clusters` has named are a pandas Categorical.
    hierarchy
        The ``merges`` of the graph linkage and the ``evidence`` for each number of clusters, if the
        map was clustered by that linkage.

    Examples
    --------
    >>> chain = Map.from_prototypes([[0.0], [1.0], [2.0]])
    >>> chain.encode([[[0.0], [1.9], [2.0]]]).paths
    [array([0, 1, 2], dtype=int32)]
    """

    lattice: Lattice
    codebook: Prototypes
    edges: Links
    topology: str
    clusters: Clusters | None = None
    hierarchy: Hierarchy | None = None

    @classmethod
    def wired(cls, context: Context, topology: str | Topology, **options: object) -> Map:
        """The map with the context's lattice and prototypes, and the topology's edges."""
        edges = Links.complete(build_edges(topology, context, **options), context.codebook)
        return cls(context.lattice, context.codebook, edges, topology_name(topology))

    @classmethod
    def from_prototypes(
        cls,
        prototypes: ArrayLike,
        metric: str = "euclidean",
        *,
        lattice: str = "square",
        wrap: bool | Sequence[bool] = False,
        columns: Sequence[str] | None = None,
        centre: ArrayLike | None = None,
        spread: ArrayLike | None = None,
    ) -> Map:
        """A map from a codebook that was trained elsewhere, such as MiniSom's ``get_weights()``.

        Parameters
        ----------
        prototypes
            An array of shape ``(*sides, columns)``, in the units in which it was trained.
        metric, lattice, wrap
            As for `SOM`. On a hexagonal lattice, the rows 1, 3, 5 and so on lie half a step further
            right than the others. For that, MiniSom's weights need ``.swapaxes(0, 1)[::-1]``.
        columns
            The names by which the columns of a table are found.
        centre, spread
            The scaling of the training data, ``(x - centre) / spread``, such as a
            ``StandardScaler``'s ``mean_`` and ``scale_``. The map then takes unscaled data.
        """
        check("metric", metric, one_of(*VECTOR_METRICS))
        check("lattice", lattice, one_of(*GRID_KINDS))
        array = foreign.checked_prototypes(prototypes)
        transform = foreign.input_transform(array.shape[-1], columns, centre, spread)
        grid = Grid(array.shape[:-1], lattice, wrap)
        if lattice == "hexagonal":
            foreign.warn_of_other_shifts(array)
        codebook = VectorPrototypes(array.reshape(len(grid), -1), transform, metric)
        return cls.wired(Context(grid, codebook), "lattice")

    def __len__(self) -> int:
        return len(self.lattice)

    def __repr__(self) -> str:
        return (
            f"<Map of {self.codebook.kind} on a {self.lattice}, "
            f"{len(self.edges):,} {self.topology} edges>"
        )

    def _repr_html_(self) -> str:
        edges = f"{len(self.edges):,} of the {self.topology} topology, with self-loops"
        if pairs := self.edges.counts.sum():
            edges += f", from {pairs:,} observed pairs"
        facts = {
            "Map": f"{len(self):,} nodes on a {self.lattice}",
            **self.codebook.describe(),
            "Edges": edges,
        }
        if self.clusters is not None:
            facts["Clusters"] = f"{self.n_clusters:,}"
        cell = 'style="text-align: left"'
        rows = (
            f"<tr><th {cell}>{name}</th><td {cell}>{escape(text)}</td></tr>"
            for name, text in facts.items()
        )
        # The classes keep a name such as $a_b$ from being typeset.
        return f'<table class="tex2jax_ignore mathjax_ignore">{"".join(rows)}</table>'

    def named_maps(self) -> dict[Any, Map]:
        """This map, as an estimator lists its own."""
        return {None: self}

    @property
    def schema(self) -> Schema:
        """What data is read as."""
        return self.codebook.schema

    @property
    def prototypes(self) -> np.ndarray:
        """The codebook: each node's prototype. For vectors, an array in the user's units."""
        return self.codebook.values

    @property
    def positions(self) -> np.ndarray:
        """The coordinates of each node on the lattice."""
        return self.lattice.positions

    @property
    def n_clusters(self) -> int:
        """The number of clusters; 0 if the map has none."""
        return 0 if self.clusters is None else len(set(self.clusters.tolist()))

    @property
    def vector_codebook(self) -> VectorPrototypes:
        """The codebook, for work that only vectors allow."""
        return self.codebook.as_vectors()

    @property
    def transform(self) -> InputTransform:
        """The column names, differences and scaling that are applied to all vector data."""
        return self.vector_codebook.transform

    @cached_property
    def graph(self) -> igraph.Graph:
        """The directed graph. Its edges carry ``weight``, ``count`` and ``length``.

        Use ``weight`` for communities and ``length`` for shortest paths. Changes to this
        graph do not reach the map; `rewire` does that.
        """
        graph, columns = self.edges.to_igraph(), self.edges.columns()
        for name in ("weight", "count", "length"):
            graph.es[name] = columns[name].tolist()
        return graph

    def rewire(
        self, topology: str | Topology, data: DataLike | None = None, **options: object
    ) -> Map:
        """A map with the same nodes and new edges.

        Parameters
        ----------
        topology
            The name of an installed topology, or a function ``build(context, **options)``.
        data
            What to learn the edges from, for "time", "neural-gas" and the like.
        **options
            The topology's own, such as ``radius`` or ``min_count``.

        Returns
        -------
        Map
        """

        @cache
        def prepared(in_time: bool) -> Dataset:
            assert data is not None
            # Rows that the user has read as such stay in their partitions, as one sequence.
            as_sequences = in_time and self.schema.kind == "vectors" and not isinstance(data, Data)
            return self._sequences(data) if as_sequences else self.prepare(data)

        context = Context(self.lattice, self.codebook, None if data is None else prepared)
        rewired = self.wired(context, topology, **options)
        return replace(self, edges=rewired.edges, topology=rewired.topology)

    def with_clusters(self, clusters: Mapping[int | str, int | str] | Groups) -> Map:
        """A map with the same nodes and edges, and clusters that are merged, named or new.

        Parameters
        ----------
        clusters
            A dict with a new name for some of the map's clusters. Those that get the same name
            are merged. Or a name or a number for each node, such as `cluster_nodes` gives.

        Returns
        -------
        Map
            Its named clusters are in the order of the dict, or of a Categorical, or else by size.

        Examples
        --------
        >>> chain = Map.from_prototypes([[0.0], [1.0], [5.0], [9.0]]).with_clusters([0, 0, 1, 2])
        >>> chain.with_clusters({2: "high", 1: "high"}).clusters.tolist()
        ['0', '0', 'high', 'high']
        """
        if isinstance(clusters, Mapping):
            return replace(self, clusters=renamed(self.clusters, clusters))
        return replace(self, clusters=as_clusters(clusters, len(self)))

    def place(self, data: DataLike) -> Placement:
        """The best matching unit (BMU) of each row, whatever the edges, and the distance to it.

        Parameters
        ----------
        data
            Rows, sequences or items, in any form that the map's estimator takes.

        Returns
        -------
        nodes, errors
            Arrays of ``(rows,)``, or Dask arrays for lazy data. Errors are in the map's units.
            A row with no value at all has the node -1 and the error NaN.
        """
        prepared = self.prepare(data, by_row=True)
        both = prepared.by_row(_placed, self.codebook, dtype=np.float64, width=2)
        return Placement(both[:, 0].astype(np.int32), both[:, 1])

    def impute(self, data: TableLike) -> Any:
        """Fill each missing cell from the prototype of its row's best matching unit.

        That predicts a layer that the data lacks. A missing category gets the share of each.

        Returns
        -------
        array
            ``(rows, columns)``, in the map's columns and the user's units; a Dask array for lazy
            data. A row with no value at all has no node, and stays NaN.
        """
        given = read(data, replace(self.transform.schema, to_impute=True), by_row=True)
        self.codebook.prepare(given)  # Refuses data that does not suit the map.
        return given.by_row(_imputed, self.codebook, dtype=np.float64, width=given.n_columns)

    def read(self, data: DataLike, **keywords: Any) -> Any:
        """A data set from a file or table, read as the training data was but for these keywords.

        The keywords are a reader's, such as ``sequence``, ``order`` or ``encoding``.
        """
        return read(data, self.schema, tell=False, **keywords)

    def prepare(self, data: DataLike, by_row: bool = False) -> Dataset:
        """The data, read and brought into the map's own units.

        With ``by_row``, the rows of a table stay in their order.
        """
        return self.codebook.prepare(read(data, self.schema, by_row=by_row))

    def _sequences(self, data: DataLike) -> Dataset:
        """Like `prepare`, where rows that are not cut into sequences count as one."""
        return self.codebook.prepare(read(data, replace(self.transform.schema, kind="sequences")))

    def encode(self, sequences: SequencesLike) -> Encoding:
        """The path along edges that fits each sequence best.

        A path has one node for each frame, may start and end anywhere, and has the least sum
        of squared distances from frames to prototypes. The search is exact (Viterbi).

        Parameters
        ----------
        sequences
            A list of ``(frames, columns)`` arrays, `Sequences`, or a table or path. Rows that are
            not cut into sequences count as one.

        Returns
        -------
        Encoding
            With the ``paths``, and their ``errors``: mean squared distances, in the map's units.
        """
        prepared = self._sequences(sequences)
        paths = prepared.blocks.map(encode_block, Encoder.of(self.vector_codebook, self.edges))
        return Encoding(paths if prepared.lazy else paths.computed())

    def novelty(self, sequences: SequencesLike) -> Novelty:
        """How unlike the training data each frame and each sequence is, in order or in value.

        A frame's score rises with its distance from its best matching unit, steeply beyond two
        steps. The frames also follow the path that is cheapest when rare edges have penalties, and
        each adds its detour and its penalty. Those two count by how well the edges predict the next
        node. The unit is the mean squared step along the edges. For the log of a machine, an
        `AnomalyDetector` does far better.

        Parameters
        ----------
        sequences
            As for `encode`.

        Returns
        -------
        Novelty
            With the scores of the ``frames``, NaN in a gap, and their means for the ``sequences``.

        Examples
        --------
        >>> ramp = np.repeat(np.arange(4.0), 4)
        >>> up = Map.from_prototypes(ramp[::2, None]).rewire("time", [ramp] * 10)
        >>> up.novelty([ramp, ramp[::-1]]).sequences
        array([0. , 1.5])
        """
        prepared = self._sequences(sequences)
        scores = prepared.blocks.map(score_block, NoveltyScorer(self.vector_codebook, self.edges))
        return Novelty(scores if prepared.lazy else scores.computed())

    def stream(self, delay: int = 32) -> Stream:
        """A `Stream`, which encodes frames as they arrive.

        The nodes are those of `encode`, unless that depends on frames beyond the delay.

        Parameters
        ----------
        delay
            How many more frames must come before a frame gets its node: 0 or more.

        Examples
        --------
        >>> stream = Map.from_prototypes([[0.0], [1.0], [2.0]]).stream(delay=1)
        >>> stream.push([0.0, 1.9]), stream.push(2.0), stream.finish()
        (array([0], dtype=int32), array([1], dtype=int32), array([2], dtype=int32))
        """
        return Stream(self.vector_codebook, self.edges, delay)

    def assign(self, data: DataLike) -> Any:
        """A table of where each row of the data lies on the map.

        A row gets its best matching unit. A frame of a sequence gets its node on the encoded path.

        Returns
        -------
        DataFrame
            ``id``, ``node``, its ``cluster`` if the map has clusters, its ``position_0``,
            ``position_1`` and so on, the distance ``error`` in the map's units, and any ``label``
            and metadata. Frames have ``sequence`` and ``step`` in place of ``id``, their
            ``novelty`` and their ``nearest_node``. A row with no value at all has the node and
            cluster -1, and NaN for position and error. Lazy data gives a Dask DataFrame, whose
            ``to_parquet`` has the workers write it.
        """
        prepared = self.prepare(data)
        tables = assignment_tables(
            prepared, self.codebook, self.edges, self.positions, self.clusters
        )
        table = as_dataframe(tables, prepared.lazy)
        return table if self.clusters is None else table.astype({"cluster": self.clusters.dtype})

    def distances(self, by: str = "hops", nodes: ArrayLike | None = None) -> np.ndarray:
        """The length of the shortest path along edges from some nodes to every node.

        Parameters
        ----------
        by
            "hops" counts the edges, and "length" adds up their lengths, in the map's units.
        nodes
            The node or nodes to start from, or a truth value for each node. By default all.

        Returns
        -------
        array
            A row for each start and a column for each node; infinite where there is no path.

        Examples
        --------
        >>> Map.from_prototypes([[0.0], [1.0], [4.0]]).distances("length", nodes=0)
        array([[0., 1., 4.]])
        """
        check("by", by, one_of("hops", "length"))
        sources = np.arange(len(self)) if nodes is None else np.atleast_1d(nodes)
        if sources.dtype == bool and sources.shape == (len(self),):
            sources = np.flatnonzero(sources)
        if sources.dtype == bool or not np.isin(sources, np.arange(len(self))).all():
            raise InputError(f"nodes must be whole numbers from 0 to {len(self) - 1}")
        require_memory(8 * len(sources) * len(self), "the table of distances", "pass fewer nodes=")
        # SciPy takes a stored zero for an edge, so nodes with equal prototypes stay joined.
        lengths = self.edges.matrix(self.edges.lengths)
        return dijkstra(lengths, indices=sources.astype(int), unweighted=by == "hops")

    def to_xarray(self) -> xarray.DataArray:
        """The prototypes of a map of a field, as fields.

        Returns
        -------
        xarray.DataArray
            With the dimension ``node`` and those of the grid, in the field's own units and with its
            coordinates. Masked cells are NaN. Each node has its ``cluster``, if the map has any.
        """
        if (grid := self.schema.grid) is None:
            raise InputError("the map was not fitted on a field, and has no coordinates")
        along = "map_node" if "node" in (*grid.sizes, *grid.coordinates) else "node"  # Of a mesh.
        fields = grid.to_xarray(self.prototypes[:, : self.schema.n_columns], along)
        clusters = {} if self.clusters is None else {"cluster": (along, np.asarray(self.clusters))}
        return fields.assign_coords(clusters)

    def to_networkx(self) -> networkx.DiGraph:
        """A copy of `graph` for networkx, self-loops included.

        Returns
        -------
        networkx.DiGraph
            Edges carry ``weight``, ``count`` and ``length``. Nodes carry ``position`` and
            ``prototype``: a list in the user's units, or on a map of items, an item's id.
            They carry their ``cluster`` too, if the map has clusters.
        """
        import networkx

        graph = networkx.DiGraph()
        prototypes = self.codebook.as_column().to_pylist()
        graph.add_nodes_from(
            (node, {"position": position, "prototype": prototypes[node]})
            for node, position in enumerate(self.positions.tolist())
        )
        # A copy of the map builds its graph anew, without any changes that the user has made.
        graph.add_edges_from((*edge.tuple, edge.attributes()) for edge in replace(self).graph.es)
        if self.clusters is not None:
            networkx.set_node_attributes(graph, dict(enumerate(self.clusters.tolist())), "cluster")
        return graph


def _placed(block: Block, codebook: Prototypes) -> np.ndarray:
    return np.stack(codebook.nearest(block), axis=1)


def _imputed(block: Block, codebook: VectorPrototypes) -> np.ndarray:
    given = dense(block.values)
    bmus, _ = codebook.nearest(codebook.transform.apply_to_block(block))
    missing = np.isnan(given) & (bmus != NO_NODE)[:, None]
    return np.where(missing, codebook.values[bmus, : given.shape[1]], given)
