"""Run a function over partitions and combine the results, with Dask."""

from graphsom.engine.blas import one_blas_thread
from graphsom.engine.memory import require_memory, require_task_memory
from graphsom.engine.partitions import Partitions, add
from graphsom.progress import track

__all__ = ["Partitions", "add", "one_blas_thread", "require_memory", "require_task_memory", "track"]
