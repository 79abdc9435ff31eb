"""Labels as numbers to predict. A reader alone keeps 1.1 and 1.10 apart, as two classes."""

import pyarrow as pa
import pyarrow.compute as pc

from graphsom.data.dataset import Data, Dataset
from graphsom.data.items import Items
from graphsom.data.labels import labelled, row_labels
from graphsom.io.columns import missing_numbers
from graphsom.io.numbers import Notation, typed
from graphsom.io.table import is_number


def with_targets(data: Data) -> Data:
    """The data with its labels as numbers if all are, and none where ``missing=`` lists them."""
    codes = missing_numbers(data.roles)
    if isinstance(data, Items) and data.info.labels is not None:
        return labelled(data, _targets(data.info.labels, codes))
    if not isinstance(data, Dataset) or data.info is None:
        return data
    first = data.info.first().labels
    if first is None or not (codes or first.type == pa.string()):
        return data
    return labelled(data, _targets(row_labels(data, None), codes))


def _targets(labels: pa.Array, codes: list[float]) -> pa.Array:
    if labels.type == pa.string():
        labels = typed(pa.chunked_array([labels]), Notation()).combine_chunks()
    if not (codes and is_number(labels.type)):
        return labels
    # A code such as -99.9 is another number in single precision.
    numbers = labels if pa.types.is_floating(labels.type) else labels.cast(pa.float64(), safe=False)
    is_code = pc.is_in(numbers, pa.array(codes, pa.float64()).cast(numbers.type, safe=False))
    return pc.if_else(is_code, None, labels)
