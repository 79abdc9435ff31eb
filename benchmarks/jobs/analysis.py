"""Questions about a map.

A default 20×20 `TimeSOM` of the 162,504 frames of the spoken digits, on one thread. fastersom is
given the same prototypes, and scikit-learn the same 1,000 frames and their places on the lattice.
The other functions have no peer.
"""

import numpy as np

from benchmarks.data import spoken_digits
from benchmarks.measure import ours, peer, timed
from benchmarks.section import seconds, times

ORDER = 66
PEERS = ("fastersom", "scikit-learn")


def graphsom_calls(utterances, some, side, budget):
    import graphsom as gs

    analysis, som = gs.analysis, gs.TimeSOM((side, side)).fit(utterances).map_
    touching, frames = som.rewire("lattice", radius=1.5), np.concatenate(utterances)
    half = len(utterances) // 2
    calls = {
        "quantization_error": (touching, frames),
        "topographic_error": (touching, frames),
        "trustworthiness": (touching, some),
        "communities": (som,),
        "bottlenecks": (som,),
        "dwell_times": (som, analysis.communities(som), utterances),
        "drift": (som, utterances[:half], utterances[half:]),
        "quality": (som, utterances),
    }
    found = {
        name: timed(lambda name=name: getattr(analysis, name)(*calls[name]), budget)
        for name in calls
    }
    return found, som.prototypes, som.positions[som.place(some).nodes]


def peer_calls(utterances, some, side, budget, prototypes, places):
    from fastersom import SOM
    from sklearn.manifold import trustworthiness

    som = SOM.from_weights(prototypes.reshape(side, side, -1), side, side, device="cpu")
    frames = np.concatenate(utterances)
    return {
        "quantization_error": ("fastersom", timed(lambda: som.quantization_error(frames), budget)),
        "topographic_error": ("fastersom", timed(lambda: som.topographic_error(frames), budget)),
        "trustworthiness": (
            "scikit-learn",
            timed(lambda: trustworthiness(some, places), budget),
        ),
    }


def run(section):
    utterances = spoken_digits()[:: section.size(1, 30)]
    some = np.random.default_rng(0).choice(np.concatenate(utterances), 1000, replace=False)
    task = utterances, some, section.size(20, 5), section.size(0.7, 0)
    own, *fitted = ours(graphsom_calls, *task)
    theirs, rows = peer(peer_calls, *task, *fitted), []
    for name, timing in own.items():
        beside = "", "", ""
        if name in theirs:
            library, other = theirs[name]
            # The peers break ties in one way, where graphsom takes the mean over all ways.
            section.agree(np.isclose(timing.result, other.result, atol=0.005), name)
            section.at_least(f"`{name}` against {library}", other.seconds / timing.seconds, 1)
            beside = library, seconds(other.seconds), times(other.seconds / timing.seconds)
        rows.append((f"`{name}`", seconds(timing.seconds), *beside))
    section.table(("function", "graphsom", "beside it", "its time", "ratio"), rows)
