import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphsom as gs
from tests.chains import counted_map, random_counts

cuts = st.lists(st.integers(0, 30), max_size=6).map(sorted)


def streamed(stream, frames, at=()):
    return np.concatenate([*map(stream.push, np.split(frames, at)), stream.finish()])


def walks(seed, length=30, n_sequences=4):
    return np.random.default_rng(seed).normal(size=(n_sequences, length, 2)).cumsum(axis=1) * [1, 9]


@pytest.fixture(scope="module", params=[(0, "euclidean"), (1, "manhattan"), (2, "cosine")])
def trained(request):
    differences, metric = request.param
    som = gs.TimeSOM((5, 4), differences=differences, metric=metric, scale=True, epochs=5)
    return som.fit(list(walks(0))).map_


@given(seed=st.integers(1, 10_000), at=cuts, hole=st.booleans())
def test_with_delay_enough_any_portions_give_what_encode_gives(trained, seed, at, hole):
    sequences, stream = walks(seed, n_sequences=2), trained.stream(delay=30)
    if hole:
        sequences[0, seed % 30, 1] = np.nan
    for frames, path in zip(sequences, trained.encode(list(sequences)).paths, strict=True):
        np.testing.assert_array_equal(streamed(stream, frames, at), path)


@given(st.integers(0, 10_000), st.integers(0, 6), cuts)
def test_a_short_delay_gives_the_best_path_that_continues_the_nodes_already_given(seed, delay, at):
    rng = np.random.default_rng(seed)
    counts = random_counts(seed, 7, 0.1) + np.roll(np.eye(7, dtype=int), 1, axis=1)
    som, frames = counted_map(counts, rng.normal(size=(7, 2))), rng.normal(size=(30, 2))
    penalties = np.where(counts + np.eye(7), 0, np.inf)
    costs = ((frames[:, None] - som.prototypes) ** 2).sum(axis=2)
    expected = []
    for step in range(30):
        ahead = np.zeros(7)
        for row in costs[step + 1 : step + 1 + delay][::-1]:
            ahead = (penalties + row + ahead).min(axis=1)
        expected.append((costs[step] + ahead + (penalties[expected[-1]] if step else 0)).argmin())
    assert streamed(som.stream(delay), frames, at).tolist() == expected


def test_the_default_delay_suffices_for_spoken_digits(shared_data):
    words = gs.read_sequences(shared_data / "fsdd/cepstra.parquet", "utterance", "frame")
    som = gs.TimeSOM((12, 10), differences=1, scale=True).fit(words[::5]).map_
    test, stream = words[1::50], som.stream()
    for frames, path in zip(test, som.encode(test).paths, strict=True):
        np.testing.assert_array_equal(streamed(stream, frames, [1, 10]), path)


def test_each_node_comes_exactly_the_delay_later():
    stream = gs.Map.from_prototypes(np.c_[0:9]).stream(delay=3)
    assert [stream.push(value).tolist() for value in range(6)] == [[], [], [], [0], [1], [2]]
    assert stream.pending == 3
    assert stream.finish().tolist() == [3, 4, 5]
    assert stream.finish().tolist() == stream.push([]).tolist() == []


def test_a_stream_gets_out_of_a_dead_end():
    som = counted_map([[5, 5, 0], [5, 5, 1], [0, 0, 0]])
    frames = np.array([0, 1, 2, 2, 2, *[0, 1] * 10], float)
    nodes = streamed(som.stream(delay=1), frames)
    assert nodes[2] == 2
    assert nodes[-16:].tolist() == [0, 1] * 8


def test_memory_does_not_grow_with_the_stream(trained):
    stream, frames = trained.stream(delay=5), walks(1, 500, 1)[0]
    stream.push(frames)
    tracemalloc.start()
    for _ in range(6):
        stream.push(frames)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 3000 * 8 * len(trained) / 10


def test_frames_come_as_rows_lists_or_tables_with_columns_in_any_order():
    table = pd.DataFrame(walks(0)[0], columns=["x", "y"])
    som = gs.TimeSOM((4, 3), differences=1).fit(table).map_
    stream, swapped = som.stream(), table[["y", "x"]]
    for frames in (table.to_numpy()[0], table.iloc[1].tolist(), swapped.iloc[2], swapped[3:3]):
        stream.push(frames)
    stream.push(swapped.iloc[3].to_dict())
    stream.push(swapped[4:5])
    stream.push(swapped[5:])
    np.testing.assert_array_equal(stream.finish(), som.encode(table).paths[0])


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        ([1.0, 2.0, 3.0], "2 values, not 3"),
        ([[1.0, 2.0], [np.inf, 0.0]], "infin"),
        (["a", "b"], "'a'"),
        ([[1.0, 2.0], [3.0]], "row"),
    ],
)
def test_refused_frames_leave_the_stream_as_it_was(trained, frames, cause):
    stream, good = trained.stream(), walks(1)[0]
    stream.push(good[:10])
    with pytest.raises(gs.InputError, match=cause):
        stream.push(frames)
    np.testing.assert_array_equal(streamed(stream, good[10:]), trained.encode([good]).paths[0])


def test_one_outlier_frame_does_not_spoil_the_rest():
    stream = gs.Map.from_prototypes(np.c_[0:3]).stream(delay=1)
    assert streamed(stream, np.array([0, 1e200, 0, 1, 2]))[-3:].tolist() == [0, 1, 2]


@pytest.mark.parametrize("delay", [-1, 1.5, None, 10**12])
def test_an_impossible_delay_is_refused(trained, delay):
    with pytest.raises(gs.InputError, match="delay"):
        trained.stream(delay)
