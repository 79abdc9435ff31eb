"""Encoding along a map's edges.

`Map.encode` on all 162,504 frames of the spoken digits, with a 28×15 time-topology map trained
on them. The scalar loop is the textbook Viterbi search over the same edges, compiled by numba,
with its frame costs from a matrix product. hmmlearn and librosa search all 420 × 420
transitions, with the missing edges made impossible. The peers run on the first utterances only.
All take turns for three rounds, and the best time of each counts.
"""

from functools import partial

import numpy as np

from benchmarks.data import spoken_digits
from benchmarks.measure import best_in_turns, ours, peer, timed
from benchmarks.section import figure

ORDER = 30
PEERS = ("hmmlearn", "librosa")


def trained_map(sequences, shape):
    import graphsom as gs

    fitted = gs.TimeSOM(shape=shape, time_epochs=5).fit(sequences).map_
    allowed = np.array(fitted.graph.get_adjacency().data, dtype=bool)
    return fitted, fitted.prototypes, allowed


def graphsom_paths(fitted_map, sequences):
    return timed(lambda: list(fitted_map.encode(sequences).paths), budget=3)


def frame_costs(frames, prototypes):
    """Squared distances, less a constant for each frame, which changes no path."""
    return (prototypes**2).sum(axis=1) - 2 * frames @ prototypes.T


def viterbi(costs, starts, predecessors):
    n_frames, n_nodes = costs.shape
    came_from = np.zeros((n_frames, n_nodes), np.int32)
    totals = costs[0].copy()
    for frame in range(1, n_frames):
        before = totals.copy()
        for node in range(n_nodes):
            least, best = np.inf, 0
            for edge in range(starts[node], starts[node + 1]):
                if before[predecessors[edge]] < least:
                    least, best = before[predecessors[edge]], predecessors[edge]
            totals[node] = least + costs[frame, node]
            came_from[frame, node] = best
    path = np.empty(n_frames, np.int32)
    path[-1] = totals.argmin()
    for frame in range(n_frames - 1, 0, -1):
        path[frame - 1] = came_from[frame, path[frame]]
    return path


def scalar_paths(prototypes, allowed, sequences):
    import numba

    search = numba.njit(viterbi)
    # Unsigned indices spare numba its check for negative ones.
    predecessors = np.nonzero(allowed.T)[1].astype(np.uint32)
    starts = np.cumsum([0, *allowed.sum(axis=0)]).astype(np.uint32)

    def encode(sequences):
        return [search(frame_costs(each, prototypes), starts, predecessors) for each in sequences]

    return timed(lambda: encode(sequences), warm_up=lambda: encode(sequences[:1]))


def hmmlearn_paths(prototypes, allowed, sequences):
    from hmmlearn.hmm import GaussianHMM

    # Every edge must cost the same, so one state that explains nothing takes the rest of each row.
    n_nodes, n_columns = prototypes.shape
    transitions = np.pad(allowed / (n_nodes + 1), (0, 1))
    transitions[:, -1] = 1 - transitions.sum(axis=1)
    model = GaussianHMM(n_nodes + 1, covariance_type="diag")
    model.startprob_ = np.full(n_nodes + 1, 1 / (n_nodes + 1))
    model.transmat_ = transitions
    model.means_ = np.vstack([prototypes, np.full(n_columns, 1e4)])
    model.covars_ = np.full((n_nodes + 1, n_columns), 0.5)

    def encode(sequences):
        lengths = [len(each) for each in sequences]
        return np.split(model.predict(np.concatenate(sequences), lengths), np.cumsum(lengths)[:-1])

    return timed(lambda: encode(sequences), warm_up=lambda: encode(sequences[:1]))


def librosa_paths(prototypes, allowed, sequences):
    # The public `viterbi` only adds checks, and logarithms of probabilities that would underflow.
    from librosa.sequence import _viterbi

    transitions, start = np.where(allowed, 0.0, -np.inf), np.zeros(len(allowed))

    def encode(sequences):
        return [
            _viterbi(-frame_costs(each, prototypes), transitions, start)[0] for each in sequences
        ]

    return timed(lambda: encode(sequences), warm_up=lambda: encode(sequences[:1]))


def run(section):
    sequences = spoken_digits()[: section.size(None, 50)]
    fitted, prototypes, allowed = ours(trained_map, sequences, (28, 15), threads=2)
    many, few = sequences[:1000], sequences[: section.size(100, 5)]
    contestants = {
        "graphsom": partial(ours, graphsom_paths, fitted, sequences),
        "graphsom, two threads": partial(ours, graphsom_paths, fitted, sequences, threads=2),
        "scalar numba loop": partial(ours, scalar_paths, prototypes, allowed, many),
        "hmmlearn": partial(peer, hmmlearn_paths, prototypes, allowed, few),
        "librosa": partial(peer, librosa_paths, prototypes, allowed, few),
    }
    timings = best_in_turns(contestants, section.size(3, 1))

    def costs(paths):
        pairs = zip(sequences, paths, strict=False)
        return np.array([((frames - prototypes[path]) ** 2).sum() for frames, path in pairs])

    expected = costs(timings["graphsom"].result)
    speeds = {}
    for name, (took, paths) in timings.items():
        follows_edges = all(allowed[path[:-1], path[1:]].all() for path in paths)
        section.agree(follows_edges, f"a path of {name} leaves the edges")
        as_cheap = np.allclose(costs(paths), expected[: len(paths)], rtol=1e-5, atol=0)
        section.agree(as_cheap, f"the costs of the paths of graphsom and {name}")
        speeds[name] = sum(map(len, paths)) / took

    section.table(
        ("library", "utterances", "frames a second"),
        [(name, figure(len(timings[name].result)), figure(speeds[name])) for name in speeds],
    )
    section.text(
        f"The map has {allowed.sum():,} edges. Every path follows them, and costs the same as "
        "graphsom's to 1 part in 100,000."
    )
    own, joined = speeds["graphsom"], [np.concatenate(sequences)]
    both = {len(each): partial(ours, graphsom_paths, fitted, each) for each in (joined, sequences)}
    one, many = best_in_turns(both, section.size(2, 1)).values()
    section.at_most("time for the same frames as one sequence", one.seconds / many.seconds, 1.5)
    section.at_least("speed against hmmlearn", own / speeds["hmmlearn"], 60)
    section.at_least("speed against the scalar loop", own / speeds["scalar numba loop"], 6)
    section.at_least("two threads against one", speeds["graphsom, two threads"] / own, 1.7)
