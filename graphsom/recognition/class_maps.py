"""The first model of a `PathClassifier`: a time-topology map for each class.

The *path error* of a sequence on a map is the mean squared distance from its frames to the nodes
of the cheapest walk along the map's edges. The class whose map has the least error fits best.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from graphsom.data.dataset import Block
from graphsom.data.sequences import Sequences
from graphsom.engine import track
from graphsom.errors import InputError
from graphsom.map.encoding import Encoder, encode_block, sequence_means
from graphsom.map.map import Map
from graphsom.recognition.base import TimeSOMSettings, reaches
from graphsom.recognition.lvq import train_glvq
from graphsom.recognition.maps import quick_som, with_codebook
from graphsom.recognition.relevance import Relevance, learn_relevance
from graphsom.recognition.sampling import sample_by_class, systematic_sample
from graphsom.settings import FLAG, NONE, whole_number
from graphsom.space.compression import Compression
from graphsom.space.transform import REACHES, Dynamics, InputTransform

_NODES_PER_ROOT_FRAME, _MIN_NODES, _MAX_NODES = 0.9, 4, 150
_SHORT_REACHES, _LONG_REACH_SHARE = (1, 3), 0.15
# After training on long recordings, a wider slope would mean nothing in a short excerpt.
_MAX_REACH = 24
# Progress is one column against many, so it starts as strong as this share of all the others.
_PROGRESS_STRENGTH = 0.3
# A column is compressed if the loudest tenth of the sequences exceeds the quietest by this factor.
_WIDE_RANGE = 30
# Long sequences are subsampled, but keep at least this many frames.
_SUBSAMPLED_LENGTH = 64
# Subsampling joins every node to every other for a while, which a large map has no room for.
_MAX_NODES_SUBSAMPLED = 400
_QUICK_EPOCHS = 3
_MAX_SAMPLED = 3000


@dataclass(eq=False, repr=False, kw_only=True)
class ClassMapSettings(TimeSOMSettings):
    """The settings of a `PathClassifier` that its maps depend on."""

    differences: Annotated[int, whole_number(0)] = 0
    slopes: Annotated[Sequence[int] | None, NONE | REACHES] = None
    curvatures: Annotated[Sequence[int], REACHES] = (2,)
    progress: Annotated[bool, FLAG] = True
    scale: Annotated[bool, FLAG] = True
    relevance: Annotated[bool, FLAG] = True
    discriminative_epochs: Annotated[int, whole_number(0)] = 6
    epochs: int = 6
    time_epochs: int = 4


def train(
    settings: ClassMapSettings, data: Sequences, classes: np.ndarray, names: np.ndarray
) -> tuple[list[Map], Relevance]:
    """Weigh the columns, train a map for each class, and then train the maps against each other.

    ``names`` has the label of each class. Each map takes sequences in the user's own columns.
    """
    transform, trainer = _input_transform(settings, data), settings._trainer()
    if trainer.shape is None:
        trainer.shape = _default_shape(np.bincount(classes, data.lengths))
    sampled = training_sample(classes)
    stride = _stride(data.lengths[sampled], classes[sampled], int(np.prod(trainer.shape)))
    sample, fold_trainer, rounds = transform.apply(data[sampled]), trainer, 2
    if stride > 1:  # Subsampled frames do not follow each other, so any step is allowed.
        sample, rounds = _subsampled(sample, stride), 1
        fold_trainer = quick_som(trainer.shape, _QUICK_EPOCHS).set_params(
            topology="complete", init=trainer.init, random_state=trainer.random_state
        )
    n_measured = data.n_columns if settings.relevance else None
    relevance = learn_relevance(sample, classes[sampled], fold_trainer, n_measured, rounds)

    transform = transform.weighted(relevance.weights)
    prepared = transform.apply(data).kept()
    members, maps = [prepared[classes == number] for number in range(len(names))], []
    for own, name in track(list(zip(members, names.tolist(), strict=True)), "Training"):
        try:
            maps.append(trainer.fit(own).map_)
        except InputError as error:
            raise InputError(f"class {name!r}: {error}") from error

    glvq_epochs = settings.discriminative_epochs
    if glvq_epochs and stride > 1:
        sample = _subsampled(prepared[sampled], stride)
        maps = [som.rewire("complete") for som in maps]
        maps = train_glvq(maps, sample, classes[sampled], path_errors(sample, maps), glvq_epochs)
        maps = [som.rewire("time", own) for som, own in zip(maps, members, strict=True)]
    elif glvq_epochs:
        maps = train_glvq(maps, prepared, classes, path_errors(prepared, maps), glvq_epochs)
    return [with_codebook(som, som.prototypes, transform) for som in maps], relevance


def training_sample(classes: np.ndarray) -> np.ndarray:
    """The sequences that the column weights, the histogram model and the evidence learn from."""
    return sample_by_class(classes, _MAX_SAMPLED / (classes.max() + 1))


def path_errors(data: Sequences, maps: list[Map]) -> np.ndarray:
    """The path error of each prepared sequence on each map."""
    encoders = [Encoder.of(som.vector_codebook, som.edges) for som in maps]
    errors = np.concatenate(data.blocks.map(_block_errors, encoders).gather())
    return np.fmin(errors, np.finfo(float).max)  # The square of an extreme outlier can overflow.


def _block_errors(block: Block, encoders: list[Encoder]) -> np.ndarray:
    return np.stack([encode_block(block, encoder).errors() for encoder in encoders], axis=1)


def _default_shape(frames_by_class: np.ndarray) -> tuple[int, int]:
    """One shape for all classes, since a larger map would fit any sequence better."""
    wanted = _NODES_PER_ROOT_FRAME * math.sqrt(np.median(frames_by_class))
    n_nodes = min(max(wanted, _MIN_NODES), _MAX_NODES)
    short_side = round(math.sqrt(n_nodes / 1.4))
    return round(n_nodes / short_side), short_side


def _input_transform(settings: ClassMapSettings, data: Sequences) -> InputTransform:
    """The transform that appends the derived columns, and with ``scale`` standardizes them all."""
    if (slopes := settings.slopes) is None:
        # Two short reaches for the slopes (delta features), and one that grows with the sequences.
        long_reach = round(_LONG_REACH_SHARE * float(np.median(data.lengths)))
        slopes = *_SHORT_REACHES, min(max(*_SHORT_REACHES, long_reach), _MAX_REACH)
    dynamics = Dynamics(reaches(slopes), reaches(settings.curvatures), bool(settings.progress))
    scale, compression = settings.scale, _compression(data) if settings.scale else None
    transform = InputTransform.fit(data, scale, settings.differences, dynamics, compression)
    if not (dynamics.progress and scale):
        return transform
    others = np.ones(transform.width - 1)
    return transform.weighted(np.append(others, _PROGRESS_STRENGTH * math.sqrt(len(others))))


def _compression(data: Sequences) -> Compression | None:
    """The arcsinh for each column in which the loud sequences would drown the quiet ones."""
    cofactors = []
    for sizes in np.concatenate(data.blocks.map(_mean_sizes).gather()).T:
        quiet, loud = np.quantile(sizes[sizes > 0], [0.1, 0.9]) if sizes.any() else (0, 0)
        cofactors.append(float(quiet) if loud > _WIDE_RANGE * quiet else 0.0)
    return Compression(cofactors, [False] * len(cofactors)) if any(cofactors) else None


def _mean_sizes(block: Block) -> np.ndarray:
    """The mean absolute value of each sequence in each column, or 0 if it has none."""
    assert block.starts is not None
    sizes = [sequence_means(np.abs(column), block.starts) for column in block.values.T]
    return np.nan_to_num(np.stack(sizes, axis=1))


def _stride(lengths: np.ndarray, classes: np.ndarray, n_nodes: int) -> int:
    """One in how many frames is enough to weigh the columns, and for GLVQ."""
    if n_nodes > _MAX_NODES_SUBSAMPLED:
        return 1
    frames_per_node = np.median(np.bincount(classes, lengths)) / n_nodes
    # The second limit leaves enough frames for the nodes if the sequences are few.
    return max(1, int(min(np.median(lengths) / _SUBSAMPLED_LENGTH, math.sqrt(frames_per_node))))


def _subsampled(data: Sequences, stride: int) -> Sequences:
    """About one in every ``stride`` of the frames that have a value, in memory."""
    present = (frames[~np.isnan(frames).all(axis=1)] for frames in data)
    return Sequences.of_arrays(
        [each[systematic_sample(len(each), math.ceil(len(each) / stride))] for each in present]
    )
