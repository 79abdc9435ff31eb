import numpy as np
import pytest
from scipy.spatial.distance import cdist

import graphsom as gs

ROWS = np.random.default_rng(0).normal(size=(400, 3)) * [3, 2, 1]


def interrupt_after(number):
    def callback(epoch):
        if epoch.number == number:
            raise KeyboardInterrupt

    return callback


def test_a_callback_sees_each_error_and_can_stop_the_fit():
    seen = []
    som = gs.SOM((5, 4)).fit(ROWS, callback=lambda e: seen.append(e.error) or e.number == 3)
    assert seen == som.history_.tolist() == gs.SOM((5, 4)).fit(ROWS).history_[:3].tolist()
    np.testing.assert_array_equal(som.labels_, cdist(ROWS, som.map_.prototypes).argmin(axis=1))


@pytest.mark.parametrize("stop", [2, 5, 7])
@pytest.mark.parametrize("settings", [{}, {"init": "sample", "learning_rate": (0.5, 0.1)}])
def test_an_interrupted_fit_resumes_to_the_same_map(tmp_path, settings, stop):
    def estimator():
        return gs.TimeSOM((5, 4), epochs=4, time_epochs=3, random_state=1, **settings)

    path, resumed_at = tmp_path / "fit.npz", []
    with pytest.raises(KeyboardInterrupt):
        estimator().fit(ROWS, checkpoint=path, callback=interrupt_after(stop))
    resumed = estimator().fit(ROWS, checkpoint=path, callback=lambda e: resumed_at.append(e.number))
    whole = estimator().fit(ROWS)
    assert resumed_at == list(range(stop + 1, 8))
    np.testing.assert_array_equal(resumed.map_.prototypes, whole.map_.prototypes)
    np.testing.assert_array_equal(resumed.history_, whole.history_)
    np.testing.assert_array_equal(resumed.map_.edges.counts, whole.map_.edges.counts)


@pytest.mark.parametrize(
    ("rows", "settings"), [(ROWS + 0.1, {}), (ROWS[:, :2], {}), (ROWS, {"sigma": 2})]
)
def test_the_checkpoint_of_another_fit_is_refused_and_kept(tmp_path, rows, settings):
    path = tmp_path / "fit.npz"
    gs.SOM((5, 4), epochs=2).fit(ROWS, checkpoint=path)
    saved = path.read_bytes()
    with pytest.raises(gs.InputError, match="other data or settings"):
        gs.SOM((5, 4), epochs=2, **settings).fit(rows, checkpoint=path)
    assert path.read_bytes() == saved


@pytest.mark.parametrize("content", [b"", b"my notes", b"PK\x03\x04cut short"])
def test_a_file_that_is_no_checkpoint_is_never_written_over(tmp_path, content):
    path = tmp_path / "notes"
    path.write_bytes(content)
    with pytest.raises(gs.InputError, match="not a checkpoint"):
        gs.SOM((2, 2)).fit(ROWS, checkpoint=path)
    assert path.read_bytes() == content


def test_a_warm_start_goes_on_where_the_last_fit_ended():
    som = gs.SOM((5, 4), sigma=(4, 3), epochs=2, warm_start=True).fit(ROWS)
    som.set_params(sigma=(2, 1)).fit(ROWS)
    whole = gs.SOM((5, 4), sigma=(4, 1), epochs=4).fit(ROWS)
    np.testing.assert_allclose(som.map_.prototypes, whole.map_.prototypes)


def test_a_warm_start_does_not_melt_the_map_by_default():
    som = gs.SOM((10, 10), warm_start=True).fit(ROWS)
    settled = som.history_[-1]
    assert som.fit(ROWS).history_.max() < 1.02 * settled


def test_an_online_step_is_kohonens_rule():
    som = gs.SOM((3,), init=[[0.0], [4.0], [8.0]], sigma=1, learning_rate=0.5, epochs=1)
    pull = 0.5 * np.exp([0, -0.5, -2])
    expected = np.array([0, 4, 8]) + pull * (1 - np.array([0, 4, 8]))
    np.testing.assert_allclose(som.fit([[1.0]]).map_.prototypes.ravel(), expected)


@pytest.mark.parametrize("wrap", [False, True])
def test_online_training_and_partial_fit_come_near_the_batch_map(wrap):
    settings = {"shape": (6, 5), "wrap": wrap, "random_state": 0}
    batch = gs.SOM(**settings).fit(ROWS).score(ROWS)
    online = gs.SOM(learning_rate=(0.5, 0.02), **settings).fit(ROWS)
    streamed = gs.SOM(**settings)
    for portion in np.split(np.tile(ROWS, (6, 1)), 24):
        streamed.partial_fit(portion)
    assert len(streamed.history_) == 24
    assert online.score(ROWS) == pytest.approx(batch, rel=0.06)
    assert streamed.score(ROWS) == pytest.approx(batch, rel=0.08)


def test_partial_fit_adds_to_the_edges_that_earlier_portions_made():
    som = gs.TimeSOM((4, 3), random_state=0)
    som.partial_fit([ROWS[:50]]).partial_fit([ROWS[50:80], ROWS[80:100]])
    assert som.map_.edges.counts.sum() == 49 + 29 + 19


@pytest.mark.parametrize(
    "change",
    [
        lambda runs: [run[::-1] for run in runs],
        lambda runs: runs[::-1],
        lambda runs: [np.concatenate(runs)],
    ],
)
def test_a_checkpoint_knows_the_order_of_its_frames(change, tmp_path):
    runs = list(np.random.default_rng(0).normal(size=(4, 30, 2)).cumsum(axis=1))
    gs.TimeSOM((3, 3)).fit(runs, checkpoint=tmp_path / "fit.npz")
    with pytest.raises(gs.InputError, match="of a fit with other data"):
        gs.TimeSOM((3, 3)).fit(change(runs), checkpoint=tmp_path / "fit.npz")
