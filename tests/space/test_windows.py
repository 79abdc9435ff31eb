import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphsom.data.dataset import starts_of
from graphsom.space.windows import Frames, RobustScaling, Window

LENGTHS = st.lists(st.integers(1, 150), min_size=1, max_size=4)
WINDOWS = st.sampled_from(
    [Window("level", 1), Window("level", 16), Window("pattern", 4), Window("pattern", 64)]
)


def plain(values, lengths=None, max_gap=2):
    scaling = RobustScaling.identity(values.shape[1])
    return Frames(values, starts_of(lengths or [len(values)]), scaling, max_gap)


def rows_by_hand(sequence, window):
    steps = np.diff(sequence, axis=0)
    steps = np.vstack([steps[:1], steps])
    n_shape, n_rough = window.segments(sequence.shape[1])
    for first in range(0, len(sequence) - window.length + 1, window.stride):
        own, squares = (each[first : first + window.length] for each in (sequence, steps**2))
        if window.kind == "level":
            yield own.mean(axis=0)
            continue
        shape = [cell.mean(axis=0) - own.mean(axis=0) for cell in np.split(own, n_shape)[:-1]]
        rough = [np.log(cell.mean(axis=0) + 1e-3) for cell in np.split(squares, n_rough)]
        yield np.concatenate(shape + rough)


@given(LENGTHS, WINDOWS, st.sampled_from([1, 3, 9]))
def test_rows_are_those_of_each_window_of_each_sequence(lengths, window, width):
    values = np.random.default_rng(0).normal(size=(sum(lengths), width))
    frames, sequences = plain(values, lengths), np.split(values, np.cumsum(lengths)[:-1])
    expected = [row for sequence in sequences for row in rows_by_hand(sequence, window)]
    if expected:
        np.testing.assert_allclose(
            frames.features(window, frames.firsts(window)), expected, atol=1e-4
        )
    assert len(frames.firsts(window)) == len(expected)


@given(LENGTHS, WINDOWS)
def test_each_frame_gets_the_most_nearly_centred_window_of_its_own_sequence(lengths, window):
    frames = plain(np.zeros((sum(lengths), 1)), lengths)
    owners, firsts = np.repeat(np.arange(len(lengths)), lengths), frames.firsts(window)
    for frame, found in enumerate(frames.at_centres(window, np.arange(len(firsts)) + 1) - 1):
        gaps = np.where(
            owners[firsts] == owners[frame], abs(firsts + (window.length - 1) / 2 - frame), np.inf
        )
        assert gaps[found] == gaps.min() < np.inf if found >= 0 else np.isinf(gaps).all()


def test_short_gaps_are_interpolated_and_long_ones_keep_the_last_value():
    x = np.nan
    values = np.c_[[x, 1, x, x, 4, x, x, x, 8, x, x, x, x, 5]]
    filled = plain(values, [10, 4]).values[:, 0]
    assert filled.tolist() == pytest.approx([1, 1, 2, 3, 4, 4, 4, 4, 8, 8, 0, 0, 0, 5])


def test_an_interpolated_gap_follows_the_columns_that_it_is_tied_to():
    x, y = np.random.default_rng(0).normal(size=(2, 500))
    values, starts = np.c_[x, y, x + y], np.array([0, 500])
    units, holed = RobustScaling.fit(values, starts), values.copy()
    holed[100:103, 2] = np.nan
    found = Frames(holed, starts, units, 8).values
    np.testing.assert_allclose(found, units.standardized(values), atol=0.02)


def test_a_few_outliers_do_not_change_the_scaling():
    values = np.random.default_rng(0).normal(size=(5000, 1))
    clean = RobustScaling.fit(values, np.array([0, 5000]))
    values[::500] = 1e9
    wild = RobustScaling.fit(values, np.array([0, 5000]))
    np.testing.assert_allclose([wild.spread, wild.step], [clean.spread, clean.step], rtol=0.15)
