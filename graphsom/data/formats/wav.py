"""WAV files as mel cepstra."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from itertools import chain
from typing import Any

import numpy as np

from graphsom.data.formats.files import File
from graphsom.engine import Partitions
from graphsom.errors import InputError

_FILES_PER_TASK = 32
_FILTERS = 20
# Kaldi's floor under the logarithm assumes samples on the scale of 16-bit integers.
_FULL_SCALE = 2**15
# Programs that write to a pipe cannot know the length, and state this much or more.
_UNKNOWN_LENGTH = 0x7FFF0000


@dataclass(frozen=True)
class Cepstra:
    """How sound becomes frames. `read_audio` explains the settings."""

    window: float = 0.016
    step: float = 0.008
    coefficients: int = 10
    sample_rate: int | None = None

    def __post_init__(self) -> None:
        if not (find_spec("soundfile") and find_spec("kaldi_native_fbank")):
            raise InputError("reading audio needs an extra: pip install 'graphsom[audio]'")
        if not (0 < self.window <= 1 and 0 < self.step <= 1):
            raise InputError("window and step are in seconds, and must be above 0 and at most 1")
        for name in ("coefficients", "sample_rate"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int) and value > 0):
                raise InputError(f"{name} must be a positive whole number, not {value!r}")

    @property
    def columns(self) -> tuple[str, ...]:
        """The name of each coefficient."""
        return tuple(f"c{number}" for number in range(1, self.coefficients + 1))

    def at_rate_of(self, files: list[File]) -> "Cepstra":
        """These settings with a sample rate: if none is set, the one that all the files have."""
        if self.sample_rate is not None:
            return self
        rates = _for_each(_rate_of, files)
        usual, *others = (rate for rate, _ in Counter(rates).most_common())
        if others:
            raise InputError(
                f"{files[rates.index(others[0])]} has a sample rate of {others[0]} Hz, and "
                f"{files[rates.index(usual)]} of {usual} Hz; resample the files, or pass "
                f"sample_rate={min(rates)} to read_audio"
            )
        return replace(self, sample_rate=usual)

    def read(self, files: list[File]) -> list[np.ndarray]:
        """The frames of each file."""
        return _for_each(self._frames_of, files)

    def _frames_of(self, file: File) -> np.ndarray:
        from kaldi_native_fbank import OnlineMfcc

        assert self.sample_rate is not None
        mfcc = OnlineMfcc(self._options(self.sample_rate))
        samples = _samples_of(file, self.sample_rate)
        mfcc.accept_waveform(self.sample_rate, samples * _FULL_SCALE)
        mfcc.input_finished()
        if not mfcc.num_frames_ready:
            raise InputError(f"{file} is shorter than one window of {1000 * self.window:g} ms")
        frames = [mfcc.get_frame(number) for number in range(mfcc.num_frames_ready)]
        # The first coefficient is loudness, which says more of the microphone than of the sound.
        return np.array(frames, np.float32)[:, 1:]

    def _options(self, rate: int) -> Any:
        from kaldi_native_fbank import MfccOptions

        filters = max(_FILTERS, self.coefficients + 1)
        # The library ends the process if a filter falls between two frequencies of the spectrum.
        narrowest = 700 * ((1 + rate / 1400) ** (2 / (filters + 1)) - 1)
        if narrowest * int(self.window * rate) <= rate or self.step * rate < 1:
            raise InputError(
                f"at {rate} Hz, a window of {self.window} s and a step of {self.step} s are too "
                f"short for {self.coefficients} coefficients"
            )
        options = MfccOptions()
        options.frame_opts.samp_freq = rate
        options.frame_opts.frame_length_ms = 1000 * self.window
        options.frame_opts.frame_shift_ms = 1000 * self.step
        options.frame_opts.window_type = "hamming"
        options.frame_opts.dither = 0
        options.mel_opts.num_bins = filters
        options.mel_opts.low_freq = 0
        options.num_ceps = self.coefficients + 1
        options.use_energy = False
        options.cepstral_lifter = 0
        return options


def _for_each(function: Any, files: list[File]) -> list[Any]:
    shares = [files[at : at + _FILES_PER_TASK] for at in range(0, len(files), _FILES_PER_TASK)]
    results = Partitions.from_calls(_apply, [(function, share) for share in shares]).gather()
    return list(chain.from_iterable(results))


def _apply(function: Any, files: list[File]) -> list[Any]:
    return [function(file) for file in files]


@contextmanager
def _opened(file: File) -> Iterator[Any]:
    import soundfile

    try:
        with file.open() as stream, soundfile.SoundFile(stream) as sound:
            yield sound
    except soundfile.LibsndfileError as error:
        raise InputError(f"{file} is damaged or is not sound: {error.error_string}") from None


def _rate_of(file: File) -> int:
    with _opened(file) as sound:
        return int(sound.samplerate)


def _samples_of(file: File, rate: int) -> np.ndarray:
    """The mean of a file's channels, at this sample rate."""
    with _opened(file) as sound:
        # The library reads what there is of a file that was cut short, and only logs it.
        sizes = re.search(r"^data : (\d+) \(should be (\d+)\)", sound.extra_info, re.MULTILINE)
        if sizes and int(sizes[2]) < int(sizes[1]) < _UNKNOWN_LENGTH:
            raise InputError(f"{file} is cut short: it has {sizes[2]} of {sizes[1]} bytes of sound")
        samples = sound.read(dtype="float32", always_2d=True).mean(axis=1)
        own_rate = sound.samplerate
    if not np.isfinite(samples).all():
        raise InputError(f"{file} is damaged: some of its samples are not numbers")
    if not len(samples) or samples.min() == samples.max():
        raise InputError(f"{file} is silent")
    if own_rate < rate:
        raise InputError(
            f"{file} has a sample rate of {own_rate} Hz, and lacks the high frequencies "
            f"that the cepstra at {rate} Hz describe"
        )
    if own_rate > rate:
        from scipy.signal import resample_poly

        samples = resample_poly(samples, rate, own_rate)
    return np.asarray(samples)
