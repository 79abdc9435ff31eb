import numpy as np
import pytest
import soundfile
from scipy.fft import dct

from graphsom import InputError, read_audio, read_sequences


def chord(rate=8000, seconds=0.5):
    """Many tones below 3.5 kHz, so that every sample rate records the same sound."""
    rng = np.random.default_rng(0)
    times = np.arange(int(rate * seconds)) / rate
    tones = zip(rng.uniform(50, 3500, 200), rng.uniform(0, 6, 200), strict=True)
    return sum(np.sin(2 * np.pi * pitch * times + phase) for pitch, phase in tones) / 100


def record(path, samples=None, rate=8000, subtype="PCM_16"):
    path.parent.mkdir(exist_ok=True)
    soundfile.write(path, chord(rate) if samples is None else samples, rate, subtype, format="WAV")
    return path


def textbook_cepstra(samples):
    frames = np.lib.stride_tricks.sliding_window_view(samples, 128)[::64]
    frames = frames - frames.mean(axis=1, keepdims=True)
    frames = frames - 0.97 * np.column_stack([frames[:, 0], frames[:, :-1]])
    power = abs(np.fft.rfft(frames * np.hamming(128))) ** 2
    mels = np.log1p(np.linspace(0, 4000, 65) / 700)
    corners = np.linspace(0, mels[-1], 22)
    filters = np.array([np.interp(mels, corners[at : at + 3], [0, 1, 0]) for at in range(20)])
    return dct(np.log(power @ filters.T), norm="ortho")[:, 1:11]


def test_cepstra_are_the_textbooks(tmp_path):
    (frames,) = read_audio(record(tmp_path / "a.wav", subtype="FLOAT"))
    np.testing.assert_allclose(frames, textbook_cepstra(chord()), atol=1e-3)


def test_loudness_channels_and_sample_format_change_nothing(tmp_path):
    record(tmp_path / "a.wav", subtype="FLOAT")
    record(tmp_path / "b.WAV", np.column_stack([chord() / 8] * 2), subtype="PCM_24")
    first, second = read_audio(tmp_path)
    np.testing.assert_allclose(first, second, atol=0.01)


def test_digital_silence_within_a_recording_is_finite(tmp_path):
    (frames,) = read_audio(record(tmp_path / "a.wav", np.concatenate([np.zeros(2000), chord()])))
    assert abs(frames[:20]).max() < 1e-3 < abs(frames[-1]).max()


def test_labels_from_folders_names_and_a_table(tmp_path):
    record(tmp_path / "no" / "bob_1.wav")
    record(tmp_path / "yes" / "ann_2.wav")
    (tmp_path / "moods.csv").write_text("recording,mood\nyes/ann_2.wav,glad\nbob_1,sad\n")
    by_folder = read_audio(tmp_path, label="folder", pattern="{speaker}_{take}")
    assert (by_folder.ids.tolist(), by_folder.labels.tolist()) == (
        ["bob_1", "ann_2"],
        ["no", "yes"],
    )
    assert by_folder.metadata.to_pydict() == {"speaker": ["bob", "ann"], "take": ["1", "2"]}
    by_table = read_sequences(tmp_path, label="mood", metadata=tmp_path / "moods.csv")
    assert by_table.labels.tolist() == ["sad", "glad"]
    with pytest.raises(InputError, match="'bob_1' does not fit"):
        read_audio(tmp_path, pattern="{a}-{b}")
    record(tmp_path / "yes" / "bob_1.wav")
    assert read_audio(tmp_path).ids.tolist() == ["no/bob_1", "yes/ann_2", "yes/bob_1"]


def test_mixed_sample_rates_are_named_or_resampled(tmp_path):
    for name, rate in (("a", 8000), ("b", 44100), ("c", 8000)):
        record(tmp_path / f"{name}.wav", rate=rate)
    with pytest.raises(InputError, match=r"b\.wav has a sample rate of 44100 .*sample_rate=8000"):
        read_audio(tmp_path)
    first, second, _ = read_audio(tmp_path, sample_rate=8000)
    assert abs(first - second).mean() < 0.02 * first.std()
    with pytest.raises(InputError, match=r"a\.wav .* lacks the high frequencies"):
        read_audio(tmp_path, sample_rate=44100)


def test_roles_make_the_same_cepstra_of_new_recordings(tmp_path):
    trained = read_audio(record(tmp_path / "a.wav"), coefficients=6, step=0.01)
    new = read_sequences(
        record(tmp_path / "b.wav", rate=16000), columns=trained.columns, **trained.roles
    )
    with pytest.raises(InputError, match=r"sequence needs a table .* holds whole sequences"):
        read_sequences(tmp_path / "a.wav", "utterance", "frame", trained.columns)
    assert new[0].shape == trained[0].shape == (49, 6)
    assert abs(new[0] - trained[0]).mean() < 0.02 * trained[0].std()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(b"not sound"), "is damaged"),
        (lambda path: path.write_bytes(b""), "is damaged"),
        (lambda path: path.write_bytes(record(path).read_bytes()[:3000]), "is cut short"),
        (lambda path: record(path, np.zeros(4000)), "is silent"),
        (lambda path: record(path, np.zeros(0)), "is silent"),
        (lambda path: record(path, chord()[:100]), "is shorter than one window"),
        (lambda path: record(path, np.append(chord(), np.nan), subtype="FLOAT"), "is damaged"),
    ],
)
def test_a_bad_recording_is_named(tmp_path, spoil, message):
    record(tmp_path / "good.wav")
    spoil(tmp_path / "bad.wav")
    with pytest.raises(InputError, match=f"bad.wav {message}"):
        read_audio(tmp_path)


@pytest.mark.parametrize("settings", [{"window": 16}, {"coefficients": 0}, {"coefficients": 90}])
def test_impossible_settings_are_refused(tmp_path, settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        read_audio(record(tmp_path / "a.wav"), **settings)


def test_spoken_digits_agree_with_their_published_cepstra(shared_data):
    ours = read_audio(shared_data / "fsdd" / "wav")
    theirs = read_sequences(shared_data / "fsdd" / "cepstra.parquet", "utterance", "frame")
    positions = {name: at for at, name in enumerate(theirs.ids)}
    assert len(ours) == 120
    for name, frames in zip(ours.ids, ours, strict=True):
        reference = theirs[positions[name]][: len(frames)]
        assert np.corrcoef(frames.ravel(), reference.ravel())[0, 1] > 0.9
