import json

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from graphsom.io.sequences import read_sequences
from graphsom.space.transform import Dynamics, InputTransform


def plain_slopes(values, reach):
    offsets = np.arange(-reach, reach + 1)
    slopes = np.full(len(values), np.nan)
    for t in np.flatnonzero(~np.isnan(values)):
        window = values[np.clip(t + offsets, 0, len(values) - 1)]
        present = ~np.isnan(window)
        slopes[t] = np.polyfit(offsets[present], window[present], 1)[0] if present.sum() > 1 else 0
    return slopes


@given(st.integers(0, 2**32 - 1), st.integers(1, 12), st.sampled_from([0, 0.4]))
def test_slopes_are_least_squares_fits_within_each_sequence(seed, reach, share_missing):
    rng = np.random.default_rng(seed)
    starts = np.cumsum([0, *rng.integers(1, 10, 3)])
    frames = rng.normal(size=(starts[-1], 2))
    frames[rng.random(frames.shape) < share_missing] = np.nan
    slopes, curvatures = Dynamics([reach], [reach]).of(frames, starts)
    for column in range(2):
        once = [plain_slopes(each, reach) for each in np.split(frames[:, column], starts[1:-1])]
        twice = [plain_slopes(each, reach) for each in once]
        np.testing.assert_allclose(slopes[:, column], np.concatenate(once), atol=1e-12)
        np.testing.assert_allclose(curvatures[:, column], np.concatenate(twice), atol=1e-12)


def test_a_long_log_far_from_zero_keeps_its_precision():
    frames = 1e9 + np.stack([np.zeros(100_000) + 0.1, np.arange(100_000) / 8], axis=1)
    (slopes,) = Dynamics([50]).of(frames, None)
    assert not slopes[:, 0].any()
    np.testing.assert_allclose(slopes[50:-50, 1], 1 / 8, rtol=1e-9)


def test_a_transform_appends_them_and_survives_json():
    data = read_sequences([[0.0, 2.0], [5.0]])
    fitted = InputTransform.fit(data, differences=1, dynamics=Dynamics([1], progress=True))
    transform = InputTransform.from_header(json.loads(json.dumps(fitted.to_header())))
    assert transform.names == ("x0", "Δx0", "slope1 x0", "progress")
    rows = np.concatenate(list(transform.apply(data)))
    assert rows.tolist() == [[0, 0, 1, 0.25], [2, 2, 1, 0.75], [5, 0, 0, 0.5]]
