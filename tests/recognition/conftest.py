import numpy as np
import pytest

import graphsom as gs


@pytest.fixture(scope="session")
def digits(shared_data):
    """The spoken digits, and which of them are the official test set."""
    path = shared_data / "fsdd" / "cepstra.parquet"
    words = gs.read_sequences(path, sequence="utterance", order="frame", label="word")
    return words, np.array([int(name.rpartition("_")[2]) < 5 for name in words.ids])
