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
    "vectors": lambda **info: gs.read_vectors(OWN, **info),
    "sequences": lambda **info: gs.read_sequences(OWN, "id", **info),
    "items": lambda **info: gs.read_items(OWN, **info),
}


@pytest.mark.parametrize("reader", READERS)
def test_columns_of_one_name_are_both_kept(reader):
    both = READERS[reader](metadata=JOINED).metadata.to_pydict()
    assert both == {"site": list("pqr"), "site_metadata": list("uvw")}
    labelled = READERS[reader](metadata=JOINED, label="site")
    assert labelled.labels.tolist() == list("pqr")
    assert labelled.metadata.to_pydict() == {"site_metadata": list("uvw")}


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
        (np.arange(500), "^there are 4 items and 500 labels$"),
        ({"ant": 1, "bee": 1, NAMES[2]: 2}, "^there is no label for id 'dog'$"),
        (np.eye(4), "single values, and all text or all numbers"),
        ([1, "a", 2, 3], "single values, and all text or all numbers"),
    ],
)
def test_unusable_labels_are_refused_in_a_line(label, message):
    with pytest.raises(gs.InputError, match=message):
        gs.read_dissimilarities(SQUARE, ids=NAMES, label=label)


PATIENTS = pd.DataFrame({"patient": [1, 2, 3], "x": [0.1, 0.2, 0.4]})
WARDS = pd.DataFrame({"no": [1, 2, 3], "patient_id": [3, 1, 2], "ward": list("cab")})


@pytest.mark.parametrize("key", ["patient_id", "PatientID", "Patient"])
@pytest.mark.parametrize("counter", ["no", "id"])
def test_the_column_that_is_named_after_the_ids_is_the_key(key, counter):
    wards = WARDS.rename(columns={"no": counter, "patient_id": key})
    assert gs.read_vectors(PATIENTS, metadata=wards, label="ward").labels.tolist() == list("abc")


def test_two_columns_that_could_be_the_key_are_a_question():
    wards = WARDS.rename(columns={"patient_id": "person"})
    with pytest.raises(gs.InputError, match=r"'no' and 'person'.*metadata_id="):
        gs.read_vectors(PATIENTS, metadata=wards)
    found = gs.read_vectors(PATIENTS, metadata=wards, metadata_id="person", label="ward")
    assert found.labels.tolist() == list("abc")
    with pytest.raises(gs.InputError, match="no row for id 1, 2, 3"):
        gs.read_vectors(PATIENTS, metadata=WARDS.assign(patient_id=[7, 8, 9]))


def test_only_a_column_that_becomes_the_label_is_called_so():
    found = gs.read_vectors(OWN.assign(Label=[4, 5, 6], target=[1, 2, 3]))
    assert found.labels.tolist() == [4, 5, 6]
    assert (found.left_out["Label"], found.left_out["target"]) == ("label", "named like a label")
    assert found.metadata.column_names == ["site", "target"]
