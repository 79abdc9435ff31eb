"""What a model found, and its map's quality, in plain words."""

from typing import NamedTuple

import numpy as np

from graphsom.analysis import dominant_column
from graphsom.data.labels import count_votes
from graphsom.map.map import Map
from graphsom.views.layout import BESIDE
from graphsom.views.models import trainer_of
from graphsom.views.report.layers import is_quantity
from graphsom.views.report.subject import Subject
from graphsom.views.states import dwell_in_words

_MOST_FINDINGS, _SAMPLED_NODES = 4, 1000


class Finding(NamedTuple):
    """A topic, a figure, and a sentence that goes on from the figure."""

    topic: str
    figure: str
    sentence: str


def findings(subject: Subject) -> list[Finding]:
    """Those that can be made of this model."""
    of_map = () if subject.frame_view else (_fit, _order, _use, _labels)
    found = (find(subject) for find in (_states, _alarms, *of_map))
    return [finding for finding in found if finding][:_MOST_FINDINGS]


def dominant(subject: Subject) -> tuple[str, str] | None:
    """The name and share of an unscaled column that has nearly all the variance, if one has."""
    [som, *others] = subject.maps
    found = None if subject.frame_view or others else dominant_column(som)
    if not found or not subject.prototypes:
        return None
    return subject.prototypes.names[som.codebook.column_names.index(found[0])], _percent(found[1])


def _states(subject: Subject) -> Finding | None:
    if subject.models.finder is None:
        return None
    states = subject.states[0]
    if len(states) == 1:
        return Finding("States", "1", "state: no part of the log stands out from the rest.")
    top, count = states.loc[states.share.idxmax()], (states.share > 0).sum()
    where = "the training log" if subject.segments is None else "this log"
    name = subject.models.finder.state_names[top.name]
    sentence = (
        f"{'states' if count == len(states) else f'of the {len(states)} states'} "
        f"occur{'s' * int(count == 1)} in {where}. The most frames, {_percent(top.share)}, "
        f"are in {name}, in stays of {dwell_in_words(top)}."
    )
    return Finding("States", str(count), sentence)


def _alarms(subject: Subject) -> Finding | None:
    alarms, records = subject.alarms, subject.records
    if alarms is None or records is None:
        return None
    if alarms.empty:
        return Finding("Alarms", "0", "alarms: no frame's novelty is above the threshold.")
    # An alarm within a standing one adds no frames.
    is_outer = alarms.stop == alarms.groupby("sequence").stop.cummax()
    share = alarms.frames[is_outer].sum() / records["frames"].to_numpy().sum()
    strongest, many = alarms.loc[alarms.score.idxmax()], len(alarms) > 1
    whose = f", in {records['id'][strongest.sequence]}," * (len(records) > 1)
    sentence = (
        f"{'alarms cover' if many else 'alarm covers'} {_percent(share)} of the frames. "
        f"The {'strongest' if many else 'alarm'}{whose} is due to "
        f"{', '.join(strongest['columns'])} ({strongest.kind})."
    )
    return Finding("Alarms", f"{len(alarms):,}", sentence)


def _fit(subject: Subject) -> Finding | None:
    """The quantization error. The mean distance between two nodes gives it a scale."""
    estimator = trainer_of(subject.model)
    if subject.records is not None and subject.of_sequences:
        errors, frames = (subject.records[name].to_numpy() for name in ("error", "frames"))
        error = np.sqrt(np.average(errors, weights=frames))
        sentence = "is the typical distance from a frame to its node on the path"
    elif subject.records is not None:
        error = subject.records["error"].to_numpy().mean()
        sentence = "is the mean distance from an item to its node"
    elif hasattr(estimator, "history_"):
        error = estimator.history_[-1]
        sentence = f"is the mean distance from a training {subject.row_noun} to its node"
    else:
        return None
    if spread := np.mean([som.codebook.pairwise(_sample(som)).mean() for som in subject.maps]):
        sentence += f", {_percent(error / spread)} of that between two random nodes"
    return Finding("Fit", f"{error:,.0f}" if error >= 100 else f"{error:.3g}", sentence + ".")


def _order(subject: Subject) -> Finding | None:
    if min(map(len, subject.maps)) < 3:
        return None
    share = float(np.mean([_share_beside_their_nearest(som) for som in subject.maps]))
    verdict = f"what is alike {'mostly ' * (share < 0.9)}lies together"
    if share < 0.7:
        verdict = "alike nodes often lie apart, so go by the edges and colours"
    sentence = f"of the nodes are next to the node most like them: {verdict}."
    return Finding("Order", _percent(share), sentence)


def _share_beside_their_nearest(som: Map) -> float:
    nodes = _sample(som)
    distances = np.array(som.codebook.pairwise(nodes))
    distances[np.arange(len(nodes)), nodes] = np.inf
    nearest = distances == distances.min(axis=1, keepdims=True)
    return float((nearest & (som.lattice.distances(nodes) <= BESIDE)).any(axis=1).mean())


def _use(subject: Subject) -> Finding | None:
    if subject.hits is None:
        return None
    used, noun = subject.hits[subject.hits > 0], subject.row_noun
    sentence = (
        f"of the nodes hold {noun}s: typically {np.median(used):,.0f} each, "
        f"and {used.max():,} at the most."
    )
    return Finding("Use", _percent(len(used) / len(subject.hits)), sentence)


def _labels(subject: Subject) -> Finding | None:
    stays = subject.stays
    if stays is None or subject.labels is None or is_quantity(subject.labels):
        return None
    votes = count_votes(stays.nodes, subject.labels.take(stays.records), stays.frames).to_pandas()
    if votes.empty:
        return None
    shares = votes["count"] / votes["count"].sum()
    sentence = (
        f"of the {subject.row_noun}s have the commonest label of their node. "
        f"One guess for all would get {_percent(shares.groupby(votes.label).sum().max())}."
    )
    return Finding("Labels", _percent(round(shares.groupby(votes.node).max().sum(), 12)), sentence)


def _sample(som: Map) -> np.ndarray:
    count = min(len(som), _SAMPLED_NODES, max(10, 2**22 // len(som)))
    return np.random.default_rng(0).choice(len(som), count, replace=False)


def _percent(share: float) -> str:
    """Whole percent, which never rounds to none or to all."""
    if 0 < share < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"
