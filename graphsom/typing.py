"""Names for what the readers and the estimators take, for use in type annotations."""

from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    import dask.array
    import igraph
    import networkx
    import pandas as pd
    import pyarrow as pa
    import xarray
    from anndata import AnnData
    from narwhals.typing import IntoFrame, IntoSeries
    from numpy.typing import ArrayLike
    from scipy.sparse import sparray, spmatrix

    from graphsom.data.dataset import Data

FilePath: TypeAlias = str | PathLike[str]
"""The path of one local file."""

Paths: TypeAlias = FilePath | Sequence[FilePath]
"""A file, a folder, a glob or a URL, or a list of them."""

FrameLike: TypeAlias = "pd.DataFrame | pd.Series | pa.Table | IntoFrame | IntoSeries"
"""A data frame or a series of pandas, Arrow, polars, Dask or a like library."""

MatrixLike: TypeAlias = "ArrayLike | sparray | spmatrix | dask.array.Array"
"""A dense, sparse or Dask array."""

TableLike: TypeAlias = (
    "MatrixLike | FrameLike | xarray.DataArray | xarray.Dataset | AnnData | Paths | Data"
)
"""Rows of numbers: an array, a data frame, a field, files, or what a reader returned."""

SequencesLike: TypeAlias = "TableLike | Sequence[ArrayLike | FrameLike]"
"""Sequences of frames: a table that holds them, or a list with an array or a table for each."""

GraphLike: TypeAlias = "igraph.Graph | networkx.Graph"
"""A graph of igraph or networkx."""

DataLike: TypeAlias = "SequencesLike | GraphLike | Collection[object]"
"""The data of any model: rows, sequences, dissimilarities, or items such as strings."""

LabelsLike: TypeAlias = "ArrayLike | pd.Series | pa.Array | IntoSeries | Mapping[object, object]"
"""A label, target or weight for each row: by position, or by id in a dict or a Series."""
