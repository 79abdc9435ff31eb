"""The inputs that several jobs share."""

import numpy as np

from benchmarks.section import DATA


def gaussian_mixture(n_rows, n_columns, seed=0):
    """Float32 rows around 20 centres that lie some standard deviations apart, whatever the seed."""
    centres = np.random.default_rng(0).normal(scale=3, size=(20, n_columns)).astype(np.float32)
    random = np.random.default_rng([1, seed])
    noise = random.standard_normal((n_rows, n_columns), dtype=np.float32)
    return centres[random.integers(len(centres), size=n_rows)] + noise


def spoken_digits():
    """The 3,000 utterances of the Free Spoken Digit Dataset, as float32 arrays of 10 cepstra."""
    import pandas as pd

    table = pd.read_parquet(DATA / "fsdd" / "cepstra.parquet")
    frames = np.ascontiguousarray(table.filter(regex=r"^c\d+$"))
    return np.split(frames, np.flatnonzero(table["frame"] == 0)[1:])


def photograph():
    """The colours of scikit-learn's photograph of a temple, as float32 ``(427, 640, 3)``."""
    from sklearn.datasets import load_sample_image

    return load_sample_image("china.jpg").astype(np.float32)


def cat():
    """The colours of scikit-image's photograph of a cat, whose fur few principal axes describe."""
    from skimage.data import chelsea

    return chelsea().astype(np.float32)


def phones():
    """The frames of the Russian sentences: 10 cepstra, and the slopes of the first three."""
    import pandas as pd

    cepstra = pd.read_parquet(DATA / "phones" / "cepstra.parquet").filter(regex=r"^c\d+$")
    return np.ascontiguousarray(np.c_[cepstra, np.gradient(cepstra.iloc[:, :3], axis=0)])


def patches(n_rows, height, width, colours=None):
    """Grey patches from anywhere in a picture, by default the `photograph`, a row each."""
    grey = (photograph() if colours is None else colours).mean(axis=2)
    every = np.lib.stride_tricks.sliding_window_view(grey, (height, width))
    corners = np.random.default_rng(0).integers(every.shape[:2], size=(n_rows, 2))
    return every[*corners.T].reshape(n_rows, -1)
