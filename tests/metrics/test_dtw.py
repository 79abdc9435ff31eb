import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphsom as gs
from graphsom.metrics import warping as dtw


def frame_cost(x, y, form):
    squared = np.nansum((x.astype(float) - y) ** 2)
    return np.sqrt(squared) if form == "symmetric" else squared


def plain_dtw(a, b, form, band=None):
    table = np.full((len(a) + 1, len(b) + 1), np.inf)
    table[0, 0] = 0
    for i, j in np.ndindex(len(a), len(b)):
        if band is None or abs(i - j) <= band:
            cost = frame_cost(a[i], b[j], form)
            diagonal = table[i, j] + (2 * cost if form == "symmetric" else cost)
            table[i + 1, j + 1] = min(diagonal, table[i, j + 1] + cost, table[i + 1, j] + cost)
    return table[-1, -1] / (len(a) + len(b)) if form == "symmetric" else np.sqrt(table[-1, -1])


def sequences(rng, count, lengths=(1, 9), width=3, holes=False, dtype=np.float64):
    made = [rng.normal(size=(n, width)).astype(dtype) for n in rng.integers(*lengths, count)]
    for frames in made if holes else ():
        frames[:, 1:][rng.random(frames[:, 1:].shape) < 0.3] = np.nan
    return made


seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)
forms = st.sampled_from(["symmetric", "squared"])


def test_distances_worked_out_on_paper():
    # Pairs (0, 1), (3, 1), (3, 4): the first counts twice, and the second is passed diagonally.
    assert gs.dtw_distances([[0, 3]], [[1, 1, 4]])[0, 0] == pytest.approx((2 * 1 + 1 + 2 * 1) / 5)
    assert gs.dtw_distances([[0, 3]], [[1, 1, 4]], "squared")[0, 0] == pytest.approx(np.sqrt(3))


@given(seeds, forms, st.integers(1, 3), st.integers(1, 40), st.booleans(), st.booleans())
def test_distances_equal_the_plain_recurrence(rng, form, few, many, holes, single):
    dtype = np.float32 if single else np.float64
    a, b = (sequences(rng, count, holes=holes, dtype=dtype) for count in (few, many))
    expected = np.array([[plain_dtw(x, y, form) for y in b] for x in a])
    np.testing.assert_allclose(gs.dtw_distances(a, b, form), expected, rtol=1e-12)
    np.testing.assert_allclose(gs.dtw_distances(b, a, form), expected.T, rtol=1e-12)


@given(seeds, forms, st.integers(0, 4))
def test_a_band_keeps_paths_near_the_diagonal(rng, form, band):
    a, b = (sequences(rng, count, (8, 9 + band)) for count in (2, 18))
    expected = [[plain_dtw(x, y, form, band) for y in b] for x in a]
    np.testing.assert_allclose(gs.dtw_distances(a, b, form, band), expected, rtol=1e-12)


@given(seeds, forms, st.none() | st.integers(3, 5), st.booleans())
def test_the_path_is_legal_and_costs_the_least(rng, form, band, holes):
    a, b = sequences(rng, 2, (1, 12) if band is None else (9, 13), holes=holes)
    path, distance = gs.dtw_path(a, b, form, band)
    steps = np.diff(path, axis=0, prepend=-1)
    assert {tuple(step) for step in steps} <= {(0, 1), (1, 0), (1, 1)}
    assert tuple(path[-1]) == (len(a) - 1, len(b) - 1)
    assert band is None or np.abs(path[:, 0] - path[:, 1]).max() <= band
    costs = np.array([frame_cost(a[i], b[j], form) for i, j in path])
    along = costs @ steps.sum(1) / (len(a) + len(b)) if form == "symmetric" else costs.sum() ** 0.5
    assert distance == pytest.approx(along) == plain_dtw(a, b, form, band)


@pytest.mark.parametrize("count", [1, 3, 70])
def test_tasks_and_the_triangle_change_no_bit(monkeypatch, count):
    every = sequences(np.random.default_rng(0), 70)
    serial = dtw.Warping().between(*map(dtw.Packed.of_arrays, (every, every)))
    monkeypatch.setattr(dtw, "_MOST_TASK", 2**13)
    monkeypatch.setattr(dtw, "_MOST_PARTNER_FRAMES", 200)
    np.testing.assert_array_equal(gs.dtw_distances(every[:count]), serial[:count, :count])
    np.testing.assert_array_equal(gs.dtw_distances(every[:count], every), serial[:count])


def test_columns_are_matched_by_name():
    table = pd.DataFrame({"take": list("aabb"), "x": [0.0, 1, 2, 3], "y": [9.0, 7, 5, 3]})
    a = gs.read_sequences(table, sequence="take")
    b = gs.read_sequences(table[["y", "take", "x"]], sequence="take")
    np.testing.assert_array_equal(gs.dtw_distances(a, b), gs.dtw_distances(a))


def test_lengths_beyond_the_band_are_infinitely_far_inside_a_task():
    packed = dtw.Packed.of_arrays([np.zeros((n, 1)) for n in (1, 2, 9)])
    far = np.isinf(dtw.Warping(band=1).between(packed, packed))
    assert far.tolist() == [[False, False, True], [False, False, True], [True, True, False]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: gs.dtw_distances([[1, 2], [1] * 9, [1, 2, 3]], band=3),
            r"sequence 1 \(9 frames\) and sequence 0 \(2 frames\), which need band=7",
        ),
        (lambda: gs.dtw_distances([[1]], [[1], [1] * 5], band=3), "sequence 1 of b"),
        (lambda: gs.dtw_path([1], [1] * 5, band=3), "need band=4"),
        (lambda: gs.dtw_distances([[1]], band=0.1), "band must be"),
        (lambda: gs.dtw_distances([[1]], band=-1), "band must be"),
        (lambda: gs.dtw_distances([[1]], form="square"), "form must be"),
        (lambda: gs.dtw_distances([np.ones((2, 3))], [np.ones((2, 4))]), "3 columns"),
        (lambda: gs.dtw_distances([[1, 2], []]), "sequence 1"),
        (lambda: gs.dtw_distances([[1, 2], [1, np.inf]]), "sequence 1, frame 1"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(gs.InputError, match=message):
        call()


def test_the_band_counts_only_the_frames_that_have_a_value():
    whole = np.arange(10.0)
    gappy = np.where((whole > 2) & (whole < 7), np.nan, whole)
    with pytest.raises(gs.InputError, match=r"\(10 frames\) and .* \(6 frames\), .* band=4"):
        gs.dtw_distances([whole], [gappy], band=2)
    assert gs.dtw_distances([gappy], [[0, 1, 2, 7, 8, 9]], band=0).tolist() == [[0]]
