"""WAV files as mel-frequency cepstral coefficients (MFCC), computed by kaldi-native-fbank."""

import os
import re
import struct
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import IO, Any

import numpy as np
import pyarrow as pa

from graphsom.data.dataset import RowInfo
from graphsom.data.schema import Schema
from graphsom.data.sequences import Sequences
from graphsom.data.vectors import Vectors
from graphsom.errors import InputError
from graphsom.io.arrays import data_of_files
from graphsom.io.files import File, for_each_file, read_by_extra
from graphsom.settings import NONE, POSITIVE, Allowed, check, whole_number

_FILES_PER_TASK = 32
_FILTERS = 20
# Kaldi's floor under the logarithm assumes samples on the scale of 16-bit integers.
_FULL_SCALE = 2**15
# Programs that write to a pipe cannot know the length, and state this much or more.
_UNKNOWN_LENGTH = 0x7FFF0000


CEPSTRA: dict[str, Any] = {"window": 0.016, "step": 0.008, "coefficients": 10, "sample_rate": None}
"""How sound becomes frames. These are keywords of `read_audio`, and a model stores them."""
_SECONDS = Allowed(
    "a number of seconds above 0 and at most 1", lambda v: POSITIVE.test(v) and v <= 1
)
_ALLOWED = {
    "window": _SECONDS,
    "step": _SECONDS,
    "coefficients": whole_number(1),
    "sample_rate": NONE | whole_number(1),
}


def read_cepstra(files: list[File], schema: Schema) -> Vectors | Sequences:
    """The cepstra of each file, at the sample rate of the option "audio" or the one they share."""
    settings = CEPSTRA | dict(schema.roles.get("audio") or {})
    for name, value in settings.items():
        check(name, value, _ALLOWED[name])
    found = for_each_file(partial(_cepstra, **settings), files, _FILES_PER_TASK)
    cepstra, rates = [frames for frames, _ in found], [rate for _, rate in found]
    usual, *others = (rate for rate, _ in Counter(rates).most_common())
    if others:
        raise InputError(
            f"{files[rates.index(others[0])]} has a sample rate of {others[0]} Hz, and "
            f"{files[rates.index(usual)]} of {usual} Hz; resample the files, or pass "
            f"sample_rate={min(rates)} to read_audio"
        )
    settings["sample_rate"] = usual
    columns = tuple(f"c{number + 1}" for number in range(settings["coefficients"]))
    data = data_of_files(cepstra, files, schema)
    return replace(data, columns=columns, roles=data.roles and data.roles | {"audio": settings})


def with_name_fields(info: RowInfo, pattern: str | None) -> RowInfo:
    """With the parts of each file name that a pattern such as "{word}_{speaker}" marks."""
    if pattern is None:
        return info
    pieces = re.split(r"\{(\w+)\}", re.sub(r"(?i)\.wav$", "", pattern))
    expression, rows = re.compile("(.+?)".join(map(re.escape, pieces[::2]))), []
    for name in (stem.rpartition("/")[2] for stem in info.ids.to_pylist()):
        if not (match := expression.fullmatch(name)):
            raise InputError(f"the file name {name!r} does not fit the pattern {pattern!r}")
        rows.append(dict(zip(pieces[1::2], match.groups(), strict=True)))
    own = {} if info.metadata is None else info.metadata.to_pydict()
    return replace(info, metadata=pa.table(own | pa.Table.from_pylist(rows).to_pydict()))


def _cepstra(
    file: File, window: float, step: float, coefficients: int, sample_rate: int | None
) -> tuple[np.ndarray, int]:
    """The frames of a file, and the sample rate at which they were computed."""
    samples, sample_rate = _samples_of(file, sample_rate)
    from kaldi_native_fbank import MfccOptions, OnlineMfcc  # The line above asks for the extra.

    filters = max(_FILTERS, coefficients + 1)
    # The library ends the process if a filter falls between two frequencies of the spectrum.
    narrowest = 700 * ((1 + sample_rate / 1400) ** (2 / (filters + 1)) - 1)
    if narrowest * int(window * sample_rate) <= sample_rate or step * sample_rate < 1:
        raise InputError(
            f"at {sample_rate} Hz, a window of {window} s and a step of {step} s are too "
            f"short for {coefficients} coefficients"
        )
    options = MfccOptions()
    options.frame_opts.samp_freq = sample_rate
    options.frame_opts.frame_length_ms = 1000 * window
    options.frame_opts.frame_shift_ms = 1000 * step
    options.frame_opts.window_type = "hamming"
    options.frame_opts.dither = 0
    options.mel_opts.num_bins = filters
    options.mel_opts.low_freq = 0
    options.num_ceps = coefficients + 1
    options.use_energy = False
    options.cepstral_lifter = 0
    mfcc = OnlineMfcc(options)
    mfcc.accept_waveform(sample_rate, samples * _FULL_SCALE)
    mfcc.input_finished()
    if not mfcc.num_frames_ready:
        raise InputError(f"{file} is shorter than one window of {1000 * window:g} ms")
    frames = [mfcc.get_frame(number) for number in range(mfcc.num_frames_ready)]
    # The first coefficient is loudness, which says more of the microphone than of the sound.
    return np.array(frames, np.float32)[:, 1:], sample_rate


def _refuse_if_cut_short(stream: IO[bytes], file: File) -> None:
    """The library would read what there is, so compare the stated length with the file's."""
    order = {b"RIFF": "<", b"RF64": "<", b"BW64": "<", b"RIFX": ">"}.get(stream.read(12)[:4])
    long_size = None
    while order and len(chunk := stream.read(8)) == 8:
        (kind, size), start = struct.unpack(f"{order}4sI", chunk), stream.tell()
        if kind == b"ds64":
            long_size = int.from_bytes(stream.read(16)[8:], "little")
        elif kind == b"data":
            stated = long_size or size * (size < _UNKNOWN_LENGTH)
            if (present := stream.seek(0, os.SEEK_END) - start) < stated:
                raise InputError(
                    f"{file} is cut short: it has {present} of {stated} bytes of sound"
                )
            return
        stream.seek(start + size + size % 2)


def _samples_of(file: File, rate: int | None) -> tuple[np.ndarray, int]:
    """The mean of a file's channels, and its sample rate: the one given, or else its own."""
    with read_by_extra(file, "audio", "soundfile", "kaldi_native_fbank") as stream:
        import soundfile

        _refuse_if_cut_short(stream, file)
        stream.seek(0)
        try:
            channels, own_rate = soundfile.read(stream, dtype="float32", always_2d=True)
        except soundfile.LibsndfileError as error:
            raise InputError(f"{file} is damaged or is not sound: {error.error_string}") from None
    samples, rate = channels.mean(axis=1), rate or own_rate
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
    return samples, rate
