"""Run a function over partitions and combine the results, with Dask."""

from graphsom.engine.partitions import Partitions, add
from graphsom.engine.progress import track
from graphsom.engine.scheduler import one_blas_thread, require_memory

__all__ = ["Partitions", "add", "one_blas_thread", "require_memory", "track"]
