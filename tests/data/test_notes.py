"""Labels and metadata reach items by one rule, whichever reader is used."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import graphsom as gs
from tests.matrices import NAMES, SQUARE

OWN = pd.DataFrame({"id": list("abc"), "x": [0.1, 0.2, 0.4], "site": list("pqr")})
JOINED = pd.DataFrame({"id": list("cba"), "site": list("wvu")})
READERS = {
    "vectors": lambda **notes: gs.read_vectors(OWN, **notes),
    "sequences": lambda **notes: gs.read_sequences(OWN, "id", **notes),
    "items": lambda **notes: gs.read_items(OWN, **notes),
}


@pytest.mark.parametrize("reader", READERS)
def test_columns_of_one_name_are_both_kept(reader):
    both = READERS[reader](metadata=JOINED).metadata.to_pydict()
    assert both == {"site": list("pqr"), "site_metadata": list("uvw")}
    labelled = READERS[reader](metadata=JOINED, label="site")
    assert labelled.labels.tolist() == list("pqr")
    assert labelled.metadata.to_pydict() == {"site": list("uvw")}


def test_a_renamed_column_takes_the_name_of_no_other():
    found = gs.read_vectors(OWN, metadata=JOINED.assign(site_metadata=[3, 2, 1])).metadata
    assert found["site_metadata"].to_pylist() == [1, 2, 3]
    assert found["site_metadata_metadata"].to_pylist() == list("uvw")


@pytest.mark.parametrize(
    "label",
    [
        [5, 6, 7, 8],
        np.arange(5, 9),
        pa.array([5, 6, 7, 8]),
        pd.Series([5, 6, 7, 8], index=[3, 2, 1, 0]),
        pd.Series([5, 6, 7, 8], index=NAMES)[::-1],
        dict(zip(NAMES[::-1], [8, 7, 6, 5], strict=True)),
    ],
)
def test_labels_may_be_given_themselves(label):
    assert gs.read_dissimilarities(SQUARE, ids=NAMES, label=label).labels.tolist() == [5, 6, 7, 8]
    assert gs.read_items(NAMES, ids=NAMES, label=label).labels.tolist() == [5, 6, 7, 8]


@pytest.mark.parametrize(
    ("label", "message"),
    [
        (np.arange(500), "^there are 500 labels for 4 items$"),
        ({"ant": 1, "bee": 1, NAMES[2]: 2}, "^there is no label for id 'dog'$"),
        (np.eye(4), "one value of one type"),
        ([1, "a", 2, 3], "one value of one type"),
    ],
)
def test_unusable_labels_are_refused_in_a_line(label, message):
    with pytest.raises(gs.InputError, match=message):
        gs.read_dissimilarities(SQUARE, ids=NAMES, label=label)
